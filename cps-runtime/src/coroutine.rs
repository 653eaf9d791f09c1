//! Coroutines: functions that are suspended each time that they give an item, and take a value when they go on.
//!
//! `cps_std::generator` re-exports all of this, and adds iterators. A coroutine does what a `prompt!` and a
//! `shift!(tag, |k| Yielded(item, k))` would, but makes no continuation for each item. So it is the fastest base for an
//! operator of your own that only hands a value to its caller and waits:
//!
//! ```
//! use cps_runtime::coroutine::{Coroutine, Resumed, Yielder};
//! use cps_runtime::{cps, shifting};
//!
//! #[cps]
//! fn ask_age(user: Yielder<'_, &str, u32, bool>) -> u32 {
//!     user.give("How old are you?").cps()
//! }
//!
//! let mut dialogue = Coroutine::new(shifting!(|user, least: u32| ask_age(user).cps() >= least));
//! assert_eq!(dialogue.resume(18), Some(Resumed::Yielded("How old are you?")));
//! assert_eq!(dialogue.resume(21), Some(Resumed::Returned(true)));
//! ```

pub use crate::frames::routine::borrowed::Lendable;
#[cfg(feature = "std")]
pub use crate::frames::routine::lent::Lent;

use crate::__private::{EnclosingReset, Multi, Once, SendMulti, SendOnce, Step as CallStep, a::then, resume, ret};
use crate::frames::routine::borrowed::{self, Borrowed, Borrowing, Lends};
use crate::frames::routine::{self, Answer, Routine, Stop};
use crate::{Cont, OnceCont, SendCont, SendOnceCont, Tag};
use crate::{MultiShiftingFnOnce, SendMultiShiftingFnOnce, SendShiftingFnOnce, ShiftingFnOnce};
use core::convert::identity;
use core::fmt;

/// What a coroutine did when it was resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumed<Y, R> {
    /// It gave this, and can be resumed again.
    Yielded(Y),
    /// Its body returned this.
    Returned(R),
}

impl<Y, R> Resumed<Y, R> {
    /// The item, unless the body returned.
    #[inline]
    pub fn yielded(self) -> Option<Y> {
        if let Self::Yielded(item) = self { Some(item) } else { None }
    }
}

/// What the answer type, the handle and the coroutine of every kind implement. `$Y`, `$I` and `$R` are the types of the
/// items, the inputs and the result.
macro_rules! common {
    (
        <$($T:ident $(: $Bound:ident)?),*> $Step:ident $Yielder:ident $Coroutine:ident,
        $Cont:ident, $Mode:ty, $Y:ty, $I:ty, $R:ty
    ) => {
        impl<'a, $($T: 'a $(+ $Bound)?),*> Answer<'a> for $Step<'a, $($T),*> {
            type Item = $Y;
            type Input = $I;
            type Output = $R;
            type Mode = $Mode;
            type Rest = $Cont<'a, $I, Self>;

            #[inline]
            fn wrap(stop: Stop<$Y, Self::Rest, $R>) -> Self {
                Self(stop)
            }

            #[inline]
            fn open(self) -> Stop<$Y, Self::Rest, $R> {
                self.0
            }
        }

        impl<$($T $(: $Bound)?),*> Clone for $Yielder<'_, $($T),*> {
            #[inline]
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($T $(: $Bound)?),*> Copy for $Yielder<'_, $($T),*> {}

        opaque!($Step<$($T $(: $Bound)?),*>);
        opaque!($Yielder<$($T $(: $Bound)?),*>);
        opaque!($Coroutine<$($T $(: $Bound)?),*>);
    };
}

