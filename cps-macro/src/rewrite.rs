//! Writes the program back: each function that needs it is rewritten, and the rest is left as it was.

use crate::emit::{self, runtime, taking};
use crate::program::{Program, RegionId, SiteKind};
use crate::signature::{self, Shifting};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, attributes_mut, clear_all};
use crate::syntax::{block_tail, expanded, generated, start_of, take};
use crate::{closures, collect::Root, coroutine};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{AttrStyle, Attribute, Expr, ImplItem, Item, Stmt, TraitItem};

pub fn item(program: &mut Program, root: Root) -> TokenStream {
    let mut writer = Writer { program, function: 0 };
    match root {
        Root::Item(mut item) => {
            writer.visit_item_mut(&mut item);
            item.into_token_stream()
        }
        Root::Declaration(method) => {
            let mut method = TraitItem::Fn(*method);
            writer.visit_trait_item_mut(&mut method);
            method.into_token_stream()
        }
    }
}

pub fn lone_reset(program: &mut Program) -> TokenStream {
    if let Some(error) = program.functions[0].errors.first() {
        return error.to_compile_error();
    }
    let Some(Expr::Block(body)) = program.functions[0].body.take() else { unreachable!("`collect` made a block") };
    let Some(Expr::Call(mut reset)) = block_tail(&body.block.stmts).cloned() else {
        unreachable!("`collect` made a reset")
    };
    let region = Mark::Region.get(&reset.attrs).expect("a reset has a region");
    Writer { program, function: 0 }.reset(region, take(&mut reset.args[0]))
}

/// Makes part of a body ready to print: its resets are expanded, its macro calls closed and its marks removed.
pub fn finished<T: Part>(program: &mut Program, function: RegionId, mut part: T) -> TokenStream {
    part.visit(&mut Writer { program, function });
    part.into_token_stream()
}

pub trait Part: ToTokens {
    fn visit(&mut self, writer: &mut dyn VisitMut);
}

impl Part for Expr {
    fn visit(&mut self, writer: &mut dyn VisitMut) {
        writer.visit_expr_mut(self);
    }
}

impl Part for Stmt {
    fn visit(&mut self, writer: &mut dyn VisitMut) {
        writer.visit_stmt_mut(self);
    }
}

impl Part for syn::Pat {
    fn visit(&mut self, writer: &mut dyn VisitMut) {
        writer.visit_pat_mut(self);
    }
}

struct Writer<'a> {
    program: &'a mut Program,
    function: RegionId,
}

