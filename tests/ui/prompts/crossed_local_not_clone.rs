use cps_runtime::{Cont, prompt, reset, shift};

struct File(i32);

fn main() {
    reset!(prompt!(|outer| {
        let mut file = File(0);
        file.0 += prompt!(|_inner| shift!(outer, |k: Cont<i32, i32>| k(1) + k(2)));
        file.0
    }));
}
