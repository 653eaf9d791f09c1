//! Why a journal cannot be read, replayed or added to.

use super::text::VERSION;
use std::{fmt, io};

/// What is wrong, and at which step of a journal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Counts from 1. It is 0 for a fault in the stored form's first line, which comes before the steps.
    pub step: usize,
    /// What is wrong there.
    pub fault: Fault,
}

/// What is wrong with a step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants explain their fields")]
pub enum Fault {
    /// The text does not start as a journal does.
    NotAJournal,
    /// The text is a journal of a `version` that this release does not know.
    UnknownVersion { version: u32 },
    /// The text ends before or inside this step.
    CutShort,
    /// The step has been changed, or is out of its place.
    Corrupt,
    /// The journal has one thing, and the code has `reached` another. Both are descriptions, for people.
    Mismatch { recorded: String, reached: String },
    /// The value for `step` is not of the type that the code needs, or cannot be recorded.
    BadValue { step: String, reason: String },
    /// An answer was given to a computation that has returned, failed or panicked.
    NotAsking,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.step > 0 {
            write!(f, "step {}: ", self.step)?;
        }
        match &self.fault {
            Fault::NotAJournal => write!(f, "this is not a journal, or its first line is damaged"),
            Fault::UnknownVersion { version } => {
                write!(f, "the journal has format version {version}, and this release reads 1 to {VERSION}")
            }
            Fault::CutShort => write!(f, "the journal is cut short"),
            Fault::Corrupt => write!(f, "the journal is corrupt"),
            Fault::Mismatch { recorded, reached } => {
                write!(f, "the journal has {recorded}, but the code has come to {reached}")
            }
            Fault::BadValue { step, reason } => write!(f, "the value for {step} does not fit: {reason}"),
            Fault::NotAsking => write!(f, "the computation is not waiting for an answer"),
        }
    }
}

impl std::error::Error for Error {}

/// So that a closure that saves a journal to a file can return an `io::Result`.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}
