//! A stack of frames, in chunks that never move.
//!
//! Frames grow down from a chunk's end, so the one below a frame starts where that frame ends. A link stands in for
//! the frame below wherever that is not so: at the end of a chunk, and under an over-aligned frame.
//!
//! Every frame owns the one below it. A frame that a multi-shot continuation can capture has a count of its owners.
//! Once it has been captured, its chunk is frozen: nothing is pushed there again.

use super::driver::{Driver, Ran};
use super::native;
use super::prompt::Prompt;
use alloc::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use core::mem::{ManuallyDrop, MaybeUninit, forget};
use core::panic::Location;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicUsize, fence};

/// Room for three small frames. With `malloc`'s own word this is 112 bytes.
const FIRST_CHUNK: usize = 104;
const LARGEST_CHUNK: usize = 1 << 20;
const WORD: usize = align_of::<usize>();

/// A place in the user's source.
pub type Place = &'static Location<'static>;

/// What a frame can do. A pointer to this is the first word of every frame.
pub struct Ops {
    /// Passes the value in the driver's mailbox to this frame, which is on top.
    pub run: unsafe fn(Frame, Driver) -> Ran,
    pub drop: Option<unsafe fn(Frame)>,
    pub size: usize,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Has one owner.
    Unique,
    /// Its second word is a [`Count`].
    Counted,
    /// A [`Link`] to a frame of the same run of chunks.
    Link,
    /// The [`Link`] at the end of the first chunk of a run. It owns the run.
    Base,
    /// What lies under all frames.
    Bottom,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Frame(pub NonNull<u8>);

static BOTTOM: &Ops = &Ops { run: |_, _| Ran::Out, drop: None, size: 0, kind: Kind::Bottom };

impl Frame {
    #[inline]
    pub fn bottom() -> Self {
        Self(NonNull::from_ref(&BOTTOM).cast())
    }

    #[inline]
    pub fn as_ptr<T>(self) -> *mut T {
        self.0.as_ptr().cast()
    }

    /// # Safety
    /// For this and every other method: the frame is alive.
    #[inline]
    pub unsafe fn ops(self) -> &'static Ops {
        // SAFETY: every frame starts with its `Ops`.
        unsafe { *self.as_ptr() }
    }

    /// The frame below this one, which is `size` bytes long and no link.
    #[inline]
    pub unsafe fn below(self, size: usize) -> Self {
        // SAFETY: every chunk ends in a link, so another frame follows in the same allocation.
        Self(unsafe { self.0.add(size) })
    }

    /// The first frame from here down that is not a link.
    #[inline]
    pub unsafe fn past_links(mut self) -> Self {
        // SAFETY: a live frame keeps those below it alive.
        unsafe {
            while matches!(self.ops().kind, Kind::Link | Kind::Base) {
                self = (*self.as_ptr::<Link>()).below;
            }
        }
        self
    }

    /// The frame must be counted.
    #[inline]
    pub unsafe fn count<'a>(self) -> &'a Count {
        // SAFETY: see `Kind::Counted`.
        unsafe { &*self.as_ptr::<Count>().add(1) }
    }

    /// Adds an owner. The frame must be counted, or the bottom.
    #[inline]
    pub unsafe fn retain(self) {
        if self != Self::bottom() {
            // SAFETY: the caller's promise.
            unsafe { self.count() }.increment();
        }
    }

    /// Gives up one owner's share of this frame, and drops all that nobody else owns, from the top down.
    #[inline]
    pub unsafe fn release(self) {
        // SAFETY: the caller owns a share.
        unsafe {
            match self.ops().kind {
                Kind::Bottom => {}
                Kind::Counted if self.count().decrement_if_shared() => {}
                _ => self.release_all(),
            }
        }
    }

    unsafe fn release_all(mut self) {
        // A local may be another continuation, and so on to any depth.
        // SAFETY: the caller owns a share, and each frame that is dropped passes on its share of the next.
        native::with_room(move || unsafe {
            loop {
                let ops = self.ops();
                self = match ops.kind {
                    Kind::Bottom => return,
                    Kind::Link | Kind::Base => self.unlink(),
                    Kind::Counted if !self.count().decrement() => return,
                    Kind::Unique | Kind::Counted => {
                        let below = self.below(ops.size);
                        if let Some(drop) = ops.drop {
                            let if_it_panics = Owned(below);
                            drop(self);
                            forget(if_it_panics);
                        }
                        below
                    }
                }
            }
        });
    }

