//! The variables that a reset takes from around it. Most are simply captured by the closures that name them.

use super::ir::{Block, Part, Statement, Stretch, Value};
use super::uses::{self, Usage};
use crate::emit::{names_context, runtime};
use crate::program::{Program, RegionId, VariableId};
use crate::resolve::evidence::Ty;
use crate::syntax::marks::{variable, variables_free};
use crate::syntax::template::template;
use crate::syntax::{contains, search};
use syn::{Expr, Ident, UnOp};

/// The outer variables that are only used by value. Taking them in lets a continuation outlive those that are `Copy`.
pub fn passed_outer_variables(program: &Program, function: RegionId, body: &Expr) -> Vec<(VariableId, Ident)> {
    let uses = uses::summary(program, function, body);
    let is_passed = |&id: &VariableId| {
        let is_value = |usage| {
            matches!(usage, Usage::Move | Usage::Read)
                || usage == Usage::Share && program.variables[id].ty == Ty::Primitive
        };
        let is_rewritten = contains(body, |expr| matches!(expr, Expr::Unary(it) if variable(&it.expr) == Some(id)));
        let is_usable =
            !matches!(program.variables[id].ty, Ty::Mutable(_)) && !is_rewritten && name_in(body, id) != "self";
        is_usable && uses.iter().all(|&(used, usage)| used != id || is_value(usage))
    };
    variables_free(body).into_iter().filter(is_passed).map(|id| (id, name_in(body, id))).collect()
}

/// What the body calls a variable. An enclosing body may have renamed it.
fn name_in(body: &Expr, id: VariableId) -> Ident {
    let mut name = None;
    search(body, |expr| {
        if let (Expr::Path(path), true) = (expr, variable(expr) == Some(id)) {
            name = path.path.get_ident().cloned();
        }
        name.is_none()
    });
    name.expect("the body names it")
}

/// Makes locals of the outer variables that have to travel: those that are passed by value, and those that are changed
/// between the first shift and the last, which two closures could not both capture.
pub fn adopt(program: &mut Program, function: RegionId, body: &Expr, block: &mut Block) {
    let shifting: Vec<usize> =
        block.parts().enumerate().filter(|(_, part)| part.mode(program).is_some()).map(|(at, _)| at).collect();
    let (Some(&first), Some(&last)) = (shifting.first(), shifting.last()) else { return };
    let between: Vec<_> = block.parts().take(last + 1).skip(first).flat_map(Part::uses).collect();
    let is_one_call = first == block.statements.len() && matches!(block.tail, Value::Call(_));
    for id in variables_free(body).into_iter().filter(|_| !is_one_call) {
        let has = |wanted| between.contains(&(id, wanted));
        if !has(Usage::Assign) && !has(Usage::Mutate) {
            continue;
        }
        let (name, own) = (name_in(body, id), &program.variables[id]);
        let runtime = runtime(name.span());
        let is_pointer = contains(body, |expr| match expr {
            Expr::Assign(syn::ExprAssign { left: whole, .. })
            | Expr::Reference(syn::ExprReference { expr: whole, .. }) => variable(whole) == Some(id),
            Expr::Binary(binary) => variable(&binary.left) == Some(id) || variable(&binary.right) == Some(id),
            _ => false,
        });
        let is_dereferenced = contains(
            body,
            |expr| matches!(expr, Expr::Unary(it) if matches!(it.op, UnOp::Deref(_)) && variable(&it.expr) == Some(id)),
        );
        let (value, is_pointer) =
            if matches!(own.ty, Ty::Mutable(_)) && !has(Usage::Assign) || is_dereferenced && !is_pointer {
                (template!(name.span(), [] => &mut *#name), false)
            } else if is_pointer || own.is_mutable {
                (template!(name.span(), [] => &mut #name), true)
            } else if block.parts().flat_map(Part::uses).any(|used| used == (id, Usage::Move)) {
                (template!(name.span(), [] => #name), false)
            } else {
                (template!(name.span(), [] => { use #runtime::Reborrow as _; #name.__reborrow() }), false)
            };
        block.statements.insert(0, Statement::Adopt { variable: id, value, is_pointer });
    }
    for (variable, name) in passed_outer_variables(program, function, body).into_iter().filter(|_| !is_one_call) {
        block.statements.insert(0, Statement::Adopt { variable, value: syn::parse_quote!(#name), is_pointer: false });
    }
}

/// What follows the last shift may mutate outer variables, even under a multi-shot continuation.
pub fn share_end(program: &Program, region: RegionId, body: &Expr, block: &mut Block) {
    let mode = program.regions[region].facts.mode;
    let shifts = |statement| Part::Statement(statement).mode(program).is_some();
    let (Some(first), Some(last)) =
        (block.statements.iter().position(shifts), block.statements.iter().rposition(shifts))
    else {
        return;
    };
    let is_adopted = |id| {
        block
            .statements
            .iter()
            .any(|statement| matches!(statement, Statement::Adopt { variable, .. } if *variable == id))
    };
    let outer = variables_free(body);
    let mutates = block.parts().skip(last + 1).flat_map(Part::uses).any(|(id, usage)| {
        matches!(usage, Usage::Assign | Usage::Mutate | Usage::MaybeMutate) && outer.contains(&id) && !is_adopted(id)
    });
    let mut needs_context = false;
    for part in block.parts().skip(last + 1) {
        part.walk(&mut |part| needs_context |= part.own_expressions().into_iter().any(names_context));
    }
    if mutates && !needs_context && mode.may_clone() && !mode.sends && Part::Value(&block.tail).mode(program).is_none()
    {
        let statements = block.statements.drain(first..=last).collect();
        let inner = Box::new(Block { statements, tail: Value::Next });
        let stretch =
            Stretch { block: inner, owners: Vec::new(), is_mutable: false, borrowers: Vec::new(), precedes_end: true };
        block.statements.insert(first, Statement::Stretch(stretch));
    }
}
