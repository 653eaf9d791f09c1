//! Runs a one-shot body that the macro has made into an `async` closure. See [`crate::frames::kinds::coroutine`].

use super::with_room_for;
use crate::frames::context::{Cx, Step};
use crate::frames::driver::{Driver, Ran};
use crate::frames::kinds::coroutine::{Control, Polling, Scope, Spread, Task, TaskFrame};
use crate::frames::kinds::parked::FutureSendIf;
use crate::frames::kinds::stages::{Progress, SendsCoroutine, Staged};
use crate::frames::mode::{Allows, Flag, Mode, No, Once};
use crate::frames::native_stack::is_low;
use crate::frames::stack::{Frame, Room};
#[cfg(feature = "std")]
use crate::frames::{kinds::coroutine::SendBody, mode::SendOnce};
use core::mem::{ManuallyDrop, MaybeUninit, forget};
use core::pin::{Pin, pin};
use core::ptr::NonNull;
use core::task::{Context, Poll, Waker};

/// Runs `body` as a coroutine: in a frame, or on the native stack if its mode keeps none.
#[inline(always)]
pub fn task<'k, 's, 'e, B, M, N, A, F>(cx: Cx<'k, 's, 'e, B, B, M>, _mode: N, body: F) -> Step<'k, 's, A>
where
    M: Allows<N>,
    N: Mode<Clones = No, Sends = No>,
    F: for<'j> AsyncFnOnce(Task<'j, Scope<'e, B, N>>) -> A + 's,
{
    // SAFETY: the context is given up, the mode asks nothing of the future, and the task's brand is fresh.
    Step::new(unsafe { start::<N, _, _>(cx.driver, |task| body(task)) })
}

/// As [`task`], for a closure that has arguments too. A closure around it would be a coroutine around a coroutine.
#[inline(always)]
pub fn task_with<'k, 's, 'e, B, Args: 's, A, F>(
    cx: Cx<'k, 's, 'e, B, B, Once>,
    body: F,
    arguments: Args,
) -> Step<'k, 's, A>
where
    F: for<'j> Spread<Args, Task<'j, Scope<'e, B, Once>>, A> + 's,
{
    // SAFETY: the context is given up, `Once` asks nothing of the future, and the task's brand is fresh.
    Step::new(unsafe { start::<Once, _, _>(cx.driver, |task| body.spread(arguments, task)) })
}

/// As [`task`], for a frame that may go to another thread.
#[cfg(feature = "std")]
#[inline(always)]
pub fn send_task<'k, 's, 'e, B, M, A, F>(cx: Cx<'k, 's, 'e, B, B, M>, _mode: SendOnce, body: F) -> Step<'k, 's, A>
where
    M: Allows<SendOnce>,
    F: for<'j> AsyncFnOnce(Task<'j, Scope<'e, B, SendOnce>>) -> A + 's,
    F: for<'j> SendBody<Task<'j, Scope<'e, B, SendOnce>>, A>,
{
    // SAFETY: the context is given up, the future is `Send`, and the task's brand is fresh.
    Step::new(unsafe { start::<SendOnce, _, _>(cx.driver, |task| body.into_future(task)) })
}

/// As [`task`], for a body that may change the answer type. The mode may be one that only `rustc` knows, but this
/// panics if it turns out to clone.
#[inline(always)]
pub fn staged_task<'k, 's, 'e, B, C, M, A, F>(cx: Cx<'k, 's, 'e, B, C, M>, body: F) -> Step<'k, 's, A>
where
    M: Mode,
    (M::Clones, M::Sends): SendsCoroutine,
    F: for<'j> AsyncFnOnce(Staged<'j, 'e, B, C, M>) -> A + 's,
    F: for<'j> FutureSendIf<<(M::Clones, M::Sends) as SendsCoroutine>::Flag, (Staged<'j, 'e, B, C, M>,)>,
{
    assert!(!M::Clones::SET, "a coroutine cannot be resumed twice");
    let checked = async move |task: Task<'_, Scope<'e, (), M>>| {
        let progress = Progress::default();
        // SAFETY: the task is starting, and the check comes next. The body's brand is fresh, so it can be `progress`'s.
        let value = body(unsafe { Staged::new(task.rebranded(), &progress) }).await;
        progress.expect_end();
        value
    };
    // SAFETY: the context is given up, the mode does not clone, and the future is `Send` if the mode sends. The stages
    // keep the body to the context's answer types.
    Step::new(unsafe { start::<M, _, _>(cx.driver, checked) })
}

/// Calls `work`, which does not become part of the caller's machine code.
///
/// A large result comes back in memory of its own. Otherwise the caller's other paths would have to put theirs in memory
/// too, and reading it back in wider pieces stalls the processor.
#[inline(always)]
pub fn out_of_line<F: FnOnce() -> R, R>(work: F) -> R {
    #[inline(never)]
    fn call<F: FnOnce() -> R, R>((work, result): &mut (Option<F>, MaybeUninit<R>)) {
        result.write(work.take().expect("it is called once")());
    }

    let mut job = (Some(work), MaybeUninit::uninit());
    call(&mut job);
    // SAFETY: `call` has returned, so it has written the result.
    unsafe { job.1.assume_init() }
}

/// Evaluates `$work`, which makes or polls the coroutine `$future`. A large one first gets room on the native stack,
/// where a debug build keeps several copies of it and of its locals.
macro_rules! with_room_for_coroutine {
    ($future:ty, $work:expr) => {
        if const { size_of::<$future>() < 16 << 10 } {
            $work
        } else {
            with_room_for(size_of::<$future>().saturating_mul(16), move || $work)
        }
    };
}

