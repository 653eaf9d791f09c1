use cps_runtime::{Cont, cps, shift};

#[cps]
fn flip() -> bool {
    shift!(|k: Cont<bool, u32>| k(true) + k(false))
}

#[cps(u32)]
fn both() -> bool {
    flip().cps() && flip().cps()
}

fn main() {}
