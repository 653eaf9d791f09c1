//! `Parser`, beside a parser that starts an unfinished item again. The argument is a number of items, of 3 to 42 bytes.

use cps_runtime::{cps, shifting};
use cps_std::parse::{Error, Input, Parser};
use divan::Bencher;

/// What one TCP segment carries.
const CHUNK: usize = 1460;

/// The bytes that have come so far. A method gives `None` if it needs more.
struct Unread<'a>(&'a [u8]);

impl<'a> Unread<'a> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }
}

fn sum_restarting(stream: &[u8], item: impl Fn(&mut Unread<'_>) -> Option<u64>) -> u64 {
    let (mut buffer, mut total) = (Vec::new(), 0_u64);
    for chunk in stream.chunks(CHUNK) {
        buffer.extend_from_slice(chunk);
        let (mut unread, mut left) = (Unread(&buffer), buffer.len());
        while let Some(value) = item(&mut unread) {
            (total, left) = (total.wrapping_add(value), unread.0.len());
        }
        buffer.drain(..buffer.len() - left);
    }
    total
}

fn sum_suspending(stream: &[u8], mut parser: Parser<'_, u64>) -> u64 {
    stream.chunks(CHUNK).fold(0, |total, chunk| parser.feed(chunk).flatten().fold(total, u64::wrapping_add))
}

/// A kind, a length, and that many bytes. The last is a line feed, so each packet is a line too.
fn packets(count: usize) -> Vec<u8> {
    let packet = |at: usize| {
        let letters = at * 7919 % 40;
        [b'k', letters as u8 + b'0'].into_iter().chain((b'A'..).take(letters)).chain([b'\n'])
    };
    (0..count).flat_map(packet).collect()
}

fn length(digit: u8) -> usize {
    usize::from(digit - b'0') + 1
}

fn checksum(bytes: &[u8]) -> u64 {
    bytes.iter().map(|&byte| u64::from(byte)).sum()
}

#[cps]
fn header(input: &mut Input<'_>) -> Result<(u64, usize), Error> {
    Ok((input.byte().cps()?.into(), length(input.byte().cps()?)))
}

macro_rules! compare {
    ($group:ident, |$input:ident| $ours:expr, $restarting:expr) => {
        mod $group {
            use super::*;

            fn suspending(stream: &[u8]) -> u64 {
                sum_suspending(
                    stream,
                    Parser::new(shifting!(|$input: &mut Input<'_>| -> Result<u64, Error> { Ok($ours) })),
                )
            }

            fn restart(stream: &[u8]) -> u64 {
                sum_restarting(stream, |$input| Some($restarting))
            }

            #[divan::bench(args = [10, 10_000])]
            fn ours(bencher: Bencher, count: usize) {
                let stream = packets(count);
                assert_eq!(suspending(&stream), restart(&stream));
                bencher.bench_local(|| suspending(divan::black_box(&stream)));
            }

            #[divan::bench(args = [10, 10_000])]
            fn restarting(bencher: Bencher, count: usize) {
                let stream = packets(count);
                bencher.bench_local(|| restart(divan::black_box(&stream)));
            }
        }
    };
}

compare!(
    skipped_payload,
    |input| {
        let [kind, digit] = input.array().cps()?;
        u64::from(kind) + input.bytes(length(digit), 64).cps()?.len() as u64
    },
    u64::from(input.byte()?) + {
        let digit = input.byte()?;
        input.bytes(length(digit))?.len() as u64
    }
);
compare!(
    summed_payload,
    |input| {
        let (kind, length) = header(input).cps()?;
        kind + checksum(input.bytes(length, 64).cps()?)
    },
    u64::from(input.byte()?) + {
        let digit = input.byte()?;
        checksum(input.bytes(length(digit))?)
    }
);
compare!(
    byte_by_byte,
    |input| {
        let mut hash = u64::from(input.byte().cps()?);
        for _ in 0..length(input.byte().cps()?) {
            hash = hash.wrapping_mul(31) ^ u64::from(input.byte().cps()?);
        }
        hash
    },
    {
        let mut hash = u64::from(input.byte()?);
        for _ in 0..length(input.byte()?) {
            hash = hash.wrapping_mul(31) ^ u64::from(input.byte()?);
        }
        hash
    }
);
compare!(lines, |input| input.line(64).cps()?.len() as u64, {
    let end = input.0.iter().position(|&byte| byte == b'\n')?;
    input.bytes(end + 1)?.len() as u64 - 1
});
