//! Writes a local closure out at each of its calls, in code that may become chained closures.
//!
//! That is needed for one that shifts, which would otherwise be an `async` closure that only a coroutine can await. It
//! is also needed for one that changes what it captures and is called after a multi-shot shift, as that could not be
//! cloned.

use super::routes::code_of;
use crate::desugar::inline::{self, FreshNames, Operands};
use crate::emit::ends_unseen;
use crate::ids::{FunctionId, VariableId};
use crate::program::Program;
use crate::resolve::SiteKind;
use crate::syntax::macros;
use crate::syntax::marks::{Mark, variable, variables_bound, variables_declared, variables_free, variables_used};
use crate::syntax::template::block_expr;
use crate::syntax::{bare, contains, generated, mentions, name_of, search, start_of};
use crate::uses::{self, Usage};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt};

pub fn inline(program: &mut Program, function: FunctionId, is_multi_shot: bool, body: &mut Expr) {
    let whole = body.clone();
    Inliner { program, function, names: FreshNames::default(), whole: &whole, is_multi_shot, closures: Vec::new() }
        .visit_expr_mut(body);
}

struct Inliner<'a> {
    program: &'a mut Program,
    function: FunctionId,
    names: FreshNames,
    whole: &'a Expr,
    is_multi_shot: bool,
    closures: Vec<(VariableId, Expr)>,
}

impl Inliner<'_> {
    /// Whether a closure does at each call just what its body would do there: it is only called, owns nothing, and
    /// names nothing that is shadowed later. If not, the call is refused later.
    fn is_transparent(&self, id: VariableId, expr: &Expr) -> bool {
        let Self { program, function, .. } = self;
        let Expr::Closure(closure) = expr else { return false };
        let mut calls = 0;
        search(self.whole, |part| {
            calls += usize::from(matches!(part, Expr::Call(call) if variable(&call.func) == Some(id)));
            true
        });
        let is_only_called = calls == variables_used(self.whole).iter().filter(|&&used| used == id).count();
        let free = variables_free(expr);
        let owns = |&(used, usage): &(VariableId, Usage)| {
            let variable = &program.variables[used];
            let is_copied = closure.capture.is_some() && (variable.is_mutable || !variable.ty.has_no_drop());
            let is_consumed =
                matches!(usage, Usage::Move | Usage::GuessedMove) && !variable.ty.has_no_drop() && calls < 2;
            free.contains(&used) && (is_copied || is_consumed)
        };
        let own = variables_declared(expr);
        // In `format!("{x}")`, which is opened as `x = x`, only the right side names a variable.
        let mut labels = Vec::new();
        search(expr, |part| {
            if let (Some(_), Expr::Call(call)) = (macros::kind(part), part) {
                labels.extend(
                    call.args.iter().filter_map(|it| if let Expr::Assign(it) = it { Some(&*it.left) } else { None }),
                );
            }
            true
        });
        let is_label = |part: &Expr| variable(part).is_none() && labels.iter().any(|label| std::ptr::eq(*label, part));
        let shadows = |&later: &VariableId| {
            let name = name_of(&program.variables[later].ident);
            let is_free = |part: &Expr| {
                matches!(part, Expr::Path(path) if mentions(&path.path, &name))
                    && !is_label(part)
                    && variable(part).is_none_or(|used| !own.contains(&used))
            };
            later > id && contains(expr, is_free)
        };
        // An item in a later block could hide the one that the closure means.
        let declares_named_item = |part: &Expr| {
            let Expr::Block(inner) = part else { return false };
            let is_named = |item: &Stmt| match item {
                Stmt::Item(syn::Item::Const(syn::ItemConst { ident, .. }))
                | Stmt::Item(syn::Item::Static(syn::ItemStatic { ident, .. }))
                | Stmt::Item(syn::Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. })) => {
                    mentions(expr, &name_of(ident))
                }
                item => matches!(item, Stmt::Item(_)),
            };
            inner.block.stmts.iter().any(is_named) && variables_free(part).contains(&id)
        };
        is_only_called
            && !uses::summary(program, *function, &closure.body).iter().any(owns)
            && !variables_declared(self.whole).iter().any(shadows)
            && !contains(self.whole, declares_named_item)
            && !uses::sees_replaced_reference(program, *function, expr, self.whole)
    }

    /// A closure with several calls most likely copies what it takes by value. If it moves that instead, it would have
    /// dropped it when it is not called, so `rustc` checks that nobody could tell.
    fn taken_values_end_unseen(&self, closure: &Expr) -> Option<Stmt> {
        let Expr::Closure(syn::ExprClosure { body, .. }) = closure else { return None };
        let (free, mut taken) = (variables_free(closure), uses::summary(self.program, self.function, body));
        taken.retain(|(id, usage)| {
            let ty = &self.program.variables[*id].ty;
            *usage == Usage::Move && free.contains(id) && !ty.has_no_drop() && !ty.holds_copies()
        });
        let (span, mut stmts) = (start_of(closure), Vec::new());
        search(body, |part| {
            if let Some(at) = taken.iter().position(|(id, _)| variable(part) == Some(*id)) {
                taken.swap_remove(at);
                stmts.push(ends_unseen(span, part.clone()));
            }
            true
        });
        let checks = syn::Block { stmts, brace_token: syn::token::Brace(generated(span)) };
        (!checks.stmts.is_empty()).then(|| Stmt::Expr(block_expr(checks), Some(Default::default())))
    }

    /// For each statement, whether it is a `let mut` of a closure that is used after a multi-shot shift.
    fn changing_across_shifts(&self, block: &syn::Block) -> Vec<bool> {
        let program = &*self.program;
        let is_crossing = |(at, stmt): (usize, &Stmt)| {
            let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = stmt else { return false };
            let is_closure = self.is_multi_shot && matches!(bare(&init.expr), Expr::Closure(_));
            variables_bound(pat).pop().filter(|&id| is_closure && program.variables[id].is_mutable).is_some_and(|id| {
                let mut after_shift = block.stmts[at + 1..].iter().map(code_of).skip_while(|it| !program.shifts(it));
                after_shift.any(|it| variables_used(&it).contains(&id))
            })
        };
        block.stmts.iter().enumerate().map(is_crossing).collect()
    }
}

