//! TCP. A call that would block suspends the green thread instead.

use super::Io;
use super::reactor::Watched;
use cps_runtime::cps;
use mio::Interest;
use std::io::{Error, ErrorKind, Read, Result, Write};
use std::net::{Shutdown, SocketAddr};
use std::time::Duration;

/// How long `accept` waits when the system has run out of something. No event says when it has more.
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);

/// A socket that waits for connections.
pub struct TcpListener(Watched<mio::net::TcpListener>);

#[cps]
impl TcpListener {
    /// Listens on an address, with the standard library's backlog.
    pub fn bind(io: Io, address: SocketAddr) -> Result<Self> {
        Self::from_std(io, std::net::TcpListener::bind(address)?)
    }

    /// Takes over a listener, which can have any options.
    pub fn from_std(_io: Io, listener: std::net::TcpListener) -> Result<Self> {
        listener.set_nonblocking(true)?;
        Watched::new(mio::net::TcpListener::from_std(listener), Interest::READABLE).map(Self)
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> Result<SocketAddr> {
        self.0.socket.local_addr()
    }

    /// Waits for a connection. It passes over those that have failed, and waits out a lack of file descriptors or
    /// memory, so an error means that the listener itself is broken.
    pub fn accept(&self) -> Result<(TcpStream, SocketAddr)> {
        loop {
            let accepted = self.0.retry(mio::net::TcpListener::accept).cps();
            match accepted.and_then(|(stream, peer)| Ok((TcpStream::watch(stream)?, peer))) {
                Ok(connection) => return Ok(connection),
                Err(error) if is_failed_connection(&error) => {}
                Err(error) if is_shortage(&error) => Io::NEW.sleep(ACCEPT_PAUSE).cps(),
                Err(error) => return Err(error),
            }
        }
    }
}

/// Whether an error of `accept` is that of one connection, which it has taken off the queue.
fn is_failed_connection(error: &Error) -> bool {
    // The network errors that Linux passes on, from accept(2). That lists `EOPNOTSUPP` too, but it is also what a
    // socket that is no stream gives for ever.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    {
        use libc::{EHOSTDOWN, EHOSTUNREACH, ENETDOWN, ENETUNREACH, ENONET, ENOPROTOOPT, EPROTO};
        if let Some(EHOSTDOWN | EHOSTUNREACH | ENETDOWN | ENETUNREACH | ENONET | ENOPROTOOPT | EPROTO) =
            error.raw_os_error()
        {
            return true;
        }
    }
    matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset | ErrorKind::TimedOut)
}

/// Whether the system has run out of something that closing other sockets would give back.
fn is_shortage(error: &Error) -> bool {
    // `ENOSPC` is epoll's limit on the sockets that it watches.
    #[cfg(not(windows))]
    const CODES: &[i32] = &[libc::EMFILE, libc::ENFILE, libc::ENOBUFS, libc::ENOSPC];
    // `WSAEMFILE` and `WSAENOBUFS`.
    #[cfg(windows)]
    const CODES: &[i32] = &[10024, 10055];
    error.kind() == ErrorKind::OutOfMemory || error.raw_os_error().is_some_and(|code| CODES.contains(&code))
}

/// A connection, without buffers; [`Buffered`](super::Buffered) adds them. One thread can read while another writes.
///
/// Dropping it closes it.
pub struct TcpStream(Watched<mio::net::TcpStream>);

#[cps]
impl TcpStream {
    fn watch(stream: mio::net::TcpStream) -> Result<Self> {
        Watched::new(stream, Interest::READABLE | Interest::WRITABLE).map(Self)
    }

    /// Opens a connection, and waits until it is made or refused.
    pub fn connect(_io: Io, address: SocketAddr) -> Result<Self> {
        let stream = Self::watch(mio::net::TcpStream::connect(address)?)?;
        stream.0.retry(connection_state).cps()?;
        Ok(stream)
    }

    /// Waits for some bytes, and returns how many it read. Zero is the end of the stream.
    pub fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        self.retry(|mut socket| socket.read(buffer))
    }

    /// Makes a call until it does not block.
    pub(super) fn retry<T>(&self, call: impl FnMut(&mio::net::TcpStream) -> Result<T>) -> Result<T> {
        self.0.retry(call).cps()
    }

    /// Waits until some bytes can be written, and returns how many were.
    pub fn write(&self, bytes: &[u8]) -> Result<usize> {
        match self.0.retry(|mut socket| socket.write(bytes)).cps()? {
            0 if !bytes.is_empty() => Err(ErrorKind::WriteZero.into()),
            count => Ok(count),
        }
    }

    /// Writes all the bytes. If it times out or is cancelled, some may have been sent.
    pub fn write_all(&self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.write(bytes)?..];
        }
        Ok(())
    }

    /// The socket, whose calls never wait.
    pub(super) fn socket(&self) -> &mio::net::TcpStream {
        &self.0.socket
    }

    pub(super) fn has_input(&self) -> bool {
        self.0.socket.peek(&mut [0]).is_ok_and(|count| count > 0)
    }

    /// Closes one direction, or both.
    pub fn shutdown(&self, how: Shutdown) -> Result<()> {
        self.0.socket.shutdown(how)
    }

    /// Sends small writes at once, rather than gathering them.
    pub fn set_nodelay(&self, is_on: bool) -> Result<()> {
        self.0.socket.set_nodelay(is_on)
    }

    /// The address of this end.
    pub fn local_addr(&self) -> Result<SocketAddr> {
        self.0.socket.local_addr()
    }

    /// The address of the other end.
    pub fn peer_addr(&self) -> Result<SocketAddr> {
        self.0.socket.peer_addr()
    }
}

/// The steps that `mio::net::TcpStream::connect` prescribes: a writable event alone does not show a connection.
fn connection_state(socket: &mio::net::TcpStream) -> Result<()> {
    match (socket.take_error()?, socket.peer_addr()) {
        (Some(error), _) => Err(error),
        (_, Err(error))
            if error.kind() == ErrorKind::NotConnected || error.raw_os_error() == Some(libc::EINPROGRESS) =>
        {
            Err(ErrorKind::WouldBlock.into())
        }
        (_, peer) => peer.map(drop),
    }
}

crate::opaque!(TcpListener);
crate::opaque!(TcpStream);
