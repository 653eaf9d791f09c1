//! Finds the closures in a call of a shifting variant. Each has to take a context, whether or not it shifts.
//!
//! How it does that depends on the variant's mode: see `coroutine::closure` and `prepare::callbacks`.

use super::Program;
use crate::desugar::called;
use crate::resolve::SiteKind;
use crate::syntax::closures::{closure_inputs, passed_mut};
use crate::syntax::marks::Mark;
use crate::syntax::start_of;
use crate::syntax::template::template;
use proc_macro2::Span;
use quote::format_ident;
use syn::{Expr, ExprClosure, Ident, Type};

impl Program {
    /// Whether `call` gives a closure that shifts to a function out of sight, which has to have `#[cps(callbacks)]`.
    pub fn calls_exported_variant(&self, call: &Expr) -> bool {
        self.shifting_site(call).is_some_and(|site| {
            site.kind == SiteKind::Marked && site.callees.is_empty() && site.closures.iter().any(|&it| self.shifts[it])
        })
    }

    /// The arguments of such a call that are evidently closures or functions. Their inputs have no known types.
    fn evident_closures<'a>(&self, call: &'a mut Expr) -> Vec<(&'a mut Expr, Vec<Type>)> {
        let with_inputs = |argument: &'a mut Expr| {
            let site = &self.sites[Mark::Site.of(passed_mut(argument))?];
            let function = site.callees.first().and_then(|&callee| self.as_function(callee));
            Some((argument, vec![syn::parse_quote!(_); function.map_or(0, |it| it.signature.inputs.len())]))
        };
        match call {
            Expr::Call(syn::ExprCall { args, .. }) | Expr::MethodCall(syn::ExprMethodCall { args, .. }) => {
                args.iter_mut().filter_map(with_inputs).collect()
            }
            _ => Vec::new(),
        }
    }

    /// If `call` is a call of a shifting variant, its arguments for closure parameters, with the types that each takes.
    pub fn closure_arguments<'a>(&self, call: &'a mut Expr) -> Vec<(&'a mut Expr, Vec<Type>)> {
        if self.calls_exported_variant(call) {
            return self.evident_closures(call);
        }
        let Some(variant) = self.callee(call).filter(|callee| callee.is_shifting_variant) else { return Vec::new() };
        let (skipped, arguments) = match call {
            Expr::Call(call) => (0, &mut call.args),
            Expr::MethodCall(call) => (1, &mut call.args),
            _ => return Vec::new(),
        };
        let inputs = closure_inputs(&variant.signature).into_iter().skip(skipped);
        arguments.iter_mut().zip(inputs).filter_map(|(argument, inputs)| Some((argument, inputs?))).collect()
    }

    /// `f` becomes `|name0, name1| f(name0, name1)`, which can then be given a context as any closure is.
    pub fn closure_calling(&mut self, path: Expr, name: &str, arity: usize) -> ExprClosure {
        let names: Vec<Ident> = (0..arity).map(|at| format_ident!("{name}{at}", span = Span::mixed_site())).collect();
        let span = start_of(&path);
        let call = called(self, path, names.iter().map(|name| syn::parse_quote!(#name)).collect());
        let Expr::Closure(closure) = template!(span, [call] => |#(#names),*| _0) else { unreachable!("it is one") };
        closure
    }
}
