use cps_runtime::{Cont, cps, shift};

#[cps]
fn pick(#[cfg(unix)] _name: String) -> bool {
    shift!(|k: Cont<bool, u32>| k(true) + k(false))
}

fn main() {}
