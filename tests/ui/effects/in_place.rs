use cps_runtime::{OnceCont, Tag, cps, shift};

#[cps(effect, in_place)]
trait Ask {
    fn ask(&mut self) -> u32;
}

struct Doubled<'p>(Tag<'p, u32>);

#[cps(effect, in_place)]
impl Ask for Doubled<'_> {
    fn ask(&mut self) -> u32 {
        shift!(self.0, |k: OnceCont<u32, u32>| 2 * k.resume(1))
    }
}

#[cps(in_place, multi)]
fn both() {}

fn main() {}
