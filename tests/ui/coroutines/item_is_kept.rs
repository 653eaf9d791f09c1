// An item of a lending generator lasts only until the generator is used again.
use cps_std::generator::{Lendable, LendingGenerator};
use std::cell::Cell;

fn past_the_next(mut lines: LendingGenerator<'_, &str>) {
    let first = lines.next();
    lines.next();
    println!("{first:?}");
}

fn past_the_drop(mut lines: LendingGenerator<'_, &str>) {
    let first = lines.next();
    drop(lines);
    println!("{first:?}");
}

fn past_a_leak(mut lines: LendingGenerator<'static, &'static str>) -> Option<&'static str> {
    let first = lines.next();
    std::mem::forget(lines);
    first
}

// Through this the caller could put a short borrow into the body's locals.
struct Slot<'x>(&'x Cell<&'x str>);

impl Lendable for Slot<'_> {
    type For<'x>
        = Slot<'x>
    where
        Self: 'x;

    fn shorten<'short, 'long: 'short>(item: Slot<'long>) -> Slot<'short>
    where
        Self: 'long,
    {
        item
    }
}

fn main() {}
