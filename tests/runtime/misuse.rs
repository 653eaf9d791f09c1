//! Safe code that calls the hidden interface wrongly gets a panic or an abort, never undefined behaviour.

use crate::{Noisy, events, panics};
use cps_runtime::__private::a::{send_task, task, then};
use cps_runtime::__private::{Escape, Once, SendOnce, reset, ret};
use cps_runtime::{OnceCont, cps, shift};
use std::pin::pin;
use std::task::{Context, Waker};

#[cps]
fn reads_later(text: &str) -> usize {
    shift!(|k: OnceCont<(), usize>| k(()) + 1);
    text.len()
}

fn poll_once(future: std::pin::Pin<&mut impl Future>) {
    assert!(future.poll(&mut Context::from_waker(Waker::noop())).is_pending());
}

/// Runs the current test again in a process of its own, and checks that `misuse` aborts that.
pub fn aborts(message: &str, misuse: fn() -> usize) {
    if std::env::var_os("CPS_EXPECT_ABORT").is_some() {
        misuse();
        return;
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--exact", &test, "--nocapture"]).env("CPS_EXPECT_ABORT", "1").output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
}

#[test]
fn awaiting_something_else_panics() {
    let body = async || {
        let _local = Noisy("local");
        std::future::pending::<()>().await;
    };
    assert!(panics(|| reset(|cx| task(cx, Once, async |_| body().await))));
    assert!(panics(|| reset(|cx| task(cx, Escape, async |_| body().await))));
    assert_eq!(events(), "local local");
}

#[test]
fn two_calls_at_once_panic() {
    assert!(panics(|| reset(|cx| {
        task(cx, Once, async |task| {
            let first = task.pass();
            reads_later("second", task.pass()).future_on(task).await + reads_later("first", first).future_on(task).await
        })
    })));
}

#[test]
fn forgetting_a_step_aborts() {
    aborts("a shift was dropped", || {
        reset(|cx| {
            task(cx, Once, async |task| {
                _ = reads_later(&String::from("freed"), task.pass());
                std::future::pending().await
            })
        })
    });
}

#[test]
fn leaking_a_wait_aborts() {
    aborts("a shift was dropped", || {
        reset(|cx| {
            task(cx, Once, async |task| {
                let text = String::from("freed");
                let mut wait = Box::pin(reads_later(&text, task.pass()).future_on(task));
                poll_once(wait.as_mut());
                std::mem::forget(wait);
                drop(text);
                std::future::pending().await
            })
        })
    });
}

#[test]
fn dropping_a_wait_aborts() {
    aborts("a shift was dropped", || {
        reset(|cx| {
            task(cx, Once, async |task| {
                {
                    let text = String::from("freed");
                    let mut wait = pin!(reads_later(&text, task.pass()).future_on(task));
                    poll_once(wait.as_mut());
                    if text.is_empty() {
                        wait.await;
                    }
                }
                std::future::pending().await
            })
        })
    });
}

#[test]
fn panicking_over_a_dropped_step_aborts() {
    aborts("a shift was dropped", || {
        reset(|cx| {
            then(
                cx,
                Once,
                (),
                |cx| {
                    _ = reads_later(&String::from("freed"), cx);
                    crate::quiet_panic()
                },
                |(), (), cx| ret(0, cx),
            )
        })
    });
}

#[test]
fn using_a_task_on_another_thread_aborts() {
    aborts("from another thread", || {
        reset(|cx| {
            send_task(cx, SendOnce, async |task| {
                std::thread::scope(|scope| scope.spawn(|| _ = reads_later("", task.pass())).join()).map_or(0, |()| 1)
            })
        })
    });
}
