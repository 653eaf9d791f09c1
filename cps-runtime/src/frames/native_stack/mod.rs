//! Keeps the native stack from overflowing, at the price of a subtraction and a comparison.
//!
//! Shifting calls, and resumptions inside handlers, are ordinary nested calls, and programs make millions of them.
//!
//! Each thread remembers a [`Room`]: the addresses at which code may go on. A check that finds the stack pointer
//! elsewhere calls [`make_room`], which works out what stack that is. The user may have switched to one of their own,
//! such as a coroutine's. If the stack is low, or nothing tells its size, the work moves to an [`extension`], which is
//! another stack that this module maps.

mod extension;
mod thread_stack;

use core::mem::{ManuallyDrop, MaybeUninit};
use core::ops::Range;
use std::cell::{Cell, OnceCell};

/// The most that is used of a stack whose size comes from `stacker`. That knows nothing of coroutines, so it may be
/// wrong.
const MOST_ON_TRUST: usize = 256 << 10;
/// A check that comes this far below the limit shows that frames are large.
const LARGE_STEP: usize = 64 << 10;

/// A stack, of which the `span` bytes above `limit` may be used. The rest is for the code between two checks.
#[derive(Clone, Copy)]
struct Room {
    limit: usize,
    span: usize,
    bottom: usize,
}

impl Room {
    const NONE: Self = Self { limit: 0, span: 0, bottom: 0 };
    const ALL: Self = Self { limit: 0, span: usize::MAX, bottom: 0 };

    fn new(stack: Range<usize>, span: usize) -> Self {
        Self { limit: stack.end - span, span, bottom: stack.start }
    }

    fn of_extension(stack: Range<usize>) -> Self {
        let span = stack.len() / 2;
        Self::new(stack, span)
    }

    /// Moving to an extension is cheap, so most of the thread's stack is left for frames that no check can foresee.
    fn of_thread() -> Self {
        std::thread_local!(static THREAD: OnceCell<Room> = const { OnceCell::new() });
        let measure =
            || thread_stack::addresses().map_or(Self::NONE, |stack| Self::new(stack.clone(), stack.len() / 4));
        THREAD.with(|room| *room.get_or_init(measure))
    }

    /// What lies below `here`, if that is in the user's own `stacker::grow`. Moving at once to an extension would make
    /// their next `maybe_grow` move again, and so on at each level of a recursion.
    fn of_stacker(here: usize, thread: Self) -> Option<Self> {
        let remaining = stacker::remaining_stack().filter(|&remaining| remaining > 0)?;
        let bottom = here.checked_sub(remaining).filter(|&bottom| !thread.stack().contains(&bottom))?;
        Some(Self::new(bottom..here + 1, MOST_ON_TRUST.min(remaining / 4)))
    }

    fn stack(self) -> Range<usize> {
        self.bottom..self.limit + self.span
    }

    #[inline(always)]
    fn allows(self, here: usize) -> bool {
        here.wrapping_sub(self.limit) < self.span
    }
}

std::thread_local!(static ROOM: Cell<Room> = const { Cell::new(Room::NONE) });

#[inline(always)]
fn stack_pointer() -> usize {
    let pointer: usize;
    // A local's address would not do under AddressSanitizer, which moves locals off the stack. `pure` lets the compiler
    // merge or hoist these reads, which only moves a check within its function.
    #[cfg(all(not(miri), target_arch = "x86_64", target_pointer_width = "64"))]
    // SAFETY: the instruction only copies a register.
    unsafe {
        core::arch::asm!("mov {}, rsp", out(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    #[cfg(all(not(miri), target_arch = "aarch64", target_pointer_width = "64"))]
    // SAFETY: the instruction only copies a register.
    unsafe {
        core::arch::asm!("mov {}, sp", out(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    #[cfg(not(all(not(miri), any(target_arch = "x86_64", target_arch = "aarch64"), target_pointer_width = "64")))]
    {
        let marker = MaybeUninit::<u8>::uninit();
        pointer = marker.as_ptr().addr();
    }
    pointer
}

#[inline]
pub fn is_low() -> bool {
    !ROOM.get().allows(stack_pointer())
}

/// Tells threads apart, more cheaply than `ThreadId`.
#[inline]
pub fn thread() -> usize {
    ROOM.with(|room| std::ptr::from_ref(room).addr())
}

/// Defines `with_room` and `with_room_for`. It is a macro because each copy of the combinators needs its own.
macro_rules! define_with_room {
    () => {
        /// Calls `work`, on an extension of the native stack if this one is low.
        ///
        /// Shifting functions do this by themselves. Use it for a deep recursion in plain code.
        #[inline]
        pub fn with_room<F: FnOnce() -> R, R>(work: F) -> R {
            // `work` is called in one place only, so that it is inlined.
            if $crate::frames::native_stack::is_low() { with_room_for(0, move || with_room(work)) } else { work() }
        }

        /// As `with_room`, with at least `bytes` of stack. The frame of `work` never becomes part of the caller's.
        #[inline]
        fn with_room_for<F: FnOnce() -> R, R>(bytes: usize, work: F) -> R {
            /// # Safety
            /// `job` points to a `Job<F, R>` that has not been started.
            #[inline(never)]
            unsafe fn start<F: FnOnce() -> R, R>(job: *mut u8) {
                // SAFETY: the job is not yet started, so it still holds its closure.
                unsafe {
                    let (work, result) = &mut *job.cast::<$crate::frames::native_stack::Job<F, R>>();
                    result.write(core::mem::ManuallyDrop::take(work)());
                }
            }

            let mut job: $crate::frames::native_stack::Job<F, R> =
                (core::mem::ManuallyDrop::new(work), core::mem::MaybeUninit::uninit());
            // SAFETY: `start` has the job's types. `make_room` returns only once it has filled in the result.
            unsafe {
                $crate::frames::native_stack::make_room(bytes, start::<F, R>, (&raw mut job).cast());
                job.1.assume_init()
            }
        }
    };
}

pub(crate) use define_with_room;

define_with_room!();

/// A closure and the place for its result, to be passed through code that is not generic.
pub type Job<F, R> = (ManuallyDrop<F>, MaybeUninit<R>);

/// Calls `start(job)` once, on a stack that is not low and has at least `bytes` left.
///
/// # Safety
/// It must be sound to call `start(job)` once.
#[cold]
pub unsafe fn make_room(bytes: usize, start: unsafe fn(*mut u8), job: *mut u8) {
    struct Restore(Room);

    impl Drop for Restore {
        fn drop(&mut self) {
            ROOM.set(self.0);
        }
    }

    let run_in = |room| {
        ROOM.set(room);
        // SAFETY: each path below comes here once.
        unsafe { start(job) }
    };
    if !extension::CAN_SWITCH {
        return run_in(Room::ALL);
    }
    let (here, thread) = (stack_pointer(), Room::of_thread());
    let known = [ROOM.get(), thread].into_iter().find(|room| room.stack().contains(&here));
    let known = known.or_else(|| extension::containing(here).map(Room::of_extension));
    // Coroutines end in any order, so only the stack that this call returns to is sure to be there afterwards.
    let _restore = Restore(known.unwrap_or(thread));
    let least = match known.or_else(|| Room::of_stacker(here, thread)) {
        Some(room) if room.allows(here) && here - room.bottom >= bytes => return run_in(room),
        Some(room) if room.limit.saturating_sub(here) > LARGE_STEP => bytes.max(room.span.saturating_mul(2)),
        _ => bytes,
    };
    extension::run(least.saturating_mul(2), |stack| run_in(Room::of_extension(stack)));
}
