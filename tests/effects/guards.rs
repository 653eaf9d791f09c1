//! A model checker whose mutex is unlocked by a guard's `Drop`. Each thread is a generator, and each order is replayed.

use cps_runtime::{cps, shifting};
use cps_std::generator::{Generator, Yielder};
use cps_std::search::{ReplayChooser, Search, replayed};
use std::cell::{RefCell, RefMut};
use std::collections::BTreeSet;

/// Its `RefMut` is the guard.
#[derive(Default)]
struct Mutex(RefCell<u32>);

#[cps]
impl Mutex {
    /// Tells the scheduler which mutex the thread waits for. It is resumed only when that is free.
    fn lock<'m>(&'m self, thread: Yielder<'_, &'m Self>) -> RefMut<'m, u32> {
        thread.give(self).cps();
        self.0.borrow_mut()
    }
}

#[derive(Clone, Copy)]
enum Program {
    UnlocksInBetween,
    LocksBoth([usize; 2]),
}

#[expect(clippy::await_holding_refcell_ref, reason = "the scheduler resumes no thread that would borrow it")]
fn spawn(program: Program, mutexes: &[Mutex; 2]) -> Generator<'_, &Mutex> {
    Generator::new(shifting!(move |thread: Yielder<'_, &Mutex>| match program {
        Program::UnlocksInBetween => {
            let old = *mutexes[0].lock(thread).cps();
            *mutexes[0].lock(thread).cps() = old + 1;
        }
        Program::LocksBoth([first, second]) => {
            let mut outer = mutexes[first].lock(thread).cps();
            *mutexes[second].lock(thread).cps() += 1;
            *outer += 1;
        }
    }))
}

/// The first mutex's last value under every order of the threads. `None` is a deadlock.
fn outcomes(programs: [Program; 2]) -> Vec<Option<u32>> {
    let search = Search::depth_first(replayed(shifting!(|order: ReplayChooser<'_>| {
        let mutexes = [Mutex::default(), Mutex::default()];
        let mut threads = Vec::from(programs.map(|program| spawn(program, &mutexes).peekable()));
        loop {
            threads.retain_mut(|thread| thread.peek().is_some());
            let is_free = |mutex: &&Mutex| mutex.0.try_borrow().is_ok();
            let ready: Vec<usize> = (0..threads.len()).filter(|&at| threads[at].peek().is_some_and(is_free)).collect();
            if ready.is_empty() {
                break threads.is_empty().then(|| mutexes[0].0.take());
            }
            let turn = order.choose(ready).cps();
            threads[turn].next();
        }
    })));
    search.collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
fn an_update_is_lost_if_the_guard_is_dropped_in_between() {
    assert_eq!(outcomes([Program::UnlocksInBetween; 2]), [Some(1), Some(2)]);
}

#[test]
fn guards_deadlock_only_if_their_orders_differ() {
    assert_eq!(outcomes([Program::LocksBoth([0, 1]); 2]), [Some(2)]);
    assert_eq!(outcomes([Program::LocksBoth([0, 1]), Program::LocksBoth([1, 0])]), [None, Some(2)]);
}
