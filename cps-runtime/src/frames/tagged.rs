//! The shifts that go to a tag's prompt, and `capture!`.
//!
//! What they take with them is `'p`, so it outlives every frame on the way. They look for the prompt before they start.

use super::context::{Cx, Running, Step};
use super::continuation::{Continuation, Resumable};
use super::driver::nested::Destination;
use super::driver::request::{Manner, Passage, Request};
use super::driver::{Abandon, Driver, Ran};
use super::kinds::escape::Marker;
use super::mode::{Escape, Flag, Flags, Mode, SendMulti};
use super::prompt::{Outside, Prompt, Tag, Target};
use super::stack::{Count, Frame, Kind, Ops, Origin};
use crate::support::checks::Never;
use core::alloc::Layout;
use core::marker::PhantomData;
use core::mem::forget;
use core::panic::Location;

/// The context of a tagged handler, which starts on the prompt's empty stack.
type AtPrompt<'j, 'p, R> = Cx<'j, 'p, 'p, R, R, SendMulti>;

/// Captures the continuation up to a prompt: without that prompt if `IS_OPEN`, as `control!` does.
#[inline]
#[track_caller]
pub fn shift_to<'k, 's, 'p, 'a: 'p, const IS_OPEN: bool, K, H, B, R>(
    tag: Tag<'p, R, Outside<'a>>,
    handler: H,
    cx: Cx<'k, 's, '_, B, B, K::Mode>,
) -> Step<'k, 's, K::Value>
where
    K: Continuation<'a, Value: 'p, Answer = R>,
    H: FnOnce(K) -> R + 'p,
{
    /// # Safety
    /// As for [`Request::run`]. The request came from `shift_to`, with these types.
    #[inline(always)]
    unsafe fn run<'a, const IS_OPEN: bool, K: Continuation<'a>, H: FnOnce(K) -> R, R>(driver: Driver) -> Ran {
        // SAFETY: the driver that `arrive` accepts has the tag's types. It ends with this answer.
        unsafe {
            let origin = match arrive::<IS_OPEN, K::Mode>(driver) {
                Ok(origin) => origin,
                Err(ran) => return ran,
            };
            let handler = driver.collect::<H>();
            driver.answer::<R>().write(handler(K::capture(driver.stack(), origin)));
        }
        Ran::Answered
    }

    let request =
        const { &Request::owning::<H>(run::<IS_OPEN, K, H, R>, Passage::of::<K::Mode, K::Value>(Manner::Plain)) };
    // SAFETY: the context is consumed. The handler is `'p`, so it outlives every frame up to the prompt.
    unsafe { send(cx.driver, request, handler, tag.prompt) };
    Step::new(None)
}

/// As [`shift_to`], for a handler that shifts.
#[inline]
#[track_caller]
pub fn shift_to_shifting<'k, 's, 'p, 'a: 'p, const IS_OPEN: bool, K, H, B, R>(
    tag: Tag<'p, R, Outside<'a>>,
    handler: H,
    cx: Cx<'k, 's, '_, B, B, K::Mode>,
) -> Step<'k, 's, K::Value>
where
    K: Continuation<'a, Value: 'p, Answer = R>,
    H: for<'j> FnOnce(K, AtPrompt<'j, 'p, R>) -> Step<'j, 'p, R> + 'p,
{
    /// # Safety
    /// As for [`Request::run`]. The request came from `shift_to_shifting`, with these types.
    unsafe fn run<'p, 'a, const IS_OPEN: bool, K: Continuation<'a>, H, R: 'p>(driver: Driver) -> Ran
    where
        H: for<'j> FnOnce(K, AtPrompt<'j, 'p, R>) -> Step<'j, 'p, R>,
    {
        // SAFETY: the driver that `arrive` accepts has the tag's types. Its stack is empty when the handler gets the
        // only context, and an empty stack meets every mode.
        unsafe {
            let origin = match arrive::<IS_OPEN, K::Mode>(driver) {
                Ok(origin) => origin,
                Err(ran) => return ran,
            };
            let handler = driver.accept::<H>();
            let k = K::capture(driver.take_stack(), origin);
            let Some(answer) = driver.call(|| handler(k, Cx::new(driver)).value) else { return Ran::Requested };
            driver.answer::<R>().write(answer);
        }
        Ran::Answered
    }

    let request =
        const { &Request::owning::<H>(run::<IS_OPEN, K, H, R>, Passage::of::<K::Mode, K::Value>(Manner::Plain)) };
    // SAFETY: the context is consumed. The handler is `'p`, so it outlives every frame up to the prompt.
    unsafe { send(cx.driver, request, handler, tag.prompt) };
    Step::new(None)
}

