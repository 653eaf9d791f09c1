// These operands would be read only after the arguments that follow them.
use cps_runtime::{OnceCont, cps, shift};

struct Text(String);

impl std::ops::Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Copy)]
struct Count(u8);

impl Count {
    fn bump(&mut self) {
        self.0 += 1;
    }
}

#[cps]
impl Count {
    fn run(self, _: impl FnOnce(), _: &String, _: ()) -> bool {
        shift!(|k: OnceCont<bool, u8>| k(true) + self.0)
    }
}

#[cps]
fn test(_: Vec<Text>, _: &str, _: &String, _: u8) -> bool {
    shift!(|k: OnceCont<bool, u8>| k(true) + 1)
}

#[cps(u8)]
fn coerced(all: Vec<Text>, text: Text) {
    if test(all, &text, &String::new(), u8::from(true)).cps() {}
}

#[cps(u8)]
fn changed(mut count: Count, text: Text) {
    if count.run(move || drop(text), &String::new(), count.bump()).cps() {}
}

fn main() {}
