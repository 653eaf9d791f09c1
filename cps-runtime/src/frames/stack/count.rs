//! How many own a frame that multi-shot continuations share.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicUsize, fence};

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
    pub fn increment(&self) {
        let count = self.0.load(Relaxed);
        if count > usize::MAX / 2 {
            crate::frames::abort("a continuation has too many clones");
        } else if count & Self::THREADED == 0 {
            self.0.store(count + Self::ONE, Relaxed);
        } else {
            self.0.fetch_add(Self::ONE, Relaxed);
        }
    }

    /// The cheap case of [`Self::decrement`]: one thread, and another owner remains.
    #[inline]
    pub(super) fn decrement_if_shared(&self) -> bool {
        let count = self.0.load(Relaxed);
        let cheap = count & Self::THREADED == 0 && count > Self::ONE;
        if cheap {
            self.0.store(count - Self::ONE, Relaxed);
        }
        cheap
    }

    /// Returns whether this was the last owner.
    #[inline]
    pub fn decrement(&self) -> bool {
        if self.decrement_if_shared() {
            return false;
        }
        let last = self.is_unique() || self.0.fetch_sub(Self::ONE, Release) < 2 * Self::ONE;
        fence(Acquire);
        last
    }
}
