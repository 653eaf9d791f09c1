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

#[cps]
#[must_use]
fn bit(scale: impl Fn(u8) -> u8 + Clone) -> u8 {
    let bit = shift!(|k: cps_runtime::Cont<u8, ()>| (k(0), k(1)).1);
    scale(bit)
}

#[cps((), multi)]
fn fork() {
    bit(|bit| bit * 2).cps();
}

#[cps(())]
fn in_a_block() {
    {
        load().cps()
    };
}

fn main() {
    reset!(work(String::new()));
}
