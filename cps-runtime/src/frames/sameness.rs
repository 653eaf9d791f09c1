//! Asks `rustc` whether two answer types are one type. The macro sees only how they are spelled, and an alias
//! may hide that a shift keeps the answer type.
//!
//! [`Is`] holds in two ways. Every type has `Is<C, No>`, and the opaque witness of a `B` declares `Is<B, Yes>`. Where
//! both fit, `rustc` prefers a declared bound to an `impl`, so it infers `Yes` exactly if `C` is `B`. The borrow
//! checker then holds their lifetimes to be equal too, which no comparison at run time could do.

use super::context::{Cx, Invariant};
use super::mode::{Flag, No, Yes};
use super::pending::{Nearest, PendingShift};
use core::marker::PhantomData;

/// With `Same = Yes`, this type stands for `C`. With `No` it says nothing.
pub trait Is<C, Same> {}

impl<Witness, C> Is<C, No> for Witness {}

impl<B> Is<B, Yes> for Invariant<B> {}

/// Holds `Witness` back until this integer type is known.
///
/// Asked too early, `rustc` would make an answer type that it has yet to infer equal to the other. The type of an
/// integer literal is the last thing that it settles, provided that more than one fits.
pub trait Late<Witness> {
    type Witness;
}

impl<Witness> Late<Witness> for i32 {
    type Witness = Witness;
}

impl<Witness> Late<Witness> for u8 {
    type Witness = ();
}

/// The question whether another type is `B`.
pub struct Comparison<B, Literal, Witness>(Invariant<(B, Literal, Witness)>);

impl<B, Literal, Witness> Comparison<B, Literal, Witness> {
    /// As [`Cx::shift_to_nearest`], where `Same` is set, which shows that `C` is `B`.
    #[inline]
    #[track_caller]
    pub(crate) fn shift_to_nearest<'k, 's, 'e, C, M, Same: Flag>(
        self,
        cx: Cx<'k, 's, 'e, B, C, M>,
    ) -> PendingShift<'k, 's, 'e, 'e, B, C, M, Nearest>
    where
        Literal: Late<Witness, Witness: Is<C, Same>>,
    {
        assert!(Same::SET, "the two answer types differ");
        // SAFETY: the witness in a `Comparison` stands for `B`, and `Is<C, Yes>` says that it stands for `C`.
        unsafe { cx.pending(None) }
    }
}

/// Generated code writes `comparison(0)`.
#[inline(always)]
pub fn comparison<B, Literal>(_: Literal) -> Comparison<B, Literal, impl Is<B, Yes>> {
    Comparison::<B, Literal, Invariant<B>>(PhantomData)
}
