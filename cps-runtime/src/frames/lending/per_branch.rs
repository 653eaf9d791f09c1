//! A local that code after a multi-shot shift may change or move. Branches share it until one of them does.

use super::proxy::{NeedsClone, Separates};
use super::share::{Header, Share};
use crate::frames::context::Here;
use crate::frames::mode::{CloneIf, Flag, Mode, SendIf, Yes};
use crate::support::borrowers::{MayBorrow, NoBorrow, TypeOf};
use crate::support::steps::Steps;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Index, IndexMut};
use core::ptr::{self, NonNull};

const EMPTY: &str = "a local was used after a move, or before it was initialised";

/// A local of type `T` in frames of mode `M`. Cloning it is cheap: the value is cloned when a branch first changes it.
///
/// It is empty before the local is initialised, and after the local has been moved. Generated code names the local
/// `(*x)`, so the functions here take `this` rather than `self`, and hide none of `T`'s methods.
pub struct PerBranch<T, M> {
    share: Option<Share>,
    owns: PhantomData<(T, fn() -> M)>,
}

// SAFETY: in a mode that sends, the count is atomic. `SendIf` asks for `Sync` too if the value can be shared.
unsafe impl<T: SendIf<M::Clones, Yes>, M: Mode<Sends = Yes>> Send for PerBranch<T, M> {}
// SAFETY: a shared reference can read the value, and can make a share that drops it, as with an `Arc`.
unsafe impl<T: Send + Sync, M: Mode<Sends = Yes>> Sync for PerBranch<T, M> {}

impl<T, M: Mode> PerBranch<T, M> {
    #[inline]
    pub fn new(value: T, _here: &impl Here<Mode = M>) -> Self {
        Self::holding(|| value)
    }

    #[inline]
    pub fn empty(_here: &impl Here<Mode = M>) -> Self {
        Self { share: None, owns: PhantomData }
    }

    #[inline]
    fn holding(make: impl FnOnce() -> T) -> Self {
        // SAFETY: a `PerBranch` owns a `T` as far as the borrow checker and `Send` can tell.
        Self { share: Some(unsafe { Share::new(make, M::Sends::SET) }), owns: PhantomData }
    }

    /// Fills an empty local and opens it, which needs no `Clone`.
    #[inline]
    pub fn start(this: &mut Self, value: T) -> (&mut T, Opened<'_, T, M>) {
        Self::assign(value, this);
        // SAFETY: the value is on the heap and has one share, which `Opened` leaves alone until it gets this back.
        (unsafe { &mut *Self::value(this) }, Opened(this, PhantomData))
    }

    #[inline]
    pub fn type_of(_this: &Self) -> TypeOf<T> {
        TypeOf::NEW
    }

    /// `local = value`, which clones nothing.
    #[inline]
    pub fn assign(value: T, this: &mut Self) {
        *this = Self::holding(|| value);
    }

    /// `drop(local)`, which clones nothing.
    #[inline]
    pub fn release(this: &mut Self) {
        this.share = None;
    }

    #[inline]
    pub(super) fn header(this: &Self) -> NonNull<Header> {
        this.share.as_ref().expect(EMPTY).header()
    }

    #[inline]
    fn value(this: &Self) -> *mut T {
        this.share.as_ref().expect(EMPTY).value()
    }

    #[inline]
    fn is_shared(this: &Self) -> bool {
        !this.share.as_ref().expect(EMPTY).is_only()
    }
}

impl<T: CloneIf<M::Clones>, M: Mode> PerBranch<T, M> {
    /// Moves the value out, or a clone of it if other branches have it too.
    #[inline]
    pub fn take(this: &mut Self) -> T {
        if Self::is_shared(this) {
            let value = T::clone_if(this);
            this.share = None;
            return value;
        }
        // SAFETY: it is the only share.
        unsafe { this.share.take().expect(EMPTY).into_value() }
    }

    /// A plain `&mut`, through which `rustc` can tell one field from another. [`Opened`] hands the local on afterwards.
    #[inline]
    pub fn open(this: &mut Self) -> (&mut T, Opened<'_, T, M>) {
        let value = ptr::from_mut::<T>(this);
        // SAFETY: the value is on the heap and has one share, which `Opened` leaves alone until it gets this back.
        (unsafe { &mut *value }, Opened(this, PhantomData))
    }

    /// Keeps what `finder` finds in the local as it is now. A later change to the local gets a clone.
    #[inline]
    pub fn snapshot<U: ?Sized, Custom: Flag>(
        this: &mut Self,
        _steps: Steps<Custom>,
        finder: impl FnOnce(&mut T) -> &mut U,
    ) -> Snapshot<U, Self>
    where
        NeedsClone<Custom, M>: Separates<U>,
    {
        assert!(M::Clones::SET, "a one-shot local is never shared");
        let (value, header) = (ptr::from_mut::<T>(this), Self::header(this));
        // SAFETY: `this` is the value's only share, and is left alone until the finder's `&mut` has become a `&`. The
        // result has a `T` in its type, as this local has. `Custom` is trusted: unless it is set, the finder opens no cell.
        unsafe { Snapshot::new::<NeedsClone<Custom, M>>(finder(&mut *value), || Share::of(header)) }
    }
}

/// A part of a local that was found through a `&mut`, and that stays as it is for as long as this lives.
///
/// `Owner` stands for the rest of the local: the borrow checker keeps that alive, and it decides what is `Send`.
pub struct Snapshot<U: ?Sized, Owner> {
    part: NonNull<U>,
    _share: Share,
    owns: PhantomData<(Owner, U)>,
}

