//! Reads each `shift!`'s handler, and runs it in place if it only ignores its continuation or calls it last.

use super::Desugarer;
use crate::closures::uses::has_temporary;
use crate::emit::{runtime, taking};
use crate::infer::handler::{Declared, declared_by_constructor, declared_by_function, declared_by_use, facts};
use crate::program::{Mode, SiteId, VariableId};
use crate::resolve::evidence::{Ty, is_compound_assignment};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variable, variables_bound, variables_free, variables_used};
use crate::syntax::template::template;
use crate::syntax::{
    bare, bare_mut, contains, expanded, generated, is_deferred, is_place, place_root, refusal, search, start_of, take,
};
use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, ExprClosure, Ident, Macro, Pat, Stmt, Type, parse_quote};

/// Methods that may call their closure many times.
const REPEATING: [&str; 12] = [
    "map",
    "flat_map",
    "filter",
    "filter_map",
    "for_each",
    "try_for_each",
    "fold",
    "try_fold",
    "any",
    "all",
    "find",
    "find_map",
];

/// Whether this is a shift that ignores its continuation, and does not say what it would yield.
pub fn never_yields(expr: &Expr) -> bool {
    let (Some(Kind::Shift), Expr::Call(call)) = (macros::kind(bare(expr)), bare(expr)) else { return false };
    let Expr::Closure(handler) = bare(&call.args[0]) else { return false };
    let is_unused = |k: &Pat| !variables_bound(k).iter().any(|k| variables_used(&handler.body).contains(k));
    handler.inputs.first().is_some_and(|k| !matches!(k, Pat::Type(_)) && is_unused(k))
}

/// The `shift!` that is being rewritten.
struct Shift {
    call: Macro,
    site: SiteId,
    span: Span,
    k: Option<VariableId>,
    annotation: Option<Type>,
}

