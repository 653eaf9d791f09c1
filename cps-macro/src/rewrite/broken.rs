//! Writes out a body that has an error, so that `rustc` reports that error once and still checks the rest.

use crate::program::Program;
use crate::resolve::SiteKind;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, clear_all};
use crate::syntax::template::template;
use crate::syntax::{expanded, last_name, start_of, take};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Expr;
use syn::visit_mut::{self, VisitMut};

/// The body, with the error in place of all that shifts.
pub fn body(program: &mut Program, mut body: Expr, error: &syn::Error) -> TokenStream {
    Breaker { program, error: Expr::Verbatim(error.to_compile_error()) }.visit_expr_mut(&mut body);
    program.finished(body)
}

struct Breaker<'a> {
    program: &'a Program,
    error: Expr,
}

impl VisitMut for Breaker<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let (span, error) = (start_of(expr), self.error.clone());
        let shifts = self.program.shifting_site(expr).is_some();
        // The closures stay plain, and so do the functions that they are given to.
        let takes_task = self.program.shifting_site(expr).is_some_and(|site| site.kind == SiteKind::LocalCall)
            || self.program.callee(expr).is_some_and(|it| it.is_shifting_variant);
        *expr = match (macros::kind(expr), &mut *expr) {
            (_, Expr::Closure(closure)) => return clear_all(&mut closure.attrs),
            (Some(Kind::Shift | Kind::Answer | Kind::Operator | Kind::Reset | Kind::Shifting), Expr::Call(call)) => {
                let used = expanded::call(&macros::original(call).path, quote!());
                let elems = std::mem::take(&mut call.args);
                let arguments = Expr::Tuple(syn::ExprTuple { attrs: Vec::new(), paren_token: call.paren_token, elems });
                template!(span, [arguments, error] => ({ #used; let unknown = _1; let _ = || _0; unknown }))
            }
            (_, Expr::Path(path)) if Mark::Context.get(&path.attrs).is_some() => error,
            (Some(Kind::Unknown), Expr::Call(call)) if shifts || last_name(&macros::original(call).path) == "shift" => {
                let (path, names) = (
                    macros::original(call).path.to_token_stream(),
                    call.args.iter().filter(|it| Mark::Variable.of(it).is_some()),
                );
                let names = names.filter_map(|name| if let Expr::Path(name) = name { Some(&name.path) } else { None });
                template!(span, [error] => ({ #[allow(unused_imports)] use #path as _; let _ = (#(&#names),*); _0 }))
            }
            (None, Expr::Call(_) | Expr::MethodCall(_)) if takes_task => {
                template!(span, [take(expr), error] => ({ let _ = _0; _1 }))
            }
            (None, Expr::Call(_) | Expr::MethodCall(_)) if shifts => {
                template!(span, [self.program.with_context(take(expr), error.clone()), error] => ({ let _ = _0; _1 }))
            }
            _ => return,
        };
    }
}
