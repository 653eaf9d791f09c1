//! A model checker for threads with mutexes. It uses an effect that keeps each thread as a `Cont`, and callbacks.

use cps_runtime::{Cont, MultiShiftingFnOnce, Tag, cps, prompt, reset, shift, shifting};
use std::collections::BTreeSet;

/// Each of two numbers has a mutex.
#[derive(Clone, Copy)]
enum Request {
    Load(usize),
    Store(usize, u32),
    Lock(usize),
    Unlock(usize),
}

#[cps(effect, multi)]
trait Memory {
    fn request(&mut self, request: Request) -> u32;
}

/// Shows that its mutex is held.
#[derive(Clone, Copy)]
struct Guard(usize);

#[cps(multi)]
impl Guard {
    fn increment(self, memory: &mut impl Memory) {
        increment(self.0, memory).cps();
    }
}

#[cps(callbacks, multi)]
fn with_lock<M: Memory>(mutex: usize, memory: &mut M, body: impl FnOnce(Guard, &mut M) + Clone) {
    memory.request(Request::Lock(mutex)).cps();
    body(Guard(mutex), memory);
    memory.request(Request::Unlock(mutex)).cps();
}

#[cps(multi)]
fn increment(at: usize, memory: &mut impl Memory) {
    let old = memory.request(Request::Load(at)).cps();
    memory.request(Request::Store(at, old + 1)).cps();
}

#[cps(multi)]
fn increment_both([first, second]: [usize; 2], memory: &mut impl Memory) {
    with_lock(first, memory, |outer, memory: &mut _| {
        with_lock(second, memory, |inner, memory: &mut _| {
            outer.increment(memory).cps();
            inner.increment(memory).cps();
        })
        .cps();
    })
    .cps();
}

#[derive(Clone)]
enum Thread<'a> {
    At(Request, Cont<'a, u32, Self>),
    Done,
}

#[derive(Clone)]
struct Paused<'a>(Tag<'a, Thread<'a>>);

#[cps(effect, multi)]
impl<'a> Memory for Paused<'a> {
    fn request(&mut self, request: Request) -> u32 {
        shift!(self.0, |k: Cont<'a, u32, Thread<'a>>| Thread::At(request, k))
    }
}

fn spawn<'a>(body: impl MultiShiftingFnOnce<'a, (Paused<'a>,), Thread<'a>, Output = ()> + 'a) -> Thread<'a> {
    reset!(prompt!(move |tag| {
        body.call_once((Paused(tag.unscoped()),)).cps();
        Thread::Done
    }))
}

/// The last values under every order of the threads' requests. `None` is a deadlock.
fn outcomes(threads: &[Thread<'_>], values: [u32; 2], held: [bool; 2]) -> BTreeSet<Option<[u32; 2]>> {
    let mut found = BTreeSet::new();
    for (turn, thread) in threads.iter().enumerate() {
        let Thread::At(request, k) = thread else { continue };
        let (mut next, mut values, mut held, mut reply) = (threads.to_vec(), values, held, 0);
        match *request {
            Request::Load(at) => reply = values[at],
            Request::Store(at, value) => values[at] = value,
            Request::Lock(at) if held[at] => continue,
            Request::Lock(at) => held[at] = true,
            Request::Unlock(at) => held[at] = false,
        }
        next[turn] = k.resume(reply);
        found.extend(outcomes(&next, values, held));
    }
    if found.is_empty() {
        found.insert(threads.iter().all(|thread| matches!(thread, Thread::Done)).then_some(values));
    }
    found
}

fn check(threads: [Thread<'_>; 2]) -> Vec<Option<[u32; 2]>> {
    outcomes(&threads, [0; 2], [false; 2]).into_iter().collect()
}

#[test]
fn an_update_without_a_lock_can_be_lost() {
    let thread = || spawn(shifting!(multi, |mut memory: Paused<'_>| increment(0, &mut memory).cps()));
    assert_eq!(check([thread(), thread()]), [Some([1, 0]), Some([2, 0])]);
}

#[test]
fn locks_deadlock_only_if_their_orders_differ() {
    let thread =
        |order| spawn(shifting!(multi, move |mut memory: Paused<'_>| increment_both(order, &mut memory).cps()));
    assert_eq!(check([thread([0, 1]), thread([0, 1])]), [Some([2, 2])]);
    assert_eq!(check([thread([0, 1]), thread([1, 0])]), [None, Some([2, 2])]);
}
