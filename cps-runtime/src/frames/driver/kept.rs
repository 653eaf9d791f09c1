//! A driver on the heap, which is kept between resumptions.
//!
//! A `resume` makes a driver, and a shift packs its stack into a continuation. A computation that stops and goes on many
//! times, always at the same prompt, can skip both: it *pauses*, which leaves the stack where it is.

use super::nesting::Under;
use super::request::{Passage, Request};
use super::{Driver, Mailbox, Ran, State, WithAnswer};
use crate::frames::prompt::Prompt;
use crate::frames::stack::{Stack, pool};
use core::marker::PhantomData;
use core::mem::needs_drop;
use core::panic::Location;
use core::ptr::{self, NonNull};

/// The place where every kept driver counts as started. Its address tells them from other drivers.
static KEPT: Location<'static> = *Location::caller();

/// The request to pause with a value that needs no dropping. It owns nothing, so it can stay for the next pause, which
/// saves two stores. A shift of any other kind replaces it.
static PAUSE: Request = Request::owning::<()>(|_| Ran::Paused, Passage::Pauses);

const fn needs_owner<T>() -> bool {
    needs_drop::<T>() || !Mailbox::fits::<T>()
}

/// Owns the memory of a driver whose answer type is `C`. Its user answers for the frames.
pub struct KeptDriver<C> {
    state: NonNull<State>,
    /// The block of the pool that `state` lies in.
    block: *mut u8,
    answer: PhantomData<fn(C) -> C>,
}

// SAFETY: it is only memory, whose address no frame relies on between runs. Its user answers for what is in it.
unsafe impl<C> Send for KeptDriver<C> {}
// SAFETY: changing a driver is `unsafe`, and is for the one piece of code that runs it.
unsafe impl<C> Sync for KeptDriver<C> {}

impl<C> KeptDriver<C> {
    /// The state needs more alignment than the pool gives, so there is room to move it up.
    const BLOCK_SIZE: usize = size_of::<WithAnswer<C>>() + align_of::<WithAnswer<C>>() - pool::ALIGN;

    /// # Safety
    /// `stack` is not lent, and the caller releases it. `prompt` is not `THROUGH`, and stands for the answer type `C`.
    /// Whoever runs the driver expects [`Ran::Paused`].
    #[inline]
    pub unsafe fn new(stack: Stack, prompt: Prompt) -> Self {
        let block = pool::allocate(Self::BLOCK_SIZE);
        // SAFETY: the block is not null, and holds a `WithAnswer<C>` after the most padding that the pool's alignment can
        // need. A new driver has no old frames or request for `restart` to lose.
        unsafe {
            let state = block.add(block.addr().wrapping_neg() % align_of::<WithAnswer<C>>());
            let this = Self { state: NonNull::new_unchecked(state.cast()), block, answer: PhantomData };
            this.restart(stack, prompt);
            this
        }
    }

    /// Gives the driver other frames, and no request.
    ///
    /// # Safety
    /// As for [`Self::new`]. The caller runs the driver, and answers for its old frames and request.
    #[inline]
    pub unsafe fn restart(&self, stack: Stack, prompt: Prompt) {
        // SAFETY: the memory is freed only when `self` is dropped.
        unsafe { Driver::init(self.state, stack, prompt, Under::plain_code(&KEPT)) };
    }

    #[inline]
    pub fn get(&self) -> Driver<'_> {
        Driver(self.state, PhantomData)
    }
}

impl<C> Drop for KeptDriver<C> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `new` took the block for this size.
        unsafe { pool::free(self.block, Self::BLOCK_SIZE) }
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
    /// The driver is idle, and its mailbox holds what its top frame expects. It has no request, unless that is [`PAUSE`].
    #[inline(always)]
    pub unsafe fn run_top(self) -> Ran {
        loop {
            let top = self.stack().top;
            // SAFETY: `On` means that the next frame's value is posted, and any other result describes the driver.
            unsafe {
                let ran = (top.ops().run)(top, self);
                if ran == Ran::Requested && matches!(self.request().passage, Passage::Pauses) || ran == Ran::Paused {
                    return Ran::Paused;
                } else if ran != Ran::On {
                    return self.drive_on(ran);
                }
            }
        }
    }

    /// # Safety
    /// As for [`Self::drive`].
    #[cold]
    #[inline(never)]
    unsafe fn drive_on(self, ran: Ran) -> Ran {
        // SAFETY: `drive` asks the same.
        unsafe { self.drive(ran) }
    }

    /// Makes the request to pause, which owns `value`.
    ///
    /// # Safety
    /// As for [`Self::set_request`]. The driver is a kept one, and whoever runs it expects a `T`. The frames meet the
    /// routine's mode, and borrow only from each other and for its `'a`. Their top expects its input. `value` may be dropped
    /// after them.
    #[inline]
    pub unsafe fn pause<T>(self, value: T) {
        // SAFETY: the value is posted before the request can be seen. It is for this driver, so it passes no other.
        unsafe {
            self.post(value);
            if needs_owner::<T>() {
                self.set_request(const { &Request::owning::<T>(|_| Ran::Paused, Passage::Pauses) });
            } else if !ptr::eq(self.request(), &PAUSE) {
                self.set_request(&PAUSE);
            }
        }
    }

    /// Takes the value of a pause.
    ///
    /// # Safety
    /// The caller runs the driver, which has just paused with a `T`.
    #[inline]
    pub unsafe fn accept_pause<T>(self) -> T {
        // SAFETY: `pause` posted the `T`. Its request owns that just if `needs_owner`, and must then be ended.
        unsafe { if needs_owner::<T>() { self.accept() } else { self.collect() } }
    }
}
