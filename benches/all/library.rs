//! Generators, search and futures, beside their nearest peers.

use crate::group;
use code::*;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use genawaiter::rc::{Co, Gen};
use std::hint::black_box;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

/// Is pending once.
struct Once(bool);

impl Future for Once {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) { Poll::Ready(()) } else { Poll::Pending }
    }
}

#[cps_runtime::cps]
mod code {
    use super::Once;
    use cps_runtime::{cps, shifting};
    use cps_std::future::{Awaiter, Task};
    use cps_std::generator::{Generator, Yielder};
    use cps_std::search::{Chooser, Search};
    use std::hint::black_box;

    pub fn count(n: u64) -> u64 {
        let numbers = Generator::new(shifting!(|out: Yielder<'_, u64>| {
            for item in 0..n {
                out.give(item).cps();
            }
        }));
        numbers.map(black_box).sum()
    }

    fn ruler(height: u64, out: Yielder<'_, u64>) {
        if height > 0 {
            ruler(height - 1, out);
            out.give(height).cps();
            ruler(height - 1, out);
        }
    }

    pub fn marks(height: u64) -> u64 {
        Generator::new(shifting!(|out| ruler(height, out))).map(black_box).sum()
    }

    #[cps(multi)]
    fn place(s: Chooser<'_>, size: u64) {
        let (mut columns, mut left, mut right) = (0_u64, 0_u64, 0_u64);
        for _ in 0..size {
            let column: u64 = 1 << s.choose(0..size).cps();
            s.require((columns | left | right) & column == 0).cps();
            (columns, left, right) = (columns | column, (left | column) << 1, (right | column) >> 1);
        }
    }

    pub fn queens(size: u64) -> usize {
        Search::depth_first(shifting!(multi, |s| place(s, size))).count()
    }

    fn wait_under(depth: u64, cx: Awaiter<'_>) -> u64 {
        if depth > 0 {
            return 1 + wait_under(depth - 1, cx);
        }
        for _ in 0..1000 {
            cx.wait(Once(false)).cps();
        }
        0
    }

    pub fn task(depth: u64) -> impl Future<Output = u64> {
        Task::new(shifting!(move |cx| wait_under(depth, cx)))
    }
}

fn sum_stackful(body: impl FnOnce(&Yielder<(), u64>) + 'static) -> u64 {
    let mut coroutine = Coroutine::new(|out, ()| body(out));
    std::iter::from_fn(|| if let CoroutineResult::Yield(item) = coroutine.resume(()) { Some(item) } else { None })
        .map(black_box)
        .sum()
}

fn stackful_ruler(height: u64, out: &Yielder<(), u64>) {
    if height > 0 {
        stackful_ruler(height - 1, out);
        out.suspend(height);
        stackful_ruler(height - 1, out);
    }
}

async fn async_count(n: u64, out: Co<u64>) {
    for item in 0..n {
        out.yield_(item).await;
    }
}

async fn async_ruler(height: u64, out: &Co<u64>) {
    if height > 0 {
        Box::pin(async_ruler(height - 1, out)).await;
        out.yield_(height).await;
        Box::pin(async_ruler(height - 1, out)).await;
    }
}

fn plain_queens(size: u64, left_to_place: u64, [columns, left, right]: [u64; 3]) -> usize {
    if left_to_place == 0 {
        return 1;
    }
    let free = (0..size).map(|column| 1 << column).filter(|column| (columns | left | right) & column == 0);
    free.map(|it| plain_queens(size, left_to_place - 1, [columns | it, (left | it) << 1, (right | it) >> 1])).sum()
}

async fn await_under(depth: u64) -> u64 {
    if depth > 0 {
        return 1 + Box::pin(await_under(depth - 1)).await;
    }
    for _ in 0..1000 {
        Once(false).await;
    }
    0
}

fn spin(future: impl Future<Output = u64>) -> u64 {
    let mut future = pin!(future);
    let future: &mut Pin<&mut dyn Future<Output = u64>> = &mut black_box(future.as_mut());
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
    }
}

group! {
    generator_flat:
    ours(n) => count(n),
    genawaiter(n) => Gen::new(|out| async_count(n, out)).into_iter().map(black_box).sum::<u64>(),
    corosensei(n) => sum_stackful(move |out| (0..n).for_each(|item| out.suspend(item))),
}
group! {
    generator_of_height([2, 14]):
    ours(n) => marks(n),
    genawaiter(n) => Gen::new(async |out| async_ruler(n, &out).await).into_iter().map(black_box).sum::<u64>(),
    corosensei(n) => sum_stackful(move |out| stackful_ruler(n, out)),
}
group!(search_queens([4, 9]): ours(n) => queens(n), plain(n) => plain_queens(n, n, [0; 3]));
group!(future_at_depth([0, 100]): ours(n) => spin(task(n)), plain_async(n) => spin(await_under(n)));
