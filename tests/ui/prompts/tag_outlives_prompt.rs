use cps_runtime::{escape, prompt, reset};
use std::cell::Cell;

fn main() {
    let slot = Cell::new(None);
    reset!(prompt!(|p| slot.set(Some(p))));
    let slot = Cell::new(None);
    reset!(escape!(|p| slot.set(Some(p.unscoped()))));
}
