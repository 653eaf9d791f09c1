//! Works out which locals each frame holds and lends, and writes the closures.
//!
//! One pass does both. It is repeated until its [`Findings`] stop changing, and only the last pass's code is kept.

mod blocks;
mod calls;
mod each;
mod flow;
mod joins;
mod state;
mod targets;

use super::ir::Block;
use super::uses::Usage;
use crate::emit::runtime;
use crate::program::{Program, RegionId, VariableId};
use crate::resolve::evidence::Ty;
use crate::rewrite::{Part, finished};
use crate::syntax::marks::Mark;
use crate::syntax::{generated, name_of};
use flow::Flow;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use state::{Findings, Later, Local, State, Status, merge};
use std::collections::{BTreeMap, BTreeSet};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Lifetime, Pat, Type};
use targets::{Enclosing, Target};

/// As many as the runtime's `Locals` takes in one tuple.
const WIDEST_TUPLE: usize = 12;

/// The names that generated closures use for themselves.
const RESERVED: [&str; 7] = ["cx", "turns", "lent", "task", "flow", "result", "self"];

pub fn closures(
    program: &mut Program,
    region: RegionId,
    block: &Block,
    output: Option<Type>,
) -> syn::Result<TokenStream> {
    let function = program.regions[region].function;
    let (mut known, mut names, mut is_last) = (Findings::default(), BTreeMap::new(), false);
    let used = super::ir::Part::Block(block).uses().into_iter().map(|(id, _)| id).collect();
    loop {
        let mut planner = Planner {
            program,
            function,
            region,
            found: Findings { back_edges: BTreeMap::new(), exits: BTreeMap::new(), ..known.clone() },
            known: &known,
            names: &mut names,
            used: &used,
            is_last,
            state: Some(Vec::new()),
            dead: Vec::new(),
            targets: vec![Target::result(output.clone())],
            labels: Vec::new(),
            enclosing: Vec::new(),
            assigned: BTreeSet::new(),
            count: 0,
            branches: 0,
            may_have_diverged: false,
            error: None,
        };
        let tokens = planner.block(block, 0, &Later::default());
        let Planner { mut found, error, .. } = planner;
        if is_last {
            return error.map_or(Ok(tokens), Err);
        }
        // All else was found on the belief that those uses were moves.
        if (&found.copies, &found.unconsumed) != (&known.copies, &known.unconsumed) {
            found = Findings { copies: found.copies, unconsumed: found.unconsumed, ..Findings::default() };
        }
        (is_last, known) = (found == known, found);
    }
}

struct Planner<'a> {
    program: &'a mut Program,
    function: RegionId,
    region: RegionId,
    known: &'a Findings,
    found: Findings,
    names: &'a mut BTreeMap<VariableId, Ident>,
    /// The variables that the user's code uses.
    used: &'a BTreeSet<VariableId>,
    is_last: bool,
    state: State,
    /// The locals as they last were, for code that cannot be reached but still has to name them.
    dead: Vec<Local>,
    /// Where values can go. The first is the body's result.
    targets: Vec<Target>,
    /// Each label, with the targets of its `break` and its `continue`.
    labels: Vec<(Lifetime, usize, usize)>,
    enclosing: Vec<Enclosing>,
    /// The locals that the current closure initialises.
    assigned: BTreeSet<VariableId>,
    /// Numbers the loops, joins and frames.
    count: usize,
    branches: usize,
    /// The current closure has made a call out of sight, which may return `!`. What is generated after it must not warn.
    may_have_diverged: bool,
    error: Option<syn::Error>,
}

