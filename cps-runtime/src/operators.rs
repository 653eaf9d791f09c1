//! The functions that `shift!`, `control!`, `jump!` and `capture!` become. They are safe code, on a
//! [`PendingShift`](crate::frames::pending::PendingShift).
//!
//! Each takes the caller's context last and returns a step, as a shifting function does.

use crate::frames::context::{Cx, Step};
use crate::frames::continuation::{Abandoned, Continuation, Resumable};
use crate::frames::in_place::{answer, leave_to};
use crate::frames::kinds::arrival::{Arrival, Copyable};
use crate::frames::kinds::escape::abort;
use crate::frames::mode::{Escape, Fits, Flag, Mode, SendMulti};
use crate::frames::prompt::{Outside, Tag};
use crate::frames::sameness::{Comparison, Is, Late};
use crate::frames::start::{Resumption, resume};
use crate::support::checks::Never;
use core::marker::PhantomData;

/// `shift!(handler)`: gives the continuation up to the nearest prompt to the handler, whose value is that prompt's.
///
/// The handler and the value that it resumes with outlive `'e`, as dropping `k` frees all that is inside the prompt.
#[inline]
#[track_caller]
pub fn shift<'k, 's, 'e, K, H>(handler: H, cx: Cx<'k, 's, 'e, K::Answer, K::Answer, K::Mode>) -> Step<'k, 's, K::Value>
where
    K: Continuation<'e, Value: 'e>,
    H: FnOnce(K) -> K::Answer + 'e,
{
    cx.shift_to_nearest().capture::<K, _>(move |k, prompt| prompt.answer(handler(k)))
}

/// As [`shift`], where the handler gives another type than the continuation does.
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
    cx.shift_to_nearest_changing().capture::<K, _>(move |k, prompt| prompt.answer(handler(k)))
}

/// [`shift`] if `rustc` finds that `C` is the continuation's answer type, and [`shift_changing`] if not.
#[inline]
#[track_caller]
pub fn shift_comparing<'k, 's, 'e, K, C, H, Literal, Witness, Same: Flag>(
    handler: H,
    comparison: Comparison<K::Answer, Literal, Witness>,
    cx: Cx<'k, 's, 'e, K::Answer, C, K::Mode>,
) -> Step<'k, 's, K::Value>
where
    K: Continuation<'e, Value: 'e>,
    H: FnOnce(K) -> C + 'e,
    Literal: Late<Witness, Witness: Is<C, Same>>,
{
    if const { Same::SET } {
        comparison.shift_to_nearest::<C, _, Same>(cx).capture::<K, _>(move |k, prompt| prompt.answer(handler(k)))
    } else {
        shift_changing(handler, cx)
    }
}

/// `shift!(tag, handler)`, or with `IS_OPEN` `control!(tag, handler)`, whose continuation leaves out the prompt.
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
    cx.shift_to_tag::<IS_OPEN, R>(tag).capture::<K, _>(move |k, prompt| prompt.answer(handler(k)))
}

/// As [`shift_to`], for a handler that shifts too. It gets a context under the prompt.
#[inline]
#[track_caller]
pub fn shift_to_shifting<'k, 's, 'p, 'a: 'p, const IS_OPEN: bool, K, H, B, R>(
    tag: Tag<'p, R, Outside<'a>>,
    handler: H,
    cx: Cx<'k, 's, '_, B, B, K::Mode>,
) -> Step<'k, 's, K::Value>
where
    K: Continuation<'a, Value: 'p, Answer = R>,
    H: for<'j> FnOnce(K, Cx<'j, 'p, 'p, R, R, SendMulti>) -> Step<'j, 'p, R> + 'p,
{
    cx.shift_to_tag::<IS_OPEN, R>(tag).capture::<K, _>(move |k, prompt| prompt.run(|cx| handler(k, cx)))
}

/// As [`answer`], for a shift that keeps the answer type. What follows it may not say what that is.
#[inline]
pub fn answer_same<'k, 's, A, B>(handler: impl FnOnce() -> B, cx: Cx<'k, 's, '_, B, B, Escape>) -> Step<'k, 's, A> {
    answer(handler, cx)
}

/// As [`answer`], where nothing says what the shift would yield.
#[inline]
pub fn answer_last<'k, 's, C>(handler: impl FnOnce() -> C, cx: Cx<'k, 's, '_, C, C, Escape>) -> Step<'k, 's, C> {
    answer(handler, cx)
}

/// As [`answer`], for a tag's prompt.
#[inline]
#[track_caller]
pub fn answer_to<'k, 's, A, B, R, O>(
    tag: Tag<'_, R, O>,
    handler: impl FnOnce() -> R,
    cx: Cx<'k, 's, '_, B, B, Escape>,
) -> Step<'k, 's, A> {
    leave_to(tag, &cx);
    abort(tag, handler(), cx).diverged()
}

/// `jump!(k, value)`: drops the rest of the computation up to the nearest prompt, and runs `k` in its place.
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
    let frames = k.into_frames();
    cx.shift_to_nearest().capture::<Abandoned<Never, K::Answer>, _>(move |_, prompt| prompt.switch_to(value, frames))
}

/// As [`resume`], for the last thing that a tagged handler does. It is a [`jump`] if that does the same, so that a loop
/// of such shifts takes constant memory.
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
    // If the handler has been captured and resumed on top of other frames, a jump would drop those too.
    if cx.is_right_under_prompt() {
        jump(k, value, cx.without_captures()).diverged()
    } else {
        resume(k, value, mode, cx)
    }
}

type Value<'a, K> = <K as Continuation<'a>>::Value;
type Answer<'a, K> = <K as Continuation<'a>>::Answer;

/// `capture!`: copies the continuation up to the nearest prompt, without that prompt, and goes on.
#[inline]
#[track_caller]
pub fn capture<'k, 's, 'e, K: Copyable<'e>>(
    _type: PhantomData<K>,
    cx: Cx<'k, 's, 'e, Answer<'e, K>, Answer<'e, K>, K::Mode>,
) -> Step<'k, 's, Arrival<K, Value<'e, K>>>
where
    Value<'e, K>: 'e,
{
    cx.shift_to_nearest().copy()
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
    cx.shift_to_tag::<true, _>(tag).copy()
}
