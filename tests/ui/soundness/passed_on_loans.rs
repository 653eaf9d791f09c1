// A loan that is passed on whole has no rehearsal. Each of these would leave its `&mut` in a cell that branches share.
use std::{cell::Cell, rc::Rc};

type Stash<'a> = Cell<Option<&'a mut u32>>;

#[cps_runtime::cps]
mod out_of_sight {
    use super::Stash;
    use cps_runtime::{Cont, OnceCont, shift};

    pub struct Far;

    impl Far {
        pub fn give<'a>(&self, n: &'a mut u32) -> &'a mut u32 {
            shift!(|k: Cont<(), ()>| (k(()), k(())).1);
            n
        }

        pub fn keep<'a>(&self, n: &'a mut u32, stash: &Stash<'a>) -> &'a str {
            shift!(|k: OnceCont<(), ()>| drop(k));
            stash.set(Some(n));
            ""
        }
    }

    pub fn far() -> Far {
        Far
    }
}

#[cps_runtime::cps]
mod program {
    use super::{Rc, Stash, out_of_sight::far};
    use cps_runtime::{Cont, shift};

    fn twice() {
        shift!(|k: Cont<(), ()>| (k(()), k(())).1)
    }

    /// The macro takes the methods of `Far` for these.
    struct Near;

    impl Near {
        fn give(&self, n: &mut u32) -> Vec<u32> {
            twice();
            vec![*n]
        }

        fn keep<'a>(&self, _: &'a mut u32, _: &Stash<'a>) -> &'a str {
            twice();
            ""
        }
    }

    fn result_borrows(n: &mut u32) {
        let stash = &Stash::default();
        twice();
        let given = far().give(n);
        Stash::set(stash, Some(given));
    }

    fn callee_wants_no_loan(n: &mut u32) -> &str {
        let stash = &Stash::default();
        twice();
        far().keep(n, stash)
    }

    trait Hidden {}

    impl<T> Hidden for T {}

    fn with_stash<'a>(n: &'a mut u32) -> Box<(&'a mut u32, Rc<Stash<'a>>)> {
        let stash = Rc::default();
        twice();
        Box::new((n, stash))
    }

    fn result_is_coerced<'a>(n: &'a mut u32) -> Box<dyn Hidden + 'a> {
        with_stash(n)
    }
}

fn main() {}
