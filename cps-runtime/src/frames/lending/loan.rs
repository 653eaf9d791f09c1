//! What multi-shot frames hold in place of a `&mut`, and the ways to get a reference from it.
//!
//! | Way | Gives | Until |
//! |---|---|---|
//! | [`Loan::read`], [`Loan::write`] | A `&` or `&mut` for the code between two shifts | Its [`Hold`] is closed or dropped |
//! | [`Loan::leak`] | A `&mut` for a callee or a result | [`Loan::give_back`] |
//! | [`Loan::share`] | A `&` for a callee, which may shift | The lender ends |
//! | [`Loan::snapshot`] | A `&` that was found through a `&mut` | The snapshot is dropped |

use super::ledger::{Address, SlotRef};
use super::lender::{Part, Source};
use super::misuse;
use super::per_branch::Snapshot;
use super::proxy::{NeedsClone, Separates};
use super::share::{Header, Share};
use super::slot::{Slot, Use};
use crate::frames::context::{Brand, Here, Running};
use crate::frames::mode::{Flag, Mode, Yes};
use crate::frames::prompt::Prompt;
use crate::support::borrowers::{MayBorrow, NoBorrow};
use crate::support::steps::Steps;
use core::any::Any;
use core::cell::Cell;
use core::marker::PhantomData;
use core::ops::{Index, IndexMut};
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

/// The name of a slot, and so the way to a `&'a mut T` in whichever branch is running. As with a `RefCell`, two uses at
/// once are a panic.
pub struct Loan<'a, T: ?Sized + 'a>(pub(super) Address, pub(super) PhantomData<fn(&'a mut T) -> &'a mut T>);

impl<T: ?Sized> Clone for Loan<'_, T> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Loan<'_, T> {}

impl<T: ?Sized> Source for Loan<'_, T> {
    type Target = T;
    type Returned = ();

    #[inline]
    fn address(&self) -> Option<Address> {
        Some(self.0)
    }

    #[inline]
    fn give_back(&mut self) {}
}

/// The loans of a lender's parts, in the order of the list `Parts`.
pub struct Loans<'a, Parts>(Address, Brand<(&'a (), Parts)>);

impl<Parts> Loans<'_, Parts> {
    /// # Safety
    /// The lender's finder puts these parts, and the result cannot be used once its driver has ended.
    #[inline]
    pub(in crate::frames) unsafe fn of(lender: Prompt) -> Self {
        Self(Address { lender, slot: 0 }, PhantomData)
    }
}

impl<'a, T: ?Sized, Want, Rest> Loans<'a, (Part<T, Want>, Rest)> {
    /// The first loan, and the rest.
    #[inline]
    pub fn split(self) -> (Loan<'a, T>, Loans<'a, Rest>) {
        (Loan(self.0, PhantomData), Loans(Address { slot: self.0.slot + 1, ..self.0 }, PhantomData))
    }
}

