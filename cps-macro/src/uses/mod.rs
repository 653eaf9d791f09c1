//! What an expression does with each variable that it names: whether it reads, moves, borrows or changes it.
//!
//! This goes by the syntax, and for a method out of sight by its name. The passes that move code into or out of a
//! closure ask, to know what that closure has to own.

mod captures;
mod operands;
mod outer;

pub use captures::sees_replaced_reference;
pub use operands::{
    Role, assignees, has_literal_bound, has_temporary, is_constant, is_constructor, is_temporary, macro_role, operands,
};
pub use outer::{loans, passed_outer_variables, taken_variables};

use crate::ids::{FunctionId, VariableId};
use crate::resolve::Resolved;
use crate::std_names;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, Numbered, variable, variables_free};
use crate::syntax::{
    bare_mut, contains, is_capitalised, is_comparison, is_compound_assignment, is_place, last_name, name_of, search,
};
use crate::ty::Ty;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat, UnOp};

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    /// Copies it, or goes through it as a shared reference.
    Read,
    /// By value: a move, unless it turns out to be used again.
    Move,
    /// The receiver of a method whose name says that it consumes.
    GuessedMove,
    /// Borrows it by `&`.
    Share,
    /// The receiver of a method that nothing is known of.
    MaybeMutate,
    /// Borrows it by `&mut`, or changes a part of it.
    Mutate,
    /// Gives all of it a new value.
    Assign,
    /// The end of a temporary's statement.
    Release,
}

use Usage::*;

/// On a variable.
const USAGE: Mark<Usage> = Mark::new("__cps_usage");

impl Numbered for Usage {
    fn number(self) -> usize {
        self as usize
    }

    fn with_number(number: usize) -> Self {
        [Read, Move, GuessedMove, Share, MaybeMutate, Mutate, Assign, Release][number]
    }
}

pub fn usage(expr: &Expr) -> Option<Usage> {
    USAGE.of(expr)
}

/// The uses in an expression that a [`Classifier`] has been over.
pub fn marked_uses(expr: &Expr) -> Vec<(VariableId, Usage)> {
    let mut uses = Vec::new();
    search(expr, |expr| {
        uses.extend(Mark::Variable.of(expr).zip(usage(expr)));
        true
    });
    uses
}

/// Each use of a variable in an expression, in order.
pub fn summary(program: &Resolved, function: FunctionId, expr: &Expr) -> Vec<(VariableId, Usage)> {
    let mut expr = expr.clone();
    Classifier::new(program, function).visit_expr_mut(&mut expr);
    marked_uses(&expr)
}

/// The operands of `expr` that it may change where they lie, and what it evidently does with each.
pub fn place_usages<'a>(program: &Resolved, function: FunctionId, expr: &'a mut Expr) -> Vec<(&'a mut Expr, Usage)> {
    let classifier = Classifier::new(program, function);
    let by_patterns = |patterns: Vec<&Pat>| {
        if patterns.into_iter().any(|pattern| classifier.shape(pattern).mutates) { Mutate } else { Share }
    };
    let usage = match &*expr {
        Expr::MethodCall(call) => classifier.receiver_usage(expr, call),
        Expr::Match(branch) => by_patterns(branch.arms.iter().map(|arm| &arm.pat).collect()),
        Expr::Let(test) => by_patterns(vec![&test.pat]),
        _ => Mutate,
    };
    match expr {
        Expr::Binary(syn::ExprBinary { op, left: place, .. }) => {
            is_compound_assignment(*op).then_some((&mut **place, usage)).into_iter().collect()
        }
        Expr::Assign(syn::ExprAssign { left: place, .. })
        | Expr::Reference(syn::ExprReference { mutability: Some(_), expr: place, .. })
        | Expr::MethodCall(syn::ExprMethodCall { receiver: place, .. })
        | Expr::Match(syn::ExprMatch { expr: place, .. })
        | Expr::Let(syn::ExprLet { expr: place, .. }) => vec![(place, usage)],
        _ => Vec::new(),
    }
}

