//! Finds the code that shifts.
//!
//! A `shift!`, an operator and a call with `.cps()` shift for certain. From those the search spreads upwards: a region
//! shifts if one of its sites does, and a site shifts if a region that it runs does. It stops at each `reset!`, as no
//! site runs that region.

mod refusals;

pub use refusals::{no_reset, nothing_to_rewrite};

use crate::collect::{Items, OwnerKind};
use crate::errors::Errors;
use crate::ids::{FunctionId, RegionId, SiteId, Table};
use crate::resolve::{Region, RegionKind, Resolved, Site, SiteKind};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::Mark;
use crate::syntax::{is_deferred, search};
use std::ops::Index;
use syn::Expr;

/// Which sites and regions shift. Index it with either kind of id.
pub struct Shifts {
    sites: Table<SiteId, bool>,
    regions: Table<RegionId, bool>,
    has_reset: Table<FunctionId, bool>,
}

impl Index<SiteId> for Shifts {
    type Output = bool;

    fn index(&self, site: SiteId) -> &bool {
        &self.sites[site]
    }
}

impl Index<RegionId> for Shifts {
    type Output = bool;

    fn index(&self, region: RegionId) -> &bool {
        // `prepare` adds regions, which have no sites.
        self.regions.get(region).unwrap_or(&false)
    }
}

impl Shifts {
    /// Whether a function has a `reset!`, a `prompt!` or a `shifting!` in it.
    pub fn has_reset(&self, function: FunctionId) -> bool {
        self.has_reset[function]
    }

    /// The others come out token for token. A shifting variant that nothing calls is one of those.
    pub fn needs_rewriting(&self, function: FunctionId) -> bool {
        self[function.region()] || self.has_reset(function)
    }

    /// Whether a function shifts, and may: `main`, for one, gets an error instead.
    pub fn changes_signature(&self, items: &Items, function: FunctionId) -> bool {
        self[function.region()] && refusals::why_signature_is_fixed(items, &items.functions[function]).is_none()
    }

    /// Whether evaluating a site may shift. Making a closure that shifts does not; calling it does.
    pub fn when_evaluated(&self, site: &Site) -> bool {
        self[site.id] && site.kind != SiteKind::Defined
    }

    /// Whether a call gives a closure that shifts to a function out of sight, which has to have `#[cps(callbacks)]`.
    pub fn calls_exported_variant(&self, call: &Site) -> bool {
        call.kind == SiteKind::Marked && call.callees.is_empty() && call.closures.iter().any(|&closure| self[closure])
    }

    /// The site of an expression that itself shifts.
    pub fn site_of<'a>(&self, program: &'a Resolved, expr: &Expr) -> Option<&'a Site> {
        Mark::Site.of(expr).map(|site| &program.sites[site]).filter(|site| self.when_evaluated(site))
    }

    /// The sites that shift in an expression, outside its resets, handlers and closures.
    pub fn sites_in<'a>(&self, program: &'a Resolved, expr: &Expr) -> Vec<&'a Site> {
        let mut sites = Vec::new();
        search(expr, |expr| {
            sites.extend(self.site_of(program, expr));
            !is_deferred(expr) && macros::kind(expr) != Some(Kind::Shift)
        });
        sites
    }

    /// Whether evaluating an expression may shift.
    pub fn within(&self, program: &Resolved, expr: &Expr) -> bool {
        !self.sites_in(program, expr).is_empty()
    }
}

/// Also settles the two things about calls that `resolve` had to leave open: a call that passes a shifting closure goes
/// to its callee's shifting variant, and a [`SiteKind::Sole`] call may become a marked one.
/// `variant_calls` go to the shifting variant whatever their closures do.
pub fn run(program: &mut Resolved, variant_calls: &[SiteId], errors: &mut Errors) -> Shifts {
    let mut search = Search::new(program, errors);
    variant_calls.iter().for_each(|&call| search.call_shifting_variants(call));
    search.spread_from_seeds();
    search.spread_from_sole_calls();
    search.forget_unused_variants();
    search.finish()
}

struct Search<'a> {
    program: &'a mut Resolved,
    errors: &'a mut Errors,
    shifts: Shifts,
    callers: Table<RegionId, Vec<SiteId>>,
    /// For the site of a closure, the call that passes it.
    passed_by: Table<SiteId, Option<SiteId>>,
    /// Sites that shift, and have not been followed up yet.
    pending: Vec<SiteId>,
}

impl<'a> Search<'a> {
    fn new(program: &'a mut Resolved, errors: &'a mut Errors) -> Self {
        let mut passed_by = program.sites.map(|_| None);
        for call in program.sites.values() {
            call.closures.iter().for_each(|&closure| passed_by[closure] = Some(call.id));
        }
        let shifts = Shifts {
            sites: program.sites.map(|_| false),
            regions: program.regions.map(|_| false),
            has_reset: program.functions.map(|_| false),
        };
        Self { callers: program.callers(), program, errors, shifts, passed_by, pending: Vec::new() }
    }

