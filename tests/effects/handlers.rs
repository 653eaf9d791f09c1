//! Effects: traits with `#[cps(effect)]`. Each trait, handler and user has an attribute of its own, as in separate files.

use cps_runtime::{Cont, OnceCont, SendCont, Shared, Tag, abort, cps, escape, prompt, reset, shift, shifting};
use cps_std::generator::{Generator, Yielder};
use cps_std::search::{Chooser, Search};
use std::cell::RefCell;
use std::collections::HashMap;

#[cps(effect, shared)]
trait State<T> {
    fn get(&self) -> T;
    fn set(&mut self, value: T);

    fn update(&mut self, change: impl FnOnce(T) -> T) {
        let value = change(self.get());
        self.set(value);
    }
}

#[derive(Clone)]
struct Value<T>(T);

#[cps(effect)]
impl<T: Clone> State<T> for Value<T> {
    fn get(&self) -> T {
        self.0.clone()
    }

    fn set(&mut self, value: T) {
        self.0 = value;
    }
}

#[cps(effect, shared)]
trait Fail {
    fn fail(&mut self, why: &str) -> !;
}

#[derive(Clone)]
struct Leave<'p, T>(Tag<'p, Result<T, String>>);

#[cps(effect)]
impl<T> Fail for Leave<'_, T> {
    fn fail(&mut self, why: &str) -> ! {
        abort!(self.0, Err(why.to_owned()))
    }
}

#[cps(effect, multi, shared)]
trait Choice {
    fn flip(&mut self) -> bool;
}

#[derive(Clone)]
struct Both<'p, T>(Tag<'p, Vec<T>>);

#[cps(effect, multi)]
impl<T: Clone> Choice for Both<'_, T> {
    fn flip(&mut self) -> bool {
        shift!(self.0, |k: Cont<bool, Vec<T>>| [k(false), k(true)].concat())
    }
}

#[derive(Clone)]
struct Alternate(bool);

#[cps(effect, multi)]
impl Choice for Alternate {
    fn flip(&mut self) -> bool {
        self.0 = !self.0;
        self.0
    }
}

#[cps(effect, multi)]
impl Choice for Chooser<'_> {
    fn flip(&mut self) -> bool {
        self.choose([false, true]).cps()
    }
}

#[cps]
fn spend(cost: u32, purse: &mut impl State<u32>, errors: &mut impl Fail) -> u32 {
    let Some(left) = purse.get().cps().checked_sub(cost) else { errors.fail("too dear").cps() };
    purse.set(left).cps();
    left
}

#[test]
fn an_operation_returns_or_leaves() {
    let mut purse = Value(10);
    let mut buy = |cost| reset!(escape!(|out| Ok(spend(cost, &mut purse, &mut Leave(out)).cps())));
    assert_eq!([buy(4), buy(7), buy(6)], [Ok(6), Err("too dear".to_owned()), Ok(0)]);
}

#[cps(multi)]
fn count_flips(coin: &mut impl Choice, count: &mut impl State<u32>) -> u32 {
    for _ in 0..2 {
        coin.flip().cps();
        count.update(|count| count + 1).cps();
    }
    count.get().cps()
}

#[test]
fn state_inside_a_choice_belongs_to_the_branch() {
    let counts = reset!(prompt!(|all| {
        let mut count = Value(0);
        vec![count_flips(&mut Both(all), &mut count).cps()]
    }));
    assert_eq!(counts, [2, 2, 2, 2]);
}

#[test]
fn state_outside_a_choice_is_shared() {
    let count = Shared::new(Value(0));
    let counts = reset!(prompt!(|all| vec![count_flips(&mut Both(all), &mut count.clone()).cps()]));
    assert_eq!((counts, count.into_inner().0), (vec![2, 3, 5, 6], 6));
}

#[test]
fn state_between_two_choices_is_shared_by_the_inner_and_copied_by_the_outer() {
    let counts = reset!(prompt!(|outer| {
        let count = Shared::new(Value(0));
        let inside = count.clone();
        let body = shifting!(multi, move || prompt!(|inner| {
            let mut count = inside.clone();
            Both(inner).flip().cps();
            let step = if Both(outer).flip().cps() { 10 } else { 1 };
            count.update(|count| count + step).cps();
            vec![()]
        }));
        count.within(body).cps();
        vec![count.with(|count| count.0)]
    }));
    assert_eq!(counts, [2, 11, 11, 20]);
}

