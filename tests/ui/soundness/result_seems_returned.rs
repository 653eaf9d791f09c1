// Each of these would leave a `&mut` to one branch's copy in a cell that branches share.
use std::{cell::Cell, rc::Rc};

type Stash<'a> = Cell<Option<&'a mut u32>>;

struct Tagged<A, T: ?Sized>(A, T);

trait Job {}

impl<'a> Job for (Option<&'a mut u32>, Rc<Stash<'a>>) {}

#[cps_runtime::cps]
mod program {
    use super::{Job, Rc, Stash, Tagged};
    use cps_runtime::{Cont, shift};

    fn twice() {
        shift!(|k: Cont<(), ()>| (k(()), k(())).1)
    }

    fn get(n: &mut u32) -> &mut u32 {
        twice();
        n
    }

    /// The closure is put in line twice, and only one copy is a tail.
    fn copies_share_a_site<'a>(n: &'a mut u32, keep: bool) -> &'a mut u32 {
        let stash = &Stash::<'a>::default();
        let fetch = || get(n);
        if keep {
            let mine = fetch();
            Stash::set(stash, Some(mine));
            return Box::leak(Box::default());
        }
        fetch()
    }

    fn nothing<'a>() -> Box<Tagged<u8, dyn Job + 'a>> {
        Box::new(Tagged(0, (None, Rc::default())))
    }

    /// The first `return` gives the second a type to be coerced to.
    fn partly_opaque<'a>(n: &'a mut u32, idle: bool) -> Box<Tagged<impl Sized + use<>, dyn Job + 'a>> {
        let stash = Rc::<Stash<'a>>::default();
        twice();
        if idle {
            return nothing();
        }
        Box::new(Tagged(0u8, (Some(n), stash)))
    }
}

fn main() {}
