//! A `match` with a guard that forks. The guard becomes an `if`, and the arms after it become a second `match`.

use super::Lowerer;
use super::order::Later;
use crate::closures::ir::Value;
use crate::emit::{reachable, runtime};
use crate::ids::VariableId;
use crate::syntax::marks::{keep_names, variable, variables_bound};
use crate::syntax::template::template;
use crate::syntax::{generated, macros, start_of};
use crate::ty::Ty;
use crate::uses::Role;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat, parse_quote, parse_quote_spanned};

/// An arm's pattern, guard and body.
pub type Case = (Pat, Option<Expr>, Expr);

impl Lowerer<'_> {
    /// `match s { p if g => a, rest }` becomes `'done: { match s { p => if g { break 'done a }, _ => {} } match s { rest } }`.
    ///
    /// `p` must not move out of `s`, as the guard or the second `match` would then be given a clone.
    pub(super) fn forking_guard(&mut self, scrutinee: Expr, mut arms: Vec<Case>, at: usize) -> Value {
        let (span, later) = (start_of(&scrutinee), arms.split_off(at + 1));
        let (pattern, guard, body) = arms.pop().expect("`at` is an arm");
        let guard = guard.expect("it forks");
        if quote::ToTokens::to_token_stream(&pattern).to_string().contains('|') {
            self.refuse(start_of(&guard), "this guard shifts, on an or-pattern", "test it with an `if` inside the arm");
        }
        let scrutinee = self.fixed(scrutinee, Role::Place, &Later::default());
        let (rest, wild) = (tried(&arms).chain(later).collect(), parse_quote_spanned!(generated(span)=> _));
        if let Some(id) = self.name_for_all(&pattern, &scrutinee) {
            // `x if g(x) => a` needs no binding for the guard: `_ => if g(s) { let x = s; a } else { match s { rest } }`.
            let (mut guard, rest) = (guard, match_of(scrutinee.clone(), rest));
            Replace(id, &scrutinee).visit_expr_mut(&mut guard);
            // The guard may have been the only use of `x`.
            let body =
                template!(span, [pattern, scrutinee.clone(), self.path(id), body] => { let _0 = _1; let _ = _2; _3 });
            let test = template!(span, [guard, body, rest] => if _0 { _1 } else { _2 });
            if arms.is_empty() {
                return self.value(test);
            }
            arms.push((wild, None, test));
            return self.matching(scrutinee, arms);
        }
        let label = self.fresh_label();
        let leave = |body| template!(span, [reachable(body)] => break #label (_0));
        let mut first: Vec<_> = arms.into_iter().map(|(pattern, guard, body)| (pattern, guard, leave(body))).collect();
        let mut test = template!(span, [guard, leave(body)] => if _0 { _1 });
        for id in variables_bound(&pattern) {
            let span = self.program.variables[id].ident.span();
            let runtime = runtime(span);
            test = template!(span, [self.path(id), test] => { let _ = #runtime::bound_for_guard(&_0); _1 });
        }
        first.extend([(pattern, None, test), (wild, None, parse_quote!(()))]);
        let block = self.scope(|this| {
            let (done, first) =
                (this.variable("tried", span, Ty::Primitive, None), this.matching(scrutinee.clone(), first));
            this.bind(done, None, first);
            this.matching(scrutinee, rest)
        });
        Value::Block(Some(label), Box::new(block))
    }

    /// The variable that a pattern is, if it takes all of a value whose name the guard cannot shadow.
    fn name_for_all(&self, pattern: &Pat, scrutinee: &Expr) -> Option<VariableId> {
        let is_named = variable(scrutinee).is_some_and(|id| self.program.variables[id].is_temporary);
        let is_whole = matches!(pattern, Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none());
        variables_bound(pattern).pop().filter(|_| is_named && is_whole)
    }
}

/// Arms that have been tried. `rustc` needs them again to see that the second `match` is exhaustive.
fn tried(arms: &[Case]) -> impl Iterator<Item = Case> {
    arms.iter().filter(|(_, guard, _)| guard.is_none()).map(|(pattern, ..)| {
        let mut pattern = pattern.clone();
        keep_names(&mut pattern, &|_| false);
        (pattern, None, macros::opened(macros::Kind::Panic, parse_quote!(::core::unreachable!()), []))
    })
}

pub fn match_of(scrutinee: Expr, cases: Vec<Case>) -> Expr {
    let span = start_of(&scrutinee);
    let Expr::Match(mut whole) = template!(span, [scrutinee] => match (_0) {}) else { unreachable!("it is one") };
    whole.arms.extend(cases.into_iter().map(|(pat, guard, body)| syn::Arm {
        attrs: Vec::new(),
        pat,
        guard: guard.map(|guard| (syn::Token![if](generated(span)), Box::new(guard))),
        fat_arrow_token: Default::default(),
        body: Box::new(body),
        comma: Some(Default::default()),
    }));
    whole.into()
}

/// Puts an expression in place of a variable.
struct Replace<'a>(VariableId, &'a Expr);

impl VisitMut for Replace<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if variable(expr) == Some(self.0) { *expr = self.1.clone() } else { visit_mut::visit_expr_mut(self, expr) }
    }
}
