//! What a shift leaves with its driver, to be done once the body's native frames have returned.

use crate::frames::driver::{Driver, Ran};
use crate::frames::mode::{Flag, Flags, Mode};

pub struct Request {
    /// Takes the stack and does what was asked, or returns [`Ran::Leaving`] if that is for a driver further out.
    ///
    /// # Safety
    /// The driver is idle, and has this request.
    pub run: unsafe fn(Driver) -> Ran,
    /// Drops what the request owns, because of a panic.
    ///
    /// # Safety
    /// This was the driver's request, and has been neither run nor cancelled.
    pub cancel: unsafe fn(Driver),
    pub passage: Passage,
}

/// What becomes of the frames that a request passes.
#[derive(Clone, Copy)]
pub enum Passage {
    Drops,
    /// They are dropped, and the request is an `abort!`, whose target may lie among them.
    Aborts,
    Captures(Capture),
    /// The request is a `capture!` on its way back in.
    Returns,
}

#[derive(Clone, Copy)]
pub struct Capture {
    pub(super) mode: Flags,
    pub manner: Manner,
    /// Drops the value that the continuation is resumed with.
    ///
    /// # Safety
    /// The caller owns that value, which is in the driver's mailbox.
    pub drop_value: unsafe fn(Driver),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Plain,
    /// The continuation may have another answer type.
    Changing,
    /// The body is not really left, so no `wind!` notices.
    Copying,
}

impl Request {
    pub const NONE: &Self = &Self { run: no_shift, cancel: |_| {}, passage: Passage::Drops };

    /// A request that owns a `T` in the mailbox.
    pub const fn owning<T>(run: unsafe fn(Driver) -> Ran, passage: Passage) -> Self {
        Self { run, cancel: drop_posted::<T>, passage }
    }
}

impl Passage {
    /// For a continuation of mode `M` that takes an `A`.
    pub const fn of<M: Mode, A>(manner: Manner) -> Self {
        if !M::Keeps::SET {
            return Self::Drops;
        }
        Self::Captures(Capture { mode: Flags::of::<M>(), manner, drop_value: drop_posted::<A> })
    }
}

/// # Safety
/// The caller runs the driver, and owns a `T` in its mailbox.
unsafe fn drop_posted<T>(driver: Driver) {
    // SAFETY: the `T` was posted last, and is collected once.
    drop(unsafe { driver.collect::<T>() });
}

fn no_shift(_: Driver) -> Ran {
    unreachable!("a step without a value comes only from a request")
}
