//! Shifting code as a future.

use crate::{Noisy, events, log, panic_message, quiet_panic};
use cps_runtime::{cps, shifting};
use cps_std::future::{Awaiter, SendAwaiter, SendTask, Task};
use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use tokio::runtime::{Builder, Runtime};

fn runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(3).build().unwrap()
}

fn poll<T>(task: &mut Task<'_, T>, waker: &Waker) -> Poll<T> {
    Pin::new(task).poll(&mut Context::from_waker(waker))
}

struct Named(&'static str);

impl Wake for Named {
    fn wake(self: Arc<Self>) {
        log(self.0);
    }
}

#[cps(send)]
fn sum_to(n: u64, cx: SendAwaiter<'_>) -> u64 {
    if n == 0 {
        return 0;
    }
    cx.wait(tokio::task::yield_now()).cps();
    cx.wait(tokio::spawn(async move { n })).cps().unwrap() + sum_to(n - 1, cx)
}

#[test]
fn tasks_run_on_tokios_worker_threads() {
    let runtime = runtime();
    let spawn = |n| runtime.spawn(SendTask::new(shifting!(send, move |cx| sum_to(n, cx).cps())));
    for (n, task) in (0..).zip(Vec::from_iter((0..50).map(spawn))) {
        assert_eq!(runtime.block_on(task).unwrap(), n * (n + 1) / 2);
    }
}

#[test]
fn a_future_may_borrow_locals_and_itself() {
    let text = String::from("outer");
    let task = Task::new(shifting!(|cx: Awaiter<'_>| {
        let mut local = String::new();
        let append = async {
            let own = [1, 2, 3];
            for n in &own {
                tokio::task::yield_now().await;
                local += &n.to_string();
            }
        };
        cx.wait(append).cps();
        local + &text
    }));
    assert_eq!(runtime().block_on(task), "123outer");
}

#[test]
fn recursion_needs_neither_boxes_nor_native_stack() {
    #[cps]
    fn depth(n: u32, cx: Awaiter<'_>) -> u32 {
        if n == 0 { 0 } else { cx.wait(async { 1 }).cps() + depth(n - 1, cx) }
    }

    let mut task = Task::new(shifting!(|cx| depth(100_000, cx).cps()));
    assert_eq!(poll(&mut task, Waker::noop()), Poll::Ready(100_000));
    assert!(panic_message(|| poll(&mut task, Waker::noop())).contains("polled after"));
}

#[test]
fn a_task_starts_on_its_first_poll_and_dropping_it_drops_its_locals() {
    let mut task = Task::new(shifting!(|cx: Awaiter<'_>| {
        log("start");
        let (_local, held) = (Noisy("local"), Noisy("future"));
        let never = async move {
            let _held = held;
            pending::<()>().await
        };
        cx.wait(never).cps()
    }));
    assert_eq!(events(), "");
    assert_eq!((poll(&mut task, Waker::noop()), events()), (Poll::Pending, "start".into()));
    drop(task);
    assert_eq!(events(), "future local");
}

#[test]
fn aborting_a_task_on_tokio_drops_its_locals() {
    let (runtime, (sender, receiver)) = (runtime(), std::sync::mpsc::channel());
    let task = runtime.spawn(SendTask::new(shifting!(send, move |cx: SendAwaiter<'_>| {
        let local = sender;
        local.send(()).unwrap();
        cx.wait(pending::<()>()).cps()
    })));
    receiver.recv().unwrap();
    task.abort();
    assert!(runtime.block_on(task).unwrap_err().is_cancelled() && receiver.recv().is_err());
}

#[test]
fn a_panic_reaches_whoever_polls() {
    let runtime = runtime();
    let task = runtime.spawn(SendTask::new(shifting!(send, |cx: SendAwaiter<'_>| {
        cx.wait(tokio::task::yield_now()).cps();
        quiet_panic();
    })));
    assert!(runtime.block_on(task).unwrap_err().is_panic());
}

#[test]
fn each_poll_passes_on_its_own_waker() {
    let restless = poll_fn(|context| {
        context.waker().wake_by_ref();
        Poll::<()>::Pending
    });
    let mut task = Task::new(shifting!(move |cx: Awaiter<'_>| cx.wait(restless).cps()));
    for name in ["one", "two"] {
        assert_eq!((poll(&mut task, &Arc::new(Named(name)).into()), events()), (Poll::Pending, name.into()));
    }
}

/// A waker often owns its task, so that would be a cycle.
#[test]
fn a_pending_task_does_not_keep_its_waker() {
    let waker = Arc::new(Named("unused"));
    let mut task = Task::new(shifting!(|cx: Awaiter<'_>| cx.wait(pending::<()>()).cps()));
    assert_eq!(poll(&mut task, &Arc::clone(&waker).into()), Poll::Pending);
    assert_eq!(Arc::strong_count(&waker), 1);
}
