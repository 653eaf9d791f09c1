//! The guards of a `match` that is given a clone of a local.
//!
//! A guard that fails takes nothing, and may have set a cell in the value. So the guards run first, on the local itself:
//!
//! ```text
//! match (&local).clone() { p if g => a, q => b }
//! match ('arm: { match local { p if g && break 'arm 0 => 0, q => 1 } }, (&local).clone()) { (0, p) => a, (_, q) => b }
//! ```
//!
//! The first `match` has no arm that binds a variable and can be reached, so it moves nothing.

use super::Writer;
use crate::closures::lower::{Case, match_of};
use crate::syntax::marks::{Mark, keep_names, variables_bound, variables_used};
use crate::syntax::template::template;
use crate::syntax::{bare_mut, generated, refusal, start_of, take};
use syn::visit_mut::VisitMut;
use syn::{Expr, Lifetime, Pat, parse_quote, parse_quote_spanned};

/// On a call that clones the place which its argument borrows.
pub const CLONE: Mark<()> = Mark::new("__cps_clone");

impl Writer<'_> {
    /// [`Self::guard_original`], for a `match` that does not fork.
    pub(super) fn guard_original_in(&mut self, whole: &mut syn::ExprMatch) {
        if CLONE.of(bare_mut(&mut whole.expr)).is_none() {
            return;
        }
        let head = |arm: &syn::Arm| (arm.pat.clone(), arm.guard.as_ref().map(|(_, guard)| (**guard).clone()));
        let mut heads: Vec<_> = whole.arms.iter().map(head).collect();
        self.guard_original(&mut whole.expr, &mut heads);
        for (arm, (pattern, guard)) in whole.arms.iter_mut().zip(heads) {
            (arm.pat, arm.guard) = (pattern, guard.map(|guard| (Default::default(), Box::new(guard))));
        }
    }

    /// Rewrites a scrutinee and its arms' patterns and guards, if it is a clone that a guard would see.
    pub(super) fn guard_original(&mut self, scrutinee: &mut Expr, arms: &mut [(Pat, Option<Expr>)]) {
        let guarded = |(pattern, guard): &(Pat, Option<Expr>)| {
            let used: Vec<_> = guard.iter().flat_map(variables_used).collect();
            variables_bound(pattern).into_iter().filter(|id| used.contains(id)).collect::<Vec<_>>()
        };
        let Some(place) = original(scrutinee).filter(|_| arms.iter().any(|arm| !guarded(arm).is_empty())) else {
            return;
        };
        let span = generated(start_of(&place));
        let label = Lifetime::new(&format!("'arm_{}", self.labels), proc_macro2::Span::mixed_site());
        self.labels += 1;
        let mut cases: Vec<Case> = Vec::new();
        for (at, arm) in arms.iter_mut().enumerate() {
            let (names, (pattern, guard)) = (guarded(arm), arm);
            let mut tested = pattern.clone();
            keep_names(&mut tested, &|it| Mark::Variable.get(&it.attrs).is_some_and(|id| names.contains(&id)));
            Immutable.visit_pat_mut(&mut tested);
            let Some(test) = guard.take() else {
                cases.push((tested, None, parse_quote!(#at)));
                if !matches!(pattern, Pat::Wild(_)) {
                    *pattern = paired(parse_quote_spanned!(span=> _), pattern.clone());
                }
                continue;
            };
            if crate::closures::lower::chain_links(&mut test.clone()).iter().any(|it| matches!(it, Expr::Let(_))) {
                let problem = "this guard has a `let`, and would be given a clone of the value that is matched";
                *scrutinee =
                    Expr::Verbatim(refusal(start_of(&test), problem, "match a reference").into_compile_error());
                return;
            }
            cases.push((tested, Some(template!(span, [test] => (_0) && (break #label #at))), parse_quote!(#at)));
            *pattern = paired(parse_quote_spanned!(span=> #at), pattern.clone());
            // The guard may have been their only use.
            let names = names.iter().map(|&id| &self.program.variables[id].ident);
            *guard = Some(template!(span, [] => { #(let _ = &#names;)* true }));
        }
        *scrutinee = template!(span, [match_of(place, cases), take(scrutinee)] => (#label: { _0 }, _1));
    }
}

/// The place that an expression clones.
fn original(clone: &mut Expr) -> Option<Expr> {
    CLONE.of(bare_mut(clone))?;
    let (Expr::Call(syn::ExprCall { args, .. }) | Expr::MethodCall(syn::ExprMethodCall { args, .. })) = bare_mut(clone)
    else {
        unreachable!("a clone is a call")
    };
    let Expr::Reference(borrow) = &args[0] else { unreachable!("it is given a reference") };
    Some((*borrow.expr).clone())
}

fn paired(first: Pat, second: Pat) -> Pat {
    Pat::Tuple(syn::PatTuple {
        attrs: Vec::new(),
        paren_token: Default::default(),
        elems: [first, second].into_iter().collect(),
    })
}

/// Takes `mut` off variables that only a guard uses, as it would be warned of.
struct Immutable;

impl VisitMut for Immutable {
    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        binding.mutability.take_if(|_| binding.by_ref.is_none());
        syn::visit_mut::visit_pat_ident_mut(self, binding);
    }
}
