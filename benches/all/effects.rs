//! Effects, beside corophage's. Each benchmark checks its result, which is the same for all in a group.
//!
//! Every handler passes its value through `black_box`, so that no loop is folded away.

use crate::group;
use std::hint::black_box;

/// Each function has an attribute of its own, as it would in a program of several files.
mod ours {
    use cps_runtime::{OnceCont, Tag, abort, cps, escape, prompt, reset, shift};
    use std::hint::black_box;

    #[cps(effect)]
    trait Source {
        fn take(&mut self) -> u64;
    }

    #[cps(effect, multi)]
    trait ForkingSource {
        fn take(&mut self) -> u64;
    }

    /// As with corophage's synchronous handlers, an operation can only return or leave.
    #[cps(effect, in_place)]
    trait DirectSource {
        fn take(&mut self) -> u64;
    }

    #[derive(Clone)]
    struct Counter(u64);

    #[cps(effect)]
    impl Source for Counter {
        fn take(&mut self) -> u64 {
            self.0 += 1;
            black_box(self.0)
        }
    }

    #[cps(effect, multi)]
    impl ForkingSource for Counter {
        fn take(&mut self) -> u64 {
            self.0 += 1;
            black_box(self.0)
        }
    }

    #[cps(effect, in_place)]
    impl DirectSource for Counter {
        fn take(&mut self) -> u64 {
            self.0 += 1;
            black_box(self.0)
        }
    }

    struct Empty<'p>(Tag<'p, u64>);

    #[cps(effect)]
    impl Source for Empty<'_> {
        fn take(&mut self) -> u64 {
            abort!(self.0, black_box(1))
        }
    }

    #[cps(effect, in_place)]
    impl DirectSource for Empty<'_> {
        fn take(&mut self) -> u64 {
            abort!(self.0, black_box(1))
        }
    }

    enum Progress<'a> {
        Waiting(OnceCont<'a, u64, Self>),
        Done(u64),
    }

    struct Later<'a>(Tag<'a, Progress<'a>>);

    #[cps(effect)]
    impl<'a> Source for Later<'a> {
        fn take(&mut self) -> u64 {
            shift!(self.0, |k: OnceCont<'a, u64, Progress<'a>>| Progress::Waiting(k))
        }
    }

    #[cps]
    fn sum(n: u64, source: &mut impl Source) -> u64 {
        let mut total = 0;
        for _ in 0..n {
            total += source.take().cps();
        }
        total
    }

    #[cps]
    fn sum_by_calls(n: u64, source: &mut impl Source) -> u64 {
        let mut total = 0;
        for _ in 0..n {
            total += sum(black_box(1), source).cps();
        }
        total
    }

    #[cps(multi)]
    fn forking_sum(n: u64, source: &mut impl ForkingSource) -> u64 {
        let mut total = 0;
        for _ in 0..n {
            total += source.take().cps();
        }
        total
    }

    #[cps(in_place)]
    fn direct_sum(n: u64, source: &mut impl DirectSource) -> u64 {
        let mut total = 0;
        for _ in 0..n {
            total += source.take().cps();
        }
        total
    }

    pub fn returning_in_place(n: u64) -> u64 {
        reset!(direct_sum(n, &mut Counter(0)))
    }

    pub fn leaving_in_place() -> u64 {
        reset!(escape!(|out| direct_sum(black_box(2), &mut Empty(out)).cps()))
    }

    pub fn returning(n: u64) -> u64 {
        reset!(sum(n, &mut Counter(0)))
    }

    pub fn returning_in_calls(n: u64) -> u64 {
        reset!(sum_by_calls(n, &mut Counter(0)))
    }

    pub fn returning_in_multi(n: u64) -> u64 {
        reset!(forking_sum(n, &mut Counter(0)))
    }

    pub fn leaving_calls() -> u64 {
        reset!(escape!(|out| sum_by_calls(black_box(2), &mut Empty(out)).cps()))
    }

    pub fn leaving() -> u64 {
        reset!(escape!(|out| sum(black_box(2), &mut Empty(out)).cps()))
    }

    pub fn resuming_later(n: u64) -> u64 {
        let (mut progress, mut count) =
            (reset!(prompt!(|tag| Progress::Done(sum(n, &mut Later(tag.unscoped())).cps()))), 0);
        loop {
            count += 1;
            match progress {
                Progress::Waiting(k) => progress = k.resume(black_box(count)),
                Progress::Done(total) => return total,
            }
        }
    }
}

