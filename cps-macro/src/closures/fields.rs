//! A struct or tuple that has a field moved out cannot travel, so it is taken apart where it is declared.
//!
//! `let name = user.name; f(); user.mail` becomes
//! `let User { mail: _user_mail, name: _user_name } = user; let name = _user_name; f(); _user_mail`.

use super::uses::{Role, names_only_fields, operands, takes_receiver};
use crate::program::{Program, RegionId, VariableId};
use crate::resolve::evidence::Ty;
use crate::syntax::marks::{Mark, variable, variables_bound};
use crate::syntax::template::block_expr;
use crate::syntax::{bare, block_tail, contains, generated, name_of};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Member, Stmt};

/// `parameters` are those of the function, if `body` is all of it.
pub fn take_apart(program: &Program, function: RegionId, parameters: &[VariableId], body: &mut Expr) {
    let mut splitter = Splitter { program, function };
    splitter.visit_expr_mut(body);
    if let Expr::Block(body) = body {
        parameters.iter().rev().for_each(|&id| splitter.split(id, &mut body.block, 0));
    }
}

struct Splitter<'a> {
    program: &'a Program,
    function: RegionId,
}

impl Splitter<'_> {
    /// The path of a variable's struct, which a tuple lacks, and its fields.
    fn shape(&self, id: VariableId) -> Option<(Option<syn::Path>, Vec<Member>)> {
        let Ty::Named(name, parts) = &self.program.variables[id].ty else { return None };
        if name == "()" {
            return Some((None, (0..parts.len()).map(Member::from).collect()));
        }
        let index = &self.program.index;
        let info = index.types.get(name).filter(|_| !index.implements(name, "Drop"))?;
        let [(_, fields)] = &info.variants[..] else { return None };
        let mut path = Ident::new(name, proc_macro2::Span::call_site()).into();
        index.repath(&mut path, info.scope, self.program.functions[self.function].scope);
        Some((Some(path), fields.members().collect()))
    }

    fn moves_a_field(&self, id: VariableId, scope: &Expr) -> bool {
        let is_owned_field = |expr: &Expr| {
            matches!(bare(expr), Expr::Field(field) if variable(&field.base) == Some(id))
                && matches!(
                    self.program.type_of(expr, &self.program.functions[self.function]),
                    Ty::Named(..) | Ty::Bounded(_)
                )
        };
        let in_block = |block: &Block| {
            let is_moved =
                |stmt: &Stmt| matches!(stmt, Stmt::Local(it) if it.init.iter().any(|init| is_owned_field(&init.expr)));
            block.stmts.iter().any(is_moved) || block_tail(&block.stmts).is_some_and(is_owned_field)
        };
        contains(scope, |expr| match expr {
            Expr::Block(syn::ExprBlock { block, .. })
            | Expr::If(syn::ExprIf { then_branch: block, .. })
            | Expr::Loop(syn::ExprLoop { body: block, .. })
            | Expr::While(syn::ExprWhile { body: block, .. }) => in_block(block),
            Expr::ForLoop(repeat) => is_owned_field(&repeat.expr) || in_block(&repeat.body),
            Expr::MethodCall(call)
                if is_owned_field(&call.receiver) && takes_receiver(self.program, self.function, expr) =>
            {
                true
            }
            _ => operands(&mut expr.clone())
                .iter()
                .any(|(operand, role)| *role == Role::Value && is_owned_field(operand)),
        })
    }

    /// Takes apart a variable whose scope starts at statement `at`, if it has to be and can be.
    fn split(&self, id: VariableId, block: &mut Block, at: usize) {
        let Some((path, members)) = self.shape(id) else { return };
        let scope = block_expr(Block { brace_token: block.brace_token, stmts: block.stmts[at..].to_vec() });
        if !names_only_fields(&scope, id) || !self.moves_a_field(id, &scope) {
            return;
        }
        let whole = &self.program.variables[id];
        let mut renamer = Renamer { id, whole: &whole.ident };
        block.stmts[at..].iter_mut().for_each(|stmt| renamer.visit_stmt_mut(stmt));
        let (name, mutability) = (&whole.ident, whole.is_mutable.then(|| quote!(mut)));
        let names: Vec<Ident> = members.iter().map(|member| renamer.name(member)).collect();
        // Locals are dropped in the reverse of their order, and fields in theirs.
        let (members, reversed) = (members.iter().rev(), names.iter().rev());
        let stmts: Block = match path {
            Some(path) => syn::parse_quote!({ let #path { #(#members: #mutability #reversed),* } = #name; }),
            None => syn::parse_quote!({ let (#(#names,)*) = #name; #(let #mutability #reversed = #reversed;)* }),
        };
        block.stmts.splice(at..at, stmts.stmts);
    }
}

impl VisitMut for Splitter<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    /// `..base` becomes the fields that it stands for.
    fn visit_expr_struct_mut(&mut self, value: &mut syn::ExprStruct) {
        visit_mut::visit_expr_struct_mut(self, value);
        let shape = value.rest.as_deref().and_then(variable).and_then(|id| self.shape(id));
        let Some(((_, mut members), base)) = shape.zip(value.rest.clone()) else { return };
        members.retain(|member| value.fields.iter().all(|field| field.member != *member));
        for member in members {
            let (base, dot_token) = (base.clone(), Default::default());
            let expr = Expr::Field(syn::ExprField { attrs: Vec::new(), base, dot_token, member: member.clone() });
            value.fields.push(syn::FieldValue {
                attrs: Vec::new(),
                member,
                colon_token: Some(Default::default()),
                expr,
            });
        }
        (value.dot2_token, value.rest) = (None, None);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        visit_mut::visit_block_mut(self, block);
        for at in (0..block.stmts.len()).rev() {
            if let Stmt::Local(local @ syn::Local { init: Some(_), .. }) = &block.stmts[at]
                && let [id] = variables_bound(&local.pat)[..]
            {
                self.split(id, block, at + 1);
            }
        }
    }
}

struct Renamer<'a> {
    id: VariableId,
    whole: &'a Ident,
}

impl Renamer<'_> {
    fn name(&self, member: &Member) -> Ident {
        format_ident!("_{}_{}", name_of(self.whole), member, span = generated(self.whole.span()))
    }
}

impl VisitMut for Renamer<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Field(field) if variable(&field.base) == Some(self.id) => {
                let name = self.name(&field.member);
                *expr = syn::parse_quote!(#name);
                Mark::Renamed.put(expr, 0);
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}
