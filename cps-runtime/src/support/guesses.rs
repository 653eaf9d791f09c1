//! Has `rustc` confirm what the macro guessed from a name. A wrong guess does not compile.

/// Whether a variable was shadowed by another of the same spelling.
#[derive(Clone, Copy)]
pub struct Shadowed<const IS_SHADOWED: bool>;

#[diagnostic::on_unimplemented(
    message = "`#[cps]` cannot tell whether two names of this spelling, from different macros, are the same",
    note = "rename one of them"
)]
pub trait AsGuessed<const IS_SAME: bool> {}

impl<const IS_SAME: bool> AsGuessed<IS_SAME> for Shadowed<IS_SAME> {}

pub fn names_are_same<const IS_SAME: bool>(_: impl AsGuessed<IS_SAME>) {}
