//! The kinds of frame.

pub(super) mod closure;
pub mod coroutine;
pub(super) mod escape;
pub mod locals;
pub mod parked;
pub mod segment;
pub mod stages;
