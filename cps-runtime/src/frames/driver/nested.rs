//! A driver inside a running computation. `prompt!`, `wind!`, `catch_panic!`, `resume!` and `lend` each run their body
//! on one, and a [`Boundary`] says what else they do.
//!
//! A request that is not for a nested driver moves to the outer one. If it captures a continuation, the nested driver
//! is *crossed*: it becomes one frame on the outer stack, which holds its own stack and its boundary. Running that
//! frame starts the nested driver again.
//!
//! So all the drivers around running code are on the native stack, and a capture costs one step for each that it
//! crosses.

use super::nesting::{Description, Nesting, Role, Start, Under};
use super::request::{Capture, Manner, Passage};
use super::{Abandon, Claim, Driver, Mail, OnPanic, Ran};
use crate::frames::kinds::framed::Framed;
use crate::frames::mode::{Fits, Flag, Flags, Mode};
use crate::frames::native_stack;
use crate::frames::stack::{Frame, Owned, Place, Stack, Suspended};
use core::mem::forget;
use core::ptr::NonNull;

/// What an operator does at the edge of its nested driver.
pub trait Boundary {
    /// The operator's result, where the body gives a `T`.
    type Output<T>;

    const ROLE: Role = Role::Plain;

    /// Whether the bottom of the nested stack gets a value of the same type, whatever shifts do to the answer type.
    const KNOWS_ITS_BOTTOM: bool = true;

