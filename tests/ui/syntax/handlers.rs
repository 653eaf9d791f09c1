use cps_runtime::{cps, shift};

#[cps]
fn two_parameters() {
    shift!(|k, extra| k(extra))
}

#[cps]
fn no_handler() {
    shift!()
}

#[cps(u32)]
fn misplaced_mark(n: u32) -> u32 {
    n.cps()
}

fn main() {}
