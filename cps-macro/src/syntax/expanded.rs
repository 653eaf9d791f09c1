//! `reset!(@expanded …)` is its contents. Generated code calls the user's macros this way, so their imports stay used.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::Path;

pub fn contents(input: TokenStream) -> Option<TokenStream> {
    let mut trees = input.into_iter();
    match (trees.next()?, trees.next()?) {
        (TokenTree::Punct(at), TokenTree::Ident(word)) if at.as_char() == '@' && word == "expanded" => {
            Some(trees.collect())
        }
        _ => None,
    }
}

pub fn arguments(contents: TokenStream) -> TokenStream {
    quote!(@expanded #contents)
}

pub fn call(path: &Path, contents: TokenStream) -> TokenStream {
    let arguments = arguments(contents);
    quote!(#path!(#arguments))
}

/// A statement that does nothing, and does not compile if `path` is someone else's macro that takes any tokens.
pub fn probe(path: &Path) -> TokenStream {
    let call = call(path, quote!(((),)));
    quote!(let () = #call.0)
}
