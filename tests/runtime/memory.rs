//! You pay for what you capture.

use crate::counting::{allocations, live_bytes};

#[cps_runtime::cps]
mod programs {
    use cps_runtime::{OnceCont, reset, shift};

    fn checked(n: u64, limit: &mut u64) -> u64 {
        shift!(|k| if n < *limit { k(n) } else { [0; 40] })
    }

    pub fn in_place(numbers: &[u64]) -> [u64; 40] {
        let mut limit = 10;
        reset!([numbers.iter().map(|&n| checked(n, &mut limit)).sum(); 40])
    }

    pub struct Paused(pub Option<OnceCont<'static, u64, Paused>>);

    fn descend(depth: u64) -> u64 {
        if depth == 0 { shift!(|k| Paused(Some(k))) } else { descend(depth - 1) + 1 }
    }

    /// Goes as deep as it is told, again and again.
    pub fn diver() -> Paused {
        reset!({
            let mut depth = 0;
            loop {
                depth = descend(depth) - depth;
            }
        })
    }
}

#[test]
fn handlers_that_run_in_place_allocate_nothing() {
    assert_eq!(allocations(|| [programs::in_place(&[1, 2])[0], programs::in_place(&[1, 20])[0]]), ([3, 0], 0));
}

#[test]
fn memory_goes_back_down_after_a_deep_call() {
    let before = live_bytes();
    let deep = programs::diver().0.unwrap().resume(100_000);
    assert!(live_bytes() - before > 800_000);
    let shallow = deep.0.unwrap().resume(0);
    assert!(live_bytes() - before < 1 << 16, "{} bytes", live_bytes() - before);
    drop(shallow);
}

#[test]
fn going_back_and_forth_across_chunks_allocates_once() {
    let mut paused = programs::diver().0.unwrap().resume(12).0.unwrap().resume(12);
    let ((), count) = allocations(|| (0..100).for_each(|_| paused = paused.0.take().unwrap().resume(12)));
    assert_eq!(count, 0);
}
