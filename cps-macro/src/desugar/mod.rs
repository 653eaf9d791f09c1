//! Rewrites the conveniences in a body as simpler Rust, so that the back ends need to know only calls that shift.
//!
//! | Written | Becomes | In |
//! |---|---|---|
//! | `shift!(\|k\| …)` | A call of the runtime, with a closure that owns what it uses | `shifts.rs`, `resumes.rs` |
//! | The same, if it ignores `k` or calls it last | The handler's code, in place | `in_place.rs` |
//! | `prompt!`, `wind!` and the other operators | A call of the runtime, with the body as a closure | `operators.rs`, `exits.rs` |
//! | `option.map(\|x\| f(x))`, where `f` shifts | A `match` | `adaptors.rs`, `inline.rs` |
//! | `items.map(\|x\| f(x)).sum()` | A loop | `chains.rs`, `inline.rs` |
//!
//! The table that it returns says which [`Operation`] of the runtime each shift and operator has become.

mod adaptors;
mod chains;
pub mod exits;
mod in_place;
pub mod inline;
pub mod macro_operands;
mod operation;
pub mod operators;
mod resumes;
mod shifts;

pub use operation::{ContinuationCall, Operation, Operations};

use crate::checks;
use crate::errors::Errors;
use crate::find::Shifts;
use crate::handlers::Handlers;
use crate::ids::{FunctionId, SiteId, VariableId};
use crate::resolve::{Resolved, SiteKind, Variable};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, attributes_mut, variable, variables_declared, variables_free};
use crate::syntax::operators::Operator;
use crate::syntax::template::template;
use crate::syntax::{bare, search, start_of, tails, take};
use crate::ty::Ty;
use inline::FreshNames;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprCall, Ident, Pat, Stmt};

/// Rewrites the bodies in `program`, and keeps its sites and variables up to date with them.
pub fn run(program: &mut Resolved, shifts: &Shifts, handlers: &Handlers, errors: &mut Errors) -> Operations {
    let mut operations = Operations::default();
    for function in program.functions.ids().filter(|&function| shifts.needs_rewriting(function)) {
        program.change_body(function, |program, body| {
            let (operations, tags) = (&mut operations, tags_named(body));
            let (delimiters, ending_resets, names) = Default::default();
            Desugarer {
                program,
                shifts,
                handlers,
                operations,
                errors,
                function,
                delimiters,
                tags,
                ending_resets,
                names,
            }
            .visit_expr_mut(body);
        });
    }
    operations
}

/// `function(arguments)`, for a path that was passed as a function, as in `map(function)`. The path's site becomes the
/// call's.
pub fn called(program: &mut Resolved, mut function: Expr, arguments: Vec<Expr>) -> Expr {
    let site = Mark::Site.of(&function);
    Mark::Site.clear(attributes_mut(&mut function).expect("a path takes marks"));
    let paren_token = syn::token::Paren(start_of(&function));
    let mut call =
        ExprCall { attrs: Vec::new(), func: Box::new(function), paren_token, args: arguments.into_iter().collect() };
    if let Some(id) = site {
        Mark::Site.set(&mut call.attrs, id);
        let site = &program.sites[id];
        if site.kind == SiteKind::Passed {
            program.sites[id].kind =
                if program.is_function(site.callees[0]) { SiteKind::Call } else { SiteKind::LocalCall };
        }
    }
    Expr::Call(call)
}

/// The variables that the shifts in a body take as their tags.
fn tags_named(body: &Expr) -> Vec<VariableId> {
    let mut tags = Vec::new();
    search(body, |expr| {
        if let (Some(Kind::Shift), Expr::Call(shift)) = (macros::kind(expr), expr) {
            tags.extend(shift.args.get(1).and_then(variable));
        }
        true
    });
    tags
}

struct Desugarer<'a> {
    program: &'a mut Resolved,
    shifts: &'a Shifts,
    handlers: &'a Handlers,
    operations: &'a mut Operations,
    errors: &'a mut Errors,
    function: FunctionId,
    /// The resets, prompts and handlers around the current expression, innermost last.
    delimiters: Vec<Delimiter>,
    /// The variables that shifts in this function take as their tags.
    tags: Vec<VariableId>,
    /// The shifts that are all of their reset's value.
    ending_resets: Vec<SiteId>,
    names: FreshNames,
}

/// A `reset!`, a `prompt!` or a handler: something that a shift can stop at.
struct Delimiter {
    is_reset: bool,
    /// For a `prompt!`, the variable that holds its tag.
    tag: Option<VariableId>,
    /// The variables that it declares or takes.
    locals: Vec<VariableId>,
}

