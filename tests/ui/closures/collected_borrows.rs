#[cps_runtime::cps]
mod app {
    use cps_runtime::{Cont, shift};

    fn choose() -> usize {
        shift!(|k: Cont<usize, usize>| k(0) + k(1))
    }

    pub fn bump(counts: &mut [usize]) {
        let mut odd: Vec<&mut usize> = counts.iter_mut().filter(|count| **count % 2 == 1).collect();
        odd.reverse();
        let at = choose();
        *odd[at] += 1;
    }
}

fn main() {}
