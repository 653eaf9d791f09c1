use cps_runtime::{Cont, cps, shift};

#[cps]
fn count() -> u32 {
    let mut total = 0;
    macro_rules! bump {
        () => {
            total += 1
        };
    }
    shift!(|k: Cont<(), u32>| k(()) + k(()));
    bump!();
    total
}

fn main() {}
