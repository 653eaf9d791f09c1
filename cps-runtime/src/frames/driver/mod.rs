//! The driver: the loop that runs a stack of frames until there is an answer.
//!
//! One lives on the native stack for each `reset!` and each `resume`, and one for each operator that is
//! [nested] in a running computation. It runs two kinds of thing, in any order:
//!
//! - the top frame, on a value that has been posted in the driver's *mailbox*;
//! - a [request](Request), which a shift has left.
//!
//! The contracts use two terms. Code *runs* a driver if it is the one part of that driver's computation that is running
//! now. The driver is *idle* if, besides, no native call is waiting to pop one of its frames, so that all of them can
//! be captured or dropped.

mod kept;
mod mailbox;
pub mod nested;
pub mod nesting;
pub mod request;
mod unmarked;
mod unwinding;

pub use kept::KeptDriver;
pub use mailbox::Mail;
pub use unwinding::{Abandon, OnPanic};

use self::mailbox::Mailbox;
use self::nesting::{Nesting, Under};
use self::request::Request;
use self::unmarked::Unmarked;
use super::native_stack;
use super::prompt::Prompt;
use super::stack::{Chunk, Frame, Kind, Owned, Place, Room, Stack};
use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

/// What became of the frame or the request that was run.
#[derive(Clone, Copy, PartialEq)]
pub enum Ran {
    /// It left a request that has yet to be run.
    Requested,
    /// It posted a value for the frame that is now on top.
    On,
    /// The driver is a [`KeptDriver`], and keeps its stack for later. Its request holds a value for whoever ran it.
    Paused,
    /// A shift took the stack, and its handler wrote the driver's answer slot.
    Answered,
    /// It was the bottom, so the value in the mailbox is the answer.
    Out,
    /// The request is for a driver further out.
    Leaving,
}

/// `top` and `chunk` are kept apart. Side by side they would be loaded as one, which stalls on their separate stores.
#[repr(C)]
struct State {
    top: Cell<Frame>,
    request: Cell<&'static Request>,
    chunk: Cell<*mut Chunk>,
    prompt: Cell<Prompt>,
    /// It lives as long as the driver, which is all that any [`Driver`] claims.
    under: Cell<Under<'static>>,
    /// Where the request's shift was written.
    requested_at: Cell<MaybeUninit<Place>>,
    /// The prompt that the request is for, if its shift has a tag.
    target: Cell<MaybeUninit<Prompt>>,
    unmarked: Cell<Option<NonNull<Unmarked>>>,
    mailbox: Mailbox,
}

/// A driver's state, followed by its answer slot.
#[repr(C)]
struct WithAnswer<C>(State, C);

/// A driver that is alive for `'d`.
///
/// Anyone who has this may look at the driver. Changing it is `unsafe`, and is for the code that runs it. It is not a
/// plain `&State` because it has to reach the answer slot too.
#[derive(Clone, Copy)]
pub struct Driver<'d>(NonNull<State>, PhantomData<&'d State>);

