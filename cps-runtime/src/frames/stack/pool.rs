//! Small blocks of memory, kept for reuse by each thread. Every branch of a search needs a chunk or a copy of a local,
//! and soon frees it again.
//!
//! Debug builds keep none, so that a memory checker sees every block come and go.

use alloc::alloc::{Layout, alloc, dealloc, handle_alloc_error};

pub use kept::{give, take};

pub const ALIGN: usize = 8;

/// Memory for `size` bytes, which is not zero, with the alignment [`ALIGN`].
#[inline]
pub fn allocate(size: usize) -> *mut u8 {
    kept::take(size).unwrap_or_else(|| allocate_new(kept::rounded(size)))
}

#[inline(never)]
fn allocate_new(size: usize) -> *mut u8 {
    assert!(size > 0 && u32::try_from(size).is_ok(), "a frame is larger than 4 GiB");
    let layout = Layout::from_size_align(size, ALIGN).expect("a frame fits in memory");
    kept::open();
    // SAFETY: the size is not zero.
    let memory = unsafe { alloc(layout) };
    if memory.is_null() { handle_alloc_error(layout) } else { memory }
}

/// # Safety
/// [`allocate`] gave the memory for this size, and nothing uses it any more.
#[inline]
pub unsafe fn free(memory: *mut u8, size: usize) {
    // SAFETY: `allocate_new` used this layout, and the memory is either kept or freed, not both.
    unsafe {
        if !kept::give(memory, size) {
            dealloc(memory, Layout::from_size_align_unchecked(kept::rounded(size), ALIGN));
        }
    }
}

#[cfg(all(feature = "std", not(debug_assertions)))]
mod kept {
    use core::cell::Cell;
    use core::ptr::null_mut;

    /// List `n` has blocks of `16 * n + 8` bytes, the sizes that `malloc` does not round up.
    const LIST_COUNT: usize = 23;

    /// Free blocks of one size, each of which starts with a pointer to the next.
    struct List {
        first: Cell<*mut u8>,
        /// How many more it may take. That is none until `Keeper` is there to free them, and none after.
        room: Cell<usize>,
    }

    /// Frees the lists when the thread ends.
    struct Keeper;

    std::thread_local! {
        // Without a destructor, using this needs no check.
        static LISTS: [List; LIST_COUNT] =
            const { [const { List { first: Cell::new(null_mut()), room: Cell::new(0) } }; LIST_COUNT] };
        static KEEPER: Keeper = {
            sizes().for_each(|size| set_room(size, capacity(size)));
            Keeper
        };
    }

    impl Drop for Keeper {
        fn drop(&mut self) {
            for size in sizes() {
                while let Some(memory) = take(size) {
                    set_room(size, 0);
                    // SAFETY: `take` has removed the memory from the list for this size.
                    unsafe { super::free(memory, size) }
                }
                set_room(size, 0);
            }
        }
    }

    /// How many blocks of this size are kept. A deep search has a small one for each choice. The sum is under 512 KiB.
    fn capacity(size: usize) -> usize {
        if size <= 128 { 512 } else { (16 << 10) / size }
    }

    fn sizes() -> impl Iterator<Item = usize> {
        (0..LIST_COUNT).map(|index| 16 * index + 8)
    }

    #[inline]
    fn index(size: usize) -> usize {
        (size + 7) / 16
    }

    /// The size of the block that serves for `size` bytes.
    #[inline]
    pub fn rounded(size: usize) -> usize {
        if index(size) < LIST_COUNT { 16 * index(size) + 8 } else { size }
    }

    #[inline]
    fn with_list<R>(size: usize, work: impl FnOnce(&List) -> Option<R>) -> Option<R> {
        LISTS.with(|lists| work(lists.get(index(size))?))
    }

    fn set_room(size: usize, room: usize) {
        with_list(size, |list| Some(list.room.replace(room)));
    }

    /// Lets this thread keep blocks from now on.
    #[inline]
    pub fn open() {
        _ = KEEPER.try_with(|_| {});
    }

    #[inline]
    pub fn take(size: usize) -> Option<*mut u8> {
        with_list(size, |list| {
            let first = Some(list.first.get()).filter(|first| !first.is_null())?;
            // SAFETY: `give` wrote a pointer at the start of each block in the list.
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
            // SAFETY: the caller gives up the memory, which is large enough and aligned for a pointer.
            unsafe { memory.cast::<*mut u8>().write(list.first.replace(memory)) };
            Some(())
        };
        with_list(size, keep).is_some()
    }
}

#[cfg(not(all(feature = "std", not(debug_assertions))))]
mod kept {
    pub fn rounded(size: usize) -> usize {
        size
    }

    pub fn open() {}

    pub fn take(_: usize) -> Option<*mut u8> {
        None
    }

    /// # Safety
    /// As for [`super::free`].
    pub unsafe fn give(_: *mut u8, _: usize) -> bool {
        false
    }
}
