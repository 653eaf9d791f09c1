use cps_runtime::{abort, prompt, reset, shift};

fn main() {
    reset!(prompt!(|outer| prompt!(|inner| shift!(outer, |k| k(1) + if true { abort!(inner, 2) } else { 3 }))));
    reset!(prompt!(|p| {
        let text = String::from("freed");
        abort!(p, text.as_str())
    }));
}
