//! The rule that carries effects up: a region has those of its sites, and a call has those of its callees.

use super::{Effect, Inference, TagSource};
use crate::answers::{Answers, Outer, outer_lifetime};
use crate::collect::{Function, OwnerKind};
use crate::desugar::Operation;
use crate::ids::{FunctionId, RegionId};
use crate::mode::Mode;
use crate::resolve::{RegionKind, Resolved, Site, SiteKind};
use crate::syntax::types::RenameLifetime;
use crate::syntax::{mentions, name_of};
use crate::ty::Ty;
use syn::Type;
use syn::visit_mut::VisitMut;

impl Inference<'_> {
    /// Takes in what a region's sites say, and for a function also its other versions and its attribute.
    pub(super) fn gather(&mut self, region: RegionId) -> bool {
        let mut effect = self.effects[region].clone();
        self.sites(region).for_each(|site| self.gather_site(site, &mut effect));
        // `first; second` gives the reset what `first` does, and needs of the rest what `second` does.
        let of_sites: Vec<Answers> = self.sites(region).map(|site| self.answers_at(site)).collect();
        let known = || of_sites.iter().filter(|answers| !answers.is_empty());
        effect.answers.reset = known().next().and_then(|first| first.reset.clone()).or(effect.answers.reset);
        effect.answers.rest = known().next_back().and_then(|last| last.rest.clone()).or(effect.answers.rest);
        let changes = |answers: &Answers| answers.differ() == Some(true);
        if let Some(function) = self.program.as_function(region) {
            effect.changes_answer = of_sites.iter().any(changes);
            self.gather_other_versions(function.id, &mut effect);
            self.gather_function(function, &mut effect);
        }
        // A callee's answer types may name parameters that mean nothing here, and so be missing from its site's.
        let of_callees = self.sites(region).flat_map(|site| &site.callees).map(|&callee| &self.effects[callee].answers);
        effect.changes_answer |= of_sites.iter().chain([&effect.answers]).chain(of_callees).any(changes);
        if let Some(operation) = self.program.as_function(region).filter(|it| it.is_operation) {
            effect.reduce_to_declared(operation);
        }
        let changed = effect != self.effects[region];
        self.effects.regions[region] = effect;
        changed
    }

    /// Adds all that a site does to `effect`, but for its answer types.
    fn gather_site(&self, site: &Site, effect: &mut Effect) {
        for &callee in &site.callees {
            let is_written_here =
                matches!(site.kind, SiteKind::Passed | SiteKind::Operator) && !self.program.is_function(callee);
            effect.absorb(&self.effects[callee], is_written_here);
        }
        effect.absorb(&self.effects[site.id], true);
        effect.mode = effect.mode.join(self.effects.mode_of(site));
        effect.may_recur |= matches!(site.kind, SiteKind::Marked | SiteKind::Parameter);
        effect.changes_answer |= site.kind == SiteKind::Marked || self.effects[site.id].changes_answer;
        self.add_parameters_that_handlers_get(site, effect);
        self.gather_tags(site, effect);
        if let Some(body) = site.body.map(|body| &self.effects[body]) {
            effect.may_recur |= body.may_recur;
            effect.changes_answer |= body.changes_answer && self.operations.at(site.id) == Some(Operation::Wind);
        }
    }

    /// All versions of a trait's method get one signature, which has to fit each.
    fn gather_other_versions(&self, function: FunctionId, effect: &mut Effect) {
        for version in self.program.other_versions(function) {
            let other = &self.effects[version.region()];
            effect.absorb(other, false);
            effect.outer_types.extend(other.outer_types.get("Self").cloned());
            effect.mode = effect.mode.join(other.mode);
            effect.may_recur |= other.may_recur && self.program.functions[function].route_of.is_some();
            effect.add_outer_parameters_of(other);
            for (&source, theirs) in other.tags.iter().filter(|(source, _)| matches!(source, TagSource::Parameter(_))) {
                let tag = effect.tags.entry(source).or_default();
                tag.absorb_for_tag(theirs, false);
                tag.add_outer_parameters_of(theirs);
            }
            effect.answers.fill(self.answers_of(version.region(), function));
        }
    }

    fn gather_function(&self, function: &Function, effect: &mut Effect) {
        let (program, id) = (self.program, function.id);
        if function.is_shifting_variant {
            effect.mode = effect.mode.join(self.mode_of_callers(id.region()));
        }
        // Code with tags is used under resets of any type, so there a method stays generic unless a `dyn` is in sight.
        let may_be_dyn = || {
            let is_dyn = function.owner.trait_name.as_ref().is_some_and(|name| program.index.objects.contains(name));
            is_dyn || program.sites.values().all(|site| site.kind != SiteKind::Operator)
        };
        effect.prefers_answer |= function.owner.kind == OwnerKind::Trait && may_be_dyn();
        effect.mode = effect.mode.join(function.options.mode);
        // A signature has to name a mode. Callees out of sight are taken to be one-shot, unless the flags say more.
        if effect.mode.unknown {
            effect.mode = effect.mode.known().join(Mode::ONCE);
        }
        if function.options.is_in_place {
            effect.mode = Mode::ESCAPE;
        }
        if let Some(lifetime) = &function.options.lifetime {
            effect.outer = Outer::Named(lifetime.clone());
        }
        if let Some((rest, reset)) = &function.options.answers {
            effect.answers =
                Answers { rest: program.transplant(rest, id, id), reset: program.transplant(reset, id, id) };
        }
        super::outer::add_parameters_by_type(function, effect);
        effect.tags.values_mut().for_each(|tag| super::outer::add_parameters_by_type(function, tag));
    }

    /// The closures that a shifting variant is given make their calls with its context, so it needs their modes. Those
    /// count for the regions that pass them.
    fn mode_of_callers(&self, variant: RegionId) -> Mode {
        let callers = |region| self.callers[region].iter().map(|&site| self.program.sites[site].region);
        let (mut mode, mut pending) = (Mode::ESCAPE, Vec::from_iter(callers(variant)));
        while let Some(caller) = pending.pop() {
            mode = mode.join(self.effects[caller].mode);
            if matches!(self.program.regions[caller].kind, RegionKind::Closure | RegionKind::Enclosed) {
                pending.extend(callers(caller).filter(|&outer| outer < caller));
            }
        }
        mode
    }

    /// The answer types of a site, as they can be written in its function.
    fn answers_at(&self, site: &Site) -> Answers {
        let to = self.program.function_around(site);
        let mut of_callees =
            site.callees.iter().map(|&callee| instantiated(self.program, site, callee, self.answers_of(callee, to)));
        of_callees.find(|answers| !answers.is_empty()).unwrap_or_else(|| self.effects[site.id].answers.clone())
    }

    /// The answer types of a region, as they can be written in the function `to`.
    pub(super) fn answers_of(&self, region: RegionId, to: FunctionId) -> Answers {
        self.carried(&self.effects[region].answers, self.program.regions[region].function, to)
    }

    /// Answer types that are written for the function `from`, as they can be written in `to`.
    pub(super) fn carried(&self, answers: &Answers, from: FunctionId, to: FunctionId) -> Answers {
        let carry = |ty: &Option<Type>| {
            let mut ty = ty.clone()?;
            if let Outer::Named(own) = &self.effects[from.region()].outer
                && from != to
            {
                RenameLifetime { from: own, to: &outer_lifetime() }.visit_type_mut(&mut ty);
            }
            self.program.transplant(&ty, from, to)
        };
        Answers { rest: carry(&answers.rest), reset: carry(&answers.reset) }
    }
}

