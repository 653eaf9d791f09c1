//! Which shifts may go to which tag, and so which prompts they pass through.
//!
//! A prompt keeps its own shifts to itself: the code around it needs only the mode of those that go further out. Too
//! high a guess fails to compile, and too low a guess is a panic at the prompt.

use super::{absorb, outer, sites};
use crate::program::{
    Facts, Mode, Outer, Program, RegionId, RegionKind, Site, SiteKind, Surroundings, TagSource, VariableId,
};
use crate::resolve::evidence::Ty;
use crate::resolve::origins::Origin;
use crate::syntax::marks::variable;
use crate::syntax::{bare, contains, is_capitalised, last_name, mentions, name_of};
use std::collections::BTreeSet;
use syn::Expr;

/// The facts of a tagged shift, from those that it would have without a tag.
pub fn of_tagged_shift(untagged: Facts, handler: &Expr, k: Option<VariableId>) -> Facts {
    let Facts { mode, outer, outer_types, .. } = untagged;
    let is_k = |part: &Expr| k.is_some() && variable(part) == k;
    let answers_with_continuation = contains(handler, |expr| match expr {
        Expr::Struct(value) => value.fields.iter().any(|field| is_k(&field.expr)),
        Expr::Call(call) => {
            let is_constructor = matches!(bare(&call.func), Expr::Path(it) if is_capitalised(&last_name(&it.path)));
            is_constructor && call.args.iter().any(is_k)
        }
        Expr::Closure(closure) => closure.capture.is_some() && contains(&closure.body, is_k),
        _ => false,
    });
    let own = Facts { mode, outer, outer_types, answers_with_continuation, ..Facts::default() };
    Facts { mode, tags: [(TagSource::Unknown, own)].into(), ..Facts::default() }
}

/// Where a value that may hold a tag gets it from.
fn sources(program: &Program, function: RegionId, origins: &[Origin]) -> BTreeSet<TagSource> {
    let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::new());
    let mut pending: Vec<VariableId> = origins.iter().map(|&(id, _)| id).collect();
    while let Some(id) = pending.pop() {
        let variable = &program.variables[id];
        if !seen.insert(id) || !program.may_borrow(variable.ty.without_references()) {
            continue;
        }
        let position = program.functions[function].parameters.iter().position(|bound| bound.contains(&id));
        match (variable.tag_of, position) {
            (Some(body), _) => _ = found.insert(TagSource::Prompt(body)),
            (_, Some(at)) => _ = found.insert(TagSource::Parameter(at)),
            _ if variable.made_from.is_empty() => _ = found.insert(TagSource::Unknown),
            _ => pending.extend(variable.made_from.iter().map(|&(id, _)| id)),
        }
    }
    found
}

pub fn holds_tag(program: &Program, ty: &Ty) -> bool {
    let Ty::Named(name, contents) = ty.without_references() else { return false };
    match program.index.types.get(name) {
        Some(info) => info.variants.iter().any(|(_, fields)| mentions(fields, "Tag")),
        None => name == "Tag" || contents.iter().any(|content| holds_tag(program, content)),
    }
}

/// Whether a source evidently gives a tag that can be shifted to.
fn is_tag(program: &Program, function: RegionId, source: TagSource) -> bool {
    match source {
        TagSource::Prompt(body) => program.regions[body].kind == RegionKind::Prompt,
        TagSource::Parameter(at) => {
            program.functions[function].parameters[at].iter().any(|&id| holds_tag(program, &program.variables[id].ty))
        }
        TagSource::Unknown => false,
    }
}

pub fn merge(into: &mut Facts, other: &Facts, is_in_same_function: bool) {
    absorb(into, other, is_in_same_function);
    into.mode = into.mode.join(other.mode);
    into.answers_with_continuation |= other.answers_with_continuation;
}

