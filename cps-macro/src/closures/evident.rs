//! Which one-shot bodies closures can take without any guess. Their frames are smaller and faster than a coroutine's.

use crate::ids::{FunctionId, RegionId, VariableId};
use crate::lingering;
use crate::prepare::cfg::attributes;
use crate::program::Program;
use crate::resolve::{RegionKind, SiteKind};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{variable, variables_bound, variables_used};
use crate::syntax::{bare, contains, is_compound_assignment, is_deferred, is_place, place_root, search};
use crate::ty::Ty;
use crate::uses::{self, Role, Usage, has_temporary, is_constant, names_only_fields, operands};
use syn::{BinOp, Block, Expr, FnArg, Pat, Stmt};

/// Whether every local of a body is a number or a shared reference, none is borrowed, and no value that has to be
/// named could lose a coercion by that.
pub fn is_evident(program: &Program, region: RegionId, body: &Expr) -> bool {
    let function = program.regions[region].function;
    let mut check = Check { program, function, locals: Vec::new() };
    let has_plain_surroundings = if program.regions[region].kind == RegionKind::Function {
        check.locals = program.parameters[function].concat();
        check.has_plain_parameters(body)
    } else {
        let is_changed =
            |(_, usage): &(VariableId, Usage)| matches!(usage, Usage::Assign | Usage::Mutate | Usage::MaybeMutate);
        let free = crate::syntax::marks::variables_free(body);
        !uses::summary(program, function, body).iter().any(|used| free.contains(&used.0) && is_changed(used))
    };
    check.locals.extend(crate::syntax::marks::variables_declared(body));
    // Closures would refuse such a value if it has a destructor.
    let may_linger = || {
        let values = lingering::confirm(&mut body.clone(), &|part| program.shifting_site(part).is_some());
        values.iter().any(|value| !check.type_of(value).is_copy())
    };
    has_plain_surroundings && check.has_plain_parts(body) && check.is_step(body, true) && !may_linger()
}

struct Check<'a> {
    program: &'a Program,
    function: FunctionId,
    locals: Vec<VariableId>,
}