    /// Consumes this link, and returns the frame that it leads to.
    #[inline]
    unsafe fn unlink(self) -> Self {
        // SAFETY: a link has one owner, so no frame of the chunks that a base frees is still alive.
        unsafe {
            let Link { ops, below, chunk } = self.as_ptr::<Link>().read();
            if ops.kind == Kind::Base {
                Chunk::free(chunk);
            }
            below
        }
    }
}

/// One owner's share of a frame and all below it.
pub struct Owned(pub Frame);

impl Drop for Owned {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: whoever made this value gave it their share.
        unsafe { self.0.release() }
    }
}

/// The number of a frame's owners, doubled. The low bit says that they may be on several threads.
#[repr(transparent)]
pub struct Count(AtomicUsize);

impl Count {
    const ONE: usize = 2;
    const THREADED: usize = 1;

    #[inline]
    pub fn new(threaded: bool) -> Self {
        Self(AtomicUsize::new(Self::ONE | usize::from(threaded)))
    }

    #[inline]
    pub fn is_unique(&self) -> bool {
        self.0.load(Acquire) < 2 * Self::ONE
    }

    #[inline]
    fn increment(&self) {
        let count = self.0.load(Relaxed);
        if count > usize::MAX / 2 {
            super::abort("a continuation has too many clones");
        } else if count & Self::THREADED == 0 {
            self.0.store(count + Self::ONE, Relaxed);
        } else {
            self.0.fetch_add(Self::ONE, Relaxed);
        }
    }

    /// The cheap case of [`Self::decrement`]: one thread, and another owner remains.
    #[inline]
    fn decrement_if_shared(&self) -> bool {
        let count = self.0.load(Relaxed);
        let cheap = count & Self::THREADED == 0 && count > Self::ONE;
        if cheap {
            self.0.store(count - Self::ONE, Relaxed);
        }
        cheap
    }

    /// Returns whether this was the last owner.
    #[inline]
    fn decrement(&self) -> bool {
        if self.decrement_if_shared() {
            return false;
        }
        let last = self.is_unique() || self.0.fetch_sub(Self::ONE, Release) < 2 * Self::ONE;
        fence(Acquire);
        last
    }
}

/// A chunk's header.
pub struct Chunk {
    size: u32,
    /// The offset of the top frame, while a one-shot continuation holds the stack.
    parked: u32,
    /// The next chunk of the run, in use or spare.
    next: *mut Chunk,
    parked_by: MaybeUninit<Origin>,
}

impl Chunk {
    /// Stands for no chunk. It lies above every frame, so [`Stack::reserve`] finds no room in it.
    const NONE: *mut Self = ptr::without_provenance_mut(usize::MAX);

    #[inline]
    fn allocate(size: usize) -> *mut Self {
        let layout = Layout::from_size_align(size, align_of::<Self>()).expect("a frame fits in memory");
        let size = size.try_into().expect("a frame is smaller than 4 GiB");
        // SAFETY: the size is not zero, and has room for the header.
        unsafe {
            let chunk = alloc(layout).cast::<Self>();
            if chunk.is_null() {
                handle_alloc_error(layout);
            }
            chunk.write(Self { size, parked: 0, next: ptr::null_mut(), parked_by: MaybeUninit::uninit() });
            chunk
        }
    }

    /// Frees `chunk`, which may be null, and those after it. No frame in them may be alive.
    #[inline]
    unsafe fn free(mut chunk: *mut Self) {
        while !chunk.is_null() {
            // SAFETY: `allocate` made it with this layout.
            unsafe {
                let Self { size, next, .. } = chunk.read();
                dealloc(chunk.cast(), Layout::from_size_align_unchecked(size as usize, align_of::<Self>()));
                chunk = next;
            }
        }
    }
}

#[repr(C)]
struct Link {
    ops: &'static Ops,
    below: Frame,
    /// The chunk that `below` is in; in a base, the chunk that the base itself is in.
    chunk: *mut Chunk,
}

