use cps_runtime::{cps, shift};

#[cps]
fn main() {
    shift!(|k| k(()));
}
