//! The four continuation types. Each is a captured stack, with the types and the lifetime that the stack itself lacks.

use super::context::Invariant;
use super::driver::Driver;
use super::driver::nesting::Under;
use super::mode::{Escape, Mode, Multi, Once, SendMulti, SendOnce};
use super::stack::{Frozen, Origin, Packed, Stack, Suspended};
use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::panic::Location;

/// What a handler can take.
#[diagnostic::on_unimplemented(
    message = "a handler takes a continuation, and `{Self}` is not one",
    note = "the continuations are `OnceCont`, `Cont`, `SendOnceCont` and `SendCont`"
)]
pub trait Continuation<'e> {
    /// What it is resumed with.
    type Value;
    /// What a resumption returns.
    type Answer;
    type Mode: Mode;

    /// # Safety
    /// The caller gives up `stack`, which has a chunk if the mode is one-shot. No native call is using its frames. They
    /// meet `Mode`, borrow only from each other and for `'e`, and take a `Value` to an `Answer`. The prompt in `origin` is
    /// not `THROUGH`, and stands for `Answer` and `'e`.
    unsafe fn capture(stack: Stack, origin: Origin) -> Self;
}

/// What `resume!` and `jump!` take.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be resumed here",
    note = "this takes a continuation, or a reference to a `Cont` or a `SendCont`"
)]
pub trait Resumable<'a> {
    type Value;
    type Answer;

    fn into_frames(self) -> Frames<'a, Self::Value, Self::Answer>;
}

/// One share of a continuation's frames, about to be run.
///
/// Invariant: they borrow only from each other and for `'a`. Under a prompt that stops shifts, they take an `A` to a
/// `B`.
pub struct Frames<'a, A, B>(Suspended, Invariant<(&'a (), A, B)>);

impl<A, B> Frames<'_, A, B> {
    /// # Safety
    /// The result has no lifetime. The caller must neither run it nor drop it once `'a` has ended.
    #[inline]
    pub(super) unsafe fn into_suspended(self) -> Suspended {
        let this = ManuallyDrop::new(self);
        // SAFETY: the frames move out of `this`, which is not dropped.
        unsafe { (&raw const this.0).read() }
    }

    #[inline]
    #[track_caller]
    fn resume(self, value: A) -> B {
        // SAFETY: the frames take an `A` to a `B`. This share is used up, or captured anew, before this returns.
        unsafe {
            let (stack, prompt) = self.into_suspended().into_parts();
            Driver::resume(stack, prompt, Under::plain_code(Location::caller()), value)
        }
    }
}

// The field does the work. This makes the borrow checker keep `'a` alive until then.
impl<A, B> Drop for Frames<'_, A, B> {
    #[inline]
    fn drop(&mut self) {}
}

/// What a handler that ignores its continuation takes. The frames are dropped before it starts.
pub struct Abandoned<A, B>(Invariant<(A, B)>);

impl<A, B> Continuation<'_> for Abandoned<A, B> {
    type Value = A;
    type Answer = B;
    type Mode = Escape;

    #[inline]
    unsafe fn capture(stack: Stack, _: Origin) -> Self {
        // SAFETY: the caller gives up the stack.
        unsafe { stack.release() };
        Self(PhantomData)
    }
}

/// Stands for the locals in a continuation. They may hold a `&mut` or a `Cell`, so it is not unwind safe.
trait Locals {}

macro_rules! continuation {
    ($(#[$doc:meta])* $name:ident($frames:ident), $mode:ty) => {
        $(#[$doc])*
        ///
        /// A continuation is the rest of a computation, from a `shift!` up to its `reset!`, as a value. Resuming it
        /// with an `A` makes that the value of the `shift!`, and returns the `B` that the rest of the computation then
        /// gives. It can be stored or returned, for as long as `'a`, which bounds what it borrows from outside its
        /// `reset!`.
        #[must_use = "dropping a continuation abandons the rest of its computation"]
        pub struct $name<'a, A, B>($frames, Invariant<(&'a (), A, B)>, PhantomData<dyn Locals>);

        impl<'e, A, B> Continuation<'e> for $name<'e, A, B> {
            type Value = A;
            type Answer = B;
            type Mode = $mode;

            #[inline]
            unsafe fn capture(stack: Stack, origin: Origin) -> Self {
                // SAFETY: the caller gives up the stack, and multi-shot modes count every frame.
                Self(unsafe { $frames::new(stack, origin) }, PhantomData, PhantomData)
            }
        }

        impl<'a, A, B> Resumable<'a> for $name<'a, A, B> {
            type Value = A;
            type Answer = B;

            #[inline]
            fn into_frames(self) -> Frames<'a, A, B> {
                let this = ManuallyDrop::new(self);
                // SAFETY: the frames move out of `this`, which is not dropped.
                Frames(unsafe { (&raw const this.0).read() }.into_suspended(), PhantomData)
            }
        }

        /// Drops the locals that it holds, in the order that a panic at the shift would.
        // The field does the work. This makes the borrow checker keep `'a` alive until then.
        impl<A, B> Drop for $name<'_, A, B> {
            #[inline]
            fn drop(&mut self) {}
        }

        impl<A, B> fmt::Debug for $name<'_, A, B> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut fields = f.debug_struct(stringify!($name));
                self.0.origin().describe(&mut fields);
                fields.finish_non_exhaustive()
            }
        }

        // The frames are on the heap.
        impl<A, B> Unpin for $name<'_, A, B> {}
    };
}

