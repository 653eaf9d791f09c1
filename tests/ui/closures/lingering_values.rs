use cps_runtime::{Cont, cps, shift};

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {}
}

impl PartialEq<u8> for Guard {
    fn eq(&self, _: &u8) -> bool {
        true
    }
}

const GUARDS: [Guard; 1] = [Guard];

fn guard() -> Guard {
    Guard
}

fn take<T>(_: T, _: u8) {}

#[cps]
fn bit() -> u8 {
    shift!(|k: Cont<u8, u8>| k(0) + k(1))
}

#[cps(u8, multi)]
fn waits() {
    take(Guard, bit().cps());
}

#[cps(u8, multi)]
fn is_borrowed() {
    take(GUARDS.len(), bit().cps());
}

#[cps(u8, multi)]
fn is_compared() {
    take(guard() == 0, bit().cps());
}

#[cps]
fn is_borrowed_by_a_handler() -> usize {
    shift!(|k| k(GUARDS.len()))
}

fn main() {}
