//! What a script can do: use the world, and wait for a later frame.

use crate::world::World;
use cps_runtime::cps;
use cps_std::generator::{Lent, MultiCoroutine, MultiYielder};

/// A script that is waiting for its next frame. Cloning it forks it where it stands.
pub type Script = MultiCoroutine<'static, (), Lent<World>>;

#[derive(Clone, Copy)]
pub struct Stage<'a> {
    pub frames: MultiYielder<'a, (), Lent<World>>,
    pub world: Lent<World>,
}

#[cps(multi)]
impl Stage<'_> {
    pub fn wait(&self, frames: u32) {
        for _ in 0..frames {
            self.frames.give(()).cps();
        }
    }

    pub fn wait_until(&self, condition: fn(&World) -> bool) {
        while !self.world.with(|world| condition(world)) {
            self.wait(1);
        }
    }
}
