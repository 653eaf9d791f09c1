//! A busy thread starves neither timers, nor sockets, nor other threads.

use crate::tcp::pair;
use crate::{MOMENT, events, log, run};
use cps_runtime::{ShiftingFnMut, cps, shifting};
use cps_std::thread::{Io, Step, channel};
use std::time::{Duration, Instant};

/// Needs a timer, a socket and another thread, while `busy` is called again and again.
#[cps('static, Step)]
fn get_on_beside(io: Io, mut busy: impl ShiftingFnMut<'static, (), Step, Output = ()> + 'static) {
    let (near, far) = pair(io).cps();
    let hog = io.spawn(shifting!(move || {
        // Starving the others should fail the test, not hang it.
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(20) {
            busy.call_mut(()).cps();
        }
    }));
    io.spawn(shifting!(move || {
        io.sleep(MOMENT).cps();
        far.write_all(b"x").cps()
    }));
    assert_eq!(near.read(&mut [0]).cps().unwrap(), 1);
    assert!(!hog.is_finished());
}

#[test]
fn a_thread_that_always_yields_starves_nobody() {
    run(shifting!(|io: Io| get_on_beside(io, shifting!(move || io.yield_now().cps())).cps()));
}

#[test]
fn a_thread_whose_waits_always_end_at_once_starves_nobody() {
    run(shifting!(|io: Io| {
        let (sender, receiver) = channel(1);
        let echo = shifting!(move || {
            sender.send(()).cps().unwrap();
            receiver.receive().cps();
        });
        get_on_beside(io, echo).cps();
        get_on_beside(io, shifting!(move || io.wait(async {}).cps())).cps();
        get_on_beside(io, shifting!(move || io.sleep(Duration::ZERO).cps())).cps();
        let resumed = shifting!(move || {
            io.current().resume();
            io.suspend().cps();
        });
        get_on_beside(io, resumed).cps();
    }));
}

#[test]
fn a_thread_that_always_times_out_starves_nobody() {
    run(shifting!(|io: Io| {
        let poll = shifting!(move || _ = io.timeout(Duration::ZERO, shifting!(|| io.suspend().cps())).cps());
        get_on_beside(io, poll).cps();
    }));
}

#[test]
fn a_socket_that_is_always_ready_starves_nobody() {
    run(shifting!(|io: Io| {
        // At the end of its stream, a socket never blocks.
        let (ended, far) = pair(io).cps();
        drop(far);
        get_on_beside(io, shifting!(move || assert_eq!(ended.read(&mut [0]).cps().unwrap(), 0))).cps();
    }));
}

#[test]
fn a_sender_that_never_has_to_wait_does_not_pass_one_that_does() {
    run(shifting!(|io: Io| {
        let (eager, receiver) = channel(1);
        let patient = eager.clone();
        eager.send("eager").cps().unwrap();
        io.spawn(shifting!(move || patient.send("patient").cps()));
        io.yield_now().cps();
        io.spawn(shifting!(move || eager.send("eager").cps()));
        assert_eq!((receiver.receive().cps(), receiver.receive().cps()), (Some("eager"), Some("patient")));
    }));
}

#[test]
fn a_receiver_that_never_has_to_wait_does_not_pass_one_that_does() {
    run(shifting!(|io: Io| {
        let (sender, eager) = channel(1);
        let patient = eager.clone();
        let patient = io.spawn(shifting!(move || patient.receive().cps()));
        io.yield_now().cps();
        io.spawn(shifting!(move || eager.receive().cps()));
        sender.send(1).cps().unwrap();
        assert_eq!(patient.join().cps().unwrap(), Some(1));
    }));
}

#[test]
fn a_thread_that_yields_goes_last_even_if_it_was_already_woken() {
    run(shifting!(|io: Io| {
        io.current().resume();
        io.spawn(shifting!(|| log("other")));
        io.yield_now().cps();
        assert_eq!(events(), "other");
    }));
}

#[test]
fn a_new_thread_does_not_inherit_the_turns_of_cancelled_ones() {
    run(shifting!(|io: Io| {
        for _ in 0..3 {
            io.spawn(shifting!(|| ())).thread().cancel();
        }
        let [_, last] = ["a", "b"].map(|name| {
            io.spawn(shifting!(move || {
                for _ in 0..3 {
                    log(name);
                    io.yield_now().cps();
                }
            }))
        });
        last.join().cps().unwrap();
    }));
    assert_eq!(events(), "a b a b a b");
}
