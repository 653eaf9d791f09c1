//! Finds the lifetimes of a written type, also those that it leaves out, as `&str` and `Chars` do.

use super::Items;
use crate::std_names;
use crate::syntax::{generic_arguments, last_name};
use proc_macro2::Span;
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Lifetime, PathArguments, Type, parse_quote};

impl Items {
    /// All the lifetimes of a type. Those that it leaves out are `'_`.
    pub fn lifetimes_of(&self, ty: &Type) -> Vec<Lifetime> {
        let mut lifetimes =
            Lifetimes { items: self, name: &mut || Lifetime::new("'_", Span::call_site()), all: Vec::new() };
        lifetimes.visit_type_mut(&mut ty.clone());
        lifetimes.all
    }

    pub fn has_elided_lifetime(&self, ty: &Type) -> bool {
        self.lifetimes_of(ty).iter().any(|lifetime| lifetime.ident == "_")
    }

    /// Writes out the lifetimes that a path leaves out, where the type is known to have some.
    pub fn reveal_lifetimes(&self, path: &mut syn::Path) {
        let name = last_name(path);
        let count = self
            .index
            .types
            .get(&name)
            .map_or(usize::from(std_names::hides_lifetime(&name)), |info| info.generics.lifetimes().count());
        if count == 0 || generic_arguments(path).any(|argument| matches!(argument, GenericArgument::Lifetime(_))) {
            return;
        }
        let (given, hidden) = (generic_arguments(path), std::iter::repeat_n(quote!('_), count));
        let arguments = PathArguments::AngleBracketed(parse_quote!(<#(#hidden,)* #(#given),*>));
        path.segments.last_mut().expect("a path has a segment").arguments = arguments;
    }
}

/// A visitor that gives each elided lifetime of a type the name that `name` returns, and lists all its lifetimes in
/// `all`.
pub struct Lifetimes<'a> {
    pub items: &'a Items,
    pub name: &'a mut dyn FnMut() -> Lifetime,
    pub all: Vec<Lifetime>,
}

impl VisitMut for Lifetimes<'_> {
    fn visit_type_bare_fn_mut(&mut self, _: &mut syn::TypeBareFn) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut syn::ParenthesizedGenericArguments) {}

    fn visit_trait_bound_mut(&mut self, bound: &mut syn::TraitBound) {
        if bound.lifetimes.is_none() {
            visit_mut::visit_trait_bound_mut(self, bound);
        }
    }

    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.get_or_insert_with(|| Lifetime::new("'_", reference.and_token.span));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_type_path_mut(&mut self, path: &mut syn::TypePath) {
        self.items.reveal_lifetimes(&mut path.path);
        visit_mut::visit_type_path_mut(self, path);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = (self.name)();
        }
        self.all.push(lifetime.clone());
    }
}
