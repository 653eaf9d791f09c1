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

#[cps_runtime::cps]
mod loops {
    use crate::counting::live_bytes;
    use cps_runtime::{Cont, OnceCont, Tag, capture, control, escape, jump, prompt, reset, shift, wind};

    fn turn(p: Tag<'_, isize>, way: u32) {
        match way {
            0 => shift!(p, |k: Cont<(), isize>| jump!(k, ())),
            1 => shift!(p, |k: Cont<(), isize>| jump!(k.clone(), ())),
            2 => shift!(p, |k: Cont<(), isize>| if std::hint::black_box(true) { k(()) } else { k(()) + k(()) }),
            3 => control!(p, |k: Cont<(), isize>| k(())),
            4 => capture!(p, |_: Cont<(), isize>| ()),
            5 => wind!((), turn(p, 0), ()),
            6 => wind!((), turn(p, 4), ()),
            7 => escape!(|out| if way == 0 { cps_runtime::abort!(out, ()) } else { turn(p, 0) }),
            8 => _ = prompt!(|_| turn(p, 0)),
            9 => shift!(p, |k: OnceCont<(), isize>| jump!(k, ())),
            _ => (0..10).for_each(|way| turn(p, way)),
        }
    }

    fn in_for(p: Tag<'_, isize>, way: u32) -> isize {
        let before = live_bytes();
        for _ in 0..2_000 {
            turn(p, way);
        }
        live_bytes() - before
    }

    fn in_while(p: Tag<'_, isize>, way: u32) -> isize {
        let (before, mut turns) = (live_bytes(), String::new());
        while turns.len() < 2_000 {
            turn(p, way);
            turns.push('.');
            turn(p, way);
        }
        live_bytes() - before
    }

    #[test]
    fn a_loop_of_multi_shot_captures_takes_constant_memory() {
        for way in 0..=10 {
            let grown = [reset!(prompt!(|p| in_for(p, way))), reset!(prompt!(|p| in_while(p, way)))];
            assert!(grown.iter().all(|&bytes| bytes < 16 << 10), "way {way}: {grown:?} bytes");
        }
    }
}
