//! Works out how to find a `&mut` again after a fork, in the branch's own copy of its owner.
//!
//! `let cell = &mut self.rows[next()]` becomes `let cell = &mut self.rows[keep(next(), &mut key)]`, with the recipe
//! `&mut self.rows[kept(&key)]`. This module gives variables their recipes, and [`finder`](super::finder) makes
//! the recipe of an expression.

use super::Lowerer;
use super::finder::{Finder, Keys, NameKeys, Step, coerced, nth, step_of};
use super::patterns::{
    columns, forget_plain_items, has_independent_test, is_ambiguous, keep_found_names, occupied_entry,
};
use crate::closures::ir::{Recipe, Role};
use crate::emit::{generated_call, runtime};
use crate::ids::VariableId;
use crate::syntax::hygiene::is_generated;
use crate::syntax::marks::{Mark, variable, variables_bound, variables_free, variables_used};
use crate::syntax::template::template;
use crate::syntax::{FieldPath, bare, bare_mut, contains, is_place, place_root, search, start_of, take};
use crate::ty::Ty;
use crate::uses::sees_replaced_reference;
use std::collections::BTreeMap;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat, Stmt, Type, UnOp};

/// The iterator variable in `items.next()` or `Iterator::next(&mut items)`.
pub fn advanced(expr: &Expr) -> Option<VariableId> {
    match (generated_call(expr, "next"), bare(expr)) {
        (Some(Expr::Reference(items)), _) => variable(&items.expr),
        (_, Expr::MethodCall(call)) if call.method == "next" && call.args.is_empty() => variable(&call.receiver),
        _ => None,
    }
}

/// The iterator variable in the check that a chain's first step is the standard one.
fn step_checked(expr: &Expr) -> Option<VariableId> {
    let Expr::Reference(items) = generated_call(expr, "is_standard_step")? else { return None };
    variable(&items.expr)
}

/// Whether `outer` calls a method on the variable, with `inner` among its arguments.
fn changes_around(outer: &Expr, inner: &Expr, id: VariableId) -> bool {
    let Expr::MethodCall(call) = outer else { return false };
    variable(&call.receiver) == Some(id) && call.args.iter().any(|it| contains(it, |part| std::ptr::eq(part, inner)))
}

