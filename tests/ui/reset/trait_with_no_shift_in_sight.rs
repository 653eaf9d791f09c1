use cps_runtime::cps;

#[cps]
trait Source {
    fn next_number(&mut self) -> u32;
}

trait Sink {
    #[cps(u32)]
    fn put(&mut self, number: u32);
}

struct Nowhere;

#[cps(u32)]
impl Sink for Nowhere {
    fn put(&mut self, _: u32) {}
}

// No other version of these methods could shift.
#[cps]
impl Nowhere {
    fn new() -> Self {
        Self
    }
}

#[cps]
impl Default for Nowhere {
    fn default() -> Self {
        Self::new()
    }
}

fn main() {}
