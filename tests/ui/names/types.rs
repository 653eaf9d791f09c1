#![allow(non_camel_case_types)]
use cps_runtime::{OnceCont, cps, shift};

struct u32;

impl Drop for u32 {
    fn drop(&mut self) {}
}

#[cps]
fn parameter(_guard: u32, text: String) -> usize {
    shift!(|k: OnceCont<(), ()>| drop(k));
    text.len()
}

#[cps(())]
fn in_handler(make: fn() -> u32) {
    shift!(|k| {
        let _guard: u32 = make();
        k(())
    })
}

fn main() {}
