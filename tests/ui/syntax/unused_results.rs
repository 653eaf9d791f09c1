#![deny(unused_must_use)]
use cps_runtime::{OnceCont, cps, reset, shift};

#[cps]
fn save(text: String) -> Result<(), String> {
    shift!(|k: OnceCont<(), ()>| drop(k));
    Err(text)
}

#[cps]
#[must_use = "it is the only copy"]
fn load() -> String {
    shift!(|k: OnceCont<String, ()>| drop(k))
}

#[cps(())]
fn work(text: String) {
    save(text).cps();
    load().cps();
}

fn main() {
    reset!(work(String::new()));
}
