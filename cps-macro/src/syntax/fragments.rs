//! Keeps a `macro_rules!` fragment in one piece: `$e * 2`, with `1 + 2` for `$e`, is 6.
//!
//! A fragment arrives in invisible brackets, and `rustc` ignores those once a procedural macro has rebuilt them. So
//! [`parse`] leaves none in the tree, where `syn` prints the parentheses that precedence needs. The tokens of macro
//! calls and attributes stay as they came; whoever changes those uses [`regroup`].

use super::generated;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Pat, PathArguments, Token, Type};

/// Parses tokens that may hold fragments. `visit` is the [`VisitMut`] method for what `parser` gives.
pub fn parse<P: Parser>(
    parser: P,
    tokens: TokenStream,
    visit: impl FnOnce(&mut dyn VisitMut, &mut P::Output),
) -> syn::Result<P::Output> {
    let mut syntax = parser.parse2(prepared(&tokens, false).unwrap_or(tokens))?;
    visit(&mut Ungroup, &mut syntax);
    Ok(syntax)
}

/// Parses expressions that are separated by commas.
pub fn expressions(tokens: TokenStream) -> syn::Result<Vec<Expr>> {
    let list = parse(Punctuated::<Expr, Token![,]>::parse_terminated, tokens, |visitor, list| {
        list.iter_mut().for_each(|expr| visitor.visit_expr_mut(expr));
    });
    Ok(list?.into_iter().collect())
}

/// A group with new contents. If it is a fragment that could fall apart, it gets parentheses.
pub fn regroup(group: &Group, contents: TokenStream) -> Group {
    let is_loose = group.delimiter() == Delimiter::None && {
        let tokens = group.stream();
        syn::parse2(tokens.clone()).is_ok_and(|expr| is_loose_expression(&expr))
            || syn::parse2(tokens.clone()).is_ok_and(|ty| is_loose_type(&ty))
            || is_loose_pattern(tokens, false)
    };
    let contents = if is_loose { parenthesised(group, contents).into_token_stream() } else { contents };
    let mut copy = Group::new(group.delimiter(), contents);
    copy.set_span(group.span());
    copy
}

/// With a generated span, parentheses that turn out to be needless are not warned of.
fn parenthesised(fragment: &Group, contents: TokenStream) -> Group {
    let mut group = Group::new(Delimiter::Parenthesis, contents);
    group.set_span(generated(fragment.span()));
    group
}

/// Whether an expression could fall apart without parentheses, depending on what stands next to it.
fn is_loose_expression(expr: &Expr) -> bool {
    use Expr::*;
    matches!(
        expr,
        Assign(_) | Binary(_) | Break(_) | Cast(_) | Closure(_) | Field(_) | Range(_) | RawAddr(_) | Reference(_)
    ) || matches!(expr, Return(_) | Struct(_) | Unary(_))
}

fn is_loose_type(ty: &Type) -> bool {
    matches!(ty, Type::TraitObject(syn::TypeTraitObject { bounds, .. }) | Type::ImplTrait(syn::TypeImplTrait { bounds, .. }) if bounds.len() > 1)
}

fn is_loose_pattern(tokens: TokenStream, follows_ampersand: bool) -> bool {
    match Pat::parse_multi_with_leading_vert.parse2(tokens) {
        Ok(Pat::Or(_)) => true,
        Ok(Pat::Range(_) | Pat::Ident(_)) => follows_ampersand,
        _ => false,
    }
}

fn is_punct(tree: Option<&TokenTree>, symbol: char) -> bool {
    matches!(tree, Some(TokenTree::Punct(punct)) if punct.as_char() == symbol)
}

fn is_word(tree: Option<&TokenTree>, word: &str) -> bool {
    matches!(tree, Some(TokenTree::Ident(ident)) if ident == word)
}

/// Deals with the fragments that `syn` has no node for, such as patterns, statements and labels. Gives `None` if there
/// are none.
fn prepared(tokens: &TokenStream, is_block: bool) -> Option<TokenStream> {
    let (mut trees, mut done) = (tokens.clone().into_iter().peekable(), Vec::new());
    let mut has_changed = false;
    while let Some(tree) = trees.next() {
        match &tree {
            TokenTree::Group(fragment) if fragment.delimiter() == Delimiter::None => {
                let replacement = replacement(fragment, &done, trees.peek(), is_block);
                done.extend(replacement);
                has_changed = true;
            }
            TokenTree::Group(group) if !ends_in_macro_or_attribute(&done) => {
                let contents = prepared(&group.stream(), group.delimiter() == Delimiter::Brace);
                has_changed |= contents.is_some();
                done.push(contents.map_or_else(|| tree.clone(), |contents| regroup(group, contents).into()));
            }
            _ => done.push(tree),
        }
    }
    has_changed.then(|| done.into_iter().collect())
}

