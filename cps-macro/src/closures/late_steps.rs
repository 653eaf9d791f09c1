//! Finds where chained closures may run a `Deref` of the user's later than Rust does.
//!
//! In `f(&a, b())` closures compute `b()` first, and leave `&a` in the call, since only there is it coerced. That shows if
//! the coercion has effects, so one-shot code with such an operand is written as a coroutine.

use crate::ids::FunctionId;
use crate::program::Program;
use crate::syntax::{bare, contains, input_type, is_deferred, macros, projected, search};
use crate::ty::Ty;
use crate::uses::operands;
use syn::Expr;

pub fn may_have_one(program: &Program, function: FunctionId, body: &Expr) -> bool {
    let mut found = false;
    search(body, |expr| {
        let is_split = !found && !is_deferred(expr) && program.shifts(expr);
        found |= is_split && is_among_operands(program, function, expr);
        is_split
    });
    found
}

fn is_among_operands(program: &Program, function: FunctionId, expr: &Expr) -> bool {
    let type_of = |expr: &Expr| program.type_of(expr, &program.functions[function]);
    let has_effect = |part: &Expr| match part {
        Expr::Call(_) | Expr::MethodCall(_) | Expr::Assign(_) => true,
        Expr::Binary(_) | Expr::Unary(_) | Expr::Index(_) => !type_of(part).has_standard_steps(),
        _ => false,
    };
    let is_call = program.shifting_site(expr).is_some();
    let coerces = !matches!(expr, Expr::Binary(_) | Expr::Range(_)) && macros::kind(expr).is_none();
    let skipped = usize::from(matches!(expr, Expr::Call(_)) && coerces);
    let declared: Vec<Ty> = program.callee(expr).map_or(Vec::new(), |callee| {
        callee.signature.inputs.iter().map(|input| program.read_type(input_type(input), callee)).collect()
    });
    let is_early = |operand: &Expr| match is_call {
        true => !is_deferred(bare(operand)) && contains(operand, has_effect),
        false => program.shifts(operand),
    };
    let is_method = matches!(expr, Expr::MethodCall(_));
    let mut expr = expr.clone();
    let all = operands(&mut expr).split_off(skipped);
    let last = all.iter().rposition(|(operand, _)| is_early(operand)).unwrap_or(0);
    all[..last].iter().enumerate().any(|(at, (operand, _))| {
        let ty = type_of(operand);
        let place = if let Expr::Reference(it) = bare(operand) { &*it.expr } else { &**operand };
        let is_as_declared = *ty.without_references() != Ty::Unknown
            && declared.get(at).is_some_and(|it| it.without_references() == ty.without_references());
        let may_be_dereferenced = is_method && at == 0 || !matches!(ty, Ty::Named(..) | Ty::Bounded(_));
        (coerces && may_be_dereferenced || projected(place).is_some()) && !ty.has_standard_steps() && !is_as_declared
    })
}
