//! Keeps an array's index from being alive across an `await`.
//!
//! `rustc` 1.95 miscompiles that: in plain `async` code, `grid[i][j.await]` reads the wrong row. It happens where a
//! place is used after an `await` that follows its index: in a later index, and in the guards of a `match` on it.
//! `(*&grid[i])[j.await]` turns the index into an address first.

use crate::checks::standard_receiver;
use crate::ids::FunctionId;
use crate::program::Program;
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, mentions, projected, start_of, take};
use crate::uses::{Usage, place_usages};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::Expr;

/// How a place is used, and so whether its address is taken by `&` or by `&mut`.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Shared,
    Mutable,
    /// Only the name of a method says so.
    GuessedMutable,
}

/// Mends the places that are operands of `expr`.
pub fn mend(program: &Program, function: FunctionId, expr: &mut Expr) {
    let guards_shift = matches!(expr, Expr::Match(it) if it.arms.iter().flat_map(|arm| &arm.guard).any(|(_, guard)| program.shifts(guard)));
    let is_guess = matches!(expr, Expr::MethodCall(_)) && program.callee(expr).is_none();
    for (place, usage) in place_usages(program, function, expr) {
        let access = match usage {
            Usage::Mutate if is_guess => Access::GuessedMutable,
            Usage::Assign | Usage::Mutate => Access::Mutable,
            _ => Access::Shared,
        };
        mend_place(program, place, access);
        if guards_shift {
            through_address(place, access);
        }
    }
}

/// Mends a place that is only read, or one that [`mend`] has found to be changed.
pub fn mend_place(program: &Program, place: &mut Expr, access: Access) {
    match bare_mut(place) {
        Expr::Index(index) => {
            mend_place(program, &mut index.expr, access);
            if program.shifts(&index.index) {
                through_address(&mut index.expr, access);
            }
        }
        Expr::Field(syn::ExprField { base, .. })
        | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: base, .. }) => {
            mend_place(program, base, access);
        }
        _ => {}
    }
}

/// `a[i]` becomes `(*&a[i])`.
fn through_address(place: &mut Expr, access: Access) {
    if std::iter::successors(Some(&*place), |place| projected(place)).any(|part| matches!(bare(part), Expr::Index(_))) {
        let (span, mutability) = (start_of(place), (access != Access::Shared).then(<syn::Token![mut]>::default));
        // On a standard collection, nobody can tell if `index_mut` is called for `index`.
        let check = |part: &Expr| match bare(part) {
            Expr::Index(index) if access == Access::GuessedMutable => {
                standard_receiver(&mut index.expr.clone(), "Collection", span)
            }
            _ => None,
        };
        let checks: Vec<Expr> =
            std::iter::successors(Some(&*place), |place| projected(place)).filter_map(check).collect();
        let address = template!(span, [take(place)] => &#mutability _0);
        let address =
            checks.into_iter().fold(address, |address, check| template!(span, [check, address] => (_0, _1).1));
        *place = template!(span, [address] => (*_0));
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
