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

#[test]
fn closures_that_are_passed_shift_more_than_once() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::{Cont, reset, shift};
        fn flip() -> bool {
            shift!(|k: Cont<bool, Vec<String>>| [k(true), k(false)].concat())
        }
        fn fail() -> ! {
            shift!(|_| Vec::new())
        }
        fn letter(text: &str, wanted: char) -> &str {
            match text.strip_prefix(wanted) {
                Some(rest) => rest,
                None => fail(),
            }
        }
        fn b(text: &str) -> &str {
            letter(text, 'b')
        }
        fn many<'t>(text: &'t str, item: &dyn Fn(&'t str) -> &'t str) -> &'t str {
            if flip() { many(item(text), item) } else { text }
        }
        fn either<T, F>(left: F, right: impl FnOnce() -> T + Clone) -> T
        where
            F: FnOnce() -> T + Clone,
        {
            if flip() { left() } else { right() }
        }
        fn each<T, U>(items: &[T], change: impl Fn(&T) -> U) -> Vec<U>
        where
            U: Clone,
        {
            let mut all = Vec::new();
            for item in items {
                all.push(change(item));
            }
            all
        }
        fn apply(text: &str, parser: fn(&str) -> &str) -> &str {
            parser(text)
        }
        pub fn rests(text: &str) -> Vec<String> {
            reset!({
                let wanted = 'a';
                let rest = many(text, &|text| letter(text, wanted));
                let rest = either(|| apply(rest, b), || rest);
                vec![rest.to_owned()]
            })
        }
        pub fn signs() -> Vec<String> {
            reset!({
                let (numbers, unit) = (vec![1, 2], String::from("m"));
                let signed = each(&numbers, |&n| {
                    if flip() {
                        return format!("{n}{unit}");
                    }
                    format!("{}", -n)
                });
                vec![signed.join(" ") + &unit]
            })
        }
        pub fn plain() -> Vec<i32> {
            each(&[1], |n| n + 1)
        }
    }

    assert_eq!(program::rests("aab"), ["", "b", "ab", "aab"]);
    assert_eq!(program::signs(), ["1m 2mm", "1m -2m", "-1 2mm", "-1 -2m"]);
    assert_eq!(program::plain(), [2]);
}

#[test]
fn a_callee_delimits_a_shifting_closure() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn bail() -> i32 {
            shift!(|_: OnceCont<i32, Option<i32>>| None)
        }
        fn attempt<'a>(body: impl ShiftingFnOnce<'a, (), Option<i32>, Output = i32> + 'a) -> Option<i32> {
            reset!(Some(body.call_once(()).cps()))
        }
        pub fn run(fails: bool) -> Option<i32> {
            attempt(shifting!(|| if fails { bail() } else { 1 }))
        }
    }

    assert_eq!((program::run(true), program::run(false)), (None, Some(1)));
}
