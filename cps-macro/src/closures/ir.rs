//! A body in which every call that may capture its continuation, called a *fork*, is a statement or a tail.
//!
//! Code without forks stays as `syn` trees. A *segment* is the code from one fork to the next, and becomes one closure.

use crate::ids::VariableId;
use crate::mode::Mode;
use crate::syntax::FieldPath;
use std::collections::{BTreeMap, BTreeSet};
use syn::{Expr, Ident, Lifetime, Pat, Stmt, Type};

pub type Variables = BTreeSet<VariableId>;

pub struct Body {
    pub block: Block,
    /// The names that the first segment takes in from around it.
    pub inputs: Vec<Ident>,
    /// The variables that `lower` has already decided on.
    pub roles: BTreeMap<VariableId, Role>,
    pub recipes: Vec<Recipe>,
    /// The variables that are evidently a `&mut`, and that no recipe could be trusted to find.
    pub lost: Variables,
    /// The places that a variable's recipe goes through, if it does not keep all of them borrowed.
    pub watched: BTreeMap<VariableId, Vec<FieldPath>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A `&mut` parameter, which frames hold as a `Loan`. The function's result may borrow from it if `is_returned`.
    Loan { is_returned: bool },
    /// A reference into a local or a loan, which each segment finds again by the recipe with this index.
    Found(usize),
    /// How many items an iterator over `&mut` has given. It stands for the iterator, which each turn makes again.
    Position,
    /// An index or a key that a recipe needs.
    Key,
    /// A value that is used once, further on in its expression; or a loop's iterator.
    Operand,
}

/// How to find references again: `let pattern = value`, which has no effects.
#[derive(Clone)]
pub struct Recipe {
    pub pattern: Pat,
    pub value: Expr,
    /// `rustc` has to check that the variables are `&mut`.
    pub is_checked: bool,
    /// It needs only a `&` to its source.
    pub is_shared: bool,
}

pub struct Block {
    pub statements: Vec<Statement>,
    pub tail: Value,
}

pub enum Statement {
    Plain(Stmt),
    /// Declares a variable whose role is `Loan`, from a loan with this name.
    Loan(VariableId, Ident),
    Bind(Bind),
}

/// `let variable: annotation = value`, where the value forks.
pub struct Bind {
    pub variable: VariableId,
    pub annotation: Option<Type>,
    pub value: Value,
    /// The variables that may be used once the value has been left, by any way out.
    pub live_after: Variables,
}

pub enum Value {
    Plain(Expr),
    Call(Call),
    /// A call whose result may borrow from the parts of these roots. The block starts with the call and has no other fork.
    Lending(Vec<VariableId>, Box<Block>),
    Block(Option<Lifetime>, Box<Block>),
    If(Expr, Box<Block>, Box<Block>),
    Match(Expr, Vec<Arm>),
    Loop(Lifetime, Box<Block>),
    /// The block gives the variable, which is this closure, to `run_end`.
    WithEnd(VariableId, Expr, Box<Block>),
}

pub struct Arm {
    pub pattern: Pat,
    pub guard: Option<Expr>,
    pub body: Block,
}

/// A fork, whose arguments are free of effects. Each of its parts has a placeholder in it.
pub struct Call {
    pub expr: Expr,
    pub mode: Mode,
    pub parts: Vec<Part>,
    /// Its receiver is a temporary, which a callee out of sight may borrow in either way or take.
    pub has_temporary_receiver: bool,
    /// The callee has to show how it takes its parts, in a call that never runs.
    pub needs_rehearsal: bool,
}

/// A `&mut` that a call is given, and that a branch has to find again in its own copy of the owner.
pub struct Part {
    /// The local or loan that it is a part of.
    pub root: VariableId,
    /// A `&mut` to it, in terms of the root and of found variables.
    pub value: Expr,
    /// Stands for it in the call.
    pub name: Ident,
    /// Its place among the arguments, where a receiver is the first. A variable that a closure uses has none.
    pub position: Option<usize>,
    pub is_receiver: bool,
    /// It is a receiver that plain Rust borrows as `&` or as `&mut`, as a method out of sight decides.
    pub may_be_shared: bool,
    /// It is all of a loan, and the callee is known to want it as it is.
    pub is_passed_on: bool,
    /// The call's result may borrow from it.
    pub is_borrowed_by_result: bool,
    /// It is passed on, and the function returns the call's result, which may borrow from it.
    pub is_returned: bool,
}

