//! Turns a body into the IR. Blocks and statements are here; [`operands`], [`control`] and [`guards`] have the rest of the language.
//!
//! [`recipes`] works out how a `&mut` can be found again after a fork, and [`calls`] which of them a fork is given.
//! [`temporaries`] keeps a fork from changing when a temporary is dropped.

mod accessors;
mod calls;
mod control;
mod ends;
mod finder;
mod guards;
mod indices;
mod lending;
mod operands;
mod order;
mod patterns;
mod recipes;
mod routes;
mod temporaries;

pub use accessors::prelude_check;
pub use control::chain_links;
pub use finder::{Step, step_of};
pub use guards::{Case, match_of};
pub use patterns::matched_again;

use super::ir::{Arm, Bind, Block, Body, Recipe, Role, Statement, Value, Variables};
use crate::desugar::exits::{spell_out_macro, spell_out_try};
use crate::emit::runtime;
use crate::ids::{FunctionId, RegionId, VariableId};
use crate::program::{Program, is_allowance};
use crate::resolve::{Site, SiteKind, Variable};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variables_bound, variables_used};
use crate::syntax::template::{block_expr, template};
use crate::syntax::{bare, idents, is_deferred, place_root, refusal, start_of, tails, take};
use crate::ty::Ty;
use crate::uses::{Classifier, is_temporary};
use proc_macro2::Span;
use std::collections::BTreeMap;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Ident, Item, Local, Pat, Stmt, Type};

/// `prelude` declares the parameters, or what the body takes in, from the names `inputs`.
pub fn body(
    program: &mut Program,
    region: RegionId,
    inputs: Vec<Ident>,
    prelude: Vec<Stmt>,
    mut body: Expr,
) -> syn::Result<Body> {
    crate::desugar::macro_operands::check(program, &program.shifts, &mut body);
    let mut lowerer = Lowerer {
        function: program.regions[region].function,
        region,
        program,
        locals: Variables::new(),
        roles: BTreeMap::new(),
        recipes: Vec::new(),
        counted: BTreeMap::new(),
        has_requests: has_request(&body),
        lost: Variables::new(),
        whole: body.clone(),
        out: Vec::new(),
        keeps_temporary: false,
        labels: 0,
        error: None,
    };
    lowerer.mark_changed_elements(&mut body);
    let mut block = lowerer.scope(|this| {
        prelude.into_iter().for_each(|stmt| this.statement(stmt, &variables_used(&body).into_iter().collect()));
        this.value(body)
    });
    lowerer.share_end(&mut block);
    block.change(&mut |expr| {
        lowerer.advance_counted(expr);
        Exits(lowerer.program).visit_expr_mut(expr);
    });
    let watched = lowerer.watched();
    let Lowerer { roles, recipes, lost, error, .. } = lowerer;
    error.map_or(Ok(Body { block, inputs, roles, recipes, lost, watched }), Err)
}

/// Whether a site has to end its segment. The others capture nothing, so they can leave as `?` does.
pub fn is_fork(program: &Program, region: RegionId, site: &Site) -> bool {
    let mode = program.mode_of(site);
    let calls_closure = site.kind == SiteKind::Parameter;
    mode.keeps || mode.unknown || calls_closure || program.effects[region].changes_answer
}

/// Whether code asks this pass for a route, or declares a loan. Such code is lowered as if it forked.
fn has_request(code: &Expr) -> bool {
    let mut found = false;
    crate::syntax::search(code, |part| {
        found |= crate::emit::generated_call(part, "route_to").is_some() || Mark::Loan.of(part).is_some();
        !is_deferred(part)
    });
    found
}

struct Lowerer<'a> {
    program: &'a mut Program,
    function: FunctionId,
    region: RegionId,
    /// The variables that the body has declared so far.
    locals: Variables,
    roles: BTreeMap<VariableId, Role>,
    recipes: Vec<Recipe>,
    /// The iterators over `&mut` that have become positions, each with the way to make it again.
    counted: BTreeMap<VariableId, Expr>,
    whole: Expr,
    /// See [`has_request`].
    has_requests: bool,
    lost: Variables,
    /// The block that is being made, so far.
    out: Vec<Entry>,
    /// The statement that is being lowered has a temporary that is alive across a fork.
    keeps_temporary: bool,
    labels: usize,
    error: Option<syn::Error>,
}

