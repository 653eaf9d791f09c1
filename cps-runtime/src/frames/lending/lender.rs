//! A lender: the boundary of a nested driver that owns a source, and lends parts of it to the code inside.

use super::family::Family;
use super::ledger::{Address, Generation, Ledger, LenderRef, SlotRef};
use super::misuse;
use super::per_branch::PerBranch;
use super::proxy::lost_changes;
use super::share::{Header, Share};
use super::slot::{Slot, Use};
use crate::frames::context::{Brand, Here};
use crate::frames::driver::Driver;
use crate::frames::driver::nested::Boundary;
use crate::frames::driver::nesting::{Nesting, Role};
use crate::frames::mode::{CloneIf, Flag, Flags, Mode};
use crate::frames::prompt::Prompt;
use core::cell::{Cell, UnsafeCell};
use core::marker::PhantomData;
use core::mem::forget;
use core::ptr::{self, NonNull};

/// Where a lender gets the `&mut` that its finder starts from: a local, or a loan from a lender further out.
///
/// The lender trusts this trait, so it is sealed: the crate does not export it.
pub trait Source: Sized {
    type Target: ?Sized;
    /// What the caller gets back afterwards.
    type Returned;

    /// The slot, if the source is one.
    #[inline]
    fn address(&self) -> Option<Address> {
        None
    }

    /// The value and its allocation, if the source is a local. It is cloned first if it is shared.
    #[inline]
    fn local(&mut self) -> Option<(*mut Self::Target, NonNull<Header>)> {
        None
    }

    fn give_back(&mut self) -> Self::Returned;
}

impl<T: CloneIf<M::Clones>, M: Mode> Source for PerBranch<T, M> {
    type Target = T;
    type Returned = Self;

    #[inline]
    fn local(&mut self) -> Option<(*mut T, NonNull<Header>)> {
        Some((ptr::from_mut::<T>(self), Self::header(self)))
    }

    #[inline]
    fn give_back(&mut self) -> Self {
        // Other branches have pointers into a shared value, which a `&` to all of it could free through a cell.
        let _: &mut T = self;
        self[crate::support::borrowers::NoBorrow].hand_on()
    }
}

/// Takes the parts that a finder finds, in the order of `Parts`, a list such as `(Part<A, _>, (Part<B, _>, ()))`.
pub struct Found<'r, Parts>(&'r [Slot], PhantomData<*mut &'r Parts>);

/// A part of type `T`, which the callee takes as `Want` says. See `support::arguments`.
pub struct Part<T: ?Sized, Want>(Brand<(*const T, Want)>, PhantomData<T>);

impl<T: ?Sized, Want> Part<T, Want> {
    pub const NEW: Self = Self(PhantomData, PhantomData);
}

impl<T: ?Sized, Want> Clone for Part<T, Want> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized, Want> Copy for Part<T, Want> {}

