//! Backtracking. Where the body calls [`Chooser::choose`], the rest of it runs once with each item. Each such run is a
//! *branch*, with its own copy of the locals that it changes. A choice is *open* while it has items left to try.
//!
//! ```
//! use cps_runtime::shifting;
//! use cps_std::search::{Chooser, Search};
//!
//! let triangles = Search::depth_first(shifting!(multi, |s: Chooser<'_>| {
//!     let c = s.choose(1..).cps();
//!     let b = s.choose(1..c).cps();
//!     let a = s.choose(1..b).cps();
//!     s.require(a * a + b * b == c * c).cps();
//!     (a, b, c)
//! }));
//! assert_eq!(triangles.take(2).collect::<Vec<_>>(), [(3, 4, 5), (6, 8, 10)]);
//! ```
//!
//! A body that is [`replayed`] runs again for each branch, so its locals need not be `Clone`. [`Search::split`] divides a
//! search into parts that can be stored, and with the feature `rayon`, `Search::parallel` runs it on several threads.

mod branches;
mod chain;
mod choices;
mod chooser;
#[cfg(feature = "rayon")]
mod parallel;
mod part;
mod replayed;
mod state;
mod table;
mod var;

pub use branches::Step;
pub use chooser::Chooser;
pub use replayed::{ReplayChooser, ReplayStep, Replayed, replayed};
pub use var::Var;

use branches::{MOST_FUEL, Solved};
use choices::{Choices, Order};
use cps_runtime::{MultiShiftingFnOnce, cps, prompt, reset};
use std::cell::Cell;
use std::iter::FusedIterator;
use std::rc::Rc;

/// The solutions of a search, as a lazy, fused iterator.
#[must_use = "a search does nothing until it is iterated"]
pub struct Search<'a, T> {
    choices: Choices<'a>,
    solution: Rc<Cell<Option<T>>>,
}

#[cps]
impl<'a, T: 'a> Search<'a, T> {
    /// Follows each branch to its end before the next. Memory grows with the depth alone.
    pub fn depth_first(body: impl MultiShiftingFnOnce<'a, (Chooser<'a>,), Step<'a>, Output = T> + 'a) -> Self {
        Self::new(Order::DepthFirst, body)
    }

    /// Gives the solutions with the fewest choices first, so a branch may go on for ever. Each choice must be finite.
    pub fn breadth_first(body: impl MultiShiftingFnOnce<'a, (Chooser<'a>,), Step<'a>, Output = T> + 'a) -> Self {
        Self::new(Order::BreadthFirst, body)
    }

    /// Takes one branch of each choice in turn. It reaches every solution, even past infinite choices.
    pub fn fair(body: impl MultiShiftingFnOnce<'a, (Chooser<'a>,), Step<'a>, Output = T> + 'a) -> Self {
        Self::new(Order::Fair, body)
    }

    fn new<F: MultiShiftingFnOnce<'a, (Chooser<'a>,), Step<'a>, Output = T> + 'a>(order: Order, body: F) -> Self {
        let solution = Rc::new(Cell::new(None));
        let place = Rc::clone(&solution);
        let body = move || {
            reset!(prompt!(move |tag| {
                let found = F::call_once(body, (Chooser::new(tag.unscoped()),)).cps();
                place.set(Some(found));
                Step::of(Solved)
            }))
        };
        Self { choices: Choices::new(order, body), solution }
    }
}

impl<'a, T: 'a> Iterator for Search<'a, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        loop {
            let solution = self.solution.take();
            if solution.is_some() || !self.choices.advance(MOST_FUEL) {
                return solution;
            }
        }
    }
}

impl<'a, T: 'a> FusedIterator for Search<'a, T> {}

crate::opaque!(Search<'_, T>);
