#[cps_runtime::cps]
mod lists {
    use cps_runtime::{cps, reset, shift};

    #[cps(Vec<_>)]
    fn give_up() {
        shift!(|_| Vec::new())
    }

    pub fn none() -> Vec<u8> {
        reset!({
            give_up();
            vec![1]
        })
    }
}

fn main() {
    lists::none();
}
