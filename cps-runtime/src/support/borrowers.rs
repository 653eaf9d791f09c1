//! Asks a local's type whether it may borrow from another local.
//!
//! The macro sees that `n` was made from `self`, but not whether it is a `usize` or a `&str`. If it may borrow, `self`
//! has to stay as it is while the code after a shift runs, so that code changes a clone. The answer decides only that:
//! `rustc` checks a [`NoBorrow`], since the owner is then borrowed mutably.
//!
//! `(&&type_of(&n)).borrows()` finds the first impl that applies, going from two `&` to none.

use alloc::string::String;
use alloc::vec::{IntoIter, Vec};
use core::iter::Rev;
use core::marker::PhantomData;
use core::ops::{BitOr, Range, RangeInclusive};

#[derive(Clone, Copy)]
pub struct NoBorrow;
#[derive(Clone, Copy)]
pub struct MayBorrow;

impl<Other> BitOr<Other> for NoBorrow {
    type Output = Other;

    #[inline]
    fn bitor(self, other: Other) -> Other {
        other
    }
}

impl<Other> BitOr<Other> for MayBorrow {
    type Output = Self;

    #[inline]
    fn bitor(self, _: Other) -> Self {
        self
    }
}

/// Stands for the type of a local.
pub struct TypeOf<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: ?Sized> Clone for TypeOf<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for TypeOf<T> {}

impl<T: ?Sized> TypeOf<T> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T> TypeOf<T> {
    /// Gives a value the local's type, as assigning it would.
    #[inline]
    pub fn coerce(self, value: T) -> T {
        value
    }
}

#[inline]
pub fn type_of<T: ?Sized>(_: &T) -> TypeOf<T> {
    TypeOf(PhantomData)
}

/// A standard type that has no lifetime in it.
pub trait Owned {}

macro_rules! owned {
    ($([$($part:ident)*] $owned:ty;)*) => {$(impl<$($part: Owned),*> Owned for $owned {})*};
    ($($owned:ty)*) => {$(impl Owned for $owned {})*};
}

owned! {
    [A] Option<A>;
    [A] Vec<A>;
    [A] IntoIter<A>;
    [A] Range<A>;
    [A] RangeInclusive<A>;
    [A] Rev<A>;
    [A B] Result<A, B>;
    [A B] (A, B);
    [A B C] (A, B, C);
}
owned!(() bool char u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 String);

impl<A: Owned, const LENGTH: usize> Owned for [A; LENGTH] {}

/// For a local that the code after the shift uses.
pub trait Borrows {
    type Answer;

    fn borrows(self) -> Self::Answer;
}

/// For a local that the code after the shift does not use, so that only a destructor can need what it borrows.
pub trait BorrowsWhenDropped {
    type Answer;

    fn borrows_when_dropped(self) -> Self::Answer;
}

macro_rules! answers {
    ($($question:ident::$method:ident for $asked:ty where T: ($($bound:tt)*) => $answer:ident;)*) => {$(
        impl<T: $($bound)*> $question for $asked {
            type Answer = $answer;

            #[inline]
            fn $method(self) -> $answer {
                $answer
            }
        }
    )*};
}

answers! {
    Borrows::borrows for &&TypeOf<T> where T: (Owned) => NoBorrow;
    Borrows::borrows for &TypeOf<T> where T: (Sized) => MayBorrow;
    BorrowsWhenDropped::borrows_when_dropped for &&&TypeOf<T> where T: (Owned) => NoBorrow;
    BorrowsWhenDropped::borrows_when_dropped for &&TypeOf<T> where T: (Copy) => NoBorrow;
    BorrowsWhenDropped::borrows_when_dropped for &TypeOf<T> where T: (Sized) => MayBorrow;
}

/// For a local that ends with a loan, which is sooner than its scope does. It has to be `Copy`, or else plain data.
pub trait EndsUnseen: Sized {
    #[inline]
    fn ends_unseen(self) {}
}

impl<T: Copy> EndsUnseen for &&TypeOf<T> {}
impl<T: super::guesses::PlainData> EndsUnseen for &TypeOf<T> {}
