//! `fn f(x: &X) -> A` becomes `fn f<'brand, 'lent, 'outer>(x: &'lent X, cx: Cx<…>) -> Step<'brand, 'lent, A>`.

use crate::emit::{self, outer_lifetime, runtime};
use crate::infer::Rename;
use crate::program::{Function, Outer, OwnerKind, Program, RegionId};
use crate::resolve::evidence::Ty;
use crate::syntax::marks::clear_all;
use crate::syntax::{bare_type, generated, last_name, mentions, name_of};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, FnArg, Ident, Lifetime, Pat, ReturnType, Signature, Type, TypeParamBound, WherePredicate, parse_quote,
};

/// A shifting function's signature, and what its body needs to know of it.
pub struct Shifting {
    pub signature: Signature,
    pub parameters: Vec<Parameter>,
    /// The user's return type, unless it is `impl Trait`.
    pub output: Option<Type>,
}

/// A parameter other than `self`. In the new signature it is a plain name.
pub struct Parameter {
    pub attributes: Vec<Attribute>,
    pub name: Ident,
    pub pattern: Pat,
    pub ty: Ty,
}

impl Parameter {
    /// Whether the pattern is just `name` or `mut name`.
    pub fn is_simple(&self) -> bool {
        matches!(&self.pattern, Pat::Ident(binding) if binding.by_ref.is_none() && binding.subpat.is_none())
    }
}

fn fn_inputs(bound: &TypeParamBound) -> Option<Vec<Type>> {
    let TypeParamBound::Trait(bound) = bound else { return None };
    match &bound.path.segments.last()?.arguments {
        syn::PathArguments::Parenthesized(arguments) if last_name(&bound.path).starts_with("Fn") => {
            Some(arguments.inputs.iter().cloned().collect())
        }
        _ => None,
    }
}

fn is_fn_bound(bound: &TypeParamBound) -> bool {
    fn_inputs(bound).is_some()
}

/// The type behind `&`, `&mut` and `Box`.
fn pointee(ty: &mut Type) -> &mut Type {
    let is_box = matches!(ty, Type::Path(path) if last_name(&path.path) == "Box" && crate::syntax::type_arguments(&path.path).count() == 1);
    match (is_box, ty) {
        (
            _,
            Type::Reference(syn::TypeReference { elem, .. })
            | Type::Paren(syn::TypeParen { elem, .. })
            | Type::Group(syn::TypeGroup { elem, .. }),
        ) => pointee(elem),
        (true, Type::Path(path)) => match &mut path.path.segments.last_mut().expect("a path has a segment").arguments {
            syn::PathArguments::AngleBracketed(list) => match list.args.last_mut() {
                Some(syn::GenericArgument::Type(inner)) => pointee(inner),
                _ => unreachable!("it has a type argument"),
            },
            _ => unreachable!("it has a type argument"),
        },
        (_, other) => other,
    }
}

