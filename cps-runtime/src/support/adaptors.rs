//! What `map`, `collect` and their kin need from types, once the macro has turned them into matches and loops.
//!
//! A closure that shifts cannot be passed to the standard library, which has not been rewritten. So
//! `xs.iter().map(|x| ask(x)).collect()` becomes a loop that starts from [`Empty::empty`] and calls [`Collect::add`].

use super::exits::{FromResidual, Try};
use alloc::collections::{BTreeMap, BTreeSet, BinaryHeap, LinkedList, VecDeque, btree_map};
use alloc::string::String;
use alloc::vec::Vec;
use core::iter::{Product, Sum, empty, once};
use core::ops::ControlFlow::{self, Break, Continue};

/// `Option` or `Result`, seen as a value or what there is instead.
#[diagnostic::on_unimplemented(
    message = "a closure that shifts cannot be passed to this method of `{Self}`",
    note = "`Option` and `Result` take one, and so does an iterator chain that ends where it is written"
)]
pub trait Fallible: Sized {
    type Value;
    type Failure;
    type With<U>;

    fn split(self) -> Result<Self::Value, Self::Failure>;
    fn rejoin<U>(parts: Result<U, Self::Failure>) -> Self::With<U>;
}

impl<T> Fallible for Option<T> {
    type Value = T;
    type Failure = ();
    type With<U> = Option<U>;

    #[inline]
    fn split(self) -> Result<T, ()> {
        self.ok_or(())
    }

    #[inline]
    fn rejoin<U>(parts: Result<U, ()>) -> Option<U> {
        parts.ok()
    }
}

impl<T, E> Fallible for Result<T, E> {
    type Value = T;
    type Failure = E;
    type With<U> = Result<U, E>;

    #[inline]
    fn split(self) -> Self {
        self
    }

    #[inline]
    fn rejoin<U>(parts: Result<U, E>) -> Result<U, E> {
        parts
    }
}

/// Remembers whether [`split`] took an `Option` or a `Result` apart.
pub struct Shape<F>(core::marker::PhantomData<fn() -> F>);

impl<F> Clone for Shape<F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Shape<F> {}

#[inline]
pub fn split<F: Fallible>(fallible: F) -> (Result<F::Value, F::Failure>, Shape<F>) {
    (fallible.split(), Shape(core::marker::PhantomData))
}

#[inline]
pub fn rejoin<F: Fallible, U>(parts: Result<U, F::Failure>, _: Shape<F>) -> F::With<U> {
    F::rejoin(parts)
}

/// A collection that `collect` can start with.
#[diagnostic::on_unimplemented(
    message = "an iterator chain that shifts cannot be collected into `{Self}`",
    note = "collect into a `Vec` first"
)]
pub trait Empty {
    fn empty() -> Self;
}

/// A collection that can take one more `T`.
#[diagnostic::on_unimplemented(message = "an iterator chain that shifts cannot collect `{T}` into `{Self}`")]
pub trait Collect<T>: Sized {
    /// Breaks if no more items are wanted.
    fn add(self, item: T) -> ControlFlow<Self, Self>;
}

macro_rules! collections {
    ($([$($generics:tt)*] $collection:ty: $item:ty $(where [$($bounds:tt)*])?;)*) => {$(
        impl<$($generics)*> Collect<$item> for $collection $(where $($bounds)*)? {
            #[inline]
            fn add(mut self, item: $item) -> ControlFlow<Self, Self> {
                self.extend(once(item));
                Continue(self)
            }
        }
    )*};
}

collections! {
    [] (): ();
    [T] String: T where [String: Extend<T>];
    [T] Vec<T>: T;
    [T] VecDeque<T>: T;
    [T] LinkedList<T>: T;
    [T: Ord] BinaryHeap<T>: T;
    [T: Ord] BTreeSet<T>: T;
    [K: Ord, V] BTreeMap<K, V>: (K, V);
}

macro_rules! empty_by_default {
    ($([$($generics:tt)*] $collection:ty;)*) => {$(
        impl<$($generics)*> Empty for $collection where Self: Default {
            #[inline]
            fn empty() -> Self {
                Self::default()
            }
        }
    )*};
}

empty_by_default! {
    [] (); [] String; [T] Vec<T>; [T] VecDeque<T>; [T] LinkedList<T>; [T] BinaryHeap<T>; [T] BTreeSet<T>;
    [K, V] BTreeMap<K, V>;
}

impl<C: Empty, E> Empty for Result<C, E> {
    fn empty() -> Self {
        Ok(C::empty())
    }
}

impl<C: Collect<T>, T, E> Collect<Result<T, E>> for Result<C, E> {
    fn add(self, item: Result<T, E>) -> ControlFlow<Self, Self> {
        match (self, item) {
            (Ok(collection), Ok(item)) => collection.add(item).map_break(Ok).map_continue(Ok),
            (Err(error), _) | (_, Err(error)) => Break(Err(error)),
        }
    }
}

impl<C: Empty> Empty for Option<C> {
    fn empty() -> Self {
        Some(C::empty())
    }
}

impl<C: Collect<T>, T> Collect<Option<T>> for Option<C> {
    fn add(self, item: Option<T>) -> ControlFlow<Self, Self> {
        self.ok_or(()).add(item.ok_or(())).map_break(Result::ok).map_continue(Result::ok)
    }
}

