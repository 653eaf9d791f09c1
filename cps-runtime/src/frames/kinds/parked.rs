//! The frame of code that has reached a multi-shot shift, and whose locals the code after the shift may borrow.
//!
//! ```text
//! let names = load();  let n = choose(3);  println!("{}", names[n]);
//! ```
//!
//! Every branch reads `names`, so it has to stay where it is, and need not be `Clone`. The code up to `choose` is
//! *parked* with it. That code is an `async` closure, because that is the one way to have `rustc` keep locals in memory
//! that we own. It is polled once, and never goes on: branches run closures, in frames above it, which borrow its
//! locals. When they have all returned through it, it is dropped, and `rustc` drops the locals that it still has.

use super::framed::{Framed, Pushed};
use crate::frames::context::{Invariant, Step};
use crate::frames::driver::{Driver, Ran};
use crate::frames::mode::{Mode, No, Yes};
use crate::frames::stack::{Frame, Ops};
use crate::support::borrowers::{MayBorrow, NoBorrow};
use core::future::Pending;
use core::marker::{PhantomData, PhantomPinned};
use core::pin::Pin;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;
use core::task::{Context, Poll};

/// The coroutine is being made or polled.
const RUNNING: u8 = 0;
/// A [`Stay`] inside the frame holds a step without a value, and with it the borrows of the frames above.
const STAYING: u8 = 1;
/// The poll is over.
const PARKED: u8 = 2;

/// Lies just before the coroutine.
#[repr(C)]
pub(in crate::frames) struct Status {
    /// Atomic because a [`Stay`] can be sent to another thread.
    state: AtomicU8,
    /// The size of this status and the coroutine together.
    size: u32,
}

/// A parked coroutine, with the status that shows whether it has stopped as it should.
#[repr(C)]
pub(in crate::frames) struct Watched<F> {
    status: Status,
    future: F,
}

impl<F: Future> Watched<F> {
    /// Writes the coroutine that `make` gives.
    ///
    /// # Safety
    /// `this` is valid for writes. The brand is fresh, so that the `Parking` cannot outlive the coroutine.
    #[inline(always)]
    pub unsafe fn write<'k, 's, A, Stays>(this: *mut Self, make: impl FnOnce(Parking<'k, 's, A, Stays>) -> F) {
        const { assert!(size_of::<Self>() <= u32::MAX as usize, "a frame is larger than 4 GiB") };
        // SAFETY: `this` is valid for writes, and not null.
        unsafe {
            (&raw mut (*this).status).write(Status { state: AtomicU8::new(RUNNING), size: size_of::<Self>() as u32 });
            (&raw mut (*this).future).write(make(Parking(NonNull::new_unchecked(this.cast()), PhantomData)));
        }
    }

    /// Runs the coroutine to its end, or until it stays for a shift.
    ///
    /// # Safety
    /// `this` has been written and not polled. It does not move, and is dropped before its memory is used again.
    #[inline(always)]
    pub unsafe fn poll(this: *mut Self) -> Option<F::Output> {
        // SAFETY: the coroutine is pinned, as the contract says.
        let (future, state) = unsafe { (Pin::new_unchecked(&mut (*this).future), &(*this).status.state) };
        let polled = future.poll(&mut Context::from_waker(core::task::Waker::noop()));
        let expected = if polled.is_ready() { RUNNING } else { STAYING };
        assert!(state.load(Relaxed) == expected, "a shifting function must await each shifting call, and nothing else");
        state.store(PARKED, Relaxed);
        if let Poll::Ready(output) = polled { Some(output) } else { None }
    }

    /// Pushes a frame with the coroutine that `make` gives.
    ///
    /// # Safety
    /// The caller gives up the driver's context, whose mode is `M`, and the frame below expects an `A`. The brand is
    /// fresh. The future outlives the context's `'s`, and is `Send` if `M` sends.
    #[inline(always)]
    pub unsafe fn push<'d, 'k, 's, M: Mode, A, Stays>(
        driver: Driver<'d>,
        make: impl FnOnce(Parking<'k, 's, A, Stays>) -> F,
    ) -> (Pushed<'d>, *mut Self) {
        let ops: &'static Ops = const { &Framed::<M::Clones, Self>::ops(Self::run::<M, A>) };
        let empty = const { &Ops { drop: None, ..Framed::<M::Clones, Self>::ops(Self::run::<M, A>) } };
        // SAFETY: `make` may push frames or panic, so the frame is on the stack by then, with `Ops` that drop nothing.
        unsafe {
            let pushed = Framed::<M::Clones, Self>::push_empty::<M>(driver, empty);
            let this = Framed::<M::Clones, Self>::contents(pushed.frame());
            Self::write(this, make);
            pushed.frame().as_ptr::<&Ops>().write(ops);
            (pushed, this)
        }
    }

    /// A branch has returned to the frame, and so has no more use for its locals.
    ///
    /// # Safety
    /// As for [`Ops::run`], where `push` pushed the frame with these types.
    unsafe fn run<M: Mode, A>(frame: Frame, driver: Driver<'_>) -> Ran {
        // SAFETY: the frames above and below agree on the `A`.
        unsafe { Framed::<M::Clones, Self>::pass_on(frame, driver, driver.collect::<A>()) }
    }
}

