use cps_runtime::{Cont, cps, shift};

#[cps]
fn both() -> bool {
    let flip = || shift!(|k: Cont<bool, u32>| k(true) + k(false));
    flip() && flip()
}

fn main() {}
