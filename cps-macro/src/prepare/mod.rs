//! The last simplifications before a back end gets the bodies. Unlike those of `desugar`, they depend on inferred modes.
//!
//! Most are for bodies that may become chained closures, which cannot take everything that a coroutine can. They add
//! variables, so variables are resolved again afterwards.

mod callbacks;
pub mod cfg;
mod local_closures;
mod simplify;
mod winds;

use crate::ids::{FunctionId, RegionId};
use crate::infer::Effect;
use crate::program::Program;
use crate::resolve::{Region, RegionKind};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::Mark;
use syn::Expr;
use syn::visit_mut::{self, VisitMut};

pub fn run(program: &mut Program, function: FunctionId) {
    if let Some(mut body) = program.bodies[function].take() {
        prepare(program, function.region(), &mut body);
        program.bodies[function] = Some(body);
    }
}

fn prepare(program: &mut Program, region: RegionId, body: &mut Expr) {
    Preparer { program, region }.visit_expr_mut(body);
    let Region { kind, function, .. } = program.regions[region];
    let Effect { mode, changes_answer, .. } = program.effects[region];
    if mode.may_clone() || changes_answer {
        local_closures::inline(program, function, mode.clones, body);
        cfg::split_by_cfg(body);
    }
    if matches!(kind, RegionKind::Reset | RegionKind::Prompt) {
        winds::forget_winds(body);
    }
}

struct Preparer<'a> {
    program: &'a mut Program,
    region: RegionId,
}

impl VisitMut for Preparer<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let function = self.program.regions[self.region].function;
        callbacks::pass(self.program, function, expr);
        if self.program.effects[self.region].mode.clones {
            _ = simplify::entry(expr)
                .or_else(|| simplify::option(expr))
                .or_else(|| simplify::drain(self.program, expr))
                .or_else(|| simplify::chained_calls(self.program, expr));
        }
        match (macros::kind(expr), Mark::Region.of(expr), expr) {
            (Some(Kind::Reset), Some(region), Expr::Call(reset)) => prepare(self.program, region, &mut reset.args[0]),
            (.., expr) => visit_mut::visit_expr_mut(self, expr),
        }
    }
}
