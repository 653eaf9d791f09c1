//! Keeps locals in the order of their drops.
//!
//! A local that goes on with a branch is dropped when the branch leaves its scope. One that stays parked is dropped only
//! after that, even if it was declared later. So it goes on too, in a `PerBranch` that branches share, wherever that cannot
//! make `rustc` refuse the code.

use super::accesses::{Access, Depth, Hint, Use, bound_in};
use super::ir::{Block, Body, Role, Statement, Value, Variables};
use super::plan::{Home, Plan};
use crate::emit::generated_call;
use crate::ids::VariableId;
use crate::program::Program;
use crate::syntax::marks::{variable, variables_bound, variables_used};
use crate::syntax::{bare, search};
use syn::{Expr, Stmt};

#[derive(Default)]
pub struct Order {
    /// The locals that go on only for the sake of the order.
    pub followers: Variables,
    /// Those that were passed over because they seem to be plain data, which `rustc` has to confirm.
    pub plain: Variables,
}

pub fn order(program: &Program, body: &Body, plan: &Plan) -> Order {
    let mut called = Variables::new();
    body.block.walk(&mut |leaf| {
        for expr in leaf.expressions() {
            search(expr, |part| {
                called.extend(if let Expr::Call(call) = part { variable(&call.func) } else { None });
                true
            });
        }
    });
    let mut finished = Variables::new();
    add_finished(&body.block, Variables::new(), &mut finished);
    let mut scopes = Scopes { program, body, plan, called, finished, order: Order::default() };
    scopes.block(&body.block, Vec::new());
    scopes.order
}

/// Goes through a body with the variables that are in scope, oldest first.
struct Scopes<'a> {
    program: &'a Program,
    body: &'a Body,
    plan: &'a Plan,
    /// The variables that are called as functions, which may consume them.
    called: Variables,
    /// Those that the program is done with, on some path, before the segment that declares them ends.
    finished: Variables,
    order: Order,
}

