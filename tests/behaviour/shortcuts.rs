//! Bodies that can return before their first shifting call, and so start outside their coroutine.

one_shot! { base_cases_in_patterns:
    enum Tree { Leaf(Noisy), Pair(Box<Tree>, Box<Tree>), Named { name: Noisy } }

    fn tree() -> Tree {
        let named = Tree::Named { name: Noisy("name") };
        Tree::Pair(Box::new(Tree::Leaf(Noisy("a"))), Box::new(Tree::Pair(Box::new(named), Box::new(Tree::Leaf(Noisy("b"))))))
    }

    fn borrowed(tree: &Tree, _guard: Noisy) -> usize {
        match tree {
            Tree::Pair(left, right) => borrowed(left, Noisy("left")) + borrowed(right, Noisy("right")),
            Tree::Leaf(leaf) => { log(leaf); 1 }
            Tree::Named { name } => pause(name.0.len()),
        }
    }

    fn owned(_before: Noisy, tree: Tree, spare: Noisy) -> Noisy {
        match tree {
            Tree::Leaf(leaf) => leaf,
            Tree::Named { .. } => spare,
            Tree::Pair(left, right) => owned(pause(Noisy("before")), *right, owned(Noisy("inner"), *left, spare)),
        }
    }

    fn changed(tree: &mut Tree, count: &mut u32) {
        *count += 1;
        if let Tree::Pair(left, right) = tree {
            std::mem::swap(left, right);
            changed(pause(left), count);
        }
    }

    fn length(text: Option<String>, _guard: Noisy) -> usize {
        let Some(text) = text else { log("none"); return 0 };
        pause(text).len()
    }

    fn run() {
        let (mut tree, mut count) = (tree(), 0);
        log(borrowed(&tree, Noisy("root")));
        changed(&mut tree, &mut count);
        log((count, owned(Noisy("first"), tree, Noisy("spare"))));
        log((length(None, Noisy("x")), length(Some("ab".to_owned()), Noisy("y"))));
    }
}

one_shot! { each_test_runs_once:
    fn tested(name: &str, result: bool) -> bool {
        log(name);
        result
    }

    fn rarely(n: u32, _guard: Noisy) -> u32 {
        if tested("rare", n == 2) { pause(()); }
        log(n);
        if tested("base", n < 2) { n } else if tested("four", n == 2) { 4 } else { rarely(n - 1, Noisy("inner")) + rarely(n - 2, Noisy("other")) }
    }

    fn refilled(items: &mut Vec<u8>, guard: Noisy) -> Option<u8> {
        'refill: while tested("short", items.len() < 2) {
            if items.is_empty() { items.push(pause(1)); continue 'refill }
            items.push(pause(2));
        }
        let _last = Noisy("local");
        drop(guard);
        items.pop()?.checked_add(Noisy("temporary").0.len() as u8)
    }

    fn flushed(items: &mut Vec<u8>, _guard: Noisy) {
        if tested("full", items.len() > 1) { log(pause(std::mem::take(items))) }
        items.push(0);
    }

    fn run() {
        log(rarely(4, Noisy("outer")));
        let mut items = vec![7, 8, 9];
        for _ in 0..3 { log(refilled(&mut items, Noisy("guard"))) }
        items.clear();
        log(refilled(&mut items, Noisy("guard")));
        for _ in 0..3 { flushed(&mut items, Noisy("flush")) }
    }
}

one_shot! { a_static_is_not_copied:
    fn is_same(first: &mut Option<*const u8>, _guard: Noisy) -> bool {
        if first.is_none() { pause(()); }
        let here = { static HERE: u8 = 0; &raw const HERE };
        *first.get_or_insert(here) == here
    }

    fn run() {
        let mut first = None;
        log((is_same(&mut first, Noisy("a")), is_same(&mut first, Noisy("b"))));
    }
}
