//! Functions that return a borrow of a `&mut` parameter, across multi-shot shifts.

multi_shot! { before_a_fork_that_leaves_locals_behind:
    fn pick(pair: &mut (u32, u32)) -> &mut u32 {
        let name = format!("{}", choose(2));
        let text = &name;
        if text == "0" {
            return &mut pair.0;
        }
        pair.1 += choose(2) as u32 + text.len() as u32;
        &mut pair.1
    }
    fn run() -> (u32, u32) {
        let mut pair = (1, 2);
        *pick(&mut pair) += 10;
        pair
    }
}

multi_shot! { on_one_path_of_a_segment_that_is_parked_by_itself:
    fn pick(items: &mut [u32], is_short: bool) -> Option<&mut u32> {
        if is_short {
            return None;
        }
        let order = Vec::from([2, 0]);
        let first = &order[0];
        if items[0] > 1 {
            return items.last_mut();
        }
        let step = choose(2);
        items.get_mut(first + step)
    }
    fn run() -> Vec<u32> {
        let mut items = vec![choose(3) as u32, 5, 6];
        let is_short = choose(2) == 0;
        if let Some(item) = pick(&mut items, is_short) {
            *item += 10;
        }
        items
    }
}

multi_shot! { of_two_loans_with_lifetimes_of_their_own:
    fn both<'a, 'b>(left: &'a mut [u32; 2], right: &'b mut [u32; 2], name: &'b str) -> (&'a mut u32, &'b mut u32, &'b str) {
        let at = choose(2);
        let first: &'a mut u32 = &mut left[at];
        (first, &mut right[1 - at], name)
    }
    fn run() -> ([u32; 2], [u32; 2]) {
        let (mut left, mut right) = ([1, 2], [3, 4]);
        let (first, second, name) = both(&mut left, &mut right, "abc");
        std::mem::swap(first, second);
        *first += name.len() as u32;
        (left, right)
    }
}

multi_shot! { of_either_of_two_loans_with_one_lifetime:
    fn either<'a>(left: &'a mut u32, right: &'a mut u32) -> &'a mut u32 {
        let is_left = choose(2) == 0;
        let mut best: Option<&'a mut u32> = None;
        'a: for _ in 0..2 {
            if best.take().is_none() {
                break 'a;
            }
        }
        if is_left { left } else { right }
    }
    fn run() -> (u32, u32) {
        let mut pair = (1, 2);
        *either(&mut pair.0, &mut pair.1) += 10;
        pair
    }
}

multi_shot! { out_of_a_loop_that_changes_a_local:
    fn find(items: &mut [String]) -> Result<&mut String, Vec<usize>> {
        let mut tried = Vec::new();
        for at in 0..items.len() {
            tried.push(choose(2));
            if tried.iter().sum::<usize>() == 2 {
                return Ok(&mut items[at]);
            }
        }
        Err(tried)
    }
    fn run() -> (Vec<String>, Option<Vec<usize>>) {
        let mut items = vec![String::new(); 3];
        let tried = find(&mut items).map(|item| item.push('x')).err();
        (items, tried)
    }
}

multi_shot! { as_a_trait_object_or_as_self:
    #[derive(Clone, Debug)]
    struct Words<'w, T>(Vec<&'w str>, T);

    impl<'w, T: std::fmt::Debug> Words<'w, T> {
        fn with(&mut self, word: &'w str) -> &mut Self {
            let count = choose(2);
            self.0.extend(std::iter::repeat_n(word, count));
            self
        }
        fn shown(&mut self) -> &dyn std::fmt::Debug {
            if choose(2) == 0 { &self.0 } else { &self.1 }
        }
        fn lengths(&mut self) -> Box<dyn Iterator<Item = usize> + '_> {
            let skipped = choose(2);
            Box::new(self.0.drain(skipped..).map(str::len))
        }
    }
    fn run() -> String {
        let mut words = Words(vec!["a"], String::new());
        words.with("b").0.push("c");
        let shown = format!("{:?}", words.shown());
        let total: usize = words.lengths().sum();
        format!("{words:?} {shown} {total}")
    }
}
