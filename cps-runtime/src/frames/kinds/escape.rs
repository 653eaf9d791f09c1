//! An `escape!`. While its native call waits, that catches the `abort!`. If a capture can take the call away, a
//! frame marks its place.

use crate::frames::driver::request::{Passage, Request};
use crate::frames::driver::{Driver, Ran};
use crate::frames::mode::{Flag, Mode};
use crate::frames::prompt::Prompt;
use crate::frames::stack::{Count, Frame, Kind, Ops, Place, Stack};
use core::alloc::Layout;
use core::marker::PhantomData;
use core::mem::forget;

#[repr(C)]
pub struct Marker {
    ops: &'static Ops,
    count: Count,
    escape: Prompt,
    epoch: u64,
    at: Place,
}

/// A `static`, so that its address tells markers from other frames.
static OPS: Ops = Ops { run: pass_value, drop: None, size: size_of::<Marker>(), kind: Kind::Counted };

/// # Safety
/// As for [`Ops::run`], where the frame is a marker.
unsafe fn pass_value(_: Frame, driver: Driver) -> Ran {
    // SAFETY: the marker is on top, and the frame below expects the value that stays in the mailbox.
    unsafe { driver.drop_top() };
    Ran::On
}

impl Marker {
    /// Drops frames down to the marker that the driver's `abort!` is for, and makes the request its value.
    ///
    /// # Safety
    /// The caller is the driver's request, an `abort!` to an escape.
    pub unsafe fn unwind(driver: Driver) -> Ran {
        // SAFETY: the driver is idle, and a frame with these `Ops` is a marker. The frame under the right one expects
        // the request's value, and in the same epoch it gives the driver's answer type.
        unsafe {
            while driver.stack().top != Frame::bottom() {
                let top = driver.stack().top;
                if core::ptr::eq(top.ops(), &OPS) && (*top.as_ptr::<Self>()).escape == driver.target() {
                    let Self { epoch, at, .. } = *top.as_ptr::<Self>();
                    assert!(
                        epoch == driver.nearest().prompt().epoch(),
                        "the `abort!` at {} cannot leave the `escape!` at {at}: a shift has changed the answer type",
                        driver.requested_at()
                    );
                    driver.set_request(Request::NONE);
                    return Ran::On;
                }
                driver.drop_top();
            }
        }
        Ran::Leaving
    }
}

/// The native call of an `escape!` of mode `M`. Dropping it pops its marker.
pub struct Escaping<M: Mode> {
    driver: Driver,
    pub escape: Prompt,
    /// With the marker on top.
    stack: Stack,
    is_aborted: bool,
    mode: PhantomData<M>,
}

impl<M: Mode> Escaping<M> {
    /// # Safety
    /// The caller has the driver's context, whose mode allows `M`. It gives the body's result to [`Self::finish`],
    /// unless the body panics.
    #[inline]
    pub unsafe fn start(driver: Driver, at: Place) -> Self {
        let escape = Prompt::fresh_escape();
        // SAFETY: `reserve` makes aligned room for a marker, which is whole before it becomes the top.
        unsafe {
            let mut stack = driver.stack();
            if M::Keeps::SET {
                let (count, epoch) = (Count::new(M::Sends::SET), driver.nearest().prompt().epoch());
                stack = driver.reserve(Layout::new::<Marker>());
                stack.top.as_ptr::<Marker>().write(Marker { ops: &OPS, count, escape, epoch, at });
                driver.set_top(stack.top);
            }
            Self { driver, escape, stack, is_aborted: false, mode: PhantomData }
        }
    }

    #[inline]
    fn is_target(&self) -> bool {
        // SAFETY: the driver is alive, and an `abort!` has a target.
        unsafe { matches!(self.driver.request().passage, Passage::Aborts) && self.driver.target() == self.escape }
    }

    /// # Safety
    /// `result` is the body's, and `R` is the answer type of its tag.
    #[inline]
    pub unsafe fn finish<R>(mut self, result: Option<R>) -> Option<R> {
        if result.is_some() {
            return result;
        }
        if !self.is_target() {
            forget(self);
            return None;
        }
        // SAFETY: the request is an `abort!` to this escape, so it owns an `R`.
        let value = unsafe { self.driver.accept() };
        self.is_aborted = true;
        drop(self);
        Some(value)
    }

    /// The frames that an `abort!` left were pushed by calls that have just returned, so none is shared.
    ///
    /// # Safety
    /// The caller runs the driver, and `marker` is in its stack. No native call is using the frames above that.
    unsafe fn drop_frames(driver: Driver, marker: Frame) {
        struct Rest(Driver, Frame);

        impl Drop for Rest {
            fn drop(&mut self) {
                // SAFETY: a destructor has panicked after its frame left the stack, so the marker is still there.
                unsafe { Escaping::<crate::frames::mode::Once>::drop_frames(self.0, self.1) }
            }
        }

        // SAFETY: the caller runs the driver, so it is alive.
        while unsafe { driver.stack() }.top != marker {
            let if_it_panics = Rest(driver, marker);
            // SAFETY: the top frame lies above the marker, so no native call is using it.
            unsafe { driver.drop_top() };
            forget(if_it_panics);
        }
    }
}

impl<M: Mode> Drop for Escaping<M> {
    #[inline]
    fn drop(&mut self) {
        struct Pop<M: Mode>(Driver, Stack, PhantomData<M>);

        impl<M: Mode> Drop for Pop<M> {
            #[inline]
            fn drop(&mut self) {
                if M::Keeps::SET {
                    // SAFETY: only links lie on the marker once `expect_top` has passed.
                    unsafe {
                        if self.0.stack().top != self.1.top {
                            self.0.expect_top(self.1.top);
                        }
                        self.0.set_stack(self.1.without(size_of::<Marker>()));
                    }
                }
            }
        }

        let _pop = Pop::<M>(self.driver, self.stack, PhantomData);
        // SAFETY: the body's native calls have ended. A value that a panic stopped on its way here may borrow from
        // the caller, so it goes now.
        unsafe {
            if self.is_target() {
                self.driver.cancel();
            } else if M::Keeps::SET && self.is_aborted {
                Self::drop_frames(self.driver, self.stack.top);
            }
        }
    }
}
