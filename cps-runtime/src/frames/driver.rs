//! Runs a stack of frames until it gives an answer. One driver lives on the native stack for each `reset!`, each
//! `resume` and each [`Level`].

use super::level::Level;
use super::mode::{Flag, Mode};
use super::native;
use super::prompt::Prompt;
use super::request::Request;
use super::stack::{Chunk, Frame, Kind, Owned, Place, Stack};
use alloc::boxed::Box;
use core::alloc::Layout;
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

/// What a driver runs on: a level, or plain code, which no shift can cross. The low bits of the pointer tell which.
#[derive(Clone, Copy)]
pub struct Under(*const u8);

impl Under {
    const LEVEL: usize = 1;
    /// The continuation that was resumed outlives the driver, and nothing has taken the stack's place since.
    const BORROWING: usize = 2;

    #[inline]
    pub fn native(called_at: Place) -> Self {
        const { assert!(align_of::<core::panic::Location<'_>>() >= 4) };
        Self(core::ptr::from_ref(called_at).cast())
    }

    #[inline]
    pub fn borrowing(self) -> Self {
        Self(self.0.wrapping_add(Self::BORROWING))
    }

    #[inline]
    pub fn level(level: &Level) -> Self {
        Self(core::ptr::from_ref(level).cast::<u8>().wrapping_add(Self::LEVEL))
    }

    /// The level, or where plain code called.
    ///
    /// # Safety
    /// The driver is alive, and stays so while this is used.
    #[inline]
    pub unsafe fn get<'a>(self) -> Result<&'a Level, Place> {
        let pointer = self.0.map_addr(|address| address & !(Self::LEVEL | Self::BORROWING));
        // SAFETY: the flag says which constructor made this, and a level outlives its driver.
        unsafe { if self.0.addr() & Self::LEVEL == 0 { Err(&*pointer.cast()) } else { Ok(&*pointer.cast()) } }
    }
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
    prompt: Prompt,
    under: Under,
    envelope: MaybeUninit<Envelope>,
}

#[repr(C)]
struct WithAnswer<C>(State, C);

/// A pointer to a running driver.
///
/// Every method needs the driver to be alive, and the caller to be the one part of the computation that is running.
#[derive(Clone, Copy)]
pub struct Driver(*mut State);

impl Driver {
    /// Makes a driver for `stack`, with room for an answer, and lets `run` use it.
    #[inline]
    pub unsafe fn with<C, T>(stack: Stack, prompt: Prompt, under: Under, run: impl FnOnce(Self) -> T) -> T {
        let mut memory = MaybeUninit::<WithAnswer<C>>::uninit();
        let driver = Self(memory.as_mut_ptr().cast());
        // SAFETY: these fields have no destructors. Written as one value, the mailbox might be filled in too.
        unsafe {
            driver.set_stack(stack);
            ((*driver.0).request, (*driver.0).prompt, (*driver.0).under) = (Request::NONE, prompt, under);
        }
        run(driver)
    }

    /// Runs `stack`, whose top expects an `A` and whose answer is a `B`.
    #[inline]
    pub unsafe fn resume<A, B>(stack: Stack, prompt: Prompt, under: Under, value: A) -> B {
        // SAFETY: each frame expects what the one above it returns. If the bottom is reached, no shift changed the
        // answer type, so the last value is a `B`.
        native::with_room(move || unsafe {
            Self::with::<B, _>(stack, prompt, under, |driver| {
                driver.post(value);
                let mut ran = (stack.top.ops().run)(stack.top, driver);
                while ran == Ran::On {
                    ran = driver.run_top();
                }
                match ran {
                    Ran::Answered => {}
                    Ran::Out => driver.answer::<B>().write(driver.collect()),
                    _ => driver.answer::<B>().write(driver.finish(ran)),
                }
                // From one place only, or it would be copied on its way to the caller.
                driver.answer::<B>().read()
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

    /// As [`Self::drive`], where plain code waits for the answer.
    #[cold]
    pub unsafe fn finish<C>(self, ran: Ran) -> C {
        // SAFETY: the caller's promise.
        unsafe {
            match self.drive(ran) {
                Ran::Answered => self.answer::<C>().read(),
                Ran::Out => self.collect(),
                _ => self.strand(),
            }
        }
    }

    /// Moves the driver, whose answer is a `C`, for its last work. Its own address then goes to no call, so the
    /// optimiser can keep it in registers. No native call may be using it.
    #[inline(always)]
    pub unsafe fn moved<C, T>(self, work: impl FnOnce(Self) -> T) -> T {
        // SAFETY: the caller's promise. Frames are told their driver each time that they run.
        let mut copy = unsafe { self.0.cast::<MaybeUninit<WithAnswer<C>>>().read() };
        work(Self(copy.as_mut_ptr().cast()))
    }

    /// Runs the top frame, a one-shot one, on a driver of its own, for the same reason. The answer is a `C`.
    #[inline(always)]
    pub unsafe fn run_locally<C>(self, top: Frame, run: impl FnOnce(Self) -> Ran) -> Ran {
        // SAFETY: a one-shot frame is never frozen. The stack and all else that the local driver holds come back.
        unsafe {
            let stack = Stack { top, ..self.stack() };
            core::hint::assert_unchecked(stack.has_chunk());
            Self::with::<C, _>(stack, self.prompt(), self.under(), |local| {
                let ran = run(local);
                // A request can own a value in the slot too. A driver that stops no shift has no slot for a `C`.
                if ran == Ran::Answered || ran == Ran::Requested && local.prompt() != Prompt::THROUGH {
                    self.answer::<C>().copy_from_nonoverlapping(local.answer::<C>(), 1);
                }
                if ran != Ran::Answered {
                    self.set_stack(local.stack());
                    ((*self.0).prompt, (*self.0).under) = (local.prompt(), local.under());
                    local.pass_to(self);
                }
                ran
            })
        }
    }

    #[cold]
    unsafe fn strand(self) -> ! {
        // SAFETY: the driver has a request, and nothing to pass it to.
        unsafe {
            let _abandon = Abandon(self);
            let Err(boundary) = self.under().get() else { unreachable!("a level passes its requests on") };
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

    /// Leaves the driver with no frames. Those that were lent stay alive for as long as the driver.
    #[inline]
    pub unsafe fn take_stack(self) -> Stack {
        // SAFETY: the driver is alive.
        unsafe {
            let stack = self.stack();
            self.set_stack(Stack::over(Frame::bottom()));
            (*self.0).under.0 = self.under().0.map_addr(|address| address & !Under::BORROWING);
            stack
        }
    }

    #[inline]
    pub unsafe fn is_borrowing(self) -> bool {
        // SAFETY: the driver is alive.
        unsafe { self.under() }.0.addr() & Under::BORROWING != 0
    }

    /// Makes room for a frame, and returns what the stack will be once it is written there and made the top.
    #[inline]
    pub unsafe fn reserve(self, frame: Layout) -> Stack {
        // SAFETY: the test, or else `grown`, leaves that many aligned bytes between the chunk's header and the top.
        unsafe {
            let mut stack = self.stack();
            if !stack.fits(frame) {
                stack = stack.grown(frame);
                self.set_stack(stack);
            }
            Stack { top: Frame(stack.top.0.sub(frame.size())), ..stack }
        }
    }

    /// Whether the stack can become a continuation of mode `M` as it is. A one-shot one needs a chunk.
    #[inline]
    pub unsafe fn can_capture<M: Mode>(self) -> bool {
        // SAFETY: the driver is alive.
        !M::Keeps::SET || M::Clones::SET || unsafe { self.stack() }.has_chunk()
    }

    /// Gives the stack a chunk, and runs the request again.
    #[cold]
    #[inline(never)]
    pub unsafe fn retry_with_chunk(self) -> Ran {
        // SAFETY: the caller is the request, and has taken nothing.
        unsafe {
            self.set_stack(self.stack().grown(Layout::new::<()>()));
            self.handle()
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

    /// Where handlers write the answer. The driver must stop shifts, and have been made with this `C`.
    #[inline]
    pub unsafe fn answer<C>(self) -> *mut C {
        // SAFETY: the caller's promise.
        unsafe { &raw mut (*self.0.cast::<WithAnswer<C>>()).1 }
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
        unsafe { self.take_stack().release() }
    }

    /// Drops the top frame, which is not the bottom, or the driver's share of it.
    #[inline]
    pub unsafe fn drop_top(self) {
        // SAFETY: the frame leaves the stack first, so a destructor that panics finds that whole.
        unsafe {
            let frame = self.stack().top;
            let ops = frame.ops();
            match ops.kind {
                _ if self.stack().is_lent() => self.set_top(frame.below(ops.size).past_links()),
                Kind::Link | Kind::Base => _ = (ops.run)(frame, self),
                Kind::Counted if !frame.count().is_unique() => {
                    let below = frame.below(ops.size).past_links();
                    self.set_top(below);
                    drop(frame.exchange_for(below));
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
            let _frames = Owned(self.0.take_stack().owned().top);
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
