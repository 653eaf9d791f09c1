//! Infers what each shifting function's signature has to say: its mode, its answer types, and what must outlive its
//! continuations. Together these are its [`Effect`].
//!
//! It starts from what the handlers say, and applies the [`RULES`] until nothing changes. Effects flow [`up`] from
//! shifts to their callers. Answer types also flow [`down`] from resets, to the functions that cannot be generic in
//! them. `rustc` checks the signatures, so a wrong type does not compile.

mod bodies;
mod down;
mod effect;
mod operations;
mod outer;
mod tags;
mod up;

pub use effect::{Effect, Effects, TagSource};

use crate::desugar::Operations;
use crate::errors::Errors;
use crate::find::Shifts;
use crate::handlers::Handlers;
use crate::ids::{RegionId, SiteId, Table};
use crate::resolve::{Resolved, Site};
use crate::syntax::refusal;
use tags::Surroundings;

pub fn run(
    program: &Resolved,
    shifts: &Shifts,
    handlers: &Handlers,
    operations: &Operations,
    errors: &mut Errors,
) -> Effects {
    let effects = Effects {
        regions: program.regions.map(|region| Effect { mode: region.flags, ..Effect::default() }),
        sites: program.sites.map(|site| Effect::of_site(operations.at(site.id), handlers.get(&site.id))),
        expected: down::expected_answers(program, shifts, operations),
    };
    let (callers, surroundings) = (program.callers(), tags::initial_surroundings(program));
    let mut inference = Inference { program, shifts, operations, callers, effects, surroundings };
    let order = inference.callees_first();
    if let Err(unsettled) = inference.settle(&order) {
        inference.report_unsettled(&unsettled, errors);
    }
    inference.conform_operator_bodies();
    inference.report_missing_answers(errors);
    inference.report_untagged_shifts_in_operations(errors);
    inference.effects
}

struct Inference<'a> {
    program: &'a Resolved,
    shifts: &'a Shifts,
    operations: &'a Operations,
    callers: Table<RegionId, Vec<SiteId>>,
    effects: Effects,
    surroundings: Table<RegionId, Surroundings>,
}

/// Learns what it can at one region, and returns whether that changed anything.
type Rule = fn(&mut Inference<'_>, RegionId) -> bool;

/// The order of regions in which a rule needs the fewest rounds.
#[derive(Clone, Copy)]
enum Order {
    CalleesFirst,
    CallersFirst,
}

/// From the surest to the most doubtful. A rule is tried only when those before it have nothing to add.
const RULES: [(Rule, Order); 6] = [
    (|it, region| it.gather(region), Order::CalleesFirst),
    (|it, region| it.spread_surroundings(region), Order::CallersFirst),
    (|it, region| it.hand_down_answers(region), Order::CallersFirst),
    (|it, region| it.hand_down_own_type(region), Order::CallersFirst),
    (|it, region| it.default_to_other_answer(region), Order::CalleesFirst),
    (|it, region| it.default_to_common_answer(region), Order::CalleesFirst),
];

impl<'a> Inference<'a> {
    /// Applies the rules until none has anything to add. If that does not happen, gives the regions that keep changing.
    fn settle(&mut self, callees_first: &[RegionId]) -> Result<(), Vec<RegionId>> {
        // Each round teaches some region something, and most teach many. A region has only a few things to learn.
        let (most_rounds, mut latest) = (64 + 16 * callees_first.len(), 0);
        if (0..most_rounds).any(|_| !self.round(callees_first, &mut latest)) {
            return Ok(());
        }
        let before = self.effects.regions.clone();
        self.round(callees_first, &mut latest);
        Err(callees_first.iter().copied().filter(|&region| before[region] != self.effects[region]).collect())
    }

    /// Applies one rule to all regions: the `latest` that helped if it still does, or else the first that does. Returns
    /// whether there was one.
    fn round(&mut self, callees_first: &[RegionId], latest: &mut usize) -> bool {
        let first = *latest;
        let helpful = [first].into_iter().chain((0..RULES.len()).filter(|&at| at != first)).find(|&at| {
            let (rule, order) = RULES[at];
            let apply = |changed, &region| rule(self, region) | changed;
            match order {
                Order::CalleesFirst => callees_first.iter().fold(false, apply),
                Order::CallersFirst => callees_first.iter().rfold(false, apply),
            }
        });
        *latest = helpful.unwrap_or(first);
        helpful.is_some()
    }

    /// The sites of a region that shift when it runs.
    fn sites(&self, region: RegionId) -> impl Iterator<Item = &'a Site> + use<'a> {
        let Self { program, shifts, .. } = *self;
        program.regions[region]
            .sites
            .iter()
            .map(|&site| &program.sites[site])
            .filter(|site| shifts.when_evaluated(site))
    }

    /// The shifting regions, each after those that it calls. A function that a cycle comes back to is marked on the
    /// way.
    fn callees_first(&mut self) -> Vec<RegionId> {
        #[derive(Clone, Copy)]
        enum Visit {
            NotYet,
            UnderWay,
            Done,
        }

        let (mut order, mut visits) = (Vec::new(), self.program.regions.map(|_| Visit::NotYet));
        let mut pending: Vec<(RegionId, bool)> = self.program.regions.ids().rev().map(|it| (it, false)).collect();
        while let Some((region, is_leaving)) = pending.pop() {
            match visits[region] {
                _ if !self.shifts[region] => {}
                Visit::NotYet => {
                    visits[region] = Visit::UnderWay;
                    pending.push((region, true));
                    let callees = self.sites(region).flat_map(|site| site.callees.iter().chain(&site.body));
                    pending.extend(callees.map(|&callee| (callee, false)));
                }
                Visit::UnderWay if is_leaving => {
                    visits[region] = Visit::Done;
                    order.push(region);
                }
                Visit::UnderWay => {
                    self.effects.regions[self.program.regions[region].function.region()].may_recur = true
                }
                Visit::Done => {}
            }
        }
        order
    }

    fn report_unsettled(&self, regions: &[RegionId], errors: &mut Errors) {
        for function in regions.iter().map(|&region| &self.program.functions[self.program.regions[region].function]) {
            let name = &function.signature.ident;
            let problem = format!("cannot infer the answer type of `{name}`, as what is said of it does not settle");
            errors.add(function.id, refusal(name.span(), problem, "state the answer type in full, as in `#[cps(B)]`"));
        }
    }

    fn report_missing_answers(&self, errors: &mut Errors) {
        let lacks = |region: RegionId| self.effects[region].needs_answer && self.effects[region].answers.rest.is_none();
        for function in self.program.functions.values() {
            let (own, name) = (function.id.region(), &function.signature.ident);
            // Only the function nearest to the shift is told.
            let mut callees = self.sites(own).flat_map(|site| &site.callees);
            if self.shifts[own]
                && lacks(own)
                && !callees.any(|&it| it != own && self.program.is_function(it) && lacks(it))
            {
                let help = "annotate the handler, as in `|k: Cont<A, B>|`, or state the answer type, as in `#[cps(B)]`";
                errors
                    .add(function.id, refusal(name.span(), format!("cannot infer the answer type of `{name}`"), help));
            }
        }
    }
}
