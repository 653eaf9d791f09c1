//! A local that code after a multi-shot shift may change or move. Branches share it until one of them does.

use crate::frames::context::Here;
use crate::frames::mode::{CloneIf, Flag, Mode, SendIf, Yes};
use crate::frames::stack::Count;
use crate::frames::stack::pool::{self, FIRST_CHUNK, GROWTH};
use crate::support::borrowers::{MayBorrow, NoBorrow, TypeOf};
use alloc::boxed::Box;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ops::{Deref, DerefMut, Index, IndexMut};
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

/// The part of an [`Allocation`] that does not depend on the type of the value.
pub(in crate::frames) struct Header {
    owners: Count,
    /// A second `PerBranch` has had the value. Its `&` may have spoilt pointers that came from an earlier `&mut`.
    is_forked: AtomicBool,
    destroy: unsafe fn(NonNull<Header>),
}

#[repr(C)]
struct Allocation<T> {
    header: Header,
    value: T,
}

impl<T> Allocation<T> {
    /// The size of the pool's chunks that can hold this, if any can.
    const POOLED: Option<usize> = match size_of::<Self>() {
        _ if align_of::<Self>() > pool::ALIGN => None,
        size if size <= FIRST_CHUNK => Some(FIRST_CHUNK),
        size if size <= FIRST_CHUNK * GROWTH => Some(FIRST_CHUNK * GROWTH),
        _ => None,
    };

    #[inline]
    fn share(value: T, is_threaded: bool) -> Share {
        let memory: *mut Self = match Self::POOLED {
            Some(size) => pool::allocate(size).cast(),
            None => Box::into_raw(Box::<Self>::new_uninit()).cast(),
        };
        let header =
            Header { owners: Count::new(is_threaded), is_forked: AtomicBool::new(false), destroy: Self::destroy };
        // SAFETY: either kind of memory is large enough and aligned for `Self`, and is not null.
        unsafe {
            memory.write(Self { header, value });
            Share(NonNull::new_unchecked(memory.cast()))
        }
    }

    /// # Safety
    /// `this` came from [`Self::share`] for the same `T`, and the caller gives up its only share.
    #[inline]
    unsafe fn into_value(this: NonNull<Header>) -> T {
        let memory = this.cast::<Self>().as_ptr();
        // SAFETY: nobody else can reach the value, and the memory goes back to where `share` got it.
        unsafe {
            let value = (&raw const (*memory).value).read();
            match Self::POOLED {
                Some(size) => pool::free(memory.cast(), size),
                None => drop(Box::from_raw(memory.cast::<MaybeUninit<Self>>())),
            }
            value
        }
    }

    /// # Safety
    /// As for [`Self::into_value`].
    unsafe fn destroy(this: NonNull<Header>) {
        // SAFETY: this function has the same contract.
        drop(unsafe { Self::into_value(this) });
    }
}

/// One owner's share of an [`Allocation`] of any type. While there are several, nobody changes the value.
pub(in crate::frames) struct Share(NonNull<Header>);

impl Share {
    #[inline]
    pub fn new<T: 'static>(value: T, is_threaded: bool) -> Self {
        Allocation::share(value, is_threaded)
    }

    /// # Safety
    /// The value is a `T`, and nothing has a `&mut` to it.
    #[inline]
    pub unsafe fn get<T>(&self) -> &T {
        // SAFETY: this share keeps the allocation alive.
        unsafe { &(*self.0.cast::<Allocation<T>>().as_ptr()).value }
    }

    /// Adds an owner.
    ///
    /// # Safety
    /// The allocation is alive, and no `&mut` to its value can be used again. The new share is dropped while all that the
    /// value borrows is alive, and goes to another thread only if the value may.
    #[inline]
    pub unsafe fn of(header: NonNull<Header>) -> Self {
        // SAFETY: the allocation is alive.
        unsafe { header.as_ref() }.owners.increment();
        Self(header)
    }

    /// # Safety
    /// The allocation is alive.
    #[inline]
    pub unsafe fn is_only(header: NonNull<Header>) -> bool {
        // SAFETY: the allocation is alive.
        unsafe { header.as_ref() }.owners.is_unique()
    }

    /// Whether the local has been cloned since it was last borrowed mutably.
    ///
    /// # Safety
    /// The allocation is alive.
    #[inline]
    pub unsafe fn is_forked(header: NonNull<Header>) -> bool {
        // SAFETY: the allocation is alive.
        unsafe { header.as_ref() }.is_forked.load(Relaxed)
    }

    /// Makes the next use through a loan take a clone.
    #[inline]
    pub fn mark_forked(&self) {
        // SAFETY: this share keeps the allocation alive.
        unsafe { self.0.as_ref() }.is_forked.store(true, Relaxed);
    }

    #[inline]
    pub fn header(&self) -> NonNull<Header> {
        self.0
    }
}

impl Drop for Share {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this share keeps the allocation alive, and only the last owner destroys it.
        unsafe {
            if self.0.as_ref().owners.decrement() {
                (self.0.as_ref().destroy)(self.0);
            }
        }
    }
}

