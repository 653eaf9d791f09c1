//! Ties nodes of the syntax tree to the passes' tables.
//!
//! `syn`'s nodes have no identity, and the passes clone and move them. So a node carries its id in a made-up attribute,
//! a *mark*: `x` becomes `#[__cps_variable = 7] x`. All marks are removed before anything is printed.

use crate::ids::{FunctionId, Id, RegionId, SiteId, VariableId};
use proc_macro2::Span;
use std::marker::PhantomData;
use syn::visit_mut::{self, VisitMut};
use syn::{AttrStyle, Attribute, Expr, ExprLit, Ident, Lit, LitInt, Meta, MetaNameValue, Pat};

const PREFIX: &str = "__cps_";

/// A kind of mark, which holds a `T`. One that only a single module needs is a constant in that module.
#[derive(Clone, Copy)]
pub struct Mark<T> {
    name: &'static str,
    value: PhantomData<T>,
}

macro_rules! shared_marks {
    ($($(#[$doc:meta])* $mark:ident: $value:ty = $name:literal,)*) => {$(
        impl Mark<$value> {
            $(#[$doc])*
            #[expect(non_upper_case_globals, reason = "these are used as the variants of an enum would be")]
            pub const $mark: Self = Self::new($name);
        }
    )*};
}

shared_marks! {
    /// On a function.
    Function: FunctionId = "__cps_function",
    /// On a path that names a variable, or a pattern that binds one.
    Variable: VariableId = "__cps_variable",
    /// On a call or a shift, and on a closure or a path that is passed as a function.
    Site: SiteId = "__cps_site",
    /// On a `reset!`, for its body; on a `shift!`, for its handler; on the guard of a `finally!`, for the code around
    /// it.
    Region: RegionId = "__cps_region",
    /// On the argument `name = name` that is added to an opened macro call for a `{name}` in its format string.
    Captured: () = "__cps_captured",
    /// On the `cx` that a handler names when it runs in place. In a coroutine, that has to become `task`.
    Context: () = "__cps_context",
    /// On a variable that chained closures have given a generated name.
    Renamed: () = "__cps_renamed",
    /// On a variable in chained closures. It holds the position of this use in the list of all uses.
    Use: usize = "__cps_use",
    /// On the `loan` in `let variable = loan`. It holds whether the function's result may borrow from the loan.
    Loan: bool = "__cps_loan",
}

/// What a mark can hold.
pub trait Numbered: Copy {
    fn number(self) -> usize;
    fn with_number(number: usize) -> Self;
}

impl<I: Id> Numbered for I {
    fn number(self) -> usize {
        self.index()
    }

    fn with_number(number: usize) -> Self {
        Self::from_index(number)
    }
}

impl Numbered for usize {
    fn number(self) -> usize {
        self
    }

    fn with_number(number: usize) -> Self {
        number
    }
}

impl Numbered for bool {
    fn number(self) -> usize {
        self.into()
    }

    fn with_number(number: usize) -> Self {
        number != 0
    }
}

impl Numbered for () {
    fn number(self) -> usize {
        0
    }

    fn with_number(_: usize) {}
}

impl<T: Numbered> Mark<T> {
    /// `name` has to start with `__cps_`, which is how [`clear_all`] knows a mark.
    pub const fn new(name: &'static str) -> Self {
        Self { name, value: PhantomData }
    }

    fn is(self, attribute: &Attribute) -> bool {
        attribute.path().is_ident(self.name)
    }

    pub fn get(self, attributes: &[Attribute]) -> Option<T> {
        match &attributes.iter().find(|attribute| self.is(attribute))?.meta {
            Meta::NameValue(MetaNameValue { value: Expr::Lit(ExprLit { lit: Lit::Int(number), .. }), .. }) => {
                number.base10_parse().ok().map(T::with_number)
            }
            _ => None,
        }
    }

    pub fn set(self, attributes: &mut Vec<Attribute>, value: T) {
        self.clear(attributes);
        let number = LitInt::from(proc_macro2::Literal::usize_unsuffixed(value.number()));
        attributes.push(Attribute {
            pound_token: Default::default(),
            style: AttrStyle::Outer,
            bracket_token: Default::default(),
            meta: Meta::NameValue(MetaNameValue {
                path: Ident::new(self.name, Span::call_site()).into(),
                eq_token: Default::default(),
                value: Expr::Lit(ExprLit { attrs: Vec::new(), lit: number.into() }),
            }),
        });
    }

    pub fn clear(self, attributes: &mut Vec<Attribute>) {
        attributes.retain(|attribute| !self.is(attribute));
    }

    /// As [`get`](Self::get), on an expression.
    pub fn of(self, expr: &Expr) -> Option<T> {
        self.get(match expr {
            Expr::Assign(assign) => &assign.attrs,
            Expr::Call(call) => &call.attrs,
            Expr::Closure(closure) => &closure.attrs,
            Expr::Index(element) => &element.attrs,
            Expr::Match(branch) => &branch.attrs,
            Expr::MethodCall(call) => &call.attrs,
            Expr::Path(path) => &path.attrs,
            Expr::Struct(value) => &value.attrs,
            Expr::Tuple(tuple) => &tuple.attrs,
            _ => return None,
        })
    }

    /// Takes this mark off an expression, and returns what it held.
    pub fn take(self, expr: &mut Expr) -> Option<T> {
        let value = self.of(expr)?;
        self.clear(attributes_mut(expr)?);
        Some(value)
    }

    /// As [`set`](Self::set), on an expression.
    pub fn put(self, expr: &mut Expr, value: T) {
        if let Some(attributes) = attributes_mut(expr) {
            self.set(attributes, value);
        }
    }
}

/// The attributes of the kinds of expression that take marks.
pub fn attributes_mut(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
    match expr {
        Expr::Assign(assign) => Some(&mut assign.attrs),
        Expr::Call(call) => Some(&mut call.attrs),
        Expr::Closure(closure) => Some(&mut closure.attrs),
        Expr::Index(element) => Some(&mut element.attrs),
        Expr::Match(branch) => Some(&mut branch.attrs),
        Expr::MethodCall(call) => Some(&mut call.attrs),
        Expr::Path(path) => Some(&mut path.attrs),
        Expr::Struct(value) => Some(&mut value.attrs),
        Expr::Tuple(tuple) => Some(&mut tuple.attrs),
        _ => None,
    }
}

/// Removes every mark.
pub fn clear_all(attributes: &mut Vec<Attribute>) {
    attributes
        .retain(|attribute| !attribute.path().get_ident().is_some_and(|name| name.to_string().starts_with(PREFIX)));
}

/// The variable that an expression is, if it is just a variable's name.
pub fn variable(expr: &Expr) -> Option<VariableId> {
    Mark::Variable.of(super::bare(expr))
}

/// Every variable that an expression names, in order, with repeats.
pub fn variables_used(expr: &Expr) -> Vec<VariableId> {
    let mut used = Vec::new();
    super::search(expr, |expr| {
        used.extend(Mark::Variable.of(expr));
        true
    });
    used
}

#[derive(Default)]
struct Bindings(Vec<VariableId>);

impl syn::visit::Visit<'_> for Bindings {
    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.0.extend(Mark::Variable.get(&binding.attrs).filter(|variable| !self.0.contains(variable)));
        syn::visit::visit_pat_ident(self, binding);
    }
}

