//! [`Items`]: what the annotated item declares. No later pass changes it.

use super::Index;
use crate::ids::{FunctionId, ScopeId, Table};
use crate::syntax::name_of;
use crate::syntax::options::Options;
use syn::{Attribute, GenericParam, Generics, Ident, Signature, Type};

#[derive(Clone, Default)]
pub struct Items {
    pub functions: Table<FunctionId, Function>,
    /// The names of the modules, functions, types and macros.
    pub index: Index,
    /// The traits that are effects, with the arguments of their attributes.
    pub effect_traits: Vec<(Ident, Options)>,
    /// The input is not an item but one `reset!` or `shifting!`, a *lone reset*. It is wrapped in a made-up function,
    /// and any name that it does not declare may be a variable from around it.
    pub is_lone_reset: bool,
}

/// A function without its body.
#[derive(Clone)]
pub struct Function {
    pub id: FunctionId,
    pub attributes: Vec<Attribute>,
    /// The attributes on it and around it that lie inside the annotated item, and so are expanded after `#[cps]`.
    pub unexpanded_attributes: Vec<Attribute>,
    pub signature: Signature,
    pub owner: Owner,
    /// The scope that it is declared in.
    pub scope: ScopeId,
    /// The scope of the items that are declared in its body.
    pub body_scope: ScopeId,
    /// The arguments of the nearest `#[cps(…)]`.
    pub options: Options,
    /// That attribute is on this very function.
    pub is_annotated: bool,
    /// It is a method of an effect. Its signature then follows from its `options` alone, whatever its body does.
    pub is_operation: bool,
    /// A function that takes closures has a copy, its *shifting variant*, for the calls that give it one that shifts.
    /// The copy is written out only if there is such a call, or if the attribute says `callbacks`.
    pub shifting_variant: Option<FunctionId>,
    pub is_shifting_variant: bool,
    /// A function that returns a `&mut` has a copy, its *route variant*, which returns the way to find that instead. It
    /// is for callers that keep the result across a multi-shot shift, and is written out only if there is one.
    pub route_variant: Option<FunctionId>,
    /// For a route variant, the original.
    pub route_of: Option<FunctionId>,
}

/// The `impl` or trait that a function is in.
#[derive(Clone, Default)]
pub struct Owner {
    pub kind: OwnerKind,
    pub generics: Generics,
    pub self_type: Option<Type>,
    /// The trait that is declared or implemented.
    pub trait_name: Option<String>,
    /// The same with its generic arguments.
    pub trait_path: Option<syn::Path>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum OwnerKind {
    /// It is a free function.
    #[default]
    None,
    /// The attribute is on the function alone, so the macro cannot see whether there is an owner.
    Unseen,
    Impl,
    Trait,
}

impl Function {
    /// Whether it is a shifting variant that code out of sight may call, so that it is always written out.
    pub fn is_exported_variant(&self) -> bool {
        self.is_shifting_variant && self.options.callbacks.is_some()
    }

    /// Whether it or its owner has a generic parameter of this name. For a lifetime, leave out the apostrophe.
    pub fn has_generic(&self, name: &Ident) -> bool {
        let mut parameters = self.signature.generics.params.iter().chain(&self.owner.generics.params);
        parameters.any(|parameter| match parameter {
            GenericParam::Lifetime(it) => it.lifetime.ident == *name,
            GenericParam::Type(it) => it.ident == *name,
            GenericParam::Const(it) => it.ident == *name,
        })
    }

    /// The names of its own type parameters, and then of its owner's.
    pub fn type_parameters(&self) -> impl Iterator<Item = &Ident> {
        self.signature.generics.type_params().chain(self.owner.generics.type_params()).map(|it| &it.ident)
    }
}

impl Items {
    /// The other functions that must have the same signature as this one: the declaration and the impls of a trait's
    /// method, and what `#[cfg]` chooses instead of it.
    pub fn other_versions(&self, id: FunctionId) -> Vec<FunctionId> {
        let function = &self.functions[id];
        if function.is_shifting_variant || function.route_of.is_some() {
            return function.route_of.into_iter().collect();
        }
        let name = name_of(&function.signature.ident);
        let mut versions = match function.owner.kind {
            OwnerKind::None => self.index.functions(function.scope, &[name]),
            _ => self.index.methods.get(&name).cloned().unwrap_or_default(),
        };
        versions.retain(|&version| {
            let (own, other) = (&function.owner, &self.functions[version].owner);
            version != id
                && own.trait_name == other.trait_name
                && (own.trait_name.is_some() || own.self_type == other.self_type)
        });
        versions
    }
}
