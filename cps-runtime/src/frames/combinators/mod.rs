//! The combinators that generated code calls. Every generic function between one of them and the user's closure has
//! to be in this module; see `combinator_copies!`.

use crate::frames::kinds::closure::{ClosureFrame, Pushed};
use crate::frames::context::{Cx, Step};
use crate::frames::driver::{Driver, OnPanic, Ran};
use crate::frames::mode::{Allows, Fits, Flag, Mode, No, Once};
#[cfg(feature = "std")]
use crate::frames::{kinds::coroutine::SendBody, mode::SendOnce};
use crate::frames::native_stack::define_with_room;
use crate::frames::stack::Frame;
use crate::frames::kinds::coroutine::{Control, Polling, Scope, Spread, Task, TaskFrame};
use crate::frames::kinds::locals::{InOrder, Locals};
use core::mem::MaybeUninit;
use core::ops::ControlFlow;
use core::pin::{Pin, pin};
use core::ptr::NonNull;
use core::alloc::Layout;
use core::task::{Context, Poll, Waker};

mod delimiters;
mod forking;
mod staging;

pub use delimiters::*;
pub use forking::*;
pub use staging::*;

define_with_room!();

/// Keeps `locals` in a frame while `call` runs, then hands them and its result to `rest`.
#[inline(always)]
pub fn then<'k, 's, 'e, B, B1: 'e, C, M, N, E, V, A, R>(
    cx: Cx<'k, 's, 'e, B, C, M>,
    _mode: N,
    locals: E,
    call: impl for<'j> FnOnce(Cx<'j, 's, 'e, B1, C, N>) -> Step<'j, 's, V>,
    rest: R,
) -> Step<'k, 's, A>
where
    M: Allows<N>,
    N: Mode,
    E: Locals<N> + 's,
    R: Fits<N> + for<'j> FnOnce(E, V, Cx<'j, 's, 'e, B, B1, M>) -> Step<'j, 's, A> + 's,
{
    let driver = cx.driver;
    // SAFETY: the context is given up, and `call` gets one that describes the stack with the new frame on it.
    unsafe { under_frame::<_, _, _, N, _, _, _, _>(driver, locals, || call(Cx::new(driver)).value, rest) }
}

/// As [`then`], for a branch or a loop, which has the mode of the code around it.
#[inline(always)]
pub fn join<'k, 's, 'e, B, B1: 'e, C, M, E, V, A, R>(
    cx: Cx<'k, 's, 'e, B, C, M>,
    locals: E,
    call: impl for<'j> FnOnce(Cx<'j, 's, 'e, B1, C, M>) -> Step<'j, 's, V>,
    rest: R,
) -> Step<'k, 's, A>
where
    M: Mode,
    E: Locals<M> + 's,
    R: Fits<M> + for<'j> FnOnce(E, V, Cx<'j, 's, 'e, B, B1, M>) -> Step<'j, 's, A> + 's,
{
    let driver = cx.driver;
    // SAFETY: as in `then`.
    unsafe { under_frame::<_, _, _, M, _, _, _, _>(driver, locals, || call(Cx::new(driver)).value, rest) }
}

/// # Safety
/// The caller gives up the driver's context, whose mode `M` allows `N`. `call` runs on that driver in mode `N`, and its
/// continuation gives a `B1`.
#[inline(always)]
unsafe fn under_frame<'k, 's, 'e, B: 'e, B1: 'e, M, N, E, V, A, R>(
    driver: Driver,
    locals: E,
    call: impl FnOnce() -> Option<V>,
    rest: R,
) -> Step<'k, 's, A>
where
    N: Mode,
    E: Locals<N>,
    R: Fits<N> + for<'j> FnOnce(E, V, Cx<'j, 's, 'e, B, B1, M>) -> Step<'j, 's, A>,
{
    // SAFETY: a value from `call` shows that it left no frames, and that `B1` is the driver's answer type.
    unsafe {
        if !N::Keeps::SET {
            let locals = InOrder::<N, E>::new(locals);
            let Some(value) = call() else { return Step::new(None) };
            return Step::new(rest(locals.into_inner(), value, Cx::new(driver)).value);
        }
        let ops = const { &ClosureFrame::<N, E, R>::ops(run_then::<B, B1, M, N, E, V, A, R>) };
        let frame = ClosureFrame::<N, E, R>::push(driver, ops, locals, rest);
        let Some(value) = call() else {
            frame.leave();
            return Step::new(None);
        };
        let (locals, rest) = frame.pop();
        Step::new(rest(locals, value, Cx::new(driver)).value)
    }
}