/// Makes a coroutine and polls it for the first time. `None` means that it has shifted. If the mode keeps frames, this
/// also checks the native stack.
///
/// # Safety
/// The caller gives up the driver's context, whose mode allows `N`. `S` has that mode and the context's `'e`. It has the
/// context's answer type too, unless the task is reached only through a `Staged`. The task can be
/// kept nowhere but in the future. That future meets `N`, which does not clone, and it outlives the context's `'s`.
#[inline(always)]
unsafe fn start<'j, N: Mode, S, F: Future>(
    driver: Driver<'_>,
    make: impl FnOnce(Task<'j, S>) -> F,
) -> Option<F::Output> {
    if const { !N::Keeps::SET } {
        // SAFETY: the control outlives the future, and so the task.
        return with_room_for_coroutine!(F, unsafe {
            let mut control = Control::<N>::native(driver);
            let mut control = NonNull::from_mut(&mut control);
            let future = pin!(make(Control::task(control)));
            let polled = future.poll(&mut Context::from_waker(Waker::noop()));
            control.as_mut().conclude(polled)
        });
    }
    let (ops, room) = const { (&TaskFrame::<N, F>::ops(run_task::<N, F>), &Room::of::<TaskFrame<N, F>>(false)) };
    // SAFETY: the future is written into the room that was made for it, before the frame is pushed. A result that is
    // nothing has no bytes, and `advance` has forgotten one, so `collect` may make it again.
    with_room_for_coroutine!(F, unsafe {
        let (driver, make) = driver.make_room(room, make);
        let (frame, task) = Control::<N>::prepare(driver, ops);
        TaskFrame::<N, F>::future(frame).write(make(task));
        Control::<N>::push(frame, driver);
        if const { is_nothing::<F::Output>() } {
            (advance_with_room::<N, F, Ran>(frame) == Ran::On).then(|| driver.collect())
        } else {
            advance_with_room::<N, F, _>(frame)
        }
    })
}

/// # Safety
/// As for `Ops::run`, where `start` pushed the frame with these types.
unsafe fn run_task<N: Mode, F: Future>(frame: Frame, driver: Driver<'_>) -> Ran {
    // SAFETY: `start` pushed this frame, and left it there because it was waiting for the value that is now posted. The
    // frame below expects the coroutine's result.
    with_room_for_coroutine!(F, unsafe {
        Control::<N>::resume(frame, driver);
        if const { is_nothing::<F::Output>() } {
            advance::<N, F, Ran>(frame)
        } else {
            advance::<N, F, Option<_>>(frame).map_or(Ran::Requested, |value| {
                driver.post(value);
                Ran::On
            })
        }
    })
}

/// A result like this needs no posting, so [`advance`] can give a [`Ran`] for it, and `run_task` can jump there.
const fn is_nothing<T>() -> bool {
    size_of::<T>() == 0 && align_of::<T>() == 1
}

/// How [`advance`] gives its result: as it is, or as a [`Ran`] if it [is nothing](is_nothing).
trait Outcome<T> {
    fn of(result: Option<T>) -> Self;
}

impl<T> Outcome<T> for Option<T> {
    #[inline(always)]
    fn of(result: Self) -> Self {
        result
    }
}

impl<T> Outcome<T> for Ran {
    #[inline(always)]
    fn of(result: Option<T>) -> Self {
        result.map(forget).map_or(Self::Requested, |()| Self::On)
    }
}

/// Polls a coroutine, for the native caller that pushed it or else for the driver, and pops its frame if it finishes.
///
/// As the one place that polls, this gets the coroutine's body inlined. The rest of [`start`] is then small enough to be
/// inlined into the coroutine's callers, so a shifting call is one native call.
///
/// # Safety
/// `frame` is a `TaskFrame<N, F>` on top of its driver's stack. It has just been pushed, or resumed on an idle driver.
#[inline(never)]
unsafe fn advance<N: Mode, F: Future, O: Outcome<F::Output>>(frame: Frame) -> O {
    // SAFETY: these ask the same of the frame. It never moves, and is dropped before its chunk is freed or used again,
    // so the future is pinned.
    unsafe {
        let polling = Polling::<N>::new(frame);
        let turn = polling.turn(size_of::<TaskFrame<N, F>>());
        let future = Pin::new_unchecked(&mut *TaskFrame::<N, F>::future(frame));
        let Poll::Ready(value) = future.poll(&mut Context::from_waker(&turn.waker())) else {
            turn.expect_shift();
            polling.leave();
            return O::of(None);
        };
        polling.expect_ready();
        // No finished `async` closure has a destructor to panic. If another future does, what the value borrows is gone.
        let value = ManuallyDrop::new(value);
        polling.finish::<F>();
        O::of(Some(ManuallyDrop::into_inner(value)))
    }
}

/// As [`advance`], after a check of the native stack.
///
/// # Safety
/// As for [`advance`].
#[inline(always)]
unsafe fn advance_with_room<N: Mode, F: Future, O: Outcome<F::Output>>(frame: Frame) -> O {
    /// # Safety
    /// As for [`advance`].
    #[cold]
    #[inline(never)]
    unsafe fn on_more_stack<N: Mode, F: Future, O: Outcome<F::Output>>(frame: Frame) -> O {
        // SAFETY: it is the same call, on another stack.
        with_room_for(0, move || unsafe { advance::<N, F, O>(frame) })
    }

    // SAFETY: both ask the same.
    unsafe { if is_low() { on_more_stack::<N, F, O>(frame) } else { advance::<N, F, O>(frame) } }
}
