//! What delimited continuations make possible, ready to use.
//!
//! Each part runs a closure from [`shifting!`](cps_runtime::shifting), and gives it a handle. A helper takes the handle,
//! has `#[cps]` on it, and marks its calls with `.cps()`. It needs no answer type, and can use several handles at once.
//!
//! | Module | Handle | Gives |
//! |---|---|---|
//! | [`generator`] | `Yielder` | Iterators and coroutines |
//! | [`search`] | `Chooser` | Backtracking. Its helpers take `#[cps(multi)]`. |
//! | [`parse`] | `Input` | Parsers that are fed chunks |
//! | [`future`] | `Awaiter` | Shifting code as a `Future` |
//! | `thread`, with the feature `threads` | `Io` | Green threads, timers, channels and TCP |
#![forbid(unsafe_code)]

pub mod future;
pub mod generator;
pub mod parse;
pub mod search;
#[cfg(feature = "threads")]
pub mod thread;

/// `Clone`, `Copy` and `Debug` for a handle. `derive` would ask them of its type parameters too.
macro_rules! handle {
    ($name:ident $(<$($parameter:ident),*>)?) => {
        impl<$($($parameter),*)?> Clone for $name<'_, $($($parameter),*)?> {
            #[inline]
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($($parameter),*)?> Copy for $name<'_, $($($parameter),*)?> {}

        crate::opaque!($name<'_ $($(, $parameter)*)?>);
    };
}

/// `Debug` for a type whose contents are suspended code.
macro_rules! opaque {
    ($name:ident $(<$($lifetime:lifetime)? $(,)? $($parameter:ident),*>)?) => {
        impl<$($($parameter),*)?> std::fmt::Debug for $name<$($($lifetime,)? $($parameter),*)?> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

use {handle, opaque};
