//! Runs a stack of frames until it gives an answer. One driver lives on the native stack for each `reset!`, each
//! `resume` and each [`Level`].

use super::level::Level;
use super::native;
use super::prompt::Prompt;
use super::request::Request;
use super::stack::{Chunk, Frame, Kind, Owned, Place, Stack, Suspended};
use alloc::boxed::Box;
use core::mem::{MaybeUninit, forget};

/// What became of the frame or the request that was run.
#[derive(Clone, Copy, PartialEq)]
pub enum Ran {
    /// It left its result in the mailbox, for the frame on top.
    On,
    /// A shift took the stack, and its handler wrote the answer.
    Answered,
    /// It was the bottom: the value in the mailbox is the answer.
    Out,
    /// It left a request that has yet to be run.
    Requested,
    /// The request is for a driver further out.
    Leaving,
}

/// Carries a value to the next frame, or a handler to the driver. What does not fit goes in a `Box`.
#[repr(align(16))]
struct Mailbox(#[expect(dead_code, reason = "read through casts")] MaybeUninit<[u8; 128]>);

impl Mailbox {
    const fn fits<T>() -> bool {
        size_of::<T>() <= size_of::<Self>() && align_of::<T>() <= align_of::<Self>()
    }
}

/// What a driver runs on.
#[derive(Clone, Copy)]
pub enum Under {
    /// Plain code, which called it here. No shift can cross that.
    Native(Place),
    Level(*const Level),
}

/// What only a request has.
struct Envelope {
    at: MaybeUninit<Place>,
    target: MaybeUninit<Prompt>,
    mailbox: MaybeUninit<Mailbox>,
}

/// The two words of the stack are kept apart. Side by side they would be loaded as one, which stalls on their stores.
#[repr(C)]
struct State {
    top: Frame,
    /// What the last shift left to be done once the body's native frames have returned.
    request: &'static Request,
    chunk: *mut Chunk,
    answer: *mut u8,
    prompt: Prompt,
    under: Under,
    envelope: MaybeUninit<Envelope>,
}

/// A pointer to a running driver.
///
/// Every method needs the driver to be alive, and the caller to be the one part of the computation that is running.
#[derive(Clone, Copy)]
pub struct Driver(*mut State);

impl Driver {
    /// Makes a driver that owns `frames` and whose handlers write to `answer`, and lets `run` use it.
    #[inline]
    pub unsafe fn with<T>(frames: Suspended, under: Under, answer: *mut u8, run: impl FnOnce(Self) -> T) -> T {
        let (Stack { top, chunk }, prompt) = frames.into_parts();
        let (request, envelope) = (Request::NONE, MaybeUninit::uninit());
        run(Self(&mut State { top, request, chunk, answer, prompt, under, envelope }))
    }

    /// Makes a driver for plain code. `run` returns the answer, or `None` if a handler wrote it.
    #[inline]
    pub unsafe fn start<C>(frames: Suspended, at: Place, run: impl FnOnce(Self) -> Option<C>) -> C {
        let mut answer = MaybeUninit::<C>::uninit();
        // SAFETY: the caller's promise.
        unsafe {
            match Self::with(frames, Under::Native(at), answer.as_mut_ptr().cast(), run) {
                Some(answer) => answer,
                None => answer.assume_init(),
            }
        }
    }

    /// Runs `frames`, whose top expects an `A` and whose answer is a `B`.
    #[inline]
    pub unsafe fn resume<A, B>(frames: Suspended, value: A, at: Place) -> B {
        // SAFETY: each frame expects what the one above it returns. If the bottom is reached, no shift changed the
        // answer type, so the last value is a `B`.
        native::with_room(move || unsafe {
            Self::start(frames, at, |driver| {
                driver.post(value);
                loop {
                    match driver.run_top() {
                        Ran::On => {}
                        Ran::Answered => return None,
                        Ran::Out => return Some(driver.collect()),
                        other => return driver.finish(other),
                    }
                }
            })
        })
    }

    #[inline]
    unsafe fn run_top(self) -> Ran {
        // SAFETY: the value for the top frame has been posted.
        unsafe { ((*self.0).top.ops().run)((*self.0).top, self) }
    }

    /// Goes on from `ran` until the driver has an answer, or a request that is not for it.
    pub unsafe fn drive(self, mut ran: Ran) -> Ran {
        loop {
            // SAFETY: `ran` says what is next.
            ran = unsafe {
                match ran {
                    Ran::On => self.run_top(),
                    Ran::Requested => self.handle(),
                    done => return done,
                }
            }
        }
    }

    /// As [`Self::drive`], for [`Self::start`].
    #[inline]
    pub unsafe fn finish<C>(self, ran: Ran) -> Option<C> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.drive(ran) {
                Ran::Answered => None,
                Ran::Out => Some(self.collect()),
                _ => self.strand(),
            }
        }
    }

    #[cold]
    unsafe fn strand(self) -> ! {
        // SAFETY: the driver has a request, and nothing to pass it to.
        unsafe {
            let _abandon = Abandon(self);
            let Under::Native(boundary) = self.under() else { unreachable!("a level passes its requests on") };
            super::level::out_of_reach(self.requested_at(), boundary)
        }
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

    /// Leaves the driver with no frames.
    #[inline]
    pub unsafe fn take_stack(self) -> Stack {
        // SAFETY: the driver is alive.
        unsafe {
            let stack = self.stack();
            self.set_stack(Stack::over(Frame::bottom()));
            stack
        }
    }

    /// Moves the top within its chunk, or among frozen frames.
    #[inline]
    pub unsafe fn set_top(self, top: Frame) {
        // SAFETY: the driver is alive.
        unsafe { (*self.0).top = top }
    }

    #[inline]
    pub unsafe fn prompt(self) -> Prompt {
        // SAFETY: the driver is alive.
        unsafe { (*self.0).prompt }
    }

    #[inline]
    pub unsafe fn set_prompt(self, prompt: Prompt) {
        // SAFETY: the driver is alive.
        unsafe { (*self.0).prompt = prompt }
    }

    #[inline]
    pub unsafe fn under(self) -> Under {
        // SAFETY: the driver is alive.
        unsafe { (*self.0).under }
    }

    #[inline]
    unsafe fn envelope(self) -> *mut Envelope {
        // SAFETY: the driver is alive.
        unsafe { (&raw mut (*self.0).envelope).cast() }
    }

    #[inline]
    pub unsafe fn post<T>(self, value: T) {
        // SAFETY: the mailbox has room for what is written.
        unsafe {
            let mailbox = &raw mut (*self.envelope()).mailbox;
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
            let mailbox = &raw mut (*self.envelope()).mailbox;
            if Mailbox::fits::<T>() { mailbox.cast::<T>().read() } else { *mailbox.cast::<Box<T>>().read() }
        }
    }

    /// Where handlers write the answer.
    #[inline]
    pub unsafe fn answer<C>(self) -> *mut C {
        // SAFETY: the driver is alive.
        unsafe { (*self.0).answer.cast() }
    }

    #[inline]
    pub unsafe fn request(self) -> &'static Request {
        // SAFETY: the driver is alive.
        unsafe { (*self.0).request }
    }

    /// What the request owns must be in place, and control must go nowhere but outward until it is run or cancelled.
    #[inline]
    pub unsafe fn set_request(self, request: &'static Request) {
        // SAFETY: the driver is alive.
        unsafe { (*self.0).request = request }
    }

    /// Makes a request that owns `contents`.
    #[inline]
    pub unsafe fn submit<T>(self, request: &'static Request, contents: T, at: Place) {
        // SAFETY: the caller's promise.
        unsafe {
            self.post(contents);
            (*self.envelope()).at.write(at);
            self.set_request(request);
        }
    }

    /// Takes what the request owns, which ends it.
    #[inline]
    pub unsafe fn accept<T>(self) -> T {
        // SAFETY: `submit` posted it.
        unsafe {
            self.set_request(Request::NONE);
            self.collect()
        }
    }

    /// The request must have been submitted.
    #[inline]
    pub unsafe fn requested_at(self) -> Place {
        // SAFETY: `submit` wrote it.
        unsafe { (*self.envelope()).at.assume_init() }
    }

    /// The request must have a target.
    #[inline]
    pub unsafe fn target(self) -> Prompt {
        // SAFETY: the caller's promise.
        unsafe { (*self.envelope()).target.assume_init() }
    }

    #[inline]
    pub unsafe fn set_target(self, target: Prompt) {
        // SAFETY: the driver is alive.
        unsafe { (*self.envelope()).target.write(target) };
    }

    /// Moves the request, and whatever has been posted, to another driver.
    #[inline]
    pub unsafe fn pass_to(self, other: Self) {
        // SAFETY: both are alive, and only `other` goes on to use the bytes.
        unsafe {
            other.envelope().copy_from_nonoverlapping(self.envelope(), 1);
            other.set_request(self.request());
            self.set_request(Request::NONE);
        }
    }

    /// Runs the request that a shift left. Where the shift was inlined, the optimiser inlines this call too.
    #[inline]
    pub unsafe fn handle(self) -> Ran {
        // SAFETY: the caller has no native frame of the body under it.
        unsafe { (self.request().run)(self) }
    }

    /// Drops what the request owns.
    #[inline]
    pub unsafe fn cancel(self) {
        // SAFETY: the request is ended first, so this happens once.
        unsafe {
            let request = self.request();
            self.set_request(Request::NONE);
            (request.cancel)(self);
        }
    }

    /// Ends a frame's `run`: passes its result on, or runs the request if it has none.
    #[inline]
    pub unsafe fn conclude<A>(self, result: Option<A>) -> Ran {
        // SAFETY: the frame below expects an `A`.
        unsafe {
            match result {
                Some(value) => {
                    self.post(value);
                    Ran::On
                }
                None => self.handle(),
            }
        }
    }

    /// Calls `body` on the driver's empty stack. After a value, the stack is empty again.
    #[inline]
    pub unsafe fn call<T>(self, body: impl FnOnce() -> Option<T>) -> Option<T> {
        // SAFETY: a value shows that at most links are left.
        unsafe {
            let guard = OnPanic::new(self, Frame::bottom());
            let value = body();
            guard.dismiss();
            if value.is_some() {
                self.drop_frames();
            }
            value
        }
    }

    #[inline]
    pub unsafe fn drop_frames(self) {
        // SAFETY: the driver owns the stack.
        drop(Owned(unsafe { self.take_stack().top }));
    }

    /// Drops the top frame, which is not the bottom, or the driver's share of it.
    #[inline]
    pub unsafe fn drop_top(self) {
        // SAFETY: the frame leaves the stack first, so a destructor that panics finds that whole.
        unsafe {
            let frame = self.stack().top;
            let ops = frame.ops();
            match ops.kind {
                Kind::Link | Kind::Base => _ = (ops.run)(frame, self),
                Kind::Counted if !frame.count().is_unique() => {
                    let below = frame.below(ops.size).past_links();
                    below.retain();
                    self.set_top(below);
                    frame.release();
                }
                _ => {
                    self.set_top(frame.below(ops.size));
                    ops.drop.inspect(|drop| drop(frame));
                }
            }
        }
    }

    #[cold]
    unsafe fn unwind(self, floor: Frame) {
        // SAFETY: the caller's promise.
        unsafe { self.expect_top(floor) };
        drop(Abandon(self));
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

/// Drops a driver's request, which may borrow from its frames, and then those. No native call may be using them.
pub struct Abandon(pub Driver);

impl Drop for Abandon {
    fn drop(&mut self) {
        // SAFETY: whoever made this value was running the driver.
        unsafe {
            let _frames = Owned(self.0.take_stack().top);
            self.0.cancel();
        }
    }
}

/// Abandons the driver if the code that it called panics.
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