impl Desugarer<'_> {
    /// `is_statement` says that the shift's value is unused.
    pub(super) fn shift(&mut self, expr: &mut Expr, is_statement: bool) {
        let (span, site) = (start_of(expr), Mark::Site.of(expr).expect("a shift has a site"));
        let region = Mark::Region.of(expr).expect("a handler has a region");
        let Expr::Call(call) = expr else { unreachable!("an opened macro is a call") };
        let mac = macros::original(call).clone();
        let argument = bare_mut(&mut call.args[0]);
        self.program.sites[site].arguments = vec![crate::resolve::origins::whole(variables_free(argument))];
        let Expr::Closure(handler) = argument else {
            let declared = self.program.sites[site]
                .handler
                .and_then(|handler| declared_by_function(self.program, handler, self.function))
                .or_else(|| declared_by_constructor(self.program, argument, self.function));
            self.program.sites[site].facts = facts(self.program, self.function, declared, None, is_statement);
            return;
        };
        if handler.inputs.len() != 1 {
            return self.refuse(refusal(
                handler.or1_token.span,
                "a handler takes one argument, the continuation",
                "write `|k|`, or `|_|`",
            ));
        }
        let annotation = match &handler.inputs[0] {
            Pat::Type(typed) => Some((*typed.ty).clone()),
            _ => None,
        };
        let shift = Shift { call: mac, site, span, k: variables_bound(&handler.inputs[0]).pop(), annotation };
        let mut declared = self.declared(&shift, handler);
        if let Some(k) = shift.k {
            Resumes(vec![k]).visit_expr_mut(&mut handler.body);
        }
        let handler_shifts = self.program.regions[region].shifts;
        let ignores = shift.k.is_none_or(|k| !variables_used(&handler.body).contains(&k));
        let is_in_place = ignores || !handler_shifts && self.resumes_last(&shift, handler);
        if is_in_place {
            declared.mode = Mode::ESCAPE;
        }
        let mut facts = facts(self.program, self.function, Some(declared), Some((handler, shift.k)), is_statement);
        facts.needs_answer |= handler_shifts;
        let mode = facts.mode;
        self.program.sites[site].facts = facts;
        self.inside_reset(&mut handler.body, &[]);
        if handler_shifts {
            let body = take(&mut handler.body);
            let mut reset = macros::opened(Kind::Reset, shift.call.clone(), [body]);
            Mark::Region.put(&mut reset, region);
            *handler.body = template!(span, [reset] => { _0 });
        }
        if !is_in_place {
            let handler = handler.clone();
            call.args[0] = self.capturing(&shift, handler, mode);
            return;
        }
        self.program.sites[site].arguments.clear();
        let (output, mut body) = (handler.output.clone(), take(&mut handler.body));
        let runtime = runtime(span);
        let mut value = if ignores {
            shift.escape(template!(span, [body] => || #output { #[allow(unused_braces)] _0 }))
        } else {
            shift.run_in_place(&mut body);
            let used = expanded::call(&shift.call.path, quote::quote!());
            template!(span, [body] => { #used; #[allow(unused_braces)] _0 })
        };
        if let Some(annotation) = &shift.annotation {
            value = template!(span, [value] => #runtime::resumed::<#annotation>(_0));
        } else if ignores && is_statement {
            value = template!(span, [value] => #runtime::identity::<()>(_0));
        }
        let attributes = std::mem::take(&mut call.attrs);
        *expr = template!(span, [value] => (_0));
        if let Expr::Paren(whole) = expr {
            whole.attrs = attributes;
            crate::syntax::marks::clear_all(&mut whole.attrs);
        }
    }

    /// In `1 + shift!(|_| 0)` nothing says what the shift yields, so `rustc` cannot choose a `+`. The sum is never
    /// reached, and becomes `same_type(1, shift!(|_| 0))`.
    pub(super) fn binary(&mut self, expr: &mut Expr) {
        let Expr::Binary(binary) = expr else { unreachable!("the caller matched it") };
        let is_number =
            |operand| self.program.type_of(operand, &self.program.functions[self.function]) == Ty::Primitive;
        let is_arithmetic =
            matches!(binary.op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_) | BinOp::Rem(_));
        let is_unreached = is_arithmetic
            && (never_yields(&binary.right) && is_number(&binary.left)
                || never_yields(&binary.left) && is_number(&binary.right));
        visit_mut::visit_expr_binary_mut(self, binary);
        if is_unreached {
            let (span, operands) = (start_of(&binary.left), [take(&mut binary.left), take(&mut binary.right)]);
            let (runtime, [left, right]) = (runtime(span), operands);
            *expr = template!(span, [left, right] => #runtime::same_type(_0, _1));
        }
    }

    /// What kind of continuation the handler takes.
    fn declared(&self, shift: &Shift, handler: &ExprClosure) -> Declared {
        if let Some(annotation) = &shift.annotation {
            return Declared::from_annotation(self.program, annotation, self.function, self.function);
        }
        let by_use = shift.k.and_then(|k| declared_by_use(self.program, &handler.body, k, self.function));
        by_use.unwrap_or_else(|| {
            let is_multi = shift.k.is_some_and(|k| self.most_uses(&handler.body, k) > 1);
            Declared { mode: if is_multi { Mode::MULTI } else { Mode::ONCE }, ..Declared::default() }
        })
    }

    /// How often `k` may be used on one path; 2 stands for more.
    fn most_uses(&self, expr: &Expr, k: VariableId) -> usize {
        let mut count = 0;
        search(expr, |expr| {
            let of = |expr| self.most_uses(expr, k);
            let block = |block: &syn::Block| self.most_uses(&crate::syntax::template::block_expr(block.clone()), k);
            let repeated = |block: &syn::Block| self.uses_that_repeat(block, k);
            count += match expr {
                Expr::Path(_) => usize::from(variable(expr) == Some(k)),
                Expr::If(it) => {
                    of(&it.cond) + block(&it.then_branch).max(it.else_branch.as_ref().map_or(0, |(_, other)| of(other)))
                }
                Expr::Match(it) => {
                    let guards: usize = it.arms.iter().flat_map(|arm| &arm.guard).map(|(_, guard)| of(guard)).sum();
                    of(&it.expr) + guards + it.arms.iter().map(|arm| of(&arm.body)).max().unwrap_or(0)
                }
                Expr::ForLoop(it) => of(&it.expr) + repeated(&it.body),
                Expr::While(it) => 2 * of(&it.cond) + repeated(&it.body),
                Expr::Loop(it) => repeated(&it.body),
                // What returns the handler's value is on a path of its own.
                Expr::Return(it) => it.expr.as_deref().map_or(0, of) / 2 * 2,
                Expr::MethodCall(it) if it.method == "clone" && variable(&it.receiver) == Some(k) => 2,
                Expr::MethodCall(it) if REPEATING.iter().any(|name| it.method == name) => {
                    let ty = self.program.type_of(&it.receiver, &self.program.functions[self.function]);
                    let times = if matches!(ty.target(), Ty::Named(name, _) if name == "Option" || name == "Result") {
                        1
                    } else {
                        2
                    };
                    of(&it.receiver) + times * it.args.iter().map(of).sum::<usize>()
                }
                _ => return true,
            };
            false
        });
        count.min(2)
    }

    fn uses_that_repeat(&self, body: &syn::Block, k: VariableId) -> usize {
        let mut body = crate::syntax::template::block_expr(body.clone());
        struct WithoutBreaks;
        impl VisitMut for WithoutBreaks {
            fn visit_expr_break_mut(&mut self, exit: &mut syn::ExprBreak) {
                exit.expr = None;
            }
        }
        WithoutBreaks.visit_expr_mut(&mut body);
        2 * self.most_uses(&body, k)
    }

    /// Whether the handler calls `k` only last, with nothing of its own that must outlive the call.
    fn resumes_last(&self, shift: &Shift, handler: &ExprClosure) -> bool {
        let k = shift.k.expect("it is used");
        let mut leaves_early = false;
        search(&handler.body, |expr| {
            leaves_early |= match (macros::kind(expr), expr) {
                (Some(Kind::Unknown), Expr::Call(call)) => self.program.may_hide_exit(macros::original(call)),
                _ => matches!(expr, Expr::Return(_) | Expr::Try(_)),
            };
            !is_deferred(expr)
        });
        let own = crate::syntax::marks::variables_declared(&handler.body);
        let changes_a_copy = contains(&handler.body, |expr| {
            let place = match expr {
                Expr::Assign(assign) => &assign.left,
                Expr::Binary(binary) if is_compound_assignment(binary.op) => &binary.left,
                _ => return false,
            };
            let is_local = |id: &VariableId| {
                !own.contains(id) && self.reset_locals.as_ref().is_none_or(|locals| locals.contains(id))
            };
            let is_value = |id: VariableId| {
                self.program.variables[id].is_mutable && !matches!(self.program.variables[id].ty, Ty::Mutable(_))
            };
            variable(place_root(place)).filter(is_local).is_some_and(is_value)
        });
        !leaves_early && !changes_a_copy && self.ends_in_resumes(&handler.body, k)
    }

    fn ends_in_resumes(&self, expr: &Expr, k: VariableId) -> bool {
        let is_free_of_k = |expr: &Expr| !variables_used(expr).contains(&k);
        let block = |block: &syn::Block| {
            let Some((Stmt::Expr(tail, None), before)) = block.stmts.split_last() else {
                return is_free_of_k(&crate::syntax::template::block_expr(block.clone()));
            };
            let is_done_by_then = |stmt: &Stmt| match stmt {
                Stmt::Expr(expr, _) => is_free_of_k(expr) && macros::kind(expr) != Some(Kind::Unknown),
                Stmt::Local(local) => {
                    local.init.as_ref().is_some_and(|init| is_free_of_k(&init.expr) && init.diverge.is_none())
                        && matches!(variables_bound(&local.pat)[..], [only] if self.program.variables[only].ty == Ty::Primitive)
                }
                _ => false,
            };
            before.iter().all(is_done_by_then) && self.ends_in_resumes(tail, k)
        };
        match bare(expr) {
            expr if is_free_of_k(expr) => true,
            Expr::Block(inner) if inner.label.is_none() => block(&inner.block),
            Expr::If(it) => {
                is_free_of_k(&it.cond)
                    && !contains(&it.cond, |test| matches!(test, Expr::Let(_)))
                    && block(&it.then_branch)
                    && it.else_branch.as_ref().is_some_and(|(_, other)| self.ends_in_resumes(other, k))
            }
            Expr::Match(it) => {
                let is_simple = |arm: &syn::Arm| arm.guard.is_none() && variables_bound(&arm.pat).is_empty();
                is_place(&it.expr)
                    && !has_temporary(&it.expr)
                    && is_free_of_k(&it.expr)
                    && it.arms.iter().all(|arm| is_simple(arm) && self.ends_in_resumes(&arm.body, k))
            }
            resume => resumed_value(resume, k).is_some_and(|value| is_free_of_k(value) && !has_temporary(value)),
        }
    }

    /// A handler that gets its continuation. It takes the locals that it names, and borrows what is outside the reset.
    fn capturing(&mut self, shift: &Shift, mut handler: ExprClosure, mode: Mode) -> Expr {
        if shift.annotation.is_none() {
            let name = Ident::new(crate::emit::continuation_name(mode), generated(shift.span));
            let pattern = std::mem::replace(&mut handler.inputs[0], parse_quote!(_));
            let runtime = crate::emit::crate_name(shift.span);
            let ty = syn::parse_quote_spanned!(generated(shift.span)=> ::#runtime::#name<'_, _, _>);
            handler.inputs[0] = Pat::Type(syn::PatType {
                attrs: Vec::new(),
                pat: Box::new(pattern),
                colon_token: Default::default(),
                ty,
            });
        }
        let Some(locals) = self.reset_locals.as_ref().filter(|_| handler.capture.is_none()) else {
            handler.capture = Some(syn::Token![move](generated(shift.span)));
            return Expr::Closure(handler);
        };
        let named =
            self.program.sites[shift.site].arguments[0].iter().filter(|(variable, _)| locals.contains(variable));
        let taken = named.map(|&(variable, _)| self.rebinding(variable)).collect();
        taking(shift.span, taken, take(&mut handler.body), |body| {
            Expr::Closure(ExprClosure { body: Box::new(body), ..handler })
        })
    }
}

impl Shift {
    fn escape(&self, closure: Expr) -> Expr {
        let mut call = macros::opened(Kind::Escape, self.call.clone(), [closure]);
        Mark::Site.put(&mut call, self.site);
        call
    }

    /// Each last `k(x)` becomes `x`, and each other result an escape.
    fn run_in_place(&self, expr: &mut Expr) {
        let k = self.k.expect("it is used");
        if !variables_used(expr).contains(&k) {
            *expr = self.escape(template!(self.span, [take(expr)] => || _0));
            return;
        }
        let block = |block: &mut syn::Block| {
            let mut whole = crate::syntax::template::block_expr(block.clone());
            if variables_used(&whole).contains(&k) {
                let Some(Stmt::Expr(tail, None)) = block.stmts.last_mut() else {
                    unreachable!("`ends_in_resumes` checked")
                };
                self.run_in_place(tail);
            } else {
                self.run_in_place(&mut whole);
                block.stmts = vec![Stmt::Expr(whole, None)];
            }
        };
        match bare_mut(expr) {
            Expr::Block(inner) => block(&mut inner.block),
            Expr::If(branch) => {
                block(&mut branch.then_branch);
                let (_, otherwise) = branch.else_branch.as_mut().expect("`ends_in_resumes` checked");
                self.run_in_place(otherwise);
            }
            Expr::Match(branch) => branch.arms.iter_mut().for_each(|arm| self.run_in_place(&mut arm.body)),
            resume => {
                let value = resumed_value(resume, k).expect("`ends_in_resumes` checked").clone();
                // Clippy would call the user's own `()` needless.
                *resume = if matches!(&value, Expr::Tuple(unit) if unit.elems.is_empty()) {
                    template!(self.span, [] => ())
                } else {
                    value
                };
            }
        }
    }
}

/// The `x` of `k.resume(x)`.
pub fn resumed_value(expr: &Expr, k: VariableId) -> Option<&Expr> {
    match bare(expr) {
        Expr::MethodCall(call)
            if call.method == "resume" && variable(&call.receiver) == Some(k) && call.args.len() == 1 =>
        {
            call.args.first()
        }
        _ => None,
    }
}

/// `k(x)` becomes `k.resume(x)`, also where `k` has been cloned, borrowed or moved to another variable.
struct Resumes(Vec<VariableId>);

impl VisitMut for Resumes {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        visit_mut::visit_local_mut(self, local);
        let source = local.init.as_ref().map(|init| match bare(&init.expr) {
            Expr::Reference(borrow) => &*borrow.expr,
            Expr::MethodCall(call) if call.method == "clone" => &*call.receiver,
            other => other,
        });
        if source.and_then(variable).is_some_and(|source| self.0.contains(&source)) {
            self.0.extend(variables_bound(&local.pat));
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Call(call) = expr
            && variable(&call.func).is_some_and(|called| self.0.contains(&called))
        {
            let span = start_of(&call.func);
            *expr = Expr::MethodCall(syn::ExprMethodCall {
                attrs: std::mem::take(&mut call.attrs),
                receiver: Box::new(take(&mut call.func)),
                dot_token: syn::Token![.](span),
                method: Ident::new("resume", span),
                turbofish: None,
                paren_token: call.paren_token,
                args: std::mem::take(&mut call.args),
            });
        }
    }
}
