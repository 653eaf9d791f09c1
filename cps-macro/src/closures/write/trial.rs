//! Has `rustc` check that a borrow which a function returns from a loan goes nowhere else.
//!
//! Such a borrow has the lifetime of the parameter, which is the same in every branch. So a branch could also leave a `&mut`
//! to its own copy in a `Cell` from before the shift, where another branch would find it. The segment therefore gets a
//! *trial*: a copy that never runs, in which the borrow ends with the segment and the result is thrown away.
//!
//! The copy proves something only if `rustc` gives it the types of the real code, and so the same impls and coercions. For that
//! the result's type has to be written out, and the copy has all the later code that could decide the type of one of its locals.
//!
//! A cell that is part of the result passes the trial. The caller's rehearsal refuses that, in `lower/calls.rs`. A call that
//! passes its loan on has no rehearsal, so its result either cannot borrow from the loan, or is returned without a coercion.

use super::{Rest, Scope, Writer};
use crate::closures::plan::Home;
use crate::ids::VariableId;
use crate::program::Part;
use crate::syntax::start_of;
use crate::syntax::template::template;
use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, GenericArgument, Lifetime, Type, TypeParamBound};

/// How far a segment's trial has come.
#[derive(Clone, Copy, PartialEq)]
pub enum Trial {
    Due,
    /// The code that is being written is the copy.
    Running,
    Done,
}

impl Trial {
    /// In the copy, a type that names the parameter's lifetime stands for the shorter one.
    pub fn adapt(self, code: &mut impl Part) {
        if self == Self::Running {
            code.visit(&mut InferLifetimes);
        }
    }
}

impl<'a> Writer<'a> {
    /// The trial of the rest of a segment, if that needs one and has not had it.
    pub(super) fn trial(&mut self, rest: Rest<'a>, scope: &mut Scope) -> TokenStream {
        let is_due = scope.trial == Trial::Due && !self.is_past_trial;
        if !is_due || !scope.owned.iter().any(|&id| self.is_returned_from(id, rest)) {
            return TokenStream::new();
        }
        scope.trial = Trial::Done;
        let copy = self.rest(rest, Scope { trial: Trial::Running, ..scope.clone() });
        quote_spanned!(self.span=> if false { #copy };)
    }

    /// Ends a trial at a fork. If the code from there on names one of the copy's locals, it may decide that one's type, so
    /// it is copied too.
    pub(super) fn fork_in_trial(&mut self, rest: Rest<'a>, scope: Scope) -> TokenStream {
        let named = self.named_by(&self.uses_inside(|visit| rest.walk(visit)));
        let mut locals = scope.touched.iter().map(|(id, _)| id).chain(&scope.owned).chain(&scope.staying);
        let is_shared = |id: &VariableId| self.segment.given.contains(id) || self.plan.home(*id) == Some(Home::Loan);
        if !locals.any(|id| named.contains(id) && !is_shared(id)) {
            return self.end_trial();
        }
        let keyword = (!scope.target.uses_labels(self.plan)).then(|| quote_spanned!(self.span=> return));
        self.is_past_trial = true;
        let copy = self.rest(rest, Scope { trial: Trial::Done, ..scope });
        self.is_past_trial = false;
        quote_spanned!(self.span=> #keyword { #copy })
    }

    fn end_trial(&self) -> TokenStream {
        let runtime = self.runtime();
        quote_spanned!(self.span=> #runtime::diverge())
    }

    /// Stands for returning a value of this type, in a trial.
    pub(super) fn return_from_trial(&self, value: Expr, mut ty: Option<Type>) -> Expr {
        ty.iter_mut().for_each(|ty| InferLifetimes.visit_type_mut(ty));
        let (ty, end) = (ty.into_iter(), self.end_trial());
        template!(start_of(&value), [value] => { let _value #(: #ty)* = _0; #end })
    }
}

/// Leaves the free lifetimes of types to `rustc`.
struct InferLifetimes;

impl VisitMut for InferLifetimes {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime = None;
        self.visit_type_mut(&mut reference.elem);
    }

    fn visit_generic_argument_mut(&mut self, argument: &mut GenericArgument) {
        match argument {
            GenericArgument::Lifetime(lifetime) => infer(lifetime),
            _ => visit_mut::visit_generic_argument_mut(self, argument),
        }
    }

    fn visit_type_param_bound_mut(&mut self, bound: &mut TypeParamBound) {
        match bound {
            TypeParamBound::Lifetime(lifetime) => infer(lifetime),
            TypeParamBound::Trait(bound) if bound.lifetimes.is_none() => self.visit_trait_bound_mut(bound),
            _ => {}
        }
    }

    // In these, `'_` would mean any lifetime.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_expr_closure_mut(&mut self, _: &mut syn::ExprClosure) {}
    fn visit_type_bare_fn_mut(&mut self, _: &mut syn::TypeBareFn) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut syn::ParenthesizedGenericArguments) {}
}

fn infer(lifetime: &mut Lifetime) {
    *lifetime = Lifetime::new("'_", lifetime.span());
}
