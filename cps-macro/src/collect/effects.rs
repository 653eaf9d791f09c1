//! Finds the methods of effects. An *effect* is a trait with `#[cps(effect)]`, and its methods are its *operations*.
//!
//! The trait and each `impl` may be under attributes that do not see each other, and still need the same signatures.
//! So an operation always shifts, and its signature follows from the attribute's arguments alone.

use super::{Items, Owner, OwnerKind};
use crate::syntax::options::Options;
use crate::syntax::refusal;

/// The error for an `effect` or a `shared` in the attribute of an item that cannot have it.
pub fn misplaced(options: &Options, owner: &Owner) -> Option<syn::Error> {
    match (&options.effect, &options.shared) {
        (Some(word), _) if owner.trait_name.is_none() => Some(refusal(
            word.span(),
            "`effect` goes on a trait, and on each `impl` of that trait",
            "code that only uses an effect takes a parameter such as `&mut impl Trait`, and has a plain `#[cps]`",
        )),
        (effect, Some(word)) if effect.is_none() || owner.kind != OwnerKind::Trait => Some(refusal(
            word.span(),
            "`shared` goes on an effect's trait alone",
            "write `#[cps(effect, shared)]` on the trait, and `#[cps(effect)]` on each `impl`",
        )),
        _ => None,
    }
}

/// An `impl` that has its effect's trait in sight needs no attribute.
pub fn extend_to_impls(items: &mut Items) {
    for id in items.functions.ids() {
        let declared = &items.functions[id];
        if declared.is_operation && declared.owner.kind == OwnerKind::Trait {
            let options = declared.options.clone();
            for version in items.other_versions(id) {
                let method = &mut items.functions[version];
                if !method.is_operation && method.owner.kind == OwnerKind::Impl {
                    (method.is_operation, method.options) = (true, options.clone());
                }
            }
        }
    }
}
