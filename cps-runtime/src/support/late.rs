//! Refuses an operand that a `Deref` of the user's would coerce after the operands that follow it.
//!
//! The macro's `coroutine/operands.rs` evaluates some arguments ahead of their call, but only the call coerces them.

use super::guesses::mark;
use alloc::borrow::{Cow, ToOwned};
use alloc::{boxed::Box, rc::Rc, string::String, vec::Vec};
use core::cell::{Ref, RefMut};
use core::marker::PhantomData;
use core::ops::Deref;

/// The type of an operand that is coerced only after later ones have been evaluated, in `late_operand(&operand).pass(operand)`.
///
/// A method call dereferences it to the next two types in turn, and the first method that applies is chosen.
/// `receiver` asks the same of a receiver, whose `Deref` is refused even if the method does not need it.
pub struct Late<T>(Custom<T>);
/// The operand is a reference to a type with a `Deref` that is not the standard library's.
pub struct Custom<T>(Direct<T>);
/// No `Deref` can coerce the operand.
pub struct Direct<T>(PhantomData<T>);

#[inline]
pub fn late_operand<T>(_operand: &T) -> Late<T> {
    Late(Custom(Direct(PhantomData)))
}

impl<T> Deref for Late<T> {
    type Target = Custom<T>;

    #[inline]
    fn deref(&self) -> &Custom<T> {
        &self.0
    }
}

impl<T> Deref for Custom<T> {
    type Target = Direct<T>;

    #[inline]
    fn deref(&self) -> &Direct<T> {
        &self.0
    }
}

impl<T: Reference<Target: StandardPointer>> Late<T> {
    pub fn receiver(&self) {}

    #[inline]
    pub fn pass(&self, operand: T) -> T {
        operand
    }
}

impl<T: Reference<Target: Deref>> Custom<T> {
    pub fn receiver(&self)
    where
        T: Uncoerced<()>,
    {
    }

    #[inline]
    pub fn pass<Parameter>(&self, operand: T) -> Parameter
    where
        T: Uncoerced<Parameter>,
    {
        operand.uncoerced()
    }
}

impl<T> Direct<T> {
    pub fn receiver(&self) {}

    #[inline]
    pub fn pass(&self, operand: T) -> T {
        operand
    }
}

pub trait Reference: Deref {}

impl<T: ?Sized> Reference for &T {}
impl<T: ?Sized> Reference for &mut T {}

/// Its `Deref` has no effect.
pub trait StandardPointer {}

mark! { StandardPointer;
    [] String;
    [T] Vec<T>;
    [T: ?Sized] &T, &mut T, Box<T>, Rc<T>, Ref<'_, T>, RefMut<'_, T>;
    [T: ToOwned + ?Sized] Cow<'_, T>;
}

#[cfg(feature = "std")]
mark! { StandardPointer;
    [] std::path::PathBuf, std::ffi::OsString, std::ffi::CString;
    [T: ?Sized] std::sync::Arc<T>, std::sync::MutexGuard<'_, T>;
    [T: ?Sized] std::sync::RwLockReadGuard<'_, T>, std::sync::RwLockWriteGuard<'_, T>;
}

#[diagnostic::on_unimplemented(
    message = "the `Deref` of this `{Self}` would run after the later arguments of a call that shifts",
    note = "dereference it yourself, as in `&*value`, or compute the argument that makes a temporary in a `let`"
)]
pub trait Uncoerced<Parameter> {
    fn uncoerced(self) -> Parameter;
}

#[diagnostic::do_not_recommend]
impl<T> Uncoerced<T> for T {
    #[inline]
    fn uncoerced(self) -> T {
        self
    }
}

/// Never used. With only one impl, `rustc` would infer the parameter from that, and coerce the result.
#[diagnostic::do_not_recommend]
impl<T> Uncoerced<Direct<T>> for T {
    fn uncoerced(self) -> Direct<T> {
        Direct(PhantomData)
    }
}
