//! `reset!`, and the shifts that stop at the nearest reset or prompt.

use super::context::{Cx, Running, Step};
use super::continuation::{Continuation, Resumable};
use super::driver::nested::{Destination, Resumption, nest};
use super::driver::request::{Manner, Passage, Request};
use super::driver::{Driver, OnPanic, Ran, Under};
use super::mode::{Escape, Fits, Flag, Mode, SendMulti};
use super::native_stack;
use super::prompt::Prompt;
use super::sameness::{Comparison, Is, Late};
use super::stack::{Frame, Origin, Place, Stack, Suspended};
use crate::support::checks::Never;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, forget, transmute_copy};
use core::panic::Location;

/// Runs `body` on an empty stack, which meets every mode.
#[inline]
#[track_caller]
pub fn reset<'e, B: 'e, C: 'e>(body: impl for<'k> FnOnce(Cx<'k, 'e, 'e, B, C, SendMulti>) -> Step<'k, 'e, B>) -> C {
    reset_at(Location::caller(), body)
}

/// As [`reset`], for one that may run inside itself, and so may need more native stack.
#[inline]
#[track_caller]
pub fn reset_with_room<'e, B: 'e, C: 'e>(
    body: impl for<'k> FnOnce(Cx<'k, 'e, 'e, B, C, SendMulti>) -> Step<'k, 'e, B>,
) -> C {
    let at = Location::caller();
    native_stack::with_room(move || reset_at(at, body))
}

#[inline]
fn reset_at<'e, B: 'e, C: 'e>(
    at: Place,
    body: impl for<'k> FnOnce(Cx<'k, 'e, 'e, B, C, SendMulti>) -> Step<'k, 'e, B>,
) -> C {
    struct Unwind<C>(Driver, PhantomData<C>);

    impl<C> Drop for Unwind<C> {
        #[inline]
        fn drop(&mut self) {
            // SAFETY: the body has unwound, so the driver is idle and does not run again. It was made with this `C`.
            unsafe { self.0.moved::<C, _>(|driver| drop(OnPanic::new(driver, Frame::bottom()))) }
        }
    }

    // SAFETY: the body gets the only context of a new driver. A value shows that `B` is `C`, and that at most links are
    // left. Otherwise there is a request.
    unsafe {
        Driver::with::<C, _>(Stack::over(Frame::bottom()), Prompt::NAMELESS, Under::native(at), |driver| {
            let guard = Unwind::<C>(driver, PhantomData);
            let step = body(Cx::new(driver));
            forget(guard);
            match step.value {
                Some(value) => {
                    driver.stack().release();
                    transmute_copy(&ManuallyDrop::new(value))
                }
                None => match driver.handle() {
                    Ran::Answered => driver.answer::<C>().read(),
                    other => driver.moved::<C, _>(|driver| driver.finish(other)),
                },
            }
        })
    }
}

/// Captures the continuation. The handler and the value that it resumes with are `'e`, as `k` can free all else.
#[inline]
#[track_caller]
pub fn shift<'k, 's, 'e, K, H>(handler: H, cx: Cx<'k, 's, 'e, K::Answer, K::Answer, K::Mode>) -> Step<'k, 's, K::Value>
where
    K: Continuation<'e, Value: 'e>,
    H: FnOnce(K) -> K::Answer + 'e,
{
    // SAFETY: the handler's result has the continuation's answer type.
    unsafe { request_shift::<K, K::Answer, H, false>(handler, cx) }
}

/// As [`shift`], where the answer type changes. Then no tag can lead to the continuation's end.
#[inline]
#[track_caller]
pub fn shift_changing<'k, 's, 'e, K, C, H>(
    handler: H,
    cx: Cx<'k, 's, 'e, K::Answer, C, K::Mode>,
) -> Step<'k, 's, K::Value>
where
    K: Continuation<'e, Value: 'e>,
    H: FnOnce(K) -> C + 'e,
{
    // SAFETY: with `CHANGES` set, `C` may be any type.
    unsafe { request_shift::<K, C, H, true>(handler, cx) }
}