impl Link {
    const INNER: Ops = Ops { run: Self::run, drop: None, size: 0, kind: Kind::Link };
    const BASE: Ops = Ops { kind: Kind::Base, ..Self::INNER };

    unsafe fn run(frame: Frame, driver: Driver) -> Ran {
        // SAFETY: the link is on top, so the chunks after the current one hold no frame.
        unsafe {
            let (link, mut chunk) = (frame.as_ptr::<Self>().read(), driver.stack().chunk);
            if link.ops.kind == Kind::Base {
                chunk = Chunk::NONE;
            } else if chunk != Chunk::NONE {
                // The chunk being left stays as a spare, for calls that go back and forth across the boundary.
                Chunk::free((&raw mut (*chunk).next).replace(ptr::null_mut()));
                chunk = link.chunk;
            }
            driver.set_stack(Stack { top: frame.unlink(), chunk });
        }
        Ran::On
    }
}

/// The frames of a running computation. Whoever runs it owns a share of `top`.
#[derive(Clone, Copy)]
pub struct Stack {
    pub top: Frame,
    /// The chunk that `top` is in, unless that is frozen or `top` is the bottom.
    pub chunk: *mut Chunk,
}

impl Stack {
    /// The stack that ends in a frozen frame, or in the bottom.
    #[inline]
    pub fn over(top: Frame) -> Self {
        Self { top, chunk: Chunk::NONE }
    }

    /// Finds room for a frame on top, and returns what the stack will be once it is written there. Without that frame,
    /// the stack may have one link more than before.
    ///
    /// # Safety
    /// For this and the methods below: the caller owns the stack. A frame starts with its `Ops`.
    #[inline]
    pub unsafe fn reserve(mut self, frame: Layout) -> Self {
        let top = self.top.0.addr().get();
        let misaligned = frame.align() > WORD && !top.is_multiple_of(frame.align());
        // SAFETY: the test, or else `with_room`, leaves that many aligned bytes between the header and `top`.
        unsafe {
            if misaligned || top.saturating_sub(size_of::<Chunk>() + frame.size()) < self.chunk.addr() {
                self = self.with_room(frame);
            }
            Self { top: Frame(self.top.0.sub(frame.size())), chunk: self.chunk }
        }
    }

    /// This stack without its top frame, which has this size.
    #[inline]
    pub unsafe fn without(self, size: usize) -> Self {
        // SAFETY: the caller's promise.
        Self { top: unsafe { self.top.below(size) }, chunk: self.chunk }
    }

    /// Pushes a link, in another chunk if need be, so that a frame of this layout fits on it.
    #[cold]
    unsafe fn with_room(mut self, frame: Layout) -> Self {
        let need = size_of::<Chunk>() + frame.size() + (frame.align() - WORD) + size_of::<Link>();
        let Self { top: below, chunk } = self;
        let mut link = Link { ops: &Link::INNER, below, chunk };
        // SAFETY: chunks after the current one hold no frame, and `end` has `need` bytes of its chunk before it.
        unsafe {
            let end = if chunk == Chunk::NONE {
                // Room for a small frame more, in a size that `malloc` does not round up.
                let size = ((need + WORD).next_multiple_of(2 * WORD) + WORD).max(FIRST_CHUNK);
                self.chunk = Chunk::allocate(size);
                link = Link { ops: &Link::BASE, below, chunk: self.chunk };
                self.chunk.cast::<u8>().add(size)
            } else if below.0.addr().get() - chunk.addr() >= need {
                below.as_ptr()
            } else {
                if (*chunk).next.is_null() || ((*(*chunk).next).size as usize) < need {
                    Chunk::free((&raw mut (*chunk).next).replace(ptr::null_mut()));
                    (*chunk).next = Chunk::allocate((((*chunk).size as usize).min(LARGEST_CHUNK / 4) * 4).max(need));
                }
                self.chunk = (*chunk).next;
                self.chunk.cast::<u8>().add((*self.chunk).size as usize)
            };
            let place = end.sub(size_of::<Link>()).map_addr(|address| address & !(frame.align() - 1));
            place.cast::<Link>().write(link);
            self.top = Frame(NonNull::new_unchecked(place));
        }
        self
    }

