//! A `&mut` that a branch finds again has the type and the target that it had before the shift.

multi_shot! { an_annotation_coerces_it_again:
    fn run() -> (usize, usize) {
        let mut bytes = vec![1u8, 2, 3];
        let slice: &mut [u8] = &mut bytes;
        let choice = choose(2);
        (size_of_val(slice), choice)
    }
}

multi_shot! { a_test_in_its_pattern_is_not_made_again:
    fn run() -> ([usize; 3], (usize, usize)) {
        let mut cells = [1, 2, 3];
        if let Some(small @ 1..=5) = cells.get_mut(0) {
            *small = 9;
            *small += choose(2);
        }
        let mut pair = (0, 0);
        if let (ref mut first, 0) = pair {
            pair.1 = 1;
            *first += choose(2);
        }
        (cells, pair)
    }
}

multi_shot! { take_on_an_option_is_no_iterator_step:
    fn grow(slot: &mut Option<usize>) {
        let (old, more) = (slot.take(), choose(2));
        *slot = old.map(|old| old + more);
    }

    fn run() -> Option<usize> {
        let mut slot = Some(1);
        grow(&mut slot);
        slot
    }
}

multi_shot! { items_beside_other_standard_iterators:
    fn run() -> [usize; 2] {
        let (mut sums, steps) = ([0; 2], [1, 2, 4]);
        for (sum, pair) in sums.iter_mut().zip(steps.windows(2)) {
            *sum += pair[choose(2)];
        }
        for (sum, scale) in sums.iter_mut().zip([10, 100]) {
            *sum *= scale + choose(2);
        }
        sums
    }
}

multi_shot! { the_value_of_an_occupied_entry:
    use std::collections::btree_map::{BTreeMap, Entry};

    fn bump(count: &mut usize) {
        *count += choose(2);
    }

    fn run() -> BTreeMap<usize, usize> {
        let mut counts = BTreeMap::from([(0, 5)]);
        for _ in 0..2 {
            match counts.entry(choose(2)) {
                Entry::Vacant(entry) => _ = entry.insert(7),
                Entry::Occupied(entry) => bump(entry.into_mut()),
            }
        }
        counts
    }
}

multi_shot! { a_closure_in_an_argument_borrows_what_it_compares:
    fn select<T: Clone>(options: impl Iterator<Item = T> + Clone) -> T {
        let count = options.clone().count();
        let at = choose(count);
        options.clone().nth(at).unwrap()
    }

    fn starting_with(letter: &str) -> &'static str {
        select(["ab", "b", "ac"].into_iter().filter(|word| &word[..1] == letter))
    }

    fn run() -> &'static str {
        starting_with("a")
    }
}

multi_shot! { the_key_of_an_entry_is_coerced:
    fn run() -> String {
        let mut sizes = std::collections::BTreeMap::<&str, usize>::new();
        for name in &["a", "b", "a"] {
            *sizes.entry(name).or_insert_with(|| choose(2)) += 1;
        }
        format!("{sizes:?}")
    }
}

multi_shot! { a_search_tells_slices_of_zero_sized_items_apart:
    fn run() -> (usize, Vec<usize>, usize) {
        let (mut units, mut more) = (vec![(); 3], vec![(); 5]);
        let short = units.chunks_mut(2).find(|chunk| chunk.len() == 1).unwrap();
        let odd: Vec<_> = more.chunks_mut(2).filter(|chunk| chunk.len() == 1).collect();
        let choice = choose(2);
        (short.len(), odd.iter().map(|chunk| chunk.len()).collect(), choice)
    }
}

multi_shot! { a_guard_is_dropped_before_an_earlier_local_that_is_changed:
    use std::cell::RefCell;

    #[derive(Clone)]
    struct Named<'a>(&'static str, &'a RefCell<String>);

    impl Drop for Named<'_> {
        fn drop(&mut self) {
            self.1.borrow_mut().push_str(self.0);
        }
    }

    /// It is not `Clone`.
    fn guard<'a>(name: &'static str, log: &'a RefCell<String>) -> impl Sized + use<'a> {
        Named(name, log)
    }

    fn scopes(log: &RefCell<String>) {
        let _outer = guard("outer ", log);
        for turn in 0..3 {
            let mut changed = Named("old ", log);
            let _guard = guard("guard ", log);
            let read = Named("read ", log);
            if turn == 9 {
                choose(2);
            }
            changed.0 = "changed ";
            assert!(!read.0.is_empty());
            if turn == 1 {
                break;
            }
        }
    }

    fn run() -> (usize, String) {
        let (choice, log) = (choose(2), RefCell::default());
        scopes(&log);
        (choice, log.take())
    }
}

multi_shot! { a_returned_borrow_may_name_its_lifetime:
    fn grow<'a>(text: &'a mut String, other: &'a str) -> Result<&'a str, Vec<&'a str>> {
        let count: usize = "1".parse().map_err(|_| vec![other])?;
        text.push_str(&"!".repeat(count + choose(2)));
        let text: &'a str = text;
        if text.len() > 2 { Ok(text) } else { Err(Vec::<&'a str>::from([text, other])) }
    }

    fn run() -> String {
        let mut text = String::from("a");
        format!("{:?}", grow(&mut text, "other"))
    }
}

multi_shot! { a_borrow_is_returned_from_inside_a_branch_that_forks:
    fn either(pair: &mut (usize, usize)) -> &mut usize {
        if pair.0 == 0 {
            if choose(2) == 1 {
                return &mut pair.0;
            }
        } else {
            pair.0 += 1;
        }
        &mut pair.1
    }

    fn run() -> (usize, usize) {
        let mut pair = (0, 0);
        *either(&mut pair) += 5;
        pair
    }
}

multi_shot! { its_owner_stays_whole_though_a_field_may_be_moved:
    #[derive(Clone)]
    struct Bag {
        counts: Vec<usize>,
        others: Vec<usize>,
        extra: std::num::Wrapping<usize>,
    }
    fn total(mut bag: Bag) -> usize {
        let count = &mut bag.counts[1];
        let other = &mut bag.others[*count % 2];
        bag.extra.0 = choose(2);
        *other = 9;
        *count += bag.extra.0;
        6
    }
    fn run() -> usize {
        total(Bag { counts: vec![1, 2], others: vec![3, 4], extra: Default::default() })
    }
}
