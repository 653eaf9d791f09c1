//! The open choices of a search, and the order in which their branches run.

use super::branches::{Branches, Step, with_fuel};
use super::state::{Saved, State};
use std::collections::VecDeque;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    DepthFirst,
    /// Depth-first, where a choice is kept until all its branches have ended, even if it is used up or cut. So the choices
    /// spell the way to the running branch, as a journal needs them to.
    Traced,
    BreadthFirst,
    Fair,
}

pub struct Choice<'a> {
    pub branches: Box<dyn Branches<'a> + 'a>,
    /// The state that each branch starts from, if the search has one.
    pub start: Option<Saved<'a>>,
    /// Only the items before this index belong to this part of the search.
    pub end: usize,
}

impl Choice<'_> {
    fn is_cut(&self) -> bool {
        self.start.as_ref().is_some_and(Saved::is_cut)
    }
}

pub struct Choices<'a> {
    pub order: Order,
    /// Runs the body up to its first stop.
    body: Option<Box<dyn FnOnce() -> Step<'a> + 'a>>,
    /// The next to run is at the back.
    pub open: VecDeque<Choice<'a>>,
    /// Made when a branch first asks for it. Most searches never do, and have nothing to save at a choice.
    state: Option<Rc<State<'a>>>,
}

impl<'a> Choices<'a> {
    pub fn new(order: Order, body: impl FnOnce() -> Step<'a> + 'a) -> Self {
        Self { order, body: Some(Box::new(body)), open: VecDeque::new(), state: None }
    }

    /// Keeps a new choice, which is used up unless `is_open`.
    #[inline]
    pub fn add(&mut self, branches: Box<dyn Branches<'a> + 'a>, is_open: bool) {
        if self.order != Order::Traced {
            if !is_open {
                return;
            }
            // Drop cut choices before this one hides them, so that a loop of `first`s takes constant memory.
            self.drop_cut_choices();
        }
        let (start, end) = (self.state.as_deref().map(State::save), if is_open { usize::MAX } else { 0 });
        match self.order {
            Order::DepthFirst | Order::Traced => self.open.push_back(Choice { branches, start, end }),
            Order::BreadthFirst | Order::Fair => self.open.push_front(Choice { branches, start, end }),
        }
    }

    #[inline]
    fn drop_cut_choices(&mut self) {
        while self.state.is_some() && self.open.back().is_some_and(Choice::is_cut) {
            self.open.pop_back();
        }
    }

    pub fn state(&mut self) -> Rc<State<'a>> {
        Rc::clone(self.state.get_or_insert_with(|| {
            let state = State::default();
            self.open.iter_mut().for_each(|choice| choice.start = Some(state.save()));
            Rc::new(state)
        }))
    }

    /// Runs the next branch, and up to `fuel` more unless one has a solution. Returns `false` if the search was over.
    #[inline]
    pub fn advance(&mut self, fuel: usize) -> bool {
        // A branch that its choice starts by itself would not get the state that it needs, or wait for its turn.
        let is_direct = self.state.is_none() && matches!(self.order, Order::DepthFirst | Order::Traced);
        let Some(mut step) = self.run(if is_direct { fuel } else { 0 }) else { return false };
        while let Some(stop) = step.0 {
            step = stop.report(self);
        }
        true
    }

    #[inline]
    fn run(&mut self, mut fuel: usize) -> Option<Step<'a>> {
        self.drop_cut_choices();
        let Some(choice) = self.open.back_mut() else { return self.body.take().map(|body| with_fuel(fuel, body)) };
        if choice.end != usize::MAX {
            let Some(more) = choice.end.checked_sub(choice.branches.progress().taken + 1) else {
                self.open.pop_back();
                return Some(Step::FAILED);
            };
            fuel = fuel.min(more);
        }
        if let (Some(state), Some(start)) = (&self.state, &choice.start) {
            state.restore(start);
        }
        let (step, is_open) = with_fuel(fuel, || choice.branches.run());
        match (is_open, self.order) {
            (false, Order::Traced) => choice.end = 0,
            // Dropping a used-up choice now frees its locals and its old values of each `Var`.
            (false, _) => _ = self.open.pop_back(),
            (true, Order::Fair) => self.open.rotate_right(1),
            (true, _) => {}
        }
        Some(step)
    }
}
