//! A safe way to shift. The operators in [`crate::operators`] are written on these two types.
//!
//! 1. A context is given up for a [`PendingShift`], which says what prompt the shift is for, and carries that prompt's
//!    types.
//! 2. [`PendingShift::capture`] submits a closure. When the native calls have returned and the request has come to that
//!    prompt, the closure gets the continuation and a [`Reached`].
//! 3. The `Reached` says what the prompt's driver does next.
//!
//! ```text
//! cx.shift_to_nearest().capture(move |k, prompt| prompt.answer(handler(k)))      // shift!
//! ```

use super::context::{Cx, Invariant, Step};
use super::continuation::{Continuation, Frames};
use super::driver::nesting::Destination;
use super::driver::request::{Manner, Passage, Request};
use super::driver::{Driver, Ran};
use super::mode::{Flag, Mode, SendMulti};
use super::prompt::{Outside, Prompt, Tag};
use super::stack::{Origin, Place};
use core::marker::PhantomData;
use core::panic::Location;

/// How a shift finds its prompt, and what it does to it.
pub trait Way {
    const IS_TAGGED: bool = false;
    const CHANGES_ANSWER: bool = false;

    /// The prompt that the continuation's frames will run under.
    #[inline]
    fn prompt_for_frames(reached: Prompt) -> Prompt {
        reached
    }
}

/// To the nearest prompt.
pub struct Nearest;

impl Way for Nearest {}

/// To the nearest prompt, whose answer type may differ from the continuation's.
pub struct Changing;

impl Way for Changing {
    const CHANGES_ANSWER: bool = true;

    /// The old prompt stands for the old answer type, so no tag may lead to the end of these frames.
    #[inline]
    fn prompt_for_frames(_: Prompt) -> Prompt {
        Prompt::fresh_changed()
    }
}

/// To a tag's prompt. With `IS_OPEN` the continuation does not include that prompt, as for `control!`.
pub struct Tagged<const IS_OPEN: bool>;

impl<const IS_OPEN: bool> Way for Tagged<IS_OPEN> {
    const IS_TAGGED: bool = true;

    #[inline]
    fn prompt_for_frames(reached: Prompt) -> Prompt {
        if IS_OPEN { reached.opened() } else { reached }
    }
}

/// A context that has been given up for a shift. `'k`, `'s` and `M` are the context's.
///
/// Invariants:
/// - The holder runs the driver, and the destination is in reach.
/// - The frames up to the destination give a `B`, and its driver's answer type is `C`. These are one type unless `W` is
///   [`Changing`].
/// - Those frames borrow only from each other and for `'a`.
/// - What outlives `'p` outlives that driver, so a request can take it there.
pub(crate) struct PendingShift<'k, 's, 'p, 'a, B, C, M, W> {
    pub(super) driver: Driver<'k>,
    pub(super) destination: Destination,
    pub(super) at: Place,
    lifetimes: Invariant<(&'k (), &'s (), &'p (), &'a ())>,
    types: Invariant<(B, C, M, W)>,
}

impl<'k, 's, 'e, B, C, M> Cx<'k, 's, 'e, B, C, M> {
    /// # Safety
    /// The invariants of [`PendingShift`] hold for the result.
    #[inline]
    #[track_caller]
    pub(super) unsafe fn pending<'p, 'a, B2, C2, W>(
        self,
        target: Option<Prompt>,
    ) -> PendingShift<'k, 's, 'p, 'a, B2, C2, M, W> {
        let (destination, at) = (Destination(target), Location::caller());
        PendingShift { driver: self.driver, destination, at, lifetimes: PhantomData, types: PhantomData }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn shift_to_nearest_changing(self) -> PendingShift<'k, 's, 'e, 'e, B, C, M, Changing> {
        // SAFETY: a context's types are those of the nearest prompt, and `Changing` allows them to differ.
        unsafe { self.pending(None) }
    }
}

impl<'k, 's, 'e, B, M> Cx<'k, 's, 'e, B, B, M> {
    #[inline]
    #[track_caller]
    pub(crate) fn shift_to_nearest(self) -> PendingShift<'k, 's, 'e, 'e, B, B, M, Nearest> {
        // SAFETY: a context's types are those of the nearest prompt.
        unsafe { self.pending(None) }
    }

    /// Panics if the tag's prompt is out of reach.
    #[inline]
    #[track_caller]
    pub(crate) fn shift_to_tag<'p, 'a: 'p, const IS_OPEN: bool, R>(
        self,
        tag: Tag<'p, R, Outside<'a>>,
    ) -> PendingShift<'k, 's, 'p, 'a, R, R, M, Tagged<IS_OPEN>> {
        self.driver.find(tag.prompt, Location::caller());
        // SAFETY: the prompt is in reach, and a tag has the types of its prompt.
        unsafe { self.pending(Some(tag.prompt)) }
    }
}

/// Whether the driver is the one that its request is for.
///
/// # Safety
/// The request was submitted for a shift that goes the way `W`.
#[inline(always)]
pub(super) unsafe fn has_arrived<W: Way>(driver: Driver<'_>) -> bool {
    // SAFETY: a tagged shift submits its target.
    Destination(if W::IS_TAGGED { Some(unsafe { driver.target() }) } else { None }).is(driver.prompt())
}

