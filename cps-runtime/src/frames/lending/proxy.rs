//! A proxy: a second lender, which takes the parts out of their owner while the callee runs.
//!
//! A callee can keep a `&` to its part across a shift, while a branch clones the owner. That is sound if Rust's own steps
//! lead to the part, since a `&` to the owner can then do no more to the part than the callee's. A
//! [custom](crate::support::steps) step can open a cell, as `RefCell::get_mut` does. Then the owner's `Clone`, or an `Rc`
//! in its result, could free the part. So the proxy owns the parts, the owner has clones of them meanwhile, and no
//! reference into the owner outlives a step of this module.

use super::ledger::{Address, LenderRef, SlotRef};
use super::lender::{Found, Lender, Part};
use super::per_branch::PerBranch;
use super::share::Share;
use super::slot::Slot;
use crate::frames::context::{Here, Running};
use crate::frames::driver::Driver;
use crate::frames::driver::nested::{Boundary, Entry, nest};
use crate::frames::driver::nesting::{Nesting, Role};
use crate::frames::mode::{Fits, Flag, Flags, Mode, No, Yes};
use crate::frames::prompt::Prompt;
use crate::frames::stack::{Place, Suspended};
use alloc::vec::Vec;
use core::cell::Cell;
use core::marker::PhantomData;
use core::ptr::NonNull;

/// A part that can be cloned by itself.
#[diagnostic::on_unimplemented(
    message = "this `{Self}` is borrowed across a multi-shot shift, and has to be `Clone` because of how it was found",
    label = "a custom `IndexMut` or `DerefMut`, a cursor or a shifting call leads to it",
    note = "make it `Clone`, or name the field or element itself, as in `&mut self.items[at]`"
)]
pub trait Separable {
    type Owned: Clone;

