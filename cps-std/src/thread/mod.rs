//! Green threads: many sequential programs on one system thread, with timers, channels and TCP.
//!
//! A thread runs until it has to wait, and then the next that is ready takes a turn. So that a busy thread cannot
//! starve the others, it also *gives way* after at most 64 calls of sockets and channels that did not have to wait.
//!
//! ```
//! use cps_runtime::shifting;
//! use cps_std::thread::{self, Io};
//! use std::time::Duration;
//!
//! let sum = thread::run(shifting!(|io: Io| {
//!     let slow = io.spawn(shifting!(move || {
//!         io.sleep(Duration::from_millis(5)).cps();
//!         40
//!     }));
//!     slow.join().cps().unwrap() + 2
//! }));
//! assert_eq!(sum.unwrap(), 42);
//! ```

mod buffered;
mod channel;
mod handle;
mod io;
mod linger;
mod nested_drop;
mod net;
mod park;
mod reactor;
mod run;
mod scheduler;
mod timeouts;
mod waiters;

pub use buffered::Buffered;
pub use channel::{Closed, Receiver, Sender, channel};
pub use handle::{JoinError, JoinHandle, Thread};
pub use io::Io;
pub use net::{TcpListener, TcpStream};
pub use run::run;
pub use scheduler::Step;
pub use timeouts::TimedOut;
