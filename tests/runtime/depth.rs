//! Nothing overflows a small stack.

use corosensei::Coroutine;
use cps_runtime::{OnceCont, ShiftingFnOnce, cps, reset, shift, shifting, with_room};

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

#[cps_runtime::cps]
mod nested {
    use cps_runtime::{OnceCont, Tag, prompt, reset, shift};

    fn in_handler(n: u64) -> u64 {
        if n == 0 {
            return 0;
        }
        shift!(|k: OnceCont<u64, u64>| {
            let below: u64 = in_handler(n - 1);
            k(below) + 1
        })
    }

    fn in_tagged_handler(p: Tag<'_, u64>, n: u64) -> u64 {
        if n == 0 {
            return 0;
        }
        shift!(p, |k: OnceCont<u64, u64>| {
            let below = in_tagged_handler(p, n - 1);
            k(below) + 1
        })
    }

    fn under_reset(n: u64) -> u64 {
        if n == 0 { shift!(|k: OnceCont<u64, u64>| k(0) * 2) } else { 1 + reset!(under_reset(n - 1)) }
    }

    fn in_place(n: u64) -> u64 {
        if n == 0 { shift!(|_| 0u64) } else { 1 + plain(n - 1) }
    }

    fn plain(n: u64) -> u64 {
        reset!(in_place(n))
    }

    pub fn recursion(depth: u64) -> [u64; 4] {
        let tagged = reset!(prompt!(|p| in_tagged_handler(p, depth)));
        [reset!(in_handler(depth)), tagged, reset!(under_reset(depth)), plain(depth)]
    }
}

#[test]
fn recursion_through_handlers_and_resets() {
    assert_eq!(on_small_stack(|| nested::recursion(DEPTH)), [DEPTH; 4]);
}

#[test]
fn recursion_through_a_reset_out_of_sight() {
    #[cps(u64)]
    fn step(n: u64) -> u64 {
        if n == 0 { shift!(|_| 0) } else { 1 + eval(n - 1) }
    }

    fn eval(n: u64) -> u64 {
        reset!(step(n))
    }

    assert_eq!(on_small_stack(|| eval(DEPTH)), DEPTH);
}

#[test]
fn a_chain_of_closures() {
    type Code = Box<dyn ShiftingFnOnce<'static, (), u64, Output = u64>>;

    let total = on_small_stack(|| {
        let first: Code = Box::new(shifting!(|| 0));
        let chain = (0..DEPTH).fold(first, |inner, _| Box::new(shifting!(move || 1 + inner.call_once(()).cps())));
        reset!(chain.call_once(()).cps())
    });
    assert_eq!(total, DEPTH);
}

#[cps]
mod large {
    use cps_runtime::{OnceCont, reset, shift};
    use std::hint::black_box;

    fn captured(n: u32) -> u32 {
        let buffer = [1u8; 1 << 20];
        let below = if n == 0 { shift!(|k: OnceCont<u32, u32>| k(0) * 2) } else { captured(n - 1) };
        below + u32::from(black_box(&buffer)[0])
    }

    fn in_place(n: u32) -> u32 {
        let buffer = [1u8; 1 << 20];
        let below = if n == 0 { shift!(|_| 7u32) } else { in_place(n - 1) };
        below + u32::from(black_box(&buffer)[0])
    }

    /// Its buffer is not alive across a shift, so no type shows how large its native frame is.
    fn unforeseen(n: u32) -> u32 {
        let first = u32::from(black_box(&[black_box(1u8); 300 << 10])[0]);
        first + if n == 0 { shift!(|k: OnceCont<u32, u32>| k(0) * 2) } else { unforeseen(n - 1) }
    }

    #[test]
    fn frames_larger_than_the_stack() {
        assert_eq!(super::on_small_stack(|| [reset!(captured(19)), reset!(in_place(19))]), [40, 7]);
    }

    #[test]
    fn frames_that_no_check_foresees() {
        assert_eq!(reset!(unforeseen(199)), 400);
    }
}

#[inline(never)]
fn here() -> usize {
    let local = std::hint::black_box(0u8);
    std::hint::black_box(&raw const local).addr()
}

/// The address of the native stack in a resumption.
fn resumed_at() -> usize {
    let k: OnceCont<(), usize> = reset!({
        shift!(|k: OnceCont<(), usize>| k);
        here()
    });
    k.resume(())
}

fn resumes_on_this_stack() -> bool {
    here().abs_diff(resumed_at()) < 32 << 10
}

#[test]
fn the_stack_grows_inside_and_after_a_foreign_one() {
    fn deep_enough() {
        assert_eq!(deep::resumptions(DEPTH), DEPTH);
    }

    let in_stacker = || {
        stacker::grow(4 << 20, || assert!(resumes_on_this_stack()));
        stacker::grow(4 << 20, deep_enough);
    };
    let in_coroutine = || _ = Coroutine::<(), (), ()>::new(|_, ()| deep_enough()).resume(());
    for foreign in [in_stacker as fn(), in_coroutine] {
        let twice = move || {
            for _ in 0..2 {
                foreign();
                assert!(resumes_on_this_stack());
                deep_enough();
            }
        };
        std::thread::spawn(twice).join().unwrap();
    }
}

#[test]
fn coroutines_leave_their_resets_in_any_order() {
    let start = || {
        let mut coroutine = Coroutine::new(|yielder, ()| {
            with_room(|| {
                yielder.suspend(());
                deep::resumptions(DEPTH)
            })
        });
        coroutine.resume(());
        coroutine
    };
    let [mut first, abandoned, mut last] = [start(), start(), start()];
    assert_eq!(first.resume(()).as_return(), Some(DEPTH));
    assert!(resumes_on_this_stack());
    drop(abandoned);
    assert_eq!(last.resume(()).as_return(), Some(DEPTH));
    assert_eq!(deep::resumptions(DEPTH), DEPTH);
}

#[test]
fn checks_alternate_with_those_of_stacker() {
    fn descend(n: u64) -> u64 {
        if n == 0 { 0 } else { stacker::maybe_grow(32 << 10, 4 << 20, || with_room(|| 1 + descend(n - 1))) }
    }

    assert_eq!(on_small_stack(|| descend(DEPTH)), DEPTH);
}

/// A segment that was mapped anew would take a page fault.
#[test]
#[cfg(target_os = "linux")]
fn calls_at_the_edge_of_a_stack_reuse_one_segment() {
    fn page_faults() -> u64 {
        let stat = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
        stat.rsplit_once(") ").unwrap().1.split(' ').nth(7).unwrap().parse().unwrap()
    }

    fn to_the_edge() -> u64 {
        if resumes_on_this_stack() {
            return std::hint::black_box(to_the_edge());
        }
        let before = page_faults();
        (0..10_000).for_each(|_| assert!(!resumes_on_this_stack()));
        page_faults() - before
    }

    let faults = on_small_stack(to_the_edge);
    assert!(faults < 5_000, "{faults} page faults");
}
