//! Gives a shifting function its new signature, which states its inferred effect for `rustc` to check at each call.
//!
//! ```text
//! fn f(x: &X) -> A
//! fn f<'brand, 'lent, 'outer>(x: &'lent X, cx: EnclosingReset<'brand, 'lent, 'outer, B, C, Mode>)
//!     -> Step<'brand, 'lent, A>
//! ```
//!
//! | Lifetime | Stands for |
//! |---|---|
//! | `'outer` | How long a continuation may live. What a handler borrows has to outlive it. |
//! | `'lent` | How long the call's frames may hold its arguments. All that the function is given has to outlive it. |
//! | `'brand` | This one context, so that the step of one call cannot be returned for another. |

mod bounds;
mod loans;
mod parameters;
mod tags;
mod variants;

pub use loans::returned_inputs;
pub use variants::without_generics;

use crate::answers::{Outer, outer_lifetime};
use crate::collect::{Function, OwnerKind};
use crate::emit::{self, runtime};
use crate::ids::FunctionId;
use crate::program::Program;
use crate::syntax::types::RenameLifetime;
use crate::syntax::{bare_type, generated, mentions};
use bounds::Bounds;
use parameters::{Parameter, plain_parameters};
use proc_macro2::TokenStream;
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Ident, Lifetime, ReturnType, Signature, Type, TypeParamBound, parse_quote};
use variants::{prompt_around_closures, take_shifting_closures, tie_results};

/// A shifting function's signature, and what its body needs to know of it.
pub struct Shifting {
    pub signature: Signature,
    pub parameters: Vec<Parameter>,
    /// The user's return type, unless it is `impl Trait`.
    pub output: Option<Type>,
    /// The function only takes shortcuts and makes a frame, so its callers should inline it.
    pub is_thin: bool,
    /// The positions of the `&mut` parameters that come with a loan. A receiver is the first.
    pub lent: Vec<usize>,
    /// It is multi-shot and takes `self` by value. Its list of loans says so, for callers that cannot see it.
    pub takes_self: bool,
}

