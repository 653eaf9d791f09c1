//! Keeps an argument in a temporary until its call is made. The macro's `coroutine/operands.rs` says why.

use super::locals::Slot;
use core::cell::Cell;

/// An argument, and whether it is to be dropped as this operand is, ahead of the temporaries.
pub struct Held<'a, T>(pub &'a mut Slot<T>, pub bool);

impl<T> Held<'_, T> {
    #[inline]
    pub fn take(self) -> T {
        Slot::take(self.0)
    }
}

impl<T> Drop for Held<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.1 {
            *self.0 = Slot::EMPTY;
        }
    }
}

/// Raises a flag when it is dropped, which shows how long the user's edition keeps a temporary.
pub struct Raises<'a>(pub &'a Cell<bool>);

impl Raises<'_> {
    #[inline]
    pub fn get(&self) {}
}

impl Drop for Raises<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(true);
    }
}

/// A variable of a chain's `move` closure that the chain's loop can keep a copy of, as it has no destructor.
#[diagnostic::on_unimplemented(
    message = "this `{Self}` belongs to an iterator chain that shifts, so an unknown macro or an inner `move` closure \
               cannot name it; borrow it under another name first, as in `let borrowed = &value;`"
)]
pub trait CopyOfCaptured: Copy {}

#[diagnostic::do_not_recommend]
impl<T: Copy> CopyOfCaptured for T {}

#[inline]
pub fn copy_of_captured<T: CopyOfCaptured>(value: &T) -> T {
    *value
}
