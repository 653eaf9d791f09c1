//! Branches and loops. Every loop becomes a `loop`, and every `if let` a `match`.

use super::Lowerer;
use crate::closures::ir::{Arm, Block, Statement, Value};
use crate::closures::uses::{Role, Usage, has_temporary, summary};
use crate::emit::{runtime, tuples};
use crate::program::VariableId;
use crate::resolve::evidence::Ty;
use crate::syntax::marks::{variable, variables_bound, variables_free};
use crate::syntax::template::{block_expr, template};
use crate::syntax::{bare, bare_mut, contains, generated, macros, start_of, take};
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, ExprForLoop, ExprIf, Pat, parse_quote};

impl Lowerer<'_> {
    pub(super) fn control(&mut self, expr: Expr, is_whole: bool) -> Value {
        let span = start_of(&expr);
        match expr {
            Expr::Block(mut block) => {
                if let (false, Some(syn::Stmt::Expr(tail, None))) = (is_whole, block.block.stmts.last_mut()) {
                    self.check_temporaries(tail, Role::Value);
                }
                Value::Block(block.label.map(|label| label.name), Box::new(self.block(block.block)))
            }
            Expr::If(branch) => self.conditional(branch),
            Expr::Match(branch) => {
                let arms = branch.arms.into_iter().map(|arm| {
                    self.refuse_cfg(&arm.attrs);
                    (arm.pat, arm.guard.map(|(_, guard)| *guard), *arm.body)
                });
                let arms = arms.collect();
                if is_whole {
                    scoped(self.scope(|this| this.matching(*branch.expr, arms, true)))
                } else {
                    self.matching(*branch.expr, arms, false)
                }
            }
            // `a && f()` becomes `if a { f() } else { false }`.
            Expr::Binary(lazy) => {
                let (left, right) = (self.condition(*lazy.left), Box::new(self.branch(*lazy.right)));
                match lazy.op {
                    BinOp::And(_) => Value::If(left, right, Box::new(Block::of(Value::Plain(parse_quote!(false))))),
                    _ => Value::If(left, Box::new(Block::of(Value::Plain(parse_quote!(true)))), right),
                }
            }
            Expr::Loop(mut repeat) => {
                let label = self.label_loop(repeat.label, &mut repeat.body);
                Value::Loop(label, Box::new(self.block(repeat.body)))
            }
            Expr::While(mut repeat) => {
                let label = self.label_loop(repeat.label, &mut repeat.body);
                let turn = template!(span, [*repeat.cond, repeat.body] => if _0 { _1 } else { break #label });
                Value::Loop(label, Box::new(self.branch(turn)))
            }
            Expr::ForLoop(repeat) if self.shares_only_copies(&repeat) => {
                let turn = Arm { pattern: *repeat.pat, guard: None, body: self.block(repeat.body) };
                Value::Each(*repeat.expr, Box::new(turn))
            }
            Expr::ForLoop(repeat) => scoped(self.scope(|this| this.for_loop(repeat))),
            Expr::Call(assertion) => {
                let test = self.assertion(assertion);
                self.value(test, is_whole)
            }
            _ => {
                self.refuse(span, "this `unsafe` block has a shift in it", "make the shifting call before the block");
                Value::Next
            }
        }
    }

    /// Whether a loop can be a [`Value::Each`]: it names only numbers and shared parameters, and so borrows no local.
    fn shares_only_copies(&self, repeat: &ExprForLoop) -> bool {
        let (program, whole) = (&*self.program, Expr::ForLoop(repeat.clone()));
        let (free, parameters) = (variables_free(&whole), program.functions[self.function].parameters.concat());
        let is_copied = |&(id, usage): &(VariableId, Usage)| {
            let variable = &program.variables[id];
            let is_parameter = variable.ty.is_copy() && !variable.is_mutable && parameters.contains(&id);
            !free.contains(&id)
                || (variable.ty == Ty::Primitive || is_parameter) && matches!(usage, Usage::Read | Usage::Share)
        };
        let may_borrow = |part: &Expr| matches!(part, Expr::Reference(_) | Expr::Closure(_));
        let leaves = |part: &Expr| matches!(part, Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) | Expr::Try(_));
        let binds_whole = matches!(&*repeat.pat, Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none());
        (binds_whole || program.type_of(&repeat.expr, &program.functions[self.function]).item().has_no_drop())
            && !(program.shifts(&repeat.expr) || has_temporary(&repeat.expr) || contains(&repeat.expr, may_borrow))
            && !contains(&whole, leaves)
            && summary(program, self.function, &whole).iter().all(is_copied)
    }

    /// `for p in e { b }` becomes `let mut items = e.into_iter(); loop { match items.next() { Some(p) => b, None => break } }`.
    fn for_loop(&mut self, mut repeat: ExprForLoop) -> Value {
        let (span, runtime) = (repeat.for_token.span, runtime(repeat.for_token.span));
        let label = self.label_loop(repeat.label, &mut repeat.body);
        let source = self.residual(*repeat.expr, Role::Value, true);
        let items = self.variable("items", span, Ty::Unknown);
        self.bind(items, Value::Plain(template!(span, [source] => #runtime::IntoIterator::into_iter(_0))));
        let next = template!(span, [self.path(items)] => #runtime::Iterator::next(&mut _0));
        let turn = template!(span, [next, *repeat.pat, repeat.body] => match _0 { #runtime::Some(_1) => _2, #runtime::None => break #label });
        Value::Loop(label, Box::new(self.branch(turn)))
    }

    /// A condition drops its temporaries before the branch is taken.
    fn condition(&mut self, condition: Expr) -> Expr {
        if !self.program.shifts(&condition) {
            return condition;
        }
        let result = self.variable("condition", start_of(&condition), Ty::Primitive);
        self.statement_of(|this| {
            let value = this.terminating(condition);
            this.bind(result, value);
        });
        self.path(result)
    }

    fn conditional(&mut self, mut branch: ExprIf) -> Value {
        let span = branch.if_token.span;
        let (then, otherwise) = (
            block_expr(branch.then_branch.clone()),
            branch.else_branch.as_ref().map_or(parse_quote!(()), |(_, it)| (**it).clone()),
        );
        let only_leaves = matches!(&otherwise, Expr::Block(it) if matches!(it.block.stmts[..], [syn::Stmt::Expr(Expr::Break(syn::ExprBreak { expr: None, .. }), _)]));
        let mut links = Vec::new();
        flatten_chain((*branch.cond).clone(), &mut links);
        match &mut links[..] {
            [Expr::Let(test)] => {
                if branch.else_branch.is_some() && !only_leaves {
                    self.check_temporaries(&mut test.expr, Role::Value);
                }
                let arms = vec![((*test.pat).clone(), None, then), (parse_quote!(_), None, otherwise)];
                scoped(self.scope(|this| {
                    let mut matching = this.matching(take(&mut test.expr), arms, true);
                    if let Value::Match(_, arms) = &mut matching {
                        let leftovers =
                            variables_bound(&arms[1].pattern).into_iter().chain(this.temporaries.iter().rev().copied());
                        arms[1].body.statements.splice(0..0, leftovers.map(Statement::Release));
                    }
                    matching
                }))
            }
            // `if a && let p = b { t } else { e }` becomes `'done: { if a { if let p = b { break 'done t } } e }`.
            all if all.iter().any(|link| matches!(link, Expr::Let(_))) => {
                let label = self.fresh_label();
                let leave = self.leaving(&label, then);
                let tests = links.into_iter().rfold(leave, |inner, link| match link {
                    Expr::Let(test) => {
                        template!(span, [*test.expr, *test.pat, inner] => match _0 { _1 => { _2; } _ => {} })
                    }
                    test => template!(span, [test, inner] => if _0 { _1; }),
                });
                self.control(template!(span, [tests, otherwise] => #label: { _0; _1 }), true)
            }
            _ => {
                *branch.cond = self.condition(take(&mut branch.cond));
                if !self.program.shifts(&then) && !self.program.shifts(&otherwise) {
                    return Value::Plain(Expr::If(branch));
                }
                Value::If(*branch.cond, Box::new(self.branch(then)), Box::new(self.branch(otherwise)))
            }
        }
    }

    /// `break 'label value`, or the value alone if it leaves by itself, as the `break` would be warned of.
    fn leaving(&self, label: &syn::Lifetime, value: Expr) -> Expr {
        let last = match bare(&value) {
            Expr::Block(block) => block
                .block
                .stmts
                .last()
                .and_then(|last| if let syn::Stmt::Expr(last, _) = last { Some(last) } else { None }),
            other => Some(other),
        };
        let leaves =
            last.is_some_and(|last| self.program.type_of(last, &self.program.functions[self.function]) == Ty::Never);
        if leaves { value } else { template!(start_of(&value), [value] => break #label (_0)) }
    }

    /// `is_whole` says that the scrutinee's temporaries are dropped when the match ends.
    fn matching(&mut self, scrutinee: Expr, arms: Vec<(Pat, Option<Expr>, Expr)>, is_whole: bool) -> Value {
        let scrutinee = self.fixed_place(scrutinee);
        if let Some(at) =
            arms.iter().position(|(_, guard, _)| guard.as_ref().is_some_and(|guard| self.program.shifts(guard)))
        {
            return self.shifting_guard(scrutinee, arms, at);
        }
        let is_temporary = variable(&scrutinee)
            .is_some_and(|id| self.program.variables[id].is_temporary && !self.program.variables[id].ty.has_no_drop());
        let arm = |(mut pattern, guard, body): (Pat, Option<Expr>, Expr)| {
            let order = (is_temporary && is_whole).then(|| self.name_leftovers(&mut pattern)).flatten();
            let mut body = self.branch(body);
            body.statements.splice(0..0, order);
            Arm { pattern, guard, body }
        };
        let arms = arms.into_iter().map(arm).collect();
        Value::Match(scrutinee, arms)
    }

    /// `match s { p if g => a, rest }`, where `g` shifts, becomes
    /// `'done: { match s { p => if g { break 'done a }, _ => {} } match s { rest } }`.
    ///
    /// If `p` moves out of `s`, the second `match` does not compile.
    fn shifting_guard(&mut self, scrutinee: Expr, mut arms: Vec<(Pat, Option<Expr>, Expr)>, at: usize) -> Value {
        let (span, label) = (start_of(&scrutinee), self.fresh_label());
        let later = arms.split_off(at + 1);
        let (pattern, guard, body) = arms.pop().expect("`at` is an arm");
        let guard = guard.expect("it shifts");
        if quote::ToTokens::to_token_stream(&pattern).to_string().contains('|')
            || contains(&scrutinee, |part| matches!(part, Expr::Index(_)))
        {
            self.refuse(
                start_of(&guard),
                "this guard shifts, on an or-pattern or an indexed value",
                "test it with an `if` inside the arm",
            );
        }
        let leave = |body| self.leaving(&label, body);
        // They have been tried, but `rustc` needs them to see that the match is exhaustive.
        let impossible = || macros::opened(macros::Kind::Panic, parse_quote!(::core::unreachable!()), []);
        let tried: Vec<_> = arms
            .iter()
            .filter(|(_, guard, _)| guard.is_none())
            .map(|(pattern, ..)| (pattern.clone(), None, impossible()))
            .collect();
        let mut first: Vec<_> = arms.into_iter().map(|(pattern, guard, body)| (pattern, guard, leave(body))).collect();
        first.push((pattern, None, template!(span, [guard, leave(body)] => if _0 { _1 })));
        first.push((syn::parse_quote_spanned!(generated(span)=> _), None, parse_quote!(())));
        let block = self.scope(|this| {
            let (done, first) =
                (this.variable("tried", span, Ty::Primitive), this.matching(scrutinee.clone(), first, false));
            this.bind(done, first);
            this.matching(scrutinee, tried.into_iter().chain(later).collect(), false)
        });
        Value::Block(Some(label), Box::new(block))
    }

    /// `let p = e else { b }`, where `b` shifts, becomes `let (names) = if let p = e { (names) } else { b }`.
    pub(super) fn let_else(&mut self, pattern: Pat, value: Expr, otherwise: Expr) {
        let span = start_of(&value);
        let (names, values) =
            tuples(span, variables_bound(&pattern).into_iter().map(|id| (self.pattern(id), self.path(id))).collect());
        let (pattern, value) = match pattern {
            Pat::Type(syn::PatType { pat, ty, .. }) => {
                let runtime = runtime(span);
                (*pat, template!(span, [value] => #runtime::identity::<#ty>(_0)))
            }
            pattern => (pattern, value),
        };
        let whole =
            self.named(template!(span, [pattern, value, values, otherwise] => if let _0 = _1 { _2 } else { _3 }));
        self.push_let(names, whole);
    }

    /// Gives each `_` of a pattern a name, so that all of a temporary is moved out and can travel. Returns the statement
    /// that has those parts dropped last, as they would have been.
    pub(super) fn name_leftovers(&mut self, pattern: &mut Pat) -> Option<Statement> {
        let bound = variables_bound(pattern);
        let mut leftovers = Leftovers { lowerer: self, names: Vec::new() };
        leftovers.visit_pat_mut(pattern);
        let names = leftovers.names;
        (!names.is_empty() && names.len() + bound.len() > 1)
            .then(|| Statement::Reorder(names.into_iter().rev().chain(bound).collect()))
    }
}

fn scoped(block: Block) -> Value {
    Value::Block(None, Box::new(block))
}

fn flatten_chain(mut condition: Expr, links: &mut Vec<Expr>) {
    match bare(&condition) {
        Expr::Binary(and) if matches!(and.op, BinOp::And(_)) => {
            let Expr::Binary(and) = take(bare_mut(&mut condition)) else { unreachable!("just matched") };
            flatten_chain(*and.left, links);
            flatten_chain(*and.right, links);
        }
        _ => links.push(condition),
    }
}

struct Leftovers<'a, 'b> {
    lowerer: &'a mut Lowerer<'b>,
    names: Vec<VariableId>,
}

impl VisitMut for Leftovers<'_, '_> {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        match pattern {
            Pat::Wild(wild) => {
                let name = self.lowerer.variable("leftover", wild.underscore_token.span, Ty::Unknown);
                // `mut` would not do under a reference.
                self.lowerer.program.variables[name].is_mutable = false;
                self.names.push(name);
                *pattern = self.lowerer.pattern(name);
            }
            Pat::Reference(_) | Pat::Or(_) | Pat::Ident(_) => {}
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }
}
