//! A counted pointer to a value of any type: an `Rc` or an `Arc`, whichever the mode needs, with the type erased.

use crate::frames::stack::{Count, pool};
use alloc::boxed::Box;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::NonNull;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

/// The part of an [`Allocation`] that does not depend on the type of the value.
pub struct Header {
    owners: Count,
    /// A second `PerBranch` has had the value. Its `&` may have spoilt pointers that came from an earlier `&mut`.
    is_forked: AtomicBool,
    destroy: unsafe fn(NonNull<Header>),
}

impl Header {
    #[inline]
    pub fn is_only(&self) -> bool {
        self.owners.is_unique()
    }

    /// Whether the local has been cloned since it was last borrowed mutably.
    #[inline]
    pub fn is_forked(&self) -> bool {
        self.is_forked.load(Relaxed)
    }

    /// Makes the next use through a loan take a clone.
    #[inline]
    pub fn mark_forked(&self) {
        self.is_forked.store(true, Relaxed);
    }
}

#[repr(C)]
struct Allocation<T> {
    header: Header,
    value: T,
}

impl<T> Allocation<T> {
    /// # Safety
    /// As for [`Share::into_value`], for the share that had this header.
    unsafe fn destroy(header: NonNull<Header>) {
        // SAFETY: this function has the same contract.
        drop(unsafe { Share(header).into_value::<T>() });
    }
}

/// Owns the memory of an [`Allocation`], but not what is in it.
struct Memory<T>(NonNull<Allocation<T>>);

impl<T> Memory<T> {
    const SIZE: usize = size_of::<Allocation<T>>();
    const IS_POOLED: bool = align_of::<Allocation<T>>() <= pool::ALIGN && Self::SIZE <= i32::MAX as usize;

    #[inline]
    fn new() -> Self {
        let memory: *mut Allocation<T> = match Self::IS_POOLED {
            true => pool::allocate(Self::SIZE).cast(),
            false => Box::into_raw(Box::<Allocation<T>>::new_uninit()).cast(),
        };
        // SAFETY: neither kind of memory is null.
        Self(unsafe { NonNull::new_unchecked(memory) })
    }
}

impl<T> Drop for Memory<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the memory goes back to where `new` got it.
        unsafe {
            match Self::IS_POOLED {
                true => pool::free(self.0.as_ptr().cast(), Self::SIZE),
                false => drop(Box::from_raw(self.0.as_ptr().cast::<MaybeUninit<Allocation<T>>>())),
            }
        }
    }
}

/// One owner's share of an [`Allocation`] of any type. While there are several, nobody changes the value.
///
/// It has no lifetime and no type, so what holds it has to stand for the value towards the borrow checker and `Send`.
pub struct Share(NonNull<Header>);

impl Share {
    /// Shares what `make` gives. The memory comes first, so that a clone is written straight into it.
    ///
    /// # Safety
    /// The share is dropped while all that the value borrows is alive, and goes to another thread only if the value
    /// may. Unless `is_threaded`, all the owners are on one thread at a time.
    #[inline]
    pub unsafe fn new<T>(make: impl FnOnce() -> T, is_threaded: bool) -> Self {
        let memory = Memory::<T>::new();
        let (owners, is_forked) = (Count::new(is_threaded), AtomicBool::new(false));
        // SAFETY: the memory is large enough and aligned for the allocation.
        unsafe {
            (&raw mut (*memory.0.as_ptr()).value).write(make());
            memory.0.cast().write(Header { owners, is_forked, destroy: Allocation::<T>::destroy });
        }
        Self(ManuallyDrop::new(memory).0.cast())
    }

    /// Adds an owner.
    ///
    /// # Safety
    /// The allocation is alive, and the value is not read through any share while a `&mut` into it can be used. The new
    /// share is dropped while all that the value borrows is alive, and goes to another thread only if the value may. Its
    /// owners are on several threads at once only if it was made as `is_threaded`.
    #[inline]
    pub unsafe fn of(header: NonNull<Header>) -> Self {
        // SAFETY: the allocation is alive.
        unsafe { header.as_ref() }.owners.increment();
        Self(header)
    }

    #[inline]
    pub fn header(&self) -> NonNull<Header> {
        self.0
    }

    /// Where the value is, if it is a `T`.
    #[inline]
    pub fn value<T>(&self) -> *mut T {
        self.0.as_ptr().wrapping_byte_add(core::mem::offset_of!(Allocation<T>, value)).cast()
    }

    /// # Safety
    /// The value is a `T`, and this is its only share.
    #[inline]
    pub unsafe fn into_value<T>(self) -> T {
        let memory = Memory::<T>(ManuallyDrop::new(self).0.cast());
        // SAFETY: nobody else can reach the value, and its memory is freed without dropping it.
        unsafe { (&raw const (*memory.0.as_ptr()).value).read() }
    }

    /// Borrows the value for a change, after which it counts as not forked.
    ///
    /// # Safety
    /// The value is a `T`, and this is its only share.
    #[inline]
    pub unsafe fn value_mut<T>(&mut self) -> &mut T {
        // SAFETY: nobody else can reach the allocation. It may have been made for a subtype of `T`, whose destructor
        // would be wrong for what is written now.
        unsafe {
            let header = self.0.as_mut();
            (header.destroy, *header.is_forked.get_mut()) = (Allocation::<T>::destroy, false);
            &mut *self.value()
        }
    }
}

impl core::ops::Deref for Share {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: this share keeps the allocation alive.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Share {
    #[inline(always)]
    fn drop(&mut self) {
        /// Out of line, so that dropping the locals of a frame is small enough to be inlined.
        #[inline(never)]
        fn release(share: ManuallyDrop<Share>) {
            if share.owners.decrement() {
                // SAFETY: this was the last share, and `destroy` has the value's type.
                unsafe { (share.destroy)(share.0) }
            }
        }

        if !self.owners.decrement_if_shared() {
            release(ManuallyDrop::new(Self(self.0)));
        }
    }
}
