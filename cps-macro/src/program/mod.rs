//! [`Program`]: the tables of all the analyses, gathered for the passes that write code.

mod calls;
mod must_use;
mod objects;

mod variants;

pub use must_use::{IGNORED, is_allowance};

use crate::collect::Function;
use crate::desugar::{Operation, Operations};
use crate::errors::Errors;
use crate::find::Shifts;
use crate::ids::{FunctionId, RegionId, Table};
use crate::infer::Effects;
use crate::mode::Mode;
use crate::resolve::{Resolved, Site, SiteKind};
use crate::syntax::name_of;
use crate::ty::Ty;
use proc_macro2::TokenStream;
use quote::ToTokens;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use syn::visit_mut::VisitMut;
use syn::{Expr, Ident, Signature, Stmt};

/// It dereferences to the [`Resolved`] code, to which the later passes add variables of their own. They cannot change
/// what has been found or inferred.
pub struct Program {
    resolved: Resolved,
    pub shifts: Shifts,
    pub operations: Operations,
    pub effects: Effects,
    pub errors: Errors,
    /// How many of a function's generated variables have each name, so far.
    pub generated_names: Table<FunctionId, BTreeMap<String, usize>>,
    /// What a function's body has turned out to clone.
    pub cloned_parameters: Table<FunctionId, Vec<Cloned>>,
    /// The bodies of operators that are now being written into the one-shot version of the code around them.
    pub in_one_shot_version: BTreeSet<RegionId>,
    /// The route variants that some call needs. Only these are written out.
    pub used_route_variants: BTreeSet<FunctionId>,
    /// The functions that have been written ahead of their turn, to learn what they clone.
    pub written_ahead: BTreeMap<FunctionId, WrittenFunction>,
    finish: Finish,
}

/// Makes part of a body ready to print. A `reset!` in it is a body of its own, which may go to either back end; so the
/// back ends hand such parts back to the pass that called them.
pub type Finish = fn(&mut Program, &mut dyn Part);

/// Something in a signature that has to be `Clone`.
#[derive(Clone, PartialEq)]
pub enum Cloned {
    /// An associated type of a type parameter, as `P::Move`.
    Associated(syn::Path),
    /// A type parameter, of the function or of its `impl`.
    Type(Ident),
    /// The parameter at this position, if it is an `impl Trait`.
    Parameter(usize),
    /// The iterator of the parameter at this position.
    Items(usize),
    /// The items that the parameter at this position gives.
    Item(usize),
}

impl Deref for Program {
    type Target = Resolved;

    fn deref(&self) -> &Resolved {
        &self.resolved
    }
}

impl DerefMut for Program {
    fn deref_mut(&mut self) -> &mut Resolved {
        &mut self.resolved
    }
}

impl Program {
    pub fn new(
        resolved: Resolved,
        shifts: Shifts,
        operations: Operations,
        effects: Effects,
        errors: Errors,
        finish: Finish,
    ) -> Self {
        let generated_names = resolved.functions.map(|_| BTreeMap::new());
        let (cloned_parameters, in_one_shot_version) = (resolved.functions.map(|_| Vec::new()), BTreeSet::new());
        Self {
            resolved,
            shifts,
            operations,
            effects,
            errors,
            generated_names,
            cloned_parameters,
            in_one_shot_version,
            used_route_variants: BTreeSet::new(),
            written_ahead: BTreeMap::new(),
            finish,
        }
    }

    /// The tokens of part of a body, with its resets expanded, its macro calls closed and its marks removed.
    pub fn finished(&mut self, mut part: impl Part) -> TokenStream {
        (self.finish)(self, &mut part);
        part.into_token_stream()
    }

    /// The site of an expression that itself shifts.
    pub fn shifting_site(&self, expr: &Expr) -> Option<&Site> {
        self.shifts.site_of(self, expr)
    }

    /// Whether a plain method call was matched with a method in sight by its name alone. `rustc` may find another.
    pub fn is_callee_guessed(&self, call: &Expr, function: &Function) -> bool {
        let Expr::MethodCall(method) = call else { return false };
        self.callee(call).is_some()
            && self.shifting_site(call).is_none()
            && matches!(self.type_of(&method.receiver, function), Ty::Unknown | Ty::Like(_))
    }

    /// The sites that shift in an expression, outside its resets, handlers and closures.
    pub fn shifting_sites(&self, expr: &Expr) -> Vec<&Site> {
        self.shifts.sites_in(self, expr)
    }

    /// Whether evaluating an expression may shift.
    pub fn shifts(&self, expr: &Expr) -> bool {
        self.shifts.within(self, expr)
    }

    /// All that a site may do with the code around it.
    pub fn mode_of(&self, site: &Site) -> Mode {
        self.effects.mode_of(site)
    }

    /// The operation that runs a region.
    pub fn operation_of(&self, region: RegionId) -> Option<Operation> {
        self.operations.around(&self.regions[region])
    }

    /// Whether a chain of calls in sight leads back to a function. It may pass resets, handlers and plain functions.
    pub fn is_recursive(&self, function: FunctionId) -> bool {
        let mut callees = self.functions.map(|_| Vec::new());
        for site in self.sites.values() {
            let resumed = match self.operations.at(site.id) {
                Some(Operation::CallContinuation(k)) => Some(k.region),
                _ => None,
            };
            let called = site.callees.iter().chain(&resumed).filter_map(|&callee| self.as_function(callee));
            callees[self.function_around(site)].extend(called.map(|callee| callee.id).chain(site.handler));
        }
        let mut pending = std::mem::take(&mut callees[function]);
        while let Some(next) = pending.pop() {
            if next == function {
                return true;
            }
            pending.append(&mut callees[next]);
        }
        false
    }

    /// Whether a `macro_rules!` has a shifting call in its definition, or in one that it reaches.
    pub fn hides_shifting_call(&self, definition: &syn::ItemMacro) -> bool {
        let Some(name) = &definition.ident else { return false };
        let tokens = self.tokens_reached(&definition.mac);
        let callers = self.sites.values().filter(|site| site.kind == SiteKind::Macro && self.shifts[site.id]);
        let mut callers = callers.map(|site| &self.functions[self.function_around(site)]);
        self.index.macros.contains_key(&name_of(name))
            && callers.any(|caller| {
                self.functions_called_in(&tokens, caller).iter().any(|callee| self.shifts[callee.region()])
            })
    }
}

/// An expression, a statement or a pattern.
pub trait Part: ToTokens {
    fn visit(&mut self, writer: &mut dyn VisitMut);
}

impl Part for Expr {
    fn visit(&mut self, writer: &mut dyn VisitMut) {
        writer.visit_expr_mut(self);
    }
}

impl Part for Stmt {
    fn visit(&mut self, writer: &mut dyn VisitMut) {
        writer.visit_stmt_mut(self);
    }
}

impl Part for syn::Pat {
    fn visit(&mut self, writer: &mut dyn VisitMut) {
        writer.visit_pat_mut(self);
    }
}

/// A shifting function that a back end has written.
#[derive(Clone)]
pub struct WrittenFunction {
    /// It still lacks its `Clone` bounds.
    pub signature: Signature,
    pub step: Option<TokenStream>,
    /// It only takes shortcuts and makes a frame, so its callers should inline it.
    pub is_thin: bool,
}