enum Entry {
    Statement(Statement),
    /// `match value { pattern => the rest of the block, _ => otherwise }`, which keeps the value's temporaries.
    Around {
        value: Expr,
        pattern: Pat,
        otherwise: Option<Block>,
    },
}

impl Lowerer<'_> {
    fn forks(&self, expr: &Expr) -> bool {
        self.program.shifting_sites(expr).into_iter().any(|site| is_fork(self.program, self.region, site))
            || self.has_requests && has_request(expr)
    }

    fn is_fork(&self, expr: &Expr) -> bool {
        self.program.shifting_site(expr).is_some_and(|site| is_fork(self.program, self.region, site))
    }

    fn stmt_forks(&self, stmt: &Stmt) -> bool {
        super::ir::Leaf::Stmt(stmt).expressions().into_iter().any(|expr| self.forks(expr))
    }

    fn type_of(&self, expr: &Expr) -> Ty {
        self.program.type_of(expr, &self.program.functions[self.function])
    }

    fn refuse(&mut self, span: Span, problem: &str, help: &str) {
        let problem = format!("{problem}\nnote: that works only where no continuation is resumed more than once");
        self.error.get_or_insert(refusal(span, problem, help));
    }

    fn refuse_cfg(&mut self, attributes: &[Attribute]) {
        if let Some(cfg) = attributes.iter().find(|attribute| attribute.path().is_ident("cfg")) {
            self.error.get_or_insert(refused_cfg(cfg));
        }
    }

    /// A new variable, which has its generated name from the start.
    fn variable(&mut self, name: &str, span: Span, ty: Ty, role: Option<Role>) -> VariableId {
        let ident = super::fresh_name(self.program, self.function, name, span);
        let variable = Variable { is_temporary: true, generated_name: Some(ident.clone()), ..Variable::new(ident, ty) };
        let id = self.program.add_variable(variable);
        self.roles.extend(role.map(|role| (id, role)));
        self.locals.insert(id);
        id
    }

    fn path(&self, id: VariableId) -> Expr {
        let name = &self.program.variables[id].ident;
        let mut path = Expr::Path(syn::ExprPath { attrs: Vec::new(), qself: None, path: name.clone().into() });
        Mark::Variable.put(&mut path, id);
        path
    }

    fn pattern(&self, id: VariableId) -> Pat {
        let Variable { ident, is_mutable, .. } = &self.program.variables[id];
        let mutability = is_mutable.then(|| syn::Token![mut](ident.span()));
        let mut binding =
            syn::PatIdent { attrs: Vec::new(), by_ref: None, mutability, ident: ident.clone(), subpat: None };
        Mark::Variable.set(&mut binding.attrs, id);
        Pat::Ident(binding)
    }

    fn push(&mut self, stmt: Stmt) {
        self.out.push(Entry::Statement(Statement::Plain(stmt)));
    }

    fn push_let(&mut self, pattern: Pat, value: Expr) {
        self.push(let_statement(pattern, value));
    }

    fn bind(&mut self, variable: VariableId, annotation: Option<Type>, value: Value) {
        let live_after = Variables::new();
        self.out.push(Entry::Statement(Statement::Bind(Bind { variable, annotation, value, live_after })));
    }

    /// Makes a block of what `lower` adds.
    fn scope(&mut self, lower: impl FnOnce(&mut Self) -> Value) -> Block {
        let (outer, keeps_temporary) = (std::mem::take(&mut self.out), self.keeps_temporary);
        let tail = lower(self);
        self.keeps_temporary = keeps_temporary;
        let entries = std::mem::replace(&mut self.out, outer);
        self.finish_block(entries, tail)
    }

    fn finish_block(&mut self, entries: Vec<Entry>, tail: Value) -> Block {
        let (mut reversed, mut tail) = (Vec::new(), tail);
        for entry in entries.into_iter().rev() {
            match entry {
                Entry::Statement(statement) => reversed.push(statement),
                Entry::Around { value, pattern, otherwise } => {
                    let body = self.with_borrowed_results(reversed.drain(..).rev().collect(), tail);
                    let wildcard: Pat = syn::parse_quote_spanned!(crate::syntax::generated(start_of(&value))=> _);
                    let arms = [(pattern, body)].into_iter().chain(otherwise.map(|block| (wildcard, block)));
                    tail =
                        Value::Match(value, arms.map(|(pattern, body)| Arm { pattern, guard: None, body }).collect());
                }
            }
        }
        self.with_borrowed_results(reversed.into_iter().rev().collect(), tail)
    }

    /// An expression that is a scope of its own.
    fn branch(&mut self, expr: Expr) -> Block {
        self.scope(|this| this.value(expr))
    }

    /// Adds the statements of a block to the one that is being made, and gives its tail.
    fn statements(&mut self, block: syn::Block) -> Value {
        // Items are in scope from the start of their block, but macros only from where they stand.
        let is_hoisted = |stmt: &Stmt| matches!(stmt, Stmt::Item(item) if !matches!(item, Item::Macro(_)));
        let (mut stmts, rest): (Vec<_>, Vec<_>) = block.stmts.into_iter().partition(is_hoisted);
        stmts.extend(rest);
        let span = block.brace_token.span.close();
        if !matches!(stmts.last(), Some(Stmt::Expr(last, _)) if !has_cfg(last)) {
            stmts.push(Stmt::Expr(template!(span, [] => ()), None));
        }
        stmts.iter_mut().for_each(|stmt| self.mark_ignored(stmt));
        let crossing = self.crossing(&stmts);
        let Some(Stmt::Expr(last, semicolon)) = stmts.pop() else { unreachable!("it ends in an expression") };
        for (stmt, crossing) in stmts.into_iter().zip(&crossing) {
            self.statement(stmt, crossing);
        }
        // With its semicolon, the last statement still gives the block any type if it diverges.
        match semicolon {
            Some(_) if !self.forks(&last) => Value::Plain(template!(span, [last] => { _0; })),
            Some(_) if !self.is_unit_call(&last) && !self.diverges(&last) => {
                Value::Plain(template!(span, [self.discarded(last)] => { _0; }))
            }
            _ => self.value(last),
        }
    }

    /// Marks a call that `rustc` may warn of. `#[allow(…)] f();` is not one. It becomes `drop(f());`, as the
    /// attribute does not reach the code after the fork.
    fn mark_ignored(&self, stmt: &mut Stmt) {
        if let Stmt::Expr(call, Some(_)) = stmt
            && self.is_fork(bare(call))
            && crate::prepare::cfg::attributes(call).iter().any(is_allowance)
        {
            let (span, runtime) = (start_of(call), runtime(start_of(call)));
            *call = template!(span, [take(call)] => #runtime::drop(_0));
        }
        self.program.mark_ignored_call(stmt);
    }

    /// For each statement, the variables that may be needed after a fork that comes later in the block.
    fn crossing(&self, stmts: &[Stmt]) -> Vec<Variables> {
        let (mut later, mut crossing, mut all) = (Variables::new(), Variables::new(), Vec::new());
        for stmt in stmts.iter().rev() {
            let is_bound = |id| matches!(stmt, Stmt::Local(local) if variables_bound(&local.pat).contains(id));
            let (own, used): (Variables, Vec<_>) = (
                crossing.iter().filter(|id| is_bound(id)).copied().collect(),
                super::ir::Leaf::Stmt(stmt).expressions().into_iter().flat_map(variables_used).collect(),
            );
            later.extend(&used);
            if self.stmt_forks(stmt) {
                crossing.append(&mut later);
            } else if !own.is_empty() {
                crossing.extend(used);
            }
            all.push(own);
        }
        all.reverse();
        all
    }

    /// Such a call can be a block's tail although it has a semicolon, and so may need no frame.
    fn is_unit_call(&self, expr: &Expr) -> bool {
        self.program.callee(expr).is_some_and(|callee| matches!(callee.signature.output, syn::ReturnType::Default))
    }

    fn diverges(&self, expr: &Expr) -> bool {
        tails(expr).into_iter().all(|tail| match bare(tail) {
            Expr::Block(it) => matches!(it.block.stmts.last(), Some(Stmt::Expr(last, Some(_))) if self.diverges(last)),
            Expr::If(it) if it.else_branch.is_some() => self.diverges(&block_expr(it.then_branch.clone())),
            Expr::Loop(_) => !crate::syntax::contains(tail, |part| matches!(part, Expr::Break(_))),
            tail => self.type_of(tail) == Ty::Never,
        }) && !matches!(bare(expr), Expr::If(it) if it.else_branch.is_none())
    }

    /// Lowers a value that its statement ignores. As a call, it is still warned of if its type is `#[must_use]`.
    fn discarded(&mut self, value: Expr) -> Expr {
        let is_unseen = self.program.shifting_site(&value).is_some_and(|site| site.kind == SiteKind::Marked);
        let value = self.complete(value, None);
        if !matches!(value, Expr::Path(_)) {
            return value;
        }
        let (span, runtime) = (start_of(&value), runtime(start_of(&value)));
        let written_at = span.resolved_at(self.program.functions[self.function].signature.ident.span());
        // A function out of sight may return `!`, and `rustc` would call the call that takes that unreachable.
        let (function, argument) =
            if is_unseen { ("plain", template!(span, [value] => move || _0)) } else { ("identity", value) };
        let function = syn::Ident::new(function, crate::syntax::generated(span));
        Expr::Call(crate::emit::located_call(quote::quote!(#runtime::#function), [argument], written_at))
    }

    fn statement(&mut self, stmt: Stmt, crossing: &Variables) {
        match stmt {
            Stmt::Local(local) => self.local(local, crossing),
            Stmt::Expr(expr, _) if self.forks(&expr) => {
                self.refuse_cfg(crate::prepare::cfg::attributes(&expr));
                let rest = self.discarded(expr);
                self.push(Stmt::Expr(rest, Some(Default::default())));
            }
            Stmt::Expr(expr, semicolon) => self.push(Stmt::Expr(expr, semicolon.or(Some(Default::default())))),
            stmt => {
                if let Stmt::Item(Item::Macro(definition)) = &stmt {
                    self.check_macro(definition);
                }
                self.push(stmt);
            }
        }
    }

    /// A macro that names a local of the function would go on naming it after the local has moved to the next segment.
    fn check_macro(&mut self, definition: &syn::ItemMacro) {
        let text = definition.mac.tokens.to_string();
        let names = idents(definition.mac.tokens.clone());
        let is_named = |name: &Ident| {
            names.contains(name) && !text.contains(&format!("${name}:")) && !text.contains(&format!("$ {name} :"))
        };
        let mut declared = self.locals.iter().map(|&id| &self.program.variables[id].ident);
        if let Some(name) = declared.find(|name| is_named(name) || text.contains(&format!("{{{name}"))) {
            let problem = format!("this macro may name the local `{name}`");
            let help = "pass the local as an argument, or define the macro outside the function";
            self.refuse(definition.ident.span(), &problem, help);
        }
    }

    fn local(&mut self, mut local: Local, crossing: &Variables) {
        self.refuse_cfg(&local.attrs);
        let bound = variables_bound(&local.pat);
        let Some(init) = &mut local.init else {
            self.locals.extend(bound);
            return self.push(Stmt::Local(local));
        };
        if let Some(is_returned) = Mark::Loan.of(&init.expr) {
            return self.loan(local, is_returned, crossing);
        }
        let (pattern, annotation) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(&*typed.ty)),
            pattern => (pattern, None),
        };
        let mut value = take(&mut init.expr);
        let leaves = !matches!(pattern, Pat::Ident(it) if it.by_ref.is_none());
        // These keep their temporaries, or may be a reference that has to be found again.
        let is_open = crate::syntax::is_place(&value)
            && Classifier::new(self.program, self.function).shape(pattern).borrows
            || matches!(bare(&value), Expr::Reference(_))
            || !crossing.is_empty() && self.is_mutable_reference(&value);
        self.borrow_later(&mut value, is_open);
        *init.expr = match value {
            value if is_open => self.extended(value, !crossing.is_empty()),
            value if self.forks(&value) => match self.complete(value, annotation) {
                // What the pattern leaves of a value is dropped with the statement. Of a variable, it would stay.
                name @ Expr::Path(_) if leaves && !self.type_of(&name).has_no_drop() && self.is_operand(&name) => {
                    template!(start_of(&name), [name] => { _0 })
                }
                rest => rest,
            },
            value => value,
        };
        if !crossing.is_empty() {
            self.find_again(&local.pat, &mut init.expr);
        }
        self.locals.extend(bound);
        match init.diverge.take_if(|(_, otherwise)| self.forks(otherwise)) {
            Some((_, otherwise)) => {
                let (value, otherwise) = (take(&mut init.expr), Some(self.branch(*otherwise)));
                let pattern = if let Pat::Type(typed) = local.pat { *typed.pat } else { local.pat };
                let (value, pattern) = if is_open { (value, pattern) } else { self.matched_apart(value, pattern) };
                self.out.push(Entry::Around { value, pattern, otherwise });
            }
            None => self.push(Stmt::Local(local)),
        }
    }

    fn is_operand(&self, name: &Expr) -> bool {
        Mark::Variable.of(name).is_some_and(|id| self.roles.get(&id) == Some(&Role::Operand))
    }

    /// The value of a `let` whose temporaries may last to the end of the block.
    fn extended(&mut self, mut value: Expr, is_crossing: bool) -> Expr {
        // A branch needs its own copy of the temporary in `let list = &mut Vec::new()`, so that becomes a local.
        if let Expr::Reference(borrow) = &mut value
            && is_crossing
            && borrow.mutability.is_some()
            && is_temporary(place_root(&borrow.expr))
            && !self.is_mutable_reference(place_root(&borrow.expr))
        {
            *borrow.expr = self.place(take(&mut borrow.expr));
        }
        self.residual(value, crate::uses::Role::Value)
    }

    /// `let pattern = loan`, where the loan stands for a `&mut`.
    fn loan(&mut self, local: Local, is_returned: bool, crossing: &Variables) {
        let Some(Expr::Path(loan)) = local.init.map(|init| *init.expr) else { unreachable!("the mark is on a name") };
        let (loan, role) = (loan.path.segments[0].ident.clone(), Role::Loan { is_returned });
        let pattern = if let Pat::Type(typed) = local.pat { *typed.pat } else { local.pat };
        let whole = match &pattern {
            Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none() && !self.may_be_replaced(&pattern) => {
                variables_bound(&pattern).pop()
            }
            _ => None,
        };
        let id = whole.unwrap_or_else(|| self.variable("argument", loan.span(), Ty::Mutable(Box::default()), None));
        self.locals.insert(id);
        self.roles.insert(id, role);
        self.out.push(Entry::Statement(Statement::Loan(id, loan)));
        if whole.is_none() {
            self.statement(let_statement(pattern, self.path(id)), crossing);
        }
    }

    /// Whether the user has declared a pattern's variable as `mut`.
    fn may_be_replaced(&self, pattern: &Pat) -> bool {
        variables_bound(pattern).into_iter().any(|id| self.program.variables[id].is_mutable)
    }

    /// Whether the body assigns to a variable that the pattern binds.
    fn is_assigned(&self, pattern: &Pat) -> bool {
        let bound = variables_bound(pattern);
        let uses = crate::uses::summary(self.program, self.function, &self.whole);
        uses.iter().any(|(id, usage)| bound.contains(id) && *usage == crate::uses::Usage::Assign)
    }
}

/// Makes every way out of a body a `return`, a `break` or a `continue` that can be seen.
struct Exits<'a>(&'a Program);

