//! Runs a stack of frames until it gives an answer. One driver lives on the native stack for each `reset!` or `resume`.

use super::native;
use super::stack::{Chunk, Frame, Owned, Stack};
use alloc::boxed::Box;
use core::mem::{MaybeUninit, forget};

/// What became of the frame that was run.
pub enum Ran {
    /// It left its result in the mailbox, for the frame below.
    On,
    /// A shift took the stack, and its handler wrote the answer.
    Answered,
    /// It was the bottom: the value in the mailbox is the answer.
    Out,
}

/// Carries a value to the next frame, or a handler to the driver. What does not fit goes in a `Box`.
#[repr(align(16))]
struct Mailbox(#[expect(dead_code, reason = "read through casts")] MaybeUninit<[u8; 128]>);

impl Mailbox {
    const fn fits<T>() -> bool {
        size_of::<T>() <= size_of::<Self>() && align_of::<T>() <= align_of::<Self>()
    }
}

/// Why a shift's handler is called.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// It is to consume the stack, and see that the answer is written.
    Run,
    /// A destructor panicked on the shift's way here. It is to drop any answer that it has written.
    Unwind,
}

/// The two words of the stack are kept apart. Side by side they would be loaded as one, which stalls on their stores.
#[repr(C)]
struct State {
    top: Frame,
    /// What the last shift left to be done once the body's native frames have returned.
    handler: unsafe fn(Driver, Occasion),
    chunk: *mut Chunk,
    answer: *mut u8,
    mailbox: MaybeUninit<Mailbox>,
}

/// A pointer to a running driver.
///
/// Every method needs the driver to be alive, and the caller to be the one part of the computation that is running.
#[derive(Clone, Copy)]
pub struct Driver(*mut State);

impl Driver {
    /// Makes a driver for `stack`, and lets `run` use it. `run` returns the answer, or `None` if a handler wrote it.
    #[inline]
    pub unsafe fn start<C>(stack: Stack, run: impl FnOnce(Self) -> Option<C>) -> C {
        let mut answer = MaybeUninit::<C>::uninit();
        let Stack { top, chunk } = stack;
        let mut state =
            State { top, chunk, handler: no_shift, answer: answer.as_mut_ptr().cast(), mailbox: MaybeUninit::uninit() };
        match run(Self(&raw mut state)) {
            Some(answer) => answer,
            // SAFETY: the caller's promise.
            None => unsafe { answer.assume_init() },
        }
    }

    /// Runs `stack`, whose top frame expects an `A` and whose answer is a `B`.
    #[inline]
    pub unsafe fn resume<A, B>(stack: Stack, value: A) -> B {
        // SAFETY: each frame expects what the one above it returns. If the bottom is reached, no shift changed the
        // answer type, so the last value is a `B`.
        native::with_room(move || unsafe {
            Self::start(stack, |driver| {
                driver.post(value);
                let mut top = stack.top;
                loop {
                    match (top.ops().run)(top, driver) {
                        Ran::On => top = driver.stack().top,
                        Ran::Answered => return None,
                        Ran::Out => return Some(driver.collect()),
                    }
                }
            })
        })
    }

    #[inline]
    pub unsafe fn stack(self) -> Stack {
        // SAFETY: the driver is alive.
        unsafe { Stack { top: (*self.0).top, chunk: (*self.0).chunk } }
    }

    #[inline]
    pub unsafe fn set_stack(self, stack: Stack) {
        // SAFETY: the driver is alive.
        unsafe { ((*self.0).top, (*self.0).chunk) = (stack.top, stack.chunk) }
    }

    /// Moves the top within its chunk, or among frozen frames.
    #[inline]
    pub unsafe fn set_top(self, top: Frame) {
        // SAFETY: the driver is alive.
        unsafe { (*self.0).top = top }
    }

    #[inline]
    pub unsafe fn post<T>(self, value: T) {
        // SAFETY: the mailbox has room for what is written.
        unsafe {
            let mailbox = &raw mut (*self.0).mailbox;
            if Mailbox::fits::<T>() {
                mailbox.cast::<T>().write(value);
            } else {
                mailbox.cast::<Box<T>>().write(Box::new(value));
            }
        }
    }

