//! Which of the variables from around a body it can take by value, rather than borrow.
//!
//! A continuation that has its own copy of a `u32` can outlive the original. But a copy is right only if nothing in the
//! body changes the original, and a macro can do that without naming the variable here.

use super::{Usage, summary};
use crate::ids::{FunctionId, VariableId};
use crate::resolve::Resolved;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variable, variables_free};
use crate::syntax::{contains, is_deferred, mentions, name_of, search};
use crate::ty::Ty;
use syn::{Expr, Ident};

/// The variables from around a body that it only uses by value, with the names that it knows them by.
pub fn passed_outer_variables(program: &Resolved, function: FunctionId, body: &Expr) -> Vec<(VariableId, Ident)> {
    let uses = summary(program, function, body);
    let is_passed = |&id: &VariableId| {
        let is_value = |usage| {
            matches!(usage, Usage::Move | Usage::Read)
                || usage == Usage::Share && program.variables[id].ty == Ty::Primitive
        };
        let is_rewritten = contains(body, |expr| matches!(expr, Expr::Unary(it) if variable(&it.expr) == Some(id)));
        let is_usable =
            !matches!(program.variables[id].ty, Ty::Mutable(_)) && !is_rewritten && name_in(body, id) != "self";
        is_usable && uses.iter().all(|&(used, usage)| used != id || is_value(usage))
    };
    let (passed, loans) = (variables_free(body).into_iter().filter(is_passed), loans(body));
    passed.map(|id| (id, name_in(body, id))).filter(|(_, name)| !loans.contains(name)).collect()
}

/// Those of them that a copy is safe for. A macro in the body might change the original, and so might another variable
/// of the same spelling.
pub fn taken_variables(program: &Resolved, function: FunctionId, body: &Expr) -> Vec<(VariableId, Ident)> {
    let (mut passed, free) = (passed_outer_variables(program, function, body), variables_free(body));
    let has_macro = |test: &dyn Fn(&syn::Macro) -> bool| {
        contains(
            body,
            |expr| matches!((macros::kind(expr), expr), (Some(Kind::Unknown), Expr::Call(call)) if test(macros::original(call))),
        )
    };
    passed.retain(|&(id, _)| {
        let variable = &program.variables[id];
        let name = name_of(&variable.ident);
        let has_namesake = free.iter().any(|&other| other != id && name_of(&program.variables[other].ident) == name);
        match program.is_lone_reset {
            true => !has_namesake,
            false => !variable.is_mutable || !has_macro(&|call| mentions(program.tokens_reached(call), &name)),
        }
    });
    passed
}

/// What the body calls a variable. An enclosing body may have renamed it.
fn name_in(body: &Expr, id: VariableId) -> Ident {
    let mut name = None;
    search(body, |expr| {
        if let (Expr::Path(path), true) = (expr, variable(expr) == Some(id)) {
            name = path.path.get_ident().cloned();
        }
        name.is_none()
    });
    name.expect("the body names it")
}

/// The names of the loans that the code around a body has given it.
pub fn loans(body: &Expr) -> Vec<Ident> {
    let mut names = Vec::new();
    search(body, |expr| {
        if let (Expr::Path(path), Some(_)) = (expr, Mark::Loan.of(expr)) {
            names.extend(path.path.get_ident().cloned());
        }
        !is_deferred(expr)
    });
    names
}