/// The variables that a pattern binds, in order.
pub fn variables_bound(pattern: &Pat) -> Vec<VariableId> {
    let mut bindings = Bindings::default();
    syn::visit::Visit::visit_pat(&mut bindings, pattern);
    bindings.0
}

/// The variables that are declared anywhere in an expression.
pub fn variables_declared(expr: &Expr) -> Vec<VariableId> {
    let mut bindings = Bindings::default();
    syn::visit::Visit::visit_expr(&mut bindings, expr);
    bindings.0
}

/// The variables that an expression names but does not declare, once each.
pub fn variables_free(expr: &Expr) -> Vec<VariableId> {
    let mut known = variables_declared(expr);
    let declared = known.len();
    for variable in variables_used(expr) {
        if !known.contains(&variable) {
            known.push(variable);
        }
    }
    known.split_off(declared)
}

/// Replaces each variable of a pattern by `_`, unless `is_kept`.
pub fn keep_names(pattern: &mut Pat, is_kept: &dyn Fn(&syn::PatIdent) -> bool) {
    struct Keep<'a>(&'a dyn Fn(&syn::PatIdent) -> bool);

    impl VisitMut for Keep<'_> {
        fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
            self.visit_pat_mut(&mut field.pat);
            if !matches!(*field.pat, Pat::Ident(_)) {
                field.colon_token.get_or_insert_default();
            }
        }

        fn visit_pat_mut(&mut self, pattern: &mut Pat) {
            visit_mut::visit_pat_mut(self, pattern);
            if let Pat::Ident(binding) = pattern
                && Mark::Variable.get(&binding.attrs).is_some()
                && !self.0(binding)
            {
                *pattern = binding.subpat.take().map_or(syn::parse_quote!(_), |(_, inner)| *inner);
            }
        }
    }

    Keep(is_kept).visit_pat_mut(pattern);
}
