// A branch would repeat these methods to find its `&mut` again, and they could open a cell.
#[derive(Clone)]
struct Bag(u32);

impl<'a> IntoIterator for &'a mut Bag {
    type Item = &'a mut u32;
    type IntoIter = std::slice::IterMut<'a, u32>;

    fn into_iter(self) -> Self::IntoIter {
        std::slice::from_mut(&mut self.0).iter_mut()
    }
}

#[cps_runtime::cps]
fn bump(n: &mut u32) {
    *n += cps_runtime::shift!(|k: cps_runtime::Cont<u32, ()>| (k(0), k(1)).1);
}

#[cps_runtime::cps((), multi)]
fn zipped(bag: &mut Bag) {
    for (_, n) in (0..1).zip(&mut *bag) {
        bump(n).cps();
    }
}

mod behind_a_box {
    trait Own {
        fn first_mut(&mut self) -> Option<&mut u32> {
            None
        }
    }

    impl Own for Vec<u32> {}

    #[cps_runtime::cps((), multi)]
    fn first(all: &mut Box<Vec<u32>>) {
        let n = all.first_mut().unwrap();
        crate::bump(n).cps();
    }
}

mod by_value {
    trait Own<'a>: Sized {
        fn next(self) -> Option<&'a mut u32> {
            None
        }
    }

    impl<'a> Own<'a> for std::slice::IterMut<'a, u32> {}

    #[cps_runtime::cps((), multi)]
    fn first(all: &mut [u32]) {
        let n = all.iter_mut().next().unwrap();
        crate::bump(n).cps();
    }
}

mod takes_the_question {
    trait Own {
        fn take(&self) {}
    }

    impl<T> Own for T {}

    #[cps_runtime::cps((), multi)]
    fn inner(n: &mut std::mem::ManuallyDrop<u32>) {
        crate::bump(n).cps();
    }
}

mod by_autoref {
    trait Own {
        fn first_mut(&mut self) -> Option<&'static mut u32> {
            None
        }
    }

    impl Own for &mut Vec<u32> {}

    #[cps_runtime::cps((), multi)]
    fn first(all: &mut Vec<u32>) {
        let n = (&mut *all).first_mut().unwrap();
        crate::bump(n).cps();
    }
}

mod by_shared_reference {
    trait Own {
        fn last_mut(&self) -> Option<&'static mut u32> {
            None
        }
    }

    impl Own for Vec<u32> {}

    #[cps_runtime::cps((), multi)]
    fn last(all: &mut Vec<u32>) {
        let n = all.last_mut().unwrap();
        crate::bump(n).cps();
    }
}

mod on_another_type {
    trait Take {
        fn take(&mut self, count: usize) -> std::slice::IterMut<'_, u32>;
    }

    impl Take for Vec<u32> {
        fn take(&mut self, count: usize) -> std::slice::IterMut<'_, u32> {
            self[count..].iter_mut()
        }
    }

    trait Okay: Sized {
        fn ok(self) -> Self {
            self
        }
    }

    impl<T> Okay for Option<T> {}

    #[cps_runtime::cps((), multi)]
    fn taken(all: &mut Vec<u32>) {
        for n in all.take(1) {
            crate::bump(n).cps();
        }
    }

    #[cps_runtime::cps((), multi)]
    fn okay(all: &mut [u32]) {
        let n = all.first_mut().ok().unwrap();
        crate::bump(n).cps();
    }
}

fn main() {}
