//! Reads a written type as a [`Ty`], following the aliases, structs and enums that are in sight.

use super::{Function, Items, OwnerKind, TypeInfo, trait_names};
use crate::std_names::{self, is_standard_crate};
use crate::syntax::{bare_type, is_capitalised, last_name, mentions, name_of, type_arguments};
use crate::ty::Ty;
use syn::{Expr, FnArg, Member, Path, ReturnType, Type, WherePredicate};

/// How deep aliases and fields are followed. This ends their cycles.
const DEEPEST: usize = 6;

/// The types that a declaration's names stand for.
type Bindings = Vec<(String, Ty)>;

impl Items {
    /// Whether a value of this type could hold a borrow.
    pub fn may_borrow(&self, ty: &Ty) -> bool {
        match ty {
            Ty::Named(name, contents) => match self.index.types.get(name) {
                Some(info) => !info.generics.params.is_empty(),
                None if std_names::is_container(name) || name == "()" || name == ".." => {
                    name != "String" && contents.is_empty() || contents.iter().any(|content| self.may_borrow(content))
                }
                None => true,
            },
            _ => *ty != Ty::Primitive,
        }
    }

    /// Whether this seems to be a type of the standard library's, whose methods are what their names say.
    pub fn is_standard(&self, ty: &Ty) -> bool {
        match ty.target() {
            Ty::Named(name, _) if self.index.is_users_type(name) => false,
            Ty::Named(name, _) => std_names::is_container(name) || ["str", "_", ".."].contains(&name.as_str()),
            other => other.is_primitive(),
        }
    }

    /// Whether no program could notice when a value of this type is dropped: it is a reference, or seems to be plain
    /// data. Code that counts on the second has `rustc` check it.
    pub fn seems_to_drop_unseen(&self, ty: &Ty) -> bool {
        match ty {
            Ty::Named(name, parts) => {
                let is_checkable = !self.index.is_users_type(name) && parts.len() <= 4;
                is_checkable && ty.is_plain_data() && parts.iter().all(|part| self.seems_to_drop_unseen(part))
            }
            _ => ty.has_no_drop(),
        }
    }

    /// Reads a type that is written in `function`.
    pub fn read_type(&self, ty: &Type, function: &Function) -> Ty {
        self.read(ty, &self.bindings(function), 0)
    }

    /// What `Self` is in a function.
    pub fn self_type(&self, function: &Function) -> Ty {
        self.bindings(function).pop().map(|(_, ty)| ty).unwrap_or_default()
    }

    /// What a function's type parameters stand for, and last what `Self` does.
    fn bindings(&self, function: &Function) -> Bindings {
        let owner = &function.owner;
        let mut bindings = Bindings::new();
        let all = [&owner.generics, &function.signature.generics];
        for parameter in all.iter().flat_map(|generics| generics.type_params()) {
            let mut traits = trait_names(&parameter.bounds);
            for predicate in
                all.iter().flat_map(|generics| &generics.where_clause).flat_map(|clause| &clause.predicates)
            {
                if let WherePredicate::Type(bound) = predicate
                    && matches!(&bound.bounded_ty, Type::Path(path) if path.path.is_ident(&parameter.ident))
                {
                    traits.extend(trait_names(&bound.bounds));
                }
            }
            bindings.push((name_of(&parameter.ident), Ty::Bounded(traits)));
        }
        let this = match (&owner.self_type, owner.kind) {
            (Some(ty), _) => self.read(ty, &bindings, 0),
            (_, OwnerKind::Trait) => Ty::Bounded(owner.trait_name.iter().cloned().collect()),
            (_, OwnerKind::Unseen) => Ty::named("Self", []),
            _ => Ty::Unknown,
        };
        bindings.push(("Self".to_owned(), this));
        bindings
    }

    fn read(&self, ty: &Type, bindings: &Bindings, depth: usize) -> Ty {
        let read = |ty| self.read(ty, bindings, depth);
        match bare_type(ty) {
            Type::Reference(to) if to.mutability.is_some() => Ty::Mutable(Box::new(read(&to.elem))),
            Type::Reference(to) => Ty::Shared(Box::new(read(&to.elem))),
            Type::Slice(slice) => Ty::named("[]", [read(&slice.elem)]),
            Type::Array(array) => Ty::named("[]", [read(&array.elem)]),
            Type::Tuple(tuple) if tuple.elems.is_empty() => Ty::Primitive,
            Type::Tuple(tuple) => Ty::named("()", tuple.elems.iter().map(read)),
            Type::BareFn(_) => Ty::function(),
            Type::Never(_) => Ty::Never,
            Type::TraitObject(object) => Ty::Bounded(trait_names(&object.bounds)),
            Type::ImplTrait(opaque) => Ty::Bounded(trait_names(&opaque.bounds)),
            Type::Path(path) if path.qself.is_none() => {
                let first = name_of(&path.path.segments[0].ident);
                if let Some((_, bound)) = bindings.iter().rfind(|(name, _)| *name == first) {
                    return if path.path.segments.len() == 1 { bound.clone() } else { Ty::Unknown };
                }
                let (name, arguments) =
                    (last_name(&path.path), type_arguments(&path.path).map(read).collect::<Vec<_>>());
                let is_odd_number = std_names::is_primitive(&name) && first != name && !is_standard_crate(&first);
                if is_odd_number || self.is_namesake(&path.path) {
                    return Ty::Named(format!("{first}::{name}"), arguments);
                }
                match self.index.types.get(&name).filter(|_| path.path.segments.len() == 1 && depth < DEEPEST) {
                    Some(info @ TypeInfo { alias: Some(alias), .. }) => {
                        self.read(alias, &applied(info, &arguments), depth + 1)
                    }
                    None if std_names::is_primitive(&name) && !self.index.is_users_type(&name) => Ty::Primitive,
                    _ => Ty::Named(name, arguments),
                }
            }
            _ => Ty::Unknown,
        }
    }

