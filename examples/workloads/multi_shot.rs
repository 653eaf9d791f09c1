//! Workloads that resume a continuation more than once.

pub use workloads::*;

#[cps_runtime::cps]
mod workloads {
    use crate::data::{Node, mix, shared_tree};
    use cps_runtime::{Cont, reset, shift};
    use std::cell::Cell;

    const MODULUS: i64 = 1_000_000_007;

    fn give_up() -> ! {
        shift!(|_| 0i64)
    }

    fn pick(rows: i64) -> i64 {
        shift!(|k: Cont<i64, i64>| (1..rows + 1).map(|row| k(row)).sum())
    }

    /// The queens so far, newest first.
    #[derive(Clone)]
    struct Queen<'a> {
        row: i64,
        others: Option<&'a Queen<'a>>,
    }

    fn is_free(row: i64, mut others: Option<&Queen<'_>>) -> bool {
        let mut gap = 1;
        while let Some(other) = others {
            if other.row == row || other.row == row + gap || other.row == row - gap {
                return false;
            }
            (others, gap) = (other.others, gap + 1);
        }
        true
    }

    fn place(rows: i64, columns: i64, others: Option<&Queen<'_>>) -> i64 {
        if columns == 0 {
            return 1;
        }
        let row = pick(rows);
        if !is_free(row, others) {
            give_up();
        }
        place(rows, columns - 1, Some(&Queen { row, others }))
    }

    pub fn nqueens(n: i64) -> i64 {
        reset!(place(n, n, None))
    }

    fn better_way() -> bool {
        shift!(|k: Cont<bool, i64>| k(true).max(k(false)))
    }

    fn descend(tree: Option<&Node>, state: &Cell<i64>) -> i64 {
        let Some(node) = tree else { return state.get() };
        let child = if better_way() { &node.left } else { &node.right };
        state.set(mix(state.get(), node.value));
        mix(node.value, descend(child.as_deref(), state))
    }

    pub fn tree_explore(height: i64) -> i64 {
        let (tree, state) = (shared_tree(height), Cell::new(0));
        for _ in 0..10 {
            state.set(reset!(descend(tree.as_deref(), &state)));
        }
        state.get()
    }

    fn coin() -> bool {
        shift!(|k: Cont<bool, i64>| (k(true) + k(false)) % MODULUS)
    }

    fn at_most(top: i64) -> i64 {
        if top < 1 {
            give_up()
        } else if coin() {
            top
        } else {
            at_most(top - 1)
        }
    }

    fn triple(sum: i64) -> i64 {
        let a = at_most(sum);
        let b = at_most(a - 1);
        let c = at_most(b - 1);
        if a + b + c == sum { (53 * a + 2809 * b + 148_877 * c) % MODULUS } else { give_up() }
    }

    pub fn triples(n: i64) -> i64 {
        reset!(triple(n))
    }
}
