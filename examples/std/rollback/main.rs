//! Rollback, as in a networked game. A remote player's input arrives late, so the game guesses it and goes on. When the
//! guess proves wrong, the game returns to a snapshot of the world and its suspended scripts, and plays those frames again.

mod game;
mod scripts;
mod stage;
mod world;

use game::{Game, Rollback};
use world::{Input, World};

const FRAMES: usize = 16;
const LATE_FRAME: usize = 4;

fn true_input(frame: usize) -> Input {
    match frame {
        LATE_FRAME => Input::PullLever,
        ..9 => Input::Walk,
        _ => Input::Rest,
    }
}

fn show(title: &str, world: &World) {
    println!("{title}: the player is at {}, and the guard at {}", world.player, world.guard);
    world.events.iter().for_each(|event| println!("  {event}"));
}

fn main() {
    let mut rollback = Rollback::new();
    for frame in 1..=FRAMES {
        rollback.step(if frame == LATE_FRAME { Input::Rest } else { true_input(frame) });
    }
    show("With a guess for the late input", &rollback.game.world);

    let guessed = rollback.game.world.clone();
    rollback.correct(LATE_FRAME, Input::Rest);
    println!("Replayed with the same guess, the world is the same: {}", rollback.game.world == guessed);

    rollback.correct(LATE_FRAME, true_input(LATE_FRAME));
    show("Replayed with the true input", &rollback.game.world);

    let mut straight = Game::new();
    (1..=FRAMES).for_each(|frame| straight.step(true_input(frame)));
    println!("It is the same as in a game that never guessed: {}", rollback.game.world == straight.world);
}
