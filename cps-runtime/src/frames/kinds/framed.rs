//! What the kinds of frame share: their layout, and the guard that pops a frame if the call above it panics.

use crate::frames::driver::{Abandon, Claim, Driver, Ran};
use crate::frames::mode::{Flag, Mode};
use crate::frames::stack::{Frame, Kind, Ops, Room, Stack};
use core::mem::{ManuallyDrop, forget, needs_drop, offset_of};

/// A frame that holds a `T`. It has a count of its owners if the flag `Counted` is set.
#[repr(C)]
pub struct Framed<Counted: Flag, T> {
    ops: &'static Ops,
    count: Counted::Count,
    contents: T,
}

impl<Counted: Flag, T> Framed<Counted, T> {
    pub const fn ops(run: unsafe fn(Frame, Driver<'_>) -> Ran) -> Ops {
        // SAFETY: `Ops::drop` is called by the frame's last owner, who does not use the contents again.
        let drop: unsafe fn(Frame) = |frame| unsafe { Self::contents(frame).drop_in_place() };
        Ops {
            run,
            drop: if needs_drop::<T>() { Some(drop) } else { None },
            size: size_of::<Self>(),
            kind: if Counted::SET { Kind::Counted } else { Kind::Unique },
        }
    }

    /// Where the `T` is, if `frame` is a `Self`.
    #[inline(always)]
    pub fn contents(frame: Frame) -> *mut T {
        frame.as_ptr::<T>().wrapping_byte_add(offset_of!(Self, contents))
    }

    /// Pushes a frame whose contents have yet to be written.
    ///
    /// # Safety
    /// The caller runs the driver, whose frames meet the mode `M`, and `Counted` is set if `M` clones. `ops` has the
    /// size and kind of a `Self`, and nothing runs or drops the contents before the caller has written them. They meet
    /// `M`, and borrow only from the frames below, or from what outlives those.
    #[inline(always)]
    pub unsafe fn push_empty<'d, M: Mode>(driver: Driver<'d>, ops: &'static Ops) -> Pushed<'d> {
        // SAFETY: `reserve` makes aligned room for a `Self`.
        unsafe {
            let stack = driver.reserve(const { &Room::of::<Self>(M::Clones::SET) });
            let this = stack.top.as_ptr::<Self>();
            (&raw mut (*this).ops).write(ops);
            (&raw mut (*this).count).write(Counted::count(M::Sends::SET));
            driver.set_top(stack.top);
            Pushed { driver, stack }
        }
    }

    /// # Safety
    /// As for [`Self::push_empty`].
    #[inline]
    pub unsafe fn push<'d, M: Mode>(driver: Driver<'d>, ops: &'static Ops, contents: T) -> Pushed<'d> {
        // SAFETY: the contents are written at once, into the room that was made for them.
        unsafe {
            let pushed = Self::push_empty::<M>(driver, ops);
            Self::contents(pushed.frame()).write(contents);
            pushed
        }
    }

    /// Gives up this branch's share of the frame, and posts `value` for the frame below.
    ///
    /// # Safety
    /// The driver is idle, `frame` is a `Self` on top of its stack, and the frame below expects an `A`.
    #[inline(always)]
    pub unsafe fn pass_on<A>(frame: Frame, driver: Driver<'_>, value: A) -> Ran {
        // SAFETY: only the last owner drops the contents, after the frame has left the stack. If that panics, the value is
        // dropped, and then the frames that it may borrow from.
        unsafe {
            let (guard, value) = (Abandon::new(driver), value);
            if let Claim::Only = driver.pop(frame, size_of::<Self>(), Counted::SET) {
                Self::contents(frame).drop_in_place();
            }
            guard.dismiss();
            driver.post(value);
        }
        Ran::On
    }
}

/// A frame whose native caller is still waiting for the call above it.
///
/// That call ends in one of three ways. After a value the caller [pops](Self::pop) the frame, after a shift it
/// [leaves](Self::leave) it, and after a panic this guard drops it.
///
/// Invariant: the frame is alive, is in the driver's stack, and has never been shared.
pub struct Pushed<'d> {
    driver: Driver<'d>,
    /// The driver's stack with the frame on top.
    stack: Stack,
}

impl<'d> Pushed<'d> {
    /// The guard for a frame that runs in place.
    ///
    /// # Safety
    /// The caller runs the driver. `top` is its top frame, which has one owner, lies in the driver's current chunk, and
    /// has no other guard.
    #[inline]
    pub unsafe fn of_top(driver: Driver<'d>, top: Frame) -> Self {
        Self { driver, stack: Stack { top, ..driver.stack() } }
    }

    #[inline]
    pub fn frame(&self) -> Frame {
        self.stack.top
    }

    /// Leaves the frame on the stack, for the shift that is passing through it.
    #[inline]
    pub fn leave(self) {
        forget(self);
    }

    /// Takes the frame off the stack. The caller moves out or drops its contents, before anything else is pushed.
    ///
    /// # Safety
    /// The frame has this size. The call above returned a value, so only links lie on it, and nothing borrows from it.
    #[inline]
    pub unsafe fn pop(self, size: usize) -> Frame {
        let Self { driver, stack } = *ManuallyDrop::new(self);
        // SAFETY: the frame has one owner, so the stack gets its share of the next. Links in later chunks need no
        // freeing, as those chunks stay in the run as spares.
        unsafe { driver.set_stack(Stack { top: stack.top.below(size), ..stack }) };
        stack.top
    }

    /// Takes the fields by value, so that the guard itself needs no memory.
    ///
    /// # Safety
    /// The arguments are those of a guard that is being dropped.
    #[cold]
    unsafe fn unwind(driver: Driver<'_>, stack: Stack) {
        struct Pop<'d>(Driver<'d>, Stack, usize);

        impl Drop for Pop<'_> {
            fn drop(&mut self) {
                let Self(driver, stack, size) = *self;
                // SAFETY: only links lie on the frame once `expect_top` has passed.
                unsafe {
                    driver.expect_top(stack.top);
                    Pushed { driver, stack }.pop(size);
                }
            }
        }

        // SAFETY: once `expect_top` has passed, nothing borrows from the frame. A coroutine may still hold a context,
        // and push with it while it is dropped, so the frame stays on the stack until afterwards.
        unsafe {
            driver.expect_top(stack.top);
            let ops = stack.top.ops();
            let _pop = Pop(driver, stack, ops.size);
            ops.drop.inspect(|drop| drop(stack.top));
        }
    }
}

impl Drop for Pushed<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: these are this guard's fields.
        unsafe { Self::unwind(self.driver, self.stack) }
    }
}
