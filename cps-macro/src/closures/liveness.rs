//! Which variables may still be used after each fork, and which uses are the last. It goes through a body backwards.

use super::accesses::{Access, Accesses, Use};
use super::ir::{Block, Body, Statement, Value, Variables};
use super::plan::needed_by;
use crate::ids::{FunctionId, VariableId};
use crate::program::Program;
use crate::syntax::marks::{Mark, variables_bound};
use crate::syntax::{is_deferred, same_name};
use crate::ty::Ty;
use std::collections::BTreeMap;
use syn::visit::{self, Visit};
use syn::{BinOp, Expr, Lifetime, Stmt};

/// Sets `is_last` on the uses, and `live_after` on the statements that fork. A variable whose recipe is disturbed while it
/// is alive is lost.
pub fn analyse(program: &Program, function: FunctionId, body: &mut Body, accesses: &mut Accesses) {
    let Accesses { uses, disturbed, .. } = accesses;
    let needs = body.roles.keys().map(|&id| (id, needed_by(&body.roles, &body.recipes, id))).collect();
    let mut liveness = Liveness {
        program,
        function,
        uses,
        disturbed,
        lost: Variables::new(),
        needs,
        targets: Vec::new(),
        heads: BTreeMap::new(),
    };
    liveness.block(&mut body.block, &mut Variables::new());
    body.lost.append(&mut liveness.lost);
}

struct Liveness<'a> {
    program: &'a Program,
    function: FunctionId,
    uses: &'a mut [Use],
    disturbed: &'a BTreeMap<usize, Vec<VariableId>>,
    lost: Variables,
    /// What it takes to find each variable again.
    needs: BTreeMap<VariableId, Variables>,
    /// The loops and labelled blocks around the current code.
    targets: Vec<Target>,
    /// What each loop, by its address, was found to need at its start. Finding that anew would double the time at each level.
    heads: BTreeMap<usize, Variables>,
}

struct Target {
    label: Option<Lifetime>,
    after: Variables,
    /// For a loop.
    next_turn: Option<Variables>,
}

