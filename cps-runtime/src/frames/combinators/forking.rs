//! The combinators that only code which may be resumed more than once needs.

use super::delimiters::level;
use crate::frames::context::{Cx, Step};
use crate::frames::lending::lender::{Found, Lender, Source};
use crate::frames::lending::loan::Loans;
use crate::frames::mode::{Fits, Flag, Flags, Mode};
use crate::frames::kinds::parked::{FutureSendIf, ParkedFrame, Parking, Watched};
use crate::frames::prompt::Prompt;
use crate::frames::kinds::segment::Segment;
use core::mem::MaybeUninit;

/// Runs a segment that leaves no locals behind.
#[inline(always)]
pub fn segment<'k, 's, 'e, B, C, M: Mode, A>(
    cx: Cx<'k, 's, 'e, B, C, M>,
    body: impl for<'j> FnOnce(Segment<'j, 's, 'e, B, C, M>) -> Step<'j, 's, A>,
) -> Step<'k, 's, A> {
    // SAFETY: the context is given up, and the body's brand is fresh.
    Step::new(body(unsafe { Cx::new(cx.driver).segment() }).value)
}

/// Runs a segment in a frame, where its locals stay if it shifts.
#[inline(always)]
pub fn park<'k, 's, 'e, B, C, M, E: 's, A, F>(cx: Cx<'k, 's, 'e, B, C, M>, locals: E, body: F) -> Step<'k, 's, A>
where
    M: Mode,
    F: for<'j> AsyncFnOnce(E, Segment<'j, 's, 'e, B, C, M>, Parking<'j, 's, A>) -> Step<'j, 's, A> + 's,
    F: for<'j> FutureSendIf<M::Sends, (E, Segment<'j, 's, 'e, B, C, M>, Parking<'j, 's, A>)>,
{
    let driver = cx.driver;
    // SAFETY: the context is given up, and the body's brand is fresh. Resumptions share the coroutine only through what
    // the frames above it hold, which their own mode bounds; and it is `Send` if they may drop it on another thread.
    unsafe {
        let make = |parking| body(locals, Cx::new(driver).segment(), parking);
        Step::new(if M::Keeps::SET { in_frame::<M, _, _>(driver, make) } else { on_native_stack(make) })
    }
}

/// # Safety
/// As for `ParkedFrame::push`.
#[inline(always)]
unsafe fn in_frame<'j, 's, M: Mode, A, F: Future<Output = Step<'j, 's, A>>>(
    driver: crate::frames::driver::Driver,
    make: impl FnOnce(Parking<'j, 's, A>) -> F,
) -> Option<A> {
    // SAFETY: a frame never moves, and is dropped before its chunk is freed. A value shows that no frame is above it.
    unsafe {
        let (frame, coroutine) = ParkedFrame::<M, F>::push::<A>(driver, make);
        let value = Watched::poll(coroutine).and_then(|step| step.value);
        match value {
            Some(_) => frame.pop::<M, F>(),
            None => frame.leave(),
        }
        value
    }
}

/// # Safety
/// The brand is fresh, and the coroutine's mode keeps no frames.
#[inline(always)]
unsafe fn on_native_stack<'j, 's, A, F: Future<Output = Step<'j, 's, A>>>(make: impl FnOnce(Parking<'j, 's, A>) -> F) -> Option<A> {
    struct Discard<F>(*mut Watched<F>);

    impl<F> Drop for Discard<F> {
        #[inline]
        fn drop(&mut self) {
            // SAFETY: it has been written, and nothing uses it again.
            unsafe { self.0.drop_in_place() }
        }
    }

    let mut memory = MaybeUninit::<Watched<F>>::uninit();
    // SAFETY: the coroutine stays in `memory` until `Discard` drops it.
    unsafe {
        Watched::write(memory.as_mut_ptr(), make);
        let coroutine = Discard(memory.as_mut_ptr());
        Watched::poll(coroutine.0)?.value
    }
}

/// Runs `body` with loans of the parts that `finder` finds in `source`. If that is a local, it comes back with the value.
#[inline]
#[track_caller]
pub fn lend<'k, 's, 'e, const COUNT: usize, B, C, N, S, Parts, F, V: 's>(
    cx: Cx<'k, 's, 'e, B, C, N>,
    source: S,
    _parts: Parts,
    finder: F,
    body: impl for<'j, 'x> FnOnce(Lent<'x, 's, Parts>, Cx<'j, 'x, 'e, B, C, N>) -> Step<'j, 'x, V>,
) -> Step<'k, 's, (S::Returned, V)>
where
    N: Mode,
    S: Source + 's,
    F: for<'r> Fn(&'r mut S::Target, Found<'r, Parts>) -> Found<'r, ()> + 's,
    Lender<S, Parts, F, COUNT>: Fits<N>,
{
    // SAFETY: the context is given up, and the body's has the same answer types. `'x` keeps the loans inside the level.
    Step::new(unsafe {
        let lender = Lender::<S, Parts, F, COUNT>::new(source, finder, Flags::of::<N>(), cx.driver);
        let loans = Lent(Loans::of(lender.name()), core::marker::PhantomData);
        level::<N, _, _>(cx.driver, Prompt::THROUGH, lender, |driver| {
            Lender::<S, Parts, F, COUNT>::start(driver);
            body(loans, Cx::new(driver)).value
        })
    })
}

/// Loans on their way into a body. This type tells it that what its caller lends outlives them.
pub struct Lent<'x, 's, Parts>(pub Loans<'x, Parts>, core::marker::PhantomData<&'x &'s ()>);
