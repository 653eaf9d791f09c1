//! The handle through which a parser reads its input.

use super::{Buffer, Error, Paused, Step};
use cps_runtime::{OnceCont, Tag, cps, shift};

/// A parser's input. A call that needs bytes which have not come yet suspends the parser.
///
/// Each call that reads a run of bytes takes a limit. So whatever the input says, the bytes that wait to be consumed
/// are at most that limit plus the chunks that you have fed and it has not reached.
pub struct Input<'a> {
    tag: Tag<'a, Step<'a>>,
    buffer: Buffer,
}

crate::opaque!(Input<'_>);

#[cps]
impl<'a> Input<'a> {
    pub(super) fn new(tag: Tag<'a, Step<'a>>) -> Self {
        Self { tag, buffer: Buffer::default() }
    }

    /// How many bytes have been consumed since the start.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.buffer.dropped + self.buffer.position as u64
    }

    /// The next byte, which is not consumed; or `None` at the end.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        if let Some(&byte) = self.rest().first() {
            return Some(byte);
        }
        self.wait_for(1).ok().map(|()| self.rest()[0])
    }

    /// Consumes one byte.
    #[inline]
    pub fn byte(&mut self) -> Result<u8, Error> {
        if !self.rest().is_empty() {
            return Ok(self.consume(1)[0]);
        }
        self.array().map(|[byte]| byte)
    }

    /// Consumes `N` bytes.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        self.wait_for(N)?;
        Ok(self.consume(N).try_into().expect("it has that length"))
    }

    /// Consumes `length` bytes. A length over the limit is refused before any is waited for.
    pub fn bytes(&mut self, length: usize, limit: usize) -> Result<&[u8], Error> {
        if length > limit {
            return Err(Error::TooLong { at: self.offset(), limit });
        }
        self.wait_for(length)?;
        Ok(self.consume(length))
    }

    /// Consumes exactly these bytes. It fails at the first that differs.
    #[inline]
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
        let end = match self.count_while(limit, &mut |byte| byte != b'\n') {
            Err(_) if self.rest()[limit] == b'\r' => limit + 1,
            counted => counted?,
        };
        self.wait_for(end + 1)?;
        if self.rest()[end] != b'\n' {
            return Err(Error::TooLong { at: self.offset(), limit });
        }
        let line = &self.consume(end + 1)[..end];
        Ok(line.strip_suffix(b"\r").unwrap_or(line))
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
    fn rest(&self) -> &[u8] {
        &self.buffer.bytes[self.buffer.position..]
    }

    #[inline]
    fn consume(&mut self, length: usize) -> &[u8] {
        self.buffer.position += length;
        &self.buffer.bytes[self.buffer.position - length..self.buffer.position]
    }

    #[inline]
    fn wait_for(&mut self, length: usize) -> Result<(), Error> {
        if self.rest().len() >= length {
            return Ok(());
        }
        while self.rest().len() < length {
            if self.buffer.is_ended {
                return Err(Error::Truncated { at: self.offset() + self.rest().len() as u64 });
            }
            self.pause();
        }
        Ok(())
    }

    /// Suspends the body, and lends the buffer to the `Parser` until that resumes it.
    pub(super) fn pause(&mut self) {
        let buffer = std::mem::take(&mut self.buffer);
        self.buffer = shift!(self.tag, |k: OnceCont<'a, Buffer, Step<'a>>| Step(Some(Paused { buffer, k })));
    }
}
