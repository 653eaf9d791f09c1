//! The two ways in which generated code starts a driver of its own: `reset!` for a new computation, and `resume!` for a
//! continuation.

use super::context::{Cx, Step};
use super::continuation::Resumable;
pub use super::driver::nested::Resumption;
use super::driver::nested::{Entry, Undelivered, nest};
use super::driver::nesting::Under;
use super::driver::{Driver, OnPanic, Ran};
use super::mode::{Fits, Mode, SendMulti};
use super::native_stack;
use super::prompt::Prompt;
use super::stack::{Frame, Place, Stack, Suspended};
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, forget, transmute_copy};
use core::panic::Location;

/// `reset!(body)`. The body starts on an empty stack, which meets every mode.
#[inline(always)]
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

/// The driver's address goes only to calls that are inlined. So if all shifts run in place, it is optimised away.
#[inline]
fn reset_at<'e, B: 'e, C: 'e>(
    at: Place,
    body: impl for<'k> FnOnce(Cx<'k, 'e, 'e, B, C, SendMulti>) -> Step<'k, 'e, B>,
) -> C {
    struct Unwind<'d, C>(Driver<'d>, PhantomData<C>);

    impl<C> Drop for Unwind<'_, C> {
        #[inline]
        fn drop(&mut self) {
            // SAFETY: the body has unwound, so the driver is idle and does not run again. It was made with this `C`.
            unsafe { self.0.moved::<C, _>(|driver| drop(OnPanic::new(driver, Frame::bottom()))) }
        }
    }

    // SAFETY: the body gets the only context of a new driver. A value shows that `B` is `C`, and that at most links are
    // left. Otherwise there is a request.
    unsafe {
        Driver::with::<C, _>(Stack::empty(), Prompt::NAMELESS, Under::plain_code(at), |driver| {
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

/// `resume!(k, value)`: runs a continuation inside this computation, so that its shifts can reach the prompts around
/// it.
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
    let outer = cx.driver;
    // SAFETY: the context is given up, and `'a` outlives the nested driver. Untagged shifts pass through it only to the
    // prompt that their types were made for, and only if they keep the answer type, so the bottom gets an answer.
    Step::new(unsafe {
        let mut value = Some(Undelivered::post(outer, value));
        let (stack, prompt) = k.into_frames().into_suspended().into_parts();
        let prompt = if prompt.continues(outer.nearest().prompt()) { Prompt::THROUGH } else { prompt };
        nest::<N, _, _>(
            outer,
            Resumption,
            Suspended::new(stack, prompt),
            Location::caller(),
            Entry::Deliver(&mut value),
        )
    })
}
