//! Ties each name in a body to its variable, and each call to the functions in sight that it may reach.
//!
//! It also divides the code up for the later passes. Each expression that may shift gets a [`Site`], and each body that
//! may hold one gets a [`Region`]. In `fn f() { g(); reset!(h()) }` there are two regions, the bodies of `f` and of the
//! reset, with one site in each.
//!
//! This file follows scopes and names; `sites.rs` and `operators.rs` make the sites and regions.

mod callees;
mod evidence;
mod operators;
pub mod origins;
mod patterns;
mod resolved;
mod sites;
mod spelling;

pub use resolved::{Region, RegionKind, Resolved, Site, SiteKind, Variable};

use crate::collect::{Bodies, Function, Items};
use crate::errors::Errors;
use crate::ids::{FunctionId, RegionId, VariableId};
use crate::syntax::closures::closure_inputs;
use crate::syntax::marks::Mark;
use crate::syntax::{bare_mut, is_capitalised, macros, name_of, same_name, without_copy};
use crate::ty::Ty;
use origins::{Origin, Origins};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, FnArg, Ident, Pat, Type};

pub fn run(items: Items, bodies: Bodies, errors: &mut Errors) -> Resolved {
    let mut program = Resolved::new(items, bodies);
    for function in program.functions.ids() {
        if let Some(error) = resolve(&mut program, function, true) {
            errors.add(function, error);
        }
    }
    program
}

/// Marks the variables of a function afresh, after other passes have added some. Its sites and regions stay.
pub fn variables_again(program: &mut Resolved, function: FunctionId) {
    resolve(program, function, false);
}

fn resolve(program: &mut Resolved, id: FunctionId, makes_sites: bool) -> Option<syn::Error> {
    let mut error = None;
    program.change_body(id, |program, body| {
        let (function, (scope, outside)) = (program.functions[id].clone(), Default::default());
        let mut resolver =
            Resolver { program, function, region: id.region(), scope, outside, makes_sites, error: None };
        resolver.parameters();
        resolver.visit_expr_mut(body);
        error = resolver.error;
    });
    error
}

struct Resolver<'a> {
    program: &'a mut Resolved,
    function: Function,
    region: RegionId,
    /// The variables that are in scope, innermost last.
    scope: Vec<VariableId>,
    /// The names that a lone reset takes from around it.
    outside: Vec<VariableId>,
    /// This is the first run, which makes the sites and regions too.
    makes_sites: bool,
    error: Option<syn::Error>,
}

