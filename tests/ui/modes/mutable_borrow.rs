#[cps_runtime::cps]
mod app {
    use cps_runtime::{Cont, shift};

    fn pick(picks: &mut Vec<u32>) {
        let n = shift!(|k: Cont<u32, ()>| (0..3).for_each(|n| k(n)));
        picks.push(n);
    }
}

fn main() {}
