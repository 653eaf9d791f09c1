//! Prepares the closures that multi-shot code gives to a shifting variant. They become chained closures too, as a
//! coroutine cannot be cloned.
//!
//! `twice(|x| body)` becomes `twice(|argument, _, cx| reset!({ let x = argument; body }))`. That reset only stands for
//! the closure's region, and is written out as a step on `cx`.

use crate::desugar::operators::{step, with_inputs};
use crate::emit::{loan_named, take_loans};
use crate::ids::FunctionId;
use crate::program::Program;
use crate::resolve::{RegionKind, SiteKind};
use crate::syntax::closures::passed_mut;
use crate::syntax::marks::Mark;
use crate::syntax::template::template;
use crate::syntax::{bare_type, generated, start_of, take};
use proc_macro2::Span;
use quote::format_ident;
use syn::{Expr, ExprClosure, Ident, Pat, Stmt, Type};

/// Rewrites the closures that `call` passes, if it is a call of a multi-shot twin.
pub fn pass(program: &mut Program, function: FunctionId, call: &mut Expr) {
    let Some(mode) = program.callee(call).map(|it| program.effects[it.id.region()].mode).filter(|it| it.clones) else {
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
            loans.into_iter().zip(&names).map(|(loan, name)| Some((loan?, name.clone()))).collect(),
        );
        let region = program.add_region(RegionKind::Closure, function);
        program.effects.add_region(region, mode);
        *argument = template!(span, [step(span, region, body)] => #capture |#(#names: #types,)* _, cx| { #start _0 });
    }
}
