//! Lists what a body does with its variables, as far as the syntax shows. Each use is marked with its place in the list.

use super::ir::{Block, Body, Role, Statement, Value, Variables};
use crate::ids::{FunctionId, VariableId};
use crate::program::Program;
use crate::std_names;
use crate::syntax::hygiene::is_generated;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variable, variables_bound, variables_free};
use crate::syntax::{
    FieldPath, bare, bare_mut, block_tail, is_capitalised, is_comparison, is_compound_assignment, is_deferred,
    is_place, name_of,
};
use crate::uses::{Classifier, Role as Operand, assignees, macro_role};
use std::collections::BTreeMap;
use std::ops::Range;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, Pat, Stmt, UnOp};

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Moves it, or copies it.
    Value,
    Share,
    Mutate,
    /// Replaces all of it.
    Assign,
    /// Matches it against a pattern that binds by value, which may move a part, copy it or borrow it.
    Match,
    /// Calls a method on it that is not in sight, or names it in a macro.
    Unknown(Hint),
    /// `drop(it)`.
    Drop,
    /// `let _ = &mut it`, which only says that its `mut` is needed.
    Touch,
}

/// What a method's name suggests. That chooses between ways to write the same thing, so a wrong hint changes no result.
#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    Reads,
    /// Reads, and returns a borrow.
    Lends,
    Mutates,
    Consumes,
    None,
    Macro,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Whole,
    Field,
    /// Behind a `*`, and perhaps fields.
    Target,
    /// Behind an index.
    Element,
}

#[derive(Clone, Copy)]
pub struct Use {
    pub variable: VariableId,
    pub access: Access,
    pub depth: Depth,
    /// Nothing uses the variable afterwards, unless it is assigned first.
    pub is_last: bool,
    pub context: Context,
}

#[derive(Clone, Copy, Default)]
pub struct Context {
    /// How many forks, and starts of closures around forks, are written before it.
    pub forks_before: usize,
    /// Numbers the innermost loop, or branch that forks and is no tail, that it is in.
    pub nest: usize,
    /// It is among the arguments of a fork.
    pub is_argument: bool,
    /// It is in a closure that borrows it.
    pub is_deferred: bool,
    /// It is in a `move` closure.
    pub is_captured: bool,
    /// Its statement may run without it.
    pub is_conditional: bool,
    /// No borrow of it can be in its statement's value.
    pub is_dead_end: bool,
}

#[derive(Default)]
pub struct Accesses {
    pub uses: Vec<Use>,
    pub declared: BTreeMap<VariableId, Declaration>,
    /// For a use that may change a place which recipes go through, the variables that have those recipes.
    pub disturbed: BTreeMap<usize, Vec<VariableId>>,
}

#[derive(Default)]
pub struct Declaration {
    pub context: Context,
    pub is_initialised: bool,
    pub is_mutable: bool,
    /// As in `let mut all = Vec::new()`, only its later uses may tell `rustc` its type.
    pub is_typed_later: bool,
    /// It is an input of the body, and has no `mut`. Its type is settled outside, so it cannot come to borrow a local.
    pub is_fixed_input: bool,
    /// The uses that its value may have been made from.
    pub sources: Vec<usize>,
}

impl Access {
    pub fn is_read(self) -> bool {
        matches!(self, Self::Value | Self::Share | Self::Match | Self::Drop | Self::Touch)
    }

    /// It may need a `&mut`, and nothing suggests otherwise.
    pub fn suggests_change(self) -> bool {
        !self.is_read() && !matches!(self, Self::Unknown(Hint::Reads | Hint::Lends))
    }
}

impl Use {
    /// Whether what is made from this may borrow the variable itself.
    pub fn may_borrow(&self) -> bool {
        self.context.is_deferred
            || !matches!(self.access, Access::Value | Access::Assign | Access::Drop | Access::Touch)
    }

    pub fn moves_whole(&self) -> bool {
        self.is_last && self.depth == Depth::Whole && matches!(self.access, Access::Value | Access::Drop)
    }

    pub fn may_move(&self) -> bool {
        let may_take = matches!(
            self.access,
            Access::Value | Access::Drop | Access::Match | Access::Unknown(Hint::Consumes | Hint::None | Hint::Macro)
        );
        may_take && self.depth != Depth::Element
    }
}

