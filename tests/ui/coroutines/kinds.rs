// Only a multi-shot body that is `Clone` can be forked.
use cps_runtime::shifting;
use cps_std::generator::{Generator, MultiGenerator, MultiYielder};

fn one_shot(items: Generator<'_, u32>) {
    let _ = Clone::clone(&items);
}

fn captures_what_cannot_be_cloned(file: std::fs::File) {
    let _ = MultiGenerator::new(shifting!(multi, move |_: MultiYielder<'_, u32>| drop(file)));
}

fn main() {}
