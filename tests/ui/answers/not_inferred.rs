use cps_runtime::{cps, shift};

#[cps]
fn flip() -> bool {
    shift!(|k| k(true) + k(false))
}

fn main() {}
