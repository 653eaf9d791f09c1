#[cps_runtime::cps]
mod app {
    use cps_runtime::{OnceCont, shift};

    fn count() {
        shift!(|k: OnceCont<(), usize>| -> String { k(()).to_string() })
    }

    pub fn twice() {
        count();
        count();
    }
}

fn main() {}
