use cps_runtime::cps;

#[cps(effect, shared)]
trait Names {
    fn first(&self) -> &str;
}

#[cps(effect, shared)]
trait Close {
    fn close(self);
}

#[cps(effect, send, shared)]
trait Log {
    fn log(&mut self);
}

#[cps(effect, shared)]
trait Open {
    fn open() -> Self;
    fn read(&mut self);
}

fn main() {}
