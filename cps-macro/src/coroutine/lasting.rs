//! Keeps an iterator chain that is only borrowed, as by `any` or `next`, in a temporary.
//!
//! Such a chain is dropped with its statement, also on a panic: in `(a(), chain.any(…))` it outlives the value of `a()`.
//! The variables of its loop would be dropped too soon. So `match (a, b, c) { (x, y, z) => body }`, where `a` and `b`
//! are parts of the chain, becomes `match (&mut (a, b), c) { (&mut (ref mut x, ref mut y), z) => body }`, with `*x` for
//! each `x` in `body`.

use crate::emit::{runtime, tuples};
use crate::ids::VariableId;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variables_declared};
use crate::syntax::template::template;
use crate::syntax::{generated, idents, same_name, start_of, take};
use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprMatch, Ident, Pat, PatIdent};

/// Rewrites the `match` that a chain has become, whose first `count` operands are parts of the chain.
pub fn keep_in_temporary(chain: &mut ExprMatch, count: usize) {
    let (arm, span) = (&mut chain.arms[0], chain.match_token.span);
    let (Pat::Tuple(names), Expr::Tuple(values)) = (arm.pat.clone(), take(&mut chain.expr)) else {
        unreachable!("`Operands::around` made it")
    };
    let mut lasting: Vec<(Pat, Expr)> = names.elems.into_iter().zip(values.elems).collect();
    let others = lasting.split_off(count);
    for (pattern, _) in &mut lasting {
        if let Pat::Ident(binding) = pattern {
            bind_by_reference(binding, &mut arm.body);
        }
    }
    let (names, values) = tuples(span, lasting);
    let borrowed = Pat::Reference(syn::PatReference {
        attrs: Vec::new(),
        and_token: syn::Token![&](generated(span)),
        mutability: Some(syn::Token![mut](generated(span))),
        pat: Box::new(names),
    });
    let temporary = (borrowed, template!(span, [values] => &mut _0));
    (arm.pat, *chain.expr) = tuples(span, std::iter::once(temporary).chain(others).collect());
}

fn bind_by_reference(binding: &mut PatIdent, body: &mut Expr) {
    let (name, span) = (&binding.ident, start_of(body));
    let mut uses = Uses { name, inner: variables_declared(body), rewrites: false, is_in_move: false, direct_use: None };
    uses.visit_expr_mut(body);
    if let Some(at) = uses.direct_use {
        // The copy is all that the body sees. It has no destructor, so it does not matter where that lives.
        let (runtime, mutability) = (runtime(name.span()), binding.mutability.take());
        let mut used = name.clone();
        used.set_span(name.span().located_at(at));
        let copy = template!(at, [] => #runtime::copy_of_captured(#used));
        *body = template!(span, [copy, take(body)] => { let #mutability #name = _0; _1 });
    } else {
        Uses { rewrites: true, ..uses }.visit_expr_mut(body);
    }
    binding.by_ref = Some(syn::Token![ref](generated(span)));
}

/// Visits the uses of one operand.
struct Uses<'a> {
    name: &'a Ident,
    /// The variables of the body itself, which may have the same name.
    inner: Vec<VariableId>,
    /// Whether to put `*name` for each use.
    rewrites: bool,
    /// In a `move` closure or block, which would take the reference in place of the value.
    is_in_move: bool,
    /// A use that cannot be written as `*name`.
    direct_use: Option<Span>,
}

impl Uses<'_> {
    fn is_use(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::Path(it) if it.path.get_ident().is_some_and(|name| same_name(name, self.name)))
            && Mark::Variable.of(expr).is_none_or(|variable| !self.inner.contains(&variable))
    }
}

impl VisitMut for Uses<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    /// A binding without a mark is the `let x = x;` by which a handler, a reset or a closure in line takes a variable.
    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        if Mark::Variable.get(&binding.attrs).is_none() && same_name(&binding.ident, self.name) {
            self.direct_use.get_or_insert(binding.ident.span());
        }
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if self.is_use(expr) {
            if self.is_in_move {
                self.direct_use.get_or_insert(start_of(expr));
            }
            if self.rewrites {
                *expr = template!(start_of(expr), [take(expr)] => (*_0));
            }
            return;
        }
        let (kind, was_in_move) = (macros::kind(expr), self.is_in_move);
        self.is_in_move |= match &*expr {
            Expr::Closure(syn::ExprClosure { capture, .. }) | Expr::Async(syn::ExprAsync { capture, .. }) => {
                capture.is_some()
            }
            _ => false,
        };
        match (kind, expr) {
            (Some(Kind::Unknown), Expr::Call(call)) => {
                let named = idents(macros::original(call).tokens.clone());
                if named.iter().any(|name| same_name(name, self.name))
                    || call.args.iter().any(|argument| self.is_use(argument))
                {
                    self.direct_use.get_or_insert(start_of(&call.func));
                }
            }
            (Some(kind), Expr::Call(call)) => {
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(macros::argument_value(kind, argument)));
            }
            (_, expr) => visit_mut::visit_expr_mut(self, expr),
        }
        self.is_in_move = was_in_move;
    }
}
