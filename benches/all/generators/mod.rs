//! Generators as users write them, beside genawaiter and corosensei, and each kind of ours beside the plain one.

mod data;
mod kinds;
mod ours;
mod peers;

use data::{Data, total};
use kinds::{forkable, lending, lent, plain};
use peers::{awaiting, stackful};
use std::hint::black_box;
use std::sync::LazyLock;

static DATA: LazyLock<Data> = LazyLock::new(Data::new);

/// `compare!(name: ours => …, peer => …)` is a group of benchmarks, each of which must have the first one's result.
macro_rules! compare {
    ($group:ident: $first:ident => $expected:expr $(, $name:ident => $work:expr)+ $(,)?) => {
        compare!(@in $group, $expected, $first => $expected $(, $name => $work)+);
    };
    (@in $group:ident, $expected:expr, $($name:ident => $work:expr),+) => {
        mod $group {
            use super::*;

            $(
                #[divan::bench]
                fn $name(bencher: divan::Bencher) {
                    assert_eq!($work, $expected);
                    bencher.bench_local(|| $work);
                }
            )+
        }
    };
}

/// Runs a flat generator to its end, and makes one for only three items.
macro_rules! flat {
    ($all:ident, $three:ident: $function:ident($($argument:expr),+)) => {
        compare! {
            $all:
            ours => total(ours::$function($(black_box($argument)),+)),
            genawaiter => total(awaiting::$function($(black_box($argument)),+)),
            corosensei => total(stackful::$function($(black_box($argument)),+)),
        }
        compare! {
            $three:
            ours => total(ours::$function($(black_box($argument)),+).take(3)),
            genawaiter => total(awaiting::$function($(black_box($argument)),+).take(3)),
        }
    };
}

flat!(flat_count, first_three_of_count: count(4000));
flat!(flat_runs, first_three_of_runs: runs(&DATA.bytes));
flat!(flat_tokens, first_three_of_tokens: tokens(&DATA.text));
flat!(flat_merged, first_three_of_merged: merged(&DATA.evens, &DATA.triples));

compare!(tree_nodes: ours => total(ours::nodes(&DATA.tree)), corosensei => total(stackful::nodes(&DATA.tree)));
compare!(tree_leaves: ours => total(ours::leaves(&DATA.tree)), corosensei => total(stackful::leaves(&DATA.tree)));
compare!(tree_totals: ours => total(ours::totals(&DATA.tree)), corosensei => total(stackful::totals(&DATA.tree)));

compare!(kinds_count: plain => plain::count(black_box(4000)), forkable => forkable::count(black_box(4000)));
compare!(kinds_collatz: plain => plain::collatz(black_box(4000)), forkable => forkable::collatz(black_box(4000)));
compare!(kinds_nodes: plain => plain::nodes(&DATA.tree), forkable => forkable::nodes(&DATA.tree));
compare! {
    kinds_history:
    plain => plain::history(black_box(4000)),
    forkable => forkable::history(black_box(4000)),
    lending => lending::history(black_box(4000)),
    lent => lent::history(black_box(4000)),
}
