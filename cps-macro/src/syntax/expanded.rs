//! `reset!(@expanded code)` expands to just `code`, and so does each of this crate's other macros.
//!
//! Once `#[cps]` has rewritten a `reset!(…)`, the user's `use cps_runtime::reset;` would be warned of as unused. So the
//! generated code goes inside a call of the macro that the user named.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::Path;

/// The `code` of a macro input that is `@expanded code`.
pub fn contents(input: TokenStream) -> Option<TokenStream> {
    let mut trees = input.into_iter();
    match (trees.next()?, trees.next()?) {
        (TokenTree::Punct(at), TokenTree::Ident(word)) if at.as_char() == '@' && word == "expanded" => {
            Some(trees.collect())
        }
        _ => None,
    }
}

/// `@expanded contents`.
pub fn arguments(contents: TokenStream) -> TokenStream {
    quote!(@expanded #contents)
}

/// `path!(@expanded contents)`.
pub fn call(path: &Path, contents: TokenStream) -> TokenStream {
    let arguments = arguments(contents);
    quote!(#path!(#arguments))
}

/// A statement that uses the macro `path` and does nothing, for where no other call of it is left. It does not compile
/// if `path` is someone else's macro that takes any tokens.
pub fn probe(path: &Path) -> TokenStream {
    let call = call(path, quote!(((),)));
    quote!(let () = #call.0)
}
