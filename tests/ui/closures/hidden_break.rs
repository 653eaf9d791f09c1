use cps_runtime::{Cont, cps, shift};

macro_rules! stop_if {
    ($test:expr) => {
        if $test {
            break;
        }
    };
}

#[cps]
fn turns() {
    loop {
        let is_done = shift!(|k: Cont<bool, u32>| k(true) + k(false));
        stop_if!(is_done);
    }
}

fn main() {}
