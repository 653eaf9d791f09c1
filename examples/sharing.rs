//! Each resumption has its own locals, and all share what those point to.

use cps_runtime::{Cont, cps, reset, shift};
use std::cell::Cell;
use std::rc::Rc;

#[cps]
fn count_three_ways(borrowed: &Cell<u32>) {
    let mut own = 0;
    let counted = Rc::new(Cell::new(0));
    let turn = shift!(|k: Cont<u32, ()>| (1..=3).for_each(|turn| k(turn)));
    own += 1;
    counted.set(counted.get() + 1);
    borrowed.set(borrowed.get() + 1);
    println!("turn {turn}: own {own}, in an Rc {}, borrowed {}", counted.get(), borrowed.get());
}

fn main() {
    let borrowed = Cell::new(0);
    reset!(count_three_ways(&borrowed));
}
