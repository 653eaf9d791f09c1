//! Has `rustc` confirm that a value has no destructor, where it lingers across a shift and the passes overlook it.
//!
//! They overlook two kinds. One is a constant, such as `LIMIT`, `Shape::Empty` or `Guard`: evaluating it has no effect,
//! but each use makes a new value. The other is what is compared with a literal, as in `next() == 0`. A destructor of
//! either would run at another time, or not at all.

use crate::checks::{self, never_run};
use crate::emit::runtime;
use crate::syntax::marks::variable;
use crate::syntax::template::template;
use crate::syntax::{
    bare, bare_mut, contains, for_each_tail, is_capitalised, is_comparison, is_deferred, last_name, start_of, take,
};
use crate::syntax::{hygiene, macros};
use crate::uses::{Role, has_literal_bound, is_constructor, is_temporary, operands};
use syn::Expr;
use syn::visit_mut::{self, VisitMut};

/// Whether this is a `const` block, or names a constant, a unit struct, a variant or a `static`.
pub fn is_named_constant(expr: &Expr) -> bool {
    let is_constant = match bare(expr) {
        Expr::Path(it) => variable(expr).is_none() && is_capitalised(&last_name(&it.path)) && !it.path.is_ident("None"),
        other => matches!(other, Expr::Const(_)),
    };
    is_constant && !hygiene::is_generated(start_of(expr))
}

/// Whether evaluating this operand leaves such a value as a temporary.
pub fn leaves_one(operand: &Expr) -> bool {
    let mut found = false;
    find(&mut operand.clone(), Role::Value, false, &mut |_, _| found = true);
    found
}

/// Checks each such value in `code` that is alive at a `suspension`. Returns the values.
pub fn confirm(code: &mut Expr, suspension: &dyn Fn(&Expr) -> bool) -> Vec<Expr> {
    let mut checker = Checker { suspension, checks: Vec::new(), found: Vec::new() };
    checker.visit_expr_mut(code);
    checks::before(code, checker.checks);
    checker.found
}

/// Checks the constant that the receiver of this method call starts with, and has `rewrite` change the call.
pub fn confirm_receiver(call: &mut Expr, rewrite: impl FnOnce(&mut Expr)) {
    let mut checks = Vec::new();
    let (receiver, _) = operands(call).swap_remove(0);
    find(receiver, Role::Place, false, &mut |constant, role| checks.extend(check(constant, role)));
    rewrite(call);
    checks::before(call, checks);
}

/// Checks one value. If it may be a `static`, which has to stay where it is, the check is returned, to go before it.
///
/// A constant is judged by its value, since `Tree::Leaf` has nothing to drop although a `Tree` may.
fn check(value: &mut Expr, role: Role) -> Option<Expr> {
    let value = bare_mut(value);
    let (span, runtime) = (start_of(value), runtime(start_of(value)));
    let may_be_static = |path| !last_name(path).contains(char::is_lowercase);
    *value = match &*value {
        _ if !is_named_constant(value) => template!(span, [take(value)] => #runtime::tested_data(_0)),
        Expr::Path(it) if may_be_static(&it.path) && (role == Role::Place || it.path.get_ident().is_some()) => {
            // A constant can be borrowed beyond its statement only if it has no destructor.
            let borrow = template!(span, [value.clone()] => { let __lasting = #runtime::identity(&_0); __lasting });
            return Some(never_run(borrow));
        }
        // No destructor may run in a `const` block. The first copy gives the second its type, which may be inferred.
        _ => template!(span, [value.clone(), take(value)] => (const { let [__value, _] = [_0, _1]; __value })),
    };
    None
}

/// Gives `found` the overlooked values that outlast the evaluation of `operand`: its temporaries, and, if it `waits` for
/// a later operand, the constants that it is put together from.
fn find(operand: &mut Expr, role: Role, waits: bool, found: &mut dyn FnMut(&mut Expr, Role)) {
    if is_named_constant(operand) {
        if waits || role == Role::Place {
            found(operand, role);
        }
        return;
    }
    let waits =
        waits && (is_constructor(operand) || matches!(bare(operand), Expr::Repeat(_))) && !has_literal_bound(operand);
    let is_test = matches!(bare(operand), Expr::Binary(it) if is_comparison(it.op));
    for (inner, role) in values_of(operand) {
        find(inner, role, waits, found);
        if is_test && role == Role::Value && is_temporary(inner) {
            found(inner, role);
        }
    }
}

/// Its operands, without the function that it calls.
fn values_of(expr: &mut Expr) -> Vec<(&mut Expr, Role)> {
    let has_callee =
        matches!(bare(expr), Expr::Call(it) if macros::kind(bare(expr)).is_none() && is_named_constant(&it.func));
    operands(expr).split_off(usize::from(has_callee))
}

struct Checker<'a> {
    suspension: &'a dyn Fn(&Expr) -> bool,
    /// What has to go before the current statement.
    checks: Vec<Expr>,
    found: Vec<Expr>,
}

impl Checker<'_> {
    fn suspends(&self, expr: &Expr) -> bool {
        contains(expr, self.suspension)
    }

    fn operand(&mut self, operand: &mut Expr, role: Role, waits: bool) {
        find(operand, role, waits, &mut |value, role| {
            self.found.push(value.clone());
            self.checks.extend(check(value, role));
        });
    }

    /// The temporaries of an `if let` or a `while let` last through its body.
    fn condition(&mut self, condition: &mut Expr) {
        match condition {
            Expr::Let(test) => self.operand(&mut test.expr, Role::Place, false),
            Expr::Binary(syn::ExprBinary { op: syn::BinOp::And(_), left, right, .. }) => {
                self.condition(left);
                self.condition(right);
            }
            _ => {}
        }
    }

    /// In `let x = &CONSTANT;` the value lasts as long as `x`.
    fn extended(&mut self, value: &mut Expr) {
        for_each_tail(value, &mut |tail| {
            if let Expr::Reference(borrow) = tail {
                self.operand(&mut borrow.expr, Role::Place, true);
            } else if is_constructor(tail) {
                values_of(tail).into_iter().for_each(|(part, _)| self.extended(part));
            }
        });
    }
}

impl VisitMut for Checker<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        let outer = std::mem::take(&mut self.checks);
        checks::before_statements(block, |stmt| {
            self.visit_stmt_mut(stmt);
            std::mem::take(&mut self.checks)
        });
        self.checks = outer;
    }

    fn visit_local_init_mut(&mut self, init: &mut syn::LocalInit) {
        self.extended(&mut init.expr);
        visit_mut::visit_local_init_mut(self, init);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_deferred(expr) || !self.suspends(expr) {
            return;
        }
        let is_suspension = (self.suspension)(expr);
        match expr {
            Expr::Match(branch) => self.operand(&mut branch.expr, Role::Place, false),
            Expr::ForLoop(repeat) => self.operand(&mut repeat.expr, Role::Value, false),
            Expr::If(syn::ExprIf { cond, .. }) | Expr::While(syn::ExprWhile { cond, .. }) => self.condition(cond),
            Expr::Paren(_) | Expr::Group(_) => {}
            _ => {
                let all = values_of(expr);
                let last = all.iter().rposition(|(operand, _)| self.suspends(operand)).unwrap_or(0);
                for (at, (operand, role)) in all.into_iter().enumerate().filter(|(at, _)| is_suspension || *at < last) {
                    self.operand(operand, role, at < last);
                }
            }
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}
