//! A [lender](super::lender)'s records: its name, and which copy of the local its slots point into. A loan goes through
//! them to find its slot and bring it up to date.

use super::family::Family;
use super::misuse;
use super::proxy::lost_changes;
use super::share::{Header, Share};
use super::slot::{Slot, Use};
use crate::frames::context::Running;
use crate::frames::driver::Driver;
use crate::frames::driver::nesting::Nesting;
use crate::frames::prompt::Prompt;
use core::cell::{Cell, OnceCell};
use core::iter::successors;
use core::marker::PhantomData;
use core::ops::Deref;
use core::ptr::NonNull;

/// Names a slot. Clones of a lender keep its name, so this finds the slot in every branch.
#[derive(Clone, Copy)]
pub struct Address {
    pub lender: Prompt,
    pub slot: usize,
}

/// Which copy of the root's local a lender's slots point into.
#[derive(Clone, Copy)]
pub struct Generation {
    pub header: NonNull<Header>,
    /// Tells this copy from a later one at the same address.
    pub number: Prompt,
    /// Another branch may have a `&mut` into it, so this one needs a clone even to read.
    pub is_given_away: bool,
}

/// The start of every lender. Its slots follow.
pub struct Ledger {
    pub name: Prompt,
    /// The name of the lender that owns the local.
    pub root: Prompt,
    pub slot_count: usize,
    /// `None` until the finder has run, and again from when the local is about to be cloned until it has run anew.
    pub generation: Cell<Option<Generation>>,
    /// The local may be shared with other threads.
    pub is_sendable: bool,
    /// A shift may take this lender to other threads, with its root or without.
    pub may_be_sent: bool,
    /// The source of a lender that is no root, while the lender is running.
    pub source: Cell<Option<SlotRef<'static>>>,
    /// Keeps the local's value alive for a part that has been lent as `&`.
    pub share: Cell<Option<Share>>,
    /// Set by the first shift that may clone this lender.
    pub family: OnceCell<Family>,
    /// How many [proxies](super::proxy) have taken parts out of what this lender lends, and have not put them back.
    pub proxies: Cell<u32>,
    /// The way back in, while `renew` is using it.
    pub inner: Cell<Option<LenderRef<'static>>>,
    /// `Lender::find`, for this lender's types.
    ///
    /// # Safety
    /// As for `Lender::find`, where the lender is the one that starts with this ledger.
    pub find: unsafe fn(LenderRef<'_>),
}

impl Ledger {
    #[inline]
    pub fn is_root(&self) -> bool {
        self.root == self.name
    }

    /// Panics because one of this lender's slots is not free.
    #[cold]
    fn refuse(&self) -> ! {
        if self.proxies.get() > 0 { lost_changes() } else { misuse() }
    }

    /// This ledger, its source's, and so on to the root's, if the lender is running.
    pub fn outward(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |ledger| Some(ledger.source.get()?.lender.ledger()))
    }

    /// Keeps a value alive and unchanged for as long as any other clone of this lender. Says whether there is one.
    ///
    /// # Safety
    /// The value is the lender's generation. The lender is running, or is a root that still has its local.
    #[inline]
    pub unsafe fn keep_for_others(&self, header: NonNull<Header>) -> bool {
        let Some(family) = self.family.get().filter(|family| family.has_others()) else { return false };
        // SAFETY: the root has a share of the value, and the family only keeps its own. What the value borrows outlives
        // every clone of this lender, and the share goes to the family only if the value may go where those do.
        unsafe {
            let share = Share::of(header);
            if self.may_be_sent && !self.is_sendable {
                // The last clone may be on a thread that must not drop it.
                core::mem::forget(share);
            } else {
                family.keep(share);
            }
        }
        true
    }

    /// Leaves the value to whoever has a leaked part of it, if that can be another branch.
    ///
    /// # Safety
    /// The lender is running, or is a root that still has its local.
    pub unsafe fn give_away(&self) {
        // SAFETY: `keep_for_others` asks the same, and gets this lender's generation.
        if self.generation.get().is_some_and(|generation| unsafe { self.keep_for_others(generation.header) }) {
            for ledger in self.outward() {
                ledger.generation.set(ledger.generation.get().map(|it| Generation { is_given_away: true, ..it }));
            }
        }
    }
}

impl Drop for Ledger {
    #[inline]
    fn drop(&mut self) {
        // A source that lacks a proxy's changes stays lent, so that its next use is a panic.
        if let Some(source) = self.source.get().filter(|_| self.proxies.get() == 0) {
            source.set(Use::Free);
        }
    }
}

/// A lender whose nested driver keeps running for `'d`, so that it stays where it is, and so do those around it.
///
/// It is not a plain `&Ledger` because it has to reach the rest of the lender too.
#[derive(Clone, Copy, PartialEq)]
pub struct LenderRef<'d>(NonNull<Ledger>, PhantomData<&'d ()>);

impl<'d> LenderRef<'d> {
    #[inline]
    pub fn of(nesting: &'d Nesting<'d>) -> Option<Self> {
        nesting.lender().map(|lender| Self(lender.cast(), PhantomData))
    }