impl Part {
    /// A part that is no argument: code near the call uses its loan by this name.
    pub fn for_variable(root: VariableId, value: Expr, name: Ident) -> Self {
        Self {
            root,
            value,
            name,
            position: None,
            is_receiver: false,
            may_be_shared: false,
            is_passed_on: false,
            is_borrowed_by_result: false,
            is_returned: false,
        }
    }
}

impl Block {
    /// The values that fork, and last the tail.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        let bound =
            self.statements.iter().filter_map(|it| if let Statement::Bind(it) = it { Some(&it.value) } else { None });
        bound.chain([&self.tail])
    }

    /// Calls `visit` on each plain statement and expression, at any depth, in order.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(Leaf<'a>)) {
        self.statements.iter().for_each(|statement| statement.walk(visit));
        self.tail.walk(visit);
    }

    /// Calls `visit` on each expression that does not fork, and is in no other.
    pub fn change(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        for statement in &mut self.statements {
            match statement {
                Statement::Plain(Stmt::Expr(expr, _)) => visit(expr),
                Statement::Plain(Stmt::Local(syn::Local { init: Some(init), .. })) => {
                    [&mut init.expr]
                        .into_iter()
                        .chain(init.diverge.iter_mut().map(|(_, it)| it))
                        .for_each(|it| visit(it));
                }
                Statement::Bind(bind) => bind.value.change(visit),
                _ => {}
            }
        }
        self.tail.change(visit);
    }
}

#[derive(Clone, Copy)]
pub enum Leaf<'a> {
    Stmt(&'a Stmt),
    Expr(&'a Expr),
}

impl<'a> Leaf<'a> {
    pub fn expressions(self) -> Vec<&'a Expr> {
        match self {
            Self::Expr(expr) | Self::Stmt(Stmt::Expr(expr, _)) => vec![expr],
            Self::Stmt(Stmt::Local(syn::Local { init: Some(init), .. })) => {
                [&*init.expr].into_iter().chain(init.diverge.iter().map(|(_, it)| &**it)).collect()
            }
            Self::Stmt(_) => Vec::new(),
        }
    }
}

impl Statement {
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(Leaf<'a>)) {
        match self {
            Self::Plain(stmt) => visit(Leaf::Stmt(stmt)),
            Self::Loan(..) => {}
            Self::Bind(bind) => bind.value.walk(visit),
        }
    }
}

impl Value {
    pub fn blocks(&self) -> Vec<&Block> {
        match self {
            Self::Plain(_) | Self::Call(_) => Vec::new(),
            Self::Lending(_, block) | Self::Block(_, block) | Self::Loop(_, block) | Self::WithEnd(.., block) => {
                vec![block]
            }
            Self::If(_, yes, no) => vec![yes, no],
            Self::Match(_, arms) => arms.iter().map(|arm| &arm.body).collect(),
        }
    }

    /// The expressions that it has itself, not in a block within it.
    pub fn own_expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Plain(expr) | Self::If(expr, ..) => vec![expr],
            Self::Call(call) => [&call.expr].into_iter().chain(call.parts.iter().map(|part| &part.value)).collect(),
            Self::Match(scrutinee, arms) => {
                [scrutinee].into_iter().chain(arms.iter().flat_map(|arm| &arm.guard)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn change(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        match self {
            Self::Plain(expr) | Self::Call(Call { expr, .. }) => visit(expr),
            Self::Lending(_, block) | Self::Block(_, block) | Self::Loop(_, block) | Self::WithEnd(.., block) => {
                block.change(visit)
            }
            Self::If(condition, yes, no) => {
                visit(condition);
                [yes, no].into_iter().for_each(|block| block.change(visit));
            }
            Self::Match(scrutinee, arms) => {
                visit(scrutinee);
                for arm in arms {
                    arm.guard.iter_mut().for_each(&mut *visit);
                    arm.body.change(visit);
                }
            }
        }
    }

    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(Leaf<'a>)) {
        self.own_expressions().into_iter().for_each(|expr| visit(Leaf::Expr(expr)));
        self.blocks().into_iter().for_each(|block| block.walk(visit));
    }
}