/// Adds what a site needs of each tag to `facts`.
pub fn gather(program: &Program, site: &Site, facts: &mut Facts) {
    let function = program.regions[site.region].function;
    let found = |origins: &[Origin]| Some(sources(program, function, origins)).filter(|found| !found.is_empty());
    let unknown = || BTreeSet::from([TagSource::Unknown]);
    // A continuation or a closure out of sight may shift to any tag that it holds.
    let guess = Mode::ONCE.join(stated_mode(program, site.region));
    let mut needs = |source, mode: Mode| {
        let own = facts.tags.entry(source).or_default();
        own.mode = own.mode.join(mode);
    };
    match site.kind {
        SiteKind::Marked => {
            for source in sources(program, function, &site.arguments.concat()) {
                needs(source, if is_tag(program, function, source) { Mode::UNKNOWN } else { guess });
            }
        }
        SiteKind::Parameter => needs(TagSource::Unknown, program.regions[function].facts.mode),
        // The shifts in a handler's `k` are known already, except to the prompts inside that handler.
        SiteKind::Operator if site.operation.starts_with("resume") => match site.handler {
            Some(handler) => needs(TagSource::Prompt(handler), site.facts.mode),
            None => needs(TagSource::Unknown, guess),
        },
        _ => {}
    }
    for own in site.facts.tags.values() {
        for source in found(&site.tag).unwrap_or_else(unknown) {
            let tag = facts.tags.entry(source).or_default();
            merge(tag, own, true);
            outer::add_reached(program, site, function, tag, |_| Some(outer::Reach::Whole));
        }
    }
    let regions = site.callees.iter().copied().chain(site.body.filter(|_| site.callees.is_empty()));
    for region in regions {
        let is_call = region < program.functions.len();
        for (&source, theirs) in &program.regions[region].facts.tags {
            let sources = match source {
                TagSource::Prompt(body) if body == region => continue,
                TagSource::Parameter(at) if is_call => site.arguments.get(at).and_then(|it| found(it)),
                source => Some([source].into()),
            };
            for source in sources.unwrap_or_else(unknown) {
                let tag = facts.tags.entry(source).or_default();
                merge(tag, theirs, !is_call);
                if is_call {
                    inherit_lifetime(program, function, tag, theirs);
                    outer::add_reached(program, site, function, tag, |at| theirs.outer_parameters.get(&at).copied());
                }
            }
        }
    }
}

/// The flags of the `shifting!` or the function that a region is in.
fn stated_mode(program: &Program, region: RegionId) -> Mode {
    let mut around = program.enclosing(region).map(|region| &program.regions[region]);
    let closure = around.find(|region| region.kind == RegionKind::ShiftingClosure);
    closure.map_or(program.functions[program.regions[region].function].options.mode, |it| it.facts.mode.known())
}

/// A callee's `'a` is taken for the caller's, if that has one.
fn inherit_lifetime(program: &Program, function: RegionId, tag: &mut Facts, callee: &Facts) {
    let (Outer::Named(lifetime), Outer::Any) = (&callee.outer, &tag.outer) else { return };
    let own = &program.functions[function];
    if [&own.signature.generics, &own.owner.generics].iter().any(|it| mentions(it, &name_of(&lifetime.ident))) {
        tag.outer = callee.outer.clone();
    } else {
        tag.answers_with_continuation = true;
    }
}

