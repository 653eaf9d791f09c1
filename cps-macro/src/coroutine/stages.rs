//! Follows the answer type through a coroutine whose shifts may change it.
//!
//! The macro need not know the types. It declares a variable for each *stage*, a stretch of code between two shifting
//! calls, and gives each call the stages before and after it. `rustc` infers each stage's answer type. Where paths
//! meet, their stages are made one, so it also checks that branches agree and that a loop ends as it began.

use crate::program::Program;
use crate::resolve::{Site, SiteKind};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::Mark;
use crate::syntax::{generated, is_compound_assignment, is_deferred, same_name};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, Ident, Lifetime};

/// On a call: its position in [`Stages::calls`].
const CALL: Mark<usize> = Mark::new("__cps_stage");

/// The stages at which the body starts and ends.
const FIRST: usize = 0;
const LAST: usize = 1;

pub struct Stages {
    /// For each stage, an earlier one that it is the same as, or itself.
    same_as: Vec<usize>,
    /// The stages before and after each call, by the number in its mark.
    calls: Vec<(usize, usize)>,
}

impl Stages {
    /// `None` if the body hands its task to a closure or a macro, which needs one answer type throughout.
    pub fn of(program: &Program, body: &mut Expr) -> Option<Self> {
        let takes_task = |site: &&Site| {
            matches!(site.kind, SiteKind::Macro | SiteKind::LocalCall | SiteKind::Parameter)
                || program.shifts.calls_exported_variant(site)
                || site
                    .callees
                    .iter()
                    .any(|&callee| program.as_function(callee).is_some_and(|it| it.is_shifting_variant))
        };
        if program.shifting_sites(body).iter().any(takes_task) {
            return None;
        }
        let stages = Self { same_as: vec![FIRST, LAST], calls: Vec::new() };
        let mut walker = Walker { program, stages, current: Some(FIRST), targets: Vec::new() };
        walker.visit_expr_mut(body);
        walker.meet(Some(LAST));
        Some(walker.stages)
    }

    /// The earliest stage that this one is the same as.
    fn find(&self, stage: usize) -> usize {
        std::iter::successors(Some(stage), |&it| Some(self.same_as[it]).filter(|&earlier| earlier != it))
            .last()
            .unwrap_or(stage)
    }

    fn name(&self, stage: usize, span: Span) -> Ident {
        format_ident!("stage{}", self.find(stage), span = generated(span))
    }

