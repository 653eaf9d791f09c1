//! The operands of an expression, in the order of their evaluation, and which of them leave a temporary behind.

use crate::std_names;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::variable;
use crate::syntax::operators::Operator;
use crate::syntax::{bare, bare_mut, is_comparison, is_compound_assignment, is_place, last_name, name_of};
use syn::{BinOp, Expr, Type, UnOp};

/// How an expression uses an operand.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Value,
    /// Where it lies. A value in this role is a temporary, which lives to the end of the statement.
    Place,
}

/// How a macro of this kind uses its argument at this position.
pub fn macro_role(kind: Kind, at: usize) -> Role {
    match (kind, at) {
        (Kind::Format | Kind::Panic | Kind::Write | Kind::Compare, _) | (Kind::Assert, 1..) => Role::Place,
        _ => Role::Value,
    }
}

/// The operands that an expression always evaluates, in their order.
pub fn operands(expr: &mut Expr) -> Vec<(&mut Expr, Role)> {
    fn values<'a>(list: impl IntoIterator<Item = &'a mut Expr>) -> Vec<(&'a mut Expr, Role)> {
        list.into_iter().map(|operand| (operand, Role::Value)).collect()
    }
    fn after<'a>(place: &'a mut Expr, rest: impl IntoIterator<Item = &'a mut Expr>) -> Vec<(&'a mut Expr, Role)> {
        [(place, Role::Place)].into_iter().chain(values(rest)).collect()
    }
    let takes_closures = Operator::of(expr).is_some_and(Operator::has_body);
    match (macros::kind(expr), expr) {
        _ if takes_closures => Vec::new(),
        (Some(Kind::Shift | Kind::Answer | Kind::Reset | Kind::Unknown), _) => Vec::new(),
        (Some(kind), Expr::Call(call)) => {
            let count = match kind {
                Kind::Assert => 0,
                Kind::Compare => 2,
                _ => usize::MAX,
            };
            let arguments =
                call.args.iter_mut().enumerate().take(count).filter(|(at, _)| Some(*at) != kind.format_position());
            arguments.map(|(at, argument)| (macros::argument_value(kind, argument), macro_role(kind, at))).collect()
        }
        (_, Expr::Call(call)) => after(&mut call.func, &mut call.args),
        (_, Expr::MethodCall(call)) => {
            if std_names::consumes(&name_of(&call.method), call.args.len()) && is_iterator(&call.receiver) {
                values(std::iter::once(&mut *call.receiver).chain(&mut call.args))
            } else {
                after(&mut call.receiver, &mut call.args)
            }
        }
        (_, Expr::Array(syn::ExprArray { elems, .. }) | Expr::Tuple(syn::ExprTuple { elems, .. })) => values(elems),
        (_, Expr::Struct(value)) => {
            let base = value.rest.as_deref_mut().map(|base| (base, Role::Place));
            values(value.fields.iter_mut().map(|field| &mut field.expr)).into_iter().chain(base).collect()
        }
        (_, Expr::Binary(binary)) => match binary.op {
            BinOp::And(_) | BinOp::Or(_) => Vec::new(),
            op if is_compound_assignment(op) => vec![(&mut binary.right, Role::Value), (&mut binary.left, Role::Place)],
            // What is compared with a literal has no destructor, which `lingering.rs` checks.
            op if is_comparison(op) && (is_place(&binary.left) || !matches!(bare(&binary.right), Expr::Lit(_))) => {
                vec![(&mut binary.left, Role::Place), (&mut binary.right, Role::Place)]
            }
            _ => values([&mut *binary.left, &mut binary.right]),
        },
        (_, Expr::Assign(syn::ExprAssign { left, right, .. })) => {
            if is_place(left) {
                vec![(right, Role::Value), (left, Role::Place)]
            } else {
                after(right, [])
            }
        }
        (_, Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr: pointer, .. })) => after(pointer, []),
        (_, Expr::Index(index)) => after(&mut index.expr, [&mut *index.index]),
        (_, Expr::Field(syn::ExprField { base: inner, .. }))
        | (_, Expr::Reference(syn::ExprReference { expr: inner, .. }))
        | (_, Expr::RawAddr(syn::ExprRawAddr { expr: inner, .. }))
        | (_, Expr::Match(syn::ExprMatch { expr: inner, .. })) => after(inner, []),
        (_, Expr::Unary(syn::ExprUnary { expr: inner, .. }))
        | (_, Expr::Cast(syn::ExprCast { expr: inner, .. }))
        | (_, Expr::Try(syn::ExprTry { expr: inner, .. }))
        | (_, Expr::Repeat(syn::ExprRepeat { expr: inner, .. })) => values([&mut **inner]),
        (_, Expr::Range(range)) => values(range.start.as_deref_mut().into_iter().chain(range.end.as_deref_mut())),
        (_, Expr::Return(syn::ExprReturn { expr, .. }) | Expr::Break(syn::ExprBreak { expr, .. })) => {
            values(expr.as_deref_mut())
        }
        (_, Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. })) => operands(expr),
        _ => Vec::new(),
    }
}

