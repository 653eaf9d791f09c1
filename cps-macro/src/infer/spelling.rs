//! Spells the type of an expression, where it is evident, and carries types from one function to another.

use crate::emit::outer_lifetime;
use crate::program::{Function, Program, RegionId, SiteKind};
use crate::resolve::evidence::{is_comparison, is_compound_assignment};
use crate::resolve::habits;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variable};
use crate::syntax::{bare, generic_arguments, last_name, mentions, tails};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, GenericArgument, GenericParam, Ident, Lifetime, Lit, PathArguments, ReturnType, Type, parse_quote};

impl Program {
    /// The type of an expression in `function`, if any of its branches shows it.
    pub fn spell(&self, expr: &Expr, function: RegionId) -> Option<Type> {
        tails(expr).into_iter().find_map(|tail| self.spell_branch(bare(tail), function))
    }

    fn spell_branch(&self, expr: &Expr, function: RegionId) -> Option<Type> {
        let own = &self.functions[function];
        let written = |ty: &Type| self.transplant(ty, function, function);
        let of = |expr| self.spell(expr, function);
        let runtime = crate::emit::runtime(proc_macro2::Span::call_site());
        let (unit, string) = (|| Some(parse_quote!(())), || Some(parse_quote!(#runtime::String)));
        if let Some(variable) = variable(expr) {
            return written(self.variables[variable].annotation.as_ref()?);
        }
        if let Some(site) = Mark::Site.of(expr).map(|site| &self.sites[site]).filter(|site| site.kind == SiteKind::Call)
        {
            return match &self.functions[site.callees[0]].signature.output {
                ReturnType::Default => unit(),
                ReturnType::Type(_, ty) => self.transplant(ty, site.callees[0], function),
            };
        }
        match (macros::kind(expr), expr) {
            (Some(Kind::Format), Expr::Call(call)) => match &*last_name(&macros::original(call).path) {
                "format" => string(),
                "format_args" => None,
                _ => unit(),
            },
            (Some(Kind::List | Kind::Repeat), Expr::Call(call)) => {
                of(call.args.first()?).map(|item| parse_quote!(#runtime::Vec<#item>))
            }
            (Some(Kind::Assert | Kind::Compare), _) => unit(),
            (Some(_), _) => None,
            (_, Expr::Lit(literal)) => match &literal.lit {
                Lit::Str(_) => Some(parse_quote!(&'static str)),
                Lit::Bool(_) => Some(parse_quote!(bool)),
                Lit::Char(_) => Some(parse_quote!(char)),
                other => syn::parse_str(other.suffix()).ok(),
            },
            (_, Expr::Cast(cast)) => written(&cast.ty),
            (_, Expr::Tuple(tuple)) => {
                let parts: Vec<Type> = tuple.elems.iter().map(of).collect::<Option<_>>()?;
                Some(parse_quote!((#(#parts,)*)))
            }
            (_, Expr::Binary(binary)) if is_comparison(binary.op) => Some(parse_quote!(bool)),
            (_, Expr::Binary(binary)) if is_compound_assignment(binary.op) => unit(),
            (_, Expr::Assign(_) | Expr::ForLoop(_) | Expr::While(_)) => unit(),
            (_, Expr::Block(block))
                if matches!(block.block.stmts.last(), Some(syn::Stmt::Expr(Expr::Return(_), _))) =>
            {
                None
            }
            (_, Expr::Block(_)) => unit(),
            (_, Expr::If(branch)) if branch.else_branch.is_none() => unit(),
            (_, Expr::MethodCall(call)) => {
                match (&*call.method.to_string(), call.turbofish.as_ref().and_then(|list| list.args.first())) {
                    ("to_string", _) => string(),
                    ("to_owned", _) if matches!(bare(&call.receiver), Expr::Lit(_)) => string(),
                    ("collect" | "sum" | "product", Some(GenericArgument::Type(ty))) => written(ty),
                    _ => None,
                }
            }
            (_, Expr::Call(call)) => match bare(&call.func) {
                Expr::Path(path) if path.path.is_ident("Some") => {
                    of(call.args.first()?).map(|it| parse_quote!(::core::option::Option<#it>))
                }
                Expr::Path(path) if path.path.segments.len() == 2 && path.path.segments[0].ident == "String" => {
                    string()
                }
                Expr::Path(path) => self.spell_constructor(&path.path, own),
                _ => None,
            },
            (_, Expr::Path(syn::ExprPath { path, .. }) | Expr::Struct(syn::ExprStruct { path, .. })) => {
                self.spell_constructor(path, own)
            }
            _ => None,
        }
    }

    /// `Items::More` is an `Items<'cps_outer, T>`, if the function has a `T` too.
    fn spell_constructor(&self, path: &syn::Path, function: &Function) -> Option<Type> {
        let (name, info, _) = self.constructor(path, function)?;
        let argument = |parameter: &GenericParam| match parameter {
            GenericParam::Lifetime(_) => Some(quote::ToTokens::into_token_stream(outer_lifetime())),
            GenericParam::Type(syn::TypeParam { ident, .. }) | GenericParam::Const(syn::ConstParam { ident, .. }) => {
                has_parameter(function, ident).then(|| quote!(#ident))
            }
        };
        let arguments: Vec<_> = info.generics.params.iter().map(argument).collect::<Option<_>>()?;
        let name = Ident::new(&name, proc_macro2::Span::call_site());
        let mut path = if arguments.is_empty() { parse_quote!(#name) } else { parse_quote!(#name<#(#arguments),*>) };
        self.index.repath(&mut path, info.scope, function.scope);
        Some(parse_quote!(#path))
    }

    /// A type written in `from` as it can be written in `to`. A lifetime that `to` lacks becomes the continuation's.
    pub fn transplant(&self, ty: &Type, from: RegionId, to: RegionId) -> Option<Type> {
        let mut ty = ty.clone();
        let mut transplanter =
            Transplanter { program: self, from: &self.functions[from], to: &self.functions[to], is_spelled: true };
        transplanter.visit_type_mut(&mut ty);
        transplanter.is_spelled.then_some(ty)
    }

    /// Writes out the lifetimes that a path leaves out, where the type is known to have some.
    pub fn reveal_lifetimes(&self, path: &mut syn::Path) {
        let name = last_name(path);
        let count = self
            .index
            .types
            .get(&name)
            .map_or(usize::from(habits::hides_lifetime(&name)), |info| info.generics.lifetimes().count());
        if count == 0 || generic_arguments(path).any(|argument| matches!(argument, GenericArgument::Lifetime(_))) {
            return;
        }
        let (given, hidden) = (generic_arguments(path), std::iter::repeat_n(quote!('_), count));
        let arguments = PathArguments::AngleBracketed(parse_quote!(<#(#hidden,)* #(#given),*>));
        path.segments.last_mut().expect("a path has a segment").arguments = arguments;
    }
}

/// Whether two types are written alike, but for the paths to their names.
pub fn is_same(a: &Type, b: &Type) -> bool {
    struct Shorten;

    impl VisitMut for Shorten {
        fn visit_path_mut(&mut self, path: &mut syn::Path) {
            *path = path.segments.pop().expect("a path has a segment").into_value().into();
            visit_mut::visit_path_mut(self, path);
        }
    }

    let short = |ty: &Type| {
        let mut ty = ty.clone();
        Shorten.visit_type_mut(&mut ty);
        quote!(#ty).to_string().replace([' ', ','], "")
    };
    short(a) == short(b)
}

/// Whether two types are written alike, but for their lifetimes and the paths to their names.
pub fn is_same_but_for_lifetimes(a: &Type, b: &Type) -> bool {
    struct Erase;

    impl VisitMut for Erase {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = outer_lifetime();
        }
    }

    let [mut a, mut b] = [a.clone(), b.clone()];
    Erase.visit_type_mut(&mut a);
    Erase.visit_type_mut(&mut b);
    is_same(&a, &b)
}

fn has_parameter(function: &Function, name: &Ident) -> bool {
    [&function.signature.generics, &function.owner.generics].iter().flat_map(|generics| &generics.params).any(
        |parameter| match parameter {
            GenericParam::Lifetime(it) => it.lifetime.ident == *name,
            GenericParam::Type(it) => it.ident == *name,
            GenericParam::Const(it) => it.ident == *name,
        },
    )
}

struct Transplanter<'a> {
    program: &'a Program,
    from: &'a Function,
    to: &'a Function,
    is_spelled: bool,
}

impl VisitMut for Transplanter<'_> {
    fn visit_type_bare_fn_mut(&mut self, _: &mut syn::TypeBareFn) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut syn::ParenthesizedGenericArguments) {}

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident != "static" && !has_parameter(self.to, &lifetime.ident) {
            *lifetime = outer_lifetime();
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Infer(_) | Type::ImplTrait(_) | Type::Never(_) => self.is_spelled = false,
            Type::Reference(reference) => _ = reference.lifetime.get_or_insert_with(outer_lifetime),
            Type::Path(path) if path.path.is_ident("Self") && self.from.owner.self_type != self.to.owner.self_type => {
                match &self.from.owner.self_type {
                    Some(own) if !mentions(own, "Self") => {
                        *ty = own.clone();
                        return self.visit_type_mut(ty);
                    }
                    _ => self.is_spelled = false,
                }
            }
            Type::Path(path) => {
                let first = &path.path.segments[0].ident;
                self.is_spelled &= !has_parameter(self.from, first) || has_parameter(self.to, first);
                if !has_parameter(self.from, first) {
                    self.program.index.repath(&mut path.path, self.from.scope, self.to.scope);
                }
                self.program.reveal_lifetimes(&mut path.path);
            }
            _ => {}
        }
        visit_mut::visit_type_mut(self, ty);
    }
}