    /// The lenders around the code that runs `driver`, innermost first.
    #[inline]
    pub fn around(driver: Driver<'d>) -> impl Iterator<Item = Self> {
        let mut next = driver.nesting().ok();
        core::iter::from_fn(move || {
            loop {
                let nesting = next?;
                next = nesting.next();
                if let Some(lender) = Self::of(nesting) {
                    return Some(lender);
                }
            }
        })
    }

    /// The whole lender, if it is an `L`.
    #[inline]
    pub fn cast<L>(self) -> NonNull<L> {
        self.0.cast()
    }

    #[inline]
    pub fn ledger(self) -> &'d Ledger {
        // SAFETY: a boundary that lends starts with a `Lender`, which starts with its ledger.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn slots(self) -> &'d [Slot] {
        // SAFETY: a `Lender` is `repr(C)`, and its slots follow its ledger, whose alignment is no less than theirs.
        unsafe { core::slice::from_raw_parts(self.0.add(1).cast().as_ptr(), self.ledger().slot_count) }
    }
}

/// A slot of a running lender.
#[derive(Clone, Copy)]
pub struct SlotRef<'d> {
    pub lender: LenderRef<'d>,
    slot: NonNull<Slot>,
}

impl Deref for SlotRef<'_> {
    type Target = Slot;

    #[inline]
    fn deref(&self) -> &Slot {
        // SAFETY: the slot is part of the lender.
        unsafe { self.slot.as_ref() }
    }
}

impl<'d> SlotRef<'d> {
    /// Panics if no lender around `driver` has this slot.
    #[inline]
    pub fn at(address: Address, driver: Driver<'d>) -> Self {
        let mut nesting = driver.nesting().ok();
        loop {
            let Some(current) = nesting else { misuse() };
            if let Some(lender) = LenderRef::of(current).filter(|lender| lender.ledger().name == address.lender) {
                let slot = lender.slots().get(address.slot).unwrap_or_else(|| misuse());
                return Self { lender, slot: NonNull::from_ref(slot) };
            }
            nesting = current.next();
        }
    }

    /// Finds a slot, checks that it is free, and brings it up to date. Returns it with the copy of the local that it
    /// points into. With `is_exclusive`, nothing else has a share of that.
    #[inline]
    pub fn prepare(address: Address, here: &'d impl Running, is_exclusive: bool) -> (Self, NonNull<Header>) {
        let driver = here.driver();
        let this = Self::at(address, driver);
        if !this.is(Use::Free) {
            this.lender.ledger().refuse();
        }
        let generation = &this.lender.ledger().generation;
        let is_usable = |it: &Generation| {
            // SAFETY: the root has a share of the generation that a running lender records.
            let header = unsafe { it.header.as_ref() };
            // Even a `&` needs a value of its own: through a cell, it could free what another branch's slot points to.
            !it.is_given_away && !header.is_forked() && (!is_exclusive || header.is_only())
        };
        if !generation.get().is_some_and(|it| is_usable(&it)) {
            // SAFETY: `here` shows that the calling code runs the driver, and the lender was found around it.
            unsafe { renew(this.lender, driver) };
        }
        (this, generation.get().unwrap_or_else(|| misuse()).header)
    }

    /// This reference with a lifetime of the caller's choice.
    ///
    /// # Safety
    /// The result is not used once the lender's driver has stopped running.
    #[inline]
    pub unsafe fn unbounded<'any>(self) -> SlotRef<'any> {
        SlotRef { lender: LenderRef(self.lender.0, PhantomData), slot: self.slot }
    }
}

/// Gives this branch its own copy of the local that `lender` leads into, and runs the finders of all that lead into it.
///
/// # Safety
/// The calling code runs `driver`, which is inside `lender`.
#[inline]
unsafe fn renew(lender: LenderRef<'_>, driver: Driver<'_>) {
    let ledger = lender.ledger();
    // SAFETY: `find` gets a root that no other lender lies inside.
    unsafe {
        if ledger.is_root() && driver.nesting().ok().and_then(LenderRef::of) == Some(lender) {
            (ledger.find)(lender);
        } else {
            renew_all(ledger.root, driver);
        }
    }
}

/// As [`renew`], for any number of lenders.
///
/// # Safety
/// The calling code runs `driver`, which is inside the lender named `root`.
unsafe fn renew_all(root: Prompt, driver: Driver<'_>) {
    let mut outermost = None;
    for lender in LenderRef::around(driver).filter(|lender| lender.ledger().root == root) {
        if lender.slots().iter().any(Slot::is_referred_to) {
            misuse();
        }
        lender.ledger().inner.set(outermost.replace(LenderRef(lender.0, PhantomData)));
        if lender.ledger().is_root() {
            break;
        }
    }
    let inward = || successors(outermost, |lender| lender.ledger().inner.get());
    // If a clone or a finder panics, the rest must not be taken for up to date.
    inward().for_each(|lender| lender.ledger().generation.set(None));
    // SAFETY: no reference depends on the old pointers. A lender's source is further out than it is, so the source is
    // up to date when its finder runs.
    inward().for_each(|lender| unsafe { (lender.ledger().find)(lender) });
}
