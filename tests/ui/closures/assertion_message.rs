use cps_runtime::{Cont, cps, shift};

#[cps]
fn check(n: u32) {
    assert_eq!(n, 1, "{}", shift!(|k: Cont<&str, u32>| k("a") + k("b")));
}

fn main() {}