#[cps(multi)]
fn two_flips(coin: &mut impl Choice) -> [bool; 2] {
    [coin.flip().cps(), coin.flip().cps()]
}

const ALL_FLIPS: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];

#[test]
fn one_function_runs_under_handlers_with_other_answer_types() {
    assert_eq!(reset!(two_flips(&mut Alternate(false))), [true, false]);
    assert_eq!(reset!(prompt!(|all| vec![two_flips(&mut Both(all)).cps()])), ALL_FLIPS);
    assert_eq!(reset!(prompt!(|all| vec![two_flips(&mut Shared::new(Both(all))).cps()])), ALL_FLIPS);
    let search = Search::depth_first(shifting!(multi, |mut s: Chooser<'_>| two_flips(&mut s).cps()));
    assert_eq!(search.collect::<Vec<_>>(), ALL_FLIPS);
}

#[cps(multi)]
fn fail_on_heads(coin: &mut impl Choice, errors: &mut impl Fail) -> u32 {
    if coin.flip().cps() {
        errors.fail("heads").cps();
    }
    1
}

#[test]
fn a_failure_ends_one_branch_or_all_as_the_order_says() {
    let each = reset!(prompt!(|all| vec![escape!(|out| Ok(fail_on_heads(&mut Both(all), &mut Leave(out)).cps()))]));
    assert_eq!(each, [Ok(1), Err("heads".to_owned())]);
    let whole = reset!(escape!(|out| Ok(prompt!(|all| vec![fail_on_heads(&mut Both(all), &mut Leave(out)).cps()]))));
    assert_eq!(whole, Err("heads".to_owned()));
}

#[cps(multi)]
fn pick_then_fail(registry: &mut (impl Registry<Key = char> + Fail)) {
    registry.pick(&mut Vec::new(), &['p']).cps();
    registry.fail("picked").cps();
}

#[test]
fn one_parameter_names_several_effects() {
    let result = reset!(escape!(|out| {
        pick_then_fail(&mut Leave(out)).cps();
        Ok(())
    }));
    assert_eq!(result, Err("picked".to_owned()));
}

#[cps(effect)]
trait Ask {
    fn ask(&mut self, question: &str) -> String;
}

enum Dialogue<'a> {
    Asking(String, OnceCont<'a, String, Self>),
    Done(String),
}

struct Later<'a>(Tag<'a, Dialogue<'a>>);

#[cps(effect)]
impl<'a> Ask for Later<'a> {
    fn ask(&mut self, question: &str) -> String {
        let question = question.to_owned();
        shift!(self.0, |k: OnceCont<'a, String, Dialogue<'a>>| Dialogue::Asking(question, k))
    }
}

/// Handles `Ask` with the help of an outer handler of it, and of another effect.
struct Cached<'o, A, S> {
    outer: &'o mut A,
    misses: &'o mut S,
    known: HashMap<String, String>,
}

#[cps(effect)]
impl<A: Ask, S: State<u32>> Ask for Cached<'_, A, S> {
    fn ask(&mut self, question: &str) -> String {
        if !self.known.contains_key(question) {
            self.misses.update(|misses| misses + 1).cps();
            let answer = self.outer.ask(question).cps();
            self.known.insert(question.to_owned(), answer);
        }
        self.known[question].clone()
    }
}

#[cps]
fn interview(user: &mut impl Ask) -> String {
    let mut misses = Value(0);
    let mut user = Cached { outer: user, misses: &mut misses, known: HashMap::new() };
    let answers = ["a", "b", "a"].map(|question| user.ask(question).cps());
    format!("{} {}", answers.concat(), misses.0)
}

#[test]
fn an_operation_is_resumed_later_through_a_handler_that_uses_outer_effects() {
    let mut dialogue = reset!(prompt!(|tag| Dialogue::Done(interview(&mut Later(tag.unscoped())).cps())));
    let result = loop {
        match dialogue {
            Dialogue::Asking(question, k) => dialogue = k.resume(question.to_uppercase()),
            Dialogue::Done(result) => break result,
        }
    };
    assert_eq!(result, "ABA 2");
}

#[cps(effect)]
impl Ask for Yielder<'_, String> {
    fn ask(&mut self, question: &str) -> String {
        self.give(question.to_owned()).cps();
        String::new()
    }
}

