//! Turns a body into the IR. Blocks and statements are here; [`expressions`] and [`control`] have the rest.

mod checks;
mod control;
mod exits;
mod expressions;

pub use checks::dropped_early;

use super::ir::{Block, Statement, Value};
use super::uses::{Classifier, Role, is_temporary};
use crate::program::{Program, RegionId, Variable, VariableId};
use crate::resolve::evidence::Ty;
use crate::signature::Shifting;
use crate::syntax::marks::{Mark, variable, variables_bound};
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, idents, is_place, place_root, refusal, start_of, take};
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Expr, Ident, Item, Local, Pat, Stmt, parse_quote};

pub fn function(program: &mut Program, id: RegionId, shifting: &Shifting, body: Expr) -> syn::Result<Block> {
    let mut lowerer = Lowerer::new(program, id);
    if let Some(receiver) = shifting.signature.receiver() {
        let (variable, this) = (lowerer.program.functions[id].parameters[0][0], receiver.self_token);
        lowerer.out.push(Statement::Adopt { variable, value: parse_quote!(#this), is_pointer: false });
    }
    for parameter in &shifting.parameters {
        lowerer.refuse_cfg(&parameter.attributes);
        let name = &parameter.name;
        let whole = parameter.is_simple().then(|| variables_bound(&parameter.pattern).pop()).flatten();
        let variable = whole.unwrap_or_else(|| lowerer.variable("argument", name.span(), parameter.ty.clone()));
        lowerer.out.push(Statement::Adopt { variable, value: parse_quote!(#name), is_pointer: false });
        if whole.is_none() {
            lowerer.destructure(parameter.pattern.clone(), variable);
        }
    }
    lowerer.body(body)
}

pub fn reset(program: &mut Program, region: RegionId, body: Expr) -> syn::Result<Block> {
    Lowerer::new(program, region).body(body)
}

struct Lowerer<'a> {
    program: &'a mut Program,
    function: RegionId,
    is_multi_shot: bool,
    /// The statements so far of the block that is being made.
    out: Vec<Statement>,
    /// The named temporaries of the statement that is being lowered.
    temporaries: Vec<VariableId>,
    /// The expression that is being lowered drops its own temporaries, as a tail or a condition does.
    is_terminating: bool,
    labels: usize,
    error: Option<syn::Error>,
}

impl<'a> Lowerer<'a> {
    fn new(program: &'a mut Program, region: RegionId) -> Self {
        Self {
            function: program.regions[region].function,
            is_multi_shot: program.regions[region].facts.mode.clones,
            program,
            out: Vec::new(),
            temporaries: Vec::new(),
            is_terminating: false,
            labels: 0,
            error: None,
        }
    }

    fn body(mut self, mut body: Expr) -> syn::Result<Block> {
        self.spell_out_exits(&mut body);
        self.guess_boxes(&body);
        let parameters = std::mem::take(&mut self.out);
        let mut block = self.branch(body);
        block.statements.splice(0..0, parameters);
        classify(&mut Classifier::new(self.program, self.function), &mut block);
        checks::Destructurings { program: self.program, function: self.function }.block(&mut block);
        self.error.map_or(Ok(block), Err)
    }

    fn refuse(&mut self, span: Span, problem: &str, help: &str) {
        let problem = format!("{problem}\nnote: that works only in one-shot code that keeps its answer type");
        self.error.get_or_insert(refusal(span, problem, help));
    }

    fn refuse_cfg(&mut self, attributes: &[Attribute]) {
        if let Some(cfg) = attributes.iter().find(|attribute| attribute.path().is_ident("cfg")) {
            self.refuse(
                cfg.span(),
                "this `#[cfg]` is on a parameter, or is one of too many",
                "put it on the whole function",
            );
        }
    }

    fn variable(&mut self, role: &str, span: Span, ty: Ty) -> VariableId {
        self.program.add_variable(Variable {
            is_mutable: true,
            is_temporary: true,
            ..Variable::new(Ident::new(role, span), ty)
        })
    }

    /// A new temporary of the current statement, for the value of `expr`.
    fn temporary_for(&mut self, expr: &Expr) -> VariableId {
        let ty = self.program.type_of(expr, &self.program.functions[self.function]);
        let temporary = self.variable("value", start_of(expr), ty);
        self.program.variables[temporary].is_operand = true;
        self.temporaries.push(temporary);
        temporary
    }

    fn path(&self, id: VariableId) -> Expr {
        let name = &self.program.variables[id].ident;
        let mut path = Expr::Path(syn::ExprPath { attrs: Vec::new(), qself: None, path: name.clone().into() });
        Mark::Variable.put(&mut path, id);
        path
    }

    fn pattern(&self, id: VariableId) -> Pat {
        let variable = &self.program.variables[id];
        let mutability = variable.is_mutable.then(Default::default);
        let mut binding =
            syn::PatIdent { attrs: Vec::new(), by_ref: None, mutability, ident: variable.ident.clone(), subpat: None };
        Mark::Variable.set(&mut binding.attrs, id);
        Pat::Ident(binding)
    }

    fn push_let(&mut self, pattern: Pat, mut value: Expr) {
        let value = take(bare_mut(&mut value));
        let Expr::Block(mut block) = template!(start_of(&value), [pattern, value] => { let _0 = _1; }) else {
            unreachable!("it is a block")
        };
        let Some(Stmt::Local(local)) = block.block.stmts.pop() else { unreachable!("it is a `let`") };
        self.out.push(Statement::Let(Box::new(local)));
    }

    fn bind(&mut self, id: VariableId, value: Value) {
        match value {
            Value::Plain(expr) => self.push_let(self.pattern(id), expr),
            value => self.out.push(Statement::Bind(id, None, value)),
        }
    }

    /// `let pattern = whole`, where what the pattern leaves lives on as `whole` would.
    fn destructure(&mut self, mut pattern: Pat, whole: VariableId) {
        let order = self.name_leftovers(&mut pattern);
        self.push_let(pattern, self.path(whole));
        self.out.extend(order);
    }

    /// Makes a scope of what `lower` adds.
    fn scope(&mut self, lower: impl FnOnce(&mut Self) -> Value) -> Block {
        let outer = (std::mem::take(&mut self.out), std::mem::take(&mut self.temporaries));
        let tail = lower(self);
        let statements = std::mem::take(&mut self.out);
        (self.out, self.temporaries) = outer;
        Block { statements, tail }
    }

    /// Runs `lower` as one statement, whose temporaries are dropped at its end.
    fn statement_of<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.temporaries);
        let result = lower(self);
        let own = std::mem::replace(&mut self.temporaries, outer);
        self.out.extend(own.into_iter().rev().map(Statement::Release));
        result
    }

    /// An expression that is a scope of its own.
    fn branch(&mut self, expr: Expr) -> Block {
        match expr {
            Expr::Block(block) if block.label.is_none() && self.program.shifts(&Expr::Block(block.clone())) => {
                self.block(block.block)
            }
            // On its own in an argument, a block would be warned of.
            Expr::Block(mut block)
                if block.label.is_none()
                    && block.attrs.is_empty()
                    && matches!(block.block.stmts[..], [Stmt::Expr(_, None)]) =>
            {
                let Some(Stmt::Expr(only, _)) = block.block.stmts.pop() else { unreachable!("just matched") };
                self.branch(only)
            }
            expr => self.scope(|this| this.terminating(expr)),
        }
    }

    fn block(&mut self, block: syn::Block) -> Block {
        // Items are in scope from the start of their block, but macros only from where they stand.
        let (mut stmts, rest): (Vec<_>, Vec<_>) = block
            .stmts
            .into_iter()
            .partition(|stmt| matches!(stmt, Stmt::Item(item) if !matches!(item, Item::Macro(_))));
        stmts.extend(rest);
        let tail = match stmts.pop() {
            Some(Stmt::Expr(mut tail, None)) if !has_attributes(&tail) => {
                self.check_tail(&stmts, &mut tail);
                tail
            }
            Some(Stmt::Expr(last, Some(_))) if self.is_unit_call(&last) => last,
            last => {
                stmts.extend(last);
                parse_quote!(())
            }
        };
        let last_shift = if self.program.shifts(&tail) {
            Some(stmts.len())
        } else {
            stmts.iter().rposition(|stmt| self.stmt_shifts(stmt))
        };
        self.scope(|this| {
            for (at, stmt) in stmts.into_iter().enumerate() {
                this.statement_of(|this| this.statement(stmt, last_shift.is_some_and(|last| at < last)));
            }
            this.terminating(tail)
        })
    }

    /// Such a call can be a block's tail although it has a semicolon, and so may need no frame.
    fn is_unit_call(&self, expr: &Expr) -> bool {
        let gives_unit =
            self.program.callee(expr).is_some_and(|callee| matches!(callee.signature.output, syn::ReturnType::Default));
        gives_unit && self.program.shifting_site(expr).is_some() && !has_attributes(expr)
    }

    fn stmt_shifts(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Expr(expr, _) => self.program.shifts(expr),
            Stmt::Local(Local { init: Some(init), .. }) => {
                self.program.shifts(&init.expr) || init.diverge.iter().any(|(_, it)| self.program.shifts(it))
            }
            _ => false,
        }
    }

    fn statement(&mut self, stmt: Stmt, precedes_shift: bool) {
        match stmt {
            Stmt::Local(local) => self.local(local, precedes_shift),
            Stmt::Expr(expr, semicolon) if self.program.shifts(&expr) => {
                self.refuse_cfg(super::cfg::attributes(&expr));
                let result = self.temporary_for(&expr);
                self.temporaries.pop();
                if semicolon.is_none() || matches!(bare(&expr), Expr::ForLoop(_) | Expr::While(_)) {
                    self.program.variables[result].ty = Ty::Primitive;
                }
                match self.value(expr, true) {
                    Value::Plain(expr) => self.out.push(Statement::Plain(Stmt::Expr(expr, Some(Default::default())))),
                    value => {
                        self.bind(result, value);
                        self.temporaries.push(result);
                    }
                }
            }
            Stmt::Expr(expr, semicolon) => {
                self.out.push(Statement::Plain(Stmt::Expr(expr, semicolon.or(Some(Default::default())))))
            }
            stmt => {
                if let Stmt::Item(Item::Macro(definition)) = &stmt {
                    self.check_macro(definition);
                }
                self.out.push(Statement::Plain(stmt));
            }
        }
    }

    /// A macro that names a local of the function would go on naming it after the local has travelled on.
    fn check_macro(&mut self, definition: &syn::ItemMacro) {
        let text = definition.mac.tokens.to_string();
        let names = idents(definition.mac.tokens.clone());
        let is_named = |name: &Ident| {
            names.contains(name) && !text.contains(&format!("${name}:")) && !text.contains(&format!("$ {name} :"))
        };
        let function = &self.program.functions[self.function];
        let declared =
            function.body.iter().flat_map(crate::syntax::marks::variables_declared).chain(function.parameters.concat());
        let mut declared = declared.map(|id| &self.program.variables[id].ident);
        if let Some(name) = declared.find(|name| is_named(name) || text.contains(&format!("{{{name}"))) {
            let problem = format!("this macro may name the local `{name}`");
            self.refuse(
                definition.ident.span(),
                &problem,
                "pass the local as an argument, or define the macro outside the function",
            );
        }
    }

    fn local(&mut self, mut local: Local, precedes_shift: bool) {
        self.refuse_cfg(&local.attrs);
        let (pattern, annotation) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(typed.ty.clone())),
            pattern => (pattern, None),
        };
        let whole = match pattern {
            Pat::Ident(binding) if binding.by_ref.is_none() && binding.subpat.is_none() => {
                Mark::Variable.get(&binding.attrs)
            }
            _ => None,
        };
        let borrows = Classifier::new(self.program, self.function).shape(pattern).borrows;
        let Some(init) = &mut local.init else { return self.out.push(Statement::Let(Box::new(local))) };
        if let Some((_, otherwise)) = init.diverge.take_if(|(_, otherwise)| self.program.shifts(otherwise)) {
            return self.let_else(local.pat, take(&mut init.expr), *otherwise);
        }
        let mut value = take(&mut init.expr);
        let is_extended =
            precedes_shift && (borrows && !is_place(&value) || extended(&value).iter().any(|root| is_temporary(root)));
        if let Some(id) = whole.filter(|_| {
            self.is_statement_like(&value)
                && (annotation.is_none() || self.program.shifting_site(bare(&value)).is_none())
        }) {
            match self.value(value, true) {
                Value::Plain(plain) => value = plain,
                value => return self.out.push(Statement::Bind(id, annotation, value)),
            }
        }
        let first = self.out.len();
        *init.expr = self.residual(value, if whole.is_some() { Role::Value } else { Role::Place }, is_extended);
        if is_extended {
            self.extend_temporaries(&init.expr, first);
        }
        self.out.push(Statement::Let(Box::new(local)));
    }

    /// Keeps the temporaries that `let x = &temporary` extends from being dropped with the statement.
    fn extend_temporaries(&mut self, value: &Expr, first: usize) {
        let mut pending: Vec<VariableId> =
            extended(value).into_iter().chain([place_root(value)]).filter_map(variable).collect();
        while let Some(id) = pending.pop() {
            self.temporaries.retain(|&temporary| temporary != id);
            for statement in &self.out[first..] {
                if let Statement::Let(local) = statement
                    && variables_bound(&local.pat) == [id]
                {
                    pending.extend(local.init.iter().flat_map(|init| extended(&init.expr)).filter_map(variable));
                }
            }
        }
    }
}

