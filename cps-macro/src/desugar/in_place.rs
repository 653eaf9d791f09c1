//! Runs a handler *in place*, where its shift stands, if it ignores its continuation or only calls it last. Then
//! nothing is captured, and nothing allocated.
//!
//! ```text
//! shift!(|k| { a(); k(x) })   becomes   { leave(&cx); a(); enter(x, &cx) }
//! shift!(|_| value)           becomes   answer(|| value)
//! ```
//!
//! `leave` and `enter` run the `after` and the `before` of any `wind!` that a real shift would pass. `answer` ends the
//! reset with a value.

use super::Desugarer;
use super::shifts::Shift;
use crate::emit::{context, runtime};
use crate::handlers::resumed_value;
use crate::ids::VariableId;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variable, variables_bound, variables_declared, variables_free, variables_used};
use crate::syntax::template::template;
use crate::syntax::{
    bare, bare_mut, contains, expanded, is_compound_assignment, is_deferred, is_place, place_root, search, take,
};
use crate::ty::Ty;
use crate::uses::{self, Usage, assignees, has_temporary};
use crate::{checks, lingering};
use syn::{Expr, ExprClosure, Ident, Stmt};

impl Desugarer<'_> {
    /// Whether a handler can run in place because it calls `k` only as its last act.
    ///
    /// It cannot if it may `return`, which would now leave the wrong function. Nor can it if it changes a local: a real
    /// handler has its own copy of that, but in place it would change the original.
    pub(super) fn resumes_last(&self, shift: &Shift, handler: &ExprClosure) -> bool {
        let k = shift.k.expect("it is used");
        let mut leaves_early = false;
        search(&handler.body, |expr| {
            leaves_early |= matches!(expr, Expr::Return(_) | Expr::Try(_)) || self.program.is_hidden_exit(expr);
            !is_deferred(expr)
        });
        let values = self.mutable_values(shift, handler);
        let changes_a_copy = contains(&handler.body, |expr| {
            let mut changed = match expr {
                Expr::Assign(syn::ExprAssign { left, .. }) => (**left).clone(),
                Expr::Binary(binary) if is_compound_assignment(binary.op) => (*binary.left).clone(),
                Expr::Reference(syn::ExprReference { mutability: Some(_), expr: place, .. })
                    if variable(place).is_some_and(|id| self.program.variables[id].ty.is_copy()) =>
                {
                    (**place).clone()
                }
                _ => return false,
            };
            assignees(&mut changed)
                .iter()
                .filter_map(|place| variable(place_root(place)))
                .any(|id| values.contains(&id))
        });
        !leaves_early && !changes_a_copy && self.ends_in_resumes(&handler.body, k)
    }

    /// The `mut` locals of the continuation that a handler names, except those that are `&mut`s.
    fn mutable_values(&self, shift: &Shift, handler: &ExprClosure) -> Vec<VariableId> {
        let locals = self.locals_under(shift.tag.as_ref());
        let mut named = variables_free(&handler.body);
        named.retain(|id| {
            let variable = &self.program.variables[*id];
            Some(*id) != shift.k
                && locals.is_none_or(|locals| locals.contains(id))
                && variable.is_mutable
                && !matches!(variable.ty, Ty::Mutable(_))
        });
        named
    }

    /// Those of them that a method or a borrow may change. In place that is right only if they are not `Copy`.
    fn perhaps_changed(&self, shift: &Shift, handler: &ExprClosure) -> Vec<Ident> {
        let uses = uses::summary(self.program, self.function, &handler.body);
        let is_changed =
            |id| uses.iter().any(|&(used, usage)| used == id && !matches!(usage, Usage::Read | Usage::Move));
        let changed = self.mutable_values(shift, handler).into_iter().filter(|&id| is_changed(id));
        changed.map(|id| self.program.variables[id].ident.clone()).collect()
    }

    /// Whether each path through `expr` either ends in `k(x)` or has no `k`, and leaves nothing that would be dropped
    /// after that call.
    fn ends_in_resumes(&self, expr: &Expr, k: VariableId) -> bool {
        let is_free_of_k = |expr: &Expr| !variables_used(expr).contains(&k);
        let block = |block: &syn::Block| {
            let Some((Stmt::Expr(tail, None), before)) = block.stmts.split_last() else {
                return is_free_of_k(&crate::syntax::template::block_expr(block.clone()));
            };
            let is_done_by_then = |stmt: &Stmt| match stmt {
                Stmt::Expr(expr, _) => is_free_of_k(expr) && macros::kind(expr) != Some(Kind::Unknown),
                Stmt::Local(local) => {
                    local.init.as_ref().is_some_and(|init| is_free_of_k(&init.expr) && init.diverge.is_none())
                        && matches!(variables_bound(&local.pat)[..], [only] if self.program.variables[only].ty == Ty::Primitive)
                }
                _ => false,
            };
            before.iter().all(is_done_by_then) && self.ends_in_resumes(tail, k)
        };
        match bare(expr) {
            expr if is_free_of_k(expr) => true,
            Expr::Block(inner) if inner.label.is_none() => block(&inner.block),
            Expr::If(it) => {
                is_free_of_k(&it.cond)
                    && !contains(&it.cond, |test| matches!(test, Expr::Let(_)))
                    && block(&it.then_branch)
                    && it.else_branch.as_ref().is_some_and(|(_, other)| self.ends_in_resumes(other, k))
            }
            Expr::Match(it) => {
                let is_simple = |arm: &syn::Arm| arm.guard.is_none() && variables_bound(&arm.pat).is_empty();
                is_place(&it.expr)
                    && !has_temporary(&it.expr)
                    && is_free_of_k(&it.expr)
                    && it.arms.iter().all(|arm| is_simple(arm) && self.ends_in_resumes(&arm.body, k))
            }
            resume => resumed_value(resume, k).is_some_and(|value| is_free_of_k(value) && !has_temporary(value)),
        }
    }

    /// The code that takes the place of a shift. `ignores` tells whether its handler ignores `k`.
    pub(super) fn in_place(&mut self, shift: &Shift, handler: &mut ExprClosure, ignores: bool) -> Expr {
        let copies = if ignores { Vec::new() } else { self.perhaps_changed(shift, handler) };
        if !ignores {
            let mut numbers = variables_declared(&handler.body);
            numbers.retain(|&id| self.program.variables[id].ty.is_primitive());
            checks::plain_bindings(self.program, &numbers, &mut handler.body);
            lingering::confirm(&mut handler.body, &|part| shift.k.is_some_and(|k| resumed_value(part, k).is_some()));
            checks::no_hidden_exits(self.program, &mut handler.body);
        }
        // The code names its tag more than once, and has to evaluate it only once.
        if shift.tag.as_ref().is_some_and(|tag| variable(tag).is_none()) {
            return self.with_named_tag(shift, |_, shift| shift.in_place(handler, ignores, &copies));
        }
        shift.in_place(handler, ignores, &copies)
    }
}

