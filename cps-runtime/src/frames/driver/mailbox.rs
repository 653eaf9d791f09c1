//! The driver's mailbox, which carries one value of any type: a result for the next frame, or what a request owns.
//!
//! The driver does not know that type. Whoever collects the value has to know what was posted.

use super::Driver;
use alloc::boxed::Box;
use core::cell::UnsafeCell;
use core::mem::{MaybeUninit, needs_drop};

/// A value that does not fit goes in a `Box`.
#[repr(align(16))]
pub(super) struct Mailbox(UnsafeCell<MaybeUninit<[u8; 128]>>);

impl Mailbox {
    pub const fn fits<T>() -> bool {
        size_of::<T>() <= size_of::<Self>() && align_of::<T>() <= align_of::<Self>()
    }
}

/// What code without types has to know about a value in the mailbox.
#[derive(Clone, Copy)]
pub struct Mail {
    /// # Safety
    /// The caller runs the driver and owns the value.
    pub drop: unsafe fn(Driver<'_>),
    /// The value lies in the first word of the mailbox, so only that has to be copied to forward it.
    pub is_one_word: bool,
}

impl Mail {
    pub const fn of<T>() -> Self {
        Self {
            // SAFETY: the caller of `drop` owns the `T` that was posted, and a `MaybeUninit` has its layout. One that has no
            // destructor is not read as a `T`, as an `abort!` that misses its escape may leave it dangling.
            drop: |driver| unsafe {
                if needs_drop::<T>() { drop(driver.collect::<T>()) } else { _ = driver.collect::<MaybeUninit<T>>() }
            },
            is_one_word: size_of::<T>() <= size_of::<usize>() || !Mailbox::fits::<T>(),
        }
    }
}

impl Driver<'_> {
    #[inline(always)]
    fn mailbox<T>(self) -> *mut T {
        self.state().mailbox.0.get().cast()
    }

    /// # Safety
    /// The caller runs the driver. Nothing will collect what was posted before.
    #[inline]
    pub unsafe fn post<T>(self, value: T) {
        // SAFETY: the mailbox has the size and alignment for what is written.
        unsafe {
            if Mailbox::fits::<T>() {
                self.mailbox::<T>().write(value);
            } else {
                self.mailbox::<Box<T>>().write(Box::new(value));
            }
        }
    }

    /// # Safety
    /// The caller runs the driver. A `T` was posted last, and is collected once.
    #[inline]
    pub unsafe fn collect<T>(self) -> T {
        // SAFETY: `post` chose between the value and a `Box` in the same way.
        unsafe { if Mailbox::fits::<T>() { self.mailbox::<T>().read() } else { *self.mailbox::<Box<T>>().read() } }
    }

    /// Moves the value that `mail` describes to another driver's mailbox.
    ///
    /// # Safety
    /// The caller runs one of the two drivers, and the other is waiting for it. Nothing will collect what `other` had.
    #[inline]
    pub unsafe fn forward_mail(self, mail: Mail, other: Driver<'_>) {
        // SAFETY: the mailboxes do not overlap, and only `other` goes on to use the bytes.
        unsafe {
            if mail.is_one_word {
                other.mailbox::<usize>().copy_from_nonoverlapping(self.mailbox(), 1);
            } else {
                other.mailbox::<Mailbox>().copy_from_nonoverlapping(self.mailbox(), 1);
            }
        }
    }
}
