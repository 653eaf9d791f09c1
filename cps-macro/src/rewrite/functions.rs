//! Writes one function out: its signature and body, the form that `rustdoc` shows, and its shifting variant.

use super::{bodies, broken, docs};
use crate::collect::{Function, OwnerKind};
use crate::ids::FunctionId;
use crate::program::{Cloned, Program, WrittenFunction};
use crate::syntax::marks::{Mark, clear_all};
use crate::syntax::{generated, mentions, respanned};
use crate::{attributes, checks, signature};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{AttrStyle, Attribute, Expr, Signature};

/// The parts of a function that are neither its signature nor its code.
#[derive(Clone)]
struct Head {
    attributes: TokenStream,
    /// `pub` and `default`.
    keywords: TokenStream,
    inner_attributes: TokenStream,
    /// `rustc` is not to call it dead code. It does not if the function starts with a generated token.
    may_be_unused: bool,
}

impl Head {
    /// All that stands before the body.
    fn with(&self, mut signature: Signature) -> TokenStream {
        let Self { attributes, mut keywords, .. } = self.clone();
        if self.may_be_unused {
            keywords = keywords.into_iter().map(|tree| respanned(tree.clone(), generated(tree.span()))).collect();
            signature.fn_token.span = generated(signature.fn_token.span);
        }
        quote!(#attributes #keywords #signature)
    }

    fn function(&self, signature: Signature, code: Option<TokenStream>) -> TokenStream {
        let (head, inner, checks) = (self.with(signature), &self.inner_attributes, checks::spelled_alike());
        let body = code.map_or(quote!(;), |code| quote!({ #inner #checks #code }));
        quote!(#head #body)
    }

    fn after(&self, attribute: TokenStream) -> Self {
        Self { attributes: [attribute, self.attributes.clone()].into_iter().collect(), ..self.clone() }
    }
}

/// What a function becomes, unless it stays as it is. `keywords` stand before its signature.
pub fn function(program: &mut Program, attributes: &mut Vec<Attribute>, keywords: TokenStream) -> Option<TokenStream> {
    let id = Mark::Function.get(attributes)?;
    clear_all(attributes);
    let variant = program.functions[id].shifting_variant.filter(|variant| program.shifts[variant.region()]);
    if variant.is_none() && !program.shifts.needs_rewriting(id) && program.errors.of(id).is_none() {
        return None;
    }
    let (inner, outer): (Vec<_>, Vec<_>) = attributes.iter().partition(|it| matches!(it.style, AttrStyle::Inner(_)));
    let mut head =
        Head { attributes: quote!(#(#outer)*), keywords, inner_attributes: quote!(#(#inner)*), may_be_unused: false };
    let mut tokens = TokenStream::new();
    if let Some(variant) = variant {
        let may_be_unused = program.functions[variant].is_exported_variant();
        tokens.extend(rewritten(program, variant, &Head { may_be_unused, ..head.after(quote!(#[doc(hidden)])) }));
        // Perhaps only the variant is called.
        head.may_be_unused = true;
    }
    if let Some(variant) = program.functions[id].route_variant.filter(|it| program.used_route_variants.contains(it)) {
        tokens.extend(rewritten(program, variant, &head.after(quote!(#[doc(hidden)]))));
        head.may_be_unused = true;
    }
    let shifts = program.shifts.changes_signature(program, id);
    if variant.is_some() || shifts {
        tokens.extend(attributes::refuse_macros(&program.functions[id].unexpanded_attributes));
    }
    if shifts {
        tokens.extend(documented(program, id, &mut head));
    }
    tokens.extend(rewritten(program, id, &head));
    Some(tokens)
}

/// Has `rustdoc` show a shifting function as it was written. Gives the copy that does that, if there can be one.
fn documented(program: &Program, id: FunctionId, head: &mut Head) -> Option<TokenStream> {
    let (Function { owner, signature, .. }, note) =
        (&program.functions[id], docs::inferred(&program.effects[id.region()]));
    let may_be_in_trait = match owner.kind {
        OwnerKind::Unseen => !head.keywords.clone().into_iter().any(|token| token.to_string() == "pub"),
        kind => kind == OwnerKind::Trait || owner.trait_name.is_some(),
    };
    // `rustdoc` compares impls with their trait, which may be in a crate that was built without `cfg(doc)`. So a
    // trait's method has to show its real signature.
    if may_be_in_trait {
        if owner.kind != OwnerKind::Impl {
            let note = format!("{note} It is written as `{}`.", docs::readable(signature));
            head.attributes.extend(quote!(#[cfg_attr(doc, doc = "", doc = #note)]));
        }
        return None;
    }
    let mut shown = Head { inner_attributes: TokenStream::new(), ..head.after(quote!(#[cfg(doc)])) };
    shown.attributes.extend(quote!(#[doc = ""] #[doc = #note]));
    *head = head.after(quote!(#[cfg(not(doc))]));
    Some(shown.function(signature.clone(), Some(quote!(loop {}))))
}

fn rewritten(program: &mut Program, id: FunctionId, head: &Head) -> TokenStream {
    if program.shifts.changes_signature(program, id) { shifting(program, id, head) } else { plain(program, id, head) }
}

fn shifting(program: &mut Program, id: FunctionId, head: &Head) -> TokenStream {
    let WrittenFunction { mut signature, step, is_thin } = written(program, id);
    add_clone_bounds(program, id, &mut signature);
    let has_own_advice = ["inline", "no_mangle", "export_name"]
        .iter()
        .any(|name| mentions(&head.attributes, name) || mentions(&head.inner_attributes, name));
    let head = head.after(if is_thin && !has_own_advice { quote!(#[inline]) } else { quote!() });
    head.function(signature, step)
}

fn written(program: &mut Program, id: FunctionId) -> WrittenFunction {
    if let Some(written) = program.written_ahead.get(&id) {
        return written.clone();
    }
    let mut shifting = signature::shifting(program, id);
    let step = program.bodies[id].clone().map(|body| {
        let error = program.errors.of(id).cloned();
        error.map_or_else(|| bodies::function(program, id, &mut shifting, body.clone()), Err).unwrap_or_else(|error| {
            // The attempt may have changed the patterns of the parameters.
            shifting = signature::shifting(program, id);
            let (output, body) = (shifting.output.clone().into_iter(), shifting.with_parameters(body));
            let (body, error) = (broken::body(program, body, &error), error.to_compile_error());
            quote_spanned!(Span::mixed_site()=> let _ = (cx, move || #(-> #output)* #body); #error)
        })
    });
    let written = WrittenFunction { signature: shifting.signature, step, is_thin: shifting.is_thin };
    if program.functions[id].type_parameters().next().is_some() {
        program.written_ahead.insert(id, written.clone());
    }
    written
}

/// Gives a function the `Clone` bound of each function that it reaches, on a type parameter of the same name.
fn inherit_clone_bounds(program: &mut Program, id: FunctionId) {
    let own: Vec<_> = program.functions[id].type_parameters().cloned().collect();
    let (mut reached, mut next) = (vec![id], 0);
    while let Some(&caller) = reached.get(next).filter(|_| !own.is_empty()) {
        let calls =
            program.sites.values().filter(|site| program.function_around(site) == caller && program.shifts[site.id]);
        let callees = calls.flat_map(|site| &site.callees).filter_map(|&callee| program.as_function(callee));
        let shares_a_name = |callee: &&Function| callee.type_parameters().any(|name| own.contains(name));
        for callee in callees.filter(shares_a_name).map(|callee| callee.id).collect::<Vec<_>>() {
            if !reached.contains(&callee)
                && program.effects[callee.region()].mode.clones
                && program.shifts.changes_signature(program, callee)
            {
                reached.push(callee);
                written(program, callee);
                let is_own = |cloned: &&Cloned| match cloned {
                    Cloned::Type(name) => own.contains(name),
                    Cloned::Associated(path) => own.contains(&path.segments[0].ident),
                    _ => false,
                };
                let inherited: Vec<_> = program.cloned_parameters[callee].iter().filter(is_own).cloned().collect();
                program.cloned_parameters[id].extend(inherited);
            }
        }
        next += 1;
    }
}

/// A function that keeps its signature. Only its resets are rewritten.
fn plain(program: &mut Program, id: FunctionId, head: &Head) -> TokenStream {
    let (mut signature, error) = (program.functions[id].signature.clone(), program.errors.of(id).cloned());
    let Some(Expr::Block(mut body)) = program.bodies[id].clone() else {
        return error.map_or_else(|| head.function(signature, None), |it| it.to_compile_error());
    };
    if let Some(error) = error {
        // A `#[test]` may be left out of the build, and the error must not be.
        let (body, error) = (broken::body(program, Expr::Block(body), &error), error.to_compile_error());
        return [error, head.function(signature, Some(body))].into_iter().collect();
    }
    super::Writer { program }.visit_block_mut(&mut body.block);
    add_clone_bounds(program, id, &mut signature);
    let (inner, stmts, checks) = (&head.inner_attributes, &body.block.stmts, checks::spelled_alike());
    let mut tokens = head.with(signature);
    // The user's braces decide when the tail's temporaries are dropped.
    body.block.brace_token.surround(&mut tokens, |tokens| tokens.extend(quote!(#inner #checks #(#stmts)*)));
    tokens
}

/// A trait's method can have no bound that the trait does not give it. Those of an `impl` go on the `impl`.
fn add_clone_bounds(program: &mut Program, id: FunctionId, signature: &mut Signature) {
    inherit_clone_bounds(program, id);
    let owner = &program.functions[id].owner;
    if owner.kind != OwnerKind::Trait && owner.trait_name.is_none() {
        crate::closures::bounds::add_bounds(signature, &program.cloned_parameters[id]);
    }
}
