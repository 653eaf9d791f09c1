//! The *operators*, which are this crate's macros besides `reset!`, `shift!` and `shifting!`, and the arguments that
//! each takes.
//!
//! Other crates have macros with these names, so a call with other arguments is left alone.

use super::template::template;
use super::{bare, bare_mut, last_name, start_of, take};
use syn::{Expr, ExprCall};

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Prompt,
    Escape,
    Abort,
    Capture,
    Wind,
    Finally,
    CatchPanic,
    Resume,
    Jump,
}

impl Operator {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "prompt" => Self::Prompt,
            "escape" => Self::Escape,
            "abort" => Self::Abort,
            "capture" => Self::Capture,
            "wind" => Self::Wind,
            "finally" => Self::Finally,
            "catch_panic" => Self::CatchPanic,
            "resume" => Self::Resume,
            "jump" => Self::Jump,
            _ => return None,
        })
    }

    /// Whether it runs code of the user's inside itself. That code becomes a closure.
    pub fn has_body(self) -> bool {
        matches!(self, Self::Prompt | Self::Escape | Self::Wind | Self::CatchPanic)
    }

    /// The operator of an opened call.
    pub fn of(expr: &Expr) -> Option<Self> {
        match (super::macros::kind(expr), expr) {
            (Some(super::macros::Kind::Operator), Expr::Call(call)) => Self::named(&name(call)),
            _ => None,
        }
    }
}

/// The name of the macro that an opened call came from.
pub fn name(call: &ExprCall) -> String {
    last_name(&super::macros::original(call).path)
}

/// How a shift or an operator is written, for the help line of an error.
pub fn usage(name: &str) -> &'static str {
    match Operator::named(name) {
        None if name == "control" => "`control!(tag, |k| …)`",
        None => "`shift!(|k| …)`, `shift!(tag, |k| …)`, or `shift!(name)` for a handler that is a function",
        Some(Operator::Prompt) => "`prompt!(|tag| …)`",
        Some(Operator::Escape) => "`escape!(|tag| …)`",
        Some(Operator::Abort) => "`abort!(tag, value)`",
        Some(Operator::Capture) => "`capture!(|k| …)`, or `capture!(tag, |k| …)`",
        Some(Operator::Wind) => "`wind!(before, body, after)`",
        Some(Operator::Finally) => "`finally!(body, cleanup)`",
        Some(Operator::CatchPanic) => "`catch_panic!(body)`",
        Some(Operator::Resume) => "`resume!(k, value)`",
        Some(Operator::Jump) => "`jump!(k, value)`",
    }
}

/// The arguments of a shift or an operator as the passes want them, or `None` if they do not fit it. A closure is put
/// before its tag, so that it is first whether or not there is one.
pub fn arguments(name: &str, mut list: Vec<Expr>) -> Option<Vec<Expr>> {
    let operator = Operator::named(name);
    if let (None, [_, handler @ Expr::Path(_)]) = (operator, &mut list[..]) {
        *handler = template!(start_of(handler), [take(handler)] => |__continuation| _0(__continuation));
    }
    // How many arguments it takes if they may be any expressions, and how many if the last has to be a closure.
    let (plain, with_closure): (&[usize], &[usize]) = match operator {
        None if name == "control" => (&[], &[2]),
        None => (&[1], &[2]),
        Some(Operator::Prompt | Operator::Escape) => (&[], &[1]),
        Some(Operator::Capture) => (&[], &[1, 2]),
        Some(Operator::CatchPanic) => (&[1], &[]),
        Some(Operator::Abort | Operator::Finally | Operator::Resume | Operator::Jump) => (&[2], &[]),
        Some(Operator::Wind) => (&[3], &[]),
    };
    let count = list.len();
    if plain.contains(&count) {
        return Some(list);
    }
    let takes_one = |last: &&mut Expr| matches!(bare(last), Expr::Closure(closure) if closure.inputs.len() == 1);
    let last = list.last_mut().filter(|_| with_closure.contains(&count)).filter(takes_one)?;
    *last = take(bare_mut(last));
    list.reverse();
    Some(list)
}
