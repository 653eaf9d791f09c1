//! Runs the start of a body before the coroutine is made, as far as it may return without shifting. So a base case or a
//! fast path needs no frame. In the examples, `f` shifts.
//!
//! | Body | Before the coroutine | The coroutine |
//! |---|---|---|
//! | `if a { return x; } f()` | `if a { return x; }` | `f()` |
//! | `if a { x } else { f() }` | `if a { return x; }` | `f()` |
//! | `match p { A => x, B(b) => f(b) }` | `match p { A => return x, B(_) => {} }` | The whole body |
//! | `let B(b) = p else { return x }; f(b)` | `let B(_) = p else { return x };` | The whole body |
//! | `while a { f(); } x`, or `if` | `if !a { return x; }` | The whole body, less the first test of `a` |
//! | `if a { f(); } rest` | `let went_in = a;` and, if not, the shortcuts of `rest` | `if went_in { f(); }` and, if so, those shortcuts; then what is left of `rest` |
//!
//! `p` is a parameter. That can be matched twice, as matching it runs none of the user's code.

use crate::desugar::exits::spell_out_try;
use crate::emit::{names_context, reachable, runtime};
use crate::ids::{FunctionId, VariableId};
use crate::program::Program;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{keep_names, variable, variables_used};
use crate::syntax::template::{block_expr, template};
use crate::syntax::{bare, contains, declares_static, is_deferred, mentions, start_of, take};
use crate::ty::Ty;
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Arm, Block, Expr, ExprIf, ExprMatch, ExprWhile, FnArg, Local, Pat, Stmt, Type, UnOp, parse_quote};

/// Takes those first statements out of a function's body. Their `return`s then give steps.
pub fn take_shortcuts(program: &Program, id: FunctionId, output: Option<&Type>, body: &mut Expr) -> Vec<Stmt> {
    let function = &program.functions[id];
    let is_named = |input: &FnArg| match input {
        FnArg::Receiver(receiver) => receiver.attrs.is_empty(),
        FnArg::Typed(it) => {
            it.attrs.is_empty() && matches!(&*it.pat, Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none())
        }
    };
    let (Some(output), Expr::Block(whole)) = (output.filter(|it| !mentions(it, "Never")), body) else {
        return Vec::new();
    };
    if !function.signature.inputs.iter().all(is_named) {
        return Vec::new();
    }
    let finder = Shortcuts { program, parameters: program.parameters[id].concat() };
    let mut shortcuts = finder.take(&mut whole.block, true);
    shortcuts.iter_mut().for_each(|stmt| Returns(output).visit_stmt_mut(stmt));
    shortcuts
}

struct Shortcuts<'a> {
    program: &'a Program,
    parameters: Vec<VariableId>,
}

