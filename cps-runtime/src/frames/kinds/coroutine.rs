//! The frame of a one-shot body that `rustc` has made into a coroutine: the state machine of an `async` closure.
//!
//! The closure gets a [`Task`], which stands in for the context. A shifting call `ask()` in it becomes:
//!
//! ```text
//! match ask(task.pass()).on(task) { Ok(value) => value.take(), Err(shifted) => shifted.await }
//! ```
//!
//! The callee is not part of the coroutine, as an awaited `async fn` would be. Its frames go on the stack above the
//! coroutine and borrow from it, and a resumption runs the top one without polling those below.
//!
//! That is sound only if the coroutine is really stopped inside the `await`, which safe code could fake. So [`State`]
//! allows one call at a time, and the [`Wait`] must be pinned inside the frame: there it cannot be leaked, and until it
//! is dropped the borrow checker keeps the callee's borrows alive.

use super::framed::Pushed;
use crate::frames::context::{Callee, Cx, Here, Invariant, MetBy, Running, Step};
use crate::frames::driver::{Driver, OnPanic, Ran};
use crate::frames::mode::{Flag, Mode, Once, Yes};
use crate::frames::stack::{Frame, Kind, Ops};
use crate::frames::{DROPPED_SHIFT, abort, native_stack};
use core::cell::Cell;
use core::marker::{PhantomData, PhantomPinned};
use core::mem::{ManuallyDrop, forget, replace};
use core::pin::Pin;
use core::ptr::{self, NonNull};
use core::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

/// What a coroutine is doing. Any value but those named is the offset in the frame of a [`Wait`] that is waiting.
#[derive(Clone, Copy, PartialEq)]
struct State(u32);

impl State {
    /// Being polled, with no call under way.
    const RUNNING: Self = Self(0);
    /// A context has been passed, and its step has not come back.
    const CALLING: Self = Self(1);
    /// Not started, finished, or misused.
    const CLOSED: Self = Self(2);
    /// Waiting, where there is no frame. Offsets are larger, as the control comes first.
    const ABANDONED: Self = Self(3);

    #[inline(always)]
    fn is_waiting(self) -> bool {
        self.0 >= Self::ABANDONED.0
    }
}

/// The start of a coroutine's frame, through which its code and the driver talk.
#[repr(C)]
pub(in crate::frames) struct Control<M: Mode> {
    ops: &'static Ops,
    /// The driver that is polling. It dangles between polls, when the state is never running.
    driver: Driver<'static>,
    state: State,
    /// Whether the driver is polling it, and not the native caller that pushed it.
    is_resumed: bool,
    /// The thread that is polling, if the [`Task`] is `Send`.
    thread: <M::Sends as Flag>::Word,
}

/// The `'e`, answer type and mode of a [`Task`], as one type that a closure can leave to inference.
pub struct Scope<'e, B, M>(Invariant<(&'e (), B, M)>);

/// A coroutine's handle on its `Control`: the start of its frame, or a native local if its mode keeps no frames.
pub struct Task<'k, S> {
    control: NonNull<u8>,
    brand: Invariant<(&'k (), S)>,
}

impl<S> Clone for Task<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Task<'_, S> {}

// SAFETY: every use checks the thread, in `control` or `Turn::around`. Between polls the state gives no context.
unsafe impl<B, M: Mode<Keeps = Yes, Sends = Yes>> Send for Task<'_, Scope<'_, B, M>> {}
// SAFETY: as for `Send`.
unsafe impl<B, M: Mode<Keeps = Yes, Sends = Yes>> Sync for Task<'_, Scope<'_, B, M>> {}

