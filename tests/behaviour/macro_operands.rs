//! Macros from outside the annotated code, as operands.

use crate::oracle::{Noisy, log, logged};
use cps_runtime::{Cont, OnceCont, cps, reset, shift};

macro_rules! first {
    ($pair:expr) => {
        $pair.0
    };
}
macro_rules! parsed {
    ($text:expr) => {
        $text.parse().unwrap()
    };
}
macro_rules! name_length {
    () => {
        Noisy("temporary").0.len()
    };
}
macro_rules! or_return {
    ($option:expr, $otherwise:expr) => {
        match $option {
            Some(value) => value,
            None => return $otherwise,
        }
    };
}

multi_shot! { a_macro_may_be_a_place_or_have_an_inferred_type:
    #[derive(Clone, Copy)]
    struct Count(usize);

    impl Count {
        fn bump(&mut self) { self.0 += 1 }
    }

    fn add(a: usize, b: usize) -> usize { a + b }

    fn run() -> usize {
        let mut pair = (Count(1), 2);
        let sum = add(parsed!("30"), choose(2));
        first!(pair).bump();
        first!(pair).0 += sum;
        let last = choose(2);
        let last = or_return!(last.checked_sub(1), 0);
        pair.0.0 + last
    }
}

multi_shot! { a_cast_gives_its_type_to_a_literal_after_a_fork:
    fn run() -> u64 {
        ({ choose(2); 3_000_000_000 }) as u64
    }
}

#[cps]
fn noted() -> usize {
    shift!(|k: Cont<usize, usize>| {
        log("shift");
        k.resume_last(1) + 100
    })
}

#[test]
fn the_temporaries_of_a_macro_last_across_a_fork() {
    assert_eq!(reset!(name_length!() + noted().cps()), 110);
    assert_eq!(logged(), ["\"shift\"", "drop temporary"]);
}

#[test]
fn a_macro_may_return_from_a_lone_reset() {
    #[cps]
    fn one() -> u32 {
        shift!(|k: OnceCont<u32, u32>| k(1) + 10)
    }

    let run = |start: Option<u32>| {
        reset!({
            let start = or_return!(start, 7);
            start + one().cps()
        })
    };
    assert_eq!((run(None), run(Some(1))), (7, 12));
}

#[test]
fn a_handler_that_swaps_locals_swaps_its_own_copies() {
    #[cps]
    #[expect(unused_assignments)]
    fn first() -> u32 {
        let (mut a, mut b) = (1u32, 2u32);
        shift!(|k: OnceCont<(), u32>| {
            (a, b) = (b, a);
            k(())
        });
        a
    }

    assert_eq!(reset!(first().cps()), 1);
}
