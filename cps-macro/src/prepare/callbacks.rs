//! Prepares the closures that multi-shot code gives to a shifting variant. They become chained closures too, as a
//! coroutine cannot be cloned.
//!
//! `twice(|x| body)` becomes `twice(|argument, _, cx| reset!({ let x = argument; body }))`. That reset only stands for
//! the closure's region, and is written out as a step on `cx`.

use crate::collect::Function;
use crate::desugar::operators::{step, with_inputs};
use crate::emit::{loan_named, take_loans};
use crate::ids::{FunctionId, RegionId, SiteId, VariableId};
use crate::program::Program;
use crate::resolve::{RegionKind, Site, SiteKind};
use crate::syntax::closures::passed_mut;
use crate::syntax::marks::{Mark, variables_free};
use crate::syntax::template::template;
use crate::syntax::{bare_type, contains, generated, mentions, start_of, take};
use crate::ty::Ty;
use crate::uses::{self, Usage};
use proc_macro2::Span;
use quote::format_ident;
use syn::{Expr, ExprClosure, Ident, Pat, Stmt, Type};

/// The multi-shot calls that are given a plain closure which changes a variable. Such a closure cannot be cloned. The
/// callee's shifting variant can take it, as there the closure reaches the variable through a loan.
pub fn calls_with_changing_closures(program: &Program) -> Vec<SiteId> {
    let needs_variant = |call: &&Site| {
        let callee = call.callees.first().and_then(|&callee| program.as_function(callee));
        let takes_changing =
            |callee: &Function| callee.shifting_variant.is_some() && mentions(&callee.signature, "FnMut");
        let mut closures = call.closures.iter().flat_map(|&passed| &program.sites[passed].callees);
        call.kind == SiteKind::Call
            && callee.is_some_and(|it| takes_changing(it) && program.effects[it.id.region()].mode.clones)
            && closures.any(|&closure| may_change_a_variable(program, closure))
    };
    program.sites.values().filter(needs_variant).map(|call| call.id).collect()
}

fn may_change_a_variable(program: &Program, closure: RegionId) -> bool {
    let function = program.regions[closure].function;
    let is_it = |expr: &Expr| Mark::Site.of(expr).is_some_and(|site| program.sites[site].callees == [closure]);
    let changes = |code: &Expr| {
        let is_change = |&(id, usage): &(VariableId, Usage)| {
            let can_change = program.variables[id].is_mutable
                || !program.variables[id].ty.is_copy() && usage != Usage::MaybeMutate
                || matches!(program.variables[id].ty, Ty::Mutable(_));
            matches!(usage, Usage::Assign | Usage::Mutate | Usage::MaybeMutate)
                && can_change
                && variables_free(code).contains(&id)
        };
        // A `move` closure has state of its own, which is cloned with it.
        matches!(code, Expr::Closure(it) if it.capture.is_none())
            && uses::summary(program, function, code).iter().any(is_change)
    };
    program.bodies[function].as_ref().is_some_and(|body| contains(body, |expr| is_it(expr) && changes(expr)))
}

/// Rewrites the closures that `call` passes, if it is a call of a multi-shot shifting variant.
pub fn pass(program: &mut Program, function: FunctionId, call: &mut Expr) {
    let Some(mode) = program.variant_mode(call).filter(|it| it.clones) else {
        return;
    };
    for (argument, inputs) in program.closure_arguments(call) {
        let names: Vec<Ident> =
            (0..inputs.len()).map(|at| format_ident!("argument{at}", span = Span::mixed_site())).collect();
        let passed = passed_mut(argument);
        let (span, site) = (start_of(passed), program.shifting_site(passed));
        let is_lent = |input: &Type| matches!(bare_type(input), Type::Reference(it) if it.mutability.is_some());
        let loan =
            |(at, input): (usize, &Type)| is_lent(input).then(|| format_ident!("loan{at}", span = generated(span)));
        let loans: Vec<Option<Ident>> = inputs.iter().enumerate().map(loan).collect();
        let mut closure: ExprClosure = match passed {
            Expr::Path(_) if site.is_some_and(|site| site.kind == SiteKind::Parameter) => {
                Mark::Site.take(passed);
                continue;
            }
            Expr::Path(_) => program.closure_calling(take(passed), "given", inputs.len()),
            Expr::Closure(closure) => closure.clone(),
            _ => continue,
        };
        let types = closure
            .inputs
            .iter()
            .map(|input| if let Pat::Type(it) = input { (*it.ty).clone() } else { syn::parse_quote!(_) });
        let (capture, types): (_, Vec<Type>) = (closure.capture, types.collect());
        let mut body = with_inputs(&mut closure, &names);
        if let Expr::Block(whole) = &mut body {
            for (stmt, loan) in whole.block.stmts.iter_mut().zip(&loans) {
                if let (Stmt::Local(syn::Local { init: Some(init), .. }), Some(loan)) = (stmt, loan) {
                    *init.expr = loan_named(loan, false);
                }
            }
        }
        let start = take_loans(
            span,
            false,
            false,
            loans.into_iter().zip(&names).map(|(loan, name)| Some((loan?, name.clone()))).collect(),
        );
        let region = program.add_region(RegionKind::Closure, function);
        program.effects.add_region(region, mode);
        *argument = template!(span, [step(span, region, body)] => #capture |#(#names: #types,)* _, cx| { #start _0 });
    }
}