impl Shift {
    /// `copies` are the locals that the handler must not change if they are `Copy`.
    fn in_place(&self, handler: &mut ExprClosure, ignores: bool, copies: &[Ident]) -> Expr {
        let (span, runtime, output) = (self.span, runtime(self.span), &handler.output);
        let mut body = take(&mut handler.body);
        if ignores {
            return self.answer(template!(span, [body] => || #output { _0 }));
        }
        self.replace_results(&mut body);
        let body = checks::unchanged_if_copy(copies, body);
        let leave = match self.tag.clone() {
            Some(tag) => template!(span, [tag, context(span)] => #runtime::leave_to(_0, _1)),
            None => template!(span, [context(span)] => #runtime::leave(_0)),
        };
        let used = expanded::probe(&self.call.path);
        template!(span, [leave, body] => { #used; _0; _1 })
    }

    /// The call that ends the reset, or the tag's prompt, with what `closure` returns.
    fn answer(&self, closure: Expr) -> Expr {
        let mut call = macros::opened(Kind::Answer, self.call.clone(), [closure].into_iter().chain(self.tag.clone()));
        Mark::Site.put(&mut call, self.site);
        call
    }

    /// Each `k(x)` that ends a path becomes `x`, the value of the shift. Each other result ends the reset.
    fn replace_results(&self, expr: &mut Expr) {
        let k = self.k.expect("it is used");
        if !variables_used(expr).contains(&k) {
            *expr = self.answer(template!(self.span, [take(expr)] => || _0));
            return;
        }
        let block = |block: &mut syn::Block| {
            let mut whole = crate::syntax::template::block_expr(block.clone());
            if variables_used(&whole).contains(&k) {
                let Some(Stmt::Expr(tail, None)) = block.stmts.last_mut() else {
                    unreachable!("`ends_in_resumes` checked")
                };
                self.replace_results(tail);
            } else {
                self.replace_results(&mut whole);
                block.stmts = vec![Stmt::Expr(whole, None)];
            }
        };
        match bare_mut(expr) {
            Expr::Block(inner) => block(&mut inner.block),
            Expr::If(branch) => {
                block(&mut branch.then_branch);
                let (_, otherwise) = branch.else_branch.as_mut().expect("`ends_in_resumes` checked");
                self.replace_results(otherwise);
            }
            Expr::Match(branch) => branch.arms.iter_mut().for_each(|arm| self.replace_results(&mut arm.body)),
            resume => {
                let mut value = resumed_value(resume, k).expect("`ends_in_resumes` checked").clone();
                checks::consumed_iterators(&mut value);
                // Clippy would call the user's own `()` needless.
                let is_unit = matches!(&value, Expr::Tuple(unit) if unit.elems.is_empty());
                let value = if is_unit { template!(self.span, [] => ()) } else { value };
                let (runtime, here) = (runtime(self.span), context(self.span));
                *resume = match self.tag.clone() {
                    Some(tag) => template!(self.span, [value, tag, here] => #runtime::enter_from(_0, _1, _2)),
                    None => template!(self.span, [value, here] => #runtime::enter(_0, _1)),
                };
            }
        }
    }
}
