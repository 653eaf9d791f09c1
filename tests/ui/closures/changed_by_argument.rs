// The change would go to a copy that the code after the shift does not have.
#[cps_runtime::cps]
mod app {
    use cps_runtime::{Cont, shift};

    fn choose() -> usize {
        shift!(|k: Cont<usize, usize>| k(0) + k(1))
    }

    fn after(first: impl FnOnce()) -> usize {
        first();
        choose()
    }

    pub fn number() -> usize {
        let mut count = 0;
        after(|| count += 1) + count
    }

    pub fn list() -> usize {
        let mut items = Vec::new();
        choose();
        after(|| items.push(1)) + items.len()
    }
}

fn main() {}
