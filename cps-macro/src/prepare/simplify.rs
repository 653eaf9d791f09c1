//! Rewrites a few idioms that keep a `&mut` alive across a multi-shot shift, in a form that no resumption could find
//! again in its own copy of the data. `map.entry(key).or_insert_with(|| choose())` is one: the entry waits while the
//! closure runs.

use crate::checks::is_simple_place;
use crate::collect::{Function, OwnerKind};
use crate::emit::{generated_call, runtime};
use crate::program::Program;
use crate::syntax::hygiene::is_generated;
use crate::syntax::marks::variable;
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, bare_type, block_tail, contains, is_deferred, search, start_of, tails, take};
use crate::ty::Ty;
use syn::{Expr, Pat, ReturnType, Stmt, Type};

/// `map.entry(key).or_insert_with(|| value)` makes its value first, if the key is absent, and takes the entry
/// afterwards.
///
/// By now it is `match (occupied(map.entry(key)), …) { (entry, …) => { …; match entry { …, Err(e) => e.or_insert(value)
/// } } }`.
pub fn entry(expr: &mut Expr) -> Option<()> {
    let Expr::Match(whole) = expr else { return None };
    let (Expr::Tuple(operands), [syn::Arm { pat: Pat::Tuple(names), body, .. }]) =
        (&mut *whole.expr, &mut whole.arms[..])
    else {
        return None;
    };
    let Expr::MethodCall(entry) = bare(generated_call(operands.elems.first()?, "occupied")?).clone() else {
        return None;
    };
    let key = entry.args.first().filter(|_| entry.method == "entry" && is_simple_place(&entry.receiver))?.clone();
    let Expr::Block(block) = &mut **body else { return None };
    let Some(Stmt::Expr(Expr::Match(cases), None)) = block.block.stmts.last_mut() else { return None };
    let Expr::MethodCall(insert) = bare_mut(&mut cases.arms.last_mut()?.body) else { return None };
    let (span, runtime, map, value) =
        (entry.method.span(), runtime(entry.method.span()), *entry.receiver, take(&mut insert.args[0]));
    (operands.elems[0], names.elems[0]) = (template!(span, [] => ()), syn::parse_quote!(()));
    **body = template!(span, [map.clone(), value] => {
        if #runtime::accessible_ref(&_0).contains_key(&__key) { #runtime::None } else { #runtime::Some(_1) }
    });
    *expr = template!(span, [key, take(expr), map.clone(), map] => {
        let __key = _0;
        let __key = #runtime::key_for(&_3, __key);
        let __made = _1;
        _2.entry(__key).or_insert_with(move || #runtime::found(__made))
    });
    Some(())
}

/// The same for `option.get_or_insert_with(|| value)`, which by now is
/// `match (…, &mut option, …) { (…, option, …) => if option.is_some() { … } else { option.insert(value) } }`.
pub fn option(expr: &mut Expr) -> Option<()> {
    let Expr::Match(whole) = expr else { return None };
    let (Expr::Tuple(operands), [syn::Arm { pat: Pat::Tuple(names), body, .. }]) =
        (&mut *whole.expr, &mut whole.arms[..])
    else {
        return None;
    };
    let Expr::If(syn::ExprIf { else_branch: Some((_, otherwise)), if_token, .. }) = &mut **body else { return None };
    let Expr::Block(otherwise) = Some(&mut **otherwise).filter(|_| is_generated(if_token.span))? else { return None };
    let [Stmt::Expr(Expr::MethodCall(insert), None)] = &mut otherwise.block.stmts[..] else { return None };
    let is_receiver = |name: &Pat| matches!((name, &*insert.receiver), (Pat::Ident(name), Expr::Path(it)) if it.path.is_ident(&name.ident));
    let at = names.elems.iter().position(is_receiver).filter(|_| insert.method == "insert")?;
    let Expr::Reference(borrow) = &operands.elems[at] else { return None };
    let place = Some((*borrow.expr).clone()).filter(is_simple_place)?;
    let (span, runtime, value) = (start_of(&place), runtime(start_of(&place)), take(&mut insert.args[0]));
    (operands.elems[at], names.elems[at]) = (template!(span, [] => ()), syn::parse_quote!(()));
    **body = template!(span, [place.clone(), value] => if _0.is_some() { #runtime::None } else { #runtime::Some(_1) });
    *expr = template!(span, [take(expr), place] => {
        let __made = _0;
        _1.get_or_insert_with(move || #runtime::found(__made))
    });
    Some(())
}

/// A loop over a `drain` takes all its items first.
pub fn drain(program: &Program, expr: &mut Expr) -> Option<()> {
    let is_repeated = matches!(expr, Expr::ForLoop(_) | Expr::Match(_)) && program.shifts(expr);
    let mut items = match expr {
        Expr::ForLoop(repeat) => &mut *repeat.expr,
        // A chain has become `match (iterator(items), …) { … }`.
        Expr::Match(chain) => {
            let Expr::Tuple(operands) = &mut *chain.expr else { return None };
            let Expr::Call(source) = operands.elems.iter_mut().find(|it| generated_call(it, "iterator").is_some())?
            else {
                return None;
            };
            &mut source.args[0]
        }
        _ => return None,
    };
    while matches!(items, Expr::MethodCall(call) if call.method != "drain") {
        let Expr::MethodCall(adaptor) = items else { unreachable!("just matched") };
        items = &mut adaptor.receiver;
    }
    let (span, runtime) = (start_of(items), runtime(start_of(items)));
    (is_repeated && matches!(items, Expr::MethodCall(_)))
        .then(|| *items = template!(span, [take(items)] => #runtime::drained(_0)))
}

/// `place.first().second()`, where `first` returns `self`, becomes `{ place.first(); place.second() }`.
pub fn chained_calls(program: &Program, function: &Function, expr: &mut Expr) -> Option<()> {
    let shifts_again = program.shifting_site(expr).is_some();
    // No pointer has a method that could stand in for this one.
    let is_own = shifts_again && program.callee(expr).is_some_and(|it| it.owner.trait_name.is_none());
    let Expr::MethodCall(second) = expr else { return None };
    let mut place = &*second.receiver;
    while let (Expr::MethodCall(first), true) = (
        bare(place),
        program.shifting_site(bare(place)).is_some()
            && program.callee(bare(place)).is_some_and(|it| returns_self(program, it)),
    ) {
        place = &first.receiver;
    }
    let place = Some(place.clone()).filter(|it| is_simple_place(it) && !is_simple_place(&second.receiver))?;
    // Behind a `Box` or a `Deref`, the second method would be looked up on the wrapper.
    let (own, returned) = (program.type_of(&place, function), program.type_of(&second.receiver, function));
    let target = |ty: Ty| if let Ty::Mutable(target) = ty { *target } else { ty };
    let is_doubtful = match (target(own), target(returned)) {
        (Ty::Named(own, _), Ty::Named(returned, _)) if own != returned => return None,
        (Ty::Named(..), Ty::Named(..)) => false,
        _ => true,
    };
    // The second method is looked up on a `&mut Self`, as it was.
    let is_reference = |id| matches!(program.variables[id].ty, Ty::Mutable(_)) || !program.variables[id].is_mutable;
    let (span, runtime) = (start_of(&place), runtime(start_of(&place)));
    let place = if variable(&place).is_some_and(is_reference) { template!(span, [place] => *_0) } else { place };
    let ty = template!(span, [place.clone()] => #runtime::type_of(&_0));
    // A receiver that has to wait for a fork must stay a place, so that it can be found again.
    let is_peeled = is_doubtful && !shifts_again && !second.args.iter().any(|argument| program.shifts(argument));
    let receiver = match is_peeled {
        true => template!(span, [ty.clone(), place] => ({ use #runtime::BehindPointer as _; (&&_0).target(&mut _1) })),
        false => template!(span, [place] => (&mut _0)),
    };
    let first = std::mem::replace(&mut *second.receiver, receiver);
    *expr = template!(span, [first, take(expr)] => ({ let _ = _0; _1 }));
    if is_doubtful {
        let ty = if is_own || is_peeled { template!(span, [ty] => (&&_0).behind_pointer()) } else { ty };
        *expr = template!(span, [ty, take(expr)] => ({
            let _ = {
                use #runtime::{BehindPointer as _, IsWrapper as _};
                #runtime::returns_itself((&&_0).ask_wrapper())
            };
            _1
        }));
    }
    Some(())
}

/// Whether a method that no other can stand in for gives back its `&mut self`, on every path.
fn returns_self(program: &Program, method: &Function) -> bool {
    let is_self = |value: &Expr| matches!(bare(value), Expr::Path(it) if it.path.is_ident("self"));
    let (ReturnType::Type(_, output), Some(body @ Expr::Block(block))) =
        (&method.signature.output, &program.bodies[method.id])
    else {
        return false;
    };
    let mut has_other_exit =
        contains(body, |part| crate::syntax::macros::kind(part) == Some(crate::syntax::macros::Kind::Unknown));
    search(body, |part| {
        has_other_exit |= matches!(part, Expr::Return(it) if !it.expr.as_deref().is_some_and(is_self));
        !is_deferred(part)
    });
    let is_unique = matches!(bare_type(output), Type::Reference(it) if it.mutability.is_some() && *it.elem == syn::parse_quote!(Self));
    let is_fixed = method.owner.kind == OwnerKind::Impl && method.owner.trait_name.is_none();
    let is_constant = method.signature.receiver().is_some_and(|it| it.reference.is_some());
    is_unique
        && is_fixed
        && is_constant
        && !has_other_exit
        && block_tail(&block.block.stmts).is_some_and(|tail| tails(tail).into_iter().all(is_self))
}
