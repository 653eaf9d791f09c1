//! Finds the type parameters that have to be `Clone`, because branches need clones of a local that evidently holds one.

use super::accesses::{Access, Hint};
use super::ir::{Block, Body, Leaf, Value};
use super::plan::Plan;
use crate::ids::{RegionId, VariableId};
use crate::program::{Cloned, Program};
use crate::resolve::Variable;
use crate::std_names;
use crate::syntax::closures::closure_inputs;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{variable, variables_bound};
use crate::syntax::{bare, bare_type, generated, input_type, last_name, mentions, search, tails, type_arguments};
use crate::ty::Ty;
use quote::quote_spanned;
use std::collections::BTreeSet;
use syn::visit::{self, Visit};
use syn::{Expr, FnArg, Ident, Path, ReturnType, Signature, Stmt, Type, WherePredicate, parse_quote_spanned};

pub fn cloned_parameters(program: &Program, region: RegionId, body: &Body, plan: &Plan) -> Vec<Cloned> {
    let function = &program.functions[program.regions[region].function];
    let annotated = plan.declared.keys().filter_map(|&id| Some((id, program.variables[id].annotation.clone()?)));
    let mut typed: Vec<(VariableId, Type)> = annotated.collect();
    let output = match &function.signature.output {
        ReturnType::Type(_, output) if program.is_function(region) => Some(&**output),
        _ => None,
    };
    output.inspect(|output| add_results(&body.block, output, &mut typed));
    body.block.walk(&mut |leaf| {
        if let Leaf::Stmt(Stmt::Local(syn::Local { pat, init: Some(init), .. })) = leaf {
            typed.extend(variables_bound(pat).pop().zip(made_type(&init.expr)));
        }
        for expr in leaf.expressions() {
            search(expr, |part| {
                if let (Expr::Return(syn::ExprReturn { expr: Some(value), .. }), Some(output)) = (part, output) {
                    add_value(value, output, &mut typed);
                }
                !crate::syntax::is_deferred(part)
            });
        }
    });
    let mut held = Vec::new();
    for (_, ty) in typed.iter().filter(|(id, _)| plan.home(*id).is_some() && plan.is_cloned(*id)) {
        add_held(ty, function.owner.self_type.as_ref(), &mut held);
    }
    let mut names: BTreeSet<Ident> = held.iter().filter_map(|path| path.get_ident().cloned()).collect();
    let is_associated =
        |path: &Path| path.segments.len() == 2 && function.type_parameters().any(|it| *it == path.segments[0].ident);
    let associated = held.into_iter().filter(is_associated).map(Cloned::Associated);
    let mut iterated = Vec::new();
    let is_untyped = |id: &VariableId| {
        let Variable { ty, annotation, .. } = &program.variables[*id];
        !ty.is_copy() && !ty.is_plain_data() && annotation.as_ref().is_none_or(|it| mentions(it, "_"))
    };
    for &id in plan.declared.keys().filter(|id| plan.is_cloned(**id) && is_untyped(id)) {
        for (source, is_direct) in made_from(plan, id) {
            let Some(at) = program.parameter_position(function.id, source) else { continue };
            let written = input_type(&function.signature.inputs[at]);
            let is_iterable = |traits: &[String]| traits.iter().any(|it| it.ends_with("Iterator"));
            match &program.variables[source].ty {
                Ty::Bounded(traits)
                    if is_iterable(traits) && is_direct && !program.variables[id].ty.is_collection() =>
                {
                    iterated.push(Cloned::Items(at));
                }
                Ty::Bounded(traits) if is_iterable(traits) && !mentions(written, "impl") => {
                    iterated.push(Cloned::Item(at))
                }
                _ if closure_inputs(&function.signature)[at].is_some() => {}
                _ => add_owned(written, function.owner.self_type.as_ref(), &mut names),
            }
        }
    }
    names.retain(|name| function.type_parameters().any(|it| it == name));
    let is_cloned =
        |bound: &Vec<VariableId>| matches!(bound[..], [id] if plan.home(id).is_some() && plan.is_cloned(id));
    let parameters = program.parameters[function.id]
        .iter()
        .enumerate()
        .filter(|(_, bound)| is_cloned(bound))
        .map(|(at, _)| Cloned::Parameter(at));
    names.into_iter().map(Cloned::Type).chain(associated).chain(parameters).chain(iterated).collect()
}

/// The variables whose values, or parts of them, may have been moved into this one; and whether in one step.
fn made_from(plan: &Plan, id: VariableId) -> Vec<(VariableId, bool)> {
    let (mut found, mut next) = (vec![(id, true)], 0);
    while let Some(&(holder, _)) = found.get(next) {
        for used in plan.declared.get(&holder).into_iter().flat_map(|it| &it.sources).map(|&at| &plan.uses[at]) {
            let is_taken = matches!(
                used.access,
                Access::Value | Access::Match | Access::Unknown(Hint::Consumes | Hint::Mutates | Hint::None)
            );
            if is_taken && !used.context.is_dead_end && found.iter().all(|(known, _)| *known != used.variable) {
                found.push((used.variable, holder == id));
            }
        }
        next += 1;
    }
    found.split_off(1)
}

