//! Parsers for input that arrives in chunks. You write a function that reads one item as if all the bytes were there,
//! and it is suspended whenever they run out.
//!
//! ```
//! use cps_runtime::shifting;
//! use cps_std::parse::{Error, Input, Parser};
//!
//! let mut messages = Parser::new(shifting!(|input: &mut Input<'_>| -> Result<Vec<u8>, Error> {
//!     let length = u16::from_be_bytes(input.array().cps()?);
//!     Ok(input.bytes(length.into(), 1024).cps()?.to_vec())
//! }));
//! assert_eq!(messages.feed(b"\0\x02hi\0").collect::<Vec<_>>(), [Ok(b"hi".to_vec())]);
//! assert_eq!(messages.feed(b"\x03yo").count(), 0);
//! assert_eq!(messages.finish().collect::<Vec<_>>(), [Err(Error::Truncated { at: 8 })]);
//! ```

mod buffer;
mod input;

pub use input::Input;

use crate::generator::{self, Coroutine, Yielder};
use buffer::Lent;
use cps_runtime::{ShiftingFnMut, cps, shifting};
use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;

/// What is wrong with the input. `at` counts bytes from the start of all of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants explain their fields")]
pub enum Error {
    /// It ended inside an item.
    Truncated { at: u64 },
    /// What starts here is longer than its limit.
    TooLong { at: u64, limit: usize },
    /// These bytes should have started here.
    Expected { at: u64, bytes: &'static [u8] },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated { at } => write!(f, "the input ends inside an item, after {at} bytes"),
            Self::TooLong { at, limit } => write!(f, "what starts at byte {at} is longer than {limit} bytes"),
            Self::Expected { at, bytes } => write!(f, "expected `{}` at byte {at}", bytes.escape_ascii()),
        }
    }
}

impl std::error::Error for Error {}

/// Whether a parser's body has paused or ended. Only signatures name it.
pub type Step<'a> = generator::Step<'a, Lent, Lent>;

/// Runs a function that parses one item, again and again, on input that comes in chunks.
///
/// The items and errors are the same however the bytes are split. The first error is the last result.
pub struct Parser<'a, T, E = Error> {
    body: Coroutine<'a, Lent, Lent>,
    buffer: Lent,
    /// The body leaves each item here. If the step carried it, `Input` would have to name `T` and `E`.
    result: Rc<Cell<Option<Result<T, E>>>>,
}

#[cps]
impl<'a, T: 'a, E: 'a> Parser<'a, T, E> {
    /// `item` is called whenever there is input left, and must consume some of it.
    pub fn new<F>(mut item: F) -> Self
    where
        F: for<'i> ShiftingFnMut<'a, (&'i mut Input<'a>,), Step<'a>, Output = Result<T, E>> + 'a,
    {
        let result = Rc::new(Cell::new(None));
        let place = Rc::clone(&result);
        let body = Coroutine::new(shifting!(move |parser: Yielder<'a, Lent, Lent>, buffer| {
            let input = &mut Input { parser, buffer };
            while input.peek().cps().is_some() {
                let start = input.offset();
                // As a local, the result would be copied into the frame and out again.
                if !leave_result(item.call_mut((&mut *input,)).cps(), start..input.offset(), &place) {
                    return;
                }
                input.buffer = parser.give(input.buffer.take()).cps();
            }
        }));
        Self { body, buffer: Some(Box::default()), result }
    }
}

/// Leaves what was made of these bytes for the `Parser`, and says whether it is an item.
#[inline]
fn leave_result<T, E>(result: Result<T, E>, bytes: Range<u64>, place: &Cell<Option<Result<T, E>>>) -> bool {
    let is_item = result.is_ok();
    assert!(!is_item || !bytes.is_empty(), "a parser gave an item at byte {} and consumed nothing", bytes.start);
    place.set(Some(result));
    is_item
}

impl<'a, T, E> Parser<'a, T, E> {
    /// Adds a chunk, and gives the items that are now whole. Those that are not taken come first next time.
    pub fn feed(&mut self, chunk: &[u8]) -> impl Iterator<Item = Result<T, E>> + use<'_, 'a, T, E> {
        self.buffer.iter_mut().for_each(|buffer| buffer.extend(chunk));
        std::iter::from_fn(|| self.advance())
    }

    /// Ends the input, and gives the items that are left. If it ends inside one, that is an error.
    #[must_use = "the last item may be an error"]
    pub fn finish(mut self) -> impl Iterator<Item = Result<T, E>> {
        self.buffer.iter_mut().for_each(|buffer| buffer.is_ended = true);
        std::iter::from_fn(move || self.advance())
    }

    /// The bytes that have been fed and not consumed: after an item, those that follow it. An error leaves none.
    pub fn rest(&self) -> &[u8] {
        self.buffer.as_ref().map_or(&[], |buffer| &buffer.bytes[buffer.position..])
    }

    #[inline]
    fn advance(&mut self) -> Option<Result<T, E>> {
        self.buffer = self.body.resume(self.buffer.take())?.yielded().flatten();
        self.result.take()
    }
}

crate::opaque!(Parser<'_, T, E>);
