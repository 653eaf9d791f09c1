//! The error for a `.cps()` in code that no macro has rewritten.

use crate::__private::Step;

/// Nothing implements it. It is a trait only so that we can word the error.
#[diagnostic::on_unimplemented(
    message = "this `.cps()` is in code that cannot be suspended",
    label = "no `#[cps]`, `shifting!` or `reset!` has rewritten this call",
    note = "put `#[cps]` on the function, or wrap the closure in `shifting!(…)`",
    note = "to run the call to its end from plain code, write `reset!(…)` around it"
)]
pub trait IsRewritten<A> {
    fn value(self) -> A;
}

impl<A> Step<'_, '_, A> {
    /// The macros take out each `.cps()` that they see, so a call of this is a mistake.
    pub fn cps(self) -> A
    where
        Self: IsRewritten<A>,
    {
        self.value()
    }
}
