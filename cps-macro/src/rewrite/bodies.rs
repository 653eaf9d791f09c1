//! Has the chosen back end write a body, and puts the runtime's calls around the result.
//!
//! A body becomes a *step*: an expression that runs it on the context `cx`, and gives its value or says that it
//! shifted.

use super::back_end::{BackEnd, choose};
use super::broken;
use crate::closures::{self, Written};
use crate::coroutine;
use crate::emit::{self, runtime};
use crate::ids::{FunctionId, RegionId};
use crate::prepare::cfg::for_each_version;
use crate::program::Program;
use crate::resolve::{Region, RegionKind};
use crate::signature::Shifting;
use crate::syntax::{generated, start_of};
use crate::uses::taken_variables;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Ident};

/// The step for a function's body. This sets `shifting.is_thin`.
pub fn function(
    program: &mut Program,
    id: FunctionId,
    shifting: &mut Shifting,
    body: Expr,
) -> syn::Result<TokenStream> {
    if let Some(step) = super::lone_shift::step(program, id, shifting, &body) {
        return Ok(step);
    }
    let span = generated(shifting.signature.ident.span());
    let step = match choose(program, id.region(), &body, !shifting.lent.is_empty() || shifting.takes_self) {
        BackEnd::Plain => plain_function(program, shifting, body),
        BackEnd::Coroutine => coroutine_function(program, id, shifting, body)?,
        BackEnd::Closures => closures::function(program, id, shifting, &body)?.step,
        BackEnd::ClosuresIfExact => match closures::function(program, id, shifting, &body) {
            Ok(Written { step, is_exact: true }) => step,
            _ => coroutine_function(program, id, shifting, body)?,
        },
        BackEnd::ByInferredMode => unreachable!("a function's signature names its mode"),
    };
    if shifting.is_thin || !program.effects[id.region()].may_recur {
        return Ok(step);
    }
    let combinators = program.combinator_copy(id.region(), 0, span);
    Ok(quote_spanned!(span=> #combinators::with_room(move || { #step })))
}

fn plain_function(program: &mut Program, shifting: &mut Shifting, body: Expr) -> TokenStream {
    let span = generated(shifting.signature.ident.span());
    let (runtime, output) = (runtime(span), shifting.output.clone().map(|output| quote!(-> #output)));
    let names_context = emit::names_context(&body);
    let body = program.finished(shifting.with_parameters(body));
    let mut closure = quote_spanned!(span=> move || #output #body);
    if names_context {
        closure = quote_spanned!(span=> { let cx = &cx; #closure });
    }
    quote_spanned!(span=> #runtime::ret(#runtime::plain(#closure), cx.same()))
}

fn coroutine_function(
    program: &mut Program,
    id: FunctionId,
    shifting: &mut Shifting,
    mut body: Expr,
) -> syn::Result<TokenStream> {
    let (region, output) = (id.region(), shifting.output.clone());
    let capture = Some(syn::Token![move](generated(shifting.signature.ident.span())));
    let keeps_answer = !program.effects[region].changes_answer;
    let shortcuts = coroutine::take_shortcuts(program, id, output.as_ref().filter(|_| keeps_answer), &mut body);
    let shortcuts: TokenStream = shortcuts.into_iter().map(|stmt| program.finished(stmt)).collect();
    let task = for_each_version(&body, &mut |body| {
        let (body, is_staged) = coroutine::body(program, region, body.clone())?;
        let body = shifting.with_parameters(body);
        let task = coroutine::task(program, region, capture, output.as_ref(), (body, is_staged));
        Ok(program.finished(task))
    })?;
    // Such a coroutine runs in a function of the runtime, which checks the native stack itself.
    shifting.is_thin = program.effects[region].mode.keeps;
    if shortcuts.is_empty() || !shifting.is_thin || program.is_recursive(id) {
        return Ok(quote!(#shortcuts #task));
    }
    // With the frame out of the way, the shortcuts are small enough to be inlined.
    let span = generated(shifting.signature.ident.span());
    let combinators = program.combinator_copy(region, 0, span);
    Ok(quote_spanned!(span=> #shortcuts #combinators::out_of_line(move || { #task })))
}

/// What a `reset!` becomes. The bodies of operators and of closures stand as resets too, but are given their `cx`, and
/// so become just steps.
pub fn reset(program: &mut Program, region: RegionId, body: Expr, written_at: Span) -> TokenStream {
    let span = generated(start_of(&body));
    let (runtime, mode) = (runtime(span), program.effects[region].mode);
    let Region { kind, function, .. } = program.regions[region];
    let has_context = kind != RegionKind::Reset;
    // The check of the native stack would keep a reset whose shifts all run in place from becoming plain code.
    let may_recur = !has_context && (mode.keeps || mode.unknown || program.is_recursive(function));
    let on_context = |step| match has_context {
        true => quote!({ #step }),
        false => {
            let closure = Expr::Verbatim(quote_spanned!(span=> |cx| { #step }));
            let name = Ident::new(if may_recur { "reset_with_room" } else { "reset" }, span);
            emit::located_call(quote_spanned!(span=> #runtime::#name), [closure], written_at).into_token_stream()
        }
    };
    let step = match choose(program, region, &body, closures::has_loans(&body)) {
        BackEnd::Plain => {
            let needs_context = has_context || emit::names_context(&body);
            let body = program.finished(body);
            let value = quote_spanned!(span=> #runtime::plain(|| #body));
            return if needs_context { on_context(quote_spanned!(span=> #runtime::ret(#value, cx))) } else { value };
        }
        BackEnd::Coroutine => coroutine_region(program, region, &body),
        BackEnd::Closures => closures::region(program, region, &body).map(|written| written.step),
        BackEnd::ClosuresIfExact => match closures::region(program, region, &body) {
            Ok(Written { step, is_exact: true }) => Ok(step),
            _ => coroutine_region(program, region, &body),
        },
        BackEnd::ByInferredMode => by_inferred_mode(program, region, &body),
    };
    match step {
        Ok(step) => {
            let mode = emit::mode(mode, span);
            on_context(quote_spanned!(span=> let cx = cx.narrow(#mode); #step))
        }
        Err(error) => {
            let (body, error) = (broken::body(program, body, &error), error.to_compile_error());
            quote!({ let _ = || #body; #error })
        }
    }
}

fn by_inferred_mode(program: &mut Program, region: RegionId, body: &Expr) -> syn::Result<TokenStream> {
    let span = generated(start_of(body));
    match closures::region(program, region, body) {
        Ok(Written { step, is_exact: true }) => Ok(step),
        Ok(Written { step, .. }) => {
            let (runtime, one_shot) = (runtime(span), coroutine_region(program, region, body)?);
            Ok(quote_spanned!(span=> if #runtime::mode_of(&cx).clones() { #step } else { #one_shot }))
        }
        Err(why) => {
            let (check, one_shot) = (only_if_one_shot(&why), coroutine_region(program, region, body)?);
            Ok(quote_spanned!(span=> #check #one_shot))
        }
    }
}

fn coroutine_region(program: &mut Program, region: RegionId, body: &Expr) -> syn::Result<TokenStream> {
    let (Region { kind, function, .. }, mode) = (&program.regions[region], program.effects[region].mode);
    let (function, takes_variables) = (*function, mode.keeps || mode.unknown || *kind != RegionKind::Reset);
    // What the bodies of its operators do counts for this one, so they are one-shot too.
    let counts_for_it = |&inner: &RegionId| {
        program.enclosing(inner).find(|&it| it == region || program.regions[it].kind != RegionKind::Enclosed)
            == Some(region)
    };
    let inner: Vec<RegionId> = program.enclosed(region).skip(1).filter(counts_for_it).collect();
    program.in_one_shot_version.extend(&inner);
    let step = for_each_version(body, &mut |body| {
        let mut body = body.clone();
        let loans = closures::open_loans(&mut body);
        let mut passed = taken_variables(program, function, &body);
        passed.retain(|_| takes_variables);
        let (body, is_staged) = coroutine::body(program, region, body)?;
        let make = |body| coroutine::task(program, region, None, None, (body, is_staged));
        let task = coroutine::taking_outer(program, passed, loans, body, make);
        Ok(program.finished(task))
    });
    program.in_one_shot_version.retain(|it| !inner.contains(it));
    step
}

/// Statements that make `rustc` report this error, but only if the mode of `cx` turns out to be multi-shot.
fn only_if_one_shot(error: &syn::Error) -> TokenStream {
    let (span, runtime) = (generated(error.span()), runtime(error.span()));
    let text = error.to_string().replace('{', "{{").replace('}', "}}");
    let mut lines = text.lines().map(|line| line.trim_start_matches("help: ").trim_start_matches("note: "));
    let (message, notes) = (lines.next(), lines);
    quote_spanned! {span=>
        #[diagnostic::on_unimplemented(message = #message, label = "a call in this body may be resumed more than once" #(, note = #notes)*)]
        trait OneShot {}
        #[diagnostic::do_not_recommend]
        impl OneShot for #runtime::No {}
        fn one_shot<Clones: OneShot>(_: #runtime::PhantomData<Clones>) {}
        one_shot(#runtime::mode_of(&cx).clones_flag());
    }
}