/// [`shift`] if `rustc` finds that `C` is the continuation's answer type, and [`shift_changing`] if not.
#[inline]
#[track_caller]
pub fn shift_comparing<'k, 's, 'e, K, C, H, Literal, Witness, Same: Flag>(
    handler: H,
    _comparison: Comparison<K::Answer, Literal, Witness>,
    cx: Cx<'k, 's, 'e, K::Answer, C, K::Mode>,
) -> Step<'k, 's, K::Value>
where
    K: Continuation<'e, Value: 'e>,
    H: FnOnce(K) -> C + 'e,
    Literal: Late<Witness, Witness: Is<C, Same>>,
{
    if const { Same::SET } {
        // SAFETY: the witness in a `Comparison` stands for `K::Answer`, and `Is<C, Yes>` says that it stands for `C`.
        unsafe { request_shift::<K, C, H, false>(handler, cx) }
    } else {
        shift_changing(handler, cx)
    }
}

/// # Safety
/// `CHANGES` is set unless `C` is the continuation's answer type. The handler and `K::Value` outlive `'e`.
#[inline]
#[track_caller]
unsafe fn request_shift<'k, 's, 'e, K, C, H, const CHANGES: bool>(
    handler: H,
    cx: Cx<'k, 's, 'e, K::Answer, C, K::Mode>,
) -> Step<'k, 's, K::Value>
where
    K: Continuation<'e>,
    H: FnOnce(K) -> C,
{
    /// # Safety
    /// As for [`Request::run`]. The request came from `request_shift`, with these types.
    #[inline(always)]
    unsafe fn run<'e, K: Continuation<'e>, C, H: FnOnce(K) -> C, const CHANGES: bool>(driver: Driver) -> Ran {
        // SAFETY: the first driver that stops shifts has the types of the context that shifted. It ends with this
        // answer, so nothing uses its stack or its request again.
        unsafe {
            if driver.prompt() == Prompt::THROUGH {
                return Ran::Leaving;
            }
            if !driver.can_capture::<K::Mode>() {
                return driver.retry_with_chunk();
            }
            let prompt = if CHANGES { Prompt::fresh_changed() } else { driver.prompt() };
            let (handler, origin) = (driver.collect::<H>(), Origin::new(prompt, driver.requested_at()));
            driver.answer::<C>().write(handler(K::capture(driver.stack(), origin)));
        }
        Ran::Answered
    }

    let request = const {
        let manner = if CHANGES { Manner::Changing } else { Manner::Plain };
        &Request::owning::<H>(run::<K, C, H, CHANGES>, Passage::of::<K::Mode, K::Value>(manner))
    };
    // SAFETY: the context is consumed, so control goes outward. The handler outlives the frames that `k` can drop.
    unsafe { cx.driver.submit(request, handler, Location::caller()) };
    Step::new(None)
}

/// Runs a handler that ignores its continuation, in place, and then drops the continuation.
#[inline]
pub fn answer<'k, 's, A, B, C>(handler: impl FnOnce() -> C, cx: Cx<'k, 's, '_, B, C, Escape>) -> Step<'k, 's, A> {
    /// # Safety
    /// As for [`Request::run`]. The nearest driver that stops shifts holds a `C` in its answer slot.
    #[inline]
    unsafe fn run<C>(driver: Driver) -> Ran {
        // SAFETY: this is that driver, and it ends here. The answer is moved out so that a destructor that panics drops
        // it.
        unsafe {
            if driver.prompt() == Prompt::THROUGH {
                return Ran::Leaving;
            }
            let answer = driver.answer::<C>().read();
            driver.stack().release();
            driver.answer::<C>().write(answer);
        }
        Ran::Answered
    }

    /// # Safety
    /// As for [`Request::cancel`], with a `C` in the same slot.
    unsafe fn cancel<C>(driver: Driver) {
        // SAFETY: the request owns that answer, and is cancelled once.
        unsafe { driver.nearest().answer::<C>().drop_in_place() }
    }

    leave(&cx);
    // SAFETY: `C` is the answer type of the nearest driver that stops shifts. The context is consumed, so control goes
    // outward.
    unsafe {
        let answer = handler();
        cx.driver.nearest().answer::<C>().write(answer);
        cx.driver.set_request(const { &Request { run: run::<C>, cancel: cancel::<C>, passage: Passage::Drops } });
    }
    Step::new(None)
}

/// As [`answer`], where nothing says what it would yield.
#[inline]
pub fn answer_last<'k, 's, C>(handler: impl FnOnce() -> C, cx: Cx<'k, 's, '_, C, C, Escape>) -> Step<'k, 's, C> {
    answer(handler, cx)
}

