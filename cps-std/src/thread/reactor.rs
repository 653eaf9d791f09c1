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
                readiness.waiters.wake_all();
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

/// Says that a thread waits for a socket or a future. While one exists, it is no deadlock if every thread waits.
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

/// How other system threads wake green ones: they add its key and id to the set, and interrupt the poll.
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

/// What a socket shares with the reactor.
#[derive(Default)]
struct Readiness {
    /// Any event wakes them all, readers and writers alike, and each tries its call again.
    waiters: Waiters,
    /// The `run` that made the socket has ended.
    is_orphaned: Cell<bool>,
}

/// A socket that the reactor watches.
pub struct Watched<S: event::Source> {
    pub socket: S,
    readiness: Rc<Readiness>,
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
    ///
    /// It always tries before it waits. Only `WouldBlock` promises another event: a read can stop short with more
    /// queued, at TCP's urgent mark. And an earlier `WouldBlock` may be out of date, since events are collected only
    /// between turns.
    pub fn retry<T>(&self, mut call: impl FnMut(&S) -> Result<T>) -> Result<T> {
        if self.readiness.is_orphaned.get() {
            return Err(Error::other("this socket belongs to a `thread::run` that has ended"));
        }
        spend().cps();
        loop {
            match call(&self.socket) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => return result,
            }
            let _expecting = Expecting::new();
            self.readiness.waiters.wait().cps();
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
