//! Build-time checks of what the macro guessed without types. A wrong guess does not compile.

use crate::frames::continuation::Continuation;

/// For a local that was taken to be `Copy`, and so to need no frame.
#[inline]
pub fn copied<T: Copy>(local: &T) -> T {
    *local
}

/// A type that a pattern can bind before its guard has passed, as that takes nothing from the value that is matched.
#[diagnostic::on_unimplemented(
    message = "this `{Self}` would be moved out before a guard that shifts has passed",
    note = "bind it with `ref`, or test it with an `if` inside the arm"
)]
pub trait LeavesScrutinee<Reason> {}

#[diagnostic::do_not_recommend]
impl<T: Copy> LeavesScrutinee<()> for T {}
#[diagnostic::do_not_recommend]
impl<T: ?Sized> LeavesScrutinee<&()> for &mut T {}

#[inline]
pub fn bound_for_guard<T: LeavesScrutinee<Reason>, Reason>(_: &T) {}

/// A type whose compound assignment evaluates its right side first.
#[diagnostic::on_unimplemented(
    message = "an overloaded compound assignment evaluates its left side before this shift",
    note = "compute the right side in a `let` of its own"
)]
pub trait Primitive {}

macro_rules! primitives {
    ($($primitive:ty)*) => {$(impl Primitive for $primitive {})*};
}

primitives!(bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

#[inline]
pub fn primitive<T: Primitive>(place: &mut T) -> &mut T {
    place
}

/// Gives the value of a handler that runs in place the type that its annotation `K` states.
#[inline]
pub fn resumed<'e, K: Continuation<'e>>(value: K::Value) -> K::Value {
    value
}

/// Gives a shift that never yields the type of the other operand.
#[inline]
pub fn same_type<T>(left: T, _right: T) -> T {
    left
}

/// A way to spell `!` on stable Rust.
pub type Never = <fn() -> ! as Returns>::Output;

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}
