use cps_runtime::{Cont, cps, shift};

#[cps(effect, multi)]
trait Choice {
    fn flip(&mut self) -> bool;
}

struct Both;

#[cps(effect, multi)]
impl Choice for Both {
    fn flip(&mut self) -> bool {
        shift!(|k: Cont<bool, u32>| k(true) + k(false))
    }
}

fn main() {}
