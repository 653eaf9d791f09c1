//! The library that the generated crates depend on: what the programs use, and the comparisons.
#![allow(warnings)]

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

thread_local! {
    static LOG: RefCell<Vec<String>> = RefCell::default();
    static PAUSES: Cell<usize> = Cell::new(0);
    static PANIC_AT: Cell<usize> = Cell::new(0);
    static DROPS_LEFT: Cell<usize> = Cell::new(0);
    static CLONES_LEFT: Cell<usize> = Cell::new(0);
    static ALIVE: Cell<isize> = Cell::new(0);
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

pub type Number = i64;
pub type Answer = Parked;

/// Counts down, and panics on reaching zero.
fn tick(fuse: &'static std::thread::LocalKey<Cell<usize>>) {
    if fuse.replace(fuse.get().saturating_sub(1)) == 1 && !std::thread::panicking() {
        resume_unwind(Box::new(()));
    }
}

pub struct Tracked(pub i64);

impl Tracked {
    pub fn new(n: i64) -> Self {
        ALIVE.set(ALIVE.get() + 1);
        Self(n)
    }
}

impl Clone for Tracked {
    fn clone(&self) -> Self {
        tick(&CLONES_LEFT);
        Self::new(self.0)
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        ALIVE.set(ALIVE.get() - 1);
        log(format_args!("drop {}", self.0));
        tick(&DROPS_LEFT);
    }
}

/// One program's type with a destructor, under that program's names.
#[macro_export]
macro_rules! things {
    ($Noisy:ident, $get:ident, $plus:ident, $push:ident, $into_number:ident, $guard:ident) => {
        use crate::{Tracked, add, trace};

        #[derive(Clone)]
        pub struct $Noisy {
            tracked: Tracked,
        }

        pub type Same = $Noisy;

        pub fn $Noisy(n: i64) -> $Noisy {
            $Noisy { tracked: Tracked::new(n) }
        }

        impl $Noisy {
            pub fn $get(&self) -> i64 {
                trace(self.tracked.0)
            }

            pub fn $plus(&self, n: i64) -> i64 {
                add(self.tracked.0, n)
            }

            pub fn $push(&mut self, n: i64) {
                self.tracked.0 = add(self.tracked.0, n);
            }

            pub fn $into_number(self) -> i64 {
                self.tracked.0
            }

            pub fn $guard(&self) -> Self {
                $Noisy(self.tracked.0 + 100)
            }
        }

        #[derive(Clone)]
        pub struct Pair {
            pub left: $Noisy,
            pub right: $Noisy,
        }

        pub fn eat(noisy: $Noisy, n: i64) -> i64 {
            noisy.$plus(n)
        }

        pub fn maybe(n: i64) -> std::option::Option<$Noisy> {
            (n % 3 != 0).then(|| $Noisy(n))
        }
    };
}

pub fn caught(result: std::thread::Result<i64>) -> i64 {
    result.unwrap_or_else(|_| (log("caught"), 0).1)
}

/// Like a drop, it happens once however often its body is resumed.
pub fn clean_up(n: u8) {
    log(format_args!("drop by clean-up {n}"));
    tick(&DROPS_LEFT);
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

pub mod plain {
    pub struct Guard<F: FnMut()>(pub F);

    impl<F: FnMut()> Drop for Guard<F> {
        fn drop(&mut self) {
            self.0()
        }
    }

    #[macro_export]
    macro_rules! plain_finally {
        ($body:expr, $clean_up:expr) => {{
            let _guard = crate::plain::Guard(|| $clean_up);
            let value = $body;
            value
        }};
    }

    #[macro_export]
    macro_rules! plain_catch_panic {
        ($body:expr) => {
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(crate::plain::once(|| $body)))
        };
    }

    pub use {plain_catch_panic as catch_panic, plain_finally as finally};

    pub fn once<F: FnOnce() -> i64>(body: F) -> F {
        body
    }

    pub fn pause<T>(value: T) -> T {
        crate::count_pause();
        value
    }
}

#[cps_runtime::cps]
pub mod parked {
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
    ALIVE.set(0);
    let _ = catch_unwind(AssertUnwindSafe(run));
    DROPS_LEFT.set(0);
    CLONES_LEFT.set(0);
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
        // A panic can be caught, and a dropped continuation cannot.
        if !expected.iter().any(|event| event == "caught") {
            assert_eq!(events(0, || drive(run(), 1, stop)), expected, "{name} abandoned at pause {stop}");
        }
    }
    let drops = events(0, &oracle).iter().filter(|event| event.starts_with("drop")).count();
    for drop in (1..=drops).step_by(drops / 20 + 1) {
        let with_panic = |run: &dyn Fn()| (DROPS_LEFT.set(drop), events(0, run)).1;
        assert_eq!(with_panic(&|| drive(run(), 1, 0)), with_panic(&oracle), "{name} with a panic in drop {drop}");
    }
}

/// A program's name, the comparison for its variant, the plain program and the rewritten one.
pub type Case = (&'static str, fn(&str, fn() -> i64, fn() -> Parked), fn() -> i64, fn() -> Parked);

/// Compares the programs that the command line names, and panics at the first difference.
pub fn compare_named(cases: &[Case]) {
    for name in std::env::args().skip(1) {
        let (_, compare, oracle, run) = cases.iter().find(|case| case.0 == name).expect("the program is in this crate");
        compare(&name, *oracle, *run);
    }
}

pub fn one_shot(name: &str, oracle: fn() -> i64, run: fn() -> Parked) {
    compare_one_shot(name, || log(oracle()), run);
}

pub fn chained(name: &str, oracle: fn() -> i64, run: fn() -> Parked) {
    compare_one_shot(name, || log((plain::pause(()), oracle()).1), run);
}

/// Clones are dropped too, so drops are only counted.
pub fn multi_shot(name: &str, oracle: fn() -> i64, run: fn() -> Parked) {
    let quiet = |events: Vec<String>| -> Vec<String> { events.into_iter().filter(|event| !event.starts_with("drop")).collect() };
    let once = quiet(events(0, || log(oracle())));
    for stop in stops(|| log(oracle())) {
        let again = once.iter().enumerate().filter(|(_, event)| *event == "pause").nth(stop.wrapping_sub(1)).map_or(once.len(), |(at, _)| at);
        assert_eq!(quiet(events(0, || drive(run(), 1, stop))), [&once[..], &once[again..]].concat(), "{name} forked at pause {stop}");
        for clone in 0..4 {
            CLONES_LEFT.set(clone);
            events(0, || drive(run(), 1, stop));
            assert_eq!(ALIVE.get(), 0, "{name} forked at pause {stop}, with a panic in clone {clone}");
        }
    }
}
