//! Rewrites handlers, and closures that are given to standard adaptors, as simpler Rust.

pub mod adaptors;
mod chains;
pub mod handlers;
mod inline;
pub mod local_closures;

use crate::emit::runtime;
use crate::program::{Program, RegionId, SiteKind, VariableId};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, attributes_mut, variables_declared, variables_free};
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, start_of, tails, take};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprCall, Ident, Pat, Stmt};

pub fn bodies(program: &mut Program) {
    program.change_bodies(|program, function, body| {
        if program.needs_rewriting(function) {
            Desugarer { program, function, reset_locals: None, names: 0 }.visit_expr_mut(body);
        }
    });
}

/// The closure in `&closure`, `&mut closure` or `Box::new(closure)`, or else the expression itself.
pub fn passed_mut(argument: &mut Expr) -> &mut Expr {
    let is_boxed = matches!(bare(argument), Expr::Call(call) if call.args.len() == 1 && {
        matches!(&*call.func, Expr::Path(path) if path.path.segments.iter().map(|it| &it.ident).eq(["Box", "new"]))
    });
    match (is_boxed, bare_mut(argument)) {
        (_, Expr::Reference(reference)) => passed_mut(&mut reference.expr),
        (true, Expr::Call(boxed)) => passed_mut(&mut boxed.args[0]),
        (_, other) => other,
    }
}

/// The call of a path that was passed as a function. The path's site becomes the call's.
pub fn called(program: &mut Program, mut function: Expr, arguments: Vec<Expr>) -> Expr {
    let site = Mark::Site.of(&function);
    Mark::Site.clear(attributes_mut(&mut function).expect("a path takes marks"));
    let paren_token = syn::token::Paren(start_of(&function));
    let mut call =
        ExprCall { attrs: Vec::new(), func: Box::new(function), paren_token, args: arguments.into_iter().collect() };
    if let Some(id) = site {
        Mark::Site.set(&mut call.attrs, id);
        let site = &mut program.sites[id];
        if site.kind == SiteKind::Passed {
            site.kind = if site.callees[0] < program.functions.len() { SiteKind::Call } else { SiteKind::LocalCall };
        }
    }
    Expr::Call(call)
}

/// `e?` becomes a `match` with a `return` in it.
pub fn spell_out_try(expr: &mut Expr) {
    let Expr::Try(tried) = expr else { return };
    let (span, runtime) = (tried.question_token.span, runtime(tried.question_token.span));
    *expr = template!(span, [take(&mut tried.expr)] => (match #runtime::Try::branch(_0) {
        #runtime::Continue(__output) => __output,
        #runtime::Break(__residual) => return #runtime::FromResidual::from_residual(__residual),
    }));
}

struct Desugarer<'a> {
    program: &'a mut Program,
    function: RegionId,
    /// Inside a reset, the variables that it declares.
    reset_locals: Option<Vec<VariableId>>,
    names: usize,
}

impl Desugarer<'_> {
    /// A name that nothing else in the function has.
    fn fresh(&mut self, role: &str) -> Ident {
        self.names += 1;
        Ident::new(&format!("__{role}{}", self.names), proc_macro2::Span::mixed_site())
    }

    fn refuse(&mut self, error: syn::Error) {
        self.program.functions[self.function].errors.push(error);
    }

    /// The two sides of `let x = x`, which moves a variable into an inner scope.
    fn rebinding(&self, variable: VariableId) -> (Pat, Expr) {
        let variable = &self.program.variables[variable];
        let (name, mutability) = (&variable.ident, variable.is_mutable.then(<syn::Token![mut]>::default));
        // The first `mut` would be warned of, if all that changes the variable were in the inner scope.
        let value = if variable.is_mutable {
            template!(name.span(), [] => { let _ = &mut #name; #name })
        } else {
            syn::parse_quote!(#name)
        };
        (syn::parse_quote!(#mutability #name), value)
    }

    /// `reset!(move body)` starts with `let x = x` for each variable from outside.
    fn reset(&mut self, reset: &mut ExprCall) {
        let is_move = macros::after_move(macros::original(reset).tokens.clone()).is_some();
        let (span, body) = (start_of(&reset.args[0]), &mut reset.args[0]);
        if let [last] = tails(body)[..]
            && handlers::never_yields(last)
        {
            self.program.sites[Mark::Site.of(bare(last)).expect("a shift has a site")].ends_reset = true;
        }
        let mut taken = if is_move { variables_free(body) } else { Vec::new() };
        taken.retain(|&id| self.program.variables[id].ident != "self");
        self.inside_reset(body, &taken);
        for id in taken.into_iter().rev() {
            let (mut pattern, value) = self.rebinding(id);
            // A lone reset cannot see how its variables are declared.
            if let (true, Pat::Ident(binding)) = (self.program.is_lone_reset, &mut pattern) {
                binding.mutability.get_or_insert_default();
            }
            *body = template!(span, [pattern, value, take(body)] => { #[allow(unused_mut)] let _0 = _1; #[allow(unused_braces)] _2 });
        }
    }

    fn inside_reset(&mut self, body: &mut Expr, taken: &[VariableId]) {
        let outer = self.reset_locals.replace([&variables_declared(body), taken].concat());
        self.visit_expr_mut(body);
        self.reset_locals = outer;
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
            (Some(Kind::Reset), Expr::Call(reset)) => self.reset(reset),
            (Some(Kind::Shift), _) => self.shift(expr, false),
            (_, Expr::Binary(_)) => self.binary(expr),
            _ => {
                // A chain is taken whole, so this comes before its parts are visited.
                let _ = self.chain(expr) || self.adaptor(expr);
                visit_mut::visit_expr_mut(self, expr);
            }
        }
    }
}