/// Whether the next group holds the tokens of a macro call, a macro's definition or an attribute.
fn ends_in_macro_or_attribute(trees: &[TokenTree]) -> bool {
    let back = |steps| trees.len().checked_sub(steps).map(|at| &trees[at]);
    let is_name = |tree: Option<&TokenTree>| syn::parse2::<Ident>(tree.to_token_stream()).is_ok();
    is_punct(back(1), '#')
        || is_punct(back(1), '!') && (is_punct(back(2), '#') || is_name(back(2)))
        || is_punct(back(2), '!') && is_word(back(3), "macro_rules")
}

/// What stands for a fragment between the tokens `before` and `next`.
fn replacement(fragment: &Group, before: &[TokenTree], next: Option<&TokenTree>, is_block: bool) -> TokenStream {
    let contents = prepared(&fragment.stream(), false).unwrap_or_else(|| fragment.stream());
    let trees: Vec<TokenTree> = contents.clone().into_iter().collect();
    let whole = || {
        let mut group = Group::new(Delimiter::None, contents.clone());
        group.set_span(fragment.span());
        group.into_token_stream()
    };
    // In `x as $t < y`, the `<` does not start the type's arguments.
    if is_punct(next, '<') && !trees.is_empty() {
        return whole();
    }
    if trees.len() < 2 {
        return contents;
    }
    let last = before.last();
    let follows_ampersand = is_punct(last, '&') || is_word(last, "mut");
    if is_loose_pattern(contents.clone(), follows_ampersand) {
        return parenthesised(fragment, contents).into_token_stream();
    }
    if let Ok(mut path) = syn::parse2::<syn::Path>(contents.clone()) {
        // `Vec::<u8>` is right for both an expression and a type.
        set_turbofish(&mut path, Some(Default::default()));
        return path.into_token_stream();
    }
    // A statement needs no semicolon if it is a fragment.
    let starts_statement = is_block
        && (last.is_none()
            || is_punct(last, ';')
            || matches!(last, Some(TokenTree::Group(block)) if block.delimiter() == Delimiter::Brace));
    let precedes_statement = match next {
        Some(TokenTree::Group(group)) => group.delimiter() == Delimiter::None,
        Some(TokenTree::Ident(word)) => word != "as" && word != "if",
        _ => false,
    };
    if is_word(trees.first(), "let") {
        let semicolon = (!is_punct(trees.last(), ';') && !is_punct(next, ';')).then(|| quote!(;));
        return quote!(#contents #semicolon);
    }
    use Expr::{Block, Const, ForLoop, If, Loop, Match, Unsafe, While};
    match syn::parse2::<Expr>(contents.clone()) {
        Ok(Block(_) | Const(_) | ForLoop(_) | If(_) | Loop(_) | Match(_) | Unsafe(_) | While(_)) => contents,
        Ok(_) if starts_statement && precedes_statement => [whole(), quote!(;)].into_iter().collect(),
        Ok(_) => whole(),
        Err(_) if syn::parse2::<Type>(contents.clone()).is_ok() && !is_lifetime(&trees) => whole(),
        Err(_) => contents,
    }
}

fn is_lifetime(trees: &[TokenTree]) -> bool {
    trees.len() == 2 && is_punct(trees.first(), '\'')
}

fn set_turbofish(path: &mut syn::Path, colons: Option<Token![::]>) {
    for segment in &mut path.segments {
        if let PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
            arguments.colon2_token = colons;
        }
    }
}

/// Takes the fragments that are expressions or types out of their brackets.
struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let Expr::Group(syn::ExprGroup { attrs, group_token, expr: inner }) = expr else { return };
        let (attrs, inner) = (std::mem::take(attrs), super::take(inner));
        let paren_token = syn::token::Paren(generated(group_token.span));
        *expr = if attrs.is_empty() {
            inner
        } else {
            Expr::Paren(syn::ExprParen { attrs, paren_token, expr: Box::new(inner) })
        };
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        match ty {
            Type::Group(syn::TypeGroup { group_token, elem }) if is_loose_type(elem) => {
                let paren_token = syn::token::Paren(generated(group_token.span));
                *ty = Type::Paren(syn::TypeParen { paren_token, elem: elem.clone() });
            }
            Type::Group(group) => *ty = (*group.elem).clone(),
            Type::Path(path) => set_turbofish(&mut path.path, None),
            _ => {}
        }
    }
}
