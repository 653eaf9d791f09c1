use cps_runtime::{cps, shift};

#[cps]
async fn fetch() -> i32 {
    shift!(|k| k(1))
}

fn main() {}