    /// The body is about to run inside `outer`, for the first time or after a capture.
    ///
    /// # Safety
    /// `outer` stays alive until the boundary has been detached or dropped.
    unsafe fn attach(&mut self, _outer: Driver<'_>) {}

    /// A shift of this mode is about to capture the body, which moves the boundary.
    fn detach(&self, _capture: Flags) {}

    /// Runs the body and makes the output. `None` is a request on its way out.
    fn watch<T>(nesting: &Nesting<'_>, body: impl FnOnce() -> Option<T>) -> Option<Self::Output<T>>;
}

/// The boundary of a `prompt!`.
impl Boundary for () {
    type Output<T> = T;

    #[inline(always)]
    fn watch<T>(_: &Nesting<'_>, body: impl FnOnce() -> Option<T>) -> Option<T> {
        body()
    }
}

/// The boundary of a `resume!`.
#[derive(Clone)]
pub struct Resumption;

impl Boundary for Resumption {
    type Output<T> = T;
    const KNOWS_ITS_BOTTOM: bool = false;

    #[inline(always)]
    fn watch<T>(_: &Nesting<'_>, body: impl FnOnce() -> Option<T>) -> Option<T> {
        body()
    }
}

/// The boundary of a `wind!`. The closure runs `before` if it is given `true`, and `after` if not.
#[derive(Clone)]
pub struct Wind<F>(pub F);

impl<F: FnMut(bool)> Boundary for Wind<F> {
    type Output<T> = T;
    // SAFETY: `Role::Watches` promises that the pointer is to this boundary, and that nothing else is using it.
    const ROLE: Role = Role::Watches(|this, is_entering| unsafe { this.cast::<Self>().as_mut() }.0(is_entering));

    #[inline(always)]
    fn watch<T>(_: &Nesting<'_>, body: impl FnOnce() -> Option<T>) -> Option<T> {
        body()
    }
}

/// The boundary of a `catch_panic!`.
#[cfg(feature = "std")]
#[derive(Clone)]
pub struct Catch;

#[cfg(feature = "std")]
impl Boundary for Catch {
    type Output<T> = std::thread::Result<T>;
    const ROLE: Role = Role::Watches(|_, _| {});

    fn watch<T>(nesting: &Nesting<'_>, body: impl FnOnce() -> Option<T>) -> Option<Self::Output<T>> {
        match std::panic::catch_unwind(core::panic::AssertUnwindSafe(body)) {
            Ok(value) => value.map(Ok),
            // The panic of a handler that runs in place comes from outside the body, and is not caught. Nor is one
            // after a shift has changed the answer type: the code after the catch would give the old type.
            Err(panic) if nesting.is_inside.get() && nesting.nearest.prompt().epoch() == nesting.start.epoch => {
                Some(Err(panic))
            }
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }
}

/// How a nested driver starts.
pub enum Entry<'a, 'd, T> {
    /// It calls this on its empty stack. The result is `None` if a shift has left a request.
    ///
    /// `dyn` keeps the functions of this module out of the chain of instantiations that leads to the user's code. See
    /// [`combinator_copies`](crate::frames::combinator_copies).
    Call(&'a mut dyn FnMut(Driver<'_>) -> Option<T>),
    /// It takes over the value in the outer driver's mailbox, for its top frame. With `None` that value belongs to a
    /// [returning](Passage::Returns) request, which comes in with it.
    Deliver(&'a mut Option<Undelivered<'d>>),
}

/// Owns a value in a driver's mailbox until a nested driver takes it over.
pub struct Undelivered<'d>(Driver<'d>, &'static Mail);

impl<'d> Undelivered<'d> {
    /// # Safety
    /// The caller runs the driver, and nothing else uses its mailbox while the result is alive.
    #[inline]
    pub unsafe fn post<T>(driver: Driver<'d>, value: T) -> Self {
        // SAFETY: the mailbox is free.
        unsafe { driver.post(value) };
        Self(driver, const { &Mail::of::<T>() })
    }
}

impl Drop for Undelivered<'_> {
    fn drop(&mut self) {
        // SAFETY: the value is still in the mailbox, as this is forgotten when it is taken over.
        unsafe { (self.1.drop)(self.0) }
    }
}

/// Runs `frames` on a driver inside `outer`, for an operator written at `at`. `None` means that `outer` has a request.
///
/// # Safety
/// The caller gives up the context of `outer`, whose mode allows `N`. The frames and the boundary outlive its `'s`. The
/// bottom of the frames gets a `T`, which is also their answer type unless their prompt is `THROUGH`. `entry` gives the
/// top what it expects.
pub unsafe fn nest<N: Mode, W: Boundary + Fits<N>, T>(
    outer: Driver<'_>,
    mut boundary: W,
    frames: Suspended,
    at: Place,
    entry: Entry<'_, '_, T>,
) -> Option<W::Output<T>> {
    let start = Start { at, epoch: outer.nearest().prompt().epoch() };
    // SAFETY: `run` asks what this function does, and `push` gets what that has captured.
    unsafe {
        let output = match native_stack::with_room(|| run::<N, W, T>(outer, &mut boundary, frames, start, entry)) {
            Exit::Finished(output) => output,
            Exit::Dropped => return None,
            Exit::Captured(body) => {
                Crossed { body, boundary }.push::<N, T>(outer);
                return None;
            }
        };
        // If this panicked during the return, the output would leak.
        drop(boundary);
        Some(output)
    }
}

/// How a nested driver ended. Unless it has finished, the outer driver now has its request.
enum Exit<Output> {
    Finished(Output),
    Dropped,
    Captured(CapturedBody),
}

/// Makes a nested driver, and runs it to its end.
///
/// The boundary is only borrowed, so that it outlives the frames, which may borrow from it, even if this panics.
///
/// # Safety
/// As for [`nest`]. `start` has the epoch in which the code after the operator gives the right answer type.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn run<N: Mode, W: Boundary, T>(
    outer: Driver<'_>,
    boundary: &mut W,
    frames: Suspended,
    start: Start,
    entry: Entry<'_, '_, T>,
) -> Exit<W::Output<T>> {
    /// Leaves the body on every way out, also that of a panic.
    struct Inside<'a, 'd>(Option<&'a Nesting<'d>>);

    impl Drop for Inside<'_, '_> {
        #[inline]
        fn drop(&mut self) {
            self.0.inspect(|nesting| nesting.turn(false));
        }
    }

    // SAFETY: the caller runs `outer`, and `nesting` outlives the inner driver. `Out` and `Answered` say where the `T`
    // is. Anything else is a request that is leaving an idle driver. `outer` outlives the attachment, as both callers
    // drop the boundary, or push it detached, before they return.
    unsafe {
        boundary.attach(outer);
        let boundary = NonNull::from_mut(boundary);
        let description = const { &Description { role: W::ROLE, mode: Flags::of::<N>() } };
        let nesting = Nesting::new(outer, start, description, boundary.cast());
        let watches = const { matches!(W::ROLE, Role::Watches(_)) };
        let inside = Inside(watches.then_some(&nesting));
        if watches {
            // A `capture!` that is returning never really left.
            nesting.is_inside.set(matches!(entry, Entry::Deliver(None)));
            nesting.turn(true);
        }
        let (stack, prompt) = frames.into_parts();
        let exit = Driver::with::<T, _>(
            stack,
            prompt,
            Under::nested(&nesting).with_borrowing(stack.is_lent()),
            #[cfg_attr(not(debug_assertions), inline(always))]
            |inner| {
                let output = W::watch(
                    &nesting,
                    #[cfg_attr(not(debug_assertions), inline(always))]
                    || {
                        let ran = match entry {
                            Entry::Call(body) => match inner.call(|| body(inner)) {
                                Some(value) => return Some(value),
                                None => Ran::Requested,
                            },
                            Entry::Deliver(value) => deliver(value.take(), outer, inner),
                        };
                        match inner.drive(ran) {
                            Ran::Out => Some(inner.collect()),
                            Ran::Answered => Some(inner.answer::<T>().read()),
                            _ => {
                                prepare_to_leave(inner, &nesting, boundary);
                                None
                            }
                        }
                    },
                );
                match output {
                    Some(output) => Exit::Finished(output),
                    None => leave(inner, &nesting, watches).map_or(Exit::Dropped, Exit::Captured),
                }
            },
        );
        drop(inside);
        exit
    }
}

