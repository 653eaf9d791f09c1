//! Backtracking, in each order.

use crate::counting::{allocations, live_bytes};
use crate::{Noisy, events, log, panic_message};
use cps_runtime::{MultiShiftingFnOnce, cps, shifting};
use cps_std::search::{Chooser, Search, Step, Var};
use fastrand::Rng;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Order {
    Depth,
    Breadth,
    Fair,
}

const ORDERS: [Order; 3] = [Order::Depth, Order::Breadth, Order::Fair];

impl Order {
    fn search<'a, T: 'a>(
        self,
        body: impl MultiShiftingFnOnce<'a, (Chooser<'a>,), Step<'a>, Output = T> + 'a,
    ) -> Search<'a, T> {
        match self {
            Self::Depth => Search::depth_first(body),
            Self::Breadth => Search::breadth_first(body),
            Self::Fair => Search::fair(body),
        }
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

/// Any string of `a` and `b` up to a length, the longer ones first.
#[cps(multi)]
fn word(s: Chooser<'_>, room: usize) -> String {
    if room == 0 || s.choose([false, true]).cps() {
        return String::new();
    }
    let letter = s.choose(['a', 'b']).cps();
    let rest = word(s, room - 1);
    format!("{letter}{rest}")
}

#[test]
fn each_order_gives_the_same_solutions_in_its_own_sequence() {
    let [depth, breadth, fair] =
        ORDERS.map(|order| Vec::from_iter(order.search(shifting!(multi, |s| word(s, 2).cps()))));
    assert_eq!(depth, ["aa", "ab", "a", "ba", "bb", "b", ""]);
    assert_eq!(breadth, ["", "a", "b", "aa", "ab", "ba", "bb"]);
    assert_eq!(sorted(fair), sorted(depth));
}

#[test]
fn a_search_is_lazy_and_fused() {
    for order in ORDERS {
        let mut search = order.search(shifting!(multi, |s: Chooser<'_>| {
            log("start");
            s.choose((1..3).inspect(|n| log(n))).cps()
        }));
        assert_eq!(events(), "");
        assert_eq!((search.next(), events()), (Some(1), "start 1".into()));
        assert_eq!([search.next(), search.next(), search.next()], [Some(2), None, None]);
        assert_eq!(events(), "2");
    }
}

#[test]
fn fail_require_and_an_empty_choice_each_end_a_branch() {
    for order in ORDERS {
        let search = order.search(shifting!(multi, |s: Chooser<'_>| {
            let local = vec![0, 1, 2, 3, 4];
            let n = *s.pick(&local).cps();
            s.require(n != 1).cps();
            match n {
                2 => s.fail().cps(),
                3 => s.choose(0..0).cps(),
                _ => n,
            }
        }));
        assert_eq!(sorted(search), [0, 4]);
    }
}

#[test]
fn breadth_first_and_fair_get_past_a_branch_without_end() {
    for order in [Order::Breadth, Order::Fair] {
        let search = order.search(shifting!(multi, |s| word(s, usize::MAX).cps()));
        assert!(search.take(1000).any(|word| word == "bab"));
    }
}

#[test]
fn fair_gets_past_a_choice_without_end() {
    let pairs = Search::fair(shifting!(multi, |s: Chooser<'_>| (s.choose(0..).cps(), s.choose(0..).cps())));
    assert_eq!(pairs.take(1000).filter(|&(a, b): &(u32, u32)| a < 5 && b < 5).count(), 25);
}

/// The first of `candidates` that `divisor` divides.
#[cps(multi)]
fn first_multiple(s: Chooser<'_>, divisor: u32, candidates: Range<u32>) -> u32 {
    let multiple = shifting!(multi, move || {
        let n = s.choose(candidates).cps();
        s.require(n.is_multiple_of(divisor)).cps();
        n
    });
    s.first(multiple).cps()
}

#[test]
fn first_drops_its_own_choices_and_no_others() {
    for order in ORDERS {
        let search = order.search(shifting!(multi, |s: Chooser<'_>| {
            let divisor = s.choose([3, 21, 5]).cps();
            (first_multiple(s, divisor, 10..20).cps(), s.choose(['a', 'b']).cps())
        }));
        assert_eq!(sorted(search), [(10, 'a'), (10, 'b'), (12, 'a'), (12, 'b')], "{order:?}");
    }
}

#[test]
fn an_inner_first_commits_again_for_each_branch_of_an_outer_one() {
    #[cps(multi)]
    fn outer(s: Chooser<'_>) -> (u32, u32) {
        let pair = shifting!(multi, move || {
            let divisor = s.choose([2, 3, 4, 7]).cps();
            let multiple = first_multiple(s, divisor, 10..20).cps();
            s.require(multiple == 14).cps();
            (divisor, multiple)
        });
        s.first(pair).cps()
    }

    for order in ORDERS {
        assert_eq!(sorted(order.search(shifting!(multi, |s| outer(s).cps()))), [(7, 14)], "{order:?}");
    }
}

#[test]
fn firsts_can_nest_deeper_than_the_native_stack() {
    #[cps(multi)]
    fn nest(s: Chooser<'_>, depth: u32) {
        if depth == 0 { s.fail().cps() } else { s.first(shifting!(multi, move || nest(s, depth - 1))).cps() }
    }

    assert_eq!(Search::depth_first(shifting!(multi, |s| nest(s, 100_000).cps())).count(), 0);
}

#[test]
fn dropping_a_search_drops_the_locals_of_its_open_choices() {
    let mut search = Search::depth_first(shifting!(multi, |s: Chooser<'_>| {
        let _local = Noisy("local");
        s.choose(0..2).cps()
    }));
    assert_eq!((search.next(), events()), (Some(0), "".into()));
    drop(search);
    assert_eq!(events(), "local");
}

