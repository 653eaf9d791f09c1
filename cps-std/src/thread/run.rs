//! The loop that runs the threads.

use super::scheduler::{self, State, Step, discard};
use super::{Io, JoinError, JoinHandle, linger, reactor};
use cps_runtime::{ShiftingFnOnce, shifting};
use std::io::{Error, ErrorKind, Result};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// How many turns are run before timers and sockets are looked at again.
const TURNS_PER_POLL: usize = 64;

/// Runs `main` as a green thread, and with it all that are spawned, until it ends. Those that are left are cancelled.
///
/// Then it waits, for two seconds at most, for the peers of connections that [`close`](super::Buffered::close) has
/// closed.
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
    run_until_finished(&main)?;
    let result = main.try_join().expect("it has ended");
    // This closes the other threads' sockets, which may be the very peers to wait for.
    cancel_all();
    // A failure here is no reason to lose the result.
    _ = linger::restart().iter().try_for_each(run_until_finished);
    match result {
        Ok(value) => Ok(value),
        Err(JoinError::Panicked(panic)) => resume_unwind(panic),
        Err(cancelled) => Err(Error::new(ErrorKind::Interrupted, cancelled.to_string())),
    }
}

fn run_until_finished<T: 'static>(thread: &JoinHandle<T>) -> Result<()> {
    let mut turns = 0;
    while !thread.is_finished() {
        if turns < TURNS_PER_POLL
            && let Some(state) = scheduler::with(|scheduler| scheduler.start_turn())
        {
            take_turn(state);
            turns += 1;
        } else {
            reactor::poll(scheduler::with(|scheduler| scheduler.idle_time()))?;
            scheduler::with(|scheduler| scheduler.fire_timers());
            turns = 0;
        }
    }
    Ok(())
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

fn cancel_all() {
    // A destructor may spawn more.
    while let threads @ [_, ..] = &mut scheduler::with(|scheduler| scheduler.clear())[..] {
        threads.iter_mut().for_each(|state| discard(Some(std::mem::replace(state, State::Cancelled))));
    }
}

/// Cleans up when `run` ends, also by an error or a panic.
struct Close;

impl Drop for Close {
    fn drop(&mut self) {
        cancel_all();
        linger::abandon();
        reactor::close();
    }
}
