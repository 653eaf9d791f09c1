//! Which shifts may go to which tag, and so which prompts they pass through.
//!
//! `prompt!(|tag| …)` makes a *tag*, and `shift!(tag, |k| …)` captures up to that prompt. A prompt keeps its own shifts
//! to itself: the code around it needs only the mode of those that go further out. Too high a guess of that mode fails
//! to compile, and too low a guess is a panic at the prompt.

use super::{Effect, Inference, TagSource};
use crate::answers::Outer;
use crate::desugar::Operation;
use crate::ids::{FunctionId, RegionId, Table, VariableId};
use crate::mode::Mode;
use crate::resolve::origins::{Origin, Reach};
use crate::resolve::{RegionKind, Resolved, Site, SiteKind};
use crate::syntax::{mentions, name_of};
use crate::ty::Ty;
use std::collections::BTreeSet;

/// What is known of the prompts that a region runs in. A mode is `unknown` if callers out of sight may have more.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Surroundings {
    /// The mode of the shifts that pass through them.
    crossing: Mode,
    /// The mode of all shifts in them.
    inside: Mode,
}

impl Surroundings {
    fn join(self, other: Self) -> Self {
        Self { crossing: self.crossing.join(other.crossing), inside: self.inside.join(other.inside) }
    }
}

/// A function that nothing in sight calls may run in any prompt.
pub fn initial_surroundings(program: &Resolved) -> Table<RegionId, Surroundings> {
    let mut surroundings = program.regions.map(|region| match region.kind {
        RegionKind::Function | RegionKind::ShiftingClosure => {
            Surroundings { crossing: Mode::UNKNOWN, inside: Mode::UNKNOWN }
        }
        _ => Surroundings::default(),
    });
    for site in program.sites.values() {
        let others = site.callees.iter().filter(|&&callee| callee != program.function_around(site).region());
        others.for_each(|&callee| surroundings[callee] = Surroundings::default());
    }
    surroundings
}

impl Inference<'_> {
    /// Adds what a site needs of each tag to `effect`.
    pub(super) fn gather_tags(&self, site: &Site, effect: &mut Effect) {
        for (source, mode) in self.hidden_shifts(site) {
            let tag = effect.tags.entry(source).or_default();
            tag.mode = tag.mode.join(mode);
        }
        let (program, function) = (self.program, self.program.function_around(site));
        let sources_of = |origins: &[Origin]| match sources(program, function, origins) {
            found if found.is_empty() => BTreeSet::from([TagSource::Unknown]),
            found => found,
        };
        for own in self.effects[site.id].tags.values() {
            for source in sources_of(&site.tag) {
                let tag = effect.tags.entry(source).or_default();
                tag.absorb_for_tag(own, true);
                self.add_parameters_reached(site, tag, |_| Some(Reach::Whole));
            }
        }
        for region in site.callees.iter().copied().chain(site.body.filter(|_| site.callees.is_empty())) {
            let is_call = program.is_function(region);
            for (&source, theirs) in &self.effects[region].tags {
                let sources = match source {
                    TagSource::Prompt(body) if body == region => continue,
                    TagSource::Parameter(at) if is_call => {
                        sources_of(site.arguments.get(at).map_or(&[], Vec::as_slice))
                    }
                    source => [source].into(),
                };
                for source in sources {
                    let tag = effect.tags.entry(source).or_default();
                    tag.absorb_for_tag(theirs, !is_call);
                    if is_call {
                        inherit_lifetime(program, function, tag, theirs);
                        self.add_parameters_reached(site, tag, |at| theirs.outer_parameters.get(&at).copied());
                    }
                }
            }
        }
    }

    /// A function out of sight, a closure or a continuation may shift to any tag that it holds. This guesses at those.
    fn hidden_shifts(&self, site: &Site) -> Vec<(TagSource, Mode)> {
        let (program, function) = (self.program, self.program.function_around(site));
        let guess = || Mode::ONCE.join(self.stated_mode(site.region));
        match (site.kind, self.operations.at(site.id)) {
            (SiteKind::Marked, _) => {
                let mode = |source| if is_tag(program, function, source) { Mode::UNKNOWN } else { guess() };
                sources(program, function, &site.arguments.concat()).into_iter().map(|it| (it, mode(it))).collect()
            }
            (SiteKind::Parameter, _) => vec![(TagSource::Unknown, self.effects[function.region()].mode)],
            // The shifts in a handler's `k` are known already, except to the prompts inside that handler.
            (_, Some(Operation::CallContinuation(k))) => {
                vec![(TagSource::Prompt(k.region), self.effects[site.id].mode)]
            }
            (_, Some(Operation::Resume)) => vec![(TagSource::Unknown, guess())],
            _ => Vec::new(),
        }
    }

    /// The flags of the `shifting!` or the function that a region is in.
    fn stated_mode(&self, region: RegionId) -> Mode {
        let Resolved { regions, .. } = self.program;
        match self.program.enclosing(region).find(|&it| regions[it].kind == RegionKind::ShiftingClosure) {
            Some(closure) => self.effects[closure].mode.known(),
            None => self.program.functions[regions[region].function].options.mode,
        }
    }

    /// Gives each prompt and each shifting resumption in a region its mode, and each callee its surroundings.
    pub(super) fn spread_surroundings(&mut self, region: RegionId) -> bool {
        let (program, stated) = (self.program, self.stated_mode(region));
        let (mut modes, mut inner) = (Vec::new(), Vec::new());
        for site in program.regions[region].sites.iter().map(|&site| &program.sites[site]) {
            let mut around = self.surroundings[region];
            match (self.operations.at(site.id), site.body) {
                (Some(Operation::Prompt), Some(body)) => {
                    let Effect { mode, tags, .. } = &self.effects[body];
                    let passing = tags.iter().filter(|(source, _)| **source != TagSource::Prompt(body));
                    let crossing = passing.fold(Mode::ESCAPE, |mode, (_, tag)| mode.join(tag.mode));
                    let inside = tags.values().fold(*mode, |inside, tag| inside.join(tag.mode));
                    modes.push((site.id, crossing));
                    around = around.join(Surroundings { crossing, inside });
                }
                (Some(Operation::CallContinuation(k)), _) => {
                    // What the resumed code captures takes this frame in, unless the continuation's own prompt stops
                    // it.
                    let passing = if k.is_open { around.inside } else { around.crossing };
                    let guess = if passing.unknown {
                        attainable(program, program.function_around(site), k.mode)
                    } else {
                        Mode::ESCAPE
                    };
                    modes.push((site.id, Mode::ONCE.join(passing.known()).join(guess).join(stated)));
                }
                (Some(Operation::Resume), _) => {
                    modes.push((site.id, Mode::ONCE.join(self.effects[region].mode.known()).join(stated)));
                }
                // The form of the closures depends on the variant's mode, which is taken to be the caller's.
                _ if stated.clones && self.shifts.calls_exported_variant(site) => modes.push((site.id, Mode::MULTI)),
                _ => {}
            }
            inner.extend(site.callees.iter().chain(&site.body).map(|&callee| (callee, around)));
        }
        let mut changed = false;
        for (site, mode) in modes {
            let own = &mut self.effects.sites[site].mode;
            changed |= own.join(mode) != *own;
            *own = own.join(mode);
        }
        for (callee, around) in inner {
            let own = &mut self.surroundings[callee];
            changed |= own.join(around) != *own;
            *own = own.join(around);
        }
        changed
    }
}

