//! The stored form of a journal: lines of text, which `docs/replay.md` specifies. Any change needs a new `VERSION`.

use super::journal::Point;
use super::{Error, Fault, Journal};
use crc32fast::Hasher;
use std::fmt;
use std::str::FromStr;

/// Whatever an earlier version holds is valid in this one, with the same meaning.
pub(super) const VERSION: u32 = 2;
const TITLE: &str = "cps-journal\t";

/// Each character that a field cannot hold, and the letter that stands for it after a backslash.
const ESCAPES: [(char, char); 5] = [('\\', '\\'), ('\t', 't'), ('\n', 'n'), ('\r', 'r'), ('\0', '0')];

fn escape(field: &str) -> String {
    let mut escaped = String::with_capacity(field.len());
    for character in field.chars() {
        match ESCAPES.iter().find(|(plain, _)| *plain == character) {
            Some(&(_, letter)) => escaped.extend(['\\', letter]),
            None => escaped.push(character),
        }
    }
    escaped
}

fn unescape(field: &str) -> Option<String> {
    let (mut plain, mut characters) = (String::with_capacity(field.len()), field.chars());
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            let found = characters.next()?;
            character = ESCAPES.iter().find(|(_, letter)| *letter == found)?.0;
        }
        plain.push(character);
    }
    Some(plain)
}

/// The checksum of a line covers those before it too, so that none can be lost, repeated or moved.
fn checksum(so_far: &mut Hasher, fields: &str) -> String {
    so_far.update(fields.as_bytes());
    so_far.update(b"\n");
    format!("{:08x}", so_far.clone().finalize())
}

impl Journal {
    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let links: Vec<_> = self.newest_first().collect();
        let steps = links.into_iter().rev().map(|link| {
            let (kind, name) = match &link.point {
                Point::Question(name) => ("ask", escape(name)),
                Point::Effect(name) => ("once", escape(name)),
                Point::Choice(count) => ("choose", count.map_or_else(String::new, |count| count.to_string())),
                Point::Return => unreachable!("a return is given no value"),
            };
            format!("{kind}\t{name}\t{}", escape(&link.value))
        });
        let last = match &self.stop {
            None => "open".to_owned(),
            Some(Point::Question(name)) => format!("waiting\t{}", escape(name)),
            Some(Point::Return) => "returned".to_owned(),
            Some(point) => unreachable!("a computation does not wait at {point}"),
        };
        let mut so_far = Hasher::new();
        let lines = steps.chain([last]).map(move |fields| format!("{fields}\t{}", checksum(&mut so_far, &fields)));
        std::iter::once(format!("{TITLE}{VERSION}")).chain(lines)
    }
}

/// Writes the stored form.
impl fmt::Display for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines().try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// Reads the stored form.
impl FromStr for Journal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parser = LineParser::default();
        // Editors add a byte order mark, blank lines and spaces. No line starts or ends with a name or a value.
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_ascii);
        lines.filter(|line| !line.is_empty()).try_for_each(|line| parser.add(line))?;
        parser.finish()
    }
}

/// Reads the stored form a line at a time.
#[derive(Default)]
pub(super) struct LineParser {
    journal: Journal,
    so_far: Hasher,
    needs: Needs,
}

#[derive(Clone, Copy, Default)]
enum Needs {
    #[default]
    Title,
    Step,
    /// The latest line was not whole. If another follows, the journal is corrupt, and otherwise it is cut short.
    RestOfLine,
    Nothing,
}

impl LineParser {
    /// The step that is being read.
    pub(super) fn step(&self) -> usize {
        self.journal.len() + 1
    }

    pub(super) fn add(&mut self, line: &str) -> Result<(), Error> {
        let corrupt = Error { step: self.step(), fault: Fault::Corrupt };
        self.needs = match self.needs {
            Needs::Title => Self::title(line).map_err(|fault| Error { step: 0, fault })?,
            Needs::Step => self.record(line).ok_or(corrupt)?,
            Needs::RestOfLine | Needs::Nothing => return Err(corrupt),
        };
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Journal, Error> {
        match self.needs {
            Needs::Nothing => Ok(self.journal),
            _ => Err(Error { step: self.step(), fault: Fault::CutShort }),
        }
    }

    fn title(line: &str) -> Result<Needs, Fault> {
        match line.strip_prefix(TITLE).and_then(|version| version.parse().ok()) {
            Some(1..=VERSION) => Ok(Needs::Step),
            Some(version) => Err(Fault::UnknownVersion { version }),
            None if TITLE.starts_with(line) => Ok(Needs::RestOfLine),
            None => Err(Fault::NotAJournal),
        }
    }

    /// `None` if the line is whole, and wrong.
    fn record(&mut self, line: &str) -> Option<Needs> {
        let is_checksum = |field: &str| field.len() == 8 && field.bytes().all(|byte| byte.is_ascii_hexdigit());
        let Some((fields, sum)) = line.rsplit_once('\t').filter(|(_, sum)| is_checksum(sum)) else {
            return Some(Needs::RestOfLine);
        };
        let is_intact = sum == checksum(&mut self.so_far, fields);
        let (point, value) = match fields.splitn(4, '\t').collect::<Vec<_>>()[..] {
            ["ask", name, value] => (Some(Point::Question(unescape(name)?)), Some(value)),
            ["once", name, value] => (Some(Point::Effect(unescape(name)?)), Some(value)),
            ["choose", "", value] => (Some(Point::Choice(None)), Some(value)),
            ["choose", count, value] => (Some(Point::Choice(Some(count.parse().ok()?))), Some(value)),
            ["waiting", name] => (Some(Point::Question(unescape(name)?)), None),
            ["returned"] => (Some(Point::Return), None),
            ["open"] => (None, None),
            // A name or a value at the end of a cut line can look like a checksum.
            _ => return Some(Needs::RestOfLine),
        };
        match value {
            _ if !is_intact => None,
            Some(value) => {
                self.journal.push(point?, unescape(value)?);
                Some(Needs::Step)
            }
            None => {
                self.journal.stop = point;
                Some(Needs::Nothing)
            }
        }
    }
}
