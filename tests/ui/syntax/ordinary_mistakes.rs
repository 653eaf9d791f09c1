// These read as they would without the macro, in a coroutine and in closures.
#![deny(unused_variables)]

#[cps_runtime::cps]
mod app {
    use cps_runtime::{Cont, OnceCont, shift};

    pub fn wrong_type(name: String) -> usize {
        shift!(|k: OnceCont<(), u32>| k(()) + 1);
        name
    }

    pub fn wrong_method(name: String) -> usize {
        shift!(|k: Cont<(), u32>| k(()) + 1);
        name.length()
    }

    pub fn unused(name: String) {
        let idle = 1;
        shift!(|k: Cont<(), u32>| k(()) + 1);
    }

    pub fn immutable() -> u32 {
        let count = 0;
        shift!(|k: Cont<(), u32>| k(()) + 1);
        count += 1;
        count
    }

    pub fn moved(name: String) -> String {
        drop(name);
        shift!(|k: OnceCont<(), u32>| k(()) + 1);
        name
    }
}

fn main() {}
