//! Writes down the type of an expression, where that is evident: for `vec![format!(…)]` it gives `Vec<String>`.
//!
//! This is how an answer type gets into a signature when the user has written it nowhere. Unlike the `Ty` of
//! `evidence.rs`, the result has to be complete, and valid Rust.

use super::Resolved;
use crate::answers::outer_lifetime;
use crate::collect::Function;
use crate::ids::FunctionId;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::variable;
use crate::syntax::{bare, is_comparison, is_compound_assignment, last_name, tails};
use quote::quote;
use syn::{Expr, GenericArgument, GenericParam, Ident, Lit, ReturnType, Type, parse_quote};

impl Resolved {
    /// The type of an expression in `function`, if any of its branches shows it.
    pub fn spell(&self, expr: &Expr, function: FunctionId) -> Option<Type> {
        tails(expr).into_iter().find_map(|tail| self.spell_branch(bare(tail), function))
    }

    fn spell_branch(&self, expr: &Expr, function: FunctionId) -> Option<Type> {
        let own = &self.functions[function];
        let written = |ty: &Type| self.transplant(ty, function, function);
        let of = |expr| self.spell(expr, function);
        let runtime = crate::emit::runtime(proc_macro2::Span::call_site());
        let (unit, string) = (|| Some(parse_quote!(())), || Some(parse_quote!(#runtime::String)));
        if let Some(variable) = variable(expr) {
            return written(self.variables[variable].annotation.as_ref()?);
        }
        if let Some(callee) = self.callee(expr) {
            return match &callee.signature.output {
                ReturnType::Default => unit(),
                ReturnType::Type(_, ty) => self.transplant(ty, callee.id, function),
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
                function.has_generic(ident).then(|| quote!(#ident))
            }
        };
        let arguments: Vec<_> = info.generics.params.iter().map(argument).collect::<Option<_>>()?;
        let name = Ident::new(&name, proc_macro2::Span::call_site());
        let mut path = if arguments.is_empty() { parse_quote!(#name) } else { parse_quote!(#name<#(#arguments),*>) };
        self.index.repath(&mut path, info.scope, function.scope);
        Some(parse_quote!(#path))
    }
}
