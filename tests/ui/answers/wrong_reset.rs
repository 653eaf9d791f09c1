use cps_runtime::{OnceCont, cps, reset, shift};

#[cps]
fn ask() -> bool {
    shift!(|k: OnceCont<bool, u32>| k(true) + 1)
}

fn main() {
    println!("{}", reset!(ask().cps().to_string()));
}