impl<'r, T: ?Sized, Want, Rest> Found<'r, (Part<T, Want>, Rest)> {
    #[inline]
    pub fn put(self, part: &'r mut T) -> Found<'r, Rest> {
        let (slot, rest) = self.0.split_first().unwrap_or_else(|| misuse());
        slot.put(part);
        Found(rest, PhantomData)
    }
}

/// Lends `COUNT` parts, of the types in `Parts`, which the finder `F` finds in the source `S`.
#[repr(C)]
pub struct Lender<S, Parts, F, const COUNT: usize> {
    ledger: Ledger,
    slots: [Slot; COUNT],
    source: UnsafeCell<S>,
    finder: F,
    parts: PhantomData<fn(Parts) -> Parts>,
}

// SAFETY: the slots are `&mut` to the parts. The source's bound does not cover those: a `Mutex` can give a `Cell`.
unsafe impl<S: Send, Parts: Send, F: Send, const COUNT: usize> Send for Lender<S, Parts, F, COUNT> {}
// SAFETY: other threads reach only a lender that has been captured, and only to clone it. That writes to none of its
// cells.
unsafe impl<S: Sync, Parts: Sync, F: Sync, const COUNT: usize> Sync for Lender<S, Parts, F, COUNT> {}

impl<S: Source, Parts, F, const COUNT: usize> Lender<S, Parts, F, COUNT>
where
    F: for<'r> Fn(&'r mut S::Target, Found<'r, Parts>) -> Found<'r, ()>,
{
    /// A lender for a call that `here` is about to make. A source that is a slot is reserved for it.
    #[inline]
    pub(in crate::frames) fn new<M: Mode>(source: S, finder: F, here: &impl Here<Mode = M>) -> Self {
        let name = Prompt::fresh();
        let (root, is_sendable) = S::address(&source).map_or((name, M::Sends::SET), |address| {
            let (slot, _) = SlotRef::prepare(address, here, true);
            slot.set(Use::Reserved);
            slot.borrower.set(name);
            (slot.lender.ledger().root, slot.lender.ledger().is_sendable)
        });
        let (generation, share, family, proxies, inner) = Default::default();
        let ledger = Ledger {
            name,
            root,
            slot_count: COUNT,
            generation,
            is_sendable,
            may_be_sent: M::Sends::SET,
            source: Cell::new(None),
            share,
            family,
            proxies,
            inner,
            find: Self::find,
        };
        let slots = core::array::from_fn(|_| Slot::new());
        Self { ledger, slots, source: UnsafeCell::new(source), finder, parts: PhantomData }
    }

    /// Runs the finder for the first time, and returns the lender's name.
    ///
    /// # Safety
    /// The caller runs `driver`, which has just been made for a new boundary that starts with a `Self`.
    #[inline]
    pub(in crate::frames) unsafe fn start(driver: Driver<'_>) -> Prompt {
        let lender = LenderRef::around(driver).next().expect("the driver is a lender's");
        // SAFETY: it starts with the `Self`. No slot has been used yet, and `new` prepared the source.
        unsafe { Self::find(lender) };
        lender.ledger().name
    }

    /// Points the slots into a value that no other branch shares. Panics if a reference from one of them may be in use.
    ///
    /// # Safety
    /// `lender` is a `Self`, and no lender further in is using the old pointers. If its source is a slot, that is up to
    /// date and its part is not shared.
    unsafe fn find(lender: LenderRef<'_>) {
        // SAFETY: the source is this lender's alone: a local that it owns, or a slot that is lent to it.
        unsafe {
            let this = lender.cast::<Self>().as_ref();
            if this.slots.iter().any(Slot::is_referred_to) {
                misuse();
            }
            // If a clone or the finder panics, the slots must not be taken for up to date.
            this.ledger.generation.set(None);
            let (source, generation) = match S::local(&mut *this.source.get()) {
                Some((local, header)) => {
                    (local, Some(Generation { header, number: Prompt::fresh(), is_given_away: false }))
                }
                None => {
                    let slot = this.ledger.source.get().expect("a running lender has its source");
                    (slot.part(), slot.lender.ledger().generation.get())
                }
            };
            if !(this.finder)(&mut *source, Found(&this.slots, PhantomData)).0.is_empty() {
                misuse();
            }
            this.ledger.generation.set(generation);
        }
    }
}

impl<S, Parts, F, const COUNT: usize> Lender<S, Parts, F, COUNT> {
    #[inline]
    fn is_leaked(&self) -> bool {
        self.slots.iter().any(Slot::is_leaked)
    }
}

impl<S: Source, Parts, F, const COUNT: usize> Lender<S, Parts, F, COUNT> {
    /// Whether the last renewal came to its end, and every proxy has put its parts back.
    pub(super) fn is_whole(&self) -> bool {
        self.ledger.generation.get().is_some() && self.ledger.proxies.get() == 0
    }