impl Scopes<'_> {
    fn block(&mut self, block: &Block, mut scope: Vec<VariableId>) {
        for statement in &block.statements {
            match statement {
                Statement::Plain(Stmt::Local(local)) => scope.extend(variables_bound(&local.pat)),
                Statement::Bind(bind) => self.value(&bind.value, &scope),
                _ => {}
            }
        }
        self.value(&block.tail, &scope);
    }

    fn value(&mut self, value: &Value, scope: &[VariableId]) {
        match value {
            Value::Call(_) => self.fork(scope),
            Value::If(condition, yes, no) => {
                self.block(yes, [scope, &bound_in(condition)].concat());
                self.block(no, scope.to_vec());
            }
            Value::Match(scrutinee, arms) => {
                for arm in arms {
                    let bound = if is_counting(scrutinee) { Vec::new() } else { variables_bound(&arm.pattern) };
                    self.block(&arm.body, [scope, &bound].concat());
                }
            }
            _ => value.blocks().into_iter().for_each(|block| self.block(block, scope.to_vec())),
        }
    }

    fn fork(&mut self, scope: &[VariableId]) {
        let program = self.program;
        let is_plain = |id: &VariableId| program.seems_to_drop_unseen(&program.variables[*id].ty);
        let mut earlier = Vec::new();
        for &id in scope.iter().filter(|&&id| !program.variables[id].ty.has_no_drop()) {
            if self.goes_on(id) {
                earlier.push(id);
            } else if earlier.is_empty() || !self.can_follow(id) {
                earlier.extend(self.may_be_captured(id).then_some(id));
            } else if is_plain(&id) {
                self.order.plain.insert(id);
            } else if earlier.iter().all(is_plain) {
                self.order.plain.extend(&earlier);
            } else {
                self.order.followers.insert(id);
            }
        }
    }

    fn goes_on(&self, id: VariableId) -> bool {
        // Any other operand is used up within its expression.
        let is_brief = self.body.roles.get(&id) == Some(&Role::Operand) && !self.is_iterator(id);
        matches!(self.plan.home(id), Some(Home::PerBranch | Home::Moved)) && !is_brief
    }

    /// Whether this is the iterator of a loop.
    fn is_iterator(&self, id: VariableId) -> bool {
        self.body.roles.get(&id) == Some(&Role::Operand) && self.program.variables[id].is_mutable
    }

    /// Whether the closure after a fork may take a local that stays, and then be left to drop it.
    fn may_be_captured(&self, id: VariableId) -> bool {
        let may_leave_some = |it: &Use| it.access == Access::Match || it.context.is_conditional;
        self.plan.home(id) == Some(Home::Stays)
            && self.plan.all_uses(id).any(|it| self.plan.is_late(it) && it.may_move() && may_leave_some(it))
    }

    fn can_follow(&self, id: VariableId) -> bool {
        let (plan, variable) = (self.plan, &self.program.variables[id]);
        // Only `rustc` knows whether these move it, and a `PerBranch` could give no more than a clone.
        let may_take = |it: &Use| match it.access {
            Access::Value => !plan.is_late(it) || it.depth == Depth::Whole || it.context.is_captured,
            Access::Unknown(Hint::None | Hint::Consumes) => {
                it.context.is_deferred || !plan.is_late(it) && (it.is_last || it.depth != Depth::Whole)
            }
            _ => true,
        };
        let writes_through = |it: &Use| it.access == Access::Mutate && !variable.is_mutable;
        let is_changed = |owner| {
            !matches!(plan.home(owner), None | Some(Home::Stays | Home::StaysBorrowed))
                || self.program.variables[owner].is_mutable
                || plan.all_uses(owner).any(Use::moves_whole)
        };
        // To hand it on is to use it, which would keep its borrows alive where the program is done with them.
        let prolongs_borrow = self.program.may_borrow(&variable.ty)
            && self.finished.contains(&id)
            // An item cannot borrow from the iterator that gives it.
            && plan.owners_of(id).any(|owner| !self.is_iterator(owner) && is_changed(owner));
        matches!(plan.home(id), Some(Home::Stays | Home::StaysBorrowed))
            && plan.declared[&id].is_initialised
            && !variable.is_temporary
            && !variable.is_copied()
            && !self.called.contains(&id)
            && !prolongs_borrow
            && !plan.all_uses(id).any(|it| it.may_move() && may_take(it) || writes_through(it))
    }
}

/// `declared` are the variables that the segment has declared before the block.
fn add_finished(block: &Block, mut declared: Variables, finished: &mut Variables) {
    let mut end_segment = |fork: &Value, mut declared: Variables| {
        fork.walk(&mut |leaf| {
            leaf.expressions().into_iter().flat_map(variables_used).for_each(|id| _ = declared.remove(&id));
        });
        finished.append(&mut declared);
        fork.blocks().into_iter().for_each(|block| add_finished(block, Variables::new(), finished));
    };
    for statement in &block.statements {
        match statement {
            Statement::Plain(Stmt::Local(local)) => declared.extend(variables_bound(&local.pat)),
            Statement::Bind(bind) => end_segment(&bind.value, &std::mem::take(&mut declared) - &bind.live_after),
            _ => {}
        }
    }
    match &block.tail {
        Value::Plain(_) => {}
        Value::Block(_, inner) => add_finished(inner, declared, finished),
        Value::If(condition, yes, no) => {
            add_finished(yes, declared.iter().copied().chain(bound_in(condition)).collect(), finished);
            add_finished(no, declared, finished);
        }
        Value::Match(_, arms) => {
            for arm in arms {
                add_finished(
                    &arm.body,
                    declared.iter().copied().chain(variables_bound(&arm.pattern)).collect(),
                    finished,
                );
            }
        }
        fork => end_segment(fork, declared),
    }
}

/// Whether this is the iterator of a loop over a range, whose items are not its own to drop.
fn is_counting(items: &Expr) -> bool {
    generated_call(items, "into_iter").is_some_and(|source| matches!(bare(source), Expr::Range(_)))
}