/// Turns loans that last for `'s` into loans for exactly `'x`.
#[derive(Clone, Copy)]
pub struct Shorter<'x, 's>(Brand<&'x ()>, PhantomData<&'x &'s ()>);

impl<'x, 's> Shorter<'x, 's> {
    /// [`Loan::give_back`] relies on a loan's lifetime being fixed. So this must go only to code that is generic in `'x`,
    /// and that gives back no `&mut` which a longer loan has leaked. The second is trusted; see the module.
    #[inline]
    pub(in crate::frames) fn new() -> Self {
        Self(PhantomData, PhantomData)
    }

    /// It takes `self`, so that no trait of the user's can take the call.
    #[inline]
    pub fn loan<'a: 's, T: ?Sized>(self, loan: Loan<'a, T>) -> Loan<'x, T> {
        Loan(loan.0, PhantomData)
    }
}

impl<'a, T: ?Sized> Loan<'a, T> {
    /// A `&mut` for a callee, or for a result. Nothing can be forked until [`Self::give_back`] has it again.
    #[inline]
    pub fn leak(self, here: &impl Running) -> &'a mut T {
        let (slot, _) = SlotRef::prepare(self.0, here, true);
        slot.set(Use::Leaked);
        // SAFETY: the slot has a `T`. The part is not shared, and the slot's state keeps it so, and keeps the rest of this
        // branch from it, for all of `'a`. It is trusted that no other branch is given the `&mut`, and no shorter loan
        // takes it back; see the module. Generated code has `returning`, `pass_on`, `lend` or `hand_over` see to the first.
        unsafe { &mut *slot.part() }
    }

    /// Undoes [`Self::leak`]. The same reference, for all of `'a`, shows that none that was made from it can be used
    /// again. If the slot is free, `part` came from somewhere else and is ignored.
    #[inline]
    pub fn give_back(self, part: &'a mut T, here: &impl Running) {
        // SAFETY: the slot has a `T`.
        self.free_if(here, |slot| ptr::eq(unsafe { slot.part::<T>() }, part));
    }

    /// Like [`Self::give_back`], for the receiver of a method that was lent as `dyn Trait`.
    #[inline]
    pub fn give_back_receiver<U: Any + ?Sized>(self, receiver: &'a mut U, here: &impl Running)
    where
        T: Any,
    {
        // SAFETY: the slot has a `T`, which stays alive while it is leaked.
        self.free_if(here, |slot| unsafe { slot.is_object_of::<T, U>(receiver) });
    }

    /// Frees a leaked slot, and panics unless all of its part has come back.
    #[inline]
    fn free_if(self, here: &impl Running, is_whole: impl FnOnce(&Slot) -> bool) {
        let slot = SlotRef::at(self.0, here.driver());
        if !(slot.is_leaked() && is_whole(&slot) || slot.is(Use::Free)) {
            misuse();
        }
        slot.set(Use::Free);
    }

    /// A `&` for a callee. The value that it points into stays as it is, and alive, for as long as the lender.
    #[inline]
    pub fn share(self, here: &impl Running) -> &'a T {
        let (slot, header) = SlotRef::prepare(self.0, here, false);
        // SAFETY: the lender is running, and has a `T` in this slot. Its clones, old and new, get a share too. Cloning
        // the value cannot free the part, since a loan whose finder may open a cell is only ever leaked.
        unsafe {
            let lender = slot.lender.ledger();
            let share = lender.share.take().unwrap_or_else(|| {
                let share = pinned(header, lender.may_be_sent, lender.is_sendable);
                lender.keep_for_others(header);
                share
            });
            let is_same = share.header() == header;
            lender.share.set(Some(share));
            if !is_same {
                misuse();
            }
            &*slot.part()
        }
    }

    /// Keeps what `finder` finds in the part as it is now. Later uses of the loan get a clone.
    #[inline]
    pub fn snapshot<U: ?Sized, M: Mode, Custom: Flag>(
        self,
        here: &impl Here<Mode = M>,
        _steps: Steps<Custom>,
        finder: impl FnOnce(&mut T) -> &mut U,
    ) -> Snapshot<U, Hold<'a, M>>
    where
        NeedsClone<Custom, M>: Separates<U>,
    {
        let hold = Hold::new(here);
        let part = finder(self.write(&hold, here).0);
        let pin = || {
            hold.is_writing.store(false, Release);
            hold.pin();
            hold.share.take().expect("`pin` took it")
        };
        // SAFETY: the share is of the value that `part` lies in, and is one that a hold could keep. `Custom` is
        // trusted: unless it is set, the finder opens no cell. Nor does the loan's own, or it would only be leaked.
        unsafe { Snapshot::new::<NeedsClone<Custom, M>>(part, pin) }
    }

    /// A `&` that lasts until the hold is closed or dropped.
    #[inline]
    pub fn read<'b, M: Mode>(self, hold: &'b Hold<'a, M>, here: &impl Here<Mode = M>) -> &'b T {
        let (slot, header) = SlotRef::prepare(self.0, here, false);
        hold.take(slot, header);
        // SAFETY: the root has a share of the value.
        let header = unsafe { header.as_ref() };
        if !header.is_only() || header.is_forked() {
            // Another part may be changed meanwhile, which gives the lender a clone and may free this value.
            hold.pin();
        }
        // SAFETY: the lender is running, and has a `T` in this slot. The hold keeps that from changing, and cloning the
        // value cannot free it, since a loan whose finder may open a cell is only ever leaked.
        unsafe { &*slot.part() }
    }

    /// A `&mut` that lasts until the hold is closed or dropped.
    #[inline]
    #[expect(clippy::mut_from_ref, reason = "a hold can be taken only once")]
    pub fn write<'b, M: Mode>(self, hold: &'b Hold<'a, M>, here: &impl Running) -> (&'b mut T, Writing<'b, T>) {
        let (slot, header) = SlotRef::prepare(self.0, here, true);
        hold.take(slot, header);
        hold.is_writing.store(true, Release);
        // SAFETY: the lender is running, and has a `T` in this slot. The part is not shared, and the hold keeps others
        // from it.
        unsafe { (&mut *slot.part(), Writing { whole: slot.part(), is_writing: &hold.is_writing, brand: PhantomData }) }
    }
}

/// A share that keeps a value as it is: whoever changes the local from now on gets a clone.
///
/// # Safety
/// The value is alive, and the result is dropped before its lender's driver ends. Each `&mut` into the value that is in
/// use comes from a slot that is held or leaked. The flags say whether the result may go to another thread, and whether the
/// value may.
#[inline]
unsafe fn pinned(header: NonNull<Header>, may_be_sent: bool, is_sendable: bool) -> Share {
    if may_be_sent && !is_sendable {
        misuse();
    }
    // SAFETY: the value is alive, and may go where the share does. It is read as a whole only to be cloned, and `find`
    // refuses that while a slot is held or leaked.
    unsafe { Share::of(header) }
}

