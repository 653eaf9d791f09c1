//! The combinators: the functions through which generated code calls its own closures.
//!
//! Each takes the caller's context, puts a frame or a driver in place, and calls a closure with a new context. That
//! context has a fresh brand, so the closure's step says what became of this very call.
//!
//! This folder is compiled sixteen times; see [`combinator_copies`](crate::frames::combinator_copies). Every generic
//! function that lies between a combinator and the user's closure has to be in it.

mod chains;
mod coroutines;
mod delimiters;
mod forking;

pub use chains::*;
pub use coroutines::*;
pub use delimiters::*;
pub use forking::*;

crate::frames::native_stack::define_with_room!();