    fn spread_from_seeds(&mut self) {
        let is_seed = |site: &&Site| {
            matches!(site.kind, SiteKind::Shift | SiteKind::Operator | SiteKind::Marked | SiteKind::Parameter)
        };
        self.pending = self.program.sites.values().filter(is_seed).map(|site| site.id).collect();
        for region in self.program.regions.ids() {
            if self.is_declared_to_shift(region) {
                self.reach(region);
            }
        }
        self.spread();
    }

    /// A trait's method has the signature that it is declared with, whatever this version of it does. So an attribute
    /// of its own makes it shift. So does `shifting!` a closure.
    fn is_declared_to_shift(&self, region: RegionId) -> bool {
        let Some(function) = self.program.as_function(region) else {
            return self.program.regions[region].kind == RegionKind::ShiftingClosure;
        };
        let may_be_in_trait = function.owner.trait_name.is_some()
            || function.owner.kind == OwnerKind::Unseen && function.signature.receiver().is_some();
        let is_declaration = self.program.bodies[function.id].is_none();
        if function.options.callbacks.is_some() {
            return function.is_shifting_variant;
        }
        function.is_operation
            || function.is_annotated && (is_declaration || may_be_in_trait && !function.options.is_empty())
    }

    /// `reset!(f(…))` needs no `.cps()`, if nothing else in it shifts.
    fn spread_from_sole_calls(&mut self) {
        for id in self.program.sites.ids() {
            let site = &mut self.program.sites[id];
            if site.kind == SiteKind::Sole && !self.shifts[site.region] {
                site.kind = SiteKind::Marked;
                self.pending.push(id);
                self.spread();
            }
        }
    }

    fn spread(&mut self) {
        while let Some(id) = self.pending.pop() {
            if std::mem::replace(&mut self.shifts.sites[id], true) {
                continue;
            }
            if let Some(call) = self.passed_by[id] {
                if let Some(error) = refusals::of_delimited_closure(self.program, call, id) {
                    self.errors.add(self.program.function_around(&self.program.sites[id]), error);
                    continue;
                }
                self.call_shifting_variants(call);
                self.pending.push(call);
            }
            if self.program.sites[id].kind != SiteKind::Defined {
                self.reach(self.program.sites[id].region);
            }
        }
    }

    fn call_shifting_variants(&mut self, call: SiteId) {
        let variant = |&callee: &RegionId| {
            self.program.as_function(callee).and_then(|it| it.shifting_variant).map_or(callee, FunctionId::region)
        };
        self.program.sites[call].callees = self.program.sites[call].callees.iter().map(variant).collect();
    }

    /// Notes that a region shifts, and so do its callers and its other versions.
    fn reach(&mut self, region: RegionId) {
        let function = self.program.as_function(region).map(|function| function.id);
        if std::mem::replace(&mut self.shifts.regions[region], true)
            || function.is_some_and(|function| !self.shifts.changes_signature(self.program, function))
        {
            return;
        }
        self.pending.extend(&self.callers[region]);
        for version in function.map_or(Vec::new(), |function| self.program.other_versions(function)) {
            self.reach(version.region());
        }
    }

    /// Leaves a shifting variant shifting only if the user's own functions reach it.
    fn forget_unused_variants(&mut self) {
        for variant in self.program.functions.values().filter(|it| it.is_shifting_variant && !it.is_exported_variant())
        {
            self.shifts.regions[variant.id.region()] = false;
        }
        loop {
            let used_sites =
                self.program.sites.values().filter(|site| self.is_used(self.program.function_around(site)));
            let mut callees = used_sites.flat_map(|site| &site.callees).filter_map(|&it| self.program.as_function(it));
            let Some(variant) = callees.find(|callee| !self.is_used(callee.id)) else { return };
            self.shifts.regions[variant.id.region()] = true;
        }
    }

    fn is_used(&self, function: FunctionId) -> bool {
        !self.program.functions[function].is_shifting_variant || self.shifts[function.region()]
    }

    /// Notes the resets, and refuses the regions that shift although they may not.
    fn finish(mut self) -> Shifts {
        for id in self.program.regions.ids() {
            let Region { kind, function, .. } = self.program.regions[id];
            if !self.is_used(function) {
                continue;
            }
            self.shifts.has_reset[function] |=
                matches!(kind, RegionKind::Reset | RegionKind::Prompt | RegionKind::ShiftingClosure);
            if self.shifts[id]
                && let Some(error) = refusals::of_region(self.program, &self.shifts, id)
            {
                self.errors.add(function, error);
            }
        }
        self.shifts
    }
}
