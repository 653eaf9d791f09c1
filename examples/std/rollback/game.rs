//! The world with its scripts, and a history of both.

use crate::scripts;
use crate::stage::Script;
use crate::world::{Input, World};

#[derive(Clone)]
pub struct Game {
    pub world: World,
    scripts: Vec<Script>,
}

impl Game {
    pub fn new() -> Self {
        Self { world: World::default(), scripts: scripts::all() }
    }

    /// Runs one frame. Each script borrows the world for its turn, and is removed once it has ended.
    pub fn step(&mut self, input: Input) {
        self.world.advance(input);
        self.scripts.retain_mut(|script| script.resume_with(&mut self.world).is_some());
    }
}

/// A game whose past inputs can be corrected.
pub struct Rollback {
    pub game: Game,
    /// The input of each frame, with a snapshot from just before it.
    past: Vec<(Input, Game)>,
}

impl Rollback {
    pub fn new() -> Self {
        Self { game: Game::new(), past: Vec::new() }
    }

    pub fn step(&mut self, input: Input) {
        self.past.push((input, self.game.clone()));
        self.game.step(input);
    }

    /// Goes back to a frame, which counts from 1, and plays from there to the present with another input in that frame.
    pub fn correct(&mut self, frame: usize, input: Input) {
        let mut undone = self.past.split_off(frame - 1).into_iter();
        (_, self.game) = undone.next().expect("that frame has been played");
        self.step(input);
        undone.for_each(|(input, _)| self.step(input));
    }
}
