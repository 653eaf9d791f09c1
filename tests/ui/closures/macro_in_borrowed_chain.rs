use cps_runtime::{OnceCont, cps, shift};

#[cps]
fn has_two(names: Vec<String>) -> bool {
    (1..3)
        .map(move |n| {
            dbg!(&names);
            n + shift!(|k: OnceCont<u32, bool>| !k(1))
        })
        .any(|n| n == 2)
}

fn main() {}