/// # Safety
/// As for `Ops::run`, where `lend` pushed the frame with these types.
unsafe fn run_then<'s, 'e, B: 'e, B1: 'e, M, N, E, V, A, R>(frame: Frame, driver: Driver) -> Ran
where
    N: Mode,
    E: Locals<N>,
    R: Fits<N> + for<'j> FnOnce(E, V, Cx<'j, 's, 'e, B, B1, M>) -> Step<'j, 's, A>,
{
    // SAFETY: `under_frame` pushed this frame under a call that returns a `V`.
    unsafe {
        let (guard, env, rest, value) = ClosureFrame::<N, E, R>::resume(frame, driver);
        let result = rest(env, value, Cx::new(driver)).value;
        guard.dismiss();
        driver.conclude(result)
    }
}

/// Runs `body` on `state` until it breaks, on constant native stack.
#[inline(always)]
pub fn repeat<'k, 's, 'e, B, N, S, A, F>(cx: Cx<'k, 's, 'e, B, B, N>, state: S, body: F) -> Step<'k, 's, A>
where
    N: Mode,
    F: Fits<N> + for<'j> Fn(S, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ControlFlow<A, S>> + 's,
{
    // SAFETY: the context is given up.
    Step::new(unsafe { iterate::<B, N, S, A, F>(cx.driver, state, body) })
}

/// # Safety
/// The caller gives up the driver's context, which has these answer types and allows `N`. The arguments outlive its
/// `'s`.
#[inline(always)]
unsafe fn iterate<'s, 'e, B: 'e, N, S, A, F>(driver: Driver, mut state: S, body: F) -> Option<A>
where
    N: Mode,
    F: Fits<N> + for<'j> Fn(S, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ControlFlow<A, S>>,
{
    // SAFETY: each turn starts when the last has returned a value, so it has the stack to itself.
    unsafe {
        let turns = |body: &F| loop {
            match body(state, Cx::new(driver)).value? {
                ControlFlow::Continue(next) => state = next,
                ControlFlow::Break(result) => return Some(result),
            }
        };
        if !N::Keeps::SET {
            return turns(&body);
        }
        let ops = const { &ClosureFrame::<N, (), F>::ops(run_repeat::<B, N, S, A, F>) };
        let frame = ClosureFrame::<N, (), F>::push(driver, ops, (), body);
        let result = turns(&*frame.rest());
        match result {
            Some(_) => drop(frame.pop()),
            None => frame.leave(),
        }
        result
    }
}

/// # Safety
/// As for `Ops::run`, where `iterate` pushed the frame with these types.
unsafe fn run_repeat<'s, 'e, B: 'e, N, S, A, F>(frame: Frame, driver: Driver) -> Ran
where
    N: Mode,
    F: Fits<N> + for<'j> Fn(S, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ControlFlow<A, S>>,
{
    // SAFETY: `iterate` pushed this frame under a turn of the loop.
    unsafe {
        let (guard, (), body, flow) = ClosureFrame::<N, (), F>::resume(frame, driver);
        let result = match flow {
            ControlFlow::Continue(state) => iterate::<B, N, S, A, F>(driver, state, body),
            ControlFlow::Break(result) => {
                drop(body);
                Some(result)
            }
        };
        guard.dismiss();
        driver.conclude(result)
    }
}

/// Runs `body` on each item, with a copy of `E`. A one-shot frame stays in place from one turn to the next.
#[inline(always)]
pub fn each<'k, 's, 'e, B, N, I, E, F>(cx: Cx<'k, 's, 'e, B, B, N>, turns: (I, E), body: F) -> Step<'k, 's, ()>
where
    N: Mode,
    I: Iterator + Fits<N> + 's,
    E: Copy + Fits<N> + 's,
    F: Fits<N> + for<'j> Fn(E, I::Item, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ()> + 's,
{
    // SAFETY: the context is given up.
    Step::new(unsafe { start_each::<B, N, I, E, F>(cx.driver, turns, body) })
}

