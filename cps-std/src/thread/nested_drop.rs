//! Drops that can lead to each other without end: a thread's local cancels another thread, whose local cancels a third.
//!
//! Putting the inner ones off would keep the stack flat, but `cancel` promises that the locals are gone when it returns.
//! So the stack grows instead.

use std::cell::Cell;

/// Up to this depth the stack is not looked at. Where its size is unknown, each look would allocate a segment.
const SHALLOW: usize = 8;
/// What the destructors of one link in the chain may use.
const RED_ZONE: usize = 64 << 10;
const SEGMENT: usize = 4 << 20;

thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });

/// Drops `value`, on a new segment of stack if many such drops have filled this one.
pub fn drop_nested<T>(value: T) {
    struct Restore(usize);

    impl Drop for Restore {
        fn drop(&mut self) {
            DEPTH.set(self.0);
        }
    }

    let outer = Restore(DEPTH.replace(DEPTH.get() + 1));
    if outer.0 < SHALLOW { drop(value) } else { stacker::maybe_grow(RED_ZONE, SEGMENT, || drop(value)) }
}
