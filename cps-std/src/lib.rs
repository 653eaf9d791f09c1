//! Generators, backtracking, push parsers, futures and green threads, written with `cps_runtime`.
//!
//! All of them suspend your code in the middle of a call and resume it later, and all are used in the same way:
//!
//! 1. Write the *body* as a closure inside [`shifting!`](cps_runtime::shifting), which lets it be suspended.
//! 2. The body is passed a *handle*, whose methods suspend it. Write its type on the closure's parameter. Functions that
//!    may suspend are said to *shift*.
//! 3. A function of yours that uses the handle takes it as a parameter, and has [`#[cps]`](cps_runtime::cps) on it. It
//!    can take several handles.
//! 4. Write `.cps()` after each call of a method or function that shifts. A function's calls of itself need none.
//!
//! | Module | Handle | Gives |
//! |---|---|---|
//! | [`generator`] | `Yielder` | Iterators and coroutines, also ones that lend, or can be cloned |
//! | [`search`] | `Chooser` | Backtracking. Write `shifting!(multi, …)` and `#[cps(multi)]`. |
//! | [`parse`] | `Input` | Parsers that are fed chunks |
//! | [`replay`] | `Recorder` | Computations that can be saved, and rebuilt by running them again |
//! | [`future`] | `Awaiter` | A `Future` that can recurse, and wait for other futures |
//! | `thread`, with the feature `threads` | `Io` | Green threads, timers, channels and TCP |
//!
//! Inside, each part runs the body in a `prompt!`, and the handle holds that prompt's tag. Each module's `Step` is the
//! *answer type*: what the prompt gives when the body stops or ends. It is public only because signatures name it.
#![forbid(unsafe_code)]

pub mod future;
pub mod generator;
pub mod parse;
pub mod replay;
pub mod search;
#[cfg(feature = "threads")]
pub mod thread;

/// `Clone`, `Copy` and `Debug` for a handle. `derive` would require the same of its type parameters.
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
