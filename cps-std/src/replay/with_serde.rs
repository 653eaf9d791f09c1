//! A journal in any format of `serde`.

use super::Journal;
use super::text::LineParser;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;

/// Writes the lines of the stored form, as a sequence of strings.
impl Serialize for Journal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Some formats need the length first.
        self.lines().collect::<Vec<_>>().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Journal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(LineParser::default())
    }
}

impl<'de> Visitor<'de> for LineParser {
    type Value = Journal;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the lines of a journal")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut lines: A) -> Result<Journal, A::Error> {
        loop {
            match lines.next_element::<String>() {
                Ok(Some(line)) => self.add(&line).map_err(Error::custom)?,
                Ok(None) => return self.finish().map_err(Error::custom),
                Err(error) => return Err(Error::custom(format_args!("step {}: {error}", self.step()))),
            }
        }
    }
}
