use cps_runtime::reset;

#[cps_runtime::cps]
mod app {
    use cps_runtime::{OnceCont, shift};

    fn pause() {
        shift!(|k: OnceCont<(), u32>| k(()) + 1)
    }

    fn twice(work: impl Fn()) {
        work();
        work();
    }

    pub fn describe() {
        shift!(|k: OnceCont<(), u32>| -> String { k(()).to_string() });
        twice(|| pause())
    }
}

fn main() {
    reset!({
        app::describe().cps();
        0
    });
}
