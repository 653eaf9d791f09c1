//! All that the scripts can see and change. It is plain data.

/// What the player does in one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Input {
    #[default]
    Rest,
    Walk,
    PullLever,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct World {
    pub frame: usize,
    pub input: Input,
    /// Positions along one corridor.
    pub player: i32,
    pub guard: i32,
    pub is_gate_open: bool,
    pub events: Vec<String>,
}

impl World {
    pub const GATE: i32 = 3;

    /// Starts the next frame, and moves the player.
    pub fn advance(&mut self, input: Input) {
        self.frame += 1;
        self.input = input;
        if input == Input::Walk && (self.player + 1 != Self::GATE || self.is_gate_open) {
            self.player += 1;
        }
    }

    pub fn report(&mut self, event: &str) {
        self.events.push(format!("frame {:2}: {event}", self.frame));
    }
}
