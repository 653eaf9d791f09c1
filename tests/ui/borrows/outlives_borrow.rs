use cps_runtime::{OnceCont, cps, reset, shift};

#[cps]
fn later<'a>(text: &'a str) -> usize {
    shift!(|k: OnceCont<'a, (), usize>| -> OnceCont<'a, (), usize> { k });
    text.len()
}

fn main() {
    let k = {
        let text = String::from("gone");
        reset!(later(&text))
    };
    println!("{}", k.resume(()));
}