impl VisitMut for Exits<'_> {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_deferred(expr) {
            return;
        }
        if macros::kind(expr) == Some(Kind::Unknown) {
            return spell_out_macro(self.0, &self.0.shifts, expr);
        }
        spell_out_try(expr);
        visit_mut::visit_expr_mut(self, expr);
    }
}

pub fn refused_cfg(cfg: &Attribute) -> syn::Error {
    let problem = "this `#[cfg]` is on a parameter, or is one of too many, in code that may be resumed more than once";
    refusal(cfg.span(), problem, "put it on the whole function")
}

pub fn let_statement(pattern: Pat, value: Expr) -> Stmt {
    let Expr::Block(mut block) = template!(start_of(&value), [pattern, value] => { let _0 = _1; }) else {
        unreachable!("it is a block")
    };
    block.block.stmts.remove(0)
}

/// Each variable of a pattern once, as a plain binding and as a value.
fn names_bound(pattern: &Pat) -> Vec<(Pat, Expr)> {
    struct Names(Vec<syn::PatIdent>);

    impl syn::visit::Visit<'_> for Names {
        fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
            let id = Mark::Variable.get(&binding.attrs);
            if id.is_some() && !self.0.iter().any(|known| Mark::Variable.get(&known.attrs) == id) {
                self.0.push(syn::PatIdent { by_ref: None, mutability: None, subpat: None, ..binding.clone() });
            }
            syn::visit::visit_pat_ident(self, binding);
        }
    }

    let mut names = Names(Vec::new());
    syn::visit::Visit::visit_pat(&mut names, pattern);
    let value = |it: &syn::PatIdent| {
        Expr::Path(syn::ExprPath { attrs: it.attrs.clone(), qself: None, path: it.ident.clone().into() })
    };
    names.0.into_iter().map(|binding| (Pat::Ident(binding.clone()), value(&binding))).collect()
}

fn has_cfg(expr: &Expr) -> bool {
    crate::prepare::cfg::attributes(expr).iter().any(|attribute| attribute.path().is_ident("cfg"))
}
