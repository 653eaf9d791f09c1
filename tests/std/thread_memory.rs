//! What green threads cost, and that they give it back.

use crate::counting::live_bytes;
use crate::{AGES, run};
use cps_runtime::{cps, shifting};
use cps_std::thread::{Io, Receiver, channel};
use std::time::Duration;

#[test]
fn a_sleeping_thread_takes_at_most_300_bytes() {
    // The scheduler's tables are as full as they are with a million.
    const THREADS: isize = 1_000_000 / 16;
    let each = run(shifting!(|io: Io| {
        let before = live_bytes();
        for _ in 0..THREADS {
            io.spawn(shifting!(move || io.sleep(AGES).cps()));
        }
        io.yield_now().cps();
        (live_bytes() - before) / THREADS
    }));
    assert!(each <= 300, "{each} bytes");
}

#[cps]
fn churn(io: Io, silent: &Receiver<()>, rounds: u32) {
    for _ in 0..rounds {
        let receiver = silent.clone();
        let victim = io.spawn(shifting!(move || io.timeout(AGES, shifting!(|| receiver.receive().cps())).cps()));
        let quick = io.spawn(shifting!(move || io.wait(async { vec![0; 100] }).cps()));
        io.spawn(shifting!(move || io.sleep(AGES).cps())).thread().cancel();
        io.spawn(shifting!(|| vec![0; 100]));
        assert!(io.timeout(AGES, shifting!(move || quick.join().cps())).cps().is_ok());
        assert!(io.timeout(Duration::ZERO, shifting!(|| silent.receive().cps())).cps().is_err());
        victim.thread().cancel();
    }
}

#[test]
fn a_soak_of_spawn_timeout_and_cancel_takes_flat_memory() {
    let growth = run(shifting!(|io: Io| {
        let (_sender, silent) = channel(1);
        churn(io, &silent, 200).cps();
        let before = live_bytes();
        churn(io, &silent, 10_000).cps();
        live_bytes() - before
    }));
    assert!(growth < 1000, "{growth} bytes");
}