/// # Safety
/// The caller gives up the driver's context, which has these answer types and allows `N`. The arguments outlive its
/// `'s`.
#[inline(always)]
unsafe fn start_each<'s, 'e, B: 'e, N, I, E, F>(driver: Driver, mut turns: (I, E), body: F) -> Option<()>
where
    N: Mode,
    I: Iterator + Fits<N>,
    E: Copy + Fits<N>,
    F: Fits<N> + for<'j> Fn(E, I::Item, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ()>,
{
    // SAFETY: each turn starts when the last has returned a value, so it has the stack to itself.
    unsafe {
        if !N::Keeps::SET {
            loop {
                let Some(item) = turns.0.next() else { return Some(()) };
                body(turns.1, item, Cx::new(driver)).value?;
            }
        }
        let ops = const { &ClosureFrame::<N, (I, E), F>::ops(run_each::<B, N, I, E, F>) };
        take_turns::<B, N, I, E, F>(driver, ClosureFrame::push(driver, ops, turns, body))
    }
}

/// # Safety
/// The caller gives up the driver's context, which has these answer types and allows `N`. The arguments outlive its
/// `'s`. `frame` is on top.
#[inline(always)]
unsafe fn take_turns<'s, 'e, B: 'e, N, I, E, F>(driver: Driver, frame: Pushed<N, (I, E), F>) -> Option<()>
where
    N: Mode,
    I: Iterator + Fits<N>,
    E: Copy + Fits<N>,
    F: for<'j> Fn(E, I::Item, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ()>,
{
    // SAFETY: the frame has one owner and lends nothing, so its iterator can change in place.
    unsafe {
        while let Some(item) = (*frame.env()).0.next() {
            if (*frame.rest())((*frame.env()).1, item, Cx::new(driver)).value.is_none() {
                frame.leave();
                return None;
            }
        }
        drop(frame.pop());
    }
    Some(())
}

/// # Safety
/// As for `Ops::run`, where `start_each` pushed the frame with these types.
unsafe fn run_each<'s, 'e, B: 'e, N, I, E, F>(frame: Frame, driver: Driver) -> Ran
where
    N: Mode,
    I: Iterator + Fits<N>,
    E: Copy + Fits<N>,
    F: Fits<N> + for<'j> Fn(E, I::Item, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ()>,
{
    // SAFETY: `start_each` pushed this frame under a turn of the loop.
    unsafe {
        if N::Clones::SET {
            let (guard, turns, body, ()) = ClosureFrame::<N, (I, E), F>::resume(frame, driver);
            let result = start_each::<B, N, I, E, F>(driver, turns, body);
            guard.dismiss();
            return driver.conclude(result);
        }
        driver.run_locally::<B>(frame, |driver| {
            let guard = OnPanic::new(driver, frame.below(size_of::<ClosureFrame<N, (I, E), F>>()));
            let result = take_turns::<B, N, I, E, F>(driver, Pushed::resumed(driver));
            guard.dismiss();
            driver.conclude(result)
        })
    }
}

/// Runs a one-shot body as a coroutine: in a frame, or on the native stack if its mode keeps none.
#[inline(always)]
pub fn task<'k, 's, 'e, B, M, N, A, F>(cx: Cx<'k, 's, 'e, B, B, M>, _mode: N, body: F) -> Step<'k, 's, A>
where
    M: Allows<N>,
    N: Mode<Clones = No, Sends = No>,
    F: for<'j> AsyncFnOnce(Task<'j, Scope<'e, B, N>>) -> A + 's,
{
    // SAFETY: the context is given up, and the mode asks nothing of the frame.
    Step::new(unsafe { run_coroutine::<B, N, A, F>(cx.driver, body) })
}

/// # Safety
/// The caller gives up the driver's context, whose mode allows `N`. That does not clone, and if it sends, the body's
/// future is `Send`. The body keeps to the answer types of the context.
#[inline(always)]
unsafe fn run_coroutine<'e, B, N: Mode, A, F>(driver: Driver, body: F) -> Option<A>
where
    F: for<'j> AsyncFnOnce(Task<'j, Scope<'e, B, N>>) -> A,
{
    // SAFETY: the task's brand is fresh, so it stays inside the coroutine, which its control outlives.
    unsafe {
        if N::Keeps::SET {
            return start::<N, _, _>(driver, |task| body(task));
        }
        start_natively::<N, _, _>(driver, |task| body(task))
    }
}

