//! How the branches of one choice run, and how a branch tells the search why it has stopped.
//!
//! Most branches soon fail. So in a depth-first search a choice runs its branches at once, as a recursive function would,
//! and lies on the native stack meanwhile. It moves to a box only if the search has to stop while the choice is open: for
//! a solution, or because the *fuel* has run out. That bounds the native stack, and the time between two stops.

use super::choices::Choices;
use super::state::State;
use cps_runtime::Cont;
use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

/// Why a branch of a search has stopped. Only signatures name it.
pub struct Step<'a>(pub(super) Option<Box<dyn Stop<'a> + 'a>>);

crate::opaque!(Step<'_>);

impl<'a> Step<'a> {
    /// There is nothing to tell the search.
    pub(super) const FAILED: Self = Self(None);

    #[inline]
    pub(super) fn of(stop: impl Stop<'a> + 'a) -> Self {
        Self(Some(Box::new(stop)))
    }
}

pub trait Stop<'a> {
    /// Tells the search, and gives what it has to hear next.
    fn report(self: Box<Self>, choices: &mut Choices<'a>) -> Step<'a>;
}

/// The branch is over, and has left a solution.
pub struct Solved;

impl<'a> Stop<'a> for Solved {
    fn report(self: Box<Self>, _: &mut Choices<'a>) -> Step<'a> {
        Step::FAILED
    }
}

/// The branch needs the search's `State`, and goes on at once with that.
impl<'a> Stop<'a> for Cont<'a, Rc<State<'a>>, Step<'a>> {
    fn report(self: Box<Self>, choices: &mut Choices<'a>) -> Step<'a> {
        with_fuel(0, || self.resume(choices.state()))
    }
}

/// A panic waits until the choices around it are in their boxes, so a caller who catches it loses only one branch.
struct Panicked(Box<dyn Any + Send>);

impl<'a> Stop<'a> for Panicked {
    fn report(self: Box<Self>, _: &mut Choices<'a>) -> Step<'a> {
        resume_unwind(self.0)
    }
}

/// The most fuel that a search gives at a time.
pub const MOST_FUEL: usize = 128;

// Used through `with`, as `FUEL.set` is not always inlined.
thread_local!(static FUEL: Cell<usize> = const { Cell::new(0) });

/// Lets choices start this many more branches by themselves during `run`.
#[inline]
pub fn with_fuel<R>(fuel: usize, run: impl FnOnce() -> R) -> R {
    /// The search may run inside a branch of another.
    struct Outer(usize);

    impl Drop for Outer {
        #[inline]
        fn drop(&mut self) {
            FUEL.with(|fuel| fuel.set(self.0));
        }
    }

    let _outer = Outer(FUEL.with(|outer| outer.replace(fuel)));
    run()
}

#[inline]
fn take_fuel() -> bool {
    FUEL.with(|fuel| fuel.get().checked_sub(1).inspect(|&left| fuel.set(left)).is_some())
}

/// How far a choice has got through its items.
#[derive(Clone, Copy)]
pub struct Progress {
    /// How many there were at the start, if their iterator knew.
    pub count: Option<usize>,
    pub taken: usize,
    pub most_left: Option<usize>,
}

/// The number of items, if an iterator's `size_hint` tells it.
#[inline]
pub fn exact((least, most): (usize, Option<usize>)) -> Option<usize> {
    most.filter(|&most| most == least)
}

/// A choice, whatever the type of its items.
pub trait Branches<'a> {
    /// Runs the next branch, and goes on while branches fail and there is fuel. Also says whether any may be left.
    fn run(&mut self) -> (Step<'a>, bool);

    /// Passes over this many items. Returns whether there were so many.
    fn skip(&mut self, count: usize) -> bool;

    fn progress(&self) -> Progress;
}

struct Items<'a, I: Iterator> {
    items: I,
    rest: Cont<'a, I::Item, Step<'a>>,
    count: Option<usize>,
    taken: usize,
    /// What `run` gave on the native stack, until the search has heard it.
    latest: (Step<'a>, bool),
}

impl<'a, I: Iterator> Branches<'a> for Items<'a, I> {
    #[inline(always)]
    fn run(&mut self) -> (Step<'a>, bool) {
        for item in &mut self.items {
            self.taken += 1;
            let step = self.rest.resume(item);
            if step.0.is_some() || !take_fuel() {
                return (step, self.items.size_hint().1 != Some(0));
            }
        }
        (Step::FAILED, false)
    }

    fn skip(&mut self, count: usize) -> bool {
        self.taken += count;
        count.checked_sub(1).is_none_or(|last| self.items.nth(last).is_some())
    }

    fn progress(&self) -> Progress {
        Progress { count: self.count, taken: self.taken, most_left: self.items.size_hint().1 }
    }
}

impl<'a, I: Iterator + 'a> Stop<'a> for Items<'a, I> {
    fn report(mut self: Box<Self>, choices: &mut Choices<'a>) -> Step<'a> {
        let (inner, is_open) = std::mem::replace(&mut self.latest, (Step::FAILED, true));
        choices.add(self, is_open);
        inner
    }
}

/// The handler of a choice, where `rest` is the code after it.
#[inline(always)]
pub fn choose<'a, I: Iterator + 'a>(items: I, rest: Cont<'a, I::Item, Step<'a>>) -> Step<'a> {
    let mut items = Items { count: exact(items.size_hint()), items, rest, taken: 0, latest: (Step::FAILED, true) };
    if take_fuel() {
        match catch_unwind(AssertUnwindSafe(|| items.run())) {
            Ok((Step(None), false)) => return Step::FAILED,
            Ok(latest) => items.latest = latest,
            Err(panic) => items.latest.0 = Step::of(Panicked(panic)),
        }
    }
    Step::of(items)
}
