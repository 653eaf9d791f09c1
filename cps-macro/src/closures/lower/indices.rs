//! `table[pick()]`, where `pick` forks and may change what `table` starts from.
//!
//! Only types tell whether Rust reads `table` before or after `pick`; the runtime's `support/lookups.rs` has the rule. An
//! element that is only read comes from the right one of the two. Any other is found after the fork, and `rustc` checks
//! that it would have been.

use super::Lowerer;
use crate::emit::runtime;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variable};
use crate::syntax::template::template;
use crate::syntax::{
    FieldPath, bare, bare_mut, contains, generated, is_place, place_root, projected, search, start_of, take,
};
use crate::ty::Ty;
use crate::uses::{self, Classifier, Usage, assignees, operands};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprIndex, Stmt};

/// On an index expression whose element may be changed. It holds whether that is only because of a method's name.
const CHANGED: Mark<bool> = Mark::new("__cps_changed");

impl Lowerer<'_> {
    pub(super) fn mark_changed_elements(&self, body: &mut Expr) {
        struct Marker<'a, 'b>(&'a Lowerer<'b>);

        impl VisitMut for Marker<'_, '_> {
            fn visit_local_mut(&mut self, local: &mut syn::Local) {
                let mutates = Classifier::new(self.0.program, self.0.function).shape(&local.pat).mutates;
                local.init.iter_mut().filter(|_| mutates).for_each(|init| mark_changed(&mut init.expr));
                visit_mut::visit_local_mut(self, local);
            }

            fn visit_expr_mut(&mut self, expr: &mut Expr) {
                match (macros::kind(expr), &mut *expr) {
                    (Some(Kind::Write), Expr::Call(call)) => call.args.iter_mut().take(1).for_each(mark_changed),
                    (_, Expr::Call(call)) => mark_changed(&mut call.func),
                    (_, Expr::Assign(assign)) => assignees(&mut assign.left).into_iter().for_each(mark_changed),
                    (_, other) => {
                        let is_guess = matches!(other, Expr::MethodCall(_)) && self.0.program.callee(other).is_none();
                        let places = uses::place_usages(self.0.program, self.0.function, other).into_iter();
                        let changed = places.filter(|(_, usage)| matches!(usage, Usage::Mutate | Usage::MaybeMutate));
                        changed.for_each(|(place, _)| mark_elements(place, is_guess));
                    }
                }
                visit_mut::visit_expr_mut(self, expr);
            }
        }

        Marker(self).visit_expr_mut(body);
    }

    /// Whether the index may replace a `&` on the way to what is indexed.
    pub(super) fn may_redirect(&self, element: &ExprIndex) -> bool {
        let Some(path) = FieldPath::around(&element.expr).filter(|it| self.is_changeable(it.root)) else {
            return false;
        };
        let overlaps = |place: &Expr| FieldPath::around(place).is_some_and(|it| it.overlaps(&path));
        let (mut is_named, mut is_given_away) = (false, false);
        search(&element.index, |part| {
            // A method out of sight may change its receiver, whatever its name.
            is_given_away |= matches!(part, Expr::MethodCall(call) if self.program.callee(part).is_none()
                && overlaps(&call.receiver)
                && (self.forks(part) || steps(&call.receiver).count() < steps(&element.expr).count()));
            is_named |= is_place(part) && overlaps(part);
            !is_place(part) || !steps(part).all(is_field)
        });
        let changes = |&(id, usage): &_| id == path.root && !matches!(usage, Usage::Read | Usage::Share);
        is_given_away || is_named && uses::summary(self.program, self.function, &element.index).iter().any(changes)
    }

    /// Evaluates an element's table, and then its index, for which `evaluate` gives an expression without effects.
    pub(super) fn redirected(&mut self, element: &mut ExprIndex, evaluate: impl FnOnce(&mut Self, Expr) -> Expr) {
        let table = self.place(take(&mut element.expr));
        let doubtful: Vec<_> = steps(&table).filter_map(|step| self.possible_reference(step)).collect();
        let is_changed = CHANGED.get(&element.attrs).is_some()
            && !doubtful.iter().any(|step| matches!(self.type_of(step), Ty::Shared(_)));
        let (owned, unknown): (Vec<_>, Vec<_>) = doubtful.iter().partition(|step| self.seems_owned(step));
        let has_star = steps(&table).any(|step| matches!(bare(step), Expr::Unary(_)));
        if !is_changed && !has_star && !unknown.is_empty() {
            let kept: Vec<_> = steps(&table).collect();
            let kept = kept.into_iter().rev().map(|step| self.keep_reference(step)).collect();
            *element.index = evaluate(self, take(&mut element.index));
            owned.into_iter().for_each(|step| self.check_waiting(step, &table, &element.index));
            let is_built_in = is_built_in(&table, &element.index);
            *element.expr = self.as_indexed(table, kept, is_built_in);
            return;
        }
        if !steps(&table).all(is_field) && self.forks(&element.index) {
            // An index out of bounds panics before the fork.
            self.push_expr(template!(start_of(&table), [table.clone()] => _ = &_0));
        }
        // If the index only reads, the table can wait whatever its type.
        let is_frozen = (has_star || CHANGED.get(&element.attrs) == Some(true))
            && !unknown.is_empty()
            && !self.is_likely_changed(&table, &mut element.index);
        if is_frozen {
            self.forbid_changes(&table, &mut element.index);
        }
        *element.index = evaluate(self, take(&mut element.index));
        doubtful.iter().filter(|_| !is_frozen).for_each(|step| self.check_waiting(step, &table, &element.index));
        *element.expr = table;
    }

    fn seems_owned(&self, step: &Expr) -> bool {
        matches!(self.type_of(step), Ty::Named(..) | Ty::Mutable(_))
    }

    /// Whether the index seems to change the table, or gives what that starts from to a fork out of sight.
    fn is_likely_changed(&self, table: &Expr, index: &mut Expr) -> bool {
        let root = variable(place_root(table));
        let is_given = |call: &Expr| {
            operands(&mut call.clone()).into_iter().any(|(operand, _)| variable(place_root(operand)) == root)
        };
        contains(index, |part| self.is_fork(part) && self.program.callee(part).is_none() && is_given(part))
            || self.later([index].into_iter()).changes(table)
    }

    fn push_expr(&mut self, expr: Expr) {
        self.push(Stmt::Expr(expr, Some(Default::default())));
    }

    /// Has `rustc` check that a step on the way to a table can be read after the index.
    fn check_waiting(&mut self, step: &Expr, table: &Expr, index: &Expr) {
        let (span, runtime) = (start_of(table), runtime(start_of(table)));
        let (is_array, is_position) = (ask("IsArray", "ask_array", table), ask("IsPosition", "ask_position", index));
        let is_shared = ask("IsShared", "ask_shared", step);
        self.push_expr(template!(span, [is_array, is_position, is_shared] => #runtime::waits_for_index((_0, _1, _2))));
    }

    /// A variable with the present value of this step, if that turns out to be a `&`.
    fn keep_reference(&mut self, step: &Expr) -> Option<Expr> {
        let (span, runtime, place) = (
            start_of(step),
            runtime(start_of(step)),
            self.possible_reference(step).filter(|it| !self.seems_owned(it))?,
        );
        let id = self.variable("table", span, Ty::Unknown, None);
        let kept =
            template!(span, [type_of(&place), place] => { use #runtime::BeforeIndex as _; (&&_0).before_index(&_1) });
        self.push_let(self.pattern(id), kept);
        Some(self.path(id))
    }

    /// The place, by way of what has been `kept` of each of its steps, unless all the indexing after that step is built in.
    fn as_indexed(&mut self, mut place: Expr, mut kept: Vec<Option<Expr>>, built_in: Expr) -> Expr {
        let (span, own) = (start_of(&place), kept.pop().flatten());
        let flag = self.variable("is_built_in", span, Ty::Primitive, None);
        self.push_let(self.pattern(flag), built_in);
        match bare_mut(&mut place) {
            Expr::Field(field) => *field.base = self.as_indexed(take(&mut field.base), kept, self.path(flag)),
            Expr::Index(element) => {
                let both = template!(span, [self.path(flag), is_built_in(&element.expr, &element.index)] => _0 && _1);
                *element.expr = self.as_indexed(take(&mut element.expr), kept, both);
            }
            root => *root = self.possible_reference(root).unwrap_or_else(|| take(root)),
        }
        match own {
            Some(own) => template!(span, [own, place, self.path(flag)] => (*_0.indexed(&_1, _2))),
            None => place,
        }
    }

    /// The place that holds a `&`, if this step on the way to an element does.
    fn possible_reference(&self, step: &Expr) -> Option<Expr> {
        let Some(id) = variable(step) else { return Some(step.clone()) };
        let ty = &self.program.variables[id].ty;
        let target = if let Ty::Mutable(target) = ty { target } else { ty };
        let is_struct = matches!(target, Ty::Named(name, _) if self.program.index.is_users_type(name));
        if is_struct || self.program.variables[id].ident == "self" && !matches!(ty, Ty::Shared(_)) {
            return None;
        }
        let is_reference = self.is_reference(id) || matches!(ty, Ty::Mutable(_));
        Some(if is_reference { template!(start_of(step), [step.clone()] => (*_0)) } else { step.clone() })
    }
}

/// What stands for the type of an expression, which is not evaluated.
fn type_of(expr: &Expr) -> Expr {
    let (span, runtime) = (start_of(expr), runtime(start_of(expr)));
    template!(span, [expr.clone()] => (if false { #runtime::type_of(&_0) } else { #runtime::TypeOf::NEW }))
}

/// Asks the type of an expression one of the questions in the runtime's `support/lookups.rs`.
fn ask(question: &str, method: &str, expr: &Expr) -> Expr {
    let (span, runtime) = (start_of(expr), runtime(start_of(expr)));
    let [question, method] = [question, method].map(|name| syn::Ident::new(name, generated(span)));
    template!(span, [type_of(expr)] => ({ use #runtime::#question as _; (&&_0).#method() }))
}

fn is_built_in(table: &Expr, index: &Expr) -> Expr {
    let (is_array, is_position) = (ask("IsArray", "ask_array", table), ask("IsPosition", "ask_position", index));
    template!(start_of(table), [is_array, is_position] => _0.get() && _1.get())
}

fn is_field(step: &Expr) -> bool {
    matches!(bare(step), Expr::Field(_) | Expr::Path(_))
}

/// A place, and each shorter one that it goes through.
fn steps(place: &Expr) -> impl Iterator<Item = &Expr> {
    std::iter::successors(Some(place), |place| projected(place))
}

fn mark_changed(place: &mut Expr) {
    mark_elements(place, false);
}

fn mark_elements(mut place: &mut Expr, is_guess: bool) {
    while is_place(place) {
        place = match bare_mut(place) {
            Expr::Index(element) => {
                CHANGED.set(&mut element.attrs, is_guess);
                &mut element.expr
            }
            Expr::Field(syn::ExprField { base, .. }) | Expr::Unary(syn::ExprUnary { expr: base, .. }) => base,
            _ => return,
        };
    }
}
