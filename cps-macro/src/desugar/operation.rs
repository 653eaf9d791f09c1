//! [`Operations`]: what each shift and operator has been turned into.

use crate::ids::{RegionId, SiteId};
use crate::mode::Mode;
use crate::resolve::Region;
use std::collections::BTreeMap;

/// A site has none if it is an ordinary call, or if no call is left of it, as for `finally!`.
#[derive(Default)]
pub struct Operations(pub(super) BTreeMap<SiteId, Operation>);

impl Operations {
    pub fn at(&self, site: SiteId) -> Option<Operation> {
        self.0.get(&site).copied()
    }

    /// The operation that runs a region: the one whose body or tagged handler it is.
    pub fn around(&self, region: &Region) -> Option<Operation> {
        self.at(region.owner?)
    }
}

/// Each stands for a function of the runtime, or for a few that `Resolved::with_context` chooses between.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    /// A `shift!` whose handler is given its continuation.
    Shift,
    /// A `shift!` whose handler runs in place. All that is left to do is to end the `reset!`, if it does not resume.
    Answer {
        /// It is all of its reset's value, so nothing else says what type it yields.
        ends_reset: bool,
    },
    /// As `Shift`, with a tag.
    ShiftTo {
        /// It is a `control!`, whose continuation has no prompt of its own.
        is_open: bool,
    },
    /// As `Answer`, with a tag.
    AnswerTo,
    Prompt,
    Escape,
    Abort,
    Capture,
    /// A `capture!` with a tag.
    CaptureTo,
    Wind,
    CatchPanic,
    /// A `resume!` that the user wrote.
    Resume,
    /// `k(x)` in a tagged handler or a `capture!`.
    CallContinuation(ContinuationCall),
    Jump,
}

#[derive(Clone, Copy, PartialEq)]
pub struct ContinuationCall {
    /// The region that `k` is given to.
    pub region: RegionId,
    pub mode: Mode,
    /// `k` has no prompt of its own.
    pub is_open: bool,
    /// The handler has nothing left to do or to drop, so its frame can go first.
    pub is_last: bool,
}
