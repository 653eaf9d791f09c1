//! The effect that a probabilistic model uses, and what inference makes of such a model.

use cps_runtime::cps;

/// Handlers may resume a model many times, and on other threads.
#[cps(effect, multi, send)]
pub trait Chance {
    /// Gives an index, each with the probability that stands there.
    fn sample(&mut self, probabilities: &'static [f64]) -> usize;
    /// Says that what was seen has this probability, given the samples so far.
    fn observe(&mut self, likelihood: f64);
}

/// What is known of a model that ends in one of `N` states, once the observations are taken into account.
#[derive(Debug)]
pub struct Posterior<const N: usize> {
    /// The probability of all the observations.
    pub evidence: f64,
    /// The probability of each last state.
    pub states: [f64; N],
}

impl<const N: usize> Posterior<N> {
    /// From the probability of each last state together with the observations.
    pub fn from_joint(joint: [f64; N]) -> Self {
        let evidence = joint.iter().sum();
        Self { evidence, states: joint.map(|probability| probability / evidence) }
    }
}
