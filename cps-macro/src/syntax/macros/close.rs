//! Closes opened macro calls: puts their arguments, which may have been rewritten, back between the macro's brackets.

use super::Kind::{self, *};
use super::tokens::{captures_in, map_names, names};
use super::{is_no_match, original};
use crate::syntax::marks::Mark;
use crate::syntax::{fragments, same_name, start_of, take};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, ExprCall, ExprMacro, Ident, Macro, parse_quote};

/// Closes a call that is not a shift, an operator, a `reset!` or a `shifting!`. Its arguments are closed already, and
/// have no marks but `Captured`.
pub fn close(kind: Kind, call: ExprCall) -> Expr {
    let mut mac = original(&call).clone();
    let span = start_of(&call.func);
    let mut arguments: Vec<Expr> = call.args.into_iter().collect();
    let mut borrows = TokenStream::new();
    mac.tokens = match kind {
        Unknown => {
            let given = names(&mac.tokens);
            let changed: Vec<(&Expr, &Expr)> =
                given.iter().zip(&arguments).filter(|(old, new)| is_changed(old, new)).collect();
            let replacement = |ident: &Ident| {
                changed.iter().find(|(old, _)| is_named(old, ident)).map(|(_, new)| match new {
                    Expr::Group(name) => name.expr.to_token_stream(),
                    _ => new.to_token_stream(),
                })
            };
            for name in captures_in(&mac.tokens) {
                borrows.extend(replacement(&name).map(|new| quote!(let #name = &#new; let _ = #name;)));
            }
            if changed.is_empty() { mac.tokens } else { map_names(mac.tokens, &mut { replacement }) }
        }
        Repeat => quote!(#(#arguments);*),
        _ => {
            arguments.retain_mut(|argument| match argument {
                Expr::Assign(assign) if Mark::Captured.get(&assign.attrs).is_some() => {
                    assign.attrs.clear();
                    is_changed(&assign.left, &assign.right)
                }
                _ => true,
            });
            if kind == Assert
                && arguments.len() == 1
                && fragments::expressions(mac.tokens.clone()).is_ok_and(|written| written != arguments)
            {
                arguments.push(assertion_message(&mac, span));
            }
            quote!(#(#arguments),*)
        }
    };
    let closed = Expr::Macro(ExprMacro { attrs: call.attrs, mac });
    if borrows.is_empty() { closed } else { Expr::Verbatim(quote!({ #borrows #closed })) }
}

/// Makes an opened `matches!` a call again, if it is still whole, since the macro may be the user's own.
pub fn close_matches(expr: &mut Expr) {
    let Expr::Match(syn::ExprMatch { expr: scrutinee, arms, .. }) = expr else { return };
    let [yes, no] = &mut arms[..] else { return };
    let (Expr::Lit(_), Expr::Macro(call)) = (&*yes.body, &mut *no.body) else { return };
    if is_no_match(&call.mac) {
        let (pattern, guard) = (&yes.pat, yes.guard.as_ref().map(|(keyword, guard)| quote!(#keyword #guard)));
        call.mac.tokens = quote!(#scrutinee, #pattern #guard);
        *expr = take(&mut no.body);
    }
}

/// The message that `assert!` would make from its condition as the user wrote it. A rewritten condition would show
/// generated code.
pub fn assertion_message(call: &Macro, span: Span) -> Expr {
    // The tokens as they came still know their spacing.
    let message = format!("assertion failed: {}", call.tokens.to_string().trim_end_matches(','));
    let message = syn::LitStr::new(&message.replace('{', "{{").replace('}', "}}"), span);
    parse_quote!(#message)
}

fn is_named(name: &Expr, ident: &Ident) -> bool {
    matches!(name, Expr::Path(path) if path.path.get_ident().is_some_and(|name| same_name(name, ident)))
}

/// Whether a use of a variable has been rewritten. A rewritten one is in parentheses, if only invisible ones.
fn is_changed(old: &Expr, new: &Expr) -> bool {
    !matches!(new, Expr::Path(_)) || old != new
}
