//! What follows the last fork of a `reset!` may mutate outer variables. It becomes one closure, which resumptions share.

use super::Lowerer;
use crate::closures::ir::{Block, Role, Statement, Value};
use crate::emit::{names_context, runtime, tuples};
use crate::resolve::RegionKind;
use crate::syntax::marks::variables_free;
use crate::syntax::start_of;
use crate::syntax::template::{block_expr, template};
use crate::ty::Ty;
use crate::uses::{self, Usage};
use syn::Stmt;

impl Lowerer<'_> {
    pub(super) fn share_end(&mut self, block: &mut Block) {
        let region = &self.program.regions[self.region];
        let mode = self.program.effects[self.region].mode;
        if !matches!(region.kind, RegionKind::Reset | RegionKind::Prompt) || !mode.may_clone() || mode.sends {
            return;
        }
        if let Value::Block(None, inner) = &mut block.tail {
            return self.share_end(inner);
        }
        let forks = |statement: &Statement| matches!(statement, Statement::Bind(_));
        let (Some(first), Some(last), Value::Plain(tail)) =
            (block.statements.iter().position(forks), block.statements.iter().rposition(forks), &block.tail)
        else {
            return;
        };
        let plain = block.statements[last + 1..]
            .iter()
            .filter_map(|it| if let Statement::Plain(it) = it { Some(it.clone()) } else { None });
        let stmts = plain.chain([Stmt::Expr(tail.clone(), None)]).collect();
        let (span, runtime) = (start_of(tail), runtime(start_of(tail)));
        let end = block_expr(syn::Block { stmts, brace_token: syn::token::Brace(crate::syntax::generated(span)) });
        let (locals, outer): (Vec<_>, Vec<_>) =
            variables_free(&end).into_iter().partition(|id| self.locals.contains(id));
        let may_mutate = |&(id, usage): &_| {
            matches!(usage, Usage::Assign | Usage::Mutate | Usage::MaybeMutate) && outer.contains(&id)
        };
        if !uses::summary(self.program, self.function, &end).iter().any(may_mutate)
            || names_context(&end)
            || self.program.shifts(&end)
        {
            return;
        }
        let (names, values) = tuples(span, locals.iter().map(|&id| (self.pattern(id), self.path(id))).collect());
        let changed = locals
            .iter()
            .filter(|&&id| self.program.variables[id].is_mutable)
            .map(|&id| &self.program.variables[id].ident);
        let closure = template!(span, [names, end] => |_0| { #(_ = &mut #changed;)* _1 });
        let shared = self.variable("end", span, Ty::Unknown, Some(Role::Operand));
        block.statements.truncate(last + 1);
        let tail = Value::Plain(template!(span, [self.path(shared), values] => #runtime::run_end(_0, _1)));
        block.tail =
            Value::WithEnd(shared, closure, Box::new(Block { statements: block.statements.split_off(first), tail }));
    }
}