/// Gives each prompt and each shifting resumption its mode, and each region its surroundings.
pub fn spread(program: &mut Program, id: RegionId) -> bool {
    let region = &program.regions[id];
    let options = stated_mode(program, id);
    let (mut modes, mut inner) = (Vec::new(), Vec::new());
    for &at in &region.sites {
        let (site, mut around) = (&program.sites[at], region.surroundings);
        match (site.operation, site.body, site.handler) {
            ("prompt", Some(body), _) => {
                let facts = &program.regions[body].facts;
                let passing = facts.tags.iter().filter(|(source, _)| **source != TagSource::Prompt(body));
                let mode = passing.fold(Mode::ESCAPE, |mode, (_, tag)| mode.join(tag.mode));
                modes.push((at, mode));
                let inside = facts.tags.values().fold(facts.mode, |inside, tag| inside.join(tag.mode));
                around = join(around, Surroundings { crossing: mode, inside });
            }
            ("resume" | "resume_last", _, Some(_)) => {
                // What the resumed code captures takes this frame in, unless the continuation's own prompt stops it.
                let passing = if site.continuation.is_open { around.inside } else { around.crossing };
                let guess = if passing.unknown {
                    attainable(program, region.function, site.continuation.mode)
                } else {
                    Mode::ESCAPE
                };
                modes.push((at, Mode::ONCE.join(passing.known()).join(guess).join(options)));
            }
            ("resume", ..) => modes.push((at, Mode::ONCE.join(region.facts.mode.known()).join(options))),
            _ => {}
        }
        inner.extend(site.callees.iter().chain(&site.body).map(|&callee| (callee, around)));
    }
    let mut changed = false;
    for (at, mode) in modes {
        let own = &mut program.sites[at].facts.mode;
        changed |= own.join(mode) != *own;
        *own = own.join(mode);
    }
    for (callee, around) in inner {
        let own = &mut program.regions[callee].surroundings;
        changed |= join(*own, around) != *own;
        *own = join(*own, around);
    }
    changed
}

/// As much of a mode as a function's type parameters evidently allow.
fn attainable(program: &Program, function: RegionId, mode: Mode) -> Mode {
    let function = &program.functions[function];
    let all_have = |wanted: &[&str]| {
        function.signature.generics.type_params().chain(function.owner.generics.type_params()).all(|parameter| {
            let name = &parameter.ident;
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

fn join(a: Surroundings, b: Surroundings) -> Surroundings {
    Surroundings { crossing: a.crossing.join(b.crossing), inside: a.inside.join(b.inside) }
}

/// A function that nothing in sight calls may run in any prompt.
pub fn mark_entries(program: &mut Program) {
    let mut is_called = vec![false; program.regions.len()];
    for site in &program.sites {
        let others = site.callees.iter().filter(|&&callee| callee != program.regions[site.region].function);
        others.for_each(|&callee| is_called[callee] = true);
    }
    for (region, is_called) in program.regions.iter_mut().zip(is_called) {
        if !is_called && matches!(region.kind, RegionKind::Function | RegionKind::ShiftingClosure) {
            region.surroundings = Surroundings { crossing: Mode::UNKNOWN, inside: Mode::UNKNOWN };
        }
    }
}

/// Makes the bodies of operators agree with the code around them, once all else is known.
pub fn settle_bodies(program: &mut Program) {
    for id in 0..program.regions.len() {
        let region = &program.regions[id];
        let is_transparent =
            |region: RegionId| matches!(program.regions[region].kind, RegionKind::Enclosed | RegionKind::Closure);
        let owner = program.enclosing(id).find(|&region| !is_transparent(region)).unwrap_or(id);
        // A closure has one type, so all that call it need the same mode.
        let calls = |kind| {
            let inner = (id..program.regions.len()).take_while(|&inner| program.enclosing(inner).any(|it| it == id));
            inner.flat_map(|inner| sites(program, inner)).any(|site| site.kind == kind)
        };
        let mut mode = region.facts.mode;
        if matches!(region.kind, RegionKind::Enclosed | RegionKind::Prompt) && calls(SiteKind::Parameter) {
            mode = program.regions[region.function].facts.mode;
        } else if region.kind == RegionKind::Enclosed && (mode.unknown || calls(SiteKind::LocalCall)) {
            mode = program.regions[owner].facts.mode;
        } else if region.kind == RegionKind::ShiftingClosure {
            mode = mode.known();
        }
        let can_be_cut_short = |body| ["escape", "catch_panic"].contains(&program.operation_of(body));
        let is_in_escape = program.enclosing(id).take_while(|&region| region != owner).any(can_be_cut_short);
        let owner = &program.regions[owner];
        let may_change = !matches!(owner.kind, RegionKind::Prompt | RegionKind::ShiftingClosure)
            && owner.facts.changes_answer
            && !is_in_escape;
        let region = &mut program.regions[id];
        region.facts.mode = mode;
        region.facts.changes_answer &= may_change;
        for &site in &region.sites {
            program.sites[site].facts.changes_answer &= may_change;
        }
    }
}
