//! The machinery under `shift!` and `reset!`. All of the crate's `unsafe` code is in this module.
//!
//! # What happens at a shift
//!
//! ```text
//! reset!(1 + roll())      where      fn roll() -> u32 { shift!(|k| k(10) + k(20)) }
//! ```
//!
//! 1. `reset!` starts a *driver*: a small record on the native (ordinary) stack, with a loop that runs frames.
//! 2. Before it calls `roll`, the rewritten code pushes a *frame* on the driver's *stack*, which is on the heap. The
//!    frame holds what is left to do afterwards: here, adding 1. Had `roll` returned a value, its caller would have
//!    popped the frame again and gone on.
//! 3. `shift!` gives the driver a *request*, which holds the *handler* `|k| …`. Then every native call returns, without
//!    a value, and leaves its frame where it is.
//! 4. The driver runs the request. That wraps the stack up as the *continuation* `k`, and calls the handler. The
//!    handler's value is the *answer*: the value of the whole `reset!`.
//! 5. `k(10)` starts another driver on those frames. It gives 10 to the top frame, that frame's result to the next, and
//!    so on to the bottom.
//!
//! A *one-shot* continuation is resumed at most once. A *multi-shot* one may be resumed many times, and each of those
//! resumptions is a *branch*. A *prompt* is a place where shifts stop: a `reset!`, or a `prompt!`, which has a *tag* so
//! that a shift can ask for it by name.
//!
//! # Layers
//!
//! | Module | Provides |
//! |---|---|
//! | [`stack`] | The memory of frames, and who owns them. It knows no types. |
//! | [`driver`] | The loop that runs frames and requests, and drivers inside other drivers. It knows no types either. |
//! | [`mode`], [`context`], [`continuation`], [`prompt`] | The types that say what a stack holds and what may be done with it. |
//! | [`pending`], [`in_place`], [`start`] | A safe interface for shifting, on which [`crate::operators`] is written. |
//! | [`kinds`] | The kinds of frame. |
//! | [`lending`] | A copy for each branch of the variables that it changes. |
//! | [`routine`] | A computation that keeps its driver between resumptions: the core of [`crate::coroutine`]. |
//! | [`combinator_copies`] | The functions that call rewritten code, with a frame or a driver under it. |
//! | [`native_stack`] | More native stack for deep recursion. |
//!
//! The `unsafe` code trusts several safe traits, such as `Mode`, `Allows`, `SameAnswer` and `Continuation`. They are
//! sealed: nothing outside the crate can name them, and so implement them. `docs/internals.md` gives the argument for
//! soundness as a whole.
#![allow(unsafe_code)]
// What is exported from here is hidden, so its documentation is for readers of this crate.
#![allow(rustdoc::private_intra_doc_links)]

pub mod context;
pub mod continuation;
mod driver;
pub mod in_place;
pub mod kinds;
pub mod lending;
pub mod mode;
#[cfg_attr(not(feature = "std"), path = "native_stack/no_std.rs")]
pub mod native_stack;
pub mod pending;
pub mod prompt;
pub mod routine;
pub mod sameness;
mod stack;
pub mod start;

macro_rules! combinator_copies {
    ($($copy:ident)*) => {$(
        #[allow(clippy::duplicate_mod)]
        #[path = "combinators/mod.rs"]
        pub mod $copy;
    )*};
}

/// Sixteen copies of the folder `combinators`.
///
/// `rustc` allows 128 nested instantiations of one generic function along a chain of calls, and every shifting call
/// goes through a combinator. Generated code takes the copies in turn, so its chains can be sixteen times as long.
#[path = "."]
pub mod combinator_copies {
    combinator_copies!(a b c d e f g h i j k l m n o p);
}

const DROPPED_SHIFT: &str = "a shift was dropped on its way to its reset";

/// Ends the process, with or without `std`: a panic cannot leave an `extern "C"` function.
#[cold]
#[expect(improper_ctypes_definitions, reason = "only Rust calls it")]
extern "C" fn abort(why: &str) -> ! {
    panic!("{why}")
}
