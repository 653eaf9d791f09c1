//! The memory that frames lie in, and how a stack gets more of it.
//!
//! A *run* is a list of chunks, of growing size up to a limit, that one stack has grown through. A stack whose top is
//! frozen starts a new run. The link at the end of a run's first chunk is its *base*, and frees the run when it is
//! consumed.

use super::{Frame, Kind, Ops, Origin, Owned, Stack, pool};
use crate::frames::driver::{Driver, Ran};
use core::alloc::Layout;
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};

const WORD: usize = align_of::<usize>();
/// Room for three small frames. With `malloc`'s own word this is 96 bytes, or 104 in a debug build.
const SMALLEST_CHUNK: usize = size_of::<Chunk>() + 48 + size_of::<Link>();
/// Each later chunk of a run is this many times as large as the last, up to `LARGEST_CHUNK`, or as one frame needs.
const GROWTH: usize = 4;
const LARGEST_CHUNK: usize = 1 << 20;

/// A chunk's header.
pub struct Chunk {
    size: u32,
    /// The offset of the top frame, while a one-shot continuation holds the stack.
    pub(super) packed_top: u32,
    /// The next chunk of the run, in use or spare.
    next: *mut Chunk,
    /// What that continuation knows of its shift.
    pub(super) packed_origin: MaybeUninit<Origin>,
}

impl Chunk {
    /// Stands for no chunk. It lies above every frame, so [`Stack::fits`] finds no room in it.
    pub(super) const NONE: *mut Self = ptr::without_provenance_mut(usize::MAX);

    /// As `NONE`, for a [lent](Stack::lent) stack.
    pub(super) const LENT: *mut Self = ptr::without_provenance_mut(usize::MAX - 1);

