//! The same work with a plain generator, a forkable one, a lending one, and a coroutine that is lent a value.

use cps_runtime::{cps, shifting};
use cps_std::generator::{
    Coroutine, Generator, LendingGenerator, LendingYielder, Lent, MultiGenerator, MultiYielder, Yielder,
};
use std::hint::black_box;

use super::data::{Node, total};

/// Defines the generators that are compared with their forkable forms.
macro_rules! bodies {
    ($module:ident: $Generator:ident, $Yielder:ident $(, $multi:ident)?) => {
        pub mod $module {
            use super::*;

            pub fn count(n: u64) -> u64 {
                total($Generator::new(shifting!($($multi,)? move |out: $Yielder<'_, u64>| {
                    for item in 0..n {
                        out.give(item).cps();
                    }
                })))
            }

            pub fn collatz(n: u64) -> u64 {
                total($Generator::new(shifting!($($multi,)? move |out: $Yielder<'_, u64>| {
                    let (mut item, mut left) = (27_u64, n);
                    while left > 0 {
                        out.give(item).cps();
                        item = if item & 1 == 0 { item / 2 } else { 3 * item + 1 };
                        left -= 1;
                    }
                })))
            }

            pub fn history(n: u64) -> u64 {
                total($Generator::new(shifting!($($multi,)? move |out: $Yielder<'_, u64>| {
                    let mut last = vec![1_u64; 8];
                    for turn in 0..n {
                        last[turn as usize % 8] += turn;
                        out.give(last[0]).cps();
                    }
                })))
            }

            #[cps($($multi)?)]
            fn give_nodes(node: &Node, out: $Yielder<'_, u64>) {
                out.give(node.value).cps();
                for child in &node.children {
                    give_nodes(child, out);
                }
            }

            pub fn nodes(root: &Node) -> u64 {
                total($Generator::new(shifting!($($multi,)? move |out: $Yielder<'_, u64>| give_nodes(root, out).cps())))
            }
        }
    };
}

bodies!(plain: Generator, Yielder);
bodies!(forkable: MultiGenerator, MultiYielder, multi);

pub mod lending {
    use super::*;

    /// As `plain::history`, but each item is a borrow of the whole list.
    pub fn history(n: u64) -> u64 {
        let mut lists = LendingGenerator::new(shifting!(move |out: LendingYielder<'_, &[u64]>| {
            let mut last = vec![1_u64; 8];
            for turn in 0..n {
                last[turn as usize % 8] += turn;
                out.give(&last).cps();
            }
        }));
        total(std::iter::from_fn(|| Some(lists.next()?[0])))
    }
}

pub mod lent {
    use super::*;

    /// As `plain::history`, but the caller owns the list.
    pub fn history(n: u64) -> u64 {
        let mut script = Coroutine::new(shifting!(move |out: Yielder<'_, (), _>, last: Lent<Vec<u64>>| {
            for turn in 0..n {
                last.with(|last| last[turn as usize % 8] += turn);
                out.give(()).cps();
            }
        }));
        let mut last = black_box(vec![1_u64; 8]);
        total(std::iter::from_fn(|| script.resume_with(&mut last)?.yielded().map(|()| last[0])))
    }
}
