//! What is known of each local at one point of a body.

use crate::program::VariableId;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Live,
    /// Moved, not yet initialised, or left behind because nothing will miss it.
    Gone,
    /// Live on some paths only.
    Maybe,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Local {
    pub id: VariableId,
    pub status: Status,
    /// If it is gone, that may be only by the name of a method.
    pub is_guess: bool,
    /// How many references its name is behind, because frames lend it.
    pub pointers: usize,
    /// The outermost of them is a shared one, and so can be copied.
    pub is_shared: bool,
    /// It is in a `Slot`, which is there whatever its status.
    pub is_slot: bool,
}

impl Local {
    pub fn new(id: VariableId, status: Status) -> Self {
        Self { id, status, is_guess: false, pointers: 0, is_shared: false, is_slot: false }
    }

    pub fn lent(self, is_mutable: bool) -> Self {
        Self { pointers: self.pointers + 1, is_shared: !is_mutable, ..self }
    }
}

/// The locals in scope, oldest first; or `None` where control cannot reach.
pub type State = Option<Vec<Local>>;

/// Where two paths meet, in the scope of the shorter.
pub fn merge(into: &mut State, other: State) {
    let Some(other) = other else { return };
    let Some(locals) = into else { return *into = Some(other) };
    locals.truncate(other.len());
    for (local, other) in locals.iter_mut().zip(other) {
        local.is_guess |= other.is_guess;
        if local.status != other.status {
            local.status = Status::Maybe;
        }
    }
}

/// What one pass over a body learns for the next. Passes are made until one learns nothing.
#[derive(Clone, Default, PartialEq)]
pub struct Findings {
    /// Used again after a use by value, so that was a copy or a reborrow.
    pub copies: BTreeSet<VariableId>,
    /// Used again after a method that seemed to consume them.
    pub unconsumed: BTreeSet<VariableId>,
    /// In doubt where a frame has to hold them.
    pub slots: BTreeSet<VariableId>,
    /// Left out of a frame on a guess, which has to be checked.
    pub guesses: BTreeSet<VariableId>,
    /// What comes back to the top of each loop.
    pub back_edges: BTreeMap<usize, State>,
    /// The targets that each join is left for.
    pub exits: BTreeMap<usize, Vec<usize>>,
}

/// The variables that are still to be used.
#[derive(Clone, Default)]
pub struct Later(Option<Rc<Uses>>);

struct Uses {
    /// The last part of a block that uses each variable.
    last: Rc<BTreeMap<VariableId, usize>>,
    from: usize,
    outer: Later,
    /// Those that a frame keeps for `outer`.
    kept: Vec<VariableId>,
}

impl Later {
    /// These, and those that the parts of a block use from part `from` on.
    pub fn and(&self, last: &Rc<BTreeMap<VariableId, usize>>, from: usize) -> Self {
        Self(Some(Rc::new(Uses { last: last.clone(), from, outer: self.clone(), kept: Vec::new() })))
    }

    pub fn without(&self, kept: &[VariableId]) -> Self {
        Self(Some(Rc::new(Uses { last: Rc::default(), from: 0, outer: self.clone(), kept: kept.to_vec() })))
    }

    pub fn contains(&self, id: VariableId) -> bool {
        self.0.as_ref().is_some_and(|uses| {
            uses.last.get(&id).is_some_and(|&last| last >= uses.from)
                || !uses.kept.contains(&id) && uses.outer.contains(id)
        })
    }
}
