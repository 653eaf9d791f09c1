//! Parses a command line. Where `protocol.txt` is silent, this does what memcached 1.6 does.

use std::str::FromStr;

const MAX_KEY: usize = 250;

const UNKNOWN: &str = "ERROR";
const BAD_FORMAT: &str = "CLIENT_ERROR bad command line format";
const BAD_DELETE: &str = "CLIENT_ERROR bad command line format.  Usage: delete <key> [noreply]";
const BAD_DELTA: &str = "CLIENT_ERROR invalid numeric delta argument";
const BAD_EXPTIME: &str = "CLIENT_ERROR invalid exptime argument";

pub struct Request<'a> {
    /// The error is the line to reply with.
    pub command: Result<Command<'a>, &'static str>,
    /// `noreply`, which silences errors too.
    pub is_quiet: bool,
}

pub enum Command<'a> {
    Get(Retrieval<'a>),
    Store(Storage<'a>),
    Simple(Simple<'a>),
    Quit,
}

/// A command with no data in its request or its reply.
pub enum Simple<'a> {
    Incr { key: &'a [u8], delta: u64 },
    Decr { key: &'a [u8], delta: u64 },
    Delete { key: &'a [u8] },
    Touch { key: &'a [u8], exptime: i64 },
    FlushAll { delay: i64 },
    Stats,
    ResetStats,
    Version,
    Verbosity,
}

pub struct Retrieval<'a> {
    /// Left in the line, since a list of short keys would be several times its size.
    pub keys: Words<'a>,
    pub exptime: Option<i64>,
    pub shows_cas: bool,
}

/// A line that `length` bytes of data follow.
pub struct Storage<'a> {
    pub mode: Mode,
    pub key: &'a [u8],
    pub flags: u32,
    pub exptime: i64,
    pub length: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Set,
    Add,
    Replace,
    Append,
    Prepend,
    Cas(u64),
}

/// What lies between spaces. A tab is part of a word.
#[derive(Clone)]
pub struct Words<'a>(&'a [u8]);

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = &self.0[self.0.iter().position(|&byte| byte != b' ')?..];
        let word = rest.split(|&byte| byte == b' ').next()?;
        self.0 = &rest[word.len()..];
        Some(word)
    }
}

/// Whether a line that starts so takes any number of keys.
pub fn is_retrieval(line: &[u8]) -> bool {
    matches!(Words(line).next(), Some(b"get" | b"gets" | b"gat" | b"gats"))
}

/// Whether a line ends as the first line of an HTTP request does.
pub fn ends_like_http(line: &[u8]) -> bool {
    Words(line).last().is_some_and(|word| word.starts_with(b"HTTP/"))
}

pub fn parse(line: &[u8]) -> Request<'_> {
    let mut words = Words(line);
    let name = words.next().unwrap_or_default();
    if is_retrieval(name) {
        return Request { command: retrieval(name, words), is_quiet: false };
    }
    let arguments: Vec<_> = words.collect();
    let may_be_quiet = match name {
        b"stats" | b"version" => false,
        // A lone `noreply` is the key.
        b"delete" => arguments.len() > 1,
        _ => true,
    };
    let is_quiet = may_be_quiet && matches!(arguments[..], [.., b"noreply"]);
    let command = match command(name, &arguments) {
        // A web page can make a browser post to this port, and the body would be read as commands.
        Err(UNKNOWN) if ends_like_http(line) && !is_command(name) => Ok(Command::Quit),
        command => command,
    };
    Request { is_quiet: is_quiet && !matches!(command, Err(UNKNOWN)), command }
}

/// Whether this names a command that gives `ERROR` for the wrong number of arguments, as an unknown name does.
fn is_command(name: &[u8]) -> bool {
    let names = "set add replace append prepend cas incr decr touch delete flush_all verbosity stats";
    Words(names.as_bytes()).any(|known| known == name)
}

