//! Moves the patterns of a shifting function's parameters from its signature into its body.
//!
//! The body may go on after the native call has returned, so it has to own the parameters: `fn f((a, b): Pair) { … }`
//! becomes `fn f(argument0: Pair) { run(move || { let (a, b) = argument0; … }) }`.

use super::Shifting;
use crate::collect::Function;
use crate::emit::runtime;
use crate::program::Program;
use crate::syntax::generated;
use crate::syntax::template::template;
use crate::ty::Ty;
use proc_macro2::Span;
use quote::{format_ident, quote, quote_spanned};
use syn::{Attribute, Expr, FnArg, Ident, Pat, Signature, Stmt, Type, parse_quote};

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

/// Gives each parameter of `signature` a plain name, and returns what they were.
pub fn plain_parameters(program: &Program, function: &Function, signature: &mut Signature) -> Vec<Parameter> {
    let (mut parameters, mut patterns) = (Vec::new(), program.patterns[function.id].iter().cloned());
    for (at, (input, written)) in signature.inputs.iter_mut().zip(&function.signature.inputs).enumerate() {
        let (FnArg::Typed(input), FnArg::Typed(written)) = (input, written) else { continue };
        let ty = program.read_type(&written.ty, function);
        let name = format_ident!("argument{at}", span = Span::mixed_site());
        let pattern = patterns.next().expect("each parameter but `self` has one");
        let mut parameter = Parameter { attributes: input.attrs.clone(), name, pattern, ty };
        if let (true, Pat::Ident(binding)) = (parameter.is_simple(), &parameter.pattern) {
            parameter.name = binding.ident.clone();
        }
        let name = &parameter.name;
        *input.pat = parse_quote!(#name);
        parameters.push(parameter);
    }
    parameters
}

impl Shifting {
    /// Moves a function's parameters into its body, so that they are dropped there, and in their order.
    pub fn with_parameters(&mut self, body: Expr) -> Expr {
        let span = self.signature.ident.span();
        let mut stmts: Vec<Stmt> = Vec::new();
        let mut inputs = self.signature.inputs.iter_mut().peekable();
        if let Some(FnArg::Receiver(receiver)) = inputs.next_if(|input| matches!(input, FnArg::Receiver(_)))
            && receiver.reference.is_none()
        {
            let this = receiver.self_token;
            stmts.push(syn::parse_quote_spanned!(generated(span)=> let _ = &#this;));
        }
        for (parameter, input) in self.parameters.iter().zip(inputs) {
            let Parameter { attributes, name, pattern, ty } = parameter;
            if let (true, FnArg::Typed(input), Pat::Ident(binding)) =
                (parameter.is_simple() && ty.has_no_drop(), input, pattern)
            {
                *input.pat = Pat::Ident(syn::PatIdent { attrs: Vec::new(), ..binding.clone() });
                if !matches!(*input.ty, Type::Reference(_)) && *ty != Ty::function() {
                    let (runtime, ty) = (runtime(name.span()), &input.ty);
                    let check =
                        quote_spanned!(generated(name.span())=> #(#attributes)* let _ = #runtime::plain_data::<#ty>;);
                    stmts.push(Stmt::Expr(Expr::Verbatim(check), None));
                }
                continue;
            }
            let whole = (!parameter.is_simple()).then(|| quote!(#(#attributes)* let mut #name = #name;));
            let Expr::Block(lets) = template!(span, [pattern.clone()] => { #whole #(#attributes)* let _0 = #name; })
            else {
                unreachable!("it is a block")
            };
            stmts.extend(lets.block.stmts);
        }
        if stmts.is_empty() {
            return body;
        }
        let Expr::Block(mut whole) = template!(span, [body] => { _0 }) else { unreachable!("it is a block") };
        whole.block.stmts.splice(0..0, stmts);
        Expr::Block(whole)
    }
}