/// A local of type `T` in frames of mode `M`. Cloning it is cheap: the value is cloned when a branch first changes it.
///
/// It is empty before the local is initialised, and after the local has been moved.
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
        Self::holding(value)
    }

    #[inline]
    pub fn empty(_here: &impl Here<Mode = M>) -> Self {
        Self { share: None, owns: PhantomData }
    }

    #[inline]
    fn holding(value: T) -> Self {
        Self { share: Some(Allocation::share(value, M::Sends::SET)), owns: PhantomData }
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
        *this = Self::holding(value);
    }

    /// `drop(local)`, which clones nothing.
    #[inline]
    pub fn release(this: &mut Self) {
        this.share = None;
    }

    #[inline]
    pub(in crate::frames) fn header(this: &Self) -> NonNull<Header> {
        this.share.as_ref().expect("a local was used after a move, or before it was initialised").0
    }

    #[inline]
    fn value(this: &Self) -> *mut T {
        // SAFETY: the share keeps the allocation alive.
        unsafe { &raw mut (*Self::header(this).cast::<Allocation<T>>().as_ptr()).value }
    }

    #[inline]
    fn is_shared(this: &Self) -> bool {
        // SAFETY: the share keeps the allocation alive.
        !unsafe { Share::is_only(Self::header(this)) }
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
        let share = ManuallyDrop::new(this.share.take().expect("`is_shared` found it"));
        // SAFETY: it is the only share, and is not dropped.
        unsafe { Allocation::into_value(share.0) }
    }

    /// A plain `&mut`, through which `rustc` can tell one field from another. [`Opened`] hands the local on afterwards.
    #[inline]
    pub fn open(this: &mut Self) -> (&mut T, Opened<'_, T, M>) {
        let value = ptr::from_mut::<T>(this);
        // SAFETY: the value is on the heap and has one share, which `Opened` leaves alone until it gets this back.
        (unsafe { &mut *value }, Opened(this, PhantomData))
    }
}

impl<T: CloneIf<M::Clones>, M: Mode> PerBranch<T, M> {
    /// The part that `finder` finds in a clone. Nothing else can reach that, so nothing can free the part through a cell.
    #[inline]
    pub fn snapshot<U: ?Sized>(this: &Self, finder: impl FnOnce(&mut T) -> &mut U) -> Snapshot<U, Self> {
        assert!(M::Clones::SET, "a one-shot local is never shared");
        let mut copy = Self::holding(T::clone_if(this));
        let part = NonNull::from_mut(finder(&mut copy));
        // SAFETY: the finder's `&mut` is not used again. The result has a `T` in its type, as this local has.
        unsafe { Snapshot::new(part, Share::of(Self::header(&copy))) }
    }
}

/// A part of a local that was found through a `&mut`, and that stays as it is for as long as this lives.
///
/// `Owner` stands for the rest of the local: the borrow checker keeps that alive, and it decides what is `Send`.
pub struct Snapshot<U: ?Sized, Owner> {
    part: NonNull<U>,
    _share: Share,
    owner: PhantomData<Owner>,
}

// SAFETY: it is a `&U`, and a share that may go where its owner may.
unsafe impl<U: Sync + ?Sized, Owner: Send> Send for Snapshot<U, Owner> {}
// SAFETY: a shared reference to it gives only a `&U`.
unsafe impl<U: Sync + ?Sized, Owner> Sync for Snapshot<U, Owner> {}

impl<U: ?Sized, Owner> Snapshot<U, Owner> {
    /// # Safety
    /// `part` can be read for as long as the shared value is alive and unchanged. An `Owner` can outlive, and go to
    /// other threads, only as the share may.
    #[inline]
    pub(in crate::frames) unsafe fn new(part: NonNull<U>, share: Share) -> Self {
        Self { part, _share: share, owner: PhantomData }
    }
}

impl<U: ?Sized, Owner> Deref for Snapshot<U, Owner> {
    type Target = U;

    #[inline]
    fn deref(&self) -> &U {
        // SAFETY: the share keeps the value alive and unchanged.
        unsafe { self.part.as_ref() }
    }
}

impl<T, M: Mode> Clone for PerBranch<T, M> {
    #[inline]
    fn clone(&self) -> Self {
        assert!(M::Clones::SET, "a one-shot local is never shared");
        // SAFETY: `self` is borrowed, so no `&mut` to the value is in use. The clone has the same type as `self`.
        let share = self.share.as_ref().map(|share| unsafe { Share::of(share.0) });
        share.iter().for_each(Share::mark_forked);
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
            *self = Self::holding(T::clone_if(self));
        }
        // SAFETY: `self` is the only share. It may have been made for a subtype of `T`, whose destructor would be wrong
        // for what is written now.
        unsafe {
            let header = Self::header(self).as_mut();
            (header.destroy, *header.is_forked.get_mut()) = (Allocation::<T>::destroy, false);
            &mut *Self::value(self)
        }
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

/// `local[borrowers].hand_on()` borrows the local mutably only if `borrowers` is a [`NoBorrow`].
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
