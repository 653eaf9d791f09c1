//! What a branch of a multi-shot continuation owns, across attributes, operators and threads.

use crate::{Noisy, events};
use cps_runtime::{Cont, SendCont, catch_panic, cps, escape, prompt, reset, shift, wind};
use std::cell::Cell;
use std::rc::Rc;

#[cps]
fn bit() -> u32 {
    shift!(|k: Cont<u32, Vec<Vec<u32>>>| [k(0), k(1)].concat())
}

#[cps(Vec<Vec<u32>>, multi)]
fn push_bit(bits: &mut Vec<u32>) {
    let bit = bit().cps();
    bits.push(bit);
}

#[test]
fn a_mutable_borrow_passes_through_marked_calls_and_operators() {
    let all = reset!({
        let mut bits = Vec::new();
        escape!(|_out| push_bit(&mut bits).cps());
        wind!((), push_bit(&mut bits).cps(), ());
        assert!(catch_panic!(bits.push(7)).is_ok());
        vec![bits]
    });
    assert_eq!(all, [[0, 0, 7], [0, 1, 7], [1, 0, 7], [1, 1, 7]]);
}

#[test]
fn a_prompt_can_change_the_locals_around_it() {
    let all = reset!(prompt!(|outer| {
        let mut seen = vec![9];
        prompt!(|_inner| seen.push(shift!(outer, |k: Cont<u32, Vec<Vec<u32>>>| [k(1), k(2)].concat())));
        vec![seen]
    }));
    assert_eq!(all, [[9, 1], [9, 2]]);
}

#[test]
fn a_local_that_is_only_dropped_goes_with_the_last_continuation() {
    struct Guard(#[expect(dead_code)] Noisy);

    let sum = reset!({
        let _guard = Guard(Noisy("guard"));
        shift!(|k: Cont<u32, u32>| k(1) + k(2))
    });
    assert_eq!((sum, &*events()), (3, "guard"));
}

struct Counted(Rc<Cell<u32>>, u32);

impl Clone for Counted {
    fn clone(&self) -> Self {
        self.0.set(self.0.get() + 1);
        Self(Rc::clone(&self.0), self.1)
    }
}

enum Script {
    Waits(Cont<'static, (), Script>),
    Ends(u32),
}

#[cps]
mod script {
    use super::{Cont, Counted, Script, reset, shift};

    impl Counted {
        fn wait(&mut self) {
            shift!(|k: Cont<'static, (), Script>| Script::Waits(k));
            self.1 += 1;
        }
    }

    pub(super) fn start(state: Counted, waits: u32) -> Script {
        reset!({
            let mut state = state;
            for _ in 0..waits {
                state.wait();
            }
            Script::Ends(state.1)
        })
    }
}

#[test]
fn the_last_resumption_clones_only_what_is_still_shared() {
    let clones = Rc::new(Cell::new(0));
    let finish = |mut script| loop {
        match script {
            Script::Waits(k) => script = k.resume_last(()),
            Script::Ends(count) => return count,
        }
    };
    assert_eq!((finish(script::start(Counted(Rc::clone(&clones), 0), 1000)), clones.get()), (1000, 0));

    let Script::Waits(k) = script::start(Counted(Rc::clone(&clones), 0), 1000) else { panic!("it waits") };
    assert_eq!((finish(Script::Waits(k.clone())), clones.get()), (1000, 1));
    assert_eq!((finish(Script::Waits(k)), clones.get()), (1000, 1));
}

enum Shared {
    Asks(SendCont<'static, u32, Shared>),
    Gives(Vec<u32>),
}

#[cps]
mod shared {
    use super::{SendCont, Shared, reset, shift};

    fn fill(cells: &mut [u32]) {
        for cell in cells {
            *cell += shift!(|k: SendCont<'static, u32, Shared>| Shared::Asks(k));
        }
    }

    pub(super) fn start() -> Shared {
        reset!({
            let mut cells = vec![10, 20, 30];
            fill(&mut cells[1..]);
            Shared::Gives(cells)
        })
    }
}

#[test]
fn threads_that_resume_one_continuation_change_their_own_copies() {
    let Shared::Asks(first) = shared::start() else { panic!("it asks") };
    let answer = |n| {
        let Shared::Asks(second) = first.resume(n) else { panic!("it asks twice") };
        let Shared::Gives(cells) = second.resume_last(n) else { panic!("it asks only twice") };
        cells
    };
    std::thread::scope(|scope| {
        for n in 0..4 {
            scope.spawn(move || (0..100).for_each(|_| assert_eq!(answer(n), [10, 20 + n, 30 + n])));
        }
    });
}

#[derive(Clone)]
struct Digits(std::cell::RefCell<Vec<u64>>);

impl std::ops::Index<usize> for Digits {
    type Output = u64;

    fn index(&self, _: usize) -> &u64 {
        &0
    }
}

impl std::ops::IndexMut<usize> for Digits {
    fn index_mut(&mut self, at: usize) -> &mut u64 {
        &mut self.0.get_mut()[at]
    }
}

#[cps]
mod emptied {
    use super::{Cont, Digits, reset, shift};

    fn read(digit: &mut u64, is_borrowed_first: bool) -> u64 {
        if is_borrowed_first {
            let early = &*digit;
            shift!(|k: Cont<(), u64>| k(()) + k(()));
            return *early;
        }
        shift!(|k: Cont<(), u64>| k(()) + k(()));
        *digit
    }

    pub(super) fn sum(is_borrowed_first: bool) -> u64 {
        reset!({
            let mut digits = Digits(vec![7].into());
            let digit = read(&mut digits[0], is_borrowed_first);
            digits.0.take();
            digit
        })
    }
}

#[test]
fn a_branch_that_empties_a_cell_frees_nothing_that_another_was_lent() {
    assert_eq!([emptied::sum(false), emptied::sum(true)], [14, 14]);
}

#[cps]
mod nested {
    use cps_runtime::{Cont, Tag, prompt, reset, shift};

    fn twice(tag: Tag<'_, u32>) -> u32 {
        let first = shift!(|k: Cont<u32, u32>| k(1) + k(2));
        first + { shift!(tag, |k: Cont<u32, u32>| k(shift!(tag, |inner: Cont<u32, u32>| inner(10) + inner(20)))) }
    }

    pub(super) fn sum() -> u32 {
        reset!(prompt!(|tag| twice(tag)))
    }
}

#[test]
fn a_tag_can_be_both_an_argument_and_a_capture_of_its_handler() {
    assert_eq!(nested::sum(), (11 + 21) + (12 + 22));
}
