//! Where values go: a body's result, the join after a branch, or the next turn of a loop.
//!
//! Code under a join returns the locals that are still alive, with its value. If it can leave for more than one target,
//! the n-th is told from the others as n `Err`s around an `Ok`.

use super::Planner;
use super::state::{Later, Local, State, Status, merge};
use crate::emit::runtime;
use crate::program::{RegionKind, VariableId};
use crate::resolve::evidence::Ty;
use crate::syntax::template::template;
use crate::syntax::{generated, mentions, start_of};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use std::collections::BTreeMap;
use syn::{Expr, Type};

/// Somewhere that a value can go.
pub struct Target {
    /// How many locals are in scope there. After a stretch, all are.
    pub depth: usize,
    pub ty: Option<Type>,
    pub later: Later,
    /// What cannot be carried there, because it borrows from the frame that is being left.
    pub borrowers: Vec<VariableId>,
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
    pub id: usize,
    /// How many targets lie outside it.
    pub targets: usize,
    /// The locals that its frame holds, as they were before it lent them.
    pub owners: Vec<Local>,
    pub arrivals: BTreeMap<usize, State>,
}

impl Planner<'_> {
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
            template!(start_of(&step), [step] => { #[allow(unreachable_code, clippy::diverging_sub_expression)] { _0 } })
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
    pub(super) fn carried(&mut self, target: usize, locals: &mut Vec<Local>) -> Vec<VariableId> {
        let later = self.targets[target].later.clone();
        locals.truncate(self.targets[target].depth);
        let held = self.enclosing.iter().flat_map(|enclosing| match enclosing {
            Enclosing::Join(join) if target < join.targets => &join.owners[..],
            _ => &[],
        });
        let held: Vec<VariableId> = held.map(|owner| owner.id).collect();
        self.travellers(locals, &|id| later.contains(id) && !held.contains(&id))
    }
}

/// Tells the payload for one of a join's targets from the others.
pub fn tagged(payload: TokenStream, target: usize, exits: &[usize], span: Span) -> TokenStream {
    let (at, runtime) = (exits.iter().position(|&exit| exit == target).unwrap_or_default(), runtime(span));
    let payload = if at + 1 < exits.len() { quote_spanned!(generated(span)=> #runtime::Ok(#payload)) } else { payload };
    (0..at).fold(payload, |inner, _| quote_spanned!(generated(span)=> #runtime::Err(#inner)))
}
