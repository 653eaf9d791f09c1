//! Closures that shift, given to functions that are out of sight.

use cps_runtime::{OnceCont, ShiftingFn, ShiftingFnMut, ShiftingFnOnce, cps, reset, shift, shifting};

#[cps('a, B)]
fn retry<'a, B, T>(mut attempt: impl ShiftingFnMut<'a, (u32,), B, Output = Option<T>>) -> T {
    for turn in 0.. {
        if let Some(value) = attempt.call_mut((turn,)).cps() {
            return value;
        }
    }
    unreachable!()
}

#[cps('a, u32)]
fn measure<'a>(length: &dyn for<'t> ShiftingFn<'a, (&'t str,), u32, Output = usize>) -> usize {
    length.call((&String::from("local"),)).cps()
}

#[cps]
fn counted(n: u32) -> u32 {
    shift!(|k: OnceCont<u32, u32>| k(n) + 100)
}

#[test]
fn a_closure_may_change_what_it_captures() {
    let mut turns = Vec::new();
    let attempt = shifting!(|turn: u32| {
        turns.push(turn);
        (counted(turn).cps() == 2).then_some(7)
    });
    assert_eq!(reset!(retry(attempt)), 307);
    assert_eq!(turns, [0, 1, 2]);
}

#[test]
fn a_closure_may_borrow_its_argument() {
    let length = shifting!(|text: &str| counted(1).cps() as usize + text.len());
    assert_eq!(reset!(measure(&length).cps() as u32), 106);
}

#[cps]
mod jobs {
    use super::*;

    pub type Job = Box<dyn ShiftingFnOnce<'static, (), u32, Output = String>>;

    fn ask() -> u32 {
        shift!(|k: OnceCont<u32, u32>| k(2) + 1)
    }

    pub fn job(name: String) -> Job {
        Box::new(shifting!(move || name.repeat(ask() as usize)))
    }
}

#[test]
fn a_closure_can_be_boxed_and_called_later() {
    let job = jobs::job("abc".into());
    assert_eq!(reset!(job.call_once(()).cps().len() as u32), 7);
}
