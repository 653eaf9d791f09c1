//! A stack of frames, in chunks that never move.
//!
//! Frames grow down from a chunk's end, so the one below a frame starts where that frame ends. A link stands in for
//! the frame below wherever that is not so: at the end of a chunk, and under an over-aligned frame.
//!
//! Every frame owns the one below it. A frame that a multi-shot continuation can capture has a count of its owners.
//! Once it has been captured, its chunk is frozen: nothing is pushed there again.

mod captured;
mod count;
pub mod pool;

pub use captured::{Frozen, Origin, Parked, Suspended};
pub use count::Count;

use self::pool::{FIRST_CHUNK, GROWTH};
use crate::frames::driver::{Driver, Ran};
use crate::frames::native_stack;
use core::alloc::Layout;
use core::mem::{MaybeUninit, forget};
use core::panic::Location;
use core::ptr::{self, NonNull};

/// What the first chunk of a run has besides frames.
pub const CHUNK_OVERHEAD: usize = size_of::<Chunk>() + size_of::<Link>();
const LARGEST_CHUNK: usize = 1 << 20;
const WORD: usize = align_of::<usize>();

/// A place in the user's source.
pub type Place = &'static Location<'static>;

/// What a frame can do. A pointer to this is the first word of every frame.
pub struct Ops {
    /// Passes the value in the driver's mailbox to this frame, which is on top.
    ///
    /// # Safety
    /// The driver is idle, and its mailbox holds the value that the frame expects.
    pub run: unsafe fn(Frame, Driver) -> Ran,
    /// Drops what the frame holds, but not the frames below.
    ///
    /// # Safety
    /// The caller is the frame's last owner, and does not use its contents again.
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

impl Kind {
    #[inline]
    pub fn is_link(self) -> bool {
        matches!(self, Self::Link | Self::Base)
    }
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
    /// The frame is alive.
    #[inline]
    pub unsafe fn ops(self) -> &'static Ops {
        // SAFETY: every frame starts with a reference to its `Ops`.
        unsafe { *self.as_ptr() }
    }

    /// The frame below this one.
    ///
    /// # Safety
    /// The frame is alive, has this size, and is neither a link nor the bottom.
    #[inline]
    pub unsafe fn below(self, size: usize) -> Self {
        // SAFETY: every chunk ends in a link, so another frame follows in the same allocation.
        Self(unsafe { self.0.add(size) })
    }

    /// The first frame from here down that is not a link.
    ///
    /// # Safety
    /// The frame is alive.
    #[inline]
    pub unsafe fn past_links(mut self) -> Self {
        // SAFETY: a live frame keeps those below it alive.
        unsafe {
            while self.ops().kind.is_link() {
                self = (*self.as_ptr::<Link>()).below;
            }
        }
        self
    }

    /// # Safety
    /// The frame is counted, and stays alive for `'a`.
    #[inline]
    pub unsafe fn count<'a>(self) -> &'a Count {
        // SAFETY: the second word of a counted frame is its `Count`.
        unsafe { &*self.as_ptr::<Count>().add(1) }
    }

    /// Adds an owner.
    ///
    /// # Safety
    /// The frame is alive, and is counted or the bottom.
    #[inline]
    pub unsafe fn retain(self) {
        if self != Self::bottom() {
            // SAFETY: it is not the bottom, so it is counted.
            unsafe { self.count() }.increment();
        }
    }

    /// Takes a share of `below`, and returns the caller's share of this frame, to be given up.
    ///
    /// # Safety
    /// The caller owns a share of this frame. `below` lies under it, and is counted or the bottom.
    #[inline]
    pub unsafe fn exchange_for(self, below: Self) -> Owned {
        // SAFETY: `below` is counted or the bottom, and this frame keeps it alive.
        unsafe { below.retain() };
        Owned(self)
    }

    /// Gives up one owner's share of this frame, and drops all that nobody else owns, from the top down.
    ///
    /// # Safety
    /// The caller owns a share, and all that the frames borrow from outside them is alive.
    #[inline]
    pub unsafe fn release(self) {
        // SAFETY: the caller's share keeps the frame alive, and its kind shows whether it has a count.
        unsafe {
            match self.ops().kind {
                Kind::Bottom => {}
                Kind::Counted if self.count().decrement_if_shared() => {}
                _ => self.release_all(),
            }
        }
    }