impl Liveness<'_> {
    fn block(&mut self, block: &mut Block, live: &mut Variables) {
        self.value(&mut block.tail, live);
        for statement in block.statements.iter_mut().rev() {
            match statement {
                Statement::Plain(stmt) => self.stmt(stmt, live),
                Statement::Loan(id, _) => _ = live.remove(id),
                Statement::Bind(bind) => {
                    live.remove(&bind.variable);
                    bind.live_after.clone_from(live);
                    for label in super::exits::labels_left(&bind.value) {
                        let target = self.target(Some(&label)).expect("the label is in scope");
                        bind.live_after.extend(target.after.iter().chain(target.next_turn.iter().flatten()));
                    }
                    self.value(&mut bind.value, live);
                }
            }
        }
    }

    fn value(&mut self, value: &mut Value, live: &mut Variables) {
        match value {
            Value::Plain(expr) => self.expr(expr, live),
            Value::Call(call) => {
                call.parts.iter().for_each(|part| self.expr(&part.value, live));
                self.expr(&call.expr, live);
            }
            Value::Block(None, block) | Value::Lending(_, block) | Value::WithEnd(.., block) => self.block(block, live),
            Value::Block(Some(label), block) => {
                self.labelled(Some(label), None, live, |this, live| this.block(block, live))
            }
            Value::Loop(label, block) => {
                self.repeat(std::ptr::from_ref(&**block).addr(), Some(label), live, &mut |this, live| {
                    this.block(block, live)
                });
            }
            Value::If(condition, yes, no) => {
                let mut other = live.clone();
                self.block(yes, live);
                self.block(no, &mut other);
                self.test(condition, live, other);
            }
            Value::Match(scrutinee, arms) => {
                let after = std::mem::take(live);
                for arm in arms.iter_mut().rev() {
                    let mut own = after.clone();
                    self.block(&mut arm.body, &mut own);
                    self.arm(&arm.pattern, arm.guard.as_ref(), own, live);
                }
                self.expr(scrutinee, live);
            }
        }
    }

    /// `live` is what the later arms need, and `own` what this one's body does.
    fn arm(&mut self, pattern: &syn::Pat, guard: Option<&Expr>, mut own: Variables, live: &mut Variables) {
        own.append(live);
        guard.inspect(|guard| self.expr(guard, &mut own));
        *live = &own - &variables_bound(pattern).into_iter().collect();
    }

    /// `live` is what is needed if the condition holds.
    fn test(&mut self, condition: &Expr, live: &mut Variables, otherwise: Variables) {
        live.extend(otherwise);
        self.expr(condition, live);
    }

    fn labelled(
        &mut self,
        label: Option<&Lifetime>,
        next_turn: Option<Variables>,
        live: &mut Variables,
        visit: impl FnOnce(&mut Self, &mut Variables),
    ) {
        self.targets.push(Target { label: label.cloned(), after: live.clone(), next_turn: next_turn.clone() });
        next_turn.inspect(|next_turn| live.clone_from(next_turn));
        visit(self, live);
        self.targets.pop();
    }

    fn repeat(
        &mut self,
        address: usize,
        label: Option<&Lifetime>,
        live: &mut Variables,
        turn: &mut dyn FnMut(&mut Self, &mut Variables),
    ) {
        let head = match self.heads.get(&address) {
            Some(known) => {
                let outer = self.targets.iter().flat_map(|it| it.after.iter().chain(it.next_turn.iter().flatten()));
                known.iter().chain(live.iter()).chain(outer).copied().collect()
            }
            None => {
                let mut head = live.clone();
                self.labelled(label, Some(Variables::new()), &mut head, &mut *turn);
                self.heads.insert(address, head.clone());
                head
            }
        };
        self.labelled(label, Some(head), live, turn);
    }

    fn target(&self, label: Option<&Lifetime>) -> Option<&Target> {
        self.targets.iter().rfind(|target| match (label, &target.label) {
            (None, _) => target.next_turn.is_some(),
            (Some(label), own) => own.as_ref().is_some_and(|own| same_name(&own.ident, &label.ident)),
        })
    }

    fn stmts(&mut self, block: &syn::Block, live: &mut Variables) {
        block.stmts.iter().rev().for_each(|stmt| self.stmt(stmt, live));
    }

    fn stmt(&mut self, stmt: &Stmt, live: &mut Variables) {
        match stmt {
            Stmt::Expr(expr, _) => self.expr(expr, live),
            Stmt::Local(local) => {
                variables_bound(&local.pat).iter().for_each(|id| _ = live.remove(id));
                let Some(init) = &local.init else { return };
                if let Some((_, otherwise)) = &init.diverge {
                    let mut other = Variables::new();
                    self.expr(otherwise, &mut other);
                    live.append(&mut other);
                }
                self.expr(&init.expr, live);
            }
            _ => {}
        }
    }

    fn variable(&mut self, at: usize, live: &mut Variables) {
        self.lost.extend(self.disturbed.get(&at).into_iter().flatten().filter(|id| live.contains(id)));
        let used = &mut self.uses[at];
        used.is_last = !live.contains(&used.variable);
        // A number is carried from its declaration on, so that it keeps its type.
        let is_replaced = used.access == Access::Assign && !self.program.variables[used.variable].ty.is_copy();
        if is_replaced && !used.context.is_deferred {
            live.remove(&used.variable);
        } else if used.access != Access::Touch {
            live.insert(used.variable);
            live.extend(self.needs.get(&used.variable).into_iter().flatten());
        }
    }

    fn expr(&mut self, expr: &Expr, live: &mut Variables) {
        let address = std::ptr::from_ref(expr).addr();
        let name = |label: &Option<syn::Label>| label.as_ref().map(|label| label.name.clone());
        match expr {
            Expr::Path(_) => Mark::Use.of(expr).into_iter().for_each(|at| self.variable(at, live)),
            _ if is_deferred(expr) => {
                super::accesses::marked_in(expr).into_iter().rev().for_each(|at| self.variable(at, live))
            }
            Expr::Block(it) if it.label.is_some() => {
                self.labelled(name(&it.label).as_ref(), None, live, |this, live| this.stmts(&it.block, live));
            }
            Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
                self.stmts(block, live)
            }
            Expr::If(branch) => {
                let mut other = live.clone();
                self.stmts(&branch.then_branch, live);
                branch.else_branch.iter().for_each(|(_, otherwise)| self.expr(otherwise, &mut other));
                self.test(&branch.cond, live, other);
            }
            Expr::Match(branch) => {
                let after = std::mem::take(live);
                for arm in branch.arms.iter().rev() {
                    let mut own = after.clone();
                    self.expr(&arm.body, &mut own);
                    self.arm(&arm.pat, arm.guard.as_ref().map(|(_, guard)| &**guard), own, live);
                }
                self.expr(&branch.expr, live);
            }
            Expr::Loop(it) => {
                self.repeat(address, name(&it.label).as_ref(), live, &mut |this, live| this.stmts(&it.body, live))
            }
            Expr::While(it) => {
                let after = live.clone();
                self.repeat(address, name(&it.label).as_ref(), live, &mut |this, live| {
                    this.stmts(&it.body, live);
                    this.test(&it.cond, live, after.clone());
                });
            }
            Expr::ForLoop(it) => {
                let after = live.clone();
                self.repeat(address, name(&it.label).as_ref(), live, &mut |this, live| {
                    this.stmts(&it.body, live);
                    this.arm(&it.pat, None, after.clone(), live);
                });
                self.expr(&it.expr, live);
            }
            Expr::Break(exit) => {
                *live = self.target(exit.label.as_ref()).map(|it| it.after.clone()).unwrap_or_default();
                exit.expr.iter().for_each(|value| self.expr(value, live));
            }
            Expr::Continue(exit) => {
                *live = self.target(exit.label.as_ref()).and_then(|it| it.next_turn.clone()).unwrap_or_default()
            }
            Expr::Let(test) => {
                variables_bound(&test.pat).iter().for_each(|id| _ = live.remove(id));
                self.expr(&test.expr, live);
            }
            Expr::Assign(assign) => [&assign.left, &assign.right].into_iter().for_each(|side| self.expr(side, live)),
            Expr::Binary(it) if matches!(it.op, BinOp::And(_) | BinOp::Or(_)) => {
                let skipped = live.clone();
                self.expr(&it.right, live);
                live.extend(skipped);
                self.expr(&it.left, live);
            }
            _ => {
                let may_diverge = matches!(expr, Expr::Return(_) | Expr::Call(_) | Expr::MethodCall(_));
                if may_diverge && self.program.type_of(expr, &self.program.functions[self.function]) == Ty::Never {
                    live.clear();
                }
                let mut children = Children(Vec::new());
                visit::visit_expr(&mut children, expr);
                children.0.into_iter().rev().for_each(|child| self.expr(child, live));
            }
        }
    }
}

struct Children<'a>(Vec<&'a Expr>);

impl<'a> Visit<'a> for Children<'a> {
    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_expr(&mut self, expr: &'a Expr) {
        self.0.push(expr);
    }
}
