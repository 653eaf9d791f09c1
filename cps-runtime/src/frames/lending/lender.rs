//! Lends parts of a local, as `&mut`, to calls that may be resumed more than once.
//!
//! A *lender* is a level. It has a *finder*, a closure that takes a `&mut` to some source and gives `&mut` to parts of it,
//! and it keeps a pointer to each part in a *slot*. The source is a local that the lender owns, which makes it a *root*,
//! or a slot of a lender further out. Frames hold no pointers, only the names of slots, so when a branch gets its own
//! clone of the local, running the finders again points every slot into the clone.

use super::family::Family;
use super::per_branch::{Header, PerBranch, Share};
use crate::frames::context::Brand;
use crate::frames::driver::Driver;
use crate::frames::driver::nested::{Boundary, NestedDriver};
use crate::frames::mode::{CloneIf, Flags, Mode};
use crate::frames::prompt::Prompt;
use core::cell::{Cell, OnceCell, UnsafeCell};
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::{Acquire, Release};

/// Who is using a slot's part.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub(in crate::frames) enum Use {
    Free,
    /// A `Hold`, which points to the slot and frees it when it is dropped.
    Held,
    /// A `&mut` that nothing keeps track of, until it is given back.
    Leaked,
    /// A lender that is running.
    Lent,
    /// A lender that has been captured, and none of whose own slots is leaked.
    Reserved,
}

/// The bytes that a reference covers. Pointers cannot be compared instead: one `dyn` value may have several vtables.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::frames) struct Extent(usize, usize);

impl Extent {
    #[inline]
    pub fn of<T: ?Sized>(part: &T) -> Self {
        Self(ptr::from_ref(part).addr(), size_of_val(part))
    }
}

pub(in crate::frames) struct Slot {
    /// A `*mut` to the part, which may be two words long.
    part: Cell<MaybeUninit<[*mut (); 2]>>,
    extent: Cell<Extent>,
    /// Atomic because a `Hold` can be dropped on another thread.
    state: AtomicU8,
    /// The lender that last took this slot as its source.
    borrower: Cell<Prompt>,
}

impl Slot {
    #[inline]
    fn new() -> Self {
        let (part, extent) = (Cell::new(MaybeUninit::uninit()), Cell::new(Extent(0, 0)));
        Self { part, extent, state: AtomicU8::new(Use::Free as u8), borrower: Cell::new(Prompt::NAMELESS) }
    }

    #[inline]
    pub fn is(&self, state: Use) -> bool {
        self.state.load(Acquire) == state as u8
    }

    #[inline]
    pub fn set(&self, state: Use) {
        self.state.store(state as u8, Release);
    }

    #[inline]
    pub fn covers<T: ?Sized>(&self, part: &T) -> bool {
        Extent::of(part) == self.extent.get()
    }

    /// # Safety
    /// The finder has put a `*mut T` here.
    #[inline]
    pub unsafe fn part<T: ?Sized>(&self) -> *mut T {
        // SAFETY: `Found::put` wrote it with this type.
        unsafe { self.part.as_ptr().cast::<*mut T>().read() }
    }
}

impl Drop for Slot {
    #[inline]
    fn drop(&mut self) {
        if self.is(Use::Held) {
            // Not a panic: other branches may share the `Hold`, which points here.
            crate::frames::abort("a `&mut` was in use when its owner ended");
        }
    }
}

/// Names a slot. Clones of a lender keep its number, so the name finds the slot in every branch.
#[derive(Clone, Copy)]
pub(in crate::frames) struct Address {
    pub lender: Prompt,
    pub slot: usize,
}

/// The value of the local that a lender's slots point into.
#[derive(Clone, Copy)]
pub(in crate::frames) struct Generation {
    pub header: NonNull<Header>,
    /// Tells this value from a later one at the same address.
    number: Prompt,
    /// Another branch may have a `&mut` into it, so this one needs a clone even to read.
    is_given_away: bool,
}

