//! Keeps the order in which a call's arguments and temporaries are dropped, if a later argument panics or leaves.
//!
//! Arguments are dropped before temporaries, unless the call is a whole condition, guard or (in edition 2024) tail.
//! Then they share a scope, and go newest first. A call that is awaited is no longer the whole of anything, so there
//! `f(a, &b(), c())` becomes `match (&mut Held::new(a), &b(), c()) { (a, b, c) => f(a.take(), b, c) }`, which has
//! `a` in a temporary too.

use super::receivers::{self, DEFERRED, overlaps, places_in};
use crate::checks::{as_operand, is_simple_place, unmoved_after};
use crate::desugar::inline::{LASTING, VALUE_ARGUMENT};
use crate::emit::{runtime, tuples};
use crate::ids::{FunctionId, VariableId};
use crate::lingering;
use crate::program::Program;
use crate::resolve::SiteKind;
use crate::syntax::closures::passed_mut;
use crate::syntax::editions::by_edition;
use crate::syntax::marks::{Mark, variable, variables_free, variables_used};
use crate::syntax::template::{Piece, fill, template};
use crate::syntax::{
    bare, bare_mut, contains, generated, input_type, is_compound_assignment, is_place, macros, place_root, start_of,
    take,
};
use crate::ty::Ty;
use crate::uses::{has_temporary, is_constant, names_only_fields};
use proc_macro2::Span;
use quote::{format_ident, quote, quote_spanned};
use syn::{BinOp, Expr};

/// On a call that has been through [`mend`]. Its copies are tails again, and must not be mended a second time.
pub const MENDED: Mark<()> = Mark::new("__cps_mended");

/// The operands of `expr` that drop their own temporaries in every edition.
pub fn terminating(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::If(syn::ExprIf { cond, .. }) | Expr::While(syn::ExprWhile { cond, .. }) => vec![cond],
        Expr::Match(it) => it.arms.iter_mut().flat_map(|arm| &mut arm.guard).map(|(_, guard)| &mut **guard).collect(),
        Expr::Binary(it) if matches!(it.op, BinOp::And(_) | BinOp::Or(_)) => vec![&mut it.left, &mut it.right],
        _ => Vec::new(),
    }
}

/// Rewrites `call` as above, if it shifts and the order could show. `tail_of` is the span of the block that it ends, if
/// it is a tail.
pub fn mend(program: &Program, function: FunctionId, call: &mut Expr, tail_of: Option<Span>) {
    let call = bare_mut(call);
    if let Some(at) = VALUE_ARGUMENT.take(call) {
        return mend_adaptor(call, at, tail_of);
    }
    if program.shifting_site(call).is_none_or(|site| site.kind == SiteKind::Macro) || MENDED.of(call).is_some() {
        return;
    }
    let Some(order) = Order::of(program, function, call) else { return };
    MENDED.put(call, ());
    let mut mended = call.clone();
    let is_changed = match &*call {
        Expr::MethodCall(method)
            if order.youngest > 0 && !order.is_in_sight && receivers::may_be_moved(program, function, method) =>
        {
            order.mend_with_receiver(&mut mended);
            true
        }
        // The method may take `self`, but the receiver may be a `static`, and so cannot be held.
        Expr::MethodCall(method)
            if order.youngest > 0
                && !order.is_in_sight
                && lingering::is_named_constant(place_root(&method.receiver)) =>
        {
            lingering::confirm_receiver(&mut mended, |call| _ = order.mend(call));
            true
        }
        _ => order.mend(&mut mended),
    };
    *call = match tail_of {
        Some(block) if is_changed => by_edition(block, take(call), mended),
        _ => mended,
    };
}

