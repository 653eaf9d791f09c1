//! The timeouts whose bodies the running code is inside.
//!
//! A `wind!` adds each when its body starts or is resumed, and removes it when the body ends or is suspended. So a
//! stopped thread has only its one timer in the scheduler, and a body that ends in time leaves nothing to clear away.

use super::scheduler::{NEVER, Time, now};
use cps_runtime::Exit;
use std::cell::RefCell;
use std::{fmt, io};

/// The error of [`Io::timeout`](super::Io::timeout).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOut;

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the time ran out")
    }
}

impl std::error::Error for TimedOut {}

impl From<TimedOut> for io::Error {
    fn from(error: TimedOut) -> Self {
        Self::new(io::ErrorKind::TimedOut, error)
    }
}

thread_local! {
    /// Outermost first.
    static TIMEOUTS: RefCell<Vec<(Time, Exit<()>)>> = const { RefCell::new(Vec::new()) };
}

pub fn enter(deadline: Time, exit: Exit<()>) {
    TIMEOUTS.with_borrow_mut(|timeouts| timeouts.push((deadline, exit)));
}

pub fn leave() {
    TIMEOUTS.with_borrow_mut(Vec::pop);
}

pub fn earliest() -> Time {
    TIMEOUTS.with_borrow(|timeouts| timeouts.iter().map(|&(deadline, _)| deadline).min().unwrap_or(NEVER))
}

/// The way out of the outermost timeout that has run out.
pub fn expired() -> Option<Exit<()>> {
    TIMEOUTS.with_borrow(|timeouts| {
        let now = timeouts.first().map(|_| now())?;
        timeouts.iter().find(|&&(deadline, _)| deadline <= now).map(|&(_, exit)| exit)
    })
}
