//! Bounds the parameters that hold tags.
//!
//! The handler of a shift to a `Tag<'p, R>` runs at that tag's prompt, so what it borrows has to outlive `'p`.

use super::bounds::Bounds;
use crate::answers::Outer;
use crate::collect::{Function, Lifetimes};
use crate::infer::{Effect, TagSource};
use crate::program::Program;
use crate::syntax::types::{behind_references, tag_arguments};
use syn::visit_mut::VisitMut;
use syn::{FnArg, Lifetime, Signature};

/// The parameters that a function shifts to, with what those shifts need.
fn shifted_to(effect: &Effect) -> impl Iterator<Item = (usize, &Effect)> {
    effect.tags.iter().filter_map(|(source, tag)| match source {
        TagSource::Parameter(at) => Some((*at, tag)),
        _ => None,
    })
}

/// The `'p` of each tag that something has to outlive, with the effect of the shifts to it. For a type that hides a
/// tag, such as `Yielder<'p, T>`, that is taken to be its first lifetime.
pub fn name_prompts<'f>(
    bounds: &mut Bounds,
    function: &Function,
    signature: &mut Signature,
    effect: &'f Effect,
) -> Vec<(Lifetime, &'f Effect)> {
    let program = bounds.program;
    let is_outlived = |(_, tag): &(usize, &Effect)| !tag.outer_parameters.is_empty() || !tag.outer_types.is_empty();
    let name = |(at, tag)| {
        let first = match &mut signature.inputs[at] {
            FnArg::Receiver(_) => program.lifetimes_of(function.owner.self_type.as_ref()?).into_iter().next(),
            FnArg::Typed(input) => {
                let mut named = Lifetimes { items: program, name: &mut || bounds.fresh(), all: Vec::new() };
                named.visit_type_mut(behind_references(&mut input.ty));
                named.all.into_iter().next()
            }
        };
        first.filter(|lifetime| lifetime.ident != "_").map(|lifetime| (lifetime, tag))
    };
    shifted_to(effect).filter(is_outlived).filter_map(name).collect()
}

/// `Tag<'p, R>` becomes `Tag<'p, R, Outside<'a>>` where a continuation is kept for `'a`.
///
/// Unless it is stated, that is the answer type's lifetime, or else another that the user has named, or `'static`.
pub fn add_outsides(program: &Program, function: &Function, signature: &mut Signature, effect: &Effect) {
    for (at, tag) in shifted_to(effect) {
        let FnArg::Typed(input) = &mut signature.inputs[at] else { continue };
        let own = program.lifetimes_of(behind_references(&mut input.ty));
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
