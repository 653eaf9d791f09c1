//! The context of a *segment*: a stretch of multi-shot code from one call that may capture to the next.
//!
//! Each call that may capture ends a closure, since the code after it has to go in a frame. A call that can only
//! abandon the computation, such as `fail()`, needs no frame, so a segment makes it as a plain call:
//!
//! ```text
//! match fail(cx.brief()).returned(&mut cx) { Some(value) => value, None => return cx.left() }
//! ```

use crate::frames::context::{Cx, Here, Running, Step};
use crate::frames::driver::Driver;
use crate::frames::mode::{Escape, Flag, Mode};
use crate::frames::native_stack;

/// A [`Cx`] with two more powers. It can be lent to calls that capture nothing, which therefore need no closure; and it
/// can be `Send`, which a parked coroutine that holds it has to be.
pub struct Segment<'k, 's, 'e, B: 'e, C: 'e, M: Mode> {
    cx: Cx<'k, 's, 'e, B, C, M>,
    state: State,
    thread: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// A call has the context, and its step has not come back.
    Lent,
    /// That step came back without a value.
    Shifted,
}

// SAFETY: every use goes through `check`, which admits only the thread that made it.
#[cfg(feature = "std")]
unsafe impl<B, C, M: Mode<Sends = crate::frames::mode::Yes>> Send for Segment<'_, '_, '_, B, C, M> {}

impl<'k, 's, 'e, B, C, M: Mode> Cx<'k, 's, 'e, B, C, M> {
    /// # Safety
    /// The brand is fresh, so that no other segment, and no task, can have a step or a context of this one.
    #[inline]
    pub(in crate::frames) unsafe fn segment(self) -> Segment<'k, 's, 'e, B, C, M> {
        Segment { cx: self, state: State::Running, thread: thread::<M>() }
    }
}

#[inline]
fn thread<M: Mode>() -> usize {
    if cfg!(feature = "std") && M::Sends::SET { native_stack::thread() } else { 0 }
}

impl<'k, 's, 'e, B, C, M: Mode> Segment<'k, 's, 'e, B, C, M> {
    #[inline]
    fn check(&self, state: State) {
        assert!(self.state == state && self.thread == thread::<M>(), "a shifting call was made out of turn");
    }

    /// The context, for a call that may capture or for the segment's result.
    #[inline]
    pub fn here(self) -> Cx<'k, 's, 'e, B, C, M> {
        self.check(State::Running);
        self.cx
    }
}

impl<'k, 's, 'e, B, M: Mode> Segment<'k, 's, 'e, B, B, M> {
    /// The context for a call that captures nothing. [`Step::returned`] takes it back.
    #[inline]
    pub fn brief(&mut self) -> Cx<'k, 's, 'e, B, B, Escape> {
        self.check(State::Running);
        self.state = State::Lent;
        // SAFETY: this segment gives no other context until the call has returned a value.
        unsafe { Cx::new(self.cx.driver) }
    }

    /// The segment's step, when such a call has shifted. It pushed no frame, so nothing borrows the locals.
    #[inline]
    pub fn left<A>(self) -> Step<'k, 's, A> {
        self.check(State::Shifted);
        Step::new(None)
    }
}

impl<'k, A> Step<'k, '_, A> {
    /// The value of a call that had [`Segment::brief`], unless it shifted.
    #[inline]
    pub fn returned<B, M: Mode>(self, segment: &mut Segment<'k, '_, '_, B, B, M>) -> Option<A> {
        segment.state = if self.value.is_some() { State::Running } else { State::Shifted };
        self.value
    }
}

// SAFETY: it has the context, and is on the thread that runs it.
unsafe impl<B, C, M: Mode> Running for Segment<'_, '_, '_, B, C, M> {
    #[inline]
    fn driver(&self) -> Driver<'_> {
        self.check(State::Running);
        self.cx.driver
    }
}

impl<B, C, M: Mode> Here for Segment<'_, '_, '_, B, C, M> {
    type Mode = M;
}
