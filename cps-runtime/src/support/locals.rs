//! Wrappers for locals that cannot be passed from one generated closure to the next as they are.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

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
    #[inline]
    pub fn into_inner(self) -> T {
        self.0
    }
}

/// Tells a closure that what it captures outlives its call.
pub struct Within<'call, Captures>(PhantomData<&'call Captures>);

impl<Captures> Within<'_, Captures> {
    pub const LENT: Self = Self(PhantomData);
}
