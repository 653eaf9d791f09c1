//! Shifting functions, traits and closures for another crate, in edition 2021 and under another name for the runtime.

use continuations::{cps, shift, Cont, OnceCont, ShiftingFnMut};

/// Asks for a number.
///
/// ```
/// assert_eq!(continuations::reset!(library::ask().cps().to_string()), "?1");
/// ```
#[cps]
#[must_use]
pub fn ask() -> u32 {
    shift!(|k: OnceCont<u32, String>| format!("?{}", k(1)))
}

/// Both ways.
#[cps]
#[must_use]
pub fn flip() -> bool {
    shift!(|k: Cont<bool, String>| k(true) + &k(false))
}

#[cps]
pub trait Form {
    #[cps(String)]
    fn fill(&mut self, prefix: &str) -> u32;

    fn fill_twice(&mut self) -> u32 {
        self.fill("a") + self.fill("b")
    }
}

/// A form with no fields.
pub struct Blank;

impl Form for Blank {
    #[cps(String)]
    fn fill(&mut self, _prefix: &str) -> u32 {
        ask().cps()
    }
}

#[cps('a, B)]
pub fn sum_of<'a, B>(count: u32, mut term: impl ShiftingFnMut<'a, (u32,), B, Output = u32>) -> u32 {
    (0..count).map(|n| term.call_mut((n,)).cps()).sum()
}

/// Notes its name when it is dropped.
#[derive(Clone)]
pub struct Noted<'a>(pub &'a std::cell::RefCell<String>, pub char);

impl Drop for Noted<'_> {
    fn drop(&mut self) {
        self.0.borrow_mut().push(self.1);
    }
}

/// In this edition, a tail's temporaries are dropped after the locals.
#[cps(String)]
pub fn old_tail(log: &std::cell::RefCell<String>) -> u32 {
    let _local = Noted(log, 'l');
    u32::from(Noted(log, 't').1) + ask().cps()
}