impl Resolver<'_> {
    fn parameters(&mut self) {
        let mut signature = self.function.signature.clone();
        let takes_closure = closure_inputs(&signature);
        let (mut parameters, mut patterns) = (Vec::new(), Vec::new());
        for (input, takes_closure) in signature.inputs.iter_mut().zip(takes_closure) {
            let first = self.program.variables.next_id();
            match input {
                FnArg::Receiver(receiver) => {
                    let ty = self.program.read_type(&receiver.ty, &self.function);
                    let is_mutable = receiver.reference.is_none() && receiver.mutability.is_some();
                    self.declare(Variable { is_mutable, ..Variable::new(receiver.self_token.into(), ty) });
                }
                FnArg::Typed(typed) => {
                    self.bind_typed(&mut typed.pat, &typed.ty, &[]);
                    patterns.push((*typed.pat).clone());
                }
            }
            let bound: Vec<VariableId> = self.program.variables.ids_from(first).collect();
            for &id in &bound {
                self.program.variables[id].is_shifting_parameter =
                    takes_closure.is_some() && self.function.is_shifting_variant;
            }
            parameters.push(bound);
        }
        self.program.parameters[self.function.id] = parameters;
        self.program.patterns[self.function.id] = patterns;
    }

    fn declare(&mut self, variable: Variable) -> VariableId {
        let id = self.program.add_variable(variable);
        self.scope.push(id);
        id
    }

    fn look_up(&self, name: &Ident) -> Option<VariableId> {
        self.scope.iter().rev().chain(&self.outside).copied().find(|&id| self.is_named(id, name))
    }

    fn is_named(&self, variable: VariableId, name: &Ident) -> bool {
        same_name(&self.program.variables[variable].ident, name)
    }

    /// Forgets the variables that `visit` declares, once it has run.
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let depth = self.scope.len();
        visit(self);
        self.scope.truncate(depth);
    }

    fn type_of(&self, expr: &Expr) -> Ty {
        self.program.type_of(expr, &self.function)
    }

    fn origins(&self) -> Origins<'_> {
        Origins(self.program, &self.function)
    }

    /// Marks a path with its variable, if it is one. In a lone reset, a name that is not declared is taken for a
    /// variable from around it, unless it is called or capitalised.
    fn path(&mut self, path: &mut syn::ExprPath, is_called: bool) {
        Mark::Variable.clear(&mut path.attrs);
        let is_generated = Mark::Context.get(&path.attrs).is_some();
        let Some(ident) = path.path.get_ident().filter(|_| path.qself.is_none() && !is_generated) else { return };
        let name = name_of(ident);
        let is_outside = self.program.is_lone_reset && !is_called && !is_capitalised(&name);
        let id = self.look_up(ident).or_else(|| {
            let id = is_outside.then(|| self.program.add_variable(Variable::new(ident.clone(), Ty::Unknown)))?;
            self.outside.push(id);
            Some(id)
        });
        if let Some(id) = id {
            Mark::Variable.set(&mut path.attrs, id);
        }
    }

    /// Resolves a closure whose inputs have the type `parameter`, and may borrow through `made_from`.
    fn closure(&mut self, closure: &mut syn::ExprClosure, parameter: &Ty, made_from: &[Origin]) {
        self.scoped(|this| {
            for input in &mut closure.inputs {
                this.bind_whole(input, parameter.clone(), made_from);
            }
            this.visit_expr_mut(&mut closure.body);
        });
    }

    /// Resolves the names in an expression, and leaves its sites to [`Self::visit_expr_mut`].
    fn names(&mut self, expr: &mut Expr) {
        let kind = macros::kind(expr);
        match expr {
            Expr::Path(path) => self.path(path, false),
            Expr::Call(call) => {
                match (kind, bare_mut(&mut call.func)) {
                    (Some(_), _) => {}
                    (None, Expr::Path(path)) => self.path(path, true),
                    (None, function) => self.visit_expr_mut(function),
                }
                for argument in &mut call.args {
                    match (kind, &mut *argument) {
                        // What an unknown macro mentions need not be a variable at all.
                        (Some(macros::Kind::Unknown), Expr::Path(path)) => self.path(path, true),
                        (Some(kind), _) => self.visit_expr_mut(macros::argument_value(kind, argument)),
                        (None, _) => self.visit_expr_mut(argument),
                    }
                }
            }
            Expr::Closure(closure) => self.closure(closure, &Ty::Unknown, &[]),
            Expr::Let(test) => {
                self.visit_expr_mut(&mut test.expr);
                self.bind_to(&mut test.pat, &test.expr);
            }
            Expr::If(branch) => {
                self.scoped(|this| {
                    this.visit_expr_mut(&mut branch.cond);
                    this.visit_block_mut(&mut branch.then_branch);
                });
                if let Some((_, otherwise)) = &mut branch.else_branch {
                    self.visit_expr_mut(otherwise);
                }
            }
            Expr::While(_) => self.scoped(|this| visit_mut::visit_expr_mut(this, expr)),
            Expr::ForLoop(repeat) => {
                self.visit_expr_mut(&mut repeat.expr);
                self.scoped(|this| {
                    let item = this.type_of(&repeat.expr).item();
                    this.bind(&mut repeat.pat, &item, &this.origins().of_place(&repeat.expr), this.scope.len());
                    this.visit_block_mut(&mut repeat.body);
                });
            }
            Expr::Match(branch) => {
                self.visit_expr_mut(&mut branch.expr);
                for arm in &mut branch.arms {
                    self.scoped(|this| {
                        this.bind_to(&mut arm.pat, &branch.expr);
                        visit_mut::visit_arm_mut(this, arm);
                    });
                }
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

impl VisitMut for Resolver<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
    fn visit_pat_mut(&mut self, _: &mut Pat) {}
    fn visit_type_mut(&mut self, _: &mut Type) {}

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.scoped(|this| visit_mut::visit_block_mut(this, block));
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        let Some(init) = &mut local.init else { return self.bind_whole(&mut local.pat, Ty::Unknown, &[]) };
        let closure = self.initialiser(&mut init.expr);
        if let Some((_, otherwise)) = &mut init.diverge {
            self.visit_expr_mut(otherwise);
            return self.bind_to(&mut local.pat, &init.expr);
        }
        let first = self.program.variables.next_id();
        let is_by_value = !crate::syntax::mentions(&local.pat, "ref");
        let origins = if is_by_value { self.origins().of(&init.expr) } else { self.origins().of_place(&init.expr) };
        self.bind_whole(&mut local.pat, self.type_of(&init.expr), &origins);
        let continuation = crate::syntax::marks::variable(without_copy(&init.expr));
        let continuation = continuation.and_then(|id| self.program.variables[id].continuation_of);
        if let [only] = self.program.variables.ids_from(first).collect::<Vec<_>>()[..] {
            let likely_type = self.program.likely_type(&init.expr, &self.function);
            let variable = &mut self.program.variables[only];
            variable.likely_type = likely_type;
            (variable.closure, variable.continuation_of) = (closure, continuation);
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if self.makes_sites { self.sites(expr) } else { self.names(expr) }
    }
}
