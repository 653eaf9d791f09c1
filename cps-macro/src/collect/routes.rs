//! Adds a route variant for a function that returns a `&mut`: a copy that returns the steps to the target instead.
//!
//! `fn pick(&mut self) -> &mut Job` gives `fn pick_route(&mut self) -> Route<Self, Job>`.

use super::{Function, Items};
use crate::emit::runtime;
use crate::ids::FunctionId;
use crate::syntax::types::wrapped_target;
use crate::syntax::{bare_type, generated, input_type, mentions};
use quote::format_ident;
use syn::{FnArg, Pat, ReturnType, Signature, Type};

impl Items {
    pub(super) fn route_variant_of(&self, id: FunctionId) -> Option<Function> {
        let function = Some(&self.functions[id]).filter(|it| it.owner.trait_name.is_none())?;
        let (mut signature, (_, origin)) = (function.signature.clone(), self.routed_input(&function.signature)?);
        let (span, runtime) = (generated(signature.ident.span()), runtime(signature.ident.span()));
        let ReturnType::Type(_, output) = &mut signature.output else { return None };
        let (reference, target) = wrapped_target(output)?;
        *reference = syn::parse_quote_spanned!(span=> #runtime::Route<'cps_route, #origin, #target>);
        // A route may hold another, so it lives only as long as these types do.
        signature.generics.params.insert(0, syn::parse_quote_spanned!(span=> 'cps_route));
        for ty in [origin, &target] {
            signature.generics.make_where_clause().predicates.push(syn::parse_quote_spanned!(span=> #ty: 'cps_route));
        }
        signature.ident = format_ident!("{}_route", signature.ident, span = signature.ident.span());
        Some(Function { id: self.functions.next_id(), route_of: Some(id), signature, ..function.clone() })
    }

    /// The position of the one parameter that a returned `&mut` borrows from, and the type behind that.
    pub fn routed_input<'a>(&self, signature: &'a Signature) -> Option<(usize, &'a Type)> {
        let ReturnType::Type(_, output) = &signature.output else { return None };
        let Type::Reference(returned) = wrapped_target(&mut output.clone())?.0.clone() else { return None };
        let lends = |(at, input): (usize, &'a FnArg)| {
            let Type::Reference(lent) = bare_type(input_type(input)) else { return None };
            let is_elided = returned.lifetime.is_none() && (at == 0 || signature.receiver().is_none());
            let is_named = !matches!(input, FnArg::Typed(it) if !matches!(*it.pat, Pat::Ident(_)));
            let is_usable = lent.mutability.is_some() && is_named && !mentions(&lent.elem, "impl");
            (is_elided || returned.lifetime.is_some() && lent.lifetime == returned.lifetime)
                .then_some(is_usable.then_some((at, &*lent.elem)))
        };
        let mut lenders = signature.inputs.iter().enumerate().filter_map(lends);
        lenders.next()?.filter(|_| lenders.next().is_none())
    }
}
