use cps_runtime::{OnceCont, reset, shift};

fn main() {
    println!("{}", reset!(1 + shift!(|k: OnceCont<i32, i32>| k(1) + k(2))));
}