macro_rules! one_shot {
    ($(#[$doc:meta])* $name:ident, $mode:ty) => {
        continuation!($(#[$doc])* $name(Packed), $mode);

        impl<A, B> $name<'_, A, B> {
            /// Runs the rest of the computation, with `value` as the result of the `shift!`.
            #[inline]
            #[track_caller]
            pub fn resume(self, value: A) -> B {
                self.into_frames().resume(value)
            }
        }
    };
}

macro_rules! multi_shot {
    ($(#[$doc:meta])* $name:ident, $mode:ty) => {
        continuation!($(#[$doc])* $name(Frozen), $mode);

        impl<A, B> $name<'_, A, B> {
            /// Runs the rest of the computation on a copy of its locals, with `value` as the result of the `shift!`.
            #[inline]
            #[track_caller]
            pub fn resume(&self, value: A) -> B {
                let under = Under::plain_code(Location::caller()).with_borrowing(true);
                // SAFETY: the frames have the types that `capture` got, and `self` keeps them until this returns.
                unsafe { Driver::resume(self.0.lend(), self.0.origin().prompt, under, value) }
            }

            /// As [`resume`](Self::resume), but gives the continuation up. Locals that no other continuation shares are
            /// moved, not cloned.
            #[inline]
            #[track_caller]
            pub fn resume_last(self, value: A) -> B {
                self.into_frames().resume(value)
            }
        }

        impl<'a, A, B> Resumable<'a> for &$name<'a, A, B> {
            type Value = A;
            type Answer = B;

            #[inline]
            fn into_frames(self) -> Frames<'a, A, B> {
                $name::clone(self).into_frames()
            }
        }

        /// Shares the frames, in constant time.
        impl<A, B> Clone for $name<'_, A, B> {
            #[inline]
            fn clone(&self) -> Self {
                Self(self.0.clone(), PhantomData, PhantomData)
            }
        }
    };
}

one_shot! {
    /// A continuation that resumes at most once. Any local may be alive across its shift.
    ///
    /// ```
    /// use cps_runtime::{OnceCont, reset, shift};
    ///
    /// let greeting = reset!(shift!(|k: OnceCont<&str, String>| k("world") + "!").to_uppercase());
    /// assert_eq!(greeting, "WORLD!");
    /// ```
    OnceCont, Once
}

one_shot! {
    /// A continuation that resumes at most once, on any thread. Locals alive across its shift must be `Send`.
    SendOnceCont, SendOnce
}

multi_shot! {
    /// A continuation that resumes any number of times. Locals that are changed or moved after its shift must be
    /// `Clone`.
    ///
    /// ```
    /// use cps_runtime::{Cont, reset, shift};
    ///
    /// let total = reset!(10 * shift!(|k: Cont<u32, u32>| k(1) + k(2)));
    /// assert_eq!(total, 30);
    /// ```
    Cont, Multi
}

multi_shot! {
    /// A continuation that resumes any number of times, on several threads at once. Locals alive across its shift
    /// must be `Send + Sync`, and `Clone` as for a [`Cont`].
    SendCont, SendMulti
}

// SAFETY: the mode makes every frame `Send`. `A` and `B` stay on the thread that resumes.
unsafe impl<A, B> Send for SendOnceCont<'_, A, B> {}
// SAFETY: a shared reference gives no access to the frames.
unsafe impl<A, B> Sync for SendOnceCont<'_, A, B> {}
// SAFETY: the mode makes every frame `Send`, all that its clones share of one `Sync`, and its count atomic.
unsafe impl<A, B> Send for SendCont<'_, A, B> {}
// SAFETY: a shared reference only reads and clones the frames that are not parked, which the mode makes `Sync`, and changes
// atomic counts.
unsafe impl<A, B> Sync for SendCont<'_, A, B> {}
