//! Threads that wait for the same thing, in the order that they came.

use super::park::park;
use super::{Thread, scheduler};
use cps_runtime::cps;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Waiters {
    queue: RefCell<BTreeMap<u64, Thread>>,
    last_ticket: Cell<u64>,
    woken: Cell<usize>,
}

/// A thread's place in the queue. If the thread is woken but then cancelled or timed out, dropping this wakes the next.
struct Ticket<'a> {
    waiters: &'a Waiters,
    number: u64,
    has_resumed: bool,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let was_woken = self.waiters.queue.borrow_mut().remove(&self.number).is_none();
        if was_woken {
            self.waiters.woken.update(|woken| woken - 1);
            if !self.has_resumed {
                self.waiters.wake_one();
            }
        }
    }
}

#[cps]
impl Waiters {
    /// Stops until this thread is woken in its turn. The caller must check its condition again afterwards.
    pub fn wait(&self) {
        let number = self.last_ticket.get() + 1;
        self.last_ticket.set(number);
        self.queue.borrow_mut().insert(number, scheduler::with(|scheduler| scheduler.running()));
        let mut ticket = Ticket { waiters: self, number, has_resumed: false };
        // It keeps its place if something else wakes the thread.
        while self.is_waiting(number) {
            park().cps();
        }
        ticket.has_resumed = true;
        drop(ticket);
    }

    fn is_waiting(&self, number: u64) -> bool {
        self.queue.borrow().contains_key(&number)
    }

    /// How many have been woken and have yet to run. What they were woken for is theirs, not a newcomer's.
    pub fn woken(&self) -> usize {
        self.woken.get()
    }

    /// Wakes the thread that has waited longest, and returns whether there was one.
    pub fn wake_one(&self) -> bool {
        let Some((_, thread)) = self.queue.borrow_mut().pop_first() else { return false };
        self.woken.update(|woken| woken + 1);
        scheduler::try_with(|scheduler| scheduler.wake(thread));
        true
    }

    pub fn wake_all(&self) {
        while self.wake_one() {}
    }
}
