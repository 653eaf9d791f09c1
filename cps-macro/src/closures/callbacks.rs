//! In multi-shot code, a closure that is given to a twin is chained closures too, as a coroutine cannot be cloned.
//!
//! `twice(|x| body)` becomes `twice(|argument, _, cx| reset!({ let x = argument; body }))`, where that reset stands for
//! the closure's region, and is written out as a step on `cx`.

use super::lower::loan_named;
use crate::desugar::operators::{step, with_inputs};
use crate::desugar::{called, passed_mut};
use crate::emit::take_loans;
use crate::program::{Program, RegionId, RegionKind, SiteKind};
use crate::signature::closure_inputs;
use crate::syntax::marks::Mark;
use crate::syntax::template::template;
use crate::syntax::{bare_type, generated, start_of, take};
use proc_macro2::Span;
use quote::format_ident;
use syn::{Expr, ExprClosure, Ident, Pat, Stmt, Type};

/// Rewrites the closures that `call` passes, if it is a call of a multi-shot twin.
pub fn pass(program: &mut Program, function: RegionId, call: &mut Expr) {
    let Some(&twin) = program.shifting_site(call).and_then(|site| site.callees.first()) else { return };
    let mode = program.regions[twin].facts.mode;
    let Some(callee) = program.functions.get(twin).filter(|callee| callee.is_twin && mode.clones) else { return };
    let (skipped, arguments) = match call {
        Expr::Call(call) => (0, &mut call.args),
        Expr::MethodCall(call) => (1, &mut call.args),
        _ => return,
    };
    for (argument, inputs) in arguments.iter_mut().zip(closure_inputs(&callee.signature).into_iter().skip(skipped)) {
        let Some(inputs) = inputs else { continue };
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
            Expr::Path(_) => {
                let given: Vec<Ident> =
                    (0..inputs.len()).map(|at| format_ident!("given{at}", span = Span::mixed_site())).collect();
                let call = called(program, take(passed), given.iter().map(|name| syn::parse_quote!(#name)).collect());
                let Expr::Closure(closure) = template!(span, [call] => |#(#given),*| _0) else {
                    unreachable!("it is one")
                };
                closure
            }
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
        let start =
            take_loans(span, loans.into_iter().zip(&names).map(|(loan, name)| Some((loan?, name.clone()))).collect());
        let region = program.add_region(RegionKind::Closure, function);
        program.regions[region].facts.mode = mode;
        *argument = template!(span, [step(span, region, body)] => #capture |#(#names: #types,)* _, cx| { #start _0 });
    }
}
