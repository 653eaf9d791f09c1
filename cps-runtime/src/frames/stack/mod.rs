//! A stack of frames on the heap.
//!
//! Frames lie in *chunks* of memory that never move, so a frame can borrow from those below it. They grow down from a
//! chunk's end, so the frame below another usually starts where that one ends. Where it does not, a *link* stands in
//! for it: at the end of each chunk, and under a frame that needs padding.
//!
//! ```text
//! low addresses   | header | free space | top frame | frame | link |   high addresses
//!                                                              └─▶ a frame in an older chunk, or the bottom
//! ```
//!
//! Every frame owns a *share* of the one below it. Most frames have one owner. A frame that a multi-shot continuation
//! can capture is *counted*: it has a count of its owners, as an `Rc` has. Once it has been captured its chunk is
//! *frozen*: nothing is pushed there again, and each branch starts a chunk of its own.

mod captured;
mod chunk;
mod count;
mod frame;
pub mod pool;

pub use captured::{Frozen, Origin, Packed, Suspended};
pub use chunk::{Chunk, Room};
pub use count::Count;
pub use frame::{Frame, Kind, Ops, Owned};

use core::panic::Location;

/// A place in the user's source, for messages.
pub type Place = &'static Location<'static>;

/// The frames of a running computation.
///
/// This is a pair of raw pointers. Whoever runs the stack owns a share of `top`, unless the stack is
/// [lent](Self::lent).
#[derive(Clone, Copy)]
pub struct Stack {
    pub top: Frame,
    /// The chunk that `top` is in, if more can be pushed there. Otherwise [`Chunk::NONE`] or [`Chunk::LENT`].
    pub chunk: *mut Chunk,
}

impl Stack {
    #[inline]
    pub fn empty() -> Self {
        Self::over(Frame::bottom())
    }

    /// The stack whose top is a frozen frame, or the bottom. The next push starts a chunk.
    #[inline]
    pub fn over(top: Frame) -> Self {
        Self { top, chunk: Chunk::NONE }
    }

    /// As [`Self::over`], without a share of the frames: a continuation that outlives the driver keeps them alive.
    ///
    /// This is how `resume(&self)` avoids changing any count. `top` is counted or the bottom.
    #[inline]
    pub fn lent(top: Frame) -> Self {
        Self { top, chunk: Chunk::LENT }
    }

    #[inline]
    pub fn is_lent(self) -> bool {
        self.chunk == Chunk::LENT
    }

    #[inline]
    pub fn has_chunk(self) -> bool {
        self.chunk.addr() < Chunk::LENT.addr()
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

    /// Drops the frames that nobody else owns, from the top down.
    ///
    /// # Safety
    /// The caller gives up the stack. No native call is using its frames, and all that they borrow from outside is
    /// alive.
    #[inline]
    pub unsafe fn release(self) {
        if !self.is_lent() {
            // SAFETY: a stack that is not lent has a share of its top, which the caller gives up.
            drop(unsafe { Owned::new(self.top) });
        }
    }
}
