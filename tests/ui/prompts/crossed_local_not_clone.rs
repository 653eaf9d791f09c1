use cps_runtime::{Cont, prompt, reset, shift};

struct File;

fn main() {
    reset!(prompt!(|outer| {
        let _file = File;
        1 + prompt!(|_inner| shift!(outer, |k: Cont<i32, i32>| k(1) + k(2)))
    }));
}
