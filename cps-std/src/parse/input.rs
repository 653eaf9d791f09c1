//! The handle through which a parser reads its input.

use super::Error;
use super::buffer::{Buffer, Lent};
use crate::generator::Yielder;
use cps_runtime::cps;

const RUNNING: &str = "a parser that is running has its buffer";

/// A parser's input. A call that needs bytes which have not come yet suspends the parser.
///
/// Each call that reads a run of bytes takes a limit. So whatever the input says, the bytes that wait to be consumed
/// are at most that limit plus the chunks that you have fed and it has not reached.
pub struct Input<'a> {
    pub(super) parser: Yielder<'a, Lent, Lent>,
    pub(super) buffer: Lent,
}

crate::opaque!(Input<'_>);

#[cps]
impl<'a> Input<'a> {
    /// How many bytes have been consumed since the start.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.buffer().dropped + self.buffer().position as u64
    }

    /// The next byte, which is not consumed; or `None` at the end.
    pub fn peek(&mut self) -> Option<u8> {
        if self.is_empty() {
            self.wait_for(1).ok()?;
        }
        Some(self.buffer().bytes[self.buffer().position])
    }

    /// Consumes one byte.
    pub fn byte(&mut self) -> Result<u8, Error> {
        if self.is_empty() {
            self.wait_for(1)?;
        }
        let byte = self.buffer().bytes[self.buffer().position];
        self.buffer_mut().position += 1;
        Ok(byte)
    }

    /// Consumes `N` bytes.
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        if self.is_short_of(N) {
            self.wait_for(N)?;
        }
        Ok(self.consume(N).try_into().expect("it has that length"))
    }

    /// Consumes `length` bytes. A length over the limit is refused before any is waited for.
    pub fn bytes(&mut self, length: usize, limit: usize) -> Result<&[u8], Error> {
        if length > limit {
            return Err(Error::TooLong { at: self.offset(), limit });
        }
        if self.is_short_of(length) {
            self.wait_for(length)?;
        }
        Ok(self.consume(length))
    }

    /// Consumes exactly these bytes. It fails at the first that differs.
    pub fn expect(&mut self, bytes: &'static [u8]) -> Result<(), Error> {
        if self.rest().starts_with(bytes) {
            self.consume(bytes.len());
            return Ok(());
        }
        for (checked, expected) in bytes.iter().enumerate() {
            self.wait_for(checked + 1)?;
            if self.rest()[checked] != *expected {
                return Err(Error::Expected { at: self.offset(), bytes });
            }
        }
        self.consume(bytes.len());
        Ok(())
    }

    /// Consumes the bytes that pass the test, up to the first that does not, or the end. Each is tested once.
    pub fn take_while(&mut self, limit: usize, mut test: impl FnMut(u8) -> bool) -> Result<&[u8], Error> {
        let length = self.count_while(limit, &mut test)?;
        Ok(self.consume(length))
    }

    /// Consumes a line, and gives it without its `\n` or `\r\n`, which do not count towards the limit.
    pub fn line(&mut self, limit: usize) -> Result<&[u8], Error> {
        if let Some(end) = memchr::memchr(b'\n', self.rest()).filter(|&end| end <= limit) {
            return Ok(self.consume_line(end));
        }
        let end = match self.count_while(limit, &mut |byte| byte != b'\n') {
            Err(_) if self.rest()[limit] == b'\r' => limit + 1,
            counted => counted?,
        };
        self.wait_for(end + 1)?;
        if self.rest()[end] != b'\n' {
            return Err(Error::TooLong { at: self.offset(), limit });
        }
        Ok(self.consume_line(end))
    }

    /// `end` is the position of its `\n`.
    #[inline]
    fn consume_line(&mut self, end: usize) -> &[u8] {
        let line = &self.consume(end + 1)[..end];
        line.strip_suffix(b"\r").unwrap_or(line)
    }

    fn count_while(&mut self, limit: usize, test: &mut impl FnMut(u8) -> bool) -> Result<usize, Error> {
        let mut count = 0;
        loop {
            let allowed = self.rest().len().min(limit.saturating_add(1));
            count += self.rest()[count..allowed].iter().take_while(|&&byte| test(byte)).count();
            if count > limit {
                return Err(Error::TooLong { at: self.offset(), limit });
            }
            if count < allowed || self.wait_for(count + 1).is_err() {
                return Ok(count);
            }
        }
    }

    #[inline]
    fn buffer(&self) -> &Buffer {
        self.buffer.as_ref().expect(RUNNING)
    }

    #[inline]
    fn buffer_mut(&mut self) -> &mut Buffer {
        self.buffer.as_mut().expect(RUNNING)
    }

    #[inline]
    fn rest(&self) -> &[u8] {
        &self.buffer().bytes[self.buffer().position..]
    }

    #[inline]
    fn consume(&mut self, length: usize) -> &[u8] {
        let buffer = self.buffer_mut();
        let bytes = &buffer.bytes[buffer.position..][..length];
        buffer.position += length;
        bytes
    }

    /// Callers test this before they wait. If it is false they then make no shifting call, and so need no frame.
    #[inline]
    fn is_short_of(&self, length: usize) -> bool {
        self.rest().len() < length
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.buffer().position >= self.buffer().bytes.len()
    }

    fn wait_for(&mut self, length: usize) -> Result<(), Error> {
        while self.is_short_of(length) {
            if self.buffer().is_ended {
                return Err(Error::Truncated { at: self.offset() + self.rest().len() as u64 });
            }
            self.buffer = self.parser.give(self.buffer.take()).cps();
        }
        Ok(())
    }
}
