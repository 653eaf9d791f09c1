use cps_runtime::{Cont, cps, shift};

#[cps]
fn greet(name: String) -> bool {
    let is_short = move || name.len() < shift!(|k: Cont<usize, u32>| k(3) + k(9));
    is_short()
}

fn main() {}
