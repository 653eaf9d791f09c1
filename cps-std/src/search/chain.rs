//! A linked list whose clones share their links.

use std::rc::Rc;

pub struct Chain<T>(Option<Rc<(T, Self)>>);

impl<T> Chain<T> {
    pub fn push(&mut self, item: T) {
        *self = Self(Some(Rc::new((item, std::mem::take(self)))));
    }

    pub fn pop(&mut self) {
        *self = self.0.as_ref().map_or_else(Self::default, |link| link.1.clone());
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.0.as_deref(), |(_, older)| older.0.as_deref()).map(|(item, _)| item)
    }
}

impl<T> Default for Chain<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Clone for Chain<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Drops the links in a loop, since recursion could overflow the stack.
impl<T> Drop for Chain<T> {
    fn drop(&mut self) {
        while let Some((_, mut older)) = self.0.take().and_then(Rc::into_inner) {
            self.0 = older.0.take();
        }
    }
}
