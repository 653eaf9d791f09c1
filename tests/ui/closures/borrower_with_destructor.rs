use cps_runtime::{OnceCont, cps, reset, shift};

#[cps]
fn pause() {
    shift!(|k: OnceCont<(), usize>| k(()))
}

struct Counted<'a>(&'a usize);

impl Drop for Counted<'_> {
    fn drop(&mut self) {}
}

fn copy(number: &usize) -> Box<usize> {
    Box::new(*Counted(number).0)
}

fn main() {
    reset!({
        let mut number = 1;
        let borrow = &number;
        let copied = copy(borrow);
        pause().cps();
        let first = *copied + *borrow;
        number += first;
        number
    });
}
