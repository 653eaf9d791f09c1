//! Workloads whose handlers only resume last or not at all. They compile to plain calls, and capture nothing.

pub use workloads::*;

#[cps_runtime::cps]
mod workloads {
    use cps_runtime::{reset, shift};
    use std::hint::black_box;

    fn load(state: &i64) -> i64 {
        shift!(|k| k(black_box(*state)))
    }

    fn store(state: &mut i64, value: i64) {
        shift!(|k| {
            *state = value;
            k(())
        })
    }

    fn tick(state: &mut i64) -> i64 {
        loop {
            match load(state) {
                0 => return 0,
                left => store(state, left - 1),
            }
        }
    }

    pub fn countdown(mut state: i64) -> i64 {
        reset!(tick(&mut state))
    }

    pub fn fibonacci_recursive(n: i64) -> i64 {
        if n < 2 { n } else { fibonacci_recursive(n - 1) + fibonacci_recursive(n - 2) }
    }

    struct Link {
        first: i64,
        rest: Option<Box<Link>>,
    }

    fn multiply(link: &Link) -> i64 {
        match (link.first, &link.rest) {
            (0, _) => shift!(|_| 0),
            (x, None) => x,
            (x, Some(rest)) => x.wrapping_mul(multiply(rest)),
        }
    }

    fn product(factors: &Link) -> i64 {
        reset!(multiply(factors))
    }

    pub fn product_early(n: i64) -> i64 {
        let factors =
            (1..1000).fold(Link { first: 0, rest: None }, |rest, first| Link { first, rest: Some(Box::new(rest)) });
        (0..n).map(|_| product(black_box(&factors))).sum()
    }

    fn emit(total: &mut i64, item: i64) {
        shift!(|k| {
            *total += black_box(item);
            k(())
        })
    }

    pub fn iterator(n: i64) -> i64 {
        let mut total = 0;
        reset!(for item in 0..n + 1 {
            emit(&mut total, item);
        });
        total
    }

    /// Lines of 1, 2, … `lines` dollars, then zero bytes.
    struct Input {
        lines: i64,
        line: i64,
        left: i64,
    }

    fn read(input: &mut Input) -> u8 {
        shift!(|k| if input.line > input.lines {
            k(0)
        } else if input.left == 0 {
            input.line += 1;
            input.left = input.line;
            k(b'\n')
        } else {
            input.left -= 1;
            k(b'$')
        })
    }

    fn scan_lines(input: &mut Input, total: &mut i64) {
        let mut seen = 0;
        loop {
            match read(input) {
                b'$' => seen += 1,
                b'\n' => emit(total, std::mem::take(&mut seen)),
                _ => shift!(|_| ()),
            }
        }
    }

    pub fn parsing_dollars(lines: i64) -> i64 {
        let mut total = 0;
        reset!(scan_lines(&mut Input { lines, line: 1, left: 1 }, &mut total));
        total
    }

    /// A handler that rejects the multiples of one prime, and passes other questions outward.
    struct Sieve<'a> {
        prime: i64,
        outer: Option<&'a Sieve<'a>>,
    }

    fn is_prime(mut sieve: Option<&Sieve<'_>>, n: i64) -> bool {
        while let Some(handler) = sieve {
            if shift!(|k| k(n % handler.prime == 0)) {
                return false;
            }
            sieve = handler.outer;
        }
        shift!(|k| k(true))
    }

    fn sum_primes(sieve: Option<&Sieve<'_>>, from: i64, end: i64, total: i64) -> i64 {
        for n in from..end {
            if is_prime(sieve, n) {
                return reset!(sum_primes(Some(&Sieve { prime: n, outer: sieve }), n + 1, end, total + n));
            }
        }
        total
    }

    pub fn handler_sieve(end: i64) -> i64 {
        reset!(sum_primes(None, 2, end, 0))
    }
}
