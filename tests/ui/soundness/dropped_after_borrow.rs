use cps_runtime::{OnceCont, reset, shift};

struct Reads<'a>(&'a str);

impl Drop for Reads<'_> {
    fn drop(&mut self) {
        println!("{}", self.0);
    }
}

fn main() {
    let _k;
    let text = String::from("gone");
    let text = text.as_str();
    _k = reset!({
        let _reads = Reads(text);
        shift!(|k: OnceCont<(), ()>| k);
    });
}
