use cps_runtime::{Cont, cps, shift};

#[cps(callbacks)]
fn no_closure(_: u32) {}

#[cps(callbacks, send)]
fn with_flag(f: impl Fn()) {
    f();
}

#[cps(callbacks)]
fn with_static(f: impl Fn(u32)) {
    static FIRST: u32 = 1;
    f(FIRST);
}

#[cps(callbacks)]
fn once(f: impl Fn()) {
    f();
}

#[cps]
fn resumes_twice() {
    once(|| shift!(|k: Cont<(), u32>| k(()) + k(()))).cps();
}

fn main() {}
