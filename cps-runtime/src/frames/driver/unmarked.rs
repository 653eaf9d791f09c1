//! A driver's list of the `escape!`s that are running on it without a frame. The entries are on the native stack.
//!
//! A plain function can hold a context from outside such an escape, and have an `abort!` made with that. The list lets the
//! `abort!` see that it would never arrive.

use super::Driver;
use crate::frames::prompt::Prompt;
use core::iter::successors;
use core::ptr::NonNull;

pub(super) struct Unmarked {
    escape: Prompt,
    outer: Option<NonNull<Self>>,
}

impl Driver<'_> {
    /// Runs the body of an escape, which is in the list meanwhile.
    ///
    /// # Safety
    /// The caller runs the driver, and nothing captures the body.
    #[inline(always)]
    pub unsafe fn with_unmarked<T>(self, escape: Prompt, body: impl FnOnce() -> T) -> T {
        struct Restore<'d>(Driver<'d>, Option<NonNull<Unmarked>>);

        impl Drop for Restore<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.state().unmarked.set(self.1);
            }
        }

        let entry = Unmarked { escape, outer: self.state().unmarked.get() };
        let _restore = Restore(self, self.state().unmarked.replace(Some(NonNull::from_ref(&entry))));
        body()
    }

    #[inline]
    pub fn has_unmarked(self, escape: Prompt) -> bool {
        // SAFETY: an entry leaves the list before its native call ends. Those calls nest, as each has the only context.
        let entry = |entry: NonNull<Unmarked>| unsafe { entry.as_ref() };
        successors(self.state().unmarked.get().map(entry), |it| it.outer.map(entry)).any(|it| it.escape == escape)
    }
}
