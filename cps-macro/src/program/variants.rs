//! Finds the closures in a call of a shifting variant. Each has to take a context, whether or not it shifts.
//!
//! How it does that depends on the variant's mode: see `coroutine::closure` and `prepare::callbacks`.

use super::Program;
use crate::desugar::called;
use crate::mode::Mode;
use crate::syntax::closures::{closure_inputs, passed_mut};
use crate::syntax::marks::Mark;
use crate::syntax::template::template;
use crate::syntax::{input_type, start_of};
use proc_macro2::Span;
use quote::format_ident;
use syn::{Expr, ExprClosure, Ident, Pat, Type};

impl Program {
    /// Whether `call` is a call of the shifting variant of a function out of sight.
    pub fn calls_exported_variant(&self, call: &Expr) -> bool {
        self.shifting_site(call).is_some_and(|site| self.shifts.calls_exported_variant(site))
    }

    /// The mode of the shifting variant that `call` calls, in sight or not, if it calls one.
    pub fn variant_mode(&self, call: &Expr) -> Option<Mode> {
        match self.callee(call) {
            Some(callee) => callee.is_shifting_variant.then(|| self.effects[callee.id.region()].mode),
            None => {
                self.shifting_site(call).filter(|it| self.shifts.calls_exported_variant(it)).map(|it| self.mode_of(it))
            }
        }
    }

    /// The arguments of such a call that are evidently closures or functions. Their inputs have the types that
    /// they show themselves.
    fn evident_closures<'a>(&self, call: &'a mut Expr) -> Vec<(&'a mut Expr, Vec<Type>)> {
        let with_inputs = |argument: &'a mut Expr| {
            let site = &self.sites[Mark::Site.of(passed_mut(argument))?];
            let function = site.callees.first().and_then(|&callee| self.as_function(callee));
            let written = |input: &Pat| if let Pat::Type(it) = input { (*it.ty).clone() } else { syn::parse_quote!(_) };
            let inputs = match passed_mut(argument) {
                Expr::Closure(closure) => closure.inputs.iter().map(written).collect(),
                _ => function.iter().flat_map(|it| &it.signature.inputs).map(|it| input_type(it).clone()).collect(),
            };
            Some((argument, inputs))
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
