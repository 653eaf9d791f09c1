//! Loops of small choices over an array local, beside recursion that copies the array; and searches on several threads.

use crate::group;
use cps_runtime::{cps, shifting};
use cps_std::search::{Chooser, ReplayChooser, Search, replayed};
use rayon::iter::ParallelIterator;

type Board = [u8; 16];

#[inline]
fn is_safe(board: &Board, row: usize, column: u8) -> bool {
    (0..row).all(|other| board[other] != column && usize::from(board[other].abs_diff(column)) != row - other)
}

#[inline]
fn is_lucky(digits: &Board) -> bool {
    digits.iter().map(|&digit| u32::from(digit)).sum::<u32>().is_multiple_of(7)
}

/// Defines the searches, for the shifting functions `choose` and `require` that go with a `$handle`.
macro_rules! searches {
    ($(#[$cps:meta])* $handle:ty) => {
        /// Most branches fail, after some work.
        $(#[$cps])*
        pub fn queens(s: $handle, size: u64) {
            let mut board = [0; 16];
            for row in 0..size as usize {
                let column = s.choose(0..size as u8).cps();
                s.require(is_safe(&board, row, column)).cps();
                board[row] = column;
            }
        }

        /// Every branch goes to the end.
        $(#[$cps])*
        pub fn digits(s: $handle, length: u64) {
            let mut digits = [0; 16];
            for at in 0..length as usize {
                digits[at] = s.choose(0..4).cps();
            }
            s.require(is_lucky(&digits)).cps();
        }

        /// Most branches fail, after almost no work.
        $(#[$cps])*
        pub fn derangements(s: $handle, size: u64) {
            let (mut is_used, mut at) = ([false; 16], 0);
            while at < size as u8 {
                let item = s.choose(0..size as u8).cps();
                if is_used[usize::from(item)] || item == at {
                    s.require(false).cps();
                }
                is_used[usize::from(item)] = true;
                at += 1;
            }
        }
    };
}

/// A user's own operators, on `shift!`.
#[derive(Clone, Copy)]
pub struct Raw;

#[cps]
impl Raw {
    fn choose(self, items: std::ops::Range<u8>) -> u8 {
        cps_runtime::shift!(|k: cps_runtime::Cont<u8, usize>| items.map(|item| k(item)).sum())
    }

    fn require(self, condition: bool) {
        if !condition {
            cps_runtime::shift!(|_| 0usize)
        }
    }
}

mod raw {
    use super::*;
    searches!(
        #[cps(usize, multi)]
        Raw
    );
}

mod cloning {
    use super::*;
    searches!(#[cps(multi)] Chooser<'_>);
}

mod replaying {
    use super::*;
    searches!(#[cps] ReplayChooser<'_>);
}

mod plain {
    use super::{Board, is_lucky, is_safe};

    fn with<T: Copy>(mut array: [T; 16], at: usize, item: T) -> [T; 16] {
        array[at] = item;
        array
    }

    pub fn queens(board: Board, row: usize, size: u64) -> usize {
        if row == size as usize {
            return 1;
        }
        let columns = (0..size as u8).filter(|&column| is_safe(&board, row, column));
        columns.map(|column| queens(with(board, row, column), row + 1, size)).sum()
    }

    pub fn digits(chosen: Board, at: usize, length: u64) -> usize {
        if at == length as usize {
            return is_lucky(&chosen).into();
        }
        (0..4).map(|digit| digits(with(chosen, at, digit), at + 1, length)).sum()
    }

    pub fn derangements(is_used: [bool; 16], at: usize, size: u64) -> usize {
        if at == size as usize {
            return 1;
        }
        let items = (0..size as usize).filter(|&item| !is_used[item] && item != at);
        items.map(|item| derangements(with(is_used, item, true), at + 1, size)).sum()
    }
}

#[track_caller]
fn checked(count: usize, expected: usize) {
    assert_eq!(count, expected);
}

macro_rules! groups {
    ($($group:ident: $name:ident($size:literal) == $count:literal;)*) => {$(
        group! { $group([$size]):
            ours(n) => checked(Search::depth_first(shifting!(multi, move |s| cloning::$name(s, n).cps())).count(), $count),
            raw_shift(n) => checked(cps_runtime::reset!({ raw::$name(Raw, n).cps(); 1 }), $count),
            by_replay(n) => {
                let body = replayed(shifting!(move |s: ReplayChooser<'_>| replaying::$name(s, n).cps()));
                checked(Search::depth_first(body).count(), $count)
            },
            plain(n) => checked(plain::$name(Default::default(), 0, n), $count),
        }
    )*};
}

groups! {
    array_queens: queens(8) == 92;
    array_digits: digits(8) == 9321;
    array_derangements: derangements(8) == 14_833;
}

/// A second or more each on one thread, and too slow for a debug build. `RAYON_NUM_THREADS` sets the number of threads.
#[divan::bench_group(sample_count = 1, sample_size = 1, ignore = cfg!(debug_assertions))]
mod long_search {
    use super::*;

    macro_rules! benches {
        ($($sequential:ident, $parallel:ident: $body:expr => $count:literal;)*) => {$(
            #[divan::bench]
            fn $sequential() {
                checked(Search::depth_first($body).count(), $count);
            }

            #[divan::bench]
            fn $parallel() {
                checked(Search::parallel($body).count(), $count);
            }
        )*};
    }

    benches! {
        sequential, parallel: shifting!(multi, |s| cloning::queens(s, 13).cps()) => 73_712;
        replayed_sequential, replayed_parallel:
            replayed(shifting!(|s: ReplayChooser<'_>| replaying::queens(s, 12).cps())) => 14_200;
    }
}
