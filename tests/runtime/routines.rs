//! Coroutines that keep their driver: panics at every point, and frames that pass from one to another.

use crate::{Noisy, events, log, panics, quiet_panic};
use cps_runtime::coroutine::{Coroutine, LendingGenerator, LendingStep, LendingYielder, Resumed, Step, Yielder};
use cps_runtime::coroutine::{MultiCoroutine, MultiYielder};
use cps_runtime::{OnceCont, abort, cps, escape, jump, reset, shift, shifting, wind};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

thread_local! {
    static ALIVE: Cell<i32> = const { Cell::new(0) };
    static TICKS_TO_PANIC: Cell<i32> = const { Cell::new(0) };
}

fn tick() {
    if !std::thread::panicking() && TICKS_TO_PANIC.replace(TICKS_TO_PANIC.get() - 1) == 1 {
        quiet_panic();
    }
}

/// Making, cloning, changing or dropping it may panic. Its alignment keeps it out of the mailbox.
#[repr(align(64))]
struct Fragile(Box<u32>);

impl Fragile {
    fn new() -> Self {
        tick();
        ALIVE.set(ALIVE.get() + 1);
        Self(Box::new(7))
    }

    fn check(&self) {
        assert_eq!(*self.0, 7);
    }

    fn change(&mut self) {
        tick();
        *self.0 = 7;
    }
}

impl Clone for Fragile {
    fn clone(&self) -> Self {
        self.check();
        Self::new()
    }
}

impl Drop for Fragile {
    fn drop(&mut self) {
        self.check();
        *self.0 = 0;
        ALIVE.set(ALIVE.get() - 1);
        tick();
    }
}

/// Runs `step`, and goes on if `tick` panics in it.
fn attempt<T>(step: impl FnOnce() -> T) {
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(step())));
    assert!(panic.err().is_none_or(|panic| panic.is::<()>()));
}

/// Runs `program` once for each tick, with a panic there, and checks that each value is dropped once.
fn panic_at_every_tick(program: impl Fn()) {
    for ticks in 1.. {
        TICKS_TO_PANIC.set(ticks);
        attempt(&program);
        assert_eq!(ALIVE.get(), 0, "after a panic at tick {ticks}");
        if TICKS_TO_PANIC.get() > 0 {
            return assert!(ticks > 10);
        }
    }
}

#[cps(multi)]
fn change_twice(value: &mut Fragile, out: MultiYielder<'_, Fragile, Fragile>) {
    value.change();
    out.give(Fragile::new()).cps();
    value.change();
}

#[cps(multi)]
fn give_from_each_kind_of_frame(out: MultiYielder<'_, Fragile, Fragile>) {
    let (mut changed, read) = (Fragile::new(), Fragile::new());
    for _ in 0..2 {
        out.give(Fragile::new()).cps();
        read.check();
    }
    change_twice(&mut changed, out).cps();
    wind!(tick(), drop(out.give(Fragile::new()).cps()), tick());
    escape!(|exit| abort!(exit, out.give(Fragile::new()).cps()));
}

#[test]
fn forks_survive_a_panic_at_any_point() {
    for first_order in 0..3 {
        panic_at_every_tick(|| {
            let mut original =
                MultiCoroutine::new(shifting!(multi, |out: MultiYielder<'_, Fragile, Fragile>, _first: Fragile| {
                    give_from_each_kind_of_frame(out).cps()
                }));
            for order in first_order..first_order + 7 {
                let mut fork = original.clone();
                if order % 3 == 0 {
                    attempt(|| fork.resume(Fragile::new()));
                    attempt(|| original.resume(Fragile::new()));
                } else if order % 3 == 1 {
                    attempt(|| original.resume(Fragile::new()));
                    attempt(|| fork.resume(Fragile::new()));
                } else {
                    attempt(|| reset!(drop(original.resume_here(Fragile::new()).cps())));
                }
            }
        });
    }
}

#[cps]
fn lend_locals(out: LendingYielder<'_, &mut Fragile>) {
    let mut local = Fragile::new();
    out.give(&mut local).cps();
    wind!(tick(), out.give(&mut Fragile::new()).cps(), tick());
    local.check();
}

#[test]
fn items_from_an_inner_generators_frames_survive_a_panic_at_any_point() {
    panic_at_every_tick(|| {
        let mut items = LendingGenerator::new(shifting!(|outer: LendingYielder<'_, &mut Fragile>| {
            let mut inner = LendingGenerator::new(shifting!(move |inner: LendingYielder<'_, &mut Fragile>| {
                lend_locals(outer).cps();
                lend_locals(inner).cps();
            }));
            while let Some(item) = inner.next_here().cps() {
                outer.give(item).cps();
            }
        }));
        for _ in 0..5 {
            attempt(|| items.next().map(Fragile::change));
        }
    });
}

#[test]
fn generators_that_swap_their_steps_swap_their_frames_with_their_items() {
    type Words = LendingGenerator<'static, &'static str>;
    type Stopped = LendingStep<'static, &'static str>;

    /// Its first step goes to the back of `queue`. It runs `other` to its end, and answers with the front.
    fn words(name: &'static str, queue: Rc<RefCell<Vec<Stopped>>>, other: Option<Words>) -> Words {
        LendingGenerator::new(shifting!(move |out: LendingYielder<'static, &'static str>| {
            let (word, _local) = (name.repeat(2), Noisy(name));
            shift!(move |k: OnceCont<'static, (), Stopped>| {
                let step = k(());
                queue.borrow_mut().push(step);
                if let Some(mut other) = other {
                    assert_eq!(other.next(), Some("aa"));
                    assert_eq!(other.next(), Some("a"));
                }
                queue.borrow_mut().remove(0)
            });
            out.give(&word).cps();
            out.give(&word[1..]).cps();
        }))
    }

    let queue = Rc::default();
    let mut first = words("a", Rc::clone(&queue), Some(words("b", queue, None)));
    assert_eq!((first.next(), events()), (Some("bb"), "a".into()));
    assert_eq!(first.next(), Some("b"));
    assert_eq!((first.next(), events()), (None, "b".into()));
}

#[test]
fn a_coroutine_that_jumps_to_anothers_frames_gives_their_items() {
    type Rest = OnceCont<'static, (), Step<'static, u32>>;

    let kept = Rc::new(Cell::new(None::<Rest>));
    let slot = kept.clone();
    let mut donor = Coroutine::new(shifting!(move |out: Yielder<'static, u32>, (): ()| {
        shift!(move |k: Rest| {
            slot.set(Some(k));
            quiet_panic()
        });
        out.give(2).cps();
        log("end");
    }));
    assert!(panics(|| donor.resume(())));
    drop(donor);

    let mut host = Coroutine::new(shifting!(move |out: Yielder<'static, u32>, (): ()| {
        let _local = Noisy("host");
        out.give(1).cps();
        jump!(kept.take().unwrap(), ());
    }));
    let steps = [(); 3].map(|()| host.resume(()).unwrap());
    assert_eq!(steps, [Resumed::Yielded(1), Resumed::Yielded(2), Resumed::Returned(())]);
    assert_eq!(events(), "host end");
}
