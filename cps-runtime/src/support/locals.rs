//! How locals travel from one closure to the next.

use std::ops::{Deref, DerefMut};

/// A tuple of locals, in the order of their declarations.
pub trait Locals {
    /// Drops the last first, as leaving their scope would.
    fn drop_in_order(self);
}

macro_rules! tuples {
    () => {
        impl Locals for () {
            #[inline]
            fn drop_in_order(self) {}
        }
    };
    ($first:ident $($local:ident)*) => {
        impl<$first, $($local),*> Locals for ($first, $($local),*) {
            #[inline]
            #[allow(non_snake_case, unused_variables)]
            fn drop_in_order(self) {
                let ($first, $($local),*) = self;
            }
        }

        tuples!($($local)*);
    };
}

tuples!(A B C D E F G H I J K L);

/// More locals than one tuple of [`Locals`] holds.
#[derive(Clone)]
pub struct And<Older, Newer>(pub Older, pub Newer);

impl<Older: Locals, Newer: Locals> Locals for And<Older, Newer> {
    fn drop_in_order(self) {
        let _older = InOrder::new(self.0);
        self.1.drop_in_order();
    }
}

/// Locals that wait on the native stack.
pub(crate) struct InOrder<E: Locals>(Slot<E>);

impl<E: Locals> InOrder<E> {
    #[inline(always)]
    pub fn new(locals: E) -> Self {
        Self(Slot::new(locals))
    }

    #[inline(always)]
    pub fn get_mut(&mut self) -> &mut E {
        &mut self.0
    }

    #[inline(always)]
    pub fn into_inner(mut self) -> E {
        Slot::take(&mut self.0)
    }
}

impl<E: Locals> Drop for InOrder<E> {
    #[inline]
    fn drop(&mut self) {
        if let Some(locals) = self.0.0.take() {
            locals.drop_in_order();
        }
    }
}

/// A local that is moved, or initialised, on some paths only.
#[derive(Clone)]
pub struct Slot<T>(Option<T>);

const EMPTY: &str = "a local was used after a move, or before it was initialised";

impl<T> Slot<T> {
    pub const EMPTY: Self = Self(None);

    #[inline]
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    #[inline]
    pub fn take(this: &mut Self) -> T {
        this.0.take().expect(EMPTY)
    }
}

impl<T> Deref for Slot<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_ref().expect(EMPTY)
    }
}

impl<T> DerefMut for Slot<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect(EMPTY)
    }
}

/// Makes a closure that is not `move` take these values, even if they are `Copy`.
#[derive(Clone)]
pub struct Moved<T>(pub T);

impl<T> Moved<T> {
    #[inline(always)]
    pub fn into_inner(self) -> T {
        self.0
    }
}

/// Reborrows a variable whether it is a value or a `&mut` to one.
pub trait Reborrow {
    #[inline(always)]
    fn __reborrow(&mut self) -> &mut Self {
        self
    }
}

impl<T: ?Sized> Reborrow for T {}
