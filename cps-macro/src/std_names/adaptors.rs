//! The standard functions and methods that may be given a closure that shifts.
//!
//! `#[cps]` cannot rewrite the standard library, so those could not call such a closure. `desugar` writes out what each
//! of them does instead.

use crate::syntax::{bare, last_name};
use syn::{Expr, ExprCall};

/// The methods of `Option`, `Result` and the like. Each has its name, how many arguments it takes, and the marker in
/// the runtime's `owners` for the types that have it. A map's entry needs no marker, as the runtime's `Entry::occupied`
/// takes no other type.
pub const ADAPTORS: [(&str, usize, Option<&str>); 17] = [
    ("map", 1, Some("OptionOrResult")),
    ("and_then", 1, Some("OptionOrResult")),
    ("map_or", 2, Some("OptionOrResult")),
    ("map_or_else", 2, Some("OptionOrResult")),
    ("unwrap_or_else", 1, Some("OptionOrResult")),
    ("ok_or_else", 1, Some("Option")),
    ("or_else", 1, Some("OptionOrResult")),
    ("map_err", 1, Some("Result")),
    ("filter", 1, Some("Option")),
    ("inspect", 1, Some("OptionOrResult")),
    ("is_some_and", 1, Some("Option")),
    ("is_ok_and", 1, Some("Result")),
    ("is_err_and", 1, Some("Result")),
    ("is_none_or", 1, Some("Option")),
    ("then", 1, Some("Bool")),
    ("or_insert_with", 1, None),
    ("get_or_insert_with", 1, Some("Option")),
];

/// Methods of `Iterator`. Each has its name, how many arguments it takes, and whether the last is a closure.
pub type Links = [(&'static str, usize, bool)];

/// The methods that continue an iterator chain.
pub const STEPS: &Links = &[
    ("map", 1, true),
    ("filter", 1, true),
    ("filter_map", 1, true),
    ("flat_map", 1, true),
    ("inspect", 1, true),
    ("take_while", 1, true),
    ("skip_while", 1, true),
    ("map_while", 1, true),
    ("scan", 2, true),
    ("take", 1, false),
    ("skip", 1, false),
    ("zip", 1, false),
    ("enumerate", 0, false),
    ("flatten", 0, false),
    ("cloned", 0, false),
    ("copied", 0, false),
];

/// The methods that end one.
pub const ENDS: &Links = &[
    ("for_each", 1, true),
    ("try_for_each", 1, true),
    ("fold", 2, true),
    ("try_fold", 2, true),
    ("reduce", 1, true),
    ("any", 1, true),
    ("all", 1, true),
    ("find", 1, true),
    ("find_map", 1, true),
    ("position", 1, true),
    ("partition", 1, true),
    ("min_by_key", 1, true),
    ("max_by_key", 1, true),
    ("collect", 0, false),
    ("unzip", 0, false),
    ("sum", 0, false),
    ("product", 0, false),
    ("count", 0, false),
    ("next", 0, false),
    ("last", 0, false),
    ("min", 0, false),
    ("max", 0, false),
];

/// The ends that take `&mut self`.
pub const BORROWING: [&str; 8] = ["try_for_each", "try_fold", "any", "all", "find", "find_map", "position", "next"];

/// Whether a standard method of this name may be given a closure that shifts.
pub fn takes_closure(name: &str) -> bool {
    ADAPTORS.iter().any(|(adaptor, ..)| *adaptor == name) || link_takes_closure(name)
}

/// Whether this is a step or an end of an iterator chain that takes a closure.
pub fn link_takes_closure(name: &str) -> bool {
    STEPS.iter().chain(ENDS).any(|&(known, _, takes_closure)| known == name && takes_closure)
}

/// Whether this is `array::from_fn(…)`.
pub fn is_from_fn(call: &ExprCall) -> bool {
    let Expr::Path(path) = bare(&call.func) else { return false };
    call.args.len() == 1 && path.path.segments.iter().rev().take(2).map(|it| &it.ident).eq(["from_fn", "array"])
}

/// The name of the function, if this is `repeat_with(…)` or `from_fn(…)`, which make an iterator from a closure.
pub fn source_name(call: &ExprCall) -> Option<&'static str> {
    let Expr::Path(path) = bare(&call.func) else { return None };
    let name = ["repeat_with", "from_fn"].into_iter().find(|&name| last_name(&path.path) == name);
    name.filter(|_| call.args.len() == 1 && !is_from_fn(call))
}
