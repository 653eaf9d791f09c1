//! Gives each branch of a multi-shot continuation its own copy of what it changes, also through a `&mut`.
//!
//! ```text
//! let mut board = Board::new();
//! place(&mut board.rows);          // `place` shifts, and each branch goes on to change `rows`
//! ```
//!
//! The local `board` becomes a [`PerBranch`](per_branch::PerBranch), which branches share until one of them changes it.
//! That branch then gets a clone.
//!
//! The frames of `place` cannot hold the `&mut`: it would point into the original, not into that clone. So the call
//! runs inside a *lender*, which owns `board` and has a *finder*, the closure `|board| &mut board.rows`. The lender
//! keeps the finder's result in a *slot*, and `place` holds a *loan*, which is only the name of that slot. Each branch
//! has its own copy of the lender. When it first uses the loan, that copy clones `board` and runs the finder again.
//!
//! If `place` lends a part of its part to another call, that takes a second lender, whose *source* is the first one's
//! slot. A lender whose source is a local is a *root*. Passing a loan on whole takes no lender.
//!
//! If the finder runs an `IndexMut`, a `DerefMut` or an `AsMut` of the user's, or follows a route, the callee gets its loans
//! from a [proxy] instead. There is none if the call's mode does not clone, or if the callee takes each part as a plain
//! `&mut` or by value. The macro then only leaks the loans, and a leaked slot keeps the owner from being cloned. A part
//! that is taken by value is leaked just to be cloned, and its slot is not used again.
//!
//! As with a `RefCell`, each slot records its use, and a conflict is a panic. Two things no type or check here can show,
//! so the macro has `rustc` show them:
//!
//! - A finder whose [`Steps`](crate::support::steps::Steps) are not custom opens no cell.
//! - A `&mut` that a branch has leaked as its result is not left where another branch can find it, because it is leaked inside
//!   [`returning`]. That a call which passes its loan on is returned at once is the macro's own word, in `lower/calls.rs`.
//!
//! One more is the macro's word alone: a loan that `pass_on` or `returning` has shortened is given back only what it has leaked
//! itself.

mod family;
pub mod handover;
mod ledger;
pub mod lender;
pub mod loan;
pub mod per_branch;
pub mod proxy;
pub mod returning;
mod share;
mod slot;

#[cold]
fn misuse() -> ! {
    panic!("a `&mut` that was lent across a multi-shot shift is out of reach, or in use")
}
