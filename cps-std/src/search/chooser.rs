//! The handle through which a search chooses and fails.

use super::state::State;
use super::{Step, Var, branches};
use cps_runtime::{Cont, MultiShiftingFnOnce, Tag, abort, cps, shift};
use std::cell::Cell;
use std::rc::Rc;

/// Lets a search's body choose and fail. Each branch has its own clone of the locals that it changes.
///
/// Its methods panic if they are called from outside that body.
pub struct Chooser<'a>(Tag<'a, Step<'a>>);

crate::handle!(Chooser);

#[cps]
impl<'a> Chooser<'a> {
    pub(super) fn new(tag: Tag<'a, Step<'a>>) -> Self {
        Self(tag)
    }

    /// Returns once with each item, in a branch of its own. They are taken one at a time, so they may be endless.
    ///
    /// They cannot borrow the body's locals; for that there is [`pick`](Self::pick).
    #[inline]
    pub fn choose<I: IntoIterator + 'a>(&self, items: I) -> I::Item {
        shift!(self.0, |k: Cont<'a, I::Item, Step<'a>>| branches::choose(items.into_iter(), k))
    }

    /// As [`choose`](Self::choose), for the elements of a slice, which may be a local.
    pub fn pick<'s, T>(&self, items: &'s [T]) -> &'s T {
        &items[self.choose(0..items.len())]
    }

    /// Ends this branch without a solution.
    #[inline]
    pub fn fail(&self) -> ! {
        abort!(self.0, Step::FAILED)
    }

    /// Fails unless the condition holds.
    #[inline]
    pub fn require(&self, condition: bool) {
        if !condition {
            self.fail();
        }
    }

    /// Goes on with the first result of `body` only: the choices in it that are still open are dropped.
    #[cps('k, B, multi)]
    pub fn first<'k, B, F: MultiShiftingFnOnce<'k, (), B>>(&self, body: F) -> F::Output {
        let (body, state) = self.with_state(body);
        state.enter_first();
        let result = F::call_once(body, ()).cps();
        state.leave_first();
        result
    }

    /// Makes a shared variable whose changes are undone when the search backtracks.
    pub fn var<T: 'a>(&self, value: T) -> Var<'a, T> {
        let (value, state) = self.with_state(value);
        Var::new(value, Rc::clone(&state.store))
    }

    /// Gets the state, and gives `value` back. A local that is moved after a multi-shot shift must be `Clone`, so
    /// `value` waits in an `Rc`. That is right because this shift is resumed only once.
    fn with_state<T>(&self, value: T) -> (T, Rc<State<'a>>) {
        let value = Rc::new(Cell::new(Some(value)));
        let state = self.state();
        (value.take().expect("the search gives its state once"), state)
    }

    pub(super) fn state(&self) -> Rc<State<'a>> {
        shift!(self.0, |k: Cont<'a, Rc<State<'a>>, Step<'a>>| Step::of(k))
    }
}
