//! A *routine*: a body under a prompt of its own, which stops there with one item after another.
//!
//! [`give`] means `shift!(tag, |k| Stop::Yielded(item, k))`, and a [`Routine`] is the place where that `k` waits. It holds
//! the frames unpacked, in a [`KeptDriver`]. So where no other driver lies in between, `give` only has to post its item.

pub mod borrowed;
#[cfg(feature = "std")]
pub mod lent;

use super::context::{Cx, Step};
use super::continuation::{Continuation, Resumable};
use super::driver::{Driver, KeptDriver, Ran};
use super::kinds::closure::ClosureFrame;
use super::kinds::framed::Framed;
use super::mode::{Fits, Flag, Mode};
use super::native_stack;
use super::prompt::{NewTag, Prompt, Tag};
use super::stack::{Frame, Frozen, Origin, Room, Stack};
use crate::coroutine::Resumed;
use core::marker::PhantomData;
use core::mem::{forget, replace};
use core::panic::Location;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

/// Why a routine's body has stopped.
pub enum Stop<Y, K, R> {
    Yielded(Y, K),
    Returned(R),
}

/// The answer type of a routine's prompt: a wrapper around a [`Stop`].
///
/// Each kind of routine has its own, so that frames which were made for one kind cannot get into another.
pub trait Answer<'a>: Sized + 'a {
    type Item: 'a;
    type Input: 'a;
    type Output: 'a;
    type Mode: Mode;
    type Rest: Continuation<'a, Value = Self::Input, Answer = Self, Mode = Self::Mode>
        + Resumable<'a, Value = Self::Input, Answer = Self>;

    fn wrap(stop: Stop<Self::Item, Self::Rest, Self::Output>) -> Self;
    fn open(self) -> Stop<Self::Item, Self::Rest, Self::Output>;
}

/// Room for the frames of most bodies that call no deeper, so that those need no second chunk.
const FIRST_CHUNK: &Room = &Room::of::<[usize; 36]>(false);

/// The driver has frames, and no clone has shared them since they last ran.
const READY: u8 = 0;
/// It has frames that a clone may share, so it must push nothing over them.
const CLONED: u8 = 1;
/// It has no frames: the body has returned or panicked, or they have been taken out.
const EMPTY: u8 = 2;

/// Invariant: unless the status is [`EMPTY`], the driver has no request that owns anything, and owns frames that would make
/// an `S::Rest`. Its prompt need not be `name`, as a handler or a `jump!` can bring the frames of another routine.
///
/// `K` is that `S::Rest`, and makes this `Send` or `Sync` as it is. It is a parameter of its own because `rustc` cannot see
/// through a projection when it checks that a coroutine is `Send`.
///
/// ```compile_fail,E0277
/// fn send(coroutine: cps_runtime::coroutine::MultiCoroutine<'static, (), ()>) -> impl Send {
///     coroutine
/// }
/// ```
pub struct Routine<S, K> {
    driver: KeptDriver<S>,
    /// The prompt that it was made with, which its clones share.
    name: Prompt,
    /// Atomic because `clone` sets it through a `&`.
    status: AtomicU8,
    frames: PhantomData<K>,
}

impl<'a, S: Answer<'a>> Routine<S, S::Rest> {
    /// The first resumption calls `body`, with the prompt's tag and its own value.
    #[inline]
    pub fn new<F>(body: F) -> Self
    where
        F: for<'k> FnOnce(Tag<'a, S>, S::Input, Cx<'k, 'a, 'a, S, S, S::Mode>) -> Step<'k, 'a, S::Output>,
        F: Fits<S::Mode> + 'a,
    {
        let finish = const { &Framed::<<S::Mode as Mode>::Clones, ()>::ops(finish::<S>) };
        let start = const { &ClosureFrame::<S::Mode, (), F>::ops(start::<S, F>) };
        let name = Prompt::fresh();
        // SAFETY: nothing else has the new driver. The two frames meet the mode, and take an `S::Input` to an `S`.
        unsafe {
            let driver = KeptDriver::new(Stack::empty(), name);
            driver.get().reserve(FIRST_CHUNK);
            Framed::<<S::Mode as Mode>::Clones, ()>::push::<S::Mode>(driver.get(), finish, ()).leave();
            ClosureFrame::<S::Mode, (), F>::push(driver.get(), start, (), body).leave();
            Self { driver, name, status: AtomicU8::new(READY), frames: PhantomData }
        }
    }

