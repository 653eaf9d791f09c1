//! An effect's operation whose body is one `shift!` becomes just that call of the runtime, with no frame of its own.
//!
//! Chained closures do the same for a method that takes `&self`. An operation usually takes `&mut self`, for the sake of
//! other handlers, and would otherwise need a coroutine.

use crate::ids::{FunctionId, VariableId};
use crate::program::Program;
use crate::signature::Shifting;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::variables_used;
use crate::syntax::start_of;
use crate::syntax::template::template;
use crate::ty::Ty;
use crate::uses::{has_temporary, names_only_fields};
use proc_macro2::TokenStream;
use syn::{Expr, Stmt};

/// The step for such a body, if it is one and leaves nothing to drop once the shift has returned.
pub fn step(program: &mut Program, id: FunctionId, shifting: &mut Shifting, body: &Expr) -> Option<TokenStream> {
    let (function, effect) = (&program.functions[id], &program.effects[id.region()]);
    let Expr::Block(whole) = body else { return None };
    let [Stmt::Expr(shift @ Expr::Call(call), None)] = &whole.block.stmts[..] else { return None };
    if !function.is_operation || effect.mode.clones || effect.changes_answer || macros::kind(shift) != Some(Kind::Shift)
    {
        return None;
    }
    let (handler, tag) = (&call.args[0], call.args.get(1)?);
    let leaves_nothing = |&parameter: &VariableId| {
        let is_taken = variables_used(handler).contains(&parameter) && !names_only_fields(handler, parameter);
        program.variables[parameter].ty.has_no_drop() || is_taken
    };
    let may_be_coerced = matches!(program.type_of(shift, function), Ty::Shared(_) | Ty::Mutable(_));
    let is_all = program.parameters[id].concat().iter().all(leaves_nothing)
        && shifting.parameters.iter().all(|it| it.is_simple())
        && !(has_temporary(tag) || program.shifts(tag) || may_be_coerced);
    is_all.then(|| {
        let step = program.with_context(shift.clone(), template!(start_of(shift), [] => cx.pass()));
        program.finished(shifting.with_parameters(step))
    })
}