/// The program that a seed stands for: which variable to change next, and how many ways to go on.
fn plan(seed: u64) -> (usize, bool, u64) {
    let mut rng = Rng::with_seed(seed);
    (rng.usize(..4), rng.bool(), rng.u64(..4))
}

#[cps(multi)]
fn wander(s: Chooser<'_>, vars: &[Var<'_, u64>], seed: u64, depth: u32) {
    let (index, is_update, ways) = plan(seed);
    match vars.get(index) {
        Some(var) if is_update => var.update(|value| *value = value.wrapping_mul(31) ^ seed),
        Some(var) => var.set(var.get().wrapping_mul(31) ^ seed),
        None => {}
    }
    if depth > 0 {
        let way = if ways == 0 { 0 } else { s.choose(0..ways).cps() };
        wander(s, vars, seed * 5 + way + 1, depth - 1);
    }
}

fn wander_plainly(mut values: [u64; 3], seed: u64, depth: u32) -> Vec<[u64; 3]> {
    let (index, _, ways) = plan(seed);
    values.get_mut(index).into_iter().for_each(|value| *value = value.wrapping_mul(31) ^ seed);
    if depth == 0 {
        return vec![values];
    }
    (0..ways.max(1)).flat_map(|way| wander_plainly(values, seed * 5 + way + 1, depth - 1)).collect()
}

#[test]
fn variables_behave_as_if_each_branch_had_a_copy() {
    for (seed, order) in (0..40).flat_map(|seed| ORDERS.map(|order| (seed, order))) {
        let search = order.search(shifting!(multi, move |s: Chooser<'_>| {
            let vars = [s.var(1).cps(), s.var(2).cps(), s.var(3).cps()];
            wander(s, &vars, seed, 7).cps();
            vars.each_ref().map(Var::get)
        }));
        assert_eq!(sorted(search), sorted(wander_plainly([1, 2, 3], seed, 7)), "seed {seed}, {order:?}");
    }
}

#[test]
fn depth_first_takes_no_more_memory_for_more_branches() {
    let mut search = Search::depth_first(shifting!(multi, |s: Chooser<'_>| {
        let sum = s.var(0).cps();
        sum.set(s.choose(0..).cps());
        let digit: u64 = s.choose(0..10).cps();
        sum.update(|sum| *sum += digit);
        live_bytes()
    }));
    assert_eq!(search.nth(99), search.nth(19_999));
}

#[test]
fn a_loop_of_firsts_takes_constant_memory_even_with_a_variable() {
    for order in ORDERS {
        let mut search = order.search(shifting!(multi, |s: Chooser<'_>| {
            let (sum, mut early) = (s.var(0).cps(), 0);
            for turn in 0..10_000 {
                let n = first_multiple(s, 1, 1..9).cps();
                sum.update(|sum: &mut u32| *sum += n);
                if turn == 100 {
                    early = live_bytes();
                }
            }
            (sum.get(), live_bytes() - early)
        }));
        let (sum, growth) = search.next().unwrap();
        assert!(sum == 10_000 && growth < 4096, "{order:?} grew by {growth} bytes");
    }
}

