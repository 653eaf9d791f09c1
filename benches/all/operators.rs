//! Each operator, beside plain Rust or a stackful coroutine where one can do the same.

use crate::group;
use code::*;
use corosensei::{Coroutine, CoroutineResult};
use std::hint::black_box;

#[cps_runtime::cps]
mod code {
    use cps_runtime::*;
    use std::hint::black_box;

    pub struct Paused<'a>(pub Option<OnceCont<'a, (), Paused<'a>>>);

    pub fn drain(mut paused: Paused<'_>) {
        while let Some(k) = paused.0 {
            paused = k.resume(());
        }
    }

    fn pause() {
        shift!(|k| Paused(Some(k)))
    }

    fn pause_at<'a>(tag: Tag<'_, Paused<'a>>) {
        shift!(tag, |k| Paused(Some(k)))
    }

    pub fn shifts(n: u64) {
        drain(reset!({
            (0..n).for_each(|_| pause());
            Paused(None)
        }));
    }

    pub fn tagged_shifts(n: u64) {
        drain(reset!(prompt!(|tag| {
            (0..n).for_each(|_| pause_at(tag));
            Paused(None)
        })));
    }

    pub fn winds(n: u64) {
        drain(reset!({
            wind!(black_box(0), (0..n).for_each(|_| pause()), black_box(1));
            Paused(None)
        }));
    }

    pub fn resumes(n: u64) {
        reset!({
            let mut paused = prompt!(|tag| {
                (0..n).for_each(|_| pause_at(tag));
                Paused(None)
            });
            while let Some(k) = paused.0 {
                paused = resume!(k, ());
            }
        });
    }

    pub fn forks(n: u64) -> u64 {
        reset!(1 + shift!(|k: Cont<u64, u64>| (0..n).map(|turn| black_box(k(turn))).sum()))
    }

    pub fn prompts(n: u64) -> u64 {
        reset!((0..n).map(|turn| prompt!(|_| black_box(turn))).sum())
    }

    pub fn controls(n: u64) -> u64 {
        reset!((0..n).map(|turn| prompt!(|tag| 1 + control!(tag, |k| 2 * k(black_box(turn))))).sum())
    }

    #[inline(never)]
    fn throw(tag: Tag<'_, u64>, value: u64) -> u64 {
        if black_box(true) { abort!(tag, value) } else { 0 }
    }

    pub fn aborts(n: u64) -> u64 {
        reset!((0..n).map(|turn| prompt!(|tag| 1 + throw(tag, turn))).sum())
    }

    pub fn escapes(n: u64) -> u64 {
        reset!((0..n).map(|turn| escape!(|tag| 1 + throw(tag, turn))).sum())
    }

    pub fn captures(n: u64) -> u64 {
        reset!({
            let mut sum = 0;
            for turn in 0..n {
                sum += capture!(|k: Cont<u64, u64>| {
                    drop(black_box(k));
                    turn
                });
            }
            sum
        })
    }

    #[derive(Clone)]
    struct Label<'a>(Cont<'a, (Label<'a>, u64), u64>);

    pub fn jumps(n: u64) -> u64 {
        reset!({
            let (label, turn) = capture!(|k: Cont<(Label, u64), u64>| (Label(k), 0));
            if turn < n {
                jump!(label.0.clone(), (label, turn + 1));
            }
            turn
        })
    }

    pub fn clean_ups(n: u64) -> u64 {
        reset!((0..n).map(|turn| finally!(black_box(turn), black_box(0))).sum())
    }

    pub fn catches(n: u64) -> u64 {
        reset!((0..n).map(|turn| catch_panic!(black_box(turn)).unwrap_or(0)).sum())
    }
}

fn stackful(n: u64) {
    let mut coroutine = Coroutine::new(move |yielder, ()| (0..n).for_each(|_| yielder.suspend(())));
    while let CoroutineResult::Yield(()) = coroutine.resume(()) {}
}

#[inline(never)]
fn fallible(value: u64) -> Result<u64, u64> {
    if black_box(true) { Err(value) } else { Ok(0) }
}

fn results(n: u64) -> u64 {
    (0..n).map(|turn| fallible(turn).map_or_else(|thrown| thrown, |value| 1 + value)).sum()
}

fn plain(n: u64) -> u64 {
    (0..n).map(black_box).sum()
}

group!(shift: ours(n) => shifts(n), corosensei(n) => stackful(n));
group!(shift_tagged: ours(n) => tagged_shifts(n), corosensei(n) => stackful(n));
group!(shift_through_wind: ours(n) => winds(n), corosensei(n) => stackful(n));
group!(resume: ours(n) => resumes(n), corosensei(n) => stackful(n));
group!(multi_shot: ours(n) => forks(n), plain(n) => super::plain(n));
group!(prompt: ours(n) => prompts(n), plain(n) => super::plain(n));
group!(control: ours(n) => controls(n), plain(n) => super::plain(n));
group!(abort: ours(n) => aborts(n), result(n) => results(n));
group!(escape: ours(n) => escapes(n), result(n) => results(n));
group!(capture: ours(n) => captures(n), plain(n) => super::plain(n));
group!(jump: ours(n) => jumps(n), plain(n) => super::plain(n));
group!(finally: ours(n) => clean_ups(n), plain(n) => super::plain(n));
group! {
    catch_panic:
    ours(n) => catches(n),
    catch_unwind(n) => (0..n).map(|turn| std::panic::catch_unwind(|| black_box(turn)).unwrap_or(0)).sum::<u64>(),
}
