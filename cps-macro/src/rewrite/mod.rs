//! Writes the program back: each function that needs it is rewritten, and the rest is left as it was.

mod bodies;
mod functions;

use crate::closures::bounds::{Cloned, clone_bound};
use crate::collect::Root;
use crate::coroutine;
use crate::program::{Program, RegionId, SiteKind};
use crate::resolve::evidence::{is_comparison, is_compound_assignment};
use crate::syntax::hygiene::is_generated;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, attributes_mut, clear_all, variable};
use crate::syntax::{block_tail, contains, expanded, generated, hygiene, start_of, take};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, BinOp, Expr, ImplItem, Item, Stmt, TraitItem};

pub fn item(program: &mut Program, root: Root) -> TokenStream {
    let mut writer = Writer { program, function: 0 };
    match root {
        Root::Item(mut item) => {
            writer.visit_item_mut(&mut item);
            item.into_token_stream()
        }
        Root::Declaration(method) => {
            let mut method = TraitItem::Fn(*method);
            writer.visit_trait_item_mut(&mut method);
            method.into_token_stream()
        }
    }
}

pub fn lone(program: &mut Program) -> TokenStream {
    let Some(Expr::Block(body)) = program.functions[0].body.clone() else { unreachable!("`collect` made a block") };
    let call = block_tail(&body.block.stmts).cloned().expect("`collect` made a call");
    match program.functions[0].errors.first().cloned() {
        Some(error) => Writer { program, function: 0 }.broken(0, call, &error),
        None => {
            let (value, checks) = (finished(program, 0, call), hygiene::checks());
            if checks.is_empty() { value } else { quote!(({ #checks #value })) }
        }
    }
}

/// Makes part of a body ready to print: its resets are expanded, its macro calls closed and its marks removed.
pub fn finished<T: Part>(program: &mut Program, function: RegionId, mut part: T) -> TokenStream {
    part.visit(&mut Writer { program, function });
    part.into_token_stream()
}

pub trait Part: ToTokens {
    fn visit(&mut self, writer: &mut dyn VisitMut);
}

impl Part for Expr {
    fn visit(&mut self, writer: &mut dyn VisitMut) {
        writer.visit_expr_mut(self);
    }
}

impl Part for Stmt {
    fn visit(&mut self, writer: &mut dyn VisitMut) {
        writer.visit_stmt_mut(self);
    }
}

impl Part for syn::Pat {
    fn visit(&mut self, writer: &mut dyn VisitMut) {
        writer.visit_pat_mut(self);
    }
}

struct Writer<'a> {
    program: &'a mut Program,
    function: RegionId,
}

impl VisitMut for Writer<'_> {
    fn visit_attribute_mut(&mut self, _: &mut Attribute) {}

    fn visit_item_mut(&mut self, item: &mut Item) {
        let rewritten = match item {
            Item::Fn(function) => self.function(&mut function.attrs, &function.vis.to_token_stream()),
            Item::Macro(definition) if self.program.hides_shifting_call(definition) => {
                // Only its copies are used, and a generated name is not warned of.
                definition.ident.iter_mut().for_each(|name| name.set_span(generated(name.span())));
                None
            }
            Item::Impl(block) if block.trait_.is_some() => {
                let marked =
                    |item: &ImplItem| if let ImplItem::Fn(it) = item { Mark::Function.get(&it.attrs) } else { None };
                let methods: Vec<RegionId> = block.items.iter().filter_map(marked).collect();
                visit_mut::visit_item_impl_mut(self, block);
                let own: Vec<_> = block.generics.type_params().map(|it| it.ident.clone()).collect();
                let is_cloned = |name: &&syn::Ident| {
                    methods.iter().any(|&id| {
                        self.program.functions[id].cloned_parameters.contains(&Cloned::Type((*name).clone()))
                    })
                };
                let bounds = own.iter().filter(is_cloned).map(clone_bound);
                return bounds.for_each(|bound| block.generics.make_where_clause().predicates.push(bound));
            }
            _ => None,
        };
        match rewritten {
            Some(tokens) => *item = Item::Verbatim(tokens),
            None => visit_mut::visit_item_mut(self, item),
        }
    }

    fn visit_impl_item_mut(&mut self, item: &mut ImplItem) {
        let ImplItem::Fn(function) = item else { return visit_mut::visit_impl_item_mut(self, item) };
        let (visibility, default) = (&function.vis, &function.defaultness);
        match self.function(&mut function.attrs, &quote!(#visibility #default)) {
            Some(tokens) => *item = ImplItem::Verbatim(tokens),
            None => visit_mut::visit_impl_item_mut(self, item),
        }
    }

    fn visit_trait_item_mut(&mut self, item: &mut TraitItem) {
        let TraitItem::Fn(function) = item else { return visit_mut::visit_trait_item_mut(self, item) };
        match self.function(&mut function.attrs, &quote!()) {
            Some(tokens) => *item = TraitItem::Verbatim(tokens),
            None => visit_mut::visit_trait_item_mut(self, item),
        }
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        visit_mut::visit_block_mut(self, block);
        // The user's braces would be called unused where they are all the value of a generated block.
        let span = block.brace_token.span.join();
        if let Some(Stmt::Expr(tail, None)) = block.stmts.last_mut()
            && matches!(tail, Expr::Block(it) if it.block.stmts.len() == 1 && !is_generated(it.block.brace_token.span.join()))
            && is_generated(span)
        {
            *tail = crate::syntax::template::template!(span, [take(tail)] => (_0));
        }
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        clear_all(&mut binding.attrs);
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        if !matches!(field.expr, Expr::Path(_)) {
            field.colon_token.get_or_insert_default();
        }
        visit_mut::visit_field_value_mut(self, field);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let kind = macros::kind(expr);
        if let (Some(Kind::Reset), Some(region), Expr::Call(call)) = (kind, Mark::Region.of(expr), &mut *expr) {
            let reset = self.reset(region, take(&mut call.args[0]), start_of(&call.func));
            clear_all(&mut call.attrs);
            let (attributes, reset) = (&call.attrs, expanded::call(&macros::original(call).path, reset));
            *expr = Expr::Verbatim(quote!(#(#attributes)* #reset));
            return;
        }
        if let (None, Some(region), Expr::Call(finally)) = (kind, Mark::Region.of(expr), &mut *expr)
            && self.program.regions[region].facts.mode.may_clone()
        {
            let (span, runtime) = (start_of(&finally.func), crate::emit::runtime(start_of(&finally.func)));
            *finally.func = crate::syntax::template::template!(span, [] => #runtime::finally_shared);
        }
        let site = Mark::Site.of(expr).map(|site| &self.program.sites[site]);
        if let (true, Expr::Closure(closure)) =
            (site.is_some_and(|site| site.shifts && site.kind == SiteKind::Defined), &mut *expr)
            && let Err(error) = coroutine::closure(self.program, self.function, closure)
        {
            *expr = Expr::Verbatim(error.into_compile_error());
        }
        locate_panics(expr);
        visit_mut::visit_expr_mut(self, expr);
        macros::close_matches(expr);
        if let Some(attributes) = attributes_mut(expr).filter(|attributes| Mark::Captured.get(attributes).is_none()) {
            clear_all(attributes);
        }
        if let (Some(kind), Expr::Call(_)) = (kind, &*expr) {
            let Expr::Call(call) = take(expr) else { unreachable!("just matched") };
            *expr = macros::close(kind, call);
        }
    }
}

/// Arithmetic that starts or ends in a renamed variable would be reported, if it panics, at the attribute. Parentheses
/// with the user's span keep it on the user's line.
fn locate_panics(expr: &mut Expr) {
    let (operator, operands) = match expr {
        // Other parentheses on the right would be warned of.
        Expr::Binary(syn::ExprBinary { op, left, right, .. }) if is_compound_assignment(*op) => {
            (op.span(), [left].into_iter().chain(variable(right).map(|_| right)).collect())
        }
        Expr::Binary(syn::ExprBinary { op, left, right, .. })
            if !is_comparison(*op) && !matches!(op, BinOp::And(_) | BinOp::Or(_)) =>
        {
            (op.span(), vec![left, right])
        }
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(minus), expr, .. }) => (minus.span, vec![expr]),
        _ => return,
    };
    for operand in operands.into_iter().filter(|operand| contains(operand, |part| Mark::Renamed.of(part).is_some())) {
        let paren_token = syn::token::Paren(start_of(operand).resolved_at(operator));
        **operand = Expr::Paren(syn::ExprParen { attrs: Vec::new(), paren_token, expr: Box::new(take(operand)) });
    }
}
