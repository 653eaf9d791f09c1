//! Branches and loops. Every loop becomes a `loop` with a label of its own.

use super::Lowerer;
use super::guards::Case;
use crate::closures::ir::{self, Arm, Value};
use crate::emit::{reachable, runtime};
use crate::ids::Id;
use crate::syntax::marks::{variable, variables_bound, variables_used};
use crate::syntax::template::{block_expr, template};
use crate::syntax::{bare, bare_mut, contains, is_deferred, is_place, same_name, start_of, take};
use crate::ty::Ty;
use crate::uses::Role;
use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, ExprForLoop, ExprIf, Lifetime, Pat, parse_quote};

impl Lowerer<'_> {
    pub(super) fn control(&mut self, expr: Expr) -> Value {
        let span = start_of(&expr);
        match expr {
            Expr::Block(block) if is_sequence(&block) => self.statements(block.block),
            Expr::Block(mut block) => {
                let label = block.label.map(|label| self.relabel(Some(label), false, &mut block.block));
                Value::Block(label, Box::new(self.scope(|this| this.statements(block.block))))
            }
            Expr::If(branch) => self.conditional(branch),
            Expr::Match(branch) => {
                let arms = branch.arms.into_iter().map(|arm| {
                    self.refuse_cfg(&arm.attrs);
                    (arm.pat, arm.guard.map(|(_, guard)| *guard), *arm.body)
                });
                let arms = arms.collect();
                self.matching(*branch.expr, arms)
            }
            // `a && f()` becomes `if a { f() } else { false }`.
            Expr::Binary(syn::ExprBinary { op: BinOp::And(_), left, right, .. }) => {
                self.value(template!(span, [*left, *right] => if (_0) { _1 } else { false }))
            }
            Expr::Binary(syn::ExprBinary { left, right, .. }) => {
                self.value(template!(span, [*left, *right] => if (_0) { true } else { _1 }))
            }
            Expr::Loop(mut repeat) => {
                let label = self.relabel(repeat.label, true, &mut repeat.body);
                Value::Loop(label, Box::new(self.branch(block_expr(repeat.body))))
            }
            Expr::While(repeat) => {
                let (label, test) = (repeat.label, *repeat.cond);
                self.control(template!(span, [test, repeat.body] => #label loop { if _0 { _1 } else { break } }))
            }
            Expr::ForLoop(repeat) => self.for_loop(repeat),
            Expr::Call(assertion) => {
                let test = self.assertion(assertion);
                self.value(test)
            }
            _ => {
                self.refuse(span, "this `unsafe` block has a shift in it", "make the shifting call before the block");
                Value::Plain(parse_quote!(()))
            }
        }
    }

    pub(super) fn fresh_label(&mut self) -> Lifetime {
        self.labels += 1;
        Lifetime::new(&format!("'cps_{}_{}", self.region.index(), self.labels), Span::mixed_site())
    }

    /// Gives a loop or a block a label that nothing shadows, and puts that on the exits from it.
    fn relabel(&mut self, written: Option<syn::Label>, is_loop: bool, body: &mut syn::Block) -> Lifetime {
        let label = self.fresh_label();
        Labeller { written: written.map(|it| it.name), is_innermost: is_loop, label: &label }.visit_block_mut(body);
        label
    }

    /// `for p in e { b }` becomes `match e.into_iter() { mut items => loop { match items.next() { Some(p) => b, None => break } } }`.
    fn for_loop(&mut self, repeat: ExprForLoop) -> Value {
        let (span, runtime, label) = (repeat.for_token.span, runtime(repeat.for_token.span), repeat.label);
        let mut source = self.residual(*repeat.expr, Role::Value);
        let filters = self.take_filters(&mut source);
        let items = self.variable("items", span, Ty::Unknown, Some(ir::Role::Operand));
        self.program.variables[items].is_mutable = true;
        let next = template!(span, [self.path(items)] => #runtime::Iterator::next(&mut _0));
        let (mut pattern, mut body) = (*repeat.pat, block_expr(repeat.body));
        if matches!((&pattern, bare(&source)), (Pat::Wild(_), Expr::Range(_))) {
            // With a name and a type, the item is known to need no keeping.
            let turn = self.variable("_turn", span, Ty::Primitive, None);
            pattern = self.pattern(turn);
        }
        for filter in filters {
            let item = self.variable("item", span, Ty::Unknown, None);
            body = template!(span, [self.path(item), filter, pattern, body] => {
                if let #runtime::Some(_2) = #runtime::Some(_0).filter(_1) { _3 }
            });
            pattern = self.pattern(item);
        }
        let turns = template!(span, [next, pattern, body] => #label loop {
            match _0 { #runtime::Some(_1) => _2, #runtime::None => break }
        });
        let is_named = variable(&source).is_some();
        let mut source = template!(span, [source] => #runtime::IntoIterator::into_iter(_0));
        if is_named {
            // Moved before the loop begins, the variable itself need not be `Clone`.
            let pattern = self.pattern(items);
            self.find_again(&pattern, &mut source);
            self.push_let(pattern, source);
            return self.control(turns);
        }
        self.matching(source, vec![(self.pattern(items), None, turns)])
    }

    /// A condition drops its temporaries before the branch is taken, unless it is a `let`.
    pub(super) fn condition(&mut self, mut condition: Expr) -> Expr {
        match &mut condition {
            Expr::Let(test) => *test.expr = self.residual(take(&mut test.expr), Role::Place),
            other if self.forks(other) => *other = self.complete(take(other), None),
            _ => {}
        }
        condition
    }

    fn conditional(&mut self, branch: ExprIf) -> Value {
        let (span, then) = (branch.if_token.span, block_expr(branch.then_branch));
        let otherwise = branch.else_branch.map_or(template!(span, [] => ()), |(_, it)| *it);
        let mut condition = *branch.cond;
        let mut links = chain_links(&mut condition);
        if links.len() > 1 && links.iter().any(|it| matches!(it, Expr::Let(_))) && links.iter().any(|it| self.forks(it))
        {
            // `if a && let p = b { t } else { e }` becomes `'done: { if a { if let p = b { break 'done t } } e }`.
            let label = self.fresh_label();
            let leave = template!(span, [reachable(then)] => break #label (_0));
            let tests = links.drain(..).rfold(leave, |inner, link| match take(link) {
                // Alone, a `let` that cannot fail would be warned of.
                Expr::Let(test) => {
                    template!(span, [*test.expr, *test.pat, inner] => match _0 { _1 => { _2; } _ => {} })
                }
                test => template!(span, [test, inner] => if _0 { _1; }),
            });
            return self.control(template!(span, [tests, otherwise] => #label: { _0; _1 }));
        }
        let mut condition = self.condition(condition);
        if !self.forks(&then) && !self.forks(&otherwise) {
            return Value::Plain(template!(span, [condition, then, otherwise] => if _0 { _1 } else { _2 }));
        }
        // The closure for the branches would otherwise have to be given what is compared, and to give it back.
        if only_compares(&condition) && !is_place(bare(&condition)) {
            let test = self.variable("test", span, Ty::Primitive, None);
            self.push_let(self.pattern(test), std::mem::replace(&mut condition, self.path(test)));
        }
        for link in chain_links(&mut condition) {
            if let Expr::Let(test) = link {
                self.bind_pattern(&[&test.pat], &mut test.expr, self.forks(&then));
            }
        }
        Value::If(condition, Box::new(self.branch(then)), Box::new(self.branch(otherwise)))
    }

    pub(super) fn matching(&mut self, scrutinee: Expr, mut arms: Vec<Case>) -> Value {
        if let Some(at) = arms.iter().position(|(_, guard, _)| guard.as_ref().is_some_and(|guard| self.forks(guard))) {
            return self.forking_guard(scrutinee, arms, at);
        }
        // A variable that is matched stays in its segment, whatever the arms take from it.
        let role = if self.is_statement_like(&scrutinee) { Role::Value } else { Role::Place };
        let mut scrutinee = self.residual(scrutinee, role);
        let is_used_after_fork = |(pattern, _, body): &&mut Case| {
            self.forks(body) && variables_bound(pattern).iter().any(|id| variables_used(body).contains(id))
        };
        let crossing: Vec<Pat> = arms.iter_mut().filter(is_used_after_fork).map(|arm| arm.0.clone()).collect();
        self.bind_pattern(&crossing.iter().collect::<Vec<_>>(), &mut scrutinee, true);
        self.locals.extend(arms.iter().flat_map(|(pattern, ..)| variables_bound(pattern)));
        let arms = arms.into_iter().map(|(pattern, guard, body)| Arm { pattern, guard, body: self.branch(body) });
        Value::Match(scrutinee, arms.collect())
    }

    /// Takes the `filter` calls off the end of an iterator over `&mut`, last first. Each turn can apply them itself.
    fn take_filters(&self, items: &mut Expr) -> Vec<Expr> {
        let is_filter = |call: &syn::ExprMethodCall| {
            let has_state = |test: &Expr| {
                contains(test, |it| matches!(it, Expr::Closure(it) if it.capture.is_some()))
                    || crate::uses::sees_replaced_reference(self.program, self.function, test, &self.whole)
            };
            call.method == "filter" && matches!(call.args.first(), Some(test @ Expr::Closure(_)) if !has_state(test))
        };
        let mut source = &*items;
        while let Expr::MethodCall(call) = bare(source)
            && is_filter(call)
        {
            source = &call.receiver;
        }
        let mut filters = Vec::new();
        if self.is_mutable_iterator(source) {
            while let Expr::MethodCall(call) = bare_mut(items)
                && is_filter(call)
            {
                filters.push(take(&mut call.args[0]));
                *items = take(&mut call.receiver);
            }
        }
        filters
    }
}

/// Whether this is a generated `{ let _ = first; second }`, which needs no scope of its own.
fn is_sequence(block: &syn::ExprBlock) -> bool {
    block.label.is_none()
        && crate::syntax::hygiene::is_generated(block.block.brace_token.span.join())
        && matches!(
            &block.block.stmts[..],
            [syn::Stmt::Local(syn::Local { pat: Pat::Wild(_), .. }), syn::Stmt::Expr(_, None)]
        )
}

/// Whether a condition is made of places, literals and operators alone.
fn only_compares(condition: &Expr) -> bool {
    use Expr::{Binary, Cast, Field, Index, Lit, Path, Unary};
    !contains(condition, |part| {
        !matches!(bare(part), Binary(_) | Cast(_) | Field(_) | Index(_) | Lit(_) | Path(_) | Unary(_))
    })
}

/// The conditions in `a && b && c`.
pub fn chain_links(condition: &mut Expr) -> Vec<&mut Expr> {
    match condition {
        Expr::Binary(syn::ExprBinary { op: BinOp::And(_), left, right, .. }) => {
            chain_links(left).into_iter().chain(chain_links(right)).collect()
        }
        link => vec![link],
    }
}

struct Labeller<'a> {
    /// The user's label, unless an inner one hides it.
    written: Option<Lifetime>,
    /// An exit without a label leaves this loop.
    is_innermost: bool,
    label: &'a Lifetime,
}

impl Labeller<'_> {
    fn inside(&self, label: &Option<syn::Label>, is_loop: bool) -> Self {
        let is_hidden = |written: &Lifetime| label.as_ref().is_some_and(|it| same_name(&it.name.ident, &written.ident));
        Self {
            written: self.written.clone().filter(|it| !is_hidden(it)),
            is_innermost: self.is_innermost && !is_loop,
            ..*self
        }
    }
}

impl VisitMut for Labeller<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Loop(syn::ExprLoop { label, .. }) | Expr::While(syn::ExprWhile { label, .. }) => {
                return visit_mut::visit_expr_mut(&mut self.inside(label, true), expr);
            }
            Expr::ForLoop(inner) => {
                self.visit_expr_mut(&mut inner.expr);
                return self.inside(&inner.label, true).visit_block_mut(&mut inner.body);
            }
            Expr::Block(inner) => return self.inside(&inner.label, false).visit_block_mut(&mut inner.block),
            Expr::Break(syn::ExprBreak { label, .. }) | Expr::Continue(syn::ExprContinue { label, .. }) => {
                let is_written =
                    |label: &Lifetime| self.written.as_ref().is_some_and(|it| same_name(&it.ident, &label.ident));
                if label.as_ref().map_or(self.is_innermost, is_written) {
                    *label = Some(self.label.clone());
                }
            }
            _ if is_deferred(expr) => return,
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}
