//! Compares and changes types as they are written, with no knowledge of what their names mean.

use super::{generic_arguments, last_name, type_arguments};
use quote::quote;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, GenericParam, Lifetime, PathArguments, Token, Type};

/// Whether two types are written alike, but for the paths to their names.
pub fn is_same(a: &Type, b: &Type) -> bool {
    struct Shorten;

    impl VisitMut for Shorten {
        fn visit_path_mut(&mut self, path: &mut syn::Path) {
            *path = path.segments.pop().expect("a path has a segment").into_value().into();
            visit_mut::visit_path_mut(self, path);
        }
    }

    let short = |ty: &Type| {
        let mut ty = ty.clone();
        Shorten.visit_type_mut(&mut ty);
        quote!(#ty).to_string().replace([' ', ','], "")
    };
    short(a) == short(b)
}

/// Whether two types are written alike, but for their lifetimes and the paths to their names.
pub fn is_same_but_for_lifetimes(a: &Type, b: &Type) -> bool {
    struct Erase;

    impl VisitMut for Erase {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = Lifetime::new("'_", lifetime.span());
        }
    }

    let [mut a, mut b] = [a.clone(), b.clone()];
    Erase.visit_type_mut(&mut a);
    Erase.visit_type_mut(&mut b);
    is_same(&a, &b)
}

/// Replaces one lifetime by another.
pub struct RenameLifetime<'a> {
    pub from: &'a Lifetime,
    pub to: &'a Lifetime,
}

impl VisitMut for RenameLifetime<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime == self.from && lifetime.ident != "static" {
            *lifetime = self.to.clone();
        }
    }
}

/// An alias's type, with the arguments of `path` for its parameters.
pub fn applied_alias(alias: &Type, generics: &syn::Generics, path: &syn::Path) -> Type {
    struct Substitute<'a>(Vec<(&'a GenericParam, GenericArgument)>);

    impl VisitMut for Substitute<'_> {
        fn visit_generic_argument_mut(&mut self, argument: &mut GenericArgument) {
            let given = self.0.iter().find(|(parameter, _)| match (parameter, &*argument) {
                (GenericParam::Lifetime(parameter), GenericArgument::Lifetime(used)) => parameter.lifetime == *used,
                (GenericParam::Type(parameter), GenericArgument::Type(Type::Path(used))) => {
                    used.path.is_ident(&parameter.ident)
                }
                _ => false,
            });
            match given {
                Some((_, given)) => *argument = given.clone(),
                None => visit_mut::visit_generic_argument_mut(self, argument),
            }
        }
    }

    let hidden = generics.params.len().saturating_sub(generic_arguments(path).count());
    let arguments = std::iter::repeat_n(syn::parse_quote!('_), hidden).chain(generic_arguments(path).cloned());
    let mut ty = alias.clone();
    Substitute(generics.params.iter().zip(arguments).collect()).visit_type_mut(&mut ty);
    ty
}

/// The `T` of `&mut &T`.
pub fn behind_references(ty: &mut Type) -> &mut Type {
    match ty {
        Type::Reference(syn::TypeReference { elem, .. })
        | Type::Paren(syn::TypeParen { elem, .. })
        | Type::Group(syn::TypeGroup { elem, .. }) => behind_references(elem),
        other => other,
    }
}

/// The arguments of a `Tag<'p, R>` whose last, optional argument is left out, so that one can be added.
pub fn tag_arguments(ty: &mut Type) -> Option<&mut Punctuated<GenericArgument, Token![,]>> {
    let Type::Path(path) = behind_references(ty) else { return None };
    let is_short = last_name(&path.path) == "Tag" && type_arguments(&path.path).count() == 1;
    match &mut path.path.segments.last_mut()?.arguments {
        PathArguments::AngleBracketed(list) if is_short => Some(&mut list.args),
        _ => None,
    }
}

/// The `&mut T` that a type is, or that an `Option` or a `Result` holds, and that `T`.
pub fn wrapped_target(ty: &mut Type) -> Option<(&mut Type, Type)> {
    let is_wrapped = matches!(ty, Type::Path(it) if ["Option", "Result"].contains(&&*super::last_name(&it.path)));
    let reference = match (is_wrapped, ty) {
        (true, Type::Path(it)) => {
            let syn::PathArguments::AngleBracketed(list) = &mut it.path.segments.last_mut()?.arguments else {
                return None;
            };
            let GenericArgument::Type(inner) = list.args.first_mut()? else { return None };
            inner
        }
        (_, other) => other,
    };
    let Type::Reference(syn::TypeReference { mutability: Some(_), elem, .. }) = super::bare_type(reference) else {
        return None;
    };
    let target = (**elem).clone();
    Some((reference, target))
}
