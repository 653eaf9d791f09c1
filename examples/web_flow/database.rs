//! The SQLite file: making it, knowing it for ours, and sharing it with other processes. Every call here blocks.

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};
use std::fs::OpenOptions;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, thread};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"cpsW");
/// Each makes its version from the one before, and a new file takes them all. To change the tables, add one.
const MIGRATIONS: [&str; 2] = [include_str!("schema/1.sql"), include_str!("schema/2.sql")];
const VERSION: i32 = MIGRATIONS.len() as i32;

/// How long a call waits for other threads and processes.
const PATIENCE: Duration = Duration::from_secs(10);

pub enum Error {
    NotOurs,
    Version(i32),
    Io(io::Error),
    Sqlite(rusqlite::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotOurs => write!(f, "it is not a database of this program"),
            Self::Version(found) => write!(f, "it has format version {found}, and this program reads 1 to {VERSION}"),
            Self::Io(error) => error.fmt(f),
            Self::Sqlite(error) => error.fmt(f),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

/// It has two connections, so that reading never waits for a write to reach the disk.
pub struct Database {
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
}

impl Database {
    /// Makes the file if there is none or it is empty, and upgrades an older one. One that is refused is not changed.
    pub fn open(path: &Path) -> Result<Self, Error> {
        // To SQLite some relative names, such as `:memory:`, mean no file at all.
        let path = std::path::absolute(path)?;
        check_header(&path)?;
        let (reader, mut writer) = (connect(&path)?, connect(&path)?);
        patiently(Instant::now(), || prepare(&mut writer))?;
        Ok(Self { reader: Mutex::new(reader), writer: Mutex::new(writer) })
    }

    pub fn read<T>(&self, work: impl Fn(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        transact(&self.reader, TransactionBehavior::Deferred, work)
    }

    /// Runs `work` while nobody else writes. When this returns `Ok`, the changes are on the disk.
    pub fn write<T>(&self, work: impl Fn(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        transact(&self.writer, TransactionBehavior::Immediate, work)
    }
}

/// The time, as the database keeps it.
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as i64)
}

/// How many rows `table` has, which is `pages` or `orders`. Unlike `count(*)`, it reads none of them.
pub fn count_rows(sql: &Connection, table: &str) -> rusqlite::Result<i64> {
    const COUNT: &str = "SELECT ifnull(sum(size), 0) FROM counts WHERE whole = 'file' AND part = ?";
    sql.prepare_cached(COUNT)?.query_one([table], |row| row.get(0))
}

/// Reads the header without SQLite, which may repair a file, or make others beside it, just by opening it.
fn check_header(path: &Path) -> Result<(), Error> {
    let mut options = OpenOptions::new();
    // The file holds names, and the ids that give access to pages.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.read(true).write(true).create(true).truncate(false).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(Error::NotOurs);
    }
    let mut header = Vec::new();
    file.take(100).read_to_end(&mut header)?;
    let field = |offset| header.get(offset..)?.first_chunk().copied().map(i32::from_be_bytes);
    // The offsets are those of SQLite's "application ID" and "user version".
    match (field(68), field(60)) {
        _ if header.is_empty() => Ok(()),
        (Some(APPLICATION_ID), Some(version)) if header.starts_with(b"SQLite format 3\0") => check_version(version),
        _ => Err(Error::NotOurs),
    }
}

fn check_version(version: i32) -> Result<(), Error> {
    if (1..=VERSION).contains(&version) { Ok(()) } else { Err(Error::Version(version)) }
}

fn version(sql: &Connection) -> rusqlite::Result<i32> {
    sql.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    // `patiently` does the waiting.
    connection.busy_timeout(Duration::ZERO)?;
    // A newer version may so far be only in the log of writes. Closing would copy that into the file that was refused.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

fn prepare(writer: &mut Connection) -> Result<(), Error> {
    writer.pragma_update(None, "synchronous", "FULL")?;
    // If two processes both find it new or old, one fails as busy and tries again.
    let transaction = writer.transaction()?;
    if let found @ 0..VERSION = version(&transaction)? {
        MIGRATIONS[found as usize..].iter().try_for_each(|migration| transaction.execute_batch(migration))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
    }
    check_version(version(&transaction)?)?;
    transaction.commit()?;
    // Only now, so that the id and the version are in the file itself, where `check_header` looks.
    Ok(writer.pragma_update(None, "journal_mode", "WAL")?)
}

fn transact<T>(
    connection: &Mutex<Connection>,
    behavior: TransactionBehavior,
    work: impl Fn(&Connection) -> rusqlite::Result<T>,
) -> Result<T, Error> {
    let start = Instant::now();
    // A panic has rolled its transaction back, so the connection is still good.
    let mut connection = connection.lock().unwrap_or_else(PoisonError::into_inner);
    patiently(start, || {
        let transaction = connection.transaction_with_behavior(behavior)?;
        // A newer program may have upgraded the file while this one runs.
        check_version(version(&transaction)?)?;
        let result = work(&transaction)?;
        transaction.commit()?;
        Ok(result)
    })
}

/// Tries again while another process has the file locked. SQLite's own waiting does not cover every lock, and its
/// pauses grow so long that a busy process can keep another out.
fn patiently<T>(start: Instant, mut attempt: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
    let is_busy = |error: &rusqlite::Error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
    loop {
        match attempt() {
            Err(Error::Sqlite(error)) if is_busy(&error) && start.elapsed() < PATIENCE => {
                thread::sleep(Duration::from_millis(1));
            }
            result => return result,
        }
    }
}