pub fn shifting(program: &Program, id: FunctionId) -> Shifting {
    let (function, effect) = (&program.functions[id], &program.effects[id.region()]);
    let mut signature = function.signature.clone();
    let span = generated(signature.ident.span());
    let runtime = runtime(span);
    let (brand, lent) = (Lifetime::new("'cps_brand", span), Lifetime::new("'cps_lent", span));
    let outer = match &effect.outer {
        Outer::Any => outer_lifetime(),
        Outer::Named(lifetime) => lifetime.clone(),
    };
    let generic_answer = effect.answers.rest.is_none().then(|| Ident::new("CpsAnswer", span));
    let [rest, reset] = [&effect.answers.rest, &effect.answers.reset].map(|answer| {
        let mut answer = answer.clone().unwrap_or_else(|| parse_quote!(#generic_answer));
        RenameLifetime { from: &outer_lifetime(), to: &outer }.visit_type_mut(&mut answer);
        answer
    });
    let mode = emit::mode(effect.mode, span);
    if function.is_shifting_variant {
        match prompt_around_closures(program, id) {
            Some(answer) => {
                take_shifting_closures(program, function, &mut signature, effect.mode, &lent, [&lent, &answer])
            }
            // A recursive call has a shorter `'cps_lent`, and has to take the same closure.
            None if effect.mode.clones => {
                let closures = Lifetime::new("'cps_closures", span);
                signature.generics.params.insert(0, parse_quote!(#closures: #lent));
                take_shifting_closures(program, function, &mut signature, effect.mode, &closures, [&outer, &rest])
            }
            None => take_shifting_closures(program, function, &mut signature, effect.mode, &lent, [&outer, &rest]),
        }
    }
    let mut output: Type = match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) if matches!(bare_type(ty), Type::Never(_)) => parse_quote!(#runtime::Never),
        ReturnType::Type(_, ty) => (**ty).clone(),
    };
    let is_opaque = mentions(&output, "impl");
    let mut bounds = Bounds {
        program,
        lent: &lent,
        outer: &outer,
        new_lifetimes: Vec::new(),
        new_types: Vec::new(),
        predicates: Vec::new(),
    };
    let lent_inputs =
        if effect.mode.clones { loans::name_lifetimes(&mut bounds, &mut signature, &output) } else { Vec::new() };
    let mut outlived = vec![(outer.clone(), effect)];
    outlived.extend(tags::name_prompts(&mut bounds, function, &mut signature, effect));
    bounds.inputs(function, &mut signature, &mut output, &outlived, is_opaque, &lent_inputs);
    bounds.generics(function, &outlived);
    tags::add_outsides(program, function, &mut signature, effect);
    let Bounds { new_lifetimes, new_types, mut predicates, .. } = bounds;
    if function.is_shifting_variant && effect.mode.clones {
        tie_results(program, &mut signature, &output, &lent);
    }

    let generics = &mut signature.generics;
    let own_outer = (effect.outer == Outer::Any).then_some(&outer);
    let at = generics.lifetimes().count();
    new_lifetimes.iter().rev().for_each(|lifetime| generics.params.insert(at, parse_quote!(#lifetime)));
    generics.params.extend(new_types);
    generics.params.extend(generic_answer.iter().map(|answer| -> syn::GenericParam { parse_quote!(#answer) }));
    if is_opaque {
        let of_context = if is_matched_with_impl(program, function) {
            own_outer.into_iter().chain([&lent]).collect()
        } else {
            Vec::new()
        };
        let is_in_trait = function.owner.kind == OwnerKind::Trait || program.bodies[id].is_none();
        Captures { of_context, all: captures(function, generics, is_in_trait) }.visit_type_mut(&mut output);
    }
    for lifetime in own_outer.into_iter().chain([&lent, &brand]) {
        generics.params.insert(at + new_lifetimes.len(), parse_quote!(#lifetime));
    }
    // A trait can declare a method that returns an unsized `Self`, but a step cannot hold one.
    if function.owner.kind == OwnerKind::Trait && matches!(&output, Type::Path(it) if it.path.is_ident("Self")) {
        predicates.push(syn::parse_quote_spanned!(span=> Self: ::core::marker::Sized));
    }
    bounds::add_predicates(generics, &function.owner.generics, predicates);
    let parameters = plain_parameters(program, function, &mut signature);
    let takes_self = effect.mode.clones && signature.receiver().is_some_and(|it| !matches!(*it.ty, Type::Reference(_)));
    let mut types: Vec<Type> = signature.inputs.iter().map(crate::syntax::input_type).cloned().collect();
    if let (Some(object), Some(Type::Reference(receiver))) = (program.object_type(function), types.first_mut()) {
        *receiver.elem = object;
    }
    let loans = loans::wanted(types.iter(), &lent_inputs, takes_self, span).into_iter();
    signature.inputs.push(
        syn::parse_quote_spanned!(span=> cx: #runtime::EnclosingReset<#brand, #lent, #outer, #rest, #reset, #mode #(, #loans)*>),
    );
    signature.output = syn::parse_quote_spanned!(span=> -> #runtime::Step<#brand, #lent, #output>);
    Shifting {
        signature,
        parameters,
        output: (!is_opaque).then_some(output),
        lent: lent_inputs,
        takes_self,
        is_thin: false,
    }
}

/// Whether `rustc` compares a trait's version of this method with an `impl`'s. It then wants a returned `impl Trait` to
/// capture every lifetime that is in a bound, and so the context's too.
fn is_matched_with_impl(program: &Program, function: &Function) -> bool {
    function.is_operation
        || program.bodies[function.id].is_none()
        || function.owner.kind == OwnerKind::Impl && function.owner.trait_name.is_some()
        || program.other_versions(function.id).into_iter().any(|other| other != function.id)
}

/// The list for the `use<…>` of a returned `impl Trait`: all that the user's could capture, and none of the context's
/// lifetimes.
fn captures(function: &Function, generics: &syn::Generics, is_in_trait: bool) -> TokenStream {
    let all = || [&function.owner.generics, generics].into_iter();
    let lifetimes = all().flat_map(|generics| generics.lifetimes()).map(|parameter| &parameter.lifetime);
    let types = all().flat_map(|generics| {
        generics.type_params().map(|it| &it.ident).chain(generics.const_params().map(|it| &it.ident))
    });
    let this = is_in_trait.then(|| quote!(Self,));
    quote!(#(#lifetimes,)* #this #(#types),*)
}

/// Adds that list to each `impl Trait`, after those of the context's lifetimes that it has to capture.
struct Captures<'a> {
    of_context: Vec<&'a Lifetime>,
    all: TokenStream,
}

impl VisitMut for Captures<'_> {
    fn visit_type_impl_trait_mut(&mut self, opaque: &mut syn::TypeImplTrait) {
        visit_mut::visit_type_impl_trait_mut(self, opaque);
        let Self { of_context, all } = self;
        match opaque.bounds.iter_mut().find(|bound| matches!(bound, TypeParamBound::PreciseCapture(_))) {
            Some(TypeParamBound::PreciseCapture(written)) => {
                of_context.iter().for_each(|lifetime| written.params.insert(0, parse_quote!(#lifetime)));
                if mentions(all, "CpsAnswer") {
                    written.params.push(parse_quote!(CpsAnswer));
                }
            }
            _ => opaque.bounds.insert(0, TypeParamBound::Verbatim(quote!(use<#(#of_context,)* #all>))),
        }
    }
}
