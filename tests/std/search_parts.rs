//! Searches by replay, in parts and in parallel. All must give what the sequential search does.

use crate::{Noisy, events, panic_message};
use cps_runtime::{cps, shifting};
use cps_std::replay::{Error, Fault, Journal, Recorder, Replay};
use cps_std::search::{Chooser, ReplayChooser, Search, Var, replayed};
use fastrand::Rng;
use rayon::prelude::*;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Condvar, Mutex};

/// Counted, bounded or unknown, as the seed has it.
fn items(rng: &mut Rng) -> Box<dyn Iterator<Item = u64>> {
    let all = 0..rng.u64(..6);
    match rng.u8(..3) {
        0 => Box::new(all),
        1 => Box::new(all.filter(|n| n % 3 != 1)),
        _ => Box::new(all.flat_map(|n| (0..n % 3).map(move |m| 10 * n + m))),
    }
}

/// Defines the random program that a seed stands for, with one kind of handle.
macro_rules! program {
    ($name:ident, $Handle:ident $(, $multi:ident)?) => {
        #[cps($($multi)?)]
        fn $name(s: $Handle<'_>, sum: &Var<'_, u64>, seed: u64, depth: u32) -> u64 {
            if depth == 0 {
                return seed;
            }
            let mut rng = Rng::with_seed(seed);
            let (kind, next, items) = (rng.u8(..10), rng.u64(..1 << 60), rng.u64(..));
            let seed = match kind {
                0 => s.first(shifting!($($multi,)? move || $name(s, sum, next, depth - 1))).cps(),
                1 => next + *s.pick(&[3, 5]).cps(),
                _ => next + s.choose(self::items(&mut Rng::with_seed(items))).cps(),
            };
            sum.update(|sum| *sum = sum.wrapping_mul(31) ^ seed);
            s.require(!seed.is_multiple_of(7)).cps();
            $name(s, sum, seed, depth - 1)
        }
    };
}

program!(cloning, Chooser, multi);
program!(replaying, ReplayChooser);

/// Runs `$check` with both bodies for each of many seeds, and with the solutions that it should find.
macro_rules! for_each_body {
    (|$body:ident, $expected:ident| $check:expr) => {
        let mut solutions = 0;
        for seed in 0..60 {
            let $body = shifting!(multi, move |s: Chooser<'_>| {
                let sum = s.var(0).cps();
                (cloning(s, &sum, seed, 5).cps(), sum.get())
            });
            let $expected = Vec::from_iter(Search::depth_first($body));
            solutions += $expected.len();
            $check;
            let $body = replayed(shifting!(move |s: ReplayChooser<'_>| {
                let sum = s.var(0).cps();
                (replaying(s, &sum, seed, 5).cps(), sum.get())
            }));
            $check;
        }
        assert!(solutions > 500, "{solutions}");
    };
}

#[test]
fn replay_gives_the_same_solutions_in_each_order() {
    let mut cloned = None;
    for_each_body!(|body, expected| {
        assert_eq!(Vec::from_iter(Search::depth_first(body)), expected);
        let others = (Vec::from_iter(Search::breadth_first(body)), Vec::from_iter(Search::fair(body)));
        match cloned.take() {
            Some(cloned) => assert_eq!(others, cloned),
            None => cloned = Some(others),
        }
    });
}

#[test]
fn parts_that_were_stored_and_split_again_give_the_solutions_in_order() {
    for_each_body!(|body, expected| for (count, again) in [(0, 1), (2, 3), (40, 2)] {
        let parts = Search::split(&Journal::new(), count, body).unwrap();
        assert!((1..=count.max(1)).contains(&parts.len()));
        let parts: Vec<Journal> = serde_json::from_str(&serde_json::to_string(&parts).unwrap()).unwrap();
        let parts = parts.iter().flat_map(|part| Search::split(part, again, body).unwrap());
        assert_eq!(Vec::from_iter(parts.flat_map(|part| Search::part(&part, body).unwrap())), expected);
    });
}

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

#[test]
fn a_parallel_search_gives_the_solutions_in_order() {
    for pool in [pool(1), pool(4)] {
        for_each_body!(|body, expected| {
            assert_eq!(pool.install(|| Search::parallel(body).collect::<Vec<_>>()), expected);
            assert_eq!(pool.install(|| Search::parallel(body).find_first(|_| true)), expected.first().copied());
        });
    }
}

