//! Workloads that capture a continuation and resume it once.

pub use workloads::*;

#[cps_runtime::cps]
mod workloads {
    use crate::data::{Node, mix, shared_tree};
    use cps_runtime::{OnceCont, reset, shift};
    use std::collections::VecDeque;
    use std::hint::black_box;

    enum Items<'a> {
        Done,
        More(i64, OnceCont<'a, (), Items<'a>>),
    }

    fn give(item: i64) {
        shift!(|k| Items::More(item, k))
    }

    fn sum(mut items: Items<'_>) -> i64 {
        let mut total = 0;
        while let Items::More(item, k) = items {
            total += black_box(item);
            items = k.resume(());
        }
        total
    }

    fn walk(node: &Node) {
        if let Some(left) = &node.left {
            walk(left);
        }
        give(node.value);
        if let Some(right) = &node.right {
            walk(right);
        }
    }

    pub fn generator(height: i64) -> i64 {
        let Some(root) = shared_tree(height) else { return 0 };
        sum(reset!({
            walk(&root);
            Items::Done
        }))
    }

    pub fn flat_generator(n: i64) -> i64 {
        sum(reset!({
            for item in 0..n {
                give(item);
            }
            Items::Done
        }))
    }

    fn mix_in(x: i64) {
        shift!(|k: OnceCont<(), i64>| mix(x, k(())))
    }

    fn down(n: i64, seed: i64) -> i64 {
        for i in (1..n + 1).rev() {
            mix_in(i);
        }
        seed
    }

    pub fn resume_nontail(n: i64) -> i64 {
        (0..1000).fold(0, |seed, _| reset!(down(n, seed)))
    }

    struct Thread(OnceCont<'static, (), Option<Thread>>);

    fn pause() {
        shift!(|k: OnceCont<'static, (), Option<Thread>>| Some(Thread(k)))
    }

    fn thread(turns: i64) -> Option<Thread> {
        for _ in 0..turns {
            pause();
        }
        None
    }

    pub fn round_robin(n: i64) -> i64 {
        let mut ready: VecDeque<Thread> = (0..1000).filter_map(|_| reset!(thread(n))).collect();
        let mut switches = 0;
        while let Some(Thread(k)) = ready.pop_front() {
            switches += 1;
            if let Some(thread) = k.resume(()) {
                ready.push_back(thread);
            }
        }
        switches
    }

    #[inline(never)]
    fn inner(c: i64) -> i64 {
        c + shift!(|k: OnceCont<'static, i64, i64>| k)
    }

    #[inline(never)]
    fn middle(b: i64) -> i64 {
        b + inner(b + 1)
    }

    #[inline(never)]
    fn outer(a: i64) -> i64 {
        a + middle(a + 1)
    }

    pub fn suspended(n: i64) -> i64 {
        let parked: Vec<_> = (0..n).map(|i| reset!(outer(i))).collect();
        parked.into_iter().map(|k| k.resume(1)).sum()
    }
}
