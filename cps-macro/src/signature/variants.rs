//! Changes the types of a shifting variant's closure parameters, so that the closures can shift.
//!
//! `fn twice(f: impl Fn())` cannot call a closure that shifts, as that needs a context. Its copy `twice_shifting`
//! passes one on.

use crate::collect::{Function, Lifetimes};
use crate::emit::{self, runtime};
use crate::ids::FunctionId;
use crate::mode::Mode;
use crate::program::Program;
use crate::resolve::{RegionKind, SiteKind};
use crate::syntax::closures::{bounds_of, closure_inputs, is_fn_bound, pointee};
use crate::syntax::types::{RenameLifetime, behind_references, tag_arguments};
use crate::syntax::{bare_type, last_name, mentions};
use proc_macro2::Span;
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, Ident, Lifetime, Signature, Type, TypeParamBound, parse_quote};

/// The name for the lifetime that a closure's result shares with its arguments, as in `Fn(&str) -> &str`.
const BORROWED: &str = "'cps_borrow";

/// A multi-shot closure cannot be generic in [`BORROWED`], so that is replaced by the lifetime of the variant's own
/// result.
pub fn tie_results(program: &Program, signature: &mut Signature, output: &Type, lent: &Lifetime) {
    let mut lifetimes = Lifetimes { items: program, name: &mut || lent.clone(), all: Vec::new() };
    lifetimes.visit_type_mut(&mut output.clone());
    let from = &Lifetime::new(BORROWED, Span::mixed_site());
    RenameLifetime { from, to: lifetimes.all.first().unwrap_or(lent) }.visit_signature_mut(signature);
}

/// `ty` with `_` for the signature's own parameters.
pub fn without_generics(mut ty: Type, signature: &Signature) -> Type {
    struct Erase<'a>(&'a syn::Generics);

    impl VisitMut for Erase<'_> {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = Lifetime::new("'_", lifetime.span());
        }

        fn visit_type_mut(&mut self, ty: &mut Type) {
            let is_own =
                |name: &Ident| name == "Self" || self.0.type_params().any(|parameter| parameter.ident == *name);
            match ty {
                Type::Path(path) if is_own(&path.path.segments[0].ident) => *ty = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, ty),
            }
        }
    }

    Erase(&signature.generics).visit_type_mut(&mut ty);
    ty
}

/// If a variant calls its closures in a prompt of its own, that prompt's answer type: the `R` of a `Tag<'_, R>` that a
/// closure takes, or else what the code shows.
pub fn prompt_around_closures(program: &Program, variant: FunctionId) -> Option<Type> {
    let mut calls = program.sites.values().filter(|site| site.kind == SiteKind::Parameter);
    let call = calls.find(|site| program.regions[site.region].function == variant)?;
    let prompt = program.enclosing(call.region).find(|&region| program.regions[region].kind == RegionKind::Prompt)?;
    let mut inputs = closure_inputs(&program.functions[variant].signature).into_iter().flatten().flatten();
    let of_tag = inputs.find_map(|mut input| match tag_arguments(&mut input)?.last()? {
        syn::GenericArgument::Type(answer) => Some(answer.clone()),
        _ => None,
    });
    of_tag.or_else(|| program.effects.type_of_prompt(prompt).cloned())
}

