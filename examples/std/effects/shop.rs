//! The two effects: what a checkout asks of the world.

use cps_runtime::cps;

/// Why a service said no.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refused {
    OutOfStock,
    CardDeclined,
    Unavailable,
}

/// The warehouse, the bank and the courier. It says `multi` so that a handler can try each outcome of a call.
#[cps(effect, multi)]
pub trait Shop {
    /// Sets one of the item aside, and gives its price.
    fn reserve(&mut self, item: &'static str) -> Result<u32, Refused>;
    fn release(&mut self, item: &'static str);
    fn charge(&mut self, amount: u32) -> Result<(), Refused>;
    fn refund(&mut self, amount: u32);
    fn ship(&mut self) -> Result<(), Refused>;
}

/// It says `shared` so that one log can see all those outcomes.
#[cps(effect, shared)]
pub trait Log {
    fn log(&mut self, line: &str);
}