    /// Packs the stack into one word, for a one-shot continuation.
    #[inline]
    pub unsafe fn park(mut self, origin: Origin) -> Parked {
        // SAFETY: the chunk is this stack's own.
        unsafe {
            if self.chunk == Chunk::NONE {
                self = self.with_room(Layout::new::<[usize; 0]>());
            }
            (*self.chunk).parked = (self.top.0.addr().get() - self.chunk.addr()) as u32;
            (*self.chunk).parked_by.write(origin);
            Parked(NonNull::new_unchecked(self.chunk))
        }
    }

    /// Gives up the right to push, so that the frames can be shared. All of them must be counted.
    #[inline]
    pub unsafe fn frozen(self) -> Self {
        let mut top = self.top;
        // SAFETY: links have no count, so none may be left on top; the caller owns them.
        unsafe {
            while matches!(top.ops().kind, Kind::Link | Kind::Base) {
                top = top.unlink();
            }
        }
        Self::over(top)
    }

    /// As [`Self::frozen`], for a multi-shot continuation.
    #[inline]
    pub unsafe fn freeze(self, origin: Origin) -> Frozen {
        // SAFETY: the caller's promise.
        Frozen { top: Owned(unsafe { self.frozen() }.top), origin }
    }
}

/// What a continuation knows of its shift.
#[derive(Clone, Copy)]
pub struct Origin {
    pub prompt: Prompt,
    pub at: Place,
}

/// A stack that is about to run, with the prompt at its base. It owns a share of the frames.
pub struct Suspended(Stack, Prompt);

impl Suspended {
    /// # Safety
    /// The caller gives up the stack.
    #[inline]
    pub unsafe fn new(stack: Stack, prompt: Prompt) -> Self {
        Self(stack, prompt)
    }

    #[inline]
    pub fn empty(prompt: Prompt) -> Self {
        Self(Stack::over(Frame::bottom()), prompt)
    }

    #[inline]
    pub fn prompt(&self) -> Prompt {
        self.1
    }

    #[inline]
    pub fn into_parts(self) -> (Stack, Prompt) {
        let this = ManuallyDrop::new(self);
        (this.0, this.1)
    }

    /// # Safety
    /// The stack is frozen.
    #[inline]
    pub unsafe fn share(&self) -> Self {
        // SAFETY: a frozen stack has a counted frame or the bottom on top, and `self` keeps it alive.
        unsafe { self.0.top.retain() };
        Self(self.0, self.1)
    }
}

impl Drop for Suspended {
    #[inline]
    fn drop(&mut self) {
        drop(Owned(self.0.top));
    }
}

/// A stack that is not running, and may have several owners.
pub struct Frozen {
    top: Owned,
    origin: Origin,
}

impl Frozen {
    #[inline]
    pub fn into_suspended(self) -> Suspended {
        let this = ManuallyDrop::new(self);
        Suspended(Stack::over(this.top.0), this.origin.prompt)
    }

    pub fn origin(&self) -> Origin {
        self.origin
    }
}

impl Clone for Frozen {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: `freeze` left a counted frame or the bottom on top, and `self` keeps it alive.
        unsafe { self.top.0.retain() };
        Self { top: Owned(self.top.0), origin: self.origin }
    }
}

/// A stack that is not running, and has one owner.
pub struct Parked(NonNull<Chunk>);

impl Parked {
    #[inline]
    fn stack(&self) -> Stack {
        let chunk = self.0.as_ptr();
        // SAFETY: this value keeps the chunk alive, and `park` put the offset in it.
        Stack { top: Frame(unsafe { self.0.cast().add((*chunk).parked as usize) }), chunk }
    }

    #[inline]
    pub fn origin(&self) -> Origin {
        // SAFETY: as above.
        unsafe { (*self.0.as_ptr()).parked_by.assume_init() }
    }

    #[inline]
    pub fn into_suspended(self) -> Suspended {
        let this = ManuallyDrop::new(self);
        Suspended(this.stack(), this.origin().prompt)
    }
}

impl Drop for Parked {
    #[inline]
    fn drop(&mut self) {
        drop(Owned(self.stack().top));
    }
}
