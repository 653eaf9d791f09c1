//! A handler that tries every failure. Each call that can fail returns twice: once as it would, and once with an error.

use crate::shop::{Refused, Shop};
use cps_runtime::{Cont, Tag, cps, shift};

/// How one run has ended.
pub struct Run<S> {
    pub fault: Option<&'static str>,
    pub result: Result<u32, Refused>,
    pub service: S,
}

/// Each run has its own copy of this, and so of the `service`.
#[derive(Clone)]
pub struct Faulty<'p, S> {
    runs: Tag<'p, Vec<Run<S>>>,
    service: S,
    fault: Option<&'static str>,
}

#[cps]
impl<'p, S: Clone> Faulty<'p, S> {
    pub fn new(runs: Tag<'p, Vec<Run<S>>>, service: S) -> Self {
        Self { runs, service, fault: None }
    }

    pub fn finish(self, result: Result<u32, Refused>) -> Vec<Run<S>> {
        vec![Run { fault: self.fault, result, service: self.service }]
    }

    fn maybe_fail(&mut self, operation: &'static str) -> Result<(), Refused> {
        let fails = shift!(self.runs, |k: Cont<bool, Vec<Run<S>>>| {
            [true, false].into_iter().flat_map(|fails| k.resume(fails)).collect()
        });
        if fails {
            self.fault = Some(operation);
            return Err(Refused::Unavailable);
        }
        Ok(())
    }
}

#[cps(effect, multi)]
impl<S: Shop + Clone> Shop for Faulty<'_, S> {
    fn reserve(&mut self, item: &'static str) -> Result<u32, Refused> {
        self.maybe_fail(item).cps()?;
        self.service.reserve(item).cps()
    }

    fn release(&mut self, item: &'static str) {
        self.service.release(item).cps();
    }

    fn charge(&mut self, amount: u32) -> Result<(), Refused> {
        self.maybe_fail("charge").cps()?;
        self.service.charge(amount).cps()
    }

    fn refund(&mut self, amount: u32) {
        self.service.refund(amount).cps();
    }

    fn ship(&mut self) -> Result<(), Refused> {
        self.maybe_fail("ship").cps()?;
        self.service.ship().cps()
    }
}
