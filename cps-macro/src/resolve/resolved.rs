//! [`Resolved`]: the bodies of the functions, with the variables, sites and regions that their marks point to.

use super::origins::Origin;
use crate::collect::{Bodies, Function, Items};
use crate::ids::{FunctionId, RegionId, SiteId, Table, VariableId};
use crate::mode::Mode;
use crate::syntax::marks::Mark;
use crate::ty::Ty;
use proc_macro2::Span;
use std::ops::Deref;
use syn::{Expr, FnArg, Ident, Pat, Type};

/// The code that the later passes read and rewrite. It dereferences to its [`Items`].
pub struct Resolved {
    items: Items,
    pub bodies: Bodies,
    /// For each parameter of a function, the variables that it binds. `self` is the first parameter.
    pub parameters: Table<FunctionId, Vec<Vec<VariableId>>>,
    /// For each parameter but `self`, its pattern with those variables marked.
    pub patterns: Table<FunctionId, Vec<Pat>>,
    pub variables: Table<VariableId, Variable>,
    pub regions: Table<RegionId, Region>,
    pub sites: Table<SiteId, Site>,
}

impl Deref for Resolved {
    type Target = Items;

    fn deref(&self) -> &Items {
        &self.items
    }
}

/// A piece of code that shifts or does not as a whole: the body of a function, a `reset!`, a handler or a closure.
pub struct Region {
    pub kind: RegionKind,
    /// The function that it is written in.
    pub function: FunctionId,
    /// The region that it is written in.
    pub parent: Option<RegionId>,
    /// The operator whose body it is, or the tagged shift whose handler it is.
    pub owner: Option<SiteId>,
    /// In the order of evaluation, and without those of the regions inside it.
    pub sites: Vec<SiteId>,
    /// The variables that it declares are this one and later ones.
    pub first_variable: VariableId,
    /// For the closure of a `shifting!`, the mode that its flags ask for.
    pub flags: Mode,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RegionKind {
    Function,
    /// The body of a `reset!`; or a handler, which has a reset of its own.
    Reset,
    /// The body of a `prompt!`, or the handler of a tagged shift. It starts on an empty stack of frames, and has one
    /// answer type throughout.
    Prompt,
    /// The body of an `escape!`, a `wind!` or a `catch_panic!`. Its shifts count for the region around it.
    Enclosed,
    /// A closure or an `async` block that is run by code that is not rewritten. A shift in it is an error.
    PlainClosure,
    /// The `before` or `after` of a `wind!`, or the clean-up of a `finally!`. A shift in it is an error.
    Thunk,
    /// A closure whose callers can be rewritten, such as one in a `let` or one that is given to `map`. Its shifts count
    /// for the region around it.
    Closure,
    /// The closure of a `shifting!`. It is given a context whether or not it shifts, as its type says that it does.
    ShiftingClosure,
}

/// An expression that may shift.
pub struct Site {
    pub id: SiteId,
    pub kind: SiteKind,
    pub span: Span,
    pub region: RegionId,
    /// The regions that it may run: for a call, each function that it may reach; for a closure, its body.
    pub callees: Vec<RegionId>,
    /// For a call, the sites of the closures and functions that it passes.
    pub closures: Vec<SiteId>,
    /// What each argument may borrow through. A receiver is the first argument, and a handler is a shift's only one.
    pub arguments: Vec<Vec<Origin>>,
    pub argument_types: Vec<Ty>,
    /// For `shift!(name)`, the function that is named, if it is in sight.
    pub handler: Option<FunctionId>,
    /// The region of an operator's body, or of a tagged shift's handler.
    pub body: Option<RegionId>,
    /// For a tagged shift, the variables that its tag may come from.
    pub tag: Vec<Origin>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SiteKind {
    /// A shift that stops at the nearest reset or prompt: `shift!` and `capture!` without a tag, and `jump!`.
    Shift,
    /// A tagged shift or any other operator; also `k(x)` in a tagged handler, which shifts.
    Operator,
    /// A call of a function in sight.
    Call,
    /// A call with `.cps()`, of a function out of sight.
    Marked,
    /// The call in `reset!(f(…))`, where `f` is out of sight. It becomes `Marked` if nothing else in the reset shifts.
    Sole,
    /// A closure or a function's name that is passed to something that allows it to shift.
    Passed,
    /// A closure in a `let`. Making it does not shift, though its calls may.
    Defined,
    /// A call of such a closure.
    LocalCall,
    /// In a shifting variant, a closure parameter that is called or passed on.
    Parameter,
    /// A call of an unknown macro whose tokens seem to call functions in sight.
    Macro,
}

/// A parameter or a local.
#[derive(Clone)]
pub struct Variable {
    pub ident: Ident,
    pub is_mutable: bool,
    /// The user did not declare it: it is a name that the macro gave to a value.
    pub is_temporary: bool,
    /// Its name in chained closures, which nothing shadows.
    pub generated_name: Option<Ident>,
    pub ty: Ty,
    /// A guess for when `ty` is unknown. It serves to find a method that has a standard name, and a destructor.
    pub likely_type: Ty,
    /// Its type as the user wrote it.
    pub annotation: Option<Type>,
    /// The variables that its value may borrow through.
    pub made_from: Vec<Origin>,
    /// The body of the closure that it holds.
    pub closure: Option<RegionId>,
    /// It is a closure parameter of a shifting variant, so calling it shifts.
    pub is_shifting_parameter: bool,
    /// It is the tag of the `prompt!` or `escape!` with this body.
    pub tag_of: Option<RegionId>,
    /// It is the `k` that this region is given, and calling it shifts.
    pub continuation_of: Option<RegionId>,
}

impl Variable {
    /// Whether chained closures can take it to be `Copy`. They have `rustc` check that.
    pub fn is_copied(&self) -> bool {
        self.ty.is_copy() || !self.is_mutable && self.annotation.is_some() && self.ty.holds_copies()
    }

