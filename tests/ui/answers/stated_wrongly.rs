use cps_runtime::{OnceCont, cps, shift};

#[cps(String)]
fn ask() -> bool {
    shift!(|k: OnceCont<bool, u32>| k(true) + 1)
}

fn main() {}
