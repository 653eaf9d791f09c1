#[cps_runtime::cps]
mod demo {
    use cps_runtime::{OnceCont, Tag, prompt, reset, shift};

    pub struct Parked(Option<OnceCont<'static, (), Parked>>);

    fn park(tag: Tag<'_, Parked>) {
        shift!(tag, |k| Parked(Some(k)))
    }

    pub fn start(text: &str) -> Parked {
        reset!(prompt!(|tag| {
            park(tag);
            println!("{text}");
            Parked(None)
        }))
    }
}

fn main() {}
