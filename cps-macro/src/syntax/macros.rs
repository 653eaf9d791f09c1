//! Opens macro calls, so that the passes see their arguments, and closes them again.
//!
//! An opened `m!(a, b)` is the call `m!(a, b)(a, b)`, marked with its [`Kind`]. The "arguments" of an unknown macro are
//! the names that it mentions.

use super::fragments::{self, regroup};
use super::marks::Mark;
use super::operators::{self, Operator};
use super::template::template;
use super::{bare, generated, idents, is_capitalised, last_name, name_of, same_name, start_of, take};
use crate::program::Mode;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprCall, ExprLit, ExprMacro, Ident, Lit, Macro, Pat, Stmt, Token, parse_quote};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Also `control!`. The handler comes first, and then the tag if it has one.
    Shift,
    /// A `shift!` whose handler ignores its continuation.
    Answer,
    /// `prompt!`, `wind!` and the rest. Once it is desugared, it takes its arguments as a call does.
    Operator,
    Reset,
    Shifting,
    /// Borrows all its arguments.
    Format,
    /// As `Format`, and does not return.
    Panic,
    /// Calls a method on its first argument, and borrows the others.
    Write,
    /// Takes a condition, then borrows the others if that is false.
    Assert,
    /// Borrows two arguments, then the others if the comparison fails.
    Compare,
    /// Takes its arguments by value.
    List,
    /// `vec![item; count]`.
    Repeat,
    Unknown,
}

use Kind::*;

const KINDS: [Kind; 13] =
    [Shift, Answer, Kind::Operator, Reset, Shifting, Format, Panic, Write, Assert, Compare, List, Repeat, Unknown];

impl Kind {
    fn named(name: &str) -> Self {
        match name {
            "shift" | "control" => Shift,
            _ if Operator::named(name).is_some() => Kind::Operator,
            "reset" => Reset,
            "shifting" => Shifting,
            "format" | "format_args" | "print" | "println" | "eprint" | "eprintln" => Format,
            "panic" | "todo" | "unimplemented" | "unreachable" => Panic,
            "write" | "writeln" => Write,
            "assert" | "debug_assert" => Assert,
            "assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne" => Compare,
            "vec" => List,
            _ => Unknown,
        }
    }

    /// Where the format string is among the arguments.
    pub fn format_position(self) -> Option<usize> {
        match self {
            Format | Panic => Some(0),
            Write | Assert => Some(1),
            Compare => Some(2),
            _ => None,
        }
    }
}

/// Macros that run no code of the user's.
const INERT: [&str; 12] = [
    "cfg",
    "column",
    "concat",
    "env",
    "file",
    "include_bytes",
    "include_str",
    "line",
    "module_path",
    "option_env",
    "stringify",
    "compile_error",
];

/// Whether a macro of this name is the standard library's, and hides no exit.
pub fn is_standard(name: &str) -> bool {
    !matches!(Kind::named(name), Unknown | Kind::Operator) && name != "control"
        || INERT.contains(&name)
        || name == "matches"
}

