//! The tuples in which locals travel from one closure to the next, by way of a [frame](super::closure).

use crate::frames::mode::{Fits, Mode};
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};

/// Locals, in the order of their declarations, that a frame of mode `M` may hold.
///
/// Each is bounded alone, so that an error points at the one that does not fit.
///
/// # Safety
/// A frame of that mode can soundly hold, clone and send the value.
pub unsafe trait Locals<M> {
    fn clone_locals(&self) -> Self;

    /// # Safety
    /// The caller owns the value, and neither uses nor drops it again.
    unsafe fn move_out(&self) -> Self;

    /// Drops the last first, as leaving their scope would.
    fn drop_in_order(self);
}

/// Moves a local out of its frame. One of a few words, such as an iterator, is read a word at a time.
///
/// It may have just been written that way, and a wider read of several recent stores stalls the processor.
///
/// # Safety
/// As for [`Locals::move_out`].
#[inline(always)]
unsafe fn move_out<T>(local: *const T) -> T {
    type Word = MaybeUninit<*const u8>;
    let words = size_of::<T>() / size_of::<Word>();
    // SAFETY: a `T` with this alignment is a whole number of words, and a `Word` can hold any bytes.
    unsafe {
        if const { align_of::<T>() != size_of::<Word>() || !matches!(size_of::<T>() / size_of::<Word>(), 2..=4) } {
            return local.read();
        }
        let mut moved = MaybeUninit::<T>::uninit();
        for at in 0..words {
            moved.as_mut_ptr().cast::<Word>().add(at).write(local.cast::<Word>().add(at).read_volatile());
        }
        moved.assume_init()
    }
}

macro_rules! tuples {
    () => {
        // SAFETY: it holds nothing.
        unsafe impl<M> Locals<M> for () {
            #[inline]
            fn clone_locals(&self) {}

            #[inline]
            unsafe fn move_out(&self) {}

            #[inline]
            fn drop_in_order(self) {}
        }
    };
    ($first:ident $($local:ident)*) => {
        // SAFETY: each part fits the mode.
        #[allow(non_snake_case, unused_variables)]
        unsafe impl<M: Mode, $first: Fits<M>, $($local: Fits<M>),*> Locals<M> for ($first, $($local),*) {
            #[inline]
            fn clone_locals(&self) -> Self {
                let ($first, $($local),*) = self;
                ($first::clone_if($first), $($local::clone_if($local)),*)
            }

            #[inline(always)]
            unsafe fn move_out(&self) -> Self {
                let ($first, $($local),*) = self;
                // SAFETY: the caller gives up every part.
                unsafe { (move_out($first), $(move_out($local)),*) }
            }

            #[inline]
            fn drop_in_order(self) {
                let ($first, $($local),*) = self;
            }
        }

        tuples!($($local)*);
    };
}

tuples!(A B C D E F G H I J K L);

/// More locals than one tuple holds.
pub struct And<Older, Newer>(pub Older, pub Newer);

// SAFETY: each part fits the mode.
unsafe impl<M, Older: Locals<M>, Newer: Locals<M>> Locals<M> for And<Older, Newer> {
    #[inline]
    fn clone_locals(&self) -> Self {
        Self(self.0.clone_locals(), self.1.clone_locals())
    }

    #[inline(always)]
    unsafe fn move_out(&self) -> Self {
        // SAFETY: the caller gives up both parts.
        unsafe { Self(self.0.move_out(), self.1.move_out()) }
    }

    fn drop_in_order(self) {
        let _older = InOrder::new(self.0);
        self.1.drop_in_order();
    }
}

/// Locals that wait on the native stack, in a mode that pushes no frames. It drops them in the same order.
pub struct InOrder<M, E: Locals<M>>(ManuallyDrop<E>, PhantomData<M>);

impl<M, E: Locals<M>> InOrder<M, E> {
    #[inline]
    pub fn new(locals: E) -> Self {
        Self(ManuallyDrop::new(locals), PhantomData)
    }

    #[inline]
    pub fn into_inner(self) -> E {
        // SAFETY: `self` is not dropped, so the locals are taken once.
        unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).0) }
    }
}

impl<M, E: Locals<M>> Drop for InOrder<M, E> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `into_inner` has not taken them, and nothing uses them again.
        unsafe { ManuallyDrop::take(&mut self.0) }.drop_in_order();
    }
}