impl Driver<'_> {
    /// Makes a driver for `stack`, with a slot for an answer of type `C`, and lets `run` use it.
    ///
    /// # Safety
    /// The caller gives up `stack`, and `run` must use up its frames. Their answer type is `C`, unless `prompt` is
    /// [`Prompt::THROUGH`], which only a nested driver may have. `under` is borrowing only if `stack` is lent, and then its
    /// owner outlives the driver.
    #[inline]
    pub unsafe fn with<C, T>(stack: Stack, prompt: Prompt, under: Under<'_>, run: impl FnOnce(Driver<'_>) -> T) -> T {
        let mut memory = MaybeUninit::<WithAnswer<C>>::uninit();
        // SAFETY: the memory outlives the call.
        run(unsafe { Driver::init(NonNull::from_mut(&mut memory).cast(), stack, prompt, under) })
    }

    /// # Safety
    /// As for [`Self::with`]. `state` is the memory for a `WithAnswer`. It and `under` outlive the result.
    #[inline(always)]
    unsafe fn init(state: NonNull<State>, stack: Stack, prompt: Prompt, under: Under<'_>) -> Self {
        // SAFETY: these are all the fields that need a value. They are written one by one, or the compiler might fill
        // in the mailbox too.
        unsafe {
            let state = state.as_ptr();
            (&raw mut (*state).top).write(Cell::new(stack.top));
            (&raw mut (*state).chunk).write(Cell::new(stack.chunk));
            (&raw mut (*state).request).write(Cell::new(Request::NONE));
            (&raw mut (*state).prompt).write(Cell::new(prompt));
            (&raw mut (*state).under).cast::<Under<'_>>().write(under);
            (&raw mut (*state).unmarked).write(Cell::new(None));
        }
        Self(state, PhantomData)
    }

    /// Gives `value` to the top of `stack`, and runs it until it has an answer.
    ///
    /// # Safety
    /// The caller gives up the stack, whose top expects an `A` and whose answer type is `B`, for which `prompt` stands.
    /// `under` is borrowing only if the stack is lent, and then its owner outlives the call.
    #[inline]
    pub unsafe fn resume<A, B>(stack: Stack, prompt: Prompt, under: Under<'_>, value: A) -> B {
        // SAFETY: each frame expects what the one above it returns. If the bottom is reached, no shift changed the
        // answer type, so the last value is a `B`.
        native_stack::with_room(move || unsafe {
            Self::with::<B, _>(stack, prompt, under, |driver| {
                driver.post(value);
                let mut ran = (stack.top.ops().run)(stack.top, driver);
                // With one test for each case, this loop would become a table of jumps, which is slower.
                while matches!(ran, Ran::On | Ran::Requested) {
                    let top = driver.stack().top;
                    ran = if ran == Ran::On { (top.ops().run)(top, driver) } else { driver.handle() };
                }
                if ran != Ran::Answered {
                    driver.answer::<B>().write(if ran == Ran::Out { driver.collect() } else { driver.finish(ran) });
                }
                // From one place only, or it would be copied on its way to the caller.
                driver.answer::<B>().read()
            })
        })
    }
}

// Looking at a driver.
impl<'d> Driver<'d> {
    #[inline(always)]
    fn state(self) -> &'d State {
        // SAFETY: the driver is alive for `'d`, `init` has filled it in, and every field is a cell.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn stack(self) -> Stack {
        Stack { top: self.state().top.get(), chunk: self.state().chunk.get() }
    }

    /// The prompt at the bottom of the stack, which says what shifts stop here.
    #[inline]
    pub fn prompt(self) -> Prompt {
        self.state().prompt.get()
    }

    #[inline]
    pub fn request(self) -> &'static Request {
        self.state().request.get()
    }

    /// How this driver lies in another, or else the place where plain code started it.
    #[inline]
    pub fn nesting(self) -> Result<&'d Nesting<'d>, Place> {
        self.under().get()
    }

    #[inline]
    fn under(self) -> Under<'d> {
        self.state().under.get()
    }

    /// Whether the driver was started on a [lent](Stack::lent) stack, and nothing has taken that stack's place since.
    #[inline]
    pub fn is_borrowing(self) -> bool {
        self.under().is_borrowing()
    }

    /// Where handlers write the answer.
    ///
    /// # Safety
    /// The driver was made with this `C`.
    #[inline]
    pub unsafe fn answer<C>(self) -> *mut C {
        // SAFETY: the driver's memory is that of a `WithAnswer<C>`, and the slot is not read.
        unsafe { &raw mut (*self.0.cast::<WithAnswer<C>>().as_ptr()).1 }
    }

    /// This driver with a lifetime of the caller's choice.
    ///
    /// # Safety
    /// The result is not used once `'d` has ended.
    #[inline]
    pub unsafe fn unbounded<'any>(self) -> Driver<'any> {
        Driver(self.0, PhantomData)
    }
}