    /// Whether a path such as `net::Stream` leads out of sight, although a `Stream` or its `impl` is in sight.
    fn is_namesake(&self, path: &Path) -> bool {
        let name = last_name(path);
        let is_its_impl = |Function { owner, .. }: &Function| {
            owner.trait_name.is_none()
                && matches!(&owner.self_type, Some(Type::Path(own)) if own.path.segments.len() == 1 && last_name(&own.path) == name)
        };
        path.segments.len() > 1
            && !self.index.may_lead_into_sight(&name_of(&path.segments[0].ident))
            && (self.index.types.contains_key(&name) || self.functions.values().any(is_its_impl))
    }

    /// The name and the declaration of the type in sight that `path` constructs, and the fields of that variant.
    pub fn constructor(&self, path: &Path, function: &Function) -> Option<(String, &TypeInfo, &syn::Fields)> {
        let own = |name: String| match self.self_type(function) {
            Ty::Named(own, _) if name == "Self" => own,
            _ => name,
        };
        let mut names = path.segments.iter().rev().map(|segment| name_of(&segment.ident));
        let variant = own(names.next().filter(|name| is_capitalised(name))?);
        let owner = names.next().filter(|name| is_capitalised(name)).map(own);
        if owner.is_none() && ["Some", "None", "Ok", "Err"].contains(&variant.as_str()) {
            return None;
        }
        let mut found = self.index.types.iter().filter_map(|(name, info)| {
            let (_, fields) = info.variants.iter().find(|(name, _)| *name == variant)?;
            owner.as_ref().is_none_or(|owner| owner == name).then_some((name.clone(), info, fields))
        });
        // A bare name that several enums have is a struct's, or in doubt.
        match (found.next(), found.next()) {
            (only, None) => only,
            _ => {
                self.index.types.get(&variant).and_then(|info| Some((variant.clone(), info, &info.variants.first()?.1)))
            }
        }
    }

    /// The type of a field of a value of type `ty`. `constructor` is the variant's path, if a pattern names it.
    pub fn field_type(&self, ty: &Ty, constructor: Option<&Path>, member: &Member, function: &Function) -> Ty {
        let arguments = match ty.target() {
            Ty::Named(_, arguments) => arguments.as_slice(),
            _ => &[],
        };
        let declaration = match (constructor, ty.target(), member) {
            (Some(path), ..) => self.constructor(path, function),
            (None, Ty::Named(name, _), Member::Unnamed(at)) if name == "()" => {
                return arguments.get(at.index as usize).cloned().unwrap_or_default();
            }
            (None, Ty::Named(name, _), _) => {
                self.index.types.get(name).and_then(|info| Some((name.clone(), info, &info.variants.first()?.1)))
            }
            _ => None,
        };
        let field = declaration.and_then(|(name, info, fields)| {
            let (_, field) = fields.members().zip(fields).find(|(candidate, _)| candidate == member)?;
            let mut bindings = applied(info, arguments);
            bindings.push(("Self".to_owned(), Ty::Named(name, arguments.to_vec())));
            Some(self.read(&field.ty, &bindings, 0))
        });
        field.unwrap_or_default()
    }

    /// What a call of `callee` returns. `type_of` is asked about the arguments that stand for its type parameters.
    pub fn type_returned<'a>(
        &self,
        callee: &Function,
        arguments: impl Iterator<Item = &'a Expr>,
        type_of: impl Fn(&Expr) -> Ty,
    ) -> Ty {
        let ReturnType::Type(_, output) = &callee.signature.output else { return Ty::Primitive };
        let mut bindings = self.bindings(callee);
        // The caller chooses what the callee's type parameters are, and an argument may show it.
        for parameter in callee.signature.generics.type_params() {
            bindings.push((name_of(&parameter.ident), Ty::Unknown));
        }
        for (input, argument) in callee.signature.inputs.iter().zip(arguments) {
            if let FnArg::Typed(input) = input
                && let Type::Path(path) = &*input.ty
                && callee.signature.generics.type_params().any(|parameter| path.path.is_ident(&parameter.ident))
            {
                bindings.push((last_name(&path.path), type_of(argument)));
            }
        }
        self.read(output, &bindings, 0)
    }

    /// Whether a value of this type evidently has a `Tag` in it.
    pub fn holds_tag(&self, ty: &Ty) -> bool {
        let Ty::Named(name, contents) = ty.without_references() else { return false };
        match self.index.types.get(name) {
            Some(info) => info.variants.iter().any(|(_, fields)| mentions(fields, "Tag")),
            None => name == "Tag" || contents.iter().any(|content| self.holds_tag(content)),
        }
    }
}

/// What a type's parameters stand for, when it is given these arguments.
fn applied(info: &TypeInfo, arguments: &[Ty]) -> Bindings {
    let arguments = arguments.iter().cloned().chain(std::iter::repeat(Ty::Unknown));
    info.generics.type_params().map(|parameter| name_of(&parameter.ident)).zip(arguments).collect()
}
