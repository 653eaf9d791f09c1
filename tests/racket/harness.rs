#![allow(unused)]

use std::cell::Cell;

thread_local!(static FUEL: Cell<u32> = const { Cell::new(0) });

/// On the heap, so that a value that is lost or dropped twice shows.
#[derive(Clone)]
pub struct Num(Box<i64>);

pub fn num(n: i64) -> Num {
    Num(Box::new(n))
}

pub fn value(n: Num) -> i64 {
    *n.0
}

pub fn is_even(n: Num) -> bool {
    value(n) % 2 == 0
}

pub fn mix(a: Num, b: Num) -> Num {
    noted(num((value(a) * 31 + value(b)) % 10007))
}

/// A program that runs out of fuel unwinds.
pub fn say(n: i64) {
    if FUEL.get() > 0 {
        print!("{n} ");
        if FUEL.replace(FUEL.get() - 1) == 1 {
            std::panic::resume_unwind(Box::new(()));
        }
    }
}

/// Each copy may double the continuation, so a program gets few.
pub fn copied() {
    FUEL.set(FUEL.get().saturating_sub(25).max(1));
}

pub fn noted(n: Num) -> Num {
    say(*n.0);
    n
}

fn trace(seed: u64, run: fn() -> Num) {
    print!("{seed}: ");
    FUEL.set(300);
    let outcome = std::panic::catch_unwind(run);
    println!("{}", outcome.map_or("stopped".to_owned(), |n| format!("= {}", value(n))));
}