    fn cloned(&self) -> Self::Owned;
    fn of(owned: &mut Self::Owned) -> &mut Self;
    fn swap(&mut self, owned: &mut Self::Owned);
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Separable for T {
    type Owned = T;

    fn cloned(&self) -> T {
        self.clone()
    }

    fn of(owned: &mut T) -> &mut T {
        owned
    }

    fn swap(&mut self, owned: &mut T) {
        core::mem::swap(self, owned);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Separable for [T] {
    type Owned = Vec<T>;

    fn cloned(&self) -> Vec<T> {
        self.to_vec()
    }

    fn of(owned: &mut Vec<T>) -> &mut [T] {
        owned
    }

    fn swap(&mut self, owned: &mut Vec<T>) {
        self.swap_with_slice(owned);
    }
}

/// A list of such parts.
pub trait SeparableParts: Sized {
    type Owned: Clone;

    /// # Safety
    /// The slots have these parts, which nothing else is using.
    unsafe fn cloned(slots: &[Slot]) -> Self::Owned;

    /// # Safety
    /// As for [`Self::cloned`], and no other branch shares the parts.
    unsafe fn swap(slots: &[Slot], owned: &mut Self::Owned);

    fn find<'r>(owned: &'r mut Self::Owned, found: Found<'r, Self>) -> Found<'r, ()>;
}

impl SeparableParts for () {
    type Owned = ();

    unsafe fn cloned(_: &[Slot]) {}

    unsafe fn swap(_: &[Slot], (): &mut ()) {}

    fn find<'r>((): &'r mut (), found: Found<'r, ()>) -> Found<'r, ()> {
        found
    }
}

impl<T: Separable + ?Sized, How, Rest: SeparableParts> SeparableParts for (Part<T, How>, Rest) {
    type Owned = (T::Owned, Rest::Owned);

    unsafe fn cloned(slots: &[Slot]) -> Self::Owned {
        // SAFETY: the first slot has a `T` that is free, and the others have the rest.
        unsafe { (T::cloned(&*slots[0].part()), Rest::cloned(&slots[1..])) }
    }

    unsafe fn swap(slots: &[Slot], (first, rest): &mut Self::Owned) {
        // SAFETY: the first slot has a `T` that is this branch's alone, and the others have the rest.
        unsafe {
            T::swap(&mut *slots[0].part(), first);
            Rest::swap(&slots[1..], rest);
        }
    }

    fn find<'r>((first, rest): &'r mut Self::Owned, found: Found<'r, Self>) -> Found<'r, ()> {
        Rest::find(rest, found.put(T::of(first)))
    }
}

/// The body of a lender. It takes the driver that it runs on, and the name of the lender whose loans it gets.
pub type Body<'a, V> = &'a mut dyn FnMut(Driver<'_>, Prompt) -> Option<V>;

/// A flag that says whether these parts need a proxy, in frames of mode `M`.
pub trait Proxies<Parts, M, const COUNT: usize> {
    /// Runs `body` inside a proxy. `None` means that `driver` has a request.
    ///
    /// # Safety
    /// The caller gives up the context of `driver`, whose mode is `M` and whose stack is empty and expects a `V`. It is
    /// the driver of the lender `home`, whose finder has put these parts, and which has given out no loan. The parts' types
    /// outlive the context's `'s`. `body` may be run as that lender's own.
    unsafe fn run<V>(driver: Driver<'_>, home: Prompt, at: Place, body: Body<'_, V>) -> Option<V>;
}

impl<Parts, M, const COUNT: usize> Proxies<Parts, M, COUNT> for No {
    unsafe fn run<V>(_: Driver<'_>, _: Prompt, _: Place, _: Body<'_, V>) -> Option<V> {
        unreachable!("these parts need no proxy")
    }
}

impl<Parts: SeparableParts, M: Mode<Clones = Yes>, const COUNT: usize> Proxies<Parts, M, COUNT> for Yes
where
    Proxy<Parts, M, COUNT>: Fits<M>,
{
    unsafe fn run<V>(driver: Driver<'_>, home: Prompt, at: Place, body: Body<'_, V>) -> Option<V> {
        let here = At::<M>(driver, PhantomData);
        let finder = here.renewed(home);
        // SAFETY: nobody has a loan of `home`'s parts, and their owner is now this branch's alone. The proxy holds only
        // values of their types, so it lives as long as `home` can. Its driver passes on the body's value, and its finder
        // puts the same parts as `home`'s.
        unsafe {
            let mut owned = Parts::cloned(finder.slots());
            // The callee gets the originals, which matters if a clone is not quite the same.
            Parts::swap(finder.slots(), &mut owned);
            finder.ledger().outward().for_each(|it| it.proxies.update(|count| count + 1));
            let lender = Inner::<Parts, M, COUNT>::new(PerBranch::new(owned, &here), Parts::find, &here);
            let entry = Entry::Call(&mut |driver| body(driver, Inner::<Parts, M, COUNT>::start(driver)));
            let proxy = Proxy { lender, home, outer: Cell::new(None) };
            nest::<M, _, V>(driver, proxy, Suspended::empty(Prompt::THROUGH), at, entry)
        }
    }
}

/// A flag that says whether a snapshot of a `T` has to be a clone of just that part.
pub trait Separates<T: ?Sized> {
    /// The clone and its only share, if the flag is set. The pointer is valid for as long as the share lives.
    ///
    /// # Safety
    /// The share is dropped while all that a `T` borrows is alive, and goes to another thread only if a `T` may. It
    /// gets no second owner, as its count is not atomic.
    unsafe fn separate(part: &T) -> Option<(NonNull<T>, Share)>;
}

impl<T: ?Sized> Separates<T> for No {
    #[inline]
    unsafe fn separate(_: &T) -> Option<(NonNull<T>, Share)> {
        None
    }
}

impl<T: Separable + ?Sized> Separates<T> for Yes {
    unsafe fn separate(part: &T) -> Option<(NonNull<T>, Share)> {
        // SAFETY: the share has the caller's promise about a `T`, or a `Vec` of its items, and has one owner.
        unsafe {
            let mut share = Share::new(|| part.cloned(), false);
            Some((NonNull::from_mut(T::of(share.value_mut())), share))
        }
    }
}

/// The driver of a proxy's home. The code that makes this runs that driver, whose mode is `M`.
struct At<'d, M>(Driver<'d>, PhantomData<M>);

// SAFETY: `run` makes one when it has been given the context. A proxy makes one when `nest` or a crossed frame drops it,
// and those run the driver. It may have a request by then, but loans read only its nesting.
unsafe impl<M> Running for At<'_, M> {
    fn driver(&self) -> Driver<'_> {
        self.0
    }
}

impl<M: Mode> Here for At<'_, M> {
    type Mode = M;
}

impl<M> At<'_, M> {
    /// The lender `home`, with its slots pointing into a copy of the owner that no other branch shares.
    fn renewed(&self, home: Prompt) -> LenderRef<'_> {
        SlotRef::prepare(Address { lender: home, slot: 0 }, self, true).0.lender
    }
}

