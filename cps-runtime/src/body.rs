//! Closures that shift and are called once, for the continuations other than `OnceCont`.
//!
//! Those in `closure.rs` are coroutines, which cannot be cloned. These take a context, as a shifting function does.

use crate::__private::{EnclosingReset, Multi, SendMulti, SendOnce, Step, TakesSelf, Within};
use crate::cps;
use core::marker::PhantomData;

/// What `shifting!` makes when it has flags. It captures for `'c`, and takes its arguments as one tuple.
#[derive(Clone, Copy)]
pub struct Body<'c, F>(F, PhantomData<&'c ()>);

/// Wraps a closure. The bound is what gives its parameters their types.
#[inline]
pub fn body<'c, 'a: 'c, Args: 'c, B: 'a, M, R, F>(_mode: M, closure: F) -> Body<'c, F>
where
    F: for<'k, 's> FnOnce(Args, Within<'s, &'c ()>, EnclosingReset<'k, 's, 'a, B, B, M>) -> Step<'k, 's, R>,
{
    Body(closure, PhantomData)
}

macro_rules! bodies {
    ($($(#[$doc:meta])* $name:ident($($flag:ident),*), $mode:ty, $loans:ty, $message:tt;)*) => {$(
        $(#[$doc])*
        ///
        /// `Args` is a tuple. `B` is the answer type, which is the type of the `reset!` that the call runs under.
        /// Continuations live for `'a`.
        #[cps]
        #[diagnostic::on_unimplemented(
            message = $message,
            label = "this has other flags, other parameters, or no `shifting!` around it",
            note = "its parameters must be `{Args}`"
        )]
        pub trait $name<'a, Args, B> {
            /// What the call returns.
            type Output;

            /// Calls the closure: `f.call_once((x,)).cps()`.
            #[cps('a, B, $($flag),*)]
            fn call_once(self, arguments: Args) -> Self::Output
            where
                Self: Sized;
        }

        impl<'c, 'a, Args, B: 'a, R, F> $name<'a, Args, B> for Body<'c, F>
        where
            F: for<'k, 's> FnOnce(Args, Within<'s, &'c ()>, EnclosingReset<'k, 's, 'a, B, B, $mode>) -> Step<'k, 's, R>,
        {
            type Output = R;

            #[inline]
            fn call_once<'k, 's>(self, arguments: Args, cx: EnclosingReset<'k, 's, 'a, B, B, $mode, $loans>) -> Step<'k, 's, R>
            where
                'a: 's,
                Self: 's,
            {
                crate::with_room(move || self.0(arguments, Within::LENT, crate::__private::with_loans(cx).0))
            }
        }
    )*};
}

bodies! {
    /// A closure that may capture a `Cont`. `shifting!(multi, |x: X| …)` makes one.
    MultiShiftingFnOnce(multi), Multi, (TakesSelf, ()), "expected a closure inside `shifting!(multi, …)`";
    /// A closure that may capture a `SendOnceCont`. `shifting!(send, |x: X| …)` makes one.
    SendShiftingFnOnce(send), SendOnce, (), "expected a closure inside `shifting!(send, …)`";
    /// A closure that may capture a `SendCont`. `shifting!(multi, send, |x: X| …)` makes one.
    SendMultiShiftingFnOnce(multi, send), SendMulti, (TakesSelf, ()), "expected a closure inside `shifting!(multi, send, …)`";
}
