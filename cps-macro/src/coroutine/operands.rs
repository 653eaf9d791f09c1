//! Keeps the order in which a call's arguments and temporaries are dropped, if a later argument panics or leaves.
//!
//! Arguments are dropped before temporaries, unless the call is a whole condition, guard or (in edition 2024) tail. Then
//! they share a scope, and go newest first. A call that is awaited is no longer the whole of anything, so there
//! `f(a, &b(), c())` becomes `match (hold(a), &b(), c()) { (a, b, c) => f(a.take(), b, c) }`, where `hold` puts `a` in a
//! temporary.

use crate::closures::uses::{has_temporary, is_constant};
use crate::emit::runtime;
use crate::program::{Program, RegionId, SiteKind};
use crate::resolve::evidence::Ty;
use crate::syntax::marks::{variable, variables_used};
use crate::syntax::template::{Piece, fill, template};
use crate::syntax::{bare, bare_mut, contains, generated, input_type, is_place, place_root, start_of, take};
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

/// `tail_of` is the span of the block that `call` ends, if it is a tail.
pub fn mend(program: &Program, function: RegionId, call: &mut Expr, tail_of: Option<Span>) {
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
    let is_owned = |at: usize, operand: &Expr| match &types[at] {
        _ if matches!(bare(operand), Expr::Closure(_)) || is_constant(operand) => false,
        Ty::Unknown | Ty::Like(_) => !is_place(operand),
        ty => ty.may_show_its_drop(),
    };
    let Some(last) = operands.iter().rposition(|operand| may_leave(operand)) else { return };
    let Some(first) = (0..last).find(|&at| is_owned(at, operands[at])) else { return };
    // The temporary in a last `&value` is made when nothing can go wrong any more.
    let ending = if let Expr::Reference(reference) = bare(operands[last]) { &reference.expr } else { &*operands[last] };
    if !has_temporary(ending) && !operands[first + 1..last].iter().any(|operand| has_temporary(operand)) {
        return;
    }

    let (runtime, mut values, mut names) = (runtime(span), Vec::new(), Vec::new());
    for at in 0..=last {
        let (operand, later) = operands[at..].split_first_mut().expect("`last` is an operand");
        let (name, is_receiver) = (format_ident!("operand{at}", span = Span::mixed_site()), has_receiver && at == 0);
        let (value, taken) = if is_owned(at, operand) {
            let is_old = tail_of.map_or_else(|| template!(span, [] => false), outlives_its_block);
            let held = template!(span, [take(operand), is_old] => #runtime::Held(&mut #runtime::Slot::new(_0), _1));
            (held, template!(span, [] => #name.take()))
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

fn may_leave(operand: &Expr) -> bool {
    !matches!(bare(operand), Expr::Closure(_))
        && contains(operand, |part| {
            !matches!(part, Expr::Lit(_) | Expr::Path(_) | Expr::Field(_) | Expr::Reference(_) | Expr::Paren(_))
        })
}

/// Whether an operand gives the same if it is evaluated after the `later` ones.
fn can_wait(program: &Program, operand: &Expr, is_receiver: bool, later: &[&mut Expr]) -> bool {
    if matches!(bare(operand), Expr::Closure(_)) || is_constant(operand) {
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
        _ => false,
    };
    is_fixed
        || !later
            .iter()
            .any(|later| if is_receiver { contains(later, may_change) } else { variables_used(later).contains(&root) })
}

/// An expression that tells whether a tail's temporaries outlive this block, as they do before edition 2024.
fn outlives_its_block(block: Span) -> Expr {
    let runtime = runtime(block);
    let mut tail = Group::new(Delimiter::Brace, quote_spanned!(generated(block)=> #runtime::Raises(&dropped).get()));
    tail.set_span(block);
    template!(block, [] => (match #runtime::Cell::new(false) { dropped => ((#tail), !dropped.get()).1 }))
}
