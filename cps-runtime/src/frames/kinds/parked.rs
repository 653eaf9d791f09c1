//! The frame of code that has reached a multi-shot shift, and whose locals the code after the shift may borrow.
//!
//! The code is an `async` closure, because that is the one way to have `rustc` keep locals in memory that we own. It is
//! polled once, and never goes on: resumptions run closures, in frames above it, which share its locals. When they have
//! all returned through it, it is dropped, and `rustc` drops the locals that it still has.

use crate::frames::context::{Invariant, Step};
use crate::frames::driver::{Abandon, Driver, Ran};
use crate::frames::mode::{Flag, Mode, No, Yes};
use crate::frames::stack::{Frame, Kind, Ops, Stack};
use core::marker::{PhantomData, PhantomPinned};
use core::mem::{ManuallyDrop, forget, needs_drop};
use core::pin::Pin;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;
use core::task::{Context, Poll};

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
    pub unsafe fn write<'k, 's, A>(this: *mut Self, make: impl FnOnce(Parking<'k, 's, A>) -> F) {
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
}

#[repr(C)]
pub(in crate::frames) struct ParkedFrame<M: Mode, F> {
    ops: &'static Ops,
    count: <M::Clones as Flag>::Count,
    watched: Watched<F>,
}

impl<M: Mode, F> ParkedFrame<M, F> {
    const fn ops<A>() -> Ops {
        Ops {
            run: pass_on::<A>,
            drop: if needs_drop::<F>() { Some(Self::discard) } else { None },
            size: size_of::<Self>(),
            kind: if M::Clones::SET { Kind::Counted } else { Kind::Unique },
        }
    }

    /// Pushes the frame, with the coroutine that `make` gives.
    ///
    /// # Safety
    /// The caller has the driver's context, whose mode is `M`, and the frame below expects an `A`. The brand is fresh.
    #[inline(always)]
    pub unsafe fn push<'k, 's, A>(
        driver: Driver,
        make: impl FnOnce(Parking<'k, 's, A>) -> F,
    ) -> (Polled, *mut Watched<F>)
    where
        F: Future,
    {
        // SAFETY: `reserve` makes room for the writes. `make` may push frames or panic, so the frame is on the stack
        // by then, with nothing to drop.
        unsafe {
            let stack = driver.reserve(core::alloc::Layout::new::<Self>());
            let this = stack.top.as_ptr::<Self>();
            (&raw mut (*this).ops).write(const { &Ops { drop: None, ..Self::ops::<A>() } });
            (&raw mut (*this).count).write(M::Clones::count(M::Sends::SET));
            driver.set_top(stack.top);
            let polled = Polled { driver, stack };
            Watched::write(&raw mut (*this).watched, make);
            (*this).ops = const { &Self::ops::<A>() };
            (polled, &raw mut (*this).watched)
        }
    }

    /// # Safety
    /// `frame` is a `Self`, and its last owner calls this once.
    #[inline]
    unsafe fn discard(frame: Frame) {
        // SAFETY: nothing uses the coroutine again.
        unsafe { (&raw mut (*frame.as_ptr::<Self>()).watched.future).drop_in_place() }
    }
}

/// Gives up this branch's share of a parked frame, and leaves the value that was posted for the frame below.
///
/// # Safety
/// The frame is on top of the driver's stack, and an `A` has been posted.
unsafe fn pass_on<A>(_: Frame, driver: Driver) -> Ran {
    // SAFETY: a destructor has no context, so it leaves the mailbox alone. If it panics, the value is dropped, and then
    // the frames that it may borrow from.
    unsafe {
        let guard = Abandon::new(driver);
        let value = driver.collect::<A>();
        driver.drop_top();
        forget(guard);
        driver.post(value);
    }
    Ran::On
}

/// A parked frame during its poll. It is popped unless a shift passes through it.
pub(in crate::frames) struct Polled {
    driver: Driver,
    stack: Stack,
}

impl Polled {
    #[inline]
    pub fn leave(self) {
        forget(self);
    }

    /// Pops the frame of a coroutine that has returned a value, which leaves only links above it.
    ///
    /// # Safety
    /// The frame is a `ParkedFrame<M, F>`.
    #[inline]
    pub unsafe fn pop<M: Mode, F>(self) {
        let Self { driver, stack } = *ManuallyDrop::new(self);
        // SAFETY: the step has come back, so nothing can push over the frame while it is dropped. A future that was
        // written by hand may still have pinned contents.
        unsafe {
            driver.set_stack(stack.without(size_of::<ParkedFrame<M, F>>()));
            ParkedFrame::<M, F>::discard(stack.top);
        }
    }
}

impl Drop for Polled {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this value stands for the frame, and its coroutine is unwinding.
        unsafe { super::coroutine::Polling::unwind(self.driver, self.stack) }
    }
}

/// Lets parked code wait for a step that borrows its locals. The frame below gets that step's `A`.
pub struct Parking<'k, 's, A>(NonNull<Status>, Invariant<(&'k (), &'s (), A)>);

// SAFETY: the brand keeps it inside its coroutine, so the status is alive, and all that changes there is atomic.
unsafe impl<A> Send for Parking<'_, '_, A> {}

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
