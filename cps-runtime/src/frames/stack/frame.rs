//! What all frames have in common, whatever they hold: a table of operations, and owners.

use super::Count;
use super::chunk::Link;
use crate::frames::driver::{Driver, Ran};
use crate::frames::native_stack;
use core::mem::{ManuallyDrop, forget};
use core::ptr::NonNull;

/// What one type of frame can do, like a vtable. The first word of every frame is a reference to its `Ops`.
pub struct Ops {
    /// Runs the code that the frame stands for, on the value in the driver's mailbox.
    ///
    /// # Safety
    /// The driver is idle, the frame is on top of its stack, and its mailbox holds the value that the frame expects.
    pub run: unsafe fn(Frame, Driver<'_>) -> Ran,
    /// Drops what the frame holds, but not the frames below.
    ///
    /// # Safety
    /// The caller is the frame's last owner, and does not use its contents again. No frame above it is alive, and all that
    /// it borrows still is.
    pub drop: Option<unsafe fn(Frame)>,
    /// The distance to the frame below. For a [`Kind::Base`], the distance back to the start of its chunk.
    pub size: usize,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// What lies under all frames. There is only one, a `static`.
    Bottom,
    /// A frame with one owner.
    Unique,
    /// A frame whose second word is a [`Count`] of its owners.
    Counted,
    /// A link to a frame in the same run of chunks.
    Link,
    /// The link at the end of the first chunk of a run. It owns all the chunks of that run.
    Base,
}

impl Kind {
    #[inline]
    pub fn is_link(self) -> bool {
        self as u8 >= Self::Link as u8
    }
}

/// A raw pointer to a frame, a link or the bottom.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Frame(pub NonNull<u8>);

impl Frame {
    pub const BOTTOM_OPS: &Ops = &Ops { run: |_, _| Ran::Out, drop: None, size: 0, kind: Kind::Bottom };

    #[inline]
    pub fn bottom() -> Self {
        static BOTTOM: &Ops = Frame::BOTTOM_OPS;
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

    /// The frame or link right under this frame.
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
}

/// One owner's share of a frame, and through it of all the frames below. Dropping it drops those that nobody else owns.
///
/// Invariant: the frame is alive, no native call is using it, and what the frames borrow from outside outlives this.
pub struct Owned(Frame);

impl Owned {
    /// # Safety
    /// The caller gives up a share of `top`, for which the invariant holds.
    #[inline]
    pub unsafe fn new(top: Frame) -> Self {
        Self(top)
    }

    #[inline]
    pub fn top(&self) -> Frame {
        self.0
    }

    /// Hands the share over to the caller.
    #[inline]
    pub fn into_top(self) -> Frame {
        ManuallyDrop::new(self).0
    }

    /// Frees the links on top, so that the share is one of a real frame or the bottom.
    #[inline]
    pub fn without_links(self) -> Self {
        let mut top = self.into_top();
        // SAFETY: a link has one owner, so nothing above it is alive. It passes on its share of the frame below.
        unsafe {
            while top.ops().kind.is_link() {
                top = Link::consume(top);
            }
        }
        Self(top)
    }

    /// Drops frames for as long as that needs no call, as it does not for most branches of a search. A function without
    /// calls saves no registers. `GENERIC` has it compiled in the user's crate, where a thread-local is cheaper to reach.
    #[inline(never)]
    fn drop_plain_frames<const GENERIC: bool>(self) {
        let mut top = self.into_top();
        // SAFETY: as in `drop_frames`. A frame without a destructor needs nothing done when its last owner goes.
        unsafe {
            loop {
                let ops = top.ops();
                if ops.kind == Kind::Counted && top.count().decrement_if_shared() {
                    return;
                } else if ops.kind == Kind::Counted && top.count().is_unique() && ops.drop.is_none() {
                    top = top.below(ops.size);
                } else if let Some(below) = Link::recycle(top, ops) {
                    top = below;
                } else {
                    return Self(top).drop_frames();
                }
            }
        }
    }

    /// The slow part of dropping. It is a loop, as a stack may be too deep for recursion.
    #[inline(never)]
    fn drop_frames(self) {
        let mut top = self.into_top();
        // SAFETY: we own a share of `top`, and each frame that is dropped passes on its share of the next.
        unsafe {
            loop {
                let ops = top.ops();
                if ops.kind.is_link() {
                    top = Link::consume(top);
                } else if ops.kind == Kind::Unique || ops.kind == Kind::Counted && top.count().decrement() {
                    let below = top.below(ops.size);
                    if let Some(drop) = ops.drop {
                        Self(below).keep_during(move || drop(top));
                    }
                    top = below;
                } else {
                    return;
                }
            }
        }
    }

    /// Runs the destructor of the frame above. This share is released only if that panics.
    #[inline]
    fn keep_during(self, destructor: impl FnOnce()) {
        // A frame's local may be another continuation, and so on to any depth.
        native_stack::with_room(destructor);
        forget(self);
    }
}

impl Drop for Owned {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the share keeps the frame alive, and its kind shows whether it has a count.
        unsafe {
            match self.0.ops().kind {
                Kind::Bottom => {}
                Kind::Counted if self.0.count().decrement_if_shared() => {}
                Kind::Counted if self.0.ops().drop.is_none() => Self(self.0).drop_plain_frames::<true>(),
                _ => Self(self.0).drop_frames(),
            }
        }
    }
}
