//! Parts behind a user's `IndexMut`, which a proxy takes out of their owner and has to put back.

use crate::{panics, quiet_panic};
use cps_runtime::{Cont, OnceCont, SendCont, Tag, abort, catch_panic, cps, escape, prompt, reset, shift};
use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut, Index, IndexMut};
use std::rc::Rc;

#[derive(Clone)]
struct Rows(Vec<String>);

impl Index<usize> for Rows {
    type Output = [String];

    fn index(&self, row: usize) -> &[String] {
        &self.0[row..=row]
    }
}

impl IndexMut<usize> for Rows {
    fn index_mut(&mut self, row: usize) -> &mut [String] {
        &mut self.0[row..=row]
    }
}

#[test]
fn the_owner_sees_the_changes_on_every_way_out() {
    #[cps]
    mod program {
        use super::*;

        fn digit() -> char {
            shift!(|k: Cont<char, Vec<String>>| [k('0'), k('1'), k('2')].concat())
        }

        fn fill(row: &mut [String], out: Tag<'_, ()>) {
            let digit = digit();
            row[0].push(digit);
            match digit {
                '0' => {}
                '1' => abort!(out, ()),
                _ => quiet_panic(),
            }
        }

        pub fn run() -> Vec<String> {
            reset!({
                let mut rows = Rows(vec!["a".into(), "b".into()]);
                let is_whole = catch_panic!(escape!(|out| fill(&mut rows[1], out))).is_ok();
                vec![format!("{} {is_whole}", rows.0.concat())]
            })
        }
    }

    assert_eq!(program::run(), ["ab0 true", "ab1 true", "ab2 false"]);
}

#[test]
fn branches_on_other_threads_put_back_their_own() {
    #[cps]
    mod program {
        use super::*;

        fn both(k: SendCont<'_, char, String>) -> String {
            std::thread::scope(|scope| {
                let other = scope.spawn(|| k.resume('x'));
                k.resume('y') + &other.join().unwrap()
            })
        }

        fn fill(row: &mut [String]) {
            let old = row[0].len();
            row[0].push(shift!(both));
            row[0].insert(old, shift!(both));
        }

        pub fn run() -> String {
            reset!({
                let mut rows = Rows(vec!["(".into(), ")".into()]);
                fill(&mut rows[0]);
                rows.0.concat()
            })
        }
    }

    assert_eq!(program::run(), "(yy)(xy)(yx)(xx)");
}

#[test]
fn an_rc_in_a_clone_of_the_owner_cannot_free_a_borrowed_part() {
    #[derive(Clone)]
    struct Shared(Rc<RefCell<Vec<u64>>>);

    impl Index<usize> for Shared {
        type Output = u64;

        fn index(&self, _: usize) -> &u64 {
            unreachable!("a `&` cannot open the cell")
        }
    }

    impl IndexMut<usize> for Shared {
        fn index_mut(&mut self, at: usize) -> &mut u64 {
            &mut Rc::make_mut(&mut self.0).get_mut()[at]
        }
    }

    #[cps]
    fn read(part: &mut u64) -> u64 {
        let kept: &u64 = part;
        shift!(|k: Cont<(), u64>| k(()) + k(()));
        *kept
    }

    let sum = reset!({
        let mut owner = Shared(Rc::new(RefCell::new(vec![21])));
        let value = read(&mut owner[0]).cps();
        owner.0.borrow_mut().fill(0);
        *owner.0.borrow_mut() = Vec::new();
        value
    });
    assert_eq!(sum, 42);
}

#[test]
fn changes_that_cannot_be_put_back_are_a_panic() {
    #[cps]
    mod program {
        use super::*;

        fn fill(row: &mut [String], fork: Tag<'_, ()>, stop: Tag<'_, ()>) {
            shift!(fork, |k: Cont<(), ()>| {
                k(());
                k(());
            });
            row[0].push('!');
            shift!(stop, |k: OnceCont<(), ()>| drop(k));
        }

        pub fn run() {
            reset!(prompt!(|fork| {
                let mut rows = Rows(vec![String::new()]);
                prompt!(|stop| fill(&mut rows[0], fork, stop));
                assert_eq!(rows.0, ["!"]);
            }));
        }
    }

    let panic = std::panic::catch_unwind(program::run).expect_err("it panics");
    assert!(panic.downcast_ref::<&str>().is_some_and(|message| message.contains("were lost")));
}

#[test]
fn a_clone_of_the_part_that_panics_is_not_tried_again() {
    struct Once(Rc<Cell<bool>>);

    impl Clone for Once {
        fn clone(&self) -> Self {
            if self.0.replace(true) { quiet_panic() } else { Self(Rc::clone(&self.0)) }
        }
    }

    #[derive(Clone)]
    struct Pointer(Once);

    impl Deref for Pointer {
        type Target = Once;

        fn deref(&self) -> &Once {
            &self.0
        }
    }

    impl DerefMut for Pointer {
        fn deref_mut(&mut self) -> &mut Once {
            &mut self.0
        }
    }

    #[cps]
    fn replace(part: &mut Once) {
        shift!(|k: Cont<(), ()>| (0..2).for_each(|_| k(())));
        *part = Once(Rc::default());
    }

    assert!(panics(|| reset!({
        let mut owner = Pointer(Once(Rc::default()));
        replace(&mut owner).cps();
    })));
}

#[test]
fn an_owner_that_has_lost_changes_is_not_used_again() {
    struct Brittle(Rc<Cell<bool>>);

    impl Clone for Brittle {
        fn clone(&self) -> Self {
            if self.0.take() { quiet_panic() } else { Self(Rc::clone(&self.0)) }
        }
    }

    #[derive(Clone)]
    struct Pointer(Brittle);

    impl Deref for Pointer {
        type Target = Brittle;

        fn deref(&self) -> &Brittle {
            &self.0
        }
    }

    impl DerefMut for Pointer {
        fn deref_mut(&mut self) -> &mut Brittle {
            &mut self.0
        }
    }

    #[cps]
    mod program {
        use super::*;

        pub fn twice(mut call: impl FnMut()) {
            let _ = cps_runtime::catch_panic!(call());
            call();
        }

        pub fn change<T>(part: &mut T, breaks: &Cell<bool>, touch: fn(&mut T)) {
            shift!(|k: Cont<(), ()>| {
                breaks.set(true);
                k(());
                drop(k);
            });
            touch(part);
        }

        pub fn run<P: Clone + DerefMut<Target: Clone>>(owner: P, breaks: &Cell<bool>, calls: &Cell<u32>) {
            reset!({
                let mut owner = owner;
                twice(|| {
                    let part: &mut P::Target = &mut owner;
                    calls.update(|count| count + 1);
                    change(part, breaks, |_| ());
                });
            });
        }
    }

    let (breaks, calls) = (Rc::new(Cell::new(false)), Cell::new(0));
    let run = std::panic::AssertUnwindSafe(|| program::run(Pointer(Brittle(Rc::clone(&breaks))), &breaks, &calls));
    let panic = std::panic::catch_unwind(run).expect_err("it panics");
    assert!(panic.downcast_ref::<&str>().is_some_and(|message| message.contains("were lost")));
    assert_eq!(calls.get(), 1);
}
