//! Keeps the order of operands where one waits, as a place, for a later one that may change that place.
//!
//! In `s.split_at(eat(&mut s))` Rust copies `s` before it calls `eat`. If the later operands evidently change a place, valid
//! Rust must have copied it, so it is copied here too. If they only might, they are given a `&` and so cannot.

use super::Lowerer;
use crate::emit::runtime;
use crate::ids::VariableId;
use crate::syntax::marks::{variable, variables_used};
use crate::syntax::template::template;
use crate::syntax::{FieldPath, bare_type, input_type, start_of, take};
use crate::ty::Ty;
use crate::uses::{self, Usage};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Type};

/// What the operands after one that is being fixed do.
#[derive(Default)]
pub struct Later {
    pub forks: bool,
    /// The places that they evidently change.
    changed: Vec<FieldPath>,
    /// The places on which they call a method out of sight, whose name says that it changes them.
    guessed: Vec<FieldPath>,
    named: Vec<VariableId>,
}

impl Later {
    /// The same, for a place that they cannot change, as it is borrowed mutably.
    pub fn without_changes(&self) -> Self {
        Self { forks: self.forks, ..Self::default() }
    }

    pub fn forget_guesses(&mut self) {
        self.guessed.clear();
    }

    pub fn changes(&self, place: &Expr) -> bool {
        FieldPath::around(place)
            .is_some_and(|path| self.changed.iter().chain(&self.guessed).any(|changed| changed.overlaps(&path)))
    }

    pub fn names(&self, id: VariableId) -> bool {
        self.named.contains(&id)
    }
}

impl Lowerer<'_> {
    pub(super) fn later<'e>(&self, operands: impl Iterator<Item = &'e mut Expr>) -> Later {
        struct Changes<'a, 'b>(&'a Lowerer<'b>, Later);

        impl VisitMut for Changes<'_, '_> {
            fn visit_expr_mut(&mut self, expr: &mut Expr) {
                let Lowerer { program, function, .. } = self.0;
                if let Expr::Assign(assign) = expr {
                    let wholes = uses::summary(program, *function, &Expr::Assign(assign.clone())).into_iter();
                    self.1.changed.extend(wholes.filter(|it| it.1 == Usage::Assign).map(|it| FieldPath::whole(it.0)));
                }
                let lent = self.0.arguments(expr).into_iter().filter(|(_, is_mutable)| *is_mutable == Some(true));
                self.1.changed.extend(lent.filter_map(|(argument, _)| FieldPath::around(argument)));
                let is_guess = matches!(expr, Expr::MethodCall(_)) && program.callee(expr).is_none();
                let known = if is_guess { &mut self.1.guessed } else { &mut self.1.changed };
                let changed =
                    uses::place_usages(program, *function, expr).into_iter().filter(|it| it.1 == Usage::Mutate);
                known.extend(changed.filter_map(|(place, _)| FieldPath::around(place)));
                visit_mut::visit_expr_mut(self, expr);
            }
        }

        let mut changes = Changes(self, Later::default());
        for operand in operands {
            changes.1.forks |= self.forks(operand);
            changes.1.named.extend(variables_used(operand));
            changes.visit_expr_mut(operand);
        }
        changes.1
    }

    /// A call's arguments, each with whether a callee in sight takes it as `&mut` or as `&`.
    fn arguments<'e>(&self, call: &'e mut Expr) -> Vec<(&'e mut Expr, Option<bool>)> {
        let access = |input| {
            if let Type::Reference(it) = bare_type(input_type(input)) { Some(it.mutability.is_some()) } else { None }
        };
        let mut accesses: Vec<_> =
            self.program.callee(call).iter().flat_map(|it| &it.signature.inputs).map(access).collect();
        let arguments = match call {
            Expr::MethodCall(call) => {
                accesses.drain(..accesses.len().min(1));
                &mut call.args
            }
            Expr::Call(plain) => &mut plain.args,
            _ => return Vec::new(),
        };
        arguments.iter_mut().zip(accesses.into_iter().chain(std::iter::repeat(None))).collect()
    }

    /// Has `rustc` check that a later operand does not change a place that waits for it.
    pub(super) fn forbid_changes(&self, place: &Expr, operand: &mut Expr) {
        struct Shared<'a, 'b>(&'a Lowerer<'b>, FieldPath);

        impl VisitMut for Shared<'_, '_> {
            fn visit_expr_mut(&mut self, expr: &mut Expr) {
                visit_mut::visit_expr_mut(self, expr);
                let (span, root) = (start_of(expr), &self.0.program.variables[self.1.root]);
                let is_macro = crate::syntax::macros::kind(expr).is_some();
                if let (None, Expr::MethodCall(call)) = (self.0.program.callee(expr), &mut *expr)
                    && FieldPath::around(&call.receiver).is_some_and(|it| it.overlaps(&self.1))
                    && self.0.is_changeable(self.1.root)
                {
                    *call.receiver = template!(span, [take(&mut call.receiver)] => (*&_0));
                }
                for (argument, access) in self.0.arguments(expr) {
                    if variable(argument) != Some(self.1.root) || access.is_some() || is_macro {
                        continue;
                    } else if self.0.is_reference(self.1.root) || matches!(root.ty, Ty::Mutable(_)) {
                        *argument = template!(span, [take(argument)] => &*_0);
                    } else if root.ty == Ty::Unknown {
                        // If it is a `&mut`, this moves it.
                        *argument = template!(span, [take(argument)] => (_0,).0);
                    }
                }
            }
        }

        if let Some(path) = FieldPath::around(place) {
            Shared(self, path).visit_expr_mut(operand);
        }
    }

    /// Whether a method could change this variable, or what it points to.
    pub(super) fn is_changeable(&self, id: VariableId) -> bool {
        let variable = &self.program.variables[id];
        variable.is_mutable || self.is_reference(id) || matches!(variable.ty, Ty::Mutable(_) | Ty::Unknown)
    }

    /// The left side of a comparison. Rust copies a primitive at once, and borrows anything else.
    pub(super) fn compared(&mut self, place: Expr) -> Expr {
        let (span, runtime, place) = (start_of(&place), runtime(start_of(&place)), self.place(place));
        let copy = template!(span, [place.clone(), place.clone()] => { use #runtime::Compared as _; (&&#runtime::type_of(&_0)).early(&_1) });
        let early = self.variable("early", span, Ty::Unknown, None);
        self.push_let(self.pattern(early), copy);
        template!(span, [self.path(early), place] => (*_0.or(&_1)))
    }
}
