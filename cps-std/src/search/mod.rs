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

mod chooser;
mod table;
mod var;

pub use chooser::Chooser;
pub use var::Var;

use cps_runtime::{Cont, MultiShiftingFnOnce, cps, prompt, reset};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::iter::FusedIterator;
use std::rc::Rc;
use var::{Store, Version};

/// Why a branch of a search has stopped. Only signatures name it.
pub struct Step<'a>(Node<'a>);

/// Each item runs one branch, up to its next stop.
type Branches<'a> = Box<dyn Iterator<Item = Step<'a>> + 'a>;

enum Node<'a> {
    /// The branch is over, and may have left a solution.
    End,
    /// It has come to a choice.
    Choice(Branches<'a>),
    /// It needs the search's `State`, so resume it with that at once.
    WantsState(Cont<'a, Rc<State<'a>>, Step<'a>>),
}

/// What belongs to the running branch, besides its locals.
#[derive(Default)]
struct State<'a> {
    store: Rc<Store<'a>>,
    commitment: RefCell<Option<Rc<Commitment>>>,
}

/// A call of [`Chooser::first`]. It is *made* once its body has a result, which drops the choices that the body opened.
struct Commitment {
    is_made: Cell<bool>,
    outer: Option<Rc<Self>>,
}

/// Drops the chain in a loop, since recursion could overflow the stack.
impl Drop for Commitment {
    fn drop(&mut self) {
        while let Some(mut outer) = self.outer.take().and_then(Rc::into_inner) {
            self.outer = outer.outer.take();
        }
    }
}

/// An open choice, with the state that each of its branches starts from.
struct Choice<'a> {
    branches: Branches<'a>,
    version: Version<'a>,
    commitment: Option<Rc<Commitment>>,
}

impl Choice<'_> {
    /// Whether a `first` around this choice already has its result.
    fn is_cut(&self) -> bool {
        std::iter::successors(self.commitment.as_ref(), |it| it.outer.as_ref()).any(|it| it.is_made.get())
    }
}

#[derive(Clone, Copy)]
enum Order {
    DepthFirst,
    BreadthFirst,
    Fair,
}

/// The solutions of a search, as a lazy, fused iterator.
#[must_use = "a search does nothing until it is iterated"]
pub struct Search<'a, T> {
    order: Order,
    /// The next to run is at the front.
    choices: VecDeque<Choice<'a>>,
    state: Rc<State<'a>>,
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
        let mut search = Self { order, choices: VecDeque::new(), state: Rc::default(), solution: Rc::default() };
        let solution = Rc::clone(&search.solution);
        search.add(Box::new(std::iter::once_with(move || {
            reset!(prompt!(move |tag| {
                let found = F::call_once(body, (Chooser::new(tag.unscoped()),)).cps();
                solution.set(Some(found));
                Step(Node::End)
            }))
        })));
        search
    }

    fn add(&mut self, branches: Branches<'a>) {
        let commitment = self.state.commitment.borrow().clone();
        let choice = Choice { branches, version: self.state.store.save(), commitment };
        match self.order {
            Order::DepthFirst => self.choices.push_front(choice),
            Order::BreadthFirst | Order::Fair => self.choices.push_back(choice),
        }
    }

    /// Runs the next branch that is left, up to its next stop.
    fn advance(&mut self) -> Option<Node<'a>> {
        loop {
            let choice = self.choices.front_mut()?;
            if !choice.is_cut() {
                self.state.store.restore(&choice.version);
                self.state.commitment.borrow_mut().clone_from(&choice.commitment);
                if let Some(Step(node)) = choice.branches.next() {
                    // Drop a used-up choice now, which frees its locals and its old values of each `Var`.
                    if choice.branches.size_hint().1 == Some(0) {
                        self.choices.pop_front();
                    } else if let Order::Fair = self.order {
                        self.choices.rotate_left(1);
                    }
                    return Some(node);
                }
            }
            self.choices.pop_front();
        }
    }
}

impl<'a, T: 'a> Iterator for Search<'a, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        loop {
            let mut node = self.advance()?;
            while let Node::WantsState(k) = node {
                node = k.resume(Rc::clone(&self.state)).0;
            }
            if let Node::Choice(branches) = node {
                // Drop cut choices before this one hides them, so that a loop of `first`s takes constant memory.
                while self.choices.front().is_some_and(Choice::is_cut) {
                    self.choices.pop_front();
                }
                self.add(branches);
            } else if let Some(solution) = self.solution.take() {
                return Some(solution);
            }
        }
    }
}

impl<'a, T: 'a> FusedIterator for Search<'a, T> {}

crate::opaque!(Step<'_>);
crate::opaque!(Search<'_, T>);
