//! A driver on the heap, which is kept between resumptions.
//!
//! A `resume` makes a driver, and a shift packs its stack into a continuation. A computation that stops and goes on many
//! times, always at the same prompt, can skip both: it *pauses*, which leaves the stack where it is.

use super::nesting::Under;
use super::request::{Passage, Request};
use super::{Driver, Ran, State, WithAnswer};
use crate::frames::prompt::Prompt;
use crate::frames::stack::Stack;
use alloc::boxed::Box;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::panic::Location;
use core::ptr::NonNull;

/// The place where every kept driver counts as started. Its address tells them from other drivers.
static KEPT: Location<'static> = *Location::caller();

/// Owns the memory of a driver whose answer type is `C`. Its user answers for the frames.
pub struct KeptDriver<C>(NonNull<State>, PhantomData<fn(C) -> C>);

// SAFETY: it is only memory, whose address no frame relies on between runs. Its user answers for what is in it.
unsafe impl<C> Send for KeptDriver<C> {}
// SAFETY: changing a driver is `unsafe`, and is for the one piece of code that runs it.
unsafe impl<C> Sync for KeptDriver<C> {}

impl<C> KeptDriver<C> {
    /// # Safety
    /// As for [`Driver::with`]. Whoever runs the driver expects [`Ran::Paused`].
    #[inline]
    pub unsafe fn new(stack: Stack, prompt: Prompt) -> Self {
        let state = NonNull::from(Box::leak(Box::<WithAnswer<C>>::new_uninit())).cast();
        // SAFETY: the memory is freed only when the result is dropped.
        unsafe { Driver::init(state, stack, prompt, Under::plain_code(&KEPT)) };
        Self(state, PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Driver<'_> {
        Driver(self.0, PhantomData)
    }
}

impl<C> Drop for KeptDriver<C> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `new` leaked this box.
        drop(unsafe { Box::from_raw(self.0.cast::<MaybeUninit<WithAnswer<C>>>().as_ptr()) });
    }
}

impl Driver<'_> {
    /// Whether a shift to `target` would stop right here, at a kept driver.
    #[inline]
    pub fn can_pause_for(self, target: Prompt) -> bool {
        self.prompt() == target && self.under() == Under::plain_code(&KEPT)
    }

    /// Gives the posted value to the top frame, and goes on as [`Self::drive`] does. Most pauses come from that frame.
    ///
    /// # Safety
    /// The driver is idle, and its mailbox holds what its top frame expects.
    #[inline(always)]
    pub unsafe fn run_top(self) -> Ran {
        loop {
            let top = self.stack().top;
            // SAFETY: `On` means that the next frame's value is posted, and any other result describes the driver.
            match unsafe { (top.ops().run)(top, self) } {
                Ran::Paused => return Ran::Paused,
                Ran::On => {}
                // SAFETY: as above.
                other => return unsafe { self.drive_on(other) },
            }
        }
    }

    /// # Safety
    /// As for [`Self::drive`].
    #[cold]
    unsafe fn drive_on(self, ran: Ran) -> Ran {
        // SAFETY: `drive` asks the same.
        unsafe { self.drive(ran) }
    }

    /// Makes the request to pause, which owns `value`.
    ///
    /// # Safety
    /// As for [`Self::set_request`]. The driver is a kept one, and whoever runs it expects a `T`.
    #[inline]
    pub unsafe fn pause<T>(self, value: T) {
        // SAFETY: the value is posted before the request can be seen. It is for this driver, so it passes no other.
        unsafe {
            self.post(value);
            self.set_request(const { &Request::owning::<T>(|_| Ran::Paused, Passage::Drops) });
        }
    }
}
