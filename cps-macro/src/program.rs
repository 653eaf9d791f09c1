//! What the passes know about the code under one attribute, or in one lone `reset!`.

use crate::collect::Index;
use crate::resolve::evidence::Ty;
use crate::resolve::origins::{Origin, Reach};
use crate::syntax::marks::Mark;
use crate::syntax::options::Options;
use crate::syntax::{self, macros};
use proc_macro2::Span;
use std::collections::{BTreeMap, BTreeSet};
use syn::{Attribute, Expr, Generics, Ident, Signature, Type};

/// A function's id is that of its region.
pub type RegionId = usize;
pub type SiteId = usize;
pub type VariableId = usize;
pub type ScopeId = usize;

#[derive(Default)]
pub struct Program {
    pub index: Index,
    pub functions: Vec<Function>,
    pub regions: Vec<Region>,
    pub sites: Vec<Site>,
    pub variables: Vec<Variable>,
    /// The program is one `reset!`, wrapped in a function without a name. What it does not declare may be a variable.
    pub is_lone_reset: bool,
}

#[derive(Clone)]
pub struct Function {
    pub attributes: Vec<Attribute>,
    /// The attributes on it and around it that lie inside the annotated item, and so are expanded after `#[cps]`.
    pub unexpanded_attributes: Vec<Attribute>,
    pub signature: Signature,
    /// A block with its macro calls opened.
    pub body: Option<Expr>,
    pub owner: Owner,
    /// The scope that it is declared in, and that of its body.
    pub scope: ScopeId,
    pub body_scope: ScopeId,
    pub options: Options,
    /// The options were written on this very function.
    pub is_annotated: bool,
    /// The copy that takes shifting closures.
    pub twin: Option<RegionId>,
    pub is_twin: bool,
    /// It has a `reset!` or a `shifting!`.
    pub has_reset: bool,
    /// For each parameter, the variables that it binds.
    pub parameters: Vec<Vec<VariableId>>,
    /// How many of its generated variables have each name.
    pub generated_names: BTreeMap<String, usize>,
    /// What its body turns out to clone.
    pub cloned_parameters: Vec<crate::closures::bounds::Cloned>,
    pub errors: Vec<syn::Error>,
}