/// Comes before a handler that runs in place, and leaves each `wind!` that its shift would.
#[inline]
pub fn leave(here: &impl Running) {
    // SAFETY: `here` runs the driver. No `before` or `after` is running, as those cannot name a wind body's context.
    unsafe { here.driver().leave_to(Destination::NEAREST) }
}

/// What `k(value)` is in such a handler.
#[inline]
pub fn enter<A>(value: A, here: &impl Running) -> A {
    // SAFETY: `here` runs the driver. No `before` or `after` is running, as those cannot name a wind body's context.
    unsafe { here.driver().enter_from(Destination::NEAREST) };
    value
}

/// Runs a continuation inside this computation.
#[inline]
#[track_caller]
pub fn resume<'k, 's, 'a: 's, K, B, N>(
    k: K,
    value: K::Value,
    _mode: N,
    cx: Cx<'k, 's, '_, B, B, N>,
) -> Step<'k, 's, K::Answer>
where
    K: Resumable<'a, Value: 's, Answer: 's>,
    N: Mode,
    Resumption: Fits<N>,
{
    let mut value = Some(value);
    // SAFETY: the context is given up, and `'a` outlives the level. Untagged shifts pass only to the prompt that their
    // types were made for, and only if they keep the answer type, so the bottom gets an answer.
    Step::new(unsafe {
        let (stack, prompt) = k.into_frames().into_parts();
        let prompt = if prompt.continues(cx.driver.nearest().prompt()) { Prompt::THROUGH } else { prompt };
        nest::<N, _, _>(cx.driver, Suspended::new(stack, prompt), Resumption, Location::caller(), &mut |driver| {
            driver.post(value.take().expect("a level starts once"));
            Err(Ran::On)
        })
    })
}

/// As [`resume`], for a tagged handler that has nothing left to do. Its frames go first, unless a continuation has
/// put them on top of others.
#[inline]
#[track_caller]
pub fn resume_last<'k, 's, 'e: 's, 'a: 'e, K, N>(
    k: K,
    value: K::Value,
    mode: N,
    cx: Cx<'k, 's, 'e, K::Answer, K::Answer, N>,
) -> Step<'k, 's, K::Answer>
where
    K: Resumable<'a, Value: 'e>,
    N: Mode,
    Resumption: Fits<N>,
{
    // SAFETY: the new context replaces `cx`. It has the same types, and every mode allows `Escape`.
    unsafe {
        if cx.driver.prompt() == Prompt::THROUGH {
            return resume(k, value, mode, cx);
        }
        Step::new(jump(k, value, Cx::<'k, 's, 'e, _, _, _>::new(cx.driver)).value.map(|never| never))
    }
}

/// Drops the rest of the computation, and runs a continuation in its place.
#[inline]
#[track_caller]
pub fn jump<'k, 's, 'e, 'a: 'e, K>(
    k: K,
    value: K::Value,
    cx: Cx<'k, 's, 'e, K::Answer, K::Answer, Escape>,
) -> Step<'k, 's, Never>
where
    K: Resumable<'a, Value: 'e>,
{
    /// # Safety
    /// As for [`Request::run`]. The request came from `jump`, and owns an `A` and the frames that expect it.
    unsafe fn run<A>(driver: Driver) -> Ran {
        // SAFETY: the continuation has the driver's answer type, and outlives it. The prompt stays with its frames.
        unsafe {
            if driver.prompt() == Prompt::THROUGH {
                return Ran::Leaving;
            }
            let (value, frames) = driver.accept::<(A, Suspended)>();
            driver.drop_frames();
            let (stack, prompt) = frames.into_parts();
            if !prompt.continues(driver.prompt()) {
                driver.set_prompt(prompt);
            }
            driver.set_stack(stack);
            driver.post(value);
        }
        Ran::On
    }

    let request = const { &Request::owning::<(K::Value, Suspended)>(run::<K::Value>, Passage::Drops) };
    // SAFETY: the context is consumed, so control goes outward. The frames and the value outlive `'e`, and so the
    // driver.
    unsafe { cx.driver.submit(request, (value, k.into_frames()), Location::caller()) };
    Step::new(None)
}
