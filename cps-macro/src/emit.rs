//! The runtime's names, and the pieces of generated code that more than one pass needs.

use crate::infer::compares_answers;
use crate::program::{Mode, Program, RegionId, SiteId, SiteKind};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, clear_all};
use crate::syntax::template::template;
use crate::syntax::{bare_mut, expanded, generated, is_deferred, search, start_of};
use proc_macro_crate::FoundCrate;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};
use std::cell::RefCell;
use syn::{Expr, Ident, Lifetime, Pat, PathArguments, parse_quote};

/// As many as `lanes!` makes in the runtime.
const LANES: &[u8] = b"abcdefghijklmnop";

/// The path of the runtime's hidden module.
pub fn runtime(span: Span) -> TokenStream {
    let name = crate_name(span);
    quote_spanned!(generated(span)=> ::#name::__private)
}

/// What the user's manifest calls `cps-runtime`.
pub fn crate_name(span: Span) -> Ident {
    RUNTIME.with_borrow(|name| Ident::new(name, generated(span)))
}

thread_local!(static RUNTIME: RefCell<String> = const { RefCell::new(String::new()) });

/// Reads the manifest, once for each use of a macro. An editor runs the macro for many crates in one process.
pub fn find_runtime() {
    RUNTIME.set(match proc_macro_crate::crate_name("cps-runtime") {
        Ok(FoundCrate::Name(name)) => name,
        _ => "cps_runtime".to_owned(),
    });
}

/// One of the runtime's copies of its combinators. Taking them in turn keeps long chains of calls within `rustc`'s
/// recursion limit.
pub fn lane(program: &Program, region: RegionId, turn: usize, span: Span) -> TokenStream {
    // The name spreads functions that have an attribute each, and so the same number.
    let name = program.functions[program.regions[region].function].signature.ident.to_string();
    let start = name.bytes().fold(0, |sum: usize, byte| (sum * 31 + usize::from(byte)) % 65_521);
    let lane = Ident::new(&char::from(LANES[(start + turn) % LANES.len()]).to_string(), generated(span));
    let runtime = runtime(span);
    quote_spanned!(generated(span)=> #runtime::#lane)
}

pub fn continuation_name(mode: Mode) -> &'static str {
    ["OnceCont", "Cont", "SendOnceCont", "SendCont"][usize::from(mode.clones) + 2 * usize::from(mode.sends)]
}

pub fn outer_lifetime() -> Lifetime {
    Lifetime::new("'cps_outer", Span::mixed_site())
}

/// A mode as a type, or as a value if it is known only to `rustc`.
pub fn mode(mode: Mode, span: Span) -> TokenStream {
    let (runtime, span) = (runtime(span), generated(span));
    match (mode.keeps, mode.clones, mode.sends) {
        _ if mode.unknown => quote_spanned!(span=> #runtime::Inferred(0, 0, 0)),
        (false, ..) => quote_spanned!(span=> #runtime::Escape),
        (true, false, false) => quote_spanned!(span=> #runtime::Once),
        (true, true, false) => quote_spanned!(span=> #runtime::Multi),
        (true, false, true) => quote_spanned!(span=> #runtime::SendOnce),
        (true, true, true) => quote_spanned!(span=> #runtime::SendMulti),
    }
}

/// Makes a shifting call into a plain one that is passed `context`, and returns a step.
pub fn call(program: &Program, mut call: Expr, context: Expr) -> Expr {
    let span = start_of(&call);
    let id = Mark::Site.of(&call);
    if let (Some(kind), Expr::Call(shift)) = (macros::kind(&call), &mut call) {
        let id = id.expect("it shifts");
        let (path, mode) = operation(program, id, kind);
        let mut arguments: Vec<Expr> = std::mem::take(&mut shift.args).into_iter().collect();
        // The tag goes first, so that the handler knows the answer type.
        if kind != Kind::Operator {
            arguments.reverse();
        }
        // The user's macro makes the path, so that its import is used.
        let function = expanded::call(&macros::original(shift).path, path);
        let mut attrs = std::mem::take(&mut shift.attrs);
        clear_all(&mut attrs);
        let arguments = arguments.into_iter().chain(mode).chain([context]);
        return Expr::Call(syn::ExprCall { attrs, ..located_call(function, arguments, span) });
    }
    let site = program.shifting_site(&call).filter(|site| site.kind == SiteKind::Call);
    let callee = site.and_then(|site| site.callees.iter().find(|&&callee| program.regions[callee].shifts));
    let (name, turbofish, attributes, arguments) = match &mut call {
        Expr::MethodCall(call) => (Some(&mut call.method), call.turbofish.as_mut(), &mut call.attrs, &mut call.args),
        Expr::Call(call) => match bare_mut(&mut call.func) {
            Expr::Path(path) => {
                let last = path.path.segments.last_mut().expect("a path has a segment");
                let turbofish = match &mut last.arguments {
                    PathArguments::AngleBracketed(list) => Some(list),
                    _ => None,
                };
                (Some(&mut last.ident), turbofish, &mut call.attrs, &mut call.args)
            }
            _ => (None, None, &mut call.attrs, &mut call.args),
        },
        _ => unreachable!("a site that shifts is a call"),
    };
    if let (Some(&callee), Some(name)) = (callee, name) {
        if program.functions[callee].is_twin {
            *name = twin_name(name);
        }
        if let Some(turbofish) = turbofish.filter(|_| program.regions[callee].facts.answers.rest.is_none()) {
            turbofish.args.push(parse_quote!(_));
        }
    }
    Mark::Site.clear(attributes);
    arguments.push(context);
    call
}

/// `(function)(arguments)`. With the user's span on both pairs of parentheses, `#[track_caller]` finds the user's line.
pub fn located_call(function: TokenStream, arguments: impl IntoIterator<Item = Expr>, span: Span) -> syn::ExprCall {
    let (paren_token, expr) = (syn::token::Paren(span), Box::new(Expr::Verbatim(function)));
    let func = Box::new(Expr::Paren(syn::ExprParen { attrs: Vec::new(), paren_token, expr }));
    syn::ExprCall { attrs: Vec::new(), func, paren_token, args: arguments.into_iter().collect() }
}

/// The runtime's function for a shift or an operator, and the argument that it takes before the context, if any.
fn operation(program: &Program, id: SiteId, kind: Kind) -> (TokenStream, Option<Expr>) {
    let site = &program.sites[id];
    let (span, needs) = (site.span, program.mode_of(site));
    let name = match (site.operation, kind) {
        ("", Kind::Shift) if site.facts.changes_answer && compares_answers(program, site) => "shift_comparing",
        ("", Kind::Shift) if site.facts.changes_answer => "shift_changing",
        ("", Kind::Shift) => "shift",
        ("", _) if site.ends_reset => "answer_last",
        ("", _) if !site.facts.changes_answer => "answer_same",
        ("", _) => "answer",
        ("prompt", _) if needs.unknown => "prompt_within",
        (name, _) => name,
    };
    let has_body = kind == Kind::Operator && site.body.is_some();
    let module = if has_body { lane(program, site.region, id, span) } else { runtime(span) };
    let mode = (has_body || name.starts_with("resume")).then(|| Expr::Verbatim(mode(needs, span)));
    if let "shift_to" | "control_to" = name {
        let (is_open, shifts) =
            (name == "control_to", site.body.is_some_and(|handler| program.regions[handler].shifts));
        let name = Ident::new(if shifts { "shift_to_shifting" } else { "shift_to" }, generated(span));
        return (quote_spanned!(generated(span)=> #module::#name::<#is_open, _, _, _, _>), None);
    }
    let comparison = (name == "shift_comparing").then(|| template!(span, [] => #module::comparison(0)));
    let name = Ident::new(name, generated(span));
    (quote_spanned!(generated(span)=> #module::#name), mode.or(comparison))
}

/// `&cx`, for a handler that runs in place.
pub fn context(span: Span) -> Expr {
    let mut cx = template!(span, [] => cx);
    Mark::Context.put(&mut cx, 0);
    template!(span, [cx] => &_0)
}

/// Whether code names [`context`] outside its closures.
pub fn names_context(code: &Expr) -> bool {
    let mut found = false;
    search(code, |expr| {
        found |= Mark::Context.of(expr).is_some();
        !is_deferred(expr)
    });
    found
}

/// `value`, in a form that `rustc` does not see to diverge. It would call the generated code after it unreachable, and
/// no `#[allow]` helps where the user forbids that lint.
pub fn reachable(value: Expr) -> Expr {
    let (span, runtime) = (start_of(&value), runtime(start_of(&value)));
    template!(span, [value] => if true { (_0) } else { #runtime::unreached() })
}

/// `(a, ((), (b, ())))`, the form in which loans are offered and wanted.
pub fn list(span: Span, entries: Vec<Option<TokenStream>>) -> TokenStream {
    let (span, count) = (generated(span), entries.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
    let unit = || quote_spanned!(span=> ());
    entries.into_iter().take(count).rfold(unit(), |rest, entry| {
        let entry = entry.unwrap_or_else(unit);
        quote_spanned!(span=> (#entry, #rest))
    })
}

/// Takes the loans out of `cx`, and gives each the `&mut` parameter that it stands for.
pub fn take_loans(span: Span, loans: Vec<Option<(Ident, Ident)>>) -> TokenStream {
    let names = list(span, loans.iter().map(|it| it.as_ref().map(|(loan, _)| quote_spanned!(span=> #loan))).collect());
    let (loans, parameters): (Vec<_>, Vec<_>) = loans.into_iter().flatten().unzip();
    if loans.is_empty() {
        return TokenStream::new();
    }
    quote_spanned!(generated(span)=> let (cx, #names) = cx.with_loans(); #(#loans.give_back(#parameters, &cx);)*)
}

pub fn twin_name(name: &Ident) -> Ident {
    format_ident!("{}_shifting", name, span = name.span())
}

/// `{ let taken = Moved((a, b)); make(let (a, b) = taken.into_inner();) }`: a closure that takes just these variables.
pub fn taking(span: Span, taken: Vec<(Pat, Expr)>, body: Expr, make: impl FnOnce(Expr) -> Expr) -> Expr {
    if taken.is_empty() {
        return make(body);
    }
    let runtime = runtime(span);
    let (patterns, values) = tuples(span, taken);
    let closure = make(template!(span, [patterns, body] => {
        let _0 = __taken.into_inner();
        _1
    }));
    template!(span, [values, closure] => {
        let __taken = #runtime::Moved(_0);
        _1
    })
}

/// The pattern and the value of `let (a, b) = (x, y)`.
pub fn tuples(span: Span, pairs: Vec<(Pat, Expr)>) -> (Pat, Expr) {
    let (patterns, values): (Vec<Pat>, Vec<Expr>) = pairs.into_iter().unzip();
    let paren_token = syn::token::Paren(generated(span));
    (
        Pat::Tuple(syn::PatTuple { attrs: Vec::new(), paren_token, elems: patterns.into_iter().collect() }),
        Expr::Tuple(syn::ExprTuple { attrs: Vec::new(), paren_token, elems: values.into_iter().collect() }),
    )
}