/// Whether a `move` closure with this body would take fields of the variable, rather than all of it.
pub fn names_only_fields(body: &Expr, id: VariableId) -> bool {
    let mut is_whole = false;
    search(body, |expr| {
        is_whole |= variable(expr) == Some(id);
        !matches!(expr, Expr::Field(field) if variable(&field.base) == Some(id))
    });
    !is_whole
}

/// A visitor that marks each variable with its [`Usage`].
pub struct Classifier<'a> {
    pub program: &'a Resolved,
    pub function: FunctionId,
    /// It is inside a `reset!`, whose body is rewritten later and classified again then.
    is_nested: bool,
}

impl<'a> Classifier<'a> {
    pub fn new(program: &'a Resolved, function: FunctionId) -> Self {
        Self { program, function, is_nested: false }
    }

    /// `is_part` says that the usage is of a field, an element or a target, not of the whole.
    fn place(&mut self, expr: &mut Expr, usage: Usage, is_part: bool) {
        let expr = bare_mut(expr);
        if let Some(id) = variable(expr) {
            let ty = &self.program.variables[id].ty;
            let usage = match usage {
                _ if is_part && matches!(ty, Ty::Shared(_)) => Read,
                Move | GuessedMove if ty.is_copy() => Read,
                Move | GuessedMove if is_part => Share,
                Assign if is_part => Mutate,
                usage => usage,
            };
            return USAGE.put(expr, usage);
        }
        match expr {
            Expr::Field(field) => self.place(&mut field.base, usage, true),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                // Moving out of a box leaves nothing that anyone could miss.
                let is_box = variable(&unary.expr)
                    .is_some_and(|id| matches!(&self.program.variables[id].ty, Ty::Named(name, _) if name == "Box"));
                self.place(&mut unary.expr, usage, is_part || !(is_box && usage == Move));
            }
            Expr::Index(index) => {
                self.place(&mut index.expr, usage, true);
                self.visit_expr_mut(&mut index.index);
            }
            Expr::Path(_) => {}
            value => self.visit_expr_mut(value),
        }
    }

    /// Classifies what is matched against these patterns. `is_exhaustive` is false for `if let` and `let … else`.
    pub fn scrutinee<'p>(&mut self, expr: &mut Expr, patterns: impl IntoIterator<Item = &'p Pat>, is_exhaustive: bool) {
        let patterns: Vec<&Pat> = patterns.into_iter().collect();
        let shapes: Vec<Shape> = patterns.iter().map(|pattern| self.shape(pattern)).collect();
        let is_some = |pattern: &&Pat| matches!(pattern, Pat::TupleStruct(it) if last_name(&it.path) == "Some" && matches!(it.elems.first(), Some(Pat::Ident(_))));
        // What a wildcard leaves after `Some(x)` is `None`, which owns nothing.
        let only_none_is_left = patterns.iter().any(is_some);
        let leaves =
            |(shape, pattern): (&Shape, &&Pat)| shape.leaves && !(only_none_is_left && matches!(pattern, Pat::Wild(_)));
        let is_taken = shapes.iter().any(|shape| shape.takes)
            && !shapes.iter().zip(&patterns).any(leaves)
            && (is_exhaustive || only_none_is_left);
        let is_mutable = variable(expr).is_some_and(|id| matches!(self.program.variables[id].ty, Ty::Mutable(_)));
        let usage = match () {
            () if shapes.iter().any(|shape| shape.mutates) => Mutate,
            () if is_taken => Move,
            () if is_mutable => Mutate,
            () => Share,
        };
        let is_shared = variable(expr).is_some_and(|id| self.program.variables[id].ty.is_copy())
            && !shapes.iter().any(|shape| shape.borrows);
        self.place(expr, if is_shared { Read } else { usage }, false);
    }

    pub fn shape(&self, pattern: &Pat) -> Shape {
        let all = |parts: &mut dyn Iterator<Item = &Pat>| {
            parts.map(|part| self.shape(part)).fold(Shape::default(), Shape::and)
        };
        let leaves = Shape { leaves: true, ..Shape::default() };
        // Nothing can be moved out of a type with a destructor.
        let of_type = |path: &syn::Path| {
            let found = self.program.constructor(path, &self.program.functions[self.function]);
            if found.is_some_and(|(name, ..)| self.program.index.implements(&name, "Drop")) {
                leaves
            } else {
                Shape::default()
            }
        };
        match pattern {
            Pat::Ident(binding) if binding.by_ref.is_some() => {
                Shape { borrows: true, mutates: binding.mutability.is_some(), ..leaves }
            }
            Pat::Ident(binding) => {
                let is_constant =
                    Mark::Variable.get(&binding.attrs).is_none() && is_capitalised(&name_of(&binding.ident));
                Shape { takes: !is_constant, ..Shape::default() }
            }
            Pat::Wild(_) | Pat::Rest(_) | Pat::Macro(_) => leaves,
            Pat::Reference(inner) => Shape { takes: false, leaves: false, ..self.shape(&inner.pat) },
            Pat::Paren(syn::PatParen { pat, .. }) | Pat::Type(syn::PatType { pat, .. }) => self.shape(pat),
            Pat::Or(it) => all(&mut it.cases.iter()),
            Pat::Tuple(it) => all(&mut it.elems.iter()),
            Pat::Slice(it) => all(&mut it.elems.iter()),
            Pat::TupleStruct(it) => all(&mut it.elems.iter()).and(of_type(&it.path)),
            Pat::Struct(it) => all(&mut it.fields.iter().map(|field| &*field.pat))
                .and(of_type(&it.path))
                .and(if it.rest.is_some() { leaves } else { Shape::default() }),
            _ => Shape::default(),
        }
    }

    fn receiver_usage(&self, expr: &Expr, call: &syn::ExprMethodCall) -> Usage {
        if let Some(receiver) = self.program.callee(expr).and_then(|callee| callee.signature.receiver()) {
            return match &*receiver.ty {
                syn::Type::Reference(reference) if reference.mutability.is_some() => Mutate,
                syn::Type::Reference(_) => Share,
                _ => Move,
            };
        }
        let (name, arguments) = (name_of(&call.method), call.args.len());
        let ty = self.program.type_of(&call.receiver, &self.program.functions[self.function]);
        match &ty {
            Ty::Named(owner, _) if owner.ends_with("OnceCont") => Move,
            Ty::Primitive => Move,
            _ if std_names::consumes(&name, arguments) => GuessedMove,
            _ if std_names::mutates(&name) => Mutate,
            _ if std_names::only_reads(&name, arguments) => Share,
            _ => MaybeMutate,
        }
    }
}

