//! Bodies that run again from the start for each branch, and so are never cloned.
//!
//! To the search, such a body is an ordinary one. That keeps a list of indices, and in a loop it runs the user's body as
//! far as the list goes, and chooses the next index. So all the orders, and the parts, need know nothing of this.

use super::branches::exact;
use super::chain::Chain;
use super::{Chooser, Step, Var};
use crate::replay::{Error, Fault, Point};
use cps_runtime::{Exit, MultiShiftingFnOnce, ShiftingFn, ShiftingFnOnce, abort, cps, escape, reset};
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::rc::Rc;

/// Makes a body for a [`Search`](super::Search) from one that runs again from its start for each branch.
///
/// Its locals need not be `Clone`, and it is written without `multi`. It must make the same choices whenever it is given
/// the same items, or fail sooner; the search panics if it sees otherwise.
///
/// ```
/// use cps_runtime::shifting;
/// use cps_std::search::{ReplayChooser, Search, replayed};
/// use std::sync::Mutex;
///
/// let words = Search::depth_first(replayed(shifting!(|s: ReplayChooser<'_>| {
///     let word = Mutex::new(String::new());
///     for _ in 0..2 {
///         word.lock().unwrap().push(s.choose(['a', 'b']).cps());
///     }
///     word.into_inner().unwrap()
/// })));
/// assert_eq!(words.collect::<Vec<_>>(), ["aa", "ab", "ba", "bb"]);
/// ```
pub fn replayed<'a, T, F: for<'r> ShiftingFn<'a, (ReplayChooser<'r>,), ReplayStep<T>, Output = T>>(
    body: F,
) -> Replayed<F, T> {
    Replayed(body, PhantomData)
}

/// What [`replayed`] makes.
pub struct Replayed<F, T>(F, PhantomData<fn() -> T>);

impl<F: Clone, T> Clone for Replayed<F, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<F: Copy, T> Copy for Replayed<F, T> {}

/// Why one run of a replayed body has stopped. Only signatures name it.
pub struct ReplayStep<T> {
    outcome: Result<T, Stop>,
    /// See [`Run::firsts`].
    firsts: (usize, usize),
}

enum Stop {
    Returned,
    Failed,
    /// The choice has fewer items than the newest index needs.
    OutOfItems,
    /// It has come to a new choice, whose items have this `size_hint`.
    Choice((usize, Option<usize>)),
}

crate::opaque!(Replayed<F, T>);
crate::opaque!(ReplayStep<T>);

/// An item that was chosen, and how many there were if that is known.
#[derive(Clone, Copy)]
struct Taken {
    index: usize,
    count: Option<usize>,
}

/// One run of the body.
struct Run {
    /// The next is last.
    ahead: RefCell<Vec<Taken>>,
    depth: usize,
    /// Since the last of the choices that were made for it, how many calls of `first` it has left and then entered.
    firsts: Cell<(usize, usize)>,
}

impl Run {
    fn along(way: &Chain<Taken>) -> Self {
        let mut ahead = Vec::with_capacity(way.newest_first().count());
        ahead.extend(way.newest_first());
        Self { depth: ahead.len(), ahead: RefCell::new(ahead), firsts: Cell::default() }
    }

    #[inline]
    fn next(&self) -> Option<Taken> {
        self.ahead.borrow_mut().pop()
    }

    #[cold]
    fn mismatch(&self, recorded: Taken, reached: Point) -> ! {
        let fault =
            Fault::Mismatch { recorded: Point::Choice(recorded.count).to_string(), reached: reached.to_string() };
        let error = Error { step: self.depth - self.ahead.borrow().len(), fault };
        panic!("a replayed body did not do the same when it ran again: {error}")
    }

    fn note_first(&self, is_entering: bool) {
        if self.ahead.borrow().is_empty() {
            self.firsts.update(|(left, entered)| match (is_entering, entered) {
                (true, _) => (left, entered + 1),
                (false, 0) => (left + 1, 0),
                (false, _) => (left, entered - 1),
            });
        }
    }
}

/// As [`Chooser`], for a body that is [`replayed`]. Its locals are made anew in each branch, so they may be anything.
#[derive(Clone, Copy)]
pub struct ReplayChooser<'r> {
    exit: Exit<Stop>,
    run: &'r Run,
}

