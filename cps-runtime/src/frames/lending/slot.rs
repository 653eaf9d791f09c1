//! A slot: where a lender keeps the pointer to one part, and records who is using it.

use crate::frames::prompt::Prompt;
use core::cell::Cell;
use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::{Acquire, Release};

/// Who is using a slot's part.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Use {
    Free,
    /// A `Hold`, which points to the slot and frees it when it is dropped.
    Held,
    /// A `&mut` that nothing keeps track of, until it is given back.
    Leaked,
    /// A lender further in, which is running.
    Lent,
    /// A lender further in that has been captured, and none of whose own slots is leaked.
    Reserved,
}

/// The bytes that a reference covers. Pointers cannot be compared instead: one `dyn` value may have several vtables.
#[derive(Clone, Copy, PartialEq)]
pub struct Extent(usize, usize);

impl Extent {
    #[inline]
    pub fn of<T: ?Sized>(part: &T) -> Self {
        Self(ptr::from_ref(part).addr(), size_of_val(part))
    }
}

pub struct Slot {
    /// A `*mut` to the part, which may be two words long.
    part: Cell<MaybeUninit<[*mut (); 2]>>,
    extent: Cell<Extent>,
    /// A [`Use`]. It is atomic because a `Hold` can be dropped on another thread.
    state: AtomicU8,
    /// The lender that last took this slot as its source.
    pub borrower: Cell<Prompt>,
}

impl Slot {
    #[inline]
    pub fn new() -> Self {
        let (part, extent) = (Cell::new(MaybeUninit::uninit()), Cell::new(Extent(0, 0)));
        Self { part, extent, state: AtomicU8::new(Use::Free as u8), borrower: Cell::new(Prompt::NAMELESS) }
    }

    #[inline]
    pub fn is(&self, state: Use) -> bool {
        self.state.load(Acquire) == state as u8
    }

    /// Whether code may have a reference to the part, which a new pointer in the slot would not replace.
    #[inline]
    pub fn is_referred_to(&self) -> bool {
        let state = self.state.load(Acquire);
        state == Use::Held as u8 || state == Use::Leaked as u8
    }

    #[inline]
    pub fn set(&self, state: Use) {
        self.state.store(state as u8, Release);
    }

    /// Whether `part` is all of this slot's part.
    #[inline]
    pub fn covers<T: ?Sized>(&self, part: &T) -> bool {
        Extent::of(part) == self.extent.get()
    }

    #[inline]
    pub fn put<T: ?Sized>(&self, part: &mut T) {
        const { assert!(size_of::<*mut T>() <= size_of::<[*mut (); 2]>()) };
        self.extent.set(Extent::of(part));
        // SAFETY: the cell has room for the pointer, and no reference into it is ever made.
        unsafe { self.part.as_ptr().cast::<*mut T>().write(part) }
    }

    /// # Safety
    /// [`Self::put`] was last called with a `T`.
    #[inline]
    pub unsafe fn part<T: ?Sized>(&self) -> *mut T {
        // SAFETY: `put` wrote it with this type.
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
