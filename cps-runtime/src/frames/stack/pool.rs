//! The memory of chunks. Each thread keeps some small ones, as a multi-shot resumption needs one and soon frees it.
//!
//! Debug builds keep none, so that a memory checker sees every chunk come and go.

use alloc::alloc::{Layout, alloc, dealloc, handle_alloc_error};

/// Room for three small frames. With `malloc`'s own word this is 96 bytes, or 104 in a debug build.
pub const FIRST_CHUNK: usize = crate::frames::stack::CHUNK_OVERHEAD + 48;
/// Each later chunk of a run is this many times as large as the last.
pub const GROWTH: usize = 4;
pub const ALIGN: usize = 8;

#[inline]
pub fn allocate(size: usize) -> *mut u8 {
    kept::take(size).unwrap_or_else(|| allocate_new(size))
}

#[inline(never)]
fn allocate_new(size: usize) -> *mut u8 {
    assert!(u32::try_from(size).is_ok(), "a frame is larger than 4 GiB");
    let layout = Layout::from_size_align(size, ALIGN).expect("a frame fits in memory");
    kept::open();
    // SAFETY: a chunk has a header, so the size is not zero.
    let memory = unsafe { alloc(layout) };
    if memory.is_null() { handle_alloc_error(layout) } else { memory }
}

/// # Safety
/// `allocate` gave the memory for this size, and nothing uses it any more.
#[inline]
pub unsafe fn free(memory: *mut u8, size: usize) {
    // SAFETY: `allocate` used this size and alignment, and the memory is either kept or freed, not both.
    unsafe {
        if !kept::give(memory, size) {
            dealloc(memory, Layout::from_size_align_unchecked(size, ALIGN));
        }
    }
}

#[cfg(all(feature = "std", not(debug_assertions)))]
mod kept {
    use super::{FIRST_CHUNK, GROWTH};
    use core::cell::Cell;
    use core::ptr::null_mut;

    const SIZES: [usize; 2] = [FIRST_CHUNK, FIRST_CHUNK * GROWTH];
    const BYTES_OF_EACH: usize = 64 << 10;

    /// Free chunks, each of which starts with a pointer to the next.
    struct List {
        first: Cell<*mut u8>,
        /// How many more it may take. That is none until `Keeper` is there to free them, and none after.
        room: Cell<usize>,
    }

    struct Keeper;

    std::thread_local! {
        // Without a destructor, using this needs no check.
        static LISTS: [List; 2] = const { [const { List { first: Cell::new(null_mut()), room: Cell::new(0) } }; 2] };
        static KEEPER: Keeper = {
            LISTS.with(|lists| lists.iter().zip(SIZES).for_each(|(list, size)| list.room.set(BYTES_OF_EACH / size)));
            Keeper
        };
    }

    impl Drop for Keeper {
        fn drop(&mut self) {
            for size in SIZES {
                while let Some(memory) = take(size) {
                    with_list(size, |list| Some(list.room.replace(0)));
                    // SAFETY: `take` has removed the memory from the list for this size.
                    unsafe { super::free(memory, size) }
                }
                with_list(size, |list| Some(list.room.replace(0)));
            }
        }
    }

    #[inline]
    fn with_list<R>(size: usize, work: impl FnOnce(&List) -> Option<R>) -> Option<R> {
        LISTS.with(|lists| work(&lists[SIZES.iter().position(|&kept| kept == size)?]))
    }

    #[inline]
    pub fn open() {
        _ = KEEPER.try_with(|_| {});
    }

    #[inline]
    pub fn take(size: usize) -> Option<*mut u8> {
        with_list(size, |list| {
            let first = Some(list.first.get()).filter(|first| !first.is_null())?;
            // SAFETY: `give` wrote a pointer at the start of each chunk in the list.
            list.first.set(unsafe { first.cast::<*mut u8>().read() });
            list.room.set(list.room.get() + 1);
            Some(first)
        })
    }

    /// Returns whether it took the memory.
    ///
    /// # Safety
    /// As for [`super::free`].
    #[inline]
    pub unsafe fn give(memory: *mut u8, size: usize) -> bool {
        let keep = |list: &List| {
            list.room.set(list.room.get().checked_sub(1)?);
            // SAFETY: the caller gives up the memory, which is aligned for a pointer.
            unsafe { memory.cast::<*mut u8>().write(list.first.replace(memory)) };
            Some(())
        };
        with_list(size, keep).is_some()
    }
}

#[cfg(not(all(feature = "std", not(debug_assertions))))]
mod kept {
    pub fn open() {}

    pub fn take(_: usize) -> Option<*mut u8> {
        None
    }

    /// # Safety
    /// It asks nothing, as it takes nothing.
    pub unsafe fn give(_: *mut u8, _: usize) -> bool {
        false
    }
}
