//! Closures that shift, as values: what `FnOnce`, `FnMut` and `Fn` are to plain closures.
//!
//! `#[cps]` can rewrite a closure argument by itself only where it sees the function that takes it. These traits are
//! for everywhere else, and for closures that are stored.

use crate::__private::{EnclosingReset, Once, Scope, Step, Task, a::task, a::task_with};
use crate::cps;
use crate::frames::kinds::coroutine::Spread;
use alloc::boxed::Box;

/// A closure that shifts and can be called once. [`shifting!`](crate::shifting) makes one.
///
/// `Args` is a tuple. `B` is the answer type, which is the type of the `reset!` that the call runs under. Continuations
/// are one-shot, and live for `'a`.
#[cps]
#[diagnostic::on_unimplemented(
    message = "expected a closure inside `shifting!(…)`, with no `multi` or `send`",
    label = "this has flags, other parameters, or no `shifting!` around it",
    note = "its parameters must be `{Args}`"
)]
pub trait ShiftingFnOnce<'a, Args, B> {
    /// What a call returns.
    type Output;

    /// Calls the closure: `f.call_once((x,)).cps()`.
    #[cps('a, B)]
    fn call_once(self, arguments: Args) -> Self::Output
    where
        Self: Sized;

    /// Calls the closure and gives its result to `finish`. That takes no frame besides the closure's own.
    #[cps('a, B)]
    fn call_then<T>(self, arguments: Args, finish: impl FnOnce(Self::Output) -> T) -> T
    where
        Self: Sized,
    {
        finish(self.call_once(arguments))
    }

    /// Calls a closure whose type has been erased.
    #[cps('a, B)]
    fn call_boxed(self: Box<Self>, arguments: Args) -> Self::Output;
}

/// A closure that shifts and may change what it captures.
#[cps]
#[diagnostic::on_unimplemented(
    message = "expected a closure inside `shifting!(…)`, with no `multi` or `send`",
    label = "this has flags, other parameters, or no `shifting!` around it",
    note = "its parameters must be `{Args}`"
)]
pub trait ShiftingFnMut<'a, Args, B>: ShiftingFnOnce<'a, Args, B> {
    /// Calls the closure: `f.call_mut((x,)).cps()`.
    #[cps('a, B)]
    fn call_mut(&mut self, arguments: Args) -> Self::Output;
}

/// A closure that shifts and only reads what it captures.
#[cps]
#[diagnostic::on_unimplemented(
    message = "expected a closure inside `shifting!(…)`, with no `multi` or `send`",
    label = "this has flags, other parameters, or no `shifting!` around it",
    note = "its parameters must be `{Args}`"
)]
pub trait ShiftingFn<'a, Args, B>: ShiftingFnMut<'a, Args, B> {
    /// Calls the closure: `f.call((x,)).cps()`.
    #[cps('a, B)]
    fn call(&self, arguments: Args) -> Self::Output;
}

#[cps('a, B)]
impl<'a, Args, B, F: ShiftingFnOnce<'a, Args, B> + ?Sized> ShiftingFnOnce<'a, Args, B> for Box<F> {
    type Output = F::Output;

    fn call_once(self, arguments: Args) -> F::Output {
        F::call_boxed(self, arguments).cps()
    }

    fn call_boxed(self: Box<Self>, arguments: Args) -> F::Output {
        F::call_boxed(*self, arguments).cps()
    }
}

#[cps('a, B)]
impl<'a, Args, B, F: ShiftingFnMut<'a, Args, B> + ?Sized> ShiftingFnMut<'a, Args, B> for Box<F> {
    fn call_mut(&mut self, arguments: Args) -> F::Output {
        F::call_mut(self, arguments).cps()
    }
}

#[cps('a, B)]
impl<'a, Args, B, F: ShiftingFn<'a, Args, B> + ?Sized> ShiftingFn<'a, Args, B> for Box<F> {
    fn call(&self, arguments: Args) -> F::Output {
        F::call(self, arguments).cps()
    }
}

/// What `shifting!` makes: an `async` closure that takes a task last.
#[derive(Clone, Copy)]
pub struct Shifting<F>(pub F);

/// A method that runs the closure as a coroutine. `#[cps]` cannot write it, as a body has no way to name its task.
macro_rules! method {
    ($name:ident $(<$own:lifetime>)? ($this:ident: $receiver:ty, $arguments:ty) => $callee:expr) => {
        #[inline]
        fn $name<$($own,)? 'k, 's>(
            $this: $receiver,
            arguments: $arguments,
            cx: EnclosingReset<'k, 's, 'a, B, B, Once>,
        ) -> Step<'k, 's, R>
        where
            $($own: 's,)?
            'a: 's,
            Self: 's,
            $arguments: 's,
        {
            task_with(cx, $callee, arguments)
        }
    };
}

macro_rules! arities {
    ($(($($argument:ident)*))*) => {$(
        impl<T, R, F: AsyncFnOnce($($argument,)* T) -> R, $($argument),*> Spread<($($argument,)*), T, R> for F {
            #[inline]
            #[allow(non_snake_case)]
            fn spread(self, ($($argument,)*): ($($argument,)*), task: T) -> impl Future<Output = R> {
                self($($argument,)* task)
            }
        }

        impl<'a, B, R, F, $($argument),*> ShiftingFnOnce<'a, ($($argument,)*), B> for Shifting<F>
        where
            F: AsyncFnOnce($($argument,)* Task<'_, Scope<'a, B, Once>>) -> R,
        {
            type Output = R;

            method!(call_once(self: Self, ($($argument,)*)) => self.0);
            method!(call_boxed(self: Box<Self>, ($($argument,)*)) => self.0);

            #[allow(non_snake_case)]
            fn call_then<'k, 's, T>(
                self,
                ($($argument,)*): ($($argument,)*),
                finish: impl 's + FnOnce(R) -> T,
                cx: EnclosingReset<'k, 's, 'a, B, B, Once>,
            ) -> Step<'k, 's, T>
            where
                'a: 's,
                Self: 's,
                ($($argument,)*): 's,
            {
                task(cx, Once, async move |task| finish(self.0($($argument,)* task).await))
            }
        }

        impl<'a, B, R, F, $($argument),*> ShiftingFnMut<'a, ($($argument,)*), B> for Shifting<F>
        where
            F: AsyncFnMut($($argument,)* Task<'_, Scope<'a, B, Once>>) -> R,
        {
            method!(call_mut<'own>(self: &'own mut Self, ($($argument,)*)) => &mut self.0);
        }

        impl<'a, B, R, F, $($argument),*> ShiftingFn<'a, ($($argument,)*), B> for Shifting<F>
        where
            F: AsyncFn($($argument,)* Task<'_, Scope<'a, B, Once>>) -> R,
        {
            method!(call<'own>(self: &'own Self, ($($argument,)*)) => &self.0);
        }
    )*};
}

arities!(() (A1) (A1 A2) (A1 A2 A3) (A1 A2 A3 A4) (A1 A2 A3 A4 A5) (A1 A2 A3 A4 A5 A6));