impl<'k, 'e, B: 'e, M: Mode> Task<'k, Scope<'e, B, M>> {
    /// The context for one call.
    #[inline]
    pub fn pass<'s, To: Callee<'k, 's, 'e, Needs: MetBy<B, B, M, ()>>>(self) -> To {
        // SAFETY: `start_call` has found the coroutine running, so it is on top of that driver's stack.
        To::take(unsafe { Cx::new(self.start_call()) })
    }

    /// The driver, which nothing else gets until the call has come back.
    #[inline]
    pub(in crate::frames) fn start_call(self) -> Driver<'k> {
        let driver = self.driver();
        // SAFETY: the brand keeps the control alive, and `driver` has checked the thread. The poll can end only once
        // the call's step has come back, or with a panic, so the driver outlives the call's context.
        unsafe {
            (*self.control()).state = State::CALLING;
            driver.unbounded()
        }
    }

    /// # Safety
    /// `'j` is fresh and ends within `'k`, and `self` is not used again.
    #[inline]
    pub(in crate::frames) unsafe fn rebranded<'j>(self) -> Task<'j, Scope<'e, B, M>> {
        Task { control: self.control, brand: PhantomData }
    }
}

// SAFETY: a coroutine is running only while its driver polls it, with no call under way.
unsafe impl<B, M: Mode> Running for Task<'_, Scope<'_, B, M>> {
    #[inline]
    fn driver(&self) -> Driver<'_> {
        // SAFETY: `control` returns a live control, and only to the thread that may use it.
        let Control { state, driver, .. } = unsafe { &*self.control() };
        if *state != State::RUNNING {
            misuse();
        }
        *driver
    }
}

impl<B, M: Mode> Here for Task<'_, Scope<'_, B, M>> {
    type Mode = M;
}

impl<B, M: Mode> Task<'_, Scope<'_, B, M>> {
    /// The brand keeps a task inside its coroutine, so this is alive.
    #[inline]
    fn control(self) -> *mut Control<M> {
        let control = self.control.cast::<Control<M>>().as_ptr();
        // SAFETY: the brand keeps the control alive. Only `Control::resume` and `Control::close` change `thread`, and they
        // run no other code. Whoever reaches a task between polls owns or borrows its frames, or is one of their destructors,
        // which run after `close`.
        let polling = || M::Sends::read(unsafe { &(*control).thread });
        if M::Sends::SET && polling().is_some_and(|thread| thread != native_stack::thread()) {
            // Not a panic: a `Wait` that is being dropped must not go unrecorded.
            abort("a shifting call was made from another thread");
        }
        control
    }
}

/// Marks the branch that calls it as unlikely.
#[cold]
#[inline(always)]
fn rarely() {}

#[cold]
fn misuse() -> ! {
    panic!("a shifting function must await each shifting call at once, and nothing else");
}

impl<'k, 's, A> Step<'k, 's, A> {
    /// This call's value, or its future. A value that went through the future would be copied into the frame and out.
    ///
    /// The result has no destructor, or the frame would need room for it and a drop flag for each call.
    #[inline]
    pub fn on<'e, B, M: Mode>(
        self,
        task: Task<'k, Scope<'e, B, M>>,
    ) -> Result<Returned<A>, Shifted<'k, 's, 'e, A, B, M>> {
        let Some(value) = self.value else {
            return Err(Shifted(task, PhantomData));
        };
        // SAFETY: the brand shows that this is the step of the call under way, which has now ended.
        unsafe { (*task.control()).state = State::RUNNING };
        Ok(Returned(ManuallyDrop::new(value)))
    }

    /// As [`Self::on`], for where only a suffix can be written.
    #[inline]
    pub fn future_on<B, M: Mode>(self, task: Task<'k, Scope<'_, B, M>>) -> impl Future<Output = A> {
        let outcome = self.on(task).map(Returned::take);
        async move {
            match outcome {
                Ok(value) => value,
                Err(shifted) => shifted.await,
            }
        }
    }
}

/// The value of a call that did not shift.
#[must_use]
pub struct Returned<A>(ManuallyDrop<A>);

impl<A> Returned<A> {
    #[inline(always)]
    pub fn take(self) -> A {
        ManuallyDrop::into_inner(self.0)
    }
}

