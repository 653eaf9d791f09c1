//! The errors for shifts that no `reset!` can reach, because code that is not rewritten lies between.

use super::Shifts;
use crate::collect::{Function, Items, Root};
use crate::errors::Errors;
use crate::ids::{RegionId, SiteId};
use crate::resolve::{RegionKind, Resolved, SiteKind};
use crate::std_names;
use crate::syntax::{fragments, last_name, operators, refusal};
use proc_macro2::{Span, TokenStream};
use std::collections::VecDeque;
use syn::{Item, ItemImpl};

/// The error of an operator that no attribute or `reset!` has rewritten.
pub fn no_reset(name: &str, input: TokenStream) -> syn::Error {
    let arguments = fragments::expressions(input);
    match arguments.map(|arguments| operators::arguments(name, arguments)) {
        Err(error) => error,
        Ok(None) => {
            let help = format!("write {}", operators::usage(name));
            refusal(Span::call_site(), format!("`{name}!` does not take these arguments"), &help)
        }
        Ok(Some(_)) => {
            let help = "wrap the expression in `reset!(…)`, or move it to a `#[cps]` function and call that inside one";
            refusal(Span::call_site(), format!("this `{name}!` has no enclosing `reset!`"), help)
        }
    }
}

/// The error for `#[cps]` on a trait, or an impl of one, in which it finds nothing to rewrite.
///
/// Its author expects the methods to shift, because other versions of them do. But those are out of sight, so these
/// would keep their signatures, and `rustc` would only say that the numbers of parameters differ.
pub fn nothing_to_rewrite(root: &Root, items: &Items, shifts: &Shifts, errors: &Errors) -> Option<syn::Error> {
    let Root::Item(item) = root else { return None };
    let (place, help) = match &**item {
        Item::Trait(declaration) => (
            format!("`{}`", declaration.ident),
            "put `#[cps(B)]`, with the answer type for `B`, on each method that shifts: here, and in each `impl`",
        ),
        // The methods of a standard trait never shift, so its impls cannot disagree with it.
        Item::Impl(ItemImpl { trait_: Some((_, path, _)), .. }) if !std_names::is_standard_trait(&last_name(path)) => (
            format!("this `impl` of `{}`", last_name(path)),
            "if a method has `#[cps(…)]` in the trait, put the same on it here; if none has, remove this attribute",
        ),
        _ => return None,
    };
    let is_idle = |function| !shifts.needs_rewriting(function) && errors.of(function).is_none();
    let problem = format!("`#[cps]` does nothing here, as no method of {place} has a shift in sight");
    (items.functions.ids().len() > 0 && items.functions.ids().all(is_idle))
        .then(|| refusal(Span::call_site(), problem, help))
}

/// The error of a region that shifts although it may not, if this is one.
pub fn of_region(program: &Resolved, shifts: &Shifts, id: RegionId) -> Option<syn::Error> {
    let region = &program.regions[id];
    let first = *region.sites.iter().find(|&&site| shifts[site])?;
    let (problem, help) = match region.kind {
        RegionKind::PlainClosure => (
            "this shifts inside a closure or block that is run by code that is not rewritten".to_owned(),
            "use a loop instead of the closure, or put a `reset!` inside it",
        ),
        RegionKind::Thunk => (
            "this shifts, and a `before`, an `after` or a clean-up may not".to_owned(),
            "move it into the body, or put a `reset!` around it",
        ),
        _ => {
            let function = program.as_function(id)?;
            let (name, why) = (&function.signature.ident, why_signature_is_fixed(program, function)?);
            (format!("`{name}` shifts, but {why}"), "wrap this in `reset!(…)`")
        }
    };
    Some(refusal(program.sites[first].span, problem + &chain(program, shifts, first), help))
}

/// Why a function cannot be given the hidden parameter that shifting takes, if it cannot.
pub fn why_signature_is_fixed(items: &Items, function: &Function) -> Option<&'static str> {
    let (signature, owner) = (&function.signature, &function.owner);
    let is_test = function.attributes.iter().any(|attribute| last_name(attribute.path()) == "test");
    let is_main = signature.ident == "main" && owner.self_type.is_none() && signature.inputs.is_empty();
    let is_standard = |name: &String| std_names::is_standard_trait(name) && !items.index.traits.contains_key(name);
    if is_test || is_main {
        Some("nothing calls it under a `reset!`")
    } else if owner.trait_name.as_ref().is_some_and(is_standard) {
        Some("its trait is called by plain code, which has no `reset!`")
    } else if signature.asyncness.is_some() || signature.constness.is_some() || signature.abi.is_some() {
        Some("an `async`, `const` or `extern` function cannot be called under a `reset!`")
    } else {
        None
    }
}

/// A function calls its closures with its caller's context, so they cannot stop at a `reset!` in that function.
pub fn of_delimited_closure(program: &Resolved, call: SiteId, closure: SiteId) -> Option<syn::Error> {
    let Resolved { sites, regions, .. } = program;
    let variant = program.as_function(*sites[call].callees.first()?)?.shifting_variant?;
    let mut resets = regions.values().filter(|region| region.function == variant && region.kind == RegionKind::Reset);
    let calls_closure = resets.any(|reset| reset.sites.iter().any(|&site| sites[site].kind == SiteKind::Parameter));
    calls_closure.then(|| {
        let problem = "this closure shifts, and the function that is given it calls it under a `reset!` of its own";
        refusal(sites[closure].span, problem, "pass `shifting!(|| …)`, and take an `impl ShiftingFnOnce`")
    })
}

/// The shortest chain of calls from a site down to a shift, as a line of an error.
fn chain(program: &Resolved, shifts: &Shifts, start: SiteId) -> String {
    let mut paths = VecDeque::from([(start, Vec::new())]);
    let mut seen = program.regions.map(|_| false);
    while let Some((site, path)) = paths.pop_front() {
        let site = &program.sites[site];
        if matches!(site.kind, SiteKind::Shift | SiteKind::Operator | SiteKind::Marked) {
            return if path.is_empty() {
                String::new()
            } else {
                format!("\nnote: it calls {}, which shifts", path.join(", which calls "))
            };
        }
        for &callee in site.callees.iter().filter(|&&callee| !std::mem::replace(&mut seen[callee], true)) {
            let name = program.as_function(callee).map(|function| format!("`{}`", function.signature.ident));
            let path: Vec<String> = path.iter().cloned().chain(name).collect();
            let shifting = program.regions[callee].sites.iter().filter(|&&site| shifts[site]);
            paths.extend(shifting.map(|&site| (site, path.clone())));
        }
    }
    String::new()
}
