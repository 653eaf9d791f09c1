//! Generators and coroutines that are `Clone`.

use crate::counting::allocations;
use crate::{MOMENT, Noisy, events, log, panic_message, quiet_panic, run};
use cps_runtime::{catch_panic, cps, prompt, shifting, wind};
use cps_std::generator::Resumed::{Returned, Yielded};
use cps_std::generator::{MultiCoroutine, MultiGenerator, MultiYielder, SendMultiGenerator, SendMultiYielder};
use cps_std::thread::Io;

/// Logs each of its clones.
struct Tally(u32);

impl Clone for Tally {
    fn clone(&self) -> Self {
        log("clone");
        Self(self.0)
    }
}

#[cps(multi)]
impl Tally {
    fn count(&mut self, depth: u32, out: MultiYielder<'_, u32>) {
        if depth > 0 {
            self.count(depth - 1, out);
            self.0 += depth;
            out.give(self.0).cps();
            self.count(depth - 1, out);
        }
    }
}

fn tallies(depth: u32) -> MultiGenerator<'static, u32> {
    MultiGenerator::new(shifting!(multi, move |out: MultiYielder<'_, u32>| {
        let mut tally = Tally(0);
        tally.count(depth, out).cps();
        for _ in 0..3 {
            tally.0 += 100;
            out.give(tally.0).cps();
        }
    }))
}

const TALLIES: [u32; 10] = [1, 3, 4, 7, 8, 10, 11, 111, 211, 311];

#[test]
fn nothing_is_cloned_until_a_fork_changes_it() {
    assert!(tallies(3).eq(TALLIES));
    assert_eq!(events(), "");
    for taken in [2, 8] {
        let mut items = tallies(3);
        items.nth(taken - 1);
        drop(items.clone());
        items.next();
        let fork = items.clone();
        assert_eq!(events(), "");
        assert!(items.eq(TALLIES[taken + 1..].iter().copied()));
        assert_eq!(events(), "clone");
        assert!(fork.eq(TALLIES[taken + 1..].iter().copied()));
        assert_eq!(events(), "");
    }
}

#[test]
fn forks_taken_anywhere_and_run_in_any_order_give_the_rest() {
    let expected: Vec<_> = tallies(4).collect();
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut forks = vec![(0, tallies(4))];
        for _ in 0..150 {
            let at = random.usize(..forks.len());
            match random.u8(..8) {
                0 | 1 => forks.push(forks[at].clone()),
                2 if forks.len() > 1 => drop(forks.swap_remove(at)),
                _ => {
                    let (taken, items) = &mut forks[at];
                    assert_eq!(items.next(), expected.get(*taken).copied(), "seed {seed}");
                    *taken += 1;
                }
            }
        }
    }
}

#[test]
fn a_lexer_with_a_peekable_and_an_inner_generator_forks_inside_a_generic_struct() {
    #[derive(Clone, Debug)]
    struct Tokens<'a, T>(MultiGenerator<'a, T>);

    fn letters(text: &str) -> MultiGenerator<'_, char> {
        MultiGenerator::new(shifting!(multi, move |out: MultiYielder<'_, char>| {
            for letter in text.chars() {
                out.give(letter).cps();
            }
        }))
    }

    let text = String::from("ab c de");
    let letters = letters(&text);
    let mut words = Tokens(MultiGenerator::new(shifting!(multi, move |out: MultiYielder<'_, String>| {
        let mut letters = letters.peekable();
        while letters.peek().is_some() {
            let word: String = letters.by_ref().take_while(|it| *it != ' ').collect();
            out.give(word).cps();
        }
    })));
    assert_eq!(words.0.next().unwrap(), "ab");
    assert!(words.clone().0.eq(["c", "de"]) && words.0.eq(["c", "de"]));
}