/// A call that has shifted, and is to be awaited.
#[must_use]
pub struct Shifted<'k, 's, 'e, A, B, M>(Task<'k, Scope<'e, B, M>>, PhantomData<(&'s (), A)>);

impl<'k, 's, 'e, A, B, M: Mode> IntoFuture for Shifted<'k, 's, 'e, A, B, M> {
    type Output = A;
    type IntoFuture = Wait<'k, 's, 'e, A, B, M>;

    #[inline(always)]
    fn into_future(self) -> Self::IntoFuture {
        Wait { mark: self.0, types: PhantomData }
    }
}

/// The future of the value of a call that has shifted.
///
/// The time that a shift takes goes mostly to stores and saved registers. So this is one word, and ends the process on a
/// misuse, since a panic would need registers for unwinding.
#[must_use]
pub struct Wait<'k, 's, 'e, A, B, M: Mode> {
    /// Its task, with [`HAS_WAITED`] added to the pointer once it has been polled.
    mark: Task<'k, Scope<'e, B, M>>,
    types: PhantomData<(&'s (), A, PhantomPinned)>,
}

const HAS_WAITED: usize = 1;

impl<A, B, M: Mode> Future for Wait<'_, '_, '_, A, B, M> {
    type Output = A;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<A> {
        // SAFETY: nothing moves. A `Wait` waits once, for the call under way, pinned in its own task's frame. No other can
        // come to have its offset, as dropping it meanwhile ends the process. If it started in an earlier turn, this one
        // is a resumption, and that call's result is still in the mailbox: a task that is waiting gives no context.
        // Without a frame, only the native control's state is set. A control is aligned, so `HAS_WAITED` is a free bit.
        unsafe {
            let this = self.get_unchecked_mut();
            // Without a frame it is never resumed. Saying so leaves the loops around it one entry, as in plain code.
            if !M::Keeps::SET {
                if this.mark.control.addr().get() & HAS_WAITED != 0 {
                    abort(DROPPED_SHIFT);
                }
                (*this.mark.control()).state = State::ABANDONED;
                this.mark.control = this.mark.control.add(HAS_WAITED);
                return Poll::Pending;
            }
            let Some((turn, waiting)) = Turn::around(this, context) else { abort(DROPPED_SHIFT) };
            // The fields that are used here have the same place in every mode.
            let control = turn.frame.as_ptr::<Control<Once>>();
            if this.mark.control == turn.frame.0 {
                (this.mark.control, (*control).state) = (turn.frame.0.add(HAS_WAITED), waiting);
                turn.has_shifted.set(true);
                Poll::Pending
            } else if (*control).state == waiting && !turn.has_shifted.get() {
                (*control).state = State::RUNNING;
                Poll::Ready((*control).driver.collect())
            } else {
                abort(DROPPED_SHIFT)
            }
        }
    }
}

impl<A, B, M: Mode> Drop for Wait<'_, '_, '_, A, B, M> {
    #[inline]
    fn drop(&mut self) {
        if M::Keeps::SET && self.mark.control.addr().get() & HAS_WAITED != 0 {
            // SAFETY: this gives its task back, and the brand keeps that task's control alive.
            let state = unsafe { (*Task { control: self.mark.control.sub(HAS_WAITED), ..self.mark }.control()).state };
            if state.is_waiting() {
                // The callee may be running, on what it borrows from here.
                abort(DROPPED_SHIFT);
            }
        }
    }
}

/// One poll of a frame. It reaches a [`Wait`] as the data of the waker.
///
/// A task leads to the same frame, but is read from memory. The optimiser knows all of this, and so can drop most checks.
pub(in crate::frames) struct Turn {
    frame: Frame,
    size: usize,
    thread: usize,
    /// A `Wait` has started to wait during this poll.
    has_shifted: Cell<bool>,
}

/// A clone of the waker could outlive the turn, so it is one that has none.
static TURN_WAKER: RawWakerVTable =
    RawWakerVTable::new(|_| RawWaker::new(ptr::null(), Waker::noop().vtable()), |_| {}, |_| {}, |_| {});

