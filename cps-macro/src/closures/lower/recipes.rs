//! Works out how to find a `&mut` again after a fork, in the branch's own copy of its owner.
//!
//! `let cell = &mut self.rows[next()]` becomes `let cell = &mut self.rows[keep(next(), &mut key)]`, with the recipe
//! `&mut self.rows[kept(&key)]`. A recipe has fields, indices, patterns, and accessors of the standard library. The
//! names of those are listed here, but it is the receiver's type that has to prove a method to be the standard one.

use super::{Lowerer, let_statement};
use crate::closures::ir::{Recipe, Role};
use crate::closures::uses::is_constant;
use crate::emit::runtime;
use crate::program::VariableId;
use crate::resolve::evidence::Ty;
use crate::syntax::marks::{Mark, variable, variables_bound, variables_declared, variables_free, variables_used};
use crate::syntax::template::{block_expr, template};
use crate::syntax::{bare, bare_mut, contains, is_place, last_name, name_of, place_root, search, start_of, take};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprMethodCall, Pat, Stmt, UnOp};

/// What a standard method does with the `&mut` that it is called on or given.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Gives a part of a collection, and can be called again.
    Access,
    /// Gives an iterator over a collection's parts.
    Iterate,
    /// Gives an iterator that can be made again, from one that can.
    Adapt,
    /// Gives some of an iterator's items, by calling the user's code.
    Filter,
    /// Gives one of an iterator's items.
    Search,
    /// Gives an iterator's items in a `Vec`.
    Collect,
    /// Takes an item out of such a `Vec`.
    Pick,
    /// Gives what is in an `Option` or a `Result`.
    Unwrap,
    /// Gives the same reference, if any, in an `Option` or a `Result`.
    Rewrap,
    /// Gives what is in an `Option` that it may have to fill first.
    Fill,
    /// Gives the value of a map's entry, which it may have to insert first.
    FillEntry,
}

fn step_of(call: &ExprMethodCall) -> Option<Step> {
    Some(match &*name_of(&call.method) {
        "get_mut" | "first_mut" | "last_mut" | "front_mut" | "back_mut" | "get_disjoint_mut" => Step::Access,
        "entry" | "split_at_mut" | "split_first_mut" | "split_last_mut" => Step::Access,
        "as_mut" | "as_deref_mut" | "as_mut_slice" | "as_mut_str" | "each_mut" => Step::Access,
        "iter_mut" | "values_mut" | "range_mut" | "chunks_mut" | "chunks_exact_mut" => Step::Iterate,
        "into_iter" | "enumerate" | "rev" | "skip" | "take" | "step_by" | "zip" | "chain" | "flatten" => Step::Adapt,
        "filter" | "skip_while" | "take_while" => Step::Filter,
        "find" | "rfind" | "next" | "nth" | "last" | "min_by_key" | "max_by_key" | "min_by" | "max_by" => Step::Search,
        "collect" => Step::Collect,
        "swap_remove" | "remove" => Step::Pick,
        "unwrap" | "expect" => Step::Unwrap,
        "ok_or" | "ok_or_else" | "ok" => Step::Rewrap,
        "insert" | "get_or_insert" | "get_or_insert_with" | "get_or_insert_default" => Step::Fill,
        "or_insert" | "or_insert_with" | "or_default" => Step::FillEntry,
        _ => return None,
    })
}

/// The argument of a call of the runtime's function with this name.
pub fn generated_call<'a>(expr: &'a Expr, name: &str) -> Option<&'a Expr> {
    let Expr::Call(call) = bare(expr) else { return None };
    call.args.first().filter(|_| is_generated_path(&call.func, name))
}

fn is_generated_path(expr: &Expr, name: &str) -> bool {
    matches!(expr, Expr::Path(it) if last_name(&it.path) == name && it.path.segments.iter().any(|it| it.ident == "__private"))
}

