//! The ways out of a branch or a loop that forks. It runs in a closure, so it has to return which one it took.

use super::ir::{Block, Statement, Value};
use crate::syntax::{is_deferred, search};
use syn::{Expr, Lifetime};

#[derive(Clone, PartialEq)]
pub enum Exit {
    /// It ends, and the code after it goes on.
    Next,
    Return,
    Break(Lifetime),
    Continue(Lifetime),
}

impl Exit {
    /// The exit that an expression is, unless it stays inside code that does not fork.
    pub fn of(expr: &Expr) -> Option<Self> {
        let lowered = |label: &Option<Lifetime>| label.clone().filter(|it| it.ident.to_string().starts_with("cps_"));
        match expr {
            Expr::Return(_) => Some(Self::Return),
            Expr::Break(exit) => lowered(&exit.label).map(Self::Break),
            Expr::Continue(exit) => lowered(&exit.label).map(Self::Continue),
            _ => None,
        }
    }

    pub fn label(&self) -> Option<&Lifetime> {
        if let Self::Break(label) | Self::Continue(label) = self { Some(label) } else { None }
    }
}

/// The ways out of a value, with `Next` first if it is one.
pub fn exits(value: &Value) -> Vec<Exit> {
    let mut found = Vec::new();
    for expr in value.own_expressions() {
        add_written(expr, &mut found);
    }
    value.blocks().into_iter().for_each(|block| add_all(block_exits(block), &mut found));
    match value {
        Value::Plain(_) | Value::Call(_) => add_all([Exit::Next], &mut found),
        Value::Loop(label, _) | Value::Block(Some(label), _) => {
            let is_left = found.contains(&Exit::Break(label.clone()));
            found.retain(|exit| {
                exit.label() != Some(label) && (*exit != Exit::Next || matches!(value, Value::Block(..)))
            });
            add_all(is_left.then_some(Exit::Next), &mut found);
        }
        _ => {}
    }
    found.sort_by_key(|exit| *exit != Exit::Next);
    found
}

pub fn block_exits(block: &Block) -> Vec<Exit> {
    let mut found = Vec::new();
    for statement in &block.statements {
        let Statement::Bind(bind) = statement else {
            statement.walk(&mut |leaf| leaf.expressions().into_iter().for_each(|expr| add_written(expr, &mut found)));
            continue;
        };
        let mut inner = exits(&bind.value);
        let goes_on = inner.extract_if(.., |exit| *exit == Exit::Next).count() > 0;
        add_all(inner, &mut found);
        if !goes_on {
            return found;
        }
    }
    add_all(exits(&block.tail), &mut found);
    found
}

pub fn labels_left(value: &Value) -> Vec<Lifetime> {
    exits(value).iter().filter_map(Exit::label).cloned().collect()
}

fn add_written(expr: &Expr, found: &mut Vec<Exit>) {
    search(expr, |part| {
        add_all(Exit::of(part), found);
        !is_deferred(part)
    });
}

fn add_all(exits: impl IntoIterator<Item = Exit>, found: &mut Vec<Exit>) {
    for exit in exits {
        if !found.contains(&exit) {
            found.push(exit);
        }
    }
}
