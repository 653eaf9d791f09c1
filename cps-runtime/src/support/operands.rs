//! Keeps an operand in a temporary until its call is made. The macro's `coroutine/operands.rs` says why.

use core::marker::PhantomData;

pub struct Held<T>(Option<T>);

impl<T> Held<T> {
    #[inline]
    pub fn new(operand: T) -> Self {
        Self(Some(operand))
    }

    #[inline]
    pub fn take(&mut self) -> T {
        self.0.take().expect("a call takes its operand once")
    }
}

/// Stands for the type of a closure that calls a method with the arguments `A`.
pub struct Deferred<F, A>(PhantomData<fn(F, A)>);

impl<F: FnOnce(A) -> R, A, R> Deferred<F, A> {
    pub const NEW: Self = Self(PhantomData);

    /// Whether the method takes `self`, and dropping that may do something.
    #[inline]
    pub fn owns_receiver(&self) -> bool {
        core::mem::needs_drop::<F>()
    }

    #[inline]
    pub fn hold(self, call: F) -> HeldCall<F, A> {
        HeldCall(Held::new(call), PhantomData)
    }
}

pub struct HeldCall<F, A>(Held<F>, PhantomData<fn(A)>);

impl<F: FnOnce(A) -> R, A, R> HeldCall<F, A> {
    /// It only borrows `self`, which makes that a temporary.
    #[inline]
    pub fn with(&mut self, arguments: A) -> R {
        self.0.take()(arguments)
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
