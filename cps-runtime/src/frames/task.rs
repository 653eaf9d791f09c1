//! The frame of a one-shot body that `rustc` has made into a coroutine.
//!
//! Each shifting call in it is `callee(…, task.pass()).on(task).await`. The callee's frames go on the stack above the
//! coroutine and borrow from it, and a resumption runs the top one without polling those below. That is sound only if
//! the coroutine is really stopped inside the `await`, which safe code could fake. So [`State`] allows one call at a
//! time, and the [`Wait`] must be pinned inside the frame: there it cannot be leaked, and until it is dropped the
//! borrow checker keeps the callee's borrows alive.

use super::context::{Cx, Invariant, Step, Takes};
use super::driver::{Driver, OnPanic, Ran};
use super::mode::{Flag, Mode, Yes};
use super::native;
use super::stack::{Frame, Kind, Ops, Stack};
use std::marker::{PhantomData, PhantomPinned};
use std::mem::{ManuallyDrop, forget, replace};
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll};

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

#[repr(C)]
struct Control<M: Mode> {
    ops: &'static Ops,
    driver: Driver,
    state: State,
    /// The thread that is polling, if the [`Task`] is `Send`.
    thread: <M::Sends as Flag>::Word,
}

/// The `'e`, answer type and mode of a [`Task`], as one type that a closure can leave to inference.
pub struct Scope<'e, B, M>(Invariant<(&'e (), B, M)>);

/// A coroutine's handle on its own frame; in `Escape` mode, which has no frame, on the driver.
pub struct Task<'k, S> {
    target: Target,
    brand: Invariant<(&'k (), S)>,
}

#[derive(Clone, Copy)]
union Target {
    frame: Frame,
    driver: Driver,
}

impl<S> Clone for Task<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Task<'_, S> {}

// SAFETY: every use goes through `control`, which admits only the thread that is polling.
unsafe impl<B, M: Mode<Keeps = Yes, Sends = Yes>> Send for Task<'_, Scope<'_, B, M>> {}
// SAFETY: as above.
unsafe impl<B, M: Mode<Keeps = Yes, Sends = Yes>> Sync for Task<'_, Scope<'_, B, M>> {}

impl<'k, 'e, B: 'e, M: Mode> Task<'k, Scope<'e, B, M>> {
    /// # Safety
    /// `M` keeps no frames, and the driver outlives the task.
    #[inline(always)]
    pub(super) unsafe fn native(driver: Driver) -> Self {
        Self { target: Target { driver }, brand: PhantomData }
    }

    /// The context for one call.
    #[inline(always)]
    pub fn pass<'s, Callee: Takes<Cx<'k, 's, 'e, B, B, M>>>(self) -> Callee {
        // SAFETY: a running coroutine is on top of its driver's stack. Contexts in `Escape` mode push nothing.
        unsafe {
            if !M::Keeps::SET {
                return Callee::take(Cx::new(self.target.driver));
            }
            let control = self.control();
            if (*control).state != State::Running {
                misuse();
            }
            (*control).state = State::Calling;
            Callee::take(Cx::new((*control).driver))
        }
    }
}

impl<B, M: Mode> Task<'_, Scope<'_, B, M>> {
    /// # Safety
    /// `M` keeps frames.
    #[inline(always)]
    unsafe fn control(self) -> *mut Control<M> {
        // SAFETY: the brand keeps a task inside its coroutine, so the frame is alive. `thread` changes only between polls.
        unsafe {
            let control = self.target.frame.as_ptr::<Control<M>>();
            if M::Sends::read(&(*control).thread).is_some_and(|thread| thread != native::thread()) {
                // Not a panic: a `Wait` that is being dropped must not go unrecorded.
                eprintln!("cps-runtime: a shifting call was made from another thread");
                std::process::abort();
            }
            control
        }
    }
}

#[cold]
fn misuse() -> ! {
    panic!("a shifting function must await each shifting call at once, and nothing else");
}

