#[cps_runtime::cps]
mod app {
    use cps_runtime::{Cont, shift};

    fn choose() -> usize {
        shift!(|k: Cont<usize, usize>| k(0) + k(1))
    }

    pub fn count() -> usize {
        let total = std::cell::Cell::new(0);
        let step = choose();
        total.set(total.get() + step);
        total.get()
    }
}

fn main() {}
