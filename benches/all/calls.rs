//! Recursive functions that may shift and do not, beside the same text as plain Rust. The argument is a depth.

use crate::group;
use cps_runtime::shifting;
use cps_std::generator::{Generator, Yielder};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::LazyLock;

pub struct Node {
    value: u64,
    children: [Option<Box<Node>>; 2],
}

pub struct Folder {
    size: u64,
    folders: Vec<Folder>,
}

pub enum Term {
    Number(u64),
    Sum(Box<Term>, Box<Term>),
    Quotient(Box<Term>, Box<Term>),
}

fn node(depth: u64) -> Option<Box<Node>> {
    (depth > 0).then(|| Box::new(Node { value: depth, children: [node(depth - 1), node(depth - 1)] }))
}

fn folder(depth: u64) -> Folder {
    Folder { size: depth, folders: (0..if depth > 0 { 2 } else { 0 }).map(|_| folder(depth - 1)).collect() }
}

fn term(depth: u64) -> Term {
    let part = || Box::new(term(depth - 1));
    match depth {
        0 => Term::Number(7),
        1 => Term::Quotient(part(), part()),
        _ => Term::Sum(part(), part()),
    }
}

const DEPTHS: [u64; 2] = [4, 13];

/// The inputs of each depth, which are made outside the timing.
struct Inputs {
    node: Option<Box<Node>>,
    folder: Folder,
    term: Term,
    numbers: Vec<u64>,
}

fn inputs(depth: u64) -> &'static Inputs {
    static ALL: LazyLock<[Inputs; 2]> = LazyLock::new(|| {
        let numbers = |depth: u64| {
            (0..1_u64 << depth).map(|it| it.wrapping_mul(0x9E37_79B9_7F4A_7C15).swap_bytes() >> 1).collect()
        };
        DEPTHS.map(|it| Inputs { node: node(it), folder: folder(it), term: term(it), numbers: numbers(it) })
    });
    &ALL[usize::from(depth == DEPTHS[1])]
}

macro_rules! functions {
    ($(#[$attribute:meta])? mod $name:ident, |$out:ident: $Out:ty, $item:ident| $report:expr) => {
        $(#[$attribute])?
        mod $name {
            use super::*;

            fn report($out: $Out, $item: u64) {
                $report
            }

            pub fn fibonacci(n: u64, out: $Out) -> u64 {
                if n == 1000 {
                    report(out, n);
                }
                if n < 2 { n } else { fibonacci(n - 1, out) + fibonacci(n - 2, out) }
            }

            pub fn sum(tree: &Option<Box<Node>>, out: $Out) -> u64 {
                let Some(node) = tree else { return 0 };
                if node.value > 1000 {
                    report(out, node.value);
                }
                sum(&node.children[0], out) + node.value + sum(&node.children[1], out)
            }

            pub fn size(folder: &Folder, out: $Out) -> u64 {
                let mut total = folder.size;
                for inner in &folder.folders {
                    total += size(inner, out);
                }
                if total == u64::MAX {
                    report(out, total);
                }
                total
            }

            pub fn evaluate(term: &Term, out: $Out) -> Result<u64, String> {
                match term {
                    Term::Number(number) => Ok(*number),
                    Term::Sum(left, right) => Ok(evaluate(left, out)? + evaluate(right, out)?),
                    Term::Quotient(left, right) => {
                        let (left, right) = (evaluate(left, out)?, evaluate(right, out)?);
                        if right == 0 {
                            report(out, left);
                        }
                        left.checked_div(right).ok_or_else(|| format!("{left} / 0"))
                    }
                }
            }

            pub fn sort(numbers: &mut [u64], out: $Out) {
                if numbers.len() < 2 {
                    return;
                }
                let (last, mut smaller) = (numbers.len() - 1, 0);
                if numbers[last] == u64::MAX {
                    report(out, numbers[last]);
                }
                for at in 0..last {
                    if numbers[at] < numbers[last] {
                        numbers.swap(at, smaller);
                        smaller += 1;
                    }
                }
                numbers.swap(smaller, last);
                let (low, high) = numbers.split_at_mut(smaller);
                sort(low, out);
                sort(&mut high[1..], out);
            }
        }
    };
}

functions!(#[cps_runtime::cps] mod shifting, |out: Yielder<'_, u64>, item| out.give(item).cps());
functions!(mod direct, |out: &Cell<u64>, item| out.set(black_box(item)));

/// A group for one call, whose result is the only item of a generator.
macro_rules! compare {
    ($group:ident, |$depth:ident, $out:ident| $ours:expr, $plain:expr) => {
        group! {
            $group(DEPTHS):
            ours($depth) => Generator::new(shifting!(move |$out: Yielder<'_, u64>| $out.give($ours).cps())).next(),
            plain($depth) => { let $out = &Cell::new(0); $plain },
        }
    };
}

compare!(fibonacci, |n, out| shifting::fibonacci(n + 5, out).cps(), direct::fibonacci(n + 5, out));
compare!(sum, |n, out| shifting::sum(&inputs(n).node, out).cps(), direct::sum(&inputs(n).node, out));
compare!(size, |n, out| shifting::size(&inputs(n).folder, out).cps(), direct::size(&inputs(n).folder, out));
compare!(
    evaluate,
    |n, out| shifting::evaluate(&inputs(n).term, out).cps().unwrap(),
    direct::evaluate(&inputs(n).term, out)
);
compare!(
    sort,
    |n, out| {
        let mut numbers = inputs(n).numbers.clone();
        shifting::sort(&mut numbers, out).cps();
        numbers[0]
    },
    {
        let mut numbers = inputs(n).numbers.clone();
        direct::sort(&mut numbers, out);
        numbers[0]
    }
);
