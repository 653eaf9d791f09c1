//! The `particle_filter` example's two handlers, against the forward algorithm.

#[path = "../../examples/std/particle_filter/chance.rs"]
mod chance;
#[path = "../../examples/std/particle_filter/exact.rs"]
mod exact;
#[path = "../../examples/std/particle_filter/filter.rs"]
mod filter;
#[path = "../../examples/std/particle_filter/weather.rs"]
mod weather;

use chance::Posterior;
use weather::{NEXT, START, STATES, likelihood};

/// Sums over the paths one day at a time, with no continuations.
fn forward(umbrellas: &[bool]) -> Posterior<3> {
    Posterior::from_joint(umbrellas.iter().fold(START, |before, &seen| {
        std::array::from_fn(|to| {
            (0..STATES.len()).map(|from| before[from] * NEXT[from][to]).sum::<f64>() * likelihood(to, seen)
        })
    }))
}

fn days(count: usize, seed: u64) -> Vec<bool> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| rng.bool()).collect()
}

#[track_caller]
fn assert_close(found: &Posterior<3>, expected: &Posterior<3>, [of_states, of_evidence]: [f64; 2]) {
    let states_agree =
        found.states.iter().zip(expected.states).all(|(found, expected)| (found - expected).abs() < of_states);
    let evidence_agrees = (found.evidence / expected.evidence - 1.0).abs() < of_evidence;
    assert!(states_agree && evidence_agrees, "{found:?} is not {expected:?}");
}

#[test]
fn enumeration_is_exact() {
    for count in 0..=6 {
        let umbrellas = days(count, count as u64);
        assert_close(&exact::enumerate(&umbrellas), &forward(&umbrellas), [1e-12; 2]);
    }
}

/// With 4,000 particles a state's share has a standard error of about 0.01.
#[test]
fn the_filter_is_close() {
    for seed in 0..2 {
        let umbrellas = days(8, seed);
        assert_close(&filter::filter(&umbrellas, 4_000, 2, seed), &forward(&umbrellas), [0.04, 0.1]);
    }
}

#[test]
fn the_filter_depends_on_its_seed_and_not_on_its_threads() {
    let umbrellas = days(5, 0);
    let run = |threads, seed| filter::filter(&umbrellas, 300, threads, seed).evidence;
    assert_eq!(run(1, 7), run(5, 7));
    assert_ne!(run(1, 7), run(1, 8));
}
