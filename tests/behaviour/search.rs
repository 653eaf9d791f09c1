multi_shot! { each_resumption_has_its_own_locals:
    fn run() -> (Vec<usize>, usize, String, usize) {
        let (mut picks, mut count, mut text) = (Vec::new(), 0, String::new());
        let before = count;
        while picks.len() < 3 {
            picks.push(choose(2));
            count += picks.last().unwrap();
            text.push('x');
        }
        (picks, count, text, before)
    }
}

multi_shot! { borrows_of_locals:
    use std::collections::HashMap;

    fn one_of<T>(items: &[T]) -> &T { &items[choose(items.len())] }

    fn run() -> String {
        let menu = vec![String::from("tea"), String::from("jam")];
        let prices: HashMap<&str, u32> = [("tea", 2), ("jam", 3)].into();
        let mut order = Vec::new();
        let mut total = 0;
        for dish in &menu {
            if choose(2) == 1 {
                total += prices.get(dish.as_str()).copied().unwrap_or(0);
                order.push(dish.as_str());
            }
        }
        let extra = one_of(&menu);
        let initial = extra.chars().next().unwrap();
        let size = *one_of(&[1, 2]);
        format!("{order:?} {total} {extra} {initial} {size}")
    }
}

multi_shot! { moves_and_deferred_initialisation:
    fn run() -> (Vec<String>, String) {
        let (name, mut kept) = (String::from("name"), Vec::new());
        let label;
        if choose(2) == 0 { kept.push(name) }
        match choose(3) {
            0 => label = "zero".to_owned(),
            n => { choose(n); label = n.to_string() }
        }
        let mut current = String::from("a");
        for _ in 0..choose(3) {
            kept.push(current);
            current = choose(2).to_string();
        }
        (kept.into_iter().chain([current]).collect(), label)
    }
}

multi_shot! { exits:
    macro_rules! ensure {
        ($test:expr) => { if !$test { return Err(format!("failed at line")) } };
    }

    fn digit(text: &str) -> Result<u32, String> {
        let c = text.chars().nth(choose(4)).ok_or("too short")?;
        let Some(digit) = c.to_digit(10) else { choose(2); return Err(format!("{c} is no digit")) };
        ensure!(digit > 0);
        Ok(digit)
    }

    fn run() -> Result<u32, String> {
        let mut sum = 0u32;
        let last = 'outer: loop {
            for step in 0..2 {
                match choose(3) {
                    0 => continue,
                    1 if step == 0 => break,
                    1 => break 'outer digit("1x0")?,
                    _ => sum += 2,
                }
            }
            sum += 1;
            if sum > 2 { break 9 }
        };
        if let Some(n) = sum.checked_sub(3) && choose(2) == 0 && let [first, ..] = [n, 1] { return Ok(first) }
        Ok(sum * 10 + last)
    }
}

multi_shot! { adaptors:
    fn run() -> (Vec<usize>, Option<usize>, Vec<&'static str>, [usize; 2], bool) {
        let limit = choose(2) + 1;
        let digits: Vec<usize> = (0..2).map(|i| i + choose(limit + 1)).collect();
        let names = vec!["a", "b"];
        let some: Vec<_> = names.iter().filter(|_| choose(2) == 0).copied().collect();
        let sum: usize = digits.iter().map(|&d| choose(d + 1)).sum();
        let any = digits.iter().any(|&d| choose(2) == d);
        (digits, (sum > 0).then(|| choose(sum)), some, std::array::from_fn(|_| choose(1)), any)
    }
}

multi_shot! { methods_and_structs:
    #[derive(Clone, Debug, Default)]
    struct State { jugs: [u32; 2], path: Vec<&'static str> }

    #[derive(Clone, Copy)]
    enum Move { Fill(usize), Pour { from: usize, to: usize } }

    const SIZES: [u32; 2] = [3, 5];

    impl State {
        fn apply(&mut self, step: Move) {
            match step {
                Move::Fill(jug) => self.jugs[jug] = SIZES[jug],
                Move::Pour { from, to } => {
                    let amount = self.jugs[from].min(SIZES[to] - self.jugs[to]);
                    self.jugs[from] -= amount;
                    self.jugs[to] += amount;
                }
            }
        }

        fn moves(&self) -> Vec<(Move, &'static str)> {
            vec![(Move::Fill(1), "fill"), (Move::Pour { from: 1, to: 0 }, "pour")]
        }

        fn step(&self) -> Self {
            let moves = self.moves();
            let (step, name) = moves[choose(moves.len())];
            let mut next = self.clone();
            next.apply(step);
            next.path.push(name);
            next
        }
    }

    fn run() -> State {
        let mut state = State::default();
        let mut seen = vec![state.jugs];
        while state.path.len() < 2 + choose(2) {
            state = state.step();
            if seen.contains(&state.jugs) { fail() }
            seen.push(state.jugs);
        }
        state.jugs[choose(2)] += 10;
        State { path: vec![["x", "y"][choose(2)]], ..state }
    }
}

multi_shot! { trait_objects_and_closures:
    trait Rule { fn expand(&self, depth: u8) -> String; }

    struct Word(&'static [&'static str]);
    struct Twice<R>(R);

    impl Rule for Word {
        fn expand(&self, _: u8) -> String { self.0[choose(self.0.len())].to_owned() }
    }

    impl<R: Rule> Rule for Twice<R> {
        fn expand(&self, depth: u8) -> String { self.0.expand(depth) + " " + &self.0.expand(depth + 1) }
    }

    fn satisfying(limit: usize, test: impl Fn(usize) -> bool + Clone) -> usize {
        let n = choose(limit);
        if test(n) { n } else { fail() }
    }

    fn run() -> String {
        static RULES: [&(dyn Rule + Sync); 2] = [&Word(&["a", "b"]), &Twice(Word(&["c", "d"]))];
        let offset = choose(2);
        let shifted = |n: usize| n + offset;
        let text = RULES[satisfying(4, |n| n % 3 == 0) / 3].expand(0);
        format!("{text} {}", shifted(choose(2)))
    }
}