impl Turn {
    /// The waker through which a [`Wait`] finds this turn.
    ///
    /// # Safety
    /// The turn has its frame's true size, and outlives the waker. That is used for one poll, of the frame's coroutine.
    #[inline(always)]
    pub unsafe fn waker(&self) -> ManuallyDrop<Waker> {
        // SAFETY: the waker's functions do nothing with its data.
        ManuallyDrop::new(unsafe { Waker::new(ptr::from_ref(self).cast(), &TURN_WAKER) })
    }

    /// Panics unless a poll that is pending has made a new shift.
    #[inline(always)]
    pub fn expect_shift(&self) {
        if !self.has_shifted.get() {
            misuse();
        }
    }

    /// Without `std` no task is `Send`, so what lies in a frame stays on its thread.
    #[inline(always)]
    fn thread() -> usize {
        if cfg!(feature = "std") { native_stack::thread() } else { 0 }
    }

    /// The turn of `context` and the state in which `wait` is waiting, if that lies in the frame that this thread polls.
    #[inline(always)]
    fn around<'w, T>(wait: &T, context: &Context<'w>) -> Option<(&'w Self, State)> {
        let waker = Some(context.waker()).filter(|waker| ptr::eq(waker.vtable(), &TURN_WAKER))?;
        // SAFETY: only `Self::waker` makes such a waker, and its turn outlives it. Other threads do not get the cell.
        let turn = unsafe { &*waker.data().cast::<Self>() };
        let offset = ptr::from_ref(wait).addr().wrapping_sub(turn.frame.0.addr().get());
        // No chunk is larger than a `u32` holds.
        (offset < turn.size && turn.thread == Self::thread()).then_some((turn, State(offset as u32)))
    }
}

/// A closure whose future is `Send`. `AsyncFnOnce` has no stable way to say so.
#[cfg(feature = "std")]
pub trait SendBody<T, A> {
    type Future: Future<Output = A> + Send;

    fn into_future(self, task: T) -> Self::Future;
}

#[cfg(feature = "std")]
impl<T, A, Body: FnOnce(T) -> F, F: Future<Output = A> + Send> SendBody<T, A> for Body {
    type Future = F;

    #[inline]
    fn into_future(self, task: T) -> F {
        self(task)
    }
}

/// An `async` closure that takes the parts of a tuple, and then a task.
pub trait Spread<Args, T, A> {
    fn spread(self, arguments: Args, task: T) -> impl Future<Output = A>;
}

/// The frame of the coroutine `F`, in mode `M`.
#[repr(C)]
pub(in crate::frames) struct TaskFrame<M: Mode, F> {
    control: Control<M>,
    future: F,
}

impl<M: Mode, F: Future> TaskFrame<M, F> {
    pub const fn ops(run: unsafe fn(Frame, Driver<'_>) -> Ran) -> Ops {
        Ops { run, drop: Some(Self::discard), size: size_of::<Self>(), kind: Kind::Unique }
    }

    /// Where the coroutine is, if `frame` is a `Self`.
    #[inline(always)]
    pub fn future(frame: Frame) -> *mut F {
        frame.as_ptr::<F>().wrapping_byte_add(core::mem::offset_of!(Self, future))
    }

    /// # Safety
    /// As for [`Ops::drop`], where `frame` is a `Self`.
    #[inline]
    pub unsafe fn discard(frame: Frame) {
        // SAFETY: the future is dropped once, where it was pinned. The task is closed, so a destructor can get a context only
        // from a call that was under way at a panic, and then `Pushed::unwind` keeps the frame on a live driver.
        unsafe {
            Control::<M>::close(frame);
            Self::future(frame).drop_in_place();
        }
    }
}

// None of this depends on the coroutine's type, so that a build compiles it once.
impl<M: Mode> Control<M> {
    /// # Safety
    /// `frame` is a live coroutine's frame of mode `M`, and is not being polled.
    #[inline]
    unsafe fn close(frame: Frame) {
        let control = frame.as_ptr::<Self>();
        // SAFETY: such a frame starts with its `Control`, and nothing else is using that.
        unsafe { ((*control).state, (*control).thread) = (State::CLOSED, M::Sends::word(native_stack::thread)) }
    }

