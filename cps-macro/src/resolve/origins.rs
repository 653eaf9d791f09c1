//! Which variables a value may borrow through: its *origins*. After `let word = text.trim();`, `word` has the origin
//! `text`.
//!
//! A handler may borrow only what outlives the continuation. So `infer` follows the origins of what a handler names
//! back to the function's parameters, and bounds those. A wrong guess gives too few bounds or too many, and either
//! fails to compile.

use super::Resolved;
use crate::collect::Function;
use crate::ids::VariableId;
use crate::std_names::{self, ItemSource, Keeps};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{variable, variables_free};
use crate::syntax::{bare, is_capitalised, is_place, last_name, mentions, name_of, place_root, projected, tails};
use crate::ty::Ty;
use syn::{Expr, ExprMethodCall, FnArg, ReturnType, Type};

/// How much of a variable a value keeps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// A copy of what it points to, as `x.clone()` makes. If `x` is a `&Vec<&str>`, that needs the inner lifetime but
    /// not the outer.
    Contents,
    /// Whatever a function out of sight makes of it, which may be `Contents` or `Whole`.
    Perhaps,
    /// The variable itself, or a view of it.
    Whole,
    /// The variable inside something else, as `vec![x]` does. Even a copy of that keeps it.
    Held,
}

impl Reach {
    /// If a value keeps this much of `b`, and `b` keeps `origin` of `a`: how much the value keeps of `a`.
    pub fn through(self, origin: Self) -> Self {
        match (self, origin) {
            (_, Self::Contents) | (Self::Contents, Self::Whole) => Self::Contents,
            (_, Self::Perhaps) | (Self::Perhaps, _) => Self::Perhaps,
            _ => self.max(origin),
        }
    }
}

pub type Origin = (VariableId, Reach);

/// The origins of a value that keeps all of each of these variables.
pub fn whole(variables: Vec<VariableId>) -> Vec<Origin> {
    variables.into_iter().map(|id| (id, Reach::Whole)).collect()
}

/// The origins of a value that keeps `reach` of another with these `origins`.
fn kept(reach: Reach, origins: Vec<Origin>) -> Vec<Origin> {
    origins.into_iter().map(|(id, origin)| (id, reach.through(origin))).collect()
}

/// Finds the origins of the expressions in a function.
pub struct Origins<'a>(pub &'a Resolved, pub &'a Function);

