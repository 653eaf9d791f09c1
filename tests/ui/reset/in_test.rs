use cps_runtime::{cps, shift};

#[cps]
#[test]
fn asks() {
    shift!(|k| k(()));
}

fn main() {}
