//! Has `rustc` refuse two things that closures would get wrong, and that the macro cannot see.

use super::Lowerer;
use crate::closures::ir::{Block, Statement, Value};
use crate::closures::uses::{Role, Usage, is_temporary, operands, usage};
use crate::emit::runtime;
use crate::program::{Program, RegionId};
use crate::syntax::marks::{Mark, clear_all, variable, variables_bound};
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, generated, last_name, start_of, take};
use proc_macro2::Span;
use quote::quote_spanned;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Pat, Stmt};

impl Lowerer<'_> {
    /// Closures drop the temporaries of a tail before the locals, as edition 2024 does. Earlier editions do not.
    pub(super) fn check_tail(&self, stmts: &[Stmt], tail: &mut Expr) {
        let declared =
            stmts.iter().filter_map(|stmt| if let Stmt::Local(local) = stmt { Some(&local.pat) } else { None });
        let mut locals = declared.flat_map(variables_bound);
        if locals.any(|id| self.program.variables[id].ty.may_show_its_drop()) {
            self.check_temporaries(tail, Role::Value);
        }
    }

    /// Refuses, before edition 2024, the temporaries of `expr` that have destructors. Clones have no order to keep.
    pub(super) fn check_temporaries(&self, expr: &mut Expr, role: Role) {
        if self.is_multi_shot {
            return;
        }
        let ty = self.program.type_of(expr, &self.program.functions[self.function]);
        let is_checked = role == Role::Place && is_temporary(expr) && ty.may_show_its_drop();
        let takes_receiver = crate::closures::uses::takes_receiver(self.program, self.function, expr);
        for (at, (operand, role)) in operands(expr).into_iter().enumerate() {
            self.check_temporaries(operand, if at == 0 && takes_receiver { Role::Value } else { role });
        }
        if is_checked {
            Mark::DroppedEarly.put(bare_mut(expr), 0);
        }
    }

    /// The check of a shifting call's value, which has a name.
    pub(super) fn check_named(&mut self, name: Expr) {
        let (span, runtime) = (start_of(&name), runtime(start_of(&name)));
        let value = dropped_early(template!(span, [] => ty.never()), span);
        let check = Expr::Verbatim(quote_spanned!(generated(span)=> |ty| _ = #value));
        let check = template!(span, [name, check] => #runtime::type_of(&_0).check(_1));
        self.out.push(Statement::Plain(Stmt::Expr(check, Some(Default::default()))));
    }
}

/// What `into_iter` does with a boxed slice shows the edition of the code at `span`.
pub fn dropped_early(temporary: Expr, span: Span) -> Expr {
    let (runtime, into_iter) = (runtime(span), Ident::new("into_iter", span));
    template!(span, [temporary] => #runtime::dropped_early(_0, || {
        #[allow(boxed_slice_into_iter)]
        return #runtime::edition(#runtime::boxed_slice().#into_iter());
    }))
}

/// A pattern that names every field is taken to move them, but a type with a destructor only has them copied.
pub struct Destructurings<'a> {
    pub program: &'a Program,
    pub function: RegionId,
}

impl Destructurings<'_> {
    pub fn block(&mut self, block: &mut Block) {
        for mut statement in std::mem::take(&mut block.statements) {
            let check = match &mut statement {
                Statement::Plain(stmt) => {
                    self.visit_stmt_mut(stmt);
                    None
                }
                Statement::Let(local) => self.local(local),
                Statement::Bind(_, _, value) => self.value(value),
                _ => None,
            };
            block.statements.extend(check.map(Statement::Plain).into_iter().chain([statement]));
        }
        let check = self.value(&mut block.tail);
        block.statements.extend(check.map(Statement::Plain));
    }

    fn value(&mut self, value: &mut Value) -> Option<Stmt> {
        value.blocks_mut().into_iter().for_each(|block| self.block(block));
        match value {
            Value::Match(scrutinee, arms) => {
                return self.check(scrutinee, arms.iter().map(|arm| &arm.pattern).collect());
            }
            Value::Plain(expr) | Value::Call(expr) | Value::If(expr, ..) => self.visit_expr_mut(expr),
            _ => {}
        }
        None
    }

    fn local(&mut self, local: &mut syn::Local) -> Option<Stmt> {
        self.visit_local_mut(local);
        let pattern = if let Pat::Type(typed) = &local.pat { &typed.pat } else { &local.pat };
        self.check(&local.init.as_ref()?.expr, vec![pattern])
    }

    fn check(&self, scrutinee: &Expr, patterns: Vec<&Pat>) -> Option<Stmt> {
        let id = variable(scrutinee).filter(|_| usage(bare(scrutinee)) == Some(Usage::Move))?;
        let mut unseen = Unseen { checks: self, is_found: false };
        patterns.iter().for_each(|pattern| unseen.visit_pat(pattern));
        if !unseen.is_found || !self.program.variables[id].ty.may_show_its_drop() {
            return None;
        }
        let (span, runtime, mut whole) = (start_of(scrutinee), runtime(start_of(scrutinee)), scrutinee.clone());
        Mark::Usage.put(bare_mut(&mut whole), Usage::Share as usize);
        let patterns = patterns.into_iter().map(|pattern| {
            let mut pattern = pattern.clone();
            Unmark.visit_pat_mut(&mut pattern);
            pattern
        });
        let parts = quote_spanned!(generated(span)=> |ty| {
            let whole = ty.never();
            #[allow(unused, unreachable_patterns)]
            ty.destructured_by(|| match whole { #(#patterns => {})* _ => {} });
        });
        let check = template!(span, [whole, Expr::Verbatim(parts)] => #runtime::type_of(&_0).check(_1));
        Some(Stmt::Expr(check, Some(Default::default())))
    }
}

impl VisitMut for Destructurings<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        for mut stmt in std::mem::take(&mut block.stmts) {
            match &mut stmt {
                Stmt::Local(local) => block.stmts.extend(self.local(local)),
                other => self.visit_stmt_mut(other),
            }
            block.stmts.push(stmt);
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        // What a closure takes is dropped with the closure.
        if crate::syntax::is_deferred(expr) {
            return;
        }
        visit_mut::visit_expr_mut(self, expr);
        let Expr::Match(branch) = expr else { return };
        if let Some(Stmt::Expr(check, _)) = self.check(&branch.expr, branch.arms.iter().map(|arm| &arm.pat).collect()) {
            *expr = template!(start_of(expr), [check, take(expr)] => { _0; _1 });
        }
    }
}

/// Looks for a constructor that is neither in sight nor standard.
struct Unseen<'a> {
    checks: &'a Destructurings<'a>,
    is_found: bool,
}

impl Visit<'_> for Unseen<'_> {
    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let Destructurings { program, function } = *self.checks;
        self.is_found |= !["Some", "None", "Ok", "Err", "Continue", "Break"].contains(&&*last_name(path))
            && program.constructor(path, &program.functions[function]).is_none();
    }
}

struct Unmark;

impl VisitMut for Unmark {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<syn::Attribute>) {
        clear_all(attributes);
    }
}
