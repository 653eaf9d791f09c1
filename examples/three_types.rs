//! A shift whose three types differ: it returns a `&str`, the rest gives a `usize`, and the reset gives a `String`.

use cps_runtime::{OnceCont, cps, reset, shift};

#[cps]
fn word() -> &'static str {
    shift!(|k: OnceCont<&'static str, usize>| -> String { format!("{} letters", k("continuation")) })
}

fn main() {
    let answer: String = reset!(word().cps().len());
    println!("{answer}");
}
