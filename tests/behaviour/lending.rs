//! A `&mut` that is alive across a multi-shot shift leads into the branch's own copy of its owner.

/// Out of the macro's sight.
pub mod shop {
    #[derive(Clone, Debug, Default)]
    pub struct Job {
        pub done: usize,
        pub notes: Vec<usize>,
    }

    #[derive(Clone, Debug, Default)]
    pub struct Shop {
        pub jobs: [Job; 3],
        pub clock: usize,
    }

    impl Job {
        pub fn note(&mut self, note: usize) {
            self.notes.push(note);
        }

        /// Its name says that it only reads.
        pub fn len(&mut self) -> usize {
            self.done += 1;
            self.done
        }

        pub fn with(mut self, note: usize) -> Self {
            self.notes.push(note);
            self
        }

        pub fn total(self) -> usize {
            self.notes.into_iter().sum()
        }
    }
}

multi_shot! { parameters_many_calls_deep:
    use crate::lending::shop::*;

    fn work(job: &mut Job, clock: &mut usize) {
        *clock += choose(2);
        job.note(*clock);
    }

    fn all(jobs: &mut [Job], clock: &mut usize) {
        if let [first, rest @ ..] = jobs {
            work(first, clock);
            all(rest, clock);
            first.done += *clock;
        }
    }

    fn run() -> Shop {
        let mut shop = Shop::default();
        all(&mut shop.jobs, &mut shop.clock);
        shop
    }
}

multi_shot! { an_index_or_key_is_evaluated_once:
    use std::collections::BTreeMap;

    fn run() -> (Vec<usize>, BTreeMap<String, usize>, usize) {
        let (mut cells, mut at) = (vec![0; 3], 0);
        let cell = &mut cells[{ at += 1; at }];
        at += choose(2);
        *cell += 1 + choose(2);
        let (mut counts, mut name) = (BTreeMap::from([("a".to_owned(), 0), ("ab".to_owned(), 0)]), "a".to_owned());
        let count = counts.get_mut(&name).unwrap();
        name.push('b');
        *count += choose(2);
        *counts.entry(name).or_default() += choose(2);
        (cells, counts, at)
    }
}

multi_shot! { a_search_is_not_repeated:
    fn run() -> ([[usize; 2]; 2], Vec<usize>) {
        let mut tiles = [[1, 0], [0, 0]];
        let tile = tiles.iter_mut().flatten().filter(|tile| **tile == 0).nth(choose(3)).unwrap();
        *tile = 5;
        *tile += choose(2);
        let mut loads = vec![3, 8, 5, 4];
        let least = loads.iter_mut().min_by_key(|load| **load).unwrap();
        *least = 10;
        *least += choose(2);
        let mut even: Vec<&mut usize> = loads.iter_mut().filter(|load| **load % 2 == 0).collect();
        let picked = even.swap_remove(choose(even.len()));
        *picked = 1;
        *picked += choose(2);
        (tiles, loads)
    }
}

multi_shot! { loops_over_mutable_items:
    fn run() -> (Vec<usize>, Vec<usize>, bool) {
        let mut rows = (vec![1, 2], vec![3, 4]);
        for (at, (left, right)) in rows.0.iter_mut().zip(rows.1.iter()).enumerate() {
            *left += choose(2) + at * right;
        }
        let is_small = rows.1.iter_mut().filter(|n| **n > 2).all(|n| { *n += choose(2); *n < 5 });
        for n in rows.0.drain(1..) {
            rows.1.push(n + choose(2));
        }
        (rows.0, rows.1, is_small)
    }
}

multi_shot! { entries_and_options_that_a_choice_fills:
    use std::collections::{BTreeMap, btree_map::Entry};

    fn run() -> (BTreeMap<u8, usize>, Option<usize>) {
        let (mut known, mut last) = (BTreeMap::new(), None);
        for key in [1, 2, 1] {
            *known.entry(key).or_insert_with(|| choose(2)) += 10;
            *last.get_or_insert_with(|| choose(2)) += 1;
        }
        if let Entry::Vacant(slot) = known.entry(7) {
            let value = choose(2);
            slot.insert(value);
        }
        (known, last)
    }
}