    /// Gives the source back. Panics if it lacks changes that a proxy could not put back.
    ///
    /// # Safety
    /// The lender is a root, or has been attached and not detached. It is the boundary of a driver whose body has ended,
    /// so nothing uses the source. This is called at most once.
    #[inline(always)]
    pub(super) unsafe fn end(&self) -> S::Returned {
        if self.ledger.proxies.get() > 0 {
            lost_changes();
        }
        // SAFETY: nothing else uses the source.
        let source = unsafe { &mut *self.source.get() };
        if self.ledger.is_root() {
            if self.is_leaked() {
                // SAFETY: it is a root, and still has its local.
                unsafe { self.ledger.give_away() };
            }
            if self.ledger.generation.take().is_some_and(|generation| generation.is_given_away) {
                // The caller gets a clone.
                S::local(source);
            }
        }
        S::give_back(source)
    }
}

impl<S: Clone, Parts, F: Clone, const COUNT: usize> Clone for Lender<S, Parts, F, COUNT> {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: only a captured lender is cloned, and nothing changes that, so it can be read from any thread.
        let (source, finder) = (unsafe { &*self.source.get() }.clone(), self.finder.clone());
        // SAFETY: the same. It has no `Hold` and no source, so all that a copy of its bytes needs is a share of its own
        // of what the ledger keeps alive.
        let (ledger, slots) = unsafe {
            forget((*self.ledger.share.as_ptr()).as_ref().map(|it| Share::of(it.header())));
            forget(self.ledger.family.clone());
            (ptr::read(&self.ledger), ptr::read(&self.slots))
        };
        Self { ledger, slots, source: UnsafeCell::new(source), finder, parts: PhantomData }
    }
}

impl<S, Parts, F, const COUNT: usize> Drop for Lender<S, Parts, F, COUNT> {
    #[inline]
    fn drop(&mut self) {
        // Any other lender has been captured, and its source stays leaked.
        if self.is_leaked() && (self.ledger.is_root() || self.ledger.source.get().is_some()) {
            // SAFETY: a lender that has its source is running, and a root that has lost its local has no generation.
            unsafe { self.ledger.give_away() };
        }
    }
}

impl<S: Source, Parts, F, const COUNT: usize> Boundary for Lender<S, Parts, F, COUNT> {
    type Output<T> = (S::Returned, T);
    const ROLE: Role = Role::Lends;

    /// Takes the source's slot, if it is still as this lender left it. In the same generation the slots are still valid:
    /// after a capture that clones, any use of the value starts a new one.
    #[inline]
    unsafe fn attach(&mut self, outer: Driver<'_>) {
        let Some(address) = S::address(self.source.get_mut()) else { return };
        let source = SlotRef::at(address, outer);
        let [ours, theirs] = [&self.ledger, source.lender.ledger()].map(|it| it.generation.get().map(|it| it.number));
        let is_waiting = source.is(if self.is_leaked() { Use::Leaked } else { Use::Reserved });
        if !is_waiting || source.borrower.get() != self.ledger.name || ours.is_some() && ours != theirs {
            misuse();
        }
        source.set(Use::Lent);
        // SAFETY: `outer`, and so the source, stays alive until `detach` takes this back or the ledger is dropped.
        self.ledger.source.set(Some(unsafe { source.unbounded() }));
    }

    #[inline]
    fn detach(&self, capture: Flags) {
        if self.slots.iter().any(|slot| slot.is(Use::Held)) {
            // Not a panic: the `Hold` points to this lender, which is about to move.
            crate::frames::abort("a `&mut` was in use when a shift captured its owner");
        }
        let is_leaked = self.is_leaked();
        if is_leaked && capture.clones {
            misuse();
        }
        if capture.clones {
            self.ledger.family.get_or_init(|| Family::new(self.ledger.may_be_sent));
        }
        if let Some(source) = self.ledger.source.take() {
            source.set(if is_leaked { Use::Leaked } else { Use::Reserved });
            // The root may stay behind, while copies of this lender keep their pointers into its value.
            if let Some(generation) = self.ledger.generation.get().filter(|_| capture.clones) {
                // SAFETY: a lender that had its source was running, so the root has a share of its generation.
                unsafe { generation.header.as_ref() }.mark_forked();
            }
        }
    }

    /// Gives the local back with the body's value.
    #[inline(always)]
    fn watch<T>(nesting: &Nesting<'_>, body: impl FnOnce() -> Option<T>) -> Option<Self::Output<T>> {
        let value = body()?;
        // SAFETY: this is the nesting's own boundary, which is running, and its body has ended.
        Some((unsafe { nesting.lender()?.cast::<Self>().as_ref().end() }, value))
    }
}
