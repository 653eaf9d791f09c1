//! The loop that runs the threads.

use super::scheduler::{self, State, Step, discard};
use super::{Io, JoinError, reactor};
use cps_runtime::{ShiftingFnOnce, shifting};
use std::io::{Error, ErrorKind, Result};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// How many turns are run before timers and sockets are looked at again.
const TURNS_PER_POLL: usize = 64;

/// Runs `main` as a green thread, and with it all that are spawned, until it ends. Those that are left are cancelled.
///
/// # Errors
/// If the system's poller fails; with [`ErrorKind::Deadlock`] if every thread waits and nothing could wake one; and with
/// [`ErrorKind::Interrupted`] if `main` is cancelled.
///
/// # Panics
/// If `main` does, or if this is called from a green thread.
pub fn run<T: 'static>(main: impl ShiftingFnOnce<'static, (Io,), Step, Output = T> + 'static) -> Result<T> {
    reactor::open()?;
    let _close = Close;
    let main = Io::NEW.spawn(shifting!(move || main.call_once((Io::NEW,)).cps()));
    loop {
        for _ in 0..TURNS_PER_POLL {
            let Some(state) = scheduler::with(|scheduler| scheduler.start_turn()) else { break };
            take_turn(state);
            if main.is_finished() {
                return match main.try_join().expect("it has ended") {
                    Ok(value) => Ok(value),
                    Err(JoinError::Panicked(panic)) => resume_unwind(panic),
                    Err(cancelled) => Err(Error::new(ErrorKind::Interrupted, cancelled.to_string())),
                };
            }
        }
        reactor::poll(scheduler::with(|scheduler| scheduler.idle_time()))?;
        scheduler::with(|scheduler| scheduler.fire_timers());
    }
}

fn take_turn(state: State) {
    let outcome = catch_unwind(AssertUnwindSafe(|| match state {
        State::New(start) => start(),
        State::Parked(k, tag) => {
            scheduler::set_tag(tag);
            k.resume(())
        }
        _ => unreachable!("only a thread with something to do gets a turn"),
    }));
    if let Some(state) = scheduler::with(|scheduler| scheduler.end_turn(outcome)) {
        discard(Some(state));
    }
}

struct Close;

impl Drop for Close {
    fn drop(&mut self) {
        // A destructor may spawn more.
        while let threads @ [_, ..] = &mut scheduler::with(|scheduler| scheduler.clear())[..] {
            threads.iter_mut().for_each(|state| discard(Some(std::mem::replace(state, State::Cancelled))));
        }
        reactor::close();
    }
}
