//! Drops the bookkeeping for `wind!` where there can be no `wind!`.
//!
//! A handler that runs in place stands between calls of the runtime's `leave` and `enter`, which run the `after` and
//! the `before` of each `wind!` between the shift and its reset.

use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::Mark;
use crate::syntax::{is_deferred, last_name, search, take};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt};

/// Takes `leave` and `enter` out of the body of a reset or a prompt, where they have no `wind!` to find.
///
/// They stay if anything else in it may shift: after a `control!` or a `capture!`, the rest can be resumed in a
/// `wind!`.
pub fn forget_winds(body: &mut Expr) {
    struct Forget;

    fn is_call_of(expr: &Expr, name: &str) -> bool {
        let Expr::Call(call) = expr else { return false };
        matches!(&*call.func, Expr::Path(path) if last_name(&path.path) == name)
            && matches!(call.args.last(), Some(Expr::Reference(cx)) if Mark::Context.of(&cx.expr).is_some())
    }

    impl VisitMut for Forget {
        fn visit_item_mut(&mut self, _: &mut syn::Item) {}

        fn visit_block_mut(&mut self, block: &mut syn::Block) {
            block.stmts.retain(|stmt| !matches!(stmt, Stmt::Expr(expr, _) if is_call_of(expr, "leave")));
            visit_mut::visit_block_mut(self, block);
        }

        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            if let (true, Expr::Call(call)) = (is_call_of(expr, "enter"), &mut *expr) {
                *expr = take(&mut call.args[0]);
            }
            if !is_deferred(expr) {
                visit_mut::visit_expr_mut(self, expr);
            }
        }
    }

    let mut may_be_captured = false;
    search(body, |expr| {
        may_be_captured |= Mark::Site.of(expr).is_some() && macros::kind(expr) != Some(Kind::Answer);
        !is_deferred(expr)
    });
    if !may_be_captured {
        Forget.visit_expr_mut(body);
    }
}
