#[cps_runtime::cps]
mod app {
    use cps_runtime::{Cont, OnceCont, reset, shift};

    fn ask() -> char {
        shift!(|k: OnceCont<char, usize>| k('a') + 1)
    }

    fn flip() -> usize {
        shift!(|k: Cont<usize, usize>| k(0) + k(1))
    }

    fn once() -> usize {
        let mut once_text = String::new();
        once_text.push(ask());
        once_text.len()
    }

    fn multi() -> usize {
        let mut multi_text = String::new();
        for _ in 0..1 + flip() {
            multi_text.push(if flip() == 0 { 'x' } else { 'y' });
        }
        multi_text.len()
    }

    pub fn run() -> usize {
        reset!(once()) + reset!(multi())
    }
}

fn main() {
    println!("{}", app::run());
}
