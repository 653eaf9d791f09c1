use cps_runtime::{OnceCont, abort, capture, finally, prompt, reset, shift, wind};

fn main() {
    prompt!(|_| 1);
    reset!({ abort!(1) });
    reset!(wind!(shift!(|k| k(())), 1, ()));
    reset!(finally!(1, shift!(|k| k(()))));
    reset!(capture!(|_: OnceCont<i32, i32>| 1));
}
