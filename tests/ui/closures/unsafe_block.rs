use cps_runtime::{Cont, cps, shift};

#[cps]
fn pick(bytes: &[u8; 2]) -> u8 {
    unsafe { *bytes.get_unchecked(shift!(|k: Cont<usize, u32>| k(0) + k(1))) }
}

fn main() {}
