// A handle is only a number, so nothing but its type says what it leads to.
use cps_runtime::coroutine::{Lendable, LendingYielder, Lent, Yielder};
use std::cell::Cell;

fn store_a_shorter_borrow<'short>(world: Lent<&'static str>) -> Lent<&'short str> {
    world
}

fn give_a_shorter_borrow<'a, 'short>(out: Yielder<'a, &'static str>) -> Yielder<'a, &'short str> {
    out
}

fn outlive_less<'short>(out: LendingYielder<'static, &'static str>) -> LendingYielder<'short, &'static str> {
    out
}

struct Slot;

impl Lendable for Slot {
    type For<'x> = &'x Cell<&'x str>;

    fn shorten<'short, 'long: 'short>(item: &'long Cell<&'long str>) -> &'short Cell<&'short str>
    where
        Self: 'long,
    {
        item
    }
}

fn main() {}