/// `Debug` for a type whose contents are suspended code.
macro_rules! opaque {
    ($name:ident<$($T:ident $(: $Bound:ident)?),*>) => {
        impl<$($T $(: $Bound)?),*> fmt::Debug for $name<'_, $($T),*> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

/// `$finish(routine.settle(resume!(routine.take()?, value)))`. It is written out because a coroutine, which `#[cps]` would
/// make of it, would need the item to be `Send`, though it never waits with one.
macro_rules! resume_here {
    ($routine:expr, $value:expr, $Mode:ident, $cx:ident, $finish:path) => {{
        let routine = $routine;
        let Some(rest) = routine.take() else { return ret(None, $cx) };
        then(
            $cx,
            $Mode,
            (routine,),
            |cx| resume(rest, $value, $Mode, cx),
            |(routine,), step, cx| ret($finish(routine.settle(step)), cx),
        )
    }};
}

/// Defines a coroutine, its handle and its answer type, for one kind of continuation. `$Caller` is the mode of the code
/// that calls `resume_here`.
macro_rules! coroutines {
    (
        $(#[$doc:meta])*
        $Coroutine:ident, $Yielder:ident, $Step:ident: $Cont:ident, $Mode:ty, $Caller:ident,
        $Body:ident $(+ $Bound:ident)*
    ) => {
        /// Why a generator's or a coroutine's body has stopped. Only signatures name it.
        pub struct $Step<'a, Y, I = (), R = ()>(Stop<Y, $Cont<'a, I, Self>, R>);

        /// Lets a body give `Y`s, and get an `I` back for each. `R` is what the body returns.
        pub struct $Yielder<'a, Y, I = (), R = ()>(Tag<'a, $Step<'a, Y, I, R>>);

        impl<'a, Y, I, R> $Yielder<'a, Y, I, R> {
            /// `give(item).cps()` gives `item` to the caller and suspends the body. It returns the value that the body
            /// is next resumed with.
            ///
            /// # Panics
            /// If it is called from outside the body that was given this handle.
            // Written out, since `#[cps]` would check the native stack before a call that it cannot see.
            #[inline(always)]
            #[track_caller]
            pub fn give<'k, 's, B>(&self, item: Y, cx: EnclosingReset<'k, 's, '_, B, B, $Mode>) -> CallStep<'k, 's, I> {
                routine::give(self.0, item, cx)
            }
        }

        /// A function that takes an `I` on each resume, and gives a `Y` or at last an `R`.
        $(#[$doc])*
        pub struct $Coroutine<'a, Y, I, R = ()>(Routine<$Step<'a, Y, I, R>, $Cont<'a, I, $Step<'a, Y, I, R>>>);

        impl<'a, Y: 'a, I: 'a, R: 'a> $Coroutine<'a, Y, I, R> {
            /// The body starts on the first [`resume`](Self::resume), whose value is its second argument.
            #[inline]
            pub fn new(
                body: impl $Body<'a, ($Yielder<'a, Y, I, R>, I), $Step<'a, Y, I, R>, Output = R> $(+ $Bound)* + 'a,
            ) -> Self {
                Self::with_arguments(body, |out, first| (out, first))
            }

            /// As [`new`](Self::new), for a body that takes other arguments, such as a handle of your own. `arguments`
            /// makes their tuple.
            #[inline]
            pub fn with_arguments<Args: 'a>(
                body: impl $Body<'a, Args, $Step<'a, Y, I, R>, Output = R> $(+ $Bound)* + 'a,
                arguments: impl FnOnce($Yielder<'a, Y, I, R>, I) -> Args $(+ $Bound)* + 'a,
            ) -> Self {
                Self(Routine::new(move |tag, first, cx| body.call_once(arguments($Yielder(tag), first), cx.pass())))
            }

            /// Runs the body until it gives an item or returns. After that, or after a panic, this is `None`.
            #[inline(always)]
            pub fn resume(&mut self, value: I) -> Option<Resumed<Y, R>> {
                self.0.resume(value)
            }

            /// `resume_here(value).cps()` is as [`resume`](Self::resume), but the body may also use the caller's handles
            /// to suspend it.
            pub fn resume_here<'k, 's, 'own: 's, B>(
                &'own mut self,
                value: I,
                cx: EnclosingReset<'k, 's, '_, B, B, $Caller>,
            ) -> CallStep<'k, 's, Option<Resumed<Y, R>>> {
                resume_here!(&mut self.0, value, $Caller, cx, Some)
            }
        }

        #[cfg(feature = "std")]
        impl<'a, Y: 'a, W: ?Sized + 'a, R: 'a> $Coroutine<'a, Y, Lent<W>, R> {
            /// As [`resume`](Self::resume), and lends `value` to the body until this returns.
            ///
            /// The body gets the same [`Lent`] each time, so it can keep the first one.
            #[inline]
            pub fn resume_with(&mut self, value: &mut W) -> Option<Resumed<Y, R>> {
                self.0.resume_with(value)
            }
        }

        common!(<Y, I, R> $Step $Yielder $Coroutine, $Cont, $Mode, Y, I, R);
    };
}