/// The start of every [`Lender`].
pub(in crate::frames) struct Node {
    name: Prompt,
    root: Prompt,
    slot_count: usize,
    /// `None` until the finder has run, and again from when the local is about to be cloned until it has run anew.
    generation: Cell<Option<Generation>>,
    /// The local may be shared with other threads.
    pub is_sendable: bool,
    /// A shift may take this lender to other threads, with its root or without.
    pub may_be_sent: bool,
    /// The source of a lender that is no root, while the lender is running.
    source: Cell<Option<SlotRef>>,
    /// Keeps the value alive for a part that has been lent as `&`.
    pub share: Cell<Option<Share>>,
    /// Set by the first shift that may clone this lender.
    family: OnceCell<Family>,
    /// The way back in, while `renew` is using it.
    inner: Cell<Option<NodeRef>>,
    find: unsafe fn(NodeRef),
}

impl Node {
    /// Keeps a value alive and unchanged for as long as any other clone of this lender. Says whether there is one.
    ///
    /// # Safety
    /// The value is the lender's generation. The lender is running, or is a root that still has its local.
    #[inline]
    pub unsafe fn keep_for_others(&self, header: NonNull<Header>) -> bool {
        let Some(family) = self.family.get().filter(|family| family.has_others()) else { return false };
        // SAFETY: the root has the value alive. What that borrows outlives every clone of this lender.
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
    unsafe fn give_away(&self) {
        // SAFETY: this function has the same contract, and the sources of a running lender are running.
        unsafe {
            if self.generation.get().is_some_and(|generation| self.keep_for_others(generation.header)) {
                for node in core::iter::successors(Some(self), |node| Some(node.source.get()?.0.get())) {
                    node.generation.set(node.generation.get().map(|it| Generation { is_given_away: true, ..it }));
                }
            }
        }
    }
}

/// A pointer to the lender of a running level.
#[derive(Clone, Copy)]
pub(in crate::frames) struct NodeRef(NonNull<Node>);

/// A pointer to a slot of such a lender.
#[derive(Clone, Copy)]
pub(in crate::frames) struct SlotRef(pub NodeRef, pub usize);

impl NodeRef {
    /// # Safety
    /// The lender's level keeps running while the result is used.
    #[inline]
    pub unsafe fn get<'a>(self) -> &'a Node {
        // SAFETY: a running level's boundary stays where it is.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    /// As for [`Self::get`].
    #[inline]
    pub unsafe fn slots<'a>(self) -> &'a [Slot] {
        // SAFETY: a `Lender` is `repr(C)`, and its slots follow its node, whose alignment is no less than theirs.
        unsafe { core::slice::from_raw_parts(self.0.add(1).cast().as_ptr(), self.get().slot_count) }
    }
}

/// The lenders around running code, innermost first.
///
/// # Safety
/// The driver keeps running while the result is used.
#[inline]
unsafe fn lenders(driver: Driver) -> impl Iterator<Item = NodeRef> {
    // SAFETY: the driver is running. A boundary that lends is a `Lender`, which starts with its node.
    unsafe { driver.levels() }.filter_map(|level| level.lender()).map(|lender| NodeRef(lender.cast()))
}

impl SlotRef {
    /// Panics if no lender around the running code has this slot.
    ///
    /// # Safety
    /// The driver is running.
    #[inline]
    pub unsafe fn at(address: Address, driver: Driver) -> Self {
        // SAFETY: the driver is running, and so are the levels around it.
        let found = unsafe { lenders(driver).find(|lender| lender.get().name == address.lender) };
        Self(found.unwrap_or_else(|| misuse()), address.slot)
    }

    /// # Safety
    /// The lender's level keeps running while the result is used.
    #[inline]
    pub unsafe fn get<'a>(self) -> &'a Slot {
        // SAFETY: this function has the same contract.
        unsafe { &self.0.slots()[self.1] }
    }

