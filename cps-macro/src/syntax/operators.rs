//! The operators besides `reset!` and `shift!`, and the arguments that each takes.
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

pub fn name(call: &ExprCall) -> String {
    last_name(&super::macros::original(call).path)
}

/// How a macro is written.
pub fn usage(name: &str) -> &'static str {
    match name {
        "shift" => "`shift!(|k| …)`, `shift!(tag, |k| …)`, or `shift!(name)` for a handler that is a function",
        "control" => "`control!(tag, |k| …)`",
        "prompt" => "`prompt!(|tag| …)`",
        "escape" => "`escape!(|tag| …)`",
        "abort" => "`abort!(tag, value)`",
        "capture" => "`capture!(|k| …)`, or `capture!(tag, |k| …)`",
        "wind" => "`wind!(before, body, after)`",
        "finally" => "`finally!(body, cleanup)`",
        "catch_panic" => "`catch_panic!(body)`",
        "resume" => "`resume!(k, value)`",
        _ => "`jump!(k, value)`",
    }
}

/// The arguments as the passes want them, if they are right. A closure comes before its tag.
pub fn arguments(name: &str, mut list: Vec<Expr>) -> Option<Vec<Expr>> {
    if let ("shift" | "control", [_, handler @ Expr::Path(_)]) = (name, &mut list[..]) {
        *handler = template!(start_of(handler), [take(handler)] => |__continuation| _0(__continuation));
    }
    let takes_one = |last: &Expr| matches!(bare(last), Expr::Closure(closure) if closure.inputs.len() == 1);
    match (name, &mut list[..]) {
        ("shift" | "catch_panic", [_]) | ("abort" | "finally" | "resume" | "jump", [_, _]) | ("wind", [_, _, _]) => {}
        ("prompt" | "escape" | "capture", [last]) | ("shift" | "control" | "capture", [_, last]) if takes_one(last) => {
            *last = take(bare_mut(last));
            list.reverse();
        }
        _ => return None,
    }
    Some(list)
}