#[test]
fn a_flat_loop_that_was_never_cloned_allocates_nothing() {
    let mut items = MultiGenerator::new(shifting!(multi, |out: MultiYielder<'_, u64>| {
        let (mut last, mut next) = (0_u64, 1_u64);
        loop {
            out.give(last).cps();
            (last, next) = (next, last + next);
        }
    }));
    items.nth(1);
    assert_eq!(allocations(|| items.nth(8)), (Some(55), 0));
}

#[test]
fn forks_of_a_coroutine_take_their_own_inputs() {
    let mut word = MultiCoroutine::new(shifting!(multi, |out: MultiYielder<'_, usize, char, String>, first: char| {
        let mut word = String::from(first);
        while word.len() < 3 {
            let letter = out.give(word.len()).cps();
            word.push(letter);
        }
        word
    }));
    let mut unstarted = word.clone();
    assert_eq!([word.resume('c'), word.resume('a')], [Some(Yielded(1)), Some(Yielded(2))]);
    assert_eq!(word.clone().resume('t'), Some(Returned("cat".into())));
    assert_eq!(word.resume('r'), Some(Returned("car".into())));
    assert_eq!(word.clone().resume('s'), None);
    assert_eq!("dog".chars().filter_map(|it| unstarted.resume(it)).last(), Some(Returned("dog".into())));
}

#[test]
fn a_local_that_is_only_read_is_dropped_with_the_last_fork() {
    let mut items = MultiGenerator::new(shifting!(multi, |out: MultiYielder<'_, usize>| {
        let name = Noisy("name");
        out.give(0).cps();
        out.give(name.0.len()).cps();
    }));
    items.next();
    let fork = items.clone();
    assert_eq!((items.collect::<Vec<_>>(), events()), (vec![4], "".into()));
    drop(fork);
    assert_eq!(events(), "name");
}

#[test]
fn a_panic_ends_only_its_own_fork() {
    let mut body = MultiCoroutine::new(shifting!(multi, |out: MultiYielder<'_, (), bool, usize>, _: bool| {
        let name = Noisy("name");
        if out.give(()).cps() {
            quiet_panic();
        }
        name.0.len()
    }));
    body.resume(false);
    let mut fork = body.clone();
    assert_eq!(panic_message(|| body.resume(true)), "quiet");
    assert_eq!((body.clone().resume(false), events()), (None, "".into()));
    assert_eq!((fork.resume(false), events()), (Some(Returned(4)), "name".into()));
}

#[test]
fn a_fork_takes_along_the_operators_around_its_give() {
    let mut items = MultiGenerator::new(shifting!(multi, |out: MultiYielder<'_, u32>| {
        _ = catch_panic!(wind!(log("in"), prompt!(|_| out.give(1).cps()), log("out"))).is_ok();
        out.give(2).cps();
    }));
    assert_eq!((items.next(), events()), (Some(1), "in out".into()));
    assert_eq!((items.clone().next(), events()), (Some(2), "in out".into()));
    assert_eq!((items.next(), events()), (Some(2), "in out".into()));
}

#[test]
fn forks_can_wait_with_next_here() {
    run(shifting!(|io: Io| {
        let mut items = MultiGenerator::new(shifting!(multi, move |out: MultiYielder<'_, u32>| {
            for item in 0..3 {
                out.give(item).cps();
                io.sleep(MOMENT).cps();
            }
        }));
        items.next();
        for mut fork in [items.clone(), items] {
            while let Some(item) = fork.next_here().cps() {
                log(item);
            }
        }
    }));
    assert_eq!(events(), "1 2 1 2");
}

#[test]
fn threads_can_fork_one_send_generator_at_once() {
    let mut items = SendMultiGenerator::new(shifting!(multi, send, |out: SendMultiYielder<'_, usize>| {
        let mut seen = Vec::new();
        for item in 0..100_usize {
            seen.push(item);
            out.give(seen.iter().sum()).cps();
        }
    }));
    items.nth(49);
    let expected = (50..100).map(|last| last * (last + 1) / 2);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..20).for_each(|_| assert!(items.clone().eq(expected.clone()))));
        }
    });
    assert!(std::thread::spawn(move || items.eq(expected)).join().unwrap());
}