    /// Runs the body until it gives an item or returns. `None` means that there are no frames.
    #[inline(always)]
    pub fn resume(&mut self, value: S::Input) -> Option<Resumed<S::Item, S::Output>> {
        /// A panic has dropped the frames by the time that it gets here.
        struct EmptyOnPanic<'s>(&'s mut u8);

        impl Drop for EmptyOnPanic<'_> {
            #[inline]
            fn drop(&mut self) {
                *self.0 = EMPTY;
            }
        }

        let (driver, status) = (self.driver.get(), self.status.get_mut());
        // SAFETY: the `&mut` makes this the code that runs the driver. By the invariant its top expects an `S::Input`
        // and its answer type is `S`. Only `give` pauses it, with an `S::Item`, and that keeps the invariant.
        unsafe {
            if *status != READY {
                if !<S::Mode as Mode>::Clones::SET || *status == EMPTY {
                    return None;
                }
                freeze(driver);
                *status = READY;
            }
            let guard = EmptyOnPanic(status);
            driver.post(value);
            let ran = native_stack::with_room(move || driver.run_top());
            forget(guard);
            if ran == Ran::Paused {
                return Some(Resumed::Yielded(driver.accept_pause()));
            }
            Some(self.conclude(ran))
        }
    }

    /// # Safety
    /// The driver has just stopped with `ran`, which is `Answered`, `Out` or `Leaving`.
    #[cold]
    #[inline(never)]
    unsafe fn conclude(&mut self, ran: Ran) -> Resumed<S::Item, S::Output> {
        *self.status.get_mut() = EMPTY;
        // SAFETY: the driver is idle and not nested, and its answer type is `S`.
        self.settle(unsafe { self.driver.get().finish(ran) })
    }

    /// Takes the frames out, to be run on another driver.
    #[inline]
    pub fn take(&mut self) -> Option<S::Rest> {
        if replace(self.status.get_mut(), EMPTY) == EMPTY {
            return None;
        }
        let driver = self.driver.get();
        let mut stack = driver.stack();
        // SAFETY: the status gives the frames up, and by the invariant they make an `S::Rest`.
        unsafe {
            if !<S::Mode as Mode>::Clones::SET && !stack.has_chunk() {
                stack = stack.grown(const { &Room::of::<()>(false) });
            }
            Some(S::Rest::capture(stack, Origin::new(driver.prompt(), Location::caller)))
        }
    }

    /// Keeps the continuation in `answer`, and returns the rest of that. The routine must have no frames.
    #[inline]
    pub fn settle(&mut self, answer: S) -> Resumed<S::Item, S::Output> {
        assert!(*self.status.get_mut() == EMPTY, "a routine holds one continuation at a time");
        match answer.open() {
            Stop::Returned(output) => Resumed::Returned(output),
            Stop::Yielded(item, rest) => {
                // SAFETY: the driver's old stack and request have been used up. The frames come from an `S::Rest`, so
                // their prompt stands for `S`, and `Drop` keeps them within `'a`.
                unsafe {
                    let (stack, prompt) = rest.into_frames().into_suspended().into_parts();
                    self.driver.restart(stack, prompt);
                }
                *self.status.get_mut() = READY;
                Resumed::Yielded(item)
            }
        }
    }
}

