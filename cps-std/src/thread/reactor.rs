//! Wakes threads for what happens outside them: sockets that become ready, and the wakers of futures.

use super::park::spend;
use super::waiters::Waiters;
use super::{Thread, scheduler};
use cps_runtime::cps;
use mio::{Events, Interest, Poll, Token, event};
use slab::Slab;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io::{Error, ErrorKind, Result};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::time::Duration;

const REMOTE: Token = Token(usize::MAX);
const UNPOISONED: &str = "nothing panics while it holds the set";

struct Reactor {
    poll: Poll,
    events: Events,
    sources: Slab<Rc<Readiness>>,
    remote: Arc<Remote>,
}

thread_local! {
    static REACTOR: RefCell<Option<Reactor>> = const { RefCell::new(None) };
    /// How many threads wait for something that the reactor would hear of.
    static EXPECTING: Cell<usize> = const { Cell::new(0) };
}

fn with<R>(work: impl FnOnce(&mut Reactor) -> R) -> R {
    REACTOR.with_borrow_mut(|reactor| work(reactor.as_mut().expect(scheduler::OUTSIDE)))
}

pub fn is_open() -> bool {
    REACTOR.with_borrow(Option::is_some)
}

pub fn open() -> Result<()> {
    assert!(!is_open(), "`thread::run` was called from a green thread; use `spawn`");
    let poll = Poll::new()?;
    let remote = Arc::new(Remote { woken: Mutex::default(), waker: mio::Waker::new(poll.registry(), REMOTE)? });
    REACTOR.set(Some(Reactor { poll, events: Events::with_capacity(1024), sources: Slab::new(), remote }));
    Ok(())
}

pub fn close() {
    let sources = REACTOR.take().into_iter().flat_map(|reactor| reactor.sources);
    sources.for_each(|(_, readiness)| readiness.is_orphaned.set(true));
}

/// Waits for events, for this long at most, and wakes the threads that they are for.
pub fn poll(timeout: Option<Duration>) -> Result<()> {
    if timeout.is_none() && EXPECTING.get() == 0 {
        return Err(Error::new(ErrorKind::Deadlock, "every green thread waits, and nothing can wake one"));
    }
    with(|Reactor { poll, events, sources, remote }| {
        match poll.poll(events, timeout) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            other => other?,
        }
        for event in &*events {
            if let Some(readiness) = sources.get(event.token().0) {
                readiness.note(event);
            } else {
                let woken = std::mem::take(&mut *remote.woken.lock().expect(UNPOISONED));
                scheduler::with(|scheduler| {
                    woken.into_iter().for_each(|(key, id)| scheduler.wake(Thread::new(key, id)))
                });
            }
        }
        Ok(())
    })
}

/// While this lives, a thread that waits is no deadlock.
pub struct Expecting(());

impl Expecting {
    pub fn new() -> Self {
        EXPECTING.set(EXPECTING.get() + 1);
        Self(())
    }
}

impl Drop for Expecting {
    fn drop(&mut self) {
        EXPECTING.set(EXPECTING.get() - 1);
    }
}

struct Remote {
    woken: Mutex<BTreeSet<(u32, u64)>>,
    waker: mio::Waker,
}

struct ThreadWaker(Arc<Remote>, (u32, u64));

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        let mut woken = self.0.woken.lock().expect(UNPOISONED);
        if woken.insert(self.1) && woken.len() == 1 {
            drop(woken);
            self.0.waker.wake().expect("the poller can be woken");
        }
    }
}

pub fn waker(thread: Thread) -> Waker {
    Arc::new(ThreadWaker(with(|reactor| Arc::clone(&reactor.remote)), (thread.key, thread.id))).into()
}

/// One direction of a socket.
#[derive(Default)]
pub struct Direction {
    /// Events come only for changes, so this is set by a call that would block, and cleared by the next event.
    is_blocked: Cell<bool>,
    waiters: Waiters,
}

#[derive(Default)]
pub struct Readiness {
    pub reading: Direction,
    pub writing: Direction,
    /// The peer has closed its side, or there is an error: no more events will come.
    has_hung_up: Cell<bool>,
    is_orphaned: Cell<bool>,
}

impl Readiness {
    fn note(&self, event: &event::Event) {
        let has_hung_up = event.is_read_closed() || event.is_write_closed() || event.is_error();
        self.has_hung_up.set(self.has_hung_up.get() || has_hung_up);
        for (direction, is_ready) in [(&self.reading, event.is_readable()), (&self.writing, event.is_writable())] {
            if is_ready || has_hung_up {
                direction.is_blocked.set(false);
                direction.waiters.wake_all();
            }
        }
    }

    /// Notes a read that did not fill its buffer. `mio` promises another event only after a call that would block, but
    /// epoll(7) says that on a stream a short read serves as well, and that saves a call for each request.
    pub fn note_short_read(&self) {
        if cfg!(target_os = "linux") && !self.has_hung_up.get() {
            self.reading.is_blocked.set(true);
        }
    }
}

/// A socket that the reactor watches.
pub struct Watched<S: event::Source> {
    pub socket: S,
    pub readiness: Rc<Readiness>,
    key: usize,
}

#[cps]
impl<S: event::Source> Watched<S> {
    pub fn new(mut socket: S, interest: Interest) -> Result<Self> {
        with(|reactor| {
            reactor.poll.registry().register(&mut socket, Token(reactor.sources.vacant_key()), interest)?;
            let readiness = Rc::<Readiness>::default();
            Ok(Self { socket, key: reactor.sources.insert(Rc::clone(&readiness)), readiness })
        })
    }

    /// Makes a call until it does not block. An event may be spurious, so each only leads to another try.
    pub fn retry<T>(&self, direction: &Direction, mut call: impl FnMut(&S) -> Result<T>) -> Result<T> {
        if self.readiness.is_orphaned.get() {
            return Err(Error::other("this socket belongs to a `thread::run` that has ended"));
        }
        spend().cps();
        loop {
            while direction.is_blocked.get() {
                let _expecting = Expecting::new();
                direction.waiters.wait().cps();
            }
            match call(&self.socket) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => direction.is_blocked.set(true),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}

impl<S: event::Source> Drop for Watched<S> {
    fn drop(&mut self) {
        if !self.readiness.is_orphaned.get() {
            with(|reactor| {
                reactor.sources.remove(self.key);
                // The socket is about to be closed, so there is nothing more to do if this fails.
                _ = reactor.poll.registry().deregister(&mut self.socket);
            });
        }
    }
}
