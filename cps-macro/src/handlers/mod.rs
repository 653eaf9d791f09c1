//! Reads each handler on its own: what kind of continuation it takes, and what it shows of the answer types.
//!
//! A *handler* is the closure in `shift!(|k| …)`, or the function in `shift!(name)`; `k` is its continuation. The
//! closure of a `capture!` is read in the same way, and so is the continuation that a `jump!` is given.

mod declared;
mod k;

pub use k::{resumed_value, shifting_resumes};

use crate::answers::{Answers, Outer};
use crate::find::Shifts;
use crate::ids::{FunctionId, RegionId, SiteId, VariableId};
use crate::mode::Mode;
use crate::resolve::Resolved;
use crate::syntax::closures::annotation;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variable, variables_bound, variables_free, variables_used};
use crate::syntax::operators::Operator;
use crate::syntax::types::is_same_but_for_lifetimes;
use crate::syntax::{bare, contains, mentions, name_of, tails, without_copy};
use declared::{Declared, declared_by_constructor, declared_by_function, declared_by_use, is_static_object};
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::{BTreeMap, BTreeSet};
use syn::visit::{self, Visit};
use syn::{Expr, ExprClosure, ReturnType, Stmt};

/// By the site of the `shift!`, `control!`, `capture!` or `jump!`.
pub type Handlers = BTreeMap<SiteId, Handler>;

#[derive(Default)]
pub struct Handler {
    /// It is [`Mode::ESCAPE`] if the handler ignores `k`.
    pub mode: Mode,
    pub outer: Outer,
    pub answers: Answers,
    /// It makes a value of the answer type, or looks into one, so its function cannot be generic in that type.
    pub needs_answer: bool,
    /// `B` and `C` may differ.
    pub changes_answer: bool,
    /// The type parameters that the continuation may hold, and so have to outlive it.
    pub outer_types: BTreeSet<String>,
    /// The variables that hold the continuation: `k`, and those that it is cloned, borrowed or moved to.
    pub names: Vec<VariableId>,
    /// It never names `k`.
    pub ignores_k: bool,
    /// `k` has to stay usable after a call.
    pub reuses_k: bool,
    /// `k` may become part of the answer.
    pub stores_k: bool,
    /// The handler itself shifts, other than by calling `k`.
    pub shifts: bool,
}

pub fn run(program: &Resolved, shifts: &Shifts) -> Handlers {
    let mut handlers = Handlers::new();
    for function in program.functions.ids().filter(|&function| shifts.needs_rewriting(function)) {
        if let Some(body) = &program.bodies[function] {
            Reader { program, shifts, function, handlers: &mut handlers }.visit_expr(body);
        }
    }
    handlers
}

struct Reader<'a> {
    program: &'a Resolved,
    shifts: &'a Shifts,
    function: FunctionId,
    handlers: &'a mut Handlers,
}

impl Visit<'_> for Reader<'_> {
    fn visit_item(&mut self, _: &syn::Item) {}
    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Expr(expr, Some(_)) => self.read(expr, true),
            _ => visit::visit_stmt(self, stmt),
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        self.read(expr, false);
    }
}

