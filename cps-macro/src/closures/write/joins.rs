//! Branches and loops that fork. Each runs in a closure, which returns the variables that it may have changed and the
//! way out that it took.

use super::variables::{Departure, Open};
use super::{Rest, Scope, Writer};
use crate::closures::accesses::{Access, Depth, Hint, Use, marked_in};
use crate::closures::exits::{Exit, block_exits, exits};
use crate::closures::ir::{Bind, Block, Leaf, Value, Variables};
use crate::closures::plan::{Home, Plan, needed_by};
use crate::emit::reachable;
use crate::ids::VariableId;
use crate::resolve::RegionKind;
use crate::syntax::marks::{variable, variables_bound};
use crate::syntax::template::template;
use crate::syntax::{bare, generated, start_of};
use crate::ty::Ty;
use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use std::rc::Rc;
use syn::{Expr, Lifetime, Pat, Type};

/// What a segment's closure returns to.
#[derive(Clone)]
pub struct Target {
    pub kind: Kind,
    /// The blocks that end when the target does, so that to leave them is `Exit::Next`.
    labels: Vec<Lifetime>,
    /// The uses up to this place in the list are inside it, if it is a branch.
    last_use: Option<usize>,
}

#[derive(Clone)]
pub enum Kind {
    Body,
    Join { threaded: Vec<VariableId>, exits: Vec<Exit>, annotation: Option<Box<Type>> },
    Loop { label: Lifetime, state: Vec<VariableId>, outer: Rc<Target> },
}

impl Target {
    pub fn body() -> Self {
        Self::of(Kind::Body)
    }

    pub fn of(kind: Kind) -> Self {
        Self { kind, labels: Vec::new(), last_use: None }
    }

    pub fn with_label(&self, label: Option<Lifetime>) -> Self {
        Self { labels: self.labels.iter().cloned().chain(label).collect(), ..self.clone() }
    }

    /// The variables that every way out has to give back.
    pub fn variables(&self) -> &[VariableId] {
        match &self.kind {
            Kind::Body => &[],
            Kind::Join { threaded: variables, .. } | Kind::Loop { state: variables, .. } => variables,
        }
    }

    /// A `PerBranch` can be moved only once the segment's other locals have gone, so exits first `break` out of those.
    pub fn uses_labels(&self, plan: &Plan) -> bool {
        self.variables().iter().any(|&id| plan.home(id) == Some(Home::PerBranch))
    }

    /// Whether it takes a value just as a call returns it.
    pub fn takes_bare_value(&self) -> bool {
        match &self.kind {
            Kind::Body => true,
            Kind::Join { threaded, exits, annotation } => {
                threaded.is_empty() && exits.len() == 1 && annotation.is_none()
            }
            Kind::Loop { .. } => false,
        }
    }

    /// The target that an exit goes on to, and what the exit is there.
    fn destination(&self, exit: &Exit) -> (&Self, Exit) {
        let is_next = exit.label().is_some_and(|label| self.labels.contains(label));
        match &self.kind {
            _ if is_next || *exit == Exit::Next => (self, Exit::Next),
            Kind::Loop { label, .. } if *exit == Exit::Continue(label.clone()) => (self, Exit::Next),
            Kind::Loop { label, outer, .. } if *exit == Exit::Break(label.clone()) => (outer, Exit::Next),
            Kind::Loop { outer, .. } => outer.destination(exit),
            _ => (self, exit.clone()),
        }
    }
}

