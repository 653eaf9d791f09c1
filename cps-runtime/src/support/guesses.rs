//! Has `rustc` confirm what the macro guessed from a name. A wrong guess does not compile.

use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, BinaryHeap, LinkedList, VecDeque};
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;
use core::cell::{Ref, RefMut};
use core::iter::{Filter, FilterMap, FlatMap, Inspect, Map, MapWhile, Scan, SkipWhile, TakeWhile};
use core::marker::PhantomData;
use core::num::{Saturating, Wrapping};
use core::time::Duration;

/// Implements a marker trait. Each line has the parameters of the impls, and then their types.
macro_rules! mark {
    ($marker:path; $($parameters:tt $($ty:ty),+;)*) => {$($(mark!(@one $marker, $parameters $ty);)+)*};
    (@one $marker:path, [$($parameter:tt)*] $ty:ty) => { impl<$($parameter)*> $marker for $ty {} };
}

pub(super) use mark;

/// Whether a variable was shadowed by another of the same spelling.
#[derive(Clone, Copy)]
pub struct Shadowed<const IS_SHADOWED: bool>;

#[diagnostic::on_unimplemented(
    message = "`#[cps]` cannot tell whether two names of this spelling, from different macros, are the same",
    note = "rename one of them"
)]
pub trait AsGuessed<const IS_SAME: bool> {}

impl<const IS_SAME: bool> AsGuessed<IS_SAME> for Shadowed<IS_SAME> {}

pub fn names_are_same<const IS_SAME: bool>(_: impl AsGuessed<IS_SAME>) {}

/// A type that nobody can see being dropped.
#[diagnostic::on_unimplemented(
    message = "`#[cps]` took `{Self}` for a number or other plain data, because of a name",
    note = "if it has the name of a standard type, import it under another; otherwise write its type on its `let`"
)]
pub trait PlainData {}

pub fn is_plain_data<T: PlainData>(_: &T) {}

#[inline]
pub fn plain_data<T: PlainData>(value: T) -> T {
    value
}

/// The same for a value that is compared with a literal.
#[diagnostic::on_unimplemented(
    message = "a temporary `{Self}` is compared with a literal here, and would have to be dropped after the shift",
    note = "give the comparison a `let` of its own"
)]
pub trait TestedData {}

#[diagnostic::do_not_recommend]
impl<T: PlainData> TestedData for T {}

#[inline]
pub fn tested_data<T: TestedData>(value: T) -> T {
    value
}

mark! { PlainData;
    [] Cow<'_, str>;
    [] (), bool, char, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64, str, String;
    [T: ?Sized] &T, &mut T;
    [T: PlainData] Option<T>, [T], Vec<T>, VecDeque<T>, BTreeSet<T>, BinaryHeap<T>;
    [T: PlainData + ?Sized] Box<T>;
    [T: PlainData, const N: usize] [T; N];
    [A: PlainData] (A,);
    [A: PlainData, B: PlainData] (A, B), Result<A, B>, BTreeMap<A, B>;
    [A: PlainData, B: PlainData, C: PlainData] (A, B, C);
    [A: PlainData, B: PlainData, C: PlainData, D: PlainData] (A, B, C, D);
}

/// The standard types that have a method, as the `Owner` of [`Standard`].
pub mod owners {
    pub struct Option;
    pub struct Result;
    pub struct OptionOrResult;
    pub struct Bool;
    pub struct Array;
    pub struct Collection;
}

/// A standard type, perhaps behind standard pointers, so that its methods are what their names say.
#[diagnostic::on_unimplemented(
    message = "this method of `{Self}` cannot be rewritten to shift",
    label = "only the standard library's method of this name can",
    note = "write a `match` or a loop, or compute what shifts in a `let` first"
)]
pub trait Standard<Owner> {}

#[inline]
pub fn standard<Owner, T: Standard<Owner>>(value: T) -> T {
    value
}

mark!(Standard<owners::Option>; [T] Option<T>;);
mark!(Standard<owners::Result>; [T, E] Result<T, E>;);
mark!(Standard<owners::OptionOrResult>; [T] Option<T>; [T, E] Result<T, E>;);
mark!(Standard<owners::Bool>; [] bool;);
mark!(Standard<owners::Array>; [T, const N: usize] [T; N];);
mark! { Standard<owners::Collection>;
    [] String, str;
    [T] [T], Vec<T>, VecDeque<T>, LinkedList<T>, BTreeSet<T>, BinaryHeap<T>;
    [T, const N: usize] [T; N];
    [K, V] BTreeMap<K, V>;
}
mark!(Standard<O>; [O, T: Standard<O> + ?Sized] &T, &mut T, Box<T>, Rc<T>, Ref<'_, T>, RefMut<'_, T>;);

