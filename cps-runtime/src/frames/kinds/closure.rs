//! The frame of a closure: its locals, and the closure that takes them back.

use super::locals::Locals;
use crate::frames::driver::{Driver, OnPanic, Ran};
use crate::frames::mode::{Fits, Flag, Mode};
use crate::frames::stack::{Frame, Kind, Ops, Stack};
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, needs_drop};

#[repr(C)]
pub struct ClosureFrame<M: Mode, E, R> {
    ops: &'static Ops,
    count: <M::Clones as Flag>::Count,
    env: E,
    rest: R,
}

impl<M: Mode, E: Locals<M>, R: Fits<M>> ClosureFrame<M, E, R> {
    pub const fn ops(run: unsafe fn(Frame, Driver) -> Ran) -> Ops {
        Ops {
            run,
            drop: if needs_drop::<(E, R)>() { Some(Self::discard) } else { None },
            size: size_of::<Self>(),
            kind: if M::Clones::SET { Kind::Counted } else { Kind::Unique },
        }
    }

    /// # Safety
    /// The caller has the driver's context, whose mode allows `M`. `ops` comes from [`Self::ops`], and `env` and `rest`
    /// outlive the frame.
    #[inline]
    pub unsafe fn push(driver: Driver, ops: &'static Ops, env: E, rest: R) -> Pushed<M, E, R> {
        // SAFETY: `reserve` makes aligned room for a `Self`, and the frame is whole before it becomes the top.
        unsafe {
            let stack = driver.reserve(core::alloc::Layout::new::<Self>());
            stack.top.as_ptr::<Self>().write(Self { ops, count: M::Clones::count(M::Sends::SET), env, rest });
            driver.set_top(stack.top);
            Pushed { driver, stack, frame: PhantomData }
        }
    }

    /// Pops the frame that the driver is running, and returns its contents: the originals, or clones if it has other
    /// owners. The guard drops the frames below, and comes first so that it outlives what borrows from them.
    ///
    /// # Safety
    /// As for [`Ops::run`], where `frame` is a `Self` and its value a `V`. The caller dismisses the guard unless it
    /// panics.
    #[inline]
    pub unsafe fn resume<V>(frame: Frame, driver: Driver) -> (OnPanic, E, R, V) {
        // SAFETY: the only owner may move out. Others only read, and swap their share of the frame for one of the next.
        unsafe {
            let this = frame.as_ptr::<Self>();
            let below = frame.below(size_of::<Self>());
            let is_lent = M::Clones::SET && driver.stack().is_lent();
            if !M::Clones::SET || !is_lent && frame.count().is_unique() {
                driver.set_top(below);
                let (env, rest) = Self::read(frame);
                return (OnPanic::new(driver, below), env, rest, driver.collect());
            }
            let below = below.past_links();
            driver.set_top(below);
            let guard = OnPanic::new(driver, below);
            let share = (!is_lent).then(|| frame.exchange_for(below));
            // After the guard, so that a panic drops it before the frames that it may borrow from.
            let value = driver.collect();
            let (env, rest) = ((*this).env.clone_locals(), R::clone_if(&(*this).rest));
            drop(share);
            (guard, env, rest, value)
        }
    }
}

impl<M: Mode, E: Locals<M>, R> ClosureFrame<M, E, R> {
    /// # Safety
    /// `frame` is a `Self`, and stays alive and unchanged for `'a`.
    #[inline]
    pub unsafe fn peek<'a>(frame: Frame) -> &'a E {
        // SAFETY: the frame holds an `E` there, which nothing changes.
        unsafe { &(*frame.as_ptr::<Self>()).env }
    }

    /// # Safety
    /// `frame` is a `Self`. The caller is its only owner, and does not use its contents again.
    #[inline]
    unsafe fn read(frame: Frame) -> (E, R) {
        let this = frame.as_ptr::<Self>();
        // SAFETY: nothing else will read or drop the two fields.
        unsafe { ((&raw const (*this).env).read(), (&raw const (*this).rest).read()) }
    }

    /// # Safety
    /// The caller runs the driver. The top of `stack` is a `Self` in the driver's stack, and has never been shared.
    #[cold]
    unsafe fn unwind(driver: Driver, stack: Stack) {
        // SAFETY: once `expect_top` has passed, only links lie on the frame, so nothing borrows from it.
        unsafe {
            driver.expect_top(stack.top);
            driver.set_stack(stack.without(size_of::<Self>()));
            Self::discard(stack.top);
        }
    }

    /// # Safety
    /// As for [`Ops::drop`], where `frame` is a `Self`.
    unsafe fn discard(frame: Frame) {
        // SAFETY: the last owner may move the contents out.
        let (env, _rest) = unsafe { Self::read(frame) };
        env.drop_in_order();
    }
}

/// A frame whose native caller is still waiting. It is popped if the call above it panics.
pub struct Pushed<M: Mode, E: Locals<M>, R> {
    driver: Driver,
    stack: Stack,
    frame: PhantomData<ClosureFrame<M, E, R>>,
}

impl<M: Mode, E: Locals<M>, R> Pushed<M, E, R> {
    /// # Safety
    /// The driver is running a one-shot `ClosureFrame<M, E, R>`, which is never in a frozen chunk.
    #[inline]
    pub unsafe fn resumed(driver: Driver) -> Self {
        // SAFETY: `stack` asks only that the driver is alive.
        Self { driver, stack: unsafe { driver.stack() }, frame: PhantomData }
    }

    #[inline]
    pub fn env(&self) -> *mut E {
        // SAFETY: the frame is alive for as long as this value stands for it.
        unsafe { &raw mut (*self.stack.top.as_ptr::<ClosureFrame<M, E, R>>()).env }
    }

    #[inline]
    pub fn rest(&self) -> *const R {
        // SAFETY: the frame is alive for as long as this value stands for it.
        unsafe { &raw const (*self.stack.top.as_ptr::<ClosureFrame<M, E, R>>()).rest }
    }

    /// Leaves the frame to the shift that is passing through it.
    #[inline]
    pub fn leave(self) {
        core::mem::forget(self);
    }

    /// # Safety
    /// The call above returned a value, so only links lie on the frame, and nothing borrows from it.
    #[inline]
    pub unsafe fn pop(self) -> (E, R) {
        let this = ManuallyDrop::new(self);
        // SAFETY: the frame was never captured, so it has one owner.
        unsafe {
            this.driver.set_stack(this.stack.without(size_of::<ClosureFrame<M, E, R>>()));
            ClosureFrame::<M, E, R>::read(this.stack.top)
        }
    }
}

impl<M: Mode, E: Locals<M>, R> Drop for Pushed<M, E, R> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this value stands for the frame, and the call above it is unwinding.
        unsafe { ClosureFrame::<M, E, R>::unwind(self.driver, self.stack) }
    }
}
