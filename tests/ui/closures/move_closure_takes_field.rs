use cps_runtime::{cps, shift};

#[cps]
fn name(pair: (String, String), n: Option<usize>) -> Option<usize> {
    n.map(move |n| pair.0.len() + shift!(|k| k(n)))
}

fn main() {}
