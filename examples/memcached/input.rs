//! Reads command lines within their limits, and passes over what is too long to keep.

use crate::request::is_retrieval;
use cps_runtime::cps;
use cps_std::thread::Buffered;
use std::io::{ErrorKind, Result};

const MAX_LINE: usize = 2 << 10;
/// Room for over 4,000 of the longest keys.
const MAX_RETRIEVAL_LINE: usize = 1 << 20;

pub enum Line {
    Whole(Vec<u8>),
    /// The last `MAX_LINE` bytes that were read of it. Its end is still to be read.
    TooLong(Vec<u8>),
    End,
}

#[cps]
pub fn read_line(connection: &mut Buffered) -> Result<Line> {
    let start = match read_up_to(connection, MAX_LINE).cps()? {
        Line::TooLong(start) if is_retrieval(&start) => start,
        line => return Ok(line),
    };
    Ok(match read_up_to(connection, MAX_RETRIEVAL_LINE - MAX_LINE).cps()? {
        Line::Whole(rest) => Line::Whole([start, rest].concat()),
        other => other,
    })
}

#[cps]
fn read_up_to(connection: &mut Buffered, limit: usize) -> Result<Line> {
    match connection.read_line(limit).cps() {
        Ok(line) => return Ok(line.map_or(Line::End, |line| Line::Whole(line.to_vec()))),
        Err(error) if error.kind() == ErrorKind::InvalidData => {}
        Err(error) => return Err(error),
    }
    let piece = connection.read_exact(limit).cps()?;
    Ok(Line::TooLong(piece[limit - MAX_LINE..].to_vec()))
}

/// Passes over the rest of a line that is too long, and returns at least its last `MAX_LINE` bytes.
#[cps]
pub fn skip_line(connection: &mut Buffered, mut last_piece: Vec<u8>) -> Result<Vec<u8>> {
    loop {
        match read_up_to(connection, MAX_LINE).cps()? {
            Line::TooLong(piece) => last_piece = piece,
            Line::Whole(end) => return Ok([last_piece, end].concat()),
            Line::End => return Ok(last_piece),
        }
    }
}

#[cps]
pub fn skip(connection: &mut Buffered, mut length: usize) -> Result<()> {
    while length > 0 {
        match connection.read(length).cps()?.len() {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            count => length -= count,
        }
    }
    Ok(())
}
