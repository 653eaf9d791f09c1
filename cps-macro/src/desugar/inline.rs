//! Puts a closure's body where the closure would have been called, as `adaptors.rs` and `chains.rs` need to.
//!
//! The code has to keep doing what it did: the call's other operands are evaluated first, what the closure would have
//! owned is dropped when it would have been, and a `return` leaves only the closure's body.

use super::Desugarer;
use crate::checks;
use crate::emit::{runtime, tuples};
use crate::ids::VariableId;
use crate::resolve::{Resolved, Variable};
use crate::syntax::marks::{Mark, variables_free};
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, generated, is_deferred, name_of, refusal, search, start_of, take};
use crate::ty::Ty;
use crate::uses::{self, Usage};
use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprClosure, Ident, Lifetime, Pat, PatIdent, ReturnType, parse_quote};

/// On the `match` that an adaptor becomes: its arm has to own, and drop, what the closures in it would have.
pub const OWNS_CAPTURES: Mark<()> = Mark::new("__cps_owns_captures");

/// On the `match` that a chain becomes: how many of its operands are temporaries, to be dropped with the statement.
pub const LASTING: Mark<usize> = Mark::new("__cps_lasting");

/// On the `match` that an adaptor or a chain becomes: which of its operands is the value argument of its last call, as
/// in `fold(value, …)`.
pub const VALUE_ARGUMENT: Mark<usize> = Mark::new("__cps_value_argument");

/// Makes names for the variables and labels that are added to a function.
#[derive(Default)]
pub struct FreshNames(usize);

impl FreshNames {
    pub fn next(&mut self, role: &str) -> Ident {
        self.0 += 1;
        Ident::new(&format!("__{role}{}", self.0), Span::mixed_site())
    }
}

/// The operands of a call that is being desugared. They are evaluated first, in order, and live until it ends.
pub struct Operands {
    pub span: Span,
    pairs: Vec<(Pat, Expr)>,
    /// The variables among them that closures have taken.
    taken: Vec<VariableId>,
    /// A closure may own variables that the macro cannot tell from borrowed ones, so `rustc` has to be asked.
    may_own_more: bool,
    value_argument: Option<usize>,
}

impl Operands {
    pub fn new(span: Span) -> Self {
        Self { span, pairs: Vec::new(), taken: Vec::new(), may_own_more: false, value_argument: None }
    }