coroutines!(Coroutine, Yielder, Step: OnceCont, Once, Once, ShiftingFnOnce);
coroutines! {
    ///
    /// This form can move between threads. Its body is a `shifting!(send, …)`, and the functions that use its
    /// handle have `#[cps(send)]`.
    SendCoroutine, SendYielder, SendStep: SendOnceCont, SendOnce, SendOnce, SendShiftingFnOnce + Send
}
coroutines! {
    ///
    /// This form is `Clone`. Its body is a `shifting!(multi, …)`, and the functions that use its handle have
    /// `#[cps(multi)]`.
    MultiCoroutine, MultiYielder, MultiStep: Cont, Multi, Once, MultiShiftingFnOnce + Clone
}
coroutines! {
    ///
    /// This form is `Clone`, `Send` and `Sync`. Its body is a `shifting!(multi, send, …)`, and the functions that use
    /// its handle have `#[cps(multi, send)]`.
    SendMultiCoroutine, SendMultiYielder, SendMultiStep:
    SendCont, SendMulti, SendOnce, SendMultiShiftingFnOnce + Clone + Send + Sync
}

macro_rules! forkable {
    ($($Coroutine:ident)*) => {$(
        /// Forks the body where it stands, in constant time. The two share its locals, until one changes or moves a
        /// local and so gets a clone of it.
        impl<Y, I, R> Clone for $Coroutine<'_, Y, I, R> {
            #[inline]
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }
    )*};
}

forkable!(MultiCoroutine SendMultiCoroutine);

/// Defines a lending generator, its handle and its answer type, for one kind of continuation.
macro_rules! lending_generators {
    (
        $(#[$doc:meta])*
        $Generator:ident, $Yielder:ident, $Step:ident: $Cont:ident, $Mode:ident, $Body:ident $(+ $Send:ident)?
    ) => {
        /// Why a lending generator's body has stopped. Only signatures name it.
        pub struct $Step<'a, T: Lendable + 'a>(Stop<Borrowed<'a, T>, $Cont<'a, (), Self>, ()>);

        /// Lets a body give items that borrow its locals. `T` is their type, such as `&str` or `&mut [u8]`.
        pub struct $Yielder<'a, T: Lendable + 'a>(Tag<'a, $Step<'a, T>>);

        impl<'a, T: Lendable> $Yielder<'a, T> {
            /// `give(item).cps()` gives `item` to the caller, and suspends the body until the caller is done with it.
            ///
            /// # Panics
            /// If it is called from outside the body that was given this handle.
            #[inline(always)]
            #[track_caller]
            pub fn give<'k, 's, 'x: 's, B>(
                &self,
                item: T::For<'x>,
                cx: EnclosingReset<'k, 's, '_, B, B, $Mode>,
            ) -> CallStep<'k, 's, ()> {
                borrowed::give(self.0, item, cx)
            }
        }

        /// A generator whose items may borrow its body's locals, each until the next call. `T` is their type, such as
        /// `&str` or `&mut [u8]`.
        $(#[$doc])*
        #[must_use = "a generator does nothing until it is asked for an item"]
        pub struct $Generator<'a, T: Lendable + 'a>(Borrowing<$Step<'a, T>, $Cont<'a, (), $Step<'a, T>>>);

        impl<'a, T: Lendable> $Generator<'a, T> {
            /// The body starts when the first item is asked for.
            #[inline]
            pub fn new(body: impl $Body<'a, ($Yielder<'a, T>,), $Step<'a, T>, Output = ()> $(+ $Send)? + 'a) -> Self {
                Self(Borrowing::new(Routine::new(move |tag, (), cx| body.call_once(($Yielder(tag),), cx.pass()))))
            }

            /// Runs the body until it gives an item. Once it has returned or panicked, this is `None`.
            #[inline(always)]
            #[expect(clippy::should_implement_trait, reason = "an `Iterator`'s items cannot borrow from it")]
            pub fn next(&mut self) -> Option<T::For<'_>> {
                self.0.resume()
            }

            /// `next_here().cps()` is as [`next`](Self::next), but the body may also use the caller's handles.
            pub fn next_here<'k, 's, 'x: 's, B>(
                &'x mut self,
                cx: EnclosingReset<'k, 's, '_, B, B, $Mode>,
            ) -> CallStep<'k, 's, Option<T::For<'x>>> {
                resume_here!(&mut self.0, (), $Mode, cx, identity)
            }
        }

        impl<'a, T: Lendable> Lends<'a> for $Step<'a, T> {
            type Lent = T;
        }

        common!(<T: Lendable> $Step $Yielder $Generator, $Cont, $Mode, Borrowed<'a, T>, (), ());
    };
}

lending_generators!(LendingGenerator, LendingYielder, LendingStep: OnceCont, Once, ShiftingFnOnce);
lending_generators! {
    ///
    /// This form can move between threads. Its body is a `shifting!(send, …)`, and the functions that use its
    /// handle have `#[cps(send)]`.
    SendLendingGenerator, SendLendingYielder, SendLendingStep: SendOnceCont, SendOnce, SendShiftingFnOnce + Send
}