/// Whether this is evidently a standard iterator, whose methods are what their names say.
fn is_iterator(expr: &Expr) -> bool {
    let Expr::MethodCall(call) = bare(expr) else { return matches!(bare(expr), Expr::Range(_)) };
    let name = name_of(&call.method);
    std_names::starts_iterator(&name) || std_names::gives_iterator(&name) && is_iterator(&call.receiver)
}

/// Whether an expression has no effect and no destructor, so that it can be evaluated at any time, and borrowed for
/// ever. Of a named constant that is a guess, which `lingering.rs` checks.
pub fn is_constant(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(_) | Expr::Macro(_) | Expr::Const(_) => true,
        Expr::Path(_) => variable(expr).is_none(),
        Expr::Array(syn::ExprArray { elems, .. }) | Expr::Tuple(syn::ExprTuple { elems, .. }) => {
            elems.iter().all(is_constant)
        }
        Expr::Range(range) => range.start.iter().chain(&range.end).all(|bound| is_constant(bound)),
        Expr::Unary(unary) => matches!(bare(&unary.expr), Expr::Lit(_)),
        Expr::Reference(reference) => reference.mutability.is_none() && is_constant(&reference.expr),
        Expr::Repeat(array) => is_constant(&array.expr),
        _ => false,
    }
}

/// Whether this only puts values together.
pub fn is_constructor(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Array(_) | Expr::Tuple(_) | Expr::Range(_) | Expr::Cast(_) => true,
        Expr::Struct(value) => value.rest.is_none(),
        Expr::Call(call) if macros::kind(bare(expr)) == Some(Kind::List) => !call.args.is_empty(),
        // A function may have a capital letter too, so only these are known to have no effect.
        Expr::Call(call) => {
            matches!(&*call.func, Expr::Path(it) if ["Some", "Ok", "Err"].iter().any(|name| it.path.is_ident(name)))
        }
        _ => false,
    }
}

/// Whether this is a range such as `0..n`, whose bounds are both of a literal's type.
pub fn has_literal_bound(expr: &Expr) -> bool {
    matches!(bare(expr), Expr::Range(it) if it.start.iter().chain(&it.end).any(|bound| matches!(bare(bound), Expr::Lit(_))))
}

/// Whether borrowing this expression makes a temporary whose drop may matter.
pub fn is_temporary(expr: &Expr) -> bool {
    let owns_nothing = match bare(expr) {
        Expr::Reference(borrow) => is_place(&borrow.expr),
        Expr::Cast(cast) => match &*cast.ty {
            Type::Path(target) => std_names::is_primitive(&last_name(&target.path)),
            target => matches!(target, Type::Ptr(_) | Type::Reference(_)),
        },
        _ => has_literal_bound(expr),
    };
    !is_place(expr) && !is_constant(expr) && !owns_nothing
}

/// Whether an expression leaves a temporary for its statement to drop. An unknown macro may.
pub fn has_temporary(expr: &Expr) -> bool {
    fn has(expr: &mut Expr) -> bool {
        macros::kind(bare(expr)) == Some(Kind::Unknown)
            || operands(expr)
                .into_iter()
                .any(|(operand, role)| role == Role::Place && is_temporary(operand) || has(operand))
    }
    has(&mut expr.clone())
}

/// The places on the left side of an assignment, which may destructure: `(a, b) = pair`.
pub fn assignees(left: &mut Expr) -> Vec<&mut Expr> {
    match bare_mut(left) {
        Expr::Tuple(syn::ExprTuple { elems, .. })
        | Expr::Array(syn::ExprArray { elems, .. })
        | Expr::Call(syn::ExprCall { args: elems, .. }) => elems.iter_mut().flat_map(assignees).collect(),
        Expr::Struct(parts) => parts.fields.iter_mut().flat_map(|part| assignees(&mut part.expr)).collect(),
        place => vec![place],
    }
}