/// As [`task`], for a closure that has arguments too. A closure around it would be a coroutine around a coroutine.
#[inline(always)]
pub fn task_with<'k, 's, 'e, B, Args: 's, A, F>(cx: Cx<'k, 's, 'e, B, B, Once>, body: F, arguments: Args) -> Step<'k, 's, A>
where
    F: for<'j> Spread<Args, Task<'j, Scope<'e, B, Once>>, A> + 's,
{
    // SAFETY: the context is given up, `Once` asks nothing of the frame, and the task's brand is fresh.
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

/// # Safety
/// The caller gives up the driver's context, whose mode allows `N`, and `S` describes that context. The task can be
/// kept nowhere but in the future. `N` keeps no frames.
#[inline(always)]
unsafe fn start_natively<'j, N: Mode, S, F: Future>(
    driver: Driver,
    make: impl FnOnce(Task<'j, S>) -> F,
) -> Option<F::Output> {
    // SAFETY: the control outlives the future, and so the task.
    with_room_for_coroutine!(F, unsafe {
        let mut control = Control::<N>::native(driver);
        let mut control = NonNull::from_mut(&mut control);
        let future = pin!(make(Control::task(control)));
        let polled = future.poll(&mut Context::from_waker(Waker::noop()));
        control.as_mut().conclude(polled)
    })
}

/// # Safety
/// The caller gives up the driver's context, whose mode allows `N`, and `S` describes that context. The task can be
/// kept nowhere but in the future. That future meets `N`, which keeps frames and does not clone them, and it outlives
/// the context's `'s`.
#[inline(always)]
unsafe fn start<'j, N: Mode, S, F: Future>(driver: Driver, make: impl FnOnce(Task<'j, S>) -> F) -> Option<F::Output> {
    let ops = const { &TaskFrame::<N, F>::ops(run_task::<N, F>) };
    // SAFETY: the future is written into the room that `prepare` made, before the frame is pushed. `On` means that
    // `advance` wrote the result.
    with_room_for_coroutine!(F, unsafe {
        let mut result = MaybeUninit::uninit();
        let (frame, task) = Control::<N>::prepare(driver, ops, const { Layout::new::<TaskFrame<N, F>>() });
        TaskFrame::<N, F>::future(frame).write(make(task));
        Control::<N>::push(frame, driver);
        match advance::<N, F>(frame, driver, Some(&mut result)) {
            Ran::On => Some(result.assume_init()),
            _ => None,
        }
    })
}

/// # Safety
/// As for `Ops::run`, where `start` pushed the frame with these types.
unsafe fn run_task<N: Mode, F: Future>(frame: Frame, driver: Driver) -> Ran {
    // SAFETY: `start` pushed this frame, and left it there because it was waiting for the value that is now posted.
    unsafe {
        Control::<N>::resume(frame, driver);
        with_room_for_coroutine!(F, advance::<N, F>(frame, driver, None))
    }
}

/// Polls a coroutine, for the native `caller` that pushed it or else for the driver. As the one place that does, it
/// gets the coroutine's body inlined.
///
/// # Safety
/// `frame` is a `TaskFrame<N, F>` on top of the driver's stack. With a `caller` it has just been pushed, and without
/// one resumed, on an idle driver.
#[inline(never)]
unsafe fn advance<N: Mode, F: Future>(frame: Frame, driver: Driver, caller: Option<&mut MaybeUninit<F::Output>>) -> Ran {
    // SAFETY: the frame never moves, and is dropped before its chunk is freed or used again, so the future is pinned.
    unsafe {
        // First, so that a panic drops the result before the frames that it may borrow from.
        let below = caller.is_none().then(|| OnPanic::new(driver, frame.below(size_of::<TaskFrame<N, F>>())));
        let polling = Polling::new(frame, driver);
        let future = Pin::new_unchecked(&mut *TaskFrame::<N, F>::future(frame));
        let Poll::Ready(value) = future.poll(&mut Context::from_waker(Waker::noop())) else {
            polling.leave::<N>();
            if let Some(guard) = below {
                guard.dismiss();
                return driver.handle();
            }
            return Ran::Answered;
        };
        polling.pop::<N>(size_of::<TaskFrame<N, F>>(), TaskFrame::<N, F>::discard);
        core::mem::forget(below);
        match caller {
            Some(place) => _ = place.write(value),
            None => driver.post(value),
        }
        Ran::On
    }
}
