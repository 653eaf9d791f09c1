//! A check that an accessor such as `get_mut` is the standard library's, and not an extension trait's of the same name.
//!
//! The trait here would take over those names wherever it is imported, so it has a module of its own.

macro_rules! rivals {
    ($($method:ident($($argument:ident)?))*) => {
        /// Has the names of the accessors. A call that would go to an extension trait's method is ambiguous beside this.
        pub trait MustBeTheStandardMethod {
            $(fn $method<$($argument)?>(&mut self $(, _: $argument)?) {})*
        }
    };
}

rivals! {
    get_mut(A) first_mut() last_mut() front_mut() back_mut() get_disjoint_mut(A) entry(A) split_at_mut(A)
    split_first_mut() split_last_mut() as_deref_mut() as_mut_slice() as_mut_str() each_mut()
    iter_mut() values_mut() range_mut(A) chunks_mut(A) chunks_exact_mut(A)
}

impl<T: ?Sized> MustBeTheStandardMethod for T {}
