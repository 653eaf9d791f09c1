//! Rewrites the calls of a continuation.
//!
//! `k(x)` becomes `k.resume(x)`, as only closures and functions can be called in stable Rust. In a tagged handler or a
//! `capture!` it then becomes `resume!(k, x)`, which shifts, so that the resumed code can still reach the prompts
//! around the call.

use super::{ContinuationCall, Desugarer, Operation};
use crate::checks;
use crate::emit::crate_name;
use crate::handlers::{resumed_value, shifting_resumes};
use crate::ids::{SiteId, VariableId};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, attributes_mut, variable, variables_declared};
use crate::syntax::template::template;
use crate::syntax::{generated, is_deferred, search, start_of, tails, take};
use crate::ty::Ty;
use crate::uses::has_temporary;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident};

/// `k(x)` becomes `k.resume(x)`, for each of these names of `k`.
pub struct Resumes<'a>(pub &'a [VariableId]);

impl VisitMut for Resumes<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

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

impl Desugarer<'_> {
    /// The calls of `k` that end a handler, if the handler evidently has nothing to drop after them. Its frame can then
    /// go before the call, so that a loop of such shifts runs in constant memory.
    ///
    /// `taken` are the variables that the handler owns. If there are such calls, the body gains checks that nobody
    /// could notice those being dropped early.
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
                let ty = self.type_of(expr);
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
            crate::lingering::confirm(body, &|part| Mark::Site.of(part).is_some_and(|site| last.contains(&site)));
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

    /// Each `k.resume(x)` in the handler of `site` becomes `resume!(k, x)`. `last` are the calls that end the handler.
    pub(super) fn make_resumes_shift(
        &mut self,
        body: &mut Expr,
        site: SiteId,
        call: ContinuationCall,
        last: &[SiteId],
    ) {
        let handler = &self.handlers[&site];
        let sites = shifting_resumes(body, &handler.names);
        for &site in &sites {
            self.record(site, Operation::CallContinuation(ContinuationCall { is_last: last.contains(&site), ..call }));
        }
        Shifter { clones_k: handler.reuses_k, sites, last }.visit_expr_mut(body);
    }
}

struct Shifter<'a> {
    clones_k: bool,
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
        if self.last.contains(&id) {
            call.args.iter_mut().for_each(checks::consumed_iterators);
        }
        let (span, mut k) = (start_of(&call.receiver), take(&mut call.receiver));
        if self.clones_k {
            k = template!(span, [k] => _0.clone());
        }
        let (runtime, name) = (crate_name(span), Ident::new("resume", span));
        let original = syn::parse_quote_spanned!(generated(span)=> ::#runtime::#name!());
        let attributes = std::mem::take(&mut call.attrs);
        *expr = macros::opened(Kind::Operator, original, [k].into_iter().chain(std::mem::take(&mut call.args)));
        attributes_mut(expr).expect("it is a call").extend(attributes);
    }
}
