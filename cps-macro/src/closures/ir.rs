//! A body in which every shifting call is a statement or a tail, and every temporary that outlives one has a name.
//!
//! What does not shift stays as `syn` trees, with each variable marked with its [`Usage`].

use super::uses::{Usage, marked_uses};
use crate::program::{Mode, Program, VariableId};
use syn::{Expr, Lifetime, Local, Pat, Stmt, Type};

pub struct Block {
    pub statements: Vec<Statement>,
    pub tail: Value,
}

pub enum Statement {
    /// An expression or an item.
    Plain(Stmt),
    Let(Box<Local>),
    /// Takes in a parameter or an outer variable, as the value of this expression. If `is_pointer`, the value points to it.
    Adopt {
        variable: VariableId,
        value: Expr,
        is_pointer: bool,
    },
    Bind(VariableId, Option<Box<Type>>, Value),
    /// Drops a temporary, unless it has been moved.
    Release(VariableId),
    /// Declares these again, so that they are dropped in the reverse of this order.
    Reorder(Vec<VariableId>),
    /// Has a temporary dropped after an older operand, and all that is younger than that.
    Sink {
        temporary: VariableId,
        operand: VariableId,
    },
    /// Statements of this scope that run above a frame. Its block ends in [`Value::Next`].
    Stretch(Stretch),
}

pub enum Value {
    Plain(Expr),
    Call(Expr),
    Block(Option<Lifetime>, Box<Block>),
    If(Expr, Box<Block>, Box<Block>),
    Match(Expr, Vec<Arm>),
    Loop(Lifetime, Box<Block>),
    /// A `for` loop that never leaves early, and only reads copies of what is outside it.
    Each(Expr, Box<Arm>),
    Stretch(Stretch),
    /// Goes on after the stretch.
    Next,
}

pub struct Arm {
    pub pattern: Pat,
    pub guard: Option<Expr>,
    pub body: Block,
}

/// Code in which a borrow of locals is alive across a shift. A frame holds the owners, and lends them.
pub struct Stretch {
    pub block: Box<Block>,
    pub owners: Vec<VariableId>,
    pub is_mutable: bool,
    /// What may borrow from the owners, and so cannot outlive the stretch.
    pub borrowers: Vec<VariableId>,
    /// What follows is the end of a reset, which resumptions share.
    pub precedes_end: bool,
}

/// Any part of the IR.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    Block(&'a Block),
    Statement(&'a Statement),
    Value(&'a Value),
}

impl Block {
    pub fn of(tail: Value) -> Self {
        Self { statements: Vec::new(), tail }
    }

    /// The statements, and last the tail.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = Part<'_>> {
        self.statements.iter().map(Part::Statement).chain([Part::Value(&self.tail)])
    }
}

impl Value {
    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Self::Plain(_) | Self::Call(_) | Self::Next => Vec::new(),
            Self::Block(_, block) | Self::Loop(_, block) | Self::Stretch(Stretch { block, .. }) => vec![block],
            Self::If(_, yes, no) => vec![yes, no],
            Self::Each(_, turn) => vec![&mut turn.body],
            Self::Match(_, arms) => arms.iter_mut().map(|arm| &mut arm.body).collect(),
        }
    }
}

impl<'a> Part<'a> {
    /// Calls `visit` on this part, and then on each within it.
    pub fn walk(self, visit: &mut dyn FnMut(Self)) {
        visit(self);
        let mut block = |block| Self::Block(block).walk(visit);
        match self {
            Self::Block(block) => block.parts().for_each(|part| part.walk(visit)),
            Self::Statement(Statement::Bind(_, _, value)) => Self::Value(value).walk(visit),
            Self::Statement(Statement::Stretch(stretch)) | Self::Value(Value::Stretch(stretch)) => {
                block(&stretch.block)
            }
            Self::Value(Value::Block(_, inner) | Value::Loop(_, inner)) => block(inner),
            Self::Value(Value::If(_, yes, no)) => [yes, no].into_iter().for_each(|branch| block(branch)),
            Self::Value(Value::Each(_, turn)) => block(&turn.body),
            Self::Value(Value::Match(_, arms)) => arms.iter().for_each(|arm| block(&arm.body)),
            _ => {}
        }
    }

    /// The expressions that this part has itself, not in a block within it.
    pub fn own_expressions(self) -> Vec<&'a Expr> {
        match self {
            Self::Statement(Statement::Plain(Stmt::Expr(expr, _))) => vec![expr],
            Self::Statement(Statement::Let(local)) => local
                .init
                .iter()
                .flat_map(|init| [&*init.expr].into_iter().chain(init.diverge.iter().map(|(_, it)| &**it)))
                .collect(),
            Self::Value(Value::Plain(expr) | Value::Call(expr) | Value::If(expr, ..) | Value::Each(expr, _)) => {
                vec![expr]
            }
            Self::Value(Value::Match(scrutinee, arms)) => {
                [scrutinee].into_iter().chain(arms.iter().flat_map(|arm| &arm.guard)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn uses(self) -> Vec<(VariableId, Usage)> {
        let mut uses = Vec::new();
        self.walk(&mut |part| match part {
            Self::Statement(Statement::Release(temporary)) => uses.push((*temporary, Usage::Release)),
            _ => uses.extend(part.own_expressions().into_iter().flat_map(marked_uses)),
        });
        uses
    }

    /// What the shifts in this part need, or `None` if it has none.
    pub fn mode(self, program: &Program) -> Option<Mode> {
        let mut mode = None;
        self.walk(&mut |part| {
            if let Self::Value(Value::Call(call)) = part {
                let site = program.shifting_site(call).expect("a call in the IR shifts");
                mode = Some(program.mode_of(site).join(mode.unwrap_or_default()));
            }
        });
        mode
    }
}
