// A handler has its own copy of `seed`, so it must not change the original when it runs in place.
use cps_runtime::{OnceCont, cps, shift};

#[derive(Clone, Copy)]
struct Seed(u32);

impl Seed {
    fn draw(&mut self) -> u32 {
        self.0 += 1;
        self.0
    }
}

#[cps]
fn drawn(mut seed: Seed) -> u32 {
    shift!(|k: OnceCont<u32, u32>| k(seed.draw())) + seed.0
}

fn main() {}
