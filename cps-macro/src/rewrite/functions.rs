//! Writes a function out: rewritten, as documentation shows it, or with an error in it.

use super::Writer;
use crate::emit::{self, outer_lifetime};
use crate::find::cannot_shift;
use crate::infer::Rename;
use crate::program::{Outer, OwnerKind, RegionId, SiteKind};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, clear_all};
use crate::syntax::template::template;
use crate::syntax::{attributes, expanded, generated, hygiene, last_name, respanned, start_of, take};
use crate::{coroutine, signature};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{AttrStyle, Attribute, Expr, Signature};

/// What stands before a function's signature, and at the start of its body.
struct Head {
    outer: TokenStream,
    inner: TokenStream,
}

impl Head {
    fn write(&self, extra: &TokenStream, signature: &Signature, body: Option<TokenStream>) -> TokenStream {
        let Self { outer, inner } = self;
        let checks = hygiene::checks();
        let body = body.map_or(quote!(;), |body| quote!({ #inner #checks #body }));
        quote!(#extra #outer #signature #body)
    }
}

impl Writer<'_> {
    /// What a function becomes, with its twin, unless it stays as it is. `keywords` stand before its signature.
    pub(super) fn function(&mut self, attributes: &mut Vec<Attribute>, keywords: &TokenStream) -> Option<TokenStream> {
        let id = Mark::Function.get(attributes)?;
        clear_all(attributes);
        let twin = self.program.functions[id].twin.filter(|&twin| self.program.regions[twin].shifts);
        if twin.is_none() && !self.program.needs_rewriting(id) && self.program.functions[id].errors.is_empty() {
            return None;
        }
        let (inner, outer): (Vec<_>, Vec<_>) =
            attributes.iter().partition(|it| matches!(it.style, AttrStyle::Inner(_)));
        let mut head = Head { outer: quote!(#(#outer)* #keywords), inner: quote!(#(#inner)*) };
        let mut tokens = twin.map(|twin| self.rewritten(twin, &head, &quote!(#[doc(hidden)]))).unwrap_or_default();
        if twin.is_some() || self.shifts(id) {
            tokens.extend(attributes::refuse_macros(&self.program.functions[id].unexpanded_attributes));
        }
        if twin.is_some() {
            // Perhaps only the twin is called. A function that starts with a generated token is not called dead.
            let keywords = keywords.clone().into_iter().map(|tree| respanned(tree.clone(), generated(tree.span())));
            head.outer = quote!(#(#outer)* #(#keywords)*);
            let keyword = &mut self.program.functions[id].signature.fn_token;
            keyword.span = generated(keyword.span);
        }
        let (function, mut extra) = (&self.program.functions[id], TokenStream::new());
        if self.shifts(id) {
            let (note, written) = (self.inferred(id), signature::plain(function));
            let may_be_in_trait = match function.owner.kind {
                OwnerKind::Unseen => !keywords.clone().into_iter().any(|token| token.to_string() == "pub"),
                kind => kind == OwnerKind::Trait || function.owner.trait_name.is_some(),
            };
            if may_be_in_trait {
                // `rustdoc` compares impls with their trait, which may be in a crate that was built without `cfg(doc)`.
                let note = format!("{note} It is written as `{}`.", crate::syntax::readable(&written));
                if function.owner.kind != OwnerKind::Impl {
                    head.outer = quote!(#(#outer)* #[cfg_attr(doc, doc = "", doc = #note)] #keywords);
                }
            } else {
                let head = Head { outer: quote!(#(#outer)* #[doc = ""] #[doc = #note] #keywords), inner: quote!() };
                tokens.extend(head.write(&quote!(#[cfg(doc)]), &written, Some(quote!(loop {}))));
                extra.extend(quote!(#[cfg(not(doc))]));
            }
        }
        tokens.extend(self.rewritten(id, &head, &extra));
        Some(tokens)
    }

    fn shifts(&self, id: RegionId) -> bool {
        self.program.regions[id].shifts && !cannot_shift(self.program, id)
    }

    /// The paragraph of documentation that says what was inferred.
    fn inferred(&self, id: RegionId) -> String {
        let facts = &self.program.regions[id].facts;
        let lifetime = match &facts.outer {
            Outer::Named(lifetime) => lifetime.clone(),
            Outer::Any => syn::parse_quote!('_),
        };
        let [rest, reset] = [&facts.answers.rest, &facts.answers.reset].map(|answer| {
            let mut answer = answer.clone()?;
            Rename { from: &outer_lifetime(), to: &lifetime }.visit_type_mut(&mut answer);
            Some(crate::syntax::readable(&answer))
        });
        let answers = match (rest, reset) {
            (Some(rest), Some(reset)) if rest != reset => format!("changes the answer type from `{rest}` to `{reset}`"),
            (Some(answer), _) => format!("has the answer type `{answer}`"),
            _ => "takes any answer type".to_owned(),
        };
        let kind = emit::continuation_name(facts.mode);
        let captures = if facts.mode.keeps {
            format!("may capture a `{kind}<{lifetime}, …>`")
        } else {
            "captures nothing".to_owned()
        };
        format!("**Shifts**, so call it under a `reset!`. It {answers}, and {captures}.")
    }

    fn rewritten(&mut self, id: RegionId, head: &Head, extra: &TokenStream) -> TokenStream {
        let function = &self.program.functions[id];
        let (error, body) = (function.errors.first().cloned(), function.body.clone());
        if self.shifts(id) {
            let mut shifting = signature::shifting(self.program, id);
            let step = body.map(|body| {
                error.map_or_else(|| self.shifting_body(id, &mut shifting, body.clone()), Err).unwrap_or_else(|error| {
                    shifting = signature::shifting(self.program, id);
                    let (output, body) = (shifting.output.clone().into_iter(), coroutine::with_parameters(&mut shifting, body));
                    let (body, error) = (self.broken(id, body, &error), error.to_compile_error());
                    quote::quote_spanned!(proc_macro2::Span::mixed_site()=> let _ = (cx, move || #(-> #output)* #body); #error)
                })
            });
            self.add_clone_bounds(id, &mut shifting.signature);
            return head.write(extra, &shifting.signature, step);
        }
        let mut signature = signature::plain(function);
        let Some(Expr::Block(mut body)) = body else {
            return error.map_or_else(|| head.write(extra, &signature, None), |it| it.to_compile_error());
        };
        if let Some(error) = error {
            // A `#[test]` may be left out of the build, and the error must not be.
            let (body, error) = (self.broken(id, Expr::Block(body), &error), error.to_compile_error());
            return [error, head.write(extra, &signature, Some(body))].into_iter().collect();
        }
        Writer { program: self.program, function: id }.visit_block_mut(&mut body.block);
        self.add_clone_bounds(id, &mut signature);
        let (Head { outer, inner }, stmts, checks) = (head, &body.block.stmts, hygiene::checks());
        let mut tokens = quote!(#extra #outer #signature);
        // The user's braces decide when the tail's temporaries are dropped.
        body.block.brace_token.surround(&mut tokens, |tokens| tokens.extend(quote!(#inner #checks #(#stmts)*)));
        tokens
    }

    /// A trait's method can have no bound that the trait does not give it. Those of an `impl` go on the `impl`.
    fn add_clone_bounds(&self, id: RegionId, signature: &mut Signature) {
        let function = &self.program.functions[id];
        if function.owner.kind != OwnerKind::Trait && function.owner.trait_name.is_none() {
            crate::closures::bounds::add_bounds(signature, &function.cloned_parameters);
        }
    }

    /// A body with the error in place of all that shifts. `rustc` shows it once, and still checks the rest.
    pub(super) fn broken(&mut self, function: RegionId, mut body: Expr, error: &syn::Error) -> TokenStream {
        Breaker { program: self.program, error: Expr::Verbatim(error.to_compile_error()) }.visit_expr_mut(&mut body);
        super::finished(self.program, function, body)
    }
}

struct Breaker<'a> {
    program: &'a crate::program::Program,
    error: Expr,
}

impl VisitMut for Breaker<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let (span, error) = (start_of(expr), self.error.clone());
        let shifts = self.program.shifting_site(expr).is_some();
        // The closures stay plain, and so do the functions that they are given to.
        let takes_task = self.program.shifting_site(expr).is_some_and(|site| site.kind == SiteKind::LocalCall)
            || self.program.callee(expr).is_some_and(|it| it.is_twin);
        *expr = match (macros::kind(expr), &mut *expr) {
            (_, Expr::Closure(closure)) => return clear_all(&mut closure.attrs),
            (Some(Kind::Shift | Kind::Answer | Kind::Operator | Kind::Reset | Kind::Shifting), Expr::Call(call)) => {
                let used = expanded::call(&macros::original(call).path, quote!());
                let elems = std::mem::take(&mut call.args);
                let arguments = Expr::Tuple(syn::ExprTuple { attrs: Vec::new(), paren_token: call.paren_token, elems });
                template!(span, [arguments, error] => ({ #used; let unknown = _1; let _ = || _0; unknown }))
            }
            (_, Expr::Path(path)) if Mark::Context.get(&path.attrs).is_some() => error,
            (Some(Kind::Unknown), Expr::Call(call)) if shifts || last_name(&macros::original(call).path) == "shift" => {
                let (path, names) = (
                    macros::original(call).path.to_token_stream(),
                    call.args.iter().filter(|it| Mark::Variable.of(it).is_some()),
                );
                let names = names.filter_map(|name| if let Expr::Path(name) = name { Some(&name.path) } else { None });
                template!(span, [error] => ({ #[allow(unused_imports)] use #path as _; let _ = (#(&#names),*); _0 }))
            }
            (None, Expr::Call(_) | Expr::MethodCall(_)) if takes_task => {
                template!(span, [take(expr), error] => ({ let _ = _0; _1 }))
            }
            (None, Expr::Call(_) | Expr::MethodCall(_)) if shifts => {
                template!(span, [emit::call(self.program, take(expr), error.clone()), error] => ({ let _ = _0; _1 }))
            }
            _ => return,
        };
    }
}
