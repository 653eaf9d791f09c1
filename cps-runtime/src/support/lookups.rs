//! Asks types how Rust evaluates an index or a method call on them, where a multi-shot shift comes in the middle.
//!
//! In `table[pick()]`, Rust reads a `table` that leads to an array or a slice after `pick`, if the index is a `usize`.
//! Anything else goes through `Index`, which borrows first. So if `table` is a `&` that `pick` replaces, the old one counts.
//!
//! `(&&type_of(&table)).ask_array()` finds the first impl that applies, going from two `&` to one.

use super::borrowers::{Owned, TypeOf};
use alloc::boxed::Box;
use core::ops::Deref;

/// An answer that is known when the program is compiled.
#[derive(Clone, Copy)]
pub struct Verdict<const TRUE: bool>;

impl<const TRUE: bool> Verdict<TRUE> {
    #[inline]
    pub fn get(self) -> bool {
        TRUE
    }
}

/// What the language itself can index.
pub trait Array {}

impl<T> Array for [T] {}
impl<T, const LENGTH: usize> Array for [T; LENGTH] {}
impl<A: Array + ?Sized> Array for &A {}
impl<A: Array + ?Sized> Array for &mut A {}
impl<A: Array + ?Sized> Array for Box<A> {}

macro_rules! questions {
    ($($question:ident::$method:ident holds for [$($generics:tt)*] $asked:ty;)*) => {$(
        pub trait $question: Sized {
            type Answer;

            fn $method(self) -> Self::Answer;
        }

        impl<$($generics)*> $question for &&TypeOf<$asked> {
            type Answer = Verdict<true>;

            #[inline]
            fn $method(self) -> Verdict<true> {
                Verdict
            }
        }

        impl<T: ?Sized> $question for &TypeOf<T> {
            type Answer = Verdict<false>;

            #[inline]
            fn $method(self) -> Verdict<false> {
                Verdict
            }
        }
    )*};
}

questions! {
    IsArray::ask_array holds for [T: Array + ?Sized] T;
    IsPosition::ask_position holds for [] usize;
    IsShared::ask_shared holds for [T: ?Sized] &T;
    IsWrapper::ask_wrapper holds for [T: Deref + ?Sized] T;
}

/// Keeps a place that is a `&`, in case the index replaces it.
pub trait BeforeIndex<T: ?Sized> {
    type Kept;

    fn before_index(self, place: &T) -> Self::Kept;
}

pub struct KeptReference<'a, T: ?Sized>(&'a T);
#[derive(Clone, Copy)]
pub struct NothingKept;

impl Owned for NothingKept {}

impl<T: ?Sized> Clone for KeptReference<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for KeptReference<'_, T> {}

impl<'a, T: ?Sized> BeforeIndex<&'a T> for &&TypeOf<&'a T> {
    type Kept = KeptReference<'a, T>;

    #[inline]
    fn before_index(self, place: &&'a T) -> KeptReference<'a, T> {
        KeptReference(place)
    }
}

impl<T: ?Sized> BeforeIndex<T> for &TypeOf<T> {
    type Kept = NothingKept;

    #[inline]
    fn before_index(self, _: &T) -> NothingKept {
        NothingKept
    }
}

impl<'a, T: ?Sized> KeptReference<'a, T> {
    #[inline]
    pub fn indexed(self, now: &&'a T, is_built_in: bool) -> &'a T {
        if is_built_in { now } else { self.0 }
    }
}

impl NothingKept {
    #[inline]
    pub fn indexed<T: ?Sized>(self, now: &T, _is_built_in: bool) -> &T {
        now
    }
}

/// Holds for the answers of `ask_array`, `ask_position` and `ask_shared`, if a place can be read after its index.
#[diagnostic::on_unimplemented(
    message = "this index shifts, and may replace a `&` on the way to what is indexed",
    note = "compute the index in a `let` first"
)]
pub trait WaitsForIndex {}

#[diagnostic::do_not_recommend]
impl WaitsForIndex for (Verdict<true>, Verdict<true>, Verdict<true>) {}
#[diagnostic::do_not_recommend]
impl<A, P> WaitsForIndex for (A, P, Verdict<false>) {}

#[inline]
pub fn waits_for_index(_: impl WaitsForIndex) {}

/// What is behind a `Box` or a `&mut`, or else the value itself.
pub trait BehindPointer<P: ?Sized>: Sized {
    type Target: ?Sized;

    fn target(self, pointer: &mut P) -> &mut Self::Target;

    #[inline]
    fn behind_pointer(self) -> TypeOf<Self::Target> {
        TypeOf::NEW
    }
}

impl<T: ?Sized> BehindPointer<Box<T>> for &&TypeOf<Box<T>> {
    type Target = T;

    #[inline]
    fn target(self, pointer: &mut Box<T>) -> &mut T {
        pointer
    }
}

impl<'a, T: ?Sized> BehindPointer<&'a mut T> for &&TypeOf<&'a mut T> {
    type Target = T;

    #[inline]
    fn target<'b>(self, pointer: &'b mut &'a mut T) -> &'b mut T {
        pointer
    }
}

impl<T: ?Sized> BehindPointer<T> for &TypeOf<T> {
    type Target = T;

    #[inline]
    fn target(self, value: &mut T) -> &mut T {
        value
    }
}

/// Holds for the answer of `ask_wrapper`, if a method that returns `self` can only have returned the receiver itself.
#[diagnostic::on_unimplemented(
    message = "calls that shift are chained on a value that has a `Deref`, so the next method might not be its target's",
    note = "make each call a statement of its own, or write the type of the variable on its `let`"
)]
pub trait ReturnsItself {}

#[diagnostic::do_not_recommend]
impl ReturnsItself for Verdict<false> {}

#[inline]
pub fn returns_itself(_: impl ReturnsItself) {}
