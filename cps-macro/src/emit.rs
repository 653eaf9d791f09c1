//! The path of the runtime, and the small pieces of generated code that more than one pass needs.
//!
//! In generated code, `cx` is the *context*: the hidden last parameter of a shifting function, which stands for the
//! rest of the computation. A *loan* is what multi-shot code keeps in place of a `&mut`: the way to find the same place
//! in each resumption's own copy of the data.

use crate::mode::Mode;
use crate::syntax::marks::Mark;
use crate::syntax::template::template;
use crate::syntax::{bare, generated, is_deferred, last_name, search, start_of};
use proc_macro_crate::FoundCrate;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};
use std::cell::RefCell;
use syn::{Expr, Ident, Pat, Stmt};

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

/// The runtime's name for a mode, which is both a type and a value. A mode that only `rustc` knows is a value whose
/// type it infers.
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

/// `(function)(arguments)`. With the user's span on both pairs of parentheses, `#[track_caller]` finds the user's line.
pub fn located_call(function: TokenStream, arguments: impl IntoIterator<Item = Expr>, span: Span) -> syn::ExprCall {
    let (paren_token, expr) = (syn::token::Paren(span), Box::new(Expr::Verbatim(function)));
    let func = Box::new(Expr::Paren(syn::ExprParen { attrs: Vec::new(), paren_token, expr }));
    syn::ExprCall { attrs: Vec::new(), func, paren_token, args: arguments.into_iter().collect() }
}

/// `&cx`, for the calls that stand around a handler that runs in place.
pub fn context(span: Span) -> Expr {
    let mut cx = template!(span, [] => cx);
    Mark::Context.put(&mut cx, ());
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

/// `[Some(a), None, Some(b)]` becomes `(a, ((), (b, ())))`. In this form a caller offers its loans, one for each
/// argument, and a callee's type says which it wants.
pub fn list(span: Span, entries: Vec<Option<TokenStream>>) -> TokenStream {
    let (span, count) = (generated(span), entries.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
    let unit = || quote_spanned!(span=> ());
    entries.into_iter().take(count).rfold(unit(), |rest, entry| {
        let entry = entry.unwrap_or_else(unit);
        quote_spanned!(span=> (#entry, #rest))
    })
}

/// The statements that take the loans out of `cx`, and give each the `&mut` parameter that it stands for. Each pair is
/// the name of a loan and of its parameter. `takes_self` says that the list starts with the runtime's `TakesSelf`
/// instead, and `is_object` that the first parameter is a receiver that was lent as `dyn Trait`.
pub fn take_loans(span: Span, takes_self: bool, is_object: bool, loans: Vec<Option<(Ident, Ident)>>) -> TokenStream {
    let mut names: Vec<_> = loans.iter().map(|it| it.as_ref().map(|(loan, _)| quote_spanned!(span=> #loan))).collect();
    if takes_self {
        names[0] = Some(quote_spanned!(generated(span)=> _));
    }
    let names = list(span, names);
    let (loans, parameters): (Vec<_>, Vec<_>) = loans.into_iter().flatten().unzip();
    if loans.is_empty() && !takes_self {
        return TokenStream::new();
    }
    let method = |at| if at == 0 && is_object { "give_back_receiver" } else { "give_back" };
    let methods = (0..loans.len()).map(|at| Ident::new(method(at), generated(span)));
    let runtime = runtime(span);
    quote_spanned!(generated(span)=> let (cx, #names) = #runtime::with_loans(cx); #(#loans.#methods(#parameters, &cx);)*)
}

/// The name of the copy of a function that takes shifting closures.
pub fn shifting_variant_name(name: &Ident) -> Ident {
    format_ident!("{}_shifting", name, span = name.span())
}

/// Has a closure that is not `move` take just these values, and borrow whatever else it names. `make` puts the closure
/// around its body:
///
/// ```text
/// { let taken = Moved((x, y)); || { let (a, b) = taken.into_inner(); body } }
/// ```
pub fn taking(span: Span, mut taken: Vec<(Pat, Expr)>, body: Expr, make: impl FnOnce(Expr) -> Expr) -> Expr {
    if taken.is_empty() {
        return make(body);
    }
    // As locals they are dropped last first, where a closure drops its captures in the order in which it names them.
    taken.reverse();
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

/// The value in `let variable = loan`, which declares a variable that stands for a loan.
pub fn loan_named(name: &Ident, is_returned: bool) -> Expr {
    let mut loan = syn::parse_quote!(#name);
    Mark::Loan.put(&mut loan, is_returned);
    loan
}

/// The first argument of `expr`, if that is a generated call of the runtime's function `name`.
pub fn generated_call<'a>(expr: &'a Expr, name: &str) -> Option<&'a Expr> {
    let Expr::Call(call) = bare(expr) else { return None };
    call.args.first().filter(|_| is_generated_path(&call.func, name))
}

pub fn is_generated_path(expr: &Expr, name: &str) -> bool {
    matches!(expr, Expr::Path(it) if last_name(&it.path) == name && it.path.segments.iter().any(|it| it.ident == "__private"))
}

/// A `&mut` to a place, or to its target if it holds a `&mut`.
pub fn reborrowed(place: Expr) -> Expr {
    let (span, runtime) = (start_of(&place), runtime(start_of(&place)));
    template!(span, [place] => ({ use #runtime::Reborrow as _; #runtime::reborrowed(_0.reborrow_for_cps()) }))
}

/// A statement that compiles only if no program can tell when this variable is dropped.
pub fn ends_unseen(span: Span, variable: Expr) -> Stmt {
    let runtime = runtime(span);
    let check =
        template!(span, [variable] => { use #runtime::EndsUnseen as _; (&&#runtime::type_of(&_0)).ends_unseen() });
    Stmt::Expr(check, Some(Default::default()))
}
