//! A slot: where a lender keeps the pointer to one part, and records who is using it.

use crate::frames::prompt::Prompt;
use core::any::{Any, TypeId};
use core::cell::Cell;
use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::{Acquire, Release};

/// Who is using a slot's part. [`Slot`] tests ranges of these, so their order matters.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Use {
    Free,
    /// A `Hold`, which points to the slot and frees it when it is dropped.
    Held,
    /// A `&mut` that nothing keeps track of, until it is given back.
    Leaked,
    /// As `Leaked`, and the callee that has the `&mut` must give it back; see [`super::handover`].
    HandedOver,
    /// A lender further in that is running, or that has ended without a proxy's changes.
    Lent,
    /// A lender further in that has been captured, and none of whose own slots is leaked.
    Reserved,
}

pub struct Slot {
    /// A `*mut` to the part, which may be two words long.
    part: Cell<MaybeUninit<[*mut (); 2]>>,
    /// The part's size in bytes.
    size: Cell<usize>,
    /// A [`Use`]. It is atomic because a `Hold` can be dropped on another thread.
    state: AtomicU8,
    /// The lender that last took this slot as its source.
    pub borrower: Cell<Prompt>,
}

impl Slot {
    #[inline]
    pub fn new() -> Self {
        let (part, size) = (Cell::new(MaybeUninit::uninit()), Cell::new(0));
        Self { part, size, state: AtomicU8::new(Use::Free as u8), borrower: Cell::new(Prompt::NAMELESS) }
    }

    #[inline]
    pub fn is(&self, state: Use) -> bool {
        self.state.load(Acquire) == state as u8
    }

    /// Whether code may have a reference to the part, which a new pointer in the slot would not replace.
    #[inline]
    pub fn is_referred_to(&self) -> bool {
        (Use::Held as u8..=Use::HandedOver as u8).contains(&self.state.load(Acquire))
    }

    #[inline]
    pub fn is_leaked(&self) -> bool {
        (Use::Leaked as u8..=Use::HandedOver as u8).contains(&self.state.load(Acquire))
    }

    #[inline]
    pub fn set(&self, state: Use) {
        self.state.store(state as u8, Release);
    }

    /// Whether the part is a trait object, and `value` is the value behind it.
    ///
    /// # Safety
    /// [`Self::put`] was last called with a `T`, which is still alive.
    #[inline]
    pub unsafe fn is_object_of<T: Any + ?Sized, U: Any + ?Sized>(&self, value: &mut U) -> bool {
        // SAFETY: the slot has a `T`.
        let mut object = unsafe { self.part::<T>() };
        if !ptr::addr_eq(object, value) || size_of_val(value) != self.size.get() {
            return false;
        }
        // Only `value` may be used to reach these bytes now, so it takes the place of the object's data pointer.
        let data = (&raw mut object).cast::<*mut ()>();
        // SAFETY: the first word of the pointer is only replaced if it is the address. `value` has sole access to the same
        // bytes, which still hold the `T`.
        let behind = unsafe {
            assert!(ptr::addr_eq(data.read(), value), "a wide pointer starts with its address");
            data.write(ptr::from_mut(value).cast());
            T::type_id(&*object)
        };
        // Address and size are not enough: a field can fill its struct, while a zero-sized one is still borrowed.
        behind == U::type_id(value) && behind != TypeId::of::<T>()
    }

    #[inline]
    pub fn put<T: ?Sized>(&self, part: &mut T) {
        const { assert!(size_of::<*mut T>() <= size_of::<[*mut (); 2]>()) };
        self.size.set(size_of_val(part));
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
