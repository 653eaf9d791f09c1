//! A `&mut` whose steps are known only at run time is found again too: a cursor, a function's result, a block's value.

#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub visits: usize,
    pub children: Vec<Tree>,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub value: usize,
    pub next: Option<Box<Link>>,
}

pub fn tree(depth: usize) -> Tree {
    Tree { visits: 0, children: (0..2).filter(|_| depth > 0).map(|_| tree(depth - 1)).collect() }
}

pub fn list(length: usize) -> Option<Box<Link>> {
    (0..length).fold(None, |next, value| Some(Box::new(Link { value, next })))
}

multi_shot! { a_cursor_walks_down_a_tree:
    use crate::routes::*;

    fn run() -> (Tree, usize) {
        let mut state = (tree(2), 0);
        let mut node = &mut state.0;
        while !node.children.is_empty() {
            node.visits += 1 + choose(2);
            state.1 += 1;
            node = &mut node.children[choose(2)];
        }
        node.visits = 7 + choose(2);
        state
    }
}

multi_shot! { an_optional_cursor_and_a_coerced_one:
    use crate::routes::*;

    fn splice(head: &mut Option<Box<Link>>) {
        let mut cursor = head.as_deref_mut();
        while let Some(link) = cursor {
            if choose(2) == 0 {
                link.next = Some(Box::new(Link { value: 9, next: link.next.take() }));
                return;
            }
            cursor = link.next.as_deref_mut();
        }
    }

    fn bump_last(mut link: &mut Link) {
        while link.next.is_some() {
            link = link.next.as_mut().unwrap();
        }
        link.value += choose(2);
        link.value += 10 * choose(2);
    }

    fn run() -> Option<Box<Link>> {
        let mut head = list(2);
        splice(&mut head);
        bump_last(head.as_mut().unwrap());
        head
    }
}

multi_shot! { a_cursor_starts_again_after_its_owner_has_changed:
    use crate::routes::*;

    fn run() -> Tree {
        let mut root = tree(1);
        let mut node = &mut root;
        for _ in 0..3 {
            if node.children.is_empty() {
                root.children.truncate(1);
                node = &mut root;
                continue;
            }
            node.visits += choose(2);
            let last = node.children.len() - 1;
            node = &mut node.children[last];
        }
        root
    }
}

multi_shot! { a_slice_shrinks:
    fn run() -> [usize; 3] {
        let mut cells = [0; 3];
        let mut rest = &mut cells[..];
        while let [first, later @ ..] = rest {
            *first = choose(2);
            rest = later;
        }
        cells
    }
}

multi_shot! { a_result_is_kept_and_passed_on:
    fn any<T>(items: &mut [T]) -> &mut T {
        &mut items[choose(items.len())]
    }

    fn any_odd(items: &mut [usize]) -> Option<&mut usize> {
        let item = items.get_mut(choose(3))?;
        if *item % 2 == 0 { None } else { Some(item) }
    }

    fn bump(count: &mut usize) {
        *count += choose(2);
    }

    fn run() -> [usize; 2] {
        let mut counts = [1, 2];
        let count = any(&mut counts);
        *count += 10 * choose(2);
        bump(any(&mut counts));
        if let Some(odd) = any_odd(&mut counts) {
            bump(odd);
        }
        *any(&mut counts) += 100;
        counts
    }
}

multi_shot! { a_result_comes_from_a_recursion_or_a_cursor:
    use crate::routes::*;

    struct Forest(Tree);

    impl Clone for Forest {
        fn clone(&self) -> Self {
            Self(self.0.clone())
        }
    }

    impl Forest {
        fn leaf(&mut self) -> &mut Tree {
            let mut node = &mut self.0;
            while !node.children.is_empty() {
                node = &mut node.children[choose(2)];
            }
            node
        }
    }

    fn descend<'a>(node: &'a mut Tree, depth: &mut usize) -> &'a mut Tree {
        if node.children.is_empty() || choose(2) == 0 {
            return node;
        }
        *depth += 1;
        let way = choose(2);
        descend(&mut node.children[way], depth)
    }

    fn run() -> Tree {
        let (mut forest, mut depth) = (Forest(tree(2)), 0);
        let node = descend(&mut forest.0, &mut depth);
        node.visits += depth + choose(2);
        let visits = &mut forest.leaf().visits;
        *visits += 10 + choose(2);
        forest.0
    }
}

multi_shot! { a_branch_that_forks_gives_it:
    fn run() -> ([usize; 2], usize) {
        let mut state = ([0; 2], 0);
        let cell = if choose(2) == 0 { &mut state.0[choose(2)] } else { &mut state.1 };
        *cell += 1 + choose(2);
        state
    }
}

multi_shot! { it_points_into_either_of_two_locals:
    fn pull(me: &mut Vec<usize>, peer: &[usize]) {
        me.push(peer[choose(peer.len())] + 10);
    }

    fn run() -> (Vec<usize>, Vec<usize>, u8) {
        let (mut phone, mut laptop, mut total) = (vec![1], vec![2], 0);
        for _ in 0..2 {
            let (cost, me, peer) = if choose(2) == 0 { (200, &mut phone, &laptop) } else { (1u8, &mut laptop, &phone) };
            pull(me, peer);
            total = u8::wrapping_add(total, cost);
        }
        (phone, laptop, total)
    }
}

multi_shot! { an_item_of_collected_references_is_lent:
    fn bump(count: &mut usize) {
        *count += 10 + choose(2);
    }

    fn run() -> [usize; 3] {
        let mut counts = [1, 2, 3];
        let mut odd: Vec<&mut usize> = counts.iter_mut().filter(|count| **count % 2 == 1).collect();
        let at = choose(odd.len());
        bump(odd[at]);
        counts
    }
}

multi_shot! { a_returned_loan_may_become_a_shared_reference:
    fn any(items: &mut [usize]) -> &mut usize {
        &mut items[choose(items.len())]
    }

    fn any_shared(items: &mut [usize]) -> &usize {
        any(items)
    }

    fn run() -> usize {
        let mut items = [3, 5];
        *any_shared(&mut items)
    }
}