/// Moves the value of an [`Entry::Deliver`] to the inner driver.
///
/// # Safety
/// `inner` has just been made, inside `outer`. The mailbox of `outer` holds `value`, or with `None` the contents of a
/// returning request.
#[inline]
unsafe fn deliver(value: Option<Undelivered<'_>>, outer: Driver<'_>, inner: Driver<'_>) -> Ran {
    // SAFETY: the outer driver is waiting for the inner, which has no request or value yet.
    unsafe {
        match &value {
            Some(value) => outer.forward_mail(*value.1, inner),
            None => {
                outer.forward_mail(outer.request().contents, inner);
                outer.forward_request(inner);
            }
        }
    }
    forget(value);
    Ran::On
}

/// Drops the frames if the request does not want them. Otherwise checks that it may capture those of the outer driver.
///
/// This may panic, so it runs where a `catch_panic!` still sees that.
///
/// # Safety
/// `inner` is the driver of this nesting and boundary. It is idle, and has a request that is leaving.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn prepare_to_leave<W: Boundary>(inner: Driver<'_>, nesting: &Nesting<'_>, boundary: NonNull<W>) {
    // SAFETY: an idle driver's frames can be dropped. A capture was submitted with its place, and a panic here ends the
    // driver.
    unsafe {
        let abandon = Abandon::new(inner);
        match &inner.request().passage {
            Passage::Captures(Capture { mode, manner, .. }) => {
                assert!(
                    *manner != Manner::Changing || W::KNOWS_ITS_BOTTOM,
                    "the shift at {} changes the answer type, so it cannot pass the resumption at {}",
                    inner.requested_at(),
                    nesting.start.at
                );
                nesting.admit(*mode, inner.requested_at());
                boundary.as_ref().detach(*mode);
            }
            _ if inner.stack().is_lent() => {}
            _ => inner.take_stack().release(),
        }
        abandon.dismiss();
    }
}

