//! The frame of a closure: the code after a shifting call, and the locals that it takes.
//!
//! Unlike a coroutine, a closure can be cloned. So these frames are the ones that multi-shot continuations run.

use super::framed::{Framed, Pushed};
use super::locals::Locals;
use crate::frames::driver::{Claim, Driver, OnPanic, Ran};
use crate::frames::mode::{Fits, Flag, Mode};
use crate::frames::stack::{Frame, Ops};
use core::marker::PhantomData;
use core::mem::needs_drop;

/// The contents of a frame of mode `M`: the locals `E` and the closure `R`.
#[repr(C)]
pub struct ClosureFrame<M, E, R> {
    pub locals: E,
    pub closure: R,
    mode: PhantomData<M>,
}

type Whole<M, E, R> = Framed<<M as Mode>::Clones, ClosureFrame<M, E, R>>;

impl<M: Mode, E: Locals<M>, R: Fits<M>> ClosureFrame<M, E, R> {
    pub const SIZE: usize = size_of::<Whole<M, E, R>>();

    pub const fn ops(run: unsafe fn(Frame, Driver<'_>) -> Ran) -> Ops {
        let drop: unsafe fn(Frame) = |frame| {
            // SAFETY: `Ops::drop` is called by the frame's last owner, who may move the contents out.
            let Self { locals, closure: _closure, .. } = unsafe { Self::at(frame).read() };
            locals.drop_in_order();
        };
        Ops { drop: if needs_drop::<Self>() { Some(drop) } else { None }, ..Whole::<M, E, R>::ops(run) }
    }

    /// Where the contents are, if `frame` holds a `Self`.
    #[inline(always)]
    pub fn at(frame: Frame) -> *mut Self {
        Whole::<M, E, R>::contents(frame)
    }

    /// # Safety
    /// The caller gives up the driver's context, whose mode allows `M`. `ops` comes from [`Self::ops`], and the
    /// contents outlive the context's `'s`.
    #[inline]
    pub unsafe fn push<'d>(driver: Driver<'d>, ops: &'static Ops, locals: E, closure: R) -> Pushed<'d> {
        // SAFETY: the bounds say that the contents meet `M`.
        unsafe { Whole::<M, E, R>::push::<M>(driver, ops, Self { locals, closure, mode: PhantomData }) }
    }

    /// # Safety
    /// As for [`Pushed::pop`], where the frame holds a `Self`.
    #[inline]
    pub unsafe fn pop(pushed: Pushed<'_>) -> (E, R) {
        // SAFETY: the frame was never shared, so its contents can be moved out.
        let Self { locals, closure, .. } = unsafe { Self::at(pushed.pop(Self::SIZE)).read() };
        (locals, closure)
    }

    /// Pops the frame that the driver is running. Returns its contents, or clones if it has other owners, and the value
    /// that was posted for it.
    ///
    /// The guard drops the frames below if the caller panics. It comes first, so that it outlives what borrows from
    /// them.
    ///
    /// # Safety
    /// As for [`Ops::run`], where the frame holds a `Self` and expects a `V`. The caller dismisses the guard unless it
    /// panics.
    #[inline]
    pub unsafe fn resume<V>(frame: Frame, driver: Driver<'_>) -> (OnPanic<'_>, E, R, V) {
        let this = Self::at(frame);
        // SAFETY: only the frame's last owner moves out of it. Others read it while their claim keeps it alive.
        unsafe {
            let claim = driver.pop(frame, Self::SIZE, M::Clones::SET);
            // In this order, so that a panic drops the value before the frames that it may borrow from.
            let (guard, claim, value) = (OnPanic::new(driver, driver.stack().top), claim, driver.collect());
            let (locals, closure) = match claim {
                Claim::Only => (E::move_out(&(*this).locals), (&raw const (*this).closure).read()),
                _ => ((*this).locals.clone_locals(), R::clone_if(&(*this).closure)),
            };
            drop(claim);
            (guard, locals, closure, value)
        }
    }
}