#[test]
fn a_yielder_is_a_handler() {
    let questions = Generator::new(shifting!(|mut out: Yielder<'_, String>| drop(interview(&mut out).cps())));
    assert_eq!(questions.collect::<Vec<_>>(), ["a", "b"]);
}

#[cps(effect)]
impl<T: ToString, F: FnMut(&str) -> T> Ask for F {
    fn ask(&mut self, question: &str) -> String {
        self(question).to_string()
    }
}

#[test]
fn a_blanket_impl_is_a_handler() {
    assert_eq!(reset!(interview(&mut |question: &str| question.len())), "111 2");
}

/// A handler of a multi-shot effect owns the outer handler, so that each branch has a copy of both.
#[derive(Clone)]
struct Recorded<C>(C, Vec<bool>);

#[cps(effect, multi)]
impl<C: Choice> Choice for Recorded<C> {
    fn flip(&mut self) -> bool {
        let side = self.0.flip().cps();
        self.1.push(side);
        side
    }
}

#[test]
fn a_handler_that_wraps_a_choice_has_state_in_each_branch() {
    let records = reset!(prompt!(|all| {
        let mut coin = Recorded(Both(all), Vec::new());
        two_flips(&mut coin).cps();
        vec![coin.1]
    }));
    assert_eq!(records, ALL_FLIPS);
}

#[cps(effect, multi, send)]
trait Roll {
    fn roll(&mut self, sides: u32) -> u32;
}

enum Rolling<'a> {
    At(u32, SendCont<'a, u32, Self>),
    Total(u32),
}

#[derive(Clone)]
struct Pause<'a>(Tag<'a, Rolling<'a>>);

#[cps(effect, multi, send)]
impl<'a> Roll for Pause<'a> {
    fn roll(&mut self, sides: u32) -> u32 {
        shift!(self.0, |k: SendCont<'a, u32, Rolling<'a>>| Rolling::At(sides, k))
    }
}

#[cps(multi, send)]
fn two_dice(dice: &mut impl Roll) -> u32 {
    dice.roll(2).cps() * 10 + dice.roll(3).cps()
}

fn totals(rolling: Rolling<'_>) -> Vec<u32> {
    match rolling {
        Rolling::Total(total) => vec![total],
        Rolling::At(sides, k) => std::thread::scope(|scope| {
            let k = &k;
            let threads: Vec<_> = (1..=sides).map(|face| scope.spawn(move || totals(k.resume(face)))).collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        }),
    }
}

#[test]
fn an_operation_is_resumed_on_several_threads() {
    let start = reset!(prompt!(|tag| Rolling::Total(two_dice(&mut Pause(tag.unscoped())).cps())));
    assert_eq!(totals(start), [11, 12, 13, 21, 22, 23]);
}

#[cps(effect, u32)]
trait Prime {
    fn is_prime(&self, n: u32) -> bool;
}

struct Sieve<'o>(u32, Option<&'o dyn Prime>);

#[cps(effect, u32)]
impl Prime for Sieve<'_> {
    fn is_prime(&self, n: u32) -> bool {
        !n.is_multiple_of(self.0) && self.1.is_none_or(|outer| outer.is_prime(n).cps())
    }
}

#[cps(u32)]
fn sum_of_primes(from: u32, to: u32, sieve: &dyn Prime) -> u32 {
    match (from..to).find(|&n| sieve.is_prime(n).cps()) {
        Some(prime) => prime + sum_of_primes(prime + 1, to, &Sieve(prime, Some(sieve))),
        None => 0,
    }
}

#[test]
fn an_effect_with_an_answer_type_can_be_a_trait_object() {
    assert_eq!(reset!(sum_of_primes(3, 20, &Sieve(2, None))), 75);
}

#[cps(effect, shared)]
trait Registry: Fail {
    type Key;
    const LIMIT: usize;

    fn size_of<T>(&self) -> usize;
    fn add(&mut self, key: Self::Key, into: &mut Vec<Self::Key>);
    #[cps(multi)]
    fn pick(&mut self, into: &mut Vec<Self::Key>, keys: &[Self::Key]);
    #[cfg(any())]
    fn absent(&self);
}

#[cps(effect)]
impl<T: Clone> Registry for Leave<'_, T> {
    type Key = char;
    const LIMIT: usize = 2;

    fn size_of<U>(&self) -> usize {
        size_of::<U>()
    }

    fn add(&mut self, key: char, into: &mut Vec<char>) {
        if into.len() == Self::LIMIT {
            self.fail("full").cps();
        }
        into.push(key);
    }

    #[cps(multi)]
    fn pick(&mut self, into: &mut Vec<char>, keys: &[char]) {
        into.push(keys[0]);
    }
}