/// Shares the frames, in constant time. Each routine clones one when it returns into it, unless it is the last owner.
impl<S, K: Clone> Clone for Routine<S, K> {
    fn clone(&self) -> Self {
        let driver = self.driver.get();
        let (mut stack, mut status) = (Stack::empty(), EMPTY);
        if self.status.load(Relaxed) != EMPTY {
            // The next `&mut` to this routine comes after the end of this borrow, and so sees the store.
            self.status.store(CLONED, Relaxed);
            // SAFETY: only a multi-shot `K` is `Clone`, so every frame is counted or a link. This changes only a count, which
            // is atomic if `K` is `Sync`. The links on top stay the original's own, and `CLONED` stops it pushing there.
            (stack, status) = (unsafe { Stack::lent(driver.stack().top.past_links()).owned() }, READY);
        }
        // SAFETY: the stack is a share of frames with the same prompt, and has no chunk to push in.
        let driver = unsafe { KeptDriver::new(stack, driver.prompt()) };
        Self { driver, name: self.name, status: AtomicU8::new(status), frames: PhantomData }
    }
}

impl<S, K> Drop for Routine<S, K> {
    #[inline]
    fn drop(&mut self) {
        if *self.status.get_mut() != EMPTY {
            // SAFETY: the driver owns its frames, and `K` keeps what they borrow alive.
            unsafe { self.driver.get().stack().release() }
        }
    }
}

/// Makes the driver start a new chunk for its next frame, as a multi-shot capture would have.
///
/// # Safety
/// The caller runs the driver, which is idle and owns its frames. All of them are counted or links.
#[cold]
unsafe fn freeze(driver: Driver<'_>) {
    // SAFETY: the stack goes straight back to the driver.
    unsafe {
        let frozen = Frozen::new(driver.stack(), Origin::new(driver.prompt(), Location::caller));
        driver.set_stack(frozen.into_suspended().into_parts().0);
    }
}

/// # Safety
/// As for [`Ops::run`](super::stack::Ops::run), where [`Routine::new`] pushed the frame with these types.
unsafe fn start<'a, S: Answer<'a>, F>(frame: Frame, driver: Driver<'_>) -> Ran
where
    F: for<'k> FnOnce(Tag<'a, S>, S::Input, Cx<'k, 'a, 'a, S, S, S::Mode>) -> Step<'k, 'a, S::Output> + Fits<S::Mode>,
{
    // SAFETY: no shift has happened yet, so the frame runs right under the routine's prompt, and what lies outside that
    // outlives `'a`. The frame below meets the mode, and expects an `S::Output`.
    unsafe {
        let (guard, (), body, first) = ClosureFrame::<S::Mode, (), F>::resume(frame, driver);
        let tag = NewTag::<'a, 'a, _, _>::new(driver.prompt()).tag();
        let output = body(tag, first, Cx::new(driver)).value;
        guard.dismiss();
        driver.conclude(output)
    }
}

/// # Safety
/// As for [`Ops::run`](super::stack::Ops::run), where [`Routine::new`] pushed the frame for this `S`.
unsafe fn finish<'a, S: Answer<'a>>(_: Frame, driver: Driver<'_>) -> Ran {
    // SAFETY: the frame holds nothing. It lies under the body, and over the bottom, which expects an `S`.
    unsafe {
        driver.drop_top();
        driver.post(S::wrap(Stop::Returned(driver.collect())));
    }
    Ran::On
}

/// Stops the routine whose prompt has this tag, with `item`. Panics if that is out of reach.
#[inline(always)]
#[track_caller]
pub fn give<'k, 's, 'a, S: Answer<'a>, B>(
    tag: Tag<'a, S>,
    item: S::Item,
    cx: Cx<'k, 's, '_, B, B, S::Mode>,
) -> Step<'k, 's, S::Input> {
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn capture<'a, S: Answer<'a>, B>(tag: Tag<'a, S>, item: S::Item, cx: Cx<'_, '_, '_, B, B, S::Mode>) {
        let shift = cx.shift_to_tag::<false, S>(tag);
        shift.capture::<S::Rest, _>(move |rest, prompt| prompt.answer(S::wrap(Stop::Yielded(item, rest))));
    }

    if cx.driver.can_pause_for(tag.prompt) {
        // SAFETY: the context is given up. Only a routine has a kept driver, and the tag shows that its answer type is
        // `S`. The context's mode is `S::Mode`, so the frames meet that. Under this prompt they borrow for `'a`, and the step
        // makes their top expect an `S::Input`.
        unsafe { cx.driver.pause(item) };
    } else {
        capture(tag, item, cx);
    }
    Step::new(None)
}