/// What a pattern does with the value that it matches.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    /// It binds some part by value.
    pub takes: bool,
    /// Something that may have a destructor stays behind.
    pub leaves: bool,
    /// It has a `ref`.
    pub borrows: bool,
    /// It has a `ref mut`.
    pub mutates: bool,
}

impl Shape {
    fn and(self, other: Self) -> Self {
        Self {
            takes: self.takes || other.takes,
            leaves: self.leaves || other.leaves,
            borrows: self.borrows || other.borrows,
            mutates: self.mutates || other.mutates,
        }
    }
}

impl VisitMut for Classifier<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
    fn visit_pat_mut(&mut self, _: &mut Pat) {}

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        let Some(init) = &mut local.init else { return };
        self.scrutinee(&mut init.expr, [&local.pat], init.diverge.is_none());
        if let Some((_, otherwise)) = &mut init.diverge {
            self.visit_expr_mut(otherwise);
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_place(expr) {
            return self.place(expr, Move, false);
        }
        let kind = macros::kind(expr);
        let receiver = if let Expr::MethodCall(call) = &*expr { self.receiver_usage(expr, call) } else { Move };
        match (kind, &mut *expr) {
            (Some(Kind::Reset), Expr::Call(reset)) => {
                Classifier { is_nested: true, ..*self }.visit_expr_mut(&mut reset.args[0]);
            }
            (Some(kind), Expr::Call(call)) => {
                for (at, argument) in call.args.iter_mut().enumerate() {
                    let usage = match (kind, at) {
                        (Kind::Write, 0) => Mutate,
                        (Kind::Unknown, _) => MaybeMutate,
                        _ if macro_role(kind, at) == Role::Place => Share,
                        _ => Move,
                    };
                    self.place(macros::argument_value(kind, argument), usage, false);
                }
            }
            (_, Expr::Call(call)) => {
                let ty = variable(&call.func).map(|id| &self.program.variables[id].ty);
                let is_once = matches!(ty, Some(Ty::Bounded(traits)) if traits.iter().any(|name| name == "FnOnce"));
                self.place(&mut call.func, if is_once { Move } else { MaybeMutate }, !is_once);
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            (_, Expr::MethodCall(call)) => {
                self.place(&mut call.receiver, receiver, !matches!(receiver, Move | GuessedMove));
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            (_, Expr::Reference(it)) => {
                self.place(&mut it.expr, if it.mutability.is_some() { Mutate } else { Share }, false)
            }
            (_, Expr::RawAddr(it)) => self.place(&mut it.expr, MaybeMutate, false),
            (_, Expr::Assign(assign)) => {
                self.visit_expr_mut(&mut assign.right);
                assignees(&mut assign.left).into_iter().for_each(|place| self.place(place, Assign, false));
            }
            (_, Expr::Binary(binary)) if is_compound_assignment(binary.op) => {
                self.place(&mut binary.left, Mutate, false);
                self.visit_expr_mut(&mut binary.right);
            }
            (_, Expr::Binary(binary)) if is_comparison(binary.op) => {
                for operand in [&mut binary.left, &mut binary.right] {
                    let is_copy = variable(operand).is_some_and(|id| self.program.variables[id].ty.is_copy());
                    self.place(operand, if is_copy { Read } else { Share }, false);
                }
            }
            (_, Expr::Match(branch)) => {
                self.scrutinee(&mut branch.expr, branch.arms.iter().map(|arm| &arm.pat), true);
                branch.arms.iter_mut().for_each(|arm| self.visit_arm_mut(arm));
            }
            (_, Expr::Let(test)) => self.scrutinee(&mut test.expr, [&*test.pat], false),
            (_, Expr::Struct(value)) => {
                value.fields.iter_mut().for_each(|field| self.visit_expr_mut(&mut field.expr));
                if let Some(base) = &mut value.rest {
                    self.place(base, Move, true);
                }
            }
            (
                _,
                Expr::Closure(syn::ExprClosure { capture: Some(_), .. })
                | Expr::Async(syn::ExprAsync { capture: Some(_), .. }),
            ) => {
                visit_mut::visit_expr_mut(self, expr);
                let taken = taken_whole(self.program, expr);
                MarkTaken { classifier: self, taken }.visit_expr_mut(expr);
            }
            (_, Expr::Closure(_)) => {
                visit_mut::visit_expr_mut(self, expr);
                // A closure that only reads copies can be `move`. Then nothing has to be lent to it for as long as it
                // lives.
                let (free, uses) = (variables_free(expr), marked_uses(expr));
                let is_read = |&(id, usage): &(VariableId, Usage)| {
                    let ty = &self.program.variables[id].ty;
                    !free.contains(&id)
                        || usage == Read
                        || usage == Move && matches!(ty, Ty::Like(inner) if **inner == Ty::Primitive)
                };
                // A variable of an enclosing body may by now be a pointer, which does not live as long as its target.
                let names_outer = contains(expr, |part| Mark::Renamed.of(part).is_some());
                let can_copy = !free.is_empty() && !names_outer && uses.iter().all(is_read);
                if let (true, Expr::Closure(closure)) =
                    (can_copy && !self.program.is_lone_reset && !self.is_nested, &mut *expr)
                {
                    closure.capture = Some(Default::default());
                }
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

/// The variables that a `move` closure takes all of.
pub fn taken_whole(program: &Resolved, closure: &Expr) -> Vec<VariableId> {
    let mut taken = variables_free(closure);
    taken.retain(|&id| program.variables[id].ty.has_no_drop() || !names_only_fields(closure, id));
    taken
}

struct MarkTaken<'a, 'b> {
    classifier: &'a mut Classifier<'b>,
    taken: Vec<VariableId>,
}

impl VisitMut for MarkTaken<'_, '_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match variable(expr) {
            Some(id) if self.taken.contains(&id) => self.classifier.place(expr, Move, false),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}
