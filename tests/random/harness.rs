// The head of each generated crate: what the programs use, and the comparisons.
#![allow(warnings, unconditional_panic, arithmetic_overflow)]

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

thread_local! {
    static LOG: RefCell<Vec<String>> = RefCell::default();
    static PAUSES: Cell<usize> = Cell::new(0);
    static PANIC_AT: Cell<usize> = Cell::new(0);
}

pub fn log(event: impl std::fmt::Display) {
    LOG.with_borrow_mut(|log| log.push(event.to_string()));
}

pub fn trace(n: i64) -> i64 {
    log(n);
    n
}

pub fn add(a: i64, b: i64) -> i64 {
    trace(a.wrapping_mul(3).wrapping_add(b) % 1000)
}

#[derive(Clone)]
pub struct Noisy(pub i64);

impl Noisy {
    pub fn get(&self) -> i64 {
        trace(self.0)
    }

    pub fn plus(&self, n: i64) -> i64 {
        add(self.0, n)
    }

    pub fn push(&mut self, n: i64) {
        self.0 = add(self.0, n);
    }

    pub fn into_number(self) -> i64 {
        self.0
    }
}

impl Drop for Noisy {
    fn drop(&mut self) {
        log(format_args!("drop {}", self.0));
    }
}

#[derive(Clone)]
pub struct Pair {
    pub left: Noisy,
    pub right: Noisy,
}

pub fn eat(noisy: Noisy, n: i64) -> i64 {
    noisy.plus(n)
}

pub fn maybe(n: i64) -> Option<Noisy> {
    (n % 3 != 0).then(|| Noisy(n))
}

pub fn count_pause() {
    PAUSES.set(PAUSES.get() + 1);
    if PAUSES.get() == PANIC_AT.get() {
        resume_unwind(Box::new(()));
    }
    log("pause");
}

pub enum Parked {
    Done(i64),
    At(cps_runtime::OnceCont<'static, (), Parked>),
    Fork(cps_runtime::Cont<'static, (), Parked>),
}

mod plain {
    pub fn pause<T>(value: T) -> T {
        crate::count_pause();
        value
    }
}

#[cps_runtime::cps]
mod parked {
    use crate::Parked;

    pub fn pause<T>(value: T) -> T {
        cps_runtime::shift!(|k: cps_runtime::OnceCont<'static, (), Parked>| -> Parked { Parked::At(k) });
        crate::count_pause();
        value
    }
}

fn events(panic_at: usize, run: impl FnOnce()) -> Vec<String> {
    PAUSES.set(0);
    PANIC_AT.set(panic_at);
    let _ = catch_unwind(AssertUnwindSafe(run));
    LOG.take()
}

/// Resumes after each pause. Pause number `stop_at` is abandoned if it is one-shot, and resumed twice if not.
fn drive(mut state: Parked, mut pause: usize, stop_at: usize) {
    loop {
        state = match state {
            Parked::Done(result) => return log(result),
            Parked::At(_) if pause == stop_at => return,
            Parked::At(k) => k.resume(()),
            Parked::Fork(k) => {
                if pause == stop_at {
                    drive(k.resume(()), pause + 1, stop_at);
                }
                k.resume(())
            }
        };
        pause += 1;
    }
}

/// The pauses to stop at. Zero is none.
fn stops(oracle: impl Fn()) -> impl Iterator<Item = usize> {
    events(0, oracle);
    (0..=PAUSES.get()).step_by(PAUSES.get() / 40 + 1)
}

fn compare_one_shot(name: &str, oracle: impl Fn(), run: fn() -> Parked) {
    for stop in stops(&oracle) {
        let expected = events(stop, &oracle);
        assert_eq!(events(stop, || drive(run(), 1, 0)), expected, "{name} with a panic at pause {stop}");
        assert_eq!(events(0, || drive(run(), 1, stop)), expected, "{name} abandoned at pause {stop}");
    }
}

fn plain(_: &str, _: fn() -> i64, _: fn() -> i64) {}

fn one_shot(name: &str, oracle: fn() -> i64, run: fn() -> Parked) {
    compare_one_shot(name, || log(oracle()), run);
}

fn chained(name: &str, oracle: fn() -> i64, run: fn() -> Parked) {
    compare_one_shot(name, || log((plain::pause(()), oracle()).1), run);
}

/// Clones are dropped too, so drops are not compared.
fn multi_shot(name: &str, oracle: fn() -> i64, run: fn() -> Parked) {
    let quiet = |events: Vec<String>| -> Vec<String> { events.into_iter().filter(|event| !event.starts_with("drop")).collect() };
    let once = quiet(events(0, || log(oracle())));
    for stop in stops(|| log(oracle())) {
        let again = once.iter().enumerate().filter(|(_, event)| *event == "pause").nth(stop.wrapping_sub(1)).map_or(once.len(), |(at, _)| at);
        assert_eq!(quiet(events(0, || drive(run(), 1, stop))), [&once[..], &once[again..]].concat(), "{name} forked at pause {stop}");
    }
}
