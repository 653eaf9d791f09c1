//! The crate `other` of `docs/refusals.md`, which stands for somebody else's procedural macros.

use proc_macro::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};

/// An attribute macro, which leaves its item as it is.
#[proc_macro_attribute]
pub fn traced(_: TokenStream, item: TokenStream) -> TokenStream {
    item
}

/// `timed_reset!(body)` is `reset!({ let start = Instant::now(); body })`, with a `start` that `body` cannot name.
#[proc_macro]
pub fn timed_reset(body: TokenStream) -> TokenStream {
    let tokens = |text: &str| text.parse::<TokenStream>().expect("it is Rust");
    let group = |delimiter, inside| TokenStream::from(TokenTree::from(Group::new(delimiter, inside)));
    let start = TokenTree::from(Ident::new("start", Span::mixed_site())).into();
    let block = [tokens("let"), start, tokens("= std::time::Instant::now();"), body].into_iter().collect();
    [tokens("cps_runtime::reset!"), group(Delimiter::Parenthesis, group(Delimiter::Brace, block))].into_iter().collect()
}
