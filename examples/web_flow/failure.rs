//! Why a request gets no page.

use crate::database;
use cps_std::replay;
use std::fmt::Display;
use std::io::{self, Write};

pub enum Failure {
    /// The page has expired, or there never was one. The store cannot tell which.
    Missing,
    AlreadyOrdered,
    /// The database could not be read or written, for this reason. Trying again may work.
    Database(String),
    /// The page's journal is damaged, or does not fit the form.
    Journal(replay::Error),
}

impl From<database::Error> for Failure {
    fn from(error: database::Error) -> Self {
        Self::Database(error.to_string())
    }
}

impl From<replay::Error> for Failure {
    fn from(error: replay::Error) -> Self {
        Self::Journal(error)
    }
}

/// Tells whoever runs the server. `eprintln!` would panic if the log is on a full disk too.
pub fn report(what: &str, cause: impl Display) {
    let _ = writeln!(io::stderr(), "error: {what}: {cause}");
}
