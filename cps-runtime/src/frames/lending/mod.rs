//! Gives each resumption of a multi-shot continuation its own copy of what it changes.

mod family;
pub mod lender;
pub mod loan;
pub mod per_branch;
