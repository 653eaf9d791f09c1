//! Handlers for tests. Their operations only return.

use crate::shop::{Log, Refused, Shop};
use cps_runtime::cps;
use std::collections::BTreeMap;

const PRICE: u32 = 30;

#[derive(Clone, Debug, PartialEq)]
pub struct Memory {
    stock: BTreeMap<&'static str, u32>,
    balance: u32,
    parcels: u32,
}

impl Memory {
    pub fn with_balance(balance: u32) -> Self {
        Self { stock: [("kettle", 1), ("mug", 2)].into(), balance, parcels: 0 }
    }
}

#[cps(effect, multi)]
impl Shop for Memory {
    fn reserve(&mut self, item: &'static str) -> Result<u32, Refused> {
        let left = self.stock.get_mut(item).filter(|left| **left > 0).ok_or(Refused::OutOfStock)?;
        *left -= 1;
        Ok(PRICE)
    }

    fn release(&mut self, item: &'static str) {
        *self.stock.entry(item).or_default() += 1;
    }

    fn charge(&mut self, amount: u32) -> Result<(), Refused> {
        self.balance = self.balance.checked_sub(amount).ok_or(Refused::CardDeclined)?;
        Ok(())
    }

    fn refund(&mut self, amount: u32) {
        self.balance += amount;
    }

    fn ship(&mut self) -> Result<(), Refused> {
        self.parcels += 1;
        Ok(())
    }
}

#[derive(Clone, Default)]
pub struct Lines(pub Vec<String>);

#[cps(effect)]
impl Log for Lines {
    fn log(&mut self, line: &str) {
        self.0.push(line.to_owned());
    }
}