multi_shot! { returned_borrows:
    #[derive(Clone, Debug, Default)]
    struct Team { scores: [usize; 2], log: Vec<usize> }

    fn any<T>(items: &mut [T]) -> &mut T {
        &mut items[choose(items.len())]
    }

    impl Team {
        fn play(&mut self) -> &mut Self {
            let score = any(&mut self.scores);
            *score += 1;
            self.log.push(*score);
            self
        }

        fn member(&mut self) -> &mut usize {
            let at = choose(2);
            &mut self.scores[at]
        }

        fn captain(&mut self) -> &mut usize {
            self.member()
        }
    }

    fn run() -> Team {
        let mut team = Team::default();
        team.play().play();
        *team.captain() += 10;
        team
    }
}

multi_shot! { what_a_method_does_is_not_taken_from_its_name:
    use crate::lending::shop::*;

    fn run() -> (Option<usize>, usize, usize) {
        let (mut slot, mut job) = (Some(5), Job::default());
        if choose(2) == 0 {
            choose(2);
        } else {
            slot.replace(2);
            job.len();
        }
        let done = job.done;
        for _ in 0..2 {
            job = job.with(choose(2));
        }
        let notes = &mut job.notes;
        notes.push(choose(2));
        (slot, done, job.total())
    }
}

multi_shot! { moves_and_coercions:
    use crate::lending::shop::*;

    struct Unique(usize);

    fn length(text: Option<&str>) -> usize {
        text.map_or(0, str::len) + choose(2)
    }

    fn run() -> (Vec<usize>, usize, String) {
        let (job, only_read, owned) = (Job::default().with(1), Unique(4), "ab".to_owned());
        let mut notes = job.notes;
        let mut name = "";
        notes.push(length(Some(&owned)) + name.len());
        name = &owned;
        (notes, job.done + only_read.0 + choose(2), name.to_owned())
    }
}

multi_shot! { closures_that_change_what_they_capture:
    fn twice(total: &mut usize, mut step: impl FnMut(&mut usize)) {
        step(total);
        step(total);
    }

    fn run() -> (usize, Vec<usize>) {
        let (mut total, mut steps) = (0, Vec::new());
        let mut add = |n: usize| { total += n; steps.push(n) };
        add(choose(2));
        add(choose(2));
        twice(&mut total, |sum| { *sum += choose(2); steps.push(*sum) });
        (total, steps)
    }
}

multi_shot! { clone_bounds_are_inferred:
    trait Arbitrary {
        fn arbitrary() -> Self;
    }

    impl Arbitrary for bool {
        fn arbitrary() -> Self { choose(2) == 1 }
    }

    impl<T: Arbitrary> Arbitrary for Vec<T> {
        fn arbitrary() -> Self { std::iter::repeat_with(T::arbitrary).take(2).collect() }
    }

    fn one_of<T>(items: impl IntoIterator<Item = T>) -> usize {
        let mut skipped = 0;
        for _ in items {
            if choose(2) == 0 { break }
            skipped += 1;
        }
        skipped
    }

    fn run() -> (Vec<bool>, usize) {
        (Vec::arbitrary(), one_of([1, 2]))
    }
}

multi_shot! { a_borrowed_field_of_a_local_that_is_shadowed:
    fn run() -> (usize, usize) {
        let mut pair = (vec![1], 2);
        pair.1 += 1;
        let first = &pair.0;
        let pair = (vec![7, 8], choose(2));
        (first[0] + choose(2), pair.0[pair.1])
    }
}

multi_shot! { loans_of_one_lifetime_are_passed_on_together:
    fn add<'a>(left: &'a mut usize, right: &'a mut usize, depth: usize) {
        if depth > 0 {
            *left += choose(2);
            *right += 2;
            add(left, right, depth - 1)
        }
    }

    fn run() -> (usize, usize) {
        let mut pair = (0, 0);
        add(&mut pair.0, &mut pair.1, 2);
        pair
    }
}

