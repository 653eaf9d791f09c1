use cps_runtime::{OnceCont, cps, reset, shift};

macro_rules! assert {
    ($test:expr) => {
        if !$test {
            return None;
        }
    };
}

#[cps]
fn hidden_return(first: Option<u8>, kept: String) -> Option<u8> {
    let second = first.and_then(|n| {
        assert!(n > 0);
        Some(shift!(|k: OnceCont<u8, ()>| drop(k)))
    });
    second.or(kept.parse().ok())
}

fn main() {
    let mut n = 0;
    macro_rules! count {
        () => {
            n += 1
        };
    }
    reset!({
        let kept = String::new();
        count!();
        shift!(|k: OnceCont<(), usize>| -> usize { k(()) + 0 });
        n + kept.len()
    });
}
