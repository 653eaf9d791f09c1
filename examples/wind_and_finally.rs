//! A body that is entered twice. `wind!` runs on each way in and out, and `finally!` once, when no way back is left.

use cps_runtime::{Cont, finally, reset, shift, wind};

fn main() {
    reset!(finally!(
        wind!(
            println!("  take the lock"),
            {
                let attempt = shift!(|k: Cont<u32, ()>| {
                    println!("handler");
                    k(1);
                    k(2);
                    println!("handler is done");
                });
                println!("    attempt {attempt}");
            },
            println!("  release the lock")
        ),
        println!("close the file")
    ));
}
