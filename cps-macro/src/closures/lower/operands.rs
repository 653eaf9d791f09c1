//! `f(a(), b, c())`, where `c` forks, becomes `let x = a(); let y = c(); f(x, b, y)`.
//!
//! What has no effect, such as `b` or `Some(&b)`, stays where it is. There it keeps its coercions.

use super::order::Later;
use super::{Entry, Lowerer};
use crate::closures::ir::{self, Value};
use crate::emit::runtime;
use crate::ids::VariableId;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{variable, variables_free, variables_used};
use crate::syntax::template::template;
use crate::syntax::{
    bare, bare_mut, block_tail, contains, for_each_tail, is_compound_assignment, is_place, last_name, place_root,
    start_of, take,
};
use crate::ty::Ty;
use crate::uses::{self, Role, Usage, has_temporary, is_constant, is_constructor, operands};
use syn::{BinOp, Expr, Stmt};

impl Lowerer<'_> {
    /// Whether this forks in a way that only the IR can show, and not just in an operand.
    pub(super) fn is_statement_like(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Match(branch) => {
                branch.arms.iter().any(|arm| self.forks(&arm.body) || arm.guard.iter().any(|(_, it)| self.forks(it)))
            }
            Expr::If(branch) if !is_let_chain(&branch.cond) => {
                let otherwise = branch.else_branch.iter().any(|(_, it)| self.forks(it));
                otherwise || branch.then_branch.stmts.iter().any(|stmt| self.stmt_forks(stmt))
            }
            Expr::Binary(binary) if !matches!(binary.op, BinOp::And(_) | BinOp::Or(_)) => false,
            Expr::Binary(_) | Expr::Block(_) | Expr::Unsafe(_) | Expr::If(_) => self.forks(expr),
            Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_) => self.forks(expr),
            expr => self.is_fork(expr) || macros::kind(expr) == Some(Kind::Assert) && self.forks(expr),
        }
    }

    pub(super) fn value(&mut self, mut expr: Expr) -> Value {
        if !self.is_statement_like(&expr) || self.is_flattened(&expr) {
            return Value::Plain(self.residual(expr, Role::Value));
        }
        let expr = take(bare_mut(&mut expr));
        if self.is_fork(&expr) { Value::Call(self.call(expr)) } else { self.control(expr) }
    }

    /// Evaluates all of an expression up to its last fork, and gives what is left.
    pub(super) fn residual(&mut self, mut expr: Expr, role: Role) -> Expr {
        if !self.forks(&expr) {
            return expr;
        }
        if crate::emit::generated_call(&expr, "route_to").is_some() {
            let Expr::Call(call) = take(bare_mut(&mut expr)) else { unreachable!("just matched") };
            return self.route(call);
        }
        // A literal takes its type from a cast, which it would lose with a name of its own.
        if let Expr::Cast(cast) = bare_mut(&mut expr)
            && ends_in_literal(&cast.expr)
        {
            let mut value = take(&mut cast.expr);
            for_each_tail(&mut value, &mut |tail| {
                *tail = Expr::Cast(syn::ExprCast { expr: Box::new(take(tail)), ..cast.clone() })
            });
            *cast.expr = self.residual(value, Role::Value);
            return expr;
        }
        if self.is_flattened(&expr) {
            let Expr::Block(block) = take(bare_mut(&mut expr)) else { unreachable!("just matched") };
            let Value::Plain(tail) = self.statements(block.block) else { unreachable!("its tail does not fork") };
            return tail;
        }
        if self.is_statement_like(&expr) {
            let (span, runtime, name) = (start_of(&expr), runtime(start_of(&expr)), self.named(expr, Role::Value));
            // Moved out again, it is once more a temporary, which `rustc` knows when to drop.
            return if role == Role::Place { template!(span, [name] => #runtime::identity(_0)) } else { name };
        }
        if let Expr::If(branch) = bare_mut(&mut expr) {
            *branch.cond = self.condition(take(&mut branch.cond));
            return expr;
        }
        if let Expr::Index(element) = bare_mut(&mut expr)
            && self.forks(&element.index)
            && self.may_redirect(element)
            // What is evidently replaced while a range of it is taken has been copied.
            && !(matches!(bare(&element.index), Expr::Range(_))
                && self.later([&mut *element.index].into_iter()).changes(&element.expr))
        {
            self.redirected(element, |this, index| this.named(index, Role::Value));
            return expr;
        }
        if macros::ends_temporaries(bare(&expr)) {
            let rest = self.enclosed(expr, None, |this, expr| Value::Plain(this.after_operands(expr)));
            let is_temporary = role == Role::Place && variable(&rest).is_some();
            return if is_temporary { template!(start_of(&rest), [rest] => ({ _0 })) } else { rest };
        }
        self.after_operands(expr)
    }

    /// Evaluates an expression's operands up to their last fork.
    fn after_operands(&mut self, mut expr: Expr) -> Expr {
        self.check_order(bare_mut(&mut expr));
        if let Some(last) = operands(&mut expr).into_iter().rposition(|(operand, _)| self.forks(operand)) {
            self.fix_operands(&mut expr, last, &mut |_, _, _, _| false);
            let (operand, role) = operands(&mut expr).swap_remove(last);
            *operand = self.residual(take(operand), role);
        }
        let sites = self.program.shifting_sites(&expr);
        if let Some(span) =
            sites.into_iter().find(|site| super::is_fork(self.program, self.region, site)).map(|it| it.span)
        {
            self.refuse(span, "a shift cannot stand here", "compute the value in a `let` first");
        }
        expr
    }

    /// Whether this is a block that `desugar` made, and that gives a `&mut`. That cannot leave a segment, so the block's
    /// statements join those around it.
    fn is_flattened(&self, expr: &Expr) -> bool {
        let Expr::Block(syn::ExprBlock { block, label: None, .. }) = bare(expr) else { return false };
        crate::syntax::hygiene::is_generated(block.brace_token.span.join())
            && block_tail(&block.stmts).is_some_and(|it| !self.forks(it) && self.is_mutable_reference(it))
    }

    /// A compound assignment evaluates its right side first only for primitives, and a macro cannot tell which it has.
    fn check_order(&mut self, expr: &mut Expr) {
        let Expr::Binary(binary) = expr else { return };
        let has_effect = |side: &Expr| contains(side, |part| matches!(part, Expr::Call(_) | Expr::MethodCall(_)));
        let indices = std::iter::successors(Some(&*binary.left), |place| crate::syntax::projected(place))
            .filter_map(|place| if let Expr::Index(it) = bare(place) { Some(&*it.index) } else { None });
        let (read, used): (Vec<_>, _) = (indices.flat_map(variables_used).collect(), variables_used(&binary.right));
        let may_change = |&id: &VariableId| self.program.variables[id].is_mutable || self.is_reference(id);
        let depends_on_order = has_effect(&binary.left) || read.iter().any(|id| used.contains(id) && may_change(id));
        if is_compound_assignment(binary.op) && depends_on_order && has_effect(&binary.right) {
            let (span, runtime) = (start_of(&binary.left), runtime(start_of(&binary.left)));
            *binary.left = template!(span, [take(&mut binary.left)] => *#runtime::primitive(&mut _0));
        }
    }

    /// Evaluates the first `count` operands now. `is_taken` is asked about each first, and may deal with it itself.
    pub(super) fn fix_operands(
        &mut self,
        expr: &mut Expr,
        count: usize,
        is_taken: &mut dyn FnMut(&mut Self, usize, &mut Expr, &Later) -> bool,
    ) {
        self.refuse_cfg(&crate::prepare::cfg::operand_attributes(expr));
        let receiver = uses::place_usages(self.program, self.function, bare_mut(expr)).pop().map(|(_, usage)| usage);
        let is_method = matches!(bare(expr), Expr::MethodCall(_));
        let is_compared = matches!(bare(expr), Expr::Binary(it) if crate::syntax::is_comparison(it.op));
        // A range is given to `Index`, which borrows first. Only an array with a number is read after its index.
        let is_index = matches!(bare(expr), Expr::Index(it) if !matches!(bare(&it.index), Expr::Range(_)));
        let is_guessed = self.program.is_callee_guessed(bare(expr), &self.program.functions[self.function]);
        let mut all = operands(expr);
        for at in 0..count {
            let ((operand, role), rest) = all[at..].split_first_mut().expect("`count` is at most their number");
            let mut later = self.later(rest.iter_mut().map(|(later, _)| &mut **later));
            let may_be_changed = is_method && at == 0 && matches!(receiver, Some(Usage::Mutate | Usage::MaybeMutate));
            if may_be_changed && !self.type_of(operand).is_copy() {
                later.forget_guesses();
            }
            if is_taken(self, at, operand, &later) {
                continue;
            }
            let waiting = match bare(operand) {
                Expr::Reference(syn::ExprReference { mutability: None, expr: place, .. }) => Some(&**place),
                place => (is_method && at == 0 && receiver != Some(Usage::Move)).then_some(place),
            };
            if let Some(place) = waiting.filter(|place| !later.changes(place)) {
                rest.iter_mut().for_each(|(later, _)| self.forbid_changes(place, later));
            }
            let is_named_later = variable(place_root(operand)).is_some_and(|id| later.names(id));
            **operand = match receiver.filter(|_| is_method && at == 0) {
                _ if is_compared && at == 0 && is_named_later => self.compared(take(operand)),
                _ if is_index && at == 0 && !self.type_of(operand).is_copy() => {
                    self.fixed(take(operand), *role, &later.without_changes())
                }
                // `rustc` may find another method of that name, which borrows its receiver.
                Some(Usage::Move) if is_guessed && is_place(operand) && is_named_later => self.copy_of(take(operand)),
                Some(Usage::Move) if is_guessed && is_place(operand) => self.fixed(take(operand), *role, &later),
                Some(Usage::Move) => self.fixed(take(operand), Role::Value, &later),
                Some(Usage::Share) if self.may_be_indexed_once(operand, &later) => self.borrowed(take(operand)),
                _ => self.fixed(take(operand), *role, &later),
            };
        }
    }

    /// Evaluates an operand, and gives an expression for it that can wait until after a fork.
    pub(super) fn fixed(&mut self, mut expr: Expr, role: Role, later: &Later) -> Expr {
        let is_closure = matches!(bare(&expr), Expr::Closure(_)) || macros::kind(bare(&expr)) == Some(Kind::Shifting);
        // A closure can be made later, unless it takes the value of a variable that may have changed by then.
        let takes_values = matches!(bare(&expr), Expr::Closure(it) if it.capture.is_some());
        let is_outdated = |&id: &VariableId| {
            later.changes(&self.path(id)) || takes_values && later.names(id) && self.program.variables[id].is_mutable
        };
        if is_constant(&expr) || is_closure && role == Role::Value && !variables_free(&expr).iter().any(is_outdated) {
            return expr;
        }
        let root = variable(place_root(&expr));
        let is_indexed = contains_index(&expr);
        // If it is borrowed and then changed, the source is valid only because what was taken is a copy.
        let is_assigned = later.changes(&expr);
        let may_change = root.is_some_and(|id| self.is_mutable_root(id) || self.program.variables[id].is_mutable);
        let is_reference = variable(&expr).is_some_and(|id| self.is_reference(id));
        let is_constructor = role == Role::Value && is_constructor(&expr);
        match bare_mut(&mut expr) {
            Expr::Reference(borrow)
                if borrow.mutability.is_none()
                    && (later.changes(&borrow.expr) || self.may_be_indexed_once(&borrow.expr, later)) =>
            {
                return self.named(expr, Role::Value);
            }
            Expr::Reference(borrow) => {
                *borrow.expr = self.fixed(take(&mut borrow.expr), Role::Place, &later.without_changes())
            }
            _ if is_assigned && role == Role::Place => {
                return self.copy_of(if is_reference { template!(start_of(&expr), [expr] => *_0) } else { expr });
            }
            _ if is_reference => {}
            _ if is_assigned => return self.named(expr, Role::Value),
            place if is_place(place) && role == Role::Value => {
                if may_change || is_indexed || root.is_none_or(|id| later.names(id) && variable(place).is_none()) {
                    return self.named(expr, role);
                }
            }
            place if is_place(place) && is_indexed && !may_change && root.is_some() => return self.borrowed(expr),
            place if is_place(place) => {
                *place = self.place(take(place));
                if is_indexed && later.forks {
                    // The place is found after the fork, but an index out of bounds panics before it.
                    let check = template!(start_of(&expr), [expr.clone()] => _ = &_0);
                    self.push(Stmt::Expr(check, Some(Default::default())));
                }
            }
            whole if is_constructor => {
                for (operand, role) in operands(whole) {
                    *operand = self.fixed(take(operand), role, later);
                }
            }
            _ => return self.named(expr, role),
        }
        expr
    }

    /// Evaluates the indices of a place, and the temporary that it starts from.
    pub(super) fn place(&mut self, mut place: Expr) -> Expr {
        if !is_place(&place) {
            return if is_constant(&place) { place } else { self.named(place, Role::Place) };
        }
        if let Expr::Index(element) = bare_mut(&mut place)
            && self.may_redirect(element)
        {
            self.redirected(element, Self::kept_index);
            return place;
        }
        for (operand, role) in operands(&mut place) {
            *operand = match role {
                Role::Place => self.place(take(operand)),
                Role::Value if is_constant(operand) => continue,
                Role::Value => self.kept_index(take(operand)),
            };
        }
        place
    }

    fn kept_index(&mut self, index: Expr) -> Expr {
        let (span, runtime, index) = (start_of(&index), runtime(start_of(&index)), self.complete_operand(index));
        let key = self.key(template!(span, [index] => #runtime::Some(_0)));
        template!(span, [key] => #runtime::kept(&_0))
    }

    /// Whether a place that is only read can be borrowed now, so that its `Index` runs once.
    fn may_be_indexed_once(&self, place: &Expr, later: &Later) -> bool {
        let is_fixed = |id| !self.is_mutable_root(id) && !later.changes(place);
        is_place(place) && contains_index(place) && variable(place_root(place)).is_some_and(is_fixed)
    }

    /// A copy of a place. `rustc` checks that it is `Copy`, and that nothing changes the copy in the place's stead.
    fn copy_of(&mut self, place: Expr) -> Expr {
        let (span, runtime) = (start_of(&place), runtime(start_of(&place)));
        let copy = self.named(template!(span, [place] => #runtime::copied(&_0)), Role::Value);
        template!(span, [copy] => (*&_0))
    }

    /// `let value = &place`, and `*value`.
    fn borrowed(&mut self, place: Expr) -> Expr {
        let span = start_of(&place);
        template!(span, [self.named(template!(span, [place] => &_0), Role::Value)] => (*_0))
    }

    fn complete_operand(&mut self, expr: Expr) -> Expr {
        if self.is_statement_like(&expr) { self.named(expr, Role::Value) } else { self.residual(expr, Role::Value) }
    }

    /// Evaluates an expression into a variable. In the role of a place, that is a temporary of the statement.
    pub(super) fn named(&mut self, expr: Expr, role: Role) -> Expr {
        let (span, ty) = (start_of(&expr), self.type_of(&expr));
        let is_temporary = role == Role::Place && !ty.is_copy();
        let is_literal = matches!(ty, Ty::Primitive) && role == Role::Place;
        let id = self.variable("value", span, ty, (role == Role::Value).then_some(ir::Role::Operand));
        self.program.variables[id].is_mutable = is_temporary || is_literal;
        if self.is_statement_like(&expr) && !self.is_flattened(&expr) {
            let is_match = matches!(bare(&expr), Expr::Match(_));
            let value = self.value(expr);
            self.keeps_temporary |= is_temporary;
            match if is_match { self.outlast(value) } else { value } {
                Value::Plain(value) => self.push_let(self.pattern(id), value),
                value => self.bind(id, None, value),
            }
            return self.path(id);
        }
        let mut value = self.residual(expr, Role::Value);
        // The parentheses that an operand needed would be warned of in a `let`.
        if let Expr::Paren(whole) = &mut value
            && whole.attrs.is_empty()
        {
            value = take(&mut whole.expr);
        }
        if let Some(again) = self.postponed_iterator(&mut value) {
            return again;
        }
        let pattern = self.pattern(id);
        let is_found = self.find_again(&pattern, &mut value);
        self.keeps_temporary |= is_temporary && !is_found;
        if has_temporary(&value) && !is_found {
            self.keeps_temporary = true;
            self.out.push(Entry::Around { value, pattern, otherwise: None });
        } else {
            self.push_let(pattern, value);
        }
        self.path(id)
    }

    /// `assert!(c, …)` becomes `if !c { panic!(…) }`.
    pub(super) fn assertion(&mut self, mut call: syn::ExprCall) -> Expr {
        let (original, span) = (macros::original(&call).clone(), start_of(&call.func));
        let mut arguments = std::mem::take(&mut call.args).into_iter();
        let (condition, mut message): (Expr, Vec<Expr>) = (arguments.next().expect("it shifts"), arguments.collect());
        if message.is_empty() {
            message.push(macros::assertion_message(&original, span));
        }
        let is_checked: Expr = if last_name(&original.path) == "assert" {
            syn::parse_quote!(true)
        } else {
            syn::parse_quote!(::core::cfg!(debug_assertions))
        };
        let path = syn::parse_quote_spanned!(span=> ::core::panic);
        let panic = macros::opened(Kind::Panic, syn::Macro { path, ..original }, message);
        template!(span, [is_checked, condition, panic] => if _0 { if !_1 { _2; } })
    }
}

/// A cast's type reaches into a block, but not into the branches of an `if` or a `match`.
fn ends_in_literal(value: &Expr) -> bool {
    match bare(value) {
        Expr::Block(it) if it.label.is_none() => block_tail(&it.block.stmts).is_some_and(ends_in_literal),
        Expr::Unary(negated) => matches!(bare(&negated.expr), Expr::Lit(_)),
        other => matches!(other, Expr::Lit(_)),
    }
}

fn is_let_chain(condition: &Expr) -> bool {
    let Expr::Binary(syn::ExprBinary { op: BinOp::And(_), left, right, .. }) = condition else { return false };
    [left, right].into_iter().any(|link| matches!(**link, Expr::Let(_)) || is_let_chain(link))
}

fn contains_index(place: &Expr) -> bool {
    std::iter::successors(Some(place), |place| crate::syntax::projected(place))
        .any(|it| matches!(bare(it), Expr::Index(_)))
}
