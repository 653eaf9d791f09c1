//! The combinators that only multi-shot code needs, for locals that are borrowed across a shift.

use super::delimiters::STARTS_ONCE;
use crate::frames::context::{Cx, Step};
use crate::frames::driver::Driver;
use crate::frames::driver::nested::{Entry, nest};
use crate::frames::kinds::framed::Framed;
use crate::frames::kinds::parked::{FutureSendIf, Parking, Watched};
use crate::frames::kinds::segment::Segment;
use crate::frames::lending::handover::Handover;
use crate::frames::lending::lender::{Found, Lender, Source};
use crate::frames::lending::loan::{Loan, Loans, Shorter};
use crate::frames::lending::proxy::{MayFork, NeedsProxy, Proxies};
use crate::frames::lending::returning::{Proofs, Returning};
use crate::frames::mode::{Fits, Flag, Mode, Yes};
use crate::frames::prompt::Prompt;
use crate::frames::stack::Suspended;
use crate::support::steps::Steps;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::panic::Location;

/// Runs a [segment](crate::frames::kinds::segment) whose locals nothing borrows after it.
#[inline(always)]
pub fn segment<'k, 's, 'e, B, C, M: Mode, A>(
    cx: Cx<'k, 's, 'e, B, C, M>,
    body: impl for<'j> FnOnce(Segment<'j, 's, 'e, B, C, M>) -> Step<'j, 's, A>,
) -> Step<'k, 's, A> {
    // SAFETY: the body takes any brand, so to it this one is fresh.
    body(unsafe { cx.segment() })
}

/// Runs a segment in a [parked](crate::frames::kinds::parked) frame, where its locals stay if it shifts.
#[inline(always)]
pub fn park<'k, 's, 'e, B, C, M, E: 's, A, F>(cx: Cx<'k, 's, 'e, B, C, M>, locals: E, body: F) -> Step<'k, 's, A>
where
    M: Mode,
    F: for<'j> AsyncFnOnce(E, Segment<'j, 's, 'e, B, C, M>, Parking<'j, 's, A>) -> Step<'j, 's, A> + 's,
    F: for<'j> FutureSendIf<M::Sends, (E, Segment<'j, 's, 'e, B, C, M>, Parking<'j, 's, A>)>,
{
    park_if_needed(cx, Yes::default(), locals, body)
}

/// As [`park`], with a frame only if the body makes the literal `stays` a [`Yes`], as it must in order to wait.
#[inline(always)]
pub fn park_if_needed<'k, 's, 'e, B, C, M, Stays: Flag, E: 's, A, F>(
    cx: Cx<'k, 's, 'e, B, C, M>,
    _stays: Stays,
    locals: E,
    body: F,
) -> Step<'k, 's, A>
where
    M: Mode,
    F: for<'j> AsyncFnOnce(E, Segment<'j, 's, 'e, B, C, M>, Parking<'j, 's, A, Stays>) -> Step<'j, 's, A> + 's,
    F: for<'j> FutureSendIf<M::Sends, (E, Segment<'j, 's, 'e, B, C, M>, Parking<'j, 's, A, Stays>)>,
{
    // SAFETY: the locals last for `'s`.
    unsafe { start_parked(cx, locals, body) }
}

/// As [`park_if_needed`], inside [`returning`].
#[inline(always)]
pub fn park_returning<'k, 's, 'e, B, C, M, Stays: Flag, P: Proofs<'s>, E: 's, A, F>(
    cx: Cx<'k, 's, 'e, B, C, M>,
    _stays: Stays,
    locals: (P, E),
    body: F,
) -> Step<'k, 's, A>
where
    M: Mode,
    F: for<'j> AsyncFnOnce((P, E), Segment<'j, 's, 'e, B, C, M>, Parking<'j, 's, A, Stays>) -> Step<'j, 's, A> + 's,
    F: for<'j> FutureSendIf<M::Sends, ((P, E), Segment<'j, 's, 'e, B, C, M>, Parking<'j, 's, A, Stays>)>,
{
    // SAFETY: `Proofs` shows that a `P` lasts for `'s`, as the other locals do.
    unsafe { start_parked(cx, locals, body) }
}

/// # Safety
/// An `E` stays valid for `'s`.
#[inline(always)]
unsafe fn start_parked<'k, 's, 'e, B, C, M, Stays: Flag, E, A, F>(
    cx: Cx<'k, 's, 'e, B, C, M>,
    locals: E,
    body: F,
) -> Step<'k, 's, A>
where
    M: Mode,
    F: for<'j> AsyncFnOnce(E, Segment<'j, 's, 'e, B, C, M>, Parking<'j, 's, A, Stays>) -> Step<'j, 's, A> + 's,
    F: for<'j> FutureSendIf<M::Sends, (E, Segment<'j, 's, 'e, B, C, M>, Parking<'j, 's, A, Stays>)>,
{
    let driver = cx.driver;
    // SAFETY: the context is given up, and the body's brand is fresh. Branches share the coroutine only through what
    // the frames above it hold, which their own mode bounds; and it is `Send` if they may drop it on another thread.
    // It has no frame only if the mode keeps none, or `Stays` is not set.
    unsafe {
        let make = |parking| body(locals, cx.segment(), parking);
        let needs_frame = const { M::Keeps::SET && Stays::SET };
        Step::new(if needs_frame { in_frame::<M, _, _, _>(driver, make) } else { on_native_stack(make) })
    }
}

