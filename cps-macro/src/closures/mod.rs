//! Rewrites a body as chained closures, with every local travelling between them in a tuple.
//!
//! This is what lets a frame be cloned, and an answer type change. It has to know what is moved and borrowed, and has
//! no types, so it guesses in such a way that a wrong guess does not compile.
//!
//! [`lower`] makes each shifting call a statement, [`borrows`] finds where locals must be lent, [`outer`] deals with
//! what a reset takes from around it, and [`locals`] works out what each frame holds and writes the closures.

mod borrows;
mod callbacks;
mod cfg;
mod evident;
mod fields;
mod ir;
mod locals;
mod lower;
mod outer;
pub mod uses;

pub use evident::{is_evident, shifts_only_in_loops};
pub use lower::dropped_early;
pub use outer::passed_outer_variables;

use crate::desugar::in_place::forget_winds;
use crate::desugar::local_closures;
use crate::program::{Program, RegionId, RegionKind};
use crate::signature::Shifting;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::Mark;
use proc_macro2::TokenStream;
use syn::Expr;
use syn::visit_mut::{self, VisitMut};

/// Simplifies the bodies that can only become closures. This adds variables, so it comes before they are resolved.
pub fn prepare(program: &mut Program) {
    struct Preparer<'a>(&'a mut Program, RegionId);

    impl Preparer<'_> {
        fn body(&mut self, region: RegionId, body: &mut Expr) {
            self.visit_expr_mut(body);
            let (facts, function) = (&self.0.regions[region].facts, self.0.regions[region].function);
            // The parts of a parameter are dropped before the other parameters, which only clones can excuse.
            let is_multi_shot_function = region == function && facts.mode.clones;
            let parameters =
                if is_multi_shot_function { self.0.functions[function].parameters.concat() } else { Vec::new() };
            if facts.mode.may_clone() || facts.changes_answer {
                fields::take_apart(self.0, function, &parameters, body);
                local_closures::inline(self.0, function, body);
                cfg::split_by_cfg(body);
            }
            if matches!(self.0.regions[region].kind, RegionKind::Reset | RegionKind::Prompt) {
                forget_winds(body);
            }
        }
    }

    impl VisitMut for Preparer<'_> {
        fn visit_item_mut(&mut self, _: &mut syn::Item) {}

        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            callbacks::pass(self.0, self.1, expr);
            match (macros::kind(expr), Mark::Region.of(expr), expr) {
                (Some(Kind::Reset), Some(region), Expr::Call(reset)) => self.body(region, &mut reset.args[0]),
                (.., expr) => visit_mut::visit_expr_mut(self, expr),
            }
        }
    }

    program.change_bodies(|program, function, body| {
        if program.needs_rewriting(function) {
            Preparer(program, function).body(function, body);
        }
    });
}

pub fn function(program: &mut Program, id: RegionId, shifting: &mut Shifting, body: &Expr) -> syn::Result<TokenStream> {
    // `self` travels under another name, which is the one that has to be `mut`.
    if let Some(syn::FnArg::Receiver(receiver)) = shifting.signature.inputs.first_mut() {
        receiver.mutability.take_if(|_| receiver.reference.is_none());
    }
    cfg::for_each_version(body, &mut |body| {
        let mut block = lower::function(program, id, shifting, body.clone())?;
        borrows::lend(program, id, &mut block);
        locals::closures(program, id, &block, shifting.output.clone())
    })
}

pub fn reset(program: &mut Program, region: RegionId, body: &Expr) -> syn::Result<TokenStream> {
    let function = program.regions[region].function;
    cfg::for_each_version(body, &mut |body| {
        let mut block = lower::reset(program, region, body.clone())?;
        outer::adopt(program, function, body, &mut block);
        borrows::lend(program, function, &mut block);
        if matches!(program.regions[region].kind, RegionKind::Reset | RegionKind::Prompt) {
            outer::share_end(program, region, body, &mut block);
        }
        locals::closures(program, region, &block, None)
    })
}
