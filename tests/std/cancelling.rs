//! Cancelling a green thread, in each state that it can be in.

use crate::{AGES, MOMENT, Noisy, events, log, quiet_panic, run};
use cps_runtime::{cps, shifting};
use cps_std::thread::{self, Io, JoinError, JoinHandle, Receiver, TcpListener, channel};
use std::cell::Cell;
use std::io::ErrorKind;
use std::rc::Rc;
use std::time::Duration;

const WAYS_TO_STOP: u32 = 9;

#[cps]
fn stop(io: Io, way: u32) {
    let (sender, receiver) = channel(1);
    match way {
        0 => io.yield_now().cps(),
        1 => io.suspend().cps(),
        2 => io.sleep(AGES).cps(),
        3 => io.sleep(Duration::MAX).cps(),
        4 => io.wait(std::future::pending()).cps(),
        5 => receiver.receive().cps().unwrap(),
        6 => {
            sender.send(()).cps().unwrap();
            sender.send(()).cps().unwrap();
        }
        7 => io.spawn(shifting!(move || io.suspend().cps())).join().cps().unwrap(),
        _ => drop(TcpListener::bind(io, crate::tcp::LOOPBACK).unwrap().accept().cps()),
    }
}

#[test]
fn cancelling_drops_the_locals_at_once_and_leaves_nothing_to_wait_for() {
    for (way, limit) in (0..WAYS_TO_STOP).flat_map(|way| [(way, AGES), (way, Duration::MAX)]) {
        let result = thread::run(shifting!(move |io: Io| {
            let victim = io.spawn(shifting!(move || {
                let _local = Noisy("local");
                io.timeout(limit, shifting!(|| stop(io, way).cps())).cps().unwrap();
                log("went on");
            }));
            io.yield_now().cps();
            victim.thread().cancel();
            log("cancelled");
            assert!(matches!(victim.join().cps(), Err(JoinError::Cancelled)));
            io.suspend().cps();
        }));
        assert_eq!((result.unwrap_err().kind(), events()), (ErrorKind::Deadlock, "local cancelled".into()), "{way}");
    }
}

#[test]
fn a_thread_that_is_cancelled_before_it_starts_never_runs() {
    run(shifting!(|io: Io| {
        let noisy = Noisy("taken");
        let victim = io.spawn(shifting!(move || log(format!("{noisy:?}"))));
        victim.thread().cancel();
        assert_eq!(events(), "taken");
        io.yield_now().cps();
        assert!(matches!(victim.join().cps(), Err(JoinError::Cancelled)));
    }));
    assert_eq!(events(), "");
}

#[test]
fn cancelling_a_thread_that_has_ended_touches_neither_its_result_nor_a_later_thread() {
    run(shifting!(|io: Io| {
        let first = io.spawn(shifting!(|| 1));
        let ended = first.thread();
        io.yield_now().cps();
        ended.cancel();
        assert_eq!(first.join().cps().unwrap(), 1);
        let second = io.spawn(shifting!(|| 2));
        ended.cancel();
        assert_eq!(second.join().cps().unwrap(), 2);
    }));
}

#[test]
fn a_thread_that_cancels_itself_ends_when_it_next_stops() {
    for (way, is_kept) in (0..WAYS_TO_STOP).flat_map(|way| [(way, false), (way, true)]) {
        run(shifting!(move |io: Io| {
            let victim = io.spawn(shifting!(move || {
                let _local = Noisy("local");
                io.current().cancel();
                io.spawn(shifting!(|| log("child")));
                stop(io, way).cps();
                log("went on");
            }));
            match is_kept.then_some(victim) {
                Some(victim) => assert!(matches!(victim.join().cps(), Err(JoinError::Cancelled))),
                None => io.yield_now().cps(),
            }
            io.yield_now().cps();
        }));
        assert_eq!(events(), "local child", "{way}");
    }
}

#[test]
fn cancelling_wakes_the_joiner() {
    run(shifting!(|io: Io| {
        let victim = io.spawn(shifting!(move || io.suspend().cps()));
        let thread = victim.thread();
        io.spawn(shifting!(move || thread.cancel()));
        assert!(matches!(victim.join().cps(), Err(JoinError::Cancelled)));
    }));
}

#[test]
fn cancelling_main_interrupts_the_run() {
    let result = thread::run(shifting!(|io: Io| {
        let main = io.current();
        io.spawn(shifting!(move || main.cancel()));
        io.sleep(AGES).cps();
    }));
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Interrupted);
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0()
    }
}

#[test]
fn a_destructors_panic_does_not_reach_the_canceller() {
    run(shifting!(|io: Io| {
        let victim = io.spawn(shifting!(move || {
            let _local = Noisy("local");
            let _bomb = OnDrop(quiet_panic);
            io.suspend().cps();
        }));
        io.sleep(MOMENT).cps();
        victim.thread().cancel();
        assert_eq!(events(), "local");
    }));
}

#[test]
fn the_end_of_main_cancels_the_rest_and_what_their_destructors_spawn() {
    run(shifting!(|io: Io| {
        io.spawn(shifting!(move || {
            let _guard = OnDrop(move || {
                let noisy = Noisy("spawned");
                io.spawn(shifting!(move || log(format!("{noisy:?}"))));
            });
            io.sleep(AGES).cps();
        }));
        io.yield_now().cps();
    }));
    assert_eq!(events(), "spawned");
}

/// More links than the native stack has room for.
const CHAIN: u32 = 50_000;

#[test]
fn each_cancel_in_a_long_chain_has_dropped_the_locals_when_it_returns() {
    // None of the threads has started, some have, or all have.
    for started in [0, CHAIN / 2, CHAIN] {
        run(shifting!(move |io: Io| {
            let (dropped, mut last) = (Rc::new(Cell::new(0)), None::<thread::Thread>);
            for n in 0..CHAIN {
                let dropped = Rc::clone(&dropped);
                let guard = OnDrop(move || {
                    last.into_iter().for_each(thread::Thread::cancel);
                    // A panic would go no further than the cancel, so a wrong order shows in the count.
                    dropped.set(dropped.get() + u32::from(dropped.get() == n));
                });
                let link = io.spawn(shifting!(move || {
                    let _guard = guard;
                    io.suspend().cps();
                }));
                last = Some(link.thread());
                if n < started {
                    io.yield_now().cps();
                }
            }
            last.unwrap().cancel();
            assert_eq!(dropped.get(), CHAIN);
        }));
    }
}

#[test]
fn a_long_chain_of_results_that_hold_handles_can_be_dropped() {
    struct Link {
        _previous: Option<JoinHandle<Self>>,
    }

    run(shifting!(|io: Io| {
        let mut last = io.spawn(shifting!(|| Link { _previous: None }));
        for _ in 0..CHAIN {
            last = io.spawn(shifting!(move || Link { _previous: Some(last) }));
        }
        io.yield_now().cps();
        assert!(last.is_finished());
    }));
}

#[test]
fn a_long_chain_of_channels_that_hold_receivers_can_be_dropped() {
    struct Link {
        _previous: Receiver<Self>,
    }

    run(shifting!(|_: Io| {
        let (_, mut last) = channel(1);
        for _ in 0..CHAIN {
            let (sender, receiver) = channel(1);
            sender.send(Link { _previous: last }).cps().unwrap();
            last = receiver;
        }
    }));
}
