//! The forms of a stack that is not running. Each owns its frames, and drops them when it is dropped.
//!
//! None of them has a lifetime, so whoever makes one answers for what the frames borrow.

use super::{Chunk, Frame, Owned, Place, Stack};
use crate::frames::prompt::Prompt;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

/// What a continuation knows of the shift that captured it.
#[derive(Clone, Copy)]
pub struct Origin {
    /// The prompt that its frames run under.
    pub prompt: Prompt,
    /// For `Debug`.
    #[cfg(debug_assertions)]
    at: Place,
}

impl Origin {
    /// Only a debug build calls `_at`.
    #[inline]
    pub fn new(prompt: Prompt, _at: impl FnOnce() -> Place) -> Self {
        Self {
            prompt,
            #[cfg(debug_assertions)]
            at: _at(),
        }
    }

    pub fn describe(self, _fields: &mut core::fmt::DebugStruct<'_, '_>) {
        #[cfg(debug_assertions)]
        _fields.field("captured_at", &format_args!("{}", self.at));
    }
}

/// A stack that is ready to be given to a driver, with the prompt that it runs under.
pub struct Suspended(Stack, Prompt);

impl Suspended {
    /// # Safety
    /// The caller gives up the stack, and no native call is using its frames. What they borrow outlives the result, and
    /// so does their owner if they are lent.
    #[inline]
    pub unsafe fn new(stack: Stack, prompt: Prompt) -> Self {
        Self(stack, prompt)
    }

    #[inline]
    pub fn empty(prompt: Prompt) -> Self {
        Self(Stack::empty(), prompt)
    }

    #[inline]
    pub fn top(&self) -> Frame {
        self.0.top
    }

    #[inline]
    pub fn prompt(&self) -> Prompt {
        self.1
    }

    /// Hands the frames over to the caller.
    #[inline]
    pub fn into_parts(self) -> (Stack, Prompt) {
        let this = ManuallyDrop::new(self);
        (this.0, this.1)
    }
}

impl Drop for Suspended {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `new` was given the stack, and was promised that it can be dropped.
        unsafe { self.0.release() }
    }
}

/// The stack of a multi-shot continuation. Cloning it adds an owner to the top frame.
///
/// Invariant: the top is counted or the bottom, and every frame below is that or a link.
pub struct Frozen {
    top: Owned,
    origin: Origin,
}

impl Frozen {
    /// # Safety
    /// As for [`Suspended::new`], and for the result's clones too. Every frame in the stack is counted, or a link.
    #[inline]
    pub unsafe fn new(stack: Stack, origin: Origin) -> Self {
        // SAFETY: `owned` gives the caller a share of the top. No link may stay there, as links have no count.
        Self { top: unsafe { Owned::new(stack.owned().top) }.without_links(), origin }
    }

    #[inline]
    pub fn into_suspended(self) -> Suspended {
        Suspended(Stack::over(self.top.into_top()), self.origin.prompt)
    }

    #[inline]
    pub fn lend(&self) -> Stack {
        Stack::lent(self.top.top())
    }

    #[inline]
    pub fn origin(&self) -> Origin {
        self.origin
    }
}

impl Clone for Frozen {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: `self` keeps the top alive, and `owned` makes a share of it for the clone.
        Self { top: unsafe { Owned::new(self.lend().owned().top) }, origin: self.origin }
    }
}

/// The stack of a one-shot continuation, in one word. The rest is kept in the header of its top chunk.
pub struct Packed(NonNull<Chunk>);

impl Packed {
    /// # Safety
    /// As for [`Suspended::new`]. The stack has a chunk.
    #[inline]
    pub unsafe fn new(stack: Stack, origin: Origin) -> Self {
        // SAFETY: the chunk is this stack's own, and the top lies inside it.
        unsafe {
            (*stack.chunk).packed_top = (stack.top.0.addr().get() - stack.chunk.addr()) as u32;
            (*stack.chunk).packed_origin.write(origin);
            Self(NonNull::new_unchecked(stack.chunk))
        }
    }

    #[inline]
    fn stack(&self) -> Stack {
        let chunk = self.0.as_ptr();
        // SAFETY: this value keeps the chunk alive, and `new` put the offset in it.
        Stack { top: Frame(unsafe { self.0.cast().add((*chunk).packed_top as usize) }), chunk }
    }

    #[inline]
    pub fn origin(&self) -> Origin {
        // SAFETY: this value keeps the chunk alive, and `new` wrote the origin in it.
        unsafe { (*self.0.as_ptr()).packed_origin.assume_init() }
    }

    #[inline]
    pub fn into_suspended(self) -> Suspended {
        let this = ManuallyDrop::new(self);
        Suspended(this.stack(), this.origin().prompt)
    }
}

impl Drop for Packed {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `new` was given the stack, and was promised that it can be dropped.
        drop(unsafe { Owned::new(self.stack().top) });
    }
}