#[test]
fn a_long_run_of_changes_is_undone_and_dropped_without_recursion() {
    let mut search = Search::depth_first(shifting!(multi, |s: Chooser<'_>| {
        let count = s.var(0).cps();
        let steps = s.choose([50_000, 50_001, 0]).cps();
        for _ in 0..steps {
            s.choose([()]).cps();
            count.set(count.get() + 1);
        }
        count.get()
    }));
    assert_eq!([search.next(), search.next()], [Some(50_000), Some(50_001)]);
}

#[test]
fn going_between_two_deep_branches_does_not_cost_more_as_they_deepen() {
    for (order, variables) in [Order::Breadth, Order::Fair].into_iter().flat_map(|order| [(order, 1), (order, 100)]) {
        let [short, long] = [1000, 8000].map(|steps| {
            let search = order.search(shifting!(multi, move |s: Chooser<'_>| {
                let mut vars = Vec::new();
                for _ in 0..variables {
                    vars.push(s.var(0).cps());
                }
                let (vars, stride) = (std::rc::Rc::new(vars), s.choose([1, 2]).cps());
                for step in 0..steps {
                    s.choose([()]).cps();
                    vars[step % variables].update(|sum| *sum += stride);
                }
                vars.iter().map(Var::get).sum::<usize>()
            }));
            let (sums, count) = allocations(|| sorted(search));
            assert_eq!(sums, [steps, 2 * steps]);
            count
        });
        assert!(long <= 8 * short, "{order:?}: {short} allocations, then {long}");
    }
}

#[test]
fn branches_keep_only_the_values_and_variables_that_they_can_still_see() {
    for order in [Order::Breadth, Order::Fair] {
        let mut search = order.search(shifting!(multi, |s: Chooser<'_>| {
            let (sum, stride, mut early) = (s.var(0).cps(), s.choose([1, 2]).cps(), 0);
            for turn in 0..5000 {
                // It takes over the index of a dead variable, but not its value.
                let passing = s.var(turn).cps();
                s.choose([()]).cps();
                passing.update(|passing| *passing += stride);
                sum.set(sum.get() + passing.get() - turn);
                if turn == 100 {
                    early = live_bytes();
                }
            }
            (sum.get(), live_bytes() - early)
        }));
        let (sum, growth) = search.next().unwrap();
        assert!(sum == 5000 && growth < 4096, "{order:?} grew by {growth} bytes");
    }
}

#[test]
fn a_value_is_dropped_once_no_branch_can_see_it() {
    let search = Search::depth_first(shifting!(multi, |s: Chooser<'_>| {
        let var = s.var(Noisy("first")).cps();
        let name = s.choose(["a", "b", ""]).cps();
        log(format!("sees-{}", var.borrow().0));
        s.require(!name.is_empty()).cps();
        var.set(Noisy(name));
    }));
    assert_eq!((search.count(), events()), (2, "sees-first a sees-first b sees-first first".into()));
}

#[test]
fn a_variable_can_outlive_its_search_even_while_it_is_borrowed() {
    let mut search = Search::depth_first(shifting!(multi, |s: Chooser<'_>| {
        let var = s.var(0).cps();
        var.set(s.choose([1, 2]).cps());
        var.set(s.choose([3, 4]).cps());
        var
    }));
    let var = search.next().unwrap();
    let value = var.borrow();
    drop(search);
    assert_eq!(*value, 3);
}

#[test]
fn first_can_be_written_in_the_body_and_borrow_its_locals() {
    let search = Search::depth_first(shifting!(multi, |s: Chooser<'_>| {
        let limits = Vec::from([2, 5]);
        let low = s.first(shifting!(multi, move || s.choose(1..3).cps())).cps();
        let high = s.first(shifting!(multi, || *s.pick(&limits[1..]).cps())).cps();
        s.choose(low..high).cps()
    }));
    assert_eq!(search.collect::<Vec<u32>>(), [1, 2, 3, 4]);
}

