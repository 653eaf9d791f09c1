//! A driver inside a running computation: that of a `prompt!`, a `wind!`, a `catch_panic!` or a `resume!`.
//!
//! A request that is not for this driver moves to the one under it. If it captures, the level becomes a frame on that
//! driver's stack, and holds its own. Running that frame makes the level again. So every level around the running code
//! is on the native stack, and a capture costs one step for each level that it crosses.

use super::request::{Capture, Manner, Passage};
use crate::frames::driver::{Abandon, Driver, Ran, Under};
use crate::frames::kinds::closure::ClosureFrame;
use crate::frames::kinds::locals::Locals;
use crate::frames::mode::{Fits, Flags, Mode};
use crate::frames::native_stack;
use crate::frames::prompt::Prompt;
use crate::frames::stack::{Frame, Place, Suspended};
use core::cell::Cell;
use core::mem::forget;
use core::ptr::{self, NonNull};

/// What a level does besides running its frames.
pub trait Boundary {
    type Output<T>;
    /// Whether the bottom gets a value of the same type, whatever shifts do to the answer type.
    const KNOWS_ITS_BOTTOM: bool = true;

    /// Whether this is a [`Lender`](crate::frames::lending::lender::Lender). Code in the level keeps pointers into it, so it gets no `turn`.
    const LENDS: bool = false;

    /// The level is about to run on `outer`, for the first time or after a capture.
    ///
    /// # Safety
    /// `outer` is running, and stays so until the boundary has been detached or dropped.
    unsafe fn attach(&mut self, _outer: Driver) {}

    /// A shift of this mode is about to capture the level, which moves the boundary.
    fn detach(&self, _capture: Flags) {}

    /// The body is being entered, or left.
    fn turn(&mut self, _is_entering: bool) {}

    /// Runs the body. `None` is a request on its way out.
    fn watch<T>(level: &NestedDriver, body: impl FnOnce() -> Option<T>) -> Option<Self::Output<T>>;
}

impl Boundary for () {
    type Output<T> = T;

    #[inline]
    fn watch<T>(_: &NestedDriver, body: impl FnOnce() -> Option<T>) -> Option<T> {
        body()
    }
}

#[derive(Clone)]
pub struct Resumption;

impl Boundary for Resumption {
    type Output<T> = T;
    const KNOWS_ITS_BOTTOM: bool = false;

    #[inline]
    fn watch<T>(_: &NestedDriver, body: impl FnOnce() -> Option<T>) -> Option<T> {
        body()
    }
}

#[derive(Clone)]
pub struct Wind<F>(pub F);

impl<F: FnMut(bool)> Boundary for Wind<F> {
    type Output<T> = T;

    #[inline]
    fn turn(&mut self, is_entering: bool) {
        self.0(is_entering);
    }

    #[inline]
    fn watch<T>(_: &NestedDriver, body: impl FnOnce() -> Option<T>) -> Option<T> {
        body()
    }
}

#[cfg(feature = "std")]
#[derive(Clone)]
pub struct Catch;

#[cfg(feature = "std")]
impl Boundary for Catch {
    type Output<T> = std::thread::Result<T>;

    fn watch<T>(level: &NestedDriver, body: impl FnOnce() -> Option<T>) -> Option<Self::Output<T>> {
        match std::panic::catch_unwind(core::panic::AssertUnwindSafe(body)) {
            Ok(value) => value.map(Ok),
            // A handler that runs in place is outside. What follows the body cannot give another answer type.
            // SAFETY: `nearest` is a driver further out, which outlives the level.
            Err(panic) if level.is_inside.get() && unsafe { level.nearest.prompt() }.epoch() == level.start.epoch => {
                Some(Err(panic))
            }
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }
}

/// Where and when a level was first entered.
#[derive(Clone, Copy)]
pub struct Start {
    at: Place,
    #[cfg_attr(not(feature = "std"), expect(dead_code))]
    epoch: u64,
}

pub struct NestedDriver {
    outer: Driver,
    /// The driver at which an untagged shift in `outer` stops.
    nearest: Driver,
    start: Start,
    /// What the frames of `outer` allow.
    mode: Flags,
    is_inside: Cell<bool>,
    boundary: *mut (),
    turn: unsafe fn(*mut (), bool),
    lends: bool,
    /// The way back in, while [`Driver::enter_from`] is using it.
    inner: Cell<*const NestedDriver>,
}

impl NestedDriver {
    /// The boundary, if it is a lender.
    #[inline]
    pub(in crate::frames) fn lender(&self) -> Option<NonNull<()>> {
        NonNull::new(self.boundary).filter(|_| self.lends)
    }

