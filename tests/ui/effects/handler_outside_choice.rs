use cps_runtime::{cps, reset};

#[cps(effect, multi)]
trait Count {
    fn tick(&mut self);
}

#[cps(effect, multi)]
impl Count for u32 {
    fn tick(&mut self) {
        *self += 1;
    }
}

#[cps(multi)]
fn twice(count: &mut impl Count) {
    count.tick().cps();
    count.tick().cps();
}

fn main() {
    let mut total = 0;
    reset!(twice(&mut total));
}
