use cps_runtime::{Cont, cps, shift};

#[cps]
fn classify(n: u32) -> u32 {
    match n {
        0 | 1 if shift!(|k: Cont<bool, u32>| k(true) + k(false)) => 1,
        _ => 2,
    }
}

fn main() {}