pub fn mark(program: &Program, function: FunctionId, body: &mut Body) -> Accesses {
    let needs = |id| match body.roles.get(&id) {
        Some(&Role::Found(recipe)) => {
            Some((variables_free(&body.recipes[recipe].value), body.recipes[recipe].is_shared))
        }
        _ => None,
    };
    let needs = body.roles.keys().filter_map(|&id| Some((id, needs(id)?))).collect();
    let is_reference = |(_, role): &(_, &Role)| matches!(role, Role::Loan { .. } | Role::Found(_));
    let mut marker = Marker {
        program,
        function,
        needs,
        watched: body.watched.clone(),
        references: body.roles.iter().filter(is_reference).map(|(&id, _)| id).collect(),
        is_in_recipe: false,
        found: Accesses::default(),
        context: Context::default(),
        nests: 0,
        before_loan: None,
        results: Vec::new(),
    };
    marker.block(&mut body.block);
    marker.found
}

struct Marker<'a> {
    program: &'a Program,
    function: FunctionId,
    /// What the recipe of each found variable uses, and whether it only reads that.
    needs: BTreeMap<VariableId, (Vec<VariableId>, bool)>,
    watched: BTreeMap<VariableId, Vec<FieldPath>>,
    references: Vec<VariableId>,
    /// The current code makes an iterator again, and is not the user's.
    is_in_recipe: bool,
    found: Accesses,
    context: Context,
    nests: usize,
    /// The context around a [`Value::Lending`], in which its call's arguments are still evaluated.
    before_loan: Option<Context>,
    /// The uses that the value of the current branch or loop may be made from.
    results: Vec<usize>,
}

