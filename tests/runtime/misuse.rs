//! Safe code that calls the hidden interface wrongly gets a panic or an abort, never undefined behaviour.

use crate::{Noisy, events, panics};
use cps_runtime::__private::a::{send_task, task, then};
use cps_runtime::__private::{Escape, Once, SendOnce, reset, ret};
use cps_runtime::{OnceCont, cps, shift};
use std::future::poll_fn;
use std::mem::replace;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

#[cps]
fn reads_later(text: &str) -> usize {
    shift!(|k: OnceCont<(), usize>| k(()) + 1);
    text.len()
}

/// Polls with the context of the coroutine that awaits this, and lets that go on.
async fn poll_once(mut future: Pin<&mut impl Future>) {
    poll_fn(|context| Poll::Ready(_ = future.as_mut().poll(context))).await;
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
                poll_once(wait.as_mut()).await;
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
                    poll_once(wait.as_mut()).await;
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
fn polling_a_wait_twice_before_its_call_returns_aborts() {
    aborts("a shift was dropped", || {
        reset(|cx| {
            task(cx, Once, async |task| {
                let mut wait = pin!(reads_later("text", task.pass()).future_on(task));
                poll_once(wait.as_mut()).await;
                wait.await
            })
        })
    });
}

#[test]
fn polling_a_wait_with_another_waker_aborts() {
    aborts("a shift was dropped", || {
        reset(|cx| {
            task(cx, Once, async |task| {
                let mut wait = pin!(reads_later("text", task.pass()).future_on(task));
                poll_fn(|_| wait.as_mut().poll(&mut Context::from_waker(Waker::noop()))).await
            })
        })
    });
}

#[test]
fn awaiting_the_call_of_another_coroutine_aborts() {
    aborts("a shift was dropped", || {
        reset(|cx| {
            task(cx, Once, async |outer| {
                let call = reads_later("text", outer.pass()).future_on(outer);
                reset(|cx| task(cx, Once, async |_| call.await))
            })
        })
    });
}

#[test]
fn a_wait_that_has_its_value_cannot_take_that_of_a_later_call() {
    aborts("a shift was dropped", || {
        reset(|cx| {
            task(cx, Once, async |task| {
                let wait = || reads_later("text", task.pass()).on(task).err().expect("it shifts").into_future();
                let mut first = pin!(wait());
                first.as_mut().await;
                let mut second = pin!(wait());
                poll_once(second.as_mut()).await;
                let mut is_resumed = false;
                poll_fn(|it| if replace(&mut is_resumed, true) { first.as_mut().poll(it) } else { Poll::Pending }).await
            })
        })
    });
}

#[test]
fn staying_pending_when_resumed_panics() {
    assert!(panics(|| reset(|cx| {
        task(cx, Once, async |task| {
            let mut wait = pin!(reads_later("text", task.pass()).future_on(task));
            poll_once(wait.as_mut()).await;
            std::future::pending().await
        })
    })));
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

#[cps_runtime::cps]
fn returns_its_loan<'a>((): (), n: &'a mut u32) -> &'a mut u32 {
    cps_runtime::shift!(|k: cps_runtime::Cont<(), usize>| k(()) + k(()));
    n
}

/// It gets the context of a multi-shot call, as `C`.
struct Plain;

impl Plain {
    fn keep<'a, C, R>(&self, _: &'a mut u32, _: impl FnOnce((), &'a mut u32, C) -> R, _: C) -> R {
        std::panic::resume_unwind(Box::new(()))
    }
}

fn plain() -> Plain {
    Plain
}

#[cps_runtime::cps]
mod handing_over {
    use super::{plain, returns_its_loan};

    /// The macro takes `keep` for this.
    #[allow(dead_code)]
    struct Namesake;

    impl Namesake {
        fn keep<'a, F>(&self, n: &'a mut u32, _: F) -> &'a mut u32 {
            add(n, 0)
        }
    }

    fn add(n: &mut u32, more: u32) -> &mut u32 {
        cps_runtime::shift!(|k: cps_runtime::Cont<(), usize>| k(()) + k(()));
        *n += more;
        n
    }

    fn to_a_plain_function(n: &mut u32) -> &mut u32 {
        plain().keep(n, returns_its_loan)
    }

    fn with_a_later_argument(n: &mut u32, more: Option<u32>) -> &mut u32 {
        add(n, more.unwrap())
    }

    pub fn run(is_plain: bool) -> usize {
        cps_runtime::reset!({
            let mut n = 0;
            if is_plain {
                *to_a_plain_function(&mut n) += 1
            } else {
                *with_a_later_argument(&mut n, None) += 1
            }
            n as usize
        })
    }
}

#[test]
fn a_plain_function_that_keeps_a_loan_aborts() {
    aborts("has kept a `&mut`", || handing_over::run(true));
}

#[test]
fn a_panic_before_a_loan_is_handed_over_unwinds() {
    assert!(panics(|| handing_over::run(false)));
}