    /// # Safety
    /// The pool gave `block` for this size, which has room for a header.
    #[inline]
    unsafe fn new(block: *mut u8, size: usize) -> *mut Self {
        const { assert!(align_of::<Self>() <= pool::ALIGN) };
        let chunk = block.cast::<Self>();
        // SAFETY: there is room for the header, and the pool gives no more than a `u32` holds.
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

/// A base, or the start of an [`InnerLink`]. A link has one owner: the frame above it, or a stack.
#[repr(C)]
pub(super) struct Link {
    ops: &'static Ops,
    pub below: Frame,
}

#[repr(C)]
struct InnerLink {
    link: Link,
    /// The chunk that `below` is in.
    chunk: *mut Chunk,
}

impl Link {
    const INNER: Ops = Ops { run: Self::run_inner, drop: None, size: size_of::<InnerLink>(), kind: Kind::Link };

    /// Returns the frame that a link leads to, and frees the link's run if it is a base.
    ///
    /// # Safety
    /// `link` is a link, and the caller gives it up for a share of the result.
    #[inline]
    pub unsafe fn consume(link: Frame) -> Frame {
        // SAFETY: the link is read before its chunk is freed. The caller owned it, so no frame above it is alive.
        unsafe {
            let Self { ops, below } = link.as_ptr::<Self>().read();
            if ops.kind == Kind::Base {
                Chunk::free(link.as_ptr::<Chunk>().byte_sub(ops.size));
            }
            below
        }
    }

    /// The cheap case of [`Self::consume`]: the frame is the base of a run of one chunk, which the pool takes back.
    ///
    /// # Safety
    /// The frame is alive and has these `ops`. The caller gives it up if there is a result.
    #[inline]
    pub unsafe fn recycle(frame: Frame, ops: &Ops) -> Option<Frame> {
        if ops.kind != Kind::Base {
            return None;
        }
        // SAFETY: as in `consume`. A base ends its chunk, so it tells the chunk's size.
        unsafe {
            let (chunk, below) = (frame.as_ptr::<Chunk>().byte_sub(ops.size), (*frame.as_ptr::<Self>()).below);
            ((*chunk).next.is_null() && pool::give(chunk.cast(), ops.size + size_of::<Self>())).then_some(below)
        }
    }

    /// # Safety
    /// As for [`Ops::run`], where `link` is an [`InnerLink`].
    unsafe fn run_inner(link: Frame, driver: Driver<'_>) -> Ran {
        // SAFETY: the link is on top, so the chunks after the current one hold no frame.
        unsafe {
            let mut chunk = driver.stack().chunk;
            if chunk != Chunk::NONE {
                // The chunk being left stays as a spare, for calls that go back and forth across the boundary.
                Chunk::free((&raw mut (*chunk).next).replace(ptr::null_mut()));
                chunk = (*link.as_ptr::<InnerLink>()).chunk;
            }
            driver.set_stack(Stack { top: (*link.as_ptr::<Self>()).below, chunk });
        }
        Ran::On
    }

    /// # Safety
    /// As for [`Ops::run`], where `link` is a base.
    unsafe fn run_base(link: Frame, driver: Driver<'_>) -> Ran {
        // SAFETY: the link is on top. A driver that borrows its frames runs only the bases that it has pushed on them,
        // so `below` is one of those frames, and needs no share.
        unsafe {
            let below = Self::consume(link);
            if driver.is_borrowing() {
                drop(Owned::new(below));
                driver.set_stack(Stack::lent(below));
            } else {
                driver.set_stack(Stack::over(below));
            }
        }
        Ran::On
    }

    /// Frees the runs under this link's own in which only links are left. A loop that captures a multi-shot
    /// continuation leaves one on each turn. This link's run stays, as a guard may point to it.
    ///
    /// # Safety
    /// `link` is a link in a frozen chunk, and the caller owns it.
    #[inline(never)]
    unsafe fn free_empty_runs_below(mut link: Frame) {
        // SAFETY: a link has one owner, so the caller owns all the links that follow this one without a break.
        unsafe {
            while link.ops().kind == Kind::Link {
                link = (*link.as_ptr::<Self>()).below;
            }
            if link.ops().kind == Kind::Base {
                let below = &raw mut (*link.as_ptr::<Self>()).below;
                *below = Owned::new(*below).without_links().into_top();
            }
        }
    }
}

/// The room that one type of frame needs, worked out at compile time.
pub struct Room {
    frame: Layout,
    /// The base of a run that starts with such a frame. Its `size` says where in the first chunk it goes.
    base: Ops,
    is_multi_shot: bool,
}

impl Room {
    /// For a frame of type `F`, which starts with a reference to its `Ops`.
    ///
    /// Multi-shot code starts a run in each branch, so it gets room for another frame or two in the first chunk.
    /// One-shot code gets little to spare, as a program may keep millions of its continuations.
    pub const fn of<F>(is_multi_shot: bool) -> Self {
        let frame = Layout::new::<F>();
        let padding = if frame.align() > WORD { frame.align() - WORD + size_of::<InnerLink>() } else { 0 };
        let least = size_of::<Chunk>() + frame.size() + padding + size_of::<Link>();
        let size = if least <= SMALLEST_CHUNK && !is_multi_shot {
            SMALLEST_CHUNK
        } else {
            // The frames above this one are likely to hold much the same locals.
            let likely = if frame.size() < 10 * WORD { 2 * frame.size() } else { 20 * WORD };
            // `malloc` does not round up an odd number of words.
            (least + if is_multi_shot { likely } else { WORD }).next_multiple_of(2 * WORD) + WORD
        };
        let base = Ops { run: Link::run_base, drop: None, size: size - size_of::<Link>(), kind: Kind::Base };
        Self { frame, base, is_multi_shot }
    }

    #[inline]
    pub fn frame_size(&self) -> usize {
        self.frame.size()
    }
}

impl Stack {
    /// Whether the frame can be pushed right on top.
    #[inline]
    pub fn fits(self, room: &Room) -> bool {
        let (top, need) = (self.top.0.addr().get(), size_of::<Chunk>() + room.frame.size());
        let is_aligned = room.frame.align() <= WORD || top.is_multiple_of(room.frame.align());
        // No 64-bit system with `std` has anything in its first page.
        let cannot_wrap = cfg!(all(feature = "std", target_pointer_width = "64")) && need <= 4096;
        is_aligned && (if cannot_wrap { top.wrapping_sub(need) } else { top.saturating_sub(need) }) >= self.chunk.addr()
    }

    /// This stack with a link or two more, on which the frame [fits](Self::fits).
    ///
    /// # Safety
    /// The caller runs this stack, and gives it up for the result.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn grown(mut self, room: &'static Room) -> Self {
        // SAFETY: `with_new_run` gets only a stack without a chunk, and `with_inner_link` only a stack with one.
        unsafe {
            if !self.has_chunk() {
                self = self.with_new_run(&room.base, room.is_multi_shot);
                if room.frame.align() <= WORD {
                    return self;
                }
            }
            self.with_inner_link(&room.frame)
        }
    }

    /// Nearly every branch of a search comes here. So the usual case, where the pool has a chunk and the top is a frame,
    /// is in line, where the chunk's size is a constant.
    ///
    /// # Safety
    /// The caller runs this stack, which has no chunk, and gives it up for the result. `base` is a [`Room`]'s.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn with_new_run(self, base: &'static Ops, is_multi_shot: bool) -> Self {
        // SAFETY: the block has the size that `base` asks for. A lent stack has a counted frame or the bottom on top.
        unsafe {
            if is_multi_shot
                && self.is_lent()
                && let Some(block) = pool::take(base.size + size_of::<Link>())
            {
                self.top.retain();
                return Self::in_new_chunk(block, base, self.top);
            }
            self.with_any_new_run(base)
        }
    }

