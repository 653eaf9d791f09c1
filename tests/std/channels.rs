//! Channels between green threads.

use crate::{AGES, MOMENT, events, log, panic_message, run};
use cps_runtime::shifting;
use cps_std::thread::{Closed, Io, Sender, TimedOut, channel};
use fastrand::Rng;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

#[test]
fn a_sender_waits_for_room_and_the_receiver_gets_all_before_the_end() {
    run(shifting!(|io: Io| {
        let (sender, receiver) = channel(2);
        io.spawn(shifting!(move || {
            for n in 0..4 {
                sender.send(n).cps().unwrap();
                log(n);
            }
        }));
        io.sleep(MOMENT).cps();
        assert_eq!(events(), "0 1");
        for expected in [Some(0), Some(1), Some(2), Some(3), None, None] {
            assert_eq!(receiver.receive().cps(), expected);
        }
    }));
}

#[test]
fn a_waiting_sender_gets_its_value_back_when_the_last_receiver_goes() {
    run(shifting!(|io: Io| {
        let (sender, receiver) = channel(1);
        drop(receiver.clone());
        sender.send(1).cps().unwrap();
        io.spawn(shifting!(move || drop(receiver)));
        assert_eq!(sender.send(2).cps(), Err(Closed(2)));
    }));
}

#[test]
fn values_that_nobody_can_receive_are_dropped() {
    run(shifting!(|io: Io| {
        let ((requests, inbox), (reply, answer)) = (channel::<Sender<u32>>(1), channel(1));
        requests.send(reply).cps().unwrap();
        io.spawn(shifting!(move || drop(inbox)));
        assert_eq!(answer.receive().cps(), None);
    }));
}

#[test]
fn a_channel_needs_room() {
    assert!(panic_message(|| channel::<()>(0)).contains("at least one"));
}

#[test]
fn a_value_passes_over_a_receiver_that_is_cancelled_before_or_after_it_is_woken() {
    for is_woken in [false, true] {
        run(shifting!(move |io: Io| {
            let (sender, receiver) = channel(1);
            let [first, second] =
                [receiver.clone(), receiver].map(|it| io.spawn(shifting!(move || it.receive().cps())));
            io.yield_now().cps();
            if !is_woken {
                first.thread().cancel();
            }
            sender.send(7).cps().unwrap();
            first.thread().cancel();
            assert_eq!(second.join().cps().unwrap(), Some(7));
        }));
    }
}

#[test]
fn room_passes_over_a_sender_that_is_cancelled_after_it_is_woken() {
    run(shifting!(|io: Io| {
        let (sender, receiver) = channel(1);
        let [_, second, _] = [1, 2, 3].map(|n| {
            let sender = sender.clone();
            io.spawn(shifting!(move || sender.send(n).cps()))
        });
        io.yield_now().cps();
        assert_eq!(receiver.receive().cps(), Some(1));
        second.thread().cancel();
        assert_eq!(receiver.receive().cps(), Some(3));
    }));
}

#[test]
fn a_waiter_that_times_out_takes_and_leaves_nothing() {
    run(shifting!(|io: Io| {
        let (sender, receiver) = channel(1);
        assert_eq!(io.timeout(MOMENT, shifting!(|| receiver.receive().cps())).cps(), Err(TimedOut));
        sender.send(1).cps().unwrap();
        assert_eq!(io.timeout(MOMENT, shifting!(|| sender.send(2).cps())).cps(), Err(TimedOut));
        drop(sender);
        assert_eq!((receiver.receive().cps(), receiver.receive().cps()), (Some(1), None));
    }));
}

#[test]
fn waiters_are_served_in_order_even_if_one_is_resumed() {
    run(shifting!(|io: Io| {
        let (sender, receiver) = channel(1);
        let [first, _] = [receiver.clone(), receiver].map(|it| io.spawn(shifting!(move || it.receive().cps())));
        io.yield_now().cps();
        first.thread().resume();
        io.yield_now().cps();
        sender.send(1).cps().unwrap();
        assert_eq!(first.join().cps().unwrap(), Some(1));
    }));
}

#[test]
fn each_value_arrives_once_among_timeouts_and_cancels() {
    for seed in 0..100 {
        run(shifting!(move |io: Io| {
            let mut rng = Rng::with_seed(seed);
            let (sender, receiver) = channel(rng.usize(1..4));
            let (received, mut workers) = (Rc::new(RefCell::new(Vec::new())), Vec::new());
            for n in 0..100 {
                if workers.len() < 4 {
                    let (receiver, received) = (receiver.clone(), Rc::clone(&received));
                    let patience = rng.choice([Duration::from_micros(20), AGES]).unwrap();
                    workers.push(io.spawn(shifting!(move || {
                        loop {
                            match io.timeout(patience, shifting!(|| receiver.receive().cps())).cps() {
                                Ok(Some(n)) => received.borrow_mut().push(n),
                                Ok(None) => return,
                                Err(TimedOut) => io.yield_now().cps(),
                            }
                        }
                    })));
                }
                sender.send(n).cps().unwrap();
                match rng.u8(..3) {
                    0 if workers.len() > 1 => workers.swap_remove(rng.usize(..workers.len())).thread().cancel(),
                    1 => io.yield_now().cps(),
                    _ => {}
                }
            }
            drop(sender);
            for worker in workers {
                worker.join().cps().unwrap();
            }
            assert_eq!(received.take(), Vec::from_iter(0..100), "seed {seed}");
        }));
    }
}

#[test]
fn a_channel_outlives_its_run() {
    let (sender, receiver) = channel(1);
    let waiter = receiver.clone();
    run(shifting!(move |io: Io| {
        io.spawn(shifting!(move || waiter.receive().cps()));
        io.yield_now().cps();
        sender.send(1).cps().unwrap();
    }));
    assert_eq!(run(shifting!(move |_: Io| receiver.receive().cps())), Some(1));
}