multi_shot! { patterns:
    #[derive(Clone, Debug)]
    enum Expr { Number(usize), Add(Box<Expr>, Box<Expr>), Name(String) }

    fn any(depth: u8) -> Expr {
        match choose(if depth == 0 { 2 } else { 3 }) {
            0 => Expr::Number(choose(2)),
            1 => Expr::Name("x".into()),
            _ => Expr::Add(Box::new(any(depth - 1)), Box::new(any(depth - 1))),
        }
    }

    fn value(expr: &Expr) -> usize {
        match expr {
            Expr::Number(n) => *n,
            Expr::Add(left, right) => value(left) + value(right),
            Expr::Name(name) => name.len() * choose(2),
        }
    }

    fn mutate(expr: Expr) -> Expr {
        match expr {
            Expr::Add(left, right) if matches!(*left, Expr::Name(_)) => Expr::Add(right, Box::new(mutate(*left))),
            Expr::Name(name) => Expr::Name(name.repeat(choose(2) + 1)),
            other => other,
        }
    }

    fn run() -> (usize, Expr) {
        let expr = mutate(any(1));
        let mut stack = vec![(1, "one".to_owned())];
        while let Some((n, _)) = stack.pop() { if n == choose(2) { stack.push((7, String::new())) } }
        (value(&expr), expr)
    }
}

multi_shot! { many_locals_and_conditional_compilation:
    fn run() -> String {
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = std::array::from_fn(|i| i.to_string());
        #[cfg(any())]
        let cx = choose(missing);
        #[cfg(not(any()))]
        let cx = choose(2);
        let (result, r#type) = (1u128 << 100, choose(2));
        assert!(choose(2) < 2, "{a}");
        format!("{a}{b}{c}{d}{e}{f}{g}{h}{i}{j}{k}{l}{m}{n} {cx} {result} {type}")
    }
}

multi_shot! { graphs:
    use std::collections::{BTreeMap, BTreeSet};

    type Graph = BTreeMap<&'static str, Vec<&'static str>>;

    fn member<T: Clone>(items: impl IntoIterator<Item = T>) -> T {
        let mut items: Vec<T> = items.into_iter().collect();
        items.swap_remove(choose(items.len()))
    }

    fn path<'g>(graph: &'g Graph, from: &'g str, mut visited: BTreeSet<&'g str>) -> Vec<&'g str> {
        if !visited.insert(from) { fail() }
        let Some(edges) = graph.get(from) else { return vec![from] };
        let next = member(edges);
        let mut rest = path(graph, next, visited);
        rest.insert(0, from);
        rest
    }

    fn run() -> String {
        let mut graph = Graph::new();
        for (from, to) in [("a", "b"), ("a", "c"), ("b", "a"), ("b", "c"), ("b", "d")] {
            graph.entry(from).or_default().push(to);
        }
        let mut colours = BTreeMap::new();
        for (node, edges) in &graph {
            let colour = member(["red", "blue"]);
            if edges.iter().any(|other| colours.get(other) == Some(&colour)) { fail() }
            colours.insert(*node, colour);
        }
        format!("{} {colours:?}", path(&graph, "a", BTreeSet::new()).join(">"))
    }
}

multi_shot! { local_closures_that_shift:
    fn run() -> (usize, usize, bool) {
        let sides = choose(2) + 1;
        let roll = || choose(sides) + 1;
        let at_least = |low: usize| { let n = roll(); if n < low { fail() } n };
        (roll(), at_least(1), [1, 2].iter().all(|&n| roll() >= n))
    }
}

multi_shot! { guards_that_shift:
    fn run() -> &'static str {
        match Some(choose(3)) {
            Some(0) => "zero",
            Some(n) if choose(n + 1) == 0 => "guarded",
            Some(_) | None => "other",
        }
    }
}

multi_shot! { each_path_has_its_own_place_in_a_loop:
    fn check(names: Vec<String>, most: usize) {
        for name in ["a".to_owned(), "bb".to_owned()] {
            if choose(3) + name.len() > most { fail() }
        }
        for _ in 0..2 { choose(2); }
        drop(names);
    }

    fn run() -> usize {
        check(vec![String::new()], 3);
        choose(2)
    }
}

multi_shot! { steps_that_shift_follow_a_flat_map_that_shifts:
    fn run() -> (Vec<usize>, usize) {
        let kept = (1..3).flat_map(|n| 0..n + choose(2)).filter(|n| choose(2) < *n).collect();
        (kept, (1..3).flat_map(|n| [n, choose(2)]).take_while(|n| *n > choose(1)).sum())
    }
}
