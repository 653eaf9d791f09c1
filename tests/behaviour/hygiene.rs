//! Variables and labels that are spelled alike, one in a `macro_rules!` and one in its caller.

use cps_runtime::{OnceCont, cps, reset, shift, wind};

macro_rules! with_variables {
    ($n:ident, $shown:literal) => {
        one_shot! { variables:
            fn digits($n: Noisy, n: u8) -> String {
                pause(());
                format!("{} {n}", $n.0)
            }

            fn run() {
                log(digits(Noisy("first"), 2));
                let $n = Noisy("caller's");
                let (n, other) = (1, Noisy("other"));
                log(None::<u8>.map(|_| { drop(pause($n)); n }));
                let $n = |x: u8| pause(x + 1);
                let n = |x: u8| x + 2;
                log(($n(1), n(1), other));
                let ($n, n) = (pause(String::from("a")), pause(2));
                log((format!($shown), format!("{n}")));
            }
        }
    };
}

with_variables!(n, "{n}");

one_shot! { a_macro_does_not_see_the_variables_of_the_function_that_calls_it:
    fn scale(n: u8) -> u8 { n * 2 }

    macro_rules! scaled { ($n:expr) => { scale(pause($n)) } }

    fn apply(scale: fn(u8) -> u8, _0: String, _1: Noisy) -> u8 {
        scale(scaled!(1))
    }

    fn run() {
        log(apply(|n| n + 10, String::new(), Noisy("a name like a hole")));
    }
}

#[test]
fn continuations() {
    macro_rules! define {
        ($k:ident) => {
            #[cps]
            fn ask($k: fn(u8) -> u8, kept: String) -> u8 {
                shift!(|k: OnceCont<u8, u8>| $k(k($k(1)))) + kept.len() as u8
            }
        };
    }
    define!(k);
    assert_eq!(reset!(ask(|n| n * 3, "a".into())), 12);
}

#[test]
fn outer_variables() {
    macro_rules! plus_one {
        ($value:expr) => {
            reset!(move {
                let (n, kept) = (1, String::new());
                shift!(|k: OnceCont<(), usize>| k(()) * 2);
                $value + n + kept.len()
            })
        };
    }
    let n = 100;
    assert_eq!(plus_one!(n), 202);
}

#[test]
fn labels() {
    macro_rules! turns {
        ($label:lifetime) => {
            reset!({
                let mut turns = String::new();
                $label: for _ in 0..2 {
                    turns.push('a');
                    'outer: for turn in 0..2 {
                        wind!((), if turn == 0 { continue 'outer } else { continue $label }, ());
                    }
                    turns.push('b');
                    wind!((), 'outer: loop { if true { break $label } else { break 'outer } }, ());
                }
                $label: for _ in 0..2 {
                    wind!((), 'outer: loop { if true { break $label } else { break 'outer } }, ());
                    turns.push('c');
                }
                turns
            })
        };
    }
    assert_eq!(turns!('outer), "aa");
}