/// # Safety
/// As for [`Driver::submit`].
#[inline]
#[track_caller]
unsafe fn send<T>(driver: Driver, request: &'static Request, contents: T, target: Prompt) {
    // SAFETY: the caller runs the driver, and `find` panics before anything has changed.
    unsafe {
        driver.find(target, Location::caller());
        driver.set_target(target);
        driver.submit(request, contents, Location::caller());
    }
}

/// What the continuation is to know, if the request can capture here. Each level on the way has checked the mode.
///
/// # Safety
/// The caller is the driver's request, came from [`send`], and has taken nothing yet.
#[inline(always)]
unsafe fn arrive<const IS_OPEN: bool, M: Mode>(driver: Driver) -> Result<Origin, Ran> {
    // SAFETY: `send` wrote the target and the place.
    unsafe {
        let prompt = driver.prompt();
        if prompt != driver.target() {
            return Err(Ran::Leaving);
        }
        if !driver.can_capture::<M>() {
            return Err(driver.retry_with_chunk());
        }
        Ok(Origin::new(if IS_OPEN { prompt.opened() } else { prompt }, driver.requested_at()))
    }
}

/// Leaves a prompt or an escape with `value`.
#[inline]
#[track_caller]
pub fn abort<'k, 's, B, R>(
    target: impl Target<Answer = R>,
    value: R,
    cx: Cx<'k, 's, '_, B, B, Escape>,
) -> Step<'k, 's, Never> {
    /// # Safety
    /// As for [`Request::run`]. The request came from `abort`, and owns an `R`.
    unsafe fn run<R>(driver: Driver) -> Ran {
        // SAFETY: the prompt has the tag's answer type, and so has the frame under an escape's marker.
        unsafe {
            if driver.target().is_escape() {
                let abandon = Abandon::new(driver);
                let ran = Marker::unwind(driver);
                forget(abandon);
                return ran;
            }
            if driver.prompt() != driver.target() {
                return Ran::Leaving;
            }
            let answer = driver.accept::<R>();
            driver.drop_frames();
            driver.answer::<R>().write(answer);
        }
        Ran::Answered
    }

    let target = target.prompt();
    // SAFETY: the context is consumed, and the value outlives every frame that is dropped on its way.
    unsafe {
        if !target.is_escape() {
            cx.driver.find(target, Location::caller());
        }
        cx.driver.set_target(target);
        cx.driver.submit(const { &Request::owning::<R>(run::<R>, Passage::Aborts) }, value, Location::caller());
    }
    Step::new(None)
}

/// Runs a tagged handler that ignores its continuation, in place, and then drops the continuation.
#[inline]
#[track_caller]
pub fn answer_to<'k, 's, A, B, R, O>(
    tag: Tag<'_, R, O>,
    handler: impl FnOnce() -> R,
    cx: Cx<'k, 's, '_, B, B, Escape>,
) -> Step<'k, 's, A> {
    leave_to(tag, &cx);
    Step::new(abort(tag, handler(), cx).value.map(|never| never))
}

/// As `leave`, up to a tag's prompt.
#[inline]
#[track_caller]
pub fn leave_to<R, O>(tag: Tag<'_, R, O>, here: &impl Running) {
    let driver = here.driver();
    // SAFETY: `here` runs the driver. No `before` or `after` is running, as those cannot name a wind body's context.
    unsafe {
        driver.find(tag.prompt, Location::caller());
        driver.leave_to(Destination(Some(tag.prompt)));
    }
}

/// As `enter`, from a tag's prompt.
#[inline]
pub fn enter_from<A, R, O>(value: A, tag: Tag<'_, R, O>, here: &impl Running) -> A {
    // SAFETY: `here` runs the driver. No `before` or `after` is running, as those cannot name a wind body's context.
    unsafe { here.driver().enter_from(Destination(Some(tag.prompt))) };
    value
}

/// How a `capture!` is reached.
pub enum Arrival<K, A> {
    Captured(K),
    Resumed(A),
}

/// A continuation that `capture!` can make.
#[diagnostic::on_unimplemented(
    message = "`capture!` makes a `Cont` or a `SendCont`, and `{Self}` is neither",
    note = "the computation goes on after it, so the continuation has to be a copy"
)]
pub trait Copyable<'a>: Continuation<'a> + Resumable<'a> + Clone {}

#[diagnostic::do_not_recommend]
impl<'a, K: Continuation<'a> + Resumable<'a> + Clone> Copyable<'a> for K {}

