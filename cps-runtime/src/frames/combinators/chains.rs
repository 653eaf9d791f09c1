//! Sequences and loops in chained closures. `let n = roll(); rest` becomes
//! `then(cx, mode, locals, |cx| roll(cx), |locals, n, cx| rest)`.
//!
//! Each combinator has two halves. The first pushes a frame and calls natively, and pops the frame again if no shift
//! happens. The second, `run_…`, is what the driver calls when a continuation returns into that frame.

use crate::frames::context::{Cx, Step};
use crate::frames::driver::{Driver, OnPanic, Ran};
use crate::frames::kinds::closure::ClosureFrame;
use crate::frames::kinds::framed::{Framed, Pushed};
use crate::frames::kinds::locals::{InOrder, Locals};
use crate::frames::mode::{Allows, Fits, Flag, Mode};
use crate::frames::stack::Frame;
use core::ops::ControlFlow;

/// Keeps `locals` in a frame while `call` runs in mode `N`, then hands them and its result to `rest`.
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
    // SAFETY: `M` allows `N`.
    unsafe { under_frame(cx, locals, call, rest) }
}

/// As [`then`], where `call` is a branch or a loop, which has the mode of the code around it.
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
    // SAFETY: every mode allows itself.
    unsafe { under_frame(cx, locals, call, rest) }
}

/// # Safety
/// `M` allows `N`.
#[inline(always)]
unsafe fn under_frame<'k, 's, 'e, B, B1: 'e, C, M, N, E, V, A, R>(
    cx: Cx<'k, 's, 'e, B, C, M>,
    locals: E,
    call: impl for<'j> FnOnce(Cx<'j, 's, 'e, B1, C, N>) -> Step<'j, 's, V>,
    rest: R,
) -> Step<'k, 's, A>
where
    N: Mode,
    E: Locals<N> + 's,
    R: Fits<N> + for<'j> FnOnce(E, V, Cx<'j, 's, 'e, B, B1, M>) -> Step<'j, 's, A> + 's,
{
    let driver = cx.driver;
    // SAFETY: the context is given up, and that of `call` describes the stack with the new frame on it. A value from
    // `call` shows that it left no frames, and that `B1` is the driver's answer type.
    unsafe {
        if !N::Keeps::SET {
            let locals = InOrder::<N, E>::new(locals);
            let Some(value) = call(Cx::new(driver)).value else { return Step::new(None) };
            return rest(locals.into_inner(), value, Cx::new(driver));
        }
        let ops = const { &ClosureFrame::<N, E, R>::ops(run_then::<B, B1, M, N, E, V, A, R>) };
        let frame = ClosureFrame::<N, E, R>::push(driver, ops, locals, rest);
        let Some(value) = call(Cx::new(driver)).value else {
            frame.leave();
            return Step::new(None);
        };
        let (locals, rest) = ClosureFrame::<N, E, R>::pop(frame);
        rest(locals, value, Cx::new(driver))
    }
}

/// # Safety
/// As for `Ops::run`, where `under_frame` pushed the frame with these types.
unsafe fn run_then<'s, 'e, B: 'e, B1: 'e, M, N, E, V, A, R>(frame: Frame, driver: Driver<'_>) -> Ran
where
    N: Mode,
    E: Locals<N>,
    R: Fits<N> + for<'j> FnOnce(E, V, Cx<'j, 's, 'e, B, B1, M>) -> Step<'j, 's, A>,
{
    // SAFETY: `under_frame` pushed this frame under a call that returns a `V`, and over one that expects an `A`.
    unsafe {
        let (guard, locals, rest, value) = ClosureFrame::<N, E, R>::resume(frame, driver);
        let result = rest(locals, value, Cx::new(driver)).value;
        guard.dismiss();
        driver.conclude(result)
    }
}

/// A `loop` or `while`: runs `body` on `state` until it breaks, on constant native stack.
#[inline(always)]
pub fn repeat<'k, 's, 'e, B, N, S, A, F>(cx: Cx<'k, 's, 'e, B, B, N>, state: S, body: F) -> Step<'k, 's, A>
where
    N: Mode,
    F: Fits<N> + for<'j> Fn(S, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ControlFlow<A, S>> + 's,
{
    let driver = cx.driver;
    // SAFETY: the context is given up, and the frame is popped only after a value.
    unsafe {
        if !N::Keeps::SET {
            let result = until_break(driver, ControlFlow::Continue(state), &body);
            drop(body);
            return Step::new(result);
        }
        let ops = const { &ClosureFrame::<N, (), F>::ops(run_repeat::<B, N, S, A, F>) };
        let frame = ClosureFrame::<N, (), F>::push(driver, ops, (), body);
        let body = &(*ClosureFrame::<N, (), F>::at(frame.frame())).closure;
        let result = until_break(driver, ControlFlow::Continue(state), body);
        match result {
            Some(_) => drop(ClosureFrame::<N, (), F>::pop(frame)),
            None => frame.leave(),
        }
        Step::new(result)
    }
}

