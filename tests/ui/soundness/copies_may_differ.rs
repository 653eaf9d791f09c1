// Code that never runs says how a part is lent. It must not be believed where the real code may get other types.
pub struct Early;

/// On a number whose type is still open this is the trait's method, and on a `u8` the inherent one.
trait Count: Sized {
    fn count_ones(self) -> Early {
        Early
    }
}

impl<T> Count for T {}

#[cps_runtime::cps]
mod callees {
    use cps_runtime::{Cont, OnceCont, shift};

    pub trait OneShot: Copy {
        fn go(self, _: &mut u32, _: u8) {
            shift!(|k: OnceCont<(), ()>| drop(k))
        }
    }

    impl<F: Copy + Fn() -> super::Early> OneShot for F {}

    pub trait MultiShot: Copy {
        fn go(self, n: &mut u32, _: u8) {
            shift!(|k: Cont<(), ()>| (k(()), k(())).1);
            *n += 1;
        }
    }

    impl<F: Copy + Fn() -> u32> MultiShot for F {}
}

#[cps_runtime::cps]
mod program {
    use super::Count;
    use super::callees::{MultiShot, OneShot};
    use cps_runtime::{Cont, reset, shift};

    struct Near;

    impl Near {
        fn go(self, _: &mut u32, _: u8) {
            shift!(|k: Cont<(), ()>| (k(()), k(())).1)
        }
    }

    fn the_rehearsal_has_another_callee() {
        let number = 0;
        reset!({
            let mut owner = 0;
            (|| number.count_ones()).go(&mut owner, number);
        })
    }

    fn hold(_: &mut dyn std::fmt::Debug) {
        Near.go(&mut 0, 0);
    }

    /// The step counts as custom, so the part would have to be `Clone`.
    fn a_block_may_give_any_key(rows: &mut [u32]) {
        hold(&mut rows[const { 0 }]);
    }
}

fn main() {}