type Finder<Parts> = for<'r> fn(&'r mut <Parts as SeparableParts>::Owned, Found<'r, Parts>) -> Found<'r, ()>;
type Inner<Parts, M, const COUNT: usize> =
    Lender<PerBranch<<Parts as SeparableParts>::Owned, M>, Parts, Finder<Parts>, COUNT>;

/// It starts with its lender, so its boundary can be taken for that.
#[repr(C)]
pub struct Proxy<Parts: SeparableParts, M: Mode<Clones = Yes>, const COUNT: usize> {
    lender: Inner<Parts, M, COUNT>,
    /// The lender that found the parts. Its driver is the one around the proxy's.
    home: Prompt,
    /// That driver, unless the proxy has been captured.
    outer: Cell<Option<Driver<'static>>>,
}

// SAFETY: other threads reach only a proxy that has been captured. It has no driver then, and nothing changes that.
unsafe impl<Parts: SeparableParts, M: Mode<Clones = Yes>, const COUNT: usize> Send for Proxy<Parts, M, COUNT> where
    Inner<Parts, M, COUNT>: Send
{
}
// SAFETY: as for `Send`.
unsafe impl<Parts: SeparableParts, M: Mode<Clones = Yes>, const COUNT: usize> Sync for Proxy<Parts, M, COUNT> where
    Inner<Parts, M, COUNT>: Sync
{
}

impl<Parts: SeparableParts, M: Mode<Clones = Yes>, const COUNT: usize> Clone for Proxy<Parts, M, COUNT> {
    fn clone(&self) -> Self {
        Self { lender: self.lender.clone(), home: self.home, outer: Cell::new(None) }
    }
}

impl<Parts: SeparableParts, M: Mode<Clones = Yes>, const COUNT: usize> Boundary for Proxy<Parts, M, COUNT> {
    type Output<T> = T;
    const ROLE: Role = Role::Lends;

    unsafe fn attach(&mut self, outer: Driver<'_>) {
        // SAFETY: `outer` stays alive until `detach` or `drop` takes this back.
        self.outer.set(Some(unsafe { outer.unbounded() }));
    }

    fn detach(&self, capture: Flags) {
        self.lender.detach(capture);
        self.outer.set(None);
    }

    fn watch<T>(_: &Nesting<'_>, body: impl FnOnce() -> Option<T>) -> Option<T> {
        body()
    }
}

/// Puts the parts back, whether the callee has returned, aborted or panicked. A proxy that has been captured cannot reach
/// their owner, and one whose `Clone` has panicked would only panic again.
impl<Parts: SeparableParts, M: Mode<Clones = Yes>, const COUNT: usize> Drop for Proxy<Parts, M, COUNT> {
    fn drop(&mut self) {
        let Some(outer) = self.outer.take().filter(|_| self.lender.is_whole()) else { return };
        // SAFETY: the lender is a root, and is not captured, as `outer` was set. A boundary outlives its frames, so the
        // body has ended.
        let mut owned = PerBranch::take(&mut unsafe { self.lender.end() });
        let here = At::<M>(outer, PhantomData);
        let finder = here.renewed(self.home);
        // SAFETY: the slots of `home` have these parts, were never lent, and point into an owner that nobody shares.
        unsafe { Parts::swap(finder.slots(), &mut owned) };
        finder.ledger().outward().for_each(|it| it.proxies.update(|count| count - 1));
    }
}

/// The program is about to see an owner whose proxy has ended without putting its parts back.
#[cold]
pub(super) fn lost_changes() -> ! {
    panic!(
        "the changes to a part behind a custom `IndexMut` or `DerefMut` were lost: \
         a continuation was dropped, or a `Clone` panicked, during the multi-shot call that had it"
    )
}

/// Whether the callee of a list of parts may fork while it has one of them.
pub trait MayFork {
    type Flag: Flag;
}

impl MayFork for () {
    type Flag = No;
}

impl<T: ?Sized, How: MayFork, Rest: MayFork> MayFork for (Part<T, How>, Rest) {
    type Flag = <How::Flag as Flag>::Or<Rest::Flag>;
}

/// Whether parts need a proxy, if `Custom` says whether their finder is custom, and their frames have the mode `M`.
pub type NeedsProxy<Custom, Parts, M> = <NeedsClone<Custom, M> as Flag>::And<<Parts as MayFork>::Flag>;
/// The same for a snapshot.
pub type NeedsClone<Custom, M> = <Custom as Flag>::And<<M as Mode>::Clones>;
