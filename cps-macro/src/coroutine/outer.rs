//! Has the coroutine of a reset own the variables from around it that `uses::taken_variables` has chosen, so that its
//! continuations can outlive them. It borrows the others.

use crate::checks::originals_unchanged;
use crate::emit::{runtime, taking};
use crate::ids::VariableId;
use crate::program::Program;
use crate::syntax::start_of;
use crate::syntax::template::template;
use syn::{Expr, Ident};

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
