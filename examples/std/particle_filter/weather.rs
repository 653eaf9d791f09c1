//! A hidden Markov model. The weather is hidden, and what is seen is whether someone carries an umbrella.

use super::chance::Chance;
use cps_runtime::cps;

pub const STATES: [&str; 3] = ["sun", "cloud", "rain"];
/// The probability of each weather on the day before the first.
pub static START: [f64; 3] = [0.5, 0.3, 0.2];
/// For each weather, the probability of each on the next day.
pub static NEXT: [[f64; 3]; 3] = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.3, 0.5]];
const UMBRELLA: [f64; 3] = [0.1, 0.4, 0.9];

pub fn likelihood(weather: usize, has_umbrella: bool) -> f64 {
    if has_umbrella { UMBRELLA[weather] } else { 1.0 - UMBRELLA[weather] }
}

#[derive(Clone)]
struct Sky {
    weather: usize,
}

#[cps(multi, send)]
impl Sky {
    fn pass_day(&mut self, has_umbrella: bool, chance: &mut impl Chance) {
        self.weather = chance.sample(&NEXT[self.weather]).cps();
        chance.observe(likelihood(self.weather, has_umbrella)).cps();
    }
}

/// The weather on the last of these days.
#[cps(multi, send)]
pub fn last_weather(umbrellas: &[bool], chance: &mut impl Chance) -> usize {
    let mut sky = Sky { weather: chance.sample(&START).cps() };
    for &has_umbrella in umbrellas {
        sky.pass_day(has_umbrella, chance).cps();
    }
    sky.weather
}
