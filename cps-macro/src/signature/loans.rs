//! The `&mut` parameters of a multi-shot function.
//!
//! Each resumption has its own copy of what the parameter points to, so the function cannot keep the `&mut` itself. Its
//! caller also gives it a `Loan`, in the context, through which each resumption finds its copy.

use super::bounds::Bounds;
use crate::emit::{self, runtime};
use crate::program::Program;
use crate::syntax::{bare_type, input_type, mentions};
use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::{FnArg, ReturnType, Signature, Type, TypeParamBound, parse_quote};

/// Whether a parameter of this type comes with a loan.
pub fn is_lent(ty: &Type) -> bool {
    matches!(bare_type(ty), Type::Reference(it) if it.mutability.is_some())
}

/// Gives the positions of the parameters that come with a loan, and mends the `dyn` types among them. `&'a mut dyn
/// Trait` means `dyn Trait + 'a`, but a loan has a new lifetime in each call, so the `dyn` needs one of its own.
pub fn name_lifetimes(bounds: &mut Bounds<'_>, signature: &mut Signature, output: &Type) -> Vec<usize> {
    let mut lent = Vec::new();
    for (at, input) in signature.inputs.iter_mut().enumerate().filter(|(_, input)| is_lent(input_type(input))) {
        lent.push(at);
        if let FnArg::Typed(syn::PatType { ty, .. }) = input
            && let Type::Reference(reference) = &mut **ty
            && let Type::TraitObject(syn::TypeTraitObject { bounds: traits, .. }) = bare_type(&reference.elem)
            && !traits.iter().any(|it| matches!(it, TypeParamBound::Lifetime(_)))
            && !bounds.program.has_elided_lifetime(output)
        {
            let lends_objects = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Trait(it) if it.path.segments.last().is_some_and(|it| bounds.program.lends_objects(&it.ident)));
            let lifetime = if traits.iter().any(lends_objects) { parse_quote!('static) } else { bounds.fresh() };
            *reference.elem = parse_quote!((dyn #traits + #lifetime));
        }
    }
    lent
}

/// The list of loans that goes in the context's type, unless there are none. The parameters' lifetimes have to be named
/// already.
pub fn wanted<'a>(
    inputs: impl Iterator<Item = &'a Type>,
    lent: &[usize],
    takes_self: bool,
    span: Span,
) -> Option<TokenStream> {
    let runtime = runtime(span);
    let loan = |(at, ty): (usize, &Type)| match bare_type(ty) {
        Type::Reference(syn::TypeReference { lifetime, elem, .. }) if lent.contains(&at) => {
            let elem = bare_type(elem);
            Some(quote_spanned!(span=> #runtime::Loan<#lifetime, #elem>))
        }
        _ => (at == 0 && takes_self).then(|| quote_spanned!(span=> #runtime::TakesSelf)),
    };
    (!lent.is_empty() || takes_self).then(|| emit::list(span, inputs.enumerate().map(loan).collect()))
}

/// The positions of the references among the parameters that the result may borrow from.
pub fn returned_inputs(program: &Program, signature: &Signature) -> Vec<usize> {
    let ReturnType::Type(_, output) = &signature.output else { return Vec::new() };
    let (named, is_elided) = (program.lifetimes_of(output), program.has_elided_lifetime(output));
    let has_self = signature.receiver().is_some_and(|it| matches!(*it.ty, Type::Reference(_)));
    let is_returned = |(at, input): &(usize, &FnArg)| match bare_type(input_type(input)) {
        Type::Reference(_) if mentions(output, "impl") => true,
        Type::Reference(it) => {
            is_elided && (*at == 0 || !has_self)
                || it.lifetime.as_ref().is_some_and(|it| it.ident != "_" && named.contains(it))
        }
        _ => false,
    };
    signature.inputs.iter().enumerate().filter(is_returned).map(|(at, _)| at).collect()
}
