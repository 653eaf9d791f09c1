//! Keeps the warning for `f(x);` where `f` or its result is `#[must_use]`.
//!
//! For a function, `rustc` gives it only where the call is all of its statement, and an awaited call is not. So the
//! statement gets a copy that never runs: `if false { f(x, task.pass()); diverge() }`.

use crate::ids::FunctionId;
use crate::program::Program;
use crate::resolve::SiteKind;
use crate::syntax::{bare, contains, is_deferred, mentions};
use syn::{Expr, Stmt};

/// The call that a statement is, if its function shifts and may be `#[must_use]`.
pub fn ignored_call<'a>(program: &Program, stmt: &'a Stmt) -> Option<&'a Expr> {
    let Stmt::Expr(call, Some(_)) = stmt else { return None };
    let call = bare(call);
    let site = program.shifting_site(call)?;
    let is_marked = |id: FunctionId| program.functions[id].attributes.iter().any(|it| mentions(it, "must_use"));
    let may_be_must_use = match site.kind {
        SiteKind::Marked => true,
        SiteKind::Call => {
            let mut callees = site.callees.iter().filter_map(|&callee| program.as_function(callee));
            callees.any(|it| is_marked(it.id) || program.other_versions(it.id).into_iter().any(is_marked))
        }
        _ => false,
    };
    // Statements in the arguments would be copied again at each level.
    let has_statements = |part: &Expr| {
        is_deferred(part)
            || matches!(part, Expr::Block(_) | Expr::If(_) | Expr::Loop(_) | Expr::Unsafe(_)) && program.shifts(part)
    };
    (may_be_must_use && site.closures.is_empty() && !contains(call, has_statements)).then_some(call)
}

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
