//! The types that standard methods return.

use super::{gives_primitive, is_arithmetic, is_in};
use crate::ty::Ty;

/// What `receiver.name::<turbofish>(…)` returns. `is_standard` tells whether a type seems to be the standard library's.
pub fn type_of_method(name: &str, receiver: Ty, turbofish: Option<Ty>, is_standard: impl Fn(&Ty) -> bool) -> Ty {
    match name {
        "collect" | "sum" | "product" => turbofish.unwrap_or_default(),
        "parse" => Ty::named("Result", turbofish),
        "to_string" => Ty::named("String", []),
        "clone" | "to_owned" | "to_vec" => match receiver.without_references() {
            owned if owned.is_plain_data() => owned.clone(),
            other => other.clone().like(),
        },
        "borrow" | "borrow_mut" => Ty::named("Ref", [receiver.target().clone()]),
        "enumerate" => Ty::named("_", [Ty::named("()", [Ty::Primitive, receiver.content()])]),
        // Any type may have these, and give guards rather than references.
        "iter_mut" | "values_mut" | "get_mut" | "first_mut" | "last_mut" => {
            Ty::named("_", [Ty::named("RefMut", [receiver.content()])])
        }
        "first" | "last" | "get" | "front" | "back" | "values" if receiver.is_collection() => {
            Ty::named("_", [Ty::Shared(Box::new(receiver.content()))])
        }
        "cloned" | "copied" if receiver != Ty::Unknown => {
            Ty::named("_", [receiver.content().without_references().clone()])
        }
        "chars" | "bytes" => Ty::named("_", [Ty::Primitive]),
        "rev" if matches!(&receiver, Ty::Named(name, _) if name == "..") => receiver,
        name if gives_primitive(name) && is_standard(&receiver) => Ty::Primitive,
        name if is_arithmetic(name) && *receiver.without_references() == Ty::Primitive => Ty::Primitive,
        name if gives_content(name) => receiver.content(),
        name if keeps_contents(name) && receiver != Ty::Unknown => Ty::named("_", [receiver.content()]),
        _ => Ty::Unknown,
    }
}

/// Whether a method gives its receiver's contents in another wrapping: an iterator over them, or an `Option` of one.
fn keeps_contents(name: &str) -> bool {
    let names = "iter iter_mut into_iter values values_mut into_values drain rev skip take step_by peekable chain \
        cycle cloned copied filter take_while skip_while by_ref as_ref as_mut as_deref as_deref_mut as_slice get get_mut \
        first first_mut last last_mut front back front_mut back_mut pop pop_front pop_back next next_back peek nth find \
        lock try_lock upgrade ok ok_or ok_or_else map_err";
    is_in(names, name)
}

/// Whether a method gives one of its receiver's contents.
fn gives_content(name: &str) -> bool {
    is_in("unwrap expect unwrap_or unwrap_or_else unwrap_or_default swap_remove", name)
}
