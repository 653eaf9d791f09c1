//! Frames and everything that touches them. All of the crate's `unsafe` is under this module.
//!
//! [`stack`] and [`driver`] are untyped. [`context`], [`continuation`] and [`prompt`] put types on them. [`shifts`] and
//! [`tagged`] make requests, and [`kinds`] defines the kinds of frame.
//!
//! The `unsafe` code trusts several safe traits, such as `Mode`, `Allows`, `SameAnswer` and `Continuation`. They are
//! sealed: nothing outside the crate can name them, and so implement them.
//!
//! `docs/internals.md` gives the argument for soundness as a whole.
#![allow(unsafe_code)]

pub mod context;
pub mod continuation;
mod driver;
pub mod kinds;
pub mod lending;
pub mod mode;
#[cfg_attr(not(feature = "std"), path = "native_stack/no_std.rs")]
pub mod native_stack;
pub mod prompt;
pub mod sameness;
pub mod shifts;
mod stack;
pub mod tagged;

/// `rustc` allows 128 nested instantiations of one generic function along a chain of calls, and each shifting call
/// passes through `combinators`. So that module is compiled many times, and generated code takes the copies in turn.
macro_rules! combinator_copies {
    ($($copy:ident)*) => {$(
        #[allow(clippy::duplicate_mod)]
        #[path = "combinators/mod.rs"]
        pub mod $copy;
    )*};
}

#[path = "."]
pub mod combinator_copies {
    combinator_copies!(a b c d e f g h i j k l m n o p);
}

const DROPPED_SHIFT: &str = "a shift was dropped on its way to its reset";

/// A panic cannot leave an `extern "C"` function, so this ends the process, with or without `std`.
#[cold]
#[expect(improper_ctypes_definitions, reason = "only Rust calls it")]
extern "C" fn abort(why: &str) -> ! {
    panic!("{why}")
}
