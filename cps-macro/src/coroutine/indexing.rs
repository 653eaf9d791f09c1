//! Keeps an array's index from being alive across an `await`.
//!
//! `rustc` 1.95 miscompiles that: in plain `async` code, `grid[i][j.await]` reads the wrong row. It happens where a
//! place is used after an `await` that follows its index: in a later index, and in the guards of a `match` on it.
//! `(*&grid[i])[j.await]` turns the index into an address first.

use crate::closures::uses::{Usage, place_usages};
use crate::program::{Program, RegionId};
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, mentions, projected, start_of, take};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::Expr;

/// Mends the places that are operands of `expr`.
pub fn mend(program: &Program, function: RegionId, expr: &mut Expr) {
    let guards_shift = matches!(expr, Expr::Match(it) if it.arms.iter().flat_map(|arm| &arm.guard).any(|(_, guard)| program.shifts(guard)));
    for (place, usage) in place_usages(program, function, expr) {
        let is_mutable = matches!(usage, Usage::Assign | Usage::Mutate);
        mend_place(program, place, is_mutable);
        if guards_shift {
            through_address(place, is_mutable);
        }
    }
}

/// For a place that is read, or that [`mend`] has been over.
pub fn mend_place(program: &Program, place: &mut Expr, is_mutable: bool) {
    match bare_mut(place) {
        Expr::Index(index) => {
            mend_place(program, &mut index.expr, is_mutable);
            if program.shifts(&index.index) {
                through_address(&mut index.expr, is_mutable);
            }
        }
        Expr::Field(syn::ExprField { base, .. })
        | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: base, .. }) => {
            mend_place(program, base, is_mutable);
        }
        _ => {}
    }
}

fn through_address(place: &mut Expr, is_mutable: bool) {
    if std::iter::successors(Some(&*place), |place| projected(place)).any(|part| matches!(bare(part), Expr::Index(_))) {
        let mutability = is_mutable.then(<syn::Token![mut]>::default);
        *place = template!(start_of(place), [take(place)] => (*&#mutability _0));
    }
}

/// Whether tokens that cannot be parsed might have such a place.
pub fn may_need_mending(tokens: &TokenStream) -> bool {
    fn indices(tokens: TokenStream) -> usize {
        let trees: Vec<TokenTree> = tokens.into_iter().collect();
        let count = |(at, tree): (usize, &TokenTree)| match tree {
            TokenTree::Group(group) => {
                let follows_value = at > 0 && !matches!(trees[at - 1], TokenTree::Punct(_));
                usize::from(follows_value && group.delimiter() == Delimiter::Bracket) + indices(group.stream())
            }
            _ => 0,
        };
        trees.iter().enumerate().map(count).sum()
    }
    let has_guard = mentions(tokens, "match") && mentions(tokens, "if") || mentions(tokens, "matches");
    indices(tokens.clone()) + usize::from(has_guard) > 1
}
