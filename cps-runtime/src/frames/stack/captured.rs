//! The forms of a stack that is not running.

use super::{Chunk, Frame, Owned, Place, Stack};
use crate::frames::prompt::Prompt;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

impl Stack {
    /// Packs the stack into one word, for a one-shot continuation.
    ///
    /// # Safety
    /// The caller gives up the stack, which has a chunk. What its frames borrow outlives the result.
    #[inline]
    pub unsafe fn park(self, origin: Origin) -> Parked {
        // SAFETY: the chunk is this stack's own, and the top lies inside it.
        unsafe {
            (*self.chunk).parked = (self.top.0.addr().get() - self.chunk.addr()) as u32;
            (*self.chunk).parked_by.write(origin);
            Parked(NonNull::new_unchecked(self.chunk))
        }
    }

    /// Gives up the right to push, so that the frames can be shared.
    ///
    /// # Safety
    /// The caller gives up the stack for the result. Every frame in it is counted, or a link.
    #[inline]
    pub unsafe fn frozen(self) -> Self {
        // SAFETY: `owned` gives the caller a share of the top. No link may stay there, as links have no count.
        Self::over(unsafe { self.owned().top.without_links() })
    }

    /// As [`Self::frozen`], for a multi-shot continuation.
    ///
    /// # Safety
    /// As for [`Self::frozen`]. What the frames borrow outlives the result and its clones.
    #[inline]
    pub unsafe fn freeze(self, origin: Origin) -> Frozen {
        // SAFETY: the caller gives up a stack of counted frames.
        Frozen { top: Owned(unsafe { self.frozen() }.top), origin }
    }
}

/// What a continuation knows of its shift.
#[derive(Clone, Copy)]
pub struct Origin {
    pub prompt: Prompt,
    /// For `Debug`.
    #[cfg(debug_assertions)]
    at: Place,
}

impl Origin {
    #[inline]
    pub fn new(prompt: Prompt, _at: Place) -> Self {
        Self {
            prompt,
            #[cfg(debug_assertions)]
            at: _at,
        }
    }

    pub fn describe(self, _fields: &mut core::fmt::DebugStruct<'_, '_>) {
        #[cfg(debug_assertions)]
        _fields.field("captured_at", &format_args!("{}", self.at));
    }
}

/// A stack that is about to run, with the prompt at its base. It owns a share of the frames.
pub struct Suspended(Stack, Prompt);

impl Suspended {
    /// # Safety
    /// The caller gives up the stack, which is not lent. What its frames borrow outlives the result.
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
    /// The stack came from [`Stack::frozen`].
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

    #[inline]
    pub fn lend(&self) -> Stack {
        Stack::lent(self.top.0)
    }

    #[inline]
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
        // SAFETY: this value keeps the chunk alive, and `park` wrote the origin in it.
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
