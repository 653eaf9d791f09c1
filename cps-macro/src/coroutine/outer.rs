//! A reset takes in the outer variables that it only uses by value, so that its continuations can outlive them.
//!
//! One that is `Copy` is then a copy, which is right only if nothing in the reset changes the original. A macro can do
//! that without naming the variable here, and so can another name of the same spelling.

use crate::closures::passed_outer_variables;
use crate::desugar::checks::originals_unchanged;
use crate::emit::{runtime, taking};
use crate::program::{Program, RegionId, VariableId};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::variables_free;
use crate::syntax::template::template;
use crate::syntax::{contains, mentions, name_of, start_of};
use syn::{Expr, Ident};

/// The outer variables that `body` can safely take.
pub fn taken_variables(program: &Program, function: RegionId, body: &Expr) -> Vec<(VariableId, Ident)> {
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

/// Calls `make` with `body`, after a `let` for each of the variables and the loans that it takes.
pub fn taking_outer(
    program: &Program,
    passed: Vec<(VariableId, Ident)>,
    loans: Vec<Ident>,
    body: Expr,
    make: impl FnOnce(Expr) -> Expr,
) -> Expr {
    let (span, runtime) = (start_of(&body), runtime(start_of(&body)));
    // A lone reset cannot see the definitions around it.
    let lent: Vec<Ident> = passed.iter().filter(|_| program.is_lone_reset).map(|(_, name)| name.clone()).collect();
    let value = |id: VariableId, name: &Ident| match program.variables[id].ty.is_primitive() {
        true => template!(span, [] => #runtime::plain_data(#name)),
        false => syn::parse_quote!(#name),
    };
    let taken = passed.iter().map(|(id, name)| (syn::parse_quote!(#name), value(*id, name)));
    let taken = taken.chain(loans.iter().map(|name| (syn::parse_quote!(#name), syn::parse_quote!(#name)))).collect();
    originals_unchanged(&lent, taking(span, taken, body, make))
}
