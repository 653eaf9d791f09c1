//! Recognises closures where they are passed: among a function's parameters, and among a call's arguments.

use super::{bare, bare_mut, last_name, type_arguments};
use syn::{Expr, FnArg, Ident, Signature, Type, TypeParamBound, WherePredicate};

/// For each parameter of a function: the types that it takes, if it is a closure or a function pointer.
pub fn closure_inputs(signature: &Signature) -> Vec<Option<Vec<Type>>> {
    let mut generics = signature.generics.clone();
    let bounds = bounds_of(&mut generics);
    let arity = |input: &FnArg| {
        let FnArg::Typed(input) = input else { return None };
        match pointee(&mut input.ty.clone()) {
            Type::BareFn(pointer) => Some(pointer.inputs.iter().map(|input| input.ty.clone()).collect()),
            Type::ImplTrait(syn::TypeImplTrait { bounds, .. })
            | Type::TraitObject(syn::TypeTraitObject { bounds, .. }) => bounds.iter().find_map(fn_inputs),
            Type::Path(path) => {
                bounds.iter().filter(|(name, _)| path.path.is_ident(name)).find_map(|(_, bound)| fn_inputs(bound))
            }
            _ => None,
        }
    };
    signature.inputs.iter().map(arity).collect()
}

/// The closure in `&closure`, `&mut closure`, `&mut *closure` or `Box::new(closure)`, or else the expression itself.
pub fn passed_mut(argument: &mut Expr) -> &mut Expr {
    let is_boxed = matches!(bare(argument), Expr::Call(call) if call.args.len() == 1 && {
        matches!(&*call.func, Expr::Path(path) if path.path.segments.iter().map(|it| &it.ident).eq(["Box", "new"]))
    });
    let is_reborrowed =
        matches!(bare(argument), Expr::Unary(it) if matches!((it.op, &*it.expr), (syn::UnOp::Deref(_), Expr::Path(_))));
    match (is_boxed || is_reborrowed, bare_mut(argument)) {
        (_, Expr::Reference(reference)) => passed_mut(&mut reference.expr),
        (true, Expr::Unary(target)) => &mut target.expr,
        (true, Expr::Call(boxed)) => passed_mut(&mut boxed.args[0]),
        (_, other) => other,
    }
}

/// The `A, B` of `Fn(A, B)`, `FnMut(A, B)` or `FnOnce(A, B)`.
fn fn_inputs(bound: &TypeParamBound) -> Option<Vec<Type>> {
    let TypeParamBound::Trait(bound) = bound else { return None };
    match &bound.path.segments.last()?.arguments {
        syn::PathArguments::Parenthesized(arguments) if last_name(&bound.path).starts_with("Fn") => {
            Some(arguments.inputs.iter().cloned().collect())
        }
        _ => None,
    }
}

pub fn is_fn_bound(bound: &TypeParamBound) -> bool {
    fn_inputs(bound).is_some()
}

/// The type behind `&`, `&mut` and `Box`.
pub fn pointee(ty: &mut Type) -> &mut Type {
    let is_box =
        matches!(ty, Type::Path(path) if last_name(&path.path) == "Box" && type_arguments(&path.path).count() == 1);
    match (is_box, ty) {
        (
            _,
            Type::Reference(syn::TypeReference { elem, .. })
            | Type::Paren(syn::TypeParen { elem, .. })
            | Type::Group(syn::TypeGroup { elem, .. }),
        ) => pointee(elem),
        (true, Type::Path(path)) => match &mut path.path.segments.last_mut().expect("a path has a segment").arguments {
            syn::PathArguments::AngleBracketed(list) => match list.args.last_mut() {
                Some(syn::GenericArgument::Type(inner)) => pointee(inner),
                _ => unreachable!("it has a type argument"),
            },
            _ => unreachable!("it has a type argument"),
        },
        (_, other) => other,
    }
}

/// The bounds of each type parameter, from both places where they can be written.
pub fn bounds_of(generics: &mut syn::Generics) -> Vec<(Ident, &mut TypeParamBound)> {
    let mut bounds = Vec::new();
    for parameter in &mut generics.params {
        if let syn::GenericParam::Type(parameter) = parameter {
            bounds.extend(parameter.bounds.iter_mut().map(|bound| (parameter.ident.clone(), bound)));
        }
    }
    for predicate in generics.where_clause.iter_mut().flat_map(|clause| &mut clause.predicates) {
        if let WherePredicate::Type(predicate) = predicate
            && let Type::Path(path) = &predicate.bounded_ty
            && let Some(name) = path.path.get_ident()
        {
            bounds.extend(predicate.bounds.iter_mut().map(|bound| (name.clone(), bound)));
        }
    }
    bounds
}

/// The type of a closure's one input, if it is written.
pub fn annotation(closure: &syn::ExprClosure) -> Option<Type> {
    if let Some(syn::Pat::Type(typed)) = closure.inputs.first() { Some((*typed.ty).clone()) } else { None }
}
