//! Chooses between closures and a coroutine for each body that shifts.

use super::{Writer, finished};
use crate::emit::{self, runtime};
use crate::infer::is_recursive;
use crate::program::{RegionId, RegionKind};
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
        let step = if !self.program.shifts(&body) {
            // Its handlers all run in place, or it only has to match a trait.
            let (runtime, output) = (runtime(span), shifting.output.clone().map(|output| quote!(-> #output)));
            let names_context = emit::names_context(&body);
            let body = finished(self.program, id, coroutine::with_parameters(shifting, body));
            let mut closure = quote_spanned!(generated(span)=> move || #output #body);
            if names_context {
                closure = quote_spanned!(generated(span)=> { let cx = &cx; #closure });
            }
            quote_spanned!(generated(span)=> #runtime::ret(#runtime::plain(#closure), cx.same()))
        } else if facts.mode.clones
            || facts.changes_answer
            || facts.mode.keeps && closures::is_evident(self.program, id, &body)
        {
            closures::function(self.program, id, shifting, &body)?
        } else {
            let shortcuts = coroutine::take_shortcuts(self.program, id, shifting.output.as_ref(), &mut body);
            let shortcuts: TokenStream = shortcuts.into_iter().map(|stmt| finished(self.program, id, stmt)).collect();
            let body = coroutine::body(self.program, id, body)?;
            let body = coroutine::with_parameters(shifting, body);
            let task = coroutine::task(
                self.program,
                id,
                Some(syn::Token![move](generated(span))),
                shifting.output.as_ref(),
                body,
            );
            [shortcuts, finished(self.program, id, task)].into_iter().collect()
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
        if !self.program.shifts(&body) {
            let needs_context = has_context || emit::names_context(&body);
            let body = finished(self.program, self.function, body);
            let value = quote_spanned!(generated(span)=> #runtime::plain(|| #body));
            return if needs_context {
                on_context(quote_spanned!(generated(span)=> #runtime::ret(#value, cx)))
            } else {
                value
            };
        }
        let facts = &self.program.regions[region].facts;
        let (mode, is_one_shot) = (facts.mode, !facts.mode.may_clone());
        let may_change = facts.changes_answer && !closures::shifts_only_in_loops(self.program, &body);
        let chained = (!is_one_shot || may_change || mode.keeps && closures::is_evident(self.program, region, &body))
            .then(|| closures::reset(self.program, region, &body));
        let step = match chained {
            Some(Ok(step)) => Ok(step),
            Some(Err(error)) if !is_one_shot => Err(error),
            _ => {
                let passed = if mode.keeps || has_context {
                    closures::passed_outer_variables(self.program, self.function, &body)
                } else {
                    Vec::new()
                };
                coroutine::body(self.program, self.function, body.clone()).map(|body| {
                    let make = |body| coroutine::task(self.program, region, None, None, body);
                    let task = coroutine::taking_outer(self.program, passed, body, make);
                    finished(self.program, self.function, task)
                })
            }
        };
        match step {
            Ok(step) => on_context(step),
            Err(error) => {
                let (body, error) = (self.broken(self.function, body, &error), error.to_compile_error());
                quote!({ let _ = || #body; #error })
            }
        }
    }
}
