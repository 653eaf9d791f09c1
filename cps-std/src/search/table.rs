//! A sparse array whose clones share memory: cloning takes one step, and a read or write a logarithmic number.

use std::rc::Rc;

const WIDTH: usize = 8;

/// A tree in which each node has room for one item. The digits of an index spell the way to its node.
#[derive(Clone)]
pub struct Table<T>(Option<Rc<Node<T>>>);

#[derive(Clone)]
struct Node<T> {
    item: Option<T>,
    children: [Table<T>; WIDTH],
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Clone> Table<T> {
    pub fn get(&self, index: usize) -> Option<&T> {
        path(index).try_fold(self.0.as_deref()?, |node, child| node.children[child].0.as_deref())?.item.as_ref()
    }

    /// Returns the old item. The nodes on the way are copied if a clone shares them.
    pub fn insert(&mut self, index: usize, item: T) -> Option<T> {
        path(index).fold(self.own_root(), |node, child| node.children[child].own_root()).item.replace(item)
    }

    fn own_root(&mut self) -> &mut Node<T> {
        Rc::make_mut(self.0.get_or_insert_with(|| Rc::new(Node { item: None, children: Default::default() })))
    }
}

/// The children to go through from the root: none for 0, one for the next `WIDTH` indices, and so on.
fn path(mut index: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let rest = index.checked_sub(1)?;
        index = rest / WIDTH;
        Some(rest % WIDTH)
    })
}