    /// Panics unless the shift made `at`, of mode `needed`, may capture the frames under this level.
    #[inline]
    fn admit(&self, needed: Flags, at: Place) {
        let lacking = match self.mode {
            Flags { clones: false, .. } if needed.clones => ", multi",
            Flags { sends: false, .. } if needed.sends => ", send",
            Flags { keeps: false, .. } => "",
            _ => return,
        };
        cannot_capture(at, self.start.at, lacking)
    }

    fn turn(&self, is_entering: bool) {
        if is_entering == self.is_inside.get() {
            return;
        }
        // A body whose `before` panics has not been entered, and one whose `after` panics has been left.
        self.is_inside.set(false);
        // SAFETY: `run_level` pairs `turn` with its boundary, which outlives the level and cannot reach it to turn it
        // again.
        unsafe { (self.turn)(self.boundary, is_entering) };
        self.is_inside.set(is_entering);
    }
}

impl Drop for NestedDriver {
    fn drop(&mut self) {
        self.turn(false);
    }
}

/// # Safety
/// `boundary` points to a live `W` that nothing else is using.
unsafe fn turn<W: Boundary>(boundary: *mut (), is_entering: bool) {
    if !W::LENDS {
        // SAFETY: the pointer is to a `W`, and this is its only use.
        unsafe { (*boundary.cast::<W>()).turn(is_entering) }
    }
}

impl Driver {
    /// The driver at which an untagged shift stops.
    ///
    /// # Safety
    /// The driver is alive.
    #[inline]
    pub unsafe fn nearest(self) -> Self {
        // SAFETY: only a level's driver has the prompt `THROUGH`, and the level outlives it.
        unsafe { if self.prompt() == Prompt::THROUGH { self.under().get().unwrap_unchecked().nearest } else { self } }
    }
}

/// Runs `frames` on a level of `outer`. `first` starts it, with a value or with what the driver is to do.
///
/// # Safety
/// The caller has the context of `outer`, whose mode allows `N`. The frames and the boundary outlive its `'s`. The
/// bottom gets a `T`, which is also the answer type unless the frames' prompt is [`Prompt::THROUGH`].
#[inline]
pub unsafe fn nest<N: Mode, W: Boundary + Fits<N>, T>(
    outer: Driver,
    frames: Suspended,
    boundary: W,
    at: Place,
    first: &mut dyn FnMut(Driver) -> Result<T, Ran>,
) -> Option<W::Output<T>> {
    // SAFETY: the caller runs `outer`, and `run_level` asks what this function does.
    unsafe {
        run_level::<N, W, T>(outer, frames, boundary, Start { at, epoch: outer.nearest().prompt().epoch() }, first)
    }
}

/// # Safety
/// As for [`nest`]. `start` has the epoch in which the code after the level gives the right answer type.
unsafe fn run_level<N: Mode, W: Boundary + Fits<N>, T>(
    outer: Driver,
    frames: Suspended,
    mut boundary: W,
    start: Start,
    first: &mut dyn FnMut(Driver) -> Result<T, Ran>,
) -> Option<W::Output<T>> {
    // SAFETY: the caller runs `outer`, and `level` outlives the inner driver. `Out` and `Answered` say where the `T`
    // is. A frame is pushed only for a capture, which `N` has been found to allow.
    native_stack::with_room(move || unsafe {
        boundary.attach(outer);
        let level = NestedDriver {
            outer,
            nearest: outer.nearest(),
            start,
            mode: Flags::of::<N>(),
            is_inside: Cell::new(matches!(outer.request().passage, Passage::Returns)),
            boundary: (&raw mut boundary).cast(),
            turn: turn::<W>,
            lends: W::LENDS,
            inner: Cell::new(ptr::null()),
        };
        level.turn(true);
        let (stack, prompt) = frames.into_parts();
        let outcome = Driver::with::<T, _>(stack, prompt, Under::level(&level), |inner| {
            let output = W::watch(&level, || match first(inner).map_err(|ran| inner.drive(ran)) {
                Ok(value) => Some(value),
                Err(Ran::Out) => Some(inner.collect()),
                Err(Ran::Answered) => Some(inner.answer::<T>().read()),
                Err(_) => {
                    prepare_to_leave::<W>(inner, &level);
                    None
                }
            });
            output.ok_or_else(|| pass_out(inner, &level))
        });
        drop(level);
        let crossed = match outcome {
            Ok(output) => {
                // If this panicked during the return, the output would leak.
                drop(boundary);
                return Some(output);
            }
            Err(crossed) => crossed?,
        };
        let ops = const { &ClosureFrame::<N, Crossed, W>::ops(run_crossed::<N, W, T>) };
        ClosureFrame::<N, _, _>::push(outer, ops, crossed, boundary).leave();
        None
    })
}

/// Drops the frames that a request does not want, or checks that those under the level can be captured.
///
/// # Safety
/// `inner` is the level's driver. It is idle, and has a request that is leaving.
#[inline]
unsafe fn prepare_to_leave<W: Boundary>(inner: Driver, level: &NestedDriver) {
    // SAFETY: an idle driver's frames can be dropped. A capture was submitted with its place, and a panic here ends the
    // level.
    unsafe {
        let abandon = Abandon::new(inner);
        match inner.request().passage {
            Passage::Captures(Capture { mode, manner, .. }) => {
                assert!(
                    manner != Manner::Changing || W::KNOWS_ITS_BOTTOM,
                    "the shift at {} changes the answer type, so it cannot pass the resumption at {}",
                    inner.requested_at(),
                    level.start.at
                );
                level.admit(mode, inner.requested_at());
                (*level.boundary.cast::<W>()).detach(mode);
            }
            _ => inner.drop_frames(),
        }
        forget(abandon);
    }
}

/// Leaves a level, and gives its request to the driver under it.
///
/// # Safety
/// As for [`prepare_to_leave`], which has been called.
unsafe fn pass_out(inner: Driver, level: &NestedDriver) -> Option<Crossed> {
    // SAFETY: the outer driver is waiting for this one. A shift that clones has only counted frames under it, so they
    // can be frozen.
    unsafe {
        let capture = if let Passage::Captures(capture) = inner.request().passage { Some(capture) } else { None };
        if capture.is_some_and(|capture| capture.manner == Manner::Copying) {
            level.is_inside.set(false);
        }
        let abandon = Abandon::new(inner);
        level.turn(false);
        forget(abandon);
        inner.pass_to(level.outer);
        let (capture, stack) = (capture?, inner.take_stack());
        let frames = Suspended::new(if capture.mode.clones { stack.frozen() } else { stack }, inner.prompt());
        Some(Crossed { frames, drop_value: capture.drop_value, start: level.start })
    }
}

/// A level that has been captured. Its frame is on top, so only that capture's continuation can clone or send it.
struct Crossed {
    frames: Suspended,
    drop_value: unsafe fn(Driver),
    start: Start,
}

// SAFETY: the frames meet the capture's mode. If that clones, they are frozen.
unsafe impl<M> Locals<M> for Crossed {
    fn clone_locals(&self) -> Self {
        // SAFETY: only a capture that clones can share this frame, and `pass_out` has frozen the frames for such a one.
        Self { frames: unsafe { self.frames.share() }, ..*self }
    }

