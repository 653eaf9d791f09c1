#[cps_runtime::cps]
mod app {
    use cps_runtime::{OnceCont, reset, shift};

    fn bail() -> i32 {
        shift!(|_: OnceCont<i32, Option<i32>>| None)
    }

    fn attempt(body: impl FnOnce() -> i32) -> Option<i32> {
        reset!(Some(body()))
    }

    pub fn run() -> Option<i32> {
        attempt(|| bail() + 1)
    }
}

fn main() {
    app::run();
}