/// Lets parked code wait for a step that borrows its locals. The frame below gets that step's `A`.
///
/// It can wait only if the flag `Stays` is set. So code that never does can run without a frame.
pub struct Parking<'k, 's, A, Stays = Yes>(NonNull<Status>, Invariant<(&'k (), &'s (), A, Stays)>);

// SAFETY: the brand keeps it inside its coroutine, so the status is alive, and all that changes there is atomic.
unsafe impl<A, Stays> Send for Parking<'_, '_, A, Stays> {}

impl<'k, 's, A> Parking<'k, 's, A> {
    /// Gives the step back if it has a value. If not, it never finishes, so that the locals stay where they are.
    #[inline]
    pub fn stay<'borrow>(self, step: Step<'k, 'borrow, A>) -> Result<Step<'k, 's, A>, Stay<'k, 's, 'borrow, A>> {
        match step.value {
            Some(value) => Ok(Step::new(Some(value))),
            None => Err(Stay { parking: self, is_staying: false, types: PhantomData }),
        }
    }
}

impl MayBorrow {
    /// [`Parking::stay`], where the types of the locals show that a step may borrow one of them.
    #[inline]
    pub fn stay<'k, 's, 'borrow, A>(
        self,
        parking: Parking<'k, 's, A>,
        step: Step<'k, 'borrow, A>,
    ) -> Result<Step<'k, 's, A>, Stay<'k, 's, 'borrow, A>> {
        parking.stay(step)
    }
}

impl NoBorrow {
    /// As [`MayBorrow::stay`], for a step that borrows no local, and so is given back at once.
    #[inline]
    pub fn stay<'k, 's, A, Stays>(
        self,
        _: Parking<'k, 's, A, Stays>,
        step: Step<'k, 's, A>,
    ) -> Result<Step<'k, 's, A>, Pending<Step<'k, 's, A>>> {
        Ok(step)
    }
}

/// The future of a step that has no value.
#[must_use]
pub struct Stay<'k, 's, 'borrow, A> {
    parking: Parking<'k, 's, A>,
    is_staying: bool,
    types: PhantomData<(&'borrow (), PhantomPinned)>,
}

impl<'k, 's, A> Future for Stay<'k, 's, '_, A> {
    type Output = Step<'k, 's, A>;

    #[inline]
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        // SAFETY: nothing is moved, and the brand keeps the status alive.
        let (status, this) = unsafe { (self.parking.0.as_ref(), self.get_unchecked_mut()) };
        // Pinned inside the frame, it cannot be leaked, so the borrow checker keeps its borrows until it is dropped.
        let offset = ptr::from_mut(this).addr().wrapping_sub(ptr::from_ref(status).addr());
        if offset < status.size as usize && status.state.load(Relaxed) == RUNNING {
            status.state.store(STAYING, Relaxed);
            this.is_staying = true;
        }
        Poll::Pending
    }
}

impl<A> Drop for Stay<'_, '_, '_, A> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the brand keeps the status alive.
        if self.is_staying && unsafe { self.parking.0.as_ref() }.state.load(Relaxed) == STAYING {
            // The frames above borrow from locals that are about to go.
            crate::frames::abort(crate::frames::DROPPED_SHIFT);
        }
    }
}

/// An `async` closure whose future is `Send` if the flag `Sends` is set. `AsyncFnOnce` has no stable way to say so.
///
/// # Safety
/// If `Sends` is [`Yes`], calling the closure with `Arguments` gives a future that is `Send`.
pub unsafe trait FutureSendIf<Sends, Arguments> {}

// SAFETY: the flag is not set.
unsafe impl<F, Arguments> FutureSendIf<No, Arguments> for F {}
// SAFETY: an `async` closure gives the same future through `FnOnce` as through `AsyncFnOnce`.
unsafe impl<F: FnOnce(A) -> Future, Future: Send, A> FutureSendIf<Yes, (A,)> for F {}
// SAFETY: as for one argument.
unsafe impl<F: FnOnce(A, B, C) -> Future, Future: Send, A, B, C> FutureSendIf<Yes, (A, B, C)> for F {}
