//! A `&mut` is refused if repeating its steps would lead to another place, or would have effects.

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

#[cps(u32, multi)]
fn half_is_cleared(xs: &mut Vec<u32>, ys: &mut Vec<u32>) {
    for (x, y) in xs.iter_mut().zip(ys.iter_mut()) {
        if *x == 0 {
            xs.clear();
            *y += bit().cps();
            break;
        }
    }
}

trait Grow {
    fn entry(&mut self, value: u32) -> &mut u32;
}

impl Grow for Vec<u32> {
    fn entry(&mut self, value: u32) -> &mut u32 {
        self.push(value);
        &mut self[0]
    }
}

#[cps(u32, multi)]
fn grows_again(values: &mut Vec<u32>) {
    let first = values.entry(5);
    *first += bit().cps();
}

#[cps(u32, multi)]
fn half_is_handed_on(xs: &mut Vec<u32>, ys: &mut Vec<u32>) {
    if let Some((_, y)) = xs.iter_mut().zip(ys.iter_mut()).next() {
        Vec::clear(xs);
        *y += bit().cps();
    }
}

#[cps(u32, multi)]
fn emptied_by_a_pattern(pair: &mut (Option<u32>, u32)) {
    if let (Some(first), second) = pair {
        *first += 1;
        let (other, _) = pair;
        *other = None;
        *second += bit().cps();
    }
}

#[cps(u32, multi)]
fn text_is_replaced(mut text: &'static str) -> usize {
    let length = || text.len() + bit().cps() as usize;
    text = "longer";
    length() + text.len()
}

fn main() {}
