//! A continuation is a function, so it composes with itself.

use cps_runtime::{Cont, reset, shift};

fn main() {
    // `k` is `|x| 10 * x + 3`.
    println!("{}", reset!(10 * shift!(|k: Cont<i32, i32>| k(k(1))) + 3));
}
