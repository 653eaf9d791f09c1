use cps_runtime::{cps, shift};

#[cps]
fn total(numbers: &[u32]) -> u32 {
    let asked = numbers.iter().filter_map(|&n| shift!(|k| k(Some(n))));
    asked.sum()
}

fn main() {}
