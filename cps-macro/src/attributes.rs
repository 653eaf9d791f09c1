//! Gets other attribute macros, such as `#[tracing::instrument]`, to run before `#[cps]`.
//!
//! They have to see a shifting function as it was written. Once it is rewritten it returns at its first shift, so code
//! that they put around its body would end there. On the annotated item itself, `#[cps]` moves itself below them. On an
//! item further in it cannot, so there they are refused.

use crate::syntax::{fragments, generated, last_name, refusal};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::parse::Parse;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Item, Meta, Path, Token};

/// What the language and its tools allow on a function and the items around one. No macro can have these names.
const BUILT_IN: &str = "allow automatically_derived cfg clippy cold coverage deny deprecated diagnostic doc expect \
    export_name forbid ignore inline instruction_set link_section macro_use miri must_use no_implicit_prelude no_mangle \
    optimize path rust_analyzer rustfmt should_panic target_feature track_caller unsafe warn";

/// The attribute macros in `meta`, each with the conditions of the `cfg_attr`s around it.
fn macros_in(meta: &Meta, conditions: &[TokenStream]) -> Vec<(Path, Vec<TokenStream>)> {
    let path = meta.path();
    if let (true, Meta::List(list)) = (path.is_ident("cfg_attr"), meta) {
        let mut trees = list.tokens.clone().into_iter();
        let condition = trees.by_ref().take_while(|tree| tree.to_string() != ",").collect();
        let inner = syn::parse::Parser::parse2(Punctuated::<Meta, Token![,]>::parse_terminated, trees.collect());
        let conditions = [conditions, &[condition]].concat();
        return inner.iter().flatten().flat_map(|meta| macros_in(meta, &conditions)).collect();
    }
    let is_built_in = BUILT_IN.split_ascii_whitespace().any(|name| path.segments[0].ident == name);
    if is_built_in || last_name(path) == "cps" { Vec::new() } else { vec![(path.clone(), conditions.to_vec())] }
}

/// The item with `#[cps]` moved below its other attribute macros, if it has any.
pub fn with_cps_last(arguments: &TokenStream, item: TokenStream) -> Option<TokenStream> {
    let mut item = fragments::parse(Item::parse, item, |visitor, item| visitor.visit_item_mut(item)).ok()?;
    let (Item::Fn(syn::ItemFn { attrs, .. })
    | Item::Impl(syn::ItemImpl { attrs, .. })
    | Item::Trait(syn::ItemTrait { attrs, .. })
    | Item::Mod(syn::ItemMod { attrs, .. })) = &mut item
    else {
        return None;
    };
    attrs.iter().find(|attribute| !macros_in(&attribute.meta, &[]).is_empty())?;
    let runtime = crate::emit::crate_name(Span::call_site());
    attrs.push(syn::parse_quote!(#[::#runtime::cps(@last #arguments)]));
    Some(quote!(#item))
}

/// The user's arguments, if these are those of a `#[cps]` that has been moved.
pub fn after_last(arguments: TokenStream) -> Option<TokenStream> {
    let mut trees = arguments.into_iter();
    let is_moved = matches!((trees.next()?, trees.next()?), (TokenTree::Punct(at), TokenTree::Ident(word)) if at.as_char() == '@' && word == "last");
    is_moved.then(|| trees.collect())
}

/// Errors for the attribute macros on and around a shifting function that a `#[cps]` further out runs ahead of.
pub fn refuse_macros(attributes: &[Attribute]) -> TokenStream {
    let own_conditions: Vec<_> = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect();
    let refuse = |(path, conditions): (Path, Vec<TokenStream>)| {
        let name = last_name(&path);
        let problem = format!("`#[{name}]` would see a shifting function only after `#[cps]` has rewritten it");
        let help =
            format!("move this item out of the one that has `#[cps]`, and write `#[{name}]` and then `#[cps]` on it");
        let error = refusal(path.span(), problem, &help).into_compile_error();
        quote_spanned!(generated(path.span())=> #(#own_conditions)* #(#[cfg(#conditions)])* #error)
    };
    attributes.iter().flat_map(|attribute| macros_in(&attribute.meta, &[])).map(refuse).collect()
}
