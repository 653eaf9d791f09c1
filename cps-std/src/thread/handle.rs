//! What one green thread can do with another.

use super::nested_drop::drop_nested;
use super::park::park;
use super::scheduler::{self, State, discard};
use cps_runtime::cps;
use std::any::Any;
use std::fmt;
use std::marker::PhantomData;

/// Names a green thread. Once that has ended, the methods do nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub(super) key: u32,
    pub(super) id: u64,
    local: PhantomData<*const ()>,
}

impl Thread {
    pub(super) fn new(key: u32, id: u64) -> Self {
        Self { key, id, local: PhantomData }
    }

    /// Wakes the thread from [`Io::suspend`](super::Io::suspend). If it is not there, its next one returns at once.
    pub fn resume(self) {
        scheduler::try_with(|scheduler| scheduler.grant_permit(self));
    }

    /// Ends the thread, and drops its locals now. If it is the running one, that happens when it next stops.
    pub fn cancel(self) {
        discard(scheduler::try_with(|scheduler| scheduler.finish(self, State::Cancelled)).flatten());
    }
}

/// Why a thread has no result.
#[derive(Debug)]
pub enum JoinError {
    /// It was cancelled.
    Cancelled,
    /// It panicked with this.
    Panicked(Box<dyn Any + Send>),
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Cancelled = self { "the thread was cancelled" } else { "the thread panicked" })
    }
}

impl std::error::Error for JoinError {}

/// Lets you wait for a green thread's result. Dropping it lets the thread run on.
pub struct JoinHandle<T>(Thread, PhantomData<T>);

crate::opaque!(JoinHandle<T>);

#[cps]
impl<T: 'static> JoinHandle<T> {
    pub(super) fn new(thread: Thread) -> Self {
        Self(thread, PhantomData)
    }

    /// The thread, to resume or cancel.
    pub fn thread(&self) -> Thread {
        self.0
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        scheduler::with(|scheduler| scheduler.is_finished(self.0))
    }

    /// Waits for the thread to end. A result that outlasts its [`run`](super::run) is lost, as if it were cancelled.
    pub fn join(self) -> Result<T, JoinError> {
        loop {
            if let Some(result) = self.try_join() {
                return result;
            }
            park().cps();
        }
    }

    pub(super) fn try_join(&self) -> Option<Result<T, JoinError>> {
        let result = scheduler::with(|scheduler| scheduler.try_join(self.0))?;
        Some(result.map(|value| *value.downcast().expect("the thread returns a `T`")))
    }
}

impl<T> Drop for JoinHandle<T> {
    fn drop(&mut self) {
        // The result may hold the handle of another thread.
        drop_nested(scheduler::try_with(|scheduler| scheduler.detach(self.0)));
    }
}