impl Marker<'_> {
    fn uses_in(&mut self, visit: impl FnOnce(&mut Self)) -> Range<usize> {
        let first = self.found.uses.len();
        visit(self);
        first..self.found.uses.len()
    }

    fn with(&mut self, context: Context, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.context, context);
        visit(self);
        self.context = Context { forks_before: self.context.forks_before, ..outer };
    }

    fn declare(&mut self, variables: Vec<VariableId>, sources: Option<impl Iterator<Item = usize> + Clone>) {
        for id in variables {
            let (is_initialised, sources) = (sources.is_some(), sources.clone().into_iter().flatten().collect());
            self.found.declared.insert(
                id,
                Declaration {
                    context: self.context,
                    is_initialised,
                    is_mutable: self.program.variables[id].is_mutable,
                    is_typed_later: false,
                    is_fixed_input: false,
                    sources,
                },
            );
        }
    }

    /// Marks code that does not fork. Whatever it changes may be given anything else that it uses.
    fn leaf(&mut self, visit: impl FnOnce(&mut Self)) -> Range<usize> {
        let all = self.uses_in(visit);
        let changed: Variables = self.found.uses[all.clone()]
            .iter()
            .filter(|it| it.access.suggests_change())
            .map(|it| it.variable)
            .collect();
        for id in changed {
            if let Some(declared) = self.found.declared.get_mut(&id).filter(|it| !it.is_fixed_input) {
                declared.sources.extend(all.clone());
            }
        }
        all
    }

    fn block(&mut self, block: &mut Block) {
        for statement in &mut block.statements {
            match statement {
                Statement::Plain(stmt) => {
                    let used = self.leaf(|this| this.visit_stmt_mut(stmt));
                    if let Stmt::Local(local) = stmt {
                        self.declare(variables_bound(&local.pat), local.init.is_some().then_some(used));
                        // What a closure captures is inferred last of all.
                        let is_closure = local.init.as_ref().is_some_and(|init| is_deferred(bare(&init.expr)));
                        let is_open = local
                            .init
                            .as_ref()
                            .is_some_and(|init| matches!(bare(&init.expr), Expr::Call(_) | Expr::Path(_)));
                        let is_input = local.init.as_ref().is_some_and(|init| self.is_input(&init.expr));
                        for id in variables_bound(&local.pat) {
                            self.found.declared.entry(id).and_modify(|it| {
                                it.is_fixed_input = is_input && !it.is_mutable;
                                it.is_typed_later = is_closure || is_open && self.program.variables[id].is_mutable
                            });
                        }
                    }
                }
                Statement::Loan(id, _) => self.declare(vec![*id], Some(0..0)),
                Statement::Bind(bind) => {
                    let outer = std::mem::take(&mut self.results);
                    if matches!(bind.value, Value::Call(_)) {
                        self.value(&mut bind.value);
                    } else {
                        self.before_loan = matches!(bind.value, Value::Lending(..)).then_some(self.context);
                        self.nested(|this| this.value(&mut bind.value));
                    }
                    self.context.forks_before += 1;
                    let sources = std::mem::replace(&mut self.results, outer);
                    self.declare(vec![bind.variable], Some(sources.into_iter()));
                }
            }
        }
        self.value(&mut block.tail);
    }

    /// Whether this names a parameter or a variable from around the body, perhaps by way of another name.
    fn is_input(&self, value: &Expr) -> bool {
        let Expr::Path(path) = bare(value) else { return false };
        path.path.get_ident().is_some_and(|name| !is_capitalised(&name_of(name)))
            && variable(value).and_then(|id| self.found.declared.get(&id)).is_none_or(|it| it.is_fixed_input)
    }

    fn nested(&mut self, visit: impl FnOnce(&mut Self)) {
        self.nests += 1;
        self.with(Context { nest: self.nests, forks_before: self.context.forks_before + 1, ..self.context }, visit);
    }

    fn value(&mut self, value: &mut Value) {
        match value {
            Value::Plain(expr) => {
                let used = self.leaf(|this| this.visit_expr_mut(expr));
                let is_unit =
                    matches!(&*expr, Expr::Block(it) if it.label.is_none() && block_tail(&it.block.stmts).is_none());
                self.results.extend(used.filter(|_| !is_unit));
            }
            Value::Call(call) => {
                let (own, forks_before) = (self.before_loan.take().unwrap_or(self.context), self.context.forks_before);
                self.with(Context { is_argument: true, ..own }, |this| {
                    let used = this.leaf(|this| this.visit_expr_mut(&mut call.expr));
                    this.results.extend(used);
                    call.parts.iter_mut().for_each(|part| this.visit_expr_mut(&mut part.value));
                });
                self.context.forks_before = forks_before;
            }
            Value::Block(_, block) | Value::Lending(_, block) => self.block(block),
            Value::Loop(_, block) => self.nested(|this| this.block(block)),
            Value::WithEnd(end, _, block) => {
                self.context.forks_before += 1;
                self.declare(vec![*end], Some(0..0));
                self.block(block);
            }
            Value::If(condition, yes, no) => {
                let used = self.leaf(|this| this.visit_expr_mut(condition));
                self.declare(bound_in(condition), Some(used));
                [yes, no].into_iter().for_each(|block| self.block(block));
            }
            Value::Match(scrutinee, arms) => {
                let used = self.leaf(|this| this.scrutinee(scrutinee, arms.iter().map(|arm| &arm.pattern)));
                for arm in arms {
                    self.declare(variables_bound(&arm.pattern), Some(used.clone()));
                    arm.guard
                        .iter_mut()
                        .for_each(|guard| _ = self.leaf(|this| this.maybe(|this| this.visit_expr_mut(guard))));
                    self.block(&mut arm.body);
                }
            }
        }
    }

    fn maybe(&mut self, visit: impl FnOnce(&mut Self)) {
        self.with(Context { is_conditional: true, ..self.context }, visit);
    }

    fn dead_end(&mut self, visit: impl FnOnce(&mut Self)) {
        // A closure borrows what it names for as long as it lives, whatever it does with that.
        self.with(
            Context { is_dead_end: self.context.is_dead_end || !self.context.is_deferred, ..self.context },
            visit,
        );
    }

    fn add(&mut self, variable: VariableId, access: Access, depth: Depth) {
        self.found.uses.push(Use { variable, access, depth, is_last: false, context: self.context });
        let (needed, is_shared) = self.needs.get(&variable).cloned().unwrap_or_default();
        for id in needed {
            self.add(id, if is_shared { Access::Share } else { Access::Mutate }, Depth::Element);
        }
    }

    /// Whether a use gives a `&mut` to other code, which can change its target.
    fn hands_on_reference(&self, place: &Expr, access: Access) -> bool {
        matches!(access, Access::Value | Access::Match)
            && variable(place).is_some_and(|id| self.references.contains(&id))
    }

    fn place(&mut self, expr: &mut Expr, access: Access, depth: Depth) {
        let expr = bare_mut(expr);
        if depth == Depth::Whole
            && (access.suggests_change() || self.hands_on_reference(expr, access))
            && !self.is_in_recipe
            && let Some(path) = FieldPath::around(expr)
        {
            let watching = self.watched.iter().filter(|(_, places)| places.iter().any(|place| place.overlaps(&path)));
            self.found.disturbed.insert(self.found.uses.len(), watching.map(|(&id, _)| id).collect());
        }
        if let Some(id) = variable(expr) {
            Mark::Use.put(expr, self.found.uses.len());
            return match access {
                _ if self.context.is_captured => {
                    // A `move` closure may take just the fields that it names, and `rustc` knows whether it does.
                    let is_reference = self.references.contains(&id) || self.program.variables[id].is_copied();
                    let is_part = depth == Depth::Field && !is_reference;
                    self.add(id, Access::Value, if is_part { Depth::Field } else { Depth::Whole })
                }
                Access::Assign if depth != Depth::Whole => self.add(id, Access::Mutate, depth),
                _ => self.add(id, access, depth),
            };
        }
        let deeper =
            |step| if depth == Depth::Element || step == Depth::Field && depth == Depth::Target { depth } else { step };
        match expr {
            Expr::Field(field) if self.context.is_captured => self.place(&mut field.base, access, Depth::Field),
            Expr::Field(field) => self.place(&mut field.base, access, deeper(Depth::Field)),
            Expr::Unary(it) if matches!(it.op, UnOp::Deref(_)) => {
                self.place(&mut it.expr, access, deeper(Depth::Target))
            }
            Expr::Index(index) => {
                self.place(&mut index.expr, access, Depth::Element);
                self.dead_end(|this| this.visit_expr_mut(&mut index.index));
            }
            Expr::Path(_) => {}
            value => self.visit_expr_mut(value),
        }
    }

    fn scrutinee<'p>(&mut self, expr: &mut Expr, patterns: impl IntoIterator<Item = &'p Pat>) {
        let (classifier, patterns): (_, Vec<&Pat>) =
            (Classifier::new(self.program, self.function), patterns.into_iter().collect());
        let any = |test: fn(&crate::uses::Shape) -> bool| patterns.iter().any(|it| test(&classifier.shape(it)));
        let whole = patterns.first().map(|&it| if let Pat::Type(typed) = it { &*typed.pat } else { it });
        let access = match whole {
            _ if any(|it| it.mutates) => Access::Mutate,
            _ if any(|it| it.borrows) || !any(|it| it.takes) => Access::Share,
            Some(Pat::Ident(it)) if it.subpat.is_none() && patterns.len() == 1 => Access::Value,
            _ => Access::Match,
        };
        let takes_part = self.context.is_captured && !matches!(whole, Some(Pat::Ident(_)));
        self.place(expr, access, if takes_part { Depth::Field } else { Depth::Whole });
    }

    fn receiver(&self, expr: &Expr, call: &syn::ExprMethodCall) -> Access {
        if let Some(receiver) = self.program.callee(expr).and_then(|callee| callee.signature.receiver()) {
            return match &*receiver.ty {
                syn::Type::Reference(reference) if reference.mutability.is_some() => Access::Mutate,
                syn::Type::Reference(_) if self.program.shifting_site(expr).is_some() => Access::Share,
                // Which method a plain call means is a guess.
                syn::Type::Reference(_) => Access::Unknown(Hint::Lends),
                _ if self.program.is_callee_guessed(expr, &self.program.functions[self.function]) => {
                    Access::Unknown(Hint::Consumes)
                }
                _ => Access::Value,
            };
        }
        let (name, arguments) = (name_of(&call.method), call.args.len());
        Access::Unknown(match () {
            // If it may take `&mut self`, it has been given a part. What is left can only be read.
            () if self.program.shifting_site(expr).is_some() => Hint::None,
            () if std_names::consumes(&name, arguments) => Hint::Consumes,
            () if std_names::mutates(&name) => Hint::Mutates,
            () if std_names::lends(&name, arguments) => Hint::Lends,
            () if std_names::only_reads(&name, arguments) => Hint::Reads,
            () => Hint::None,
        })
    }
}

