//! What the clones of one [lender](super::lender) have in common.
//!
//! A loan has the same lifetime in every branch. So a branch can put a reference to its own copy of a local in a `Cell`
//! that was made before the fork, where another branch finds it later. Such a copy has to last as long as any of them.

use super::share::Share;
use alloc::boxed::Box;
use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

/// One lender's share of a list of values that are kept alive.
pub struct Family(Share);

struct Kept(AtomicPtr<Entry>);

struct Entry {
    _value: Share,
    next: *mut Entry,
}

impl Family {
    #[inline]
    pub fn new(is_threaded: bool) -> Self {
        // SAFETY: the list borrows nothing, and `keep` answers for what goes in it.
        Self(unsafe { Share::new(|| Kept(AtomicPtr::default()), is_threaded) })
    }

    /// Whether another clone of the lender is alive.
    #[inline]
    pub fn has_others(&self) -> bool {
        !self.0.is_only()
    }

    /// # Safety
    /// `value` can be dropped by whichever lender of the family is last.
    pub unsafe fn keep(&self, value: Share) {
        let entry = Box::into_raw(Box::new(Entry { _value: value, next: ptr::null_mut() }));
        // SAFETY: `new` shared a `Kept`. Only its destructor reads an entry, and the count orders that after this.
        unsafe { (*entry).next = (*self.0.value::<Kept>()).0.swap(entry, Relaxed) };
    }
}

impl Clone for Family {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: there is never a `&mut` to the list while it has an owner, and `keep` answers for what is in it.
        Self(unsafe { Share::of(self.0.header()) })
    }
}

impl Drop for Kept {
    #[inline]
    fn drop(&mut self) {
        while !self.0.get_mut().is_null() {
            // SAFETY: `keep` made each entry from a `Box`, and the list owns it.
            let entry = unsafe { Box::from_raw(*self.0.get_mut()) };
            // If the value's destructor panics, this drops the rest.
            let mut rest = Self(AtomicPtr::new(entry.next));
            *self.0.get_mut() = ptr::null_mut();
            drop(entry);
            core::mem::swap(self, &mut rest);
        }
    }
}