impl Check<'_> {
    fn type_of(&self, expr: &Expr) -> Ty {
        self.program.type_of(expr, &self.program.functions[self.function])
    }

    fn has_plain_parameters(&self, body: &Expr) -> bool {
        // In a body of one call, an argument or a handler takes a parameter for certain, or nothing touches it.
        let only = match body {
            Expr::Block(it) => match &it.block.stmts[..] {
                [Stmt::Expr(only, _)] => self.program.shifting_site(only).map(|_| only),
                _ => None,
            },
            _ => None,
        };
        let uses = only.map(|only| uses::summary(self.program, self.function, only));
        let is_taken_whole = |id| match only.and_then(macros::kind) {
            Some(Kind::Shift) => !names_only_fields(body, id) || !variables_used(body).contains(&id),
            _ => uses.as_ref().is_some_and(|uses| uses.iter().filter(|it| it.0 == id).eq([&(id, Usage::Move)])),
        };
        let is_plain = |&id: &VariableId| {
            let ty = &self.program.variables[id].ty;
            let may_reborrow = matches!(ty, Ty::Mutable(_)) && only.and_then(macros::kind).is_none();
            ty.is_copy() || is_taken_whole(id) && !may_reborrow
        };
        let is_named = |input: &FnArg| match input {
            FnArg::Receiver(receiver) => receiver.attrs.is_empty(),
            FnArg::Typed(typed) => {
                typed.attrs.is_empty()
                    && matches!(&*typed.pat, Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none())
            }
        };
        self.program.functions[self.function].signature.inputs.iter().all(is_named) && self.locals.iter().all(is_plain)
    }

    fn binds_copies(&self, pattern: &Pat) -> bool {
        let has_ref = uses::Classifier::new(self.program, self.function).shape(pattern).borrows;
        !has_ref && variables_bound(pattern).iter().all(|&id| self.program.variables[id].ty.is_copy())
    }

    /// Whether nothing outside the handlers borrows a local or a temporary, or hides what it does.
    fn has_plain_parts(&self, body: &Expr) -> bool {
        let mut is_plain = true;
        search(body, |expr| {
            let kind = macros::kind(expr);
            is_plain &= !attributes(expr).iter().any(|attribute| attribute.path().is_ident("cfg"));
            is_plain &= match expr {
                Expr::Reference(borrow) => match variable(place_root(&borrow.expr)) {
                    Some(id) => {
                        !self.locals.contains(&id) || variable(&borrow.expr).is_none() && borrow.mutability.is_none()
                    }
                    None => is_constant(expr),
                },
                // What a method of another type returns is only guessed from its name.
                Expr::MethodCall(call)
                    if self.type_of(expr).is_copy() && self.program.shifting_site(expr).is_none() =>
                {
                    let receiver = self.type_of(&call.receiver);
                    receiver.is_collection() || *receiver.without_references() == Ty::Primitive
                }
                Expr::Try(_) | Expr::RawAddr(_) | Expr::Unsafe(_) => false,
                _ => kind != Some(Kind::Unknown) && !is_deferred(expr),
            };
            is_plain && !matches!(kind, Some(Kind::Shift | Kind::Answer))
        });
        is_plain
    }

    fn is_block(&self, block: &Block, is_typed: bool) -> bool {
        block.stmts.iter().enumerate().all(|(at, stmt)| match stmt {
            Stmt::Expr(expr, semicolon) => {
                self.is_step(expr, is_typed || semicolon.is_some() || at + 1 < block.stmts.len())
            }
            Stmt::Local(local) => {
                let is_simple = |init: &syn::LocalInit| {
                    init.diverge.is_none() && self.is_step(&init.expr, self.type_of(&init.expr) == Ty::Primitive)
                };
                local.attrs.is_empty() && self.binds_copies(&local.pat) && local.init.as_ref().is_some_and(is_simple)
            }
            _ => false,
        })
    }

    /// An operand that can be given a name as it is.
    fn is_plain(&self, operand: &Expr, role: Role) -> bool {
        let may_coerce = |part: &Expr| {
            use Expr::{Binary, Cast, Field, Index, Lit, MethodCall, Path, Range, Reference, Unary};
            !matches!(
                bare(part),
                Lit(_)
                    | Path(_)
                    | Field(_)
                    | Index(_)
                    | Unary(_)
                    | Binary(_)
                    | Cast(_)
                    | Range(_)
                    | Reference(_)
                    | MethodCall(_)
            )
        };
        let is_found_again = !contains(operand, |part| matches!(part, Expr::Index(_)));
        let is_kept = role == Role::Value
            || self.type_of(operand) == Ty::Primitive && !is_place(operand)
            || is_place(operand) && is_found_again;
        let is_number = self.type_of(operand) == Ty::Primitive && matches!(bare(operand), Expr::Call(_));
        is_kept
            && (is_number || !contains(operand, may_coerce))
            && !has_temporary(operand)
            && !self.program.shifts(operand)
    }

    /// What is matched must leave nothing to drop.
    fn is_scrutinee(&self, scrutinee: &Expr) -> bool {
        let is_copy = self.type_of(scrutinee).is_copy();
        if self.program.shifts(scrutinee) {
            is_copy && self.is_step(scrutinee, true)
        } else {
            self.is_plain(scrutinee, if is_copy { Role::Value } else { Role::Place })
        }
    }

    fn is_condition(&self, condition: &Expr) -> bool {
        match bare(condition) {
            Expr::Let(test) => self.binds_copies(&test.pat) && self.is_scrutinee(&test.expr),
            other => !contains(other, |part| matches!(part, Expr::Let(_))) && self.is_step(other, true),
        }
    }

    /// `is_typed` says that the branches of this expression need no coercion to a common type, or are given one.
    fn is_step(&self, expr: &Expr, is_typed: bool) -> bool {
        let expr = bare(expr);
        if !self.program.shifts(expr) {
            return true;
        }
        let site = self.program.shifting_site(expr);
        match expr {
            Expr::Block(it) => it.label.is_none() && is_typed && self.is_block(&it.block, true),
            Expr::If(it) => {
                is_typed
                    && self.is_condition(&it.cond)
                    && self.is_block(&it.then_branch, true)
                    && it.else_branch.iter().all(|(_, other)| self.is_step(other, true))
            }
            Expr::Match(it) => {
                let is_arm = |arm: &syn::Arm| {
                    arm.attrs.is_empty()
                        && arm.guard.is_none()
                        && self.binds_copies(&arm.pat)
                        && self.is_step(&arm.body, true)
                };
                is_typed && self.is_scrutinee(&it.expr) && it.arms.iter().all(is_arm)
            }
            Expr::Loop(it) => is_typed && self.is_block(&it.body, true),
            Expr::While(it) => self.is_condition(&it.cond) && self.is_block(&it.body, true),
            Expr::ForLoop(it) => self.is_items(&it.expr) && self.binds_copies(&it.pat) && self.is_block(&it.body, true),
            Expr::Return(it) => it.expr.iter().all(|value| self.is_step(value, false)),
            Expr::Binary(it) if matches!(it.op, BinOp::And(_) | BinOp::Or(_)) => {
                self.is_step(&it.left, true) && self.is_step(&it.right, true)
            }
            Expr::Binary(syn::ExprBinary { op, left, right, .. }) if is_compound_assignment(*op) => {
                variable(left).is_some() && self.is_step(right, false)
            }
            Expr::Assign(it) => variable(&it.left).is_some() && self.is_step(&it.right, false),
            _ if matches!(macros::kind(expr), Some(Kind::Shift | Kind::Answer)) => true,
            _ if site.is_some_and(|site| site.kind != SiteKind::Call || !site.closures.is_empty()) => false,
            Expr::Call(_) if !matches!(macros::kind(expr), None | Some(Kind::Format)) => false,
            Expr::Call(_) | Expr::MethodCall(_) | Expr::Binary(_) | Expr::Unary(_) | Expr::Cast(_) => {
                let mut expr = expr.clone();
                let all = operands(&mut expr);
                let named = if site.is_some() {
                    all.len()
                } else {
                    all.iter().rposition(|(operand, _)| self.program.shifts(operand)).unwrap_or(0)
                };
                all.iter().enumerate().all(|(at, (operand, role))| {
                    let is_copy = self.type_of(operand).is_copy();
                    at < named && self.is_plain(operand, *role)
                        || self.is_step(operand, false) && (at >= named || self.program.shifts(operand) && is_copy)
                })
            }
            _ => false,
        }
    }

    /// A range of numbers, perhaps reversed, or a shared reference.
    fn is_items(&self, items: &Expr) -> bool {
        match bare(items) {
            Expr::MethodCall(call) if call.method == "rev" && matches!(bare(&call.receiver), Expr::Range(_)) => {
                self.is_items(&call.receiver)
            }
            range @ Expr::Range(_) => self.is_plain(range, Role::Value) && self.type_of(range).content().has_no_drop(),
            other => self.is_plain(other, Role::Value) && matches!(self.type_of(other), Ty::Shared(_)),
        }
    }
}