/// Where a value that may hold a tag gets it from.
fn sources(program: &Resolved, function: FunctionId, origins: &[Origin]) -> BTreeSet<TagSource> {
    let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::new());
    let mut pending: Vec<VariableId> = origins.iter().map(|&(id, _)| id).collect();
    while let Some(id) = pending.pop() {
        let variable = &program.variables[id];
        if !seen.insert(id) || !program.may_borrow(variable.ty.without_references()) {
            continue;
        }
        let position = program.parameter_position(function, id);
        match (variable.tag_of, position) {
            (Some(body), _) => _ = found.insert(TagSource::Prompt(body)),
            (_, Some(at)) => _ = found.insert(TagSource::Parameter(at)),
            _ if variable.made_from.is_empty() => _ = found.insert(TagSource::Unknown),
            _ => pending.extend(variable.made_from.iter().map(|&(id, _)| id)),
        }
    }
    found
}

/// Whether a source evidently gives a tag that can be shifted to.
fn is_tag(program: &Resolved, function: FunctionId, source: TagSource) -> bool {
    match source {
        TagSource::Prompt(body) => program.regions[body].kind == RegionKind::Prompt,
        TagSource::Parameter(at) => {
            program.parameters[function][at].iter().any(|&id| program.holds_tag(&program.variables[id].ty))
        }
        TagSource::Unknown => false,
    }
}

/// A callee's `'a` is taken for the caller's, if that has one.
fn inherit_lifetime(program: &Resolved, function: FunctionId, tag: &mut Effect, callee: &Effect) {
    let (Outer::Named(lifetime), Outer::Any) = (&callee.outer, &tag.outer) else { return };
    let own = &program.functions[function];
    if [&own.signature.generics, &own.owner.generics].iter().any(|it| mentions(it, &name_of(&lifetime.ident))) {
        tag.outer = callee.outer.clone();
    } else {
        tag.answers_with_continuation = true;
    }
}

/// As much of a mode as a function's type parameters evidently allow.
fn attainable(program: &Resolved, function: FunctionId, mode: Mode) -> Mode {
    let function = &program.functions[function];
    let all_have = |wanted: &[&str]| {
        function.type_parameters().all(|name| {
            let ty = program.read_type(&syn::parse_quote!(#name), function);
            matches!(ty, Ty::Bounded(traits) if traits.iter().any(|name| wanted.contains(&&**name)))
        })
    };
    Mode {
        clones: mode.clones && all_have(&["Clone", "Copy"]),
        sends: mode.sends && all_have(&["Send"]),
        ..mode.known()
    }
}