crate::opaque!(ReplayChooser<'_>);

#[cps]
impl ReplayChooser<'_> {
    /// As [`Chooser::choose`], but the items may borrow the body's locals. Each run takes its own with `nth`.
    #[inline]
    pub fn choose<I: IntoIterator>(&self, items: I) -> I::Item {
        let mut items = items.into_iter();
        let (taken, size) = (self.run.next(), items.size_hint());
        let Some(taken) = taken else { abort!(self.exit, Stop::Choice(size)) };
        if taken.count != exact(size) {
            self.run.mismatch(taken, Point::Choice(exact(size)));
        }
        items.nth(taken.index).unwrap_or_else(|| abort!(self.exit, Stop::OutOfItems))
    }

    /// As [`Chooser::pick`].
    pub fn pick<'s, T>(&self, items: &'s [T]) -> &'s T {
        self.choose(items)
    }

    /// As [`Chooser::fail`].
    #[inline]
    pub fn fail(&self) -> ! {
        abort!(self.exit, Stop::Failed)
    }

    /// As [`Chooser::require`].
    #[inline]
    pub fn require(&self, condition: bool) {
        if !condition {
            self.fail();
        }
    }

    /// As [`Chooser::first`], for a `shifting!` without `multi`.
    #[cps('k, B)]
    pub fn first<'k, B, F: ShiftingFnOnce<'k, (), B>>(&self, body: F) -> F::Output {
        self.run.note_first(true);
        let result = F::call_once(body, ()).cps();
        self.run.note_first(false);
        result
    }

    /// As [`Chooser::var`]. Each run makes its own, so there is nothing to undo.
    pub fn var<'v, T: 'v>(&self, value: T) -> Var<'v, T> {
        // This makes it a shifting function, so that callers write `.cps()` with either handle.
        self.require(true);
        Var::new(value, Rc::default())
    }
}

/// The indices of a choice's items. If nothing says how many there are, a run has to find that out.
struct Indices {
    next: usize,
    size: (usize, Option<usize>),
    has_ended: Rc<Cell<bool>>,
}

impl Iterator for Indices {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<usize> {
        let index = self.next.checked_add(skipped)?;
        self.next = index.checked_add(1)?;
        (self.size.1.is_none_or(|most| index < most) && !self.has_ended.get()).then_some(index)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = |bound: usize| bound.saturating_sub(self.next);
        if self.has_ended.get() { (0, Some(0)) } else { (left(self.size.0), self.size.1.map(left)) }
    }
}

/// Runs the body with the choices of `run`.
#[cps('a, ReplayStep<T>)]
fn replay<'a, T, F>(body: Rc<F>, run: Run) -> ReplayStep<T>
where
    F: for<'r> ShiftingFn<'a, (ReplayChooser<'r>,), ReplayStep<T>, Output = T>,
{
    let mut result = None;
    let stop = escape!(|out| {
        result = Some(F::call(&body, (ReplayChooser { exit: out.exit(), run: &run },)).cps());
        run.next().inspect(|&unused| run.mismatch(unused, Point::Return));
        Stop::Returned
    });
    ReplayStep { outcome: result.ok_or(stop), firsts: run.firsts.get() }
}

fn run_once<'a, T: 'a, F>(body: Rc<F>, run: Run) -> ReplayStep<T>
where
    F: for<'r> ShiftingFn<'a, (ReplayChooser<'r>,), ReplayStep<T>, Output = T> + 'a,
{
    reset!(replay(body, run))
}

#[cps]
impl<'a, T: 'a, F> MultiShiftingFnOnce<'a, (Chooser<'a>,), Step<'a>> for Replayed<F, T>
where
    F: for<'r> ShiftingFn<'a, (ReplayChooser<'r>,), ReplayStep<T>, Output = T> + 'a,
{
    type Output = T;

    #[cps('a, Step<'a>, multi)]
    fn call_once(self, (s,): (Chooser<'a>,)) -> T {
        let (body, mut way, mut has_ended) = (Rc::new(self.0), Chain::default(), Rc::new(Cell::new(false)));
        loop {
            let ReplayStep { outcome, firsts: (left, entered) } = run_once(Rc::clone(&body), Run::along(&way));
            // The result need not be `Clone`, so it waits behind a `&`. Only one branch comes back for it.
            let outcome = &Cell::new(Some(outcome));
            if left + entered > 0 {
                let state = s.state().cps();
                (0..left).for_each(|_| state.leave_first());
                (0..entered).for_each(|_| state.enter_first());
            }
            let size = match outcome.take().expect("the search gives its state once") {
                Ok(result) => return result,
                Err(Stop::Choice(size)) => size,
                Err(stop) => {
                    has_ended.set(has_ended.get() || matches!(stop, Stop::OutOfItems));
                    s.fail().cps()
                }
            };
            has_ended = Rc::default();
            let index = s.choose(Indices { next: 0, size, has_ended: Rc::clone(&has_ended) }).cps();
            way.push(Taken { index, count: exact(size) });
        }
    }
}
