//! A connection with buffers, which take memory only while they hold bytes.

use super::park::spend;
use super::{TcpStream, linger};
use cps_runtime::cps;
use std::cell::RefCell;
use std::io::{Error, ErrorKind, Read, Result, Write};
use std::net::Shutdown;
use std::rc::Rc;

/// The most that one call reads ahead, or that is held back from writing.
const BLOCK: usize = 16 << 10;
/// What an empty buffer keeps.
const IDLE: usize = 2 << 10;

/// Lends a buffer that all connections read into first, so that an idle one needs no large buffer of its own.
pub(super) fn with_scratch<R>(work: impl FnOnce(&mut [u8]) -> R) -> R {
    thread_local!(static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; BLOCK]));
    SCRATCH.with_borrow_mut(|scratch| work(scratch))
}

/// A connection that reads ahead, and gathers what is written.
///
/// It sends what it holds before it waits to read, so a reply needs no [`flush`](Self::flush). End with
/// [`close`](Self::close): dropping it sends only what can go without waiting.
pub struct Buffered {
    /// Shared only with the thread that outlives `close`.
    stream: Rc<TcpStream>,
    input: Vec<u8>,
    /// How much of `input` has been consumed.
    position: usize,
    output: Vec<u8>,
}

crate::opaque!(Buffered);

#[cps]
impl Buffered {
    /// Wraps a connection. Its buffers are allocated when they are first needed.
    pub fn new(stream: TcpStream) -> Self {
        Self { stream: Rc::new(stream), input: Vec::new(), position: 0, output: Vec::new() }
    }

    /// The connection.
    pub fn stream(&self) -> &TcpStream {
        &self.stream
    }

    /// Waits for some bytes, and consumes up to `limit` of them. It gives none at the end of the stream.
    pub fn read(&mut self, limit: usize) -> Result<&[u8]> {
        spend().cps();
        if limit > 0 && self.unread().is_empty() {
            self.fill()?;
        }
        Ok(self.consume(limit.min(self.unread().len())))
    }

    /// Consumes exactly `length` bytes. The buffer grows only as they come, and a timeout loses none.
    ///
    /// # Errors
    /// [`ErrorKind::UnexpectedEof`] if the stream ends first.
    pub fn read_exact(&mut self, length: usize) -> Result<&[u8]> {
        spend().cps();
        while self.unread().len() < length {
            if !self.fill()? {
                return Err(truncated());
            }
        }
        Ok(self.consume(length))
    }

    /// Consumes a line, and gives it without its `\n` or `\r\n`; or `None` at the end of the stream. A timeout loses
    /// nothing.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidData`] for a line of more than `limit` bytes, and [`ErrorKind::UnexpectedEof`] for one that
    /// the stream ends in. Neither consumes it.
    pub fn read_line(&mut self, limit: usize) -> Result<Option<&[u8]>> {
        spend().cps();
        let mut searched = 0;
        loop {
            let end = memchr::memchr(b'\n', &self.unread()[searched..]).map(|at| searched + at);
            searched = end.unwrap_or(self.unread().len());
            let length = searched - usize::from(self.unread()[..searched].ends_with(b"\r"));
            if length > limit {
                return Err(Error::new(ErrorKind::InvalidData, format!("a line is longer than {limit} bytes")));
            }
            if end.is_some() {
                return Ok(Some(&self.consume(searched + 1)[..length]));
            }
            if !self.fill()? {
                return if searched == 0 { Ok(None) } else { Err(truncated()) };
            }
        }
    }

    /// Adds bytes to what is to be sent. It waits only while more than a block is unsent.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.output.len() + bytes.len() > BLOCK {
            self.flush()?;
        }
        if bytes.len() > BLOCK {
            return self.stream.write_all(bytes).cps();
        }
        self.output.extend_from_slice(bytes);
        Ok(())
    }

    /// Sends all that has been written.
    pub fn flush(&mut self) -> Result<()> {
        while !self.output.is_empty() {
            let count = self.stream.write(&self.output).cps()?;
            self.output.drain(..count);
        }
        self.output.shrink_to(IDLE);
        Ok(())
    }

    /// Sends all that has been written, and closes the connection.
    ///
    /// Input that is unread, or comes later, would reset the connection, and the peer could lose the reply. So the socket
    /// stays open in the background and discards its input until the peer closes too, for 30 seconds at most. This call
    /// waits for that only if there is unread input. It does so for two seconds at most, as does the end of
    /// [`run`](super::run).
    pub fn close(mut self) -> Result<()> {
        self.flush()?;
        self.stream.shutdown(Shutdown::Write)?;
        linger::start(Rc::clone(&self.stream)).cps();
        Ok(())
    }

    fn unread(&self) -> &[u8] {
        &self.input[self.position..]
    }

    fn consume(&mut self, length: usize) -> &[u8] {
        self.position += length;
        &self.input[self.position - length..self.position]
    }

    /// Reads ahead, and returns whether there was more.
    fn fill(&mut self) -> Result<bool> {
        send_what_fits(self.stream.socket(), &mut self.output)?;
        // Input that has already come needs no wait, so a peer with no room for the output does not hold it up.
        if !self.output.is_empty() && !self.stream.has_input() {
            self.flush()?;
        }
        self.input.drain(..std::mem::take(&mut self.position));
        self.input.shrink_to(IDLE.max(2 * self.input.len()));
        let input = &mut self.input;
        let read = |mut socket: &mio::net::TcpStream| {
            with_scratch(|scratch| socket.read(scratch).inspect(|&count| input.extend_from_slice(&scratch[..count])))
        };
        Ok(self.stream.retry(read).cps()? > 0)
    }
}

/// Sends from the front of `output` until it is empty or the socket would block.
fn send_what_fits(mut socket: &mio::net::TcpStream, output: &mut Vec<u8>) -> Result<()> {
    while !output.is_empty() {
        match socket.write(output) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(count) => drop(output.drain(..count)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    output.shrink_to(IDLE);
    Ok(())
}

impl Drop for Buffered {
    fn drop(&mut self) {
        // There is nobody to tell of an error.
        _ = send_what_fits(self.stream.socket(), &mut self.output);
    }
}

fn truncated() -> Error {
    Error::new(ErrorKind::UnexpectedEof, "the connection ended in the middle of a message")
}