// Changing its stack.
impl Driver<'_> {
    /// # Safety
    /// The caller runs the driver. It gives up `stack`, and answers for the frames of the old one. If the driver is
    /// borrowing, `stack` is its lent frames, or runs that were pushed on them.
    #[inline]
    pub unsafe fn set_stack(self, stack: Stack) {
        self.state().top.set(stack.top);
        self.state().chunk.set(stack.chunk);
    }

    /// As [`Self::set_stack`], where the top only moves within its chunk or among frozen frames.
    ///
    /// # Safety
    /// As for [`Self::set_stack`].
    #[inline]
    pub unsafe fn set_top(self, top: Frame) {
        self.state().top.set(top);
    }

    /// Leaves the driver with no frames. Those that were lent stay alive for as long as the driver.
    ///
    /// # Safety
    /// The caller runs the driver. It becomes the owner of the stack.
    #[inline]
    pub unsafe fn take_stack(self) -> Stack {
        let state = self.state();
        state.under.set(state.under.get().with_borrowing(false));
        Stack { top: state.top.replace(Frame::bottom()), chunk: state.chunk.replace(Stack::empty().chunk) }
    }

    /// # Safety
    /// The caller runs the driver. `prompt` is not [`Prompt::THROUGH`], and stands for the driver's answer type.
    #[inline]
    pub unsafe fn set_prompt(self, prompt: Prompt) {
        self.state().prompt.set(prompt);
    }

    /// Makes room for a frame, and returns what the stack will be once the frame is written and made the top.
    ///
    /// # Safety
    /// The caller runs the driver.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn reserve(self, room: &'static Room) -> Stack {
        let mut stack = self.stack();
        // SAFETY: `fits`, or else `grown`, leaves that many aligned bytes between the chunk's header and the top.
        unsafe {
            if !stack.fits(room) {
                stack = stack.grown(room);
                self.set_stack(stack);
            }
            Stack { top: Frame(stack.top.0.sub(room.frame_size())), ..stack }
        }
    }

    /// Makes sure that a frame fits on the stack, and gives back the driver and `held`.
    ///
    /// They go through memory if the stack has to grow. Otherwise the caller would save registers for them on every call.
    ///
    /// # Safety
    /// The caller runs the driver.
    #[inline(always)]
    pub unsafe fn make_room<T>(self, room: &'static Room, held: T) -> (Self, T) {
        #[repr(C)]
        struct Both<'d, T>(Driver<'d>, T);

        /// # Safety
        /// The pointer is valid, and the caller runs that driver.
        #[cold]
        #[inline(never)]
        unsafe fn grow(driver: *mut Driver<'_>, room: &'static Room) {
            // SAFETY: as the contract says.
            unsafe { (*core::hint::black_box(driver)).reserve(room) };
        }

        if self.stack().fits(room) {
            return (self, held);
        }
        let mut both = Both(self, held);
        // SAFETY: `both` starts with the driver.
        unsafe { grow((&raw mut both).cast(), room) };
        (both.0, both.1)
    }

    /// Pops the top frame, and says what right the caller has to its contents.
    ///
    /// # Safety
    /// The caller runs the driver. `top` is its top frame, is not a link, has this size, and is counted if
    /// `is_counted`. No native call is using it. The caller drops or moves out the contents of a frame that it gets
    /// as [`Claim::Only`], before anything else is pushed.
    #[inline(always)]
    pub unsafe fn pop(self, top: Frame, size: usize, is_counted: bool) -> Claim {
        // SAFETY: under a counted frame that has been shared, all frames are counted or links. The links belong to
        // `top`, so the stack goes past them and takes a share of the next frame.
        unsafe {
            let below = top.below(size);
            if is_counted && self.stack().is_lent() {
                self.set_top(below.past_links());
                Claim::Lent
            } else if !is_counted || top.count().is_unique() {
                self.set_top(below);
                Claim::Only
            } else {
                let below = below.past_links();
                self.set_top(below);
                below.retain();
                Claim::Shared(Owned::new(top))
            }
        }
    }

    /// Drops the top frame, or the driver's share of it.
    ///
    /// # Safety
    /// The caller runs the driver. No native call is using its top frame, which is not the bottom.
    #[inline]
    pub unsafe fn drop_top(self) {
        let top = self.stack().top;
        // SAFETY: running a link only pops it. Any other frame leaves the stack first, so that a destructor which
        // panics finds the stack whole.
        unsafe {
            let ops = top.ops();
            if ops.kind.is_link() {
                (ops.run)(top, self);
            } else if let (Claim::Only, Some(drop)) = (self.pop(top, ops.size, ops.kind == Kind::Counted), ops.drop) {
                drop(top);
            }
        }
    }
}

