//! The standard types, other than references, that a lending generator can give.

use crate::coroutine::Lendable;
use alloc::borrow::{Cow, ToOwned};
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

/// Implements the trait for a type, given what that is for the lifetime `'x` and how to shorten one.
macro_rules! lendable {
    ([$($parameters:tt)*] $ty:ty => $for_x:ty, |$item:pat_param| $shortened:expr) => {
        impl<$($parameters)*> Lendable for $ty {
            type For<'x> = $for_x where Self: 'x;

            #[inline]
            fn shorten<'short, 'long: 'short>($item: Self::For<'long>) -> Self::For<'short>
            where
                Self: 'long,
            {
                $shortened
            }
        }
    };
}

/// These borrow nothing, and can stand beside a borrow, as in `(usize, &str)`.
macro_rules! owned {
    ($($ty:ty),*) => {$(lendable!([] $ty => Self, |item| item);)*};
}

macro_rules! tuples {
    ($(($($part:ident: $Part:ident),*))*) => {$(
        lendable!([$($Part: Lendable),*] ($($Part,)*) => ($($Part::For<'x>,)*), |($($part,)*)| ($($Part::shorten($part),)*));
    )*};
}

owned!((), bool, char, f32, f64, String, Range<usize>);
owned!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
tuples!((a: A)(a: A, b: B)(a: A, b: B, c: C)(a: A, b: B, c: C, d: D));

lendable!([T: Lendable] Option<T> => Option<T::For<'x>>, |item| item.map(T::shorten));
lendable!([T: Lendable] Vec<T> => Vec<T::For<'x>>, |items| items.into_iter().map(T::shorten).collect());
lendable!([T: Lendable, const N: usize] [T; N] => [T::For<'x>; N], |items| items.map(T::shorten));
lendable!([T: ToOwned + ?Sized] Cow<'_, T> => Cow<'x, T>, |item| item);
// An error may be of any type, such as `io::Error`, so it cannot borrow the body's locals.
lendable!([T: Lendable, E] Result<T, E> => Result<T::For<'x>, E>, |item| item.map(T::shorten));
