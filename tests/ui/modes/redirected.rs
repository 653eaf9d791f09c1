//! A `&mut` that has been made to point elsewhere would be found again in the wrong place.

use cps_runtime::{Cont, cps, shift};

#[cps]
fn bit() -> u32 {
    shift!(|k: Cont<u32, u32>| k(0) + k(1))
}

#[cps(u32, multi)]
fn swapped(pair: &mut [u32; 2]) {
    let [mut left, mut right] = pair.each_mut();
    std::mem::swap(&mut left, &mut right);
    *left += bit().cps();
}

#[cps(u32, multi)]
fn emptied(pair: &mut (Option<u32>, u32)) {
    if let (Some(first), second) = pair {
        *first += 1;
        pair.0 = None;
        *second += bit().cps();
    }
}

fn main() {}
