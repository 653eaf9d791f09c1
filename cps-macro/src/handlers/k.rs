//! What a handler does with `k`, its continuation: where it calls it, how often, and under which other names.

use crate::ids::{FunctionId, SiteId, VariableId};
use crate::resolve::Resolved;
use crate::std_names;
use crate::syntax::marks::{Mark, variable, variables_bound, variables_used};
use crate::syntax::template::block_expr;
use crate::syntax::{bare, contains, is_capitalised, last_name, search, without_copy};
use crate::ty::Ty;
use syn::Expr;
use syn::visit::{self, Visit};
use syn::visit_mut::VisitMut;

/// The `x` of `k(x)` or `k.resume(x)`.
pub fn resumed_value(expr: &Expr, k: VariableId) -> Option<&Expr> {
    let (called, arguments) = match bare(expr) {
        Expr::Call(call) => (&call.func, &call.args),
        Expr::MethodCall(call) if call.method == "resume" => (&call.receiver, &call.args),
        _ => return None,
    };
    arguments.first().filter(|_| arguments.len() == 1 && variable(called) == Some(k))
}

/// `k`, and the variables that it is cloned, borrowed or moved to.
pub fn names_of(k: VariableId, body: &Expr) -> Vec<VariableId> {
    struct Names(Vec<VariableId>);

    impl Visit<'_> for Names {
        fn visit_item(&mut self, _: &syn::Item) {}

        fn visit_local(&mut self, local: &syn::Local) {
            visit::visit_local(self, local);
            let source = local.init.as_ref().and_then(|init| variable(without_copy(&init.expr)));
            if source.is_some_and(|source| self.0.contains(&source)) {
                self.0.extend(variables_bound(&local.pat));
            }
        }
    }

    let mut names = Names(vec![k]);
    names.visit_expr(body);
    names.0
}

/// The sites of the calls of `k`, under any of its names. A call has one only where it shifts: in a tagged handler or a
/// `capture!`.
pub fn shifting_resumes(body: &Expr, names: &[VariableId]) -> Vec<SiteId> {
    let mut sites = Vec::new();
    search(body, |expr| {
        sites.extend(Mark::Site.of(expr).filter(|_| names.iter().any(|&k| resumed_value(expr, k).is_some())));
        true
    });
    sites
}

/// Whether a handler uses `k` in any other way than to call it or its methods.
pub fn is_given_away(body: &Expr, k: VariableId) -> bool {
    let mut calls = 0;
    search(body, |expr| {
        if let Expr::Call(syn::ExprCall { func: called, .. })
        | Expr::MethodCall(syn::ExprMethodCall { receiver: called, .. }) = expr
        {
            calls += usize::from(variable(called) == Some(k));
        }
        true
    });
    calls < variables_used(body).iter().filter(|&&id| id == k).count()
}

/// How often `k` may be used on one path through `expr`: 0, 1, or 2 for more than once.
pub fn most_uses(program: &Resolved, function: FunctionId, expr: &Expr, k: VariableId) -> usize {
    let mut count = 0;
    search(expr, |expr| {
        let of = |expr| most_uses(program, function, expr, k);
        let block = |block: &syn::Block| most_uses(program, function, &block_expr(block.clone()), k);
        let repeated = |block: &syn::Block| uses_that_repeat(program, function, block, k);
        count += match expr {
            Expr::Path(_) => usize::from(variable(expr) == Some(k)),
            Expr::If(it) => {
                of(&it.cond) + block(&it.then_branch).max(it.else_branch.as_ref().map_or(0, |(_, other)| of(other)))
            }
            Expr::Match(it) => {
                let guards: usize = it.arms.iter().flat_map(|arm| &arm.guard).map(|(_, guard)| of(guard)).sum();
                of(&it.expr) + guards + it.arms.iter().map(|arm| of(&arm.body)).max().unwrap_or(0)
            }
            Expr::ForLoop(it) => of(&it.expr) + repeated(&it.body),
            Expr::While(it) => 2 * of(&it.cond) + repeated(&it.body),
            Expr::Loop(it) => repeated(&it.body),
            // What returns the handler's value is on a path of its own.
            Expr::Return(it) => it.expr.as_deref().map_or(0, of) / 2 * 2,
            Expr::MethodCall(it) if it.method == "clone" && variable(&it.receiver) == Some(k) => 2,
            Expr::MethodCall(it) if std_names::repeats_closure(&it.method.to_string()) => {
                let ty = program.type_of(&it.receiver, &program.functions[function]);
                let times = if matches!(ty.target(), Ty::Named(name, _) if name == "Option" || name == "Result") {
                    1
                } else {
                    2
                };
                of(&it.receiver) + times * it.args.iter().map(of).sum::<usize>()
            }
            _ => return true,
        };
        false
    });
    count.min(2)
}

/// The same for the body of a loop. A use in a `break`'s value happens only once.
fn uses_that_repeat(program: &Resolved, function: FunctionId, body: &syn::Block, k: VariableId) -> usize {
    let mut body = block_expr(body.clone());
    struct WithoutBreaks;
    impl VisitMut for WithoutBreaks {
        fn visit_expr_break_mut(&mut self, exit: &mut syn::ExprBreak) {
            exit.expr = None;
        }
    }
    WithoutBreaks.visit_expr_mut(&mut body);
    2 * most_uses(program, function, &body, k)
}

/// Whether `k` goes into a struct, a variant or a `move` closure, and so may become part of the answer.
pub fn is_stored(body: &Expr, k: VariableId) -> bool {
    let is_k = |part: &Expr| variable(part) == Some(k);
    contains(body, |expr| match expr {
        Expr::Struct(value) => value.fields.iter().any(|field| is_k(&field.expr)),
        Expr::Call(call) => {
            let is_constructor = matches!(bare(&call.func), Expr::Path(it) if is_capitalised(&last_name(&it.path)));
            is_constructor && call.args.iter().any(is_k)
        }
        Expr::Closure(closure) => closure.capture.is_some() && contains(&closure.body, is_k),
        _ => false,
    })
}
