//! Extensions: more native stack, for when the one in use runs low.
//!
//! `stacker::grow` maps memory for each call, which takes microseconds, and a loop at the end of a stack would pay that
//! on every turn. So each thread keeps some extensions, and switches to them itself.

use core::ops::Range;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::vec::Vec;

/// Half of it is left for the code between two checks. It is address space: only the pages that are used take memory.
const USUAL_SIZE: usize = if cfg!(target_pointer_width = "64") { 16 << 20 } else { 2 << 20 };
const MOST_SPARE: usize = 2;

std::thread_local! {
    static SPARE: RefCell<Vec<Extension>> = const { RefCell::new(Vec::new()) };
    /// From the top of each extension to its bottom.
    static ALL: RefCell<BTreeMap<usize, usize>> = const { RefCell::new(BTreeMap::new()) };
}

psm::psm_stack_manipulation! {
    yes {
        pub const CAN_SWITCH: bool = true;
        use psm::on_stack;
    }
    no {
        pub const CAN_SWITCH: bool = cfg!(all(windows, not(miri)));

        /// # Safety
        /// It asks nothing, and only stands in for `psm::on_stack`.
        unsafe fn on_stack<R>(_: *mut u8, _: usize, _: impl FnOnce() -> R) -> R {
            unreachable!("`make_room` switches stacks only where that can be done")
        }
    }
}

/// The addresses of this thread's extension that `address` is in.
pub fn containing(address: usize) -> Option<Range<usize>> {
    let next = ALL.try_with(|all| all.borrow().range(address..).next().map(|(&top, &bottom)| bottom..top));
    next.ok()?.filter(|stack| stack.contains(&address))
}

/// Calls `work` on a stack of at least `bytes`, and tells it the addresses of that.
pub fn run(bytes: usize, work: impl FnOnce(Range<usize>)) {
    let size = bytes.max(USUAL_SIZE).checked_next_power_of_two().expect("a frame fits in memory");
    if cfg!(windows) {
        // Windows changes stacks only through fibers, which `stacker` makes.
        return stacker::grow(size, || work(super::thread_stack::addresses().expect("Windows tells")));
    }
    let spare = SPARE.try_with(|spare| spare.borrow_mut().pop_if(|extension| extension.size >= size));
    let extension = spare.ok().flatten().unwrap_or_else(|| Extension::new(size));
    let work = || catch_unwind(AssertUnwindSafe(|| work(extension.addresses())));
    // SAFETY: the extension is aligned, guarded where the system allows, and used by nothing else. No panic leaves
    // `work`.
    let outcome = unsafe { on_stack(extension.bottom, extension.size, work) };
    _ = SPARE.try_with(move |spare| {
        let mut spare = spare.borrow_mut();
        if spare.len() == MOST_SPARE {
            spare.remove(0);
        }
        spare.push(extension);
    });
    outcome.unwrap_or_else(|panic| resume_unwind(panic));
}

struct Extension {
    bottom: *mut u8,
    size: usize,
}

impl Extension {
    #[cold]
    fn new(size: usize) -> Self {
        let extension = Self { bottom: memory::map(size), size };
        _ = ALL.try_with(|all| all.borrow_mut().insert(extension.addresses().end, extension.addresses().start));
        extension
    }

    fn addresses(&self) -> Range<usize> {
        self.bottom.addr()..self.bottom.addr() + self.size
    }
}

impl Drop for Extension {
    fn drop(&mut self) {
        _ = ALL.try_with(|all| all.borrow_mut().remove(&self.addresses().end));
        // SAFETY: `new` mapped this memory, and `run` keeps the extension for as long as code runs on it.
        unsafe { memory::unmap(self.bottom, self.size) }
    }
}

#[cfg(all(unix, not(target_family = "wasm")))]
mod memory {
    use libc::{MAP_ANON, MAP_FAILED, MAP_FIXED, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE, mmap};

    /// The bytes at each end of an extension that may not be touched. Valgrind takes a shorter jump of the stack
    /// pointer for a large frame.
    const GUARD: usize = if cfg!(target_pointer_width = "64") { 2 << 20 } else { 64 << 10 };
    /// OpenBSD runs code on no other memory, and Linux then spares it huge pages.
    #[cfg(any(target_os = "openbsd", target_os = "linux"))]
    const STACK: i32 = libc::MAP_STACK;
    #[cfg(not(any(target_os = "openbsd", target_os = "linux")))]
    const STACK: i32 = 0;

    pub fn map(size: usize) -> *mut u8 {
        let check = |memory: *mut libc::c_void| {
            if memory == MAP_FAILED {
                // A panic could free a pinned frame whose destructor was about to run here.
                crate::frames::abort("there is no memory for more native stack");
            }
            memory
        };
        // SAFETY: the first mapping is new, and the second replaces only its middle.
        unsafe {
            let whole = check(mmap(core::ptr::null_mut(), size + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
            let flags = MAP_PRIVATE | MAP_ANON | MAP_FIXED | STACK;
            check(mmap(whole.byte_add(GUARD), size, PROT_READ | PROT_WRITE, flags, -1, 0)).cast()
        }
    }

    /// # Safety
    /// `map(size)` returned `bottom`, and nothing uses that memory any more.
    pub unsafe fn unmap(bottom: *mut u8, size: usize) {
        // SAFETY: `map` put a guard at each end, so this is its whole mapping.
        unsafe { libc::munmap(bottom.sub(GUARD).cast(), size + 2 * GUARD) };
    }
}

/// Where memory cannot be protected, as in WebAssembly, the thread's own stack has no guard either.
#[cfg(not(all(unix, not(target_family = "wasm"))))]
mod memory {
    use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};

    fn layout(size: usize) -> Layout {
        Layout::from_size_align(size, 4096).expect("a frame fits in memory")
    }

    pub fn map(size: usize) -> *mut u8 {
        // SAFETY: the size is at least `USUAL_SIZE`, and so not zero.
        let memory = unsafe { alloc(layout(size)) };
        if memory.is_null() { handle_alloc_error(layout(size)) } else { memory }
    }

    /// # Safety
    /// `map(size)` returned `bottom`, and nothing uses that memory any more.
    pub unsafe fn unmap(bottom: *mut u8, size: usize) {
        // SAFETY: `map` allocated it with this layout.
        unsafe { dealloc(bottom, layout(size)) }
    }
}
