use cps_runtime::{Cont, cps, shift};

#[cps]
fn append(mut lines: Vec<String>) -> Vec<String> {
    *lines.last_mut().unwrap() += shift!(|k: Cont<&str, u32>| k("a") + k("b"));
    lines
}

fn main() {}
