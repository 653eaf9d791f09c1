use cps_runtime::{Cont, Tag, cps, shift};

#[cps(effect, multi)]
trait Choice {
    fn flip(&mut self) -> bool;
}

struct Heads;

#[cps(effect)]
impl Choice for Heads {
    fn flip(&mut self) -> bool {
        true
    }
}

struct Tails;

impl Choice for Tails {
    fn flip(&mut self) -> bool {
        false
    }
}

#[cps(effect)]
trait Ask {
    fn ask(&self) -> u32;
}

struct Twice<'p>(Tag<'p, u32>);

#[cps(effect)]
impl Ask for Twice<'_> {
    fn ask(&self) -> u32 {
        shift!(self.0, |k: Cont<u32, u32>| k.resume(1) + k.resume(2))
    }
}

#[cps]
fn heads(coin: &mut impl Choice) -> u32 {
    u32::from(coin.flip().cps())
}

fn main() {}
