//! Method calls for a recipe, which compile only if the method is the standard library's.
//!
//! Each has a closure that never runs. It makes the call beside one of the runtime's *rivals*, traits with the same
//! method names, so that a method of the user's own trait is ambiguous.

use crate::emit::{reborrowed, runtime};
use crate::syntax::template::template;
use syn::{Expr, ExprMethodCall};

pub fn called_on(receiver: Expr, call: &ExprMethodCall) -> Expr {
    Expr::MethodCall(ExprMethodCall { receiver: Box::new(receiver), ..call.clone() })
}

/// `call`, on a place that holds a standard collection or a pointer to one.
pub fn accessed(place: Expr, call: &ExprMethodCall) -> Expr {
    let (span, runtime) = (call.method.span(), runtime(call.method.span()));
    let receivers = [template!(span, [] => outer), template!(span, [] => collection), template!(span, [] => inner)];
    let [outer, collection, inner] = receivers.map(|receiver| called_on(receiver, call));
    // Nothing can rival `as_mut`, which the prelude's `AsMut` has.
    let probe = match call.method == "as_mut" {
        true => template!(span, [] => |_, _, _| ()),
        false => template!(span, [outer, collection, inner] => |outer, collection, inner| {
            use #runtime::rivals::MustBeTheStandardMethod as _;
            let _ = _0;
            let _ = _1;
            let _ = _2;
        }),
    };
    called_on(template!(span, [reborrowed(place), probe] => #runtime::accessible(_0, _1)), call)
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
