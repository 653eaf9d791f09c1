//! The places where a closure ends: shifting calls, the joins after branches, stretches and loops.
//!
//! Code under a join returns the locals that are still alive, with its value. If it can leave for more than one target,
//! the n-th is told from the others as n `Err`s around an `Ok`.

use super::Planner;
use super::blocks::last_uses;
use super::flow::Flow;
use super::state::{Later, Local, State, Status, merge};
use crate::closures::borrows::needs_mutable_loan;
use crate::closures::ir::{Block, Part, Stretch, Value};
use crate::closures::uses::{Usage, marked_uses};
use crate::emit::{self, runtime};
use crate::infer::spelling::is_same;
use crate::program::{Mode, RegionKind, SiteKind, VariableId};
use crate::resolve::evidence::Ty;
use crate::signature::closure_inputs;
use crate::syntax::marks::variables_free;
use crate::syntax::template::template;
use crate::syntax::{generated, macros, mentions, search, start_of};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use std::collections::BTreeMap;
use syn::visit_mut::VisitMut;
use syn::{Expr, ReturnType, Type};

/// Writes what follows a statement.
pub type Rest<'r, 'p> = &'r mut dyn FnMut(&mut Planner<'p>) -> TokenStream;

/// Somewhere that a value can go.
pub struct Target {
    /// How many locals are in scope there. After a stretch, all are.
    depth: usize,
    ty: Option<Type>,
    later: Later,
    /// What cannot be carried there, because it borrows from the frame that is being left.
    borrowers: Vec<VariableId>,
}

impl Target {
    pub fn result(ty: Option<Type>) -> Self {
        Self { depth: 0, ty, later: Later::default(), borrowers: Vec::new() }
    }

    pub fn here(planner: &Planner, ty: Option<&Type>, later: &Later) -> Self {
        Self { depth: planner.locals().len(), ty: ty.cloned(), later: later.clone(), borrowers: Vec::new() }
    }
}

/// What the current closure returns to.
pub enum Enclosing {
    Join(Join),
    Loop {
        id: usize,
        target: usize,
    },
    /// It is the end of a reset, and returns a plain value.
    End,
}

pub struct Join {
    id: usize,
    /// How many targets lie outside it.
    targets: usize,
    /// The locals that its frame holds, as they were before it lent them.
    owners: Vec<Local>,
    arrivals: BTreeMap<usize, State>,
}

/// A call of `then`, or of one of its kin.
pub struct Then {
    pub span: Span,
    pub mode: Mode,
    pub held: Vec<VariableId>,
    pub lent: Vec<VariableId>,
    pub is_mutable: bool,
    pub call: TokenStream,
}

impl<'p> Planner<'p> {
    /// `return`, `break` or `continue`, from plain code to a target outside it.
    pub(super) fn leave(&mut self, exit: &mut Expr) {
        let span = start_of(exit);
        let find =
            |label: &Option<syn::Lifetime>| self.labels.iter().rfind(|(known, ..)| Some(known) == label.as_ref());
        let (target, value) = match exit {
            Expr::Return(exit) => (Some(0), exit.expr.take()),
            Expr::Break(exit) => (find(&exit.label).map(|&(_, target, _)| target), exit.expr.take()),
            Expr::Continue(exit) => (find(&exit.label).map(|&(_, _, target)| target), None),
            _ => unreachable!("only exits leave"),
        };
        // `rustc` reports one that has nowhere to go.
        let Some(target) = target else { return };
        let step = self.deliver(target, value.map_or(syn::parse_quote!(()), |value| *value));
        *exit = template!(span, [step] => return _0);
    }

