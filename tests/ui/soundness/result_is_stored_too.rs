// Whatever a macro expands to, and however its segment runs, a returned loan cannot go in a cell that branches share.
use std::cell::Cell;

type Stash<'a> = Cell<Option<&'a mut u32>>;

macro_rules! keep {
    ($stash:expr, $n:expr) => {
        Stash::set($stash, Some($n))
    };
}

#[cps_runtime::cps]
mod program {
    use super::Stash;
    use cps_runtime::{Cont, shift};

    fn twice() {
        shift!(|k: Cont<(), ()>| (k(()), k(())).1)
    }

    fn through_a_macro(pair: &mut (u32, u32)) -> &mut u32 {
        let stash = &Stash::default();
        twice();
        keep!(stash, &mut pair.0);
        &mut pair.1
    }

    fn in_a_parked_segment(pair: &mut (u32, u32), is_last: bool) -> &mut u32 {
        let stash = &Stash::default();
        twice();
        let name = &String::new();
        if is_last {
            Stash::set(stash, Some(&mut pair.0));
            return &mut pair.1;
        }
        twice();
        pair.1 += name.len() as u32;
        &mut pair.1
    }

    /// The cell could hold what the first segment leaks, but not what the second does.
    fn from_an_earlier_segment_that_leaks(pair: &mut (u32, u32), is_first: bool) -> &mut u32 {
        let stash = &Stash::default();
        if is_first {
            return &mut pair.0;
        }
        twice();
        Stash::set(stash, Some(&mut pair.0));
        &mut pair.1
    }

    /// Only a borrow of the loan may take the result's lifetime.
    fn a_local_is_not_lengthened(n: &mut u32) -> &u32 {
        let local = &Box::new(1);
        twice();
        if *n > 0 { n } else { local }
    }
}

fn main() {}