#[cps(multi)]
fn register<R: Registry<Key = char>>(registry: &mut R, more: &str) -> (usize, String) {
    let mut keys = Vec::new();
    registry.pick(&mut keys, &['p']).cps();
    for key in more.chars() {
        registry.add(key, &mut keys).cps();
    }
    (registry.size_of::<u32, _>().cps() + R::LIMIT, keys.iter().collect())
}

#[test]
fn shared_passes_on_every_kind_of_item() {
    let run = |more: &str| reset!(escape!(|out| Ok(register(&mut Shared::new(Leave(out)), more).cps())));
    assert_eq!([run("a"), run("ab")], [Ok((6, "pa".to_owned())), Err("full".to_owned())]);
}

#[test]
#[should_panic = "a `Shared` was used during one of its own operations"]
fn a_shared_handler_is_not_entered_twice() {
    let mut state = Shared::new(Value(0));
    let again = state.clone();
    reset!(state.update(|_| again.with(|it| it.0)).cps());
}

#[cps(effect, in_place, shared)]
trait Check {
    fn check(&mut self, is_fine: bool);
}

#[cps(effect, in_place)]
impl<T> Check for Leave<'_, T> {
    fn check(&mut self, is_fine: bool) {
        if !is_fine {
            abort!(self.0, Err("not fine".to_owned()));
        }
    }
}

struct Noisy<'l>(u32, &'l RefCell<Vec<u32>>);

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.1.borrow_mut().push(self.0);
    }
}

#[cps(in_place)]
fn descend(depth: u32, checks: &mut impl Check, drops: &RefCell<Vec<u32>>) {
    let _level = Noisy(depth, drops);
    checks.check(depth > 0).cps();
    descend(depth - 1, checks, drops);
}

#[test]
fn in_place_code_is_left_with_its_locals_dropped_in_order() {
    let drops = RefCell::default();
    let result = reset!(escape!(|out| {
        descend(200_000, &mut Shared::new(Leave(out)), &drops).cps();
        Ok(())
    }));
    assert_eq!(result, Err("not fine".to_owned()));
    assert!(drops.into_inner().into_iter().eq(0..=200_000));
}

#[cps(effect)]
trait Wait {
    fn holding(&mut self, held: Noisy<'_>) -> String;
    fn asking(&mut self, question: String) -> String;
}

#[cps(effect)]
impl<'a> Wait for Later<'a> {
    fn holding(&mut self, _held: Noisy<'_>) -> String {
        shift!(self.0, |k: OnceCont<'a, String, Dialogue<'a>>| Dialogue::Asking(String::new(), k))
    }

    fn asking(&mut self, question: String) -> String {
        shift!(self.0, |k: OnceCont<'a, String, Dialogue<'a>>| Dialogue::Asking(question, k))
    }
}

#[test]
fn an_operation_that_is_one_shift_keeps_its_arguments_until_it_returns() {
    let drops = &RefCell::default();
    let first = reset!(prompt!(move |tag| {
        let mut later = Later(tag.unscoped());
        let question = later.holding(Noisy(1, drops)).cps();
        Dialogue::Done(later.asking(question).cps())
    }));
    let Dialogue::Asking(_, k) = first else { panic!("it waits") };
    assert_eq!(*drops.borrow(), [0u32; 0]);
    let Dialogue::Asking(question, k) = k.resume("why".to_owned()) else { panic!("it waits again") };
    assert_eq!((question.as_str(), drops.take()), ("why", vec![1]));
    assert!(matches!(k.resume("so".to_owned()), Dialogue::Done(answer) if answer == "so"));
}

#[cps]
mod in_one_module {
    use cps_runtime::{Cont, Tag, cps, prompt, reset, shift};

    #[cps(effect, multi)]
    trait Pick {
        fn pick(&mut self) -> u32;
    }

    #[derive(Clone)]
    struct Sum<'p>(Tag<'p, u32>);

    impl Pick for Sum<'_> {
        fn pick(&mut self) -> u32 {
            shift!(self.0, |k: Cont<u32, u32>| k(1) + k(2))
        }
    }

    fn product(first: &mut impl Pick, second: &mut impl Pick) -> u32 {
        first.pick() * second.pick() * first.pick()
    }

    #[test]
    fn no_marks_and_no_attribute_on_the_impl() {
        assert_eq!(reset!(prompt!(|outer| prompt!(|inner| product(&mut Sum(outer), &mut Sum(inner))))), 54);
    }
}
