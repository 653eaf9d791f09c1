//! Continuations, frames and the hidden interface. These are the tests to run under valgrind.

mod answers;
mod branches;
mod closures;
mod continuations;
#[path = "../common/counting.rs"]
mod counting;
mod depth;
mod escapes;
mod inference;
mod lending;
mod lifetimes;
mod loans;
mod memory;
mod misuse;
mod panics;
mod prompts;
mod proxies;
mod routines;
mod spellings;
mod threads;
mod winds;

use std::cell::RefCell;

thread_local!(static LOG: RefCell<Vec<&'static str>> = RefCell::default());

fn log(event: &'static str) {
    LOG.with_borrow_mut(|log| log.push(event));
}

/// What has been logged since the last call.
fn events() -> String {
    LOG.take().join(" ")
}

#[derive(Clone)]
struct Noisy(&'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        log(self.0);
    }
}

fn quiet_panic() -> ! {
    std::panic::resume_unwind(Box::new(()))
}

fn panics<R>(run: impl FnOnce() -> R) -> bool {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).is_err()
}

fn panic_message<R>(run: impl FnOnce() -> R) -> String {
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).err().expect("it panics");
    *panic.downcast().expect("its message is formatted")
}
