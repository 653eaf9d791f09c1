// The caller could put the `&mut` in the cell, which is from before the shift, and so reaches the other branches.
#[cps_runtime::cps]
mod program {
    use cps_runtime::{Cont, reset, shift};
    use std::{cell::Cell, rc::Rc};

    type Stash<'a> = Rc<Cell<Option<&'a mut u32>>>;

    fn twice() {
        shift!(|k: Cont<(), ()>| (k(()), k(())).1)
    }

    fn with_stash<'a>(n: &'a mut u32, call: impl Fn()) -> (&'a mut u32, Stash<'a>) {
        let stash = Stash::default();
        call();
        (n, stash)
    }

    fn join<'a>((n, stash): (&'a mut u32, Stash<'a>)) {
        stash.set(Some(n));
    }

    pub fn run() {
        reset!({
            let mut n = 0;
            join(with_stash(&mut n, || twice()));
        })
    }
}

fn main() {}
