//! Finds the type of a continuation where the user has written it: on `k`, in the signature of a named handler, or on
//! the field or parameter that `k` is put in.

use crate::answers::{Answers, Outer, outer_lifetime};
use crate::ids::{FunctionId, VariableId};
use crate::mode::Mode;
use crate::resolve::Resolved;
use crate::syntax::marks::{Mark, variable};
use crate::syntax::types::{RenameLifetime, applied_alias};
use crate::syntax::{bare, bare_type, generic_arguments, last_name, mentions, name_of, search, type_arguments};
use syn::visit_mut::VisitMut;
use syn::{Expr, FnArg, GenericArgument, ReturnType, Type};

/// What the written type of a continuation says.
#[derive(Default)]
pub struct Declared {
    pub mode: Mode,
    pub outer: Outer,
    pub answers: Answers,
    /// The whole type, as it can be written in the function that has the shift.
    pub whole: Option<Type>,
}

impl Declared {
    /// Reads the annotation of a `k` in `function`.
    pub fn from_annotation(program: &Resolved, ty: &Type, function: FunctionId) -> Self {
        Self::read(program, ty, function, function).unwrap_or(Self { mode: Mode::UNKNOWN, ..Self::default() })
    }

    /// Reads `Cont<'a, A, B>` or one of its kin, written in `from`, for a shift in `to`.
    fn read(program: &Resolved, ty: &Type, from: FunctionId, to: FunctionId) -> Option<Self> {
        let Type::Path(path) = bare_type(ty) else { return None };
        let name = last_name(&path.path);
        let mode = match &*name {
            "OnceCont" => Mode::ONCE,
            "Cont" => Mode::MULTI,
            "SendOnceCont" => Mode::SEND,
            "SendCont" => Mode::MULTI.join(Mode::SEND),
            _ => {
                let info = program.index.types.get(&name)?;
                let alias = info.alias.as_ref().filter(|alias| !mentions(alias, &name))?;
                return Self::read(program, &applied_alias(alias, &info.generics, &path.path), from, to);
            }
        };
        let lifetime = generic_arguments(&path.path).find_map(|argument| match argument {
            GenericArgument::Lifetime(lifetime)
                if lifetime.ident != "_" && (from == to || lifetime.ident == "static") =>
            {
                Some(lifetime)
            }
            _ => None,
        });
        let rest = type_arguments(&path.path).nth(1).and_then(|rest| program.transplant(rest, from, to));
        let outer = lifetime.map_or(Outer::Any, |lifetime| Outer::Named(lifetime.clone()));
        Some(Self { mode, outer, answers: Answers { rest, reset: None }, whole: program.transplant(ty, from, to) })
    }
}

/// For `shift!(name)` in the function `to`, where `handler` is the function that is named.
pub fn declared_by_function(program: &Resolved, handler: FunctionId, to: FunctionId) -> Option<Declared> {
    let signature = &program.functions[handler].signature;
    let Some(FnArg::Typed(k)) = signature.inputs.first() else { return None };
    let mut declared = Declared::read(program, &k.ty, handler, to)?;
    declared.answers.reset = match &signature.output {
        ReturnType::Default => Some(syn::parse_quote!(())),
        ReturnType::Type(_, ty) => program.transplant(ty, handler, to),
    };
    Some(declared)
}

/// For `shift!(Step::Next)`, where the variant's field is the continuation.
pub fn declared_by_constructor(program: &Resolved, handler: &Expr, function: FunctionId) -> Option<Declared> {
    let Expr::Path(path) = handler else { return None };
    let (_, info, fields) = program.constructor(&path.path, &program.functions[function])?;
    let mut declared = declared_by_field(program, &fields.iter().next()?.ty, &info.generics, function)?;
    declared.answers.reset = program.spell(handler, function);
    Some(declared)
}

/// For a continuation that goes into a field or parameter of type `ty`, in an item with these generics.
fn declared_by_field(
    program: &Resolved,
    ty: &Type,
    generics: &syn::Generics,
    function: FunctionId,
) -> Option<Declared> {
    // The item's own parameters mean nothing here, unless the function has the same.
    let own = &program.functions[function].signature.generics;
    let mut ty = unwrapped_type(ty).clone();
    for parameter in generics.lifetimes() {
        RenameLifetime { from: &parameter.lifetime, to: &outer_lifetime() }.visit_type_mut(&mut ty);
    }
    let mut found = Declared::read(program, &ty, function, function)?;
    if generics.type_params().any(|parameter| !mentions(own, &name_of(&parameter.ident))) {
        (found.answers, found.whole) = Default::default();
    }
    if matches!(&found.outer, Outer::Named(lifetime) if lifetime.ident != "static") {
        found.outer = Outer::Any;
    }
    Some(found)
}

/// For an unannotated `k` that is given to a function or constructor in sight.
pub fn declared_by_use(program: &Resolved, body: &Expr, k: VariableId, function: FunctionId) -> Option<Declared> {
    let own = &program.functions[function];
    let mut declared = None;
    let mut field = |ty, generics| {
        declared = declared_by_field(program, ty, generics, function).or(declared.take());
    };
    search(body, |expr| {
        let arguments: Vec<&Expr> = match expr {
            Expr::Call(call) => call.args.iter().collect(),
            Expr::MethodCall(call) => std::iter::once(&*call.receiver).chain(&call.args).collect(),
            Expr::Struct(value) => value.fields.iter().map(|field| &field.expr).collect(),
            _ => return true,
        };
        let Some(at) = arguments.iter().position(|argument| variable(unwrapped(argument)) == Some(k)) else {
            return true;
        };
        let constructor = match expr {
            Expr::Struct(value) => Some((&value.path, value.fields[at].member.clone())),
            Expr::Call(call) if Mark::Site.of(expr).is_none() => match bare(&call.func) {
                Expr::Path(path) => Some((&path.path, at.into())),
                _ => None,
            },
            _ => None,
        };
        if let Some((path, member)) = constructor
            && let Some((_, info, fields)) = program.constructor(path, own)
            && let Some((_, found)) = fields.members().zip(fields).find(|(candidate, _)| *candidate == member)
        {
            field(&found.ty, &info.generics);
        } else if let Some(callee) = program.callee(expr)
            && let Some(FnArg::Typed(parameter)) = callee.signature.inputs.get(at)
        {
            field(&parameter.ty, &callee.signature.generics);
        }
        true
    });
    declared
}

/// What is in `Some(…)` or `Box::new(…)`.
fn unwrapped(expr: &Expr) -> &Expr {
    match bare(expr) {
        Expr::Call(call) if call.args.len() == 1 && (mentions(&call.func, "Some") || mentions(&call.func, "Box")) => {
            unwrapped(&call.args[0])
        }
        other => other,
    }
}

fn unwrapped_type(ty: &Type) -> &Type {
    match bare_type(ty) {
        Type::Path(path) if ["Option", "Box"].contains(&&*last_name(&path.path)) => {
            type_arguments(&path.path).next().map_or(ty, unwrapped_type)
        }
        other => other,
    }
}

/// Whether this is a `Box<dyn …>` with no lifetime.
pub fn is_static_object(program: &Resolved, ty: &Type) -> bool {
    let Type::Path(path) = bare_type(ty) else { return false };
    let ty = program.index.types.get(&last_name(&path.path)).and_then(|info| info.alias.as_ref()).unwrap_or(ty);
    matches!(unwrapped_type(ty), Type::TraitObject(it) if !it.bounds.iter().any(|bound| matches!(bound, syn::TypeParamBound::Lifetime(_))))
}
