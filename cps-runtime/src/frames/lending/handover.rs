//! Checks that a callee gives back the `&mut` of a loan that is passed on to it, if its result may borrow from that.
//!
//! Such a `&mut` has a lifetime that is the same in every branch. A callee that the macro has written gives it back at once,
//! which shows that it is stored nowhere. But a plain function can be given a context too, as a generic parameter.

use super::ledger::SlotRef;
use super::loan::Loan;
use super::misuse;
use super::slot::{Slot, Use};
use crate::frames::abort;
use crate::frames::driver::Driver;
use crate::support::arguments::PassedOn;

impl<'a, T: ?Sized> Loan<'a, T> {
    /// Runs a call to which this loan is handed over. `driver` is the one that the calling code runs.
    #[inline(always)]
    pub(in crate::frames) fn watched<R>(self, driver: Driver<'_>, call: impl FnOnce(Handover<'_, 'a, T>) -> R) -> R {
        let slot = SlotRef::at(self.0, driver);
        let _watch = Watch(&slot);
        call(Handover(&slot, self))
    }
}

/// Watches a loan's slot for as long as a call runs.
struct Watch<'d>(&'d Slot);

impl Drop for Watch<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.0.is(Use::HandedOver) {
            // Not a panic: another branch may have the `&mut`, so its owner can be neither used nor cloned.
            abort("a function without `#[cps]` has kept a `&mut` that was lent across a multi-shot shift");
        }
    }
}

/// A loan whose slot is being watched.
pub struct Handover<'d, 'a, T: ?Sized>(&'d Slot, Loan<'a, T>);

impl<'a, T: ?Sized> Handover<'_, 'a, T> {
    /// The offer for the callee. It is made after the other arguments, since a panic in those is harmless.
    #[inline]
    pub fn offer(self) -> PassedOn<'a, T> {
        if !self.0.is(Use::Leaked) {
            misuse();
        }
        self.0.set(Use::HandedOver);
        PassedOn(self.1)
    }
}
