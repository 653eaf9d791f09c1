one_shot! { local_closures:
    fn run() {
        let (mut seen, token) = (Vec::new(), Noisy("token"));
        let half = |n: u8| -> Option<u8> { pause(n).checked_sub(1)?.checked_div(2) };
        let mut note = |text: &str, n| { seen.push((text.len(), half(n))); if n == 0 { return } pause(()) };
        note("a", 0);
        note(&String::from("bc"), 5);
        let finish = move || { pause(()); drop(token) };
        log(seen.iter().map(|&(_, n)| n).map(|n| n.and_then(half)).collect::<Vec<_>>());
        finish();
    }
}

one_shot! { own_higher_order_functions:
    struct Tree(u8, Vec<Tree>);

    impl Tree {
        fn visit<F>(&self, visitor: &mut F) where F: FnMut(&Tree) {
            visitor(self);
            for child in &self.1 { child.visit(visitor) }
        }
    }

    fn retry<T, E>(times: u8, mut attempt: impl FnMut(u8) -> Result<T, E>, give_up: impl FnOnce(E) -> T) -> T {
        match attempt(times) {
            Ok(value) => value,
            Err(error) if times == 0 => give_up(error),
            Err(_) => retry(times - 1, attempt, give_up),
        }
    }

    fn apply(f: fn(u8) -> u8, g: Box<dyn Fn(&str) -> &str>) -> usize { g("text ").len() + usize::from(f(1)) }
    fn paused(n: u8) -> u8 { pause(n) }

    fn run() {
        let mut total = 0;
        Tree(1, vec![Tree(2, vec![])]).visit(&mut |tree| total += pause(tree.0));
        Tree(3, vec![]).visit(&mut |tree| total += tree.0);
        log((total, retry(2, |n| if pause(n) == 1 { Ok(n) } else { Err("no") }, |_| 0)));
        log(apply(paused, Box::new(|text| text.trim())));
    }
}
