//! Has `rustc` check that a borrow which a function returns from a loan goes nowhere else.
//!
//! A segment that may return one runs in the runtime's `returning`, whose *proof* gives the loan a lifetime that only this
//! segment knows. So no variable from before the shift can hold the borrow. The proof then gives the result the lifetime that
//! the signature promises.
//!
//! A cell that is part of the result passes this check. The caller's rehearsal refuses that, in `lower/calls.rs`. A call that
//! passes its loan on has no rehearsal, so its result either cannot borrow from the loan, or is returned without a coercion.

use super::variables::Open;
use super::{Rest, Scope, Writer};
use crate::emit;
use crate::ids::VariableId;
use crate::program::Part;
use crate::syntax::start_of;
use crate::syntax::template::template;
use crate::syntax::types::RenameLifetime;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use std::collections::BTreeSet;
use syn::visit_mut::VisitMut;
use syn::{Expr, Ident, Lifetime, Type};

/// What a body gives.
#[derive(Default)]
pub struct Output {
    /// The type of a function's result, unless that has an `impl Trait`.
    pub ty: Option<Type>,
    /// The name and the lifetime of each loan that it may borrow from.
    pub loans: Vec<(Ident, Lifetime)>,
}

/// The lifetimes of some loans. Each has a proof of its own.
pub type Proofs = BTreeSet<Lifetime>;

impl<'a> Writer<'a> {
    /// Notes the variable that stands for a loan.
    pub(super) fn note_loan(&mut self, id: VariableId, loan: &Ident) {
        let Some((_, lifetime)) = self.output.loans.iter().find(|(name, _)| name == loan) else { return };
        self.returned_loans.insert(id, lifetime.clone());
        // `rustc` says that the proof escapes, so it is named after the parameter.
        let name = self.name_for(id, "borrow");
        self.proof_names.entry(lifetime.clone()).or_insert(name);
    }

    fn lifetime_of(&self, loan: VariableId) -> Lifetime {
        self.returned_loans[&loan].clone()
    }

    fn proof(&self, lifetime: &Lifetime) -> Ident {
        self.proof_names[lifetime].clone()
    }

    /// The proof of a lifetime, which the segment then has to be given.
    fn needed_proof(&mut self, lifetime: Lifetime) -> Ident {
        let proof = self.proof(&lifetime);
        self.segment.proofs.insert(lifetime);
        proof
    }

    /// The list that takes proofs into a parked segment, both as a value and as a pattern.
    pub(super) fn proof_list(&self, proofs: &Proofs) -> TokenStream {
        emit::list(self.span, proofs.iter().map(|it| self.proof(it)).map(|name| Some(quote!(#name))).collect())
    }

    /// Puts `returning` around a segment for each proof that it needs.
    pub(super) fn with_proofs(&mut self, proofs: &Proofs, step: TokenStream) -> TokenStream {
        proofs.iter().fold(step, |step, lifetime| {
            let (module, proof) = (self.combinators(self.span), self.proof(lifetime));
            quote_spanned!(self.span=> #module::returning(cx, |#proof, cx| { #step }))
        })
    }

    /// A loan with the segment's own lifetime.
    pub(super) fn loan_to_leak(&mut self, id: VariableId, loan: &Ident) -> TokenStream {
        let proof = self.needed_proof(self.lifetime_of(id));
        quote_spanned!(loan.span()=> #proof.loan(#loan))
    }

    /// The function's result, if loans have been leaked for it.
    pub(super) fn leaked_result(&mut self, mut value: Expr, scope: &Scope) -> Expr {
        let mut lifetimes: Proofs = scope.leaked().map(|id| self.lifetime_of(id)).collect();
        let (span, runtime, open) = (start_of(&value), self.runtime(), Lifetime::new("'cps_returned", self.span));
        while let Some(lifetime) = lifetimes.pop_first() {
            let mut ty: Type = self.output.ty.clone().expect("an opaque result leaks no loan");
            RenameLifetime { from: &lifetime, to: &open }.visit_type_mut(&mut ty);
            InferLifetimes(&lifetimes).visit_type_mut(&mut ty);
            let proof = self.needed_proof(lifetime);
            value =
                template!(span, [value] => #proof.result::<dyn for<#open> #runtime::Borrowing<#open, Type = #ty>>(_0));
        }
        value
    }

    /// In a segment that leaks a loan, a type that names the loan's lifetime stands for the segment's own.
    pub(super) fn infer_leaked_lifetimes(&self, code: &mut impl Part, rest: Rest<'a>, scope: &Scope) {
        let is_leaked =
            |id: &&VariableId| scope.open.get(id) == Some(&Open::Leaked) || self.is_returned_from(**id, rest);
        let lifetimes: Proofs = scope.owned.iter().filter(is_leaked).map(|&id| self.lifetime_of(id)).collect();
        if !lifetimes.is_empty() {
            code.visit(&mut InferLifetimes(&lifetimes));
        }
    }
}

/// Leaves these lifetimes to `rustc`.
struct InferLifetimes<'a>(&'a Proofs);

impl VisitMut for InferLifetimes<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if self.0.contains(lifetime) {
            *lifetime = Lifetime::new("'_", lifetime.span());
        }
    }

    // These are labels.
    fn visit_label_mut(&mut self, _: &mut syn::Label) {}
    fn visit_expr_continue_mut(&mut self, _: &mut syn::ExprContinue) {}
    fn visit_expr_break_mut(&mut self, exit: &mut syn::ExprBreak) {
        exit.expr.iter_mut().for_each(|value| self.visit_expr_mut(value));
    }

    // In these, `'_` would mean any lifetime.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        self.visit_expr_mut(&mut closure.body);
    }
    fn visit_type_bare_fn_mut(&mut self, _: &mut syn::TypeBareFn) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut syn::ParenthesizedGenericArguments) {}
}
