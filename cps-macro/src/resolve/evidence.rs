//! The *evident* type of an expression: what the source shows of it, through annotations, literals, constructors and
//! the signatures in sight. Often that is nothing.
//!
//! It goes by names, and a user's type may be called `u32`. Where a wrong answer would change what a program does, the
//! pass that asks has `rustc` check it.

use super::Resolved;
use crate::collect::Function;
use crate::std_names;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::variable;
use crate::syntax::operators::Operator;
use crate::syntax::{bare, is_capitalised, is_comparison, last_name, name_of, tails};
use crate::ty::Ty;
use syn::{BinOp, Expr, ExprCall, ExprMethodCall, Lit, Type, UnOp};

impl Resolved {
    /// The type of a resolved expression in `function`.
    pub fn type_of(&self, expr: &Expr, function: &Function) -> Ty {
        let of = |expr| self.type_of(expr, function);
        let constructed = |path| self.constructor(path, function).map(|(name, ..)| Ty::Named(name, Vec::new()));
        if let Some(variable) = variable(expr) {
            return self.variables[variable].ty.clone();
        }
        let expr = bare(expr);
        match expr {
            Expr::Lit(literal) => match literal.lit {
                Lit::Str(_) | Lit::CStr(_) => Ty::Shared(Box::new(Ty::named("str", []))),
                Lit::ByteStr(_) => Ty::Shared(Box::new(Ty::named("[]", [Ty::Primitive]))),
                _ => Ty::Primitive,
            },
            Expr::Path(path) => match self.index.values.get(&last_name(&path.path)) {
                Some(ty) => self.read_type(ty, function),
                None => constructed(&path.path).unwrap_or_default(),
            },
            Expr::Struct(value) => constructed(&value.path).unwrap_or_else(|| Ty::named(&last_name(&value.path), [])),
            Expr::Reference(to) if to.mutability.is_some() => Ty::Mutable(Box::new(of(&to.expr))),
            Expr::Reference(to) => Ty::Shared(Box::new(of(&to.expr))),
            Expr::Cast(cast) => self.read_type(&cast.ty, function),
            Expr::Tuple(tuple) if tuple.elems.is_empty() => Ty::Primitive,
            Expr::Tuple(tuple) => Ty::named("()", tuple.elems.iter().map(of)),
            Expr::Array(array) => Ty::named("[]", array.elems.first().map(of)),
            Expr::Repeat(array) => Ty::named("[]", [of(&array.expr)]),
            Expr::Range(range) => Ty::named("..", range.start.as_deref().map(of)),
            Expr::Field(field) => self.field_type(&of(&field.base), None, &field.member, function),
            Expr::Index(index) if matches!(bare(&index.index), Expr::Range(_)) => {
                of(&index.expr).target().clone().like()
            }
            Expr::Index(index) => match (of(&index.expr).target(), of(&index.index)) {
                (Ty::Named(name, item), Ty::Primitive) if (name == "Vec" || name == "[]") && item.len() == 1 => {
                    item[0].clone()
                }
                (container, _) => container.content(),
            },
            Expr::Try(tried) => of(&tried.expr).content(),
            Expr::Unary(unary) => match (unary.op, of(&unary.expr)) {
                (UnOp::Deref(_), Ty::Shared(inner) | Ty::Mutable(inner)) => *inner,
                (UnOp::Deref(_), pointer) => pointer.target().clone().like(),
                (_, operand) if *operand.without_references() == Ty::Primitive => Ty::Primitive,
                _ => Ty::Unknown,
            },
            Expr::Binary(binary) => {
                let is_primitive = |operand| *of(operand).without_references() == Ty::Primitive;
                let is_test = is_comparison(binary.op) || matches!(binary.op, BinOp::And(_) | BinOp::Or(_));
                if is_test || is_primitive(&binary.right) && is_primitive(&binary.left) {
                    Ty::Primitive
                } else {
                    Ty::Unknown
                }
            }
            Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) => Ty::Never,
            Expr::Block(_) | Expr::If(_) | Expr::Match(_) | Expr::Unsafe(_) => {
                let mut types = tails(expr).into_iter().filter(|tail| !std::ptr::eq(bare(tail), expr)).map(of);
                types.find(|ty| !matches!(ty, Ty::Unknown | Ty::Never)).unwrap_or_default()
            }
            Expr::Call(call) => self.type_of_call(expr, call, function),
            Expr::MethodCall(call) => self.type_of_method_call(expr, call, function),
            _ => Ty::Unknown,
        }
    }

    fn type_of_call(&self, expr: &Expr, call: &ExprCall, function: &Function) -> Ty {
        let first = || call.args.first().map(|argument| self.type_of(argument, function));
        match macros::kind(expr) {
            Some(Kind::Panic) => return Ty::Never,
            Some(Kind::List | Kind::Repeat) => return Ty::named("Vec", first()),
            Some(Kind::Format) if last_name(&macros::original(call).path) == "format" => {
                return Ty::named("String", []);
            }
            Some(Kind::Operator) if matches!(Operator::of(expr), Some(Operator::Abort | Operator::Jump)) => {
                return Ty::Never;
            }
            Some(Kind::Shift) => return self.type_of_shift(call, function),
            Some(_) => return Ty::Unknown,
            None => {}
        }
        if let Some(callee) = self.callee(expr) {
            return self.type_returned(callee, call.args.iter(), |argument| self.type_of(argument, function));
        }
        let Expr::Path(path) = bare(&call.func) else { return Ty::Unknown };
        if let Some((name, ..)) = self.constructor(&path.path, function) {
            return Ty::Named(name, Vec::new());
        }
        let name = last_name(&path.path);
        let mut owner = path.path.clone();
        owner.segments.pop();
        owner.segments.pop_punct();
        let owner_name = last_name(&owner);
        match name.as_str() {
            "Some" => Ty::named("Option", first()),
            "enter" | "enter_from" if owner_name == "__private" => first().unwrap_or_default(),
            "exit" | "abort" if owner_name == "process" => Ty::Never,
            "new" if call.args.len() == 1 && (std_names::is_pointer(&owner_name) || owner_name == "Mutex") => {
                Ty::named(&owner_name, first())
            }
            "clone" if std_names::is_pointer(&owner_name) => {
                Ty::named(&owner_name, first().map(|ty| ty.target().clone()))
            }
            "new" | "default" | "from" | "with_capacity" if is_capitalised(&owner_name) && owner_name != "Default" => {
                self.read_type(&Type::Path(syn::TypePath { qself: None, path: owner }), function)
            }
            "from" if std_names::is_primitive(&owner_name) => Ty::Primitive,
            _ => Ty::Unknown,
        }
    }

    /// The `Plan` of `Plan::parse(text)?.with(step)`. The value is likely one, though its type is unknown.
    pub(super) fn likely_type(&self, value: &Expr, function: &Function) -> Ty {
        match bare(value) {
            Expr::Path(_) => variable(value).map(|id| self.variables[id].likely_type.clone()).unwrap_or_default(),
            Expr::Try(syn::ExprTry { expr: inner, .. }) | Expr::Reference(syn::ExprReference { expr: inner, .. }) => {
                self.likely_type(inner, function)
            }
            Expr::MethodCall(call) => {
                let name = name_of(&call.method);
                let is_builder =
                    !std_names::is_standard(&name) && !call.args.is_empty() && variable(&call.receiver).is_none();
                let keeps_type = is_builder || std_names::gives_same_or_unwrapped(&name);
                if keeps_type { self.likely_type(&call.receiver, function) } else { Ty::Unknown }
            }
            Expr::Call(call) => {
                let Expr::Path(path) = bare(&call.func) else { return Ty::Unknown };
                let mut names = path.path.segments.iter().map(|segment| name_of(&segment.ident));
                match names.find(|name| is_capitalised(name)) {
                    Some(name) if name == "Self" => self.self_type(function),
                    Some(name) if self.has_methods(&name) => Ty::named(&name, []),
                    _ => Ty::Unknown,
                }
            }
            _ => Ty::Unknown,
        }
    }

    /// The `A` of a handler's `Cont<A, B>`.
    fn type_of_shift(&self, call: &ExprCall, function: &Function) -> Ty {
        let Some(Expr::Closure(handler)) = call.args.first() else { return Ty::Unknown };
        let Some(syn::Pat::Type(typed)) = handler.inputs.first() else { return Ty::Unknown };
        match self.read_type(&typed.ty, function) {
            Ty::Named(name, arguments) if name.ends_with("Cont") => arguments.into_iter().next().unwrap_or_default(),
            _ => Ty::Unknown,
        }
    }

    fn type_of_method_call(&self, expr: &Expr, call: &ExprMethodCall, function: &Function) -> Ty {
        if let Some(callee) = self.callee(expr) {
            let arguments = std::iter::once(&*call.receiver).chain(&call.args);
            return self.type_returned(callee, arguments, |argument| self.type_of(argument, function));
        }
        let receiver = self.type_of(&call.receiver, function);
        let turbofish = call.turbofish.as_ref().and_then(|list| match list.args.first()? {
            syn::GenericArgument::Type(ty) => Some(self.read_type(ty, function)),
            _ => None,
        });
        std_names::type_of_method(&name_of(&call.method), receiver, turbofish, |ty| self.is_standard(ty))
    }
}
