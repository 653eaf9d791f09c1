//! Code that depends on the user's edition, which a macro is not told.

use super::generated;
use super::marks::Mark;
use super::template::template;
use proc_macro2::{Delimiter, Group, Span};
use quote::quote_spanned;
use syn::Expr;

/// On the pair `(before, since)`, whose parentheses have a span of the edition in question.
const BY_EDITION: Mark<()> = Mark::new("__cps_by_edition");

/// A tail for the block with this span: `before` if that is of an edition before 2024, and otherwise `since`.
///
/// Until [`close`] is called, it is a pair, so that the passes can go on rewriting both.
pub fn by_edition(block: Span, before: Expr, since: Expr) -> Expr {
    let mut pair = template!(block, [before, since] => (_0, _1));
    if let Expr::Tuple(pair) = &mut pair {
        pair.paren_token = syn::token::Paren(block);
    }
    BY_EDITION.put(&mut pair, ());
    pair
}

pub fn is_open(expr: &Expr) -> bool {
    BY_EDITION.of(expr).is_some()
}

/// Makes such a pair a call of a macro that picks one side. An `expr` fragment matches `_` only since edition 2024.
pub fn close(pair: &syn::ExprTuple) -> Expr {
    let (block, before, since) = (pair.paren_token.span.join(), &pair.elems[0], &pair.elems[1]);
    let sides = quote_spanned!(generated(block)=> (#before), (#since));
    // `cargo fix --edition` would take the fragment for the user's, and put its replacement over the whole block.
    let unfixed = quote_spanned!(generated(block)=> #[allow(edition_2024_expr_fragment_specifier)]);
    let choice = quote_spanned! {block=>
        #unfixed
        macro_rules! __by_edition {
            ($underscore:expr, $before:tt, $since:tt) => { $since };
            (_, $before:tt, $since:tt) => { $before };
        }
        __by_edition!(_, #sides)
    };
    // The edition of the braces decides when the tail's temporaries are dropped.
    let mut braces = Group::new(Delimiter::Brace, choice);
    braces.set_span(block);
    Expr::Verbatim(quote_spanned!(generated(block)=> (#braces)))
}
