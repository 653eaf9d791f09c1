//! Infers each shifting function's answer types, mode and lifetimes, to a fixed point.
//!
//! Facts flow up from shifts to callers. Answer types also flow down from resets, to the functions that cannot be
//! generic in them. The result is only ever written into signatures: `rustc` checks it.

pub mod handler;
mod outer;
pub mod spelling;
pub mod tags;

use crate::find::family;
use crate::program::{
    Answers, Facts, Mode, Outer, OwnerKind, Program, Region, RegionId, RegionKind, Site, SiteKind, TagSource,
};
use crate::resolve::evidence::Ty;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::Mark;
use crate::syntax::{bare, generic_arguments, mentions, name_of, refusal, search, tails};
use spelling::{is_same, is_same_but_for_lifetimes};
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Expr, GenericArgument, GenericParam, ReturnType, Type};

/// More than any program needs. Answer types that clash may never settle, and `rustc` then reports the clash.
const MOST_ROUNDS: usize = 64;

pub fn answers(program: &mut Program) {
    let order = callees_first(program);
    expect_at_resets(program);
    tags::mark_entries(program);
    let settle = |program: &mut Program, pass: fn(&mut Program, RegionId) -> bool, order: &[RegionId]| {
        let mut rounds =
            (0..MOST_ROUNDS).map(|_| order.iter().fold(false, |changed, &region| pass(program, region) | changed));
        rounds.position(|changed| !changed) != Some(0)
    };
    let callers_first: Vec<RegionId> = order.iter().rev().copied().collect();
    for _ in 0..MOST_ROUNDS {
        if !(settle(program, gather, &order)
            || settle(program, tags::spread, &callers_first)
            || settle(program, hand_down, &callers_first)
            || settle(program, hand_down_own_type, &callers_first)
            || settle(program, default, &order)
            || settle(program, conform, &order))
        {
            break;
        }
    }
    tags::settle_bodies(program);
    for id in 0..program.functions.len() {
        let region = &program.regions[id];
        let lacks = |region: RegionId| {
            program.regions[region].facts.needs_answer && program.regions[region].facts.answers.rest.is_none()
        };
        // Only the function nearest to the shift is told.
        let is_first = sites(program, id).all(|site| {
            site.callees.iter().all(|&callee| callee == id || callee >= program.functions.len() || !lacks(callee))
        });
        if region.shifts && lacks(id) && is_first {
            let name = &program.functions[id].signature.ident;
            let help = "annotate the handler, as in `|k: Cont<A, B>|`, or state the answer type, as in `#[cps(B)]`";
            let error = refusal(name.span(), format!("cannot infer the answer type of `{name}`"), help);
            program.functions[id].errors.push(error);
        }
    }
}

/// Whether `rustc` is to decide if a shift that may change the answer type really does.
///
/// It cannot tell types apart by their lifetimes, and would require those to be equal. So it is not asked where the
/// source shows such a change, nor where no operator could notice the difference.
pub fn compares_answers(program: &Program, site: &Site) -> bool {
    let mut around = program.enclosing(site.region).map(|region| &program.regions[region]);
    let Some(owner) = around.find(|it| matches!(it.kind, RegionKind::Function | RegionKind::Reset)) else {
        return true;
    };
    let changes_lifetimes = |answers: &Answers| {
        let [Some(mut rest), Some(mut reset)] = [answers.rest.clone(), answers.reset.clone()] else { return false };
        if let Outer::Named(outer) = &owner.facts.outer {
            let mut rename = Rename { from: &crate::emit::outer_lifetime(), to: outer };
            rename.visit_type_mut(&mut rest);
            rename.visit_type_mut(&mut reset);
        }
        !is_same(&rest, &reset) && is_same_but_for_lifetimes(&rest, &reset)
    };
    // A shift in a reset's own body has no prompt, escape or catch around it. It may run in a copy from `capture!`.
    let may_be_copied = || {
        owner.facts.mode.may_clone()
            && program.sites.iter().any(|site| site.operation == "capture" || site.kind == SiteKind::Marked)
    };
    (owner.kind == RegionKind::Function || may_be_copied())
        && !changes_lifetimes(&site.facts.answers)
        && !changes_lifetimes(&owner.facts.answers)
}

