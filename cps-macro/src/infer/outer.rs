//! Which parameters must outlive the continuation, because a handler may get what they borrow.

use crate::program::{
    Facts, Function, Outer, OwnerKind, Program, Region, RegionId, RegionKind, Site, SiteKind, VariableId,
};
use crate::resolve::evidence::Ty;
use crate::resolve::origins::Origin;
pub use crate::resolve::origins::Reach;
use crate::signature::{closure_inputs, lifetimes_of};
use crate::syntax::{bare_type, input_type, mentions, name_of};
use std::collections::BTreeSet;
use syn::{FnArg, Type};

impl Facts {
    pub fn add_outer_parameter(&mut self, at: usize, reach: Reach) {
        let known = self.outer_parameters.entry(at).or_insert(Reach::Contents);
        *known = reach.min(Reach::Whole).max(*known);
    }

    pub fn add_outer_parameters_of(&mut self, other: &Self) {
        other.outer_parameters.iter().for_each(|(&at, &reach)| self.add_outer_parameter(at, reach));
    }
}

/// Only a reference has contents that can outlive it.
fn reach_of(input: &FnArg, reach: Reach) -> Reach {
    if matches!(bare_type(input_type(input)), Type::Reference(_)) { reach } else { Reach::Whole }
}

/// Whether this much of a parameter has a lifetime or a type parameter. If not, its arguments need not be traced.
fn can_be_bounded(program: &Program, function: &Function, input: &FnArg, reach: Reach) -> bool {
    let ty = match bare_type(input_type(input)) {
        Type::Reference(reference) if reach == Reach::Contents => &*reference.elem,
        whole => whole,
    };
    let parameters = function.signature.generics.type_params().chain(function.owner.generics.type_params());
    let mut names = parameters.map(|it| name_of(&it.ident)).chain(["Self", "impl"].map(str::to_owned));
    function.owner.kind == OwnerKind::Unseen
        || !lifetimes_of(program, ty).is_empty()
        || names.any(|it| mentions(ty, &it))
}

/// Adds the parameters of `function` whose values may reach a handler through `site`.
pub fn reached(program: &Program, site: &Site, function: RegionId, facts: &mut Facts) {
    let reach_at = |at: usize| match site.kind {
        SiteKind::Shift => Some(Reach::Whole),
        _ => site
            .callees
            .iter()
            .filter_map(|&callee| program.regions[callee].facts.outer_parameters.get(&at))
            .copied()
            .max(),
    };
    add_reached(program, site, function, facts, reach_at);
}

/// The same, where `reach_at` says how much of each argument the handler gets.
pub fn add_reached(
    program: &Program,
    site: &Site,
    function: RegionId,
    facts: &mut Facts,
    reach_at: impl Fn(usize) -> Option<Reach>,
) {
    let through = |reach: Reach, origins: &[Origin]| -> Vec<Origin> {
        origins.iter().map(|&(id, origin)| (id, reach.through(origin).min(Reach::Whole))).collect()
    };
    let arguments = site.arguments.iter().enumerate();
    let mut pending: Vec<Origin> =
        arguments.filter_map(|(at, origins)| Some(through(reach_at(at)?, origins))).flatten().collect();
    let (own, function, mut seen) = (function, &program.functions[function], BTreeSet::new());
    while let Some((id, reach)) = pending.pop() {
        let variable = &program.variables[id];
        if seen.insert((id, reach)) && program.may_borrow(&variable.ty) {
            if let Some(at) = function.parameters.iter().position(|bound| bound.contains(&id)) {
                let reach = match reach {
                    Reach::Perhaps if is_lent(program, own, at, &mut BTreeSet::new()) => Reach::Contents,
                    Reach::Perhaps => Reach::Whole,
                    sure => sure,
                };
                let reach = reach_of(&function.signature.inputs[at], reach);
                if can_be_bounded(program, function, &function.signature.inputs[at], reach) {
                    facts.add_outer_parameter(at, reach);
                }
            }
            pending.extend(through(reach, &variable.made_from));
        }
    }
}

/// Whether some caller gives a parameter a borrow of a local, which could never outlive the continuation.
fn is_lent(program: &Program, function: RegionId, at: usize, seen: &mut BTreeSet<VariableId>) -> bool {
    let mut calls = program.sites.iter().filter(|site| site.callees.contains(&function));
    calls.any(|site| site.arguments.get(at).is_some_and(|origins| has_local(program, site, origins, seen)))
}

fn has_local(program: &Program, site: &Site, origins: &[Origin], seen: &mut BTreeSet<VariableId>) -> bool {
    let caller = program.regions[site.region].function;
    let is_reset = |region: &&Region| {
        region.function == caller && matches!(region.kind, RegionKind::Reset | RegionKind::Prompt) && region.shifts
    };
    let first_inside = program.regions[..=site.region].iter().rfind(is_reset).map_or(0, |reset| reset.first_variable);
    origins.iter().filter(|&&(id, reach)| reach != Reach::Contents && id >= first_inside).any(|&(id, _)| {
        let variable = &program.variables[id];
        let position = program.functions[caller].parameters.iter().position(|bound| bound.contains(&id));
        let is_view = variable.made_from.iter().any(|&(_, reach)| reach == Reach::Whole);
        match (&variable.ty, position) {
            _ if !seen.insert(id) => false,
            (Ty::Named(..), _) => true,
            (_, Some(at)) => is_lent(program, caller, at, seen),
            (Ty::Unknown, None) if !is_view => true,
            (_, None) => has_local(program, site, &variable.made_from, seen),
        }
    })
}

/// Adds the parameters whose types name what must outlive the continuation, so that callers know of them.
pub fn named(program: &Program, id: RegionId, facts: &mut Facts) {
    let function = &program.functions[id];
    // An impl cannot ask more than its trait, which can only speak of `Self`.
    let mut own = function.owner.generics.type_params().filter(|_| function.owner.kind == OwnerKind::Impl);
    if function.owner.trait_name.is_some() && own.any(|it| facts.outer_types.contains(&name_of(&it.ident))) {
        facts.outer_types.insert("Self".to_owned());
    }
    let lifetime = match &facts.outer {
        Outer::Named(lifetime) if lifetime.ident != "static" => Some(lifetime.clone()),
        _ => None,
    };
    let names: Vec<String> =
        facts.outer_types.iter().cloned().chain(lifetime.iter().map(|it| name_of(&it.ident))).collect();
    let closures = closure_inputs(&function.signature);
    for (at, input) in function.signature.inputs.iter().enumerate().filter(|&(at, _)| closures[at].is_none()) {
        if names.iter().any(|name| mentions(input, name)) {
            let is_whole =
                matches!(input_type(input), Type::Reference(it) if lifetime.is_some() && it.lifetime == lifetime);
            facts.add_outer_parameter(at, reach_of(input, if is_whole { Reach::Whole } else { Reach::Contents }));
        }
    }
}