    /// Adds a value, and gives back the name by which the body can use it.
    pub fn add(&mut self, name: Ident, value: Expr) -> Ident {
        self.pairs.push((parse_quote!(mut #name), value));
        name
    }

    /// Adds code that only `rustc` needs.
    pub fn check(&mut self, check: Option<Expr>) {
        self.pairs.extend(check.map(|check| (parse_quote!(()), check)));
    }

    /// Says that the next operand is the last call's value argument.
    pub fn start_value_argument(&mut self) {
        self.value_argument = Some(self.count());
    }

    /// Statements that move the operands from this position on into an inner scope.
    pub fn moved_from(&self, first: usize) -> TokenStream {
        let moved = |(pattern, _): &(Pat, Expr)| match pattern {
            Pat::Ident(PatIdent { ident, mutability, .. }) => {
                let span = generated(self.span);
                let touch = mutability.map(|_| quote_spanned!(span=> let _ = &mut #ident;));
                Some(quote_spanned!(span=> #touch let #mutability #ident = #ident; #touch let _ = &#ident;))
            }
            _ => None,
        };
        self.pairs[first..].iter().filter_map(moved).collect()
    }

    pub fn count(&self) -> usize {
        self.pairs.len()
    }

    /// `match (operands) { (names) => body }`, which keeps the operands' temporaries as long as the call would.
    pub fn around(self, body: Expr) -> Expr {
        if self.pairs.is_empty() {
            return template!(self.span, [body] => (_0));
        }
        let (names, operands) = tuples(self.span, self.pairs);
        let mut whole = template!(self.span, [operands, names, body] => match _0 { _1 => _2 });
        if self.may_own_more {
            OWNS_CAPTURES.put(&mut whole, ());
        }
        if let Some(at) = self.value_argument {
            VALUE_ARGUMENT.put(&mut whole, at);
        }
        template!(self.span, [whole] => (_0))
    }
}

/// A closure or a function that was passed to the call, ready to be written out once.
pub struct Callback(Expr);

impl Desugarer<'_> {
    /// Whether an argument is a closure that shifts, or the name of a function that does.
    pub(super) fn is_shifting_callback(&self, argument: &Expr) -> bool {
        matches!(bare(argument), Expr::Closure(_) | Expr::Path(_))
            && self.shifts.site_of(self.program, bare(argument)).is_some()
    }

    /// Adds a value to the operands, under a fresh name that says what its `role` is.
    pub(super) fn operand(&mut self, operands: &mut Operands, role: &str, value: Expr) -> Ident {
        operands.add(self.fresh(role), value)
    }

    /// `is_once` tells whether the method takes an `FnOnce`.
    pub(super) fn callback(&mut self, operands: &mut Operands, mut argument: Expr, is_once: bool) -> Callback {
        if let Expr::Closure(_) = bare(&argument) {
            let mut closure = take(bare_mut(&mut argument));
            self.take_captures(operands, &mut closure, is_once);
            return Callback(closure);
        }
        if self.is_shifting_callback(&argument) {
            return Callback(take(bare_mut(&mut argument)));
        }
        let name = self.operand(operands, "function", argument);
        Callback(parse_quote!(#name))
    }

    /// Makes operands of the variables that a closure would have owned, since those are dropped with it even if it is
    /// never called.
    fn take_captures(&mut self, operands: &mut Operands, expr: &mut Expr, is_once: bool) {
        let (span, free) = (start_of(expr), variables_free(expr));
        let Expr::Closure(closure) = expr else { return };
        let uses = uses::summary(self.program, self.function, &closure.body);
        for id in free {
            let variable = &self.program.variables[id];
            let is_reference = matches!(variable.ty, Ty::Shared(_) | Ty::Mutable(_));
            let is_move = closure.capture.is_some();
            let is_taken = match is_move {
                true => variable.is_mutable || !is_reference,
                // It is taken only if each use moves it. One with other uses may be `Copy`, and then a change must not
                // go to a copy.
                false => {
                    let mut uses = uses.iter().filter(|(used, _)| *used == id);
                    is_once && !variable.ty.has_no_drop() && uses.all(|(_, usage)| *usage == Usage::Move)
                }
            };
            if is_taken && is_move && (variable.ident == "self" || uses::names_only_fields(&closure.body, id)) {
                let problem = format!(
                    "this closure takes `{}`, or part of it, and shifts or is in a chain that does",
                    variable.ident
                );
                self.refuse(refusal(span, problem, "move what it needs into a local of its own first"));
            } else if !is_taken || variable.ident == "self" {
                operands.may_own_more |= is_once && !is_move && !is_reference;
            } else if is_move && variable.is_mutable {
                self.take_own_copy(operands, id, &mut closure.body);
            } else if !operands.taken.contains(&id) {
                operands.taken.push(id);
                operands.pairs.push(self.rebinding(id));
            }
        }
    }

    /// Gives a closure's copy of a variable a name of its own, since the rest of its chain sees the original.
    fn take_own_copy(&mut self, operands: &mut Operands, id: VariableId, body: &mut Expr) {
        struct Rename<'a>(VariableId, VariableId, &'a Ident);

        impl VisitMut for Rename<'_> {
            fn visit_item_mut(&mut self, _: &mut syn::Item) {}

            fn visit_expr_mut(&mut self, expr: &mut Expr) {
                if Mark::Variable.of(expr) != Some(self.0) {
                    return visit_mut::visit_expr_mut(self, expr);
                }
                let mut copy =
                    Expr::Path(syn::ExprPath { attrs: Vec::new(), qself: None, path: self.2.clone().into() });
                Mark::Variable.put(&mut copy, self.1);
                // In a group, it is no longer printed as the shorthand of a field.
                *expr = Expr::Group(syn::ExprGroup {
                    attrs: Vec::new(),
                    group_token: Default::default(),
                    expr: Box::new(copy),
                });
            }
        }

        let (_, value) = self.rebinding(id);
        let ident = self.operand(operands, &name_of(&self.program.variables[id].ident), value);
        let copy = self.program.add_variable(Variable { ident: ident.clone(), ..self.program.variables[id].clone() });
        self.delimiters.iter_mut().for_each(|delimiter| delimiter.locals.push(copy));
        Rename(id, copy, &ident).visit_expr_mut(body);
    }

    /// How many arguments a callback takes, where that is evident.
    pub(super) fn arity(&self, Callback(callback): &Callback) -> Option<usize> {
        match callback {
            Expr::Closure(closure) => Some(closure.inputs.len()),
            _ => {
                let callee = *self.shifts.site_of(self.program, callback)?.callees.first()?;
                Some(self.program.as_function(callee)?.signature.inputs.len())
            }
        }
    }

    /// The code that calls a callback on these arguments.
    pub(super) fn apply(&mut self, Callback(callback): Callback, arguments: Vec<Expr>) -> Expr {
        match callback {
            Expr::Closure(closure) => self.inline(closure, arguments),
            path => super::called(self.program, path, arguments),
        }
    }

    pub(super) fn inline(&mut self, closure: ExprClosure, arguments: Vec<Expr>) -> Expr {
        inline(self.program, &mut self.names, closure, arguments, |error| self.errors.add(self.function, error))
    }
}

/// `|p| body`, applied to `a`, becomes `{ let t = a; let p = t; 'closure: { body } }`.
pub fn inline(
    program: &Resolved,
    names: &mut FreshNames,
    closure: ExprClosure,
    arguments: Vec<Expr>,
    mut refuse: impl FnMut(syn::Error),
) -> Expr {
    let span = closure.or1_token.span;
    if closure.inputs.len() != arguments.len() {
        refuse(syn::Error::new(span, format!("this closure should take {} arguments", arguments.len())));
    }
    let mut body = *closure.body;
    checks::no_hidden_exits(program, &mut body);
    search(&body, |expr| {
        if program.is_hidden_exit(expr) {
            let problem = "this macro may `return` from a closure that shifts, or is in a chain that does";
            refuse(refusal(start_of(expr), problem, "write the closure's body as a function, or use a loop"));
        }
        !is_deferred(expr)
    });
    let label = Lifetime::new(&format!("'{}", names.next("closure")), Span::mixed_site());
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
                let name = names.next("argument");
                template!(span, [*pat, argument, body] => { let #name: #ty = _1; let _0 = #name; _2 })
            }
            _ => {
                let name = names.next("argument");
                template!(span, [input, argument, body] => { let #name = _1; let _0 = #name; _2 })
            }
        };
    }
    body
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
