//! The errors that the passes find.
//!
//! An error does not stop the macro. Its function is still written out, with the error in it, so that one mistake gives
//! one message and the function's callers give none.

use crate::ids::FunctionId;
use crate::syntax::refusal;
use proc_macro2::Span;
use std::collections::BTreeMap;

/// The first error of each function. Later ones often follow from it.
#[derive(Default)]
pub struct Errors(BTreeMap<FunctionId, syn::Error>);

impl Errors {
    pub fn add(&mut self, function: FunctionId, error: syn::Error) {
        self.0.entry(function).or_insert(error);
    }

    pub fn of(&self, function: FunctionId) -> Option<&syn::Error> {
        self.0.get(&function)
    }
}

/// The error for a shift in the arguments of the macro `name`.
pub fn under_macro(span: Span, name: &str) -> syn::Error {
    let problem = format!("this shifts inside the macro `{name}!`, which `#[cps]` cannot rewrite");
    refusal(span, problem, "compute the value in a `let` before the macro call")
}
