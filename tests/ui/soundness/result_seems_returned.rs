// Each of these would leave a `&mut` to one branch's copy in a cell that branches share.
use std::{cell::Cell, rc::Rc};

type Stash<'a> = Cell<Option<&'a mut u32>>;

struct Tagged<A, T: ?Sized>(A, T);

trait Job {}

impl<'a> Job for (Option<&'a mut u32>, Rc<Stash<'a>>) {}

trait Put<'p, 'q> {
    fn put(self, n: &'p mut u32, stash: &Stash<'q>) -> &'p str;
}

impl<'p, 'q> Put<'p, 'q> for i32 {
    fn put(self, _: &'p mut u32, _: &Stash<'q>) -> &'p str {
        ""
    }
}

impl<'p> Put<'p, 'p> for u8 {
    fn put(self, n: &'p mut u32, stash: &Stash<'p>) -> &'p str {
        stash.set(Some(n));
        ""
    }
}

#[cps_runtime::cps]
mod program {
    use super::{Job, Put, Rc, Stash, Tagged};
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

    /// The first `return` gives the second a type to be coerced to, which the macro cannot name.
    fn partly_opaque<'a>(n: &'a mut u32, idle: bool) -> Box<Tagged<impl Sized + use<>, dyn Job + 'a>> {
        let stash = Rc::<Stash<'a>>::default();
        twice();
        if idle {
            return nothing();
        }
        Box::new(Tagged(0u8, (Some(n), stash)))
    }

    fn takes_a_byte(_: u8) {
        twice();
    }

    /// Only the code after the second shift says that `number` is not an `i32`.
    fn typed_later<'a>(n: &'a mut u32, keep: bool) -> &'a str {
        let stash = &Stash::<'a>::default();
        twice();
        let number = 0;
        if keep {
            return Put::put(number, n, stash);
        }
        twice();
        takes_a_byte(number);
        ""
    }

    fn typed_by_an_older_variable<'a>(n: &'a mut u32) -> &'a str {
        let (stash, number) = (&Stash::<'a>::default(), 0);
        twice();
        let _: u8 = number;
        Put::put(number, n, stash)
    }
}

fn main() {}