type Value<'a, K> = <K as Continuation<'a>>::Value;
type Answer<'a, K> = <K as Continuation<'a>>::Answer;

/// Copies the continuation up to the nearest prompt, without that prompt.
#[inline]
#[track_caller]
pub fn capture<'k, 's, 'e, K: Copyable<'e>>(
    _type: PhantomData<K>,
    cx: Cx<'k, 's, 'e, Answer<'e, K>, Answer<'e, K>, K::Mode>,
) -> Step<'k, 's, Arrival<K, Value<'e, K>>>
where
    Value<'e, K>: 'e,
{
    // SAFETY: the context is consumed. It has `K`'s mode, and its answer type and `'e` are those of the nearest prompt.
    unsafe { request_copy::<K>(cx.driver, Destination::NEAREST) };
    Step::new(None)
}

/// As [`capture`], up to a tag's prompt.
#[inline]
#[track_caller]
pub fn capture_to<'k, 's, 'p, 'a: 'p, K: Copyable<'a>, B>(
    tag: Tag<'p, Answer<'a, K>, Outside<'a>>,
    _type: PhantomData<K>,
    cx: Cx<'k, 's, '_, B, B, K::Mode>,
) -> Step<'k, 's, Arrival<K, Value<'a, K>>>
where
    Value<'a, K>: 'p,
{
    // SAFETY: the context is consumed, and has `K`'s mode. The tag gives its prompt `K`'s answer type and `'a`.
    unsafe {
        cx.driver.find(tag.prompt, Location::caller());
        request_copy::<K>(cx.driver, Destination(Some(tag.prompt)));
    }
    Step::new(None)
}

/// The frame on top of a copy, which tells its first arrival from later ones.
#[repr(C)]
struct Fork(&'static Ops, Count);

/// # Safety
/// The caller gives up a context of `K`'s mode, and expects an [`Arrival`]. The destination is in reach, has `K`'s
/// answer type, and what lies outside it outlives `'a`.
#[inline]
#[track_caller]
unsafe fn request_copy<'a, K: Copyable<'a>>(driver: Driver, destination: Destination) {
    /// # Safety
    /// As for [`Request::run`]. The request came from `request_copy`, with this `K`.
    unsafe fn run<'a, K: Copyable<'a>>(driver: Driver) -> Ran {
        // SAFETY: the destination has `K`'s types, and `admit` has checked the mode of the frames. They go on at once,
        // to the fork, which takes `k`.
        unsafe {
            if !driver.collect::<Destination>().is(driver.prompt()) {
                return Ran::Leaving;
            }
            if driver.prompt() == Prompt::NAMELESS {
                driver.set_prompt(Prompt::fresh());
            }
            let k = K::capture(driver.take_stack(), Origin::new(driver.prompt().opened(), driver.requested_at()));
            driver.set_stack(k.clone().into_frames().into_parts().0);
            driver.submit(const { &Request::owning::<K>(|_| Ran::On, Passage::Returns) }, k, driver.requested_at());
        }
        Ran::On
    }

    /// # Safety
    /// As for [`Ops::run`], where the frame is a [`Fork`] for this `K`.
    unsafe fn run_fork<'a, K: Copyable<'a>>(_: Frame, driver: Driver) -> Ran {
        // SAFETY: the frame below expects an arrival. The mailbox holds `k` while the request is returning, and else
        // the value of a resumption.
        unsafe {
            driver.drop_top();
            driver.post::<Arrival<K, Value<'a, K>>>(match driver.request().passage {
                Passage::Returns => Arrival::Captured(driver.accept()),
                _ => Arrival::Resumed(driver.collect()),
            });
        }
        Ran::On
    }

    let ops = const { &Ops { run: run_fork::<K>, drop: None, size: size_of::<Fork>(), kind: Kind::Counted } };
    let request = const { &Request::owning::<()>(run::<K>, Passage::of::<K::Mode, Value<'a, K>>(Manner::Copying)) };
    // SAFETY: `reserve` makes aligned room for the fork. The context is given up, so control goes outward.
    unsafe {
        // The request passes winds without leaving them, so a level that refused it later would skip their `after`.
        driver.admit(destination, Flags::of::<K::Mode>(), Location::caller());
        let stack = driver.reserve(Layout::new::<Fork>());
        stack.top.as_ptr::<Fork>().write(Fork(ops, Count::new(<K::Mode as Mode>::Sends::SET)));
        driver.set_top(stack.top);
        driver.submit(request, destination, Location::caller());
    }
}