    /// The statements that make the stages.
    pub fn declared(&self, span: Span) -> TokenStream {
        let others =
            (LAST..self.same_as.len()).filter(|&stage| self.find(stage) == stage).map(|stage| self.name(stage, span));
        let (first, last) = (self.name(FIRST, span), self.name(LAST, span));
        quote_spanned!(generated(span)=> let #first = task.first(); #(let #others = task.stage();)* task.ends_at(#last);)
    }

    /// The context for a call that has been marked.
    pub fn context(&self, call: &mut Expr, span: Span) -> TokenStream {
        let (from, to) = self.calls[CALL.take(call).expect("each call has a mark")];
        let (from, to) = (self.name(from, span), self.name(to, span));
        quote_spanned!(generated(span)=> task.between(#from, #to))
    }
}

struct Walker<'a> {
    program: &'a Program,
    stages: Stages,
    /// `None` after a jump.
    current: Option<usize>,
    targets: Vec<Target>,
}

/// A loop or a labelled block that a `break` can leave.
struct Target {
    label: Option<Lifetime>,
    /// For a loop, the stage that each turn starts at.
    start: Option<usize>,
    end: Option<usize>,
}

impl Walker<'_> {
    fn fresh(&mut self) -> usize {
        self.stages.same_as.push(self.stages.same_as.len());
        self.stages.same_as.len() - 1
    }

    /// Joins another path to the current one.
    fn meet(&mut self, other: Option<usize>) {
        if let (Some(a), Some(b)) = (self.current, other) {
            let (a, b) = (self.stages.find(a), self.stages.find(b));
            self.stages.same_as[a.max(b)] = a.min(b);
        }
        self.current = self.current.or(other);
    }

    /// Visits code that may be skipped.
    fn maybe(&mut self, visit: impl FnOnce(&mut Self)) {
        let skipped = self.current;
        visit(self);
        self.meet(skipped);
    }

    fn labelled(&mut self, label: &Option<syn::Label>, is_loop: bool, visit: impl FnOnce(&mut Self)) {
        let start = is_loop.then(|| self.current.unwrap_or(LAST));
        self.targets.push(Target { label: label.as_ref().map(|it| it.name.clone()), start, end: None });
        visit(self);
        self.meet(start);
        let end = self.targets.pop().and_then(|target| target.end);
        self.meet(end);
    }

    fn target(&self, label: Option<&Lifetime>) -> Option<usize> {
        self.targets.iter().rposition(|target| match (label, &target.label) {
            (None, _) => target.start.is_some(),
            (Some(label), own) => own.as_ref().is_some_and(|own| same_name(&own.ident, &label.ident)),
        })
    }
}

impl VisitMut for Walker<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_local_init_mut(&mut self, init: &mut syn::LocalInit) {
        self.visit_expr_mut(&mut init.expr);
        let matched = self.current;
        init.diverge.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
        self.meet(matched.filter(|_| self.current.is_some()));
        self.current = matched;
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let (is_call, is_hidden_exit) = (self.program.shifting_site(expr).is_some(), self.program.is_hidden_exit(expr));
        match expr {
            _ if is_deferred(expr) => {}
            Expr::If(branch) => {
                self.visit_expr_mut(&mut branch.cond);
                let before = self.current;
                self.visit_block_mut(&mut branch.then_branch);
                let after = std::mem::replace(&mut self.current, before);
                branch.else_branch.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
                self.meet(after);
            }
            Expr::Match(branch) => {
                self.visit_expr_mut(&mut branch.expr);
                let (before, mut after) = (self.current, None);
                for arm in &mut branch.arms {
                    self.current = before;
                    arm.guard.iter_mut().for_each(|(_, guard)| self.maybe(|this| this.visit_expr_mut(guard)));
                    self.visit_expr_mut(&mut arm.body);
                    self.meet(after);
                    after = self.current;
                }
            }
            Expr::Binary(it) if matches!(it.op, BinOp::And(_) | BinOp::Or(_)) => {
                self.visit_expr_mut(&mut it.left);
                self.maybe(|this| this.visit_expr_mut(&mut it.right));
            }
            Expr::Block(it) => self.labelled(&it.label, false, |this| this.visit_block_mut(&mut it.block)),
            Expr::Loop(it) => self.labelled(&it.label, true, |this| this.visit_block_mut(&mut it.body)),
            Expr::While(it) => self.labelled(&it.label, true, |this| {
                this.maybe(|this| this.visit_expr_mut(&mut it.cond));
                this.visit_block_mut(&mut it.body);
            }),
            Expr::ForLoop(it) => {
                self.visit_expr_mut(&mut it.expr);
                self.labelled(&it.label, true, |this| this.visit_block_mut(&mut it.body));
            }
            Expr::Break(exit) => {
                exit.expr.iter_mut().for_each(|value| self.visit_expr_mut(value));
                if let Some(at) = self.target(exit.label.as_ref()) {
                    self.meet(self.targets[at].end);
                    self.targets[at].end = self.current.take();
                }
            }
            Expr::Continue(exit) => {
                self.meet(self.target(exit.label.as_ref()).and_then(|at| self.targets[at].start));
                self.current = None;
            }
            _ => {
                let (before, is_return) = (self.current, matches!(expr, Expr::Return(_)));
                // An assignment that shifts on both sides, or an assertion, may run its parts in another order or not
                // at all.
                let is_unordered = match &*expr {
                    Expr::Assign(it) => self.program.shifts(&it.left),
                    Expr::Binary(it) => is_compound_assignment(it.op) && self.program.shifts(&it.left),
                    _ => matches!(macros::kind(expr), Some(Kind::Assert | Kind::Compare)),
                };
                let first = self.stages.same_as.len();
                visit_mut::visit_expr_mut(self, expr);
                if is_unordered {
                    (first..self.stages.same_as.len()).map(Some).chain([before]).for_each(|stage| self.meet(stage));
                }
                if is_call && !matches!(expr, Expr::Path(_)) {
                    let (from, to) = (self.current.unwrap_or(LAST), self.fresh());
                    CALL.put(expr, self.stages.calls.len());
                    self.stages.calls.push((from, to));
                    self.current = Some(to);
                }
                if is_hidden_exit {
                    let ends: Vec<_> = self.targets.iter().flat_map(|it| [it.start, it.end]).collect();
                    ends.into_iter().for_each(|stage| self.meet(stage));
                }
                if is_return || is_hidden_exit || matches!(expr, Expr::Try(_)) {
                    self.meet(Some(LAST));
                    self.current.take_if(|_| is_return);
                }
            }
        }
    }
}