impl<'a> Writer<'a> {
    /// What a segment's closure returns for an exit whose value is in `value`.
    fn flow(&mut self, target: &Target, exit: &Exit) -> TokenStream {
        let (span, runtime) = (self.span, self.runtime());
        let (destination, there) = target.destination(exit);
        let names: Vec<_> = target.variables().iter().map(|&id| self.carried_name(id)).collect();
        match &target.kind {
            Kind::Body => quote_spanned!(span=> value),
            Kind::Loop { .. } if std::ptr::eq(destination, target) => {
                quote_spanned!(span=> { #runtime::drop(value); #runtime::Continue((#(#names,)*)) })
            }
            Kind::Loop { label, outer, .. } => {
                let outer = self.flow(outer, if exit.label() == Some(label) { &Exit::Next } else { exit });
                quote_spanned!(span=> #runtime::Break(#outer))
            }
            Kind::Join { exits, .. } => {
                let value = self.variant(exits, exits.iter().position(|it| *it == there).expect("`exits` found it"));
                if names.is_empty() { value } else { quote_spanned!(span=> ((#(#names,)*), #value)) }
            }
        }
    }

    /// `Ok(value)` for the first of several exits, `Err(Ok(value))` for the second, and so on.
    fn variant(&self, exits: &[Exit], at: usize) -> TokenStream {
        let (span, runtime) = (self.span, self.runtime());
        let own = if at + 1 < exits.len() {
            quote_spanned!(span=> #runtime::Ok(value))
        } else {
            quote_spanned!(span=> value)
        };
        (0..at).fold(own, |inner, _| quote_spanned!(span=> #runtime::Err(#inner)))
    }

    /// The step for an exit whose value is in `value`.
    pub(super) fn returned(&mut self, target: &Target, exit: &Exit) -> TokenStream {
        self.returned_at(target, exit, self.span, false)
    }

    /// A value that `is_never` says nothing of a reset's answer type.
    fn returned_at(&mut self, target: &Target, exit: &Exit, span: Span, is_never: bool) -> TokenStream {
        let (span, runtime, cx) = (generated(span), self.runtime(), self.context());
        if matches!(target.kind, Kind::Body) && self.program.regions[self.region].kind == RegionKind::Reset && !is_never
        {
            return quote_spanned!(span=> #cx.same().answer(value));
        }
        let flow = self.flow(target, exit);
        quote_spanned!(span=> #runtime::ret(#flow, #cx.same()))
    }

    /// Leaves the segment. As its tail, that may need no `return`.
    pub(super) fn leave(&mut self, exit: Exit, value: Option<Expr>, is_tail: bool, scope: &Scope) -> Expr {
        let span = value.as_ref().map_or(self.span, start_of);
        // The segment may have begun outside the block that this leaves.
        let exit =
            if exit.label().is_some_and(|label| scope.target.labels.contains(label)) { Exit::Next } else { exit };
        let (destination, there) = scope.target.destination(&exit);
        let ty = match &destination.kind {
            _ if there == Exit::Return => self.output.ty.clone(),
            Kind::Body => self.output.ty.clone(),
            Kind::Join { annotation, .. } => annotation.as_deref().filter(|_| there == Exit::Next).cloned(),
            Kind::Loop { .. } => Some(syn::parse_quote_spanned!(self.span=> ())),
        };
        // A variable of that type would make `rustc` call the code after it unreachable.
        let gives_never = matches!(&self.program.functions[self.function].signature.output, syn::ReturnType::Type(_, it) if matches!(**it, Type::Never(_)));
        if let Some(value) = value
            .as_ref()
            .filter(|_| gives_never && self.region == self.function.region() && matches!(destination.kind, Kind::Body))
        {
            return value.clone();
        }
        let is_never = value.as_ref().is_some_and(|it| {
            // What a macro may have returned has no type unless it did.
            matches!(it, Expr::Path(it) if it.path.is_ident("__returned"))
                || matches!(it, Expr::Match(it) if it.arms.is_empty())
                || self.program.type_of(it, &self.program.functions[self.function]) == Ty::Never
        });
        let value = value
            .map_or(template!(span, [] => ()), |value| if self.may_diverge(&value) { reachable(value) } else { value });
        let is_final = there == Exit::Return || matches!(destination.kind, Kind::Body);
        let (value, given_back) = match is_final {
            true => (self.leaked_result(value, scope), TokenStream::new()),
            false => (value, scope.leaked().map(|id| self.close(id, None, &mut scope.clone())).collect()),
        };
        let ty = ty.into_iter();
        if scope.target.uses_labels(self.plan) {
            let known = self.segment.exits.iter().find(|(known, _)| *known == exit).map(|(_, label)| label.clone());
            let label = known.unwrap_or_else(|| {
                let label = Lifetime::new(&format!("'exit_{}", self.labels), Span::mixed_site());
                self.labels += 1;
                self.segment.exits.push((exit, label.clone()));
                label
            });
            return template!(span, [value] => break #label ({ let value #(: #ty)* = _0; #given_back value }));
        }
        let (step, keyword) = (
            self.returned_at(&scope.target, &exit, span, is_never),
            (!is_tail).then(|| quote_spanned!(self.span=> return)),
        );
        template!(span, [value] => #keyword { let value #(: #ty)* = _0; #given_back #step })
    }

    fn may_diverge(&self, value: &Expr) -> bool {
        let is_known =
            variable(value).is_some_and(|id| !matches!(self.program.variables[id].ty, Ty::Never | Ty::Unknown));
        !is_known
            && !matches!(
                bare(value),
                Expr::Lit(_) | Expr::Tuple(_) | Expr::Struct(_) | Expr::Binary(_) | Expr::Array(_)
            )
    }

    /// The uses inside some code.
    pub(super) fn uses_inside(&self, walk: impl FnOnce(&mut dyn FnMut(Leaf<'a>))) -> Vec<usize> {
        let mut all = Vec::new();
        walk(&mut |leaf| all.extend(leaf.expressions().into_iter().flat_map(marked_in)));
        all
    }

    /// The variables that these uses need.
    pub(super) fn named_by(&self, uses: &[usize]) -> Variables {
        let direct = uses.iter().map(|&at| self.plan.uses[at].variable);
        direct.flat_map(|id| needed_by(&self.body.roles, &self.body.recipes, id).into_iter().chain([id])).collect()
    }

    /// The variables that a frame has to keep while a fork runs.
    pub(super) fn kept(&self, live: &Variables, after: usize, scope: &Scope) -> Vec<VariableId> {
        let is_used_later = |id: VariableId| {
            let uses = self.plan.uses_of.get(&id).map_or(&[][..], |uses| uses);
            scope
                .target
                .last_use
                .is_none_or(|last| uses.iter().any(|&at| after <= at && at <= last + self.trailing(last)))
        };
        let is_kept = |&id: &VariableId| {
            self.plan.home(id) == Some(Home::PerBranch)
                || scope.target.variables().contains(&id)
                || live.contains(&id) && is_used_later(id)
        };
        scope.owned.iter().copied().filter(is_kept).collect()
    }

    /// How many uses follow one in the list only because its variable has to be found again.
    fn trailing(&self, at: usize) -> usize {
        let count = |id| crate::closures::plan::recipe_uses(&self.body.roles, &self.body.recipes, id);
        count(self.plan.uses[at].variable)
    }

    /// Has a branch or a loop read a local or a loan where this segment has it, if what it makes may borrow from that.
    /// A borrow of what it opened itself could not come out of its closure.
    fn read_in_place(
        &mut self,
        uses: &[usize],
        result: Option<VariableId>,
        scope: &mut Scope,
        code: &mut TokenStream,
    ) -> Vec<(VariableId, Expr)> {
        let uses: Vec<Use> = uses.iter().map(|&at| self.plan.uses[at]).collect();
        let outer = uses
            .iter()
            .filter(|it| it.access.suggests_change() && (scope.owned.contains(&it.variable)))
            .map(|it| it.variable);
        let receivers: Variables = outer.chain(result).collect();
        let mut places = Vec::new();
        for root in scope.owned.clone() {
            let own = || uses.iter().filter(|it| self.roots_of(it.variable).contains(&root));
            let is_loan = self.plan.home(root) == Some(Home::Loan);
            let is_read = |it: &Use| {
                let is_taken = it.moves_whole() || is_loan && it.depth == Depth::Whole && it.may_move();
                it.variable == root && !it.access.suggests_change() && !is_taken
            };
            let is_borrowed = receivers.iter().any(|&id| id != root && self.plan.may_borrow(id, root));
            let lends =
                |it: &Use| it.may_borrow() && !it.context.is_dead_end && it.access != Access::Unknown(Hint::Reads);
            if is_borrowed && own().any(lends) && own().all(is_read) {
                code.extend(is_loan.then(|| self.open(root, Open::Read, scope, self.span)));
                places.extend(self.place(root, scope, self.span).map(|place| (root, shared(place, is_loan))));
                scope.temporaries.get_or_insert_default().insert(root);
            }
        }
        places
    }

    pub(super) fn bind(&mut self, bind: &'a Bind, rest: Rest<'a>, mut scope: Scope) -> TokenStream {
        match &bind.value {
            Value::Call(call) => return self.bound_call(bind, call, rest, scope),
            Value::Lending(roots, block) => return self.lending(bind, roots, block, rest, scope),
            _ => {}
        }
        let (mut code, inside) = (TokenStream::new(), self.uses_inside(|visit| bind.value.walk(visit)));
        let around = self.read_in_place(&inside, Some(bind.variable), &mut scope, &mut code);
        let mut given = self.given(&inside, &scope);
        given.retain(|id| around.iter().all(|(root, _)| root != id));
        let threaded = self.threaded(&given, &inside, &bind.live_after, &scope);
        let mut kept = self.kept(&bind.live_after, inside.last().map_or(0, |last| last + 1), &scope);
        kept.retain(|id| !threaded.contains(id));
        let live = bind.live_after.union(&self.named_by(&inside)).copied().collect();
        let departure = self.depart(&[&kept[..], &given].concat(), &live, &mut scope);
        let (exits, annotation) = (exits(&bind.value), bind.annotation.clone().map(Box::new));
        let kind = Kind::Join { threaded: threaded.clone(), exits: exits.clone(), annotation };
        let mut inner = scope.next(given.clone());
        inner.target = Rc::new(Target { last_use: inside.iter().max().copied(), ..Target::of(kind) });
        inner.around.extend(around);
        let (names, values) = (self.received(&given), self.handed(&given, &departure));
        let (inner, may_be_brief) =
            self.perhaps_brief(|this| this.segment(inner, Vec::new(), |this, inner| this.tail(&bind.value, inner)));
        let inner = quote_spanned!(self.span=> { let (#(#names,)*) = (#(#values,)*); #inner });
        code.extend(self.join(
            (inner, may_be_brief),
            (&[], false),
            (&kept, &threaded, &exits),
            bind,
            departure,
            rest,
            scope,
        ));
        code
    }

    /// The variables that code with these uses has to be given.
    pub(super) fn given(&self, uses: &[usize], scope: &Scope) -> Vec<VariableId> {
        let named = self.named_by(uses);
        scope.owned.iter().copied().filter(|id| named.contains(id)).collect()
    }

    /// Those that it has to give back.
    pub(super) fn threaded(
        &self,
        given: &[VariableId],
        uses: &[usize],
        live: &Variables,
        scope: &Scope,
    ) -> Vec<VariableId> {
        let is_changed =
            |id| uses.iter().any(|&at| self.plan.uses[at].variable == id && !self.plan.uses[at].access.is_read());
        let is_threaded = |&id: &VariableId| match self.plan.home(id) {
            Some(Home::PerBranch) => true,
            Some(Home::Copied) if !self.program.variables[id].is_mutable => false,
            Some(Home::Copied | Home::Moved) => {
                is_changed(id) && (live.contains(&id) || scope.target.variables().contains(&id))
            }
            _ => false,
        };
        given.iter().copied().filter(is_threaded).collect()
    }

    /// Runs `inner`, and then the rest of the block. Each of `lent` comes back paired with what `inner` gives.
    #[expect(clippy::too_many_arguments)]
    pub(super) fn join(
        &mut self,
        (inner, may_be_brief): (TokenStream, bool),
        (lent, has_stand_in): (&[VariableId], bool),
        (kept, threaded, exits): (&[VariableId], &[VariableId], &[Exit]),
        bind: &'a Bind,
        departure: Departure,
        rest: Rest<'a>,
        scope: Scope,
    ) -> TokenStream {
        let (span, runtime, module, cx) = (self.span, self.runtime(), self.combinators(self.span), self.context());
        let names = self.received(threaded);
        let flow =
            if names.is_empty() { quote_spanned!(span=> flow) } else { quote_spanned!(span=> ((#(#names,)*), flow)) };
        let flow = self.with_lent((lent, has_stand_in), flow);
        let owned = scope
            .owned
            .iter()
            .copied()
            .filter(|id| kept.contains(id) || threaded.contains(id) || lent.contains(id) && self.is_local(*id));
        let after = self.segment(scope.next(owned.collect()), vec![quote_spanned!(span=> flow)], |this, mut scope| {
            let mut arms = Vec::new();
            for (at, exit) in exits.iter().enumerate() {
                let (pattern, value) = (this.variant(exits, at), template!(span, [] => value));
                let arm =
                    if *exit == Exit::Next { value } else { this.leave(exit.clone(), Some(value), false, &scope) };
                let arm = this.finished(arm);
                arms.push(quote_spanned!(span=> #pattern => #arm));
            }
            let result = this.name(bind.variable);
            match exits {
                [] => quote_spanned!(span=> let never: #runtime::Never = flow; match never {}),
                [first, ..] if *first != Exit::Next => quote_spanned!(span=> match flow { #(#arms,)* }),
                _ => {
                    let value = if arms.len() == 1 {
                        quote_spanned!(span=> flow)
                    } else {
                        quote_spanned!(span=> match flow { #(#arms,)* })
                    };
                    let declared = this.declare(&[bind.variable], &mut scope);
                    let rest = this.rest(rest.skip_one(), scope);
                    quote_spanned!(span=> let mut #result = #value; #declared #rest)
                }
            }
        });
        let (values, names) = (self.handed(kept, &departure), self.received(kept));
        let (values, names) = (self.locals(values), self.locals(names));
        let arguments = quote_spanned!(span=> #values, |cx| #inner, |#names, #flow, cx| { #after });
        let step = match may_be_brief {
            true => self.least_mode(quote_spanned!(span=> #module::then(#cx, least_mode, #arguments))),
            false => quote_spanned!(span=> #module::join(#cx, #arguments)),
        };
        let (fork, code) = (self.fork(step, &departure, &scope), departure.code);
        quote_spanned!(span=> #code #fork)
    }

    /// A loop is the tail of its segment, so it takes along all that the segment still has to keep or give back.
    pub(super) fn repeat(
        &mut self,
        label: &Lifetime,
        turn: &'a Block,
        whole: &'a Value,
        mut scope: Scope,
    ) -> TokenStream {
        let (span, mut code, inside) = (self.span, TokenStream::new(), self.uses_inside(|visit| whole.walk(visit)));
        let around = self.read_in_place(&inside, None, &mut scope, &mut code);
        let named = self.named_by(&inside);
        let is_state = |id: &VariableId| {
            named.contains(id) && around.iter().all(|(root, _)| root != id)
                || self.is_local(*id)
                || scope.target.variables().contains(id)
        };
        let state: Vec<_> = scope.owned.iter().copied().filter(is_state).collect();
        let departure = self.depart(&state, &named, &mut scope);
        let (module, cx, mut inner) = (self.combinators(span), self.context(), scope.next(state.clone()));
        inner.around.extend(around);
        let step = match self.simple_turn(label, turn, &state, &inside, &scope) {
            Some((items, pattern, turn)) => {
                inner.owned.retain(|&id| id != items);
                let kind = Kind::Join { threaded: Vec::new(), exits: vec![Exit::Next], annotation: None };
                inner.target = Rc::new(
                    Target { last_use: inside.iter().max().copied(), ..Target::of(kind) }
                        .with_label(Some(label.clone())),
                );
                let (items, values, names) =
                    (self.name(items), self.handed(&inner.owned, &departure), self.received(&inner.owned));
                let turn = self.segment(inner, vec![quote_spanned!(span=> item)], |this, mut scope| {
                    let (written, declared) =
                        (this.finished(pattern.clone()), this.declare(&variables_bound(pattern), &mut scope));
                    let turn = this.block(turn, scope);
                    quote_spanned!(span=> let #written = item; #declared #turn)
                });
                quote_spanned!(span=> #module::each(#cx.same(), (#items, (#(#values,)*)), |(#(#names,)*), item, cx| { #turn }))
            }
            None => {
                inner.target = Rc::new(Target::of(Kind::Loop {
                    label: label.clone(),
                    state: state.clone(),
                    outer: Rc::clone(&scope.target),
                }));
                let (values, names) = (self.handed(&state, &departure), self.received(&state));
                let turn = self.segment(inner, Vec::new(), |this, scope| this.block(turn, scope));
                quote_spanned!(span=> #module::repeat(#cx.same(), (#(#values,)*), |(#(#names,)*), cx| { #turn }))
            }
        };
        let fork = self.fork(step, &departure, &scope);
        code.extend([departure.code, fork]);
        code
    }

    /// The iterator, pattern and body of a `for` loop that never leaves early and changes no variable around it.
    /// A one-shot frame for such a loop can stay in place from one turn to the next.
    fn simple_turn(
        &self,
        label: &Lifetime,
        turn: &'a Block,
        state: &[VariableId],
        inside: &[usize],
        scope: &Scope,
    ) -> Option<(VariableId, &'a Pat, &'a Block)> {
        let mut turn = turn;
        while let (Value::Block(None, inner), []) = (&turn.tail, &turn.statements[..]) {
            turn = inner;
        }
        let (Value::Match(next, arms), []) = (&turn.tail, &turn.statements[..]) else { return None };
        let (&[items], [some, _]) = (&marked_in(next)[..], &arms[..]) else { return None };
        let items = Some(self.plan.uses[items].variable)
            .filter(|&id| self.plan.home(id) == Some(Home::Moved) && self.program.variables[id].is_mutable)?;
        let Pat::TupleStruct(syn::PatTupleStruct { elems, .. }) = &some.pattern else { return None };
        // What another pattern leaves of an item has to last through the turn.
        let is_whole = matches!(&elems[0], Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none());
        let is_changed =
            |id| inside.iter().any(|&at| self.plan.uses[at].variable == id && !self.plan.uses[at].access.is_read());
        let is_fixed = |&id: &VariableId| {
            id == items
                || matches!(self.plan.home(id), Some(Home::Copied | Home::Loan))
                    && !(self.program.variables[id].is_mutable && is_changed(id))
        };
        let stays_inside =
            block_exits(&some.body).iter().all(|exit| [Exit::Next, Exit::Continue(label.clone())].contains(exit));
        let gives_unit = scope.target.takes_bare_value() && self.program.regions[self.region].kind != RegionKind::Reset
            || matches!(scope.target.kind, Kind::Join { .. }) && scope.target.takes_bare_value();
        (is_whole && state.iter().all(is_fixed) && stays_inside && gives_unit).then_some((items, &elems[0], &some.body))
    }

    pub(super) fn with_end(
        &mut self,
        end: VariableId,
        closure: &Expr,
        block: &'a Block,
        mut scope: Scope,
    ) -> TokenStream {
        let (span, runtime, cx) = (self.span, self.runtime(), self.context());
        let live = self.named_by(&self.uses_inside(|visit| block.walk(visit)));
        let kept = self.kept(&live, 0, &scope);
        let departure = self.depart(&kept, &live, &mut scope);
        let (names, values, name) = (self.received(&kept), self.handed(&kept, &departure), self.name(end));
        let inner =
            self.segment(scope.next([&kept[..], &[end]].concat()), Vec::new(), |this, scope| this.block(block, scope));
        let closure = self.finished(closure.clone());
        self.is_exact = false;
        self.certain_forks += 1;
        let step = quote_spanned!(span=> #runtime::with_end(#cx, |#name, cx| { let (#(#names,)*) = (#(#values,)*); #inner }, #closure));
        let fork = self.fork(step, &departure, &scope);
        [departure.code, fork].into_iter().collect()
    }

    pub(super) fn is_local(&self, id: VariableId) -> bool {
        self.plan.home(id) == Some(Home::PerBranch)
    }
}

/// The same place, through a `&`. A change there would be lost, as the code after it has been given a copy.
fn shared(place: Expr, is_loan: bool) -> Expr {
    let span = start_of(&place);
    if is_loan { template!(span, [place] => (&*_0)) } else { template!(span, [place] => (*&_0)) }
}
