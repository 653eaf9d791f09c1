//! Declares the variables that a pattern binds, each with its part of the matched value's type.

use super::origins::Origin;
use super::{Resolver, Variable};
use crate::syntax::marks::Mark;
use crate::syntax::{is_capitalised, last_name, name_of};
use crate::ty::Ty;
use syn::{Expr, Member, Pat, Type};

impl Resolver<'_> {
    /// Declares the variables of a pattern that is matched against `value`.
    pub(super) fn bind_to(&mut self, pattern: &mut Pat, value: &Expr) {
        self.bind(pattern, &self.type_of(value), &self.origins().of_place(value), self.scope.len());
    }

    /// Declares the variables of a pattern that cannot fail, as in a `let`. There even a capitalised name is a
    /// variable.
    pub(super) fn bind_whole(&mut self, pattern: &mut Pat, ty: Ty, made_from: &[Origin]) {
        match pattern {
            Pat::Type(typed) => self.bind_typed(&mut typed.pat, &typed.ty, made_from),
            Pat::Ident(binding) if !self.program.index.types.contains_key(&name_of(&binding.ident)) => {
                self.bind_name(binding, ty, made_from, self.scope.len());
            }
            _ => self.bind(pattern, &ty, made_from, self.scope.len()),
        }
    }

    pub(super) fn bind_typed(&mut self, pattern: &mut Pat, ty: &Type, made_from: &[Origin]) {
        self.bind_whole(pattern, self.program.read_type(ty, &self.function), made_from);
        if let Pat::Ident(binding) = pattern
            && let Some(id) = Mark::Variable.get(&binding.attrs).filter(|_| binding.by_ref.is_none())
        {
            self.program.variables[id].annotation = Some(ty.clone());
        }
    }

    /// Declares one name. `start` is where the whole pattern's names begin in the scope, since the two `x` of `A(x) |
    /// B(x)` are one variable.
    fn bind_name(&mut self, binding: &mut syn::PatIdent, ty: Ty, made_from: &[Origin], start: usize) {
        let id =
            self.scope[start..].iter().copied().find(|&id| self.is_named(id, &binding.ident)).unwrap_or_else(|| {
                let (ty, is_mutable) = match (binding.by_ref, binding.mutability) {
                    (Some(_), Some(_)) => (Ty::Mutable(Box::new(ty.clone())), false),
                    (Some(_), None) => (Ty::Shared(Box::new(ty.clone())), false),
                    (None, mutability) => (ty.clone(), mutability.is_some()),
                };
                self.declare(Variable {
                    is_mutable,
                    made_from: made_from.to_vec(),
                    ..Variable::new(binding.ident.clone(), ty)
                })
            });
        Mark::Variable.set(&mut binding.attrs, id);
        if let Some((_, inner)) = &mut binding.subpat {
            self.bind(inner, &ty, made_from, start);
        }
    }

    pub(super) fn bind(&mut self, pattern: &mut Pat, ty: &Ty, made_from: &[Origin], start: usize) {
        let field = |this: &Self, constructor: Option<&syn::Path>, member: Member| match constructor
            .map(last_name)
            .as_deref()
        {
            Some("Some" | "Ok") => ty.payload(),
            _ => ty.part(this.program.field_type(ty, constructor, &member, &this.function)),
        };
        let positional = |this: &Self, constructor, parts: &syn::punctuated::Punctuated<Pat, _>| -> Vec<Ty> {
            let known = parts.iter().take_while(|part| !matches!(part, Pat::Rest(_))).count();
            (0..parts.len())
                .map(|at| if at < known { field(this, constructor, at.into()) } else { Ty::Unknown })
                .collect()
        };
        let parts: Vec<(Ty, &mut Pat)> = match pattern {
            Pat::Ident(binding) => {
                let is_plain = binding.by_ref.is_none() && binding.mutability.is_none() && binding.subpat.is_none();
                if !(is_plain && is_capitalised(&name_of(&binding.ident))) {
                    self.bind_name(binding, ty.clone(), made_from, start);
                }
                return;
            }
            Pat::Type(typed) => return self.bind_typed(&mut typed.pat, &typed.ty, made_from),
            Pat::Paren(inner) => vec![(ty.clone(), &mut inner.pat)],
            Pat::Or(or) => or.cases.iter_mut().map(|case| (ty.clone(), case)).collect(),
            Pat::Reference(inner) => vec![(ty.without_references().clone().like(), &mut inner.pat)],
            Pat::Tuple(tuple) => positional(self, None, &tuple.elems).into_iter().zip(&mut tuple.elems).collect(),
            Pat::TupleStruct(it) => {
                positional(self, Some(&it.path), &it.elems).into_iter().zip(&mut it.elems).collect()
            }
            Pat::Struct(it) => it
                .fields
                .iter_mut()
                .map(|part| (field(self, Some(&it.path), part.member.clone()), &mut *part.pat))
                .collect(),
            Pat::Slice(slice) => {
                let is_rest = |part: &Pat| matches!(part, Pat::Ident(binding) if binding.subpat.is_some());
                slice
                    .elems
                    .iter_mut()
                    .map(|part| (if is_rest(part) { Ty::Unknown } else { ty.content() }, part))
                    .collect()
            }
            _ => return,
        };
        for (ty, part) in parts {
            self.bind(part, &ty, made_from, start);
        }
    }
}
