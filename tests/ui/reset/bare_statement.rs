use cps_runtime::{cps, shift};

#[cps]
fn ask() {
    shift!(|k| k(()))
}

fn main() {
    ask();
}