#[cfg(feature = "std")]
mod with_std {
    use super::{PlainData, Standard, owners};
    use std::collections::{HashMap, HashSet};
    use std::sync::{Arc, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

    mark!(PlainData; [T: PlainData] HashSet<T>; [K: PlainData, V: PlainData] HashMap<K, V>;);
    mark!(Standard<owners::Collection>; [T, S] HashSet<T, S>; [K, V, S] HashMap<K, V, S>;);
    mark! { Standard<O>;
        [O, T: Standard<O> + ?Sized] Arc<T>, MutexGuard<'_, T>, RwLockReadGuard<'_, T>, RwLockWriteGuard<'_, T>;
    }
}

/// A total that comes out the same if its items are added one at a time.
#[diagnostic::on_unimplemented(
    message = "an iterator chain that shifts cannot be summed or multiplied as `{Self}`",
    note = "collect it into a `Vec` first, or use `fold`"
)]
pub trait StandardTotal<Item> {}

pub fn is_standard_total<S: StandardTotal<T>, T>(_: &S, _: &T) {}

macro_rules! totals {
    ($($total:ty),*) => {$(
        impl StandardTotal<Self> for $total {}
        impl StandardTotal<&Self> for $total {}
    )*};
}

macro_rules! integer_totals {
    ($($integer:ty)*) => {$(totals!($integer, Wrapping<$integer>, Saturating<$integer>);)*};
}

integer_totals!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
totals!(f32, f64, Duration);
impl<S: StandardTotal<T>, T> StandardTotal<Option<T>> for Option<S> {}
impl<S: StandardTotal<T>, T, E> StandardTotal<Result<T, E>> for Result<S, E> {}

/// What is taken to have `Iterator`'s methods.
#[diagnostic::on_unimplemented(
    message = "`{Self}` was taken for an iterator, because of the name of this method",
    note = "a closure that shifts can be given only to `Iterator`'s own methods: write a loop"
)]
pub trait IsIterator {}

#[diagnostic::do_not_recommend]
impl<I: Iterator + ?Sized> IsIterator for I {}

pub fn is_iterator<I: IsIterator + ?Sized>(_: &I) {}

#[inline]
pub fn iterator<I: IsIterator>(items: I) -> I {
    items
}

/// What one of `Iterator`'s own methods makes of an `I`.
#[diagnostic::on_unimplemented(
    message = "`{I}` has a method of its own with this name, which cannot be given a closure that shifts",
    note = "write a loop"
)]
pub trait StepOver<I> {}

mark! { StepOver<I>;
    [I, F] Map<I, F>, Filter<I, F>, FilterMap<I, F>, Inspect<I, F>, TakeWhile<I, F>, SkipWhile<I, F>, MapWhile<I, F>;
    [I, U: IntoIterator, F] FlatMap<I, U, F>;
    [I, S, F] Scan<I, S, F>;
}

/// `step` calls a method, and is never run.
pub fn is_standard_step<I, S: StepOver<I>>(_items: &I, _step: impl FnOnce(I) -> S) {}

/// `end` calls a method, and is never run.
pub fn has_standard_end<I>(_items: &I, _end: impl FnOnce(I)) {}

/// A result for such a call of `partition`.
#[derive(Default)]
pub struct AnyItems;

impl<T> Extend<T> for AnyItems {
    fn extend<I: IntoIterator<Item = T>>(&mut self, _: I) {}
}

/// The result of a closure that calls a macro which is an operand. A `return` or `?` in the macro could not give one.
pub struct OperandMustNotReturn<T>(pub T);

pub fn has_result<T>(_: PhantomData<T>, _: impl FnOnce() -> OperandMustNotReturn<T>) {}

#[inline]
pub fn typed_like<T>(_: PhantomData<T>, operand: T) -> T {
    operand
}

/// The result of a closure that calls a macro. A `return` or `?` in the macro could not give one.
pub struct MacroMustNotReturn;

impl MacroMustNotReturn {
    /// Lets it be the first argument of `write!`.
    pub fn write_fmt(&self, _: core::fmt::Arguments<'_>) {}
}

/// Gives a borrow of a variable if that is `Copy`, and otherwise nothing, so that the variable can still be moved.
pub struct LendIfCopy<'a, T>(pub &'a T);

pub struct NotCopy;

impl<'a, T: Copy> LendIfCopy<'a, T> {
    #[inline]
    pub fn lend(&self) -> &'a T {
        self.0
    }
}

impl NotCopy {
    #[inline]
    pub fn lend(&self) {}
}

impl<T> core::ops::Deref for LendIfCopy<'_, T> {
    type Target = NotCopy;

    #[inline]
    fn deref(&self) -> &NotCopy {
        &NotCopy
    }
}

/// Takes a variable as an argument or a receiver would: a `&mut` is reborrowed, and anything else moved or copied.
pub trait Operand: Sized {
    #[inline]
    fn into_cps_operand(self) -> Self {
        self
    }
}

impl<T> Operand for T {}
