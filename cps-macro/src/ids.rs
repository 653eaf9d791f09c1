//! The ids by which the passes name things, and the [`Table`] that they index.
//!
//! Each kind of id is a type of its own, so one cannot be taken for another. Ids are handed out in the order of the
//! source: of two variables, the one that is declared later has the greater id.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

pub trait Id: Copy + Ord {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(usize);

        impl Id for $name {
            fn from_index(index: usize) -> Self {
                Self(index)
            }

            fn index(self) -> usize {
                self.0
            }
        }
    )*};
}

ids! {
    /// A module, or the body of a function, as a place where items are declared.
    ScopeId,
    /// A function or a method.
    FunctionId,
    /// A piece of code that shifts or does not as a whole, such as the body of a function or of a `reset!`.
    RegionId,
    /// An expression that may shift, such as a `shift!` or a call.
    SiteId,
    /// A parameter or a local variable.
    VariableId,
}

impl FunctionId {
    /// The region that is this function's body. Those regions are made first, in the order of their functions.
    pub fn region(self) -> RegionId {
        RegionId(self.0)
    }
}

/// One `T` for each id.
#[derive(Clone)]
pub struct Table<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> Table<I, T> {
    /// The id that the next [`push`](Self::push) will give.
    pub fn next_id(&self) -> I {
        I::from_index(self.0.len())
    }

    pub fn push(&mut self, value: T) -> I {
        let id = self.next_id();
        self.0.push(value);
        id
    }

    pub fn get(&self, id: I) -> Option<&T> {
        self.0.get(id.index())
    }

    /// The ids that there are now. The table may change while this is in use.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + use<I, T> {
        self.ids_from(I::from_index(0))
    }

    /// `first`, and the ids that were handed out after it.
    pub fn ids_from(&self, first: I) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + use<I, T> {
        (first.index()..self.0.len()).map(I::from_index)
    }

    pub fn values(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }

    /// A new table for the same ids.
    pub fn map<U>(&self, value: impl FnMut(&T) -> U) -> Table<I, U> {
        Table(self.0.iter().map(value).collect(), PhantomData)
    }
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.0[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.index()]
    }
}
