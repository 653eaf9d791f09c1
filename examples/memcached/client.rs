//! One client's conversation, as sequential code. Others run whenever it reads or writes, so the cache is never
//! borrowed then.

use crate::cache::{Cache, Item, MAX_VALUE};
use crate::input::{self, Line};
use crate::request::{self, Command, Mode, Retrieval, Simple, Storage};
use crate::stats::{Totals, VERSION};
use cps_runtime::cps;
use cps_std::thread::{Buffered, TcpStream};
use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{Result, Write};
use std::rc::Rc;

pub struct Client {
    connection: Buffered,
    cache: Rc<RefCell<Cache>>,
    /// Whether the current request said `noreply`.
    is_quiet: bool,
    presence: Presence,
}

#[cps]
impl Client {
    pub fn new(stream: TcpStream, cache: Rc<RefCell<Cache>>) -> Self {
        Self { connection: Buffered::new(stream), presence: Presence::new(Rc::clone(&cache)), cache, is_quiet: false }
    }

    pub fn serve(mut self) -> Result<()> {
        self.connection.stream().set_nodelay(true)?;
        loop {
            let line = match input::read_line(&mut self.connection).cps()? {
                Line::Whole(line) => line,
                Line::TooLong(piece) => {
                    self.connection.write(b"CLIENT_ERROR line too long\r\n").cps()?;
                    // A long URL must not get an HTTP request past the check in `parse`.
                    if request::ends_like_http(&input::skip_line(&mut self.connection, piece).cps()?) {
                        break;
                    }
                    continue;
                }
                Line::End => break,
            };
            let request = request::parse(&line);
            self.is_quiet = request.is_quiet;
            match request.command {
                Ok(Command::Get(retrieval)) => self.get(retrieval)?,
                Ok(Command::Store(storage)) => self.store(storage)?,
                Ok(Command::Simple(command)) => {
                    let reply = execute(&mut self.cache.borrow_mut(), command);
                    self.reply(&reply)?;
                }
                Ok(Command::Quit) => break,
                Err(error) => self.reply(error)?,
            }
        }
        drop(self.presence);
        self.connection.close().cps()
    }

    /// A write waits for a slow client, so the reply never holds more than one value.
    fn get(&mut self, retrieval: Retrieval<'_>) -> Result<()> {
        for key in retrieval.keys {
            let Some(item) = self.cache.borrow_mut().get(key, retrieval.exptime) else { continue };
            self.connection.write(&header(key, &item, retrieval.shows_cas)?).cps()?;
            self.connection.write(&item.value).cps()?;
            self.connection.write(b"\r\n").cps()?;
        }
        self.reply("END")
    }

    fn store(&mut self, storage: Storage<'_>) -> Result<()> {
        if storage.length > MAX_VALUE {
            // The client meant to replace the old value, so that must not be served again.
            if storage.mode == Mode::Set {
                self.cache.borrow_mut().delete(storage.key);
            }
            self.reply("SERVER_ERROR object too large for cache")?;
            return input::skip(&mut self.connection, storage.length + 2).cps();
        }
        let reply = match self.connection.read_exact(storage.length + 2).cps()?.strip_suffix(b"\r\n") {
            Some(data) => self.cache.borrow_mut().store(&storage, data),
            None => "CLIENT_ERROR bad data chunk",
        };
        self.reply(reply)
    }

    fn reply(&mut self, line: &str) -> Result<()> {
        if !self.is_quiet {
            self.connection.write(line.as_bytes()).cps()?;
            self.connection.write(b"\r\n").cps()?;
        }
        Ok(())
    }
}

/// Counts a client in `stats` for as long as it lives.
struct Presence(Rc<RefCell<Cache>>);

impl Presence {
    fn new(cache: Rc<RefCell<Cache>>) -> Self {
        cache.borrow_mut().stats.note_connection();
        Self(cache)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.borrow_mut().stats.connections -= 1;
    }
}

fn header(key: &[u8], item: &Item, shows_cas: bool) -> Result<Vec<u8>> {
    // Three numbers fit in the spare room.
    let mut line = Vec::with_capacity(key.len() + 64);
    line.extend(b"VALUE ");
    line.extend(key);
    write!(line, " {} {}", item.flags, item.value.len())?;
    if shows_cas {
        write!(line, " {}", item.cas)?;
    }
    line.extend(b"\r\n");
    Ok(line)
}

fn execute(cache: &mut Cache, command: Simple) -> Cow<'static, str> {
    let counted =
        |result: std::result::Result<u64, &'static str>| result.map_or_else(Cow::from, |n| n.to_string().into());
    match command {
        Simple::Incr { key, delta } => counted(cache.count(key, |n| n.wrapping_add(delta))),
        Simple::Decr { key, delta } => counted(cache.count(key, |n| n.saturating_sub(delta))),
        Simple::Delete { key } => if cache.delete(key) { "DELETED" } else { "NOT_FOUND" }.into(),
        Simple::Touch { key, exptime } => if cache.touch(key, exptime) { "TOUCHED" } else { "NOT_FOUND" }.into(),
        Simple::FlushAll { delay } => {
            cache.flush(delay);
            "OK".into()
        }
        Simple::Stats => cache.report().into(),
        Simple::ResetStats => {
            cache.stats.totals = Totals::default();
            "RESET".into()
        }
        Simple::Version => format!("VERSION {VERSION}").into(),
        // There is no log to turn up.
        Simple::Verbosity => "OK".into(),
    }
}