/// Whether a chain of calls in sight leads back to a function. It may pass resets, handlers and plain functions.
pub fn is_recursive(program: &Program, function: RegionId) -> bool {
    let mut callees = vec![Vec::new(); program.functions.len()];
    for site in &program.sites {
        let functions = site.callees.iter().chain(&site.handler).filter(|&&callee| callee < program.functions.len());
        callees[program.regions[site.region].function].extend(functions);
    }
    let mut pending: Vec<RegionId> = std::mem::take(&mut callees[function]);
    while let Some(next) = pending.pop() {
        if next == function {
            return true;
        }
        pending.append(&mut callees[next]);
    }
    false
}

fn sites(program: &Program, region: RegionId) -> impl DoubleEndedIterator<Item = &Site> {
    let all = program.regions[region].sites.iter().map(|&site| &program.sites[site]);
    all.filter(|site| site.shifts && site.kind != SiteKind::Defined)
}

/// The shifting regions, each after those that it calls. A function that a cycle comes back to is marked on the way.
fn callees_first(program: &mut Program) -> Vec<RegionId> {
    let (mut order, mut is_open) = (Vec::new(), vec![None; program.regions.len()]);
    let mut pending: Vec<(RegionId, bool)> = (0..program.regions.len()).rev().map(|region| (region, false)).collect();
    while let Some((region, is_leaving)) = pending.pop() {
        match is_open[region] {
            _ if !program.regions[region].shifts => {}
            Some(true) if is_leaving => {
                is_open[region] = Some(false);
                order.push(region);
            }
            Some(true) => {
                let function = program.regions[region].function;
                program.regions[function].facts.may_recur = true;
            }
            Some(false) => {}
            None => {
                is_open[region] = Some(true);
                pending.push((region, true));
                let callees = sites(program, region).flat_map(|site| site.callees.iter().chain(&site.body));
                pending.extend(callees.map(|&callee| (callee, false)));
            }
        }
    }
    order
}

/// Notes what each reset's body, and the place where it stands, say of its answer types.
fn expect_at_resets(program: &mut Program) {
    struct Typed<'a>(Vec<(&'a Expr, &'a Type)>);

    impl<'a> Visit<'a> for Typed<'a> {
        fn visit_item(&mut self, _: &syn::Item) {}

        fn visit_local(&mut self, local: &'a syn::Local) {
            if let (syn::Pat::Type(typed), Some(init)) = (&local.pat, &local.init) {
                self.0.push((&init.expr, &typed.ty));
            }
            syn::visit::visit_local(self, local);
        }
    }

    program.change_bodies(|program, function, body| {
        if !program.functions[function].has_reset {
            return;
        }
        let reset_of = |expr: &Expr| match (macros::kind(bare(expr)), bare(expr)) {
            (Some(Kind::Reset), reset) => Mark::Region.of(reset),
            (_, prompt) => program.shifting_site(prompt).filter(|site| site.operation == "prompt")?.body,
        };
        let output = match &program.functions[function].signature.output {
            ReturnType::Type(_, ty) => Some((**ty).clone()),
            ReturnType::Default => (!program.is_lone_reset).then(|| syn::parse_quote!(())),
        };
        let mut typed = Typed(output.iter().map(|output| (&*body, output)).collect());
        typed.visit_expr(body);
        let (mut resets, mut rests) = (Vec::new(), Vec::new());
        for (value, ty) in typed.0 {
            let regions = tails(value).into_iter().filter_map(reset_of);
            resets.extend(regions.map(|region| (region, program.transplant(ty, function, function))));
        }
        search(body, |expr| {
            if let (Some(Kind::Reset), Some(region), Expr::Call(reset)) = (macros::kind(expr), reset_of(expr), expr) {
                rests.push((region, program.spell(&reset.args[0], function)));
            }
            true
        });
        resets.into_iter().for_each(|(region, ty)| program.regions[region].expected.reset = ty);
        for (region, ty) in rests {
            let Region { kind, expected, .. } = &mut program.regions[region];
            expected.rest = ty;
            if *kind == RegionKind::Prompt {
                fill(expected, Answers { rest: expected.reset.clone(), reset: expected.rest.clone() });
            }
        }
    });
}