    fn drop_in_order(self) {}
}

/// # Safety
/// As for [`Ops::run`](crate::frames::stack::Ops::run), where `run_level` pushed the frame with these types.
unsafe fn run_crossed<N: Mode, W: Boundary + Fits<N>, T>(frame: Frame, outer: Driver) -> Ran {
    /// The value for the innermost frame, until it has been passed in.
    struct Undelivered(Driver, unsafe fn(Driver));

    impl Drop for Undelivered {
        fn drop(&mut self) {
            // SAFETY: the value is still in the mailbox, as this is forgotten when it is passed in.
            unsafe { self.1(self.0) }
        }
    }

    // SAFETY: `run_level` pushed this frame, for a caller that expects the level's output.
    unsafe {
        let drop_value = ClosureFrame::<N, Crossed, W>::peek(frame).drop_value;
        // A request that is returning owns the value itself.
        let is_returning = matches!(outer.request().passage, Passage::Returns);
        let mut value = (!is_returning).then(|| Undelivered(outer, drop_value));
        let (guard, crossed, boundary, ()) = ClosureFrame::<N, Crossed, W>::resume(frame, outer);
        let result = run_level::<N, W, T>(outer, crossed.frames, boundary, crossed.start, &mut |inner| {
            forget(value.take());
            outer.pass_to(inner);
            Err(Ran::On)
        });
        guard.dismiss();
        outer.conclude(result)
    }
}

/// The levels from a driver's own outward, up to the first driver whose prompt `is_last`.
///
/// # Safety
/// The driver that `under` came from stays alive for `'a`.
unsafe fn levels<'a>(under: Under, is_last: impl Fn(Prompt) -> bool) -> impl Iterator<Item = &'a NestedDriver> {
    // SAFETY: each level outlives the drivers inside it.
    unsafe {
        core::iter::successors(under.get().ok(), move |inner| {
            inner.outer.under().get().ok().filter(|_| !is_last(inner.outer.prompt()))
        })
    }
}

impl Driver {
    /// The levels around the running code, innermost first, as far as plain code.
    ///
    /// # Safety
    /// The driver is running, and stays so while this is used.
    #[inline]
    pub(in crate::frames) unsafe fn levels<'a>(self) -> impl Iterator<Item = &'a NestedDriver> {
        // SAFETY: this function has the same contract.
        unsafe { levels(self.under(), |_| false) }
    }
}

/// Where a shift stops.
#[derive(Clone, Copy)]
pub struct Destination(pub Option<Prompt>);

impl Destination {
    pub const NEAREST: Self = Self(None);

