//! `f(a(), g())`, where `g` shifts, becomes `let x = a(); let y = g(); f(x, y)`.

use super::Lowerer;
use crate::closures::ir::{Statement, Value};
use crate::closures::uses::{self, Role, Usage, has_temporary, is_constant, is_temporary, operands};
use crate::emit::runtime;
use crate::program::{SiteKind, VariableId};
use crate::resolve::evidence::{Ty, is_compound_assignment};
use crate::signature::{closure_inputs, without_generics};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variable};
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, contains, is_place, last_name, place_root, search, start_of, take};
use syn::{BinOp, Expr, Pat};

/// What is evaluated after an operand, and before the expression that it belongs to.
struct Later {
    shifts: bool,
    changed: Vec<VariableId>,
}

impl Lowerer<'_> {
    /// Whether an expression is a shifting call, or control flow around one.
    pub(super) fn is_statement_like(&self, expr: &Expr) -> bool {
        let expr = bare(expr);
        match expr {
            Expr::Match(branch) => branch
                .arms
                .iter()
                .any(|arm| self.program.shifts(&arm.body) || arm.guard.iter().any(|(_, it)| self.program.shifts(it))),
            Expr::Binary(binary) if !matches!(binary.op, BinOp::And(_) | BinOp::Or(_)) => false,
            Expr::Binary(_)
            | Expr::Block(_)
            | Expr::Unsafe(_)
            | Expr::If(_)
            | Expr::Loop(_)
            | Expr::While(_)
            | Expr::ForLoop(_) => self.program.shifts(expr),
            _ => {
                self.program.shifting_site(expr).is_some()
                    || macros::kind(expr) == Some(Kind::Assert) && self.program.shifts(expr)
            }
        }
    }

    pub(super) fn terminating(&mut self, expr: Expr) -> Value {
        self.is_terminating = self.program.shifts(&expr)
            && (!self.is_statement_like(&expr) || self.program.shifting_site(bare(&expr)).is_some());
        self.value(expr, true)
    }

    /// Lowers an expression. `is_whole` says that its statement ends when it does.
    pub(super) fn value(&mut self, mut expr: Expr, is_whole: bool) -> Value {
        let mut expr = take(bare_mut(&mut expr));
        if !self.is_statement_like(&expr) {
            return Value::Plain(self.residual(expr, Role::Value, false));
        }
        let Some(site) = self.program.shifting_site(&expr) else { return self.control(expr, is_whole) };
        let takes_task = |&callee: &usize| {
            self.program.functions.get(callee).is_some_and(|it| it.is_twin)
                && !self.program.regions[callee].facts.mode.clones
        };
        let (span, takes_task) = (site.span, site.callees.iter().any(takes_task));
        match site.kind {
            SiteKind::Macro => {
                self.refuse(span, "this shifts inside a macro", "compute the value in a `let` before the macro call")
            }
            SiteKind::Parameter if self.program.regions[self.function].facts.mode.clones => {
                let (runtime, id) = (runtime(span), Mark::Site.of(&expr).expect("it is a site"));
                self.program.sites[id].facts.mode = self.program.regions[self.function].facts.mode;
                if let Expr::Call(call) = &mut expr {
                    call.args.push(template!(span, [] => #runtime::Within::LENT));
                }
            }
            SiteKind::LocalCall | SiteKind::Parameter => self.refuse(
                span,
                "this calls a closure that shifts, and that owns what it captures or is not only called",
                "make the closure a function",
            ),
            _ if takes_task => self.refuse(
                span,
                "this is given a closure that shifts",
                "write the call out as a loop, or as direct calls",
            ),
            _ => {}
        }
        self.annotate_closures(&mut expr);
        let count = operands(&mut expr).len();
        self.fix_operands(&mut expr, count);
        Value::Call(expr)
    }

    pub(super) fn guess_boxes(&mut self, body: &Expr) {
        let (program, mut boxes) = (&*self.program, Vec::new());
        search(body, |call| {
            if let (
                Some(callee),
                Expr::Call(syn::ExprCall { args, .. }) | Expr::MethodCall(syn::ExprMethodCall { args, .. }),
            ) = (program.callee(call), call)
            {
                for (argument, input) in args.iter().rev().zip(callee.signature.inputs.iter().rev()) {
                    if let (Expr::Unary(content), syn::FnArg::Typed(input)) = (bare(argument), input)
                        && matches!(
                            (content.op, program.read_type(&input.ty, callee)),
                            (syn::UnOp::Deref(_), Ty::Named(..))
                        )
                    {
                        boxes.extend(variable(&content.expr).filter(|&id| program.variables[id].ty == Ty::Unknown));
                    }
                }
            }
            true
        });
        boxes.into_iter().for_each(|id| self.program.variables[id].may_be_box = true);
    }

    /// A closure that is borrowed moves to a `let`, where the callee's bound no longer gives its parameters their types.
    fn annotate_closures(&self, call: &mut Expr) {
        let Some(signature) = self.program.callee(call).map(|callee| &callee.signature) else { return };
        let skipped = usize::from(matches!(call, Expr::Call(_)));
        for ((argument, _), types) in operands(call).into_iter().skip(skipped).zip(closure_inputs(signature)) {
            let (Expr::Reference(borrow), Some(types)) = (argument, types) else { continue };
            let Expr::Closure(closure) = bare_mut(&mut borrow.expr) else { continue };
            for (input, ty) in closure.inputs.iter_mut().zip(types).filter(|(input, _)| !matches!(input, Pat::Type(_)))
            {
                let pat = Box::new(std::mem::replace(input, syn::parse_quote!(_)));
                *input = Pat::Type(syn::PatType {
                    attrs: Vec::new(),
                    pat,
                    colon_token: Default::default(),
                    ty: Box::new(without_generics(ty, signature)),
                });
            }
        }
    }

    /// Evaluates all of an expression up to its last shift, and returns what is left.
    ///
    /// If `outlives_shift`, another shift comes before the end of the statement, so temporaries need names too.
    pub(super) fn residual(&mut self, mut expr: Expr, role: Role, outlives_shift: bool) -> Expr {
        if !self.needs_lowering(&expr, role, outlives_shift) {
            return expr;
        }
        let is_held = role == Role::Place && outlives_shift;
        if self.is_statement_like(&expr) {
            let (span, runtime) = (start_of(&expr), runtime(start_of(&expr)));
            let name = self.named(expr);
            if is_held {
                self.hold(&name);
            }
            // Moved out again, it is once more a temporary, which `rustc` knows when to drop.
            return if role == Role::Place && !is_held {
                template!(span, [name] => #runtime::identity(_0))
            } else {
                name
            };
        }
        // What a struct update leaves of its base cannot be cloned, so that goes at once.
        if self.is_multi_shot
            && !self.program.shifts(&expr)
            && matches!(bare(&expr), Expr::Struct(value) if value.rest.as_deref().is_some_and(is_temporary))
        {
            expr = template!(start_of(&expr), [expr] => ({ let updated = _0; updated }));
        }
        self.check_order(bare_mut(&mut expr));
        let last = operands(&mut expr)
            .into_iter()
            .rposition(|(operand, role)| self.needs_lowering(operand, role, outlives_shift));
        if let Some(last) = last {
            self.fix_operands(&mut expr, last);
            let (operand, role) = operands(&mut expr).swap_remove(last);
            *operand = self.residual(take(operand), role, outlives_shift);
        }
        if let Some(site) = self.program.shifting_sites(&expr).first() {
            self.refuse(site.span, "a shift cannot stand here", "compute the value in a `let` first");
        }
        if !(is_held && is_temporary(&expr)) {
            return expr;
        }
        let name = self.named_plain(expr);
        self.hold(&name);
        name
    }

    fn needs_lowering(&self, expr: &Expr, role: Role, outlives_shift: bool) -> bool {
        self.program.shifts(expr)
            || outlives_shift && (role == Role::Place && is_temporary(expr) || has_temporary(expr))
    }

    /// A compound assignment evaluates its right side first only for primitives, and a macro cannot tell which it has.
    fn check_order(&mut self, expr: &mut Expr) {
        let Expr::Binary(binary) = expr else { return };
        let has_effect = |side: &Expr| contains(side, |part| matches!(part, Expr::Call(_) | Expr::MethodCall(_)));
        if is_compound_assignment(binary.op) && has_effect(&binary.left) && has_effect(&binary.right) {
            let (span, runtime) = (start_of(&binary.left), runtime(start_of(&binary.left)));
            *binary.left = template!(span, [take(&mut binary.left)] => *#runtime::primitive(&mut _0));
        }
    }

    /// Evaluates the first `count` operands now.
    fn fix_operands(&mut self, expr: &mut Expr, count: usize) {
        let takes_receiver = uses::takes_receiver(self.program, self.function, expr);
        let is_terminating = std::mem::take(&mut self.is_terminating);
        let mut all = operands(expr);
        if takes_receiver && !is_place(all[0].0) {
            all[0].1 = Role::Value;
        }
        for at in 0..count {
            let (operand, rest) = all[at..].split_first_mut().expect("`count` is at most their number");
            let uses = rest.iter().flat_map(|(later, _)| uses::summary(self.program, self.function, later));
            let changed = uses
                .filter(|(_, usage)| matches!(usage, Usage::Assign | Usage::Mutate | Usage::MaybeMutate))
                .map(|(id, _)| id);
            let later =
                Later { changed: changed.collect(), shifts: rest.iter().any(|(later, _)| self.program.shifts(later)) };
            *operand.0 = self.fixed(take(operand.0), operand.1, &later);
            // `rustc` keeps the operands of such an expression in one scope with the temporaries.
            if let Some(id) = variable(operand.0).filter(|_| is_terminating) {
                self.program.variables[id].is_operand = false;
            }
        }
    }

    /// Evaluates a scrutinee or the like, which a shift follows.
    pub(super) fn fixed_place(&mut self, expr: Expr) -> Expr {
        self.fixed(expr, Role::Place, &Later { shifts: false, changed: Vec::new() })
    }

    /// Evaluates an operand, and returns an expression for it that can wait until after a shift.
    fn fixed(&mut self, mut expr: Expr, role: Role, later: &Later) -> Expr {
        if is_constant(&expr)
            || matches!(bare(&expr), Expr::Closure(_))
            || macros::kind(bare(&expr)) == Some(Kind::Shifting)
        {
            return expr;
        }
        let ty = self.program.type_of(&expr, &self.program.functions[self.function]);
        let place = if let Expr::Reference(borrow) = bare(&expr) { &borrow.expr } else { &expr };
        let root = variable(place_root(place)).map(|id| (id, &self.program.variables[id]));
        // If it is borrowed and then changed, the source is valid only because what was taken is a copy.
        let may_differ = root.is_some_and(|(id, variable)| variable.is_mutable && later.changed.contains(&id));
        let is_copied = may_differ && (role == Role::Value || ty.is_copy());
        match bare_mut(&mut expr) {
            _ if is_copied => self.named(expr),
            Expr::Reference(borrow) => {
                *borrow.expr = self.fixed_borrowed(take(&mut borrow.expr), later);
                expr
            }
            Expr::Path(_) if role == Role::Place || ty.has_no_drop() || !later.shifts => expr,
            place if is_place(place) && (role == Role::Place || matches!(ty, Ty::Mutable(_))) => {
                let is_indexed = matches!(place, Expr::Index(_));
                for (operand, role) in operands(place) {
                    *operand = self.fixed(take(operand), role, later);
                }
                if is_indexed && later.shifts {
                    // The place is found again after the shift, but an index out of bounds panics before it.
                    let check = template!(start_of(&expr), [expr.clone()] => _ = &_0);
                    self.out.push(Statement::Plain(syn::Stmt::Expr(check, Some(Default::default()))));
                }
                expr
            }
            _ if role == Role::Place => self.held(expr),
            _ => self.named(expr),
        }
    }

    fn held(&mut self, expr: Expr) -> Expr {
        let name = self.named(expr);
        self.hold(&name);
        name
    }

    /// Notes that a temporary stays to the end of its statement. A panic drops it after the operands that are on their
    /// way to a call, even those that are older.
    fn hold(&mut self, name: &Expr) {
        let id = variable(name).expect("it is a temporary");
        let variables = &mut self.program.variables;
        let at = self.temporaries.iter().rposition(|&other| !variables[other].is_operand).map_or(0, |last| last + 1);
        self.temporaries[at..].rotate_right(1);
        variables[id].is_operand = false;
        let matters = |id: &VariableId| !variables[*id].ty.has_no_drop();
        let oldest = self.temporaries[at + 1..].iter().copied().find(matters).filter(|_| matters(&id));
        self.out.extend(oldest.map(|operand| Statement::Sink { temporary: id, operand }));
    }

    fn fixed_borrowed(&mut self, expr: Expr, later: &Later) -> Expr {
        if is_place(&expr) {
            self.fixed(expr, Role::Place, &Later { shifts: later.shifts, changed: Vec::new() })
        } else {
            self.held(expr)
        }
    }

    /// Evaluates an expression into a temporary of the statement, along with those that it makes.
    pub(super) fn named(&mut self, mut expr: Expr) -> Expr {
        if !self.is_statement_like(&expr) {
            let expr = self.residual(expr, Role::Value, true);
            return self.named_plain(expr);
        }
        let temporary = self.temporary_for(&expr);
        self.temporaries.pop();
        let is_checked = Mark::DroppedEarly.take(bare_mut(&mut expr)).is_some();
        let value = self.value(expr, false);
        self.bind(temporary, value);
        if is_checked {
            self.check_named(self.path(temporary));
        }
        self.temporaries.push(temporary);
        self.path(temporary)
    }

    fn named_plain(&mut self, expr: Expr) -> Expr {
        let temporary = self.temporary_for(&expr);
        self.bind(temporary, Value::Plain(expr));
        self.path(temporary)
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