impl VisitMut for Inliner<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        let mut crossing = self.changing_across_shifts(block).into_iter();
        block.stmts.retain_mut(|stmt| {
            let is_crossing = crossing.next() == Some(true);
            self.visit_stmt_mut(stmt);
            let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = stmt else { return true };
            let closure = bare(&init.expr);
            let shifts = Mark::Site
                .of(closure)
                .is_some_and(|site| self.program.sites[site].kind == SiteKind::Defined && self.program.shifts[site]);
            let id =
                variables_bound(pat).pop().filter(|&id| (shifts || is_crossing) && self.is_transparent(id, closure));
            let Some(id) = id else { return true };
            let checks = self.taken_values_end_unseen(closure);
            self.closures.push((id, closure.clone()));
            checks.map(|checks| *stmt = checks).is_some()
        });
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let Expr::Call(call) = expr else { return };
        let Some((_, Expr::Closure(closure))) = self.closures.iter().find(|(id, _)| variable(&call.func) == Some(*id))
        else {
            return;
        };
        let mut operands = Operands::new(start_of(&call.func));
        let names =
            std::mem::take(&mut call.args).into_iter().map(|argument| operands.add(self.names.next("given"), argument));
        let names = names.map(|name| syn::parse_quote!(#name)).collect();
        let mut errors = Vec::new();
        let body = inline::inline(self.program, &mut self.names, closure.clone(), names, |error| errors.push(error));
        errors.into_iter().for_each(|error| self.program.errors.add(self.function, error));
        *expr = operands.around(body);
    }
}
