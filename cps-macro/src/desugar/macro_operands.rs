//! Has `rustc` show that an unknown macro hides no exit, where it is an operand in code that moves into a closure.
//!
//! `exits.rs` supports a hidden `return` by making the macro a statement. That would end the temporaries of
//! `lock!(m) + f()` early, and would have `field!(x).bump()` change a copy. So an operand stays as it is, and gets a second
//! call in a closure that never runs, and whose result no `return` could give.

use crate::checks::{self, never_run};
use crate::emit::runtime;
use crate::find::Shifts;
use crate::resolve::Resolved;
use crate::syntax::marks::Mark;
use crate::syntax::template::template;
use crate::syntax::{bare_mut, is_deferred, start_of, take};
use crate::uses::{Role, operands};
use syn::Expr;
use syn::visit_mut::{self, VisitMut};

/// On a macro that has such a check.
pub const STAYS: Mark<()> = Mark::new("__cps_stays");

pub fn check(program: &Resolved, shifts: &Shifts, body: &mut Expr) {
    Checker { program, shifts, checks: Vec::new() }.scope(body);
}

struct Checker<'a> {
    program: &'a Resolved,
    shifts: &'a Shifts,
    /// The checks of macros that may be places. They go before the current statement.
    checks: Vec<Expr>,
}

impl Checker<'_> {
    /// Visits code whose variables are not in scope around it.
    fn scope(&mut self, code: &mut Expr) {
        let outer = std::mem::take(&mut self.checks);
        self.visit_expr_mut(code);
        checks::before(code, std::mem::replace(&mut self.checks, outer));
    }

    fn operand(&mut self, operand: &mut Expr, role: Role) {
        let (span, runtime, call) = (start_of(operand), runtime(start_of(operand)), bare_mut(operand));
        if STAYS.of(call).is_some()
            || !self.program.is_hidden_exit(call)
            || self.shifts.site_of(self.program, call).is_some()
        {
            return;
        }
        STAYS.put(call, ());
        let copy = call.clone();
        if role == Role::Place {
            self.checks.push(never_run(template!(span, [copy] => || #runtime::OperandMustNotReturn({ let _ = &_0; }))));
        } else {
            // The type of a value may be inferred from where it stands, so the copy is given the same.
            *call = template!(span, [copy, take(call)] => #runtime::typed_like(
                match #runtime::PhantomData {
                    __type => {
                        if false {
                            #runtime::has_result(__type, || #runtime::OperandMustNotReturn(_0));
                            #runtime::diverge()
                        }
                        __type
                    }
                },
                _1,
            ));
        }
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

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        arm.guard.iter_mut().map(|(_, guard)| guard).chain([&mut arm.body]).for_each(|code| self.scope(code));
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_deferred(expr) {
            return;
        }
        visit_mut::visit_expr_mut(self, expr);
        let all = match expr {
            Expr::Let(test) => vec![(&mut *test.expr, Role::Place)],
            Expr::ForLoop(repeat) => vec![(&mut *repeat.expr, Role::Value)],
            Expr::Assign(assign) => vec![(&mut *assign.left, Role::Place)],
            // Nothing follows the value of these, and brackets are seen from outside.
            Expr::Return(_) | Expr::Break(_) | Expr::Paren(_) | Expr::Group(_) => Vec::new(),
            _ => operands(expr),
        };
        all.into_iter().for_each(|(operand, role)| self.operand(operand, role));
    }
}
