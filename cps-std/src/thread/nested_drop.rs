//! Drops that can lead to each other without end: a thread's local cancels another thread, whose local cancels a third.
//!
//! Putting the inner ones off would keep the stack flat, but `cancel` promises that the locals are gone when it returns.
//! So the stack grows instead.

/// Drops `value`, on a new segment of stack if many such drops have filled this one.
pub fn drop_nested<T>(value: T) {
    cps_runtime::with_room(move || drop(value));
}
