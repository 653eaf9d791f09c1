//! `escape!` and `abort!`.
//!
//! An `escape!` has no driver of its own. Its body runs on the caller's stack, and when the native calls return from an
//! `abort!`, the `escape!` sees that the request is for it and takes the value. That needs no memory at all.
//!
//! But once the body has been captured and resumed, the native call of the `escape!` is gone. So where that can happen,
//! it pushes a *marker* frame, and an `abort!` that reaches the driver drops frames until it finds that.

use super::framed::{Framed, Pushed};
use crate::frames::context::{Cx, Step};
use crate::frames::driver::nesting::out_of_reach;
use crate::frames::driver::request::{Passage, Request};
use crate::frames::driver::{Abandon, Driver, Ran};
use crate::frames::mode::{Escape, Flag, Mode, Yes};
use crate::frames::prompt::{Prompt, Target};
use crate::frames::stack::{Frame, Ops, Place};
use crate::support::checks::Never;
use core::mem::{forget, needs_drop};
use core::panic::Location;

/// `abort!(target, value)`: leaves a prompt or an escape with `value`.
#[inline]
#[track_caller]
pub fn abort<'k, 's, B, R>(
    target: impl Target<Answer = R>,
    value: R,
    cx: Cx<'k, 's, '_, B, B, Escape>,
) -> Step<'k, 's, Never> {
    /// # Safety
    /// As for [`Request::run`]. The request came from `abort`, and owns an `R`.
    unsafe fn run<R>(driver: Driver<'_>) -> Ran {
        // SAFETY: the request has a target, and a driver with that prompt has the tag's answer type.
        unsafe {
            if driver.target().is_escape() {
                return Marker::find(driver);
            }
            if driver.prompt() != driver.target() {
                return Ran::Leaving;
            }
            let answer = driver.accept::<R>();
            if !driver.stack().is_lent() {
                driver.take_stack().release();
            }
            driver.answer::<R>().write(answer);
        }
        Ran::Answered
    }

    let (target, at) = (target.prompt(), Location::caller());
    if !target.is_escape() {
        cx.driver.find(target, at);
    } else if needs_drop::<R>() && target.is_marked() {
        // A lending generator's item can carry the tag out of a body that is suspended.
        // SAFETY: the context shows that this code runs the driver.
        unsafe { Marker::expect(cx.driver, target, at) };
    } else if needs_drop::<R>() {
        let mut driver = cx.driver;
        while !driver.has_unmarked(target) {
            driver = driver.nesting().unwrap_or_else(|boundary| out_of_reach(at, boundary)).outer;
        }
    }
    // SAFETY: the context is consumed. The value outlives the frames above its target. If it has a destructor, the target is
    // in reach, so even a dropped step is cancelled before that has gone. If not, only the target reads it as an `R`.
    unsafe {
        cx.driver.submit(const { &Request::owning::<R>(run::<R>, Passage::Aborts) }, value, Some(target), Some(at))
    };
    Step::new(None)
}

#[derive(Clone, Copy)]
struct Marker {
    escape: Prompt,
    /// The epoch in which the frames below give the driver's answer type.
    epoch: u64,
    at: Place,
}

type MarkerFrame = Framed<Yes, Marker>;

/// A `static`, so that its address tells markers from other frames.
static MARKER_OPS: Ops = MarkerFrame::ops(|_, driver| {
    // SAFETY: the marker is on top, and the frame below expects the value that stays in the mailbox.
    unsafe { driver.drop_top() };
    Ran::On
});

impl Marker {
    /// The marker in `frame`, if it is this escape's.
    ///
    /// # Safety
    /// The frame is alive.
    #[inline]
    unsafe fn of(frame: Frame, escape: Prompt) -> Option<Self> {
        // SAFETY: a frame with these `Ops` is a marker.
        let marker = unsafe { core::ptr::eq(frame.ops(), &MARKER_OPS).then(|| *MarkerFrame::contents(frame)) };
        marker.filter(|it| it.escape == escape)
    }

    /// Panics unless an `abort!` that is made `at` can reach this escape's marker.
    ///
    /// # Safety
    /// The caller runs the driver.
    unsafe fn expect(mut driver: Driver<'_>, escape: Prompt, at: Place) {
        let mut frame = driver.stack().top;
        // SAFETY: the drivers around running code keep their stacks alive and as they are, and a frame's `Ops` have its size.
        unsafe {
            loop {
                frame = frame.past_links();
                if frame == Frame::bottom() {
                    driver = driver.nesting().unwrap_or_else(|boundary| out_of_reach(at, boundary)).outer;
                    frame = driver.stack().top;
                } else if Self::of(frame, escape).is_some() {
                    return;
                } else {
                    frame = frame.below(frame.ops().size);
                }
            }
        }
    }