#[test]
fn a_search_without_variables_splits_evenly_and_keeps_its_order() {
    let body = shifting!(multi, |s: Chooser<'_>| 1000 * s.choose(0..4).cps() + s.choose(0..1000).cps());
    let parts = Search::split(&Journal::new(), 16, body).unwrap();
    assert_eq!(Vec::from_iter(parts.iter().map(|part| Search::part(part, body).unwrap().count())), [250; 16]);
    assert_eq!(pool(3).install(|| Search::parallel(body).collect::<Vec<u32>>()), Vec::from_iter(0..4000));
}

#[test]
fn two_branches_run_at_once_though_their_locals_are_neither_send_nor_clone() {
    let (arrived, signal) = (&Mutex::new(0), &Condvar::new());
    let body = replayed(shifting!(move |s: ReplayChooser<'_>| {
        let mut local = (Rc::new(1), Mutex::new(0));
        s.choose([()]).cps();
        *local.1.get_mut().unwrap() += *local.0 + s.choose([10, 20]).cps();
        *arrived.lock().unwrap() += 1;
        signal.notify_all();
        let waited = signal.wait_timeout_while(arrived.lock().unwrap(), crate::PATIENCE, |arrived| *arrived < 2);
        assert!(!waited.unwrap().1.timed_out());
        local.1.into_inner().unwrap()
    }));
    assert_eq!(pool(2).install(|| Search::parallel(body).collect::<Vec<_>>()), [11, 21]);
}

#[test]
fn a_parallel_search_without_end_stops_when_its_caller_has_enough() {
    let body = shifting!(multi, |s: Chooser<'_>| {
        let c: u64 = s.choose(1..).cps();
        let (b, a) = (s.choose(1..c).cps(), s.choose(1..c).cps());
        s.require(a * a + b * b == c * c && c > 30).cps();
        c
    });
    assert_eq!(pool(3).install(|| Search::parallel(body).find_first(|_| true)), Some(34));
}

#[test]
fn branches_may_fail_sooner_as_a_shared_bound_improves() {
    let best = &AtomicU32::new(u32::MAX);
    let body = shifting!(multi, move |s: Chooser<'_>| {
        let mut cost = 0;
        for _ in 0..9 {
            cost += 4 - s.choose(0..4).cps();
            s.require(cost < best.load(Relaxed)).cps();
        }
        best.fetch_min(cost, Relaxed);
        cost
    });
    assert_eq!(pool(4).install(|| Search::parallel(body).min()), Some(9));
}

#[test]
fn a_part_that_does_not_fit_the_code_names_the_step() {
    let error = |part: &Journal, width: u32, depth: u32| {
        let body = shifting!(multi, move |s: Chooser<'_>| {
            for at in 0..depth {
                s.choose(0..if at == 1 { width } else { 2 }).cps();
                s.require(width > 0).cps();
            }
        });
        let error = Search::part(part, body).err();
        assert_eq!(error, Search::split(part, 1, body).err());
        error.map(|error| error.to_string())
    };
    let body = shifting!(multi, |s: Chooser<'_>| (s.choose(0..2).cps(), s.choose(0..8).cps()));
    let part = &Search::split(&Journal::new(), 4, body).unwrap()[1];
    assert_eq!(error(part, 8, 2), None);
    let start = "step 2: the journal has a choice among 8, but the code has come to";
    assert_eq!(error(part, 9, 2), Some(format!("{start} a choice among 9")));
    assert_eq!(error(part, 8, 1), Some(format!("{start} the end of the computation")));
    assert_eq!(error(part, 0, 2), Some(format!("{start} the end of the computation")));

    let form = Replay::start(shifting!(|r: Recorder<'_>| {
        let _age: u8 = r.ask("age").cps();
    }))
    .unwrap();
    assert!(error(form.journal(), 8, 2).unwrap().starts_with("step 1: the journal has the question \"age\""));
}

#[test]
fn stored_parts_can_still_be_searched() {
    let body = shifting!(multi, |s: Chooser<'_>| (s.choose(0..8).cps(), s.choose(0..).cps()));
    let sample = include_str!("../samples/journal-1-choices.txt").parse().unwrap();
    assert_eq!(Vec::from_iter(Search::part(&sample, body).unwrap()), [(3, 1000)]);

    let parts = Search::split(&Journal::new(), 2, body).unwrap();
    let stored = [include_str!("../samples/journal-1-range.txt"), include_str!("../samples/journal-1-open-range.txt")];
    assert_eq!(Vec::from_iter(parts.iter().map(Journal::to_string)), stored.map(|text| text.replacen('1', "2", 1)));

    let beyond = include_str!("../samples/journal-1-no-alternative.txt").parse().unwrap();
    assert!(matches!(Search::part(&beyond, body), Err(Error { step: 1, fault: Fault::BadValue { .. } })));
}

#[test]
fn a_replayed_body_that_changes_its_mind_panics_and_names_the_step() {
    let runs = &Cell::new(0);
    let mut search = Search::depth_first(replayed(shifting!(move |s: ReplayChooser<'_>| {
        runs.set(runs.get() + 1);
        (s.choose(0..2).cps(), s.choose(0..runs.get()).cps())
    })));
    let message = panic_message(|| search.next());
    assert!(message.ends_with("step 2: the journal has a choice among 2, but the code has come to a choice among 3"));
}

#[test]
fn each_run_drops_its_locals_before_the_next_starts() {
    let search = Search::breadth_first(replayed(shifting!(|s: ReplayChooser<'_>| {
        let (_local, names) = (Noisy("local"), vec!["a", "b"]);
        crate::log(s.choose(&names).cps());
    })));
    assert_eq!((search.count(), events()), (2, "local a local b local".into()));
}