fn has_attributes(expr: &Expr) -> bool {
    super::cfg::attributes(expr).iter().any(|attribute| attribute.path().is_ident("cfg"))
}

/// What the borrows in a `let`'s extending positions start from, and the variables in those positions.
fn extended(value: &Expr) -> Vec<&Expr> {
    match bare(value) {
        Expr::Reference(borrow) => [place_root(&borrow.expr)].into_iter().chain(extended(&borrow.expr)).collect(),
        Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
            elems.iter().flat_map(extended).collect()
        }
        Expr::Call(call) if matches!(&*call.func, Expr::Path(path) if crate::syntax::is_capitalised(&crate::syntax::last_name(&path.path))) => {
            call.args.iter().flat_map(extended).collect()
        }
        Expr::Struct(value) => value.fields.iter().flat_map(|field| extended(&field.expr)).collect(),
        Expr::Cast(cast) => extended(&cast.expr),
        path @ Expr::Path(_) => vec![path],
        _ => Vec::new(),
    }
}

fn classify(classifier: &mut Classifier, block: &mut Block) {
    for statement in &mut block.statements {
        match statement {
            Statement::Plain(stmt) => classifier.visit_stmt_mut(stmt),
            Statement::Let(local) => classifier.visit_local_mut(local),
            Statement::Bind(_, _, value) => classify_value(classifier, value),
            _ => {}
        }
    }
    classify_value(classifier, &mut block.tail);
}

fn classify_value(classifier: &mut Classifier, value: &mut Value) {
    match value {
        Value::Plain(expr) | Value::Call(expr) | Value::If(expr, ..) | Value::Each(expr, _) => {
            classifier.visit_expr_mut(expr)
        }
        Value::Match(scrutinee, arms) => {
            classifier.scrutinee(scrutinee, arms.iter().map(|arm| &arm.pattern), true);
            arms.iter_mut().flat_map(|arm| &mut arm.guard).for_each(|guard| classifier.visit_expr_mut(guard));
        }
        _ => {}
    }
    value.blocks_mut().into_iter().for_each(|block| classify(classifier, block));
}
