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
use crate::frames::driver::{Driver, Ran};
use crate::frames::mode::{Flag, Mode, Yes};
use crate::frames::native_stack;
use crate::frames::stack::{Frame, Kind, Ops, Room};
use core::marker::{PhantomData, PhantomPinned};
use core::mem::{ManuallyDrop, replace};
use core::pin::Pin;
use core::ptr::NonNull;
use core::task::{Context, Poll};

/// What a coroutine is doing.
#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Being polled, with no call under way.
    Running,
    /// A context has been passed, and its step has not come back.
    Calling,
    /// A `Wait` in the frame holds a step without a value.
    Waiting,
    /// The value that the `Wait` is waiting for is in the mailbox.
    Resumed,
    /// Not started, finished, or misused.
    Closed,
}

/// The start of a coroutine's frame, through which its code and the driver talk.
#[repr(C)]
pub(in crate::frames) struct Control<M: Mode> {
    ops: &'static Ops,
    /// The driver that is polling. It dangles between polls, when the state is never `Running`.
    driver: Driver<'static>,
    state: State,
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

// SAFETY: every use goes through `control`, which admits only the thread that is polling.
unsafe impl<B, M: Mode<Keeps = Yes, Sends = Yes>> Send for Task<'_, Scope<'_, B, M>> {}
// SAFETY: every use goes through `control`, which admits only the thread that is polling.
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
            (*self.control()).state = State::Calling;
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

// SAFETY: a coroutine is `Running` only while its driver polls it, with no call under way.
unsafe impl<B, M: Mode> Running for Task<'_, Scope<'_, B, M>> {
    #[inline]
    fn driver(&self) -> Driver<'_> {
        // SAFETY: `control` returns a live control, and only to the thread that may use it.
        let Control { state, driver, .. } = unsafe { &*self.control() };
        if *state != State::Running {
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
        // SAFETY: the brand keeps the control alive, and `thread` changes only between polls.
        if M::Sends::read(unsafe { &(*control).thread }).is_some_and(|thread| thread != native_stack::thread()) {
            // Not a panic: a `Wait` that is being dropped must not go unrecorded.
            crate::frames::abort("a shifting call was made from another thread");
        }
        control
    }
}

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
        unsafe { (*task.control()).state = State::Running };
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
        Wait { progress: Progress::Shifted, task: self.0, types: PhantomData }
    }
}

/// How often a [`Wait`] has been polled: never, once, or twice.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Shifted,
    Waiting,
    Done,
}

/// The future of the value of a call that has shifted.
#[must_use]
pub struct Wait<'k, 's, 'e, A, B, M: Mode> {
    progress: Progress,
    task: Task<'k, Scope<'e, B, M>>,
    types: PhantomData<(&'s (), A, PhantomPinned)>,
}

impl<A, B, M: Mode> Future for Wait<'_, '_, '_, A, B, M> {
    type Output = A;

    #[inline]
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<A> {
        // SAFETY: nothing moves. One `Wait` at a time is `Waiting`, so a resumed frame's mailbox holds the result of
        // this call.
        unsafe {
            let this = self.get_unchecked_mut();
            let (progress, control) = (replace(&mut this.progress, Progress::Done), this.task.control());
            // Without a frame it is never resumed. Saying so leaves the loops around it one entry, as in plain code.
            if M::Keeps::SET && progress == Progress::Waiting && (*control).state == State::Resumed {
                (*control).state = State::Running;
                return Poll::Ready((*control).driver.collect());
            }
            let offset = NonNull::from_ref(this).addr().get().wrapping_sub(control.addr());
            if progress != Progress::Shifted || M::Keeps::SET && offset >= (*control).ops.size {
                (*control).state = State::Closed;
                misuse();
            }
            (*control).state = State::Waiting;
            (&raw mut this.progress).write(Progress::Waiting);
            Poll::Pending
        }
    }
}

impl<A, B, M: Mode> Drop for Wait<'_, '_, '_, A, B, M> {
    #[inline]
    fn drop(&mut self) {
        if M::Keeps::SET && matches!(self.progress, Progress::Waiting) {
            // SAFETY: the control is alive, as the brand keeps a task inside its coroutine.
            if unsafe { (&raw mut (*self.task.control()).state).replace(State::Closed) } == State::Waiting {
                // The callee may be running, on what it borrows from here.
                crate::frames::abort(crate::frames::DROPPED_SHIFT);
            }
        }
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
        // SAFETY: the future is dropped once, where it was pinned. A `Closed` task gives its destructors no context.
        unsafe {
            Control::<M>::enter(frame, State::Closed);
            Self::future(frame).drop_in_place();
        }
    }
}