/// A callee's `T` is taken for the caller's `T`, unless the argument for it is evidently a `&T` or something else.
fn instantiated(program: &Resolved, site: &Site, callee: RegionId, mut answers: Answers) -> Answers {
    struct Borrowed<'a>(&'a syn::Ident);

    impl VisitMut for Borrowed<'_> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            let lifetime = outer_lifetime();
            match ty {
                Type::Path(path) if path.path.is_ident(self.0) => *ty = syn::parse_quote!(&#lifetime #path),
                _ => syn::visit_mut::visit_type_mut(self, ty),
            }
        }
    }

    let Some(signature) = program.as_function(callee).map(|callee| &callee.signature) else { return answers };
    let is_of_type = |input: &syn::FnArg, name| matches!(input, syn::FnArg::Typed(it) if matches!(&*it.ty, Type::Path(ty) if ty.path.is_ident(name)));
    for name in signature.generics.type_params().map(|parameter| &parameter.ident) {
        let given = signature.inputs.iter().zip(&site.argument_types).find(|(input, _)| is_of_type(input, name));
        for answer in [&mut answers.rest, &mut answers.reset] {
            match given.map(|(_, ty)| ty) {
                Some(Ty::Shared(inner)) if matches!(inner.without_references(), Ty::Bounded(_)) => {
                    answer.iter_mut().for_each(|answer| Borrowed(name).visit_type_mut(answer));
                }
                Some(Ty::Shared(_) | Ty::Mutable(_) | Ty::Named(..) | Ty::Primitive) => {
                    answer.take_if(|answer| mentions(&*answer, &name_of(name)));
                }
                _ => {}
            }
        }
    }
    answers
}
