//! Keeps the order in which a call's arguments and temporaries are dropped, if a later argument panics or leaves.
//!
//! Arguments are dropped before temporaries, unless the call is a whole condition, guard or (in edition 2024) tail.
//! Then they share a scope, and go newest first. A call that is awaited is no longer the whole of anything, so there
//! `f(a, &b(), c())` becomes `match (hold(a), &b(), c()) { (a, b, c) => f(a.take(), b, c) }`, where `hold` puts `a` in
//! a temporary.

use crate::checks::as_operand;
use crate::desugar::inline::LASTING;
use crate::emit::runtime;
use crate::ids::{FunctionId, VariableId};
use crate::program::Program;
use crate::resolve::SiteKind;
use crate::syntax::marks::{Mark, variable, variables_free, variables_used};
use crate::syntax::template::{Piece, fill, template};
use crate::syntax::{
    bare, bare_mut, contains, generated, input_type, is_compound_assignment, place_root, start_of, take,
};
use crate::ty::Ty;
use crate::uses::{has_temporary, is_constant, names_only_fields};
use proc_macro2::{Delimiter, Group, Span};
use quote::{format_ident, quote_spanned};
use syn::{BinOp, Expr};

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
    if program.shifting_site(call).is_none_or(|site| site.kind == SiteKind::Macro) {
        return;
    }
    let (span, callee) = (start_of(call), program.callee(call));
    let declared: Vec<Ty> = callee.map_or(Vec::new(), |callee| {
        callee.signature.inputs.iter().map(|input| program.read_type(input_type(input), callee)).collect()
    });
    let (has_receiver, mut operands): (_, Vec<&mut Expr>) = match call {
        Expr::Call(call) => (false, call.args.iter_mut().collect()),
        Expr::MethodCall(call) => (true, std::iter::once(&mut *call.receiver).chain(&mut call.args).collect()),
        _ => return,
    };
    let types: Vec<Ty> = (operands.iter().enumerate())
        .map(|(at, operand)| match declared.get(at) {
            None if has_receiver && at == 0 => Ty::Mutable(Box::default()),
            Some(ty @ (Ty::Shared(_) | Ty::Mutable(_) | Ty::Named(..) | Ty::Primitive)) => ty.clone(),
            _ => program.type_of(operand, &program.functions[function]),
        })
        .collect();
    let is_inert = |operand: &Expr| {
        matches!(bare(operand), Expr::Reference(_))
            || is_constant(operand) && !contains(operand, |part| matches!(part, Expr::Path(_)))
    };
    let drops_unseen = |at: usize| !matches!(types[at], Ty::Like(_)) && program.seems_to_drop_unseen(&types[at]);
    let is_owned = |at: usize, operand: &Expr| match bare(operand) {
        Expr::Closure(_) => !moved_into(program, operand).is_empty(),
        _ => !is_inert(operand) && !drops_unseen(at),
    };
    let is_closure: Vec<bool> = operands.iter().map(|operand| matches!(bare(operand), Expr::Closure(_))).collect();
    let Some(last) = operands.iter().rposition(|operand| may_leave(operand)) else { return };
    // The temporary in a last `&value` is made when nothing can go wrong any more.
    let ending = if let Expr::Reference(reference) = bare(operands[last]) { &reference.expr } else { &*operands[last] };
    let makes_temporary = |at: usize| may_have_temporary(if at == last { ending } else { operands[at] });
    let Some(youngest) = (0..=last).rfind(|&at| makes_temporary(at)) else { return };
    let (runtime, mut values, mut names) = (runtime(span), Vec::new(), Vec::new());
    let needs_mending = (0..youngest).any(|at| is_owned(at, operands[at]));
    for at in usize::from(has_receiver)..youngest {
        let is_guess = !matches!(types[at], Ty::Shared(_) | Ty::Mutable(_));
        if is_guess && !is_inert(operands[at]) && drops_unseen(at) {
            *operands[at] = template!(span, [take(bare_mut(operands[at]))] => #runtime::plain_data(_0));
        }
    }
    if !needs_mending {
        return;
    }

    let hold = |value: Expr| {
        let is_old = tail_of.map_or_else(|| template!(span, [] => false), outlives_its_block);
        template!(span, [as_operand(value), is_old] => #runtime::Held(&mut #runtime::Slot::new(_0), _1))
    };
    for at in 0..=last {
        let (operand, later) = operands[at..].split_first_mut().expect("`last` is an operand");
        let (name, is_receiver) = (format_ident!("operand{at}", span = Span::mixed_site()), has_receiver && at == 0);
        // A closure has to stay in the call, which gives its parameters their types. What it takes is held instead.
        for (nth, id) in moved_into(program, operand).into_iter().enumerate() {
            let (name, variable) = (format_ident!("{name}_{nth}"), &program.variables[id].ident);
            let mutability = program.variables[id].is_mutable.then(<syn::Token![mut]>::default);
            **operand = template!(span, [take(operand)] => { let #mutability #variable = #name.take(); _0 });
            values.push(hold(syn::parse_quote!(#variable)));
            names.push(name);
        }
        // If a later operand uses an immutable variable, this one has not moved it.
        let is_kept = variable(operand).is_some_and(|id| {
            !program.variables[id].is_mutable && later.iter().any(|later| variables_used(later).contains(&id))
        });
        let (value, taken) = if is_closure[at] || is_kept {
            continue;
        } else if is_owned(at, operand) {
            (hold(take(operand)), template!(span, [] => #name.take()))
        } else if can_wait(program, operand, is_receiver, later) {
            continue;
        } else {
            let value = match (&types[at], take(operand)) {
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
    let holes = (1..=values.len()).map(|at| format_ident!("_{at}"));
    let tokens = quote_spanned!(generated(span)=> (match (#(#holes,)*) { (#(#names,)*) => _0 }));
    *call = fill(tokens, std::iter::once(take(call)).chain(values).map(|piece| Some(Piece::from(piece))).collect());
}

/// The variables that a plain `move` closure takes whole.
fn moved_into(program: &Program, operand: &Expr) -> Vec<VariableId> {
    let closure = bare(operand);
    if !matches!(closure, Expr::Closure(it) if it.capture.is_some()) || Mark::Site.of(closure).is_some() {
        return Vec::new();
    }
    let mut taken = variables_free(closure);
    taken.retain(|&id| program.variables[id].ident != "self" && !names_only_fields(closure, id));
    taken
}

/// Unlike `has_temporary`, this does not go by the names of methods.
fn may_have_temporary(operand: &Expr) -> bool {
    has_temporary(operand)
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
    if is_constant(operand) {
        return true;
    }
    let root = variable(place_root(operand)).filter(|_| !contains(operand, |part| matches!(part, Expr::Index(_))));
    let Some(root) = root else { return false };
    let is_fixed = variable(operand).is_some() && !program.variables[root].is_mutable;
    // A receiver is borrowed, so later operands can change it only if it is a reference that they replace.
    let may_change = |part: &Expr| match part {
        Expr::Assign(syn::ExprAssign { left: place, .. })
        | Expr::Reference(syn::ExprReference { expr: place, mutability: Some(_), .. }) => {
            variable(place_root(place)) == Some(root)
        }
        Expr::Binary(binary) => is_compound_assignment(binary.op) && variable(place_root(&binary.left)) == Some(root),
        _ => false,
    };
    is_fixed
        || !later
            .iter()
            .any(|later| if is_receiver { contains(later, may_change) } else { variables_used(later).contains(&root) })
}

/// An expression that tells whether a tail's temporaries outlive this block, as they do before edition 2024. A macro is
/// not told the edition, but braces with the user's span follow it.
fn outlives_its_block(block: Span) -> Expr {
    let runtime = runtime(block);
    let mut tail = Group::new(Delimiter::Brace, quote_spanned!(generated(block)=> #runtime::Raises(&dropped).get()));
    tail.set_span(block);
    template!(block, [] => (match #runtime::Cell::new(false) { dropped => ((#tail), !dropped.get()).1 }))
}
