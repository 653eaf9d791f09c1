//! The game's logic. Where a script has got to, and its locals, are in no state machine: they are in the code.

use crate::stage::{Script, Stage};
use crate::world::{Input, World};
use cps_runtime::{cps, shifting};

pub fn all() -> Vec<Script> {
    let gate = Script::new(shifting!(multi, |frames, world| work_gate(Stage { frames, world }).cps()));
    let guard = Script::new(shifting!(multi, |frames, world| {
        let mut guard = Guard { posts: vec![9, 7], steps: 0 };
        guard.patrol(Stage { frames, world }).cps();
    }));
    vec![gate, guard]
}

#[cps(multi)]
fn work_gate(stage: Stage<'_>) {
    loop {
        stage.wait_until(|world| world.input == Input::PullLever).cps();
        for (delay, is_open, event) in [(2, true, "the gate opens"), (3, false, "the gate shuts")] {
            stage.wait(delay).cps();
            stage.world.with(|world| {
                world.is_gate_open = is_open;
                world.report(event);
            });
        }
    }
}

#[derive(Clone)]
struct Guard {
    /// The next one is first.
    posts: Vec<i32>,
    steps: u32,
}

#[cps(multi)]
impl Guard {
    fn patrol(&mut self, stage: Stage<'_>) {
        stage.world.with(|world| world.guard = self.posts[1]);
        while stage.world.with(|world| world.player < World::GATE) {
            let post = self.posts[0];
            self.walk_to(post, stage);
            self.posts.rotate_left(1);
            stage.world.with(|world| world.report(&format!("the guard reaches post {post}")));
        }
        stage.world.with(|world| world.report("the guard sees the player"));
        self.walk_to(World::GATE + 2, stage);
        stage.world.with(|world| world.report(&format!("the guard blocks the way, after {} steps", self.steps)));
    }

    fn walk_to(&mut self, goal: i32, stage: Stage<'_>) {
        while stage.world.with(|world| world.guard != goal) {
            stage.wait(2).cps();
            stage.world.with(|world| world.guard += (goal - world.guard).signum());
            self.steps += 1;
        }
    }
}
