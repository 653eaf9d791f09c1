//! Has a lone `shifting!(multi, move …)` keep the closures that it calls.
//!
//! What a `move` closure has captured ends with its first shift, unless its body takes it in as a local. In `score(x)`,
//! a lone `shifting!` cannot see whether `score` is a captured variable or a function. So
//! `let callee = score;` goes before it, which works for both. Each call gets its own, as a function may be generic.

use crate::mode::Mode;
use crate::syntax::closures::passed_mut;
use crate::syntax::macros::{self, Kind};
use crate::syntax::template::template;
use crate::syntax::{bare_mut, contains, generated, is_capitalised, is_deferred, name_of, start_of, take};
use quote::{ToTokens, format_ident};
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Stmt};

const PREFIX: &str = "__callee";
/// For a call before the first shift, which may change its callee.
const EARLY_PREFIX: &str = "__early_callee";

/// Whether this is one of those variables. It must not be `mut`, or a call could not consume it.
pub fn is_captured_callee(name: &Ident) -> bool {
    name_of(name).starts_with(PREFIX)
}

/// Rewrites `lone`, if it is such a `shifting!`.
pub fn take_in(lone: &mut Expr) {
    let (Some(Kind::Shifting), Expr::Call(call)) = (macros::kind(lone), &mut *lone) else { return };
    let has_flags = macros::flags(macros::original(call)) != Some(Mode::ONCE);
    let Expr::Closure(closure) = bare_mut(&mut call.args[0]) else { return };
    if !has_flags || closure.capture.is_none() {
        return;
    }
    let mut callees = Callees::default();
    callees.visit_expr_closure(closure);
    if !matches!(*closure.body, Expr::Block(_)) {
        *closure.body = template!(start_of(&closure.body), [take(&mut closure.body)] => { _0 });
    }
    let Expr::Block(syn::ExprBlock { block, .. }) = &mut *closure.body else { unreachable!("it was made one") };
    let Some(first) = block.stmts.iter().position(may_shift).filter(|_| !callees.has_glob) else { return };
    for (at, stmt) in block.stmts.iter_mut().enumerate() {
        callees.prefix = if at < first { EARLY_PREFIX } else { PREFIX };
        callees.visit_stmt_mut(stmt);
    }
    let outer = callees.renamed.iter().map(|(name, written)| binding(name, written));
    if !callees.renamed.is_empty() {
        let brace_token = syn::token::Brace(generated(start_of(lone)));
        let whole = syn::Block { brace_token, stmts: outer.chain([Stmt::Expr(take(lone), None)]).collect() };
        *lone = template!(brace_token.span.join(), [whole] => (_0));
    }
}

fn binding(name: &Ident, written: &Ident) -> Stmt {
    // As mere tokens, a function's name is not taken for a variable.
    let value = Expr::Verbatim(written.to_token_stream());
    let Expr::Block(mut block) = template!(name.span(), [value] => { let #name = _0; }) else {
        unreachable!("it is a block")
    };
    block.block.stmts.remove(0)
}

fn may_shift(stmt: &Stmt) -> bool {
    let code = match stmt {
        Stmt::Expr(code, _) => code,
        Stmt::Local(syn::Local { init: Some(init), .. }) => &init.expr,
        _ => return false,
    };
    contains(code, |part| is_mark(part) || matches!(macros::kind(part), Some(Kind::Shift | Kind::Operator)))
}

fn is_mark(expr: &Expr) -> bool {
    matches!(expr, Expr::MethodCall(call) if call.method == "cps")
}

#[derive(Default)]
struct Callees {
    /// The names that the closure declares, or uses as variables anyway.
    known: Vec<String>,
    /// It has a `use …::*`, which may declare any name.
    has_glob: bool,
    prefix: &'static str,
    /// For each call, its callee's new name and the written one.
    renamed: Vec<(Ident, Ident)>,
}

fn called_name(expr: &Expr) -> Option<&Ident> {
    let Expr::Call(call) = expr else { return None };
    let Expr::Path(path) = &*call.func else { return None };
    path.path.get_ident().filter(|_| path.qself.is_none())
}

impl Visit<'_> for Callees {
    fn visit_item(&mut self, item: &syn::Item) {
        self.known.extend(crate::syntax::idents(item.to_token_stream()).iter().map(name_of));
        self.has_glob |= matches!(item, syn::Item::Use(it) if it.to_token_stream().to_string().contains('*'));
    }

    /// A macro that is a statement may declare any name that it is given.
    fn visit_stmt(&mut self, stmt: &Stmt) {
        if let Stmt::Expr(whole @ Expr::Call(call), _) = stmt
            && macros::kind(whole) == Some(Kind::Unknown)
        {
            self.known.extend(crate::syntax::idents(macros::original(call).tokens.clone()).iter().map(name_of));
        }
        visit::visit_stmt(self, stmt);
    }

    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.known.push(name_of(&binding.ident));
        visit::visit_pat_ident(self, binding);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Call(call) if called_name(expr).is_some() => call.args.iter().for_each(|it| self.visit_expr(it)),
            Expr::Path(path) => self.known.extend(path.path.get_ident().map(name_of)),
            _ => visit::visit_expr(self, expr),
        }
    }
}

impl VisitMut for Callees {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    /// A function that is called under a `#[cfg]` may not exist.
    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        if !crate::syntax::mentions(&*stmt, "cfg") {
            visit_mut::visit_stmt_mut(self, stmt);
        }
    }

    fn visit_expr_repeat_mut(&mut self, array: &mut syn::ExprRepeat) {
        self.visit_expr_mut(&mut array.expr);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        // An inner closure would have to borrow the local, where a function needed no borrow.
        if is_deferred(expr) || macros::kind(expr) == Some(Kind::Unknown) {
            return;
        }
        if let (true, Expr::MethodCall(mark)) = (is_mark(expr), &mut *expr) {
            return visit_mut::visit_expr_mut(self, bare_mut(&mut mark.receiver));
        }
        visit_mut::visit_expr_mut(self, expr);
        // Later passes know `drop` by its name.
        let is_unknown = |name: &String| !self.known.contains(name) && !is_capitalised(name) && name != "drop";
        let written = called_name(expr).filter(|name| is_unknown(&name_of(name))).cloned();
        let (Some(written), Expr::Call(call)) = (written, expr) else { return };
        // Only a function that is called by its own name tells a closure the types of its parameters.
        if call.args.iter_mut().any(|argument| matches!(passed_mut(argument), Expr::Closure(_))) {
            return;
        }
        let name = format_ident!("{}{}", self.prefix, self.renamed.len(), span = generated(written.span()));
        *call.func = syn::parse_quote!(#name);
        self.renamed.push((name, written));
    }
}