    #[inline]
    pub fn is(self, prompt: Prompt) -> bool {
        self.0.map_or(prompt != Prompt::THROUGH, |target| prompt == target)
    }
}

// These take the level out of the driver before any call, so that the optimiser can keep the driver in registers.
impl Driver {
    /// Panics unless a shift made `at` can reach the prompt `target`.
    ///
    /// # Safety
    /// The driver is alive.
    #[inline]
    pub unsafe fn find(self, target: Prompt, at: Place) {
        /// # Safety
        /// The driver that `under` came from is alive.
        #[inline(never)]
        unsafe fn search(mut under: Under, target: Prompt, at: Place) {
            assert!(!target.is_escape(), "the shift at {at} has the tag of an `escape!`, which only `abort!` can use");
            loop {
                // SAFETY: each level outlives the drivers inside it, so the whole chain is alive.
                unsafe {
                    match under.get() {
                        Err(boundary) => out_of_reach(at, boundary),
                        Ok(level) if level.outer.prompt() == target => return,
                        Ok(level) => under = level.outer.under(),
                    }
                }
            }
        }

        // SAFETY: the driver is alive, and `under` is its own.
        unsafe {
            if self.prompt() != target {
                search(self.under(), target, at);
            }
        }
    }

    /// Panics unless every level up to `destination` lets a shift made `at`, of this mode, capture through it.
    ///
    /// # Safety
    /// The driver is alive.
    #[inline]
    pub(in crate::frames) unsafe fn admit(self, destination: Destination, mode: Flags, at: Place) {
        // SAFETY: the driver is alive, and so are the levels around it.
        unsafe {
            if !destination.is(self.prompt()) {
                levels(self.under(), |prompt| destination.is(prompt)).for_each(|level| level.admit(mode, at));
            }
        }
    }

    /// Leaves the levels up to a prompt, for a handler that runs in place.
    ///
    /// # Safety
    /// The driver is alive, and none of its levels is running its `before` or `after`.
    #[inline]
    pub unsafe fn leave_to(self, destination: Destination) {
        /// # Safety
        /// As for [`Driver::leave_to`], on the driver that `under` came from.
        #[cold]
        unsafe fn leave(under: Under, destination: Destination) {
            // SAFETY: that driver is alive throughout the loop.
            unsafe { levels(under, |prompt| destination.is(prompt)) }.for_each(|level| level.turn(false));
        }

        // SAFETY: the driver is alive, and `under` is its own.
        unsafe {
            if !destination.is(self.prompt()) {
                leave(self.under(), destination);
            }
        }
    }

    /// Undoes [`Self::leave_to`], outermost first.
    ///
    /// # Safety
    /// As for [`Self::leave_to`].
    #[inline]
    pub unsafe fn enter_from(self, destination: Destination) {
        /// # Safety
        /// As for [`Driver::leave_to`], on the driver that `under` came from.
        #[cold]
        unsafe fn enter(under: Under, destination: Destination) {
            // SAFETY: that driver keeps its levels alive, and each `inner` has just been set to one of them or to null.
            unsafe {
                let outermost = levels(under, |prompt| destination.is(prompt)).fold(ptr::null(), |inner, level| {
                    level.inner.set(inner);
                    level
                });
                core::iter::successors(outermost.as_ref(), |level| level.inner.get().as_ref())
                    .for_each(|level| level.turn(true));
            }
        }

        // SAFETY: the driver is alive, and `under` is its own.
        unsafe {
            if !destination.is(self.prompt()) {
                enter(self.under(), destination);
            }
        }
    }
}

#[cold]
pub fn out_of_reach(shift: Place, boundary: Place) -> ! {
    panic!(
        "the shift at {shift} cannot reach its prompt: no tag crosses the `reset!` or plain `resume` at {boundary}\n\
         help: resume with `resume!(k, value)`, inside the prompt"
    )
}

#[cold]
fn cannot_capture(shift: Place, level: Place, flag: &str) -> ! {
    panic!(
        "the shift at {shift} cannot capture the code around {level}, which was not rewritten for such a continuation\n\
         help: put that code in a function with `#[cps(Answer{flag})]`"
    )
}
