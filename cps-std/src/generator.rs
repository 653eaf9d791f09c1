//! Iterators and coroutines, written as functions that give one item at a time and are suspended in between.
//!
//! ```
//! use cps_runtime::{cps, shifting};
//! use cps_std::generator::{Generator, Yielder};
//!
//! #[cps]
//! fn ruler(height: u32, out: Yielder<'_, u32>) {
//!     if height > 0 {
//!         ruler(height - 1, out);
//!         out.give(height).cps();
//!         ruler(height - 1, out);
//!     }
//! }
//!
//! let marks = Generator::new(shifting!(|out: Yielder<'_, _>| ruler(3, out).cps()));
//! assert_eq!(marks.collect::<Vec<_>>(), [1, 2, 1, 3, 1, 2, 1]);
//! ```

use cps_runtime::{OnceCont, SendOnceCont, SendShiftingFnOnce, ShiftingFnOnce, Tag, cps, prompt, reset, resume, shift};
use std::cell::Cell;
use std::iter::FusedIterator;
use std::rc::Rc;

/// What a coroutine did when it was resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumed<Y, R> {
    /// It gave this, and can be resumed again.
    Yielded(Y),
    /// Its body returned this.
    Returned(R),
}

/// Defines the types twice: for one thread, and with `Send`.
macro_rules! generators {
    (
        $(#[$doc:meta])*
        $Generator:ident, $Coroutine:ident, $Yielder:ident, $Step:ident, $Cont:ident, $Body:ident, $($send:ident $Send:ident)?
    ) => {
        /// Why a generator's or a coroutine's body has stopped. Only signatures name it.
        pub struct $Step<'a, Y, I = (), R = ()>(Stop<Y, R, $Cont<'a, I, Self>>);

        /// Lets a body give `Y`s, and get an `I` back for each. `R` is what the body returns.
        pub struct $Yielder<'a, Y, I = (), R = ()>(Tag<'a, $Step<'a, Y, I, R>>);

        #[cps]
        impl<'a, Y, I, R> $Yielder<'a, Y, I, R> {
            /// Gives `item` to the caller and suspends the body. Returns the value that it is next resumed with.
            ///
            /// # Panics
            /// If it is called from outside the body that was given this handle.
            #[inline]
            pub fn give(&self, item: Y) -> I {
                shift!(self.0, |k: $Cont<'a, I, $Step<'a, Y, I, R>>| $Step(Stop::Yielded(item, k)))
            }
        }

        /// A function that takes an `I` on each resume, and gives a `Y` or at last an `R`.
        $(#[$doc])*
        pub struct $Coroutine<'a, Y, I, R = ()>(Option<$Cont<'a, I, $Step<'a, Y, I, R>>>);

        #[cps]
        impl<'a, Y: 'a, I: 'a, R: 'a> $Coroutine<'a, Y, I, R> {
            /// The body starts on the first [`resume`](Self::resume), whose value is its second argument.
            pub fn new(
                body: impl $Body<'a, ($Yielder<'a, Y, I, R>, I), $Step<'a, Y, I, R>, Output = R> + 'a $(+ $Send)?,
            ) -> Self {
                Self::prepare(body, |out, first| (out, first))
            }

            /// Suspends just before the body, so that the first resume is like any other.
            fn prepare<Args: 'a, F>(body: F, arguments: fn($Yielder<'a, Y, I, R>, I) -> Args) -> Self
            where
                F: $Body<'a, Args, $Step<'a, Y, I, R>, Output = R> + 'a $(+ $Send)?,
            {
                let start = Rc::new(Cell::new(None));
                let place = Rc::clone(&start);
                reset!(prompt!(move |tag| {
                    let first = shift!(tag, |k: $Cont<'a, I, $Step<'a, Y, I, R>>| {
                        place.set(Some(k));
                        $Step(Stop::Returned(None))
                    });
                    $Step(Stop::Returned(Some(F::call_once(body, arguments($Yielder(Tag::unscoped(tag)), first)).cps())))
                }));
                Self(start.take())
            }

            /// Runs the body until it gives an item or returns. After that, or after a panic, this is `None`.
            #[inline]
            pub fn resume(&mut self, value: I) -> Option<Resumed<Y, R>> {
                let step = self.0.take()?.resume(value);
                Some(self.settle(step))
            }

            /// As [`resume`](Self::resume), but the body may also use the caller's handles to suspend it.
            #[cps($($send)?)]
            pub fn resume_here(&mut self, value: I) -> Option<Resumed<Y, R>> where $(Y: $Send, I: $Send, R: $Send)? {
                let step = resume!(self.0.take()?, value);
                Some(self.settle(step))
            }

            #[inline]
            fn settle(&mut self, step: $Step<'a, Y, I, R>) -> Resumed<Y, R> {
                match step.0 {
                    Stop::Yielded(item, k) => {
                        self.0 = Some(k);
                        Resumed::Yielded(item)
                    }
                    Stop::Returned(result) => Resumed::Returned(result.expect("it has started")),
                }
            }
        }

        /// A lazy, fused iterator. An item costs the same however deep in calls it is given.
        ///
        /// Dropping it drops the locals of its body.
        $(#[$doc])*
        #[must_use = "a generator does nothing until it is iterated"]
        pub struct $Generator<'a, Y>($Coroutine<'a, Y, ()>);

        #[cps]
        impl<'a, Y: 'a> $Generator<'a, Y> {
            /// The body starts when the first item is asked for.
            pub fn new(body: impl $Body<'a, ($Yielder<'a, Y>,), $Step<'a, Y>, Output = ()> + 'a $(+ $Send)?) -> Self {
                Self($Coroutine::prepare(body, |out, ()| (out,)))
            }

            /// As `next`, but the body may also use the caller's handles, for example to sleep or to read a socket.
            ///
            /// If the caller is ended meanwhile, as by a timeout, so is the generator.
            #[cps($($send)?)]
            pub fn next_here(&mut self) -> Option<Y> where $(Y: $Send)? {
                self.0.resume_here(()).cps()?.item()
            }
        }

        impl<'a, Y: 'a> Iterator for $Generator<'a, Y> {
            type Item = Y;

            #[inline]
            fn next(&mut self) -> Option<Y> {
                self.0.resume(())?.item()
            }
        }

        impl<'a, Y: 'a> FusedIterator for $Generator<'a, Y> {}

        crate::handle!($Yielder<Y, I, R>);
        crate::opaque!($Step<'_, Y, I, R>);
        crate::opaque!($Coroutine<'_, Y, I, R>);
        crate::opaque!($Generator<'_, Y>);
    };
}

generators!(Generator, Coroutine, Yielder, Step, OnceCont, ShiftingFnOnce,);
generators! {
    ///
    /// This form can move between threads. Its body is a `shifting!(send, …)`, and the functions that use its
    /// handle have `#[cps(send)]`.
    SendGenerator, SendCoroutine, SendYielder, SendStep, SendOnceCont, SendShiftingFnOnce, send Send
}

enum Stop<Y, R, K> {
    Yielded(Y, K),
    /// `None` only when `prepare` stops before the body. Nobody reads that.
    Returned(Option<R>),
}

impl<Y> Resumed<Y, ()> {
    #[inline]
    fn item(self) -> Option<Y> {
        if let Self::Yielded(item) = self { Some(item) } else { None }
    }
}