    /// # Safety
    /// As for [`Self::release`].
    unsafe fn release_all(mut self) {
        // SAFETY: the caller owns a share, and each frame that is dropped passes on its share of the next.
        unsafe {
            loop {
                let ops = self.ops();
                if ops.kind.is_link() {
                    self = self.unlink();
                } else if ops.kind == Kind::Unique || ops.kind == Kind::Counted && self.count().decrement() {
                    let below = self.below(ops.size);
                    if let Some(drop) = ops.drop {
                        self.drop_over(below, drop);
                    }
                    self = below;
                } else {
                    return;
                }
            }
        }
    }

    /// Drops what this frame holds. If that panics, the frames below go too.
    ///
    /// # Safety
    /// The caller is this frame's last owner. `drop` comes from its `Ops`, and `below` is the frame under it.
    #[inline(never)]
    unsafe fn drop_over(self, below: Self, drop: unsafe fn(Self)) {
        let if_it_panics = Owned(below);
        // A local may be another continuation, and so on to any depth.
        // SAFETY: the last owner may drop the frame's contents.
        native_stack::with_room(move || unsafe { drop(self) });
        forget(if_it_panics);
    }

    /// Frees the runs of chunks under this link's own in which only links are left. A loop that captures leaves one on
    /// each turn. This link's run stays, as a guard may point to it.
    ///
    /// # Safety
    /// This is a link in a frozen chunk, and the caller owns it.
    #[inline(never)]
    unsafe fn free_empty_runs_below(mut self) {
        // SAFETY: a link has one owner, so the caller owns all the links that follow this one without a break.
        unsafe {
            while self.ops().kind == Kind::Link {
                self = (*self.as_ptr::<Link>()).below;
            }
            if self.ops().kind == Kind::Base {
                let below = &raw mut (*self.as_ptr::<Link>()).below;
                *below = (*below).without_links();
            }
        }
    }

    /// Consumes the links from here down, and returns the first frame that is none.
    ///
    /// # Safety
    /// The caller gives up a share of this frame, and gets one of the result.
    #[inline]
    unsafe fn without_links(mut self) -> Self {
        // SAFETY: each link passes on its share of the frame below.
        unsafe {
            while self.ops().kind.is_link() {
                self = self.unlink();
            }
        }
        self
    }

    /// Consumes this link, and returns the frame that it leads to.
    ///
    /// # Safety
    /// This is a link, and the caller gives it up for a share of the result. If it is a base, no frame above it in its
    /// run is alive.
    #[inline]
    unsafe fn unlink(self) -> Self {
        // SAFETY: the link is read before its chunk is freed, and it was the last frame alive in that run.
        unsafe {
            let Link { ops, below } = self.as_ptr::<Link>().read();
            if ops.kind == Kind::Base {
                Chunk::free(self.chunk_of_link());
            }
            below
        }
    }

    /// The chunk that a base is in, or that another link leads to.
    ///
    /// # Safety
    /// This is a live link.
    #[inline]
    unsafe fn chunk_of_link(self) -> *mut Chunk {
        // SAFETY: a short link is the last thing in a first chunk, and a long one has the field.
        unsafe {
            if self.ops().size == size_of::<Link>() {
                self.as_ptr::<Chunk>().byte_sub(FIRST_CHUNK - size_of::<Link>())
            } else {
                (*self.as_ptr::<LongLink>()).chunk
            }
        }
    }
}

/// One owner's share of a frame and all below it.
pub struct Owned(Frame);

impl Owned {
    /// # Safety
    /// The caller gives up a share of `top`. What the frames borrow from outside them is alive when this is dropped.
    #[inline]
    pub unsafe fn new(top: Frame) -> Self {
        Self(top)
    }
}

impl Drop for Owned {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `new` was given a share, to be released here.
        unsafe { self.0.release() }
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
    /// Stands for no chunk. It lies above every frame, so [`Stack::fits`] finds no room in it.
    const NONE: *mut Self = ptr::without_provenance_mut(usize::MAX);

    /// As `NONE`, for a stack that does not own its frames: a continuation that outlives the driver lends them.
    const LENT: *mut Self = ptr::without_provenance_mut(usize::MAX - 1);