/// The right that [`Driver::pop`] gives to a frame's contents.
pub enum Claim {
    /// The caller is the only owner, and may move them out.
    Only,
    /// A continuation keeps the frame alive for as long as the driver. The caller may only read it.
    Lent,
    /// The frame has other owners. The caller may read it until it drops this share.
    Shared(Owned),
}

// Running it.
impl Driver<'_> {
    /// Goes on from `ran` until the driver has an answer, or a request that is not for it.
    ///
    /// # Safety
    /// The driver is idle, and `ran` describes its state.
    #[inline]
    pub unsafe fn drive(self, mut ran: Ran) -> Ran {
        loop {
            let top = self.stack().top;
            // SAFETY: `On` means that the top frame's value is posted, and `Requested` that there is a request.
            ran = unsafe {
                match ran {
                    Ran::On => (top.ops().run)(top, self),
                    Ran::Requested => self.handle(),
                    done => return done,
                }
            }
        }
    }

    /// As [`Self::drive`], where plain code waits for the answer. A request for a driver further out is a panic.
    ///
    /// # Safety
    /// As for [`Self::drive`]. The driver is not nested, and its answer type is `C`. If it is a [`KeptDriver`], `ran` is
    /// `Answered`, `Out` or `Leaving`, since a pause is no answer.
    #[cold]
    pub unsafe fn finish<C>(self, ran: Ran) -> C {
        // SAFETY: `Answered` means that the answer slot holds a `C`, and `Out` that the mailbox does. Anything else is
        // a request that is leaving, and nothing will run the driver again.
        unsafe {
            match self.drive(ran) {
                Ran::Answered => self.answer::<C>().read(),
                Ran::Out => self.collect(),
                _ => {
                    let _abandon = Abandon::new(self);
                    let Err(boundary) = self.nesting() else { unreachable!("a nested driver passes its requests on") };
                    nesting::out_of_reach(self.requested_at(), boundary)
                }
            }
        }
    }

    /// Ends a frame's `run`: posts its result, or runs the request if a shift left it without one.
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

    /// Calls `body`, which may shift, on the driver's empty stack. After a value, the stack is empty again.
    ///
    /// # Safety
    /// The driver is idle, and its stack is empty. `body` returns a value only if it leaves no frames. The driver does
    /// not run again after a panic.
    #[inline]
    pub unsafe fn call<T>(self, body: impl FnOnce() -> Option<T>) -> Option<T> {
        // SAFETY: the guard sees the empty stack as its floor, and a value shows that at most links are left.
        unsafe {
            let guard = OnPanic::new(self, Frame::bottom());
            let value = body();
            guard.dismiss();
            if value.is_some() {
                self.take_stack().release();
            }
            value
        }
    }

    /// Moves the driver to another address for its last work. Its own address then goes to no call that is not inlined,
    /// so the optimiser can keep it in registers.
    ///
    /// # Safety
    /// The driver is idle, was made by [`Self::with`] for this `C`, and is not used again.
    #[inline(always)]
    pub unsafe fn moved<C, T>(self, work: impl FnOnce(Driver<'_>) -> T) -> T {
        // SAFETY: `with` made a `WithAnswer<C>` here. No frame relies on the old address, as each is told its driver
        // when it runs.
        let mut copy = unsafe { self.0.cast::<MaybeUninit<WithAnswer<C>>>().read() };
        work(Driver(NonNull::from_mut(&mut copy).cast(), PhantomData))
    }
}
