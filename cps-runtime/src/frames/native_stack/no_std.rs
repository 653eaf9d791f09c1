//! Without `std` there is no way to measure or grow the native stack, or to tell threads apart.

#[inline]
pub fn is_low() -> bool {
    false
}

pub fn thread() -> usize {
    unreachable!("`send_task` needs `std`")
}

/// Calls `work`. With the feature `std`, that is on an extension of the native stack if this one is low.
#[inline]
pub fn with_room<R>(work: impl FnOnce() -> R) -> R {
    work()
}

macro_rules! define_with_room {
    () => {
        pub use $crate::frames::native_stack::with_room;

        #[inline]
        fn with_room_for<R>(_bytes: usize, work: impl FnOnce() -> R) -> R {
            work()
        }
    };
}

pub(crate) use define_with_room;
