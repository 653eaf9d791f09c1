//! Carries a written type from one function to another, as when a callee's answer type goes in its caller's signature.

use super::{Function, Items};
use crate::answers::outer_lifetime;
use crate::ids::FunctionId;
use crate::syntax::mentions;
use syn::visit_mut::{self, VisitMut};
use syn::{Lifetime, Type};

impl Items {
    /// A type that is written in `from`, as it can be written in `to`. A lifetime that `to` lacks becomes the
    /// continuation's. Gives `None` for a type that cannot be written there, such as one with a `_` or with a type
    /// parameter of `from` alone.
    pub fn transplant(&self, ty: &Type, from: FunctionId, to: FunctionId) -> Option<Type> {
        let mut ty = ty.clone();
        let mut transplanter =
            Transplanter { items: self, from: &self.functions[from], to: &self.functions[to], is_spelled: true };
        transplanter.visit_type_mut(&mut ty);
        transplanter.is_spelled.then_some(ty)
    }
}

struct Transplanter<'a> {
    items: &'a Items,
    from: &'a Function,
    to: &'a Function,
    is_spelled: bool,
}

impl VisitMut for Transplanter<'_> {
    fn visit_type_bare_fn_mut(&mut self, _: &mut syn::TypeBareFn) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut syn::ParenthesizedGenericArguments) {}

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident != "static" && !self.to.has_generic(&lifetime.ident) {
            *lifetime = outer_lifetime();
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Infer(_) | Type::ImplTrait(_) | Type::Never(_) => self.is_spelled = false,
            Type::Reference(reference) => _ = reference.lifetime.get_or_insert_with(outer_lifetime),
            Type::Path(path) if path.path.is_ident("Self") && self.from.owner.self_type != self.to.owner.self_type => {
                match &self.from.owner.self_type {
                    Some(own) if !mentions(own, "Self") => {
                        *ty = own.clone();
                        return self.visit_type_mut(ty);
                    }
                    _ => self.is_spelled = false,
                }
            }
            Type::Path(path) => {
                let first = &path.path.segments[0].ident;
                self.is_spelled &= !self.from.has_generic(first) || self.to.has_generic(first);
                if !self.from.has_generic(first) {
                    self.items.index.repath(&mut path.path, self.from.scope, self.to.scope);
                }
                self.items.reveal_lifetimes(&mut path.path);
            }
            _ => {}
        }
        visit_mut::visit_type_mut(self, ty);
    }
}
