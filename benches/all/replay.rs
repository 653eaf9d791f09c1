//! Rebuilding a computation from a journal. The argument is the number of steps, and the time should grow in step with it.

use cps_runtime::{cps, shifting};
use cps_std::replay::{Journal, Recorder, Replay};
use divan::Bencher;

const STEPS: [u64; 3] = [1_000, 10_000, 100_000];

#[cps]
fn total(r: Recorder<'_, &'static str>, steps: u64) -> u64 {
    let mut total = 0;
    for _ in 0..steps {
        let item: u64 = r.ask("item").cps();
        total += item;
    }
    total
}

fn run(journal: &Journal, steps: u64) -> Replay<'static, &'static str, u64> {
    Replay::rebuild(journal, shifting!(move |r: Recorder<'_, _>| total(r, steps).cps())).unwrap()
}

fn recorded(steps: u64) -> Journal {
    let mut run = run(&Journal::new(), steps);
    (0..steps).for_each(|item| run.answer(&item).unwrap());
    assert_eq!(run.result(), Some(&(0..steps).sum()));
    run.journal().clone()
}

#[divan::bench(args = STEPS)]
fn record(steps: u64) -> Journal {
    recorded(steps)
}

#[divan::bench(args = STEPS)]
fn rebuild(bencher: Bencher, steps: u64) {
    let (journal, expected) = (recorded(steps), (0..steps).sum());
    bencher.bench_local(|| assert_eq!(run(&journal, steps).into_result(), Some(expected)));
}

#[divan::bench(args = STEPS)]
fn write(bencher: Bencher, steps: u64) {
    let journal = recorded(steps);
    bencher.bench_local(|| journal.to_string());
}

#[divan::bench(args = STEPS)]
fn parse(bencher: Bencher, steps: u64) {
    let text = recorded(steps).to_string();
    bencher.bench_local(|| assert_eq!(text.parse::<Journal>().unwrap().len() as u64, steps));
}