/// The same for a call such as `fold` that has become `match (operands) { … }`, whose operand `at` is a value argument.
fn mend_adaptor(call: &mut Expr, at: usize, tail_of: Option<Span>) {
    let Expr::Match(adaptor) = &*call else { unreachable!("`Operands::around` made it") };
    let Expr::Tuple(operands) = &*adaptor.expr else { unreachable!("`Operands::around` made it") };
    if !may_leave(&operands.elems[at]) || !may_have_temporary(&operands.elems[at]) {
        return;
    }
    let (span, runtime) = (start_of(call), runtime(start_of(call)));
    let (mut pairs, mut taken) = (Vec::new(), Vec::new());
    for (nth, operand) in operands.elems.iter().cloned().enumerate() {
        let name = format_ident!("operand{nth}", span = Span::mixed_site());
        let value = if nth < at { template!(span, [operand] => &mut #runtime::Held::new(_0)) } else { operand };
        taken.push(if nth < at { quote_spanned!(generated(span)=> #name.take()) } else { quote!(#name) });
        pairs.push((syn::parse_quote!(#name), value));
    }
    let (names, values) = tuples(span, pairs);
    let expr = Box::new(template!(span, [values, names] => (match _0 { _1 => (#(#taken,)*) })));
    let mended = Expr::Match(syn::ExprMatch { expr, ..adaptor.clone() });
    *call = match tail_of {
        Some(block) => by_edition(block, take(call), mended),
        None => mended,
    };
}

/// The receiver, if there is one, and the arguments.
fn operands_of(call: &mut Expr) -> Vec<&mut Expr> {
    match call {
        Expr::Call(call) => call.args.iter_mut().collect(),
        Expr::MethodCall(call) => std::iter::once(&mut *call.receiver).chain(&mut call.args).collect(),
        _ => Vec::new(),
    }
}

/// What matters of a call's operands, for the order in which they are dropped.
struct Order<'a> {
    program: &'a Program,
    span: Span,
    has_receiver: bool,
    is_in_sight: bool,
    types: Vec<Ty>,
    /// The last operand that may panic or leave.
    last: usize,
    /// The last operand up to that one that makes a temporary.
    youngest: usize,
    /// The call is of a shifting variant, so its closures are rewritten where they stand.
    rewrites_closures: bool,
}

impl<'a> Order<'a> {
    /// `None` if nothing can go wrong after a temporary has been made.
    fn of(program: &'a Program, function: FunctionId, call: &mut Expr) -> Option<Self> {
        let (span, has_receiver) = (start_of(call), matches!(call, Expr::MethodCall(_)));
        let declared: Vec<Ty> = program.callee(call).map_or(Vec::new(), |callee| {
            callee.signature.inputs.iter().map(|input| program.read_type(input_type(input), callee)).collect()
        });
        let is_in_sight = program.callee(call).is_some();
        let rewrites_closures = !program.closure_arguments(call).is_empty();
        let operands = operands_of(call);
        let last = operands.iter().rposition(|operand| may_leave(operand))?;
        // The temporary in a last `&value` is made when nothing can go wrong any more.
        let ending = if let Expr::Reference(it) = bare(operands[last]) { &it.expr } else { &*operands[last] };
        let youngest = (0..=last).rfind(|&at| may_have_temporary(if at == last { ending } else { operands[at] }))?;
        let types = (operands.iter().enumerate())
            .map(|(at, operand)| match declared.get(at) {
                None if has_receiver && at == 0 => Ty::Mutable(Box::default()),
                Some(ty @ (Ty::Shared(_) | Ty::Mutable(_) | Ty::Named(..) | Ty::Primitive)) => ty.clone(),
                _ => program.type_of(operand, &program.functions[function]),
            })
            .collect();
        Some(Self { program, span, has_receiver, is_in_sight, types, last, youngest, rewrites_closures })
    }

    /// For a method that may or may not take `self`.
    fn mend_with_receiver(&self, call: &mut Expr) {
        let mut operands = operands_of(call);
        let value = receivers::take_value(operands[0]);
        // Away from the call, a closure's parameters would have no types, and a `&mut` could not be reborrowed late.
        let can_defer = (1..operands.len()).all(|at| {
            let is_named_again = operands[at + 1..].iter().any(|later| overlaps(later, operands[at]));
            let is_reborrowed = is_named_again && matches!(self.types[at], Ty::Mutable(_));
            !is_reborrowed && !matches!(passed_mut(operands[at]), Expr::Closure(it) if !it.inputs.is_empty())
        });
        let (receiver, mut moving) = (operands[0].clone(), call.clone());
        self.mend(call);
        *call = if can_defer && !self.rewrites_closures {
            DEFERRED.put(&mut moving, self.youngest - 1);
            receivers::either(moving, take(call))
        } else {
            unmoved_after(take(call), vec![receiver])
        };
        if let Some(value) = value {
            *call = receivers::bind(value, take(call));
        }
    }

    /// Whether the operand is a temporary made from a constant, which has to be made in its turn.
    fn is_borrowed_constant(&self, operand: &Expr, is_receiver: bool) -> bool {
        if is_receiver {
            self.is_in_sight && lingering::is_named_constant(operand)
        } else {
            lingering::leaves_one(operand)
        }
    }

    /// Whether an argument may be a reference that a `Deref` of the user's coerces.
    fn may_be_coerced(&self, at: usize, operand: &Expr) -> bool {
        let may_be_reference = match bare(operand) {
            Expr::Reference(borrow) => !matches!(bare(&borrow.expr), Expr::Closure(_)),
            place => is_place(place) && !is_constant(place_root(place)),
        };
        let is_value = matches!(self.types[at], Ty::Primitive | Ty::Named(..));
        may_be_reference && !is_value && !(self.has_receiver && at == 0)
    }

    fn drops_unseen(&self, at: usize) -> bool {
        // A box may be coerced to `dyn Trait`, which is never plain data.
        let is_doubtful =
            matches!(&self.types[at], Ty::Like(_)) || matches!(&self.types[at], Ty::Named(name, _) if name == "Box");
        !is_doubtful && self.program.seems_to_drop_unseen(&self.types[at])
    }

    fn is_owned(&self, at: usize, operand: &Expr) -> bool {
        !is_inert(operand) && !self.drops_unseen(at)
    }

    /// Returns whether the call now differs in more than checks that it needs in every edition.
    fn mend(&self, call: &mut Expr) -> bool {
        let Self { span, has_receiver, last, youngest, .. } = *self;
        let (runtime, mut operands) = (runtime(span), operands_of(call));
        let captures: Vec<Option<Captures>> = (0..=last).map(|at| Captures::of(self, &operands, at)).collect();
        let needs_mending = (0..youngest).any(|at| match &captures[at] {
            Some(captures) => !captures.taken.is_empty() || captures.is_held_whole,
            None => self.is_owned(at, operands[at]),
        });
        let waiting = &captures[..if needs_mending { last } else { youngest }];
        let waiting = waiting.iter().flatten().filter(|it| !needs_mending || !it.is_made_early());
        let unsure: Vec<Expr> = waiting.flat_map(|captures| captures.unsure.clone()).collect();
        for at in usize::from(has_receiver)..youngest {
            let is_guess = !matches!(self.types[at], Ty::Shared(_) | Ty::Mutable(_));
            if is_guess && !is_inert(operands[at]) && captures[at].is_none() && self.drops_unseen(at) {
                *operands[at] = template!(span, [take(bare_mut(operands[at]))] => #runtime::plain_data(_0));
            }
        }
        let is_changed = needs_mending || !unsure.is_empty();
        if needs_mending {
            self.evaluate_ahead(call, &captures);
        }
        if !unsure.is_empty() {
            *call = unmoved_after(take(call), unsure);
        }
        is_changed
    }

    /// Writes the `match` above.
    fn evaluate_ahead(&self, call: &mut Expr, captures: &[Option<Captures>]) {
        let Self { program, span, has_receiver, last, .. } = *self;
        let (runtime, mut operands) = (runtime(span), operands_of(call));
        let (mut values, mut names, mut consumed) = (Vec::new(), Vec::new(), Vec::new());
        let hold = |value: Expr| template!(span, [as_operand(value)] => &mut #runtime::Held::new(_0));
        // A borrowed receiver stays ahead of the arguments, as finding it may run a `Deref`. Then the first argument
        // evaluates them all.
        let first_argument =
            (1..=last).find(|&at| !matches!(passed_mut(operands[at]), Expr::Closure(_))).filter(|&first| {
                let is_held_later = |(at, it): (usize, &Option<Captures>)| {
                    it.as_ref().is_none_or(|it| at > first && it.is_move || it.taken.is_empty() && !it.is_held_whole)
                };
                has_receiver && !self.is_owned(0, operands[0]) && captures.iter().enumerate().all(is_held_later)
            });
        let may_be_coerced: Vec<bool> = (0..last).map(|at| self.may_be_coerced(at, operands[at])).collect();
        if has_receiver && first_argument.is_none() && !self.is_owned(0, operands[0]) && is_simple_place(operands[0]) {
            let (receiver, later) = operands.split_first_mut().expect("it has a receiver");
            values.push(receivers::found_late(receiver, can_wait(program, receiver, true, later)));
            names.push(format_ident!("_receiver", span = Span::mixed_site()));
        }
        for at in first_argument.unwrap_or(0)..=last {
            let (operand, later) = operands[at..].split_first_mut().expect("`last` is an operand");
            let name = format_ident!("operand{at}", span = Span::mixed_site());
            // A closure stays in the call if it can, as that gives its parameters their types. What it takes is held.
            if let Some(Captures { taken, is_move, .. }) = captures[at].as_ref().filter(|it| !it.is_made_early()) {
                for (nth, &id) in taken.iter().enumerate() {
                    let (name, variable) = (format_ident!("{name}_{nth}"), &program.variables[id].ident);
                    let mutability = program.variables[id].is_mutable.then(<syn::Token![mut]>::default);
                    let binding = quote_spanned!(generated(span)=> let #mutability #variable = #name.take(););
                    if *is_move {
                        **operand = template!(span, [take(operand)] => { #binding _0 });
                    } else {
                        // If it is `Copy`, the closure only borrows it, so it has to last as long as the call.
                        consumed.push(binding);
                    }
                    values.push(hold(syn::parse_quote!(#variable)));
                    names.push(name);
                }
                continue;
            }
            // If a later operand uses an immutable variable, this one has not moved it.
            let is_kept = variable(operand).is_some_and(|id| {
                !program.variables[id].is_mutable && later.iter().any(|later| variables_used(later).contains(&id))
            });
            let is_receiver = has_receiver && at == 0;
            let (value, taken) = if is_kept {
                continue;
            } else if captures[at].is_some() || self.is_owned(at, operand) {
                (hold(take(operand)), template!(span, [] => #name.take()))
            } else if !self.is_borrowed_constant(operand, is_receiver) && can_wait(program, operand, is_receiver, later)
            {
                continue;
            } else {
                let value = match (&self.types[at], take(operand)) {
                    (Ty::Shared(_), value) if is_receiver => template!(span, [value] => &_0),
                    (Ty::Mutable(_), value) if is_receiver => template!(span, [value] => &mut _0),
                    (_, value) => value,
                };
                (value, syn::parse_quote!(#name))
            };
            **operand = taken;
            values.push(value);
            names.push(name);
        }
        for (operand, _) in operands.iter_mut().zip(may_be_coerced).filter(|(_, may_be_coerced)| *may_be_coerced) {
            let value = as_operand(take(operand));
            **operand =
                template!(span, [value] => match _0 { __value => #runtime::late_operand(&__value).pass(__value) });
        }
        let holes = (1..=values.len()).map(|at| format_ident!("_{at}"));
        let filled = |tokens, code| {
            fill(tokens, std::iter::once(code).chain(values).map(|piece| Some(Piece::from(piece))).collect())
        };
        if let Some(at) = first_argument {
            let tokens = quote_spanned!(generated(span)=> match (#(#names = #holes,)*) { _ => _0 });
            *operands[at] = filled(tokens, take(operands[at]));
            *call = template!(span, [take(call)] => ({ #(let #names;)* _0 }));
        } else {
            let tokens =
                quote_spanned!(generated(span)=> (match (#(#holes,)*) { (#(#names,)*) => { #(#consumed)* _0 } }));
            *call = filled(tokens, take(call));
        }
    }
}

fn is_inert(operand: &Expr) -> bool {
    matches!(bare(operand), Expr::Reference(_))
        || is_constant(operand) && !contains(operand, |part| matches!(part, Expr::Path(_)))
}

/// What a closure that is an operand may own.
struct Captures {
    is_move: bool,
    /// The variables that it evidently takes whole.
    taken: Vec<VariableId>,
    /// The other places that it names. It seems only to borrow or copy them.
    unsure: Vec<Expr>,
    /// It has such places, but no parameters that need their types from the call.
    is_held_whole: bool,
    /// A later operand may change what it copies.
    sees_change: bool,
}

impl Captures {
    fn is_made_early(&self) -> bool {
        self.is_held_whole || self.sees_change
    }

    fn of(order: &Order<'_>, operands: &[&mut Expr], at: usize) -> Option<Self> {
        let (program, later) = (order.program, &operands[at + 1..=order.last]);
        let closure = match bare(operands[at]) {
            Expr::Reference(it) if matches!(bare(&it.expr), Expr::Closure(it) if it.capture.is_none()) => {
                bare(&it.expr)
            }
            other => other,
        };
        let Expr::Closure(syn::ExprClosure { capture, inputs, .. }) = closure else { return None };
        let (is_move, free) = (capture.is_some(), variables_free(closure));
        // What another operand names, the closure cannot have moved.
        let is_named_elsewhere =
            |place: &Expr| operands.iter().enumerate().any(|(other, code)| other != at && overlaps(code, place));
        let mut places = places_in(closure);
        places.retain(|place| {
            let root = variable(place_root(place)).filter(|root| free.contains(root));
            root.is_some_and(|root| !program.variables[root].ty.has_no_drop()) && !is_named_elsewhere(place)
        });
        let is_taken = |&id: &VariableId| {
            let uses = places.iter().filter(|place| variable(place_root(place)) == Some(id)).count();
            // One that is `Copy` would be copied, and then a change must not go to the copy.
            let is_consumed = uses > 0 && is_passed_on(closure, id) && (uses == 1 || !program.variables[id].is_mutable);
            program.variables[id].ident != "self" && if is_move { !names_only_fields(closure, id) } else { is_consumed }
        };
        let taken: Vec<VariableId> = free.iter().copied().filter(is_taken).collect();
        places.retain(|place| variable(place_root(place)).is_some_and(|root| !taken.contains(&root)));
        let sees_change = free.iter().any(|id| {
            let may_change =
                |code: &Expr| if is_move { variables_used(code).contains(id) } else { replaces(code, *id) };
            program.variables[*id].is_mutable && !taken.contains(id) && later.iter().any(|code| may_change(code))
        });
        let is_held_whole = !places.is_empty()
            && inputs.is_empty()
            && matches!(bare(operands[at]), Expr::Closure(_))
            && !order.rewrites_closures;
        Some(Self { is_move, taken, unsure: places.into_iter().cloned().collect(), is_held_whole, sees_change })
    }
}

/// Whether `code` has the variable itself as an argument of a call.
fn is_passed_on(code: &Expr, id: VariableId) -> bool {
    contains(code, |part| match part {
        Expr::Call(syn::ExprCall { args, .. }) | Expr::MethodCall(syn::ExprMethodCall { args, .. }) => {
            macros::kind(part).is_none() && args.iter().any(|argument| variable(argument) == Some(id))
        }
        _ => false,
    })
}

/// Unlike `has_temporary`, this does not go by the names of methods.
fn may_have_temporary(operand: &Expr) -> bool {
    has_temporary(operand)
        || lingering::leaves_one(operand)
        || contains(operand, |part| {
            LASTING.of(part).is_some()
                || matches!(part, Expr::MethodCall(call) if matches!(bare(&call.receiver), Expr::MethodCall(_)))
        })
}

/// Whether evaluating an operand may panic, return or shift.
fn may_leave(operand: &Expr) -> bool {
    !matches!(bare(operand), Expr::Closure(_))
        && contains(operand, |part| {
            !matches!(part, Expr::Lit(_) | Expr::Path(_) | Expr::Field(_) | Expr::Reference(_) | Expr::Paren(_))
        })
}

/// Whether an operand gives the same if it is evaluated after the `later` ones.
fn can_wait(program: &Program, operand: &Expr, is_receiver: bool, later: &[&mut Expr]) -> bool {
    if is_constant(operand) || receivers::is_bound(operand) {
        return true;
    }
    let root = variable(place_root(operand)).filter(|_| !contains(operand, |part| matches!(part, Expr::Index(_))));
    let Some(root) = root else { return false };
    let is_fixed = variable(operand).is_some() && !program.variables[root].is_mutable;
    // A receiver is borrowed, so later operands can change it only if it is a reference that they replace.
    is_fixed
        || !later
            .iter()
            .any(|later| if is_receiver { replaces(later, root) } else { variables_used(later).contains(&root) })
}

/// Whether `code` assigns to the variable or a part of it, or borrows that by `&mut`.
fn replaces(code: &Expr, id: VariableId) -> bool {
    contains(code, |part| match part {
        Expr::Assign(syn::ExprAssign { left: place, .. })
        | Expr::Reference(syn::ExprReference { expr: place, mutability: Some(_), .. }) => {
            variable(place_root(place)) == Some(id)
        }
        Expr::Binary(binary) => is_compound_assignment(binary.op) && variable(place_root(&binary.left)) == Some(id),
        _ => false,
    })
}
