use cps_runtime::cps;

#[cps(effect)]
fn function() {}

struct Clock;

#[cps(effect)]
impl Clock {
    fn now(&self) {}
}

#[cps(shared)]
trait Log {
    fn log(&self);
}

fn main() {}
