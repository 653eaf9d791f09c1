use cps_runtime::{OnceCont, cps, reset, shift};

#[cps]
fn ask() -> i32 {
    shift!(|k: OnceCont<i32, i32>| k(1) + 1)
}

#[cps(i32)]
fn twice() -> i32 {
    ask().cps() + ask()
}

fn main() {
    println!("{}", reset!(twice()));
}
