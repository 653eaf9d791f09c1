use cps_runtime::cps;

#[cps(effect)]
trait Log {
    fn log(&mut self, line: &str);
}

#[cps(effect)]
trait Clock {
    fn now(&mut self) -> u64;
}

#[cps]
fn greet(log: &mut impl Log) {
    log.log("hello").cps();
}

#[cps]
fn timed(world: &mut impl Clock) -> u64 {
    greet(world).cps();
    world.now().cps()
}

fn main() {}