impl Writer<'_> {
    /// What a function becomes, with its twin, unless it stays as it is. `head` is what stands before its signature.
    fn function(&mut self, attributes: &mut Vec<Attribute>, head: &TokenStream) -> Option<TokenStream> {
        let id = Mark::Function.get(attributes)?;
        clear_all(attributes);
        let twin = self.program.functions[id].twin.filter(|&twin| self.program.regions[twin].shifts);
        if twin.is_none() && !self.program.needs_rewriting(id) && self.program.functions[id].errors.is_empty() {
            return None;
        }
        let mut tokens = TokenStream::new();
        if let Some(twin) = twin {
            tokens.extend([
                quote!(#[doc(hidden)]),
                self.rewritten(twin, attributes, head),
                quote!(#[allow(dead_code)]),
            ]);
        }
        tokens.extend(self.rewritten(id, attributes, head));
        Some(tokens)
    }

    fn rewritten(&mut self, id: RegionId, attributes: &[Attribute], head: &TokenStream) -> TokenStream {
        let (inner, outer): (Vec<_>, Vec<_>) =
            attributes.iter().partition(|attribute| matches!(attribute.style, AttrStyle::Inner(_)));
        let function = &self.program.functions[id];
        let mut error = function.errors.first().cloned();
        let body = function.body.clone().filter(|_| error.is_none());
        let has_body = function.body.is_some();
        let shifts = self.program.regions[id].shifts && !crate::find::cannot_shift(self.program, id);
        let (signature, body) = if shifts {
            let mut shifting = signature::shifting(self.program, id);
            let body = body.map(|body| self.shifting_body(id, &mut shifting, body));
            (shifting.signature, body.and_then(|body| body.map_err(|refusal| error = Some(refusal)).ok()))
        } else {
            let stmts = |body| match body {
                Expr::Block(mut body) => {
                    Writer { program: self.program, function: id }.visit_block_mut(&mut body.block);
                    body.block
                }
                _ => unreachable!("a body is a block"),
            };
            let block = body.map(stmts);
            let signature = signature::plain(&self.program.functions[id]);
            if let Some(block) = block {
                // The user's braces decide when the tail's temporaries are dropped.
                let mut tokens = quote!(#(#outer)* #head #signature);
                block.brace_token.surround(&mut tokens, |tokens| {
                    tokens.extend([quote!(#(#inner)*)].into_iter().chain(block.stmts.iter().map(Stmt::to_token_stream)))
                });
                return tokens;
            }
            (signature, None)
        };
        let body = match error {
            // The signature stays, so that one mistake gives one error.
            Some(error) => {
                let error = error.into_compile_error();
                quote!({ #error })
            }
            None if has_body => quote!({ #(#inner)* #body }),
            None => quote!(;),
        };
        quote_spanned!(generated(signature.ident.span())=> #(#outer)* #head #signature #body)
    }

    fn shifting_body(&mut self, id: RegionId, shifting: &mut Shifting, body: Expr) -> syn::Result<TokenStream> {
        let span = shifting.signature.ident.span();
        let facts = &self.program.regions[id].facts;
        let may_recur = facts.may_recur;
        let step = if !self.program.shifts(&body) {
            // Its handlers all run in place, or it only has to match a trait.
            let (runtime, output) = (runtime(span), shifting.output.clone().map(|output| quote!(-> #output)));
            let body = finished(self.program, id, coroutine::with_parameters(shifting, body));
            quote_spanned!(generated(span)=> #runtime::ret(#runtime::plain(move || #output #body), cx))
        } else if facts.mode.clones
            || facts.changes_answer
            || facts.mode.keeps && closures::is_evident(self.program, id, &body)
        {
            closures::function(self.program, id, shifting, &body)?
        } else {
            let body = coroutine::body(self.program, id, body)?;
            let body = coroutine::with_parameters(shifting, body);
            let task = coroutine::task(
                self.program,
                id,
                Some(syn::Token![move](generated(span))),
                shifting.output.as_ref(),
                body,
            );
            finished(self.program, id, task)
        };
        let lane = emit::lane(self.program, id, 0, span);
        Ok(if may_recur { quote_spanned!(generated(span)=> #lane::with_room(move || { #step })) } else { step })
    }

    fn reset(&mut self, region: RegionId, body: Expr) -> TokenStream {
        let span = start_of(&body);
        let runtime = runtime(span);
        if !self.program.shifts(&body) {
            let body = finished(self.program, self.function, body);
            return quote_spanned!(generated(span)=> #runtime::plain(|| #body));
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
                let passed = if mode.keeps {
                    closures::passed_outer_variables(self.program, self.function, &body)
                } else {
                    Vec::new()
                };
                let taken =
                    passed.into_iter().map(|(_, name)| (syn::parse_quote!(#name), syn::parse_quote!(#name))).collect();
                coroutine::body(self.program, self.function, body).map(|body| {
                    let task =
                        taking(span, taken, body, |body| coroutine::task(self.program, region, None, None, body));
                    finished(self.program, self.function, task)
                })
            }
        };
        step.map_or_else(
            syn::Error::into_compile_error,
            |step| quote_spanned!(generated(span)=> #runtime::reset(|cx| { #step })),
        )
    }
}

impl VisitMut for Writer<'_> {
    fn visit_attribute_mut(&mut self, _: &mut Attribute) {}

    fn visit_item_mut(&mut self, item: &mut Item) {
        let rewritten = match item {
            Item::Fn(function) => self.function(&mut function.attrs, &function.vis.to_token_stream()),
            Item::Macro(definition) if self.program.hides_shifting_call(definition) => {
                Some(quote!(#[allow(unused_macros)] #definition))
            }
            _ => None,
        };
        match rewritten {
            Some(tokens) => *item = Item::Verbatim(tokens),
            None => visit_mut::visit_item_mut(self, item),
        }
    }

    fn visit_impl_item_mut(&mut self, item: &mut ImplItem) {
        let ImplItem::Fn(function) = item else { return visit_mut::visit_impl_item_mut(self, item) };
        let (visibility, default) = (&function.vis, &function.defaultness);
        match self.function(&mut function.attrs, &quote!(#visibility #default)) {
            Some(tokens) => *item = ImplItem::Verbatim(tokens),
            None => visit_mut::visit_impl_item_mut(self, item),
        }
    }

    fn visit_trait_item_mut(&mut self, item: &mut TraitItem) {
        let TraitItem::Fn(function) = item else { return visit_mut::visit_trait_item_mut(self, item) };
        match self.function(&mut function.attrs, &quote!()) {
            Some(tokens) => *item = TraitItem::Verbatim(tokens),
            None => visit_mut::visit_trait_item_mut(self, item),
        }
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        clear_all(&mut binding.attrs);
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        if !matches!(field.expr, Expr::Path(_)) {
            field.colon_token.get_or_insert_default();
        }
        visit_mut::visit_field_value_mut(self, field);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let kind = macros::kind(expr);
        if let (Some(Kind::Reset), Some(region), Expr::Call(call)) = (kind, Mark::Region.of(expr), &mut *expr) {
            let reset = self.reset(region, take(&mut call.args[0]));
            clear_all(&mut call.attrs);
            let (attributes, reset) = (&call.attrs, expanded::call(&macros::original(call).path, reset));
            *expr = Expr::Verbatim(quote!(#(#attributes)* #reset));
            return;
        }
        let site = Mark::Site.of(expr).map(|site| &self.program.sites[site]);
        if let (true, Expr::Closure(closure)) =
            (site.is_some_and(|site| site.shifts && site.kind == SiteKind::Defined), &mut *expr)
            && let Err(error) = coroutine::closure(self.program, self.function, closure)
        {
            *expr = Expr::Verbatim(error.into_compile_error());
        }
        visit_mut::visit_expr_mut(self, expr);
        if let Some(attributes) = attributes_mut(expr).filter(|attributes| Mark::Captured.get(attributes).is_none()) {
            clear_all(attributes);
        }
        if let (Some(kind), Expr::Call(_)) = (kind, &*expr) {
            let Expr::Call(call) = take(expr) else { unreachable!("just matched") };
            *expr = macros::close(kind, call);
        }
    }
}
