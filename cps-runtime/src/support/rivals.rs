//! A check that an accessor such as `get_mut` is the standard library's, and not an extension trait's of the same name.
//!
//! The traits here would take over those names wherever they are imported, so they have a module of their own.

macro_rules! rivals {
    ($($method:ident($($argument:ident)?))*) => {
        /// Has the names of the accessors. Beside this, a call is ambiguous if an extension trait's method takes
        /// just that receiver as `self`.
        #[expect(clippy::wrong_self_convention, reason = "the names are the standard library's")]
        pub trait MustBeTheStandardMethod: Sized {
            $(fn $method<$($argument)?>(self $(, _: $argument)?) {})*
        }
    };
}

rivals! {
    get_mut(A) first_mut() last_mut() front_mut() back_mut() get_disjoint_mut(A) entry(A) split_at_mut(A)
    split_first_mut() split_last_mut() as_deref_mut() as_mut_slice() as_mut_str() each_mut()
    iter() iter_mut() values_mut() range_mut(A) chunks_mut(A) chunks_exact_mut(A)
}

impl<T> MustBeTheStandardMethod for T {}

/// The same for methods that take `&mut self`, which an extension trait's would beat by taking `self`.
pub trait MustNotTakeSelf: Sized {
    fn next(self) {}
    fn nth(self, _: usize) {}
    fn remove(self, _: usize) {}
    fn swap_remove(self, _: usize) {}
}

impl<T> MustNotTakeSelf for T {}

/// Takes these calls unless a method that takes `self` is in scope.
#[expect(clippy::wrong_self_convention, reason = "the names are the standard library's")]
pub trait NeedsThePrelude {
    fn fuse(&self) {}
    fn into_iter(&self) {}
}

impl<T> NeedsThePrelude for T {}

type Items = core::iter::Empty<()>;

/// Shows that `Iterator` and `IntoIterator` are in scope, so that a trait of the user's cannot take the place of their
/// methods. The closures never run. The first calls a method of each beside [`NeedsThePrelude`], and the second beside
/// the traits themselves, where any other is ambiguous.
#[inline]
pub fn has_prelude(
    _: impl FnOnce(Items, Items) -> (core::iter::Fuse<Items>, Items),
    _: impl FnOnce(Items, Items) -> (core::iter::Fuse<Items>, Items),
) {
}