/// The bounds of each type parameter, from both places where they can be written.
fn bounds_of(generics: &mut syn::Generics) -> Vec<(Ident, &mut TypeParamBound)> {
    let mut bounds = Vec::new();
    for parameter in &mut generics.params {
        if let syn::GenericParam::Type(parameter) = parameter {
            bounds.extend(parameter.bounds.iter_mut().map(|bound| (parameter.ident.clone(), bound)));
        }
    }
    for predicate in generics.where_clause.iter_mut().flat_map(|clause| &mut clause.predicates) {
        if let WherePredicate::Type(predicate) = predicate
            && let Type::Path(path) = &predicate.bounded_ty
            && let Some(name) = path.path.get_ident()
        {
            bounds.extend(predicate.bounds.iter_mut().map(|bound| (name.clone(), bound)));
        }
    }
    bounds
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

/// For each parameter that is a closure or a function pointer, the types that it takes.
pub fn closure_inputs(signature: &Signature) -> Vec<Option<Vec<Type>>> {
    let mut generics = signature.generics.clone();
    let bounds = bounds_of(&mut generics);
    let arity = |input: &FnArg| {
        let FnArg::Typed(input) = input else { return None };
        match pointee(&mut input.ty.clone()) {
            Type::BareFn(pointer) => Some(pointer.inputs.iter().map(|input| input.ty.clone()).collect()),
            Type::ImplTrait(syn::TypeImplTrait { bounds, .. })
            | Type::TraitObject(syn::TypeTraitObject { bounds, .. }) => bounds.iter().find_map(fn_inputs),
            Type::Path(path) => {
                bounds.iter().filter(|(name, _)| path.path.is_ident(name)).find_map(|(_, bound)| fn_inputs(bound))
            }
            _ => None,
        }
    };
    signature.inputs.iter().map(arity).collect()
}

pub fn shifting(program: &Program, id: RegionId) -> Shifting {
    let (function, facts) = (&program.functions[id], &program.regions[id].facts);
    let mut signature = function.signature.clone();
    let span = generated(signature.ident.span());
    let runtime = runtime(span);
    let (brand, lent) = (Lifetime::new("'cps_brand", span), Lifetime::new("'cps_lent", span));
    let outer = match &facts.outer {
        Outer::Any => outer_lifetime(),
        Outer::Named(lifetime) => lifetime.clone(),
    };
    let generic_answer = facts.answers.rest.is_none().then(|| Ident::new("CpsAnswer", span));
    let [rest, reset] = [&facts.answers.rest, &facts.answers.reset].map(|answer| {
        let mut answer = answer.clone().unwrap_or_else(|| parse_quote!(#generic_answer));
        Rename { from: &outer_lifetime(), to: &outer }.visit_type_mut(&mut answer);
        answer
    });
    let mode = emit::mode(facts.mode, span);
    if function.is_twin {
        take_shifting_closures(&mut signature, &quote!(#runtime::Scope<#outer, #rest, #mode>));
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
    bounds.inputs(function, &mut signature, &mut output, &facts.outer_parameters, is_opaque);
    bounds.generics(function, &facts.outer_types);
    let Bounds { new_lifetimes, new_types, predicates, .. } = bounds;

    let generics = &mut signature.generics;
    let own_outer = (facts.outer == Outer::Any).then_some(&outer);
    let at = generics.lifetimes().count();
    new_lifetimes.iter().rev().for_each(|lifetime| generics.params.insert(at, parse_quote!(#lifetime)));
    generics.params.extend(new_types);
    generics.params.extend(generic_answer.iter().map(|answer| -> syn::GenericParam { parse_quote!(#answer) }));
    if is_opaque {
        Captures(captures(function, generics)).visit_type_mut(&mut output);
    }
    for lifetime in own_outer.into_iter().chain([&lent, &brand]) {
        generics.params.insert(at + new_lifetimes.len(), parse_quote!(#lifetime));
    }
    generics.make_where_clause().predicates.extend(predicates);
    let parameters = plain_parameters(program, function, &mut signature);
    signature.inputs.push(
        syn::parse_quote_spanned!(span=> cx: #runtime::EnclosingReset<#brand, #lent, #outer, #rest, #reset, #mode>),
    );
    signature.output = syn::parse_quote_spanned!(span=> -> #runtime::Step<#brand, #lent, #output>);
    Shifting { signature, parameters, output: (!is_opaque).then_some(output) }
}

fn plain_parameters(program: &Program, function: &Function, signature: &mut Signature) -> Vec<Parameter> {
    let mut parameters = Vec::new();
    for (at, (input, written)) in signature.inputs.iter_mut().zip(&function.signature.inputs).enumerate() {
        let (FnArg::Typed(input), FnArg::Typed(written)) = (input, written) else { continue };
        let ty = program.read_type(&written.ty, function);
        let name = format_ident!("argument{at}", span = Span::mixed_site());
        let mut parameter = Parameter { attributes: input.attrs.clone(), name, pattern: (*input.pat).clone(), ty };
        if let (true, Pat::Ident(binding)) = (parameter.is_simple(), &parameter.pattern) {
            parameter.name = binding.ident.clone();
        }
        let name = &parameter.name;
        *input.pat = parse_quote!(#name);
        parameters.push(parameter);
    }
    parameters
}

pub fn has_elided_lifetime(program: &Program, ty: &Type) -> bool {
    let mut lifetimes = Lifetimes { program, name: &mut || Lifetime::new("'_", Span::call_site()), all: Vec::new() };
    lifetimes.visit_type_mut(&mut ty.clone());
    lifetimes.all.iter().any(|lifetime| lifetime.ident == "_")
}

/// Removes the marks from a signature that keeps its patterns.
pub fn plain(function: &Function) -> Signature {
    struct Clear;

    impl VisitMut for Clear {
        fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
            clear_all(&mut binding.attrs);
            visit_mut::visit_pat_ident_mut(self, binding);
        }
    }

    let mut signature = function.signature.clone();
    Clear.visit_signature_mut(&mut signature);
    signature
}

/// Makes everything that a frame may hold outlive `'lent`, and all that a handler may hold outlive `'outer`.
struct Bounds<'a> {
    program: &'a Program,
    lent: &'a Lifetime,
    outer: &'a Lifetime,
    new_lifetimes: Vec<Lifetime>,
    new_types: Vec<syn::GenericParam>,
    predicates: Vec<WherePredicate>,
}

impl Bounds<'_> {
    fn require(&mut self, what: impl quote::ToTokens, lifetime: &Lifetime) {
        let predicate = syn::parse_quote_spanned!(self.lent.span()=> #what: #lifetime);
        if !self.predicates.contains(&predicate) && what.to_token_stream().to_string() != "'static" {
            self.predicates.push(predicate);
        }
    }

    fn fresh(&mut self) -> Lifetime {
        let lifetime = Lifetime::new(&format!("'cps_{}", self.new_lifetimes.len()), self.lent.span());
        self.new_lifetimes.push(lifetime.clone());
        self.require(&lifetime, self.lent);
        lifetime
    }

    fn inputs(
        &mut self,
        function: &Function,
        signature: &mut Signature,
        output: &mut Type,
        outer: &std::collections::BTreeSet<usize>,
        is_opaque: bool,
    ) {
        let output_borrows = is_opaque || has_elided_lifetime(self.program, output);
        let (mut sources, mut borrows_self) = (Vec::new(), false);
        for (at, input) in signature.inputs.iter_mut().enumerate() {
            let (is_receiver, is_outer) = (matches!(input, FnArg::Receiver(_)), outer.contains(&at));
            let (ty, is_conditional) = match input {
                FnArg::Receiver(receiver) => (&mut *receiver.ty, false),
                FnArg::Typed(typed) => (&mut *typed.ty, typed.attrs.iter().any(|it| it.path().is_ident("cfg"))),
            };
            // An outermost reference can simply be shortened to `'lent`, and then all under it outlives that too.
            let is_free = !(is_receiver || is_outer || output_borrows && (is_opaque || !borrows_self));
            if let (true, Type::Reference(reference)) = (is_free, &mut *ty) {
                reference.lifetime.get_or_insert_with(|| self.lent.clone());
                continue;
            }
            let (program, mut all) = (self.program, Vec::new());
            if !is_conditional {
                let mut named = Lifetimes { program, name: &mut || self.fresh(), all: Vec::new() };
                named.visit_type_mut(ty);
                all = named.all;
            }
            let lifetimes: Vec<&Lifetime> = [self.lent].into_iter().chain(is_outer.then_some(self.outer)).collect();
            Opaque { bounds: self, lifetimes: &lifetimes, needs_names: is_opaque }.visit_type_mut(ty);
            let is_unseen_parameter = function.owner.kind == OwnerKind::Unseen
                && matches!(ty, Type::Path(path) if path.path.get_ident().is_some());
            if is_outer || is_unseen_parameter && !is_conditional && !program.read_type(ty, function).is_plain_data() {
                let owners = function.signature.generics.type_params().chain(function.owner.generics.type_params());
                let names =
                    owners.map(|parameter| parameter.ident.clone()).chain([Ident::new("Self", Span::call_site())]);
                let mut parts: Vec<TokenStream> =
                    names.filter(|name| mentions(&*ty, &name_of(name))).map(|name| quote!(#name)).collect();
                parts.extend(
                    all.iter().map(|lifetime| quote!(#lifetime)).chain(is_unseen_parameter.then(|| quote!(#ty))),
                );
                parts.iter().for_each(|part| lifetimes.iter().for_each(|lifetime| self.require(part, lifetime)));
            }
            if let FnArg::Receiver(receiver) = input {
                if let Some((_, lifetime)) = &mut receiver.reference {
                    *lifetime = all.first().cloned();
                }
                borrows_self = !all.is_empty();
            }
            if is_receiver || !borrows_self {
                sources.extend(all);
            }
        }
        if let Some(source) = sources.first() {
            Lifetimes { program: self.program, name: &mut || source.clone(), all: Vec::new() }.visit_type_mut(output);
        }
    }

    fn generics(&mut self, function: &Function, outer_types: &std::collections::BTreeSet<String>) {
        let (lent, outer) = (self.lent, self.outer);
        self.require(outer, lent);
        if function.owner.kind != OwnerKind::None
            && (function.owner.kind != OwnerKind::Unseen
                || mentions(&function.signature, "Self")
                || function.signature.receiver().is_some())
        {
            self.require(quote!(Self), lent);
        }
        for generics in [&function.owner.generics, &function.signature.generics] {
            generics.lifetimes().for_each(|parameter| self.require(&parameter.lifetime, lent));
            for parameter in generics.type_params() {
                self.require(&parameter.ident, lent);
                if outer_types.contains(&name_of(&parameter.ident)) {
                    self.require(&parameter.ident, outer);
                }
            }
        }
    }
}

/// Names the elided lifetimes of a type, and lists all its lifetimes.
struct Lifetimes<'a> {
    program: &'a Program,
    name: &'a mut dyn FnMut() -> Lifetime,
    all: Vec<Lifetime>,
}

impl VisitMut for Lifetimes<'_> {
    fn visit_type_bare_fn_mut(&mut self, _: &mut syn::TypeBareFn) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut syn::ParenthesizedGenericArguments) {}

    fn visit_trait_bound_mut(&mut self, bound: &mut syn::TraitBound) {
        if bound.lifetimes.is_none() {
            visit_mut::visit_trait_bound_mut(self, bound);
        }
    }

    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.get_or_insert_with(|| Lifetime::new("'_", reference.and_token.span));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_type_path_mut(&mut self, path: &mut syn::TypePath) {
        self.program.reveal_lifetimes(&mut path.path);
        visit_mut::visit_type_path_mut(self, path);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = (self.name)();
        }
        self.all.push(lifetime.clone());
    }
}

/// Bounds each `impl Trait` in a parameter. `use<…>` can only list types with names, so they may need some.
struct Opaque<'a, 'b> {
    bounds: &'a mut Bounds<'b>,
    lifetimes: &'a [&'a Lifetime],
    needs_names: bool,
}

impl VisitMut for Opaque<'_, '_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        let (Type::ImplTrait(syn::TypeImplTrait { bounds, .. }), lifetimes) = (&*ty, self.lifetimes) else { return };
        let bounds = bounds.iter();
        if self.needs_names {
            let name = format_ident!("CpsArgument{}", self.bounds.new_types.len());
            self.bounds.new_types.push(parse_quote!(#name: #(#lifetimes +)* #(#bounds)+*));
            *ty = parse_quote!(#name);
        } else {
            *ty = syn::parse_quote_spanned!(self.bounds.lent.span()=> (impl #(#lifetimes +)* #(#bounds)+*));
        }
    }
}

/// What a returned `impl Trait` may capture: all that the user's did, and none of the context's lifetimes.
fn captures(function: &Function, generics: &syn::Generics) -> TokenStream {
    let all = || [&function.owner.generics, generics].into_iter();
    let lifetimes = all().flat_map(|generics| generics.lifetimes()).map(|parameter| &parameter.lifetime);
    let types = all().flat_map(|generics| {
        generics.type_params().map(|it| &it.ident).chain(generics.const_params().map(|it| &it.ident))
    });
    let this = (function.owner.kind == OwnerKind::Trait).then(|| quote!(Self,));
    quote!(#(#lifetimes,)* #this #(#types),*)
}

struct Captures(TokenStream);

impl VisitMut for Captures {
    fn visit_type_impl_trait_mut(&mut self, opaque: &mut syn::TypeImplTrait) {
        visit_mut::visit_type_impl_trait_mut(self, opaque);
        let (all, written) =
            (&self.0, opaque.bounds.iter_mut().find(|bound| matches!(bound, TypeParamBound::PreciseCapture(_))));
        match written {
            Some(TypeParamBound::PreciseCapture(written)) if mentions(all, "CpsAnswer") => {
                written.params.push(parse_quote!(CpsAnswer))
            }
            Some(_) => {}
            None => opaque.bounds.insert(0, TypeParamBound::Verbatim(quote!(use<#all>))),
        }
    }
}

/// In a twin, `Fn(A) -> R` becomes `AsyncFn(A, Task<…>) -> R`.
fn take_shifting_closures(signature: &mut Signature, scope: &TokenStream) {
    let rewrite = |bound: &mut TypeParamBound| {
        let (true, TypeParamBound::Trait(bound)) = (is_fn_bound(bound), bound) else { return };
        let mut last = bound.path.segments.pop().expect("a path has a segment").into_value();
        last.ident = format_ident!("Async{}", last.ident);
        if let syn::PathArguments::Parenthesized(arguments) = &mut last.arguments {
            // The task's lifetime would leave an elided one in the result ambiguous.
            let (program, borrowed) = (&Program::default(), Lifetime::new("'cps_borrow", Span::mixed_site()));
            let mut named = Lifetimes { program, name: &mut || borrowed.clone(), all: Vec::new() };
            named.visit_return_type_mut(&mut arguments.output);
            if named.all.contains(&borrowed) {
                arguments.inputs.iter_mut().for_each(|input| named.visit_type_mut(input));
                bound.lifetimes = Some(parse_quote!(for<#borrowed>));
            }
            let runtime = runtime(last.ident.span());
            arguments.inputs.push(parse_quote!(#runtime::Task<'_, #scope>));
        }
        bound.path = parse_quote!(::core::ops);
        bound.path.segments.push(last);
    };
    let closures = closure_inputs(signature);
    bounds_of(&mut signature.generics).into_iter().for_each(|(_, bound)| rewrite(bound));
    for (input, closure) in signature.inputs.iter_mut().zip(closures) {
        let (FnArg::Typed(input), Some(_)) = (input, closure) else { continue };
        // A closure in `Box::new` would get no types for its parameters, so the call gives it without the box.
        if matches!(&*input.ty, Type::Path(path) if last_name(&path.path) == "Box") {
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
    }
}