    /// Starts a frame, and returns it with its task. While the future is being made, the task is closed, so
    /// nothing can push over the frame.
    ///
    /// # Safety
    /// The caller has the driver's context, whose mode allows `M`; `M` keeps frames and does not clone them. The task
    /// can be kept nowhere but in the frame's future. The frame fits on the stack. `ops` is that of the frame that will
    /// be written, and `S` is a `Scope` with this `M`.
    #[inline]
    pub unsafe fn prepare<'k, S>(driver: Driver<'_>, ops: &'static Ops) -> (Frame, Task<'k, S>) {
        // SAFETY: there is aligned room for the frame, which starts with its `Control`.
        unsafe {
            let frame = Frame(driver.stack().top.0.sub(ops.size));
            frame.as_ptr::<Self>().write(Self {
                ops,
                driver: driver.unbounded(),
                state: State::CLOSED,
                is_resumed: false,
                thread: M::Sends::word(native_stack::thread),
            });
            (frame, Task { control: frame.0, brand: PhantomData })
        }
    }

    /// The control of a coroutine that needs no frame.
    ///
    /// # Safety
    /// The caller has the driver's context, whose mode allows `M`, and `M` keeps no frames. The result is not used after
    /// the native call that has the context.
    #[inline]
    pub unsafe fn native(driver: Driver<'_>) -> Self {
        // SAFETY: the control is used only during the native call that has the context.
        let driver = unsafe { driver.unbounded() };
        Self {
            ops: Frame::BOTTOM_OPS,
            driver,
            state: State::RUNNING,
            is_resumed: false,
            thread: M::Sends::word(native_stack::thread),
        }
    }

    /// # Safety
    /// The control comes from `native`, and outlives the task. `S` is a `Scope` with this `M`.
    #[inline]
    pub unsafe fn task<'k, S>(control: NonNull<Self>) -> Task<'k, S> {
        Task { control: control.cast(), brand: PhantomData }
    }

    /// The result of a coroutine that needs no frame. It must have stopped for a shift, or returned without one.
    #[inline]
    pub fn conclude<A>(&mut self, polled: Poll<A>) -> Option<A> {
        match (polled, replace(&mut self.state, State::CLOSED)) {
            (Poll::Ready(value), State::RUNNING) => Some(value),
            (Poll::Pending, State::ABANDONED) => None,
            _ => misuse(),
        }
    }

    /// # Safety
    /// `frame` comes from `prepare`, and its future has been written. The caller runs the driver that `prepare` had, whose
    /// stack has not changed since.
    #[inline]
    pub unsafe fn push(frame: Frame, driver: Driver<'_>) {
        // SAFETY: the frame starts with its `Control`, and is whole, so it can be the top.
        unsafe {
            (*frame.as_ptr::<Self>()).state = State::RUNNING;
            driver.set_top(frame);
        }
    }

    /// # Safety
    /// `frame` is a coroutine's frame of mode `M`. It is on top of the driver's stack, and is waiting for the value in
    /// the mailbox.
    #[inline]
    pub unsafe fn resume(frame: Frame, driver: Driver<'_>) {
        let thread = M::Sends::word(native_stack::thread);
        // SAFETY: a waiting frame is alive, and is not being polled.
        unsafe {
            let control = frame.as_ptr::<Self>();
            // A load is cheaper than a store.
            if !(*control).is_resumed {
                rarely();
                (*control).is_resumed = true;
            }
            // Even if the address is the same: a pointer to an earlier driver gives no access to this one.
            ((*control).driver, (*control).thread) = (driver.unbounded(), thread);
        }
    }
}

