//! Shared variables that have a value of their own in each branch of a search.
//!
//! A variable holds every value that some branch still needs, and each branch has a table that says which is its own.
//! Going to another branch only swaps tables. A log of changes to undo would be as good for a depth-first search, but
//! the other orders go back and forth between distant branches, and would replay all that lies between them each time.

use super::table::Table;
use slab::Slab;
use std::cell::{Cell, Ref, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};

/// What a branch has changed, by the index of the variable. One that is not here has its first value.
type Changes<'a> = Table<Rc<Change<'a>>>;

/// A branch's claim on one of a variable's values. The value goes when the last table drops this.
struct Change<'a> {
    /// Weak, so that a variable's values go with its last `Var`.
    variable: Weak<dyn Release + 'a>,
    place: Place,
}

impl Drop for Change<'_> {
    fn drop(&mut self) {
        if let Some(variable) = self.variable.upgrade() {
            variable.release(self.place.key);
        }
    }
}

/// Where a variable keeps a value.
#[derive(Clone, Copy)]
struct Place {
    key: usize,
    /// The store's `turn` when the value was put there. While that has not moved on, no other branch can see the value.
    turn: u64,
}

/// The values that the variables had when a choice was opened.
pub struct Version<'a> {
    changes: Changes<'a>,
    _counted: Rc<()>,
}

/// What all the variables of a search share.
#[derive(Default)]
pub struct Store<'a> {
    /// The changes of the running branch.
    changes: RefCell<Changes<'a>>,
    /// Goes up on each save and restore, after which a saved version may share the current values.
    turn: Cell<u64>,
    /// Counts the saved versions, each of which holds a clone.
    versions: Rc<()>,
    /// The indices of the variables that are alive. They are used again, which keeps the tables small.
    indices: RefCell<Slab<()>>,
}

impl<'a> Store<'a> {
    pub fn save(&self) -> Version<'a> {
        self.turn.update(|turn| turn + 1);
        Version { changes: self.changes.borrow().clone(), _counted: Rc::clone(&self.versions) }
    }

    pub fn restore(&self, version: &Version<'a>) {
        self.turn.update(|turn| turn + 1);
        self.changes.replace(version.changes.clone());
    }

    /// Whether another branch may need the running branch's value in this place.
    fn is_shared(&self, place: Place) -> bool {
        place.turn != self.turn.get() && Rc::strong_count(&self.versions) > 1
    }
}

/// A variable's index in the tables, which it gives back when it is dropped.
struct Registration<'a> {
    store: Rc<Store<'a>>,
    index: usize,
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.store.indices.borrow_mut().remove(self.index);
    }
}

struct Variable<'a, T> {
    values: RefCell<Slab<T>>,
    first: Place,
    registration: Registration<'a>,
}

/// Lets a table hold variables of different types.
trait Release {
    fn release(&self, key: usize);
}

impl<T> Release for Variable<'_, T> {
    fn release(&self, key: usize) {
        // The value's destructor runs after the borrow has ended, since it may use this variable.
        // If the search is dropped while a caller borrows the variable, the value stays until the variable goes.
        let _value = self.values.try_borrow_mut().ok().map(|mut values| values.remove(key));
    }
}

impl<T> Variable<'_, T> {
    /// Where the running branch's value is.
    fn place(&self) -> Place {
        let Registration { store, index } = &self.registration;
        // The change may be that of a dead variable which had the same index. Its `Weak` keeps the address taken.
        let is_own = |change: &&Rc<Change<'_>>| std::ptr::addr_eq(change.variable.as_ptr(), self);
        store.changes.borrow().get(*index).filter(is_own).map_or(self.first, |change| change.place)
    }

    fn value(&self) -> Ref<'_, T> {
        Ref::map(self.values.borrow(), |values| &values[self.place().key])
    }
}

/// A variable that each branch of a search sees as that branch left it. Clones are the same variable.
///
/// It is like an `Rc<RefCell<T>>` whose changes are undone on backtracking. Use it for state that many values point to,
/// or that is too large to clone for each branch. [`Chooser::var`](super::Chooser::var) makes one.
pub struct Var<'a, T>(Rc<Variable<'a, T>>);

impl<'a, T: 'a> Var<'a, T> {
    pub(super) fn new(value: T, store: Rc<Store<'a>>) -> Self {
        let mut values = Slab::with_capacity(1);
        let first = Place { key: values.insert(value), turn: store.turn.get() };
        let index = store.indices.borrow_mut().insert(());
        Self(Rc::new(Variable { values: RefCell::new(values), first, registration: Registration { store, index } }))
    }

    /// A clone of the value.
    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.borrow().clone()
    }

    /// The value. The borrow must end before the next change or choice, as that of a `RefCell` must.
    pub fn borrow(&self) -> Ref<'_, T> {
        self.0.value()
    }

    /// Replaces the value, for this branch and those that it leads to.
    pub fn set(&self, value: T) {
        if let Some(key) = self.unshared_key() {
            let _old = std::mem::replace(&mut self.0.values.borrow_mut()[key], value);
        } else {
            self.add(value);
        }
    }

    /// Changes the value in place. The first change after each choice clones it, if some choice is still open.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R
    where
        T: Clone,
    {
        let key = self.unshared_key().unwrap_or_else(|| self.add(self.get()));
        change(&mut self.0.values.borrow_mut()[key])
    }

    /// The key of the running branch's value, if no other branch can see it.
    fn unshared_key(&self) -> Option<usize> {
        let place = self.0.place();
        (!self.0.registration.store.is_shared(place)).then_some(place.key)
    }

    /// Gives the running branch a value of its own, and returns its key.
    fn add(&self, value: T) -> usize {
        let Registration { store, index } = &self.0.registration;
        let place = Place { key: self.0.values.borrow_mut().insert(value), turn: store.turn.get() };
        let change = Change { variable: Rc::<Variable<'a, T>>::downgrade(&self.0), place };
        // The old value's destructor runs after the borrow has ended, since it may use any variable.
        let _old = store.changes.borrow_mut().insert(*index, Rc::new(change));
        place.key
    }
}

impl<T> Clone for Var<'_, T> {
    fn clone(&self) -> Self {
        Self(Rc::clone(&self.0))
    }
}

impl<T: fmt::Debug> fmt::Debug for Var<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Var").field(&self.0.value()).finish()
    }
}
