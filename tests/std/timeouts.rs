//! Timeouts in green threads.

use crate::{AGES, MOMENT, Noisy, events, log, run};
use cps_runtime::shifting;
use cps_std::thread::{self, Io, TimedOut, channel};
use std::io::ErrorKind;
use std::time::{Duration, Instant};

#[test]
fn a_timeout_drops_the_locals_of_a_body_that_waits_too_long() {
    run(shifting!(|io: Io| {
        let (start, mut progress) = (Instant::now(), 0);
        let body = shifting!(|| {
            let _local = Noisy("local");
            progress += 1;
            io.suspend().cps();
            progress += 1;
        });
        assert_eq!(io.timeout(5 * MOMENT, body).cps(), Err(TimedOut));
        assert_eq!((progress, events()), (1, "local".into()));
        assert!(start.elapsed() >= 5 * MOMENT);
    }));
}

#[test]
fn a_timeout_that_loses_leaves_no_timer() {
    let result = thread::run(shifting!(|io: Io| {
        assert_eq!(io.timeout(AGES, shifting!(|| io.yield_now().cps())).cps(), Ok(()));
        io.suspend().cps();
    }));
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Deadlock);
}

#[test]
fn the_earlier_of_two_nested_timeouts_ends_its_own_body() {
    let cases = [(AGES, MOMENT, Ok(Err(TimedOut))), (MOMENT, AGES, Err(TimedOut)), (MOMENT, MOMENT, Err(TimedOut))];
    for (outer, inner, expected) in cases {
        run(shifting!(move |io: Io| {
            let sleeping = shifting!(|| io.timeout(inner, shifting!(|| io.sleep(2 * AGES).cps())).cps());
            assert_eq!(io.timeout(outer, sleeping).cps(), expected);
            let suspended = shifting!(|| io.timeout(inner, shifting!(|| io.suspend().cps())).cps());
            assert_eq!(io.timeout(outer, suspended).cps(), expected);
        }));
    }
}

#[test]
fn a_timeout_touches_no_other_thread() {
    run(shifting!(|io: Io| {
        let body = shifting!(|| {
            let child = io.spawn(shifting!(move || {
                io.sleep(5 * MOMENT).cps();
                log("child");
            }));
            io.suspend().cps();
            drop(child);
        });
        assert_eq!(io.timeout(MOMENT, body).cps(), Err(TimedOut));
        while events().is_empty() {
            io.sleep(MOMENT).cps();
        }
    }));
}

#[test]
fn a_body_that_never_has_to_wait_still_times_out() {
    run(shifting!(|io: Io| {
        let (sender, receiver) = channel(1);
        let busy = shifting!(|| {
            while sender.send(()).cps().is_ok() {
                receiver.receive().cps();
            }
        });
        assert_eq!(io.timeout(MOMENT, busy).cps(), Err(TimedOut));
    }));
}

#[test]
fn a_timeout_of_zero_always_takes_what_is_ready() {
    run(shifting!(|io: Io| {
        let (sender, receiver) = channel(500);
        for n in 0..500 {
            sender.send(n).cps().unwrap();
        }
        for n in 0..500 {
            assert_eq!(io.timeout(Duration::ZERO, shifting!(|| receiver.receive().cps())).cps(), Ok(Some(n)));
        }
        assert_eq!(io.timeout(Duration::ZERO, shifting!(|| receiver.receive().cps())).cps(), Err(TimedOut));
    }));
}