/// Arguments for the standard macro `name` that run nothing, in place of `count` of the user's.
pub fn sample_arguments(name: &str, count: usize, span: Span) -> Option<TokenStream> {
    let (kind, runtime) = (Kind::named(name), crate::emit::runtime(span));
    let message = kind.format_position().filter(|&at| count > at).map(|_| quote_spanned!(span=> , ""));
    Some(match kind {
        Format | Panic => quote_spanned!(span=> ""),
        Write => quote_spanned!(span=> #runtime::MacroMustNotReturn, ""),
        Assert => quote_spanned!(span=> true #message),
        Compare => quote_spanned!(span=> 0, 0 #message),
        List => quote_spanned!(span=> 0),
        _ if name == "dbg" => quote_spanned!(span=> 0),
        _ if name == "matches" => quote_spanned!(span=> 0, _ if false),
        _ => return None,
    })
}

pub fn kind(expr: &Expr) -> Option<Kind> {
    Mark::Macro.of(expr).map(|number| KINDS[number])
}

/// The macro that an opened call came from.
pub fn original(call: &ExprCall) -> &Macro {
    match &*call.func {
        Expr::Macro(original) => &original.mac,
        _ => unreachable!("an opened call is a call of its macro"),
    }
}

pub fn opened(kind: Kind, original: Macro, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let func = Box::new(Expr::Macro(ExprMacro { attrs: Vec::new(), mac: original }));
    let mut call =
        ExprCall { attrs: Vec::new(), func, paren_token: Default::default(), args: arguments.into_iter().collect() };
    Mark::Macro.set(&mut call.attrs, kind as usize);
    Expr::Call(call)
}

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
    /// `matches!(e, p if g)` is `match e { p if g => true, _ => matches!(0, _ if false) }`, which keeps the macro's path.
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
        let tokens = sample_arguments("matches", 0, generated(span))?;
        let no = Expr::Macro(ExprMacro { attrs: Vec::new(), mac: Macro { tokens, ..call.clone() } });
        Some(match guard {
            Some(guard) => template!(span, [scrutinee, pattern, guard, no] => (match _0 { _1 if _2 => true, _ => _3 })),
            None => template!(span, [scrutinee, pattern, no] => (match _0 { _1 => true, _ => _2 })),
        })
    }
}

/// Whether this is the last arm of an opened `matches!`.
pub fn is_no_match(call: &Macro) -> bool {
    last_name(&call.path) == "matches" && call.tokens.to_string().replace(' ', "") == "0,_iffalse"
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
                Mark::Captured.put(&mut argument, 0);
                list.push(argument);
            }
        }
    }
    Some((kind, list))
}

/// The mode in `shifting!(multi, send, |x| …)`, if all before the closure are flags.
pub fn flags(call: &Macro) -> Option<Mode> {
    let list = fragments::expressions(call.tokens.clone()).ok()?;
    list.iter().rev().skip(1).try_fold(Mode::ONCE, |mode, flag| match &*flag.to_token_stream().to_string() {
        "multi" => Some(mode.join(Mode::MULTI)),
        "send" => Some(mode.join(Mode::SEND)),
        _ => None,
    })
}

/// The body in `reset!(move body)`.
pub fn after_move(tokens: TokenStream) -> Option<TokenStream> {
    let mut trees = tokens.into_iter().peekable();
    trees.next_if(|first| first.to_string() == "move")?;
    trees.peek().is_some_and(|next| next.to_string() != "|").then(|| trees.collect())
}

/// The parts of `name = value` among a format string's arguments.
pub fn named_argument(argument: &Expr) -> Option<(&Ident, &Expr)> {
    let Expr::Assign(assign) = argument else { return None };
    let Expr::Path(name) = &*assign.left else { return None };
    Some((name.path.get_ident()?, &assign.right))
}

/// The expression that an argument of an opened macro evaluates.
pub fn argument_value(kind: Kind, argument: &mut Expr) -> &mut Expr {
    match argument {
        Expr::Assign(_) if kind.format_position().is_none() => argument,
        Expr::Assign(assign) => &mut assign.right,
        _ => argument,
    }
}

/// The names in `{name}` and `{:name$}`.
fn captures(format: &syn::LitStr) -> Vec<Ident> {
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
fn captures_in(tokens: &TokenStream) -> Vec<Ident> {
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
fn map_names(tokens: TokenStream, replace: &mut dyn FnMut(&Ident) -> Option<TokenStream>) -> TokenStream {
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
fn names(tokens: &TokenStream) -> Vec<Expr> {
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

/// Closes a call that is not a `shift!` or `reset!`. Its arguments are already closed, and free of marks but for
/// `Captured`.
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
        Shifting => {
            let runtime = crate::emit::runtime(span);
            super::expanded::arguments(match flags(&mac).filter(|&mode| mode != Mode::ONCE) {
                Some(mode) => {
                    let mode = crate::emit::mode(mode, span);
                    quote!(#runtime::body(#mode, #(#arguments)*))
                }
                None => quote!(#runtime::Shifting(#(#arguments)*)),
            })
        }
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

/// The message that `assert!` makes from its condition as the user wrote it.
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