mod peer {
    use corophage::prelude::*;
    use std::hint::black_box;
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    #[effect(u64)]
    struct Take;

    #[effectful(Take)]
    fn sum(n: u64) -> u64 {
        let mut total = 0;
        for _ in 0..n {
            total += yield_!(Take);
        }
        total
    }

    #[effectful(Take)]
    fn sum_by_calls(n: u64) -> u64 {
        let mut total = 0;
        for _ in 0..n {
            total += invoke!(sum(black_box(1)));
        }
        total
    }

    fn counter() -> impl FnMut(Take) -> Control<u64> {
        let mut count = 0;
        move |Take| {
            count += 1;
            Control::resume(black_box(count))
        }
    }

    pub fn returning(n: u64) -> u64 {
        sum(n).handle(counter()).run_sync().expect("nothing cancels it")
    }

    pub fn returning_in_calls(n: u64) -> u64 {
        sum_by_calls(n).handle(counter()).run_sync().expect("nothing cancels it")
    }

    pub fn leaving_calls() -> u64 {
        sum_by_calls(black_box(2)).handle(|Take| black_box(Control::cancel())).run_sync().unwrap_or(1)
    }

    pub fn leaving() -> u64 {
        sum(black_box(2)).handle(|Take| black_box(Control::cancel())).run_sync().unwrap_or(1)
    }

    /// A handler there cannot keep the continuation. To go back to the caller, it is a future that is pending once.
    pub fn resuming_later(n: u64) -> u64 {
        let mut count = 0;
        let handler = move |Take| {
            count += 1;
            let mut has_waited = false;
            std::future::poll_fn(move |_| match std::mem::replace(&mut has_waited, true) {
                true => Poll::Ready(Control::resume(black_box(count))),
                false => Poll::Pending,
            })
        };
        let mut program = pin!(sum(n).handle(handler).run());
        loop {
            if let Poll::Ready(total) = black_box(program.as_mut()).poll(&mut Context::from_waker(Waker::noop())) {
                return total.expect("nothing cancels it");
            }
        }
    }
}

fn plain_sum(n: u64) -> u64 {
    (0..n).map(|count| black_box(count + 1)).sum()
}

fn check_sum(n: u64, sum: fn(u64) -> u64) {
    assert_eq!(sum(n), n * (n + 1) / 2);
}

fn check_each_leaves(n: u64, leave: impl Fn() -> u64) {
    assert_eq!((0..n).map(|_| leave()).sum::<u64>(), n);
}

const OPERATIONS: [u64; 1] = [10_000];

group!(returning(OPERATIONS):
    ours(n) => check_sum(n, ours::returning),
    ours_in_place(n) => check_sum(n, ours::returning_in_place),
    ours_in_multi(n) => check_sum(n, ours::returning_in_multi),
    corophage(n) => check_sum(n, peer::returning),
    plain(n) => check_sum(n, plain_sum),
);
group!(returning_in_calls(OPERATIONS):
    ours(n) => check_sum(n, ours::returning_in_calls),
    corophage(n) => check_sum(n, peer::returning_in_calls),
);
group!(leaving(OPERATIONS):
    ours(n) => check_each_leaves(n, ours::leaving),
    ours_in_place(n) => check_each_leaves(n, ours::leaving_in_place),
    corophage(n) => check_each_leaves(n, peer::leaving),
);
group!(leaving_calls(OPERATIONS):
    ours(n) => check_each_leaves(n, ours::leaving_calls),
    corophage(n) => check_each_leaves(n, peer::leaving_calls),
);
group!(resuming_later(OPERATIONS):
    ours(n) => check_sum(n, ours::resuming_later),
    corophage(n) => check_sum(n, peer::resuming_later),
);
