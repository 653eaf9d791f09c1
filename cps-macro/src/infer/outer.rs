//! Which parameters must outlive the continuation.
//!
//! A handler runs after the frames under it have been taken away, so it may borrow only what lies outside the `reset!`.
//! In `fn say(text: &str) { shift!(|k| text.len() + k(())) }`, the handler gets `text`. So `say` asks that `text`
//! outlive the continuation, and so does each caller that passes on a parameter of its own.

use super::{Effect, Inference};
use crate::answers::Outer;
use crate::collect::{Function, OwnerKind};
use crate::ids::{FunctionId, RegionId, VariableId};
use crate::resolve::origins::{Origin, Reach};
use crate::resolve::{Region, RegionKind, Resolved, Site, SiteKind};
use crate::std_names;
use crate::syntax::closures::closure_inputs;
use crate::syntax::{bare_type, input_type, last_name, mentions, name_of};
use crate::ty::Ty;
use std::collections::BTreeSet;
use syn::{FnArg, Type, TypeParamBound};

impl Inference<'_> {
    /// Adds the parameters of a site's function whose values may reach a handler through that site.
    pub(super) fn add_parameters_that_handlers_get(&self, site: &Site, effect: &mut Effect) {
        self.add_parameters_reached(site, effect, |at| match site.kind {
            SiteKind::Shift => Some(Reach::Whole),
            _ => {
                site.callees.iter().filter_map(|&callee| self.effects[callee].outer_parameters.get(&at)).copied().max()
            }
        });
    }

    /// The same, where `reach_at` says how much of the argument at each position the handler gets.
    pub(super) fn add_parameters_reached(
        &self,
        site: &Site,
        effect: &mut Effect,
        reach_at: impl Fn(usize) -> Option<Reach>,
    ) {
        let through = |reach: Reach, origins: &[Origin]| -> Vec<Origin> {
            origins.iter().map(|&(id, origin)| (id, reach.through(origin).min(Reach::Whole))).collect()
        };
        let arguments = site.arguments.iter().enumerate();
        let mut pending: Vec<Origin> =
            arguments.filter_map(|(at, origins)| Some(through(reach_at(at)?, origins))).flatten().collect();
        let (program, mut seen) = (self.program, BTreeSet::new());
        let function = &program.functions[program.function_around(site)];
        while let Some((id, reach)) = pending.pop() {
            let variable = &program.variables[id];
            if !seen.insert((id, reach)) || !program.may_borrow(&variable.ty) {
                continue;
            }
            if let Some(at) = program.parameter_position(function.id, id) {
                let reach = match reach {
                    Reach::Perhaps if self.is_lent_a_local(function.id, at, &mut BTreeSet::new()) => Reach::Contents,
                    Reach::Perhaps => Reach::Whole,
                    sure => sure,
                };
                let reach = reach_of(&function.signature.inputs[at], reach);
                if can_be_bounded(program, function, &function.signature.inputs[at], reach) {
                    effect.add_outer_parameter(at, reach);
                }
            }
            pending.extend(through(reach, &variable.made_from));
        }
    }

    /// Whether some caller gives a parameter a borrow of a local, which could never outlive the continuation.
    fn is_lent_a_local(&self, function: FunctionId, at: usize, seen: &mut BTreeSet<VariableId>) -> bool {
        let mut calls = self.callers[function.region()].iter().map(|&site| &self.program.sites[site]);
        calls.any(|site| site.arguments.get(at).is_some_and(|origins| self.borrows_local(site, origins, seen)))
    }

    fn borrows_local(&self, site: &Site, origins: &[Origin], seen: &mut BTreeSet<VariableId>) -> bool {
        let (program, caller) = (self.program, self.program.function_around(site));
        let is_reset = |&id: &RegionId| {
            let Region { function, kind, .. } = program.regions[id];
            id <= site.region
                && function == caller
                && matches!(kind, RegionKind::Reset | RegionKind::Prompt)
                && self.shifts[id]
        };
        let reset = program.regions.ids().rfind(is_reset).map(|reset| &program.regions[reset]);
        let is_inside = |id| reset.is_none_or(|reset| id >= reset.first_variable);
        origins.iter().filter(|&&(id, reach)| reach != Reach::Contents && is_inside(id)).any(|&(id, _)| {
            let variable = &program.variables[id];
            let is_view = variable.made_from.iter().any(|&(_, reach)| reach == Reach::Whole);
            match (&variable.ty, program.parameter_position(caller, id)) {
                _ if !seen.insert(id) => false,
                (Ty::Named(..), _) => true,
                (_, Some(at)) => self.is_lent_a_local(caller, at, seen),
                (Ty::Unknown, None) if !is_view => true,
                (_, None) => self.borrows_local(site, &variable.made_from, seen),
            }
        })
    }
}

/// Adds the parameters whose types name what must outlive the continuation, so that callers know of them.
pub fn add_parameters_by_type(function: &Function, effect: &mut Effect) {
    // An impl cannot ask more than its trait, which can only speak of `Self`.
    let mut own = function.owner.generics.type_params().filter(|_| function.owner.kind == OwnerKind::Impl);
    if function.owner.trait_name.is_some() && own.any(|it| effect.outer_types.contains(&name_of(&it.ident))) {
        effect.outer_types.insert("Self".to_owned());
    }
    let lifetime = match &effect.outer {
        Outer::Named(lifetime) if lifetime.ident != "static" => Some(lifetime.clone()),
        _ => None,
    };
    let names: Vec<String> =
        effect.outer_types.iter().cloned().chain(lifetime.iter().map(|it| name_of(&it.ident))).collect();
    let closures = closure_inputs(&function.signature);
    for (at, input) in function.signature.inputs.iter().enumerate().filter(|&(at, _)| closures[at].is_none()) {
        if !is_only_converted(input_type(input)) && names.iter().any(|name| mentions(input, name)) {
            let is_whole =
                matches!(input_type(input), Type::Reference(it) if lifetime.is_some() && it.lifetime == lifetime);
            effect.add_outer_parameter(at, reach_of(input, if is_whole { Reach::Whole } else { Reach::Contents }));
        }
    }
}

/// An `impl Into<Q>` names `Q`, but may be a short borrow from which a lasting `Q` is made.
fn is_only_converted(ty: &Type) -> bool {
    let converts = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Trait(it) if std_names::is_conversion(&last_name(&it.path)));
    matches!(bare_type(ty), Type::ImplTrait(it) if it.bounds.iter().any(converts))
}

/// Only a reference has contents that can outlive it.
fn reach_of(input: &FnArg, reach: Reach) -> Reach {
    if matches!(bare_type(input_type(input)), Type::Reference(_)) { reach } else { Reach::Whole }
}

/// Whether this much of a parameter has a lifetime or a type parameter. If not, its arguments need not be traced.
fn can_be_bounded(program: &Resolved, function: &Function, input: &FnArg, reach: Reach) -> bool {
    let ty = match bare_type(input_type(input)) {
        Type::Reference(reference) if reach == Reach::Contents => &*reference.elem,
        whole => whole,
    };
    let mut names = function.type_parameters().map(name_of).chain(["Self", "impl"].map(str::to_owned));
    function.owner.kind == OwnerKind::Unseen
        || !program.lifetimes_of(ty).is_empty()
        || names.any(|it| mentions(ty, &it))
}