    /// Drops frames down to the marker that the driver's `abort!` is for, and makes the request's value the marker's.
    ///
    /// # Safety
    /// The caller is the driver's request, an `abort!` to an escape.
    unsafe fn find(driver: Driver<'_>) -> Ran {
        // SAFETY: the driver is idle, and keeps its top alive. The frame under the right marker expects the request's
        // value, and in the same epoch it gives the driver's answer type.
        unsafe {
            let abandon = Abandon::new(driver);
            let ran = loop {
                let top = driver.stack().top;
                if top == Frame::bottom() {
                    break Ran::Leaving;
                }
                if let Some(Self { epoch, at, .. }) = Self::of(top, driver.target()) {
                    assert!(
                        epoch == driver.nearest().prompt().epoch(),
                        "the `abort!` at {} cannot leave the `escape!` at {at}: a shift has changed the answer type",
                        driver.requested_at()
                    );
                    driver.set_request(Request::NONE);
                    break Ran::On;
                }
                driver.drop_top();
            };
            abandon.dismiss();
            ran
        }
    }
}

/// The native call of an `escape!`, while its body runs.
pub(in crate::frames) struct Escaping<'d> {
    /// First, so that a panic drops the value of an `abort!` before it pops the marker.
    target: AbortTarget<'d>,
    marker: Option<Pushed<'d>>,
}

/// If a panic stops an `abort!` on its way here, this drops the value, which may borrow from the escape's caller.
struct AbortTarget<'d> {
    driver: Driver<'d>,
    escape: Prompt,
}

impl AbortTarget<'_> {
    #[inline]
    fn is_requested(&self) -> bool {
        // SAFETY: an `abort!` has a target.
        matches!(self.driver.request().passage, Passage::Aborts) && unsafe { self.driver.target() } == self.escape
    }
}

impl Drop for AbortTarget<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.is_requested() {
            // SAFETY: the body's native calls have ended, and the request has not reached the driver.
            unsafe { self.driver.cancel() }
        }
    }
}

impl<'d> Escaping<'d> {
    /// # Safety
    /// The caller gives up the driver's context, whose mode allows `M`. It gives the body's result to [`Self::finish`],
    /// unless the body panics.
    #[inline]
    pub unsafe fn start<M: Mode>(driver: Driver<'d>, at: Place) -> Self {
        let escape = Prompt::fresh_escape(M::Keeps::SET);
        let marker = M::Keeps::SET.then(|| {
            let marker = Marker { escape, epoch: driver.nearest().prompt().epoch(), at };
            // SAFETY: a marker is counted and borrows nothing, so it meets every mode.
            unsafe { MarkerFrame::push::<M>(driver, &MARKER_OPS, marker) }
        });
        Self { target: AbortTarget { driver, escape }, marker }
    }

    /// Runs the body, which is given the number for the escape's tag.
    ///
    /// # Safety
    /// The caller still runs the driver. `R` is the answer type of the tag, and the body has the mode that [`Self::start`] was given.
    #[inline(always)]
    pub unsafe fn run<R>(&self, body: impl FnOnce(Prompt) -> Option<R>) -> Option<R> {
        let AbortTarget { driver, escape } = self.target;
        if self.marker.is_some() || !needs_drop::<R>() {
            return body(escape);
        }
        // SAFETY: the escape runs the driver, and would have a marker if its body could be captured.
        unsafe { driver.with_unmarked(escape, || body(escape)) }
    }

    /// The body's value, or that of an `abort!` to this escape. `None` is any other request, on its way out.
    ///
    /// # Safety
    /// `result` is the body's, and `R` is the answer type of its tag.
    #[inline]
    pub unsafe fn finish<R>(self, result: Option<R>) -> Option<R> {
        let (driver, is_aborted) = (self.target.driver, result.is_none());
        if is_aborted && !self.target.is_requested() {
            forget(self);
            return None;
        }
        let Self { target, marker } = self;
        forget(target);
        // SAFETY: an `abort!` to this escape owns an `R`. Its native calls have returned, so the frames that they left
        // can be dropped. Then, as after a value, only links lie on the marker.
        unsafe {
            let value = result.unwrap_or_else(|| driver.accept());
            if let Some(marker) = marker {
                if is_aborted {
                    drop_frames_above(marker.frame(), driver);
                }
                marker.pop(size_of::<MarkerFrame>());
            }
            Some(value)
        }
    }
}

/// # Safety
/// The caller runs the driver, and `marker` is in its stack. No native call is using the frames above that.
unsafe fn drop_frames_above(marker: Frame, driver: Driver<'_>) {
    struct Rest<'d>(Frame, Driver<'d>);

    impl Drop for Rest<'_> {
        fn drop(&mut self) {
            // SAFETY: a destructor has panicked after its frame left the stack, so the marker is still there.
            unsafe { drop_frames_above(self.0, self.1) }
        }
    }

    while driver.stack().top != marker {
        let if_it_panics = Rest(marker, driver);
        // SAFETY: the top frame lies above the marker, so no native call is using it.
        unsafe { driver.drop_top() };
        forget(if_it_panics);
    }
}
