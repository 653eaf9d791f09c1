//! Runs the start of a body before the coroutine is made, as far as it may return without shifting. So a base case or a
//! fast path needs no frame.
//!
//! `{ if a { return x; } if b { f() } else { y } }`, where `f` shifts, becomes `if a { return x; } if !b { return y; }`
//! and a coroutine for `f()`.

use crate::desugar::exits::spell_out_try;
use crate::emit::{names_context, reachable, runtime};
use crate::ids::{FunctionId, VariableId};
use crate::program::Program;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::variables_used;
use crate::syntax::template::{block_expr, template};
use crate::syntax::{contains, is_deferred, mentions, start_of, take};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, FnArg, Pat, Stmt, Type, parse_quote};

/// Takes those first statements out of a function's body. Their `return`s then give steps.
pub fn take_shortcuts(program: &Program, id: FunctionId, output: Option<&Type>, body: &mut Expr) -> Vec<Stmt> {
    let function = &program.functions[id];
    let is_named = |input: &FnArg| match input {
        FnArg::Receiver(receiver) => receiver.attrs.is_empty(),
        FnArg::Typed(it) => {
            it.attrs.is_empty() && matches!(&*it.pat, Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none())
        }
    };
    let (Some(output), Expr::Block(whole)) = (output.filter(|it| !mentions(it, "Never")), body) else {
        return Vec::new();
    };
    let stmts = &mut whole.block.stmts;
    if !function.signature.inputs.iter().all(is_named) || stmts.iter().any(|stmt| matches!(stmt, Stmt::Item(_))) {
        return Vec::new();
    }
    // The coroutine takes each parameter whole, and has to find it as it was.
    let parameters = program.parameters[id].concat();
    let can_move = |code: &Expr| {
        let is_fixed = |id: &VariableId| !parameters.contains(id) || program.variables[*id].ty.has_no_drop();
        let has_macro = contains(code, |part| macros::kind(part) == Some(Kind::Unknown));
        !program.shifts(code) && !names_context(code) && !has_macro && variables_used(code).iter().all(is_fixed)
    };
    let is_plain = |stmt: &&Stmt| matches!(stmt, Stmt::Expr(code, _) if can_move(code));
    let mut count = stmts[..stmts.len().saturating_sub(1)].iter().take_while(is_plain).count();
    let guard = if let [Stmt::Expr(only, None)] = &mut stmts[count..] { take_guard(only, &can_move) } else { None };
    if guard.is_none() {
        let returns =
            |stmt: &Stmt| matches!(stmt, Stmt::Expr(code, _) if contains(code, |it| matches!(it, Expr::Return(_))));
        count = stmts[..count].iter().rposition(returns).map_or(0, |last| last + 1);
    }
    let mut shortcuts: Vec<Stmt> = stmts.drain(..count).chain(guard).collect();
    shortcuts.iter_mut().for_each(|stmt| Returns(output).visit_stmt_mut(stmt));
    shortcuts
}

/// For an `if` of which just one branch shifts: leaves that branch, and gives a statement that returns the other's
/// value.
fn take_guard(only: &mut Expr, can_move: &dyn Fn(&Expr) -> bool) -> Option<Stmt> {
    let Expr::If(branch) = only else { return None };
    if !branch.attrs.is_empty() || !can_move(&branch.cond) || contains(&branch.cond, |it| matches!(it, Expr::Let(_))) {
        return None;
    }
    let (span, test, yes) = (branch.if_token.span, (*branch.cond).clone(), block_expr(branch.then_branch.clone()));
    let no = branch.else_branch.as_ref().map_or(template!(span, [] => {}), |(_, no)| (**no).clone());
    let leave = |value: Expr| template!(span, [reachable(value)] => { return _0; });
    let (guard, rest) = match (can_move(&yes), can_move(&no)) {
        (true, false) => (template!(span, [test, leave(yes)] => if (_0) { _1 }), no),
        (false, true) => (template!(span, [test, leave(no)] => if (_0) {} else { _1 }), yes),
        _ => return None,
    };
    *only = template!(span, [rest] => { _0 });
    Some(Stmt::Expr(guard, None))
}

struct Returns<'a>(&'a Type);

impl VisitMut for Returns<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_deferred(expr) {
            return;
        }
        spell_out_try(expr);
        visit_mut::visit_expr_mut(self, expr);
        let (span, runtime, output) = (start_of(expr), runtime(start_of(expr)), self.0);
        if let Expr::Return(exit) = expr {
            let value = exit.expr.as_deref_mut().map_or(parse_quote!(()), take);
            exit.expr = Some(Box::new(template!(span, [value] => #runtime::ret::<#output, _, _>(_0, cx.same()))));
        }
    }
}
