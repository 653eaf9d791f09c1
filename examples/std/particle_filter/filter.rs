//! A particle filter: `sample` only returns, with a random index, and `observe` suspends the model.
//!
//! A *particle* is one suspended run of the model. After each observation a new generation is drawn from the old one, in
//! proportion to the likelihoods. So a likely particle is resumed several times, perhaps on several threads at once.

use super::chance::{Chance, Posterior};
use super::weather::last_weather;
use cps_runtime::{SendCont, Tag, cps, prompt, reset, shift};
use fastrand::Rng;
use std::thread;

/// The rest of a run. It is resumed with a seed, so that its copies go different ways.
type Rest<'a> = SendCont<'a, u64, Particle<'a>>;

enum Particle<'a> {
    Observed { likelihood: f64, rest: Rest<'a> },
    Ended { state: usize },
}

#[derive(Clone)]
struct Sampler<'a> {
    particle: Tag<'a, Particle<'a>>,
    rng: Rng,
}

#[cps(effect, multi, send)]
impl<'a> Chance for Sampler<'a> {
    fn sample(&mut self, probabilities: &'static [f64]) -> usize {
        let mut left = self.rng.f64();
        let index = probabilities.iter().position(|probability| {
            left -= probability;
            left < 0.0
        });
        index.unwrap_or(probabilities.len() - 1)
    }

    fn observe(&mut self, likelihood: f64) {
        let seed =
            shift!(self.particle, |rest: SendCont<'a, u64, Particle<'a>>| Particle::Observed { likelihood, rest });
        self.rng.seed(seed);
    }
}

/// The model, suspended before its first sample.
fn start(umbrellas: &[bool]) -> Particle<'_> {
    reset!(prompt!(move |tag| {
        let mut sampler = Sampler { particle: tag.unscoped(), rng: Rng::with_seed(0) };
        sampler.observe(1.0).cps();
        Particle::Ended { state: last_weather(umbrellas, &mut sampler).cps() }
    }))
}

/// Draws `count` parents in proportion to their likelihoods, at even steps from one random point. Each gets a seed.
fn draw<'p, 'a>(parents: &[(f64, &'p Rest<'a>)], count: usize, rng: &mut Rng) -> Vec<(&'p Rest<'a>, u64)> {
    let step = parents.iter().map(|(likelihood, _)| likelihood).sum::<f64>() / count as f64;
    let (offset, mut at, mut reached) = (rng.f64(), 0, parents[0].0);
    let parent = |child: usize| {
        while reached < (child as f64 + offset) * step && at + 1 < parents.len() {
            at += 1;
            reached += parents[at].0;
        }
        (parents[at].1, rng.u64(..))
    };
    (0..count).map(parent).collect()
}

fn resume_all<'a>(drawn: &[(&Rest<'a>, u64)], threads: usize) -> Vec<Particle<'a>> {
    let resume = |chunk: &[(&Rest<'a>, u64)]| Vec::from_iter(chunk.iter().map(|(rest, seed)| rest.resume(*seed)));
    thread::scope(|scope| {
        let chunks = drawn.chunks(drawn.len().div_ceil(threads));
        let workers: Vec<_> = chunks.map(|chunk| scope.spawn(move || resume(chunk))).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("the model does not panic")).collect()
    })
}

/// An estimate from `count` particles. It depends on the seed, and not on the number of threads.
pub fn filter(umbrellas: &[bool], count: usize, threads: usize, seed: u64) -> Posterior<3> {
    let (mut particles, mut evidence, mut rng) = (vec![start(umbrellas)], 1.0, Rng::with_seed(seed));
    // Every run of this model observes equally often, so they all end in the same round.
    loop {
        let (mut parents, mut joint) = (Vec::new(), [0.0; 3]);
        let share = evidence / particles.len() as f64;
        for particle in &particles {
            match particle {
                Particle::Observed { likelihood, rest } => parents.push((*likelihood, rest)),
                Particle::Ended { state } => joint[*state] += share,
            }
        }
        if parents.is_empty() {
            return Posterior::from_joint(joint);
        }
        evidence = parents.iter().map(|(likelihood, _)| likelihood * share).sum();
        particles = resume_all(&draw(&parents, count, &mut rng), threads);
    }
}
