use cps_runtime::{SendCont, cps, shift};

#[cps]
fn fan_out() -> u32 {
    let count = std::cell::Cell::new(1);
    shift!(|k: SendCont<'static, (), u32>| k(()) + k(()));
    count.get()
}

fn main() {}