multi_shot! { code_after_a_shift_types_the_locals_of_a_function_that_returns_a_loan:
    fn count(bytes: Vec<u8>) -> usize {
        bytes.len() + choose(2)
    }

    #[deny(warnings)]
    fn pick<'a>(pair: &'a mut (usize, usize), rounds: usize) -> Option<&'a mut usize> {
        let (first, bytes) = (choose(2), Vec::new());
        let double = |n: usize| n * 2;
        if first == 0 {
            return Some(&mut pair.0);
        }
        pair.1 += double(count(bytes));
        for round in 0..rounds {
            let (mut seen, limit) = (Vec::new(), round.checked_sub(0)?);
            if pair.1 > limit + 1 {
                return Some(&mut pair.1);
            }
            let view = &mut seen;
            view.push(limit as u8);
            pair.1 += count(seen);
        }
        None
    }

    fn run() -> (usize, usize) {
        let mut pair = (0, 0);
        if let Some(picked) = pick(&mut pair, 2) {
            *picked += 10;
        }
        pair
    }
}

multi_shot! { an_opaque_result_that_does_not_borrow_from_a_loan:
    fn drained(items: &mut Vec<usize>) -> impl Iterator<Item = usize> + Clone + use<> {
        items.push(choose(2));
        let extra = choose(2);
        std::mem::take(items).into_iter().map(move |item| item + extra)
    }

    fn run() -> (Vec<usize>, usize) {
        let mut items = vec![5];
        let found = drained(&mut items).collect();
        (found, items.len())
    }
}

multi_shot! { a_guard_that_shifts_binds_a_mutable_reference:
    fn run() -> Option<Vec<usize>> {
        let mut list = Some(vec![choose(2)]);
        match &mut list {
            Some(items) if items[0] == choose(2) => items.push(1),
            Some(items) => items.push(2),
            None => {}
        }
        list
    }
}

multi_shot! { a_guard_that_fails_has_seen_the_local_itself:
    #[derive(Clone, Default)]
    struct Job { tries: std::cell::Cell<usize>, done: usize }

    impl Job {
        fn attempt(&self) -> usize { self.tries.set(self.tries.get() + 1); self.tries.get() }
    }

    fn id(n: usize) -> usize { n + choose(1) }

    #[deny(warnings)]
    fn run() -> Vec<usize> {
        let (mut job, mut queued) = (Job::default(), (Some(Job::default()), 0));
        let limit = choose(5);
        job.done += 1;
        queued.1 += 1;
        match job {
            mut taken if taken.attempt() > limit => { taken.done += 1; return vec![taken.done, taken.tries.get()] }
            _ => {}
        }
        match queued.0 {
            None => {}
            Some(Job { tries, .. }) if { tries.set(2); limit == 1 } => return vec![choose(2)],
            Some(taken) if taken.attempt() == limit + 1 => return vec![taken.tries.get(), choose(2)],
            Some(_) => queued.1 += choose(2),
        }
        queued.1 += 1;
        job.done += 1;
        if limit == 3 {
            let found = id(match job { taken if taken.attempt() > 1 => taken.tries.get(), _ => 0 });
            return vec![found, usize::from(matches!(queued.0, Some(taken) if taken.attempt() > 3))];
        }
        vec![job.tries.get(), queued.0.unwrap().tries.get(), queued.1]
    }
}

multi_shot! { a_guard_or_a_later_link_names_a_variable_that_outlasts_a_shift:
    fn number(given: Option<usize>) -> usize {
        match given { Some(n) if n > 0 => choose(2) + n, _ => 0 }
    }

    fn owned(given: Option<Vec<usize>>) -> Vec<usize> {
        match given {
            Some(mut items) if items.iter().any(|&item| item > 0) => { items.push(choose(2)); items }
            Some(items) if !items.is_empty() => { choose(2); items.into_iter().rev().collect() }
            _ => Vec::new(),
        }
    }

    fn chained(given: Option<Vec<usize>>) -> Vec<usize> {
        if let Some(mut items) = given && let Some(last) = items.pop() && last > 0 {
            let extra = choose(2);
            items.push(last + extra);
            return items;
        }
        Vec::new()
    }

    fn lent(given: &mut Option<Vec<usize>>) {
        match given {
            Some(items) if items.len() == 1 => { let extra = choose(2); items.push(extra) }
            _ => {}
        }
        while let Some(items) = given && items.len() < 3 && let Some(first) = items.first_mut() {
            *first += choose(2);
            *given = Some(vec![*first; 3]);
        }
    }

    fn run() -> (usize, Vec<usize>, Vec<usize>, Option<Vec<usize>>) {
        let (n, mut list) = (choose(2), Some(vec![1]));
        lent(&mut list);
        (number(Some(n)), owned(Some(vec![0, n])), chained(Some(vec![5, n])), list)
    }
}