/// Leaves the body, and gives the request to the outer driver. Returns the frames if the request captures them.
///
/// # Safety
/// As for [`prepare_to_leave`], which has been called.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn leave(inner: Driver<'_>, nesting: &Nesting<'_>, watches: bool) -> Option<CapturedBody> {
    let request = inner.request();
    let capture = if let Passage::Captures(capture) = &request.passage { Some(capture) } else { None };
    // SAFETY: the outer driver is waiting for this one. A shift that clones has only counted frames under it, so
    // without the links on top they can be shared.
    unsafe {
        if watches {
            if capture.is_some_and(|capture| capture.manner == Manner::Copying) {
                nesting.is_inside.set(false);
            }
            let abandon = Abandon::new(inner);
            nesting.turn(false);
            abandon.dismiss();
        }
        inner.forward_mail(request.contents, nesting.outer);
        inner.forward_request(nesting.outer);
        let (capture, mut stack) = (capture?, inner.stack().owned());
        if capture.mode.clones {
            stack = Stack::over(Owned::new(stack.top).without_links().into_top());
        }
        let frames = Suspended::new(stack, inner.prompt());
        Some(CapturedBody { frames, value: &capture.value, start: nesting.start })
    }
}

/// What is left of a nested driver that a capture has crossed.
struct CapturedBody {
    /// They meet the mode of the capture. If that clones, they are frozen.
    frames: Suspended,
    /// What their top expects.
    value: &'static Mail,
    start: Start,
}

/// The frame of a crossed driver. It is on top of its stack, so only the continuation that crossed it can clone or send
/// it.
struct Crossed<W> {
    /// First, so that it is dropped first: the frames may borrow from the boundary.
    body: CapturedBody,
    boundary: W,
}

impl<W: Boundary> Crossed<W> {
    /// # Safety
    /// `outer` has the request that captured the body, and its top expects the operator's output. `N` and `T` are those
    /// that `run` had.
    #[inline]
    unsafe fn push<N: Mode, T>(self, outer: Driver<'_>)
    where
        W: Fits<N>,
    {
        let ops = const { &Framed::<N::Clones, Self>::ops(Self::run::<N, T>) };
        // SAFETY: `admit` has found that `N` allows the capture, and the boundary fits `N`.
        unsafe { Framed::<N::Clones, Self>::push::<N>(outer, ops, self) }.leave();
    }

    /// # Safety
    /// As for [`Ops::run`](crate::frames::stack::Ops::run), where `push` pushed the frame with these types.
    unsafe fn run<N: Mode, T>(frame: Frame, outer: Driver<'_>) -> Ran
    where
        W: Fits<N>,
    {
        // SAFETY: only the frame's last owner moves out of it. It has others only if the capture cloned, and then the
        // body's frames are frozen. If it is lent, they outlive `outer`, and so can be lent to the inner driver in
        // turn.
        native_stack::with_room(move || unsafe {
            let this = Framed::<N::Clones, Self>::contents(frame);
            let CapturedBody { value, start, .. } = (*this).body;
            // The mailbox holds the value for the body, unless that belongs to a request.
            let is_returning = matches!(outer.request().passage, Passage::Returns);
            let mut value = (!is_returning).then(|| Undelivered(outer, value));
            let claim = outer.pop(frame, size_of::<Framed<N::Clones, Self>>(), N::Clones::SET);
            let (guard, claim) = (OnPanic::new(outer, outer.stack().top), claim);

            let output;
            {
                let is_only = matches!(claim, Claim::Only);
                let mut boundary =
                    if is_only { (&raw const (*this).boundary).read() } else { (*this).boundary.clone_if() };
                let frames = &raw const (*this).body.frames;
                let frames = match claim {
                    Claim::Only => frames.read(),
                    Claim::Lent => Suspended::new(Stack::lent((*frames).top()), (*frames).prompt()),
                    Claim::Shared(_) => Suspended::new(Stack::lent((*frames).top()).owned(), (*frames).prompt()),
                };
                drop(claim);
                output = match run::<N, W, T>(outer, &mut boundary, frames, start, Entry::Deliver(&mut value)) {
                    Exit::Finished(output) => Some(output),
                    Exit::Dropped => None,
                    Exit::Captured(body) => {
                        Self { body, boundary }.push::<N, T>(outer);
                        None
                    }
                };
            }
            guard.dismiss();
            outer.conclude(output)
        })
    }
}