    /// Checks that the slot is free and up to date. With `is_exclusive`, no other branch shares its part afterwards.
    ///
    /// # Safety
    /// The driver is running inside this slot's lender.
    #[inline]
    pub unsafe fn prepare(self, driver: Driver, is_exclusive: bool) -> Generation {
        // SAFETY: the lender is running, and its root has a share of the generation that the lender records.
        unsafe {
            if !self.get().is(Use::Free) {
                misuse();
            }
            // Even a `&` needs a value of its own: through a cell, it could free what another branch's slot points to.
            let is_usable = |header| !Share::is_forked(header) && (!is_exclusive || Share::is_only(header));
            match self.0.get().generation.get() {
                Some(it) if !it.is_given_away && is_usable(it.header) => it,
                _ => {
                    renew(self.0.get().root, driver);
                    self.0.get().generation.get().expect("its finder has just run")
                }
            }
        }
    }
}

/// Gives this branch its own copy of a root's local, and runs the finders of the lenders that lead into it.
///
/// # Safety
/// The driver is running inside that root.
unsafe fn renew(root: Prompt, driver: Driver) {
    // SAFETY: the lenders are running. No slot is held or leaked, so no reference depends on the old pointers. A
    // lender's source is further out than it is, so the source is up to date when its finder runs.
    unsafe {
        let mut outermost = None;
        for lender in lenders(driver).filter(|lender| lender.get().root == root) {
            if lender.slots().iter().any(|slot| slot.is(Use::Held) || slot.is(Use::Leaked)) {
                misuse();
            }
            lender.get().inner.set(outermost.replace(lender));
            if lender.get().name == root {
                break;
            }
        }
        let inward = || core::iter::successors(outermost, |lender| lender.get().inner.get());
        // If a clone or a finder panics, the rest must not be taken for up to date.
        inward().for_each(|lender| lender.get().generation.set(None));
        inward().for_each(|lender| (lender.get().find)(lender));
    }
}

#[cold]
pub(in crate::frames) fn misuse() -> ! {
    panic!("a `&mut` that was lent across a multi-shot shift is out of reach, or in use")
}

/// Where a lender gets the `&mut` that its finder starts from.
pub trait Source: Sized {
    type Target: ?Sized;
    /// What the caller gets back afterwards.
    type Returned;
    #[doc(hidden)]
    const ACCESS: Access<Self>;
}

/// The value of a local, and its allocation.
type Root<S> = (*mut <S as Source>::Target, NonNull<Header>);

/// How to use a [`Source`]. Only this crate can make one, so only it can implement that trait.
pub struct Access<S: Source> {
    /// The slot, if the source is one.
    pub(in crate::frames) address: fn(&S) -> Option<Address>,
    /// The value, cloned first if it is shared, if the source is a local.
    pub(in crate::frames) local: fn(&mut S) -> Option<Root<S>>,
    pub(in crate::frames) give_back: fn(&mut S) -> S::Returned,
}

impl<T: CloneIf<M::Clones>, M: Mode> Source for PerBranch<T, M> {
    type Target = T;
    type Returned = Self;
    const ACCESS: Access<Self> = Access {
        address: |_| None,
        local: |this| Some((ptr::from_mut::<T>(this), Self::header(this))),
        give_back: |this| {
            // Other branches have pointers into a shared value, which a `&` to all of it could free through a cell.
            let _: &mut T = this;
            this[crate::support::borrowers::NoBorrow].hand_on()
        },
    };
}

/// Takes the parts that a finder finds, in the order of `Parts`, a list such as `(Part<A, _>, (Part<B, _>, ()))`.
pub struct Found<'r, Parts>(*const [Slot], PhantomData<*mut (&'r (), Parts)>);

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
        const { assert!(size_of::<*mut T>() <= size_of::<[*mut (); 2]>()) };
        // SAFETY: `'r` keeps this value inside the finder, during which the slots are alive and unused.
        unsafe {
            let (slot, rest) = (*self.0).split_first().unwrap_or_else(|| misuse());
            slot.extent.set(Extent::of(part));
            slot.part.as_ptr().cast::<*mut T>().write(part);
            Found(rest, PhantomData)
        }
    }
}

