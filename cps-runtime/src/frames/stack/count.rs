//! The number of owners of a frame or a local that branches share.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicIsize, fence};

/// The number of owners. The sign bit says that they may be on several threads, and so whether changes have to be
/// atomic: it is the count of an `Rc` or of an `Arc`, chosen at run time.
#[repr(transparent)]
pub struct Count(AtomicIsize);

impl Count {
    const THREADED: isize = isize::MIN;

    #[inline]
    pub fn new(threaded: bool) -> Self {
        Self(AtomicIsize::new(if threaded { Self::THREADED + 1 } else { 1 }))
    }

    #[inline]
    pub fn is_unique(&self) -> bool {
        self.0.load(Acquire) << 1 == 2
    }

    #[inline]
    pub fn increment(&self) {
        if !self.increment_if_local() {
            self.increment_threaded();
        }
    }

    /// The cheap case of [`Self::increment`]: one thread, and no overflow.
    #[inline]
    pub(super) fn increment_if_local(&self) -> bool {
        let more = self.0.load(Relaxed).wrapping_add(1);
        if more > 0 {
            self.0.store(more, Relaxed);
        }
        more > 0
    }

    /// It cannot unwind, which keeps its callers small enough to be inlined.
    #[cold]
    extern "C" fn increment_threaded(&self) {
        // As with an `Arc`, the other half of the range is for threads that are doing this at the same time.
        if self.0.load(Relaxed) == isize::MAX || self.0.fetch_add(1, Relaxed) > Self::THREADED / 2 {
            crate::frames::abort("a continuation has too many clones");
        }
    }

    /// The cheap case of [`Self::decrement`]: one thread, and another owner remains.
    #[inline]
    pub fn decrement_if_shared(&self) -> bool {
        let count = self.0.load(Relaxed);
        if count > 1 {
            self.0.store(count - 1, Relaxed);
        }
        count > 1
    }

    /// Returns whether this was the last owner.
    #[inline]
    pub fn decrement(&self) -> bool {
        match self.0.load(Relaxed) {
            1 => true,
            count @ 2.. => {
                self.0.store(count - 1, Relaxed);
                false
            }
            _ => {
                let is_last = self.is_unique() || self.0.fetch_sub(1, Release) == Self::THREADED + 1;
                fence(Acquire);
                is_last
            }
        }
    }
}
