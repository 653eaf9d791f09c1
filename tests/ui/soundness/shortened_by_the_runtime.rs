// A trait of the user's cannot take the call that shortens a loan, and so let a result borrow from it.
use std::cell::Cell;

#[cps_runtime::cps]
mod out_of_sight {
    pub struct Far;

    impl Far {
        pub fn give<'a>(&self, n: &'a mut u32) -> &'a mut u32 {
            cps_runtime::shift!(|k: cps_runtime::Cont<(), ()>| (k(()), k(())).1);
            n
        }
    }

    pub fn far() -> Far {
        Far
    }
}

#[cps_runtime::cps]
mod program {
    use super::{Cell, out_of_sight::far};

    trait Lend: Sized {
        fn loan<L>(self, loan: L) -> L {
            loan
        }
    }

    impl<T> Lend for T {}

    struct Near;

    impl Near {
        fn give(&self, n: &mut u32) -> Vec<u32> {
            cps_runtime::shift!(|k: cps_runtime::Cont<(), ()>| (k(()), k(())).1);
            vec![*n]
        }
    }

    fn stores_the_result(n: &mut u32) {
        let stash = &Cell::new(None);
        let given = far().give(n);
        Cell::set(stash, Some(given));
    }
}

fn main() {}
