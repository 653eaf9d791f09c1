//! Traits that are used as `dyn Trait`, and have a multi-shot method that takes `&mut self`.
//!
//! Such a method is given a loan of its receiver, and a `Loan<Self>` in its signature would keep the trait from being
//! made into an object. So the loan is of `dyn Trait` instead. The trait gets `Any` as a supertrait, with which an impl
//! gets back from there to `Self`.

use super::Program;
use crate::collect::Function;
use crate::syntax::{mentions, name_of};
use syn::Type;

impl Program {
    /// The `dyn Trait` that a method's receiver is lent as, if it is such a method.
    pub fn object_type(&self, method: &Function) -> Option<Type> {
        let (name, path) = method.owner.trait_name.as_ref().zip(method.owner.trait_path.as_ref())?;
        let is_lent = matches!(&*method.signature.receiver()?.ty, Type::Reference(it) if it.mutability.is_some());
        let is_object =
            self.index.traits.contains_key(name) && self.index.objects.iter().any(|it| self.extends(it, name, 0));
        let mut versions = self.other_versions(method.id).into_iter().chain([method.id]);
        let is_exempt = versions.any(|it| mentions(&self.functions[it].signature.generics.where_clause, "Sized"));
        (is_lent && is_object && !is_exempt && self.effects[method.id.region()].mode.clones)
            .then(|| syn::parse_quote!((dyn #path + 'static)))
    }

    /// Whether a trait, or one that it extends, has such a method.
    pub fn lends_objects(&self, name: &syn::Ident) -> bool {
        let is_inherited =
            |method: &&Function| method.owner.trait_name.as_ref().is_some_and(|it| self.extends(&name_of(name), it, 0));
        self.functions.values().filter(is_inherited).any(|method| self.object_type(method).is_some())
    }
}
