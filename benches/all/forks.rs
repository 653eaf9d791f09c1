//! Multi-shot code that changes its state through `&mut`, beside recursion that clones the state by hand.

#[derive(Clone)]
pub struct Board {
    size: usize,
    queens: Vec<usize>,
    is_taken: Vec<bool>,
}

impl Board {
    fn new(size: usize) -> Self {
        Self { size, queens: Vec::with_capacity(size), is_taken: vec![false; size] }
    }

    fn allows(&self, column: usize) -> bool {
        !self.is_taken[column] && self.queens.iter().rev().zip(1..).all(|(&other, up)| other.abs_diff(column) != up)
    }

    fn put(&mut self, column: usize) {
        self.is_taken[column] = true;
        self.queens.push(column);
    }

    /// Each branch gets its own board, and then tries its column.
    fn count_by_hand(&self) -> usize {
        if self.queens.len() == self.size {
            return 1;
        }
        let branch = |column| {
            let mut own = self.clone();
            if !own.allows(column) {
                return 0;
            }
            own.put(column);
            own.count_by_hand()
        };
        (0..self.size).map(branch).sum()
    }
}

#[cps_runtime::cps]
mod shifting {
    use super::Board;
    use cps_runtime::{Cont, reset, shift};

    fn choose(count: usize) -> usize {
        shift!(|k: Cont<usize, usize>| (0..count).map(|n| k(n)).sum())
    }

    fn fail() -> ! {
        shift!(|_| 0)
    }

    impl Board {
        fn place(&mut self) {
            let column = choose(self.size);
            if !self.allows(column) {
                fail()
            }
            self.put(column);
        }

        fn fill(&mut self) {
            while self.queens.len() < self.size {
                self.place();
            }
        }

        /// Every branch ends at the bottom, so that none pays for returning through the callers.
        fn fork_under(&mut self, depth: usize, branches: usize) {
            if depth > 0 {
                self.fork_under(depth - 1, branches);
                self.size += 1;
                return;
            }
            let column = choose(branches) % self.size;
            self.put(column);
            std::hint::black_box(&self.queens);
            fail()
        }
    }

    pub fn queens(size: usize) -> usize {
        reset!({
            let mut board = Board::new(size);
            board.fill();
            1
        })
    }

    pub fn fork_under(depth: usize, branches: usize) -> usize {
        reset!({
            let mut board = Board::new(8);
            board.fork_under(depth, branches);
            1
        })
    }
}

crate::group! { queens_through_mut_self([5, 8]):
    ours(size) => shifting::queens(size as usize),
    cloned_by_hand(size) => Board::new(size as usize).count_by_hand(),
}

crate::group! { ten_thousand_forks_under_frames([1, 1000]):
    ours(depth) => shifting::fork_under(depth as usize, 10_000),
}
