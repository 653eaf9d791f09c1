//! Programs that a `macro_rules!` puts together. Each fragment stays one piece.

use cps_runtime::{OnceCont, ShiftingFnOnce, cps, reset, shift, shifting};

macro_rules! with_expressions {
    ($sum:expr, $negative:literal, $range:expr, $point:expr, $closure:expr, $borrow:expr, $cast:expr, $branch:expr) => {
        one_shot! { expressions:
            #[derive(Debug, PartialEq)]
            struct Point { x: i32 }
            const SIZE: usize = $sum * 2;

            macro_rules! doubled { ($value:expr) => { $value * 2 } }

            fn does_not_shift() -> i32 { $sum * 2 - -$sum }

            fn run() {
                let kept = String::from("kept");
                log((does_not_shift(), SIZE, [0; $sum * 2].len(), 10 - $sum, pause($sum * 2), $sum as f32 / 2.0));
                log((i32::abs($negative), 3 - $negative, $range.len(), $closure(pause(1)), $borrow.len(), $cast < 4));
                log((vec![$sum * 2, pause(1)], vec![pause(0); $sum * 2], format!("{} {}", $sum * 2, pause(1))));
                log((matches!($sum * 2, 6 if $sum * pause(2) == 6), doubled!($sum), doubled!(pause(2) * $sum)));
                if pause(Point { x: 1 }) == $point {
                    log(stringify!($sum * 2));
                }
                match pause(-2) {
                    $negative..=0 => log("in range"),
                    _ => log("out of range"),
                }
                $branch
                log(kept);
            }
        }
    };
}

with_expressions!(
    1 + 2,
    -2,
    0..3,
    Point { x: 1 },
    |n: u8| n + 1,
    &[1, 2],
    3u8 as u32,
    if pause(true) {
        log("yes")
    }
);

macro_rules! with_patterns_and_types {
    ($either:pat, $range:pat, $binding:pat, $name:ident, $some:pat, $object:ty, $number:ty, $list:ty, $path:path) => {
        one_shot! { patterns_and_types:
            #[derive(Debug)]
            struct Wrapper<T>(T);

            fn show(shown: &$object, $binding: u8) -> $list {
                $name += pause(1);
                log((shown, $name));
                <$list>::new()
            }

            fn run() {
                let kept = String::new();
                for number in 0..4 {
                    if let n @ $either = pause(number) { log(n) }
                    if let &$range = pause(&number) { log("in range") }
                    if let $some = pause(Some(number)) { log("some") }
                    log((matches!(pause(number), _n @ $either), (number as $number) < 2, number as $number < 2));
                }
                let &$binding = pause(&1);
                $name += 1;
                let $path(inner) = $path(pause(2));
                log((show(&1, $name), inner, kept));
            }
        }
    };
}

with_patterns_and_types!(1 | 2, 2..=3, mut n, n, Some(0 | 3), dyn std::fmt::Debug + Send, u64, Vec<u8>, Wrapper<u8>);

macro_rules! with_the_rest {
    ($label:lifetime, $block:block, $visibility:vis, $item:item, $attribute:meta, $name:ident, $($statement:stmt),*) => {
        one_shot! { labels_blocks_and_statements:
            $item

            #[$attribute]
            $visibility fn whole() $block

            fn first<$label>(text: &$label str) -> &$label str { pause(&text[..1]) }

            fn run() {
                $label: loop {
                    loop {
                        if pause(false) $block else { break $label }
                    }
                }
                #[allow(redundant_semicolons)]
                { $($statement;)* log($name); }
                { $($statement)* log($name); }
                log((whole(), item(), first("ab")));
            }
        }
    };
}

with_the_rest!(
    'outer, { log(pause("block")) }, pub(crate), fn item() -> u8 { pause(1) }, inline, text,
    let mut text: String = pause("a").into(), text.push(pause('b')), log(&text)
);

#[test]
fn on_their_own() {
    macro_rules! check {
        ($sum:expr, $answer:ty) => {
            #[cps($answer)]
            fn ask(kept: String) -> u32 {
                shift!(|k: OnceCont<u32, $answer>| k($sum * 2)) + kept.len() as u32
            }

            assert_eq!(reset!($sum * 2), 6);
            assert_eq!(reset!($sum * shift!(|k| k(2) * $sum)), 18);
            assert_eq!(reset!(vec![ask(String::new()).cps()]), [6]);
            let closure = shifting!(|n: u32| $sum * n);
            assert_eq!(reset!(closure.call_once((2,))), 6);
        };
    }
    check!(1 + 2, Vec<u32>);
}
