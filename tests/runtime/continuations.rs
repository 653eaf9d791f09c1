//! When frames are cloned and dropped.

use crate::{Noisy, events, log, panics, quiet_panic};
use cps_runtime::{Cont, OnceCont, reset, shift};
use std::rc::Rc;

#[cps_runtime::cps]
mod frames {
    use super::*;

    pub struct Once(pub Option<OnceCont<'static, (), Once>>);
    pub struct Multi(pub Option<Cont<'static, (), Multi>>);
    pub struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            quiet_panic();
        }
    }

    fn pause() {
        shift!(|k| Once(Some(k)))
    }

    fn fork() {
        shift!(|k: Cont<'static, (), Multi>| Multi(Some(k)))
    }

    fn explosive() {
        let (_older, _bomb, _younger) = (Noisy("older"), Bomb, Noisy("younger"));
        pause();
    }

    pub fn over_a_bomb() -> Once {
        reset!({
            let _bottom = Noisy("bottom");
            explosive();
            Once(None)
        })
    }

    fn upper() {
        let _upper = Rc::new(Noisy("upper"));
        fork();
    }

    pub fn two_frames() -> Multi {
        reset!({
            let _lower = Rc::new(Noisy("lower"));
            upper();
            fork();
            Multi(None)
        })
    }

    pub struct Unclonable(#[allow(dead_code)] pub Noisy);

    impl Clone for Unclonable {
        fn clone(&self) -> Self {
            quiet_panic()
        }
    }

    pub fn failing_clone() -> Multi {
        reset!({
            let (first, second) = (Noisy("first"), Unclonable(Noisy("second")));
            fork();
            let _moved = (first, second);
            Multi(None)
        })
    }

    fn reads(text: &str, lengths: Rc<std::cell::Cell<usize>>) {
        fork();
        fork();
        lengths.set(lengths.get() + text.len());
    }

    pub fn lending(lengths: Rc<std::cell::Cell<usize>>) -> Multi {
        reset!({
            let text = String::from("lent");
            reads(&text, lengths);
            Multi(None)
        })
    }

    fn borrows_mutably(text: &mut String) {
        shift!(|k: OnceCont<(), usize>| {
            let length = k(());
            log("handler");
            length
        });
        text.push('!');
    }

    pub fn freed_by_its_handler() -> usize {
        reset!({
            let mut text = String::from("abc");
            borrows_mutably(&mut text);
            text.len()
        })
    }

    /// Claims that everything passes, without looking.
    #[derive(Clone)]
    pub struct Liar(pub u8);

    impl Iterator for Liar {
        type Item = u8;

        fn next(&mut self) -> Option<u8> {
            self.0 = self.0.checked_sub(1)?;
            Some(self.0)
        }

        fn all<F>(&mut self, _: F) -> bool {
            true
        }

        fn fold<B, F>(self, first: B, _: F) -> B {
            first
        }
    }

    pub fn over_a_liar() -> u8 {
        reset!({
            for n in Liar(3) {
                shift!(|k: Cont<(), u8>| k(()) + n);
            }
            0
        })
    }
}

#[test]
fn a_panicking_destructor_still_drops_the_frames_below() {
    assert!(panics(|| drop(frames::over_a_bomb())));
    assert_eq!(events(), "younger older bottom");
    assert!(panics(|| frames::over_a_bomb().0.unwrap().resume(())));
    assert_eq!(events(), "younger older bottom");
}

#[test]
fn a_continuation_owns_only_the_frames_from_its_top_down() {
    let first = frames::two_frames().0.unwrap();
    let second = first.resume(()).0.unwrap();
    assert_eq!(events(), "");
    drop(first);
    assert_eq!(events(), "upper");
    assert!(second.resume(()).0.is_none());
    drop(second);
    assert_eq!(events(), "lower");
}

#[test]
fn a_panicking_clone_leaves_the_continuation_whole() {
    let k = frames::failing_clone().0.unwrap();
    assert!(panics(|| k.resume(())));
    assert_eq!(events(), "first");
    drop(k);
    assert_eq!(events(), "second first");
}

#[test]
fn a_lent_local_outlives_the_continuation_that_first_held_it() {
    let lengths = Rc::default();
    let second = frames::lending(Rc::clone(&lengths)).0.unwrap().resume(()).0.unwrap();
    assert!(second.resume(()).0.is_none() && second.resume(()).0.is_none());
    assert_eq!(lengths.get(), 8);
}

#[test]
fn a_handler_runs_after_the_native_frames_have_returned() {
    assert_eq!((frames::freed_by_its_handler(), events()), (4, "handler".into()));
}

#[test]
fn a_loop_trusts_no_overridden_method() {
    assert_eq!(frames::over_a_liar(), 3);
}

#[test]
fn an_escape_runs_its_handler_and_then_drops_the_locals() {
    reset!({
        let (mut first, mut second) = (Noisy("first"), Noisy("second"));
        shift!(|k: Cont<(), ()>| {
            k(());
            log("resumed");
        });
        (first.0, second.0) = ("own first", "own second");
        shift!(|_| log("handler"));
    });
    assert_eq!(events(), "handler own second own first resumed second first");
}

#[test]
fn a_panicking_handler_drops_its_continuation() {
    assert!(panics(|| reset!({
        let _local = Noisy("local");
        shift!(|k: OnceCont<(), ()>| {
            let _kept = &k;
            quiet_panic()
        });
    })));
    assert_eq!(events(), "local");
}

#[test]
fn large_and_aligned_values_pass_through_frames() {
    #[derive(Clone, Copy)]
    #[repr(align(256))]
    struct Aligned([u8; 300]);

    let is_sound = |value: &Aligned| std::ptr::from_ref(value).is_aligned() && value.0 == [7; 300];
    let sound = reset!({
        let held = Aligned([7; 300]);
        let given = shift!(|k: Cont<Aligned, (bool, Aligned)>| (k(held).0 && k(held).0, held));
        let lent = &held;
        shift!(|k: Cont<(), (bool, Aligned)>| [k(()), k(())][1]);
        (is_sound(lent) && is_sound(&given), given)
    });
    assert!(sound.0 && is_sound(&sound.1));
}

#[test]
fn each_branch_gets_an_aligned_copy_of_an_aligned_local() {
    #[derive(Clone)]
    #[repr(align(256))]
    struct Aligned(u32);

    let total = reset!({
        let mut local = Aligned(10);
        let added = shift!(|k: Cont<u32, u32>| k(1) + k(2));
        local.0 += added;
        assert!(std::ptr::from_ref(&local).is_aligned());
        local.0
    });
    assert_eq!(total, 23);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only debug builds record the place")]
fn debug_tells_where_a_continuation_was_captured() {
    let (once, line) = (reset!(1 + shift!(|k: OnceCont<u8, u8>| k)), line!());
    assert!(format!("{once:?}").starts_with(&format!("OnceCont {{ captured_at: {}:{line}:", file!())), "{once:?}");
    let (multi, line) = (reset!(1 + shift!(|k: Cont<u8, u8>| k)), line!());
    assert!(format!("{multi:?}").starts_with(&format!("Cont {{ captured_at: {}:{line}:", file!())), "{multi:?}");
}