/// Adds the names of the types that a value may own, or have behind a `&mut`.
fn add_owned(ty: &Type, self_type: Option<&Type>, names: &mut BTreeSet<Ident>) {
    struct Owned<'a>(Option<&'a Type>, &'a mut BTreeSet<Ident>);

    impl Visit<'_> for Owned<'_> {
        fn visit_type(&mut self, ty: &Type) {
            match ty {
                Type::Reference(it) if it.mutability.is_none() => {}
                // Its type may be unsized, and only its owner is ever cloned.
                Type::Reference(it) if matches!(&*it.elem, Type::Path(it) if it.path.get_ident().is_some_and(|it| it != "Self")) =>
                    {}
                Type::BareFn(_) | Type::TraitObject(_) => {}
                Type::Path(it) if it.path.is_ident("Self") => {
                    self.0.into_iter().for_each(|ty| add_owned(ty, None, self.1))
                }
                Type::Path(it) if std_names::is_shared_handle(&last_name(&it.path)) => {}
                Type::Path(it) if it.path.get_ident().is_some() => self.1.extend(it.path.get_ident().cloned()),
                _ => visit::visit_type(self, ty),
            }
        }
    }

    Owned(self_type, names).visit_type(ty);
}

/// Adds bounds to a function's signature, as it has been rewritten.
pub fn add_bounds(signature: &mut Signature, cloned: &[Cloned]) {
    let span = generated(signature.ident.span());
    for (_, cloned) in cloned.iter().enumerate().filter(|(at, it)| !cloned[..*at].contains(it)) {
        let (at, bound) = match cloned {
            Cloned::Type(name) => {
                signature.generics.make_where_clause().predicates.push(clone_bound(name));
                continue;
            }
            Cloned::Associated(path) => {
                signature
                    .generics
                    .make_where_clause()
                    .predicates
                    .push(parse_quote_spanned!(span=> #path: ::core::clone::Clone));
                continue;
            }
            Cloned::Item(at) => {
                let ty = input_type(&signature.inputs[*at]);
                let predicate =
                    parse_quote_spanned!(span=> <#ty as ::core::iter::IntoIterator>::Item: ::core::clone::Clone);
                signature.generics.make_where_clause().predicates.push(predicate);
                continue;
            }
            Cloned::Parameter(at) => (*at, quote_spanned!(span=> ::core::clone::Clone)),
            // A second bound would hide that an iterator is its own `IntoIter`, and so what its items are.
            Cloned::Items(at) if !mentions(input_type(&signature.inputs[*at]), "IntoIterator") => {
                (*at, quote_spanned!(span=> ::core::clone::Clone))
            }
            Cloned::Items(at) => {
                (*at, quote_spanned!(span=> ::core::iter::IntoIterator<IntoIter: ::core::clone::Clone>))
            }
        };
        let Some(FnArg::Typed(input)) = signature.inputs.iter_mut().nth(at) else { continue };
        match bare_type(&input.ty).clone() {
            Type::ImplTrait(opaque) => *input.ty = parse_quote_spanned!(span=> #opaque + #bound),
            ty if matches!(cloned, Cloned::Items(_)) => {
                let predicate =
                    parse_quote_spanned!(span=> <#ty as ::core::iter::IntoIterator>::IntoIter: ::core::clone::Clone);
                signature.generics.make_where_clause().predicates.push(predicate);
            }
            _ => {}
        }
    }
}

pub fn clone_bound(name: &Ident) -> WherePredicate {
    let mut name = name.clone();
    name.set_span(generated(name.span()));
    parse_quote_spanned!(name.span()=> #name: ::core::clone::Clone)
}

fn add_results(block: &Block, ty: &Type, typed: &mut Vec<(VariableId, Type)>) {
    match &block.tail {
        Value::Plain(value) => add_value(value, ty, typed),
        Value::Loop(..) => {}
        tail => tail.blocks().into_iter().for_each(|block| add_results(block, ty, typed)),
    }
}

/// Gives the variables that a value is put together from their parts of its type.
fn add_value(value: &Expr, ty: &Type, typed: &mut Vec<(VariableId, Type)>) {
    for value in tails(value) {
        match (bare(value), bare_type(ty)) {
            (Expr::Tuple(values), Type::Tuple(types)) => {
                values.elems.iter().zip(&types.elems).for_each(|(value, ty)| add_value(value, ty, typed))
            }
            (Expr::Call(call), Type::Path(wrapper)) if matches!(&*call.func, Expr::Path(it) if it.path.is_ident("Some") || it.path.is_ident("Ok")) =>
            {
                call.args.iter().zip(type_arguments(&wrapper.path)).for_each(|(value, ty)| add_value(value, ty, typed));
            }
            (value, _) => typed.extend(variable(value).map(|id| (id, ty.clone()))),
        }
    }
}

/// The `T` of `T::default()`, or of `vec![T::default(); 3]`.
fn made_type(value: &Expr) -> Option<Type> {
    let Expr::Call(call) = bare(value) else { return None };
    match &*call.func {
        _ if macros::kind(bare(value)) == Some(Kind::List) => made_type(call.args.first()?),
        Expr::Path(it) if it.path.segments.len() == 2 && last_name(&it.path) == "default" => {
            let owner = &it.path.segments[0];
            Some(syn::parse_quote!(#owner))
        }
        _ => None,
    }
}

/// Adds the names of the types that a clone of a `ty` certainly clones.
fn add_held(ty: &Type, self_type: Option<&Type>, names: &mut Vec<Path>) {
    match bare_type(ty) {
        Type::Array(syn::TypeArray { elem, .. }) | Type::Slice(syn::TypeSlice { elem, .. }) => {
            add_held(elem, self_type, names)
        }
        Type::Tuple(tuple) => tuple.elems.iter().for_each(|part| add_held(part, self_type, names)),
        Type::Path(it) if it.path.is_ident("Self") => self_type.into_iter().for_each(|ty| add_held(ty, None, names)),
        Type::Path(it) if std_names::is_container(&last_name(&it.path)) => {
            type_arguments(&it.path).for_each(|part| add_held(part, self_type, names));
        }
        Type::Path(it) if it.qself.is_none() => names.push(it.path.clone()),
        _ => {}
    }
}
