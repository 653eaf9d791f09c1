use cps_runtime::{Cont, OnceCont};
use std::panic::catch_unwind;

fn once(k: OnceCont<'_, (), ()>) {
    _ = catch_unwind(move || k.resume(()));
}

fn shared(k: &Cont<'_, (), ()>) {
    _ = catch_unwind(|| k.resume(()));
}

fn main() {}