/// The iterator variable in `items.next()` or `Iterator::next(&mut items)`.
fn advanced(expr: &Expr) -> Option<VariableId> {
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
            self.find_all_again(patterns, value);
        }
        self.locals.extend(patterns.iter().flat_map(|pattern| variables_bound(pattern)));
    }

    /// Gives recipes to the variables of `let pattern = value`, if that has one.
    pub(super) fn find_again(&mut self, pattern: &Pat, value: &mut Expr) -> bool {
        self.find_all_again(&[if let Pat::Type(typed) = pattern { &typed.pat } else { pattern }], value)
    }

    fn find_all_again(&mut self, patterns: &[&Pat], value: &mut Expr) -> bool {
        if let Expr::Tuple(values) = bare_mut(value)
            && let Some(columns) = columns(patterns, values.elems.len())
        {
            let found: Vec<bool> =
                columns.iter().zip(&mut values.elems).map(|(it, value)| self.find_all_again(it, value)).collect();
            return found.contains(&true);
        }
        if let [Pat::Ident(binding)] = patterns
            && let Some(id) = Mark::Variable.get(&binding.attrs)
            && (self.count(id, value) || self.share_field(id, value))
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
        let is_only_ref = by_reference && !variable(value).is_some_and(|id| self.is_reference(id));
        for &pattern in patterns {
            let mut found = pattern.clone();
            let is_assigned = self.is_assigned(pattern);
            keep_found_names(&mut found, is_only_ref, is_assigned);
            if let (Some(items), Pat::TupleStruct(some)) = (&items, &mut found) {
                some.elems.iter_mut().for_each(|item| forget_plain_items(item, items));
            }
            if is_ambiguous(pattern) {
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
        others == 0 || others == 1 && !is_repeated && !last_is_read
    }

    /// `let items = place.iter_mut()` can wait until after a fork, if it is made once now to keep its keys.
    pub(super) fn postponed_iterator(&mut self, items: &mut Expr) -> Option<Expr> {
        let Expr::MethodCall(call) = bare_mut(items) else { return None };
        // A filter does nothing yet, and `rustc` checks that its closure sees the same variables later.
        let is_lazy = step_of(call) == Some(Step::Filter)
            && matches!(call.args.first(), Some(Expr::Closure(it)) if variables_free(&Expr::Closure(it.clone())).iter().all(|&id| !self.program.variables[id].is_mutable || it.capture.is_none()));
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
        contains(value, |part| matches!(part, Expr::Tuple(_)) || variable(part).is_some_and(is_mixed))
    }

    /// Runs `find` on a copy, to see whether there is a recipe, and then on the value, to keep its keys.
    fn recipe(
        &mut self,
        value: &mut Expr,
        find: impl Fn(&mut Finder<'_, '_>, &mut Expr) -> Option<Expr>,
    ) -> Option<Expr> {
        find(&mut Finder { keys: None, known: self, inner: Vec::new() }, &mut value.clone())?;
        let mut keys = Keys { first: self.program.variables.len(), spans: Vec::new() };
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
        let may_be_replaced = contains(&self.whole, |expr| match expr {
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

/// A `&mut` to a place, or to its target if it holds a `&mut`.
fn reborrowed(place: Expr) -> Expr {
    let (span, runtime) = (start_of(&place), runtime(start_of(&place)));
    template!(span, [place] => ({ use #runtime::Reborrow as _; _0.reborrow_for_cps() }))
}

fn reborrowed_place(reborrow: &Expr) -> Option<&Expr> {
    let Expr::Block(block) = bare(reborrow) else { return None };
    let Expr::MethodCall(call) = crate::syntax::block_tail(&block.block.stmts)? else { return None };
    Some(&call.receiver)
}

fn nth(items: Expr, position: Expr) -> Expr {
    let (span, runtime) = (start_of(&items), runtime(start_of(&items)));
    template!(span, [items, position] => #runtime::Iterator::nth(&mut #runtime::repeatable(_0), _1))
}

/// `let pattern = value`, where the pattern matched the first time.
pub fn matched_again(pattern: Pat, value: Expr) -> Stmt {
    let (span, runtime) = (start_of(&value), runtime(start_of(&value)));
    if matches!(&pattern, Pat::Ident(it) if it.subpat.is_none()) {
        return let_statement(pattern, value);
    }
    // Unlike a `let` with an `else`, this gets no warning if the pattern cannot fail.
    let (names, values) = crate::emit::tuples(span, super::names_bound(&pattern));
    let_statement(names, template!(span, [value, pattern, values] => match _0 { _1 => _2, _ => #runtime::lost() }))
}

/// The patterns for each element of a tuple, if they all take it apart or ignore it.
fn columns<'a>(patterns: &[&'a Pat], count: usize) -> Option<Vec<Vec<&'a Pat>>> {
    let mut columns = vec![Vec::new(); count];
    for pattern in patterns {
        let Pat::Tuple(tuple) = pattern else { return None };
        if tuple.elems.len() != count || tuple.elems.iter().any(|it| matches!(it, Pat::Rest(_))) {
            return None;
        }
        columns.iter_mut().zip(&tuple.elems).for_each(|(column, part)| column.push(part));
    }
    Some(columns)
}

/// Takes out of an item's pattern the names for what `enumerate` or `zip` has put beside a `&mut`.
fn forget_plain_items(pattern: &mut Pat, items: &Expr) {
    let items = generated_call(items, "repeatable").unwrap_or(items);
    match (bare(items), pattern) {
        (_, pattern) if generated_call(items, "kept").is_some() => keep_names(pattern, &|_| false),
        (Expr::MethodCall(call), Pat::Tuple(pair)) if pair.elems.len() == 2 && call.method == "enumerate" => {
            keep_names(&mut pair.elems[0], &|_| false);
            forget_plain_items(&mut pair.elems[1], &call.receiver);
        }
        (Expr::MethodCall(call), Pat::Tuple(pair)) if pair.elems.len() == 2 && call.method == "zip" => {
            pair.elems
                .iter_mut()
                .zip([&*call.receiver].into_iter().chain(&call.args))
                .for_each(|(part, items)| forget_plain_items(part, items));
        }
        (Expr::MethodCall(call), pattern)
            if ["rev", "skip", "take", "step_by"].iter().any(|name| call.method == name) =>
        {
            forget_plain_items(pattern, &call.receiver);
        }
        _ => {}
    }
}

/// Whether matching again might choose another alternative, once the program has changed what the pattern bound.
fn is_ambiguous(pattern: &Pat) -> bool {
    struct Alternatives(bool);

    impl syn::visit::Visit<'_> for Alternatives {
        fn visit_pat_or(&mut self, or: &syn::PatOr) {
            let variant = |case: &Pat| match case {
                Pat::TupleStruct(syn::PatTupleStruct { path, .. }) | Pat::Struct(syn::PatStruct { path, .. }) => {
                    Some(last_name(path))
                }
                _ => None,
            };
            let variants: std::collections::BTreeSet<_> = or.cases.iter().filter_map(variant).collect();
            self.0 |= variants.len() < or.cases.len() && !variables_bound(&or.cases[0]).is_empty();
            syn::visit::visit_pat_or(self, or);
        }
    }

    let mut alternatives = Alternatives(false);
    syn::visit::Visit::visit_pat(&mut alternatives, pattern);
    alternatives.0
}

/// Leaves only the names that borrow from the value. The others are copies, which may be out of date by the next fork.
fn keep_found_names(pattern: &mut Pat, is_only_ref: bool, is_assigned: bool) {
    struct Copies(Vec<VariableId>, bool);

    impl syn::visit::Visit<'_> for Copies {
        fn visit_pat_reference(&mut self, pattern: &syn::PatReference) {
            let was_inside = std::mem::replace(&mut self.1, true);
            self.visit_pat(&pattern.pat);
            self.1 = was_inside;
        }

        fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
            if (binding.by_ref.is_none() || binding.mutability.is_none()) && self.1 {
                self.0.extend(Mark::Variable.get(&binding.attrs));
            }
            syn::visit::visit_pat_ident(self, binding);
        }
    }

    let mut copies = Copies(Vec::new(), is_only_ref);
    syn::visit::Visit::visit_pat(&mut copies, pattern);
    keep_names(pattern, &|binding| {
        let may_be_replaced = is_assigned && binding.by_ref.is_none() && binding.mutability.is_some();
        !may_be_replaced && Mark::Variable.get(&binding.attrs).is_some_and(|id| !copies.0.contains(&id))
    });
}

/// Replaces each variable of a pattern by `_`, unless `is_kept`.
pub fn keep_names(pattern: &mut Pat, is_kept: &dyn Fn(&syn::PatIdent) -> bool) {
    struct Keep<'a>(&'a dyn Fn(&syn::PatIdent) -> bool);

    impl VisitMut for Keep<'_> {
        fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
            field.colon_token.get_or_insert_default();
            self.visit_pat_mut(&mut field.pat);
        }

        fn visit_pat_mut(&mut self, pattern: &mut Pat) {
            visit_mut::visit_pat_mut(self, pattern);
            if let Pat::Ident(binding) = pattern
                && Mark::Variable.get(&binding.attrs).is_some()
                && !self.0(binding)
            {
                *pattern = binding.subpat.take().map_or(syn::parse_quote!(_), |(_, inner)| *inner);
            }
        }
    }

    Keep(is_kept).visit_pat_mut(pattern);
}

/// The keys that a recipe needs. They will be the variables from `first` on.
struct Keys {
    first: VariableId,
    spans: Vec<proc_macro2::Span>,
}

/// Gives the keys their names, once they are declared.
struct NameKeys {
    first: VariableId,
    names: Vec<Expr>,
}

impl VisitMut for NameKeys {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match Mark::Variable.of(expr).and_then(|id| self.names.get(id.checked_sub(self.first)?)) {
            Some(name) => *expr = name.clone(),
            None => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

/// Each method gives the recipe of an expression, and changes the expression so that it keeps the recipe's keys.
struct Finder<'a, 'b> {
    /// `None` while it only asks whether there is a recipe.
    keys: Option<&'a mut Keys>,
    known: &'a Lowerer<'b>,
    /// The variables that the expression itself declares, and that its recipe declares again.
    inner: Vec<VariableId>,
}

impl Finder<'_, '_> {
    fn key(&mut self, span: proc_macro2::Span) -> Expr {
        let mut key = template!(span, [] => key);
        if let Some(keys) = &mut self.keys {
            Mark::Variable.put(&mut key, keys.first + keys.spans.len());
            keys.spans.push(span);
        }
        key
    }

    fn keep(&mut self, value: &mut Expr) -> Expr {
        if is_constant(value) || generated_call(value, "kept").is_some() {
            return value.clone();
        }
        // `get_mut(&name)` keeps the name itself, which may have been moved or changed by the next fork.
        let (span, runtime, key) = (start_of(value), runtime(start_of(value)), self.key(start_of(value)));
        if let Expr::Reference(syn::ExprReference { mutability: None, .. }) = bare(value) {
            *value = template!(span, [take(value), key.clone()] => #runtime::keep_owned(_0, &mut _1));
            return template!(span, [key] => #runtime::kept_owned(&_0));
        }
        *value = template!(span, [take(value), key.clone()] => #runtime::keep(_0, &mut _1));
        template!(span, [key] => #runtime::kept(&_0))
    }

    fn is_reference(&self, id: VariableId) -> bool {
        self.inner.contains(&id) || self.known.is_reference(id)
    }

    fn place(&mut self, place: &mut Expr) -> Option<Expr> {
        let mut again = bare(place).clone();
        match (bare_mut(place), &mut again) {
            (Expr::Path(_), again) => {
                _ = variable(again).filter(|&id| self.is_reference(id) || self.known.is_mutable_root(id))?
            }
            (Expr::Field(field), Expr::Field(again)) => *again.base = self.place(&mut field.base)?,
            (Expr::Unary(it), Expr::Unary(again)) if matches!(it.op, UnOp::Deref(_)) => {
                *again.expr = self.place(&mut it.expr)?
            }
            (Expr::Index(it), Expr::Index(again)) => {
                *again.expr = self.place(&mut it.expr)?;
                *again.index = self.keep(&mut it.index);
            }
            (value, again) => *again = self.value(value)?,
        }
        Some(again)
    }

    fn value(&mut self, value: &mut Expr) -> Option<Expr> {
        let (span, runtime) = (start_of(value), runtime(start_of(value)));
        if let Some((id, items)) = advanced(value).and_then(|id| Some((id, self.known.counted.get(&id)?))) {
            let mut position = template!(span, [self.known.path(id)] => #runtime::advance(&mut _0));
            let again = nth(items.clone(), self.keep(&mut position));
            *value = nth(items.clone(), position);
            return Some(again);
        }
        if let Some(receiver) = generated_call(value, "accessible").and_then(reborrowed_place) {
            let is_found = self.place(&mut receiver.clone()).is_some();
            return is_found.then(|| value.clone());
        }
        let is_wrapper = ["split", "identity", "Some"].iter().any(|name| generated_call(value, name).is_some());
        let whole = bare(value).clone();
        match bare_mut(value) {
            Expr::Path(_) => match variable(&whole).filter(|&id| self.is_reference(id))? {
                id if matches!(self.known.roles.get(&id), Some(Role::Loan { .. })) => {
                    Some(template!(span, [whole] => &mut *_0))
                }
                _ => Some(whole),
            },
            Expr::Reference(it) if it.mutability.is_some() => {
                Some(template!(span, [self.place(&mut it.expr)?] => &mut _0))
            }
            Expr::Try(tried) => Some(template!(span, [self.value(&mut tried.expr)?] => #runtime::found(_0))),
            Expr::Call(call) if is_wrapper || matches!(&*call.func, Expr::Path(it) if it.path.is_ident("Some")) => {
                Some(template!(span, [(*call.func).clone(), self.value(call.args.first_mut()?)?] => _0(_1)))
            }
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Tuple(tuple) => {
                let found: Vec<_> = tuple.elems.iter_mut().map(|part| self.value(part)).collect();
                found.iter().find(|it| it.is_some())?;
                let elems =
                    found.into_iter().zip(&mut tuple.elems).map(|(it, part)| it.unwrap_or_else(|| self.keep(part)));
                Some(Expr::Tuple(syn::ExprTuple {
                    elems: elems.collect(),
                    attrs: Vec::new(),
                    paren_token: tuple.paren_token,
                }))
            }
            Expr::Block(it) if it.label.is_none() => self.block(&mut it.block),
            Expr::If(_) | Expr::Match(_) => self.branches(bare_mut(value)),
            _ => None,
        }
    }

    fn method_call(&mut self, call: &mut ExprMethodCall) -> Option<Expr> {
        let (span, runtime) = (call.method.span(), runtime(call.method.span()));
        // `desugar` writes this to find a receiver behind references.
        let is_identity = call.method == "map" && call.args.first().is_some_and(|it| is_generated_path(it, "identity"));
        let is_generated_filter = call.method == "filter" && generated_call(&call.receiver, "Some").is_some();
        if is_identity || is_generated_filter {
            return self.value(&mut call.receiver);
        }
        Some(match step_of(call).filter(|_| Mark::Site.get(&call.attrs).is_none())? {
            Step::Access => self.access(call)?,
            Step::Unwrap => template!(span, [self.value(&mut call.receiver)?] => #runtime::found(_0)),
            Step::Rewrap => template!(span, [self.value(&mut call.receiver)?] => #runtime::rewrapped(_0)),
            Step::Fill if call.args.len() < 2 && call.method != "insert" => {
                template!(span, [reborrowed(self.place(&mut call.receiver)?)] => #runtime::filled(_0))
            }
            Step::FillEntry => {
                let mut entry = bare_mut(&mut call.receiver);
                while matches!(entry, Expr::MethodCall(it) if it.method == "and_modify") {
                    let Expr::MethodCall(modify) = entry else { unreachable!("just matched") };
                    entry = bare_mut(&mut modify.receiver);
                }
                let Expr::MethodCall(entry) = entry else { return None };
                let (map, key) =
                    (self.place(&mut entry.receiver)?, entry.args.first_mut().filter(|_| entry.method == "entry")?);
                let kept = self.key(span);
                *key = template!(span, [take(key), kept.clone()] => #runtime::keep(_0, &mut _1));
                template!(span, [reborrowed(map), kept] => #runtime::found(#runtime::accessible(_0).get_mut(#runtime::kept_owned(&_1))))
            }
            Step::Search
                if ["next", "nth", "last"].iter().any(|name| call.method == name)
                    && self.known.is_mutable_iterator(&call.receiver)
                    && !is_place(&call.receiver) =>
            {
                let receiver =
                    Box::new(template!(span, [self.iterator(&mut call.receiver)?] => #runtime::repeatable(_0)));
                let args = call.args.iter_mut().map(|argument| self.keep(argument)).collect();
                Expr::MethodCall(ExprMethodCall { receiver, args, ..call.clone() })
            }
            Step::Pick => {
                let Role::Found(at) = *self.known.roles.get(&variable(&call.receiver)?)? else { return None };
                generated_call(&self.known.recipes[at].value, "all_at")?;
                let args = call.args.iter_mut().map(|argument| self.keep(argument)).collect();
                Expr::MethodCall(ExprMethodCall { args, ..call.clone() })
            }
            step @ (Step::Search | Step::Collect) => self.search(call, step)?,
            _ => return None,
        })
    }

    /// `items.filter(…).find(…)` or `.collect()`. The address of what it gives shows which of the items that is.
    fn search(&mut self, call: &mut ExprMethodCall, step: Step) -> Option<Expr> {
        let (span, runtime) = (call.method.span(), runtime(call.method.span()));
        let mut source = bare_mut(&mut call.receiver);
        while !self.known.is_mutable_iterator(source) {
            let Expr::MethodCall(adaptor) = source else { return None };
            step_of(adaptor).filter(|&it| {
                it == Step::Filter || ["rev", "skip", "take"].iter().any(|name| adaptor.method == name)
            })?;
            source = bare_mut(&mut adaptor.receiver);
        }
        let Expr::MethodCall(_) = source else { return None };
        let (items, addresses, chosen) = (self.iterator(source)?, self.key(span), self.key(span));
        *source = template!(span, [take(source), items.clone(), addresses.clone(), items.clone()] => ({
            let _ = _0;
            _2 = #runtime::addresses(_1);
            _3
        }));
        let (note, find) = if step == Step::Search { ("note_one", "one_at") } else { ("note_all", "all_at") };
        let [note, find] = [note, find].map(|name| syn::Ident::new(name, crate::syntax::generated(span)));
        *call.receiver = template!(span, [Expr::MethodCall(call.clone())] => #runtime::Chosen(_0));
        (call.method, call.turbofish) = (note, None);
        call.args =
            [template!(span, [addresses] => &_0), template!(span, [chosen.clone()] => &mut _0)].into_iter().collect();
        Some(template!(span, [items, chosen] => #runtime::#find(_0, &_1)))
    }

    /// `place.method(arguments)`, where the place's type has to be a standard one.
    fn access(&mut self, call: &mut ExprMethodCall) -> Option<Expr> {
        let (span, runtime, place) = (call.method.span(), runtime(call.method.span()), self.place(&mut call.receiver)?);
        let receiver = Box::new(template!(span, [reborrowed(place)] => #runtime::accessible(_0)));
        let args = call.args.iter_mut().map(|argument| self.keep(argument)).collect();
        Some(Expr::MethodCall(ExprMethodCall { receiver, args, ..call.clone() }))
    }

    /// Something to iterate over that gives `&mut`.
    fn iterator(&mut self, items: &mut Expr) -> Option<Expr> {
        let (span, runtime) = (start_of(items), runtime(start_of(items)));
        // This is a recipe already.
        if generated_call(items, "repeatable").is_some() {
            let Expr::Call(call) = bare_mut(items) else { unreachable!("just matched") };
            return self.iterator(&mut call.args[0]);
        }
        let is_converted = ["into_iter", "iterator"].iter().any(|name| generated_call(items, name).is_some());
        let whole = bare(items).clone();
        match bare_mut(items) {
            Expr::Call(call) if is_converted => self.iterator(&mut call.args[0]),
            Expr::MethodCall(call) if step_of(call) == Some(Step::Iterate) => self.access(call),
            Expr::MethodCall(call) if step_of(call) == Some(Step::Adapt) => {
                let takes_iterator = call.method == "zip" || call.method == "chain";
                let receiver = self.iterator(&mut call.receiver);
                let other = call.args.first_mut().filter(|_| takes_iterator).and_then(|other| self.iterator(other));
                if receiver.is_none() && other.is_none() {
                    return None;
                }
                let receiver = receiver.unwrap_or_else(|| self.keep_iterator(&mut call.receiver));
                let args = match (other, call.args.first_mut()) {
                    (Some(other), _) => vec![other],
                    (None, Some(other)) if takes_iterator => vec![self.keep_iterator(other)],
                    _ => call.args.iter_mut().map(|argument| self.keep(argument)).collect(),
                };
                let receiver = Box::new(template!(span, [receiver] => #runtime::repeatable(_0)));
                Some(Expr::MethodCall(ExprMethodCall { receiver, args: args.into_iter().collect(), ..call.clone() }))
            }
            Expr::Path(_) => {
                variable(&whole).filter(|&id| self.is_reference(id)).map(|_| template!(span, [whole] => &mut *_0))
            }
            Expr::Reference(_) => self.value(items),
            _ => None,
        }
    }

    /// An iterator that gives no `&mut`, and is cloned for each turn.
    fn keep_iterator(&mut self, items: &mut Expr) -> Expr {
        let (span, runtime) = (start_of(items), runtime(start_of(items)));
        // A kept borrow of a root would stop the loop from changing the root's other fields.
        let source = match bare_mut(items) {
            Expr::MethodCall(call) if call.method == "iter" && call.args.is_empty() => Some(&mut *call.receiver),
            Expr::Reference(borrow) => Some(&mut *borrow.expr),
            _ => None,
        };
        if let Some(place) = source
            .filter(|it| matches!(it, Expr::Field(_)) && is_mutable_place(self.known, it))
            .and_then(|it| self.place(it))
        {
            return template!(span, [place] => #runtime::accessible_ref(&_0).iter());
        }
        *items = template!(span, [take(items)] => #runtime::IntoIterator::into_iter(_0));
        self.keep(items)
    }

    /// `let pattern = recipe`, for a pattern inside the expression.
    fn declare(&mut self, pattern: &Pat, again: Expr) -> Option<Stmt> {
        let mut found = Some(pattern.clone()).filter(|_| !is_ambiguous(pattern))?;
        keep_found_names(&mut found, false, false);
        self.inner.extend(variables_bound(&found));
        Some(matched_again(found, again))
    }

    fn block(&mut self, block: &mut syn::Block) -> Option<Expr> {
        let (Stmt::Expr(tail, None), before) = block.stmts.split_last_mut()? else { return None };
        let (needed, mut stmts) = (variables_used(tail), Vec::new());
        for stmt in before {
            if let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = stmt
                && let Some(again) = self.value(&mut init.expr)
            {
                stmts.push(self.declare(pat, again)?);
            }
        }
        // A place in a local of the block ends with the block.
        let own = variables_declared(&block_expr(syn::Block { stmts: stmts.clone(), brace_token: block.brace_token }));
        stmts.retain(|_| own.iter().any(|id| needed.contains(id)));
        let Some(Stmt::Expr(tail, _)) = block.stmts.last_mut() else { unreachable!("just matched") };
        stmts.push(Stmt::Expr(self.value(tail)?, None));
        Some(block_expr(syn::Block { stmts, brace_token: syn::token::Brace(crate::syntax::generated(start_of(tail))) }))
    }

    /// An `if` or a `match`. A key says which branch was taken, of those that give a value.
    fn branches(&mut self, whole: &mut Expr) -> Option<Expr> {
        let (span, runtime) = (start_of(whole), runtime(start_of(whole)));
        if let Expr::If(branch) = whole {
            let (yes, no) = (block_expr(branch.then_branch.clone()), take(&mut branch.else_branch.as_mut()?.1));
            *whole = match take(&mut branch.cond) {
                Expr::Let(test) => template!(span, [*test.expr, *test.pat, yes, no] => match _0 { _1 => _2, _ => _3 }),
                test if contains(&test, |it| matches!(it, Expr::Let(_))) => {
                    *branch.cond = test;
                    branch.else_branch = Some((Default::default(), Box::new(no)));
                    return None;
                }
                test => {
                    template!(span, [test, yes, no] => match { let __test: bool = _0; __test } { true => _1, false => _2 })
                }
            };
        }
        let Expr::Match(branch) = whole else { unreachable!("it has become one") };
        let is_bound =
            |arm: &syn::Arm| variables_bound(&arm.pat).iter().any(|id| variables_used(&arm.body).contains(id));
        let scrutinee = if branch.arms.iter().any(is_bound) { self.value(&mut branch.expr) } else { None };
        let (key, mut again) = (self.key(span), template!(span, [] => #runtime::lost()));
        let mut giving = branch.arms.iter_mut().filter(|arm| !self.known.diverges(&arm.body)).enumerate().peekable();
        giving.peek()?;
        for (at, arm) in giving {
            let declared = match scrutinee.clone().filter(|_| is_bound(arm)) {
                Some(scrutinee) => Some(self.declare(&arm.pat, scrutinee)?),
                None => None,
            };
            let stmts = declared.into_iter().chain([Stmt::Expr(self.value(&mut arm.body)?, None)]).collect();
            let found = syn::Block { stmts, brace_token: syn::token::Brace(crate::syntax::generated(span)) };
            again = template!(span, [key.clone(), found, again] => if #runtime::kept(&_0) == #at { _1 } else { _2 });
            *arm.body = template!(span, [key.clone(), take(&mut arm.body)] => { #runtime::keep(#at, &mut _0); _1 });
        }
        Some(again)
    }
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