// None of this depends on the coroutine's type, so that a build compiles it once.
impl<M: Mode> Control<M> {
    /// # Safety
    /// `frame` is a live coroutine's frame of mode `M`, and is not being polled.
    #[inline]
    unsafe fn enter(frame: Frame, state: State) {
        let control = frame.as_ptr::<Self>();
        // SAFETY: such a frame starts with its `Control`, and nothing else is using that.
        unsafe { ((*control).state, (*control).thread) = (state, M::Sends::word(native_stack::thread)) }
    }

    /// Makes room for a frame, and returns it with its task. While the future is being made, the task is `Closed`, so
    /// nothing can push over the frame.
    ///
    /// # Safety
    /// The caller has the driver's context, whose mode allows `M`; `M` keeps frames and does not clone them. The task
    /// can be kept nowhere but in the frame's future.
    #[inline]
    pub unsafe fn prepare<'k, S>(driver: Driver<'_>, ops: &'static Ops, room: &'static Room) -> (Frame, Task<'k, S>) {
        // SAFETY: `reserve` makes aligned room for the frame, which starts with its `Control`.
        unsafe {
            let stack = driver.reserve(room);
            stack.top.as_ptr::<Self>().write(Self {
                ops,
                driver: driver.unbounded(),
                state: State::Closed,
                thread: M::Sends::word(native_stack::thread),
            });
            (stack.top, Task { control: stack.top.0, brand: PhantomData })
        }
    }

    /// The control of a coroutine that needs no frame.
    ///
    /// # Safety
    /// The caller has the driver's context, whose mode allows `M`, and `M` keeps no frames.
    #[inline]
    pub unsafe fn native(driver: Driver<'_>) -> Self {
        // SAFETY: the control is used only during the native call that has the context.
        let driver = unsafe { driver.unbounded() };
        Self { ops: Frame::BOTTOM_OPS, driver, state: State::Running, thread: M::Sends::word(native_stack::thread) }
    }

    /// # Safety
    /// The control comes from `native`, and outlives the task.
    #[inline]
    pub unsafe fn task<'k, S>(control: NonNull<Self>) -> Task<'k, S> {
        Task { control: control.cast(), brand: PhantomData }
    }

    /// The result of a coroutine that needs no frame. It must have stopped for a shift, or returned without one.
    #[inline]
    pub fn conclude<A>(&mut self, polled: Poll<A>) -> Option<A> {
        match (polled, replace(&mut self.state, State::Closed)) {
            (Poll::Ready(value), State::Running) => Some(value),
            (Poll::Pending, State::Waiting) => None,
            _ => misuse(),
        }
    }

    /// # Safety
    /// `frame` comes from `prepare`, and its future has been written.
    #[inline]
    pub unsafe fn push(frame: Frame, driver: Driver<'_>) {
        // SAFETY: the frame starts with its `Control`, and is whole, so it can be the top.
        unsafe {
            (*frame.as_ptr::<Self>()).state = State::Running;
            driver.set_top(frame);
        }
    }

    /// # Safety
    /// `frame` is a coroutine's frame of mode `M`. It is on top of the driver's stack, and is waiting for the value in
    /// the mailbox.
    #[inline]
    pub unsafe fn resume(frame: Frame, driver: Driver<'_>) {
        // SAFETY: a waiting frame is alive, and is not being polled.
        unsafe {
            (*frame.as_ptr::<Self>()).driver = driver.unbounded();
            Self::enter(frame, State::Resumed);
        }
    }

    /// Panics unless the poll that has just ended left the frame as it should: waiting for a call that has shifted if
    /// it is pending, and with no call under way if not. Only then is it known whether frames lie above it.
    ///
    /// # Safety
    /// The frame is a coroutine's of mode `M`.
    #[inline]
    pub unsafe fn check_poll(frame: &Pushed<'_>, is_pending: bool) {
        let expected = if is_pending { State::Waiting } else { State::Running };
        // SAFETY: the guard keeps the frame alive, and it starts with a `Control<M>`.
        if unsafe { (*frame.frame().as_ptr::<Self>()).state } != expected {
            misuse();
        }
    }
}
