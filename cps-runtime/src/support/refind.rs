//! Finds a `&mut` again, in a branch's own clone of its owner.
//!
//! The macro repeats the steps that led to it. A step may be a method call only if the receiver's type shows that the
//! method is the standard library's, which has no effects; [`accessible`] and [`repeatable`] check that.

use alloc::borrow::ToOwned;
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, LinkedList, VecDeque, btree_map, btree_set, linked_list, vec_deque};
use alloc::string::String;
use alloc::vec::Vec;
use core::any::Any;
use core::hash::Hasher;
use core::{iter, ops, option, ptr, slice};
#[cfg(feature = "std")]
use std::collections::{HashMap, hash_map};

/// Makes an index or a key, and keeps a copy for finding the same place again.
#[inline]
pub fn keep<K: Clone>(key: K, kept: &mut Option<K>) -> K {
    *kept = Some(key.clone());
    key
}

#[inline]
pub fn kept<K: Clone>(kept: &Option<K>) -> K {
    found(kept.clone())
}

/// As [`keep`], for a key that is given by reference.
#[inline]
pub fn keep_owned<'a, K: ToOwned + ?Sized>(key: &'a K, kept: &mut Option<K::Owned>) -> &'a K {
    *kept = Some(key.to_owned());
    key
}

#[inline]
pub fn kept_owned<K>(kept: &Option<K>) -> &K {
    found(kept.as_ref())
}

/// The position of a counted iterator's next item.
#[inline]
pub fn advance(position: &mut usize) -> usize {
    *position += 1;
    *position - 1
}

/// What was there the first time.
#[inline]
#[track_caller]
pub fn found<F: MayBeAbsent>(part: F) -> F::Content {
    part.into_option().unwrap_or_else(|| lost())
}

/// What `ok_or` or `ok_or_else` gave. Only what was there matters, not what they made of its absence.
#[inline]
pub fn as_result<T>(part: Option<T>) -> Result<T, impl Sized> {
    part.ok_or(())
}

/// What `ok` gave.
#[inline]
pub fn as_option<T, E>(part: Result<T, E>) -> Option<T> {
    part.ok()
}

/// What `get_or_insert` and its kin gave.
#[inline]
pub fn filled<T>(option: &mut Option<T>) -> &mut T {
    found(option.as_mut())
}

pub trait MayBeAbsent {
    type Content;

    fn into_option(self) -> Option<Self::Content>;
}

impl<T> MayBeAbsent for Option<T> {
    type Content = T;

    #[inline]
    fn into_option(self) -> Self {
        self
    }
}

impl<T, E> MayBeAbsent for Result<T, E> {
    type Content = T;

    #[inline]
    fn into_option(self) -> Option<T> {
        self.ok()
    }
}

#[diagnostic::on_unimplemented(
    message = "a `&mut` from a method of `{Self}` is alive across a multi-shot shift",
    note = "call the method after the shift, or name the field or element itself"
)]
pub trait Occupied<'a> {
    type Value;

    fn into_value(self) -> &'a mut Self::Value;
}

impl<'a, K: Ord, V> Occupied<'a> for btree_map::OccupiedEntry<'a, K, V> {
    type Value = V;

    #[inline]
    fn into_value(self) -> &'a mut V {
        self.into_mut()
    }
}

#[cfg(feature = "std")]
impl<'a, K, V> Occupied<'a> for hash_map::OccupiedEntry<'a, K, V> {
    type Value = V;

    #[inline]
    fn into_value(self) -> &'a mut V {
        self.into_mut()
    }
}

/// The receiver of a method that has been lent it as a `dyn Trait`.
#[inline]
pub fn downcast<T: Any>(object: &mut dyn Any) -> &mut T {
    found(object.downcast_mut())
}

#[cold]
#[track_caller]
pub fn lost() -> ! {
    panic!(
        "a `&mut` that is alive across a multi-shot shift is not in the clone of its owner: `Clone` made no exact copy"
    )
}

#[diagnostic::on_unimplemented(
    message = "a `&mut` from a method of `{Self}` is alive across a multi-shot shift",
    label = "a branch cannot call this again to find the place in its own copy, as the method may have effects",
    note = "call the method after the shift, or name the field or element itself"
)]
pub trait Accessible {
    /// What it points to, or else itself.
    type Target: ?Sized;
    /// The last type that a method call dereferences it to.
    type Innermost: ?Sized;
}

