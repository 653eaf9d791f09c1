use cps_runtime::{OnceCont, cps, shift};

struct Cache(Option<u8>);

impl Cache {
    fn map<T>(&self, function: impl Fn(u8) -> T) -> Option<T> {
        println!("a lookup");
        self.0.map(function)
    }

    fn extend(&mut self, _: impl IntoIterator<Item = u8>) {}
}

struct Digits;

impl Iterator for Digits {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        None
    }
}

impl Digits {
    fn filter(self, _: impl Fn(&u8) -> bool) -> std::vec::IntoIter<u8> {
        vec![1].into_iter()
    }
}

struct Mean(u8);

impl std::iter::Sum<u8> for Mean {
    fn sum<I: Iterator<Item = u8>>(_: I) -> Self {
        Self(0)
    }
}

impl std::iter::Sum for Mean {
    fn sum<I: Iterator<Item = Self>>(_: I) -> Self {
        Self(0)
    }
}

#[cps]
fn ask(n: u8) -> u8 {
    shift!(|k: OnceCont<u8, ()>| k(n))
}

#[cps(())]
fn own_map(cache: Cache) -> Option<u8> {
    cache.map(|n| ask(n).cps())
}

#[cps(())]
fn own_extend(mut cache: Cache) {
    cache.extend((0..2).map(|n| ask(n).cps()));
}

#[cps(())]
fn own_step(digits: Digits) -> usize {
    digits.filter(|n| ask(*n).cps() > 0).count()
}

#[cps(())]
fn own_sum() -> Mean {
    (0..2).map(|n| ask(n).cps()).sum()
}

fn main() {}
