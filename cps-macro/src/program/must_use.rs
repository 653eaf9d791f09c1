//! Finds the shifting calls that `rustc` would warn of if they were plain: those of a `#[must_use]` function whose result
//! is ignored. Both back ends give such a call a copy that is a statement, and never runs.

use super::Program;
use crate::ids::FunctionId;
use crate::resolve::SiteKind;
use crate::syntax::marks::Mark;
use crate::syntax::{bare_mut, contains, is_deferred, mentions};
use syn::{Expr, Stmt};

/// On such a call.
pub const IGNORED: Mark<()> = Mark::new("__cps_ignored");

impl Program {
    /// Marks the call that gives this statement its value, if that is one.
    pub fn mark_ignored_call(&self, stmt: &mut Stmt) {
        let Stmt::Expr(value, Some(_)) = stmt else { return };
        let mut value = bare_mut(value);
        while let Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) = value {
            let Some(Stmt::Expr(tail, None)) = block.stmts.last_mut() else { return };
            value = bare_mut(tail);
        }
        if self.may_be_must_use(value) {
            IGNORED.put(value, ());
        }
    }

    fn may_be_must_use(&self, call: &Expr) -> bool {
        let Some(site) = self.shifting_site(call).filter(|_| self.variant_mode(call).is_none()) else { return false };
        let is_marked = |id: FunctionId| self.functions[id].attributes.iter().any(|it| mentions(it, "must_use"));
        let may_be_marked = match site.kind {
            SiteKind::Marked => true,
            SiteKind::Call => {
                let mut callees = site.callees.iter().filter_map(|&callee| self.as_function(callee));
                callees.any(|it| is_marked(it.id) || self.other_versions(it.id).into_iter().any(is_marked))
            }
            _ => false,
        };
        // A statement that shifts among the arguments would be copied again at each level.
        let is_copied_again = |part: &Expr| {
            (is_deferred(part) || matches!(part, Expr::Block(_) | Expr::If(_) | Expr::Loop(_) | Expr::Unsafe(_)))
                && contains(part, |it| Mark::Region.of(it).is_some() || Mark::Site.of(it).is_some() && self.shifts(it))
        };
        may_be_marked && !contains(call, is_copied_again)
    }
}

/// Whether an attribute silences a lint.
pub fn is_allowance(attribute: &syn::Attribute) -> bool {
    attribute.path().is_ident("allow") || attribute.path().is_ident("expect")
}
