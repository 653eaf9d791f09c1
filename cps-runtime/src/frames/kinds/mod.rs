//! The kinds of frame, and the handles that the code in them uses.
//!
//! | Frame | Holds | Pushed by |
//! |---|---|---|
//! | [`closure`] | A closure with the code after a call, and the locals that it needs | `then`, `join`, `repeat`, `each` |
//! | [`coroutine`] | A whole one-shot body, as an `async` closure | `task` and its kin |
//! | [`parked`] | The locals of code that has reached a multi-shot shift, for later closures to borrow | `park` |
//! | [`escape`] | Only the name of an `escape!`, to mark its place | `escape` |
//! | [`arrival`] | Nothing. It tells a `capture!` whether it is being resumed. | `capture` |
//!
//! A nested driver that has been captured is a frame too; see `driver::nested`.

pub mod arrival;
pub(super) mod closure;
pub mod coroutine;
pub mod escape;
pub(super) mod framed;
pub mod locals;
pub mod parked;
pub mod segment;
pub mod stages;
