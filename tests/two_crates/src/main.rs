mod forms;

use cps_runtime::{cps, reset, shifting};
use library::{Form, Noted, ask, flip, sum_of};
use std::cell::RefCell;

#[cps(String, multi)]
fn word(letters: &[char]) -> String {
    let mut word = String::new();
    for &letter in letters {
        if flip().cps() {
            word.push(letter);
        }
    }
    word + ","
}

#[cps(String)]
fn new_tail(log: &RefCell<String>) -> u32 {
    let _local = Noted(log, 'l');
    u32::from(Noted(log, 't').1) + ask().cps()
}

fn main() {
    let mut counter = forms::Counter(0);
    let form: &mut dyn Form = &mut counter;
    println!("{}", reset!(form.fill_twice().cps().to_string()));
    println!("{}", reset!(sum_of(3, shifting!(|n: u32| n + ask().cps())).cps().to_string()));
    println!("{}", reset!(word(&['a', 'b'])));
    let log = RefCell::default();
    let _ = reset!((library::old_tail(&log).cps() + new_tail(&log).cps()).to_string());
    println!("{}", log.borrow());
}
