//! `#[cps(callbacks)]`, which has a function's shifting variant written out for callers that are out of sight.

use super::{Function, OwnerKind};
use crate::mode::Mode;
use crate::syntax::closures::closure_inputs;
use crate::syntax::{declares_static, generated, refusal};
use quote::quote;
use syn::Expr;

/// Refuses `callbacks` on a function that can have no such variant.
pub fn check(function: &Function, body: Option<&Expr>) -> syn::Result<()> {
    let Some(word) = &function.options.callbacks else { return Ok(()) };
    let (name, takes_closures) =
        (&function.signature.ident, closure_inputs(&function.signature).iter().any(Option::is_some));
    let (problem, help) = if function.options.has_more_than_multi() {
        (
            "`callbacks` goes with no argument but `multi`".to_owned(),
            "a closure that is given from out of sight works with any answer type, and stays on its thread",
        )
    } else if !takes_closures && function.is_annotated {
        (
            format!("`{name}` takes no closure"),
            "write the parameter as `impl FnMut(…)`, `&mut dyn FnMut(…)` or the like, not as an alias",
        )
    } else if takes_closures && body.is_some_and(|body| declares_static(quote!(#body))) {
        (
            format!("`{name}` declares a `static`, and its copy for callbacks that shift would have another"),
            "move the `static` out of the function",
        )
    } else {
        return Ok(());
    };
    Err(refusal(word.span(), problem, help))
}

/// Gives a variant the signature that callers out of sight expect, if it is for them.
pub fn export(variant: &mut Function, has_body: bool) {
    if !variant.is_exported_variant() {
        return;
    }
    variant.options.mode = variant.options.mode.join(Mode::ONCE);
    // The variant is generic, and must not keep its trait from being made into an object.
    if variant.owner.kind == OwnerKind::Trait || !has_body {
        let span = generated(variant.signature.ident.span());
        let bounds = &mut variant.signature.generics.make_where_clause().predicates;
        bounds.push(syn::parse_quote_spanned!(span=> Self: ::core::marker::Sized));
    }
}
