//! The parameters that hold tags: what has to outlive each, and how long its continuations may live.

use super::bounds::{Bounds, Lifetimes, lifetimes_of};
use crate::program::{Facts, Function, Outer, Program, TagSource};
use crate::syntax::{last_name, type_arguments};
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{FnArg, GenericArgument, Lifetime, PathArguments, Signature, Token, Type};

pub fn behind_references(ty: &mut Type) -> &mut Type {
    match ty {
        Type::Reference(syn::TypeReference { elem, .. })
        | Type::Paren(syn::TypeParen { elem, .. })
        | Type::Group(syn::TypeGroup { elem, .. }) => behind_references(elem),
        other => other,
    }
}

/// The arguments of `Tag<'p, R>`, unless it has its last one too.
pub fn tag_arguments(ty: &mut Type) -> Option<&mut Punctuated<GenericArgument, Token![,]>> {
    let Type::Path(path) = behind_references(ty) else { return None };
    let is_short = last_name(&path.path) == "Tag" && type_arguments(&path.path).count() == 1;
    match &mut path.path.segments.last_mut()?.arguments {
        PathArguments::AngleBracketed(list) if is_short => Some(&mut list.args),
        _ => None,
    }
}

/// The parameters that a function shifts to, with what those shifts need.
fn shifted_to(facts: &Facts) -> impl Iterator<Item = (usize, &Facts)> {
    facts.tags.iter().filter_map(|(source, tag)| match source {
        TagSource::Parameter(at) => Some((*at, tag)),
        _ => None,
    })
}

/// The `'p` of each tag that something has to outlive. That of a handle is taken to be its first lifetime.
pub fn name_prompts<'f>(
    bounds: &mut Bounds,
    function: &Function,
    signature: &mut Signature,
    facts: &'f Facts,
) -> Vec<(Lifetime, &'f Facts)> {
    let program = bounds.program;
    let is_outlived = |(_, tag): &(usize, &Facts)| !tag.outer_parameters.is_empty() || !tag.outer_types.is_empty();
    let name = |(at, tag)| {
        let first = match &mut signature.inputs[at] {
            FnArg::Receiver(_) => lifetimes_of(program, function.owner.self_type.as_ref()?).into_iter().next(),
            FnArg::Typed(input) => {
                let mut named = Lifetimes { program, name: &mut || bounds.fresh(), all: Vec::new() };
                named.visit_type_mut(behind_references(&mut input.ty));
                named.all.into_iter().next()
            }
        };
        first.filter(|lifetime| lifetime.ident != "_").map(|lifetime| (lifetime, tag))
    };
    shifted_to(facts).filter(is_outlived).filter_map(name).collect()
}

/// `Tag<'p, R>` becomes `Tag<'p, R, Outside<'a>>` where a continuation is kept for `'a`.
///
/// Unless it is stated, that is the answer type's lifetime, or else another that the user has named, or `'static`.
pub fn add_outsides(program: &Program, function: &Function, signature: &mut Signature, facts: &Facts) {
    for (at, tag) in shifted_to(facts) {
        let FnArg::Typed(input) = &mut signature.inputs[at] else { continue };
        let own = lifetimes_of(program, behind_references(&mut input.ty));
        let mut named = function.signature.generics.lifetimes().map(|it| &it.lifetime).filter(|it| !own.contains(it));
        let lifetime = match &tag.outer {
            Outer::Named(lifetime) => lifetime.clone(),
            Outer::Any if !tag.answers_with_continuation => continue,
            Outer::Any => own.get(1).or_else(|| named.next()).cloned().unwrap_or(syn::parse_quote!('static)),
        };
        if let Some(arguments) = tag_arguments(&mut input.ty) {
            let runtime = crate::emit::crate_name(lifetime.span());
            arguments.push(syn::parse_quote!(::#runtime::Outside<#lifetime>));
        }
    }
}
