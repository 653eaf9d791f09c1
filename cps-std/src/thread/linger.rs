//! Keeps a closed connection's socket until the peer has closed too.
//!
//! When input reaches a socket that is gone, or is still unread as it goes, the system resets the connection and throws
//! away what it had yet to deliver. So a thread of its own reads and discards that input.

use super::buffered::with_scratch;
use super::{Io, JoinHandle, TcpStream};
use cps_runtime::{cps, shifting};
use slab::Slab;
use std::cell::RefCell;
use std::io::Read;
use std::rc::Rc;
use std::time::Duration;

/// How long a socket is kept for a peer that does not close.
const LONGEST: Duration = Duration::from_secs(30);
/// How long such a peer can hold up the program.
const PATIENCE: Duration = Duration::from_secs(2);

thread_local! {
    /// The sockets are here as well as in their threads, because the end of `main` cancels those.
    static LINGERING: RefCell<Slab<Rc<TcpStream>>> = const { RefCell::new(Slab::new()) };
}

/// Takes over a connection whose writing half is shut down.
#[cps]
pub fn start(stream: Rc<TcpStream>) {
    let has_input = stream.has_input();
    let key = LINGERING.with_borrow_mut(|lingering| lingering.insert(Rc::clone(&stream)));
    let drainer = Io::NEW.spawn(shifting!(move || {
        drain(&stream, LONGEST).cps();
        LINGERING.with_borrow_mut(|lingering| lingering.remove(key));
    }));
    // With input unread, a reset is certain if the caller goes on to exit the process.
    if has_input {
        _ = Io::NEW.timeout(PATIENCE, shifting!(move || drainer.join().cps())).cps();
    }
}

/// Once all threads are cancelled, starts new ones that give the connections a last, short time.
pub fn restart() -> Vec<JoinHandle<()>> {
    let spawn = |stream: Rc<TcpStream>| Io::NEW.spawn(shifting!(move || drain(&stream, PATIENCE).cps()));
    LINGERING.take().drain().map(spawn).collect()
}

/// Drops the sockets at once.
pub fn abandon() {
    LINGERING.take();
}

#[cps]
fn drain(stream: &TcpStream, limit: Duration) {
    let discard = |mut socket: &mio::net::TcpStream| with_scratch(|scratch| socket.read(scratch));
    _ = Io::NEW.timeout(limit, shifting!(|| while stream.retry(discard).cps().is_ok_and(|count| count > 0) {})).cps();
}