/// One turn of `unzip`.
pub fn add_both<L: Extend<A>, R: Extend<B>, A, B>((mut left, mut right): (L, R), (a, b): (A, B)) -> (L, R) {
    left.extend(once(a));
    right.extend(once(b));
    (left, right)
}

/// One turn of `partition`.
pub fn add_either<C: Extend<T>, T>((mut left, mut right): (C, C), is_left: bool, item: T) -> (C, C) {
    if is_left { &mut left } else { &mut right }.extend(once(item));
    (left, right)
}

/// Tells inference that what has been reduced so far has the type of an item.
#[inline]
pub fn like<T>(so_far: Option<T>, _: &T) -> Option<T> {
    so_far
}

/// The first of the least keys, as `min_by_key` has it.
pub fn least<K: Ord, T>(best: Option<(K, T)>, key: K, item: T) -> Option<(K, T)> {
    best.into_iter().chain(once((key, item))).min_by(|a, b| a.0.cmp(&b.0))
}

/// The last of the greatest keys, as `max_by_key` has it.
pub fn greatest<K: Ord, T>(best: Option<(K, T)>, key: K, item: T) -> Option<(K, T)> {
    best.into_iter().chain(once((key, item))).max_by(|a, b| a.0.cmp(&b.0))
}

/// One turn of `try_fold`: the value to go on with, or the result.
#[inline]
pub fn keep_going<R: Try + FromResidual<R::Residual>>(turn: R) -> ControlFlow<R, R::Output> {
    turn.branch().map_break(R::from_residual)
}

/// The result of `try_fold`, from its last turn.
#[inline]
pub fn finish_try<R: Try>(last: ControlFlow<R, R::Output>) -> R {
    match last {
        Continue(output) => R::from_output(output),
        Break(result) => result,
    }
}

/// `Sum` and `Product` pull their items, so each item is taken alone, and then with the total so far. If `combine`
/// stops short of the end of those two, as it does at a `None`, it would take no more.
#[inline]
fn combined<S>(total: S, item: S, combine: impl FnOnce(&mut Pair<S>) -> S) -> ControlFlow<S, S> {
    let mut pair = Pair { items: [total, item].into_iter(), has_ended: false };
    let total = combine(&mut pair);
    if pair.has_ended { Continue(total) } else { Break(total) }
}

struct Pair<S> {
    items: core::array::IntoIter<S, 2>,
    has_ended: bool,
}

impl<S> Iterator for Pair<S> {
    type Item = S;

    #[inline]
    fn next(&mut self) -> Option<S> {
        let item = self.items.next();
        self.has_ended = item.is_none();
        item
    }
}

#[inline]
pub fn zero<S: Sum>() -> S {
    empty::<S>().sum()
}

#[inline]
pub fn plus<S: Sum<T> + Sum, T>(sum: S, item: T) -> ControlFlow<S, S> {
    combined(sum, once(item).sum(), |pair| pair.sum())
}

#[inline]
pub fn one<P: Product>() -> P {
    empty::<P>().product()
}

#[inline]
pub fn times<P: Product<T> + Product, T>(product: P, item: T) -> ControlFlow<P, P> {
    combined(product, once(item).product(), |pair| pair.product())
}

/// An array that is built one item at a time.
#[derive(Clone)]
pub struct ArrayBuilder<T, const N: usize>(Vec<T>);

impl<T, const N: usize> ArrayBuilder<T, N> {
    #[expect(clippy::new_without_default, reason = "only generated code makes one")]
    pub fn new() -> Self {
        Self(Vec::with_capacity(N))
    }

    /// For an array as long as `source`.
    pub fn mapping<U>(source: [U; N]) -> (Self, core::array::IntoIter<U, N>) {
        (Self::new(), source.into_iter())
    }

    pub fn indices() -> (Self, core::ops::Range<usize>) {
        (Self::new(), 0..N)
    }

    pub fn with(mut self, item: T) -> Self {
        self.0.push(item);
        self
    }

    pub fn finish(self) -> [T; N] {
        self.0.try_into().ok().expect("one item was added for each place")
    }
}

/// A map's entry, for `or_insert_with` and its kin.
pub trait Entry: Sized {
    type Value;

    /// The value, or the entry again if it is vacant.
    fn occupied(self) -> Result<Self::Value, Self>;
}

macro_rules! entries {
    ($($map:ident $($bound:ident)?),*) => {$(
        impl<'a, K $(: $bound)?, V> Entry for $map::Entry<'a, K, V> {
            type Value = &'a mut V;

            fn occupied(self) -> Result<&'a mut V, Self> {
                match self {
                    Self::Occupied(entry) => Ok(entry.into_mut()),
                    vacant => Err(vacant),
                }
            }
        }
    )*};
}

entries!(btree_map Ord);

#[cfg(feature = "std")]
mod hashed {
    use super::*;
    use std::collections::{HashMap, HashSet, hash_map};
    use std::hash::{BuildHasher, Hash};

    collections! {
        [T: Eq + Hash, S: BuildHasher] HashSet<T, S>: T;
        [K: Eq + Hash, V, S: BuildHasher] HashMap<K, V, S>: (K, V);
    }
    empty_by_default!([T, S] HashSet<T, S>; [K, V, S] HashMap<K, V, S>;);
    entries!(hash_map);
}
