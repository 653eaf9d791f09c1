use cps_runtime::{Cont, cps, shift};

#[cps]
fn swap(mut name: String, keep: bool) -> String {
    if !keep {
        drop(name);
    }
    shift!(|k: Cont<(), u32>| k(()) + k(()));
    (name, _) = (String::new(), 0);
    name
}

fn main() {}
