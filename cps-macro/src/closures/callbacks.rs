//! In multi-shot code, a closure that is given to a twin is chained closures too, as a coroutine cannot be cloned.
//!
//! `twice(|x| body)` becomes `twice(|argument, _, cx| reset!({ let x = argument; body }))`, where that reset stands for
//! the closure's region, and is written out as a step on `cx`.

use crate::desugar::operators::{step, with_inputs};
use crate::desugar::{called, passed_mut};
use crate::program::{Program, RegionId, RegionKind, SiteKind};
use crate::signature::closure_inputs;
use crate::syntax::marks::Mark;
use crate::syntax::template::template;
use crate::syntax::{start_of, take};
use proc_macro2::Span;
use quote::format_ident;
use syn::{Expr, Ident};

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
        let (capture, body) = match passed {
            Expr::Path(_) if site.is_some_and(|site| site.kind == SiteKind::Parameter) => {
                Mark::Site.take(passed);
                continue;
            }
            Expr::Path(_) => {
                (None, called(program, take(passed), names.iter().map(|name| syn::parse_quote!(#name)).collect()))
            }
            Expr::Closure(closure) => (closure.capture, with_inputs(closure, &names)),
            _ => continue,
        };
        let region = program.add_region(RegionKind::Closure, function);
        program.regions[region].facts.mode = mode;
        *argument = template!(span, [step(span, region, body)] => #capture |#(#names,)* _, cx| _0);
    }
}
