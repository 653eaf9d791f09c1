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

pub use cps_runtime::coroutine::*;

use cps_runtime::{MultiShiftingFnOnce, SendMultiShiftingFnOnce, SendShiftingFnOnce, ShiftingFnOnce, cps};
use std::iter::FusedIterator;

/// Defines the iterator that goes with one kind of coroutine.
macro_rules! generators {
    (
        $(#[$doc:meta])*
        $Generator:ident: $Coroutine:ident, $Yielder:ident, $Step:ident, $Body:ident $(+ $Bound:ident)*
        $(, $send:ident $Send:ident)?
    ) => {
        /// A lazy, fused iterator. An item costs the same however deep in calls it is given.
        ///
        /// Dropping it drops the locals of its body.
        $(#[$doc])*
        #[must_use = "a generator does nothing until it is iterated"]
        pub struct $Generator<'a, Y>($Coroutine<'a, Y, ()>);

        #[cps]
        impl<'a, Y: 'a> $Generator<'a, Y> {
            /// The body starts when the first item is asked for.
            #[inline]
            pub fn new(body: impl $Body<'a, ($Yielder<'a, Y>,), $Step<'a, Y>, Output = ()> $(+ $Bound)* + 'a) -> Self {
                Self($Coroutine::with_arguments(body, |out, ()| (out,)))
            }

            /// As `next`, but the body may also use the caller's handles, for example to sleep or to read a socket.
            ///
            /// If the caller is ended meanwhile, as by a timeout, so is the generator.
            #[cps($($send)?)]
            pub fn next_here(&mut self) -> Option<Y> where $(Y: $Send)? {
                self.0.resume_here(()).cps()?.yielded()
            }
        }

        impl<'a, Y: 'a> Iterator for $Generator<'a, Y> {
            type Item = Y;

            #[inline(always)]
            fn next(&mut self) -> Option<Y> {
                self.0.resume(())?.yielded()
            }
        }

        impl<'a, Y: 'a> FusedIterator for $Generator<'a, Y> {}

        crate::opaque!($Generator<'_, Y>);
    };
}

generators!(Generator: Coroutine, Yielder, Step, ShiftingFnOnce);
generators! {
    ///
    /// This form can move between threads. Its body is a `shifting!(send, …)`, and the functions that use its
    /// handle have `#[cps(send)]`.
    SendGenerator: SendCoroutine, SendYielder, SendStep, SendShiftingFnOnce + Send, send Send
}
generators! {
    ///
    /// This form is `Clone`. Its body is a `shifting!(multi, …)`, and the functions that use its handle have
    /// `#[cps(multi)]`.
    MultiGenerator: MultiCoroutine, MultiYielder, MultiStep, MultiShiftingFnOnce + Clone
}
generators! {
    ///
    /// This form is `Clone`, `Send` and `Sync`. Its body is a `shifting!(multi, send, …)`, and the functions that use
    /// its handle have `#[cps(multi, send)]`.
    SendMultiGenerator:
    SendMultiCoroutine, SendMultiYielder, SendMultiStep, SendMultiShiftingFnOnce + Clone + Send + Sync, send Send
}

// `derive` would ask for `Y: Clone`.
macro_rules! forkable {
    ($($Generator:ident)*) => {$(
        /// Forks the body where it stands, as cloning a [`MultiCoroutine`] does.
        impl<Y> Clone for $Generator<'_, Y> {
            #[inline]
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }
    )*};
}

forkable!(MultiGenerator SendMultiGenerator);
