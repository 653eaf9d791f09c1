//! Shapes of code that stress the frames.

use crate::group;
use code::*;
use divan::Bencher;
use std::hint::black_box;

#[cps_runtime::cps]
mod code {
    use cps_runtime::*;
    use std::hint::black_box;

    pub struct Paused(pub Option<OnceCont<'static, (), Paused>>);

    impl Paused {
        pub fn step(&mut self) -> bool {
            self.0.take().map(|k| *self = k.resume(())).is_some()
        }

        fn drain(mut self) {
            while self.step() {}
        }
    }

    fn pause() {
        shift!(|k| Paused(Some(k)))
    }

    fn fibonacci(n: u64) -> u64 {
        if n == u64::MAX {
            pause();
        }
        if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
    }

    pub fn idle_numbers(n: u64) {
        reset!(move { black_box(fibonacci(n)); Paused(None) }).drain();
    }

    fn add_word(words: &mut Vec<usize>, word: &str) -> Option<()> {
        if word.is_empty() {
            pause();
        }
        words.push(word.find('o')?);
        Some(())
    }

    pub fn idle_borrows(n: u64) {
        reset!(move {
            let mut words = Vec::new();
            for _ in 0..n {
                add_word(&mut words, black_box("word"));
            }
            black_box(words);
            Paused(None)
        })
        .drain();
    }

    pub fn large_local(n: u64) {
        reset!(move {
            let mut table = [0_u64; 512];
            for turn in 0..n {
                table[turn as usize % 512] += turn;
                pause();
            }
            black_box(&table);
            Paused(None)
        })
        .drain();
    }

    pub fn many_locals(n: u64) {
        reset!(move {
            let [mut a, mut b, mut c, mut d, mut e, mut f, mut g, mut h] = black_box([1_u64; 8]);
            for _ in 0..n {
                (a, b, c, d, e, f, g, h) = (b, c, d, e, f, g, h, a ^ e);
                pause();
            }
            black_box([a, b, c, d, e, f, g, h]);
            Paused(None)
        })
        .drain();
    }

    pub fn heap_locals(n: u64) -> u64 {
        reset!({
            let (mut name, mut path) = (String::from("a name"), vec![1, 2, 3]);
            let turn = shift!(|k: Cont<u64, u64>| (0..n).map(|turn| k(turn)).sum());
            name.make_ascii_uppercase();
            path[0] = turn;
            black_box((name, path)).1[0]
        })
    }

    /// Pauses for ever, under this many frames.
    fn descend(depth: u64) -> u64 {
        if depth > 0 {
            return 1 + descend(depth - 1);
        }
        loop {
            pause();
        }
    }

    pub fn deep_one_shot(depth: u64) -> Paused {
        reset!(move { descend(depth); Paused(None) })
    }

    pub struct Forked(pub Option<SendCont<'static, bool, Forked>>);

    /// Gives up at once, or returns through all the frames.
    fn descend_and_fork(depth: u64) -> u64 {
        match depth {
            0 if shift!(|k: SendCont<'static, bool, Forked>| Forked(Some(k))) => 0,
            0 => shift!(|_| Forked(None)),
            _ => 1 + descend_and_fork(depth - 1),
        }
    }

    pub fn deep_multi_shot(depth: u64) -> SendCont<'static, bool, Forked> {
        reset!(move { black_box(descend_and_fork(depth)); Forked(None) }).0.unwrap()
    }

    fn dip(depth: u64) -> u64 {
        if depth == 0 {
            pause();
            return 0;
        }
        1 + dip(depth - 1)
    }

    fn dips(base: u64, n: u64) -> u64 {
        if base > 0 {
            return 1 + dips(base - 1, n);
        }
        (0..n).map(|_| dip(3)).sum()
    }

    /// Some bases put the dips across the end of a chunk.
    pub fn dips_from(base: u64) {
        reset!(move { dips(base, 1000); Paused(None) }).drain();
    }

    fn nest(depth: u64, outermost: Tag<'_, Paused>) {
        if depth > 0 {
            prompt!(|_| nest(depth - 1, outermost));
        } else {
            loop {
                shift!(outermost, |k| Paused(Some(k)));
            }
        }
    }

    pub fn nested_prompts(depth: u64) -> Paused {
        reset!(prompt!(move |outermost| {
            nest(depth, outermost);
            Paused(None)
        }))
    }
}

fn fibonacci(n: u64) -> u64 {
    assert!(n != u64::MAX);
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

fn add_word(words: &mut Vec<usize>, word: &str) -> Option<()> {
    assert!(!word.is_empty());
    words.push(word.find('o')?);
    Some(())
}

fn add_words(n: u64) -> Vec<usize> {
    let mut words = Vec::new();
    (0..n).for_each(|_| _ = add_word(&mut words, black_box("word")));
    words
}

fn clone_locals(n: u64) -> u64 {
    let locals = (String::from("a name"), vec![1, 2, 3]);
    let branch = |turn| {
        let (mut name, mut path) = locals.clone();
        name.make_ascii_uppercase();
        path[0] = turn;
        black_box((name, path)).1[0]
    };
    (0..n).map(branch).sum()
}

group!(never_shifts_recursion([5, 20]): ours(n) => idle_numbers(n), plain(n) => fibonacci(n));
group!(never_shifts_borrows: ours(n) => idle_borrows(n), plain(n) => add_words(n));
group!(locals: ours_4_kib(n) => large_local(n), ours_eight(n) => many_locals(n));
group!(multi_shot_heap_locals: ours(n) => heap_locals(n), plain(n) => clone_locals(n));
group!(chunk_boundary([0, 1, 2, 10, 18, 19, 20, 21, 22, 50]): ours(base) => dips_from(base));

const DEPTHS: [u64; 3] = [1, 1000, 1_000_000];

#[divan::bench(args = DEPTHS)]
fn one_shot_at_depth(bencher: Bencher, depth: u64) {
    let mut paused = deep_one_shot(depth);
    bencher.bench_local(|| paused.step());
}

#[divan::bench(args = DEPTHS)]
fn multi_shot_at_depth_giving_up(bencher: Bencher, depth: u64) {
    let k = deep_multi_shot(depth);
    bencher.bench_local(|| k.resume(false));
}

#[divan::bench(args = DEPTHS)]
fn multi_shot_at_depth_returning(bencher: Bencher, depth: u64) {
    let k = deep_multi_shot(depth);
    bencher.bench_local(|| k.resume(true));
}

#[divan::bench(args = [1, 10, 1000])]
fn shift_through_prompts(bencher: Bencher, depth: u64) {
    let mut paused = nested_prompts(depth);
    bencher.bench_local(|| paused.step());
}

#[divan::bench(threads = [1, 2])]
fn one_continuation_on_threads(bencher: Bencher) {
    let k = deep_multi_shot(100);
    bencher.bench(|| k.resume(true));
}