/// The `impl` or trait that a function is in.
#[derive(Clone, Default)]
pub struct Owner {
    pub kind: OwnerKind,
    pub generics: Generics,
    pub self_type: Option<Type>,
    pub trait_name: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum OwnerKind {
    #[default]
    None,
    /// The attribute is on the function alone.
    Unseen,
    Impl,
    Trait,
}

/// Code that shifts as one: the body of a function, a `reset!`, a handler, or a closure.
pub struct Region {
    /// The variables that it declares are this one and later ones.
    pub first_variable: VariableId,
    pub kind: RegionKind,
    pub function: RegionId,
    /// The region that it is written in.
    pub parent: Option<RegionId>,
    /// The operator whose body it is, or the tagged shift whose handler.
    pub owner: Option<SiteId>,
    /// In the order of evaluation.
    pub sites: Vec<SiteId>,
    pub shifts: bool,
    pub facts: Facts,
    /// For a reset, what its surroundings and its body say of the answer types.
    pub expected: Answers,
    pub surroundings: Surroundings,
    /// It is being written into the one-shot version of the body around it.
    pub is_one_shot_version: bool,
}

/// What is known of the prompts that a region runs in. It is `unknown` if callers out of sight may have more.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Surroundings {
    /// The shifts that pass through them.
    pub crossing: Mode,
    /// All shifts in them.
    pub inside: Mode,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RegionKind {
    Function,
    /// Also a handler, which has a reset of its own.
    Reset,
    /// The body of a `prompt!`, or a tagged handler. It starts on an empty stack, and has one answer type.
    Prompt,
    /// The body of an `escape!`, a `wind!` or a `catch_panic!`. What it does counts for the region around it.
    Enclosed,
    /// A closure or `async` block that nothing can rewrite.
    PlainClosure,
    /// The `before` or `after` of a `wind!`, or a clean-up.
    Thunk,
    /// A closure whose callers can be rewritten. What it does counts for the region around it.
    Closure,
    /// The closure of a `shifting!`, which takes a task whatever it does.
    ShiftingClosure,
}

/// A place that may shift.
pub struct Site {
    pub kind: SiteKind,
    pub span: Span,
    pub region: RegionId,
    pub callees: Vec<RegionId>,
    /// The sites of the closures and functions that a call passes.
    pub closures: Vec<SiteId>,
    /// What each argument, or a handler, may borrow through. A receiver is the first argument.
    pub arguments: Vec<Vec<Origin>>,
    pub argument_types: Vec<Ty>,
    pub shifts: bool,
    /// It is an escape that is all of its reset's value, so nothing else says what it yields.
    pub ends_reset: bool,
    /// For `shift!(name)`, the function. For `k(x)`, the region that `k` is given to.
    pub handler: Option<RegionId>,
    /// The region of a prompt's body, or of a tagged handler.
    pub body: Option<RegionId>,
    /// For `k(x)`, what `k` is.
    pub continuation: Continuation,
    /// What a tagged shift's tag may come from.
    pub tag: Vec<Origin>,
    /// The runtime's function for an operator or a tagged shift.
    pub operation: &'static str,
    /// For a `shift!`, what its handler says.
    pub facts: Facts,
}

#[derive(Clone, Copy, Default)]
pub struct Continuation {
    pub mode: Mode,
    /// It has no prompt of its own.
    pub is_open: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SiteKind {
    /// What stops at the nearest reset or prompt: `shift!` and `capture!` without a tag, and `jump!`.
    Shift,
    /// Any other operator, and `k(x)` where that shifts.
    Operator,
    /// A call of functions in sight.
    Call,
    /// A call with `.cps()`.
    Marked,
    /// The call out of sight that is all of a reset. It becomes `Marked` if nothing else in the reset shifts.
    Sole,
    /// A closure, or the path of a function, where one that shifts is allowed.
    Passed,
    /// A closure in a `let`. Only its calls shift.
    Defined,
    /// A call of a local closure.
    LocalCall,
    /// A twin's closure parameter, called or passed on.
    Parameter,
    /// A call of an unknown macro, whose tokens look like calls.
    Macro,
}

#[derive(Clone, Default, PartialEq)]
pub struct Facts {
    pub mode: Mode,
    pub answers: Answers,
    /// Being generic in the answer type would not compile.
    pub needs_answer: bool,
    /// Being generic in the answer type would rule out `dyn`.
    pub prefers_answer: bool,
    pub outer: Outer,
    /// The positions of the parameters, and the type parameters, that must outlive the continuation.
    pub outer_parameters: BTreeMap<usize, Reach>,
    pub outer_types: BTreeSet<String>,
    /// Some shift may change the answer type, if only to change it back.
    pub changes_answer: bool,
    /// A chain of calls can come back to this function.
    pub may_recur: bool,
    /// What the shifts to each tag need. There, what must outlive the continuation must outlive the tag.
    pub tags: BTreeMap<TagSource, Facts>,
    /// For a tag: a continuation may be part of its answer.
    pub answers_with_continuation: bool,
}

/// Where a tag comes from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TagSource {
    /// It is the parameter at this position, or is in it.
    Parameter(usize),
    /// The `prompt!` or `escape!` with this body; or what is in a continuation that this region is given.
    Prompt(RegionId),
    Unknown,
}

/// In these types, the continuation's lifetime is always spelled [`crate::emit::outer_lifetime`].
#[derive(Clone, Default, PartialEq)]
pub struct Answers {
    /// `B`: what the rest of the computation gives.
    pub rest: Option<Type>,
    /// `C`: what the reset gives.
    pub reset: Option<Type>,
}

/// How long continuations may live.
#[derive(Clone, Default, PartialEq)]
pub enum Outer {
    /// As the caller likes.
    #[default]
    Any,
    Named(syn::Lifetime),
}

/// What shifts may do with the frames under them.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Mode {
    pub keeps: bool,
    pub clones: bool,
    pub sends: bool,
    /// Calls out of sight may need more.
    pub unknown: bool,
}

impl Mode {
    pub const ESCAPE: Self = Self { keeps: false, clones: false, sends: false, unknown: false };
    pub const ONCE: Self = Self { keeps: true, ..Self::ESCAPE };
    pub const MULTI: Self = Self { clones: true, ..Self::ONCE };
    pub const SEND: Self = Self { sends: true, ..Self::ONCE };
    pub const UNKNOWN: Self = Self { unknown: true, ..Self::ESCAPE };

    pub fn join(self, other: Self) -> Self {
        Self {
            keeps: self.keeps || other.keeps,
            clones: self.clones || other.clones,
            sends: self.sends || other.sends,
            unknown: self.unknown || other.unknown,
        }
    }

    pub fn known(self) -> Self {
        Self { unknown: false, ..self }
    }

    pub fn may_clone(self) -> bool {
        self.clones || self.unknown
    }
}