impl Reader<'_> {
    fn read(&mut self, expr: &Expr, is_statement: bool) {
        if let (Expr::Call(call), Some(site)) = (expr, Mark::Site.of(expr)) {
            let handler = match (macros::kind(expr), Operator::of(expr), call.args.first().map(bare)) {
                (Some(Kind::Shift), _, Some(Expr::Closure(closure))) => {
                    Some(self.of_closure(closure, Mark::Region.of(expr).expect("a handler has a region"), is_statement))
                }
                (Some(Kind::Shift), _, Some(name)) => Some(self.of_name(name, site)),
                (_, Some(Operator::Capture), Some(Expr::Closure(closure))) => Some(self.of_capture(closure)),
                (_, Some(Operator::Jump), Some(k)) => Some(self.of_jump(k)),
                _ => None,
            };
            self.handlers.extend(handler.map(|handler| (site, handler)));
        }
        visit::visit_expr(self, expr);
    }

    /// For `shift!(|k| …)`.
    fn of_closure(&self, closure: &ExprClosure, region: RegionId, is_statement: bool) -> Handler {
        let (body, k) = (&*closure.body, closure.inputs.first().and_then(|input| variables_bound(input).pop()));
        let uses = k.map_or(0, |k| k::most_uses(self.program, self.function, body, k));
        let declared = self.declared(closure, k).unwrap_or_else(|| {
            let is_given_away = k.is_some_and(|k| k::is_given_away(body, k));
            Declared { mode: self.guessed_mode(uses, is_given_away), ..Declared::default() }
        });
        let Declared { mode, outer, answers, whole } = declared;
        let ignores_k = k.is_none_or(|k| !variables_used(body).contains(&k));
        let answers = Answers { reset: self.result_type(closure, k, &answers.rest, &whole), ..answers };
        let names = k.map_or(Vec::new(), |k| k::names_of(k, body));
        let resumes = shifting_resumes(body, &names);
        let shifts = self.program.regions[region].sites.iter().any(|it| self.shifts[*it] && !resumes.contains(it));
        // With no annotation, what the shift yields may be what the function returns.
        let output =
            (whole.is_none() && !is_statement).then_some(&self.program.functions[self.function].signature.output);
        Handler {
            mode: if ignores_k { Mode::ESCAPE } else { mode },
            outer: if outer == Outer::Any && self.boxes_for_ever(body, k, &answers) {
                Outer::Named(syn::parse_quote!('static))
            } else {
                outer
            },
            needs_answer: shifts || !self.only_passes_answer_on(body, k),
            changes_answer: answers.differ().unwrap_or_else(|| !may_end_in_resume(body, k)),
            answers,
            outer_types: if ignores_k { BTreeSet::new() } else { self.type_parameters_in(quote!(#closure #output)) },
            names,
            ignores_k,
            reuses_k: mode.clones || mode.unknown && uses > 1,
            stores_k: k.is_some_and(|k| k::is_stored(body, k)),
            shifts,
        }
    }

    /// For `shift!(name)`, where the name is a function's or a constructor's.
    fn of_name(&self, name: &Expr, site: SiteId) -> Handler {
        let declared = self.program.sites[site]
            .handler
            .and_then(|handler| declared_by_function(self.program, handler, self.function))
            .or_else(|| declared_by_constructor(self.program, name, self.function));
        self.of_declared(declared.unwrap_or(Declared { mode: Mode::UNKNOWN, ..Declared::default() }))
    }

    /// For `capture!(|k| …)`. The code goes on after it, so `k` is a copy and has to be multi-shot.
    fn of_capture(&self, closure: &ExprClosure) -> Handler {
        let k = variables_bound(&closure.inputs[0]).pop();
        let declared = self.declared(closure, k).unwrap_or_default();
        Handler {
            answers: Answers::uniform(declared.answers.rest.clone()),
            changes_answer: false,
            names: k.map_or(Vec::new(), |k| k::names_of(k, &closure.body)),
            reuses_k: true,
            stores_k: k.is_some_and(|k| k::is_stored(&closure.body, k)),
            ..self.of_declared(Declared { mode: declared.mode.join(Mode::MULTI), ..declared })
        }
    }

    /// For `jump!(k, …)`, which makes what `k` returns the answer.
    fn of_jump(&self, k: &Expr) -> Handler {
        let annotation = variable(without_copy(k)).and_then(|k| self.program.variables[k].annotation.as_ref());
        let answer = annotation.and_then(|ty| Declared::from_annotation(self.program, ty, self.function).answers.rest);
        Handler { needs_answer: true, answers: Answers::uniform(answer), ..Handler::default() }
    }

    /// For a handler of which only the type is known.
    fn of_declared(&self, Declared { mode, outer, answers, whole }: Declared) -> Handler {
        let (changes_answer, outer_types) = (answers.differ().unwrap_or(true), self.type_parameters_in(quote!(#whole)));
        Handler { mode, outer, answers, needs_answer: true, changes_answer, outer_types, ..Handler::default() }
    }

    /// The type of `k`, if it is annotated or is put where a type is written.
    fn declared(&self, closure: &ExprClosure, k: Option<VariableId>) -> Option<Declared> {
        match annotation(closure) {
            Some(ty) => Some(Declared::from_annotation(self.program, &ty, self.function)),
            None => declared_by_use(self.program, &closure.body, k?, self.function),
        }
    }

    /// The mode of a `k` whose type is written nowhere. One that is only called, once, has no use for what the flags of
    /// `#[cps(multi, send)]` promise; one that is given away may have.
    fn guessed_mode(&self, uses: usize, is_given_away: bool) -> Mode {
        let promised = self.program.functions[self.function].options.mode;
        let mode = if uses > 1 || promised.clones && is_given_away { Mode::MULTI } else { Mode::ONCE };
        Mode { sends: promised.sends && is_given_away, ..mode }
    }

    /// `C`, for a `k` of type `whole` that returns `rest`.
    fn result_type(
        &self,
        closure: &ExprClosure,
        k: Option<VariableId>,
        rest: &Option<syn::Type>,
        whole: &Option<syn::Type>,
    ) -> Option<syn::Type> {
        let returns_k = || k.is_some() && tails(&closure.body).iter().any(|result| variable(result) == k);
        match &closure.output {
            ReturnType::Type(_, ty) => self.program.transplant(ty, self.function, self.function),
            ReturnType::Default if may_end_in_resume(&closure.body, k) => rest.clone(),
            ReturnType::Default if returns_k() => whole.clone(),
            // An expression does not show its lifetimes, so those of the continuation's answer are taken.
            ReturnType::Default => self.program.spell(&closure.body, self.function).map(|spelled| {
                rest.clone().filter(|rest| is_same_but_for_lifetimes(rest, &spelled)).unwrap_or(spelled)
            }),
        }
    }

    /// Whether each result of a handler is what `k` returned, and none of that is given to `k` again.
    fn only_passes_answer_on(&self, body: &Expr, k: Option<VariableId>) -> bool {
        let Some(k) = k else { return tails(body).is_empty() };
        let is_resume = |expr: &Expr| resumed_value(expr, k).is_some();
        let is_made_from_k = |id: VariableId| id > k && self.program.variables[id].made_from.iter().any(|it| it.0 == k);
        let feeds_back = contains(body, |expr| resumed_value(expr, k).is_some_and(|value| contains(value, is_resume)));
        !feeds_back
            && tails(body).iter().all(|result| is_resume(result) || variable(result).is_some_and(is_made_from_k))
    }

    /// Whether `k` goes into a `move` closure, and the answer is a `Box<dyn …>`. Then `k` has to be `'static`.
    fn boxes_for_ever(&self, body: &Expr, k: Option<VariableId>, answers: &Answers) -> bool {
        let takes_k = |expr: &Expr| {
            matches!(expr, Expr::Closure(it) if it.capture.is_some())
                && k.is_some_and(|k| variables_free(expr).contains(&k))
        };
        let answer = answers.reset.as_ref().or(answers.rest.as_ref());
        answer.is_some_and(|answer| is_static_object(self.program, answer)) && contains(body, takes_k)
    }

    fn type_parameters_in(&self, tokens: TokenStream) -> BTreeSet<String> {
        let parameters = self.program.functions[self.function].type_parameters();
        parameters.map(name_of).filter(|name| mentions(&tokens, name)).collect()
    }
}

/// Whether some path through a handler ends in `k(x)`.
fn may_end_in_resume(body: &Expr, k: Option<VariableId>) -> bool {
    k.is_some_and(|k| tails(body).iter().any(|result| resumed_value(result, k).is_some()))
}
