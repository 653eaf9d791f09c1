//! One checkout under three handlers: in memory, waiting on tokio, and with every failure in turn.

mod checkout;
mod faults;
mod memory;
mod remote;
mod shop;

use checkout::Checkout;
use cps_runtime::{Shared, prompt, reset, shifting};
use cps_std::future::{Awaiter, Task};
use faults::Faulty;
use memory::{Lines, Memory};
use remote::Remote;

const ITEMS: &[&str] = &["kettle", "mug"];

fn in_memory(balance: u32) {
    let (result, shop, log) = reset!({
        let (mut shop, mut log) = (Memory::with_balance(balance), Lines::default());
        let result = Checkout::default().buy(ITEMS, &mut shop, &mut log).cps();
        (result, shop, log)
    });
    println!("  {result:?} {:?}\n    {shop:?}", log.0);
}

async fn on_tokio(balance: u32) {
    let (requests, mut received) = tokio::sync::mpsc::channel(1);
    let printer = tokio::spawn(async move {
        while let Some(request) = received.recv().await {
            println!("  sent {request}");
        }
    });
    // A task's body is resumed once, and the prompt lets it call code that allows more.
    let task = Task::new(shifting!(move |awaiter: Awaiter<'_>| prompt!(move |_| {
        let mut shop = Remote { service: Memory::with_balance(balance), awaiter, requests };
        Checkout::default().buy(ITEMS, &mut shop, &mut Lines::default()).cps()
    })));
    let result = task.await;
    printer.await.expect("it does not panic");
    println!("  {result:?}");
}

fn with_every_failure(balance: u32) {
    // The log is made outside the prompt, so all runs share it. The shop is made inside, so each has its own.
    let log = Shared::new(Lines::default());
    let runs = reset!(prompt!(|runs| {
        let mut shop = Faulty::new(runs, Memory::with_balance(balance));
        let result = Checkout::default().buy(ITEMS, &mut shop, &mut log.clone()).cps();
        shop.finish(result)
    }));
    for run in runs {
        let is_unchanged = run.service == Memory::with_balance(balance);
        assert_eq!(is_unchanged, run.result.is_err(), "a failed checkout leaves nothing behind");
        println!("  {} fails: {:?}", run.fault.unwrap_or("nothing"), run.result);
    }
    for line in log.into_inner().0 {
        println!("  log: {line}");
    }
}

#[tokio::main]
async fn main() {
    println!("In memory");
    in_memory(100);
    in_memory(50);
    println!("On tokio");
    on_tokio(50).await;
    println!("With every failure");
    with_every_failure(100);
}
