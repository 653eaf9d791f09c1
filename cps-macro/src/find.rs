//! Works out which sites and regions shift, and refuses shifts that no reset can reach.

use crate::program::{OwnerKind, Program, RegionId, RegionKind, SiteId, SiteKind};
use crate::resolve::habits;
use crate::syntax::{fragments, last_name, name_of, operators, refusal};
use proc_macro2::{Span, TokenStream};

/// The error of an operator that no attribute or `reset!` has rewritten.
pub fn no_reset(name: &str, input: TokenStream) -> syn::Error {
    let arguments = fragments::expressions(input);
    match arguments.map(|arguments| operators::arguments(name, arguments)) {
        Err(error) => error,
        Ok(None) => {
            let help = format!("write {}", operators::usage(name));
            refusal(Span::call_site(), format!("`{name}!` does not take these arguments"), &help)
        }
        Ok(Some(_)) => {
            let help = "wrap the expression in `reset!(…)`, or move it to a `#[cps]` function and call that inside one";
            refusal(Span::call_site(), format!("this `{name}!` has no enclosing `reset!`"), help)
        }
    }
}

pub fn under_macro(span: Span, name: &str) -> syn::Error {
    let problem = format!("this shifts inside the macro `{name}!`, which `#[cps]` cannot rewrite");
    refusal(span, problem, "compute the value in a `let` before the macro call")
}

pub fn shifts(program: &mut Program) {
    let mut search =
        Search { users: vec![Vec::new(); program.regions.len()], passers: vec![None; program.sites.len()], program };
    search.link();
    search.spread_from_seeds();
    forget_unused_twins(program);
    for region in 0..program.regions.len() {
        let function = program.regions[region].function;
        if matches!(program.regions[region].kind, RegionKind::Reset | RegionKind::Prompt | RegionKind::ShiftingClosure)
            && is_used(program, function)
        {
            program.functions[function].has_reset = true;
        }
        let error = check(program, region);
        program.functions[function].errors.extend(error);
    }
}

/// The functions that must have the same signature as this one: the other versions of a trait's method, and what
/// `#[cfg]` chooses instead of it.
pub fn family(program: &Program, id: RegionId) -> Vec<RegionId> {
    let Some(function) = program.functions.get(id).filter(|function| !function.is_twin) else { return Vec::new() };
    let name = name_of(&function.signature.ident);
    let mut members = match function.owner.kind {
        OwnerKind::None => program.index.functions(function.scope, &[name]),
        _ => program.index.methods.get(&name).cloned().unwrap_or_default(),
    };
    members.retain(|&member| {
        let (own, other) = (&function.owner, &program.functions[member].owner);
        member != id
            && own.trait_name == other.trait_name
            && (own.trait_name.is_some() || own.self_type == other.self_type)
    });
    members
}

struct Search<'a> {
    program: &'a mut Program,
    /// For each region, the sites that may call it.
    users: Vec<Vec<SiteId>>,
    /// For each site, the call that passes it as a closure.
    passers: Vec<Option<SiteId>>,
}

impl Search<'_> {
    fn link(&mut self) {
        for (id, site) in self.program.sites.iter().enumerate() {
            site.callees.iter().for_each(|&callee| self.users[callee].push(id));
            site.closures.iter().for_each(|&closure| self.passers[closure] = Some(id));
        }
    }

    fn spread_from_seeds(&mut self) {
        let is_seed =
            |kind| matches!(kind, SiteKind::Shift | SiteKind::Operator | SiteKind::Marked | SiteKind::Parameter);
        let mut seeds: Vec<SiteId> =
            (0..self.program.sites.len()).filter(|&site| is_seed(self.program.sites[site].kind)).collect();
        for id in 0..self.program.functions.len() {
            let function = &self.program.functions[id];
            // A trait's method has the signature that it is declared with, whatever this version of it does.
            let may_be_in_trait = function.owner.trait_name.is_some()
                || function.owner.kind == OwnerKind::Unseen && function.signature.receiver().is_some();
            if function.is_annotated && (function.body.is_none() || may_be_in_trait && !function.options.is_empty()) {
                self.reach(id, &mut seeds);
            }
        }
        for id in 0..self.program.regions.len() {
            if self.program.regions[id].kind == RegionKind::ShiftingClosure {
                self.reach(id, &mut seeds);
            }
        }
        self.spread(seeds);
        for id in 0..self.program.sites.len() {
            let site = &mut self.program.sites[id];
            if site.kind == SiteKind::Sole && !self.program.regions[site.region].shifts {
                site.kind = SiteKind::Marked;
                self.spread(vec![id]);
            }
        }
    }

    fn spread(&mut self, mut pending: Vec<SiteId>) {
        while let Some(id) = pending.pop() {
            if std::mem::replace(&mut self.program.sites[id].shifts, true) {
                continue;
            }
            if let Some(error) = self.passers[id].and_then(|call| self.delimited(call, id)) {
                let function = self.program.regions[self.program.sites[id].region].function;
                self.program.functions[function].errors.push(error);
                continue;
            }
            if let Some(call) = self.passers[id] {
                let functions = &self.program.functions;
                for callee in &mut self.program.sites[call].callees {
                    *callee = functions.get(*callee).and_then(|callee| callee.twin).unwrap_or(*callee);
                }
                pending.push(call);
            }
            if self.program.sites[id].kind != SiteKind::Defined {
                self.reach(self.program.sites[id].region, &mut pending);
            }
        }
    }

    /// A twin calls its closures with its caller's context, so they cannot stop at a reset of its own.
    fn delimited(&self, call: SiteId, closure: SiteId) -> Option<syn::Error> {
        let Program { sites, regions, functions, .. } = &*self.program;
        let twin = functions.get(*sites[call].callees.first()?)?.twin?;
        let mut resets = regions.iter().filter(|region| region.function == twin && region.kind == RegionKind::Reset);
        let calls_closure = resets.any(|reset| reset.sites.iter().any(|&site| sites[site].kind == SiteKind::Parameter));
        calls_closure.then(|| {
            let problem = "this closure shifts, and the function that is given it calls it under a `reset!` of its own";
            refusal(sites[closure].span, problem, "pass `shifting!(|| …)`, and take an `impl ShiftingFnOnce`")
        })
    }

    fn reach(&mut self, region: RegionId, pending: &mut Vec<SiteId>) {
        if std::mem::replace(&mut self.program.regions[region].shifts, true) || cannot_shift(self.program, region) {
            return;
        }
        pending.extend(&self.users[region]);
        for member in family(self.program, region) {
            self.reach(member, pending);
        }
    }
}

