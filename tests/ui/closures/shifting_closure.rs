#[cps_runtime::cps]
mod app {
    use cps_runtime::{Cont, shift};

    fn flip() -> bool {
        shift!(|k: Cont<bool, u32>| k(true) + k(false))
    }

    fn twice(test: impl Fn() -> bool) -> bool {
        test() && test()
    }

    pub fn both() -> bool {
        twice(|| flip())
    }
}

fn main() {}
