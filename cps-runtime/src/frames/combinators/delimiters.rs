//! The operators that have a body: `prompt!`, `wind!`, `catch_panic!` and `escape!`.

use crate::frames::context::{Cx, Step};
#[cfg(feature = "std")]
use crate::frames::driver::nested::Catch;
use crate::frames::driver::nested::{Boundary, Entry, Wind, nest};
use crate::frames::kinds::escape::Escaping;
use crate::frames::mode::{Fits, Mode, SendMulti};
use crate::frames::prompt::{NewTag, Outside, Prompt};
use crate::frames::stack::Suspended;
use core::panic::Location;

pub(super) const STARTS_ONCE: &str = "a nested driver calls its body once";

/// Runs `body` on a nested driver that has this boundary, and stops no shift.
#[inline]
#[track_caller]
fn within<'k, 's, 'e, B, C, N: Mode, W: Boundary + Fits<N> + 's, T: 's>(
    boundary: W,
    body: impl for<'j> FnOnce(Cx<'j, 's, 'e, B, C, N>) -> Step<'j, 's, T>,
    cx: Cx<'k, 's, 'e, B, C, N>,
) -> Step<'k, 's, W::Output<T>> {
    let mut body = Some(body);
    // SAFETY: the context is given up, and the body's has the same types, as its shifts go to the same prompts.
    Step::new(unsafe {
        let entry = Entry::Call(&mut |driver| body.take().expect(STARTS_ONCE)(Cx::new(driver)).value);
        nest::<N, W, T>(cx.driver, boundary, Suspended::empty(Prompt::THROUGH), Location::caller(), entry)
    })
}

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
            let (prompt, mut body) = (Prompt::fresh(), Some(body));
            // SAFETY: the context is given up. The body is called with `'a` for `'p`, on an empty stack.
            Step::new(unsafe {
                let entry = Entry::Call(&mut |driver| {
                    body.take().expect(STARTS_ONCE)(NewTag::new(prompt), Cx::new(driver)).value
                });
                nest::<N, (), R>(cx.driver, (), Suspended::empty(prompt), Location::caller(), entry)
            })
        }
    )*};
}

prompts! {
    /// `prompt!(|tag| body)`. Shifts to outer tags can capture the caller's frames as far as `N` allows.
    prompt, SendMulti;
    /// As [`prompt`], where only `rustc` knows the body's mode, and the caller's frames have to meet it.
    prompt_within, N;
}

/// `wind!(before, body, after)`. It calls `turn(true)` on every way into `body`, and `turn(false)` on every way out.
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
    within(Wind(turn), body, cx)
}

/// `catch_panic!(body)`, which also catches the panics of the body's resumptions.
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
    within(Catch, body, cx)
}

/// `escape!(|tag| body)`. It runs `body` on the caller's own stack, and catches an `abort!` to the tag.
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
        let escaping = Escaping::start::<N>(cx.driver, Location::caller());
        let result = escaping.run(|name| body(NewTag::new(name), Cx::new(cx.driver)).value);
        escaping.finish(result)
    })
}
