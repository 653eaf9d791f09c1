// A generator drops its locals, so what they borrow has to outlive it.
use cps_runtime::shifting;
use cps_std::generator::{Generator, Yielder};

fn main() {
    let _items;
    let text = String::new();
    let text = &text;
    _items = Generator::new(shifting!(move |out: Yielder<'_, usize>| out.give(text.len()).cps()));
}