/// `Fn(A) -> R` becomes `AsyncFn(A, Task<…>) -> R`. An `async` closure's state cannot be cloned, so in a multi-shot
/// variant it becomes `Fn(A, Within<…>, EnclosingReset<…>) -> Step<R>` instead.
pub fn take_shifting_closures(
    program: &Program,
    function: &Function,
    signature: &mut Signature,
    mode: Mode,
    lent: &Lifetime,
    [outer, answer]: [&dyn ToTokens; 2],
) {
    let [brand, call, borrowed] =
        ["'cps_turn", "'cps_call", BORROWED].map(|name| Lifetime::new(name, Span::mixed_site()));
    let rewrite = |bound: &mut TypeParamBound| {
        let (true, TypeParamBound::Trait(bound)) = (is_fn_bound(bound), bound) else { return };
        let mut last = bound.path.segments.pop().expect("a path has a segment").into_value();
        let (runtime, mode_type) = (runtime(last.ident.span()), emit::mode(mode, lent.span()));
        let syn::PathArguments::Parenthesized(arguments) = &mut last.arguments else { unreachable!("it is an `Fn`") };
        // More lifetimes would leave an elided one in the result ambiguous.
        let mut named = Lifetimes { items: program, name: &mut || borrowed.clone(), all: Vec::new() };
        named.visit_return_type_mut(&mut arguments.output);
        let lends = named.all.contains(&borrowed);
        // A tag's lifetime cannot be shortened to the call's, so it has its own.
        let mut tags = Vec::new();
        for input in arguments.inputs.iter_mut().filter(|_| mode.clones && !lends) {
            let name = &mut || {
                tags.push(Lifetime::new(&format!("'cps_tag{}", tags.len()), Span::mixed_site()));
                tags[tags.len() - 1].clone()
            };
            let is_tag = program.holds_tag(&program.read_type(input, function));
            // Nor can the lifetime of a loan be shortened, or any in the type that it leads to.
            if is_tag || super::loans::is_lent(input) {
                let inner = if super::loans::is_lent(input) { input } else { behind_references(input) };
                Lifetimes { items: program, name, all: Vec::new() }.visit_type_mut(inner);
            }
        }
        if lends || mode.clones {
            let name = &mut || if lends { borrowed.clone() } else { call.clone() };
            let mut named = Lifetimes { items: program, name, all: Vec::new() };
            arguments.inputs.iter_mut().for_each(|input| named.visit_type_mut(input));
        }
        if lends && !mode.clones {
            bound.lifetimes.get_or_insert_default().lifetimes.push(parse_quote!(#borrowed));
        }
        if mode.clones {
            let output = if let syn::ReturnType::Type(_, ty) = &arguments.output { quote!(#ty) } else { quote!(()) };
            bound
                .lifetimes
                .get_or_insert_default()
                .lifetimes
                .extend([&brand, &call].into_iter().chain(&tags).map(|it| -> syn::GenericParam { parse_quote!(#it) }));
            let lent_inputs: Vec<_> =
                (0..arguments.inputs.len()).filter(|&at| super::loans::is_lent(&arguments.inputs[at])).collect();
            let loans = super::loans::wanted(arguments.inputs.iter(), &lent_inputs, false, lent.span()).into_iter();
            // A multi-shot closure changes its captures through loans, so it needs only `Fn`.
            if last.ident == "FnMut" {
                last.ident = Ident::new("Fn", last.ident.span());
            }
            // `rustc` would have what the closure captures outlive all that outlives the call, so a loan must be
            // shorter.
            let is_loan = |tag: &Lifetime| {
                lent_inputs.iter().any(|&at| matches!(bare_type(&arguments.inputs[at]), Type::Reference(it) if it.lifetime.as_ref() == Some(tag)))
            };
            let outliving: Vec<_> =
                tags.iter().map(|tag| if is_loan(tag) { quote!(&#tag &#lent ()) } else { quote!(&#tag ()) }).collect();
            arguments.inputs.push(parse_quote!(#runtime::Within<#call, (&#lent (), #(#outliving),*)>));
            arguments
                .inputs
                .push(parse_quote!(#runtime::EnclosingReset<#brand, #call, #outer, #answer, #answer, #mode_type #(, #loans)*>));
            arguments.output = parse_quote!(-> #runtime::Step<#brand, #call, #output>);
        } else {
            arguments.inputs.push(parse_quote!(#runtime::Task<'_, #runtime::Scope<#outer, #answer, #mode_type>>));
            last.ident = format_ident!("Async{}", last.ident);
        }
        bound.path = parse_quote!(::core::ops);
        bound.path.segments.push(last);
    };
    let closures = closure_inputs(signature);
    bounds_of(&mut signature.generics).into_iter().for_each(|(_, bound)| rewrite(bound));
    for (input, closure) in signature.inputs.iter_mut().zip(closures) {
        let (FnArg::Typed(input), Some(_)) = (input, closure) else { continue };
        // `rustc` would infer no types for the parameters of a closure in `Box::new`, so the call gives it without the
        // box.
        if matches!(&*input.ty, Type::Path(path) if last_name(&path.path) == "Box") {
            *input.ty = pointee(&mut input.ty).clone();
        }
        // Nor would a closure behind a `&` that a frame has to hold. So that is passed by value, as a copy.
        let is_copied = mode.clones && matches!(&*input.ty, Type::Reference(_));
        if is_copied {
            *input.ty = pointee(&mut input.ty).clone();
        }
        let ty = pointee(&mut input.ty);
        match &*ty {
            Type::TraitObject(syn::TypeTraitObject { bounds, .. }) if bounds.iter().any(is_fn_bound) => {
                *ty = parse_quote!(impl #bounds)
            }
            Type::BareFn(syn::TypeBareFn { inputs, output, .. }) => {
                let inputs = inputs.iter().map(|input| &input.ty);
                *ty = parse_quote!(impl ::core::marker::Copy + Fn(#(#inputs),*) #output);
            }
            _ => {}
        }
        if let Type::ImplTrait(opaque) = ty {
            opaque.bounds.iter_mut().for_each(rewrite);
        }
        let cloned = if is_copied { quote!(::core::marker::Copy) } else { quote!(::core::clone::Clone) };
        let sent = mode.sends.then(|| quote!(+ ::core::marker::Send + ::core::marker::Sync));
        match ty {
            _ if !mode.clones => {}
            Type::ImplTrait(it) if mentions(&it.bounds, "Copy") && !mode.sends => {}
            Type::ImplTrait(syn::TypeImplTrait { bounds, .. }) => *ty = parse_quote!(impl #cloned #sent + #bounds),
            _ => signature.generics.make_where_clause().predicates.push(parse_quote!(#ty: #cloned #sent)),
        }
    }
}
