//! Bounded queues between green threads.

use super::park::spend;
use super::waiters::Waiters;
use cps_runtime::cps;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;

/// A queue that holds up to `capacity` values. Both ends can be cloned, and each value goes to one receiver.
///
/// # Panics
/// If `capacity` is zero.
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    assert!(capacity > 0, "a channel needs room for at least one value");
    let (values, senders, receivers, is_closed) = Default::default();
    let queue = Rc::new(Queue { values, capacity, senders, receivers, is_closed });
    (Sender(Rc::new(End(Rc::clone(&queue)))), Receiver(Rc::new(End(queue))))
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
struct End<T>(Rc<Queue<T>>);

impl<T> Drop for End<T> {
    fn drop(&mut self) {
        self.0.is_closed.set(true);
        self.0.senders.wake_all();
        self.0.receivers.wake_all();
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
        let queue = &*self.0.0;
        spend().cps();
        while !queue.is_closed.get() {
            if queue.values.borrow().len() < queue.capacity {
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
        let queue = &*self.0.0;
        spend().cps();
        while queue.values.borrow().is_empty() && !queue.is_closed.get() {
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
