//! The handle through which a green thread spawns, waits and times out. `sleep` is in `park.rs`.

use super::park::{give_way, park, spend, spend_with_reserve};
use super::scheduler::{self, Step, time_after};
use super::{JoinHandle, Thread, TimedOut, reactor, timeouts};
use cps_runtime::{ShiftingFnOnce, Tag, cps, escape, prompt, reset, wind};
use std::any::Any;
use std::marker::PhantomData;
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

/// The handle of green threads. Its methods act on whichever thread is running, so all threads can share one.
///
/// Its methods panic outside [`run`](super::run), as do those of sockets and channels that may wait.
#[derive(Clone, Copy, Debug)]
pub struct Io(PhantomData<*const ()>);

#[cps]
impl Io {
    pub(super) const NEW: Self = Self(PhantomData);

    /// Starts a thread, which first runs when this one stops. Dropping the handle lets it run on.
    pub fn spawn<T: 'static, F>(&self, body: F) -> JoinHandle<T>
    where
        F: ShiftingFnOnce<'static, (), Step, Output = T> + 'static,
    {
        assert!(reactor::is_open(), "{}", scheduler::OUTSIDE);
        let start = Box::new(move || {
            reset!(prompt!(move |tag| {
                // Unlike `tag.unscoped()`, this call shows the macro that the tag is moved. So no frame keeps it, and a
                // sleeping thread needs only one small allocation.
                scheduler::set_tag(Tag::unscoped(tag));
                F::call_then(body, (), |value| Step(Ok(Box::new(value) as Box<dyn Any>))).cps()
            }))
        });
        JoinHandle::new(scheduler::with(|scheduler| scheduler.add(start)))
    }

    /// The running thread.
    pub fn current(&self) -> Thread {
        scheduler::with(|scheduler| scheduler.running())
    }

    /// Lets the threads that are ready run first.
    pub fn yield_now(&self) {
        give_way().cps()
    }

    /// Stops until [`Thread::resume`] is called. If it has been since the last `suspend`, this returns at once.
    pub fn suspend(&self) {
        spend().cps();
        while !scheduler::with(|scheduler| scheduler.take_permit()) {
            park().cps();
        }
    }

    /// Runs `body` in this thread. If it is waiting or gives way once the time has run out, it is dropped there.
    ///
    /// With a duration of zero, this tries a call without waiting.
    #[cps('a, B)]
    pub fn timeout<'a, B, F>(&self, duration: Duration, body: F) -> Result<F::Output, TimedOut>
    where
        F: ShiftingFnOnce<'a, (), B>,
    {
        // A timeout that has run out ends its body instead of giving way, so a loop of them has to give way here.
        spend_with_reserve().cps();
        let (deadline, mut result) = (time_after(duration), Err(TimedOut));
        escape!(|expiry| {
            let exit = expiry.exit();
            result = Ok(wind!(timeouts::enter(deadline, exit), F::call_once(body, ()).cps(), timeouts::leave()));
        });
        result
    }

    /// Waits for a future. It may be woken from any system thread, and must need no runtime of its own.
    pub fn wait<F: IntoFuture>(&self, future: F) -> F::Output {
        // Under `#[tokio::main]`, the whole `run` is one poll to tokio. Its channels and locks allow a poll 128
        // operations, and would then be pending for ever.
        let mut future = pin!(tokio::task::coop::unconstrained(future.into_future()));
        let waker = reactor::waker(self.current());
        let _expecting = reactor::Expecting::new();
        spend().cps();
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return output;
            }
            park().cps();
        }
    }
}