    /// Takes the `T` that was posted last.
    #[inline]
    pub unsafe fn collect<T>(self) -> T {
        // SAFETY: `post` made the same choice.
        unsafe {
            let mailbox = &raw mut (*self.0).mailbox;
            if Mailbox::fits::<T>() { mailbox.cast::<T>().read() } else { *mailbox.cast::<Box<T>>().read() }
        }
    }

    /// `C` must be the type of this driver's answer.
    #[inline]
    pub unsafe fn answer<C>(self, answer: C) {
        // SAFETY: the caller's promise.
        unsafe { (*self.0).answer.cast::<C>().write(answer) }
    }

    #[inline]
    pub unsafe fn set_handler(self, handler: unsafe fn(Self, Occasion)) {
        // SAFETY: the driver is alive.
        unsafe { (*self.0).handler = handler }
    }

    /// Runs the handler that a shift left. Where the shift was inlined, the optimiser inlines this call too.
    #[inline]
    pub unsafe fn handle(self) {
        // SAFETY: the caller has no native frame of the body under it.
        unsafe { ((*self.0).handler)(self, Occasion::Run) }
    }

    /// Ends a frame's `run`: passes its result on, or runs the handler if it has none.
    #[inline]
    pub unsafe fn conclude<A>(self, result: Option<A>) -> Ran {
        // SAFETY: the frame below expects an `A`.
        unsafe {
            match result {
                Some(value) => {
                    self.post(value);
                    Ran::On
                }
                None => {
                    self.handle();
                    Ran::Answered
                }
            }
        }
    }

    /// The handler of a shift that ignores its continuation, and has written its answer, a `C`.
    #[inline]
    pub unsafe fn escaped<C>(self, occasion: Occasion) {
        // SAFETY: the answer is moved out, and moved back only if the driver is going to return it.
        unsafe {
            let answer = (*self.0).answer.cast::<C>().read();
            if occasion == Occasion::Run {
                self.drop_frames();
                self.answer(answer);
            }
        }
    }

    #[inline]
    pub unsafe fn drop_frames(self) {
        // SAFETY: the driver owns the stack, and does not touch it again.
        drop(Owned(unsafe { self.stack().top }));
    }

    #[cold]
    unsafe fn unwind(self, floor: Frame) {
        // SAFETY: the caller's promise.
        unsafe {
            self.expect_top(floor);
            self.drop_frames();
            ((*self.0).handler)(self, Occasion::Unwind);
        }
    }

    /// Ends the process if any frame lies above `floor`.
    ///
    /// Generated code hands every shift straight to the driver. Code that drops one instead leaves frames that cannot
    /// be dropped, as their borrows may have ended, and cannot be freed, as they may be pinned.
    #[cold]
    pub unsafe fn expect_top(self, floor: Frame) {
        // SAFETY: both are frames of the driver's stack.
        if unsafe { self.stack().top.past_links() != floor.past_links() } {
            super::abort(super::DROPPED_SHIFT);
        }
    }
}

unsafe fn no_shift(driver: Driver, occasion: Occasion) {
    if occasion == Occasion::Run {
        // SAFETY: this is the handler, so it owns the stack.
        unsafe { driver.drop_frames() };
        panic!("a shifting function awaited something other than a shifting call");
    }
}

/// Drops the whole stack if the code that the driver called panics.
pub struct OnPanic {
    driver: Driver,
    floor: Frame,
}

impl OnPanic {
    /// Until this is dismissed, whatever pushes a frame must pop it if it unwinds.
    #[inline]
    pub unsafe fn new(driver: Driver, floor: Frame) -> Self {
        Self { driver, floor }
    }

    #[inline]
    pub fn dismiss(self) {
        forget(self);
    }
}

impl Drop for OnPanic {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the driver is about to be unwound, and never runs again.
        unsafe { self.driver.unwind(self.floor) }
    }
}
