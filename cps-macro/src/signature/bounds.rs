//! The lifetimes and bounds that a shifting function's signature gains.
//!
//! A frame holds the arguments after the native call has returned, so all of them have to outlive `'lent`. What a
//! handler may get has to outlive `'outer` too, or the tag that it shifts to. A bound can only speak of a lifetime that
//! has a name, so elided ones are named first.

use crate::collect::{Function, Lifetimes, OwnerKind};
use crate::infer::Effect;
use crate::program::Program;
use crate::resolve::origins::Reach;
use crate::syntax::{mentions, name_of, respanned};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, FnArg, GenericParam, Generics, Ident, Lifetime, Signature, Type, WherePredicate, parse_quote};

/// Gathers the new lifetimes, type parameters and `where` predicates of one signature.
pub struct Bounds<'a> {
    pub program: &'a Program,
    pub lent: &'a Lifetime,
    pub outer: &'a Lifetime,
    pub new_lifetimes: Vec<Lifetime>,
    pub new_types: Vec<syn::GenericParam>,
    pub predicates: Vec<WherePredicate>,
}

impl Bounds<'_> {
    /// Adds `what: lifetime`.
    fn require(&mut self, what: impl ToTokens, lifetime: &Lifetime) {
        // With the user's span, Clippy would say that the user has bounded it in two places.
        // Only its span says which crate a `$crate` is.
        let respan =
            |tree: TokenTree| if tree.to_string() == "$crate" { tree } else { respanned(tree, self.lent.span()) };
        let what: TokenStream = what.into_token_stream().into_iter().map(respan).collect();
        let predicate = syn::parse_quote_spanned!(self.lent.span()=> #what: #lifetime);
        if !self.predicates.contains(&predicate) && what.to_string() != "'static" {
            self.predicates.push(predicate);
        }
    }

    /// A new lifetime parameter, which outlives `'lent`.
    pub fn fresh(&mut self) -> Lifetime {
        let lifetime = Lifetime::new(&format!("'cps_{}", self.new_lifetimes.len()), self.lent.span());
        self.new_lifetimes.push(lifetime.clone());
        self.require(&lifetime, self.lent);
        lifetime
    }

    /// Names the lifetimes of the parameters and of `output`, and bounds them.
    ///
    /// `outlived` has `'outer` and the lifetime of each tag, with the effect that says what must outlive it.
    /// `is_opaque` tells whether the output has an `impl Trait`. `lent` has the positions of the parameters that come
    /// with a loan.
    pub fn inputs(
        &mut self,
        function: &Function,
        signature: &mut Signature,
        output: &mut Type,
        outlived: &[(Lifetime, &Effect)],
        is_opaque: bool,
        lent: &[usize],
    ) {
        let output_borrows = is_opaque || self.program.has_elided_lifetime(output);
        let (mut sources, mut borrows_self) = (Vec::new(), false);
        for (at, input) in signature.inputs.iter_mut().enumerate() {
            let outer: Vec<(&Lifetime, Reach)> = outlived
                .iter()
                .filter_map(|(lifetime, effect)| Some((lifetime, *effect.outer_parameters.get(&at)?)))
                .collect();
            let (is_receiver, is_outer) = (matches!(input, FnArg::Receiver(_)), !outer.is_empty());
            let (ty, is_conditional) = match input {
                FnArg::Receiver(receiver) => (&mut *receiver.ty, false),
                FnArg::Typed(typed) => (&mut *typed.ty, typed.attrs.iter().any(|it| it.path().is_ident("cfg"))),
            };
            // An outermost reference can simply be shortened to `'lent`, and then all under it outlives that too.
            let is_free =
                !(is_receiver || is_outer || lent.contains(&at) || output_borrows && (is_opaque || !borrows_self));
            if let (true, Type::Reference(reference)) = (is_free, &mut *ty) {
                match &reference.lifetime {
                    Some(written) if written.ident != "_" => self.require(written, self.lent),
                    _ => reference.lifetime = Some(self.lent.clone()),
                }
                continue;
            }
            let (program, mut all) = (self.program, Vec::new());
            if !is_conditional {
                let mut named = Lifetimes { items: program, name: &mut || self.fresh(), all: Vec::new() };
                named.visit_type_mut(ty);
                all = named.all;
            }
            let lifetimes: Vec<&Lifetime> =
                [self.lent].into_iter().chain(outer.iter().map(|&(lifetime, _)| lifetime)).collect();
            Opaque { bounds: self, lifetimes: &lifetimes, needs_names: is_opaque || lent.contains(&at) }
                .visit_type_mut(ty);
            // The `impl` that it may be in has parameters of its own, which only the whole type can speak for.
            let is_unseen_parameter = function.owner.kind == OwnerKind::Unseen && !mentions(&*ty, "impl");
            if is_outer || is_unseen_parameter && !is_conditional && !program.read_type(ty, function).is_plain_data() {
                let owners = function.signature.generics.type_params().chain(function.owner.generics.type_params());
                let names =
                    owners.map(|parameter| parameter.ident.clone()).chain([Ident::new("Self", Span::call_site())]);
                let mut parts: Vec<TokenStream> =
                    names.filter(|name| mentions(&*ty, &name_of(name))).map(|name| quote!(#name)).collect();
                let (ty, outermost) = match &*ty {
                    Type::Reference(it) if is_outer && outer.iter().all(|&(_, reach)| reach == Reach::Contents) => {
                        (&*it.elem, 1)
                    }
                    whole => (whole, 0),
                };
                let inner = all.iter().skip(outermost).map(|lifetime| quote!(#lifetime));
                parts.extend(inner.chain(is_unseen_parameter.then(|| quote!(#ty))));
                parts.iter().for_each(|part| lifetimes.iter().for_each(|lifetime| self.require(part, lifetime)));
                all.iter().take(outermost).for_each(|lifetime| self.require(lifetime, self.lent));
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
            Lifetimes { items: self.program, name: &mut || source.clone(), all: Vec::new() }.visit_type_mut(output);
        }
    }

    /// Bounds `Self`, and the generic parameters of the function and of its owner.
    pub fn generics(&mut self, function: &Function, outlived: &[(Lifetime, &Effect)]) {
        let lent = self.lent;
        let outer = |name: String| {
            outlived.iter().filter(move |(_, effect)| effect.outer_types.contains(&name)).map(|(lifetime, _)| lifetime)
        };
        self.require(self.outer, lent);
        if function.owner.kind != OwnerKind::None
            && (function.owner.kind != OwnerKind::Unseen
                || mentions(&function.signature, "Self")
                || function.signature.receiver().is_some())
        {
            self.require(quote!(Self), lent);
        }
        outer("Self".to_owned()).for_each(|outer| self.require(quote!(Self), outer));
        // An effect's trait promises nothing of the `T` in `impl<T, F: Fn() -> T> Trait for Handler<F>`.
        let (owner, is_impl) = (&function.owner, function.owner.kind == OwnerKind::Impl);
        let head = [
            owner.self_type.to_token_stream(),
            owner.trait_path.to_token_stream(),
            function.signature.generics.params.to_token_stream(),
        ];
        let is_promised =
            |name: &Ident| !(function.is_operation && is_impl) || head.iter().any(|it| mentions(it, &name_of(name)));
        for generics in [&function.owner.generics, &function.signature.generics] {
            generics.lifetimes().for_each(|parameter| self.require(&parameter.lifetime, lent));
            for parameter in generics.type_params().filter(|it| is_promised(&it.ident)) {
                self.require(&parameter.ident, lent);
                outer(name_of(&parameter.ident)).for_each(|outer| self.require(&parameter.ident, outer));
            }
        }
    }
}

/// Adds the predicates to the `where` clause. That takes no `#[cfg]`, so a generic parameter that has one is bounded
/// where it is declared. If it is the `impl`'s, the bound on `Self` covers it.
pub fn add_predicates(generics: &mut Generics, of_owner: &Generics, predicates: Vec<WherePredicate>) {
    let is_conditional = |attributes: &[Attribute]| attributes.iter().any(|it| mentions(it, "cfg"));
    let bound_in_place = |generics: &mut Generics, predicate: &WherePredicate| {
        let mut is_found = false;
        for parameter in &mut generics.params {
            match (parameter, predicate) {
                (GenericParam::Type(it), WherePredicate::Type(bound))
                    if is_conditional(&it.attrs)
                        && matches!(&bound.bounded_ty, Type::Path(ty) if ty.path.is_ident(&it.ident)) =>
                {
                    it.bounds.extend(bound.bounds.clone());
                }
                (GenericParam::Lifetime(it), WherePredicate::Lifetime(bound))
                    if is_conditional(&it.attrs) && bound.lifetime == it.lifetime =>
                {
                    it.bounds.extend(bound.bounds.clone());
                }
                _ => continue,
            }
            is_found = true;
        }
        is_found
    };
    for predicate in predicates {
        if !bound_in_place(generics, &predicate) && !bound_in_place(&mut of_owner.clone(), &predicate) {
            generics.make_where_clause().predicates.push(predicate);
        }
    }
}

/// Bounds each `impl Trait` in the type of a parameter. If `needs_names`, each becomes a type parameter, since `use<…>`
/// and a loan's type can only list types with names.
struct Opaque<'a, 'b> {
    bounds: &'a mut Bounds<'b>,
    lifetimes: &'a [&'a Lifetime],
    needs_names: bool,
}

impl VisitMut for Opaque<'_, '_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        // The parentheses of `&mut (impl A + B)` would be needless around what it becomes.
        if let opaque @ Type::ImplTrait(_) = crate::syntax::bare_type(ty) {
            *ty = opaque.clone();
        }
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