/// The boundary of a level that lends `COUNT` parts.
#[repr(C)]
pub struct Lender<S, Parts, F, const COUNT: usize> {
    node: Node,
    slots: [Slot; COUNT],
    source: UnsafeCell<S>,
    finder: F,
    parts: PhantomData<fn(Parts) -> Parts>,
}

// SAFETY: the slots are `&mut` to the parts. The source's bound does not cover those: a `Mutex` can give a `Cell`.
unsafe impl<S: Send, Parts: Send, F: Send, const COUNT: usize> Send for Lender<S, Parts, F, COUNT> {}
// SAFETY: other threads reach only a lender that has been captured, and only to clone it. That writes to none of its cells.
unsafe impl<S: Sync, Parts: Sync, F: Sync, const COUNT: usize> Sync for Lender<S, Parts, F, COUNT> {}

impl<S: Source, Parts, F, const COUNT: usize> Lender<S, Parts, F, COUNT>
where
    F: for<'r> Fn(&'r mut S::Target, Found<'r, Parts>) -> Found<'r, ()>,
{
    /// # Safety
    /// The driver is running, with frames of this mode on top.
    #[inline]
    pub(in crate::frames) unsafe fn new(source: S, finder: F, mode: Flags, driver: Driver) -> Self {
        let name = Prompt::fresh();
        let (root, is_sendable) = match (S::ACCESS.address)(&source) {
            None => (name, mode.sends),
            // SAFETY: the driver is running, and so is the lender that it finds.
            Some(address) => unsafe {
                let slot = SlotRef::at(address, driver);
                slot.prepare(driver, true);
                slot.get().set(Use::Reserved);
                slot.get().borrower.set(name);
                (slot.0.get().root, slot.0.get().is_sendable)
            },
        };
        let (generation, share, family, inner) = Default::default();
        let find = Self::find;
        let node = Node {
            name,
            root,
            slot_count: COUNT,
            generation,
            is_sendable,
            may_be_sent: mode.sends,
            source: Cell::new(None),
            share,
            family,
            inner,
            find,
        };
        let slots = core::array::from_fn(|_| Slot::new());
        Self { node, slots, source: UnsafeCell::new(source), finder, parts: PhantomData }
    }

    pub(in crate::frames) fn name(&self) -> Prompt {
        self.node.name
    }

    /// Points the slots into a value that no other branch shares.
    ///
    /// # Safety
    /// `lender` is a running `Self`, and no reference from any of its slots can be used again. If its source is a slot,
    /// that is up to date and its part is not shared.
    unsafe fn find(lender: NodeRef) {
        // SAFETY: the source is this lender's alone: a local that it owns, or a slot that is lent to it.
        unsafe {
            let this = lender.0.cast::<Self>().as_ref();
            let (source, generation) = match (S::ACCESS.local)(&mut *this.source.get()) {
                Some((local, header)) => {
                    (local, Some(Generation { header, number: Prompt::fresh(), is_given_away: false }))
                }
                None => {
                    let slot = this.node.source.get().expect("a running lender has its source");
                    (slot.get().part(), slot.0.get().generation.get())
                }
            };
            if !(this.finder)(&mut *source, Found(&this.slots[..], PhantomData)).0.is_empty() {
                misuse();
            }
            this.node.generation.set(generation);
        }
    }

    /// Runs the finder for the first time.
    ///
    /// # Safety
    /// The driver has just been made for a new `Self`.
    #[inline]
    pub(in crate::frames) unsafe fn start(driver: Driver) {
        // SAFETY: no slot has been used yet, and `new` prepared the source.
        unsafe { Self::find(lenders(driver).next().expect("the driver is a lender's")) }
    }
}

