//! Build-time checks of what the macro guessed without types. A wrong guess does not compile.

use crate::frames::cont::Continuation;
use crate::frames::context::Cx;
use crate::frames::mode::{Flag, Mode, No, Yes};
use alloc::boxed::Box;
use core::marker::PhantomData;
use core::mem::needs_drop;

/// Stands for the type of a local.
pub struct TypeOf<T>(PhantomData<fn() -> T>);

#[inline]
pub fn type_of<T>(_: &T) -> TypeOf<T> {
    TypeOf(PhantomData)
}

impl<T> TypeOf<T> {
    /// Makes a method call that was taken to consume the local. If it does, the closure owns the local.
    #[inline]
    pub fn consumed_by<F: FnOnce() -> R, R>(self, call: F) -> R {
        const {
            assert!(
                needs_drop::<F>() || !needs_drop::<T>(),
                "this was taken to consume a local, but only borrows it: write `(&local).method(…)`, or `*&*local`",
            );
        }
        call()
    }

    /// Has the checks in `code` made, without running it.
    #[inline]
    pub fn check(self, code: impl FnOnce(Self)) {
        if false {
            code(self);
        }
    }

    /// A value for code that never runs.
    pub fn never(&self) -> T {
        unreachable!("`check` runs nothing")
    }

    /// For a pattern that was taken to move all of a value. If it does, the closure owns something.
    pub fn destructured_by<F: FnOnce()>(self, _matching: F) {
        const {
            assert!(
                needs_drop::<F>() || !needs_drop::<T>(),
                "this pattern was taken to move a value, but only copies its fields: end the pattern with `..`",
            );
        }
    }
}

/// What `into_iter` gives for a boxed slice of `()`: references before edition 2024, and values since.
pub trait Edition {
    type IsOld: Flag;
}

impl Edition for &() {
    type IsOld = Yes;
}

impl Edition for () {
    type IsOld = No;
}

pub fn boxed_slice() -> Box<[()]> {
    Box::default()
}

pub fn edition<I: Iterator<Item: Edition>>(_: I) -> PhantomData<<I::Item as Edition>::IsOld> {
    PhantomData
}

/// For a temporary of a tail or an `if let`, which closures drop where edition 2024 does.
#[inline]
pub fn dropped_early<T, IsOld: Flag>(temporary: T, _edition: fn() -> PhantomData<IsOld>) -> T {
    const {
        assert!(
            !IsOld::SET || !needs_drop::<T>(),
            "this temporary would be dropped sooner than it is before edition 2024: \
             give it a name with `let`, or move this code to a `#[cps]` function",
        );
    }
    temporary
}

/// For a local that goes away before the end of its scope, because it borrows another.
#[inline]
pub fn has_no_drop<T>(_: &T) {
    const {
        assert!(
            !needs_drop::<T>(),
            "this local seems to borrow one that changes later, and has a destructor: `drop` it after its last use",
        );
    }
}

/// For a local that travels on above the frame that lends a younger one, and so would be dropped before it.
#[inline]
pub fn in_drop_order<Older, Lent, B, C, M: Mode>(_: &Older, _: &Lent, _: &Cx<'_, '_, '_, B, C, M>) {
    const {
        assert!(
            M::Clones::SET || !needs_drop::<Older>() || !needs_drop::<Lent>(),
            "a local that is borrowed across a shift must be declared before the other locals that have destructors: \
             reorder them, or move this code to a `#[cps]` function",
        );
    }
}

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