/// The guard of a reference from a loan, like a `RefCell`'s `Ref`, in frames of mode `M`. It can be used once.
///
/// It has to be closed before a shift, since a lender cannot be captured while one of its slots is held.
pub struct Hold<'a, M> {
    slot: Cell<Option<NonNull<Slot>>>,
    /// The value that the slot points into, and whether it may be shared with other threads.
    value: Cell<Option<(NonNull<Header>, bool)>>,
    is_writing: AtomicBool,
    /// Keeps the value as it is for references that outlive the slot's use.
    share: Cell<Option<Share>>,
    lent: PhantomData<fn(&'a (), M) -> &'a ()>,
}

// SAFETY: a slot's state is atomic, and `pinned` checks that the value of a share may go to another thread.
unsafe impl<M: Mode<Sends = Yes>> Send for Hold<'_, M> {}

impl<M: Mode> Hold<'_, M> {
    #[inline]
    pub fn new(_here: &impl Here<Mode = M>) -> Self {
        let (slot, value, is_writing, share) = Default::default();
        Self { slot, value, is_writing, share, lent: PhantomData }
    }

    #[inline]
    fn take(&self, slot: SlotRef<'_>, header: NonNull<Header>) {
        if self.value.get().is_some() {
            misuse();
        }
        slot.set(Use::Held);
        self.slot.set(Some(NonNull::from_ref(&*slot)));
        self.value.set(Some((header, slot.lender.ledger().is_sendable)));
    }

    /// Frees the slot, and keeps a share of the value in its place.
    #[inline]
    fn pin(&self) {
        if let (Some(_), Some((header, is_sendable))) = (self.slot.get(), self.value.get()) {
            if self.is_writing.load(Acquire) {
                misuse();
            }
            // SAFETY: the held slot keeps the value alive, and `'a` keeps this hold inside the lender's driver.
            self.share.set(Some(unsafe { pinned(header, M::Sends::SET, is_sendable) }));
            self.free_slot();
        }
    }
}

impl<M> Hold<'_, M> {
    #[inline]
    fn free_slot(&self) {
        if let Some(slot) = self.slot.take() {
            // SAFETY: a lender with a held slot can be neither captured nor dropped.
            unsafe { slot.as_ref() }.set(Use::Free);
        }
    }
}

impl<M> Drop for Hold<'_, M> {
    #[inline]
    fn drop(&mut self) {
        self.free_slot();
    }
}

/// What [`Loan::write`] gives with its `&'b mut`.
pub struct Writing<'b, T: ?Sized> {
    whole: *const T,
    is_writing: &'b AtomicBool,
    brand: PhantomData<fn(&'b mut T) -> &'b mut T>,
}

impl<'b, T: ?Sized> Writing<'b, T> {
    /// From now on the part is only read. A `&` to all of it for all of `'b` shows that.
    #[inline]
    pub fn end(self, part: &'b T) {
        if !ptr::eq(part, self.whole) {
            misuse();
        }
        self.is_writing.store(false, Release);
    }
}

/// Lets the types of other locals choose how a hold is closed: generated code writes `hold[borrowers].close()`.
///
/// With a [`NoBorrow`] that borrows the hold mutably, so `rustc` checks that its reference is dead. With a
/// [`MayBorrow`] the reference lives on, and the hold keeps a share of the value for it.
#[repr(transparent)]
pub struct Closing<'a, M, Borrowers>(Hold<'a, M>, PhantomData<Borrowers>);

impl<'a, M, Borrowers: Copy> Index<Borrowers> for Hold<'a, M> {
    type Output = Closing<'a, M, Borrowers>;

    #[inline]
    fn index(&self, _: Borrowers) -> &Self::Output {
        // SAFETY: `Closing` is transparent.
        unsafe { &*ptr::from_ref(self).cast() }
    }
}

impl<M, Borrowers: Copy> IndexMut<Borrowers> for Hold<'_, M> {
    #[inline]
    fn index_mut(&mut self, _: Borrowers) -> &mut Self::Output {
        // SAFETY: `Closing` is transparent.
        unsafe { &mut *ptr::from_mut(self).cast() }
    }
}

impl<M> Closing<'_, M, NoBorrow> {
    #[inline]
    pub fn close(&mut self) {
        self.0.free_slot();
        self.0.share.take();
    }
}

impl<M: Mode> Closing<'_, M, MayBorrow> {
    #[inline]
    pub fn close(&self) {
        self.0.pin();
    }
}