/// The place in `(*&place)`, which `lower` writes so that a method cannot change its receiver.
fn unfrozen(receiver: &mut Expr) -> &mut Expr {
    let is_frozen = matches!(bare(receiver), Expr::Unary(it) if matches!(&*it.expr, Expr::Reference(it) if is_generated(it.and_token.span) && it.mutability.is_none()));
    match (is_frozen, bare_mut(receiver)) {
        (true, Expr::Unary(target)) => {
            let Expr::Reference(borrow) = &mut *target.expr else { unreachable!("just matched") };
            &mut borrow.expr
        }
        (_, other) => other,
    }
}

/// The variables that the `let`s of a condition bind.
pub fn bound_in(condition: &Expr) -> Vec<VariableId> {
    match condition {
        Expr::Let(test) => variables_bound(&test.pat),
        Expr::Binary(it) if matches!(it.op, BinOp::And(_)) => [bound_in(&it.left), bound_in(&it.right)].concat(),
        _ => Vec::new(),
    }
}

/// Whether this is `x = x.method(…)`.
pub fn is_rebuilt(assign: &syn::ExprAssign) -> bool {
    matches!(bare(&assign.right), Expr::MethodCall(call) if variable(&call.receiver).is_some_and(|id| variable(&assign.left) == Some(id)))
}