impl<'k, 's, A> Step<'k, 's, A> {
    /// The future of this call's value.
    #[inline(always)]
    pub fn on<'e, B, M: Mode>(self, task: Task<'k, Scope<'e, B, M>>) -> Wait<'k, 's, 'e, A, B, M> {
        let progress = match self.value {
            Some(value) => {
                if M::Keeps::SET {
                    // SAFETY: the brand shows that this is the step of the call under way, which has now ended.
                    unsafe { (*task.control()).state = State::Running };
                }
                Progress::Returned(value)
            }
            None => Progress::Shifted,
        };
        Wait { progress, task, lent: PhantomData }
    }
}

enum Progress<A> {
    Returned(A),
    Shifted,
    Waiting,
    Done,
}

/// The future of a shifting call's value.
#[must_use]
pub struct Wait<'k, 's, 'e, A, B, M: Mode> {
    progress: Progress<A>,
    task: Task<'k, Scope<'e, B, M>>,
    lent: PhantomData<(&'s (), PhantomPinned)>,
}

impl<A, B, M: Mode> Future for Wait<'_, '_, '_, A, B, M> {
    type Output = A;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<A> {
        // SAFETY: only the value moves, and it is not pinned. One `Wait` at a time is `Waiting`, so a resumed frame's
        // mailbox holds the result of this call.
        unsafe {
            let this = self.get_unchecked_mut();
            let waiting = match replace(&mut this.progress, Progress::Done) {
                Progress::Returned(value) => return Poll::Ready(value),
                _ if !M::Keeps::SET => return Poll::Pending,
                Progress::Shifted => false,
                Progress::Waiting => true,
                Progress::Done => misuse(),
            };
            let control = this.task.control();
            if waiting && (*control).state == State::Resumed {
                (*control).state = State::Running;
                return Poll::Ready((*control).driver.collect());
            }
            let in_frame = NonNull::from_ref(this).addr().get().wrapping_sub(control.addr()) < (*control).ops.size;
            if waiting || !in_frame {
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
    #[inline(always)]
    fn drop(&mut self) {
        if M::Keeps::SET && matches!(self.progress, Progress::Waiting) {
            // SAFETY: this value is inside the frame.
            unsafe { (*self.task.control()).state = State::Closed };
        }
    }
}

/// A closure whose future is `Send`. `AsyncFnOnce` has no stable way to say so.
pub trait SendBody<T, A> {
    type Future: Future<Output = A> + Send;

    fn into_future(self, task: T) -> Self::Future;
}

impl<T, A, Body: FnOnce(T) -> F, F: Future<Output = A> + Send> SendBody<T, A> for Body {
    type Future = F;

    #[inline(always)]
    fn into_future(self, task: T) -> F {
        self(task)
    }
}

#[repr(C)]
pub(super) struct TaskFrame<M: Mode, F> {
    control: Control<M>,
    future: F,
}

impl<M: Mode, F: Future> TaskFrame<M, F> {
    pub const fn ops(run: unsafe fn(Frame, Driver) -> Ran) -> Ops {
        Ops { run, drop: Some(Self::discard), size: size_of::<Self>(), kind: Kind::Unique }
    }

    /// # Safety
    /// The caller has the driver's context, whose mode allows `M`; `M` keeps frames and does not clone them. `ops`
    /// comes from [`Self::ops`], and `make` cannot keep the task anywhere but in the future.
    #[inline(always)]
    pub unsafe fn push<'k, S>(driver: Driver, ops: &'static Ops, make: impl FnOnce(Task<'k, S>) -> F) -> Frame {
        // SAFETY: `reserve` makes room. While the state is `Closed`, `make` cannot push over the frame.
        unsafe {
            let stack = driver.stack().reserve::<Self>();
            let (this, thread) = (stack.top.as_ptr::<Self>(), M::Sends::word(native::thread));
            driver.set_stack(stack.without::<Self>());
            (&raw mut (*this).control).write(Control { ops, driver, state: State::Closed, thread });
            (&raw mut (*this).future).write(make(Task { target: Target { frame: stack.top }, brand: PhantomData }));
            (*this).control.state = State::Running;
            driver.set_top(stack.top);
            stack.top
        }
    }

    /// # Safety
    /// `frame` is a `Self` that is waiting for the value in the driver's mailbox.
    #[inline(always)]
    pub unsafe fn resume(frame: Frame, driver: Driver) {
        // SAFETY: the caller's promise.
        unsafe {
            let control = frame.as_ptr::<Control<M>>();
            (*control).driver = driver;
            (*control).state = State::Resumed;
            (*control).thread = M::Sends::word(native::thread);
        }
    }

    /// Pops a frame whose coroutine has panicked, and if no native caller is waiting, those below it too.
    #[cold]
    unsafe fn unwind(driver: Driver, stack: Stack, is_resumed: bool) {
        struct Pop(Driver, Frame, Stack);

        impl Drop for Pop {
            fn drop(&mut self) {
                // SAFETY: only links lie on the frame once `expect_top` has passed.
                unsafe {
                    self.0.expect_top(self.1);
                    self.0.set_stack(self.2);
                }
            }
        }

        // SAFETY: a context that the coroutine still holds could push while it is dropped, so the frame stays on the
        // stack until afterwards.
        unsafe {
            driver.expect_top(stack.top);
            let below = stack.without::<Self>();
            let _below = is_resumed.then(|| OnPanic::new(driver, below.top));
            let _pop = Pop(driver, stack.top, below);
            Self::discard(stack.top);
        }
    }

    #[inline]
    unsafe fn discard(frame: Frame) {
        let this = frame.as_ptr::<Self>();
        // SAFETY: the frame's owner calls this once. A `Closed` task gives its destructors no context.
        unsafe {
            (*this).control.state = State::Closed;
            (*this).control.thread = M::Sends::word(native::thread);
            (&raw mut (*this).future).drop_in_place();
        }
    }
}

/// A coroutine's frame while it is polled. It is popped if the coroutine panics.
pub(super) struct Polling<M: Mode, F: Future> {
    driver: Driver,
    stack: Stack,
    is_resumed: bool,
    frame: PhantomData<TaskFrame<M, F>>,
}

impl<M: Mode, F: Future> Polling<M, F> {
    /// # Safety
    /// `top` is on top of the driver's stack, and has just been pushed or resumed.
    #[inline(always)]
    pub unsafe fn new(top: Frame, driver: Driver, is_resumed: bool) -> Self {
        // SAFETY: the driver is alive.
        Self { driver, stack: Stack { top, chunk: unsafe { driver.stack() }.chunk }, is_resumed, frame: PhantomData }
    }

    #[inline(always)]
    pub fn future(&mut self) -> Pin<&mut F> {
        // SAFETY: a frame never moves, and is dropped before its chunk is freed or used again.
        unsafe { Pin::new_unchecked(&mut (*self.stack.top.as_ptr::<TaskFrame<M, F>>()).future) }
    }

    /// Pops the frame if the coroutine has returned, or else leaves it to the shift that is passing through.
    #[inline(always)]
    pub fn settle(self, poll: Poll<F::Output>) -> Option<F::Output> {
        // SAFETY: the frame is alive. `Running` shows that no call has left frames above it, or can while it is dropped.
        unsafe {
            match (poll, (*self.stack.top.as_ptr::<Control<M>>()).state) {
                (Poll::Ready(value), State::Running) => {
                    let Self { driver, stack, is_resumed, .. } = *ManuallyDrop::new(self);
                    let below = stack.without::<TaskFrame<M, F>>();
                    driver.set_stack(below);
                    let guard = is_resumed.then(|| OnPanic::new(driver, below.top));
                    TaskFrame::<M, F>::discard(stack.top);
                    forget(guard);
                    Some(value)
                }
                (Poll::Pending, State::Waiting) => {
                    forget(self);
                    None
                }
                _ => misuse(),
            }
        }
    }
}

impl<M: Mode, F: Future> Drop for Polling<M, F> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this value stands for the frame, and its coroutine is unwinding.
        unsafe { TaskFrame::<M, F>::unwind(self.driver, self.stack, self.is_resumed) }
    }
}
