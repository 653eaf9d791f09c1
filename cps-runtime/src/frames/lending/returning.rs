//! Keeps a `&mut` that a function returns from its loan from going anywhere else.
//!
//! Such a result has the parameter's lifetime, `'x`, which is the same in every branch. With that lifetime a branch could also
//! leave a `&mut` to its own copy in a `Cell` from before the shift, where another branch would find it.
//!
//! So the segment runs in a closure that is generic in a lifetime `'b`, and knows only that `'x` outlives it. It leaks the loan
//! for `'b`, which no older variable can hold, and only its result is changed back to `'x`. At run time the two are the same.

use super::loan::Loan;
use crate::frames::context::Brand;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, transmute_copy};

/// Proof that `'b` is `'x`, for code whose borrow checker knows only that it is no longer.
#[derive(Clone, Copy)]
pub struct Returning<'b, 'x>(Brand<(&'b (), &'x ())>, PhantomData<&'b &'x ()>);

/// A type with a lifetime left open. Generated code names one as `dyn for<'r> Borrowing<'r, Type = &'r mut u32>`.
pub trait Borrowing<'r> {
    type Type;
}

impl<'x> Returning<'x, 'x> {
    #[inline]
    pub(in crate::frames) fn new() -> Self {
        Self(PhantomData, PhantomData)
    }
}

impl<'b, 'x> Returning<'b, 'x> {
    /// As with [`Shorter`](super::loan::Shorter), it is trusted that the result is given back only what it has leaked itself.
    #[inline]
    pub fn loan<T: ?Sized>(self, loan: Loan<'x, T>) -> Loan<'b, T> {
        Loan(loan.0, PhantomData)
    }

    #[inline]
    pub fn result<F: ?Sized + for<'r> Borrowing<'r>>(
        self,
        value: <F as Borrowing<'b>>::Type,
    ) -> <F as Borrowing<'x>>::Type {
        // SAFETY: `new` makes a `Returning` only with one lifetime for both, and neither can vary. So the types are the same.
        unsafe { transmute_copy(&ManuallyDrop::new(value)) }
    }
}

/// A list of [`Returning`]s. A frame that lasts for `'s` can hold it, though `rustc` cannot tell that each `'b` does.
pub trait Proofs<'s> {}

impl Proofs<'_> for () {}

impl<'s, 'x: 's, Rest: Proofs<'s>> Proofs<'s> for (Returning<'_, 'x>, Rest) {}
