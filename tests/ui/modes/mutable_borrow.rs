// The owner of a `&mut` lies outside the reset, so no branch can have a copy of it.
#[cps_runtime::cps]
mod app {
    use cps_runtime::{Cont, reset, shift};

    fn pick(picks: &mut Vec<u32>) {
        let n = shift!(|k: Cont<u32, ()>| (0..3).for_each(|n| k(n)));
        picks.push(n);
    }

    pub fn all() -> Vec<u32> {
        let mut picks = Vec::new();
        reset!(pick(&mut picks));
        picks
    }
}

fn main() {}