impl Desugarer<'_> {
    fn record(&mut self, site: SiteId, operation: Operation) {
        self.operations.0.insert(site, operation);
    }

    fn type_of(&self, expr: &Expr) -> Ty {
        self.program.type_of(expr, &self.program.functions[self.function])
    }

    fn shifts(&self, expr: &Expr) -> bool {
        self.shifts.within(self.program, expr)
    }

    /// The variables that the continuation of a shift to this tag would own, or `None` if that is all of the
    /// function's.
    fn locals_under(&self, tag: Option<&Expr>) -> Option<&[VariableId]> {
        let stops = |it: &&Delimiter| tag.is_none_or(|tag| it.is_reset || it.tag.is_some() && it.tag == variable(tag));
        self.delimiters.iter().rfind(stops).map(|delimiter| &delimiter.locals[..])
    }

    /// A name that nothing else in the function has.
    fn fresh(&mut self, role: &str) -> Ident {
        self.names.next(role)
    }

    fn refuse(&mut self, error: syn::Error) {
        self.errors.add(self.function, error);
    }

    /// The two sides of `let x = x`, which moves a variable into an inner scope.
    fn rebinding(&self, variable: VariableId) -> (Pat, Expr) {
        let variable = &self.program.variables[variable];
        let (name, mutability) = (&variable.ident, variable.is_mutable.then(<syn::Token![mut]>::default));
        // Without the borrow, `rustc` would call the `mut` of the original needless if only the inner variable were
        // changed.
        let value = if variable.is_mutable {
            template!(name.span(), [] => { let _ = &mut #name; #name })
        } else {
            syn::parse_quote!(#name)
        };
        (syn::parse_quote!(#mutability #name), value)
    }

    /// Desugars the body of a `reset!`. `reset!(move body)` also gains a `let x = x;` for each variable from outside.
    fn reset(&mut self, expr: &mut Expr) {
        let Expr::Call(reset) = expr else { unreachable!("an opened macro is a call") };
        let is_move = macros::after_move(macros::original(reset).tokens.clone()).is_some();
        let body = &mut reset.args[0];
        if let [last] = tails(body)[..]
            && shifts::never_yields(last)
        {
            self.ending_resets.extend(Mark::Site.of(bare(last)));
        }
        let mut taken = if is_move { variables_free(body) } else { Vec::new() };
        taken.retain(|&id| self.program.variables[id].ident != "self");
        self.inside_reset(body, &taken);
        *body = self.taking_in(&taken, take(body));
        let names: Vec<Ident> = taken.iter().map(|&id| self.program.variables[id].ident.clone()).collect();
        *expr = self.touching(&taken, checks::originals_unchanged(&names, take(expr)));
    }

    /// Puts `let _ = &mut x;` before `taker`, for each `mut` variable that it takes. If only the taken copy were
    /// changed, `rustc` would call the `mut` of the original needless.
    fn touching(&self, taken: &[VariableId], taker: Expr) -> Expr {
        let variables = taken.iter().map(|&id| &self.program.variables[id]).filter(|it| it.is_mutable);
        variables.fold(
            taker,
            |taker, Variable { ident, .. }| template!(start_of(&taker), [taker] => ({ let _ = &mut #ident; _0 })),
        )
    }

    /// `{ let x = x; body }` for each of these variables, so that the body's frames own them.
    fn taking_in(&self, taken: &[VariableId], body: Expr) -> Expr {
        // A lone reset cannot see whether its variables are `mut`, so it takes each to be.
        let is_callee = |id: VariableId| crate::collect::is_captured_callee(&self.program.variables[id].ident);
        self.taking_in_as(taken, body, &|id| self.program.is_lone_reset && !is_callee(id))
    }

    fn taking_in_as(&self, taken: &[VariableId], body: Expr, may_change: &dyn Fn(VariableId) -> bool) -> Expr {
        taken.iter().rev().filter(|&&id| self.program.variables[id].ident != "self").fold(body, |body, &id| {
            let Variable { ident, is_mutable, .. } = &self.program.variables[id];
            let mutability = (*is_mutable || may_change(id)).then(<syn::Token![mut]>::default);
            let pattern: Pat = syn::parse_quote!(#mutability #ident);
            template!(start_of(&body), [pattern, body] => { let _0 = #ident; _1 })
        })
    }

    fn inside_reset(&mut self, body: &mut Expr, taken: &[VariableId]) {
        self.inside(body, Delimiter { is_reset: true, tag: None, locals: taken.to_vec() });
    }

    fn inside_prompt(&mut self, body: &mut Expr, tag: Option<VariableId>, taken: &[VariableId]) {
        self.inside(body, Delimiter { is_reset: false, tag, locals: taken.to_vec() });
    }

    fn inside(&mut self, body: &mut Expr, mut delimiter: Delimiter) {
        delimiter.locals.extend(variables_declared(body));
        self.delimiters.push(delimiter);
        self.visit_expr_mut(body);
        self.delimiters.pop();
    }
}

impl VisitMut for Desugarer<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}

    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        if let Stmt::Expr(expr, Some(_)) = stmt
            && macros::kind(expr) == Some(Kind::Shift)
        {
            return self.shift(expr, true);
        }
        let is_loop = matches!(stmt, Stmt::Expr(Expr::ForLoop(_), _));
        visit_mut::visit_stmt_mut(self, stmt);
        if let (true, Stmt::Expr(Expr::Paren(_), semicolon)) = (is_loop, stmt) {
            semicolon.get_or_insert_default();
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match (macros::kind(expr), &mut *expr) {
            (Some(Kind::Reset), _) => self.reset(expr),
            (Some(Kind::Shift), _) => self.shift(expr, false),
            (Some(Kind::Operator), _) => self.operator(Operator::of(expr).expect("it is one"), expr),
            (Some(Kind::Shifting), Expr::Call(call)) => {
                let taken = self.shifting(call);
                *expr = self.touching(&taken, take(expr));
            }
            (_, Expr::Binary(_)) => self.binary(expr),
            _ => {
                // An iterator chain is rewritten as a whole, so that is tried before its parts are visited.
                let _ = self.chain(expr) || self.adaptor(expr);
                visit_mut::visit_expr_mut(self, expr);
            }
        }
    }
}