/// The answer types of a site, as they can be written in its function.
fn answers_at(program: &Program, site: &Site) -> Answers {
    let to = program.regions[site.region].function;
    let mut callees =
        site.callees.iter().map(|&callee| instantiated(program, site, callee, answers_of(program, callee, to)));
    callees.find(|answers| *answers != Answers::default()).unwrap_or_else(|| site.facts.answers.clone())
}

/// A callee's `T` is taken for the caller's `T`, unless the argument for it is evidently a `&T` or something else.
fn instantiated(program: &Program, site: &Site, callee: RegionId, mut answers: Answers) -> Answers {
    struct Borrowed<'a>(&'a syn::Ident);

    impl VisitMut for Borrowed<'_> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            let lifetime = crate::emit::outer_lifetime();
            match ty {
                Type::Path(path) if path.path.is_ident(self.0) => *ty = syn::parse_quote!(&#lifetime #path),
                _ => syn::visit_mut::visit_type_mut(self, ty),
            }
        }
    }

    let Some(signature) = program.functions.get(callee).map(|callee| &callee.signature) else { return answers };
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

fn answers_of(program: &Program, region: RegionId, to: RegionId) -> Answers {
    let region = &program.regions[region];
    carried(program, &region.facts.answers, region.function, to)
}

fn carried(program: &Program, answers: &Answers, from: RegionId, to: RegionId) -> Answers {
    let carry = |ty: &Option<Type>| {
        let mut ty = ty.clone()?;
        if let Outer::Named(own) = &program.regions[from].facts.outer
            && from != to
        {
            Rename { from: own, to: &crate::emit::outer_lifetime() }.visit_type_mut(&mut ty);
        }
        program.transplant(&ty, from, to)
    };
    Answers { rest: carry(&answers.rest), reset: carry(&answers.reset) }
}

/// Replaces one lifetime by another.
pub struct Rename<'a> {
    pub from: &'a syn::Lifetime,
    pub to: &'a syn::Lifetime,
}

impl VisitMut for Rename<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        if lifetime == self.from && lifetime.ident != "static" {
            *lifetime = self.to.clone();
        }
    }
}

