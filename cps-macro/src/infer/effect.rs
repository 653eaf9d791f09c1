//! [`Effects`]: what each region and each site asks of the code that runs it.

use crate::answers::{Answers, Outer};
use crate::desugar::Operation;
use crate::handlers::Handler;
use crate::ids::{RegionId, SiteId, Table};
use crate::mode::Mode;
use crate::resolve::origins::Reach;
use crate::resolve::{Site, SiteKind};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

/// Index it with either kind of id. A site's own effect does not include those of its callees.
pub struct Effects {
    pub(super) regions: Table<RegionId, Effect>,
    pub(super) sites: Table<SiteId, Effect>,
    /// For the body of a `reset!` or a `prompt!`, what its value and the place where it stands say of its answer types.
    pub(super) expected: Table<RegionId, Answers>,
}

impl Index<RegionId> for Effects {
    type Output = Effect;

    fn index(&self, region: RegionId) -> &Effect {
        &self.regions[region]
    }
}

impl Index<SiteId> for Effects {
    type Output = Effect;

    fn index(&self, site: SiteId) -> &Effect {
        &self.sites[site]
    }
}

impl Effects {
    /// All that a site may do with the code around it, itself or through its callees.
    pub fn mode_of(&self, site: &Site) -> Mode {
        let own = self[site.id].mode;
        let own = if site.kind == SiteKind::Marked && !own.clones { Mode::UNKNOWN } else { own };
        site.callees.iter().fold(own, |mode, &callee| mode.join(self[callee].mode))
    }

    /// The type of the value of a `prompt!`'s body, where the source shows it.
    pub fn type_of_prompt(&self, body: RegionId) -> Option<&syn::Type> {
        self.expected[body].rest.as_ref()
    }

    /// Makes the entry for a region that has just been added to the program.
    pub fn add_region(&mut self, region: RegionId, mode: Mode) {
        let next = self.regions.push(Effect { mode, ..Effect::default() });
        assert!(next == region, "each region has an effect");
    }
}

/// What the shifts in some code ask of its callers. For a function, this is what its new signature says.
#[derive(Clone, Default, PartialEq)]
pub struct Effect {
    pub mode: Mode,
    /// A function is generic in an answer type that is not known.
    pub answers: Answers,
    /// Being generic in the answer type would not compile.
    pub needs_answer: bool,
    /// Being generic in the answer type would rule out `dyn`.
    pub prefers_answer: bool,
    /// Some shift may change the answer type, if only to change it back.
    pub changes_answer: bool,
    pub outer: Outer,
    /// The positions of the parameters that must outlive the continuation, with how much of each must.
    pub outer_parameters: BTreeMap<usize, Reach>,
    /// The type parameters that must outlive the continuation.
    pub outer_types: BTreeSet<String>,
    /// A chain of calls can come back to this function, so it has to check that the native stack has room.
    pub may_recur: bool,
    /// The effect of the shifts to each tag. There, what must outlive the continuation must outlive the tag.
    pub tags: BTreeMap<TagSource, Effect>,
    /// Only in the effect for a tag: a continuation may be part of its prompt's answer.
    pub answers_with_continuation: bool,
}

/// Where a tag comes from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TagSource {
    /// It is the parameter at this position, or is in it.
    Parameter(usize),
    /// The `prompt!` or `escape!` with this body; or what is in a continuation that this region is given.
    Prompt(RegionId),
    Unknown,
}

impl Effect {
    /// The effect that a site starts with: what its handler says, less what its operation does without.
    pub(super) fn of_site(operation: Option<Operation>, handler: Option<&Handler>) -> Self {
        let (Some(operation), Some(handler)) = (operation, handler) else { return Self::default() };
        // A handler that runs in place captures nothing.
        let (mode, outer_types) = match operation {
            Operation::Answer { .. } | Operation::AnswerTo => (Mode::ESCAPE, BTreeSet::new()),
            _ => (handler.mode, handler.outer_types.clone()),
        };
        let captured = Self { mode, outer: handler.outer.clone(), outer_types, ..Self::default() };
        match operation {
            // The tag has the answer type, so the code around the shift need not know it.
            Operation::ShiftTo { .. } | Operation::AnswerTo | Operation::CaptureTo => {
                let of_tag = Self { answers_with_continuation: handler.stores_k, ..captured };
                Self { mode, tags: [(TagSource::Unknown, of_tag)].into(), ..Self::default() }
            }
            _ => {
                let Handler { needs_answer, changes_answer, .. } = *handler;
                Self { answers: handler.answers.clone(), needs_answer, changes_answer, ..captured }
            }
        }
    }

    /// Takes in what `other` needs of the answer type and of lifetimes. Its parameters, and its lifetimes but for
    /// `'static`, mean something only in the same function.
    pub(super) fn absorb(&mut self, other: &Self, is_in_same_function: bool) {
        self.needs_answer |= other.needs_answer;
        self.prefers_answer |= other.prefers_answer;
        self.outer_types.extend(other.outer_types.iter().filter(|name| *name != "Self").cloned());
        if other.outer.is_static() || is_in_same_function && self.outer == Outer::Any {
            self.outer = other.outer.clone();
        }
        if is_in_same_function {
            self.add_outer_parameters_of(other);
        }
    }

    /// As [`absorb`](Self::absorb), for the effects of shifts to one tag.
    pub(super) fn absorb_for_tag(&mut self, other: &Self, is_in_same_function: bool) {
        self.absorb(other, is_in_same_function);
        self.mode = self.mode.join(other.mode);
        self.answers_with_continuation |= other.answers_with_continuation;
    }

    pub(super) fn add_outer_parameter(&mut self, at: usize, reach: Reach) {
        let known = self.outer_parameters.entry(at).or_insert(Reach::Contents);
        *known = reach.min(Reach::Whole).max(*known);
    }

    pub(super) fn add_outer_parameters_of(&mut self, other: &Self) {
        other.outer_parameters.iter().for_each(|(&at, &reach)| self.add_outer_parameter(at, reach));
    }
}
