// Each trait here would take a call that a check of the macro's rests on.
use std::ops::{Deref, DerefMut};

#[derive(Clone)]
struct Owner(Vec<u64>);

impl Deref for Owner {
    type Target = Vec<u64>;
    fn deref(&self) -> &Vec<u64> {
        &self.0
    }
}

impl DerefMut for Owner {
    fn deref_mut(&mut self) -> &mut Vec<u64> {
        &mut self.0
    }
}

#[cps_runtime::cps]
mod far {
    pub struct Far;

    impl Far {
        pub fn give<'a>(&self, items: &'a mut Vec<u64>) -> &'a mut Vec<u64> {
            cps_runtime::shift!(|k: cps_runtime::Cont<(), ()>| (k(()), k(())).1);
            items
        }
    }

    pub fn hold(items: &mut Vec<u64>) {
        Far.give(items);
    }
}

mod questions {
    use super::{Deref, Owner, far::hold};

    pub struct Then<T>(pub (), T);

    type Next<T> = <T as Deref>::Target;

    trait Aim: Sized {
        type Out;

        fn target(self) -> Then<Self::Out> {
            unimplemented!()
        }
    }

    impl<T: Deref<Target: Deref<Target: Deref<Target: Sized>>>> Aim for T {
        type Out = Next<Next<Next<T>>>;
    }

    #[cps_runtime::cps((), multi)]
    fn hides_a_custom_step(mut owner: Owner) {
        hold(&mut owner).cps();
    }
}

mod reborrows {
    trait Own<'a> {
        fn reborrow_for_cps(self) -> &'a mut Option<Box<Vec<u64>>>;
    }

    impl<'a> Own<'a> for Option<&'a mut Vec<u64>> {
        fn reborrow_for_cps(self) -> &'a mut Option<Box<Vec<u64>>> {
            unimplemented!()
        }
    }

    #[cps_runtime::cps((), multi)]
    fn takes_another_step(all: &mut Vec<Vec<u64>>) {
        super::far::hold(all.get_mut(0).as_deref_mut().unwrap()).cps();
    }
}

#[no_implicit_prelude]
mod adaptors {
    use ::std::{slice::IterMut, vec::Vec};

    trait Reverse<'a> {
        fn rev(&mut self) -> IterMut<'a, Vec<u64>>;
    }

    impl<'a> Reverse<'a> for IterMut<'a, Vec<u64>> {
        fn rev(&mut self) -> Self {
            ::std::unimplemented!()
        }
    }

    #[::cps_runtime::cps((), multi)]
    fn has_no_prelude(all: &mut [Vec<u64>]) {
        for items in all.iter_mut().rev() {
            super::far::hold(items).cps();
        }
    }
}

fn main() {}
