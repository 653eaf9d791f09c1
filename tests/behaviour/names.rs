//! Methods, types and macros that have standard names, and behave in other ways. `tests/ui/names` has those that are
//! refused.

use crate::oracle::Noisy;

/// Out of the attribute's sight.
pub struct Odd(pub Noisy);

impl Odd {
    pub fn count(&self) -> Noisy {
        Noisy("count")
    }

    pub fn into_view(&self) -> u8 {
        1
    }

    pub fn len(self) -> u8 {
        2
    }

    pub fn iter(&self) -> Self {
        Self(Noisy("iter"))
    }

    pub fn sum(&self) -> u8 {
        3
    }
}

pub fn unknown() -> Noisy {
    Noisy("unknown")
}

macro_rules! matches {
    ($value:expr, $pattern:pat) => {{
        log("own matches!");
        !std::matches!($value, $pattern)
    }};
}

macro_rules! assert {
    ($test:expr) => {
        log($test)
    };
}

macro_rules! line {
    ($text:ident) => {
        drop($text)
    };
}

one_shot! { macros:
    fn run() {
        let (kept, dropped) = (Noisy("kept"), Noisy("by line!"));
        log((matches!(pause(1), 1), matches!(1, 2)));
        assert!(kept.0.is_empty());
        pause(());
        line!(dropped);
    }
}

one_shot! { closures_own_what_they_would:
    use crate::names::Odd;

    fn run() {
        for option in [Some(1), None] {
            let (borrowed, consumed, pair) = (Odd(Noisy("borrowed")), Odd(Noisy("consumed")), (Noisy("0"), Noisy("1")));
            log(option.map(|n| pause(n) + borrowed.into_view()));
            log(option.map(|n| pause(n) + consumed.len()));
            log(option.map(|n| { drop(pair.1); pause(n) }));
            log("after the closures");
        }
    }
}

one_shot! { a_closure_in_a_chain_has_its_own_copy:
    #[derive(Debug)]
    struct Count { n: u8 }

    fn run() {
        let (mut n, step, kept) = (0, 2, String::new());
        for count in (0..2).map(move |_| { n += step; log(format!("{n}")); pause(Count { n }) }).map(move |it| it.n + step) {
            n += 10;
            log((count, n));
        }
        log((n, kept));
    }
}

one_shot! { a_borrowed_chain_is_a_temporary:
    fn run() {
        let noisy = || Vec::from(["a", "b", "c"].map(Noisy)).into_iter();
        log(noisy().any(|it| pause(it.0 == "a")));
        let owned = Noisy("owned by a step");
        log(noisy().map(move |it| { log(&owned); pause(it.0) }).next());
        let (mut rows, mut turn) = (vec![Vec::new(); 2], 0);
        rows[{ turn += 1; turn }].extend((0..3).map(|n| pause(n)));
        log(rows);
    }
}

one_shot! { arguments_are_dropped_in_order:
    use crate::names::{Odd, unknown};

    struct Unit;

    impl Drop for Unit {
        fn drop(&mut self) { log("drop unit") }
    }

    fn take<T>(first: T, _: &Noisy, n: u8) -> bool { drop(first); pause(n) > 0 }

    fn run() {
        let (first, odd, moved, mut n) = (unknown(), Odd(Noisy("odd")), unknown(), 1);
        let _younger = Noisy("younger");
        if take(first, &Noisy("temporary"), pause(1)) {}
        if take(Unit, &Noisy("temporary"), pause(1)) {}
        if take(odd.count(), &Noisy("temporary"), pause(1)) {}
        if take(unknown(), &odd.0, pause(odd.iter().sum())) {}
        if take(move || drop((moved, n)), &Noisy("temporary"), { n += 1; pause(n) }) {}
    }
}

one_shot! { a_guard_from_a_familiar_name:
    fn guarded(odd: &crate::names::Odd) {
        let _guard = odd.count();
        pause(());
    }

    fn run() {
        guarded(&crate::names::Odd(Noisy("odd")));
    }
}

#[test]
fn a_handler_keeps_its_guard_while_it_resumes() {
    use std::cell::RefCell;

    struct Lock<'a>(&'a RefCell<()>);

    impl<'a> Lock<'a> {
        fn len(&self) -> std::cell::RefMut<'a, ()> {
            self.0.borrow_mut()
        }
    }

    let cell = RefCell::new(());
    let lock = Lock(&cell);
    let is_locked = cps_runtime::reset!({
        cps_runtime::shift!(|k| {
            let _guard = lock.len();
            k(())
        });
        cell.try_borrow().is_err()
    });
    assert_eq!(is_locked, true);
}

#[cps_runtime::cps]
#[test]
fn a_macro_may_change_an_outer_variable() {
    let mut n = 0;
    macro_rules! count {
        () => {
            n += 1
        };
    }
    let seen = cps_runtime::reset!({
        let kept = String::new();
        count!();
        cps_runtime::shift!(|k: cps_runtime::OnceCont<(), usize>| -> usize { k(()) + 0 });
        n + kept.len()
    });
    assert_eq!((seen, n), (1, 1));
}

#[test]
fn a_raw_name_is_lent_to_an_operator() {
    let total = cps_runtime::reset!({
        let mut r#type = vec![7];
        let pushed = cps_runtime::catch_panic!({
            r#type.push(cps_runtime::shift!(|k: cps_runtime::Cont<usize, usize>| k(10) + k(200)));
            r#type.len()
        });
        pushed.unwrap() + r#type.iter().sum::<usize>()
    });
    assert_eq!(total, (2 + 17) + (2 + 207));
}
