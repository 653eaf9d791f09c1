//! A `&mut` that may point into either of two locals cannot be lent to a multi-shot call, as a loan has one owner. So the
//! rest of its block is written out once for each:
//!
//! ```text
//! let me = if first { &mut a } else { &mut b };      if first { let me = &mut a; act(me); }
//! act(me);                                           else { let me = &mut b; act(me); }
//! ```

use super::routes::Router;
use crate::emit::runtime;
use crate::ids::{Id, VariableId};
use crate::syntax::marks::{variable, variables_bound};
use crate::syntax::template::block_expr;
use crate::syntax::{
    bare, bare_mut, block_tail, contains, declares_static, generated, is_deferred, is_place, place_root, start_of,
    tails, take,
};
use crate::ty::Ty;
use crate::uses;
use quote::{format_ident, quote};
use std::collections::BTreeSet;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat, Stmt};

/// Each split may double the code, so a body gets only a few.
const MOST_SPLITS: usize = 3;

pub fn split(router: &Router<'_>, body: &mut Expr) {
    Splitter { router, splits: 0 }.visit_expr_mut(body);
}

struct Splitter<'a, 'b> {
    router: &'a Router<'b>,
    splits: usize,
}

impl VisitMut for Splitter<'_, '_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if !is_deferred(expr) {
            visit_mut::visit_expr_mut(self, expr);
        }
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        visit_mut::visit_block_mut(self, block);
        for at in (0..block.stmts.len()).rev() {
            if self.splits < MOST_SPLITS
                && let Some(split) = self.split(&block.stmts[at..])
            {
                block.stmts.splice(at.., split);
                self.splits += 1;
            }
        }
    }
}

impl Splitter<'_, '_> {
    fn split(&self, stmts: &[Stmt]) -> Option<Vec<Stmt>> {
        let (Stmt::Local(local @ syn::Local { pat, init: Some(init), .. }), later) = stmts.split_first()? else {
            return None;
        };
        let bound = variables_bound(pat);
        let is_plain =
            local.attrs.is_empty() && init.diverge.is_none() && !later.iter().any(|it| matches!(it, Stmt::Item(_)));
        if owners(&init.expr).len() < 2
            || !is_plain
            || !self.router.crosses(&bound, later)
            || declares_static(quote!(#(#later)*))
        {
            return None;
        }
        let (span, runtime) = (generated(start_of(&init.expr)), runtime(start_of(&init.expr)));
        // The branches used to give the variables one type, by inference or by coercion. Now `rustc` has to check that.
        let types: Vec<_> = bound.iter().map(|id| format_ident!("__type{}", id.index(), span = span)).collect();
        let names = bound.iter().map(|&id| &self.router.program.variables[id].ident);
        let check: Stmt =
            syn::parse_quote_spanned!(span=> { #(#runtime::same_type(#types, #runtime::type_of(&#names));)* });
        let mut value = (*init.expr).clone();
        self.distribute(&mut value, &|branch| {
            let mut local = local.clone();
            *local.init.as_mut().expect("it has a value").expr = branch;
            let stmts = [&[Stmt::Local(local), check.clone()], later].concat();
            syn::Block { stmts, brace_token: syn::token::Brace(span) }
        })?;
        let declared = types.iter().map(|name| syn::parse_quote_spanned!(span=> let #name = #runtime::TypeOf::NEW;));
        Some(declared.chain([Stmt::Expr(value, None)]).collect())
    }

    /// Replaces each branch by what `rest` makes of it. It gives up if a name or a temporary would then last longer.
    fn distribute(&self, value: &mut Expr, rest: &dyn Fn(Expr) -> syn::Block) -> Option<()> {
        let Router { program, function } = self.router;
        match bare_mut(value) {
            Expr::If(branch) if !contains(&branch.cond, |it| matches!(it, Expr::Let(_))) => {
                branch.then_branch = rest(unbraced(block_expr(branch.then_branch.clone())));
                self.distribute(&mut branch.else_branch.as_mut()?.1, rest)
            }
            Expr::Match(branch) => {
                let is_simple = is_place(&branch.expr)
                    || program.type_of(&branch.expr, &program.functions[*function]).is_copy()
                    || branch.arms.iter().any(|arm| matches!(arm.pat, Pat::Lit(_)));
                if !is_simple
                    || uses::has_temporary(&branch.expr)
                    || branch.arms.iter().any(|arm| !variables_bound(&arm.pat).is_empty())
                {
                    return None;
                }
                branch.arms.iter_mut().try_for_each(|arm| self.distribute(&mut arm.body, rest))
            }
            Expr::If(_) => None,
            branch if program.type_of(branch, &program.functions[*function]) == Ty::Never => Some(()),
            branch => {
                *branch = block_expr(rest(unbraced(take(branch))));
                Some(())
            }
        }
    }
}

/// The variables that the branches of a value borrow mutably. It is empty unless there are several branches.
fn owners(value: &Expr) -> BTreeSet<VariableId> {
    let (branches, mut owners) = (tails(value), BTreeSet::new());
    for branch in branches.iter().filter(|_| branches.len() > 1) {
        let parts = if let Expr::Tuple(tuple) = bare(branch) { tuple.elems.iter().collect() } else { vec![*branch] };
        owners.extend(parts.into_iter().filter_map(|part| match bare(part) {
            Expr::Reference(borrow) if borrow.mutability.is_some() => variable(place_root(&borrow.expr)),
            _ => None,
        }));
    }
    owners
}

/// `{ value }` without its braces.
fn unbraced(branch: Expr) -> Expr {
    match &branch {
        Expr::Block(it) if it.label.is_none() && it.block.stmts.len() == 1 => {
            block_tail(&it.block.stmts).cloned().unwrap_or(branch)
        }
        _ => branch,
    }
}
