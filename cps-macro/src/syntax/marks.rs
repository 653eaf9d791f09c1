//! Numbers that the passes leave on the tree, as attributes. They are removed before anything is printed.

use proc_macro2::Span;
use syn::{AttrStyle, Attribute, Expr, ExprLit, Ident, Lit, LitInt, Meta, MetaNameValue, Pat};

#[derive(Clone, Copy)]
pub enum Mark {
    /// On a function: its place in the program.
    Function,
    /// On a path or a binding: its variable.
    Variable,
    /// On a call, or what is passed as a function: its site.
    Site,
    /// On a `reset!`, or a handler: its region.
    Region,
    /// On an opened macro call: its kind.
    Macro,
    /// On an argument that stands for `{name}` in a format string.
    Captured,
    /// On a variable: what is done with it.
    Usage,
    /// On a variable that has been given a generated name.
    Renamed,
    /// On a variable in chained closures: its place in the list of uses.
    Use,
    /// On the name of a loan that a `let` is given: whether the function's result may borrow from it.
    Loan,
    /// On a call in a coroutine that may change the answer type: its place in the list of such calls.
    Stage,
    /// On the `cx` that a handler in place names, which a coroutine calls `task`.
    Context,
    /// On the `match` that an adaptor becomes: its arm is to own, and drop, what the closures in it would have.
    Captures,
    /// On the `match` that a chain becomes: how many of its operands are temporaries, to be dropped with the statement.
    Lasting,
}

const NAMES: [&str; 14] = [
    "__function",
    "__variable",
    "__site",
    "__region",
    "__macro",
    "__captured",
    "__usage",
    "__renamed",
    "__use",
    "__loan",
    "__stage",
    "__context",
    "__captures",
    "__lasting",
];

impl Mark {
    fn is(self, attribute: &Attribute) -> bool {
        attribute.path().is_ident(NAMES[self as usize])
    }

    pub fn get(self, attributes: &[Attribute]) -> Option<usize> {
        match &attributes.iter().find(|attribute| self.is(attribute))?.meta {
            Meta::NameValue(MetaNameValue { value: Expr::Lit(ExprLit { lit: Lit::Int(number), .. }), .. }) => {
                number.base10_parse().ok()
            }
            _ => None,
        }
    }

    pub fn set(self, attributes: &mut Vec<Attribute>, number: usize) {
        self.clear(attributes);
        let number = LitInt::from(proc_macro2::Literal::usize_unsuffixed(number));
        attributes.push(Attribute {
            pound_token: Default::default(),
            style: AttrStyle::Outer,
            bracket_token: Default::default(),
            meta: Meta::NameValue(MetaNameValue {
                path: Ident::new(NAMES[self as usize], Span::call_site()).into(),
                eq_token: Default::default(),
                value: Expr::Lit(ExprLit { attrs: Vec::new(), lit: number.into() }),
            }),
        });
    }

    pub fn clear(self, attributes: &mut Vec<Attribute>) {
        attributes.retain(|attribute| !self.is(attribute));
    }

    pub fn of(self, expr: &Expr) -> Option<usize> {
        self.get(match expr {
            Expr::Assign(assign) => &assign.attrs,
            Expr::Call(call) => &call.attrs,
            Expr::Closure(closure) => &closure.attrs,
            Expr::Match(branch) => &branch.attrs,
            Expr::MethodCall(call) => &call.attrs,
            Expr::Path(path) => &path.attrs,
            Expr::Struct(value) => &value.attrs,
            _ => return None,
        })
    }

    /// Takes this mark off an expression, and returns its number.
    pub fn take(self, expr: &mut Expr) -> Option<usize> {
        let number = self.of(expr)?;
        self.clear(attributes_mut(expr)?);
        Some(number)
    }

    pub fn put(self, expr: &mut Expr, number: usize) {
        if let Some(attributes) = attributes_mut(expr) {
            self.set(attributes, number);
        }
    }
}

/// The attributes of the kinds of expression that take marks.
pub fn attributes_mut(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
    match expr {
        Expr::Assign(assign) => Some(&mut assign.attrs),
        Expr::Call(call) => Some(&mut call.attrs),
        Expr::Closure(closure) => Some(&mut closure.attrs),
        Expr::Match(branch) => Some(&mut branch.attrs),
        Expr::MethodCall(call) => Some(&mut call.attrs),
        Expr::Path(path) => Some(&mut path.attrs),
        Expr::Struct(value) => Some(&mut value.attrs),
        _ => None,
    }
}

pub fn clear_all(attributes: &mut Vec<Attribute>) {
    attributes.retain(|attribute| !NAMES.iter().any(|name| attribute.path().is_ident(name)));
}

/// The variable that an expression is.
pub fn variable(expr: &Expr) -> Option<usize> {
    Mark::Variable.of(super::bare(expr))
}

/// Every variable that an expression names, in order, with repeats.
pub fn variables_used(expr: &Expr) -> Vec<usize> {
    let mut used = Vec::new();
    super::search(expr, |expr| {
        used.extend(Mark::Variable.of(expr));
        true
    });
    used
}

#[derive(Default)]
struct Bindings(Vec<usize>);

impl syn::visit::Visit<'_> for Bindings {
    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.0.extend(Mark::Variable.get(&binding.attrs).filter(|variable| !self.0.contains(variable)));
        syn::visit::visit_pat_ident(self, binding);
    }
}

/// The variables that a pattern binds, in order.
pub fn variables_bound(pattern: &Pat) -> Vec<usize> {
    let mut bindings = Bindings::default();
    syn::visit::Visit::visit_pat(&mut bindings, pattern);
    bindings.0
}

/// The variables that are declared anywhere in an expression.
pub fn variables_declared(expr: &Expr) -> Vec<usize> {
    let mut bindings = Bindings::default();
    syn::visit::Visit::visit_expr(&mut bindings, expr);
    bindings.0
}

/// The variables that an expression names but does not declare, once each.
pub fn variables_free(expr: &Expr) -> Vec<usize> {
    let mut known = variables_declared(expr);
    let declared = known.len();
    for variable in variables_used(expr) {
        if !known.contains(&variable) {
            known.push(variable);
        }
    }
    known.split_off(declared)
}