#[derive(Clone)]
pub struct Variable {
    pub ident: Ident,
    pub is_mutable: bool,
    /// It is a name that the macro gave to a value.
    pub is_temporary: bool,
    /// Its name in chained closures, which nothing shadows.
    pub generated_name: Option<Ident>,
    pub ty: Ty,
    pub annotation: Option<Type>,
    /// The variables that its value was made from.
    pub made_from: Vec<Origin>,
    /// The closure that it holds.
    pub closure: Option<RegionId>,
    /// It is a twin's closure parameter.
    pub is_shifting_parameter: bool,
    /// It is the tag of the `prompt!` or `escape!` with this body.
    pub tag_of: Option<RegionId>,
    /// It is the `k` that this region is given, and calling it shifts.
    pub continuation_of: Option<RegionId>,
}

impl Variable {
    /// Whether closures can take it to be `Copy`. They have `rustc` check that.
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
            annotation: None,
            made_from: Vec::new(),
            closure: None,
            is_shifting_parameter: false,
            tag_of: None,
            continuation_of: None,
        }
    }
}

impl Program {
    pub fn add_region(&mut self, kind: RegionKind, function: RegionId) -> RegionId {
        let (facts, expected) = Default::default();
        self.regions.push(Region {
            first_variable: self.variables.len(),
            kind,
            function,
            parent: None,
            owner: None,
            surroundings: Surroundings::default(),
            is_one_shot_version: false,
            sites: Vec::new(),
            shifts: false,
            facts,
            expected,
        });
        self.regions.len() - 1
    }

    /// The runtime's function that runs a region.
    pub fn operation_of(&self, region: RegionId) -> &'static str {
        self.regions[region].owner.map_or("", |site| self.sites[site].operation)
    }

    /// A region, and those that it is written in.
    pub fn enclosing(&self, region: RegionId) -> impl Iterator<Item = RegionId> {
        std::iter::successors(Some(region), |&region| self.regions[region].parent)
    }

    pub fn add_site(&mut self, kind: SiteKind, span: Span, region: RegionId, callees: Vec<RegionId>) -> SiteId {
        let (closures, arguments, argument_types, facts) = Default::default();
        self.sites.push(Site {
            kind,
            span,
            region,
            callees,
            closures,
            arguments,
            argument_types,
            shifts: false,
            ends_reset: false,
            handler: None,
            body: None,
            continuation: Continuation::default(),
            tag: Vec::new(),
            operation: "",
            facts,
        });
        self.regions[region].sites.push(self.sites.len() - 1);
        self.sites.len() - 1
    }

    pub fn add_variable(&mut self, variable: Variable) -> VariableId {
        self.variables.push(variable);
        self.variables.len() - 1
    }

    /// The site of an expression that itself shifts.
    pub fn shifting_site(&self, expr: &Expr) -> Option<&Site> {
        Mark::Site.of(expr).map(|site| &self.sites[site]).filter(|site| site.shifts && site.kind != SiteKind::Defined)
    }

    /// The shifting sites in an expression, outside its resets and handlers.
    pub fn shifting_sites(&self, expr: &Expr) -> Vec<&Site> {
        let mut sites = Vec::new();
        syntax::search(expr, |expr| {
            sites.extend(self.shifting_site(expr));
            !syntax::is_deferred(expr) && macros::kind(expr) != Some(macros::Kind::Shift)
        });
        sites
    }

    pub fn shifts(&self, expr: &Expr) -> bool {
        !self.shifting_sites(expr).is_empty()
    }

    /// The function that a call evidently calls.
    pub fn callee(&self, call: &Expr) -> Option<&Function> {
        let site = &self.sites[Mark::Site.of(call)?];
        site.callees.first().filter(|_| site.kind == SiteKind::Call).map(|&callee| &self.functions[callee])
    }

    pub fn mode_of(&self, site: &Site) -> Mode {
        let own = if site.kind == SiteKind::Marked { Mode::UNKNOWN } else { site.facts.mode };
        site.callees.iter().fold(own, |mode, &callee| mode.join(self.regions[callee].facts.mode))
    }

    /// Whether a function shifts or has a reset. A twin that nothing calls does neither.
    pub fn needs_rewriting(&self, function: RegionId) -> bool {
        self.regions[function].shifts || self.functions[function].has_reset
    }

    /// Runs `change` on each body, which is out of the program meanwhile.
    pub fn change_bodies(&mut self, mut change: impl FnMut(&mut Self, RegionId, &mut Expr)) {
        for function in 0..self.functions.len() {
            if let Some(mut body) = self.functions[function].body.take() {
                change(self, function, &mut body);
                self.functions[function].body = Some(body);
            }
        }
    }
}
