//! `cps-std`, through its public interface.

mod buffered;
mod cancelling;
mod channels;
#[path = "../common/counting.rs"]
mod counting;
mod fairness;
mod forking;
mod futures;
mod generators;
mod lending;
mod parsers;
mod replay;
mod search;
mod search_parts;
mod tcp;
mod thread_memory;
mod threads;
mod timeouts;

use cps_runtime::ShiftingFnOnce;
use cps_std::thread::{self, Io, Step};
use std::cell::RefCell;
use std::time::Duration;

const MOMENT: Duration = Duration::from_millis(1);
/// Longer than any test, so it never passes.
const AGES: Duration = Duration::from_secs(3600);
/// Only so that a fault fails a test rather than hanging it.
const PATIENCE: Duration = Duration::from_secs(20);

thread_local!(static LOG: RefCell<Vec<String>> = RefCell::default());

fn log(event: impl ToString) {
    LOG.with_borrow_mut(|log| log.push(event.to_string()));
}

/// What has been logged since the last call.
fn events() -> String {
    LOG.take().join(" ")
}

#[derive(Clone, Debug)]
struct Noisy(&'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        log(self.0);
    }
}

fn quiet_panic() {
    std::panic::resume_unwind(Box::new("quiet"))
}

#[track_caller]
fn panic_message<R>(run: impl FnOnce() -> R) -> String {
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).err().expect("it panics");
    panic.downcast_ref::<&str>().map(|&text| text.to_owned()).unwrap_or_else(|| *panic.downcast().expect("it is text"))
}

#[track_caller]
fn run<T: 'static>(main: impl ShiftingFnOnce<'static, (Io,), Step, Output = T> + 'static) -> T {
    thread::run(main).expect("the main thread returns")
}
