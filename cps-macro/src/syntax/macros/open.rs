//! Opens the macro calls in a body: parses their arguments, and makes each an ordinary call that the passes can visit.

use super::Kind::{self, *};
use super::tokens::{captures, names};
use super::{INERT, after_move, flags, named_argument, no_match_arguments, opened};
use crate::syntax::marks::Mark;
use crate::syntax::template::template;
use crate::syntax::{bare, fragments, generated, last_name, name_of, operators};
use quote::quote;
use syn::parse::ParseStream;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprLit, ExprMacro, Lit, Macro, Pat, Stmt, Token, parse_quote};

/// Opens every macro call in a body. `is_users` tells which names the user has defined anew.
pub fn open(body: &mut Expr, is_users: &dyn Fn(&str) -> bool) {
    Opener { is_users }.visit_expr_mut(body);
}

struct Opener<'a> {
    is_users: &'a dyn Fn(&str) -> bool,
}

impl VisitMut for Opener<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}

    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        if let Stmt::Macro(call) = stmt {
            let expr = Expr::Macro(ExprMacro { attrs: call.attrs.clone(), mac: call.mac.clone() });
            *stmt = Stmt::Expr(expr, call.semi_token);
        }
        visit_mut::visit_stmt_mut(self, stmt);
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        // `m! { … }` needs no semicolon, but the call that it becomes does.
        for stmt in block.stmts.iter_mut().rev().skip(1) {
            if let Stmt::Macro(call) = stmt {
                call.semi_token.get_or_insert_default();
            }
        }
        visit_mut::visit_block_mut(self, block);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let Expr::Macro(ExprMacro { attrs, mac }) = expr else { return visit_mut::visit_expr_mut(self, expr) };
        let name = last_name(&mac.path);
        let name = if (self.is_users)(&name) { "" } else { &name };
        // The user's own `line!(out, text)` is no such macro.
        if INERT.contains(&name) && (name == "cfg" || name == "stringify" || names(&mac.tokens).is_empty()) {
            return;
        }
        if let Some(test) = (name == "matches" && attrs.is_empty()).then(|| self.open_matches(mac)).flatten() {
            *expr = test;
            return;
        }
        let (kind, mut arguments) = arguments(Kind::named(name), mac).unwrap_or_else(|| (Unknown, names(&mac.tokens)));
        arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
        let attrs = std::mem::take(attrs);
        *expr = opened(kind, mac.clone(), arguments);
        if let Expr::Call(call) = expr {
            call.attrs.extend(attrs);
        }
    }
}

impl Opener<'_> {
    /// `matches!(e, p if g)` is `match e { p if g => true, _ => matches!(0, _ if false) }`, which keeps the macro's
    /// path.
    fn open_matches(&mut self, call: &Macro) -> Option<Expr> {
        let parts = |input: ParseStream| {
            let scrutinee: Expr = input.parse()?;
            input.parse::<Token![,]>()?;
            let pattern = Pat::parse_multi_with_leading_vert(input)?;
            let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
            input.parse::<Option<Token![,]>>()?;
            Ok((scrutinee, pattern, guard))
        };
        let (mut scrutinee, pattern, mut guard) =
            fragments::parse(parts, call.tokens.clone(), |visitor, (scrutinee, pattern, guard)| {
                visitor.visit_pat_mut(pattern);
                guard.iter_mut().chain([scrutinee]).for_each(|expr| visitor.visit_expr_mut(expr));
            })
            .ok()?;
        guard.iter_mut().chain([&mut scrutinee]).for_each(|part| self.visit_expr_mut(part));
        let span = call.bang_token.span;
        let tokens = no_match_arguments(generated(span));
        let no = Expr::Macro(ExprMacro { attrs: Vec::new(), mac: Macro { tokens, ..call.clone() } });
        Some(match guard {
            Some(guard) => template!(span, [scrutinee, pattern, guard, no] => (match _0 { _1 if _2 => true, _ => _3 })),
            None => template!(span, [scrutinee, pattern, no] => (match _0 { _1 => true, _ => _2 })),
        })
    }
}

/// The arguments of a call of a known macro, unless they do not fit it. A `{name}` in a format string adds one.
fn arguments(kind: Kind, call: &Macro) -> Option<(Kind, Vec<Expr>)> {
    if kind == Unknown {
        return None;
    }
    let tokens = after_move(call.tokens.clone()).filter(|_| kind == Reset).unwrap_or_else(|| call.tokens.clone());
    let Ok(mut list) = fragments::expressions(tokens) else {
        let tokens = &call.tokens;
        let Expr::Repeat(repeat) = fragments::expressions(quote!([#tokens])).ok().filter(|_| kind == List)?.pop()?
        else {
            return None;
        };
        return Some((Repeat, vec![*repeat.expr, *repeat.len]));
    };
    match kind {
        Reset if list.len() != 1 => return None,
        Shifting => return Some((kind, vec![list.pop().filter(|_| flags(call).is_some())?])),
        Shift | Kind::Operator => return Some((kind, operators::arguments(&last_name(&call.path), list)?)),
        _ => {}
    }
    if let Some(Expr::Lit(ExprLit { lit: Lit::Str(format), .. })) =
        kind.format_position().and_then(|at| list.get(at)).map(bare)
    {
        for name in captures(format) {
            if !list
                .iter()
                .any(|given| named_argument(given).is_some_and(|(given, _)| name_of(given) == name_of(&name)))
            {
                let mut argument = parse_quote!(#name = #name);
                Mark::Captured.put(&mut argument, ());
                list.push(argument);
            }
        }
    }
    Some((kind, list))
}
