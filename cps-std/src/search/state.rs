//! What belongs to the running branch besides its locals: the values of its `Var`s, and the calls of `first` that it is in.

use super::chain::Chain;
use super::var::{Store, Version};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// For each call of `first` that code is in, whether its body has had a result.
type Firsts = Chain<Cell<bool>>;

#[derive(Default)]
pub struct State<'a> {
    pub store: Rc<Store<'a>>,
    firsts: RefCell<Firsts>,
}

/// A [`State`] as it was when a choice was opened.
pub struct Saved<'a> {
    version: Version<'a>,
    firsts: Firsts,
}

impl<'a> State<'a> {
    pub fn save(&self) -> Saved<'a> {
        Saved { version: self.store.save(), firsts: self.firsts.borrow().clone() }
    }

    pub fn restore(&self, saved: &Saved<'a>) {
        self.store.restore(&saved.version);
        self.firsts.replace(saved.firsts.clone());
    }

    pub fn enter_first(&self) {
        self.firsts.borrow_mut().push(Cell::new(false));
    }

    /// The body of the innermost `first` has a result, which *cuts* the choices that it opened.
    pub fn leave_first(&self) {
        let mut firsts = self.firsts.borrow_mut();
        firsts.newest_first().next().inspect(|has_result| has_result.set(true));
        firsts.pop();
    }
}

impl Saved<'_> {
    pub fn is_in_first(&self) -> bool {
        self.firsts.newest_first().next().is_some()
    }

    pub fn is_cut(&self) -> bool {
        self.firsts.newest_first().any(Cell::get)
    }
}