impl Shortcuts<'_> {
    /// `may_skip` lets it go past an `if` or a `while` that shifts. That copies code, so it is done once.
    fn take(&self, Block { stmts, brace_token }: &mut Block, may_skip: bool) -> Vec<Stmt> {
        if stmts.iter().any(|stmt| matches!(stmt, Stmt::Item(_))) {
            return Vec::new();
        }
        let is_plain = |stmt: &&Stmt| matches!(stmt, Stmt::Expr(code, _) if self.can_precede(code));
        let mut count = stmts[..stmts.len().saturating_sub(1)].iter().take_while(is_plain).count();
        let mut rest = Block { stmts: stmts.split_off(count), brace_token: *brace_token };
        let further = match &mut rest.stmts[..] {
            [Stmt::Expr(only, None)] => self.in_last(only, may_skip),
            [Stmt::Local(local), ..] => self.in_let_else(local),
            _ => None,
        };
        let further = further.or_else(|| may_skip.then(|| self.past_branch(&mut rest))?);
        if further.is_none() {
            let returns =
                |stmt: &Stmt| matches!(stmt, Stmt::Expr(code, _) if contains(code, |it| matches!(it, Expr::Return(_))));
            count = stmts.iter().rposition(returns).map_or(0, |last| last + 1);
        }
        stmts.append(&mut rest.stmts);
        stmts.drain(..count).chain(further.into_iter().flatten()).collect()
    }

    /// The shortcuts of the expression that gives the function its value.
    fn in_last(&self, last: &mut Expr, may_skip: bool) -> Option<Vec<Stmt>> {
        let span = start_of(last);
        match last {
            Expr::Block(it) if it.label.is_none() && it.attrs.is_empty() => {
                Some(self.take(&mut it.block, may_skip)).filter(|it| !it.is_empty())
            }
            Expr::Match(branch) => self.in_match(branch.clone()),
            Expr::If(branch) if branch.attrs.is_empty() => {
                let yes = block_expr(branch.then_branch.clone());
                let no = branch.else_branch.as_ref().map_or(template!(span, [] => {}), |(_, no)| (**no).clone());
                let (guard, rest) = match (*branch.cond).clone() {
                    Expr::Let(test) => {
                        let whole = template!(span, [*test.expr, *test.pat, yes, no] => match _0 { _1 => _2, _ => _3 });
                        let Expr::Match(branch) = whole else { unreachable!("it is a match") };
                        return self.in_match(branch);
                    }
                    test if !self.is_test(&test) => return None,
                    test if self.can_end(&yes) => (template!(span, [test, returned(yes)] => if (_0) { _1 }), no),
                    test if self.can_end(&no) => (template!(span, [test, returned(no)] => if (_0) {} else { _1 }), yes),
                    _ => return None,
                };
                *last = template!(span, [rest] => { _0 });
                Some([vec![Stmt::Expr(guard, None)], self.in_last(last, may_skip).unwrap_or_default()].concat())
            }
            _ => None,
        }
    }

    fn in_match(&self, mut branch: ExprMatch) -> Option<Vec<Stmt>> {
        let is_exit = |arm: &Arm| self.can_end(&arm.body) && can_copy(&arm.body);
        let is_bare = branch.attrs.is_empty() && branch.arms.iter().all(|it| it.guard.is_none() && it.attrs.is_empty());
        if !is_bare || !self.can_match_twice(&branch.expr) || !branch.arms.iter().any(is_exit) {
            return None;
        }
        for arm in &mut branch.arms {
            if is_exit(arm) {
                *arm.body = returned(take(&mut arm.body));
            } else {
                keep_names(&mut arm.pat, &|_| false);
                *arm.body = template!(start_of(&arm.body), [] => {});
            }
        }
        Some(vec![Stmt::Expr(Expr::Match(branch), None)])
    }

    fn in_let_else(&self, local: &Local) -> Option<Vec<Stmt>> {
        let init = local.init.as_ref().filter(|it| local.attrs.is_empty() && self.can_match_twice(&it.expr))?;
        init.diverge.as_ref().filter(|(_, exit)| self.can_end(exit) && can_copy(exit))?;
        let mut copy = local.clone();
        keep_names(&mut copy.pat, &|_| false);
        // A type could coerce the parameter, and so move it.
        (!matches!(copy.pat, Pat::Type(_))).then(|| vec![Stmt::Local(copy)])
    }

    /// For a block that starts with an `if` or a `while` that shifts, as one for a rare case does.
    fn past_branch(&self, block: &mut Block) -> Option<Vec<Stmt>> {
        let (Stmt::Expr(first, _), rest) = block.stmts.split_first_mut()? else { return None };
        let is_loop = matches!(first, Expr::While(_));
        let (Expr::If(ExprIf { attrs, cond, else_branch: None, .. }) | Expr::While(ExprWhile { attrs, cond, .. })) =
            first
        else {
            return None;
        };
        // The user's braces decide when the tail's temporaries are dropped.
        let mut rest = Block { stmts: rest.to_vec(), brace_token: block.brace_token };
        let (span, runtime, test) = (start_of(cond), runtime(start_of(cond)), (**cond).clone());
        let whole_rest = block_expr(rest.clone());
        if !attrs.is_empty() || !self.is_test(&test) || !can_copy(&test) || !can_copy(&whole_rest) {
            return None;
        }
        if self.can_end(&whole_rest) {
            **cond = match is_loop {
                true => template!(span, [test.clone()] => #runtime::take(&mut __went_in) || (_0)),
                false => template!(span, [] => #runtime::take(&mut __went_in)),
            };
            let leave =
                template!(span, [test, returned(whole_rest)] => { let mut __went_in = if (_0) { true } else { _1 }; });
            return Some(statements(leave));
        }
        let later = if is_loop { Vec::new() } else { self.take(&mut rest, false) };
        later.first()?;
        let later = block_expr(Block { stmts: later, brace_token: block.brace_token });
        **cond = template!(span, [] => __went_in);
        let again = Stmt::Expr(template!(span, [later.clone()] => if __went_in { _0 }), None);
        block.stmts.splice(1.., [again].into_iter().chain(rest.stmts));
        Some(statements(template!(span, [test, later] => {
            let __went_in = if (_0) { true } else { false };
            if !__went_in { _1 }
        })))
    }

    /// Whether code can run outside the coroutine, if it uses only the parameters that pass the test.
    fn can_run_outside(&self, code: &Expr, may_use: impl Fn(VariableId) -> bool) -> bool {
        !self.program.shifts(code)
            && !names_context(code)
            && !contains(code, |part| macros::kind(part) == Some(Kind::Unknown))
            && variables_used(code).into_iter().all(|id| !self.parameters.contains(&id) || may_use(id))
    }

    /// For code after which the coroutine may be made. That takes each parameter whole, and has to find it as it was.
    fn can_precede(&self, code: &Expr) -> bool {
        self.can_run_outside(code, |id| self.program.variables[id].ty.has_no_drop())
    }

    /// For code after which the function returns.
    fn can_end(&self, code: &Expr) -> bool {
        self.can_run_outside(code, |id| self.is_as_declared(id))
    }

    /// Other parameters lose their `mut` in the signature, and get it back in the coroutine.
    fn is_as_declared(&self, parameter: VariableId) -> bool {
        let variable = &self.program.variables[parameter];
        variable.ty.has_no_drop() || !variable.is_mutable
    }

    fn is_test(&self, condition: &Expr) -> bool {
        self.can_precede(condition) && !contains(condition, |it| matches!(it, Expr::Let(_)))
    }

    /// Whether it is a parameter, perhaps borrowed, or what a parameter that is a reference points to.
    fn can_match_twice(&self, scrutinee: &Expr) -> bool {
        let parameter = |code| variable(bare(code)).filter(|&id| self.parameters.contains(&id));
        match bare(scrutinee) {
            Expr::Reference(borrow) => borrow.mutability.is_none() && parameter(&borrow.expr).is_some(),
            Expr::Unary(it) if matches!(it.op, UnOp::Deref(_)) => parameter(&it.expr)
                .is_some_and(|id| matches!(self.program.variables[id].ty, Ty::Shared(_) | Ty::Mutable(_))),
            other => parameter(other).is_some_and(|id| self.is_as_declared(id)),
        }
    }
}

fn can_copy(code: &Expr) -> bool {
    !declares_static(quote!(#code)) && !contains(code, |part| macros::kind(part) == Some(Kind::Reset))
}

fn statements(block: Expr) -> Vec<Stmt> {
    let Expr::Block(it) = block else { unreachable!("it is a block") };
    it.block.stmts
}

fn returned(value: Expr) -> Expr {
    template!(start_of(&value), [reachable(value)] => { return _0; })
}

struct Returns<'a>(&'a Type);

impl VisitMut for Returns<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_deferred(expr) {
            return;
        }
        spell_out_try(expr);
        visit_mut::visit_expr_mut(self, expr);
        let (span, runtime, output) = (start_of(expr), runtime(start_of(expr)), self.0);
        if let Expr::Return(exit) = expr {
            let value = exit.expr.as_deref_mut().map_or(parse_quote!(()), take);
            exit.expr = Some(Box::new(template!(span, [value] => #runtime::ret::<#output, _, _>(_0, cx.same()))));
        }
    }
}
