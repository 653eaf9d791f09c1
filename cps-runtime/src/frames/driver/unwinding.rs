//! Guards that drop a driver's request and frames when a panic passes through it.

use super::Driver;
use crate::frames::stack::{Frame, Owned};
use crate::frames::{DROPPED_SHIFT, abort};
use core::mem::forget;

/// When it is dropped, it drops a driver's request, which may borrow from the frames, and then the frames.
pub struct Abandon<'d>(Driver<'d>);

impl<'d> Abandon<'d> {
    /// # Safety
    /// If this is dropped, the driver is idle then, its request has not started to run, and it does not run again.
    #[inline]
    pub unsafe fn new(driver: Driver<'d>) -> Self {
        Self(driver)
    }

    #[inline]
    pub fn dismiss(self) {
        forget(self);
    }
}

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` was promised that the driver is idle and does not run again.
        unsafe {
            let _frames = Owned::new(self.0.take_stack().owned().top);
            self.0.cancel();
        }
    }
}

/// As [`Abandon`], around a call of rewritten code. It first checks that the code has popped all that it pushed.
pub struct OnPanic<'d> {
    driver: Driver<'d>,
    /// The top frame before the call.
    floor: Frame,
}

impl<'d> OnPanic<'d> {
    /// # Safety
    /// The caller runs the driver, and `floor` stays in its stack. Until this is dismissed, whatever pushes a frame
    /// must pop it if it unwinds. If this is dropped, the driver does not run again.
    #[inline]
    pub unsafe fn new(driver: Driver<'d>, floor: Frame) -> Self {
        Self { driver, floor }
    }

    #[inline]
    pub fn dismiss(self) {
        forget(self);
    }

    /// Takes the fields by value, so that the guard itself needs no memory.
    #[cold]
    fn unwind(self) {
        let Self { driver, floor } = *core::mem::ManuallyDrop::new(self);
        // SAFETY: `floor` is a frame of this stack. If none lies above it, then no native call is using the rest.
        unsafe {
            driver.expect_top(floor);
            drop(Abandon::new(driver));
        }
    }
}

impl Drop for OnPanic<'_> {
    #[inline]
    fn drop(&mut self) {
        Self { ..*self }.unwind();
    }
}

impl Driver<'_> {
    /// Ends the process if any frame lies above `floor`.
    ///
    /// Generated code hands every shift straight to the driver. Code that drops one instead leaves frames that cannot
    /// be dropped, as their borrows may have ended, and cannot be freed, as they may be pinned.
    ///
    /// # Safety
    /// `floor` is a frame of the driver's stack.
    #[cold]
    pub unsafe fn expect_top(self, floor: Frame) {
        // SAFETY: the stack keeps both frames alive, and the links under them.
        if unsafe { self.stack().top.past_links() != floor.past_links() } {
            abort(DROPPED_SHIFT);
        }
    }

    /// Makes `frame` the top again, where calls above it have left links. Ends the process if they have left a frame.
    ///
    /// # Safety
    /// The caller runs the driver. `frame` is in its stack, and has no count.
    #[cold]
    #[inline(never)]
    pub unsafe fn pop_links_above(self, frame: Frame) {
        // SAFETY: once `expect_top` has passed, only links lie on the frame.
        unsafe {
            self.expect_top(frame);
            while self.stack().top != frame {
                self.drop_top();
            }
        }
    }
}
