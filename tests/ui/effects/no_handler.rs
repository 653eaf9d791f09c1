use cps_runtime::{cps, reset};

#[cps(effect)]
trait Log {
    fn log(&mut self, line: &str);
}

#[cps]
fn greet(log: &mut impl Log) {
    log.log("hello").cps();
}

struct Clock;

fn main() {
    reset!(greet(&mut Clock));
}
