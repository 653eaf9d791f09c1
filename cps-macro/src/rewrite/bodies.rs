//! Chooses between closures and a coroutine for each body that shifts.

use super::{Writer, finished};
use crate::closures::Written;
use crate::emit::{self, runtime};
use crate::infer::is_recursive;
use crate::program::{Region, RegionId, RegionKind};
use crate::signature::Shifting;
use crate::syntax::{generated, start_of};
use crate::{closures, coroutine};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Ident};

impl Writer<'_> {
    pub(super) fn shifting_body(
        &mut self,
        id: RegionId,
        shifting: &mut Shifting,
        mut body: Expr,
    ) -> syn::Result<TokenStream> {
        let span = shifting.signature.ident.span();
        let facts = &self.program.regions[id].facts;
        let may_recur = facts.may_recur;
        let (clones, keeps) = (facts.mode.clones, facts.mode.keeps);
        let (shifts, is_staged) = (self.program.shifts(&body), facts.changes_answer);
        let is_chained = match () {
            () if clones => shifts || !shifting.lent.is_empty(),
            () => shifts && (keeps || is_staged) && closures::is_evident(self.program, id, &body),
        };
        let chained = is_chained.then(|| closures::function(self.program, id, shifting, &body));
        let step = if let Some(written) = chained.filter(|it| clones || it.as_ref().is_ok_and(|it| it.is_exact)) {
            written?.step
        } else if !shifts {
            // Its handlers all run in place, or it only has to match a trait.
            let (runtime, output) = (runtime(span), shifting.output.clone().map(|output| quote!(-> #output)));
            let names_context = emit::names_context(&body);
            let body = finished(self.program, id, coroutine::with_parameters(shifting, body));
            let mut closure = quote_spanned!(generated(span)=> move || #output #body);
            if names_context {
                closure = quote_spanned!(generated(span)=> { let cx = &cx; #closure });
            }
            quote_spanned!(generated(span)=> #runtime::ret(#runtime::plain(#closure), cx.same()))
        } else {
            let output = shifting.output.clone();
            let shortcuts =
                coroutine::take_shortcuts(self.program, id, output.as_ref().filter(|_| !is_staged), &mut body);
            let shortcuts: TokenStream = shortcuts.into_iter().map(|stmt| finished(self.program, id, stmt)).collect();
            let task = closures::for_each_version(&body, &mut |body| {
                let (body, is_staged) = coroutine::body(self.program, id, body.clone())?;
                let (body, capture) =
                    (coroutine::with_parameters(shifting, body), Some(syn::Token![move](generated(span))));
                let task = coroutine::task(self.program, id, capture, output.as_ref(), (body, is_staged));
                Ok(finished(self.program, id, task))
            })?;
            [shortcuts, task].into_iter().collect()
        };
        let lane = emit::lane(self.program, id, 0, span);
        Ok(if may_recur { quote_spanned!(generated(span)=> #lane::with_room(move || { #step })) } else { step })
    }

    pub(super) fn reset(&mut self, region: RegionId, body: Expr, written_at: Span) -> TokenStream {
        let span = start_of(&body);
        let runtime = runtime(span);
        let has_context = self.program.regions[region].kind != RegionKind::Reset;
        // The check of the native stack would keep a reset whose shifts all run in place from becoming plain code.
        let mode = self.program.regions[region].facts.mode;
        let may_recur = !has_context && (mode.keeps || mode.unknown || is_recursive(self.program, self.function));
        let on_context = |step| match has_context {
            true => quote!({ #step }),
            false => {
                let closure = Expr::Verbatim(quote_spanned!(generated(span)=> |cx| { #step }));
                let name = Ident::new(if may_recur { "reset_with_room" } else { "reset" }, generated(span));
                emit::located_call(quote_spanned!(generated(span)=> #runtime::#name), [closure], written_at)
                    .into_token_stream()
            }
        };
        if !self.program.shifts(&body) && !closures::has_loans(&body) {
            let needs_context = has_context || emit::names_context(&body);
            let body = finished(self.program, self.function, body);
            let value = quote_spanned!(generated(span)=> #runtime::plain(|| #body));
            return if needs_context {
                on_context(quote_spanned!(generated(span)=> #runtime::ret(#value, cx)))
            } else {
                value
            };
        }
        let step = self.step(region, &body).map(|step| {
            let mode = emit::mode(mode, span);
            quote_spanned!(generated(span)=> let cx = cx.narrow(#mode); #step)
        });
        match step {
            Ok(step) => on_context(step),
            Err(error) => {
                let (body, error) = (self.broken(self.function, body, &error), error.to_compile_error());
                quote!({ let _ = || #body; #error })
            }
        }
    }

    /// The step for a body that is no function's. If only `rustc` knows whether it is multi-shot, it may be written twice.
    fn step(&mut self, region: RegionId, body: &Expr) -> syn::Result<TokenStream> {
        let Region { facts, is_one_shot_version, .. } = &self.program.regions[region];
        let (mode, span) = (facts.mode, generated(start_of(body)));
        if mode.clones {
            return Ok(closures::region(self.program, region, body)?.step);
        }
        if *is_one_shot_version || !mode.unknown {
            let is_evident = !mode.unknown
                && (mode.keeps || facts.changes_answer)
                && closures::is_evident(self.program, region, body);
            let chained = is_evident.then(|| closures::region(self.program, region, body).ok()).flatten();
            return chained.filter(|it| it.is_exact).map_or_else(|| self.coroutine(region, body), |it| Ok(it.step));
        }
        let runtime = runtime(span);
        match closures::region(self.program, region, body) {
            Ok(Written { step, is_exact: true }) => Ok(step),
            Ok(Written { step, .. }) => {
                let one_shot = self.coroutine(region, body)?;
                Ok(quote_spanned!(span=> if #runtime::mode_of(&cx).clones() { #step } else { #one_shot }))
            }
            Err(why) => {
                let (check, one_shot) = (only_if_one_shot(&why), self.coroutine(region, body)?);
                Ok(quote_spanned!(span=> #check #one_shot))
            }
        }
    }

    fn coroutine(&mut self, region: RegionId, body: &Expr) -> syn::Result<TokenStream> {
        let Region { kind, facts, .. } = &self.program.regions[region];
        let takes_variables = facts.mode.keeps || facts.mode.unknown || *kind != RegionKind::Reset;
        // What the bodies of its operators do counts for this one, so they are one-shot too.
        let is_inside = |&inner: &RegionId| {
            let mut around = self.program.enclosing(inner);
            around.find(|&it| it == region || self.program.regions[it].kind != RegionKind::Enclosed) == Some(region)
        };
        let inner = (region + 1..self.program.regions.len())
            .take_while(|&it| self.program.enclosing(it).any(|it| it == region));
        let inner: Vec<RegionId> = inner.filter(is_inside).collect();
        inner.iter().for_each(|&it| self.program.regions[it].is_one_shot_version = true);
        let step = closures::for_each_version(body, &mut |body| {
            let mut body = body.clone();
            let loans = closures::open_loans(&mut body);
            let mut passed = coroutine::taken_variables(self.program, self.function, &body);
            passed.retain(|_| takes_variables);
            let (body, is_staged) = coroutine::body(self.program, region, body)?;
            let make = |body| coroutine::task(self.program, region, None, None, (body, is_staged));
            let task = coroutine::taking_outer(self.program, passed, loans, body, make);
            Ok(finished(self.program, self.function, task))
        });
        inner.iter().for_each(|&it| self.program.regions[it].is_one_shot_version = false);
        step
    }
}

/// Statements that make `rustc` report this error, if the mode of `cx` turns out to clone.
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