impl<S, Parts, F, const COUNT: usize> Lender<S, Parts, F, COUNT> {
    #[inline]
    fn is_leaked(&self) -> bool {
        self.slots.iter().any(|slot| slot.is(Use::Leaked))
    }
}

impl<S: Clone, Parts, F: Clone, const COUNT: usize> Clone for Lender<S, Parts, F, COUNT> {
    #[inline]
    fn clone(&self) -> Self {
        let node = &self.node;
        // SAFETY: only a captured lender is cloned, and nothing changes that. Its share has the value alive and shared.
        let (source, share) =
            unsafe { ((*self.source.get()).clone(), (*node.share.as_ptr()).as_ref().map(|it| Share::of(it.header()))) };
        let copy = |slot: &Slot| Slot {
            part: slot.part.clone(),
            extent: slot.extent.clone(),
            state: AtomicU8::new(slot.state.load(Acquire)),
            borrower: slot.borrower.clone(),
        };
        Self {
            node: Node {
                generation: node.generation.clone(),
                source: Cell::new(None),
                share: Cell::new(share),
                family: node.family.clone(),
                inner: Cell::new(None),
                ..*node
            },
            slots: self.slots.each_ref().map(copy),
            source: UnsafeCell::new(source),
            finder: self.finder.clone(),
            parts: PhantomData,
        }
    }
}

impl<S, Parts, F, const COUNT: usize> Drop for Lender<S, Parts, F, COUNT> {
    #[inline]
    fn drop(&mut self) {
        // Any other lender has been captured, and its source stays leaked.
        if self.is_leaked() && (self.node.root == self.node.name || self.node.source.get().is_some()) {
            // SAFETY: a lender that has its source is running, and a root that has lost its local has no generation.
            unsafe { self.node.give_away() };
        }
    }
}

impl Drop for Node {
    #[inline]
    fn drop(&mut self) {
        if let Some(source) = self.source.get() {
            // SAFETY: only a running lender has its source, whose level is further out and so is running too.
            unsafe { source.get() }.set(Use::Free);
        }
    }
}

impl<S: Source, Parts, F, const COUNT: usize> Boundary for Lender<S, Parts, F, COUNT> {
    type Output<T> = (S::Returned, T);
    const LENDS: bool = true;

    #[inline]
    unsafe fn attach(&mut self, outer: Driver) {
        let Some(address) = (S::ACCESS.address)(self.source.get_mut()) else { return };
        // SAFETY: `outer` is running, and so is the lender that it finds.
        unsafe {
            let source = SlotRef::at(address, outer);
            let [ours, theirs] = [&self.node, source.0.get()].map(|node| node.generation.get().map(|it| it.number));
            let is_waiting = source.get().is(if self.is_leaked() { Use::Leaked } else { Use::Reserved });
            if !is_waiting || source.get().borrower.get() != self.node.name || ours.is_some() && ours != theirs {
                misuse();
            }
            source.get().set(Use::Lent);
            self.node.source.set(Some(source));
        }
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
            self.node.family.get_or_init(|| Family::new(self.node.may_be_sent));
        }
        if let Some(source) = self.node.source.take() {
            // SAFETY: the source's level is further out, so it is still running.
            unsafe { source.get() }.set(if is_leaked { Use::Leaked } else { Use::Reserved });
        }
    }

    #[inline]
    fn watch<T>(level: &NestedDriver, body: impl FnOnce() -> Option<T>) -> Option<Self::Output<T>> {
        let value = body()?;
        // SAFETY: this is the level's own boundary. Its body has ended, so nothing uses the source.
        unsafe {
            let this = level.lender()?.cast::<Self>().as_ref();
            let source = &mut *this.source.get();
            if this.node.root == this.node.name {
                if this.is_leaked() {
                    this.node.give_away();
                }
                if this.node.generation.take().is_some_and(|generation| generation.is_given_away) {
                    // The caller gets a clone.
                    (S::ACCESS.local)(source);
                }
            }
            Some(((S::ACCESS.give_back)(source), value))
        }
    }
}