#[test]
fn a_branch_that_fails_before_it_changes_anything_allocates_nothing() {
    fn is_next(row: &[u32; 3], at: usize, item: u32) -> bool {
        item == row[..at].iter().sum::<u32>()
    }

    #[cps(multi)]
    fn in_a_loop(s: Chooser<'_>, width: u32) {
        let mut row = [0; 3];
        for at in 0..3 {
            let item = s.choose(0..width).cps();
            if item > 5 {
                s.fail().cps();
            }
            s.require(is_next(&row, at, item)).cps();
            row[at] = item + 1;
        }
    }

    #[cps(multi)]
    fn by_recursion(s: Chooser<'_>, mut row: [u32; 3], at: usize, width: u32) {
        if at < 3 {
            let item = s.choose(0..width).cps();
            s.require(is_next(&row, at, item)).cps();
            row[at] = item + 1;
            by_recursion(s, row, at + 1, width);
        }
    }

    let [narrow, wide] = [8, 16].map(|width| {
        let search = Search::depth_first(shifting!(multi, move |s: Chooser<'_>| {
            in_a_loop(s, width).cps();
            by_recursion(s, [0; 3], 0, width).cps();
        }));
        allocations(|| search.count())
    });
    assert_eq!((narrow.0, narrow), (1, wide));
}

#[test]
fn a_panic_that_is_caught_loses_only_its_own_branch() {
    for order in ORDERS {
        let mut search = order.search(shifting!(multi, |s: Chooser<'_>| {
            let n = 10 * s.choose(1..3).cps() + s.choose(1..3).cps();
            assert_ne!(n, 11);
            n
        }));
        assert!(panic_message(|| search.next()).contains("11"));
        assert_eq!(sorted(search), [12, 21, 22], "{order:?}");
    }
}

#[test]
fn a_loop_of_choices_with_one_item_takes_constant_memory() {
    let mut search = Search::depth_first(shifting!(multi, |s: Chooser<'_>| {
        let before = live_bytes();
        for _ in 0..20_000 {
            s.choose([()]).cps();
        }
        live_bytes() - before
    }));
    assert!(search.next().unwrap() < 64 << 10);
}

#[test]
fn a_search_inside_a_branch_leaves_the_order_of_both_alone() {
    fn words(order: Order) -> Vec<String> {
        order.search(shifting!(multi, |s| word(s, 2).cps())).collect()
    }

    for (outer, inner) in ORDERS.into_iter().flat_map(|outer| ORDERS.map(|inner| (outer, inner))) {
        let expected = &words(inner);
        let search = outer.search(shifting!(multi, move |s: Chooser<'_>| {
            assert_eq!(words(inner), *expected);
            word(s, 2).cps()
        }));
        assert_eq!(Vec::from_iter(search), words(outer));
    }
}

#[test]
fn helpers_change_the_locals_of_their_branch() {
    #[cps(multi)]
    fn extend(s: Chooser<'_>, word: &mut String) {
        word.push(s.choose(['a', 'b']).cps());
    }

    let words = Search::breadth_first(shifting!(multi, |s: Chooser<'_>| {
        let mut word = String::new();
        extend(s, &mut word).cps();
        extend(s, &mut word).cps();
        word
    }));
    assert_eq!(words.collect::<Vec<_>>(), ["aa", "ab", "ba", "bb"]);
}

#[test]
fn a_move_closure_keeps_the_closures_that_it_calls() {
    use std::convert::identity;

    let (prefix, suffix) = (String::from("#"), String::from("!"));
    let label = move |n: u32| format!("{prefix}{n}");
    let finish = move |text: String| [text, suffix].concat();
    let double = |n: u32| n * 2;
    let search = Search::depth_first(shifting!(multi, move |s: Chooser<'_>| {
        let n = double(s.choose(1..3).cps());
        finish(identity(label(identity(double(n)))))
    }));
    assert_eq!(search.collect::<Vec<_>>(), ["#4!", "#8!"]);
}

#[test]
fn a_move_closure_keeps_a_closure_that_it_calls_only_before_its_first_shift() {
    let token = std::rc::Rc::new(());
    let (held, mut calls) = (std::rc::Rc::clone(&token), 0);
    let mut hold = move || {
        calls += std::rc::Rc::strong_count(&held);
        calls
    };
    hold();
    let token = &token;
    let search = Search::depth_first(shifting!(multi, move |s: Chooser<'_>| {
        hold();
        s.choose(0..2).cps();
        std::rc::Rc::strong_count(token)
    }));
    assert_eq!(search.collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn a_move_closure_calls_what_a_glob_in_it_imports() {
    fn label(_: u32) -> &'static str {
        "outer"
    }

    mod inner {
        pub fn label(_: u32) -> &'static str {
            "inner"
        }
    }

    let search = Search::depth_first(shifting!(multi, move |s: Chooser<'_>| {
        use inner::*;
        label(s.choose(0..1).cps())
    }));
    assert_eq!((search.collect::<Vec<_>>(), label(0)), (vec!["inner"], "outer"));
}