macro_rules! implement {
    ($marker:ident for $($(#[$cfg:meta])* [$($generics:tt)*] $implementor:ty;)*) => {$(
        $(#[$cfg])*
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $marker for $implementor {}
    )*};
}

macro_rules! accessible {
    ($($(#[$cfg:meta])* [$($generics:tt)*] $implementor:ty => $target:ty, $innermost:ty;)*) => {$(
        $(#[$cfg])*
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Accessible for $implementor {
            type Target = $target;
            type Innermost = $innermost;
        }
    )*};
}

accessible! {
    [T] [T] => Self, Self;
    [T, const LENGTH: usize] [T; LENGTH] => Self, [T];
    [T] Vec<T> => Self, [T];
    [T] VecDeque<T> => Self, Self;
    [T] LinkedList<T> => Self, Self;
    [T] Option<T> => Self, Self;
    [T, E] Result<T, E> => Self, Self;
    [] String => Self, str;
    [K, V] BTreeMap<K, V> => Self, Self;
    #[cfg(feature = "std")] [K, V, S] HashMap<K, V, S> => Self, Self;
    [T: Accessible + ?Sized] &T => T, T::Innermost;
    [T: Accessible + ?Sized] &mut T => T, T::Innermost;
    [T: Accessible + ?Sized] Box<T> => T, T::Innermost;
}

/// `reborrowed(place.reborrow_for_cps())` is `&mut *place` if the place holds a `&mut`, and otherwise `&mut place`.
pub trait Reborrow {
    #[inline]
    fn reborrow_for_cps(&mut self) -> Reborrowed<'_, Self> {
        Reborrowed(self)
    }
}

impl<T: ?Sized> Reborrow for T {}

/// Shows that no trait of the user's has taken the call.
pub struct Reborrowed<'a, T: ?Sized>(&'a mut T);

mod sealed {
    pub trait Opens {
        type Inner;

        fn open(self) -> Self::Inner;
    }
}

impl<'a, T: ?Sized> sealed::Opens for Reborrowed<'a, T> {
    type Inner = &'a mut T;

    #[inline]
    fn open(self) -> &'a mut T {
        self.0
    }
}

/// Its result is an associated type so that it can be coerced. `rustc` would infer a plain `T` from what is expected.
#[inline]
pub fn reborrowed<R: sealed::Opens>(place: R) -> R::Inner {
    place.open()
}

/// The types that method lookup tries as `self`, from a reference to `T` by way of the collection `C` to its innermost
/// type. The boxes stand for their contents, by value.
type Receivers<'a, T, C, I> = (
    &'a mut T,
    &'a &'a mut T,
    &'a mut &'a mut T,
    &'a T,
    &'a C,
    &'a mut C,
    &'a I,
    &'a mut I,
    &'a &'a T,
    &'a mut &'a T,
    Box<T>,
    Box<C>,
);

/// The receiver of an accessor such as `get_mut`: a collection, or one pointer to one. The closure never runs: it makes
/// the call beside the [rivals](super::rivals), on each of the `Receivers`.
#[inline]
pub fn accessible<T: Accessible<Target = C> + ?Sized, C: Accessible<Target = C> + ?Sized>(
    receiver: &mut T,
    _: impl FnOnce(Receivers<'_, T, C, T::Innermost>),
) -> &mut T {
    receiver
}

/// The same for `iter`.
#[inline]
pub fn readable<T: Accessible<Target = C> + ?Sized, C: Accessible<Target = C> + ?Sized>(
    receiver: &T,
    _: impl FnOnce(Receivers<'_, T, C, T::Innermost>),
) -> &T {
    receiver
}

/// The same for `next`, `remove` and their kin.
#[inline]
pub fn unrivalled<T>(receiver: &mut T, _: impl FnOnce(T)) -> &mut T {
    receiver
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a standard map, so its `entry` cannot wait for a multi-shot shift"
)]
pub trait Map {
    type Key;
}

impl<K, V> Map for BTreeMap<K, V> {
    type Key = K;
}

#[cfg(feature = "std")]
impl<K, V, S> Map for HashMap<K, V, S> {
    type Key = K;
}

/// Coerces a key as `entry` would, so that the map can be asked for it first.
#[inline]
pub fn key_for<T: Accessible<Innermost = M> + ?Sized, M: Map>(_map: &T, key: M::Key) -> M::Key {
    key
}

/// The receiver of a test such as `contains_key`.
#[inline]
pub fn accessible_ref<T: Accessible + ?Sized>(receiver: &T) -> &T {
    receiver
}

#[diagnostic::on_unimplemented(
    message = "a `for` loop over `{Self}` gives a `&mut` that is alive across a multi-shot shift",
    label = "a branch cannot run this again to find the item in its own copy",
    note = "loop over indices or keys, and borrow each item inside the loop"
)]
pub trait Repeatable {}

