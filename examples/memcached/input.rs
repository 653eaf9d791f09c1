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
    /// Its end is still to be read.
    TooLong,
    End,
}

#[cps]
pub fn read_line(connection: &mut Buffered) -> Result<Line> {
    let line = read_up_to(connection, MAX_LINE).cps()?;
    if !matches!(line, Line::TooLong) {
        return Ok(line);
    }
    let start = connection.read_exact(MAX_LINE).cps()?.to_vec();
    if !is_retrieval(&start) {
        return Ok(Line::TooLong);
    }
    Ok(match read_up_to(connection, MAX_RETRIEVAL_LINE - MAX_LINE).cps()? {
        Line::Whole(rest) => Line::Whole([start, rest].concat()),
        other => other,
    })
}

#[cps]
fn read_up_to(connection: &mut Buffered, limit: usize) -> Result<Line> {
    match connection.read_line(limit).cps() {
        Ok(line) => Ok(line.map_or(Line::End, |line| Line::Whole(line.to_vec()))),
        Err(error) if error.kind() == ErrorKind::InvalidData => Ok(Line::TooLong),
        Err(error) => Err(error),
    }
}

#[cps]
pub fn skip_line(connection: &mut Buffered) -> Result<()> {
    while let Line::TooLong = read_up_to(connection, MAX_LINE).cps()? {
        skip(connection, MAX_LINE).cps()?;
    }
    Ok(())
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
