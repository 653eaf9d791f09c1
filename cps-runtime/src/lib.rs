//! Delimited continuations for stable Rust.
//!
//! A *continuation* is the rest of a computation, as a value that can be called. [`reset!`] marks where that rest ends.
//! [`shift!`] stops the computation, and gives the rest to a closure, its *handler*, as `k`. Calling `k(x)` *resumes*
//! the computation, with `x` as the value of the `shift!`. The handler may do that once, many times, later or never,
//! and its own value becomes that of the `reset!`.
//!
//! A `shift!` may be many calls below its `reset!`. [`#[cps]`](cps) finds the functions that shift, directly or through
//! their callees, and rewrites only those. Here `roll` resumes its caller once for each face of a die:
//!
//! ```
//! #[cps_runtime::cps]
//! mod dice {
//!     use cps_runtime::{Cont, reset, shift};
//!
//!     fn roll() -> u32 {
//!         shift!(|k: Cont<u32, Vec<u32>>| (1..=6).flat_map(|n| k(n)).collect())
//!     }
//!
//!     pub fn totals() -> Vec<u32> {
//!         reset!(vec![roll() + roll()])
//!     }
//! }
//!
//! assert_eq!(dice::totals().len(), 36);
//! ```
//!
//! The type of `k` says what may be done with it:
//!
//! | Continuation | Resumes | Locals alive across the shift must be |
//! |---|---|---|
//! | [`OnceCont`] | once | anything |
//! | [`Cont`] | any number of times | `Clone`, if they are changed or moved after it |
//! | [`SendOnceCont`] | once, on any thread | `Send` |
//! | [`SendCont`] | on several threads at once | the same, and `Send + Sync` |
#![no_std]
#![deny(unsafe_code)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

// For the code that `#[cps]` writes in this crate.
extern crate self as cps_runtime;

mod body;
mod closure;
pub mod coroutine;
#[allow(missing_docs)]
mod frames;
mod lendable;
#[allow(missing_docs)]
mod operators;
mod shared;
#[allow(missing_docs)]
mod support;

pub use body::{MultiShiftingFnOnce, SendMultiShiftingFnOnce, SendShiftingFnOnce};
pub use closure::{ShiftingFn, ShiftingFnMut, ShiftingFnOnce};
#[cfg(feature = "std")]
pub use cps_macro::catch_panic;
pub use cps_macro::{
    abort, capture, control, cps, escape, finally, jump, prompt, reset, resume, shift, shifting, wind,
};
pub use frames::continuation::{Cont, OnceCont, SendCont, SendOnceCont};
pub use frames::native_stack::with_room;
pub use frames::prompt::{Exit, Outside, Tag};
pub use shared::Shared;

/// What generated code needs. `frames/mod.rs` explains how it works. None of it is stable, and
/// `docs/internals.md` lists the things in which it trusts the macro.
#[doc(hidden)]
pub mod __private {
    pub use crate::body::body;
    pub use crate::closure::Shifting;
    pub use crate::frames::combinator_copies::*;
    pub use crate::frames::context::{EnclosingReset, Step, Wrap_the_call_in_reset_or_add_dot_cps, ret, with_loans};
    pub use crate::frames::continuation::Abandoned;
    pub use crate::frames::in_place::{answer, enter, enter_from, leave, leave_to};
    pub use crate::frames::kinds::arrival::{Arrival, Copyable};
    pub use crate::frames::kinds::coroutine::{Scope, Task};
    pub use crate::frames::kinds::escape::abort;
    pub use crate::frames::kinds::locals::And;
    pub use crate::frames::lending::lender::Part;
    pub use crate::frames::lending::loan::{Hold, Loan};
    pub use crate::frames::lending::per_branch::PerBranch;
    pub use crate::frames::lending::returning::Borrowing;
    pub use crate::frames::mode::{Escape, Inferred, Multi, No, Once, SendMulti, SendOnce, Yes};
    pub use crate::frames::sameness::comparison;
    pub use crate::frames::start::{reset, reset_with_room, resume};
    pub use crate::operators::*;
    pub use crate::shared::CheckedOut;
    pub use crate::support::adaptors::*;
    pub use crate::support::arguments::{
        Offer, PassedOn, Probe, Rehearsal, TakesSelf, Unreached, Wanted, rehearsed, target_of,
    };
    pub use crate::support::borrowers::*;
    pub use crate::support::checks::*;
    pub use crate::support::end::{run_end, with_end};
    pub use crate::support::exits::*;
    pub use crate::support::finally::*;
    pub use crate::support::guesses::*;
    pub use crate::support::late::late_operand;
    pub use crate::support::locals::{Moved, Slot, Within};
    pub use crate::support::lookups::*;
    pub use crate::support::moves::*;
    pub use crate::support::operands::{Deferred, Held, copy_of_captured};
    pub use crate::support::refind::*;
    pub use crate::support::rivals;
    pub use crate::support::routes::*;
    pub use crate::support::steps::{self, Steps};
    pub use alloc::{boxed::Box, string::String, vec::Vec};
    pub use core::convert::{Infallible, identity};
    pub use core::future::pending;
    pub use core::iter::{IntoIterator, Iterator};
    pub use core::marker::PhantomData;
    pub use core::mem::{drop, take};
    pub use core::ops::ControlFlow::{Break, Continue};
    pub use core::option::Option::{None, Some};
    pub use core::result::Result::{Err, Ok};
}
