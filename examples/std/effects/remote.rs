//! A handler that waits on tokio before each operation, as the client of a slow service would.

use crate::shop::{Refused, Shop};
use cps_runtime::cps;
use cps_std::future::Awaiter;
use std::time::Duration;
use tokio::sync::mpsc::Sender;

/// Reports each request to another task and waits for a while, and then lets the `service` answer it.
#[derive(Clone)]
pub struct Remote<'a, S> {
    pub service: S,
    pub awaiter: Awaiter<'a>,
    pub requests: Sender<String>,
}

#[cps]
impl<S> Remote<'_, S> {
    fn round_trip(&self, request: String) {
        self.awaiter.wait(self.requests.send(request)).cps().expect("the receiver outlives the senders");
        self.awaiter.wait(tokio::time::sleep(Duration::from_millis(1))).cps();
    }
}

#[cps(effect, multi)]
impl<S: Shop> Shop for Remote<'_, S> {
    fn reserve(&mut self, item: &'static str) -> Result<u32, Refused> {
        self.round_trip(format!("reserve {item}")).cps();
        self.service.reserve(item).cps()
    }

    fn release(&mut self, item: &'static str) {
        self.round_trip(format!("release {item}")).cps();
        self.service.release(item).cps();
    }

    fn charge(&mut self, amount: u32) -> Result<(), Refused> {
        self.round_trip(format!("charge {amount}")).cps();
        self.service.charge(amount).cps()
    }

    fn refund(&mut self, amount: u32) {
        self.round_trip(format!("refund {amount}")).cps();
        self.service.refund(amount).cps();
    }

    fn ship(&mut self) -> Result<(), Refused> {
        self.round_trip("ship".to_owned()).cps();
        self.service.ship().cps()
    }
}
