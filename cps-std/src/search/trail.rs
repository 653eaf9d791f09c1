//! Variables that follow a search from one branch to any other.
//!
//! The variables hold the current version. Each other version is one swap away from a neighbour that is nearer to it,
//! so going to a version makes the swaps on the way, and turns those links round.

use std::cell::{Cell, Ref, RefCell};
use std::fmt;
use std::rc::Rc;

#[derive(Clone, Default)]
pub struct Version<'a>(Rc<RefCell<Option<Link<'a>>>>);

struct Link<'a> {
    swap: Box<dyn FnMut() + 'a>,
    nearer: Version<'a>,
}

/// A long chain would otherwise be dropped by recursion.
impl Drop for Version<'_> {
    fn drop(&mut self) {
        let unlink = |version: &mut Self| Rc::get_mut(&mut version.0)?.get_mut().take();
        let mut next = unlink(self);
        while let Some(mut link) = next {
            next = unlink(&mut link.nearer);
        }
    }
}

#[derive(Default)]
pub struct Trail<'a> {
    current: RefCell<Version<'a>>,
    /// Changes whenever the current version may have become one that is needed again.
    turn: Cell<u64>,
}

impl<'a> Trail<'a> {
    pub fn save(&self) -> Version<'a> {
        self.turn.set(self.turn.get() + 1);
        self.current.borrow().clone()
    }

    pub fn restore(&self, version: &Version<'a>) {
        self.turn.set(self.turn.get() + 1);
        if version.0.borrow().is_none() {
            return;
        }
        let (mut path, mut at) = (Vec::new(), version.clone());
        while let Some(Link { swap, nearer }) = at.0.take() {
            path.push((std::mem::replace(&mut at, nearer), swap));
        }
        for (further, mut swap) in path.into_iter().rev() {
            swap();
            self.step(further, swap);
        }
    }

    /// Makes `next` the current version. `swap` leads back.
    fn step(&self, next: Version<'a>, swap: Box<dyn FnMut() + 'a>) {
        self.current.replace(next.clone()).0.replace(Some(Link { swap, nearer: next }));
    }
}

struct Contents<T> {
    value: RefCell<T>,
    /// The trail's turn in which the old value was last kept.
    kept_in: Cell<u64>,
}

/// A variable that each branch of a search sees as that branch left it. Clones are the same variable.
///
/// Helpers can change it through `&`, where `&mut` could not cross a choice. [`Chooser::var`](super::Chooser::var)
/// makes one.
pub struct Var<'a, T> {
    contents: Rc<Contents<T>>,
    trail: Rc<Trail<'a>>,
}

impl<'a, T: 'a> Var<'a, T> {
    pub(super) fn new(value: T, trail: Rc<Trail<'a>>) -> Self {
        Self { contents: Rc::new(Contents { value: RefCell::new(value), kept_in: trail.turn.clone() }), trail }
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
        self.contents.value.borrow()
    }

    /// Replaces the value, for this branch and those that it leads to.
    pub fn set(&self, value: T) {
        let mut other = self.contents.value.replace(value);
        if !self.is_kept() {
            self.contents.kept_in.set(self.trail.turn.get());
            let contents = Rc::clone(&self.contents);
            let swap = move || std::mem::swap(&mut other, &mut contents.value.borrow_mut());
            self.trail.step(Version::default(), Box::new(swap));
        }
    }

    /// Changes the value in place. The first change after each choice clones it.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R
    where
        T: Clone,
    {
        if !self.is_kept() {
            self.set(self.get());
        }
        change(&mut self.contents.value.borrow_mut())
    }

    fn is_kept(&self) -> bool {
        self.contents.kept_in == self.trail.turn
    }
}

impl<T> Clone for Var<'_, T> {
    fn clone(&self) -> Self {
        Self { contents: Rc::clone(&self.contents), trail: Rc::clone(&self.trail) }
    }
}

impl<T: fmt::Debug> fmt::Debug for Var<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Var").field(&self.contents.value.borrow()).finish()
    }
}