impl Origins<'_> {
    /// For an expression that may be borrowed where it lies, as a receiver is.
    pub fn of_place(&self, expr: &Expr) -> Vec<Origin> {
        let root = place_root(expr);
        let origins = variable(root).map_or_else(|| self.of(root), |id| vec![(id, Reach::Whole)]);
        // What lies behind a shared reference in a field outlives the field.
        let mut parts =
            std::iter::successors(Some(expr), |part| projected(part)).filter(|part| projected(part).is_some());
        let is_through = parts.any(|part| matches!(self.0.type_of(part, self.1), Ty::Shared(_)));
        kept(if is_through { Reach::Contents } else { Reach::Whole }, origins)
    }

    /// For the value of an expression.
    pub fn of(&self, expr: &Expr) -> Vec<Origin> {
        let (Self(program, function), expr) = (self, bare(expr));
        let all = |parts: &mut dyn Iterator<Item = &Expr>| parts.flat_map(|part| self.of(part)).collect();
        if !program.may_borrow(&program.type_of(expr, function)) {
            return Vec::new();
        }
        match (macros::kind(expr), expr) {
            (Some(Kind::List | Kind::Repeat), Expr::Call(call)) => kept(Reach::Held, all(&mut call.args.iter())),
            (Some(_), _) => whole(variables_free(expr)),
            (_, Expr::Path(_)) => whole(variable(expr).into_iter().collect()),
            _ if is_place(expr) => kept(Reach::Contents, self.of_place(expr)),
            (_, Expr::Reference(borrow)) => self.of_place(&borrow.expr),
            (_, Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. })) => {
                kept(Reach::Held, all(&mut elems.iter()))
            }
            (_, Expr::Struct(value)) => {
                kept(Reach::Held, all(&mut value.fields.iter().map(|field| &field.expr).chain(value.rest.as_deref())))
            }
            (_, Expr::Block(_) | Expr::If(_) | Expr::Match(_)) => {
                all(&mut tails(expr).into_iter().filter(|tail| !std::ptr::eq(bare(tail), expr)))
            }
            (_, Expr::Call(call)) => match (program.callee(expr), bare(&call.func)) {
                (Some(callee), _) => self.of_call(callee, call.args.iter()),
                (None, Expr::Path(path)) if is_capitalised(&last_name(&path.path)) => {
                    kept(Reach::Held, all(&mut call.args.iter()))
                }
                (None, Expr::Path(path)) if std_names::moves_out(&last_name(&path.path)) => {
                    kept(Reach::Contents, all(&mut call.args.iter()))
                }
                (None, _) => kept(Reach::Perhaps, all(&mut std::iter::once(&*call.func).chain(&call.args))),
            },
            (_, Expr::MethodCall(call)) => match program.callee(expr) {
                Some(callee) => self.of_call(callee, std::iter::once(&*call.receiver).chain(&call.args)),
                None => self.of_standard_method(call),
            },
            _ => whole(variables_free(expr)),
        }
    }

    /// A result that has no lifetime cannot borrow a `&` argument itself, but may hold what that points to.
    fn of_call<'e>(&self, callee: &Function, arguments: impl Iterator<Item = &'e Expr>) -> Vec<Origin> {
        let ReturnType::Type(_, output) = &callee.signature.output else { return Vec::new() };
        let has_lifetime = self.0.has_elided_lifetime(output)
            || mentions(output, "impl")
            || quote::ToTokens::to_token_stream(output).to_string().contains('\'');
        let of_argument = |(input, argument): (&FnArg, &Expr)| {
            let (ty, origins) = match input {
                FnArg::Receiver(receiver) => (&*receiver.ty, self.of_place(argument)),
                FnArg::Typed(typed) => (&*typed.ty, self.of(argument)),
            };
            kept(
                if matches!(ty, Type::Reference(_)) && !has_lifetime { Reach::Contents } else { Reach::Whole },
                origins,
            )
        };
        callee.signature.inputs.iter().zip(arguments).flat_map(of_argument).collect()
    }

    fn of_standard_method(&self, call: &ExprMethodCall) -> Vec<Origin> {
        let is_iterator = matches!(bare(&call.receiver), Expr::MethodCall(inner) if std_names::gives_iterator(&name_of(&inner.method)));
        let receiver = || self.of_place(&call.receiver);
        let all = || receiver().into_iter().chain(call.args.iter().flat_map(|it| self.of(it))).collect();
        match std_names::keeps(&name_of(&call.method), call.args.len()) {
            Keeps::Nothing => Vec::new(),
            Keeps::Copy => kept(Reach::Contents, receiver()),
            Keeps::CopiedItems if !is_iterator => kept(Reach::Contents, receiver()),
            // A variable may be an iterator over what it was made from, and then its items borrow that.
            Keeps::Item if variable(&call.receiver).is_some() => kept(Reach::Whole, receiver()),
            Keeps::Item if is_place(&call.receiver) => kept(Reach::Contents, receiver()),
            Keeps::Items => kept(Reach::Held, self.of_items(&call.receiver)),
            Keeps::Borrow => kept(Reach::Whole, all()),
            Keeps::CopiedItems | Keeps::Item | Keeps::Unknown => kept(Reach::Perhaps, all()),
        }
    }

    /// For the items of an iterator.
    fn of_items(&self, iterator: &Expr) -> Vec<Origin> {
        let Expr::MethodCall(call) = bare(iterator) else { return self.of(iterator) };
        match (std_names::item_source(&name_of(&call.method)), call.args.first().map(bare)) {
            (ItemSource::Nowhere, _) => Vec::new(),
            (ItemSource::Receiver, _) => self.of_items(&call.receiver),
            (ItemSource::CopiesOfReceiver, _) => kept(Reach::Contents, self.of_items(&call.receiver)),
            (ItemSource::Closure, Some(Expr::Closure(closure))) => self.of(&closure.body),
            (ItemSource::Closure | ItemSource::Unknown, _) => self.of(iterator),
        }
    }
}
