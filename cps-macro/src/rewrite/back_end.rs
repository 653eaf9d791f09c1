//! Chooses how a body is written. This is the only place that does.
//!
//! A coroutine leaves moves, borrows and drop order to `rustc`, so it takes nearly all of Rust. But it cannot be
//! cloned, and its frames are larger and slower than those of chained closures. So closures get the bodies that have to
//! be cloned, and the one-shot bodies that are simple enough for them to take without a guess.

use crate::closures;
use crate::ids::RegionId;
use crate::infer::Effect;
use crate::program::Program;
use syn::Expr;

#[derive(Clone, Copy)]
pub enum BackEnd {
    /// No shifting call is left in it, so it stays plain code: its handlers have been put in place and always resume,
    /// or it only has to match a trait.
    Plain,
    Coroutine,
    /// It may be resumed more than once. What closures cannot take is an error.
    Closures,
    /// It is one-shot, and seems simple. If closures turn out not to keep its drop order exactly, it is a coroutine.
    ClosuresIfExact,
    /// It calls a function out of sight, so only `rustc` knows its mode. Closures serve for any mode if they are exact.
    /// If they are not, it is written both ways, and the mode chooses.
    ByInferredMode,
}

/// `has_loans` tells whether the body is given loans, which stand for `&mut`s in multi-shot code.
pub fn choose(program: &Program, region: RegionId, body: &Expr, has_loans: bool) -> BackEnd {
    let Effect { mode, changes_answer, .. } = program.effects[region];
    if !program.shifts(body) && !has_loans {
        BackEnd::Plain
    } else if mode.clones {
        BackEnd::Closures
    } else if mode.unknown {
        if program.in_one_shot_version.contains(&region) { BackEnd::Coroutine } else { BackEnd::ByInferredMode }
    } else if (mode.keeps || changes_answer) && closures::is_evident(program, region, body) {
        BackEnd::ClosuresIfExact
    } else {
        BackEnd::Coroutine
    }
}