    #[inline]
    fn allocate(size: usize) -> *mut Self {
        const { assert!(align_of::<Self>() <= pool::ALIGN) };
        let chunk = pool::allocate(size).cast::<Self>();
        // SAFETY: the size has room for the header, and the pool gives no more than a `u32` holds.
        unsafe { ((*chunk).size, (*chunk).next) = (size as u32, ptr::null_mut()) };
        chunk
    }

    /// Frees `chunk`, which may be null, and those after it.
    ///
    /// # Safety
    /// The caller owns the chunks, and no frame in them is alive.
    #[inline]
    unsafe fn free(mut chunk: *mut Self) {
        while !chunk.is_null() {
            // SAFETY: `allocate` made the chunk with this size, and the header is read before it is freed.
            unsafe {
                let (size, next) = ((*chunk).size, (*chunk).next);
                pool::free(chunk.cast(), size as usize);
                chunk = next;
            }
        }
    }
}

/// As it is, the base of a chunk of the usual first size.
#[repr(C)]
struct Link {
    ops: &'static Ops,
    below: Frame,
}

#[repr(C)]
struct LongLink {
    link: Link,
    /// The chunk that `below` is in; in a base, the chunk that the base itself is in.
    chunk: *mut Chunk,
}

impl Link {
    const INNER: Ops = Ops { run: Self::run, drop: None, size: size_of::<LongLink>(), kind: Kind::Link };
    const BASE: Ops = Ops { run: Self::run_base, kind: Kind::Base, ..Self::INNER };
    const FIRST_BASE: Ops = Ops { size: size_of::<Self>(), ..Self::BASE };

    /// # Safety
    /// As for [`Ops::run`], where `frame` is an inner link.
    unsafe fn run(frame: Frame, driver: Driver) -> Ran {
        // SAFETY: the link is on top, so the chunks after the current one hold no frame.
        unsafe {
            let mut chunk = driver.stack().chunk;
            if chunk != Chunk::NONE {
                // The chunk being left stays as a spare, for calls that go back and forth across the boundary.
                Chunk::free((&raw mut (*chunk).next).replace(ptr::null_mut()));
                chunk = frame.chunk_of_link();
            }
            driver.set_stack(Stack { top: frame.unlink(), chunk });
        }
        Ran::On
    }

    /// # Safety
    /// As for [`Ops::run`], where `frame` is a base.
    unsafe fn run_base(frame: Frame, driver: Driver) -> Ran {
        // SAFETY: the link is on top. A driver that borrows runs only bases of its own, over the frames that it borrows.
        unsafe {
            let below = frame.unlink();
            if driver.is_borrowing() {
                below.release();
                driver.set_stack(Stack::lent(below));
            } else {
                driver.set_stack(Stack::over(below));
            }
        }
        Ran::On
    }
}

