//! Early exits from code that the macro has put in a closure.
//!
//! There a `?` or a `return` would leave only that closure, not the user's function. So the macro spells `?` out with
//! these traits, and catches a `return` that is hidden in another macro.

use core::convert::Infallible;
use core::ops::ControlFlow::{self, Break, Continue};
use core::pin::pin;
use core::task::{Context, Poll, Waker};

/// The standard library's `Try`, which is not stable.
#[diagnostic::on_unimplemented(message = "the `?` operator cannot be applied to `{Self}` here")]
pub trait Try {
    type Output;
    type Residual;

    fn from_output(output: Self::Output) -> Self;
    fn branch(self) -> ControlFlow<Self::Residual, Self::Output>;
}

#[diagnostic::on_unimplemented(message = "the `?` operator cannot return `{Residual}` as a `{Self}`")]
pub trait FromResidual<Residual> {
    fn from_residual(residual: Residual) -> Self;
}

impl<T> Try for Option<T> {
    type Output = T;
    type Residual = Option<Infallible>;

    #[inline]
    fn from_output(output: T) -> Self {
        Some(output)
    }

    #[inline]
    fn branch(self) -> ControlFlow<Self::Residual, T> {
        self.map_or(Break(None), Continue)
    }
}

impl<T> FromResidual<Option<Infallible>> for Option<T> {
    #[inline]
    fn from_residual(_: Option<Infallible>) -> Self {
        None
    }
}

impl<T, E> Try for Result<T, E> {
    type Output = T;
    type Residual = Result<Infallible, E>;

    #[inline]
    fn from_output(output: T) -> Self {
        Ok(output)
    }

    #[inline]
    fn branch(self) -> ControlFlow<Self::Residual, T> {
        self.map_or_else(|error| Break(Err(error)), Continue)
    }
}

impl<T, E, F: From<E>> FromResidual<Result<Infallible, E>> for Result<T, F> {
    #[inline]
    #[track_caller]
    fn from_residual(Err(error): Result<Infallible, E>) -> Self {
        Err(error.into())
    }
}

impl<B, T> Try for ControlFlow<B, T> {
    type Output = T;
    type Residual = ControlFlow<B, Infallible>;

    #[inline]
    fn from_output(output: T) -> Self {
        Continue(output)
    }

    #[inline]
    fn branch(self) -> ControlFlow<Self::Residual, T> {
        self.map_break(Break)
    }
}

impl<B, T> FromResidual<ControlFlow<B, Infallible>> for ControlFlow<B, T> {
    #[inline]
    fn from_residual(Break(value): ControlFlow<B, Infallible>) -> Self {
        Break(value)
    }
}

/// Runs `async { …; pending().await }`. It finishes only if something in it says `return`.
#[inline]
pub fn catch_return<R>(code: impl Future<Output = R>) -> Option<R> {
    match pin!(code).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(returned) => Some(returned),
        Poll::Pending => None,
    }
}

/// Runs the body of a `reset!` that does not shift. `return` and `?` still stop at it.
#[inline]
pub fn plain<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// The last arm of the `match` that carries out a `break` or `return` from the body of a `wind!`.
#[inline]
pub fn no_more_exits(none: Infallible) -> ! {
    match none {}
}

/// Ends code that is only there for `rustc` to check, so that what it moves is not missed afterwards.
pub fn diverge() -> ! {
    unreachable!("this code is never run")
}

/// A value of any type, in code that is never run.
pub fn unreached<T>() -> T {
    diverge()
}