implement! { Repeatable for
    [T: Accessible + ?Sized] &T;
    [T: Accessible + ?Sized] &mut T;
    [T] slice::Iter<'_, T>;
    [T] slice::IterMut<'_, T>;
    [T] slice::Windows<'_, T>;
    [T] slice::Chunks<'_, T>;
    [T] slice::ChunksExact<'_, T>;
    [T: Copy, const LENGTH: usize] core::array::IntoIter<T, LENGTH>;
    [T: Copy] alloc::vec::IntoIter<T>;
    [] core::str::Chars<'_>;
    [] core::str::Bytes<'_>;
    [] core::str::Lines<'_>;
    [] core::str::SplitWhitespace<'_>;
    [T] btree_set::Iter<'_, T>;
    [K, V] btree_map::Iter<'_, K, V>;
    [K, V] btree_map::Keys<'_, K, V>;
    [K, V] btree_map::Values<'_, K, V>;
    [T: Copy] iter::Repeat<T>;
    [T: Copy] iter::Once<T>;
    [I: Repeatable] iter::Copied<I>;
    [I: Repeatable] iter::Cycle<I>;
    [T] slice::ChunksMut<'_, T>;
    [T] slice::ChunksExactMut<'_, T>;
    [T] option::IterMut<'_, T>;
    [T] vec_deque::Iter<'_, T>;
    [T] vec_deque::IterMut<'_, T>;
    [T] linked_list::IterMut<'_, T>;
    [K, V] btree_map::IterMut<'_, K, V>;
    [K, V] btree_map::ValuesMut<'_, K, V>;
    [K, V] btree_map::RangeMut<'_, K, V>;
    #[cfg(feature = "std")] [K, V] hash_map::IterMut<'_, K, V>;
    #[cfg(feature = "std")] [K, V] hash_map::ValuesMut<'_, K, V>;
    [T] ops::Range<T>;
    [T] ops::RangeFrom<T>;
    [T] ops::RangeInclusive<T>;
    [I: Repeatable] iter::Enumerate<I>;
    [I: Repeatable] iter::Rev<I>;
    [I: Repeatable] iter::Skip<I>;
    [I: Repeatable] iter::Take<I>;
    [I: Repeatable] iter::StepBy<I>;
    [I: Repeatable + Iterator<Item: Repeatable + IntoIterator>] iter::Flatten<I>;
    [A: Repeatable, B: Repeatable] iter::Zip<A, B>;
    [A: Repeatable, B: Repeatable] iter::Chain<A, B>;
}

/// Something to iterate over that gives the same items each time, with no effects.
#[inline]
pub fn repeatable<I: Repeatable + IntoIterator>(items: I) -> I::IntoIter {
    items.into_iter()
}

#[diagnostic::on_unimplemented(
    message = "this `{Self}` was made from a `&mut`, and is alive across a multi-shot shift",
    label = "a branch can find only a `&mut` again in its own copy",
    note = "bind it after the shift, or in a `let` of its own"
)]
pub trait Exclusive {}

