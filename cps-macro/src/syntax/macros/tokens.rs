//! What can be read from a macro's tokens without parsing them: the variables and macros that they seem to name.

use crate::syntax::fragments::regroup;
use crate::syntax::{idents, is_capitalised, name_of, same_name};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Ident, Lit, parse_quote};

/// The names in `{name}` and `{:name$}`.
pub(super) fn captures(format: &syn::LitStr) -> Vec<Ident> {
    let text = format.value().replace("{{", "");
    let mut names = Vec::new();
    for (hole, _) in text.split('{').skip(1).filter_map(|rest| rest.split_once('}')) {
        let (name, spec) = hole.split_once(':').unwrap_or((hole, ""));
        let is_word = |c: char| c == '_' || c.is_alphanumeric();
        let counts = spec.split('$').rev().skip(1).filter_map(|before| before.rsplit(|c| !is_word(c)).next());
        names.extend(counts.map(|count| count.trim_start_matches('0')).chain([name.trim()]));
    }
    let ident = |name: &str| match name {
        "self" => Some(Ident::new(name, format.span())),
        _ => {
            let mut ident: Ident = syn::parse_str(name).or_else(|_| syn::parse_str(&format!("r#{name}"))).ok()?;
            ident.set_span(format.span());
            Some(ident)
        }
    };
    names.into_iter().filter_map(ident).collect()
}

/// The names in format strings among the tokens.
pub(super) fn captures_in(tokens: &TokenStream) -> Vec<Ident> {
    let of_tree = |tree| match tree {
        TokenTree::Literal(literal) => match Lit::new(literal) {
            Lit::Str(format) => captures(&format),
            _ => Vec::new(),
        },
        TokenTree::Group(group) => captures_in(&group.stream()),
        _ => Vec::new(),
    };
    tokens.clone().into_iter().flat_map(of_tree).collect()
}

/// Replaces each identifier that may be a variable by what `replace` gives for it.
pub(super) fn map_names(tokens: TokenStream, replace: &mut dyn FnMut(&Ident) -> Option<TokenStream>) -> TokenStream {
    let trees: Vec<TokenTree> = tokens.into_iter().collect();
    let is = |at: Option<usize>, symbols: &str| matches!(at.and_then(|at| trees.get(at)), Some(TokenTree::Punct(punct)) if symbols.contains(punct.as_char()));
    let map_tree = |(at, tree): (usize, &TokenTree)| match tree {
        TokenTree::Group(group) => regroup(group, map_names(group.stream(), replace)).into_token_stream(),
        TokenTree::Ident(ident) => {
            let (before, earlier) = (at.checked_sub(1), at.checked_sub(2));
            let is_member = is(before, ".") && !is(earlier, ".") || is(before, "'");
            let is_path = is(before, ":") && is(earlier, ":") || is(Some(at + 1), ":") && is(Some(at + 2), ":");
            let is_macro = is(Some(at + 1), "!") && matches!(trees.get(at + 2), Some(TokenTree::Group(_)));
            let replacement = if is_member || is_path || is_macro { None } else { replace(ident) };
            replacement.unwrap_or_else(|| ident.to_token_stream())
        }
        other => other.to_token_stream(),
    };
    trees.iter().enumerate().map(map_tree).collect()
}

/// The names in the tokens that may be variables.
pub(super) fn names(tokens: &TokenStream) -> Vec<Expr> {
    let mut found = captures_in(tokens);
    map_names(tokens.clone(), &mut |ident| {
        found.push(ident.clone());
        None
    });
    let mut names: Vec<Ident> = Vec::new();
    for ident in found {
        let is_name = ident == "self" || syn::parse2::<Ident>(ident.to_token_stream()).is_ok();
        if is_name && !is_capitalised(&name_of(&ident)) && !names.iter().any(|name| same_name(name, &ident)) {
            names.push(ident);
        }
    }
    names.iter().map(|name| parse_quote!(#name)).collect()
}

/// Whether the tokens call a macro with this name.
pub fn calls(tokens: &TokenStream, name: &str) -> bool {
    called(tokens).iter().any(|called| called == name)
}

/// The names of the macros that the tokens call.
pub fn called(tokens: &TokenStream) -> Vec<Ident> {
    let trees: Vec<TokenTree> = tokens.clone().into_iter().collect();
    let mut names = Vec::new();
    for (at, tree) in trees.iter().enumerate() {
        match (tree, trees.get(at + 1), trees.get(at + 2)) {
            (TokenTree::Ident(name), Some(TokenTree::Punct(bang)), Some(TokenTree::Group(_)))
                if bang.as_char() == '!' && syn::parse2::<Ident>(name.to_token_stream()).is_ok() =>
            {
                names.push(name.clone());
            }
            (TokenTree::Group(group), ..) => names.extend(called(&group.stream())),
            _ => {}
        }
    }
    names
}

/// Whether the tokens have a `return`, `?`, `break` or `continue` of their own.
pub fn spells_exit(tokens: &TokenStream) -> bool {
    let has_question_mark = |tree| match tree {
        TokenTree::Punct(punct) => punct.as_char() == '?',
        TokenTree::Group(group) => spells_exit(&group.stream()),
        _ => false,
    };
    idents(tokens.clone()).iter().any(|word| word == "return" || word == "break" || word == "continue")
        || tokens.clone().into_iter().any(has_question_mark)
}