// SAFETY: it is a `&U` and a share that may go where its owner may, or else it owns a `U`.
unsafe impl<U: Send + Sync + ?Sized, Owner: Send> Send for Snapshot<U, Owner> {}
// SAFETY: a shared reference to it gives only a `&U`.
unsafe impl<U: Sync + ?Sized, Owner> Sync for Snapshot<U, Owner> {}

impl<U: ?Sized, Owner> Snapshot<U, Owner> {
    /// Keeps a clone of the part if `Apart` is set, and otherwise the value that it lies in.
    ///
    /// # Safety
    /// `pin` gives a share of the value that `part` lies in. An `Owner` can outlive, and go to other threads, only as that
    /// share may. Unless `Apart` is set, a `&` to the value can change `part` only through cells inside `part`.
    #[inline]
    pub(super) unsafe fn new<Apart: Separates<U>>(part: &U, pin: impl FnOnce() -> Share) -> Self {
        // SAFETY: the snapshot owns a `U` as far as the borrow checker and `Send` can tell.
        let (part, share) = unsafe { Apart::separate(part) }.unwrap_or_else(|| (NonNull::from_ref(part), pin()));
        share.mark_forked();
        Self { part, _share: share, owns: PhantomData }
    }
}

impl<U: ?Sized, Owner> Deref for Snapshot<U, Owner> {
    type Target = U;

    #[inline]
    fn deref(&self) -> &U {
        // SAFETY: the share keeps the value alive and unchanged, and cloning it cannot reach the part through a cell.
        unsafe { self.part.as_ref() }
    }
}

impl<T, M: Mode> Clone for PerBranch<T, M> {
    #[inline]
    fn clone(&self) -> Self {
        assert!(M::Clones::SET, "a one-shot local is never shared");
        // SAFETY: `self` is borrowed, so no `&mut` to the value is in use. The clone has the same type as `self`.
        let share = self.share.as_ref().map(|share| unsafe { Share::of(share.header()) });
        share.iter().for_each(|share| share.mark_forked());
        Self { share, owns: PhantomData }
    }
}

impl<T, M: Mode> Deref for PerBranch<T, M> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the value changes only through a `&mut` to its only share.
        unsafe { &*Self::value(self) }
    }
}

impl<T: CloneIf<M::Clones>, M: Mode> DerefMut for PerBranch<T, M> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        if Self::is_shared(self) {
            *self = Self::holding(|| T::clone_if(self));
        }
        // SAFETY: the value is a `T`, and has just been made or found to have no other share.
        unsafe { self.share.as_mut().expect(EMPTY).value_mut() }
    }
}

/// What is left of a local while [`PerBranch::open`] has lent its value for `'b`.
pub struct Opened<'b, T, M>(&'b mut PerBranch<T, M>, PhantomData<fn(&'b ()) -> &'b ()>);

impl<T, M: Mode> Opened<'_, T, M> {
    /// A reference to the whole value for all of `'b` shows that no `&mut` made from the first one can be used again.
    #[inline]
    fn expect(&self, value: &T) {
        assert!(ptr::eq(value, PerBranch::value(self.0)), "a local was handed on with another's value");
    }
}

impl NoBorrow {
    /// Moves an open local on to the code after a shift.
    #[inline]
    pub fn hand_on<'b, T, M: Mode>(self, opened: Opened<'b, T, M>, value: &'b mut T) -> PerBranch<T, M> {
        opened.expect(value);
        opened.0[self].hand_on()
    }
}

impl MayBorrow {
    /// Shares an open local with the code after a shift. The value stays as it is for what borrows it.
    #[inline]
    pub fn hand_on<'b, T, M: Mode>(self, opened: Opened<'b, T, M>, value: &'b T) -> PerBranch<T, M> {
        opened.expect(value);
        opened.0.clone()
    }
}

/// Lets the types of other locals choose how this one goes on to the code after a shift: generated code writes
/// `local[borrowers].hand_on()`.
///
/// With a [`NoBorrow`] that borrows the local mutably and moves it. With a [`MayBorrow`] it is shared, so that it stays
/// as it is for what borrows from it.
#[repr(transparent)]
pub struct Handing<T, M, Borrowers>(PerBranch<T, M>, PhantomData<Borrowers>);

impl<T, M, Borrowers: Copy> Index<Borrowers> for PerBranch<T, M> {
    type Output = Handing<T, M, Borrowers>;

    #[inline]
    fn index(&self, _: Borrowers) -> &Self::Output {
        // SAFETY: `Handing` is transparent.
        unsafe { &*ptr::from_ref(self).cast() }
    }
}

impl<T, M, Borrowers: Copy> IndexMut<Borrowers> for PerBranch<T, M> {
    #[inline]
    fn index_mut(&mut self, _: Borrowers) -> &mut Self::Output {
        // SAFETY: `Handing` is transparent.
        unsafe { &mut *ptr::from_mut(self).cast() }
    }
}

impl<T, M> Handing<T, M, NoBorrow> {
    #[inline]
    pub fn hand_on(&mut self) -> PerBranch<T, M> {
        PerBranch { share: self.0.share.take(), owns: PhantomData }
    }
}

impl<T, M: Mode> Handing<T, M, MayBorrow> {
    #[inline]
    pub fn hand_on(&self) -> PerBranch<T, M> {
        self.0.clone()
    }
}
