//! Bounded queues between green threads.

use super::nested_drop::drop_nested;
use super::park::spend;
use super::waiters::Waiters;
use cps_runtime::cps;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;

/// A queue that holds up to `capacity` values. Both ends can be cloned, and each value goes to one receiver.
///
/// Threads that wait are served in the order that they came. Dropping the last receiver drops the values that are left.
///
/// # Panics
/// If `capacity` is zero.
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    assert!(capacity > 0, "a channel needs room for at least one value");
    let (values, senders, receivers, is_closed) = Default::default();
    let queue = Rc::new(Queue { values, capacity, senders, receivers, is_closed });
    let end = |receives| Rc::new(End { queue: Rc::clone(&queue), receives });
    (Sender(end(false)), Receiver(end(true)))
}

struct Queue<T> {
    values: RefCell<VecDeque<T>>,
    capacity: usize,
    senders: Waiters,
    receivers: Waiters,
    /// All of one end's clones have been dropped.
    is_closed: Cell<bool>,
}

/// What the clones of one end share.
struct End<T> {
    queue: Rc<Queue<T>>,
    receives: bool,
}

impl<T> Drop for End<T> {
    fn drop(&mut self) {
        self.queue.is_closed.set(true);
        self.queue.senders.wake_all();
        self.queue.receivers.wake_all();
        if self.receives {
            // A value may hold the sender of a reply that some thread waits for.
            drop_nested(self.queue.values.take());
        }
    }
}

/// The error of [`Sender::send`]: every receiver has been dropped. It holds the value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Closed<T>(pub T);

impl<T> fmt::Display for Closed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the channel has no receiver left")
    }
}

impl<T> std::error::Error for Closed<T> {}

/// The end of a [`channel`] that takes values.
pub struct Sender<T>(Rc<End<T>>);

#[cps]
impl<T> Sender<T> {
    /// Adds a value, once there is room.
    pub fn send(&self, value: T) -> Result<(), Closed<T>> {
        let queue = &*self.0.queue;
        spend().cps();
        while !queue.is_closed.get() {
            if queue.values.borrow().len() + queue.senders.woken() < queue.capacity {
                queue.values.borrow_mut().push_back(value);
                queue.receivers.wake_one();
                return Ok(());
            }
            queue.senders.wait().cps();
        }
        Err(Closed(value))
    }
}

/// The end of a [`channel`] that gives values.
pub struct Receiver<T>(Rc<End<T>>);

#[cps]
impl<T> Receiver<T> {
    /// Takes the oldest value, once there is one. It is `None` when none is left and every sender has been dropped.
    pub fn receive(&self) -> Option<T> {
        let queue = &*self.0.queue;
        spend().cps();
        while queue.values.borrow().len() <= queue.receivers.woken() && !queue.is_closed.get() {
            queue.receivers.wait().cps();
        }
        queue.senders.wake_one();
        queue.values.borrow_mut().pop_front()
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(Rc::clone(&self.0))
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self(Rc::clone(&self.0))
    }
}

crate::opaque!(Closed<T>);
crate::opaque!(Sender<T>);
crate::opaque!(Receiver<T>);