/// An alias's type, with the arguments of `path` for its parameters.
fn applied(alias: &Type, generics: &syn::Generics, path: &syn::Path) -> Type {
    struct Substitute<'a>(Vec<(&'a GenericParam, GenericArgument)>);

    impl VisitMut for Substitute<'_> {
        fn visit_generic_argument_mut(&mut self, argument: &mut GenericArgument) {
            let given = self.0.iter().find(|(parameter, _)| match (parameter, &*argument) {
                (GenericParam::Lifetime(parameter), GenericArgument::Lifetime(used)) => parameter.lifetime == *used,
                (GenericParam::Type(parameter), GenericArgument::Type(Type::Path(used))) => {
                    used.path.is_ident(&parameter.ident)
                }
                _ => false,
            });
            match given {
                Some((_, given)) => *argument = given.clone(),
                None => syn::visit_mut::visit_generic_argument_mut(self, argument),
            }
        }
    }

    let hidden = generics.params.len().saturating_sub(generic_arguments(path).count());
    let arguments = std::iter::repeat_n(syn::parse_quote!('_), hidden).chain(generic_arguments(path).cloned());
    let mut ty = alias.clone();
    Substitute(generics.params.iter().zip(arguments).collect()).visit_type_mut(&mut ty);
    ty
}

/// Takes in what a region's sites, its family and its attribute say.
fn gather(program: &mut Program, id: RegionId) -> bool {
    let function = program.regions[id].function;
    let mut facts = program.regions[id].facts.clone();
    let mut effects = Vec::new();
    for site in sites(program, id) {
        for other in site.callees.iter().map(|&callee| &program.regions[callee].facts).chain([&site.facts]) {
            let is_own = std::ptr::eq(other, &site.facts)
                || matches!(site.kind, SiteKind::Passed | SiteKind::Operator)
                    && site.callees[0] >= program.functions.len();
            absorb(&mut facts, other, is_own);
        }
        facts.mode = facts.mode.join(program.mode_of(site));
        facts.may_recur |= matches!(site.kind, SiteKind::Marked | SiteKind::Parameter);
        facts.changes_answer |= site.kind == SiteKind::Marked || site.facts.changes_answer;
        outer::reached(program, site, function, &mut facts);
        tags::gather(program, site, &mut facts);
        let body = site.body.map(|body| &program.regions[body].facts);
        facts.may_recur |= body.is_some_and(|body| body.may_recur);
        facts.changes_answer |= site.operation == "wind" && body.is_some_and(|body| body.changes_answer);
        effects.push(answers_at(program, site));
    }
    // `first; second` gives the reset what `first` does, and needs of the rest what `second` does.
    let known = || effects.iter().filter(|effect| **effect != Answers::default());
    facts.answers.reset = known().next().and_then(|first| first.reset.clone()).or(facts.answers.reset);
    facts.answers.rest = known().next_back().and_then(|last| last.rest.clone()).or(facts.answers.rest);
    let changes = |answers: &Answers| matches!(answers, Answers { rest: Some(rest), reset: Some(reset) } if !is_same(rest, reset));
    if program.regions[id].kind == RegionKind::Function {
        facts.changes_answer = effects.iter().any(changes);
        gather_function(program, id, &mut facts);
    }
    // A callee's answer types may name parameters that mean nothing here.
    let callees =
        sites(program, id).flat_map(|site| &site.callees).map(|&callee| &program.regions[callee].facts.answers);
    facts.changes_answer |= effects.iter().chain([&facts.answers]).chain(callees).any(changes);
    let changed = facts != program.regions[id].facts;
    program.regions[id].facts = facts;
    changed
}

fn absorb(facts: &mut Facts, other: &Facts, is_in_same_function: bool) {
    facts.needs_answer |= other.needs_answer;
    facts.prefers_answer |= other.prefers_answer;
    facts.outer_types.extend(other.outer_types.iter().filter(|name| *name != "Self").cloned());
    match &other.outer {
        Outer::Named(lifetime) if lifetime.ident == "static" || is_in_same_function && facts.outer == Outer::Any => {
            facts.outer = other.outer.clone()
        }
        _ => {}
    }
    if is_in_same_function {
        facts.add_outer_parameters_of(other);
    }
}

fn gather_function(program: &Program, id: RegionId, facts: &mut Facts) {
    let function = &program.functions[id];
    for member in family(program, id) {
        let other = &program.regions[member].facts;
        absorb(facts, other, false);
        facts.outer_types.extend(other.outer_types.get("Self").cloned());
        facts.mode = facts.mode.join(other.mode);
        facts.add_outer_parameters_of(other);
        for (&source, theirs) in other.tags.iter().filter(|(source, _)| matches!(source, TagSource::Parameter(_))) {
            let tag = facts.tags.entry(source).or_default();
            tags::merge(tag, theirs, false);
            tag.add_outer_parameters_of(theirs);
        }
        fill(&mut facts.answers, answers_of(program, member, id));
    }
    if function.is_twin {
        // The closures that it is given make their calls with its task, and its callers' too.
        let users =
            |region| program.sites.iter().filter(move |site| site.callees.contains(&region)).map(|site| site.region);
        let mut callers: Vec<RegionId> = users(id).collect();
        while let Some(caller) = callers.pop() {
            facts.mode = facts.mode.join(program.regions[caller].facts.mode);
            if matches!(program.regions[caller].kind, RegionKind::Closure | RegionKind::Enclosed) {
                callers.extend(users(caller).filter(|&user| user < caller));
            }
        }
    }
    // Code with tags is used under resets of any type, so there it takes a `dyn` in sight.
    let may_be_dyn = || {
        let is_dyn = function.owner.trait_name.as_ref().is_some_and(|name| program.index.objects.contains(name));
        is_dyn || program.sites.iter().all(|site| site.kind != SiteKind::Operator)
    };
    facts.prefers_answer |= function.owner.kind == OwnerKind::Trait && may_be_dyn();
    facts.mode = facts.mode.join(function.options.mode);
    if facts.mode.unknown {
        facts.mode = Mode { unknown: false, ..facts.mode }.join(Mode::ONCE);
    }
    if let Some(lifetime) = &function.options.lifetime {
        facts.outer = Outer::Named(lifetime.clone());
    }
    if let Some((rest, reset)) = &function.options.answers {
        facts.answers = Answers { rest: program.transplant(rest, id, id), reset: program.transplant(reset, id, id) };
    }
    outer::named(program, id, facts);
    facts.tags.values_mut().for_each(|tag| outer::named(program, id, tag));
}

fn fill(answers: &mut Answers, from: Answers) -> bool {
    let changed = answers.rest.is_none() && from.rest.is_some() || answers.reset.is_none() && from.reset.is_some();
    (answers.rest, answers.reset) = (answers.rest.take().or(from.rest), answers.reset.take().or(from.reset));
    changed
}

/// Gives a region's answer types to the callees that lack them.
fn hand_down(program: &mut Program, id: RegionId) -> bool {
    let region = &program.regions[id];
    let is_delimited = matches!(region.kind, RegionKind::Reset | RegionKind::Prompt);
    give_to_callees(program, id, if is_delimited { region.expected.clone() } else { Answers::default() })
}

/// The value of a `wind!`, a `catch_panic!` or the like need not be the answer. It is the guess when nothing else tells.
fn hand_down_own_type(program: &mut Program, id: RegionId) -> bool {
    let region = &program.regions[id];
    region.facts.answers == Answers::default() && give_to_callees(program, id, region.expected.clone())
}

fn give_to_callees(program: &mut Program, id: RegionId, mut own: Answers) -> bool {
    let (region, function) = (&program.regions[id], program.regions[id].function);
    fill(&mut own, region.facts.answers.clone());
    let wants = |&callee: &RegionId| {
        let facts = &program.regions[callee].facts;
        let mut generics = program.functions.get(callee).into_iter().flat_map(|it| it.signature.generics.type_params());
        let is_generic = generics.any(|it| facts.answers.rest.iter().any(|rest| mentions(rest, &name_of(&it.ident))));
        (facts.needs_answer || facts.prefers_answer) && !is_generic
    };
    let effects: Vec<&Site> =
        sites(program, id).filter(|site| site.facts.needs_answer || site.callees.iter().any(wants)).collect();
    let is_uniform = matches!(&own, Answers { rest: Some(rest), reset: Some(reset) } if is_same(rest, reset));
    let mut gifts = Vec::new();
    for (at, site) in effects.iter().enumerate() {
        let gift = Answers {
            rest: own.rest.clone().filter(|_| is_uniform || at + 1 == effects.len()),
            reset: own.reset.clone().filter(|_| is_uniform || at == 0),
        };
        let callees = site.callees.iter().copied().filter(wants);
        gifts.extend(
            callees.map(|callee| (callee, carried(program, &gift, function, program.regions[callee].function))),
        );
    }
    gifts
        .into_iter()
        .fold(false, |changed, (callee, gift)| fill(&mut program.regions[callee].facts.answers, gift) | changed)
}

/// `C` defaults to `B`, and `B` to `C`.
fn default(program: &mut Program, id: RegionId) -> bool {
    let region = &mut program.regions[id];
    let swapped = Answers { rest: region.facts.answers.reset.clone(), reset: region.facts.answers.rest.clone() };
    region.kind == RegionKind::Function && fill(&mut region.facts.answers, swapped)
}

/// A function that nothing reaches takes the answer type that all the others have.
fn conform(program: &mut Program, id: RegionId) -> bool {
    let facts = &program.regions[id].facts;
    if id >= program.functions.len() || !facts.needs_answer || facts.answers != Answers::default() {
        return false;
    }
    let mut known = (0..program.functions.len()).filter_map(|other| answers_of(program, other, id).reset);
    let Some(answer) = known.next().filter(|first| known.all(|other| is_same(first, &other))) else { return false };
    program.regions[id].facts.answers.reset = Some(answer);
    true
}