    pub fn new(ident: Ident, ty: Ty) -> Self {
        Self {
            ident,
            is_mutable: false,
            is_temporary: false,
            generated_name: None,
            ty,
            likely_type: Ty::Unknown,
            annotation: None,
            made_from: Vec::new(),
            closure: None,
            is_shifting_parameter: false,
            tag_of: None,
            continuation_of: None,
        }
    }
}

impl Resolved {
    /// Has a region for each function, and nothing else yet.
    pub(super) fn new(items: Items, bodies: Bodies) -> Self {
        let pattern = |input: &FnArg| if let FnArg::Typed(typed) = input { Some((*typed.pat).clone()) } else { None };
        let patterns = items.functions.map(|function| function.signature.inputs.iter().filter_map(pattern).collect());
        let parameters = items.functions.map(|_| Vec::new());
        let (variables, regions, sites) = Default::default();
        let mut program = Self { items, bodies, parameters, patterns, variables, regions, sites };
        for function in program.functions.ids() {
            program.add_region(RegionKind::Function, function);
        }
        program
    }

    pub fn add_region(&mut self, kind: RegionKind, function: FunctionId) -> RegionId {
        let (first_variable, flags) = (self.variables.next_id(), Mode::default());
        self.regions.push(Region {
            kind,
            function,
            parent: None,
            owner: None,
            sites: Vec::new(),
            first_variable,
            flags,
        })
    }

    pub(super) fn add_site(&mut self, kind: SiteKind, span: Span, region: RegionId, callees: Vec<RegionId>) -> SiteId {
        let (id, (closures, arguments, argument_types, handler, body, tag)) =
            (self.sites.next_id(), Default::default());
        self.regions[region].sites.push(id);
        self.sites.push(Site {
            id,
            kind,
            span,
            region,
            callees,
            closures,
            arguments,
            argument_types,
            handler,
            body,
            tag,
        })
    }

    pub fn add_variable(&mut self, variable: Variable) -> VariableId {
        self.variables.push(variable)
    }

    /// The function whose whole body this region is, if there is one.
    pub fn as_function(&self, region: RegionId) -> Option<&Function> {
        let Region { kind, function, .. } = &self.regions[region];
        (*kind == RegionKind::Function).then(|| &self.functions[*function])
    }

    pub fn is_function(&self, region: RegionId) -> bool {
        self.regions[region].kind == RegionKind::Function
    }

    /// The function that a site is written in.
    pub fn function_around(&self, site: &Site) -> FunctionId {
        self.regions[site.region].function
    }

    /// A region, and then those that it is written in, from the inside out.
    pub fn enclosing(&self, region: RegionId) -> impl Iterator<Item = RegionId> {
        std::iter::successors(Some(region), |&region| self.regions[region].parent)
    }

    /// A region other than a function's body, and then all those that are written in it.
    pub fn enclosed(&self, region: RegionId) -> impl Iterator<Item = RegionId> {
        self.regions.ids_from(region).take_while(move |&inner| self.enclosing(inner).any(|it| it == region))
    }

    /// The position of the parameter of `function` that binds this variable, if one does.
    pub fn parameter_position(&self, function: FunctionId, variable: VariableId) -> Option<usize> {
        self.parameters[function].iter().position(|bound| bound.contains(&variable))
    }

    /// The function in sight that an expression calls, if it is such a call.
    pub fn callee(&self, call: &Expr) -> Option<&Function> {
        let site = &self.sites[Mark::Site.of(call)?];
        self.as_function(*site.callees.first().filter(|_| site.kind == SiteKind::Call)?)
    }

    /// For each region, the sites that may run it.
    pub fn callers(&self) -> Table<RegionId, Vec<SiteId>> {
        let mut callers = self.regions.map(|_| Vec::new());
        for site in self.sites.values() {
            site.callees.iter().for_each(|&callee| callers[callee].push(site.id));
        }
        callers
    }

    /// Runs `change` on a function's body, if it has one. The body is out of the program meanwhile.
    pub fn change_body(&mut self, function: FunctionId, change: impl FnOnce(&mut Self, &mut Expr)) {
        if let Some(mut body) = self.bodies[function].take() {
            change(self, &mut body);
            self.bodies[function] = Some(body);
        }
    }
}