    /// The step that takes a value to a target, with the locals that are alive there.
    pub(super) fn deliver(&mut self, target: usize, value: Expr) -> Expr {
        if self.targets[target].ty.as_ref().is_some_and(|ty| mentions(ty, "Never")) && !matches!(value, Expr::Tuple(_))
        {
            self.state = None;
        }
        let step = self.step_to(target, value);
        if self.may_have_diverged {
            template!(start_of(&step), [step] => { #[allow(unreachable_code)] { _0 } })
        } else {
            step
        }
    }

    fn step_to(&mut self, target: usize, mut value: Expr) -> Expr {
        let (span, runtime) = (generated(start_of(&value)), runtime(start_of(&value)));
        let Some(mut locals) = self.state.take() else { return value };
        let is_unit = matches!(&value, Expr::Tuple(tuple) if tuple.elems.is_empty());
        let is_answer = target == 0
            && self.program.regions[self.region].kind == RegionKind::Reset
            && self.enclosing.is_empty()
            && self.is_never_coerced(&value);
        if let Some(ty) = self.targets[target].ty.as_ref().filter(|_| !is_unit) {
            value = template!(span, [value] => #runtime::identity::<#ty>(_0));
        }
        let mut checks = self.leave_borrowers(target, &mut locals);
        let carried = self.carried(target, &mut locals);
        let (tuple, result) =
            (self.tuple(&carried, span), if is_unit { quote!(()) } else { quote_spanned!(span=> result) });
        let mut payload = if carried.is_empty() { result.clone() } else { quote_spanned!(span=> (#tuple, #result)) };
        let mut loops = 0;
        for enclosing in self.enclosing.iter_mut().rev() {
            match enclosing {
                Enclosing::Loop { id, target: again } if *again == target => {
                    merge(self.found.back_edges.entry(*id).or_default(), Some(locals));
                    payload = quote_spanned!(span=> #runtime::Continue(#tuple));
                    checks.extend((!is_unit).then(|| quote_spanned!(span=> let () = result;)));
                    break;
                }
                Enclosing::Loop { .. } => loops += 1,
                Enclosing::Join(join) => {
                    merge(join.arrivals.entry(target).or_default(), Some(locals));
                    payload = tagged(payload, target, self.known.exits.get(&join.id).map_or(&[], Vec::as_slice), span);
                    break;
                }
                Enclosing::End => return value,
            }
        }
        let payload = (0..loops).fold(payload, |inner, _| quote_spanned!(span=> #runtime::Break(#inner)));
        if is_answer {
            template!(span, [value] => { let result = _0; cx.same().answer(result) })
        } else if checks.is_empty() && is_unit {
            template!(span, [] => #runtime::ret(#payload, cx.same()))
        } else if checks.is_empty() && payload.to_string() == "result" {
            template!(span, [value] => #runtime::ret(_0, cx.same()))
        } else {
            template!(span, [value] => { let result = _0; #checks #runtime::ret(#payload, cx.same()) })
        }
    }

    /// Leaves behind what borrows from the frame under a target, and checks that nothing will miss it.
    fn leave_borrowers(&mut self, target: usize, locals: &mut [Local]) -> TokenStream {
        let (borrowers, mut checks) = (self.targets[target].borrowers.clone(), TokenStream::new());
        for local in locals.iter_mut().filter(|local| borrowers.contains(&local.id)) {
            if !self.travellers(std::slice::from_mut(local), &|_| false).is_empty() {
                let name = self.name(local.id);
                let runtime = runtime(name.span());
                checks.extend(quote_spanned!(name.span()=> #runtime::has_no_drop(&#name);));
            }
            (local.status, local.is_slot) = (Status::Gone, false);
        }
        checks
    }

    /// Whether a value's type needs no help from what is expected of it, so that a clash can be left to a clearer error.
    fn is_never_coerced(&self, value: &Expr) -> bool {
        match self.type_of(value) {
            Ty::Named(name, _) => name == "String" || name == "Vec" || self.program.index.types.contains_key(&name),
            ty => ty == Ty::Primitive,
        }
    }

    /// Cuts `locals` down to those in scope at a target, and returns the ones that have to be carried there.
    fn carried(&mut self, target: usize, locals: &mut Vec<Local>) -> Vec<VariableId> {
        let later = self.targets[target].later.clone();
        locals.truncate(self.targets[target].depth);
        let held = self.enclosing.iter().flat_map(|enclosing| match enclosing {
            Enclosing::Join(join) if target < join.targets => &join.owners[..],
            _ => &[],
        });
        let held: Vec<VariableId> = held.map(|owner| owner.id).collect();
        self.travellers(locals, &|id| later.contains(id) && !held.contains(&id))
    }

    fn then(&mut self, then: Then, combinator: &str, rest: TokenStream) -> TokenStream {
        let Then { span, mode, held, lent, is_mutable, call } = then;
        let turn = self.next_number();
        let (lane, mode, env) =
            (emit::lane(self.program, self.region, turn, span), emit::mode(mode, span), self.tuple(&held, span));
        let path = if combinator == "then" { lane } else { runtime(span) };
        let combinator =
            quote::format_ident!("{combinator}{}", if is_mutable { "_mut" } else { "" }, span = generated(span));
        let loans = held
            .iter()
            .map(|id| if lent.contains(id) { quote::ToTokens::into_token_stream(self.name(*id)) } else { quote!(_) })
            .collect();
        let loans = super::nested(loans, span);
        let call = match lent.is_empty() {
            true => quote_spanned!(generated(span)=> |_, cx| { #call }),
            false => quote_spanned!(generated(span)=> |lent, cx| { let #loans = lent.get(); #call }),
        };
        quote_spanned!(generated(span)=> #path::#combinator(cx, #mode, #env, #call, #rest))
    }

    /// Works out the frame under a shifting call. The tokens are what has to be evaluated before it is pushed.
    fn call(&mut self, call: &Expr, later: &Later) -> (TokenStream, Then) {
        let site = self.program.shifting_site(call).expect("a call in the IR shifts");
        let (span, mode) = (site.span, self.program.mode_of(site));
        let uses = marked_uses(call);
        let mut captured = Vec::new();
        search(call, |part| {
            if let (true, Expr::Closure(syn::ExprClosure { capture: None, .. })) = (macros::kind(call).is_none(), part)
            {
                captured.extend(variables_free(part));
            }
            true
        });
        // A closure that can be called again only copies what it uses by value.
        let calls_again = self.program.callee(call).is_some_and(|callee| {
            closure_inputs(&callee.signature).iter().any(Option::is_some) && !mentions(&callee.signature, "FnOnce")
        });
        let is_lent = |&(id, usage): &(VariableId, Usage)| {
            let Some(local) = self.local(id) else { return false };
            let is_reference = local.pointers > 0 || matches!(self.program.variables[id].ty, Ty::Mutable(_));
            let is_used_again =
                self.known.copies.contains(&id) || self.program.variables[id].ty.has_no_drop() && later.contains(id);
            match usage {
                _ if local.is_shared => false,
                _ if is_reference => later.contains(id),
                Usage::Read => local.is_slot || captured.contains(&id),
                Usage::Move => is_used_again || captured.contains(&id) && calls_again,
                Usage::GuessedMove => is_used_again || self.known.unconsumed.contains(&id),
                _ => true,
            }
        };
        let lent: Vec<VariableId> = uses.iter().filter(|used| is_lent(used)).map(|&(id, _)| id).collect();
        let is_exclusive = |id| self.local(id).is_some_and(|local| local.pointers > 0) && !mode.clones;
        let is_mutable = uses.iter().any(|&(id, usage)| {
            let may_reborrow = usage == Usage::Move && !mode.may_clone();
            lent.contains(&id)
                && (needs_mutable_loan(self.program, id, usage, mode.clones)
                    || may_reborrow
                    || is_exclusive(id) && usage != Usage::Share)
        });
        let owners = self.lend(&lent, is_mutable);
        let mut call = call.clone();
        let mut flow = Flow::new(self);
        flow.prelude = Some(TokenStream::new());
        flow.visit_expr_mut(&mut call);
        let prelude = flow.prelude.unwrap_or_default();
        self.take_back(&owners);
        let held = self.current_travellers(&|id| later.contains(id) || lent.contains(&id));
        let call = emit::call(self.program, call, template!(span, [] => cx.pass()));
        (prelude, Then { span, mode, held, lent, is_mutable, call: self.print(call) })
    }

    /// Puts these locals behind one more reference, and returns them as they were.
    fn lend(&mut self, ids: &[VariableId], is_mutable: bool) -> Vec<Local> {
        let owners: Vec<Local> = self.locals().iter().filter(|local| ids.contains(&local.id)).copied().collect();
        for owner in &owners {
            // Being lent is a use.
            self.record(owner.id, Usage::Release);
            self.local_mut(owner.id).into_iter().for_each(|local| *local = local.lent(is_mutable));
        }
        owners
    }

    fn take_back(&mut self, owners: &[Local]) {
        for owner in owners {
            self.local_mut(owner.id).into_iter().for_each(|local| *local = *owner);
        }
    }

    /// `let id = value; rest`.
    pub(super) fn bind(
        &mut self,
        id: VariableId,
        ty: Option<&Type>,
        value: &Value,
        later: &Later,
        rest: Rest<'_, 'p>,
    ) -> TokenStream {
        let binding = self.binding(id);
        let mut go_on = |this: &mut Self| {
            this.declare(id, Status::Live);
            let (slots, rest) = (this.put_in_slots(&[id]), rest(this));
            quote!(#slots #rest)
        };
        if let Value::Call(call) = value {
            let (prelude, then) = self.call(call, later);
            let then = self.after_call(then, Some(call), &binding, &mut go_on);
            return quote!(#prelude #then);
        }
        self.targets.push(Target::here(self, ty, later));
        let target = self.targets.len() - 1;
        let span = self.name(id).span();
        let tokens = self.join(
            Part::Value(value),
            None,
            span,
            later,
            &|this, later| this.value(value, target, later),
            Some((&binding, &mut go_on)),
        );
        self.targets.truncate(target);
        tokens
    }

    fn after_call(&mut self, then: Then, call: Option<&Expr>, result: &TokenStream, rest: Rest<'_, 'p>) -> TokenStream {
        let (span, env) = (generated(then.span), self.tuple_pattern(&then.held, then.span));
        let rest = if call.is_some_and(|call| self.type_of(call) == Ty::Never) {
            self.state = None;
            quote_spanned!(span=> |_, result, _| result)
        } else {
            self.may_have_diverged = call
                .and_then(|call| self.program.shifting_site(call))
                .is_some_and(|site| site.kind == SiteKind::Marked);
            let body = self.closure_body(true, rest);
            quote_spanned!(span=> |#env, #result, cx| { #body })
        };
        self.then(then, "then", rest)
    }

    /// A shifting call whose value goes straight to a target.
    pub(super) fn last_call(&mut self, call: &Expr, target: usize, later: &Later) -> TokenStream {
        let (prelude, then) = self.call(call, later);
        let step = self.last_step(then, Some(call), target);
        quote!(#prelude #step)
    }

    /// The same for a call, or else a loop. If no frame would hold anything, there is none.
    pub(super) fn last_step(&mut self, then: Then, call: Option<&Expr>, target: usize) -> TokenStream {
        let span = generated(then.span);
        let is_direct = match self.enclosing.last() {
            None => true,
            Some(Enclosing::Join(join)) => self.known.exits.get(&join.id).is_some_and(|exits| *exits == [target]),
            Some(_) => false,
        };
        if then.held.is_empty() && is_direct && call.is_none_or(|call| self.needs_no_coercion(call, target)) {
            self.deliver(target, syn::parse_quote!(()));
            return then.call;
        }
        let mut deliver = |this: &mut Self| {
            let step = this.deliver(target, template!(span, [] => result));
            this.print(step)
        };
        self.after_call(then, call, &quote_spanned!(span=> result), &mut deliver)
    }

    fn needs_no_coercion(&self, call: &Expr, target: usize) -> bool {
        let is_shift = self.program.shifting_site(call).is_some_and(|site| site.kind == SiteKind::Shift);
        let output = self.program.callee(call).map(|callee| match &callee.signature.output {
            ReturnType::Default => syn::parse_quote!(()),
            ReturnType::Type(_, ty) => (**ty).clone(),
        });
        let is_never = self.type_of(call) == Ty::Never;
        match (&self.targets[target].ty, output) {
            _ if is_shift => true,
            // A callee out of sight may return `!`, which only a branch beside it would show.
            (None, None) => self.count == 0 && self.branches == 0,
            (None, _) => !is_never,
            (Some(wanted), output) => output.is_some_and(|output| is_same(wanted, &output)),
        }
    }

    /// A stretch that other statements follow.
    pub(super) fn stretch_and(&mut self, stretch: &Stretch, later: &Later, rest: Rest<'_, 'p>) -> TokenStream {
        self.targets.push(Target {
            depth: usize::MAX,
            ty: None,
            later: later.clone(),
            borrowers: stretch.borrowers.clone(),
        });
        let target = self.targets.len() - 1;
        let tokens = self.stretch(stretch, target, later, Some((&quote!(()), rest)));
        self.targets.truncate(target);
        tokens
    }

    pub(super) fn last_stretch(&mut self, stretch: &Stretch, target: usize, later: &Later) -> TokenStream {
        self.stretch(stretch, target, later, None)
    }

    fn stretch(
        &mut self,
        stretch: &Stretch,
        target: usize,
        later: &Later,
        rest: Option<(&TokenStream, Rest<'_, 'p>)>,
    ) -> TokenStream {
        let mut span = Span::call_site();
        Part::Block(&stretch.block).walk(&mut |part| {
            if let Part::Value(Value::Call(call)) = part {
                span = start_of(call);
            }
        });
        self.join(
            Part::Block(&stretch.block),
            Some(stretch),
            span,
            later,
            &|this, later| this.block(&stretch.block, target, later),
            rest,
        )
    }

    /// Runs `inner` above a frame, and then goes wherever it asks. `rest` is what follows at the newest target.
    fn join(
        &mut self,
        part: Part,
        stretch: Option<&Stretch>,
        span: Span,
        later: &Later,
        inner: &dyn Fn(&mut Self, &Later) -> TokenStream,
        mut rest: Option<(&TokenStream, Rest<'_, 'p>)>,
    ) -> TokenStream {
        let (id, span, runtime) = (self.next_number(), generated(span), runtime(span));
        let (lent, is_mutable, precedes_end) =
            stretch.map_or((Vec::new(), false, false), |it| (it.owners.clone(), it.is_mutable, it.precedes_end));
        let (mode, inside) =
            (part.mode(self.program).unwrap_or_default(), later.and(&last_uses([part].into_iter()), 0));
        let mut travellers = self.current_travellers(&|id| inside.contains(id));
        let mut held = if precedes_end { Vec::new() } else { self.staying(&travellers, part, &lent, later) };
        travellers.retain(|id| !held.contains(id));
        let checks = self.order_checks(&travellers, &lent, mode);
        let mut owners: Vec<Local> = held.iter().filter_map(|&id| self.local(id)).collect();
        let outside = later.without(&held).without(&lent);
        travellers.retain(|id| !lent.contains(id));
        for owner in &owners {
            if !self.is_forgettable(owner) {
                self.local_mut(owner.id)
                    .into_iter()
                    .for_each(|local| (local.status, local.is_slot) = (Status::Gone, false));
            }
        }
        owners.extend(self.lend(&lent, is_mutable));
        held = self.locals().iter().map(|local| local.id).filter(|id| held.contains(id) || lent.contains(id)).collect();
        let (pattern, tuple) = (self.tuple_pattern(&travellers, span), self.tuple(&travellers, span));
        let moves = (!travellers.is_empty()).then(|| quote!(let #pattern = #tuple;));
        self.enclosing.push(Enclosing::Join(Join {
            id,
            targets: self.targets.len(),
            owners: owners.clone(),
            arrivals: BTreeMap::new(),
        }));
        let body = self.closure_body(true, |this| inner(this, &outside));
        let Some(Enclosing::Join(Join { arrivals, .. })) = self.enclosing.last_mut() else {
            unreachable!("just pushed")
        };
        let arrivals = std::mem::take(arrivals).into_iter().filter_map(|(target, state)| Some((target, state?)));
        let arrivals: Vec<_> =
            arrivals.map(|(target, mut locals)| (target, self.carried(target, &mut locals), locals)).collect();
        self.enclosing.pop();
        let exits: Vec<usize> = arrivals.iter().map(|&(target, ..)| target).collect();
        let own_target = rest.is_some().then(|| self.targets.len() - 1);
        self.enclosing.extend(precedes_end.then_some(Enclosing::End));
        let mut arms = Vec::new();
        for (target, carried, locals) in arrivals {
            self.state = Some(locals);
            self.take_back(&owners);
            // What a stretch held may be younger than what was carried, and then all is declared again in order.
            let is_in_order = owners.iter().all(|owner| self.is_forgettable(owner)) || stretch.is_none();
            let own = rest.as_mut().filter(|_| own_target == Some(target));
            let result = own.as_ref().map_or(quote_spanned!(span=> result), |(binding, _)| (*binding).clone());
            let body = self.closure_body(is_in_order, |this| match own {
                Some((_, rest)) => rest(this),
                None => {
                    let ty = this.targets[target].ty.take();
                    let step = this.deliver(target, template!(span, [] => result));
                    this.targets[target].ty = ty;
                    this.print(step)
                }
            });
            let pattern = self.tuple_pattern(&carried, span);
            arms.push((
                tagged(if carried.is_empty() { result } else { quote!((#pattern, #result)) }, target, &exits, span),
                body,
            ));
        }
        self.enclosing.truncate(self.enclosing.len() - usize::from(precedes_end));
        self.found.exits.insert(id, exits);
        self.state = None;
        let (flow, body_of_rest) = match &arms[..] {
            [] => (quote_spanned!(span=> flow: #runtime::Infallible), quote_spanned!(span=> match flow {})),
            [(pattern, body)] => (pattern.clone(), body.clone()),
            _ => {
                let arms = arms.iter().map(|(pattern, body)| quote!(#pattern => { #body }));
                (quote_spanned!(span=> flow), quote_spanned!(span=> match flow { #(#arms)* }))
            }
        };
        let env = self.tuple_pattern(&held, span);
        let then = Then { span, mode, held, lent, is_mutable, call: quote!(#moves #checks #body) };
        if precedes_end {
            self.then(then, "then_end", quote_spanned!(span=> |#flow| { #body_of_rest }))
        } else {
            self.then(then, "then", quote_spanned!(span=> |#env, #flow, cx| { #body_of_rest }))
        }
    }

    /// The locals that can wait in a join's frame rather than travel through `part`: copies that it does not change, and
    /// those that it does not name, as long as no older one travels.
    fn staying(&self, travellers: &[VariableId], part: Part, lent: &[VariableId], later: &Later) -> Vec<VariableId> {
        let uses = part.uses();
        let mut is_oldest = true;
        let stays = |&id: &VariableId| {
            let local = self.local(id).expect("it travels");
            let mut own = uses.iter().filter(|(used, _)| *used == id);
            if local.is_shared || local.pointers == 0 && self.program.variables[id].ty.is_copy() {
                return !local.is_slot
                    && later.contains(id)
                    && !lent.contains(&id)
                    && own.all(|(_, usage)| local.is_shared || matches!(usage, Usage::Read | Usage::Share));
            }
            is_oldest &= own.next().is_none() && !self.program.variables[id].is_operand && !self.is_forgettable(&local);
            is_oldest
        };
        travellers.iter().copied().filter(stays).collect()
    }

    /// A local that travels on above the frame that holds a younger one would be dropped before it.
    fn order_checks(&mut self, all: &[VariableId], owners: &[VariableId], mode: Mode) -> TokenStream {
        let matters = |this: &Self, id: VariableId| {
            !this.program.variables[id].ty.is_plain_data() && this.local(id).is_some_and(|it| !this.is_forgettable(&it))
        };
        let mut checks = TokenStream::new();
        for (at, &owner) in all.iter().enumerate().filter(|(_, id)| owners.contains(id) && !mode.clones) {
            for &older in all[..at].iter().filter(|id| !owners.contains(id)) {
                if matters(self, owner) && matters(self, older) {
                    let (older, owner) = (self.name(older), self.name(owner));
                    let runtime = runtime(owner.span());
                    checks.extend(quote_spanned!(owner.span()=> #runtime::in_drop_order(&#older, &*#owner, &cx);));
                }
            }
        }
        checks
    }

    /// A loop whose `continue` is the newest target.
    pub(super) fn repeat(&mut self, body: &Block, span: Span, later: &Later) -> TokenStream {
        let (id, target) = (self.enter_loop(), self.targets.len() - 1);
        let travellers = self.current_travellers(&|id| later.contains(id));
        let (pattern, tuple) = (self.tuple_pattern(&travellers, span), self.tuple(&travellers, span));
        let mode = emit::mode(Part::Block(body).mode(self.program).unwrap_or_default(), span);
        self.enclosing.push(Enclosing::Loop { id, target });
        let body = self.closure_body(true, |this| this.block(body, target, later));
        self.enclosing.pop();
        let lane = emit::lane(self.program, self.region, id, span);
        quote_spanned!(generated(span)=> #lane::repeat(cx.same(), #mode, #tuple, |#pattern, cx| { #body }))
    }
}

/// Tells the payload for one of a join's targets from the others.
fn tagged(payload: TokenStream, target: usize, exits: &[usize], span: Span) -> TokenStream {
    let (at, runtime) = (exits.iter().position(|&exit| exit == target).unwrap_or_default(), runtime(span));
    let payload = if at + 1 < exits.len() { quote_spanned!(generated(span)=> #runtime::Ok(#payload)) } else { payload };
    (0..at).fold(payload, |inner, _| quote_spanned!(generated(span)=> #runtime::Err(#inner)))
}
