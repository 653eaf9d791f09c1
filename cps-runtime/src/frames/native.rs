//! Keeps the native stack from overflowing, at the price of one comparison.

use core::mem::{ManuallyDrop, MaybeUninit};
use std::cell::Cell;

/// What plain code may use between two checks.
const RED_ZONE: usize = 128 << 10;
const SMALLEST_RED_ZONE: usize = 16 << 10;
const SEGMENT: usize = 4 << 20;

std::thread_local! {
    /// The address below which the stack is low. It starts above every address, so the first check measures it.
    static LIMIT: Cell<usize> = const { Cell::new(usize::MAX) };
}

#[inline(always)]
fn stack_pointer() -> usize {
    let marker = MaybeUninit::<u8>::uninit();
    marker.as_ptr().addr()
}

#[inline]
pub fn is_low() -> bool {
    stack_pointer() < LIMIT.get()
}

/// Tells threads apart, more cheaply than `ThreadId`.
#[inline]
pub fn thread() -> usize {
    LIMIT.with(|limit| std::ptr::from_ref(limit).addr())
}

/// Defines `with_room(work)`, which calls `work` on a new segment of stack if this one is low. It is a macro because
/// each lane needs a copy of its own.
macro_rules! define_with_room {
    () => {
        // `work` is called in one place only, so that it is inlined.
        #[inline]
        pub fn with_room<F: FnOnce() -> R, R>(work: F) -> R {
            unsafe fn retry<F: FnOnce() -> R, R>(job: *mut u8) {
                // SAFETY: `job` is the one made below, and it is started once.
                unsafe {
                    let (work, result) = &mut *job.cast::<$crate::frames::native::Job<F, R>>();
                    result.write(with_room(core::mem::ManuallyDrop::take(work)));
                }
            }

            if !$crate::frames::native::is_low() {
                return work();
            }
            let mut job: $crate::frames::native::Job<F, R> =
                (core::mem::ManuallyDrop::new(work), core::mem::MaybeUninit::uninit());
            // SAFETY: `retry` matches the job, and fills in its result.
            unsafe {
                $crate::frames::native::make_room(retry::<F, R>, (&raw mut job).cast());
                job.1.assume_init()
            }
        }
    };
}

pub(crate) use define_with_room;

define_with_room!();

/// A closure and the place for its result, to be passed through code that is not generic.
pub type Job<F, R> = (ManuallyDrop<F>, MaybeUninit<R>);

/// Calls `call(job)` once, where [`is_low`] is false.
#[cold]
pub unsafe fn make_room(call: unsafe fn(*mut u8), job: *mut u8) {
    struct Restore(usize);

    impl Drop for Restore {
        fn drop(&mut self) {
            LIMIT.set(self.0);
        }
    }

    if LIMIT.get() == usize::MAX {
        measure();
    }
    // SAFETY: the caller pairs `call` with its job.
    let call = || unsafe { call(job) };
    // The margin keeps `call`, whose frame is deeper than this one, from finding the stack low again.
    if stack_pointer().saturating_sub(SMALLEST_RED_ZONE / 2) > LIMIT.get() {
        return call();
    }
    let _restore = Restore(LIMIT.get());
    stacker::grow(SEGMENT, || {
        measure();
        call();
    });
}

fn measure() {
    // Where the platform does not tell, the stack counts as used up, and `stacker` makes one of known size.
    let remaining = stacker::remaining_stack().unwrap_or(0);
    LIMIT.set(stack_pointer() - remaining + (remaining / 2).clamp(SMALLEST_RED_ZONE, RED_ZONE));
}
