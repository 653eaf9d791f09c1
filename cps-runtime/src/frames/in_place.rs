//! Handlers that run *in place*: at the shift, as ordinary code, with no continuation and no frame.
//!
//! The macro does that with a handler which ignores `k`, or only calls it last. `shift!(|k| if ok { k(1) } else { 0 })`
//! becomes, roughly, `{ leave(cx); if ok { enter(1, cx) } else { answer(|| 0, cx) } }`.

use super::context::{Cx, Running, Step};
use super::driver::nesting::Destination;
use super::driver::request::{Passage, Request};
use super::driver::{Driver, Mail, Ran};
use super::mode::Escape;
use super::prompt::{Prompt, Tag};
use core::panic::Location;

/// Comes before the handler. A handler is outside the `wind!`s that its shift leaves, so this runs their `after`.
#[inline]
pub fn leave(here: &impl Running) {
    here.driver().leave_to(Destination::NEAREST);
}

/// Stands for `k(value)`. It runs the `before` of the `wind!`s that [`leave`] has left.
#[inline]
pub fn enter<A>(value: A, here: &impl Running) -> A {
    here.driver().enter_from(Destination::NEAREST);
    value
}

/// As [`leave`], up to a tag's prompt.
#[inline]
#[track_caller]
pub fn leave_to<R, O>(tag: Tag<'_, R, O>, here: &impl Running) {
    let driver = here.driver();
    driver.find(tag.prompt, Location::caller());
    driver.leave_to(Destination(Some(tag.prompt)));
}

/// As [`enter`], from a tag's prompt.
#[inline]
pub fn enter_from<A, R, O>(value: A, tag: Tag<'_, R, O>, here: &impl Running) -> A {
    here.driver().enter_from(Destination(Some(tag.prompt)));
    value
}

/// Runs a handler that ignores its continuation, and then drops the frames up to the nearest prompt.
///
/// The answer goes straight into the slot of that prompt's driver, so however large it is, nothing is allocated.
#[inline]
pub fn answer<'k, 's, A, B, C>(handler: impl FnOnce() -> C, cx: Cx<'k, 's, '_, B, C, Escape>) -> Step<'k, 's, A> {
    /// # Safety
    /// As for [`Request::run`]. The nearest driver that stops shifts holds a `C` in its answer slot.
    #[inline]
    unsafe fn run<C>(driver: Driver<'_>) -> Ran {
        if driver.prompt() == Prompt::THROUGH {
            return Ran::Leaving;
        }
        // SAFETY: this is that driver, and it ends here. The answer is moved out meanwhile, so that it is dropped if a
        // frame's destructor panics.
        unsafe {
            let answer = driver.answer::<C>().read();
            driver.stack().release();
            driver.answer::<C>().write(answer);
        }
        Ran::Answered
    }

    let request = const {
        // SAFETY: the request owns that answer, and is cancelled at most once.
        let drop = |driver: Driver<'_>| unsafe { driver.nearest().answer::<C>().drop_in_place() };
        &Request { run: run::<C>, contents: Mail { drop, is_one_word: true }, passage: Passage::Drops }
    };
    leave(&cx);
    let answer = handler();
    // SAFETY: `C` is the answer type of the nearest driver that stops shifts. The context is consumed, and the answer
    // outlives the prompt.
    unsafe {
        cx.driver.nearest().answer::<C>().write(answer);
        cx.driver.set_request(request);
    }
    Step::new(None)
}
