//! Asks `rustc` whether two answer types are one type. The macro sees only how they are spelled.
//!
//! [`Is`] holds in two ways. Every type has `Is<C, No>`, and the opaque witness of a `B` declares `Is<B, Yes>`. Where
//! both fit, `rustc` prefers a declared bound to an `impl`, so it infers `Yes` exactly if `C` is `B`. The borrow checker
//! then holds their lifetimes to be equal too, which no comparison at run time could do.

use super::context::Invariant;
use super::mode::{No, Yes};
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

/// Generated code writes `comparison(0)`.
#[inline(always)]
pub fn comparison<B, Literal>(_: Literal) -> Comparison<B, Literal, impl Is<B, Yes>> {
    Comparison::<B, Literal, Invariant<B>>(PhantomData)
}