/// The variable in `drop(variable)`. Whether that is the standard `drop` is checked where it matters.
pub fn dropped(expr: &Expr) -> Option<&Expr> {
    let Expr::Call(call) = expr else { return None };
    let is_drop = matches!(&*call.func, Expr::Path(it) if crate::syntax::last_name(&it.path) == "drop")
        && variable(&call.func).is_none();
    call.args
        .first()
        .filter(|it| is_drop && Mark::Site.of(expr).is_none() && call.args.len() == 1 && variable(it).is_some())
}

impl VisitMut for Marker<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
    fn visit_pat_mut(&mut self, _: &mut Pat) {}
    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        let Some(init) = &mut local.init else { return };
        match (&local.pat, &mut *init.expr) {
            (Pat::Wild(_), Expr::Reference(it)) if variable(&it.expr).is_some() => {
                self.place(&mut it.expr, Access::Touch, Depth::Whole)
            }
            (pattern, value) => self.scrutinee(value, [pattern]),
        }
        init.diverge.iter_mut().for_each(|(_, otherwise)| self.maybe(|this| this.visit_expr_mut(otherwise)));
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_place(expr) {
            return self.place(expr, Access::Value, Depth::Whole);
        }
        if !self.is_in_recipe && crate::emit::generated_call(expr, "repeatable").is_some() {
            self.is_in_recipe = true;
            self.visit_expr_mut(expr);
            self.is_in_recipe = false;
            return;
        }
        let (kind, is_drop) = (macros::kind(expr), dropped(expr).is_some());
        let receiver = if let Expr::MethodCall(call) = &*expr { self.receiver(expr, call) } else { Access::Value };
        let deferred = Context { is_deferred: !self.context.is_captured, is_conditional: true, ..self.context };
        match (kind, &mut *expr) {
            (Some(Kind::Reset), Expr::Call(reset)) => {
                self.with(deferred, |this| this.visit_expr_mut(&mut reset.args[0]))
            }
            (Some(kind), Expr::Call(call)) => {
                for (at, argument) in call.args.iter_mut().enumerate() {
                    let access = match (kind, at) {
                        (Kind::Write, 0) => Access::Unknown(Hint::Mutates),
                        (Kind::Unknown, _) => Access::Unknown(Hint::Macro),
                        _ if macro_role(kind, at) == Operand::Place => Access::Share,
                        _ => Access::Value,
                    };
                    let is_dead_end = self.context.is_dead_end || access == Access::Share && !self.context.is_deferred;
                    let is_conditional = self.context.is_conditional || matches!(kind, Kind::Assert | Kind::Compare);
                    let context = Context { is_dead_end, is_conditional, ..self.context };
                    self.with(context, |this| this.place(macros::argument_value(kind, argument), access, Depth::Whole));
                }
            }
            (_, Expr::Call(call)) if is_drop => self.place(&mut call.args[0], Access::Drop, Depth::Whole),
            (_, Expr::Call(call)) => {
                self.place(&mut call.func, Access::Unknown(Hint::None), Depth::Whole);
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            (_, Expr::MethodCall(call)) => {
                self.place(unfrozen(&mut call.receiver), receiver, Depth::Whole);
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            (_, Expr::Reference(it)) => {
                self.place(
                    &mut it.expr,
                    if it.mutability.is_some() { Access::Mutate } else { Access::Share },
                    Depth::Whole,
                );
            }
            (_, Expr::RawAddr(it)) => self.place(&mut it.expr, Access::Unknown(Hint::Macro), Depth::Whole),
            (_, Expr::Assign(assign)) => {
                let first = self.found.uses.len();
                self.visit_expr_mut(&mut assign.right);
                if is_rebuilt(assign) && self.found.uses[first].access == Access::Unknown(Hint::None) {
                    self.found.uses[first].access = Access::Unknown(Hint::Consumes);
                }
                assignees(&mut assign.left)
                    .into_iter()
                    .for_each(|place| self.place(place, Access::Assign, Depth::Whole));
            }
            (_, Expr::Binary(it)) if is_compound_assignment(it.op) => {
                self.place(&mut it.left, Access::Mutate, Depth::Whole);
                self.dead_end(|this| this.visit_expr_mut(&mut it.right));
            }
            (_, Expr::Binary(it)) if is_comparison(it.op) => self.dead_end(|this| {
                [&mut it.left, &mut it.right]
                    .into_iter()
                    .for_each(|side| this.place(side, Access::Share, Depth::Whole));
            }),
            (_, Expr::Binary(it)) if matches!(it.op, BinOp::And(_) | BinOp::Or(_)) => {
                self.visit_expr_mut(&mut it.left);
                self.maybe(|this| this.visit_expr_mut(&mut it.right));
            }
            (_, Expr::Match(branch)) => {
                self.scrutinee(&mut branch.expr, branch.arms.iter().map(|arm| &arm.pat));
                self.maybe(|this| branch.arms.iter_mut().for_each(|arm| this.visit_arm_mut(arm)));
            }
            (_, Expr::Let(test)) => self.scrutinee(&mut test.expr, [&*test.pat]),
            (_, Expr::Struct(value)) => {
                value.fields.iter_mut().for_each(|field| self.visit_expr_mut(&mut field.expr));
                value.rest.iter_mut().for_each(|base| self.place(base, Access::Match, Depth::Whole));
            }
            (_, Expr::Break(_)) => {
                let used = self.uses_in(|this| visit_mut::visit_expr_mut(this, expr));
                self.results.extend(used);
            }
            (
                _,
                Expr::Closure(syn::ExprClosure { capture: Some(_), .. })
                | Expr::Async(syn::ExprAsync { capture: Some(_), .. }),
            ) => {
                let is_captured = !self.context.is_deferred;
                self.with(Context { is_captured, ..self.context }, |this| visit_mut::visit_expr_mut(this, expr));
            }
            (_, Expr::Closure(_) | Expr::Async(_)) => self.with(deferred, |this| visit_mut::visit_expr_mut(this, expr)),
            (_, Expr::If(_) | Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_)) => {
                self.maybe(|this| visit_mut::visit_expr_mut(this, expr));
            }
            (_, Expr::Block(it)) if it.label.is_some() => self.maybe(|this| visit_mut::visit_expr_mut(this, expr)),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

/// The uses in an expression, by their places in the list.
pub fn marked_in(expr: &Expr) -> Vec<usize> {
    let mut found = Vec::new();
    crate::syntax::search(expr, |part| {
        found.extend(Mark::Use.of(bare(part)).filter(|_| matches!(part, Expr::Path(_))));
        true
    });
    found
}