fn retrieval<'a>(name: &[u8], mut words: Words<'a>) -> Result<Command<'a>, &'static str> {
    let first = words.clone().next().ok_or(UNKNOWN)?;
    let exptime = name.starts_with(b"gat").then(|| number(first).ok_or(BAD_EXPTIME)).transpose()?;
    if exptime.is_some() {
        words.next();
    }
    words.clone().try_for_each(|word| checked_key(word).map(drop))?;
    Ok(Command::Get(Retrieval { keys: words, exptime, shows_cas: name.ends_with(b"s") }))
}

/// Any word may stand in the place of `noreply`, and is ignored.
fn command<'a>(name: &[u8], arguments: &[&'a [u8]]) -> Result<Command<'a>, &'static str> {
    match (name, arguments) {
        (b"set", _) => storage(Mode::Set, arguments),
        (b"add", _) => storage(Mode::Add, arguments),
        (b"replace", _) => storage(Mode::Replace, arguments),
        (b"append", _) => storage(Mode::Append, arguments),
        (b"prepend", _) => storage(Mode::Prepend, arguments),
        (b"cas", [_, _, _, _, unique] | [_, _, _, _, unique, _]) => {
            storage(Mode::Cas(number(unique).ok_or(BAD_FORMAT)?), &arguments[..4])
        }
        (b"quit", _) => Ok(Command::Quit),
        _ => simple(name, arguments).map(Command::Simple),
    }
}

fn simple<'a>(name: &[u8], arguments: &[&'a [u8]]) -> Result<Simple<'a>, &'static str> {
    Ok(match (name, arguments) {
        (b"incr", [key, delta] | [key, delta, _]) => {
            Simple::Incr { key: checked_key(key)?, delta: number(delta).ok_or(BAD_DELTA)? }
        }
        (b"decr", [key, delta] | [key, delta, _]) => {
            Simple::Decr { key: checked_key(key)?, delta: number(delta).ok_or(BAD_DELTA)? }
        }
        (b"touch", [key, exptime] | [key, exptime, _]) => {
            Simple::Touch { key: checked_key(key)?, exptime: number(exptime).ok_or(BAD_EXPTIME)? }
        }
        // Old clients send a delay of 0.
        (b"delete", [key] | [key, b"0" | b"noreply"] | [key, b"0", b"noreply"]) => {
            Simple::Delete { key: checked_key(key)? }
        }
        (b"delete", [_, _] | [_, _, _]) => return Err(BAD_DELETE),
        (b"flush_all", [] | [b"noreply"]) => Simple::FlushAll { delay: 0 },
        (b"flush_all", [delay] | [delay, _]) => Simple::FlushAll { delay: number(delay).ok_or(BAD_EXPTIME)? },
        (b"verbosity", [level] | [level, _]) => number::<u32>(level).map(|_| Simple::Verbosity).ok_or(BAD_FORMAT)?,
        (b"stats", []) => Simple::Stats,
        (b"stats", [b"reset"]) => Simple::ResetStats,
        (b"version", _) => Simple::Version,
        _ => return Err(UNKNOWN),
    })
}

fn storage<'a>(mode: Mode, arguments: &[&'a [u8]]) -> Result<Command<'a>, &'static str> {
    let ([key, flags, exptime, length] | [key, flags, exptime, length, _]) = arguments else { return Err(UNKNOWN) };
    Ok(Command::Store(Storage {
        mode,
        key: checked_key(key)?,
        flags: number(flags).ok_or(BAD_FORMAT)?,
        exptime: number(exptime).ok_or(BAD_FORMAT)?,
        // With its line end, the data must fit a C `int`.
        length: number(length).filter(|&length| length <= i32::MAX as usize - 2).ok_or(BAD_FORMAT)?,
    }))
}

/// The protocol forbids control characters too, but memcached takes them and `memcaslap` sends them.
fn checked_key(word: &[u8]) -> Result<&[u8], &'static str> {
    if word.len() <= MAX_KEY { Ok(word) } else { Err(BAD_FORMAT) }
}

pub fn number<T: FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word).ok()?.parse().ok()
}
