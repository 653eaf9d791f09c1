//! The variables that a body takes from around it. Most are simply captured by the closures that name them.

use super::accesses::{Access, Hint};
use super::ir::{Block, Body, Value};
use super::lower::let_statement;
use super::plan::Plan;
use crate::emit::context;
use crate::ids::{RegionId, VariableId};
use crate::program::Program;
use crate::resolve::{RegionKind, Variable};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variables_declared, variables_used};
use crate::syntax::template::template;
use crate::syntax::{bare, block_tail, contains, is_deferred, refusal, search, start_of};
use crate::uses::{self, Usage, loans, taken_variables};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Pat, Stmt};

pub fn has_loans(body: &Expr) -> bool {
    !loans(body).is_empty()
}

/// For a body that is not chained closures, turns each loan that it has been given into a `&mut`. Gives their names.
pub fn open_loans(body: &mut Expr) -> Vec<Ident> {
    struct Open;

    impl VisitMut for Open {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            if Mark::Loan.take(expr).is_some() {
                let span = start_of(expr);
                *expr = template!(span, [expr.clone(), context(span)] => _0.leak(_1));
            } else if !is_deferred(expr) {
                visit_mut::visit_expr_mut(self, expr);
            }
        }
    }

    let names = loans(body);
    Open.visit_expr_mut(body);
    names
}

/// Makes locals of the outer variables that are passed by value. Gives the names that the body takes in, and their `let`s.
pub fn take_in(program: &mut Program, region: RegionId, body: &mut Expr) -> (Vec<Ident>, Vec<Stmt>) {
    struct Remark(VariableId, VariableId);

    impl VisitMut for Remark {
        fn visit_expr_path_mut(&mut self, path: &mut syn::ExprPath) {
            if Mark::Variable.get(&path.attrs) == Some(self.0) {
                Mark::Variable.set(&mut path.attrs, self.1);
            }
        }
    }

    let (mut inputs, mut prelude) = (loans(body), Vec::new());
    // A lone reset cannot see whether a macro changes an original.
    if program.is_lone_reset && contains(body, |part| macros::kind(part) == Some(Kind::Unknown)) {
        return (inputs, prelude);
    }
    // A lone call may only reborrow its arguments, and its closure runs at once.
    let is_reset = program.regions[region].kind == RegionKind::Reset;
    if is_reset && is_one_call(program, body) {
        return (inputs, prelude);
    }
    for (outer, name) in taken_variables(program, program.regions[region].function, body) {
        let own = Variable {
            ident: name.clone(),
            is_mutable: false,
            is_temporary: false,
            generated_name: None,
            ..program.variables[outer].clone()
        };
        let (own, mut binding) = (
            program.add_variable(own),
            syn::PatIdent { attrs: Vec::new(), by_ref: None, mutability: None, ident: name.clone(), subpat: None },
        );
        Mark::Variable.set(&mut binding.attrs, own);
        Remark(outer, own).visit_expr_mut(body);
        prelude.push(let_statement(Pat::Ident(binding), syn::parse_quote!(#name)));
        inputs.push(name);
    }
    (inputs, prelude)
}

fn is_one_call(program: &Program, body: &Expr) -> bool {
    match bare(body) {
        Expr::Block(it) if it.block.stmts.len() == 1 => {
            block_tail(&it.block.stmts).is_some_and(|only| is_one_call(program, only))
        }
        call => {
            program.shifting_site(call).is_some()
                && program.shifting_sites(call).len() == 1
                && !uses::has_temporary(call)
        }
    }
}

/// Refuses a body that evidently changes an outer variable where more than one closure would need it, or one that is cloned.
pub fn check_changes(program: &Program, region: RegionId, body: &Body, plan: &Plan) -> syn::Result<()> {
    let mode = program.effects[region].mode;
    let mut inner = super::ir::Variables::new();
    body.block.walk(&mut |leaf| inner.extend(leaf.expressions().into_iter().flat_map(variables_declared)));
    let is_outer = |id: VariableId| plan.home(id).is_none() && !inner.contains(&id);
    let in_end = end_of(&body.block)
        .map(|end| uses::summary(program, program.regions[region].function, end))
        .unwrap_or_default();
    let is_changed = |access| {
        matches!(access, Access::Mutate | Access::Assign) || mode.unknown && access == Access::Unknown(Hint::Mutates)
    };
    let is_clashing = |id| {
        let all = || plan.all_uses(id).filter(|it| it.access != Access::Touch);
        let is_shared = all().filter(|it| it.context.is_argument || it.context.forks_before > 0).count() > 1;
        let ends_changed =
            in_end.iter().any(|&(used, usage)| used == id && matches!(usage, Usage::Assign | Usage::Mutate));
        all().any(|it| is_changed(it.access) && (it.context.forks_before > 0 || it.context.is_argument && is_shared))
            || ends_changed && all().any(|it| it.context.is_argument || it.context.forks_before > 0)
    };
    let Some(&id) = plan.uses_of.keys().find(|&&id| is_outer(id) && is_clashing(id)) else { return Ok(()) };
    let mut span = None;
    body.block.walk(&mut |leaf| {
        for expr in leaf.expressions().into_iter().filter(|expr| variables_used(expr).contains(&id)) {
            search(expr, |part| {
                let used = Mark::Use.of(part).map(|at| &plan.uses[at]).filter(|it| it.variable == id);
                span = span.or(used
                    .filter(|it| it.context.is_argument || it.context.forks_before > 0)
                    .map(|_| start_of(part)));
                true
            });
        }
    });
    let name = &program.variables[id].ident;
    let problem =
        format!("`{name}` is changed across a multi-shot shift, but it lies outside the code that is resumed");
    let help =
        format!("declare `{name}` inside, and return it with the answer; or change it only after the last shift");
    Err(refusal(span.unwrap_or(name.span()), problem, &help))
}

fn end_of(block: &Block) -> Option<&Expr> {
    match &block.tail {
        Value::WithEnd(_, end, _) => Some(end),
        Value::Block(_, inner) => end_of(inner),
        _ => None,
    }
}
