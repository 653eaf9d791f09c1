//! Puts a closure's body where the closure would be called.

use super::Desugarer;
use crate::closures::uses::{self, Usage};
use crate::emit::{runtime, tuples};
use crate::syntax::marks::variables_free;
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, is_deferred, refusal, search, start_of, take};
use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprClosure, Ident, Lifetime, Pat, ReturnType, parse_quote};

/// The operands of a call that is being desugared. They are evaluated first, in order, and live until it ends.
pub struct Operands {
    pub span: Span,
    pairs: Vec<(Pat, Expr)>,
}

impl Operands {
    pub fn new(span: Span) -> Self {
        Self { span, pairs: Vec::new() }
    }

    /// `match (operands) { (names) => body }`, which keeps the operands' temporaries as long as the call would.
    pub fn around(self, body: Expr) -> Expr {
        if self.pairs.is_empty() {
            return template!(self.span, [body] => (_0));
        }
        let (names, operands) = tuples(self.span, self.pairs);
        template!(self.span, [operands, names, body] => (match _0 { _1 => _2 }))
    }
}

/// A function argument, ready to be applied once.
pub struct Callback(Expr);

impl Desugarer<'_> {
    pub(super) fn is_shifting_callback(&self, argument: &Expr) -> bool {
        matches!(bare(argument), Expr::Closure(_) | Expr::Path(_))
            && self.program.shifting_site(bare(argument)).is_some()
    }

    pub(super) fn operand(&mut self, operands: &mut Operands, role: &str, value: Expr) -> Ident {
        let name = self.fresh(role);
        operands.pairs.push((parse_quote!(mut #name), value));
        name
    }

    pub(super) fn callback(&mut self, operands: &mut Operands, mut argument: Expr, is_once: bool) -> Callback {
        if let Expr::Closure(_) = bare(&argument) {
            let closure = take(bare_mut(&mut argument));
            self.take_captures(operands, &closure, is_once);
            return Callback(closure);
        }
        if self.is_shifting_callback(&argument) {
            return Callback(take(bare_mut(&mut argument)));
        }
        let name = self.operand(operands, "function", argument);
        Callback(parse_quote!(#name))
    }

    /// What a closure owns is dropped with it, even if it is never called.
    fn take_captures(&mut self, operands: &mut Operands, expr: &Expr, is_once: bool) {
        let Expr::Closure(closure) = expr else { return };
        let uses = uses::summary(self.program, self.function, &closure.body);
        for id in variables_free(expr) {
            let variable = &self.program.variables[id];
            let is_moved =
                uses.iter().any(|&(used, usage)| used == id && matches!(usage, Usage::Move | Usage::GuessedMove));
            let is_changed =
                uses.iter().any(|&(used, usage)| used == id && matches!(usage, Usage::Assign | Usage::Mutate));
            let is_taken = match closure.capture {
                Some(_) => variable.is_mutable || !variable.ty.has_no_drop(),
                // If it is also changed, it may be `Copy`, and the change must not go to a copy.
                None => is_once && is_moved && !variable.ty.has_no_drop() && !is_changed,
            };
            if is_taken
                && (variable.ident == "self" || closure.capture.is_some() && uses::names_only_fields(&closure.body, id))
            {
                let problem = format!(
                    "this closure takes `{}`, or part of it, and shifts or is in a chain that does",
                    variable.ident
                );
                self.refuse(refusal(start_of(expr), problem, "move what it needs into a local of its own first"));
            } else if is_taken {
                operands.pairs.push(self.rebinding(id));
            }
        }
    }

    /// How many arguments a callback takes, where that is evident.
    pub(super) fn arity(&self, Callback(callback): &Callback) -> Option<usize> {
        match callback {
            Expr::Closure(closure) => Some(closure.inputs.len()),
            _ => Some(
                self.program
                    .functions
                    .get(*self.program.shifting_site(callback)?.callees.first()?)?
                    .signature
                    .inputs
                    .len(),
            ),
        }
    }

    pub(super) fn apply(&mut self, Callback(callback): Callback, arguments: Vec<Expr>) -> Expr {
        match callback {
            Expr::Closure(closure) => self.inline(closure, arguments),
            path => super::called(self.program, path, arguments),
        }
    }

    /// `|p| body`, applied to `a`, becomes `{ let t = a; let p = t; 'closure: { body } }`.
    pub(super) fn inline(&mut self, closure: ExprClosure, arguments: Vec<Expr>) -> Expr {
        let span = closure.or1_token.span;
        if closure.inputs.len() != arguments.len() {
            self.refuse(syn::Error::new(span, format!("this closure should take {} arguments", arguments.len())));
        }
        let mut body = *closure.body;
        search(&body, |expr| {
            if self.program.is_hidden_exit(expr) {
                let problem = "this macro may `return` from a closure that shifts, or is in a chain that does";
                self.refuse(refusal(start_of(expr), problem, "write the closure's body as a function, or use a loop"));
            }
            !is_deferred(expr)
        });
        let label = Lifetime::new(&format!("'{}", self.fresh("closure")), Span::mixed_site());
        let mut returns = Returns { label: &label, found: false };
        returns.visit_expr_mut(&mut body);
        if returns.found {
            body = template!(span, [body] => (#label: { _0 }));
        }
        if let ReturnType::Type(_, ty) = &closure.output {
            let runtime = runtime(span);
            body = template!(span, [body] => #runtime::identity::<#ty>(_0));
        }
        for (input, argument) in closure.inputs.into_iter().zip(arguments).rev() {
            body = match input {
                Pat::Ident(syn::PatIdent { by_ref: None, subpat: None, .. }) => {
                    template!(span, [input, argument, body] => { let _0 = _1; _2 })
                }
                Pat::Type(syn::PatType { pat, ty, .. }) => {
                    let name = self.fresh("argument");
                    template!(span, [*pat, argument, body] => { let #name: #ty = _1; let _0 = #name; _2 })
                }
                _ => {
                    let name = self.fresh("argument");
                    template!(span, [input, argument, body] => { let #name = _1; let _0 = #name; _2 })
                }
            };
        }
        body
    }
}

/// Makes `return` and `?` leave a labelled block.
struct Returns<'a> {
    label: &'a Lifetime,
    found: bool,
}

impl VisitMut for Returns<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_deferred(expr) {
            return;
        }
        super::exits::spell_out_try(expr);
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Return(exit) = expr {
            self.found = true;
            let (attrs, break_token) = (std::mem::take(&mut exit.attrs), syn::Token![break](exit.return_token.span));
            *expr = Expr::Break(syn::ExprBreak {
                attrs,
                break_token,
                label: Some(self.label.clone()),
                expr: exit.expr.take(),
            });
        }
    }
}