impl Lowerer<'_> {
    /// Whether a variable is a `&mut` that this pass keeps track of, or holds some.
    pub(super) fn is_reference(&self, id: VariableId) -> bool {
        match self.roles.get(&id) {
            Some(Role::Loan { .. }) => true,
            Some(&Role::Found(recipe)) => !self.recipes[recipe].is_shared,
            _ => false,
        }
    }

    /// Whether places that start from this variable can be borrowed mutably, and found again.
    pub(super) fn is_mutable_root(&self, id: VariableId) -> bool {
        let variable = &self.program.variables[id];
        let is_owner = variable.is_mutable && !matches!(variable.ty, Ty::Shared(_)) && !self.roles.contains_key(&id);
        self.is_reference(id) || is_owner && self.locals.contains(&id)
    }

    /// Whether a value has a recipe.
    pub(super) fn is_mutable_reference(&self, value: &Expr) -> bool {
        Finder { keys: None, known: self, inner: Vec::new() }.value(&mut value.clone()).is_some()
    }

    pub(super) fn is_mutable_iterator(&self, items: &Expr) -> bool {
        Finder { keys: None, known: self, inner: Vec::new() }.iterator(&mut items.clone()).is_some()
    }

    /// A new key, declared with this value.
    pub(super) fn key(&mut self, value: Expr) -> Expr {
        let key = self.variable("key", start_of(&value), Ty::Unknown, Some(Role::Key));
        self.program.variables[key].is_mutable = true;
        self.push_let(self.pattern(key), value);
        self.path(key)
    }

    /// Declares the variables of a pattern, and gives them recipes if a fork may come before their last use.
    pub(super) fn bind_pattern(&mut self, patterns: &[&Pat], value: &mut Expr, may_cross: bool) {
        if may_cross && !patterns.is_empty() {
            self.find_all_again(patterns, None, value);
        }
        self.locals.extend(patterns.iter().flat_map(|pattern| variables_bound(pattern)));
    }

    /// Gives recipes to the variables of `let pattern = value`, if that has one.
    pub(super) fn find_again(&mut self, pattern: &Pat, value: &mut Expr) -> bool {
        match pattern {
            Pat::Type(typed) => self.find_all_again(&[&typed.pat], Some(&typed.ty), value),
            pattern => self.find_all_again(&[pattern], None, value),
        }
    }

    fn find_all_again(&mut self, patterns: &[&Pat], annotation: Option<&Type>, value: &mut Expr) -> bool {
        if let (Expr::Tuple(values), None) = (bare_mut(value), annotation)
            && let Some(columns) = columns(patterns, values.elems.len())
        {
            let found: Vec<bool> =
                columns.iter().zip(&mut values.elems).map(|(it, value)| self.find_all_again(it, None, value)).collect();
            return found.contains(&true);
        }
        if let [Pat::Ident(binding)] = patterns
            && let Some(id) = Mark::Variable.get(&binding.attrs)
            && (self.count(id, value) || annotation.is_none() && self.share_field(id, value))
        {
            return true;
        }
        if generated_call(value, "iterator").is_some() {
            // A chain's iterator travels as a `for` loop's does.
            self.roles.extend(patterns.iter().flat_map(|it| variables_bound(it)).map(|id| (id, Role::Operand)));
            return false;
        }
        let is_collected = matches!(bare(value), Expr::MethodCall(call) if call.method == "collect");
        if is_collected && !patterns.iter().flat_map(|it| variables_bound(it)).all(|id| self.stays_as_collected(id)) {
            return false;
        }
        let by_reference = is_place(value) && patterns.iter().any(|it| crate::syntax::mentions(it, "ref"));
        let items = advanced(value).and_then(|id| self.counted.get(&id)).cloned();
        let is_checked = advanced(value).is_none() && !self.is_unchecked(value);
        let Some(again) = self.recipe(value, |it, value| if by_reference { it.place(value) } else { it.value(value) })
        else {
            return false;
        };
        let is_checked = is_checked && !contains(&again, |it| generated_call(it, "repeatable").is_some());
        let again = annotation.filter(|_| !by_reference && !is_collected).into_iter().fold(again, coerced);
        let is_only_ref = by_reference && !variable(value).is_some_and(|id| self.is_reference(id));
        for &pattern in patterns {
            let mut found = pattern.clone();
            if let (Some(items), Pat::TupleStruct(some)) = (&items, &mut found) {
                some.elems.iter_mut().for_each(|item| forget_plain_items(item, items));
            }
            keep_found_names(&mut found, is_only_ref, &|_| true);
            let references = variables_bound(&found);
            keep_found_names(&mut found, is_only_ref, &|id| is_collected || self.is_steady(id, pattern));
            let is_doubtful = is_ambiguous(pattern) || has_independent_test(&found) && self.names_field_of(value);
            let is_lost = |id: &VariableId| is_doubtful || !variables_bound(&found).contains(id);
            if !self.is_unchecked(value) {
                self.lost.extend(references.into_iter().filter(is_lost));
            }
            if is_doubtful {
                continue;
            }
            for id in variables_bound(&found) {
                self.roles.insert(id, Role::Found(self.recipes.len()));
            }
            let is_checked = is_checked && !is_only_ref && !matches!(pattern, Pat::Ident(_));
            self.recipes.push(Recipe { pattern: found, value: again.clone(), is_checked, is_shared: false });
        }
        true
    }

    /// Whether a `mut` variable of a pattern always points where it first did.
    fn is_steady(&self, id: VariableId, pattern: &Pat) -> bool {
        let is_it = |expr: &Expr| variable(expr) == Some(id);
        if is_generated(self.program.variables[id].ident.span()) {
            let is_lent =
                |expr: &Expr| matches!(expr, Expr::Reference(it) if it.mutability.is_some() && is_it(&it.expr));
            return !self.is_assigned(pattern) && !contains(&self.whole, is_lent);
        }
        let mut is_handed_on = false;
        search(&self.whole, |expr| {
            let takes = |stmt: &Stmt| matches!(stmt, Stmt::Local(syn::Local { pat, init: Some(init), .. }) if is_it(&init.expr) && !crate::syntax::mentions(pat, "ref"));
            is_handed_on |= matches!(expr, Expr::Block(it) if it.block.stmts.iter().any(takes));
            true
        });
        let uses = variables_used(&self.whole).iter().filter(|&&it| it == id).count();
        // An entry needs its `mut` for `insert` and `get_mut`, and has no method that moves it to another key.
        let mut calls = 0;
        search(&self.whole, |expr| {
            calls += usize::from(matches!(expr, Expr::MethodCall(call) if is_it(&call.receiver)));
            true
        });
        is_handed_on && uses == 1 || occupied_entry(pattern) == Some(id) && calls == uses
    }

    /// Whether this is a place, and the body gets at one of its fields directly, or by another pattern.
    fn names_field_of(&self, place: &Expr) -> bool {
        let Some(root) = variable(place_root(place)) else { return false };
        let depth = |place: &Expr| {
            let steps = std::iter::successors(Some(place), |place| crate::syntax::projected(place));
            steps.filter(|it| matches!(bare(it), Expr::Field(_))).count()
        };
        let is_matched = |value: &Expr| match bare(value) {
            Expr::Reference(borrow) => variable(place_root(&borrow.expr)) == Some(root),
            value => variable(place_root(value)) == Some(root),
        };
        let takes_apart =
            |stmt: &&Stmt| matches!(stmt, Stmt::Local(syn::Local { init: Some(init), .. }) if is_matched(&init.expr));
        let mut patterns = 0;
        search(&self.whole, |expr| {
            patterns += match expr {
                Expr::Let(syn::ExprLet { expr, .. }) | Expr::Match(syn::ExprMatch { expr, .. }) => {
                    is_matched(expr).into()
                }
                _ => blocks_of(expr).flat_map(|block| &block.stmts).filter(takes_apart).count(),
            };
            true
        });
        patterns > 1 || contains(&self.whole, |it| variable(place_root(it)) == Some(root) && depth(it) > depth(place))
    }

    /// Whether only the last use of a `Vec` of `&mut` may change it, so that its first contents always stand for it.
    fn stays_as_collected(&self, id: VariableId) -> bool {
        let (mut reads, mut is_repeated, mut last_is_read) = (0, false, false);
        search(&self.whole, |expr| {
            let is_loop = matches!(expr, Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_));
            is_repeated |= is_loop && variables_free(expr).contains(&id);
            if let Expr::MethodCall(call) = expr
                && variable(&call.receiver) == Some(id)
            {
                let is_read = call.method == "len" || call.method == "is_empty";
                reads += usize::from(is_read);
                // In `all.remove(choose(all.len()))`, the read is written later but made first.
                last_is_read = is_read && !contains(&self.whole, |outer| changes_around(outer, expr, id));
            }
            last_is_read &= !matches!(expr, Expr::Index(it) if variable(&it.expr) == Some(id));
            true
        });
        let others = variables_used(&self.whole).iter().filter(|&&used| used == id).count() - reads;
        // An alias could change it twice.
        let is_aliased = contains(&self.whole, |expr| match expr {
            Expr::Reference(borrow) => variable(&borrow.expr) == Some(id),
            Expr::Index(it) => variable(&it.expr) == Some(id) && matches!(bare(&it.index), Expr::Range(_)),
            Expr::MethodCall(call) => variable(&call.receiver) == Some(id) && call.method.to_string().contains("_mut"),
            _ => false,
        });
        others == 0 || others == 1 && !is_repeated && !last_is_read && !is_aliased
    }

    /// `let items = place.iter_mut()` can wait until after a fork, if it is made once now to keep its keys.
    pub(super) fn postponed_iterator(&mut self, items: &mut Expr) -> Option<Expr> {
        let Expr::MethodCall(call) = bare_mut(items) else { return None };
        // A filter does nothing yet, so it can wait if its closure sees the same values later.
        let is_lazy = step_of(call) == Some(Step::Filter)
            && call.args.first().is_some_and(|test| {
                let is_fixed = |&id: &VariableId| !self.program.variables[id].is_mutable;
                matches!(test, Expr::Closure(it) if it.capture.is_none() || variables_free(test).iter().all(is_fixed))
                    && !sees_replaced_reference(self.program, self.function, test, &self.whole)
            });
        if is_lazy {
            *call.receiver = self.postponed_iterator(&mut call.receiver)?;
            return Some(take(items));
        }
        let again = self.recipe(items, |finder, items| finder.iterator(items))?;
        self.push_let(syn::parse_quote!(_), take(items));
        Some(again)
    }

    /// Whether a value comes from an iterator or a tuple, where a `&mut` may sit beside other things.
    fn is_unchecked(&self, value: &Expr) -> bool {
        let is_mixed = |id| matches!(self.roles.get(&id), Some(&Role::Found(at)) if contains(&self.recipes[at].value, |it| generated_call(it, "repeatable").is_some()) || self.is_unchecked(&self.recipes[at].value));
        contains(value, |part| {
            matches!(part, Expr::Tuple(_))
                || variable(part)
                    .is_some_and(|id| is_generated(self.program.variables[id].ident.span()) && is_mixed(id))
        })
    }

    /// Runs `find` on a copy, to see whether there is a recipe, and then on the value, to keep its keys.
    pub(super) fn recipe(
        &mut self,
        value: &mut Expr,
        find: impl Fn(&mut Finder<'_, '_>, &mut Expr) -> Option<Expr>,
    ) -> Option<Expr> {
        find(&mut Finder { keys: None, known: self, inner: Vec::new() }, &mut value.clone())?;
        let mut keys = Keys { first: self.program.variables.next_id(), spans: Vec::new() };
        let again = find(&mut Finder { keys: Some(&mut keys), known: self, inner: Vec::new() }, value);
        let mut names = Vec::new();
        for span in keys.spans {
            let runtime = runtime(span);
            names.push(self.key(template!(span, [] => #runtime::None)));
        }
        let mut again = again.expect("the copy had a recipe");
        let mut namer = NameKeys { first: keys.first, names };
        [value, &mut again].into_iter().for_each(|expr| namer.visit_expr_mut(expr));
        Some(again)
    }

    /// Makes an iterator over `&mut`, which is only ever advanced, into a position. Each turn makes it again.
    fn count(&mut self, id: VariableId, items: &mut Expr) -> bool {
        let mut advances = 0;
        search(&self.whole, |expr| {
            advances += usize::from(advanced(expr).or_else(|| step_checked(expr)) == Some(id));
            true
        });
        let is_only_advanced = advances == variables_used(&self.whole).iter().filter(|&&used| used == id).count();
        let is_loop = ["into_iter", "iterator"].iter().any(|name| generated_call(items, name).is_some());
        let is_iterator = is_loop
            || matches!(bare(items), Expr::MethodCall(call) if matches!(step_of(call), Some(Step::Iterate | Step::Adapt)));
        if !is_only_advanced || !is_iterator || !self.program.variables[id].is_mutable {
            return false;
        }
        let Some(again) = self.recipe(items, |finder, items| finder.iterator(items)) else { return false };
        *items = template!(start_of(items), [take(items)] => { let _ = _0; 0usize });
        self.roles.insert(id, Role::Position);
        self.counted.insert(id, again);
        true
    }

    /// `&local.field` is found again too, so that it goes on seeing the local when the local's other fields change.
    fn share_field(&mut self, id: VariableId, value: &Expr) -> bool {
        let Expr::Reference(syn::ExprReference { mutability: None, expr: place, .. }) = bare(value) else {
            return false;
        };
        let Expr::Field(field) = bare(place) else { return false };
        let Some(root) = variable(&field.base).filter(|&root| self.is_mutable_root(root)) else { return false };
        // The root may be a reference itself, and then this borrow does not keep it from being replaced.
        let is_root = |place: &Expr| match bare(place) {
            Expr::Unary(it) if matches!(it.op, UnOp::Deref(_)) => variable(&it.expr) == Some(root),
            place => variable(place) == Some(root),
        };
        let is_owner = match &self.program.variables[root].ty {
            Ty::Mutable(target) => matches!(**target, Ty::Named(..)),
            ty => matches!(ty, Ty::Named(..)),
        };
        let may_be_replaced = contains(&self.whole, |expr| match expr {
            Expr::Call(it) => !is_owner && it.args.iter().any(is_root),
            Expr::MethodCall(it) => !is_owner && it.args.iter().chain([&*it.receiver]).any(is_root),
            Expr::Assign(it) => is_root(&it.left) || !is_place(&it.left) && variables_used(&it.left).contains(&root),
            Expr::Reference(it) => it.mutability.is_some() && is_root(&it.expr),
            _ => false,
        });
        if may_be_replaced || self.program.variables[id].is_mutable {
            return false;
        }
        self.roles.insert(id, Role::Found(self.recipes.len()));
        self.recipes.push(Recipe {
            pattern: self.pattern(id),
            value: value.clone(),
            is_checked: false,
            is_shared: true,
        });
        true
    }

    /// A recipe for a tuple or a `zip` finds all the parts, though the program may be done with one and change its owner.
    pub(super) fn watched(&self) -> BTreeMap<VariableId, Vec<FieldPath>> {
        let found = self.roles.iter().filter_map(|(&id, role)| match role {
            Role::Found(at) => Some((id, &self.recipes[*at].value)),
            _ => None,
        });
        let all = found.chain(self.counted.iter().map(|(&id, items)| (id, items)));
        all.filter(|(_, recipe)| is_compound(recipe)).map(|(id, recipe)| (id, self.places_in(recipe))).collect()
    }

    /// The places that a recipe borrows, also by way of the recipes of its variables.
    fn places_in(&self, recipe: &Expr) -> Vec<FieldPath> {
        let mut places = Vec::new();
        search(recipe, |part| {
            let Some(path) = FieldPath::around(part) else { return true };
            match self.roles.get(&path.root) {
                Some(Role::Key) => return false,
                Some(&Role::Found(at)) => places.extend(self.places_in(&self.recipes[at].value)),
                _ => {}
            }
            places.push(path);
            false
        });
        places
    }

    /// Rewrites what is left of `items.next()` for the iterators that have become positions.
    pub(super) fn advance_counted(&self, expr: &mut Expr) {
        struct Advance<'a, 'b>(&'a Lowerer<'b>);

        impl VisitMut for Advance<'_, '_> {
            fn visit_expr_mut(&mut self, expr: &mut Expr) {
                match advanced(expr).and_then(|id| Some((id, self.0.counted.get(&id)?))) {
                    Some((id, items)) => {
                        let (span, runtime) = (start_of(expr), runtime(start_of(expr)));
                        *expr = nth(items.clone(), template!(span, [self.0.path(id)] => #runtime::advance(&mut _0)));
                    }
                    // The recipe has a check of its own.
                    None if step_checked(expr).is_some_and(|id| self.0.counted.contains_key(&id)) => {
                        *expr = syn::parse_quote!(())
                    }
                    None => visit_mut::visit_expr_mut(self, expr),
                }
            }
        }

        Advance(self).visit_expr_mut(expr);
    }
}

/// Whether a recipe finds several borrows at once, which the program can end one by one.
pub fn is_compound(recipe: &Expr) -> bool {
    contains(recipe, |part| {
        matches!(part, Expr::Tuple(it) if it.elems.len() > 1)
            || matches!(part, Expr::MethodCall(it) if it.method == "zip" || it.method == "chain")
    })
}

/// The blocks that are directly in an expression.
fn blocks_of(expr: &Expr) -> impl Iterator<Item = &syn::Block> {
    match expr {
        Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => Some(block),
        Expr::If(syn::ExprIf { then_branch: block, .. }) | Expr::Loop(syn::ExprLoop { body: block, .. }) => Some(block),
        Expr::While(syn::ExprWhile { body, .. }) | Expr::ForLoop(syn::ExprForLoop { body, .. }) => Some(body),
        _ => None,
    }
    .into_iter()
}

/// The local or loan that a recipe starts from, if there is just one.
pub fn root_of(lowerer: &Lowerer<'_>, value: &Expr) -> Option<VariableId> {
    let mut roots = crate::closures::plan::roots(&lowerer.roles, &lowerer.recipes, value);
    roots.pop_first().filter(|_| roots.is_empty())
}

/// Whether a place starts from something that can be found again.
pub fn is_mutable_place(lowerer: &Lowerer<'_>, place: &Expr) -> bool {
    match variable(place_root(place)) {
        Some(id) => lowerer.is_mutable_root(id),
        None => lowerer.is_mutable_reference(place_root(place)),
    }
}
