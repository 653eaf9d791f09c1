//! Nothing overflows a small stack.

const DEPTH: u64 = 100_000;

#[cps_runtime::cps]
mod deep {
    use cps_runtime::{Cont, OnceCont, reset, shift};

    fn in_place(n: u64) -> u64 {
        if n == 0 { shift!(|k| k(0)) } else { 1 + in_place(n - 1) }
    }

    fn in_coroutines(n: u64, text: String) -> u64 {
        if n == 0 { shift!(|k: OnceCont<u64, u64>| k(0) + 1) } else { 1 + in_coroutines(n - 1, text.clone()) }
    }

    fn in_closures(n: u64) -> u64 {
        if n == 0 { shift!(|k: Cont<u64, u64>| k(0) + k(1)) } else { 1 + in_closures(n - 1) }
    }

    pub fn recursion(depth: u64) -> [u64; 3] {
        [reset!(in_place(depth)), reset!(in_coroutines(depth, String::new())), reset!(in_closures(depth))]
    }

    pub fn resumptions(depth: u64) -> u64 {
        reset!({
            for _ in 0..depth {
                shift!(|k: Cont<(), u64>| k(()) + 1);
            }
            0
        })
    }

    /// Each continuation holds the one before it.
    pub struct Chain(#[allow(dead_code)] Option<OnceCont<'static, (), Chain>>);

    fn hold(_before: Chain) -> Chain {
        shift!(|k| Chain(Some(k)));
        Chain(None)
    }

    pub fn chain(length: u64) -> Chain {
        (0..length).fold(Chain(None), |before, _| reset!(hold(before)))
    }
}

fn on_small_stack<T: Send + 'static>(work: fn() -> T) -> T {
    std::thread::Builder::new().stack_size(64 << 10).spawn(work).unwrap().join().unwrap()
}

#[test]
fn deep_recursion() {
    assert_eq!(on_small_stack(|| deep::recursion(DEPTH)), [DEPTH, DEPTH + 1, 2 * DEPTH + 1]);
}

#[test]
fn deeply_nested_resumptions() {
    assert_eq!(on_small_stack(|| deep::resumptions(DEPTH)), DEPTH);
}

#[test]
fn dropping_continuations_that_hold_each_other() {
    let before_and_after = on_small_stack(|| {
        let before = crate::counting::live_bytes();
        drop(deep::chain(DEPTH));
        (before, crate::counting::live_bytes())
    });
    assert!(before_and_after.1 - before_and_after.0 < 1 << 16, "{before_and_after:?}");
}
