//! Compiles a program with and without `#[cps]`, and compares what the two do.

use cps_runtime::OnceCont;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

thread_local! {
    static LOG: RefCell<Vec<String>> = RefCell::default();
    static PAUSES: Cell<usize> = const { Cell::new(0) };
    static PANIC_AT: Cell<usize> = const { Cell::new(0) };
    /// The choices of the current run, each with how many there are, and how many have been made.
    static SCRIPT: RefCell<(Vec<(usize, usize)>, usize)> = RefCell::default();
}

pub fn log(event: impl std::fmt::Debug) {
    LOG.with_borrow_mut(|log| log.push(format!("{event:?}")));
}

pub fn logged() -> Vec<String> {
    LOG.take()
}

#[derive(Debug)]
pub struct Noisy(pub &'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        log(format_args!("drop {}", self.0));
    }
}

pub fn count_pause() {
    PAUSES.set(PAUSES.get() + 1);
    if PAUSES.get() == PANIC_AT.get() {
        resume_unwind(Box::new(()));
    }
    log("pause");
}

pub struct Parked(pub Option<OnceCont<'static, (), Parked>>);

fn events(panic_at: usize, run: impl FnOnce()) -> Vec<String> {
    PAUSES.set(0);
    PANIC_AT.set(panic_at);
    let _ = catch_unwind(AssertUnwindSafe(run));
    logged()
}

/// Compares whole runs, runs that panic at each pause, and runs that are abandoned there.
pub fn compare(plain: fn(), in_place: fn(), parked: fn() -> Parked) {
    let drive = |abandon_at| {
        let mut state = parked();
        for _ in (1..).take_while(|&pause| pause != abandon_at) {
            let Some(k) = state.0 else { return };
            state = k.resume(());
        }
    };
    events(0, plain);
    assert!(PAUSES.get() > 0, "the program never pauses");
    for stop in 0..=PAUSES.get() {
        let expected = events(stop, plain);
        assert_eq!(events(stop, in_place), expected, "in place, with a panic at pause {stop}");
        assert_eq!(events(stop, || drive(0)), expected, "parked, with a panic at pause {stop}");
        assert_eq!(events(0, || drive(stop)), expected, "abandoned at pause {stop}");
    }
}

/// A test of `fn run()`, which calls `pause(value)`.
macro_rules! one_shot {
    ($name:ident: $($program:tt)*) => {
        #[test]
        fn $name() {
            mod plain {
                pub use crate::oracle::*;

                fn pause<T>(value: T) -> T {
                    count_pause();
                    value
                }

                pub fn start() {
                    run()
                }

                $($program)*
            }

            #[cps_runtime::cps]
            mod in_place {
                pub use crate::oracle::*;

                fn pause<T>(value: T) -> T {
                    cps_runtime::shift!(|k| k(()));
                    count_pause();
                    value
                }

                pub fn start() {
                    cps_runtime::reset!(run())
                }

                $($program)*
            }

            #[cps_runtime::cps]
            mod parked {
                pub use crate::oracle::*;

                fn pause<T>(value: T) -> T {
                    cps_runtime::shift!(|k: cps_runtime::OnceCont<'static, (), Parked>| Parked(Some(k)));
                    count_pause();
                    value
                }

                pub fn start() -> Parked {
                    cps_runtime::reset!({
                        run();
                        Parked(None)
                    })
                }

                $($program)*
            }

            crate::oracle::compare(plain::start, in_place::start, parked::start);
        }
    };
}

pub fn give_up() -> ! {
    resume_unwind(Box::new(()))
}

pub fn scripted_choice(count: usize) -> usize {
    if count == 0 {
        give_up();
    }
    SCRIPT.with_borrow_mut(|(choices, made)| {
        if *made == choices.len() {
            choices.push((0, count));
        }
        *made += 1;
        choices[*made - 1].0
    })
}

/// Searches depth first without continuations, by running the program again for each path.
pub fn replay(run: fn() -> String) -> Vec<String> {
    let mut found = Vec::new();
    loop {
        found.extend(catch_unwind(run).ok());
        let (mut choices, _) = SCRIPT.take();
        while choices.pop_if(|(choice, count)| *choice + 1 == *count).is_some() {}
        let Some((choice, _)) = choices.last_mut() else { return found };
        *choice += 1;
        SCRIPT.set((choices, 0));
    }
}

/// A test of `fn run() -> impl Debug`, which calls `choose(count)` and `fail()`.
macro_rules! multi_shot {
    ($name:ident: $($program:tt)*) => {
        #[test]
        fn $name() {
            mod plain {
                #[allow(unused_imports)]
                use crate::oracle::{give_up as fail, scripted_choice as choose};

                pub fn start() -> String {
                    format!("{:?}", run())
                }

                $($program)*
            }

            #[cps_runtime::cps]
            mod shifting {
                fn choose(count: usize) -> usize {
                    cps_runtime::shift!(|k: cps_runtime::Cont<usize, Vec<String>>| (0..count).flat_map(|n| k(n)).collect())
                }

                #[allow(dead_code)]
                fn fail() -> ! {
                    cps_runtime::shift!(|_| Vec::new())
                }

                pub fn start() -> Vec<String> {
                    cps_runtime::reset!(vec![format!("{:?}", run())])
                }

                $($program)*
            }

            let expected = crate::oracle::replay(plain::start);
            assert!(expected.len() > 1, "the search has too few results to show anything");
            assert_eq!(shifting::start(), expected);
        }
    };
}