impl Planner<'_> {
    fn type_of(&self, expr: &Expr) -> Ty {
        self.program.type_of(expr, &self.program.functions[self.function])
    }

    fn next_number(&mut self) -> usize {
        self.count += 1;
        self.count
    }

    fn locals(&self) -> &[Local] {
        self.state.as_deref().unwrap_or(&self.dead)
    }

    fn local(&self, id: VariableId) -> Option<Local> {
        self.locals().iter().rfind(|local| local.id == id).copied()
    }

    fn local_mut(&mut self, id: VariableId) -> Option<&mut Local> {
        self.state.as_mut()?.iter_mut().rfind(|local| local.id == id)
    }

    /// A local's name in generated code: the user's, but never shadowed.
    fn name(&mut self, id: VariableId) -> Ident {
        let (variable, taken) =
            (&self.program.variables[id], &mut self.program.functions[self.function].generated_names);
        let name = self.names.entry(id).or_insert_with(|| {
            let base = if variable.ident == "self" { "this".to_owned() } else { name_of(&variable.ident) };
            let is_keyword = syn::parse_str::<Ident>(&base).is_err();
            let first = (!is_keyword && !RESERVED.contains(&&*base)).then(|| base.clone());
            let mut candidates =
                first.into_iter().chain((taken.len().min(1) + 1..).map(|number| format!("{base}_{number}")));
            Ident::new(
                &candidates.find(|name| taken.insert(name.clone())).expect("they never end"),
                generated(variable.ident.span()),
            )
        });
        name.clone()
    }

    /// Notes a use, and returns whether it moves the local.
    fn record(&mut self, id: VariableId, usage: Usage) -> bool {
        let Some(local) = self.local_mut(id).copied() else { return false };
        if usage != Usage::Assign && local.status != Status::Live {
            if local.is_guess { &mut self.found.unconsumed } else { &mut self.found.copies }.insert(id);
        }
        if usage == Usage::Assign {
            self.assigned.insert(id);
        }
        let stays =
            local.pointers > 0 || self.known.copies.contains(&id) || self.program.variables[id].ty.has_no_drop();
        let (status, is_guess) = match usage {
            Usage::Move if !stays => (Status::Gone, false),
            Usage::GuessedMove if !stays && !self.known.unconsumed.contains(&id) => (Status::Gone, true),
            _ => (Status::Live, false),
        };
        *self.local_mut(id).expect("just found") = Local { status, is_guess, ..local };
        status == Status::Gone
    }

    fn is_checked(&self, id: VariableId) -> bool {
        self.known.guesses.contains(&id)
    }

    fn enter_loop(&mut self) -> usize {
        let id = self.next_number();
        if self.state.is_some() {
            merge(&mut self.state, self.known.back_edges.get(&id).cloned().flatten());
        }
        id
    }

    fn back_edge(&mut self, id: usize) {
        merge(self.found.back_edges.entry(id).or_default(), self.state.take());
    }

    /// Whether a local is a reference or the like, which nothing misses if it is not used again.
    fn is_forgettable(&self, local: &Local) -> bool {
        local.pointers > 0 || self.program.variables[local.id].ty.has_no_drop()
    }

    /// Which of these locals have to be passed on. The others are gone from here on.
    fn travellers(&mut self, locals: &mut [Local], later: &dyn Fn(VariableId) -> bool) -> Vec<VariableId> {
        let mut travellers = Vec::new();
        for local in locals {
            if self.is_forgettable(local) && !later(local.id) {
                *local = Local { status: Status::Gone, is_guess: false, ..*local };
                continue;
            }
            if local.status == Status::Maybe {
                self.found.slots.insert(local.id);
            }
            if local.is_guess {
                self.found.guesses.insert(local.id);
            }
            if local.status == Status::Live || local.is_slot {
                travellers.push(local.id);
            }
        }
        travellers
    }

    fn current_travellers(&mut self, later: &dyn Fn(VariableId) -> bool) -> Vec<VariableId> {
        let Some(mut locals) = self.state.take() else { return Vec::new() };
        let travellers = self.travellers(&mut locals, later);
        self.state = Some(locals);
        travellers
    }

    /// `(a, b)`.
    fn tuple(&mut self, ids: &[VariableId], span: Span) -> TokenStream {
        let names = ids.iter().map(|&id| self.name(id)).map(|name| quote!(#name)).collect();
        nested(names, span)
    }

    /// `(mut a, b)`.
    fn tuple_pattern(&mut self, ids: &[VariableId], span: Span) -> TokenStream {
        let bindings = ids.iter().map(|&id| self.binding(id)).collect();
        nested(bindings, span)
    }

    fn binding(&mut self, id: VariableId) -> TokenStream {
        let name = self.name(id);
        let is_mutable =
            self.program.variables[id].is_mutable || self.known.slots.contains(&id) || self.program.is_lone_reset;
        if is_mutable { quote_spanned!(name.span()=> mut #name) } else { quote!(#name) }
    }

    /// Follows the locals through a piece of plain code, and rewrites it.
    fn follow<T: Part + Clone>(&mut self, code: &T) -> T {
        let mut code = code.clone();
        self.dead = self.locals().to_vec();
        code.visit(&mut Flow::new(self));
        code
    }

    fn print(&mut self, code: impl Part) -> TokenStream {
        if self.is_last { finished(self.program, self.function, code) } else { TokenStream::new() }
    }

    fn plain<T: Part + Clone>(&mut self, code: &T) -> TokenStream {
        let code = self.follow(code);
        self.print(code)
    }

    fn declare(&mut self, id: VariableId, status: Status) {
        self.state.iter_mut().for_each(|locals| locals.push(Local::new(id, status)));
    }

    /// Declares a pattern's variables, and gives them their names in it.
    fn declare_pattern(&mut self, pattern: &mut Pat) -> Vec<VariableId> {
        struct Rename<'a, 'b>(&'a mut Planner<'b>);

        impl VisitMut for Rename<'_, '_> {
            fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
                field.colon_token.get_or_insert_default();
                visit_mut::visit_field_pat_mut(self, field);
            }

            fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
                if let Some(id) = Mark::Variable.get(&binding.attrs) {
                    binding.ident = self.0.name(id);
                    binding.mutability.iter_mut().for_each(|token| token.span = binding.ident.span());
                }
                visit_mut::visit_pat_ident_mut(self, binding);
            }
        }

        Rename(self).visit_pat_mut(pattern);
        let ids = crate::syntax::marks::variables_bound(pattern);
        ids.iter().for_each(|&id| self.declare(id, Status::Live));
        ids
    }

    /// Puts those of the newly declared locals that need one into a slot.
    fn put_in_slots(&mut self, ids: &[VariableId]) -> TokenStream {
        let mut tokens = TokenStream::new();
        for &id in ids.iter().skip_while(|id| !self.known.slots.contains(id)) {
            let (binding, name) = (self.binding(id), self.name(id));
            let (runtime, is_slot) = (runtime(name.span()), self.known.slots.contains(&id));
            self.local_mut(id).into_iter().for_each(|local| local.is_slot = is_slot);
            tokens.extend(if is_slot {
                quote!(let #binding = #runtime::Slot::new(#name);)
            } else {
                quote!(let #binding = #name;)
            });
        }
        tokens
    }

    /// `let x: T;`
    fn declaration(&mut self, id: VariableId) -> TokenStream {
        let (binding, annotation) = (self.binding(id), self.program.variables[id].annotation.iter());
        quote!(let #binding #(: #annotation)*;)
    }

    /// Writes the body of a closure whose parameters bring the live locals. It declares those that it initialises.
    fn closure_body(&mut self, is_in_order: bool, write: impl FnOnce(&mut Self) -> TokenStream) -> TokenStream {
        let (at_start, outer) = (self.locals().to_vec(), std::mem::take(&mut self.assigned));
        let body = write(self);
        let assigned = std::mem::replace(&mut self.assigned, outer);
        let (mut prologue, mut is_in_order) = (TokenStream::new(), is_in_order);
        for local in at_start {
            if local.status == Status::Live
                || local.is_slot && local.status != Status::Gone
                || local.is_slot && !self.is_forgettable(&local)
            {
                let (binding, name) = (self.binding(local.id), self.name(local.id));
                prologue.extend((!is_in_order).then(|| quote!(let #binding = #name;)));
            } else if assigned.contains(&local.id) && !local.is_slot {
                prologue.extend(self.declaration(local.id));
                is_in_order = false;
            }
        }
        quote!(#prologue #body)
    }
}

fn nested(mut items: Vec<TokenStream>, span: Span) -> TokenStream {
    if items.len() <= WIDEST_TUPLE {
        let comma = (items.len() == 1).then(|| quote!(,));
        return quote_spanned!(generated(span)=> (#(#items),* #comma));
    }
    let newer = nested(items.split_off(items.len() - WIDEST_TUPLE), span);
    let (runtime, older) = (runtime(span), nested(items, span));
    quote_spanned!(generated(span)=> #runtime::And(#older, #newer))
}
