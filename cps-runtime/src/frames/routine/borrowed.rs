//! Routines whose items borrow from their frames.
//!
//! An item is the argument of a call that has not returned, so what it borrows stays as it is until the routine is
//! resumed or dropped. On its way out it has a false lifetime, inside a [`Borrowed`], which nothing can be done with. It
//! is unwrapped only for as long as the routine that has its frames is borrowed.

use super::{Answer, Routine};
use crate::frames::context::{Cx, Step};
use crate::frames::prompt::Tag;
use core::mem::{MaybeUninit, transmute_copy};

/// The type of a lending generator's items, whatever their lifetime.
///
/// References, numbers and strings implement it, and so do tuples, `Option`s, `Result`s and `Vec`s of those. A type
/// of your own needs only to be covariant in its lifetime:
///
/// ```
/// use cps_runtime::coroutine::Lendable;
///
/// struct Field<'x> {
///     name: &'x str,
///     value: &'x [u8],
/// }
///
/// impl Lendable for Field<'_> {
///     type For<'x> = Field<'x> where Self: 'x;
///
///     fn shorten<'short, 'long: 'short>(item: Field<'long>) -> Field<'short> where Self: 'long {
///         item
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the item of a lending generator",
    note = "give a reference to it, or implement `Lendable` for it"
)]
pub trait Lendable {
    /// An item that borrows for `'x`.
    type For<'x>
    where
        Self: 'x;

    /// Returns `item`. That this compiles shows that the caller cannot put a shorter borrow into the body's locals.
    fn shorten<'short, 'long: 'short>(item: Self::For<'long>) -> Self::For<'short>
    where
        Self: 'long;
}

macro_rules! references {
    ($($($mutability:ident)?;)*) => {$(
        impl<T: ?Sized> Lendable for &$($mutability)? T {
            type For<'x> = &'x $($mutability)? T where Self: 'x;

            #[inline]
            fn shorten<'short, 'long: 'short>(item: &'long $($mutability)? T) -> &'short $($mutability)? T
            where
                Self: 'long,
            {
                item
            }
        }
    )*};
}

references!(; mut;);

/// An item that borrows from the frames that it was given with, and not for `'a`. It leaks if it is dropped, as those
/// frames may be gone by then.
pub struct Borrowed<'a, T: Lendable + 'a>(MaybeUninit<T::For<'a>>);

impl<'a, T: Lendable> Borrowed<'a, T> {
    /// # Safety
    /// The frames that gave the item have not run since, and neither run nor are dropped during `'x`.
    #[inline]
    unsafe fn unwrap<'x>(self) -> T::For<'x>
    where
        'a: 'x,
    {
        // SAFETY: the item's true lifetime includes `'x`. Any `shorten`, whatever it returns, has compiled for every
        // `'long` that includes `'short`. So it is sound for the true lifetime, and cannot tell that from the false one.
        T::shorten(unsafe { self.0.assume_init() })
    }
}

/// The answer type of a routine that gives [`Borrowed`] items.
pub trait Lends<'a>: Answer<'a, Item = Borrowed<'a, Self::Lent>, Input = (), Output = ()> {
    type Lent: Lendable + 'a;
}

type Item<'x, 'a, S> = <<S as Lends<'a>>::Lent as Lendable>::For<'x>;

/// A routine that gives only [`Borrowed`] items, and lets none of them out.
///
/// Invariant: in every `S`, the item was given by the top of the frames that it is with. [`give`] makes it so, and the
/// crate has no other code that makes or opens an `S` with such an item.
pub struct Borrowing<S, K>(Routine<S, K>);

impl<'a, S: Lends<'a>> Borrowing<S, S::Rest> {
    #[inline]
    pub fn new(routine: Routine<S, S::Rest>) -> Self {
        Self(routine)
    }

    #[inline(always)]
    pub fn resume<'x>(&'x mut self) -> Option<Item<'x, 'a, S>>
    where
        'a: 'x,
    {
        let item = self.0.resume(())?.yielded()?;
        // SAFETY: the routine has the item's frames, and is borrowed for `'x`.
        Some(unsafe { item.unwrap() })
    }

    /// See [`Routine::take`].
    #[inline]
    pub fn take(&mut self) -> Option<S::Rest> {
        self.0.take()
    }

    /// See [`Routine::settle`].
    #[inline]
    pub fn settle<'x>(&'x mut self, answer: S) -> Option<Item<'x, 'a, S>>
    where
        'a: 'x,
    {
        let item = self.0.settle(answer).yielded()?;
        // SAFETY: the routine now has the item's frames, and is borrowed for `'x`.
        Some(unsafe { item.unwrap() })
    }
}

/// As [`super::give`], for an item that borrows only for as long as the call.
#[inline(always)]
#[track_caller]
pub fn give<'k, 's, 'x: 's, 'a, S: Lends<'a, Lent: 'x>, B>(
    tag: Tag<'a, S>,
    item: Item<'x, 'a, S>,
    cx: Cx<'k, 's, '_, B, B, S::Mode>,
) -> Step<'k, 's, S::Input> {
    // SAFETY: the two types differ only in a lifetime. The step keeps `'s` alive until the call returns or is dropped.
    super::give(tag, Borrowed(unsafe { transmute_copy(&MaybeUninit::new(item)) }), cx)
}
