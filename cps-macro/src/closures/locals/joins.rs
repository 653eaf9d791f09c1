//! The frames under branches, stretches and loops.

use super::Planner;
use super::blocks::last_uses;
use super::state::{Later, Local, Status};
use crate::closures::ir::{Block, Part, Stretch, Value};
use crate::closures::uses::Usage;
use crate::emit::{self, runtime};
use crate::program::{Mode, VariableId};
use crate::syntax::template::template;
use crate::syntax::{generated, start_of};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use std::collections::BTreeMap;

use super::calls::{Rest, Then};
use super::targets::{Enclosing, Join, Target, tagged};

impl<'p> Planner<'p> {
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
    pub(super) fn join(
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
