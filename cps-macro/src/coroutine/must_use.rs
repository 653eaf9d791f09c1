//! Keeps the warning for `f(x);` where `f` or its result is `#[must_use]`.
//!
//! For a function, `rustc` gives it only where the call is all of its statement, and an awaited call is not. So the
//! statement gets a copy that never runs: `if false { f(x, task.pass()); diverge() }`.

use syn::{Expr, Stmt};

/// Gives the `match` that a call has become the user's span, or its ignored result would be reported at the attribute.
pub fn locate(stmt: &mut Stmt) {
    if let Stmt::Expr(Expr::Paren(call), _) = stmt
        && let Expr::Match(outcome) = &mut *call.expr
    {
        let span = call.paren_token.span.join();
        (outcome.match_token.span, outcome.brace_token) = (span, syn::token::Brace(span));
        call.paren_token = syn::token::Paren(crate::syntax::generated(span));
    }
}
