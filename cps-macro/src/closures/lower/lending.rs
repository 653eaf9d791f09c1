//! Extends the loan of a call whose result borrows from an argument, over the statements that use that result.

use super::{Lowerer, let_statement};
use crate::closures::ir::{Bind, Block, Part, Role, Statement, Value, Variables};
use crate::closures::plan;
use crate::emit::{ends_unseen, tuples};
use crate::ids::VariableId;
use crate::syntax::marks::{variable, variables_bound, variables_used};
use crate::syntax::start_of;
use crate::syntax::template::template;
use crate::ty::Ty;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt};

impl Lowerer<'_> {
    /// Puts each call whose result may borrow from one of its parts in a block with the statements that use the result.
    pub(super) fn with_borrowed_results(&mut self, mut statements: Vec<Statement>, mut tail: Value) -> Block {
        // Only the last fork of a block can have such a result, as the result cannot be alive across another.
        let mut end = statements.len();
        let mut is_last = !forks(&tail);
        while let Some(at) = statements[..end].iter().rposition(|it| matches!(it, Statement::Bind(_))) {
            if let Statement::Bind(Bind { value: Value::Call(call), .. }) = &statements[at] {
                let roots: Variables =
                    call.parts.iter().filter(|it| it.is_borrowed_by_result).map(|it| it.root).collect();
                let used = used_in(|visit| statements[at + 1..end].iter().for_each(|it| it.walk(visit)));
                // If the result borrowed from a root, the code that uses the result could not use that too.
                let free: Vec<_> = roots.iter().copied().filter(|&root| !self.names_root(&used, &[root])).collect();
                let is_ambiguous = roots.len() > 1 && !free.is_empty();
                let roots = if is_ambiguous { free } else { roots.last().copied().into_iter().collect() };
                if !roots.is_empty() || call.has_temporary_receiver {
                    self.extend_loan(&mut statements, &mut tail, at..end, roots, is_last);
                }
            }
            (end, is_last) = (at, false);
        }
        Block { statements, tail }
    }

    fn names_root(&self, used: &Variables, roots: &[VariableId]) -> bool {
        used.iter().any(|&id| roots.contains(&id) && self.is_mutable_root(id)) || self.finds_in_root(used, roots)
    }

    /// Whether one of these variables has to be found again, in one of the roots.
    fn finds_in_root(&self, used: &Variables, roots: &[VariableId]) -> bool {
        used.iter().any(|id| {
            let recipe = match self.roles.get(id) {
                Some(&Role::Found(at)) => Some(&self.recipes[at].value),
                _ => self.counted.get(id),
            };
            recipe.is_some_and(|it| plan::roots(&self.roles, &self.recipes, it).iter().any(|it| roots.contains(it)))
        })
    }

    /// Has `rustc` check that nobody can see these locals of a block being dropped.
    fn check_early_drops(&self, block: &mut Block, locals: &Variables) {
        for statement in std::mem::take(&mut block.statements) {
            let check = |id| Statement::Plain(ends_unseen(self.program.variables[id].ident.span(), self.path(id)));
            let checked = bound_by(&statement).into_iter().filter(|id| locals.contains(id)).map(check);
            block.statements.extend([statement].into_iter().chain(checked));
        }
    }

    /// The code that uses a borrowed result gets loans of the other fields of the root that it names.
    fn lend_other_fields(&mut self, block: &mut Block, root: VariableId) {
        struct Fields<'a, 'b>(&'a mut Lowerer<'b>, VariableId, Vec<(Expr, syn::Member, VariableId)>);

        impl VisitMut for Fields<'_, '_> {
            fn visit_expr_mut(&mut self, expr: &mut Expr) {
                let (span, member) = match &*expr {
                    Expr::Field(field) if variable(&field.base) == Some(self.1) => {
                        (start_of(expr), field.member.clone())
                    }
                    _ => return visit_mut::visit_expr_mut(self, expr),
                };
                let known = self.2.iter().find(|(_, known, _)| *known == member).map(|&(.., id)| id);
                let id = known.unwrap_or_else(|| {
                    let ty = Ty::Mutable(Box::new(self.0.type_of(expr)));
                    let id = self.0.variable("field", span, ty, Some(Role::Loan { is_returned: false }));
                    self.2.push((expr.clone(), member, id));
                    id
                });
                *expr = template!(span, [self.0.path(id)] => (*_0));
            }
        }

        let mut fields = Fields(self, root, Vec::new());
        for statement in &mut block.statements[1..] {
            if let Statement::Plain(stmt) = statement {
                fields.visit_stmt_mut(stmt);
            }
        }
        for (place, _, id) in fields.2 {
            let (span, Statement::Bind(Bind { value: Value::Call(call), .. })) =
                (start_of(&place), &mut block.statements[0])
            else {
                unreachable!("it starts with the call")
            };
            let (name, value) = (
                crate::closures::fresh_name(self.program, self.function, "loan", span),
                template!(span, [place] => &mut _0),
            );
            call.parts.push(Part::for_variable(root, value, name.clone()));
            block.statements.insert(1, Statement::Loan(id, name));
        }
    }

    /// `range` is a fork and the plain statements after it. If `is_last`, the tail follows and does not fork.
    fn extend_loan(
        &mut self,
        statements: &mut Vec<Statement>,
        tail: &mut Value,
        range: std::ops::Range<usize>,
        roots: Vec<VariableId>,
        is_last: bool,
    ) {
        let Statement::Bind(Bind { variable: result, value: Value::Call(call), .. }) = &statements[range.start] else {
            return;
        };
        let (span, is_in_sight) = (start_of(&call.expr), self.program.callee(&call.expr).is_some());
        let (mut borrowers, mut last) = (Variables::from([*result]), range.start);
        let names_root = |used: &Variables| self.names_root(used, &roots);
        let mut is_free_to_end = is_last && !names_root(&used_in(|visit| tail.walk(visit)));
        let is_ignored = matches!(statements.get(range.start + 1), Some(Statement::Plain(Stmt::Expr(Expr::Call(it), _))) if it.args.len() == 1 && matches!(*it.func, Expr::Paren(_)));
        for at in range.clone().skip(1) {
            let used = used_in(|visit| statements[at].walk(visit));
            is_free_to_end &= !names_root(&used);
            if !used.is_disjoint(&borrowers) {
                last = at;
                borrowers.extend(
                    bound_by(&statements[at])
                        .into_iter()
                        .filter(|&id| self.program.may_borrow(&self.program.variables[id].ty)),
                );
            }
        }
        if !is_in_sight && is_ignored {
            return;
        }
        if is_free_to_end {
            let variable = self.variable("value", span, Ty::Unknown, Some(Role::Operand));
            let tail = std::mem::replace(tail, Value::Plain(self.path(variable)));
            let value = Value::Lending(roots, Box::new(Block { statements: statements.split_off(range.start), tail }));
            return statements.push(Statement::Bind(Bind {
                variable,
                annotation: None,
                value,
                live_after: Variables::new(),
            }));
        }
        let inside = &statements[range.start + 1..=last];
        let later = used_in(|visit| {
            statements[last + 1..].iter().for_each(|it| it.walk(visit));
            tail.walk(visit);
        });
        let (exported, others): (Vec<_>, Vec<_>) = inside.iter().flat_map(bound_by).partition(|id| later.contains(id));
        // Its other locals end with the block, which is sooner than the user wrote.
        let can_end_early = others
            .iter()
            .all(|&id| self.program.variables[id].ty.has_no_drop() || is_in_sight && borrowers.contains(&id));
        let used_inside = used_in(|visit| inside.iter().for_each(|it| it.walk(visit)));
        let uses_root = names_root(&used_inside);
        if !can_end_early
            || uses_root && !is_in_sight
            || self.finds_in_root(&used_inside, &roots)
            || !later.is_disjoint(&borrowers) && !is_in_sight
            || later.contains(result)
        {
            return;
        }
        let checks = others.iter().filter(|&&id| !self.program.variables[id].ty.has_no_drop()).copied().collect();
        let (names, values) = tuples(span, exported.iter().map(|&id| (self.pattern(id), self.path(id))).collect());
        let mut block =
            Block { statements: statements.drain(range.start..=last).collect(), tail: Value::Plain(values) };
        self.check_early_drops(&mut block, &checks);
        roots.iter().filter(|_| uses_root).for_each(|&root| self.lend_other_fields(&mut block, root));
        let variable = self.variable("results", span, Ty::Unknown, Some(Role::Operand));
        let bind = Bind {
            variable,
            annotation: None,
            value: Value::Lending(roots, Box::new(block)),
            live_after: Variables::new(),
        };
        statements.splice(
            range.start..range.start,
            [Statement::Bind(bind), Statement::Plain(let_statement(names, self.path(variable)))],
        );
    }
}

fn forks(value: &Value) -> bool {
    !matches!(value, Value::Plain(_))
}

fn used_in<'a>(walk: impl FnOnce(&mut dyn FnMut(crate::closures::ir::Leaf<'a>))) -> Variables {
    let mut used = Variables::new();
    walk(&mut |leaf| used.extend(leaf.expressions().into_iter().flat_map(variables_used)));
    used
}

fn bound_by(statement: &Statement) -> Vec<VariableId> {
    if let Statement::Plain(Stmt::Local(local)) = statement { variables_bound(&local.pat) } else { Vec::new() }
}
