//! Push parsers.

use crate::counting::live_bytes;
use crate::panic_message;
use cps_runtime::{cps, shifting};
use cps_std::parse::{Error, Input, Parser};
use fastrand::Rng;

type Item = Result<Vec<u8>, Error>;

const LIMIT: usize = 4;

/// The first byte says which method reads the rest.
#[cps]
fn item(input: &mut Input<'_>) -> Item {
    Ok(match input.byte().cps()? {
        b'a' => input.array::<2, _>().cps()?.to_vec(),
        b'b' => {
            let length = input.byte().cps()? % 8;
            input.bytes(length.into(), LIMIT).cps()?.to_vec()
        }
        b'e' => input.expect(b"12").cps().map(|()| Vec::new())?,
        b'l' => input.line(LIMIT).cps()?.to_vec(),
        b'o' => vec![input.offset() as u8],
        b'p' => Vec::from_iter(input.peek().cps()),
        b'w' => input.take_while(LIMIT, |byte| byte.is_ascii_digit()).cps()?.to_vec(),
        other => vec![other],
    })
}

fn parser() -> Parser<'static, Vec<u8>> {
    Parser::new(shifting!(|input: &mut Input<'_>| item(input).cps()))
}

fn parse(bytes: &[u8]) -> Vec<Item> {
    let mut parser = parser();
    let mut items = Vec::from_iter(parser.feed(bytes));
    items.extend(parser.finish());
    items
}

fn ok(text: &str) -> Item {
    Ok(text.into())
}

#[test]
fn each_method_consumes_what_it_says() {
    let items = ["xy", "abc", "", "one", "two", "w", "12"].map(ok);
    assert_eq!(parse(b"axyb3abce12lone\nltwo\r\npw12"), items);
    assert_eq!(parse(b"xxo"), ["x", "x", "\x03"].map(ok));
    assert_eq!([parse(b""), parse(b"p"), parse(b"w12")], [vec![], vec![ok("")], vec![ok("12")]]);
}

#[test]
fn any_split_gives_the_same_items_and_errors() {
    const PIECES: [&[u8]; 12] = [b"a", b"b", b"e", b"e12", b"l", b"o", b"p", b"w", b"1", b"23", b"\r", b"\n"];
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let bytes = Vec::from_iter((0..rng.usize(..16)).flat_map(|_| rng.choice(PIECES).unwrap()).copied());
        let (mut parser, mut items, mut left) = (parser(), Vec::new(), &bytes[..]);
        while !left.is_empty() {
            let chunk = left.split_off(..rng.usize(..=left.len().min(5))).unwrap();
            // Items that are not taken have to wait their turn.
            items.extend(parser.feed(chunk).take(rng.usize(..4)));
        }
        items.extend(parser.finish());
        assert_eq!(items, parse(&bytes), "seed {seed}: {}", bytes.escape_ascii());
    }
}

#[test]
fn a_length_may_reach_its_limit() {
    assert_eq!(parse(b"b41234l1234\nl1234\r\nw1234"), ["1234"; 4].map(ok));
}

#[test]
fn a_length_over_its_limit_is_refused_without_waiting_for_the_end() {
    for (bytes, at) in [("b5", 2), ("w12345", 1), ("l12345\n", 1), ("l12345", 1), ("l1234\r\r", 1)] {
        let items = Vec::from_iter(parser().feed(bytes.as_bytes()));
        assert_eq!(items, [Err(Error::TooLong { at, limit: LIMIT })], "{bytes:?}");
    }
}

#[test]
fn input_that_ends_inside_an_item_is_an_error() {
    for whole in [&b"axy"[..], b"b3abc", b"e12", b"l1234\r\n"] {
        for end in 1..whole.len() {
            assert_eq!(parse(&whole[..end]), [Err(Error::Truncated { at: end as u64 })]);
        }
    }
}

#[test]
fn the_first_error_is_the_last_result() {
    let mut parser = parser();
    assert_eq!(Vec::from_iter(parser.feed(b"xe2x")), [ok("x"), Err(Error::Expected { at: 2, bytes: b"12" })]);
    assert_eq!((parser.feed(b"x").count(), parser.rest()), (0, &b""[..]));
    assert_eq!(parser.finish().count(), 0);
}

#[test]
fn errors_say_where_they_are() {
    let messages = [&b"xa"[..], b"b7", b"e?"].map(|bytes| parse(bytes).pop().unwrap().unwrap_err().to_string());
    let expected = [
        "the input ends inside an item, after 2 bytes",
        "what starts at byte 2 is longer than 4 bytes",
        "expected `12` at byte 1",
    ];
    assert_eq!(messages, expected);
}

#[test]
fn rest_is_what_follows_the_last_item_taken() {
    let mut parser = parser();
    assert_eq!(parser.feed(b"lhead\nbody").next(), Some(ok("head")));
    assert_eq!(parser.rest(), b"body");
}

#[test]
fn take_while_tests_each_byte_once() {
    let mut parser = Parser::new(shifting!(|input: &mut Input<'_>| -> Result<usize, Error> {
        let mut tests = 0;
        let test = |byte| {
            tests += 1;
            byte != b'.'
        };
        input.take_while(usize::MAX, test).cps()?;
        input.byte().cps()?;
        Ok(tests)
    }));
    assert_eq!(Vec::from_iter(b"abcd.".chunks(1).filter_map(|chunk| parser.feed(chunk).next())), [Ok(5)]);
}

#[test]
fn an_item_that_consumes_nothing_panics_instead_of_repeating() {
    let mut parser = Parser::new(shifting!(|input: &mut Input<'_>| Ok::<_, Error>(input.peek().cps())));
    assert!(panic_message(|| parser.feed(b"x").next()).contains("consumed nothing"));
}

#[test]
fn a_long_stream_takes_constant_memory() {
    let mut parser = parser();
    let mut feed = |times| (0..times).map(|_| parser.feed(b"\nl1234\nl12").count()).sum::<usize>();
    feed(100);
    let before = live_bytes();
    assert_eq!((feed(10_000), live_bytes()), (20_000, before));
}
