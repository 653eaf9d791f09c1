//! Drops the receiver of a method out of sight at the right time, in the calls that `operands.rs` mends.
//!
//! If the method takes `self`, the receiver has to be held in a temporary, like an argument. If not, it must stay where
//! it is. Only `rustc` knows which, and it shows in what a closure that makes the call captures. So `r.m(&a(), b())`
//! becomes:
//!
//! ```text
//! match Deferred::NEW {
//!     call => if call.owns_receiver() { call.hold(|(x, y)| r.m(x, y)).with((&a(), b())) } else { r.m(&a(), b()) }
//! }
//! ```
//!
//! The second form is still needed because the first would run a `Deref` of the receiver after the arguments.

use crate::checks::never_run;
use crate::emit::runtime;
use crate::ids::FunctionId;
use crate::program::Program;
use crate::syntax::marks::{Mark, variable};
use crate::syntax::template::{Piece, fill, template};
use crate::syntax::{
    FieldPath, bare, bare_mut, contains, field_path, generated, place_root, projected, search, start_of, take,
};
use crate::ty::Ty;
use crate::uses::is_constant;
use proc_macro2::Span;
use quote::{format_ident, quote, quote_spanned};
use syn::{Expr, ExprMethodCall, Ident};

/// On the copy of a call that is to be made by a closure: how many arguments come before its last temporary.
pub const DEFERRED: Mark<usize> = Mark::new("__cps_deferred");

/// Whether the receiver could be moved into this call, for all that the macro can see.
pub fn may_be_moved(program: &Program, function: FunctionId, call: &ExprMethodCall) -> bool {
    let cannot_move_out = |place: &Expr| {
        let ty = program.type_of(place, &program.functions[function]);
        matches!(bare(place), Expr::Index(_) | Expr::Reference(_)) || matches!(ty, Ty::Shared(_) | Ty::Mutable(_))
    };
    // An argument cannot use what has been moved, but it can give that a new value.
    let is_replaced = |part: &Expr| matches!(part, Expr::Assign(it) if bare(&it.left) == bare(&call.receiver));
    let is_used = |argument: &Expr| overlaps(argument, &call.receiver) && !contains(argument, is_replaced);
    let mut steps = std::iter::successors(Some(&*call.receiver), |place| projected(place));
    !steps.any(cannot_move_out) && !is_constant(place_root(&call.receiver)) && !call.args.iter().any(is_used)
}

/// Whether `code` names this place, a part of it or something that holds it.
pub fn overlaps(code: &Expr, place: &Expr) -> bool {
    let Some(place) = FieldPath::around(place) else { return false };
    places_in(code).into_iter().filter_map(FieldPath::around).any(|named| named.overlaps(&place))
}

/// Each variable that `code` names, with the fields that follow it.
pub fn places_in(code: &Expr) -> Vec<&Expr> {
    let mut places = Vec::new();
    search(code, |part| {
        let is_place = field_path(part).is_some();
        places.extend(is_place.then(|| bare(part)));
        !is_place
    });
    places
}

/// Takes the value that a receiver starts with, unless that is a variable, and leaves a name for it. [`bind`] gives the
/// name its value.
pub fn take_value(receiver: &mut Expr) -> Option<Expr> {
    match bare_mut(receiver) {
        Expr::Field(syn::ExprField { base, .. })
        | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: base, .. }) => take_value(base),
        root if variable(root).is_some() => None,
        root => Some(std::mem::replace(root, template!(start_of(root), [] => __receiver))),
    }
}

/// Whether this receiver starts with the name that [`take_value`] has left.
pub fn is_bound(receiver: &Expr) -> bool {
    matches!(place_root(receiver), Expr::Path(it) if it.path.is_ident("__receiver"))
}

pub fn bind(value: Expr, call: Expr) -> Expr {
    template!(start_of(&value), [value, call] => (match (_0) { mut __receiver => _1 }))
}

/// What goes before the arguments if the method's receiver is found only after them. It refuses a `Deref` of the user's,
/// and, if the receiver `waits` as a place, an argument that changes it.
pub fn found_late(receiver: &Expr, waits: bool) -> Expr {
    let (span, runtime) = (start_of(receiver), runtime(start_of(receiver)));
    let check = never_run(template!(span, [receiver.clone(), receiver.clone()] => {
        #runtime::late_operand(&_0).receiver();
        #runtime::late_operand(&&_1).receiver()
    }));
    if waits { template!(span, [check, receiver.clone()] => (_0, &_1)) } else { check }
}

/// Chooses between two copies of a call. `moving` has the mark [`DEFERRED`].
pub fn either(moving: Expr, borrowing: Expr) -> Expr {
    let (span, runtime) = (start_of(&moving), runtime(start_of(&moving)));
    template!(span, [moving, borrowing] => (match #runtime::Deferred::NEW {
        __call => if __call.owns_receiver() { _0 } else { _1 },
    }))
}

/// The first form above, for a call that has been given its context. The first `held` arguments go in temporaries.
pub fn defer(mut call: Expr, held: usize) -> Expr {
    let (span, runtime) = (start_of(&call), runtime(start_of(&call)));
    let Expr::MethodCall(method) = &mut call else { unreachable!("only a method has a receiver") };
    let names: Vec<Ident> =
        (0..method.args.len()).map(|at| format_ident!("argument{at}", span = Span::mixed_site())).collect();
    let mut values = Vec::new();
    for (at, (argument, name)) in method.args.iter_mut().zip(&names).enumerate() {
        if at < held && !matches!(bare(argument), Expr::Reference(_)) {
            values.push(template!(span, [take(argument)] => &mut #runtime::Held::new(_0)));
            *argument = template!(span, [] => #runtime::Held::take(#name));
        } else {
            values.push(std::mem::replace(argument, Expr::Verbatim(quote!(#name))));
        }
    }
    let holes = (1..=values.len()).map(|at| format_ident!("_{at}"));
    let tokens = quote_spanned!(generated(span)=> __call.hold(|(#(#names,)*)| _0).with((#(#holes,)*)));
    fill(tokens, std::iter::once(call).chain(values).map(|piece| Some(Piece::from(piece))).collect())
}