implement! { Exclusive for
    [T: ?Sized] &mut T;
    [T: Exclusive] Option<T>;
    [K, V] btree_map::VacantEntry<'_, K, V>;
    [K, V] btree_map::OccupiedEntry<'_, K, V>;
    #[cfg(feature = "std")] [K, V] hash_map::VacantEntry<'_, K, V>;
    #[cfg(feature = "std")] [K, V] hash_map::OccupiedEntry<'_, K, V>;
    [T: Exclusive, const LENGTH: usize] [T; LENGTH];
    [A: Exclusive, B: Exclusive] (A, B);
    [A: Exclusive, B: Exclusive, C: Exclusive] (A, B, C);
}

/// Checks that a value which has been found again borrowed its place mutably, so that nothing can have changed the way
/// there.
#[inline]
pub fn exclusive<T: Exclusive>(value: T) -> T {
    value
}

/// The words of a pointer. Slices of zero-sized items share their address, and differ only in the second.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address([usize; 2]);

impl Address {
    fn of<T: ?Sized>(item: &T) -> Self {
        let mut words = Self::default();
        ptr::hash(item, &mut words);
        words
    }
}

/// Hashing is the one stable way to read the second word of any pointer.
impl Hasher for Address {
    fn write(&mut self, word: &[u8]) {
        self.0 = [self.0[1], word.iter().fold(0, |all, &byte| all << 8 | usize::from(byte))];
    }

    fn finish(&self) -> u64 {
        self.0[1] as u64
    }
}

/// Where each item of an iterator lies, before it is searched.
pub fn addresses<'a, T: ?Sized + 'a>(items: impl Repeatable + IntoIterator<Item = &'a mut T>) -> Option<Vec<Address>> {
    Some(items.into_iter().map(|item| Address::of(item)).collect())
}

/// What a search among such items gave.
pub struct Chosen<Items>(pub Items);

impl<'a, T: ?Sized> Chosen<Option<&'a mut T>> {
    #[inline]
    pub fn note_one(self, addresses: &Option<Vec<Address>>, position: &mut Option<usize>) -> Option<&'a mut T> {
        let chosen = self.0.as_deref().map(Address::of);
        *position = chosen.map(|chosen| found(kept_owned(addresses).iter().position(|&it| it == chosen)));
        self.0
    }
}

impl<'a, T: ?Sized> Chosen<Vec<&'a mut T>> {
    pub fn note_all(self, addresses: &Option<Vec<Address>>, positions: &mut Option<Vec<usize>>) -> Vec<&'a mut T> {
        // Items without a size share an address, so each position is taken once.
        let mut free: BTreeSet<(Address, usize)> = kept_owned(addresses).iter().copied().zip(0..).collect();
        let position = |item: &&mut T| {
            let first = *found(free.range((Address::of::<T>(item), 0)..).next());
            free.remove(&first);
            first.1
        };
        *positions = Some(self.0.iter().map(position).collect());
        self.0
    }
}

#[inline]
pub fn one_at<I: IntoIterator>(items: I, position: &Option<usize>) -> Option<I::Item> {
    position.map(|position| found(items.into_iter().nth(position)))
}

#[inline]
pub fn picked<T: ?Sized>(mut all: Vec<&mut T>, at: usize) -> &mut T {
    all.swap_remove(at)
}

pub fn all_at<I: IntoIterator>(items: I, positions: &Option<Vec<usize>>) -> Vec<I::Item> {
    let mut all: Vec<_> = items.into_iter().map(Some).collect();
    kept_owned(positions).iter().map(|&position| found(all.get_mut(position).and_then(Option::take))).collect()
}

#[diagnostic::on_unimplemented(
    message = "a loop over `{Self}` has a multi-shot shift in it",
    note = "`collect` the items into a `Vec` first"
)]
pub trait Drains: Iterator {}

implement! { Drains for
    [T] alloc::vec::Drain<'_, T>;
    [T] vec_deque::Drain<'_, T>;
    [] alloc::string::Drain<'_>;
    #[cfg(feature = "std")] [K, V] hash_map::Drain<'_, K, V>;
    #[cfg(feature = "std")] [T] std::collections::hash_set::Drain<'_, T>;
}

/// The items of a standard `drain`, in an iterator that can be cloned. Until it ends, nothing can see its collection.
#[inline]
pub fn drained<I: Drains>(items: I) -> alloc::vec::IntoIter<I::Item> {
    items.collect::<Vec<_>>().into_iter()
}