impl<'k, 's, 'p, 'a, B, C, M: Mode, W: Way> PendingShift<'k, 's, 'p, 'a, B, C, M, W> {
    /// Captures the frames up to the prompt as a `K`, and gives that to `handler`.
    ///
    /// The handler, and the value that it resumes with, outlive `'p`, as dropping the `K` frees all that is younger.
    #[inline]
    pub(crate) fn capture<K, H>(self, handler: H) -> Step<'k, 's, K::Value>
    where
        K: Continuation<'a, Value: 'p, Answer = B, Mode = M>,
        H: for<'d> FnOnce(K, Reached<'d, 'p, C>) -> Next<'d> + 'p,
    {
        let request = const {
            let manner = if W::CHANGES_ANSWER { Manner::Changing } else { Manner::Plain };
            &Request::owning::<H>(run::<K, C, H, W>, Passage::of::<M, K::Value>(manner))
        };
        // Only the drivers on the way, and a debug build's continuation, ask where the shift was written.
        let at = (cfg!(debug_assertions) || !self.destination.is(self.driver.prompt())).then_some(self.at);
        // SAFETY: the context has been given up. The handler outlives this driver's prompt, or one that has been found further
        // out, and so the frames on the way.
        unsafe { self.driver.submit(request, handler, self.destination.0, at) };
        Step::new(None)
    }
}

/// # Safety
/// As for [`Request::run`]. The request came from [`PendingShift::capture`], with these types.
#[inline(always)]
unsafe fn run<'p, 'a, K: Continuation<'a>, C, H, W: Way>(driver: Driver<'_>) -> Ran
where
    H: for<'d> FnOnce(K, Reached<'d, 'p, C>) -> Next<'d>,
{
    let is_one_shot = const { <K::Mode as Mode>::Keeps::SET && !<K::Mode as Mode>::Clones::SET };
    // SAFETY: the destination has the shift's types. The top frames have the context's mode, which is `K`'s, and each
    // nested driver on the way has checked those under it. The handler and the stack are moved out once: if anything
    // panics the driver is not used again, and otherwise `Reached` knows that they are gone.
    unsafe {
        if !has_arrived::<W>(driver) {
            return Ran::Leaving;
        }
        if is_one_shot && !driver.stack().has_chunk() {
            return driver.retry_with_chunk();
        }
        let origin = Origin::new(W::prompt_for_frames(driver.prompt()), || driver.requested_at());
        let handler = driver.collect::<H>();
        handler(K::capture(driver.stack(), origin), Reached { driver, types: PhantomData }).0
    }
}

/// The driver of a prompt that a shift has reached.
///
/// Invariants: the driver is idle, its answer type is `C`, and `'p` outlives it. Its stack and its request have been
/// moved out, but not yet overwritten, because a driver that only answers has no need of that.
pub(crate) struct Reached<'d, 'p, C> {
    driver: Driver<'d>,
    types: Invariant<(&'d (), &'p (), C)>,
}

/// What a [`Reached`] driver does next. `'d` is fresh for each handler, so it has to return its own.
pub(crate) struct Next<'d>(Ran, Invariant<&'d ()>);

impl<'d, 'p, C> Reached<'d, 'p, C> {
    /// Makes `answer` the value of the prompt.
    #[inline]
    pub(crate) fn answer(self, answer: C) -> Next<'d> {
        // SAFETY: the driver was made with this `C`.
        unsafe { self.driver.answer::<C>().write(answer) };
        Next(Ran::Answered, PhantomData)
    }

    /// Runs `body` under the prompt, where it may shift again. Its value is that of the prompt.
    #[inline]
    pub(crate) fn run(self, body: impl for<'j> FnOnce(Cx<'j, 'p, 'p, C, C, SendMulti>) -> Step<'j, 'p, C>) -> Next<'d>
    where
        C: 'p,
    {
        let driver = self.emptied();
        // SAFETY: the body gets the only context of an idle driver. Its stack is empty, and so meets every mode.
        match unsafe { driver.call(|| body(Cx::new(driver)).value) } {
            Some(answer) => self.answer(answer),
            None => Next(Ran::Requested, PhantomData),
        }
    }

    /// Runs the frames of a continuation in place of those that were captured, and gives `value` to their top.
    #[inline]
    pub(crate) fn switch_to<'f: 'p, A: 'p>(self, value: A, frames: Frames<'f, A, C>) -> Next<'d> {
        let driver = self.emptied();
        // SAFETY: the frames have the driver's answer type, and outlive it, as the value does.
        unsafe {
            let (stack, prompt) = frames.into_suspended().into_parts();
            // Frames that were captured without this very prompt get it back. Any others bring their own.
            if !prompt.continues(driver.prompt()) {
                driver.set_prompt(prompt);
            }
            driver.set_stack(stack);
            driver.post(value);
        }
        Next(Ran::On, PhantomData)
    }

    #[inline]
    fn emptied(&self) -> Driver<'d> {
        // SAFETY: the stack and what the request owned have been moved out, so they can be forgotten.
        unsafe {
            self.driver.take_stack();
            self.driver.set_request(Request::NONE);
        }
        self.driver
    }
}