/// Runs the turns of a loop that follow `flow`. `None` means that one of them has shifted.
///
/// # Safety
/// The caller runs the driver, whose stack is that of the context which `body` takes.
#[inline(always)]
unsafe fn until_break<'s, 'e, B: 'e, N, S, A, F>(driver: Driver<'_>, mut flow: ControlFlow<A, S>, body: &F) -> Option<A>
where
    F: for<'j> Fn(S, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ControlFlow<A, S>>,
{
    loop {
        match flow {
            // SAFETY: each turn starts when the last has returned a value, so it has the stack to itself.
            ControlFlow::Continue(state) => flow = body(state, unsafe { Cx::new(driver) }).value?,
            ControlFlow::Break(result) => return Some(result),
        }
    }
}

/// The frame stays where it is until the loop ends. Turns only read it, so all the branches of a loop share one.
///
/// # Safety
/// As for `Ops::run`, where `repeat` pushed the frame with these types.
unsafe fn run_repeat<'s, 'e, B: 'e, N, S, A, F>(frame: Frame, driver: Driver<'_>) -> Ran
where
    N: Mode,
    F: Fits<N> + for<'j> Fn(S, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ControlFlow<A, S>> + 's,
{
    // SAFETY: `repeat` pushed this frame under a turn of the loop, and over a frame that expects an `A`. The stack keeps
    // it alive, and its mode makes it `Sync` if branches on other threads read it. After a value only links lie on it.
    unsafe {
        let guard = OnPanic::new(driver, frame);
        let result = until_break(driver, driver.collect(), &(*ClosureFrame::<N, (), F>::at(frame)).closure);
        guard.dismiss();
        let Some(result) = result else { return driver.handle() };
        while driver.stack().top != frame {
            driver.drop_top();
        }
        Framed::<N::Clones, ClosureFrame<N, (), F>>::pass_on(frame, driver, result)
    }
}

/// A `for` loop that changes no local: runs `body` on each item, with a copy of the locals `E`.
///
/// It is faster than [`repeat`], as a one-shot frame stays in place from one turn to the next.
#[inline(always)]
pub fn each<'k, 's, 'e, B, N, I, E, F>(cx: Cx<'k, 's, 'e, B, B, N>, mut turns: (I, E), body: F) -> Step<'k, 's, ()>
where
    N: Mode,
    I: Iterator + Fits<N> + 's,
    E: Copy + Fits<N> + 's,
    F: Fits<N> + for<'j> Fn(E, I::Item, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ()> + 's,
{
    let driver = cx.driver;
    // SAFETY: the context is given up. Each turn starts when the last has returned a value, so it has the stack to
    // itself.
    Step::new(unsafe {
        if N::Keeps::SET {
            let ops = const { &ClosureFrame::<N, (I, E), F>::ops(run_each::<B, N, I, E, F>) };
            take_turns::<B, N, I, E, F>(driver, ClosureFrame::<N, _, _>::push(driver, ops, turns, body))
        } else {
            loop {
                let Some(item) = turns.0.next() else { break Some(()) };
                if body(turns.1, item, Cx::new(driver)).value.is_none() {
                    break None;
                }
            }
        }
    })
}

/// # Safety
/// The caller runs the driver. `frame` is on top, and `each` pushed it with these types.
#[inline(always)]
unsafe fn take_turns<'s, 'e, B: 'e, N, I, E, F>(driver: Driver<'_>, frame: Pushed<'_>) -> Option<()>
where
    N: Mode,
    I: Iterator + Fits<N>,
    E: Copy + Fits<N>,
    F: Fits<N> + for<'j> Fn(E, I::Item, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ()>,
{
    let this = ClosureFrame::<N, (I, E), F>::at(frame.frame());
    // SAFETY: the frame has one owner and lends nothing, so its iterator can change in place.
    unsafe {
        while let Some(item) = (*this).locals.0.next() {
            if ((*this).closure)((*this).locals.1, item, Cx::new(driver)).value.is_none() {
                frame.leave();
                return None;
            }
        }
        drop(ClosureFrame::<N, (I, E), F>::pop(frame));
    }
    Some(())
}

/// # Safety
/// As for `Ops::run`, where `each` pushed the frame with these types.
unsafe fn run_each<'s, 'e, B: 'e, N, I, E, F>(frame: Frame, driver: Driver<'_>) -> Ran
where
    N: Mode,
    I: Iterator + Fits<N> + 's,
    E: Copy + Fits<N> + 's,
    F: Fits<N> + for<'j> Fn(E, I::Item, Cx<'j, 's, 'e, B, B, N>) -> Step<'j, 's, ()> + 's,
{
    // SAFETY: `each` pushed this frame under a turn of the loop, and without it the stack is as `each` found it.
    unsafe {
        // Only a frame in a frozen chunk can have other owners.
        if N::Clones::SET && !driver.stack().has_chunk() {
            let (guard, turns, body, ()) = ClosureFrame::<N, (I, E), F>::resume(frame, driver);
            let result = each::<B, N, I, E, F>(Cx::new(driver), turns, body).value;
            guard.dismiss();
            return driver.conclude(result);
        }
        let guard = OnPanic::new(driver, frame.below(ClosureFrame::<N, (I, E), F>::SIZE));
        let result = take_turns::<B, N, I, E, F>(driver, Pushed::of_top(driver, frame));
        guard.dismiss();
        driver.conclude(result)
    }
}
