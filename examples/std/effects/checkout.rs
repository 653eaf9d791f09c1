//! The business logic. It does not know whether its calls return at once, wait, or return twice.

use crate::shop::{Log, Refused, Shop};
use cps_runtime::cps;

/// An order, with all that has been done for it so far.
#[derive(Clone, Default)]
pub struct Checkout {
    reserved: Vec<&'static str>,
    paid: u32,
}

#[cps(multi)]
impl Checkout {
    /// Buys all the items and gives their price, or else undoes what it has done.
    pub fn buy(&mut self, items: &[&'static str], shop: &mut impl Shop, log: &mut impl Log) -> Result<u32, Refused> {
        let result = self.attempt(items, shop);
        if let Err(why) = result {
            log.log(&format!("{why:?}: returning {} and {:?}", self.paid, self.reserved)).cps();
            self.undo(shop);
        }
        result
    }

    fn attempt(&mut self, items: &[&'static str], shop: &mut impl Shop) -> Result<u32, Refused> {
        let mut total = 0;
        for &item in items {
            total += shop.reserve(item).cps()?;
            self.reserved.push(item);
        }
        shop.charge(total).cps()?;
        self.paid = total;
        shop.ship().cps()?;
        Ok(total)
    }

    fn undo(&mut self, shop: &mut impl Shop) {
        if self.paid > 0 {
            shop.refund(self.paid).cps();
            self.paid = 0;
        }
        while let Some(item) = self.reserved.pop() {
            shop.release(item).cps();
        }
    }
}
