//! Makes every way out of a body a `return`, or a `break` or `continue` with a label.

use super::Lowerer;
use crate::desugar::spell_out_try;
use crate::emit::runtime;
use crate::syntax::macros::{self, Kind};
use crate::syntax::template::template;
use crate::syntax::{is_deferred, last_name, start_of, take};
use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Lifetime};

impl Lowerer<'_> {
    pub(super) fn spell_out_exits(&mut self, body: &mut Expr) {
        Exits(self).visit_expr_mut(body);
    }

    pub(super) fn fresh_label(&mut self) -> Lifetime {
        self.labels += 1;
        Lifetime::new(&format!("'cps_{}", self.labels), Span::mixed_site())
    }

    /// Gives a loop a label if it has none, and puts that on the exits from it.
    pub(super) fn label_loop(&mut self, label: Option<syn::Label>, body: &mut syn::Block) -> Lifetime {
        let label = label.map_or_else(|| self.fresh_label(), |label| label.name);
        Labeller(&label).visit_block_mut(body);
        label
    }
}

struct Exits<'a, 'b>(&'a mut Lowerer<'b>);

impl VisitMut for Exits<'_, '_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_deferred(expr) {
            return;
        }
        let (Some(Kind::Unknown), Expr::Call(call)) = (macros::kind(expr), &mut *expr) else {
            spell_out_try(expr);
            return visit_mut::visit_expr_mut(self, expr);
        };
        let (mac, span) = (macros::original(call), start_of(&call.func));
        let runtime = runtime(span);
        let (hides_exit, diverges) = (self.0.program.may_hide_exit(mac), last_name(&mac.path) == "bail");
        let attributes: Vec<_> = call.attrs.extract_if(.., |attribute| attribute.path().is_ident("cfg")).collect();
        // As an expression, a macro cannot declare a local that would then be dropped too soon.
        *expr = match take(expr) {
            call if self.0.program.shifting_site(&call).is_some() => call,
            call if !hides_exit => template!(span, [call] => #(#attributes)* (_0)),
            // An `async` block finishes only if the macro returns. A `break` in it does not compile.
            call if diverges => template!(span, [call] => #(#attributes)* (
                return #runtime::catch_return(async {
                    #[allow(semicolon_in_expressions_from_macros, unreachable_code)]
                    {
                        let _: #runtime::Infallible = _0;
                        #runtime::pending().await
                    }
                }).unwrap()
            )),
            call => template!(span, [call] => #(#attributes)* ({
                let mut __value = #runtime::None;
                let __returned = #runtime::catch_return(async {
                    #[allow(semicolon_in_expressions_from_macros, unreachable_code)]
                    {
                        __value = #runtime::Some(_0);
                        #runtime::pending().await
                    }
                });
                match __returned {
                    #runtime::Some(__returned) => return __returned,
                    #runtime::None => __value.unwrap(),
                }
            })),
        };
    }
}

struct Labeller<'a>(&'a Lifetime);

impl VisitMut for Labeller<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Loop(_) | Expr::While(_) => return,
            Expr::ForLoop(inner) => return self.visit_expr_mut(&mut inner.expr),
            Expr::Break(syn::ExprBreak { label, .. }) | Expr::Continue(syn::ExprContinue { label, .. }) => {
                label.get_or_insert_with(|| self.0.clone());
            }
            _ if is_deferred(expr) => return,
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}
