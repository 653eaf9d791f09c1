//! Every total of two dice, from code that rolls each of them once.

#[cps_runtime::cps]
mod dice {
    use cps_runtime::{Cont, reset, shift};

    fn roll() -> u32 {
        shift!(|k: Cont<u32, Vec<u32>>| (1..=6).flat_map(|n| k(n)).collect())
    }

    pub fn totals() -> Vec<u32> {
        reset!(vec![roll() + roll()])
    }
}

fn main() {
    let totals = dice::totals();
    let sevens = totals.iter().filter(|&&total| total == 7).count();
    println!("{sevens} of {} rolls make 7", totals.len());
}