fn is_used(program: &Program, function: RegionId) -> bool {
    !program.functions[function].is_twin || program.regions[function].shifts
}

/// Leaves a twin shifting only if the user's own functions reach it.
fn forget_unused_twins(program: &mut Program) {
    for (function, region) in program.functions.iter().zip(&mut program.regions) {
        region.shifts &= !function.is_twin;
    }
    loop {
        let live_sites = program.sites.iter().filter(|site| is_used(program, program.regions[site.region].function));
        let mut callees = live_sites.flat_map(|site| &site.callees);
        match callees.find(|&&callee| callee < program.functions.len() && !is_used(program, callee)) {
            Some(&twin) => program.regions[twin].shifts = true,
            None => return,
        }
    }
}

fn check(program: &Program, id: RegionId) -> Option<syn::Error> {
    let region = program.regions.get(id).filter(|region| region.shifts && is_used(program, region.function))?;
    let first = *region.sites.iter().find(|&&site| program.sites[site].shifts)?;
    let span = program.sites[first].span;
    if region.kind == RegionKind::PlainClosure {
        let problem = format!(
            "this shifts inside a closure or block that is run by code that is not rewritten{}",
            chain(program, first)
        );
        return Some(refusal(span, problem, "use a loop instead of the closure, or put a `reset!` inside it"));
    }
    if region.kind == RegionKind::Thunk {
        let problem = format!("this shifts, and a `before`, an `after` or a clean-up may not{}", chain(program, first));
        return Some(refusal(span, problem, "move it into the body, or put a `reset!` around it"));
    }
    let (why, name) = (why_not(program, id)?, &program.functions[id].signature.ident);
    Some(refusal(span, format!("`{name}` shifts, but {why}{}", chain(program, first)), "wrap this in `reset!(…)`"))
}

pub fn cannot_shift(program: &Program, id: RegionId) -> bool {
    why_not(program, id).is_some()
}

/// Why a function's signature cannot be changed.
fn why_not(program: &Program, id: RegionId) -> Option<&'static str> {
    let function = program.functions.get(id)?;
    let (signature, owner) = (&function.signature, &function.owner);
    let is_test = function.attributes.iter().any(|attribute| last_name(attribute.path()) == "test");
    let is_main = signature.ident == "main" && owner.self_type.is_none() && signature.inputs.is_empty();
    let is_standard = |name: &String| habits::is_standard_trait(name) && !program.index.traits.contains_key(name);
    if is_test || is_main {
        Some("nothing calls it under a `reset!`")
    } else if owner.trait_name.as_ref().is_some_and(is_standard) {
        Some("its trait is called by plain code, which has no `reset!`")
    } else if signature.asyncness.is_some() || signature.constness.is_some() || signature.abi.is_some() {
        Some("an `async`, `const` or `extern` function cannot be called under a `reset!`")
    } else {
        None
    }
}

/// The shortest chain of calls from a site down to a shift, as a line of an error.
fn chain(program: &Program, start: SiteId) -> String {
    let mut paths = std::collections::VecDeque::from([(start, Vec::new())]);
    let mut seen = vec![false; program.regions.len()];
    while let Some((site, path)) = paths.pop_front() {
        let site = &program.sites[site];
        if matches!(site.kind, SiteKind::Shift | SiteKind::Operator | SiteKind::Marked) {
            return if path.is_empty() {
                String::new()
            } else {
                format!("\nnote: it calls {}, which shifts", path.join(", which calls "))
            };
        }
        for &callee in site.callees.iter().filter(|&&callee| !std::mem::replace(&mut seen[callee], true)) {
            let name = program.functions.get(callee).map(|function| format!("`{}`", function.signature.ident));
            let path: Vec<String> = path.iter().cloned().chain(name).collect();
            let shifting = program.regions[callee].sites.iter().filter(|&&site| program.sites[site].shifts);
            paths.extend(shifting.map(|&site| (site, path.clone())));
        }
    }
    String::new()
}
