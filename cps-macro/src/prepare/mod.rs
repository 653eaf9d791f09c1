//! The last simplifications before a back end gets the bodies. Unlike those of `desugar`, they depend on inferred
//! modes.
//!
//! Most are for bodies that may become chained closures, which cannot take everything that a coroutine can. They add
//! variables, so variables are resolved again afterwards.

mod callbacks;
pub mod cfg;
mod cursors;
mod local_closures;
mod owners;
mod routes;
mod simplify;
mod winds;

pub use callbacks::calls_with_changing_closures;

use crate::ids::{FunctionId, RegionId};
use crate::infer::Effect;
use crate::program::Program;
use crate::resolve::{self, Region, RegionKind};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::Mark;
use routes::Router;
use std::collections::BTreeSet;
use syn::Expr;
use syn::visit_mut::{self, VisitMut};

/// A route variant is prepared only once a call turns out to need it.
pub fn run(program: &mut Program) {
    let is_written = |&id: &FunctionId| program.shifts.needs_rewriting(id) && program.functions[id].route_of.is_none();
    let (mut pending, mut variants): (Vec<_>, _) =
        (program.functions.ids().filter(is_written).collect(), BTreeSet::new());
    while !pending.is_empty() {
        pending.iter().for_each(|&id| function(program, id));
        pending = program.used_route_variants.difference(&variants).copied().collect();
        variants.extend(&pending);
    }
}

fn function(program: &mut Program, id: FunctionId) {
    change_body(program, id, |program, body| {
        prepare(program, id.region(), body);
        if program.effects[id.region()].mode.clones {
            let mut router = Router { program, function: id };
            router.exits(body);
            cursors::declare_parameters(&router, body);
        }
    });
    if program.regions.ids().any(|it| program.regions[it].function == id && program.effects[it].mode.clones) {
        change_body(program, id, |program, body| add_routes(&mut Router { program, function: id }, id.region(), body));
    }
}

fn change_body(program: &mut Program, id: FunctionId, change: impl FnOnce(&mut Program, &mut Expr)) {
    if let Some(mut body) = program.bodies[id].take() {
        change(program, &mut body);
        program.bodies[id] = Some(body);
        resolve::variables_again(program, id);
    }
}

fn add_routes(router: &mut Router<'_>, region: RegionId, body: &mut Expr) {
    struct Inner<'a, 'b>(&'a mut Router<'b>);

    impl VisitMut for Inner<'_, '_> {
        fn visit_item_mut(&mut self, _: &mut syn::Item) {}

        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            match (macros::kind(expr), Mark::Region.of(expr), expr) {
                (Some(Kind::Reset), Some(region), Expr::Call(reset)) => add_routes(self.0, region, &mut reset.args[0]),
                (.., expr) => visit_mut::visit_expr_mut(self, expr),
            }
        }
    }

    Inner(router).visit_expr_mut(body);
    if router.program.effects[region].mode.clones {
        cursors::replace(router, body);
        router.visit_expr_mut(body);
        owners::split(router, body);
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
                .or_else(|| simplify::chained_calls(self.program, &self.program.functions[function], expr));
        }
        match (macros::kind(expr), Mark::Region.of(expr), expr) {
            (Some(Kind::Reset), Some(region), Expr::Call(reset)) => prepare(self.program, region, &mut reset.args[0]),
            (.., expr) => visit_mut::visit_expr_mut(self, expr),
        }
    }
}
