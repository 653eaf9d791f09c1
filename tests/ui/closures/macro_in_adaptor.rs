use cps_runtime::{cps, shift};

#[cps]
fn total(numbers: &[u32]) -> u32 {
    numbers.iter().map(|&n| other_crate::checked!(n) + shift!(|k| k(n))).sum()
}

mod other_crate {
    #[macro_export]
    macro_rules! checked {
        ($n:expr) => {
            if $n == 0 { return 0 } else { $n }
        };
    }
    pub use checked;
}

fn main() {}
