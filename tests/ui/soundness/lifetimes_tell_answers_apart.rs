use cps_runtime::{OnceCont, cps, shift};

type Word = &'static str;

// If these counted as one answer type, a `catch_panic!` around the call could make a `Word` of a `&'a str`.
#[cps]
fn shorten<'a>() {
    shift!(|k: OnceCont<'a, (), Word>| -> &'a str { std::convert::identity(k(())) })
}

fn main() {}
