//! Exact inference: `sample` resumes the model once with each index, and `observe` only returns.

use super::chance::{Chance, Posterior};
use super::weather::last_weather;
use cps_runtime::{SendCont, Tag, cps, prompt, reset, shift};

/// The probability of each last state together with the observations.
type Joint = [f64; 3];

/// Each path through the model has its own copy of this.
#[derive(Clone)]
struct Path<'p> {
    all_paths: Tag<'p, Joint>,
    probability: f64,
}

#[cps(effect, multi, send)]
impl Chance for Path<'_> {
    fn sample(&mut self, probabilities: &'static [f64]) -> usize {
        let index = shift!(self.all_paths, |k: SendCont<usize, Joint>| {
            (0..probabilities.len()).map(|index| k.resume(index)).fold(Joint::default(), add)
        });
        self.probability *= probabilities[index];
        index
    }

    fn observe(&mut self, likelihood: f64) {
        self.probability *= likelihood;
    }
}

fn add(left: Joint, right: Joint) -> Joint {
    std::array::from_fn(|state| left[state] + right[state])
}

/// Its time grows exponentially with the number of days.
pub fn enumerate(umbrellas: &[bool]) -> Posterior<3> {
    Posterior::from_joint(reset!(prompt!(|all_paths| {
        let mut path = Path { all_paths, probability: 1.0 };
        let last = last_weather(umbrellas, &mut path).cps();
        let mut joint = Joint::default();
        joint[last] = path.probability;
        joint
    })))
}
