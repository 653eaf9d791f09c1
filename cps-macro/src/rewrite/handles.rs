//! Has `rustc` infer the lifetimes of a handle's items, in the parameters of a `shifting!` closure.
//!
//! A *handle* is a type such as `Yielder<'_, &str>`: a lifetime, and then types. A closure that takes one would have to
//! work for a `&str` of every lifetime, and so could give only a `&'static str`. In a `let`, the same type means one
//! lifetime, which is inferred.

use crate::collect::Items;
use crate::std_names;
use crate::syntax::template::template;
use crate::syntax::types::is_same;
use crate::syntax::{last_name, take};
use syn::{ExprClosure, GenericArgument, Pat, PathArguments, Type, parse_quote};

/// `|out: Yielder<'_, &str>| body` becomes `|out: Yielder<'_, _>| { let _: Yielder<'_, &str> = out; body }`.
///
/// So does another parameter of one of those types, as a coroutine's first input is.
pub fn infer_lifetimes(items: &Items, closure: &mut ExprClosure) {
    let (mut inferred, mut checks) = (Vec::new(), Vec::new());
    for input in &mut closure.inputs {
        let Pat::Type(syn::PatType { attrs, pat, ty, .. }) = input else { continue };
        let Pat::Ident(syn::PatIdent { ident, by_ref: None, subpat: None, .. }) = &**pat else { continue };
        let written = (**ty).clone();
        if inferred.iter().any(|it| is_same(it, ty)) {
            **ty = parse_quote!(_);
        }
        for argument in item_types(ty).into_iter().filter(|it| items.has_elided_lifetime(it)) {
            inferred.push(std::mem::replace(argument, parse_quote!(_)));
        }
        if written != **ty {
            let conditions = attrs.iter().filter(|it| it.path().is_ident("cfg"));
            checks.push(quote::quote!(#(#conditions)* let _: #written = #ident;));
        }
    }
    if !checks.is_empty() {
        *closure.body = template!(closure.or1_token.span, [take(&mut closure.body)] => { #(#checks)* _0 });
    }
}

/// The type arguments of a handle. Any other type has none.
fn item_types(ty: &mut Type) -> Vec<&mut Type> {
    let Type::Path(syn::TypePath { path, .. }) = ty else { return Vec::new() };
    let name = last_name(path);
    let Some(PathArguments::AngleBracketed(list)) = path.segments.last_mut().map(|it| &mut it.arguments) else {
        return Vec::new();
    };
    let has_lifetime = matches!(list.args.first(), Some(GenericArgument::Lifetime(_))) || name.ends_with("Yielder");
    if !has_lifetime || std_names::hides_lifetime(&name) {
        return Vec::new();
    }
    list.args.iter_mut().filter_map(|it| if let GenericArgument::Type(ty) = it { Some(ty) } else { None }).collect()
}
