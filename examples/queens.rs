//! The n-queens puzzle, written as if every guess were right.

#[cps_runtime::cps]
mod puzzle {
    use cps_runtime::{Cont, reset, shift};

    type Boards = Vec<Vec<usize>>;

    fn choose(count: usize) -> usize {
        shift!(|k: Cont<usize, Boards>| (0..count).flat_map(|choice| k(choice)).collect())
    }

    fn fail() -> ! {
        shift!(|_| Boards::new())
    }

    fn place(size: usize) -> Vec<usize> {
        let mut columns: Vec<usize> = Vec::new();
        for row in 0..size {
            let column = choose(size);
            if columns.iter().enumerate().any(|(r, &c)| c == column || c.abs_diff(column) == row - r) {
                fail();
            }
            columns.push(column);
        }
        columns
    }

    pub fn solutions(size: usize) -> Boards {
        reset!(vec![place(size)])
    }
}

fn main() {
    let solutions = puzzle::solutions(8);
    println!("{} solutions; the first:", solutions.len());
    for &column in &solutions[0] {
        println!("{}Q{}", ". ".repeat(column), " .".repeat(7 - column));
    }
}
