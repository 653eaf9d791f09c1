//! Infers what each shifting function's signature has to say: its mode, its answer types, and what must outlive its
//! continuations. Together these are its [`Effect`].
//!
//! It starts from what the handlers say, and applies the [`RULES`] until nothing changes. Effects flow [`up`] from
//! shifts to their callers. Answer types also flow [`down`] from resets, to the functions that cannot be generic in them.
//! `rustc` checks the signatures, so a wrong type does not compile.

mod bodies;
mod down;
mod effect;
mod outer;
mod tags;
mod up;

pub use effect::{Effect, Effects, TagSource};

use crate::collect::Function;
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
    let unsettled = inference.apply_rules(&order).err().unwrap_or_default();
    inference.conform_operator_bodies();
    inference.report(&unsettled, errors);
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

/// The regions whose effects were still changing when the rounds ran out.
type Unsettled = Vec<RegionId>;

impl<'a> Inference<'a> {
    fn apply_rules(&mut self, callees_first: &[RegionId]) -> Result<(), Unsettled> {
        let callers_first: Vec<RegionId> = callees_first.iter().rev().copied().collect();
        // Each round carries a fact across at least one call, and a region has few facts to learn.
        let most_rounds = 64 + 4 * callees_first.len();
        until_settled(most_rounds, || {
            for (rule, order) in RULES {
                let regions = match order {
                    Order::CalleesFirst => callees_first,
                    Order::CallersFirst => &callers_first,
                };
                let changed =
                    until_settled(most_rounds, || Ok(regions.iter().copied().filter(|&it| rule(self, it)).collect()))?;
                if !changed.is_empty() {
                    return Ok(changed);
                }
            }
            Ok(Vec::new())
        })?;
        Ok(())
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

    /// The shifting regions, each after those that it calls. A function that a cycle comes back to is marked on the way.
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

    fn report(&self, unsettled: &[RegionId], errors: &mut Errors) {
        if let Some(&region) = unsettled.first() {
            let Function { id, signature: syn::Signature { ident: name, .. }, .. } =
                &self.program.functions[self.program.regions[region].function];
            let problem = format!(
                "cannot infer the answer type of `{name}`, as what its callers and callees say of it does not settle"
            );
            errors.add(*id, refusal(name.span(), problem, "state the answer type in full, as in `#[cps(B)]`"));
        }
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

/// Runs `round`, which gives the regions that it has changed, until it changes none. Gives those of its last change.
fn until_settled(
    most_rounds: usize,
    mut round: impl FnMut() -> Result<Vec<RegionId>, Unsettled>,
) -> Result<Vec<RegionId>, Unsettled> {
    let mut last = Vec::new();
    for _ in 0..most_rounds {
        match round()? {
            changed if changed.is_empty() => return Ok(last),
            changed => last = changed,
        }
    }
    Err(last)
}
