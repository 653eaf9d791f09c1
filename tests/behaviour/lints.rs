//! Generated code needs no `#[allow]`, so it builds where lints are forbidden.
#![forbid(dead_code, unreachable_code, unreachable_patterns, unused_assignments, unused_braces, unused_labels)]
#![forbid(unused_must_use, unused_mut, unused_parens, unused_variables, unused_qualifications)]
#![forbid(unsafe_code, unused_lifetimes, trivial_casts, redundant_semicolons, non_snake_case, path_statements)]

use cps_runtime::{OnceCont, catch_panic, cps, escape, finally, prompt, reset, shift, wind};

one_shot! { functions:
    macro_rules! paused { ($value:expr) => { pause($value) } }

    fn only_with_shifting_closures(run: impl Fn(u8) -> u8) -> u8 { run(1) }
    fn never(why: String) -> ! { pause(why); give_up() }
    fn short(text: String) -> usize { pause(text).len() }
    fn base_case(n: u8, kept: String) -> u8 { if n > 9 { give_up() } else { pause((n, kept)).0 } }
    fn patterns((a, b): (String, u8), _: Noisy, mut c: String) -> String { c += &pause(a); format!("{c}{b}") }
    fn holds(a: Noisy, b: &Noisy, n: u8) -> bool { pause(n) > 0 && a.0 == b.0 }
    fn tail() -> bool { holds(Noisy("a"), &Noisy("b"), pause(1)) }

    #[must_use]
    fn wanted(kept: String) -> usize { pause(kept).len() }

    fn run() {
        let kept = String::new();
        log((only_with_shifting_closures(|n| { pause(n) }), short("a".into()), base_case(1, kept), paused!(1)));
        log((patterns(("a".into(), 1), Noisy("unnamed"), "c".into()), tail()));
        let _ = wanted(String::new());
        if pause(false) {
            never(String::new());
        }
    }
}

one_shot! { adaptors:
    fn run() {
        let (kept, step) = (String::from("kept"), 2);
        log(Some(1).map(|n| { pause(n) }).and_then(|n| { if n > 1 { return None } Some(pause(n)) }));
        log((0..3).map(move |n| pause(n + step)).take(2).collect::<Vec<_>>());
        for n in (0..2).map(|n| pause(n)) { log(n) }
        (0..2).for_each(|n| { log(pause(n)) });
        log(kept);
    }
}

macro_rules! give_back {
    ($value:expr) => {
        return $value
    };
}

#[cps(u8)]
fn leaves(kept: String) -> u8 {
    shift!(|k| { k(()) });
    let _: u8 = wind!((), if kept.is_empty() { give_back!(1) } else { 2 }, ());
    let _ = catch_panic!(if kept.len() > 9 {
        return 3;
    });
    finally!({ escape!(|_out| { 1 }) }, ());
    wind!((), { return 4 }, ())
}

#[test]
fn operators() {
    assert_eq!(reset!(leaves("a".into())), 4);
    let (text, mut count) = (String::from("ab"), 1);
    count += 1;
    let taken = reset!(move {
        let kept = String::new();
        count + shift!(|k: OnceCont<usize, usize>| { k(text.len()) + 1 }) + kept.len()
    });
    assert_eq!(taken, 5);
    assert_eq!(
        reset!(prompt!(|tag| {
            String::from("a") + &shift!(tag, |k: OnceCont<String, String>| { k("b".into()) + "c" })
        })),
        "abc"
    );
}
