//! Frames and everything that touches them. All of the crate's `unsafe` is under this module.
//!
//! [`stack`], [`driver`], [`request`] and [`level`] are untyped. [`context`], [`cont`] and [`prompt`] put types on them.
//! [`shifts`] and [`tagged`] make requests, and the other modules define the kinds of frame.
//!
//! The `unsafe` code trusts several safe traits, such as `Mode`, `Allows`, `SameAnswer` and `Continuation`. They are
//! sealed: nothing outside the crate can name them, and so implement them.
//!
//! `docs/internals.md` gives the argument for soundness as a whole.
#![allow(unsafe_code)]

mod closure;
pub mod cont;
pub mod context;
mod driver;
mod family;
pub mod lender;
mod level;
pub mod loan;
pub mod locals;
mod marker;
pub mod mode;
#[cfg_attr(not(feature = "std"), path = "native_no_std.rs")]
pub mod native;
pub mod parked;
pub mod per_branch;
mod pool;
pub mod prompt;
mod request;
pub mod sameness;
pub mod segment;
pub mod shifts;
mod stack;
pub mod stages;
pub mod tagged;
pub mod task;

/// `rustc` allows 128 nested instantiations of one generic function along a chain of calls, and each shifting call
/// passes through `lane`. So that module is compiled many times, and generated code takes the copies in turn.
macro_rules! lanes {
    ($($lane:ident)*) => {$(
        #[allow(clippy::duplicate_mod)]
        #[path = "lane/mod.rs"]
        pub mod $lane;
    )*};
}

#[path = "."]
pub mod lanes {
    lanes!(a b c d e f g h i j k l m n o p);
}

const DROPPED_SHIFT: &str = "a shift was dropped on its way to its reset";

/// A panic cannot leave an `extern "C"` function, so this ends the process, with or without `std`.
#[cold]
#[expect(improper_ctypes_definitions, reason = "only Rust calls it")]
extern "C" fn abort(why: &str) -> ! {
    panic!("{why}")
}
