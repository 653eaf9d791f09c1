use cps_runtime::{cps, shift};

#[cps]
fn sorted(mut words: Vec<String>) -> Vec<String> {
    words.sort_by_key(|word| shift!(|k| k(word.len())));
    words
}

fn main() {}