/// A coroutine's frame, during a poll. If that panics, this drops the frame.
///
/// It is one pointer, and finds the rest in the [`Control`], so that the coroutine's body has the registers to itself.
pub(in crate::frames) struct Polling<M: Mode>(Frame, PhantomData<M>);

impl<M: Mode> Polling<M> {
    /// # Safety
    /// `frame` is a coroutine's frame of mode `M`, on top of its driver's stack, and has just been pushed or resumed.
    #[inline(always)]
    pub unsafe fn new(frame: Frame) -> Self {
        Self(frame, PhantomData)
    }

    /// The turn for one poll of the frame, which has this size.
    #[inline(always)]
    pub fn turn(&self, size: usize) -> Turn {
        Turn { frame: self.0, size, thread: Turn::thread(), has_shifted: Cell::new(false) }
    }

    /// Leaves the frame on the stack, for the shift that is passing through it.
    #[inline(always)]
    pub fn leave(self) {
        forget(self);
    }

    /// Panics unless a poll that is ready has left no call under way.
    #[inline(always)]
    pub fn expect_ready(&self) {
        // SAFETY: the frame is alive, and starts with a `Control<M>`.
        if unsafe { (*self.0.as_ptr::<Control<M>>()).state } != State::RUNNING {
            misuse();
        }
    }

    /// Drops the coroutine, which has returned, and pops its frame.
    ///
    /// # Safety
    /// The frame is a `TaskFrame<M, F>`, and [`Self::expect_ready`] has passed.
    #[inline(always)]
    pub unsafe fn finish<F: Future>(self) {
        /// The frame is popped last, so that the optimiser still knows that the coroutine has nothing left to drop.
        struct Pop<'d>(Driver<'d>, Frame, Frame);

        /// It cannot unwind and comes last, so its caller need keep nothing in registers.
        ///
        /// # Safety
        /// As for [`Driver::pop_links_above`]. The frame's contents have been dropped.
        #[cold]
        #[inline(never)]
        #[expect(improper_ctypes_definitions, reason = "only Rust calls it")]
        unsafe extern "C" fn pop_with_links(driver: Driver<'_>, frame: Frame, below: Frame) {
            // SAFETY: `below` is in the same chunk as the frame.
            unsafe {
                driver.pop_links_above(frame);
                driver.set_top(below);
            }
        }

        impl Drop for Pop<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                let Self(driver, frame, below) = *self;
                // SAFETY: no call is under way, so only links lie on the frame, and its contents have been dropped.
                unsafe {
                    if driver.stack().top == frame {
                        driver.set_top(below)
                    } else {
                        pop_with_links(driver, frame, below)
                    }
                }
            }
        }

        // SAFETY: the frame is alive, and its driver is polling it.
        unsafe {
            let (frame, below) = (self.0, self.0.below(size_of::<TaskFrame<M, F>>()));
            let Control { driver, is_resumed, .. } = *frame.as_ptr::<Control<M>>();
            forget(self);
            let rest = is_resumed.then(|| OnPanic::new(driver, below));
            let pop = Pop(driver, frame, below);
            TaskFrame::<M, F>::discard(frame);
            drop(pop);
            forget(rest);
        }
    }

    /// # Safety
    /// The frame is that of a guard that is being dropped.
    #[cold]
    #[inline(never)]
    unsafe fn unwind(frame: Frame) {
        // SAFETY: the driver is still polling. Under a resumed frame no native call is waiting, so the frames below are
        // dropped here too.
        unsafe {
            let Control { ops, driver, is_resumed, .. } = *frame.as_ptr::<Control<M>>();
            let _below = is_resumed.then(|| OnPanic::new(driver, frame.below(ops.size)));
            driver.pop_links_above(frame);
            drop(Pushed::of_top(driver, frame));
        }
    }
}

impl<M: Mode> Drop for Polling<M> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this is the guard's frame.
        unsafe { Self::unwind(self.0) }
    }
}
