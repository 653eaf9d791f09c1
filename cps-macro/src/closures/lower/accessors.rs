//! Method calls for a recipe, which compile only if the method is the standard library's.
//!
//! Each has a closure that never runs. It makes the call beside one of the runtime's *rivals*, traits with the same
//! method names, so that a method of the user's own trait is ambiguous.

use super::let_statement;
use crate::emit::{reborrowed, runtime};
use crate::syntax::generated;
use crate::syntax::template::template;
use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::{Expr, ExprMethodCall};

pub fn called_on(receiver: Expr, call: &ExprMethodCall) -> Expr {
    Expr::MethodCall(ExprMethodCall { receiver: Box::new(receiver), ..call.clone() })
}

/// `call`, on a place that holds a standard collection or a pointer to one.
pub fn accessed(place: Expr, call: &ExprMethodCall) -> Expr {
    called_on(receiver_of(place, call), call)
}

/// A `&mut` to such a place, on which `call` would be the standard method.
pub fn receiver_of(place: Expr, call: &ExprMethodCall) -> Expr {
    let (span, runtime) = (call.method.span(), runtime(call.method.span()));
    template!(span, [reborrowed(place), probe(call)] => #runtime::accessible(_0, _1))
}

/// The same as [`accessed`], for a method that takes `&self`.
pub fn read(place: Expr, call: &ExprMethodCall) -> Expr {
    let (span, runtime) = (call.method.span(), runtime(call.method.span()));
    called_on(template!(span, [place, probe(call)] => #runtime::readable(&_0, _1)), call)
}

/// Makes `call` on each type that method lookup tries as `self`, on its way to the standard method.
fn probe(call: &ExprMethodCall) -> Expr {
    let (span, runtime) = (call.method.span(), runtime(call.method.span()));
    // Nothing can rival `as_mut`, which the prelude's `AsMut` has. Unless it is `Option`'s or `Result`'s, it is a custom step.
    if call.method == "as_mut" {
        return template!(span, [] => |_| ());
    }
    let references = (0..10).map(syn::Index::from).map(|at| template!(span, [] => receivers.#at));
    let values = (10..12).map(syn::Index::from).map(|at| template!(span, [] => (*receivers.#at)));
    let calls = references.chain(values).map(|receiver| called_on(receiver, call));
    let stmts = calls.map(|call| let_statement(syn::parse_quote!(_), call)).collect();
    let calls = syn::Block { brace_token: syn::token::Brace(generated(span)), stmts };
    template!(span, [calls] => |receivers| {
        use #runtime::rivals::MustBeTheStandardMethod as _;
        _0
    })
}

/// `call`, whose standard method takes `&mut self`, on a standard iterator or `Vec`.
pub fn unrivalled(receiver: Expr, call: &ExprMethodCall) -> Expr {
    let (span, runtime) = (call.method.span(), runtime(call.method.span()));
    let probe = template!(span, [called_on(template!(span, [] => whole), call)] => |whole| {
        use #runtime::rivals::MustNotTakeSelf as _;
        _0;
    });
    called_on(template!(span, [receiver, probe] => #runtime::unrivalled(&mut _0, _1)), call)
}

/// A statement that compiles only if the adaptors of an iterator are the standard ones, as they are under the prelude.
pub fn prelude_check(span: Span) -> TokenStream {
    let (runtime, calls) = (runtime(span), quote_spanned!(span=> (first.fuse(), second.into_iter())));
    quote_spanned! {span=>
        #runtime::rivals::has_prelude(
            |first, second| { use #runtime::rivals::NeedsThePrelude as _; #calls },
            |first, second| { use #runtime::{IntoIterator as _, Iterator as _}; #calls },
        );
    }
}
