//! A `&mut` that plain code lends, for one call, to whatever runs inside that call.
//!
//! Suspended code holds only a number. The loans that are under way are in a list that belongs to the thread, and each
//! lies in the native frame of the call that made it. A use is a plain closure, which cannot be suspended, so it ends
//! before the loan does.

use super::{Answer, Routine};
use crate::coroutine::Resumed;
use crate::frames::context::Brand;
use crate::frames::prompt::Prompt;
use core::cell::Cell;
use core::fmt;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

/// A handle to a `&mut W` that is lent anew for each resumption. It is `Copy`, and can be kept across a shift.
///
/// A coroutine whose input is a `Lent<W>` is resumed with [`resume_with`](crate::coroutine::Coroutine::resume_with).
/// For any other suspended code, make a handle with [`new`](Self::new), and resume inside [`lend`](Self::lend):
///
/// ```
/// use cps_runtime::coroutine::Lent;
///
/// let score = Lent::<u32>::new();
/// let add = move |points| score.with(|score| *score += points);
///
/// let (mut home, mut away) = (0, 0);
/// score.lend(&mut home, || add(3));
/// score.lend(&mut away, || add(1));
/// assert_eq!((home, away), (3, 1));
/// ```
// Invariant: all handles with one key have the same `W`.
pub struct Lent<W: ?Sized>(Prompt, Brand<*mut W>);

/// The part of a [`Loan`] that does not depend on its type.
struct Link {
    key: Prompt,
    older: Cell<*const Link>,
}

#[repr(C)]
struct Loan<W: ?Sized> {
    link: Link,
    value: NonNull<W>,
    is_in_use: Cell<bool>,
}

std::thread_local! {
    /// Invariant: each link in this list is the start of a live [`Loan`], of the type that goes with its key.
    static NEWEST: Cell<*const Link> = const { Cell::new(ptr::null()) };
}

impl<W: ?Sized> Lent<W> {
    /// A handle to which nothing is lent yet.
    #[inline]
    #[must_use]
    pub fn new() -> Self {
        Self(Prompt::fresh(), PhantomData)
    }

    /// Calls `work`, during which [`with`](Self::with) on any copy of this handle, on this thread, gets `value`.
    #[inline]
    pub fn lend<T>(self, value: &mut W, work: impl FnOnce() -> T) -> T {
        struct End<'l, W: ?Sized>(&'l Loan<W>);

        impl<W: ?Sized> Drop for End<'_, W> {
            #[inline]
            fn drop(&mut self) {
                let Loan { link, is_in_use, .. } = self.0;
                if ptr::eq(NEWEST.get(), link) && !is_in_use.get() {
                    NEWEST.set(link.older.get());
                } else {
                    // SAFETY: `lend` put the link in this thread's list, and only this guard takes it out.
                    unsafe { end_out_of_turn(link, is_in_use.get()) };
                }
            }
        }

        let link = Link { key: self.0, older: Cell::new(NEWEST.get()) };
        let loan = Loan { link, value: NonNull::from_mut(value), is_in_use: Cell::new(false) };
        let _end = End(&loan);
        NEWEST.set(ptr::from_ref(&loan).cast());
        work()
    }

    /// Calls `work` with what is lent now. That is a plain closure, so the `&mut` cannot be alive across a shift.
    ///
    /// # Panics
    /// If nothing is lent, or if it is called inside another `with` on the same loan.
    #[inline]
    #[track_caller]
    pub fn with<T>(self, work: impl FnOnce(&mut W) -> T) -> T {
        struct GiveBack<'l>(&'l Cell<bool>);

        impl Drop for GiveBack<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.set(false);
            }
        }

        let mut link = NEWEST.get();
        // SAFETY: by the two invariants, the link with this key starts a live `Loan<W>`, whose `&mut` is borrowed by
        // `lend`. The flag allows one use at a time, and keeps `lend` from returning meanwhile.
        unsafe {
            while link.as_ref().expect(NOT_LENT).key != self.0 {
                link = (*link).older.get();
            }
            let loan = &*link.cast::<Loan<W>>();
            assert!(
                !loan.is_in_use.replace(true),
                "`with` was called inside another `with`: use the outer one's `&mut`"
            );
            let _give_back = GiveBack(&loan.is_in_use);
            work(&mut *loan.value.as_ptr())
        }
    }
}

const NOT_LENT: &str =
    "nothing is lent to this handle now: it works only during `resume_with` or `lend`, on that thread";

/// Calls end out of turn only where something switches native stacks, as corosensei does.
///
/// # Safety
/// `link` is in this thread's list.
#[cold]
unsafe fn end_out_of_turn(link: &Link, is_in_use: bool) {
    if is_in_use {
        crate::frames::abort("a loan ended while a `with` on another native stack was using it");
    }
    NEWEST.with(|mut next| {
        while !ptr::eq(next.get(), link) {
            // SAFETY: `link` is in the list, so this is an earlier link, and alive.
            next = unsafe { &(*next.get()).older };
        }
        next.set(link.older.get());
    });
}

impl<'a, S: Answer<'a>> Routine<S, S::Rest> {
    /// Resumes with a handle to `value`. It is the same handle each time, also in a clone.
    #[inline]
    pub fn resume_with<W: ?Sized>(&mut self, value: &mut W) -> Option<Resumed<S::Item, S::Output>>
    where
        S: Answer<'a, Input = Lent<W>>,
    {
        // Only routines of this type have this name, so the invariant of `Lent` holds.
        let handle = Lent(self.name, PhantomData);
        handle.lend(value, || self.resume(handle))
    }
}

impl<W: ?Sized> Default for Lent<W> {
    fn default() -> Self {
        Self::new()
    }
}

impl<W: ?Sized> Clone for Lent<W> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<W: ?Sized> Copy for Lent<W> {}

impl<W: ?Sized> fmt::Debug for Lent<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lent").finish_non_exhaustive()
    }
}
