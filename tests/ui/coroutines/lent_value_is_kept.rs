// What a coroutine is lent cannot be kept past the resumption.
use cps_runtime::shifting;
use cps_std::generator::{Coroutine, Lent, Yielder};

fn returned(world: Lent<String>) {
    let kept = world.with(|world| world);
    kept.clear();
}

fn stored(world: Lent<String>) {
    let mut kept = None;
    world.with(|world| kept = Some(world));
}

fn across_a_give() {
    Coroutine::new(shifting!(|out: Yielder<'_, (), Lent<String>>, world: Lent<String>| {
        world.with(|world| {
            out.give(()).cps();
            world.clear();
        });
    }));
}

fn shortened<'short>(world: Lent<&'static str>) -> Lent<&'short str> {
    world
}

fn main() {}
