//! Makes every way out of a body a `return`, or a `break` or `continue` with a label.

use super::Lowerer;
use crate::desugar::exits::{spell_out_macro, spell_out_try};
use crate::syntax::is_deferred;
use crate::syntax::macros::{self, Kind};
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
        if macros::kind(expr) == Some(Kind::Unknown) {
            return spell_out_macro(self.0.program, expr);
        }
        spell_out_try(expr);
        visit_mut::visit_expr_mut(self, expr);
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
