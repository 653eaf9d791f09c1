//! The ways in which a thread stops: to wait, to sleep, or to let others run. Timeouts are noticed only here.

pub(super) use stops::{give_way, park, spend, spend_with_reserve};

#[cps_runtime::cps]
mod stops {
    use crate::thread::scheduler::{self, BUDGET, Step, time_after};
    use crate::thread::{Io, timeouts};
    use cps_runtime::{OnceCont, Tag, abort, shift};
    use std::time::Duration;

    fn tag() -> Tag<'static, Step> {
        scheduler::with(|scheduler| scheduler.tag())
    }

    /// Suspends the running thread, and hands the rest of it to the scheduler.
    fn stop() {
        shift!(tag(), |k: OnceCont<'static, (), Step>| Step(Err(k)))
    }

    /// Leaves the body of the outermost timeout that has run out.
    fn time_out() {
        abort!(timeouts::expired().expect("the caller waited for it"), ())
    }

    fn set_timer(time: u64, is_sleeping: bool) {
        scheduler::with(|scheduler| scheduler.set_timer(time, is_sleeping));
    }

    fn earliest_timeout() -> u64 {
        timeouts::earliest()
    }

    fn has_timed_out() -> bool {
        timeouts::expired().is_some()
    }

    fn end_of(duration: Duration) -> u64 {
        time_after(duration)
    }

    /// Stops until something wakes the thread. The caller has just found that it cannot go on, so no result is lost if
    /// a timeout ends it here.
    pub fn park() {
        if has_timed_out() {
            time_out();
        }
        set_timer(earliest_timeout(), false);
        stop()
    }

    // This is here so that the macro sees `sleep_until`, and makes a tail call of it. With one frame fewer, a sleeping
    // thread needs only one small allocation.
    impl Io {
        /// Stops for at least this long.
        pub fn sleep(&self, duration: Duration) {
            sleep_until(end_of(duration))
        }
    }

    fn sleep_until(time: u64) {
        let limit = earliest_timeout();
        if limit < time {
            set_timer(limit, true);
            stop();
            time_out()
        } else {
            set_timer(time, true);
            stop()
        }
    }

    fn wake_self() {
        scheduler::with(|scheduler| scheduler.queue_last());
    }

    /// Lets every thread that is ready run first.
    pub fn give_way() {
        wake_self();
        park()
    }

    fn spend_one() -> u32 {
        scheduler::with(|scheduler| scheduler.spend())
    }

    /// Counts a call that might finish without waiting, and gives way once the turn's `BUDGET` of those is spent.
    pub fn spend() {
        if spend_one() == 0 {
            give_way()
        }
    }

    /// As [`spend`], but it gives way early, so that the next few calls need not.
    pub fn spend_with_reserve() {
        if spend_one() < BUDGET / 2 {
            give_way()
        }
    }
}