    /// # Safety
    /// As for [`Self::with_new_run`].
    #[cold]
    #[inline(never)]
    unsafe fn with_any_new_run(self, base: &'static Ops) -> Self {
        let block = pool::allocate(base.size + size_of::<Link>());
        // SAFETY: the block has the size that `base` asks for. The old top is alive, and if it is a link then the stack
        // is not lent, and so owns it.
        unsafe {
            if self.top.ops().kind.is_link() {
                Link::free_empty_runs_below(self.top);
            }
            Self::in_new_chunk(block, base, self.owned().top)
        }
    }

    /// # Safety
    /// `block` is from the pool, and ends where `base` says. The caller gives up a share of `below`.
    #[inline(always)]
    unsafe fn in_new_chunk(block: *mut u8, base: &'static Ops, below: Frame) -> Self {
        // SAFETY: the block has room for a header and, at its aligned end, the base.
        unsafe {
            let (chunk, place) = (Chunk::new(block, base.size + size_of::<Link>()), block.add(base.size));
            place.cast::<Link>().write(Link { ops: base, below });
            Self { top: Frame(NonNull::new_unchecked(place)), chunk }
        }
    }

    /// Pushes a link that is aligned for the frame, in the run's next chunk if this one is too full.
    ///
    /// # Safety
    /// The caller runs this stack, which has a chunk, and gives it up for the result.
    #[cold]
    #[inline(never)]
    unsafe fn with_inner_link(mut self, frame: &Layout) -> Self {
        let align = frame.align().max(WORD);
        let need = size_of::<Chunk>() + frame.size() + (align - WORD) + size_of::<InnerLink>();
        let Self { top: below, chunk } = self;
        // SAFETY: chunks after the current one hold no frame, and `end` has `need` bytes of its chunk before it.
        unsafe {
            let end = if below.0.addr().get() - chunk.addr() >= need {
                below.as_ptr()
            } else {
                if (*chunk).next.is_null() || ((*(*chunk).next).size as usize) < need {
                    Chunk::free((&raw mut (*chunk).next).replace(ptr::null_mut()));
                    let (size, second) = ((*chunk).size as usize, SMALLEST_CHUNK * GROWTH);
                    let grown = if size < second { second } else { size.min(LARGEST_CHUNK / GROWTH) * GROWTH };
                    (*chunk).next = Chunk::new(pool::allocate(grown.max(need)), grown.max(need));
                }
                self.chunk = (*chunk).next;
                self.chunk.cast::<u8>().add((*self.chunk).size as usize)
            };
            let place = end.sub(size_of::<InnerLink>()).map_addr(|address| address & !(align - 1));
            place.cast::<InnerLink>().write(InnerLink { link: Link { ops: &Link::INNER, below }, chunk });
            self.top = Frame(NonNull::new_unchecked(place));
        }
        self
    }
}