/// # Safety
/// As for `Watched::push`.
#[inline(always)]
unsafe fn in_frame<'j, 's, M: Mode, A, Stays, F: Future<Output = Step<'j, 's, A>>>(
    driver: Driver<'_>,
    make: impl FnOnce(Parking<'j, 's, A, Stays>) -> F,
) -> Option<A> {
    // SAFETY: a frame never moves, and is dropped before its chunk is freed. A value shows that no frame is above it,
    // and that the step has come back, so nothing can push over the frame while it is dropped.
    unsafe {
        let (frame, coroutine) = Watched::push::<M, A, Stays>(driver, make);
        let value = Watched::poll(coroutine).and_then(|step| step.value);
        if value.is_some() {
            frame.pop(size_of::<Framed<M::Clones, Watched<F>>>());
            // A future that was written by hand may still have pinned contents.
            coroutine.drop_in_place();
        } else {
            frame.leave();
        }
        value
    }
}

/// # Safety
/// The brand is fresh. The coroutine's mode keeps no frames, or else `Stays` is not set. Then it can only end, with a step
/// whose frames borrow for `'s`, and so not from it.
#[inline(always)]
unsafe fn on_native_stack<'j, 's, A, Stays, F: Future<Output = Step<'j, 's, A>>>(
    make: impl FnOnce(Parking<'j, 's, A, Stays>) -> F,
) -> Option<A> {
    struct Discard<F>(*mut Watched<F>);

    impl<F> Drop for Discard<F> {
        #[inline]
        fn drop(&mut self) {
            // SAFETY: it has been written, and nothing uses it again.
            unsafe { self.0.drop_in_place() }
        }
    }

    let mut memory = MaybeUninit::<Watched<F>>::uninit();
    let place = memory.as_mut_ptr();
    // SAFETY: the coroutine stays in `memory` until `Discard` drops it.
    unsafe {
        Watched::write(place, make);
        let coroutine = Discard(place);
        Watched::poll(coroutine.0)?.value
    }
}

/// Runs `body` with [loans](crate::frames::lending) of the parts that `finder` finds in `source`. If the source is a
/// local, it comes back with the body's value.
#[inline]
#[track_caller]
pub fn lend<'k, 's, 'e, const COUNT: usize, B, C, N, S, Parts, Custom, F, V: 's>(
    cx: Cx<'k, 's, 'e, B, C, N>,
    source: S,
    _parts: Parts,
    _steps: Steps<Custom>,
    finder: F,
    body: impl for<'j, 'x> FnOnce(Lent<'x, 's, Parts>, Cx<'j, 'x, 'e, B, C, N>) -> Step<'j, 'x, V>,
) -> Step<'k, 's, (S::Returned, V)>
where
    N: Mode,
    S: Source + 's,
    F: for<'r> Fn(&'r mut S::Target, Found<'r, Parts>) -> Found<'r, ()> + 's,
    Lender<S, Parts, F, COUNT>: Fits<N>,
    Custom: Flag,
    Parts: MayFork,
    NeedsProxy<Custom, Parts, N>: Proxies<Parts, N, COUNT>,
{
    let lender = Lender::<S, Parts, F, COUNT>::new(source, finder, &cx);
    let (mut body, at) = (Some(body), Location::caller());
    // SAFETY: the context is given up, and the body's has the same answer types. The lender holds only `'s` values, and
    // pointers into them. The finder's type says what parts it puts. The body takes any `'x`, so its loans stay inside the
    // lender's driver. `Custom` is trusted: unless it is set, the finder opens no cell. `Offer` and `Argument` hold the callee to each
    // part's `How`.
    Step::new(unsafe {
        let mut run = |driver: Driver<'_>, lender| {
            body.take().expect(STARTS_ONCE)(Lent(Loans::of(lender), PhantomData), Cx::new(driver)).value
        };
        let entry = Entry::Call(&mut |driver| {
            let lender = Lender::<S, Parts, F, COUNT>::start(driver);
            match const { NeedsProxy::<Custom, Parts, N>::SET } {
                true => NeedsProxy::<Custom, Parts, N>::run(driver, lender, at, &mut run),
                false => run(driver, lender),
            }
        });
        nest::<N, _, V>(cx.driver, lender, Suspended::empty(Prompt::THROUGH), at, entry)
    })
}

/// Runs `body`, which can shorten loans to a time of its own. Its value cannot borrow from those.
#[inline(always)]
pub fn pass_on<'k, 's, 'e, B, C, N, V>(
    cx: Cx<'k, 's, 'e, B, C, N>,
    body: impl for<'x> FnOnce(Shorter<'x, 's>, Cx<'k, 'x, 'e, B, C, N>) -> Step<'k, 'x, V>,
) -> Step<'k, 's, V> {
    body(Shorter::new(), cx)
}

/// Runs a call that is given all of a loan, and whose result may borrow from it.
#[inline(always)]
pub fn hand_over<'k, 's, 'e, 'a, T: ?Sized, B, C, N, V>(
    cx: Cx<'k, 's, 'e, B, C, N>,
    loan: Loan<'a, T>,
    call: impl FnOnce(Handover<'_, 'a, T>, Cx<'k, 's, 'e, B, C, N>) -> Step<'k, 's, V>,
) -> Step<'k, 's, V> {
    loan.watched(cx.driver, |handover| call(handover, cx))
}

/// Runs a segment that may [return a borrow](crate::frames::lending::returning) of a loan that lasts for `'x`.
#[inline(always)]
pub fn returning<'k, 's, 'e, 'x, B, C, N, V>(
    cx: Cx<'k, 's, 'e, B, C, N>,
    body: impl for<'b> FnOnce(Returning<'b, 'x>, Cx<'k, 's, 'e, B, C, N>) -> Step<'k, 's, V>,
) -> Step<'k, 's, V> {
    body(Returning::new(), cx)
}

/// Loans on their way into a body. This type tells it that what its caller lends outlives them.
pub struct Lent<'x, 's, Parts>(pub Loans<'x, Parts>, PhantomData<&'x &'s ()>);
