//! Runs a stack of frames until it gives an answer. One driver lives on the native stack for each `reset!`, each
//! `resume` and each [`NestedDriver`].

pub mod nested;
pub mod request;

use self::nested::NestedDriver;
use self::request::Request;
use crate::frames::mode::{Flag, Mode};
use crate::frames::native_stack;
use crate::frames::prompt::Prompt;
use crate::frames::stack::{Chunk, Frame, Kind, Owned, Place, Stack};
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
    pub fn level(level: &NestedDriver) -> Self {
        Self(core::ptr::from_ref(level).cast::<u8>().wrapping_add(Self::LEVEL))
    }

    /// The level, or where plain code called.
    ///
    /// # Safety
    /// The driver that this came from stays alive for `'a`.
    #[inline]
    pub unsafe fn get<'a>(self) -> Result<&'a NestedDriver, Place> {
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
/// The contracts use three terms. The driver is *alive* until the closure given to [`Self::with`] ends. The caller *runs*
/// it if it is alive and the caller is the one part of its computation that is running. It is *idle* if, besides, no
/// native call is waiting on one of its frames.
#[derive(Clone, Copy)]
pub struct Driver(*mut State);

impl Driver {
    /// Makes a driver for `stack`, with room for an answer, and lets `run` use it.
    ///
    /// # Safety
    /// The caller gives up `stack`, and `run` must use up its frames. Unless `prompt` is [`Prompt::THROUGH`], which
    /// only a level may have, their answer type is `C`. A level in `under` outlives the call.
    #[inline]
    pub unsafe fn with<C, T>(stack: Stack, prompt: Prompt, under: Under, run: impl FnOnce(Self) -> T) -> T {
        let mut memory = MaybeUninit::<WithAnswer<C>>::uninit();
        let driver = Self(memory.as_mut_ptr().cast());
        // SAFETY: `memory` outlives `driver`, and these fields have no destructors. They are written one by one, or the
        // mailbox might be filled in too.
        unsafe {
            driver.set_stack(stack);
            ((*driver.0).request, (*driver.0).prompt, (*driver.0).under) = (Request::NONE, prompt, under);
        }
        run(driver)
    }

    /// Runs `stack`, whose top expects an `A` and whose answer is a `B`.
    ///
    /// # Safety
    /// The stack has those types, and meets the contract of [`Self::with`]. If it is lent, `under` is borrowing, and
    /// its owner outlives the call.
    #[inline]
    pub unsafe fn resume<A, B>(stack: Stack, prompt: Prompt, under: Under, value: A) -> B {
        // SAFETY: each frame expects what the one above it returns. If the bottom is reached, no shift changed the
        // answer type, so the last value is a `B`.
        native_stack::with_room(move || unsafe {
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

    /// # Safety
    /// The driver is idle, and the value that its top frame expects has been posted.
    #[inline]
    unsafe fn run_top(self) -> Ran {
        // SAFETY: that is what `Ops::run` asks, and a stack keeps its top frame alive.
        unsafe { ((*self.0).top.ops().run)((*self.0).top, self) }
    }

    /// Goes on from `ran` until the driver has an answer, or a request that is not for it.
    ///
    /// # Safety
    /// The driver is idle, and `ran` describes its state.
    pub unsafe fn drive(self, mut ran: Ran) -> Ran {
        loop {
            // SAFETY: `On` means that the top frame's value is posted, and `Requested` that there is a request.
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
    ///
    /// # Safety
    /// As for [`Self::drive`]. The driver is not a level's, and its answer type is `C`.
    #[cold]
    pub unsafe fn finish<C>(self, ran: Ran) -> C {
        // SAFETY: `Answered` means that the answer slot holds a `C`, and `Out` that the mailbox does. Anything else is
        // a request that is leaving.
        unsafe {
            match self.drive(ran) {
                Ran::Answered => self.answer::<C>().read(),
                Ran::Out => self.collect(),
                _ => self.strand(),
            }
        }
    }

    /// Moves the driver, whose answer is a `C`, for its last work. Its own address then goes to no call, so the
    /// optimiser can keep it in registers.
    ///
    /// # Safety
    /// The driver is idle, was made with this `C`, and is not used again.
    #[inline(always)]
    pub unsafe fn moved<C, T>(self, work: impl FnOnce(Self) -> T) -> T {
        // SAFETY: `with` made a `WithAnswer<C>` here. No frame relies on the old address, as each is told its driver
        // when it runs.
        let mut copy = unsafe { self.0.cast::<MaybeUninit<WithAnswer<C>>>().read() };
        work(Self(copy.as_mut_ptr().cast()))
    }

    /// Runs the top frame, a one-shot one, on a driver of its own, for the same reason. The answer is a `C`.
    ///
    /// # Safety
    /// The driver is idle, and `top` is its top frame, which has no count. Unless the driver stops no shift, its answer
    /// type is `C`.
    #[inline(always)]
    pub unsafe fn run_locally<C>(self, top: Frame, run: impl FnOnce(Self) -> Ran) -> Ran {
        // SAFETY: a frame without a count is never frozen, so the stack has a chunk. The stack, the request and the
        // answer all come back, and the answer only to a slot of its own type.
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

    /// # Safety
    /// The driver is idle and not a level's. It has a submitted request for a driver further out.
    #[cold]
    unsafe fn strand(self) -> ! {
        // SAFETY: nothing will run the driver again, so its request and frames can be dropped.
        unsafe {
            let _abandon = Abandon::new(self);
            let Err(boundary) = self.under().get() else { unreachable!("a level passes its requests on") };
            crate::frames::driver::nested::out_of_reach(self.requested_at(), boundary)
        }
    }

    /// # Safety
    /// The driver is alive.
    #[inline]
    pub unsafe fn stack(self) -> Stack {
        // SAFETY: the state is alive, and `with` has initialised these fields.
        unsafe { Stack { top: (*self.0).top, chunk: (*self.0).chunk } }
    }

    /// # Safety
    /// The caller runs the driver. It gives up `stack`, and answers for the frames of the old one.
    #[inline]
    pub unsafe fn set_stack(self, stack: Stack) {
        // SAFETY: the state is alive, and nothing else is using it.
        unsafe { ((*self.0).top, (*self.0).chunk) = (stack.top, stack.chunk) }
    }

    /// Leaves the driver with no frames. Those that were lent stay alive for as long as the driver.
    ///
    /// # Safety
    /// The caller runs the driver. It becomes the owner of the stack.
    #[inline]
    pub unsafe fn take_stack(self) -> Stack {
        // SAFETY: the state is alive, and an empty stack owns nothing.
        unsafe {
            let stack = self.stack();
            self.set_stack(Stack::over(Frame::bottom()));
            (*self.0).under.0 = self.under().0.map_addr(|address| address & !Under::BORROWING);
            stack
        }
    }

    /// # Safety
    /// The driver is alive.
    #[inline]
    pub unsafe fn is_borrowing(self) -> bool {
        // SAFETY: `under` asks only that the driver is alive.
        unsafe { self.under() }.0.addr() & Under::BORROWING != 0
    }

    /// Makes room for a frame, and returns what the stack will be once it is written there and made the top.
    ///
    /// # Safety
    /// The caller runs the driver. The layout is aligned at least as a pointer is, and its size is a multiple of that.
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
    ///
    /// # Safety
    /// The driver is alive.
    #[inline]
    pub unsafe fn can_capture<M: Mode>(self) -> bool {
        // SAFETY: `stack` asks only that the driver is alive.
        !M::Keeps::SET || M::Clones::SET || unsafe { self.stack() }.has_chunk()
    }

    /// Gives the stack a chunk, and runs the request again.
    ///
    /// # Safety
    /// The caller is the driver's request, and has taken nothing from it yet.
    #[cold]
    #[inline(never)]
    pub unsafe fn retry_with_chunk(self) -> Ran {
        // SAFETY: a request runs on an idle driver, and this one is still whole.
        unsafe {
            self.set_stack(self.stack().grown(Layout::new::<()>()));
            self.handle()
        }
    }

    /// Moves the top within its chunk, or among frozen frames.
    ///
    /// # Safety
    /// The caller runs the driver. `top` is a live frame, of which the stack now has a share unless it is lent. The
    /// caller answers for the old top.
    #[inline]
    pub unsafe fn set_top(self, top: Frame) {
        // SAFETY: the state is alive, and nothing else is using it.
        unsafe { (*self.0).top = top }
    }

    /// # Safety
    /// The driver is alive.
    #[inline]
    pub unsafe fn prompt(self) -> Prompt {
        // SAFETY: the state is alive, and `with` has initialised this field.
        unsafe { (*self.0).prompt }
    }

    /// # Safety
    /// The caller runs the driver. `prompt` is not [`Prompt::THROUGH`], and stands for the driver's answer type.
    #[inline]
    pub unsafe fn set_prompt(self, prompt: Prompt) {
        // SAFETY: the state is alive, and nothing else is using it.
        unsafe { (*self.0).prompt = prompt }
    }

    /// # Safety
    /// The driver is alive.
    #[inline]
    pub unsafe fn under(self) -> Under {
        // SAFETY: the state is alive, and `with` has initialised this field.
        unsafe { (*self.0).under }
    }

    /// # Safety
    /// The driver is alive.
    #[inline]
    unsafe fn envelope(self) -> *mut Envelope {
        // SAFETY: the field lies inside the live state, and is not read.
        unsafe { (&raw mut (*self.0).envelope).cast() }
    }

    /// # Safety
    /// The caller runs the driver. Nothing will collect what was posted before.
    #[inline]
    pub unsafe fn post<T>(self, value: T) {
        // SAFETY: the mailbox has the size and alignment for what is written.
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
    ///
    /// # Safety
    /// The caller runs the driver. A `T` was posted last, and is collected once unless it is `Copy` and fits the
    /// mailbox.
    #[inline]
    pub unsafe fn collect<T>(self) -> T {
        // SAFETY: `post` chose between the value and a `Box` in the same way.
        unsafe {
            let mailbox = &raw mut (*self.envelope()).mailbox;
            if Mailbox::fits::<T>() { mailbox.cast::<T>().read() } else { *mailbox.cast::<Box<T>>().read() }
        }
    }

    /// Where handlers write the answer.
    ///
    /// # Safety
    /// The driver is alive, and was made with this `C`.
    #[inline]
    pub unsafe fn answer<C>(self) -> *mut C {
        // SAFETY: `with` made a `WithAnswer<C>` here, and the slot is not read.
        unsafe { &raw mut (*self.0.cast::<WithAnswer<C>>()).1 }
    }

    /// # Safety
    /// The driver is alive.
    #[inline]
    pub unsafe fn request(self) -> &'static Request {
        // SAFETY: the state is alive, and `with` has initialised this field.
        unsafe { (*self.0).request }
    }

    /// # Safety
    /// The caller runs the driver. What the request owns is in place, and control goes nowhere but outward until it is
    /// run or cancelled.
    #[inline]
    pub unsafe fn set_request(self, request: &'static Request) {
        // SAFETY: the state is alive, and nothing else is using it.
        unsafe { (*self.0).request = request }
    }

    /// Makes a request that owns `contents`.
    ///
    /// # Safety
    /// As for [`Self::set_request`]. The request takes a `T` from the mailbox, and `contents` outlives every frame that
    /// it drops or captures first.
    #[inline]
    pub unsafe fn submit<T>(self, request: &'static Request, contents: T, at: Place) {
        // SAFETY: the contents and the place are written before the request can be seen.
        unsafe {
            self.post(contents);
            (*self.envelope()).at.write(at);
            self.set_request(request);
        }
    }

    /// Takes what the request owns, which ends it.
    ///
    /// # Safety
    /// The caller runs the driver. Its request was submitted with a `T`.
    #[inline]
    pub unsafe fn accept<T>(self) -> T {
        // SAFETY: `submit` posted the `T`, and the request can no longer drop it.
        unsafe {
            self.set_request(Request::NONE);
            self.collect()
        }
    }

    /// # Safety
    /// The driver is alive, and its request came from [`Self::submit`].
    #[inline]
    pub unsafe fn requested_at(self) -> Place {
        // SAFETY: `submit` wrote the place, and `pass_to` copies it.
        unsafe { (*self.envelope()).at.assume_init() }
    }

    /// # Safety
    /// The driver is alive, and its request was made after [`Self::set_target`].
    #[inline]
    pub unsafe fn target(self) -> Prompt {
        // SAFETY: `set_target` wrote the target, and `pass_to` copies it.
        unsafe { (*self.envelope()).target.assume_init() }
    }

    /// # Safety
    /// The caller runs the driver.
    #[inline]
    pub unsafe fn set_target(self, target: Prompt) {
        // SAFETY: the state is alive, and nothing else is using it.
        unsafe { (*self.envelope()).target.write(target) };
    }

    /// Moves the request, and whatever has been posted, to another driver.
    ///
    /// # Safety
    /// Both drivers are alive and differ. The caller runs one, and the other is waiting for it. `other` holds no
    /// request or value.
    #[inline]
    pub unsafe fn pass_to(self, other: Self) {
        // SAFETY: the envelopes do not overlap, and only `other` goes on to use the bytes.
        unsafe {
            other.envelope().copy_from_nonoverlapping(self.envelope(), 1);
            other.set_request(self.request());
            self.set_request(Request::NONE);
        }
    }

    /// Runs the request that a shift left. Where the shift was inlined, the optimiser inlines this call too.
    ///
    /// # Safety
    /// The driver is idle. It is not used again after a panic.
    #[inline]
    pub unsafe fn handle(self) -> Ran {
        // SAFETY: `Request::run` asks for an idle driver that has this request.
        unsafe { (self.request().run)(self) }
    }

    /// Drops what the request owns.
    ///
    /// # Safety
    /// The caller runs the driver. Its request, if any, has not started to run.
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
    ///
    /// # Safety
    /// As for [`Self::handle`]. The top frame expects an `A`.
    #[inline]
    pub unsafe fn conclude<A>(self, result: Option<A>) -> Ran {
        // SAFETY: a result goes to the frame that expects it. Without one, a shift has left a request.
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
    ///
    /// # Safety
    /// The driver is idle, and its stack is empty. `body` returns a value only if it leaves no frames.
    #[inline]
    pub unsafe fn call<T>(self, body: impl FnOnce() -> Option<T>) -> Option<T> {
        // SAFETY: the guard sees the empty stack as its floor, and a value shows that at most links are left.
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

    /// # Safety
    /// The driver is idle.
    #[inline]
    pub unsafe fn drop_frames(self) {
        // SAFETY: `take_stack` hands over the frames, and no native call is using them.
        unsafe { self.take_stack().release() }
    }

    /// Drops the top frame, or the driver's share of it.
    ///
    /// # Safety
    /// The caller runs the driver. No native call is using its top frame, which is not the bottom.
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

    /// # Safety
    /// As for [`Self::expect_top`]. The driver never runs again.
    #[cold]
    unsafe fn unwind(self, floor: Frame) {
        // SAFETY: `floor` is a frame of this stack. If none lies above it, then no native call is using the rest.
        unsafe {
            self.expect_top(floor);
            drop(Abandon::new(self));
        }
    }

    /// Ends the process if any frame lies above `floor`.
    ///
    /// Generated code hands every shift straight to the driver. Code that drops one instead leaves frames that cannot
    /// be dropped, as their borrows may have ended, and cannot be freed, as they may be pinned.
    ///
    /// # Safety
    /// The driver is alive, and `floor` is a frame of its stack.
    #[cold]
    pub unsafe fn expect_top(self, floor: Frame) {
        // SAFETY: the stack keeps both frames alive, and the links under them.
        if unsafe { self.stack().top.past_links() != floor.past_links() } {
            crate::frames::abort(crate::frames::DROPPED_SHIFT);
        }
    }
}

/// Drops a driver's request, which may borrow from its frames, and then those.
pub struct Abandon(Driver);

impl Abandon {
    /// # Safety
    /// If this is dropped, the driver is idle then, its request has not started to run, and it does not run again.
    #[inline]
    pub unsafe fn new(driver: Driver) -> Self {
        Self(driver)
    }
}

impl Drop for Abandon {
    fn drop(&mut self) {
        // SAFETY: `new` was promised that the driver is idle and does not run again.
        unsafe {
            let _frames = Owned::new(self.0.take_stack().owned().top);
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
    /// # Safety
    /// The caller runs the driver, and `floor` stays in its stack. Until this is dismissed, whatever pushes a frame
    /// must pop it if it unwinds. If this is dropped, the driver does not run again.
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
        // SAFETY: `new` was promised that the floor is in the stack, and that the driver does not run again.
        unsafe { self.driver.unwind(self.floor) }
    }
}
