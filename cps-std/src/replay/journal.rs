//! The record of a computation, and the reader that holds code to it.

use super::value::Check;
use super::{Error, Fault};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The values that a computation has been given so far, each under the name of the *step* that needed it.
///
/// Clones share their steps, so cloning takes constant time. To store one, use `to_string` and `parse`, or `serde` with
/// the feature of that name. Both check what they read.
#[derive(Clone, Default)]
pub struct Journal {
    last: Option<Arc<Link>>,
    /// Where the computation stopped after the last step, if that is known. Without it, an answer that was given to one
    /// question could go to another after a change of code.
    pub(super) stop: Option<Point>,
}

/// A place where code stops. Two are the same only if their kinds and names are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Point {
    Question(String),
    Effect(String),
    /// Among this many alternatives, if they can be counted.
    Choice(Option<usize>),
    Return,
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Question(name) => write!(f, "the question {name:?}"),
            Self::Effect(name) => write!(f, "the effect {name:?}"),
            Self::Choice(Some(count)) => write!(f, "a choice among {count}"),
            Self::Choice(None) => write!(f, "a choice among uncounted alternatives"),
            Self::Return => write!(f, "the end of the computation"),
        }
    }
}

impl Point {
    pub(super) fn bad_value(&self, step: usize, reason: impl fmt::Display) -> Error {
        Error { step, fault: Fault::BadValue { step: self.to_string(), reason: reason.to_string() } }
    }
}

/// A step, and through `earlier` all those before it.
pub(super) struct Link {
    number: usize,
    pub(super) point: Point,
    pub(super) value: String,
    earlier: Option<Arc<Link>>,
}

/// Drops the chain in a loop, since recursion could overflow the stack.
impl Drop for Link {
    fn drop(&mut self) {
        while let Some(mut earlier) = self.earlier.take().and_then(Arc::into_inner) {
            self.earlier = earlier.earlier.take();
        }
    }
}

impl Journal {
    /// The journal of a computation that has not started.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many steps have a value.
    pub fn len(&self) -> usize {
        self.last.as_ref().map_or(0, |link| link.number)
    }

    /// Whether no step has a value.
    pub fn is_empty(&self) -> bool {
        self.last.is_none()
    }

    /// Adds a step of a search: it takes the alternatives at these indices, from 0, among `count`. That is `None` if the
    /// alternatives cannot be counted. An end of `usize::MAX` stands for all that follow.
    pub(crate) fn push_choice(&mut self, Range { start, end }: Range<usize>, count: Option<usize>) {
        let value = match end {
            usize::MAX => format!("{start}.."),
            _ if end == start + 1 => start.to_string(),
            _ => format!("{start}..{end}"),
        };
        self.push(Point::Choice(count), value);
    }

    /// Starts to read at the first step.
    pub(crate) fn reader(&self) -> Reader {
        Reader { unread: self.newest_first().cloned().collect(), stop: self.stop.clone(), len: self.len() }
    }

    pub(super) fn push(&mut self, point: Point, value: String) {
        let number = self.len() + 1;
        self.last = Some(Arc::new(Link { number, point, value, earlier: self.last.take() }));
        self.stop = None;
    }

    pub(super) fn newest_first(&self) -> impl Iterator<Item = &Arc<Link>> {
        std::iter::successors(self.last.as_ref(), |link| link.earlier.as_ref())
    }
}

impl PartialEq for Journal {
    fn eq(&self, other: &Self) -> bool {
        let mut pairs = self.newest_first().zip(other.newest_first());
        self.len() == other.len()
            && self.stop == other.stop
            && pairs.all(|(ours, theirs)| ours.point == theirs.point && ours.value == theirs.value)
    }
}

impl Eq for Journal {}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.lines()).finish()
    }
}

/// Gives the steps of a journal in order, each only to code that has come to the same step.
pub(crate) struct Reader {
    /// The next is last.
    unread: Vec<Arc<Link>>,
    stop: Option<Point>,
    len: usize,
}

impl Reader {
    /// How many steps have been read, which is the number of the latest.
    pub fn position(&self) -> usize {
        self.len - self.unread.len()
    }

    /// Whether the journal says nothing of what the code comes to next.
    pub fn is_at_end(&self) -> bool {
        self.unread.is_empty() && self.stop.is_none()
    }

    /// The indices that [`Journal::push_choice`] was given for the next step, or `None` if all the steps have been read.
    ///
    /// # Errors
    /// If that step is not a choice among `count` alternatives.
    pub fn choice(&mut self, count: Option<usize>) -> Result<Option<Range<usize>>, Error> {
        let point = Point::Choice(count);
        let Some(link) = self.next(&point)? else { return Ok(None) };
        let indices = || match link.value.split_once("..") {
            None => link.value.parse().ok().and_then(|index: usize| Some(index..index.checked_add(1)?)),
            Some((start, "")) => Some(start.parse().ok()?..usize::MAX),
            Some((start, end)) => Some(start.parse().ok()?..end.parse().ok()?),
        };
        match indices() {
            Some(indices) if indices.start < count.unwrap_or(usize::MAX).min(indices.end) => Ok(Some(indices)),
            _ => Err(point.bad_value(link.number, format_args!("there is no alternative {}", link.value))),
        }
    }

    /// Says that the code has come to its end.
    ///
    /// # Errors
    /// If the journal goes on.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.next(&Point::Return).map(drop)
    }

    /// The text of the next value, which has passed `check`.
    pub(super) fn value(&mut self, reached: &Point, check: Check) -> Result<Option<String>, Error> {
        let Some(link) = self.next(reached)? else { return Ok(None) };
        check(&link.value).map_err(|reason| reached.bad_value(link.number, reason))?;
        Ok(Some(link.value.clone()))
    }

    fn next(&mut self, reached: &Point) -> Result<Option<Arc<Link>>, Error> {
        match self.unread.last().map(|link| &link.point).or(self.stop.as_ref()) {
            Some(recorded) if recorded != reached => {
                let fault = Fault::Mismatch { recorded: recorded.to_string(), reached: reached.to_string() };
                Err(Error { step: self.position() + 1, fault })
            }
            _ => Ok(self.unread.pop()),
        }
    }
}
