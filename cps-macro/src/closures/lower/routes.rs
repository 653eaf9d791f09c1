//! Makes the route that `prepare` has asked for with `route_to(origin, value, target_type)`.
//!
//! A route is a closure that repeats the recipe of `value`, and the recipes of the variables in that, back to the origin.
//! It owns a copy of each key, so it can outlive the variables.

use super::Lowerer;
use super::patterns::matched_again;
use super::recipes::is_compound;
use crate::closures::ir::{Role, Variables};
use crate::closures::uses;
use crate::emit::runtime;
use crate::ids::{Id, VariableId};
use crate::syntax::marks::{Mark, variable, variables_declared};
use crate::syntax::template::{block_expr, template};
use crate::syntax::{bare, field_path, generated, refusal, start_of};
use proc_macro2::Span;
use quote::format_ident;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprCall, Ident, Stmt};

impl Lowerer<'_> {
    pub(super) fn route(&mut self, call: ExprCall) -> Expr {
        let arguments: Vec<Expr> = call.args.into_iter().collect();
        let Ok([origin, value, target_type]) = <[Expr; 3]>::try_from(arguments) else {
            unreachable!("`prepare` gives it three")
        };
        let (span, runtime) = (start_of(&value), runtime(start_of(&value)));
        let mut value = self.residual(value, uses::Role::Value);
        let is_reference = variable(&origin).is_some_and(|id| self.is_reference(id));
        let again = self.recipe(&mut value, |finder, value| finder.content(value));
        let Some((mut steps, keys)) = again.and_then(|again| Steps::of(self, &origin, is_reference, again)) else {
            let problem = "this `&mut` is used after a multi-shot shift, and a resumption could not find it again in its own copy of the owner";
            let help =
                "name a field or an element, as in `&mut self.items[at]`; or keep an index, and borrow after the shift";
            self.error.get_or_insert(refusal(span, problem, help));
            return value;
        };
        for key in keys {
            let name = name_in_route(key);
            steps = template!(span, [self.path(key), steps] => { let #name = ::core::clone::Clone::clone(&_0); _1 });
        }
        let origin = if is_reference { template!(span, [origin] => *_0) } else { origin };
        template!(span, [value, origin, target_type, steps] => {
            #runtime::route(#runtime::Wrapped::wrapping(_0), (#runtime::type_of(&_1), _2), _3)
        })
    }
}

fn name_in_route(id: VariableId) -> Ident {
    format_ident!("part{}", id.index(), span = Span::mixed_site())
}

/// Turns recipes into the body of the closure, in which no variable is one of the function's.
struct Steps<'a, 'b> {
    lowerer: &'a Lowerer<'b>,
    origin: &'a Expr,
    is_reference: bool,
    statements: Vec<Stmt>,
    /// The variables that the statements declare.
    declared: Variables,
    keys: Variables,
    /// A recipe starts from somewhere other than the origin, or also needs a borrow that may have ended.
    is_lost: bool,
}

impl Steps<'_, '_> {
    /// The closure, and the keys that it needs.
    fn of(lowerer: &Lowerer<'_>, origin: &Expr, is_reference: bool, mut recipe: Expr) -> Option<(Expr, Variables)> {
        let (span, runtime) = (start_of(&recipe), runtime(start_of(&recipe)));
        let (declared, (statements, keys)) = (variables_declared(&recipe).into_iter().collect(), Default::default());
        let mut steps = Steps { lowerer, origin, is_reference, statements, declared, keys, is_lost: false };
        steps.visit_expr_mut(&mut recipe);
        let Steps { statements: mut stmts, keys, is_lost, .. } = steps;
        stmts.push(Stmt::Expr(template!(span, [recipe] => #runtime::Wrapped::target(_0)), None));
        let body = block_expr(syn::Block { stmts, brace_token: syn::token::Brace(generated(span)) });
        (!is_lost).then(|| (template!(span, [body] => move |origin| _0), keys))
    }

    fn declare(&mut self, id: VariableId) {
        match self.lowerer.roles.get(&id) {
            _ if self.declared.contains(&id) => {}
            Some(Role::Key) => _ = self.keys.insert(id),
            Some(&Role::Found(at)) => {
                let recipe = self.lowerer.recipes[at].clone();
                self.is_lost |= is_compound(&recipe.value);
                self.declared.extend(variables_declared(&recipe.value));
                let mut stmt = matched_again(recipe.pattern, recipe.value);
                self.visit_stmt_mut(&mut stmt);
                self.statements.push(stmt);
            }
            _ => self.is_lost = true,
        }
    }
}

impl VisitMut for Steps<'_, '_> {
    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        if let Some(id) = Mark::Variable.get(&binding.attrs) {
            self.declared.insert(id);
            (binding.ident, binding.attrs) = (name_in_route(id), Vec::new());
            binding.mutability.take_if(|_| binding.by_ref.is_none());
        }
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let span = start_of(expr);
        if field_path(expr).is_some() && field_path(expr) == field_path(self.origin) {
            *expr = if self.is_reference { template!(span, [] => origin) } else { template!(span, [] => (*origin)) };
        } else if let Some(id) = variable(bare(expr)) {
            self.declare(id);
            let name = name_in_route(id);
            *expr = syn::parse_quote!(#name);
        } else {
            visit_mut::visit_expr_mut(self, expr);
        }
    }
}
