//! Refuses a bare `Cell` local that is changed after a multi-shot shift. Branches would share it, which its author is
//! unlikely to mean; one who does can say so with a `&`.

use super::accesses::Access;
use super::ir::{Body, Leaf};
use super::plan::Plan;
use crate::ids::VariableId;
use crate::program::Program;
use crate::syntax::marks::{Mark, variables_bound};
use crate::syntax::{bare, refusal, search, start_of};
use syn::{Expr, Pat, Stmt};

const CHANGES: [&str; 7] = ["set", "replace", "replace_with", "update", "take", "borrow_mut", "try_borrow_mut"];

pub fn check(program: &Program, body: &Body, plan: &Plan) -> syn::Result<()> {
    let is_lent =
        |id| plan.all_uses(id).any(|it| matches!(it.access, Access::Share | Access::Mutate) || it.context.is_deferred);
    let (mut cells, mut error) = (Vec::new(), None);
    body.block.walk(&mut |leaf| {
        if let Leaf::Stmt(Stmt::Local(syn::Local { pat, init: Some(init), .. })) = leaf {
            add_cells(pat, &init.expr, &mut cells);
        }
        for expr in leaf.expressions() {
            search(expr, |part| {
                if let Expr::MethodCall(call) = part
                    && let Some(used) = Mark::Use.of(bare(&call.receiver)).map(|at| &plan.uses[at])
                    && cells.contains(&used.variable)
                    && CHANGES.iter().any(|name| call.method == name)
                    && plan.is_late(used)
                    && plan.across.contains_key(&used.variable)
                    && !is_lent(used.variable)
                {
                    let name = &program.variables[used.variable].ident;
                    let problem = format!("`{name}` is a cell that is changed after a multi-shot shift, so all resumptions would share it");
                    let help = format!("for a copy in each, keep the value itself in a `let mut {name}`; to share it, put a `&` before the cell's `new`");
                    error.get_or_insert(refusal(start_of(part), problem, &help));
                }
                true
            });
        }
    });
    error.map_or(Ok(()), Err)
}

fn add_cells(pattern: &Pat, value: &Expr, cells: &mut Vec<VariableId>) {
    match (pattern, bare(value)) {
        (Pat::Type(typed), _) => add_cells(&typed.pat, value, cells),
        (Pat::Tuple(patterns), Expr::Tuple(values)) if patterns.elems.len() == values.elems.len() => {
            patterns.elems.iter().zip(&values.elems).for_each(|(pattern, value)| add_cells(pattern, value, cells));
        }
        (Pat::Ident(_), Expr::Call(call)) => {
            let Expr::Path(function) = &*call.func else { return };
            let owner = function.path.segments.iter().rev().nth(1);
            if owner.is_some_and(|it| it.ident == "Cell" || it.ident == "RefCell") {
                cells.extend(variables_bound(pattern));
            }
        }
        _ => {}
    }
}
