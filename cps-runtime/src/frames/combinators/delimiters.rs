//! The operators that have a body: `prompt!`, `escape!`, `wind!` and `catch_panic!`.

use crate::frames::context::{Cx, Step};
use crate::frames::driver::{Driver, Ran};
#[cfg(feature = "std")]
use crate::frames::driver::nested::Catch;
use crate::frames::driver::nested::{Boundary, Wind, nest};
use crate::frames::kinds::escape::Escaping;
use crate::frames::mode::{Fits, Mode, SendMulti};
use crate::frames::prompt::{NewTag, Outside, Prompt};
use crate::frames::stack::Suspended;
use core::panic::Location;

macro_rules! prompts {
    ($($(#[$doc:meta])* $name:ident, $inside:ty;)*) => {$(
        $(#[$doc])*
        #[inline]
        #[track_caller]
        pub fn $name<'k, 's, 'a: 's, B, N, R: 'a>(
            body: impl for<'p, 'j> FnOnce(NewTag<'p, 'a, R, Outside<'a>>, Cx<'j, 'p, 'a, R, R, $inside>) -> Step<'j, 'p, R>,
            _mode: N,
            cx: Cx<'k, 's, '_, B, B, N>,
        ) -> Step<'k, 's, R>
        where
            N: Mode,
            (): Fits<N>,
        {
            let prompt = Prompt::fresh();
            // SAFETY: the context is given up. The body is called with `'a` for `'p`, on an empty stack.
            Step::new(unsafe {
                level::<N, _, _>(cx.driver, prompt, (), |driver| body(NewTag::new(prompt), Cx::new(driver)).value)
            })
        }
    )*};
}

prompts! {
    /// Delimits `body`. Shifts to outer tags can capture the caller's frames as far as `N` allows.
    prompt, SendMulti;
    /// As [`prompt`], where only `rustc` knows the body's mode, and the caller's frames have to meet it.
    prompt_within, N;
}

/// Calls `turn(true)` on every way into `body`, and `turn(false)` on every way out.
#[inline]
#[track_caller]
pub fn wind<'k, 's, 'e, B, C, N, F, T: 's>(
    turn: F,
    body: impl for<'j> FnOnce(Cx<'j, 's, 'e, B, C, N>) -> Step<'j, 's, T>,
    _mode: N,
    cx: Cx<'k, 's, 'e, B, C, N>,
) -> Step<'k, 's, T>
where
    N: Mode,
    F: FnMut(bool) + 's,
    Wind<F>: Fits<N>,
{
    // SAFETY: the context is given up, and the body's has the same types.
    Step::new(unsafe { level::<N, _, _>(cx.driver, Prompt::THROUGH, Wind(turn), |driver| body(Cx::new(driver)).value) })
}

#[cfg(feature = "std")]
#[inline]
#[track_caller]
pub fn catch_panic<'k, 's, 'e, B, N, T: 's>(
    body: impl for<'j> FnOnce(Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, T>,
    _mode: N,
    cx: Cx<'k, 's, 'e, B, B, N>,
) -> Step<'k, 's, std::thread::Result<T>>
where
    N: Mode,
    Catch: Fits<N>,
{
    // SAFETY: the context is given up, and the body's has the same types.
    Step::new(unsafe { level::<N, _, _>(cx.driver, Prompt::THROUGH, Catch, |driver| body(Cx::new(driver)).value) })
}

/// # Safety
/// As for `nest`. `body` gets the new driver's context, and gives no value only if it leaves a request.
#[inline]
#[track_caller]
pub(super) unsafe fn level<N: Mode, W: Boundary + Fits<N>, T>(
    outer: Driver,
    prompt: Prompt,
    boundary: W,
    body: impl FnOnce(Driver) -> Option<T>,
) -> Option<W::Output<T>> {
    let mut body = Some(body);
    // SAFETY: the new stack is empty, as `call` asks, and `Requested` describes a body without a value.
    unsafe {
        nest::<N, W, T>(outer, Suspended::empty(prompt), boundary, Location::caller(), &mut |driver| {
            driver.call(|| body.take().expect("a level starts once")(driver)).ok_or(Ran::Requested)
        })
    }
}

/// Runs `body` on the caller's own stack, and catches an `abort!` to its tag.
#[inline]
#[track_caller]
pub fn escape<'k, 's, 'e, B, N, R: 's>(
    body: impl for<'p, 'j> FnOnce(NewTag<'p, 's, R, Outside<'p>>, Cx<'j, 'p, 'e, B, B, N>) -> Step<'j, 'p, R>,
    _mode: N,
    cx: Cx<'k, 's, 'e, B, B, N>,
) -> Step<'k, 's, R>
where
    N: Mode,
{
    // SAFETY: the context is given up. The body is called with `'s` for `'p`.
    Step::new(unsafe {
        let escaping = Escaping::<N>::start(cx.driver, Location::caller());
        let result = body(NewTag::new(escaping.escape), Cx::new(cx.driver)).value;
        escaping.finish(result)
    })
}