/// The frames of a running computation. Whoever runs it owns a share of `top`, unless that is lent.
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

    /// As [`Self::over`], with no share of the frames. They are only read, and no count changes.
    #[inline]
    pub fn lent(top: Frame) -> Self {
        Self { top, chunk: Chunk::LENT }
    }

    #[inline]
    pub fn is_lent(self) -> bool {
        self.chunk == Chunk::LENT
    }

    /// Takes a share of the frames, if they are lent.
    ///
    /// # Safety
    /// The top frame is alive.
    #[inline]
    pub unsafe fn owned(self) -> Self {
        if !self.is_lent() {
            return self;
        }
        // SAFETY: a lent stack has a counted frame or the bottom on top.
        unsafe { self.top.retain() };
        Self::over(self.top)
    }

    /// Drops the frames, as far as the stack owns them.
    ///
    /// # Safety
    /// The caller gives up the stack. No native call is using its frames, and all that they borrow from outside is
    /// alive.
    #[inline]
    pub unsafe fn release(self) {
        if !self.is_lent() {
            drop(Owned(self.top));
        }
    }

    #[inline]
    pub fn has_chunk(self) -> bool {
        self.chunk.addr() < Chunk::LENT.addr()
    }

    /// Whether a frame of this layout fits on top.
    #[inline]
    pub fn fits(self, frame: Layout) -> bool {
        let (top, need) = (self.top.0.addr().get(), size_of::<Chunk>() + frame.size());
        let is_aligned = frame.align() <= WORD || top.is_multiple_of(frame.align());
        // No 64-bit system with `std` has anything in its first page.
        let cannot_wrap = cfg!(all(feature = "std", target_pointer_width = "64")) && need <= 4096;
        is_aligned && (if cannot_wrap { top.wrapping_sub(need) } else { top.saturating_sub(need) }) >= self.chunk.addr()
    }

    /// This stack with one link more, on which a frame of this layout fits.
    ///
    /// # Safety
    /// The caller runs this stack, and gives it up for the result. The layout is aligned at least as a pointer is.
    #[inline]
    pub unsafe fn grown(self, frame: Layout) -> Self {
        let is_small = frame.size() <= FIRST_CHUNK - CHUNK_OVERHEAD && frame.align() <= WORD;
        // SAFETY: `with_first_chunk` gets only a stack without a chunk, and a frame that fits in the new one.
        unsafe { if is_small && !self.has_chunk() { self.with_first_chunk() } else { self.with_room(frame) } }
    }

    /// This stack without its top frame, which has this size.
    ///
    /// # Safety
    /// The top frame is alive, has this size, and is neither a link nor the bottom.
    #[inline]
    pub unsafe fn without(self, size: usize) -> Self {
        // SAFETY: such a frame has another right below it.
        Self { top: unsafe { self.top.below(size) }, chunk: self.chunk }
    }

    /// A share of the frames, for the base of a new run of chunks.
    ///
    /// # Safety
    /// The caller runs this stack, which has no chunk, and gives it up.
    #[inline]
    unsafe fn into_base(self) -> Frame {
        // SAFETY: the top is alive. If it is a link then the stack is not lent, and so owns it.
        unsafe {
            if self.top.ops().kind.is_link() {
                self.top.free_empty_runs_below();
            }
            self.owned().top
        }
    }

    /// Starts a run of chunks with one of the usual size.
    ///
    /// # Safety
    /// The caller runs this stack, which has no chunk, and gives it up for the result.
    #[cold]
    #[inline(never)]
    unsafe fn with_first_chunk(self) -> Self {
        let chunk = Chunk::allocate(FIRST_CHUNK);
        // SAFETY: the new chunk has room for its header and, at its aligned end, the link.
        unsafe {
            let place = chunk.byte_add(FIRST_CHUNK).cast::<Link>().sub(1);
            place.write(Link { ops: &Link::FIRST_BASE, below: self.into_base() });
            Self { top: Frame(NonNull::new_unchecked(place.cast())), chunk }
        }
    }

    /// Pushes a link, in another chunk if need be, so that a frame of this layout fits on it.
    ///
    /// # Safety
    /// As for [`Self::grown`].
    #[cold]
    unsafe fn with_room(mut self, frame: Layout) -> Self {
        let need = size_of::<Chunk>() + frame.size() + (frame.align() - WORD) + size_of::<LongLink>();
        let Self { top: below, chunk } = self;
        let mut link = LongLink { link: Link { ops: &Link::INNER, below }, chunk };
        // SAFETY: chunks after the current one hold no frame, and `end` has `need` bytes of its chunk before it.
        unsafe {
            let end = if !self.has_chunk() {
                // Room for a small frame more, in a size that `malloc` does not round up.
                let size = need.next_multiple_of(2 * WORD) + WORD;
                let (below, chunk) = (self.into_base(), Chunk::allocate(size));
                (link, self.chunk) = (LongLink { link: Link { ops: &Link::BASE, below }, chunk }, chunk);
                chunk.cast::<u8>().add(size)
            } else if below.0.addr().get() - chunk.addr() >= need {
                below.as_ptr()
            } else {
                if (*chunk).next.is_null() || ((*(*chunk).next).size as usize) < need {
                    Chunk::free((&raw mut (*chunk).next).replace(ptr::null_mut()));
                    let (size, second) = ((*chunk).size as usize, FIRST_CHUNK * GROWTH);
                    let grown = if size < second { second } else { size.min(LARGEST_CHUNK / GROWTH) * GROWTH };
                    (*chunk).next = Chunk::allocate(grown.max(need));
                }
                self.chunk = (*chunk).next;
                self.chunk.cast::<u8>().add((*self.chunk).size as usize)
            };
            let place = end.sub(size_of::<LongLink>()).map_addr(|address| address & !(frame.align() - 1));
            place.cast::<LongLink>().write(link);
            self.top = Frame(NonNull::new_unchecked(place));
        }
        self
    }
}
