//! `cargo bench`, or `cargo bench --profile dev` for debug builds.
//!
//! Each group has `ours`, and what to compare it with. Unless it says otherwise, its argument is how often it repeats.

mod calls;
mod effects;
mod forks;
mod generators;
mod library;
mod operators;
mod parsers;
mod replay;
mod search;
mod shapes;
mod threads;

const SIZES: [u64; 2] = [1, 10_000];

fn main() {
    divan::Divan::default()
        .max_time(std::time::Duration::from_millis(300))
        .min_time(std::time::Duration::from_millis(30))
        .config_with_args()
        .main();
}

/// `group! { name: ours(n) => …, peer(n) => … }` is a group of benchmarks for each of `SIZES`.
macro_rules! group {
    ($group:ident $(($sizes:expr))?: $($name:ident($n:ident) => $body:expr),+ $(,)?) => {
        crate::group!(@in $group, [$($sizes,)? crate::SIZES], $($name($n) => $body),+);
    };
    (@in $group:ident, [$sizes:expr $(, $default:expr)?], $($name:ident($n:ident) => $body:expr),+) => {
        mod $group {
            use super::*;

            $(
                #[divan::bench(args = $sizes)]
                fn $name(bencher: divan::Bencher, size: u64) {
                    bencher.bench_local(|| {
                        let $n = std::hint::black_box(size);
                        $body
                    });
                }
            )+
        }
    };
}

use group;
