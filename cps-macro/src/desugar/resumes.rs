//! What `k(x)` becomes: `k.resume(x)`, or under a tag `resume!(k, x)`.

use super::{Desugarer, checks};
use crate::closures::uses::has_temporary;
use crate::emit::crate_name;
use crate::program::{Continuation, Program, RegionId, SiteId, VariableId};
use crate::resolve::evidence::Ty;
use crate::resolve::operators::without_copy;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, attributes_mut, variable, variables_bound, variables_declared};
use crate::syntax::template::template;
use crate::syntax::{bare, generated, is_deferred, search, start_of, tails, take};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident};

/// The `x` of `k.resume(x)`.
pub fn resumed_value(expr: &Expr, k: VariableId) -> Option<&Expr> {
    match bare(expr) {
        Expr::MethodCall(call)
            if call.method == "resume" && variable(&call.receiver) == Some(k) && call.args.len() == 1 =>
        {
            call.args.first()
        }
        _ => None,
    }
}

/// `k(x)` becomes `k.resume(x)`, also where `k` has been cloned, borrowed or moved to another variable.
pub struct Resumes(pub Vec<VariableId>);

impl VisitMut for Resumes {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        visit_mut::visit_local_mut(self, local);
        if local
            .init
            .as_ref()
            .and_then(|init| variable(without_copy(&init.expr)))
            .is_some_and(|source| self.0.contains(&source))
        {
            self.0.extend(variables_bound(&local.pat));
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Call(call) = expr
            && variable(&call.func).is_some_and(|called| self.0.contains(&called))
        {
            let span = start_of(&call.func);
            *expr = Expr::MethodCall(syn::ExprMethodCall {
                attrs: std::mem::take(&mut call.attrs),
                receiver: Box::new(take(&mut call.func)),
                dot_token: syn::Token![.](span),
                method: Ident::new("resume", span),
                turbofish: None,
                paren_token: call.paren_token,
                args: std::mem::take(&mut call.args),
            });
        }
    }
}

/// The sites of the `k(x)` in a body that shift.
pub fn shifting_resumes(body: &Expr, names: &[VariableId]) -> Vec<SiteId> {
    let mut sites = Vec::new();
    search(body, |expr| {
        sites.extend(Mark::Site.of(expr).filter(|_| names.iter().any(|&k| resumed_value(expr, k).is_some())));
        true
    });
    sites
}

/// A continuation whose calls shift.
pub struct Callee {
    /// The variables that hold it.
    pub names: Vec<VariableId>,
    pub kind: Continuation,
    pub is_reused: bool,
    /// The region that it is given to.
    pub region: RegionId,
}

impl Desugarer<'_> {
    /// The last calls of `k` after which a handler, which owns `taken`, evidently has nothing to drop. If there are
    /// any, the body gains checks of that.
    pub(super) fn last_resumes(&self, body: &mut Expr, k: VariableId, taken: &[VariableId]) -> Vec<SiteId> {
        let mut owned = [taken, &variables_declared(body)].concat();
        search(body, |expr| {
            let inner = if is_deferred(expr) { variables_declared(expr) } else { Vec::new() };
            owned.retain(|id| !inner.contains(id));
            !is_deferred(expr)
        });
        let is_last = |call: &&Expr| {
            resumed_value(call, k).is_some_and(|value| {
                let is_missed = |&id: &VariableId| !self.program.seems_to_drop_unseen(&self.program.variables[id].ty);
                let is_kept = |&&id: &&VariableId| id != k && variable(value) != Some(id) && !self.is_tag(id);
                !has_temporary(value) && !owned.iter().filter(is_kept).any(is_missed)
            })
        };
        // What is matched lives until the end of its arm.
        let has_scrutinee = crate::syntax::contains(body, |expr| match expr {
            Expr::Match(syn::ExprMatch { expr, .. }) | Expr::Let(syn::ExprLet { expr, .. }) => {
                let ty = self.program.type_of(expr, &self.program.functions[self.function]);
                has_temporary(expr) || variable(expr).is_none() && !self.program.seems_to_drop_unseen(&ty)
            }
            _ => false,
        });
        let last: Vec<SiteId> = tails(body)
            .into_iter()
            .filter(|_| !has_scrutinee)
            .filter(is_last)
            .filter_map(|it| Mark::Site.of(it))
            .collect();
        if !last.is_empty() {
            owned.retain(|&id| {
                let ty = &self.program.variables[id].ty;
                self.program.seems_to_drop_unseen(ty) && !matches!(ty, Ty::Shared(_) | Ty::Mutable(_))
            });
            checks::plain_bindings(self.program, &owned, body);
            for &id in taken.iter().filter(|id| owned.contains(id)) {
                let Expr::Block(mut whole) = template!(start_of(body), [take(body)] => { _0 }) else {
                    unreachable!("it is a block")
                };
                whole.block.stmts.insert(0, checks::plain_data(self.program, id));
                *body = Expr::Block(whole);
            }
        }
        last
    }

    fn is_tag(&self, id: VariableId) -> bool {
        self.program.variables[id].tag_of.is_some() || self.tags.contains(&id)
    }

    pub(super) fn make_resumes_shift(&mut self, body: &mut Expr, k: &Callee, last: &[SiteId]) {
        let sites = shifting_resumes(body, &k.names);
        Shifter { program: self.program, k, sites, last }.visit_expr_mut(body);
    }
}

struct Shifter<'a> {
    program: &'a mut Program,
    k: &'a Callee,
    sites: Vec<SiteId>,
    last: &'a [SiteId],
}

impl VisitMut for Shifter<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let (Some(id), Expr::MethodCall(call)) = (Mark::Site.of(expr).filter(|id| self.sites.contains(id)), &mut *expr)
        else {
            return;
        };
        let site = &mut self.program.sites[id];
        site.operation = if self.last.contains(&id) { "resume_last" } else { "resume" };
        (site.handler, site.continuation) = (Some(self.k.region), self.k.kind);
        if self.last.contains(&id) {
            call.args.iter_mut().for_each(checks::consumed_iterators);
        }
        let (span, mut k) = (start_of(&call.receiver), take(&mut call.receiver));
        if self.k.is_reused {
            k = template!(span, [k] => _0.clone());
        }
        let (runtime, name) = (crate_name(span), Ident::new("resume", span));
        let original = syn::parse_quote_spanned!(generated(span)=> ::#runtime::#name!());
        let attributes = std::mem::take(&mut call.attrs);
        *expr = macros::opened(Kind::Operator, original, [k].into_iter().chain(std::mem::take(&mut call.args)));
        attributes_mut(expr).expect("it is a call").extend(attributes);
    }
}
