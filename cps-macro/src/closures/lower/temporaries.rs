//! Keeps temporaries for as long as Rust does, where a fork would end them sooner or later.
//!
//! A `match` that forks runs in a closure, which would drop its scrutinee's temporaries. So the arm is *chosen* first, by
//! a `match` that does not fork and gives the arm's variables: `match s { A(x) => Ok((x,)), B(y, _) => Err((y,)) }`.

use super::guards::match_of;
use super::{Entry, Lowerer, let_statement};
use crate::closures::ir::{Arm, Role, Statement, Value};
use crate::emit::{runtime, tuples};
use crate::ids::VariableId;
use crate::resolve::Variable;
use crate::syntax::marks::{Mark, variable, variables_bound, variables_used};
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, generated, is_place, place_root, projected, start_of, take};
use crate::ty::Ty;
use crate::uses::{Classifier, Role as Operand, has_temporary, is_constant, is_constructor, is_temporary, operands};
use proc_macro2::Span;
use std::collections::BTreeMap;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat, Type, parse_quote_spanned};

impl Lowerer<'_> {
    /// Lowers an expression whose temporaries are dropped when it ends, and gives what is left after its last fork.
    pub(super) fn complete(&mut self, expr: Expr, annotation: Option<&Type>) -> Expr {
        self.enclosed(expr, annotation, Self::value)
    }

    /// The same, with another way to lower it.
    pub(super) fn enclosed(
        &mut self,
        expr: Expr,
        annotation: Option<&Type>,
        lower: fn(&mut Self, Expr) -> Value,
    ) -> Expr {
        let (span, ty) = (start_of(&expr), self.type_of(&expr));
        let (outer, kept) = (std::mem::take(&mut self.out), std::mem::take(&mut self.keeps_temporary));
        let mut value = lower(self, expr);
        let entries = std::mem::replace(&mut self.out, outer);
        if std::mem::replace(&mut self.keeps_temporary, kept) {
            value = Value::Block(None, Box::new(self.finish_block(entries, value)));
        } else {
            self.out.extend(entries);
        }
        if let Value::Plain(rest) = value {
            return rest;
        }
        let result = self.variable("value", span, ty, Some(Role::Operand));
        self.bind(result, annotation.filter(|_| !matches!(value, Value::Call(_))).cloned(), value);
        self.path(result)
    }

    /// Of the temporaries in `let p = (&a(), b())`, only the borrowed `a()` outlasts the statement. So where a fork would
    /// keep the others or end that one, this becomes `let (x, y) = (a(), b()); let p = (&identity(x), y)`.
    ///
    /// If the value `is_open`, it is lowered in the block itself, and would keep them all.
    pub(super) fn borrow_later(&mut self, value: &mut Expr, is_open: bool) {
        let (span, runtime) = (start_of(value), runtime(start_of(value)));
        if !self.forks(value) || !(is_open || is_assembled(value) && crate::closures::extends_temporary(value)) {
            return;
        }
        let is_projection = matches!(bare(value), Expr::Reference(it) if variable(place_root(&it.expr)).is_some());
        let (mut all, is_found) = (Vec::new(), is_open && !is_projection && self.is_mutable_reference(value));
        self.add_ingredients(value, Operand::Place, is_found, &mut all);
        let first = all.iter().position(|(ingredient, _)| has_temporary(ingredient));
        if is_open && first.is_none_or(|first| is_found || first + 1 == all.len()) {
            // Accessors have to run between the ingredients, and only projections follow the last one. So each is a scope of
            // its own.
            all.retain(|(ingredient, _)| has_temporary(ingredient) && self.forks(ingredient));
            for (ingredient, _) in all {
                let id = self.variable("value", span, self.type_of(ingredient), Some(Role::Operand));
                *ingredient = template!(span, [self.pattern(id), take(bare_mut(ingredient)), self.path(id)] => ({ let _0 = _1; _2 }));
            }
            return;
        }
        let mut pairs = Vec::new();
        for (ingredient, role) in all {
            let id = self.variable("value", span, self.type_of(ingredient), Some(Role::Operand));
            let name = self.path(id);
            let name = if role == Operand::Place { template!(span, [name] => #runtime::identity(_0)) } else { name };
            pairs.push((self.pattern(id), std::mem::replace(ingredient, name)));
        }
        let (names, values) = tuples(span, pairs);
        let values = self.complete(values, None);
        self.push_let(names, template!(span, [values] => { _0 }));
    }

    /// Adds what has to be evaluated before an expression can be assembled, in order. If it `is_found`, standard
    /// accessors count as projections.
    fn add_ingredients<'e>(
        &self,
        expr: &'e mut Expr,
        role: Operand,
        is_found: bool,
        all: &mut Vec<(&'e mut Expr, Operand)>,
    ) {
        let is_read = role == Operand::Value && is_place(expr);
        let is_accessor = is_found
            && matches!(bare(expr), Expr::MethodCall(_) | Expr::Try(_))
            && !self.is_fork(bare(expr))
            && self.is_mutable_reference(expr);
        if is_constant(expr) || !is_read && variable(expr).is_some() {
            return;
        }
        if is_read || !is_assembled(expr) && !is_accessor {
            return all.push((expr, role));
        }
        operands(expr).into_iter().for_each(|(operand, role)| self.add_ingredients(operand, role, is_found, all));
    }

    /// Whether a scrutinee is a temporary that may have something to drop.
    fn is_owned(&self, scrutinee: &Expr) -> bool {
        is_temporary(scrutinee) && !self.type_of(scrutinee).has_no_drop()
    }

    /// Has the temporaries of a `match` that is an operand last to the end of its statement.
    pub(super) fn outlast(&mut self, value: Value) -> Value {
        let Value::Match(scrutinee, mut arms) = value else { return value };
        let classifier = Classifier::new(self.program, self.function);
        let leaves_parts = self.is_owned(&scrutinee) && arms.iter().any(|arm| classifier.shape(&arm.pattern).leaves);
        // The pattern of a variable that is found again has to stay with its value. A recipe leaves nothing to drop.
        let is_found = |id| matches!(self.roles.get(&id), Some(Role::Found(_) | Role::Position));
        let has_recipe = arms.iter().flat_map(|arm| variables_bound(&arm.pattern)).any(is_found);
        if has_recipe || !leaves_parts && !has_temporary(&scrutinee) {
            return Value::Match(scrutinee, arms);
        }
        let span = start_of(&scrutinee);
        arms.iter_mut().for_each(|arm| self.use_guarded(arm, span));
        let tests = arms.iter_mut().map(|arm| (arm.pattern.clone(), arm.guard.take())).collect();
        let (choice, patterns) = self.choose_arm(scrutinee, tests);
        arms.iter_mut().zip(patterns).for_each(|(arm, pattern)| arm.pattern = pattern);
        let chosen = self.variable("chosen", span, Ty::Unknown, Some(Role::Operand));
        self.out.push(Entry::Around { value: choice, pattern: self.pattern(chosen), otherwise: None });
        self.keeps_temporary = true;
        Value::Match(template!(span, [self.path(chosen)] => { _0 }), arms)
    }

    /// Without its guard, an arm may not use a variable at all, which `rustc` would warn of.
    fn use_guarded(&self, arm: &mut Arm, span: Span) {
        let (mut unused, guarded) = (variables_bound(&arm.pattern), arm.guard.iter().flat_map(variables_used));
        let guarded: Vec<_> = guarded.collect();
        arm.body.walk(&mut |leaf| {
            leaf.expressions().into_iter().flat_map(variables_used).for_each(|used| unused.retain(|&id| id != used));
        });
        for id in unused.into_iter().filter(|id| guarded.contains(id)) {
            let ignored = let_statement(parse_quote_spanned!(generated(span)=> _), self.path(id));
            arm.body.statements.insert(0, Statement::Plain(ignored));
        }
    }

    /// `let … else` drops its value's temporaries, and what the pattern leaves of it, before it goes on in either way.
    /// Gives a value without any, and the pattern for that.
    pub(super) fn matched_apart(&mut self, value: Expr, pattern: Pat) -> (Expr, Pat) {
        let is_extended = Classifier::new(self.program, self.function).shape(&pattern).borrows;
        if !has_temporary(&value) && (is_extended || !self.is_owned(&value)) {
            return (value, pattern);
        }
        let span = start_of(&value);
        let tests = vec![(pattern, None), (parse_quote_spanned!(generated(span)=> _), None)];
        let (choice, mut patterns) = self.choose_arm(value, tests);
        let chosen = self.variable("chosen", span, Ty::Unknown, None);
        self.push_let(self.pattern(chosen), choice);
        (self.path(chosen), patterns.swap_remove(0))
    }

    /// Gives the `match` that chooses among these patterns and guards, and for each the pattern that binds its variables.
    fn choose_arm(&mut self, scrutinee: Expr, tests: Vec<(Pat, Option<Expr>)>) -> (Expr, Vec<Pat>) {
        let (span, runtime, count) = (start_of(&scrutinee), runtime(start_of(&scrutinee)), tests.len());
        let (mut cases, mut patterns) = (Vec::new(), Vec::new());
        for (at, (mut pat, mut guard)) in tests.into_iter().enumerate() {
            let bound = variables_bound(&pat);
            let mut copies = Copies(bound.iter().map(|&id| (id, self.namesake(id))).collect());
            copies.visit_pat_mut(&mut pat);
            guard.iter_mut().for_each(|guard| copies.visit_expr_mut(guard));
            let pairs = bound.iter().map(|id| (self.pattern(*id), self.path(copies.0[id]))).collect();
            let (mut names, mut values) = tuples(span, pairs);
            let variants = (at + 1 < count).then_some("Ok").into_iter().chain(std::iter::repeat_n("Err", at));
            for variant in variants.map(|name| syn::Ident::new(name, generated(span))) {
                let mut wrapped: Pat = parse_quote_spanned!(generated(span)=> #runtime::#variant());
                let Pat::TupleStruct(inside) = &mut wrapped else { unreachable!("it is one") };
                inside.elems.push(names);
                (names, values) = (wrapped, template!(span, [values] => #runtime::#variant(_0)));
            }
            // A `mut` may change what a pattern binds, so it stays, and must not be warned of.
            for &copy in copies.0.values().filter(|&&copy| self.program.variables[copy].is_mutable) {
                values = template!(span, [self.path(copy), values] => { let _ = &mut _0; _1 });
            }
            cases.push((pat, guard, values));
            patterns.push(names);
        }
        (match_of(scrutinee, cases), patterns)
    }

    /// Another variable with the same name.
    fn namesake(&mut self, id: VariableId) -> VariableId {
        let variable = Variable { generated_name: None, ..self.program.variables[id].clone() };
        self.program.add_variable(variable)
    }
}

/// Whether this only borrows, projects or puts together other values.
fn is_assembled(expr: &Expr) -> bool {
    is_constructor(expr) || projected(expr).is_some() || matches!(bare(expr), Expr::Reference(_))
}

/// Marks code as naming other variables.
struct Copies(BTreeMap<VariableId, VariableId>);

impl VisitMut for Copies {
    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        if let Some(&copy) = Mark::Variable.get(&binding.attrs).and_then(|id| self.0.get(&id)) {
            Mark::Variable.set(&mut binding.attrs, copy);
        }
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Some(&copy) = Mark::Variable.of(expr).and_then(|id| self.0.get(&id)) {
            Mark::Variable.put(expr, copy);
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}
