//! Green threads, from `run` to its end.

use crate::{AGES, MOMENT, Noisy, events, log, panic_message, quiet_panic, run};
use cps_runtime::{reset, shifting};
use cps_std::thread::{self, Io, JoinError, channel};
use std::future::poll_fn;
use std::io::ErrorKind;
use std::task::Poll;
use std::time::{Duration, Instant};

#[test]
fn threads_start_when_their_parent_stops_and_take_turns() {
    run(shifting!(|io: Io| {
        let [a, b] = ["a", "b"].map(|name| {
            io.spawn(shifting!(move || {
                log(name);
                io.yield_now().cps();
                log(name);
                name
            }))
        });
        log("main");
        assert!(!a.is_finished());
        assert_eq!(b.join().cps().unwrap(), "b");
        assert!(a.is_finished());
        assert_eq!(a.join().cps().unwrap(), "a");
    }));
    assert_eq!(events(), "main a b a b");
}

#[test]
fn a_thread_whose_handle_is_dropped_runs_on_and_its_result_is_dropped() {
    run(shifting!(|io: Io| {
        io.spawn(shifting!(|| Noisy("early")));
        let late = io.spawn(shifting!(|| Noisy("late")));
        io.yield_now().cps();
        assert_eq!(events(), "early");
        drop(late);
        assert_eq!(events(), "late");
    }));
}

#[test]
fn suspend_lasts_until_resume() {
    run(shifting!(|io: Io| {
        let waiter = io.spawn(shifting!(move || io.suspend().cps()));
        io.sleep(MOMENT).cps();
        assert!(!waiter.is_finished());
        waiter.thread().resume();
        waiter.join().cps().unwrap();
    }));
}

#[test]
fn early_resumes_end_one_suspend() {
    run(shifting!(|io: Io| {
        io.current().resume();
        io.current().resume();
        io.suspend().cps();
        assert!(io.timeout(MOMENT, shifting!(|| io.suspend().cps())).cps().is_err());
    }));
}

#[test]
fn a_sleep_lasts_its_time_even_if_the_thread_is_resumed() {
    run(shifting!(|io: Io| {
        let (main, start) = (io.current(), Instant::now());
        io.spawn(shifting!(move || main.resume()));
        io.sleep(10 * MOMENT).cps();
        assert!(start.elapsed() >= 10 * MOMENT);
        io.suspend().cps();
    }));
}

#[test]
fn a_short_sleep_ends_before_a_long_one_that_began_first() {
    run(shifting!(|io: Io| {
        let long = io.spawn(shifting!(move || io.sleep(AGES).cps()));
        io.spawn(shifting!(move || io.sleep(MOMENT).cps())).join().cps().unwrap();
        assert!(!long.is_finished());
    }));
}

#[test]
fn a_panic_ends_only_its_own_thread() {
    run(shifting!(|io: Io| {
        io.spawn(shifting!(|| quiet_panic()));
        let failing = io.spawn(shifting!(move || {
            let _local = Noisy("local");
            let body = shifting!(|| {
                io.yield_now().cps();
                quiet_panic();
            });
            io.timeout(5 * MOMENT, body).cps().unwrap_or_else(|_| quiet_panic());
        }));
        let Err(JoinError::Panicked(panic)) = failing.join().cps() else { panic!("it did not panic") };
        assert_eq!((panic.downcast_ref(), events()), (Some(&"quiet"), "local".into()));
        // Its timeout must not pass to this thread.
        io.sleep(10 * MOMENT).cps();
    }));
}

#[test]
fn a_panic_in_main_ends_the_others_and_reaches_the_caller() {
    let main = shifting!(|io: Io| {
        let noisy = Noisy("other");
        io.spawn(shifting!(move || drop(noisy)));
        quiet_panic();
    });
    assert_eq!((panic_message(|| thread::run(main)), events()), ("quiet".into(), "other".into()));
    assert_eq!(run(shifting!(|_: Io| 1)), 1);
}

#[test]
fn threads_that_wait_for_each_other_are_a_deadlock() {
    let result = thread::run(shifting!(|io: Io| {
        let (_sender, receiver) = channel::<()>(1);
        let _local = Noisy("local");
        io.spawn(shifting!(move || receiver.receive().cps())).join().cps()
    }));
    assert_eq!((result.unwrap_err().kind(), events()), (ErrorKind::Deadlock, "local".into()));
}

#[test]
fn run_cannot_be_nested() {
    run(shifting!(|io: Io| {
        assert!(panic_message(|| run(shifting!(|_: Io| ()))).contains("use `spawn`"));
        io.sleep(MOMENT).cps();
    }));
}

#[test]
fn a_future_can_be_woken_from_another_system_thread() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let (sender, receiver) = std::sync::mpsc::channel();
    let doubled = runtime.spawn_blocking(move || 2 * receiver.recv().unwrap_or(0));
    let answer = run(shifting!(move |io: Io| {
        // This runs only once the main thread waits.
        io.spawn(shifting!(move || sender.send(21)));
        io.wait(doubled).cps()
    }));
    assert_eq!(answer.unwrap(), 42);
}

#[test]
fn waiting_inside_a_tokio_runtime_is_not_limited_by_its_budget() {
    use tokio::runtime::Builder;

    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        (0..1000).for_each(|n| sender.send(n).unwrap());
        builder.build().unwrap().block_on(async {
            run(shifting!(move |io: Io| {
                for n in 0..1000 {
                    let message = io.timeout(Duration::ZERO, shifting!(|| io.wait(receiver.recv()).cps())).cps();
                    assert_eq!(message, Ok(Some(n)));
                }
            }))
        });
    }
}

#[test]
fn handles_that_outlive_their_run_touch_no_later_thread() {
    let (old, old_main, waker) = run(shifting!(|io: Io| {
        let waker = io.wait(poll_fn(|context| Poll::Ready(context.waker().clone()))).cps();
        (io.spawn(shifting!(|| 1)), io.current(), waker)
    }));
    old.thread().resume();
    assert!(old.is_finished());
    run(shifting!(move |io: Io| {
        let new = io.spawn(shifting!(|| 2));
        old_main.cancel();
        old.thread().cancel();
        waker.wake();
        assert!(matches!(old.join().cps(), Err(JoinError::Cancelled)));
        assert_eq!(new.join().cps().unwrap(), 2);
    }));
}

#[test]
fn what_may_wait_panics_outside_run() {
    let (io, (sender, _receiver)) = (run(shifting!(|io: Io| io)), channel(1));
    let messages = [
        panic_message(|| io.spawn(shifting!(|| ()))),
        panic_message(|| io.current()),
        panic_message(|| reset!(io.sleep(MOMENT).cps())),
        panic_message(|| reset!(io.suspend().cps())),
        panic_message(|| reset!(io.timeout(MOMENT, shifting!(|| ())).cps())),
        panic_message(|| reset!(sender.send(()).cps())),
    ];
    assert!(messages.iter().all(|message| message.contains("only from a green thread")), "{messages:?}");
}
