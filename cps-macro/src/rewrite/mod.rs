//! The last pass: writes the item out. Each function that needs it is rewritten, and the rest is left as it was.
//!
//! `functions.rs` writes one function, `back_end.rs` chooses how its body is written, and `bodies.rs` has that done.
//! The visitor in this file finds the functions, and then finishes the code that the back ends give back.

mod back_end;
mod bodies;
mod broken;
mod docs;
mod effects;
mod functions;
mod handles;
mod lone_shift;

use crate::closures::bounds::clone_bound;
use crate::collect::Root;
use crate::emit::runtime;
use crate::ids::FunctionId;
use crate::mode::Mode;
use crate::program::{Cloned, Part, Program};
use crate::resolve::SiteKind;
use crate::syntax::hygiene::is_generated;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, attributes_mut, clear_all, variable};
use crate::syntax::{
    block_tail, contains, editions, expanded, generated, is_comparison, is_compound_assignment, start_of, take,
};
use crate::{checks, coroutine};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, BinOp, Expr, ImplItem, Item, Stmt, TraitItem};

/// Writes out the annotated item.
pub fn item(mut program: Program, root: Root) -> TokenStream {
    let mut writer = Writer { program: &mut program };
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

/// Writes out a lone `reset!` or `shifting!`, without the function that `collect` has put around it.
pub fn lone(mut program: Program) -> TokenStream {
    let function = program.functions.ids().next().expect("`collect` made a function");
    let Some(Expr::Block(body)) = &program.bodies[function] else { unreachable!("`collect` made a block") };
    let call = block_tail(&body.block.stmts).cloned().expect("`collect` made a call");
    match program.errors.of(function).cloned() {
        Some(error) => broken::body(&mut program, call, &error),
        None => {
            let (value, checks) = (program.finished(call), checks::spelled_alike());
            if checks.is_empty() { value } else { quote!(({ #checks #value })) }
        }
    }
}

/// Makes part of a body ready to print: its resets are expanded, its macro calls closed and its marks removed.
pub fn finish(program: &mut Program, part: &mut dyn Part) {
    part.visit(&mut Writer { program });
}

/// Rewrites the functions and resets that it meets, closes macro calls and removes marks.
struct Writer<'a> {
    program: &'a mut Program,
}

impl Writer<'_> {
    fn item(&mut self, item: &mut Item) {
        let rewritten = match item {
            Item::Fn(function) => {
                functions::function(self.program, &mut function.attrs, function.vis.to_token_stream())
            }
            Item::Macro(definition) if self.program.hides_shifting_call(definition) => {
                // Only the copies of this macro in the coroutines are used. With a generated name, it is not warned of
                // as unused.
                definition.ident.iter_mut().for_each(|name| name.set_span(generated(name.span())));
                None
            }
            Item::Trait(declared) if self.program.lends_objects(&declared.ident) => {
                declared.colon_token.get_or_insert_default();
                declared
                    .supertraits
                    .push(syn::parse_quote_spanned!(generated(declared.ident.span())=> ::core::any::Any));
                None
            }
            Item::Impl(block) if block.trait_.is_some() => {
                let marked =
                    |item: &ImplItem| if let ImplItem::Fn(it) = item { Mark::Function.get(&it.attrs) } else { None };
                let methods: Vec<FunctionId> = block.items.iter().filter_map(marked).collect();
                visit_mut::visit_item_impl_mut(self, block);
                let own: Vec<_> = block.generics.type_params().map(|it| it.ident.clone()).collect();
                let is_cloned = |name: &&syn::Ident| {
                    methods
                        .iter()
                        .any(|&id| self.program.cloned_parameters[id].contains(&Cloned::Type((*name).clone())))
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
}

impl VisitMut for Writer<'_> {
    fn visit_attribute_mut(&mut self, _: &mut Attribute) {}

    fn visit_item_mut(&mut self, item: &mut Item) {
        let forwarding = effects::complete(self.program, item);
        self.item(item);
        if let Some(forwarding) = forwarding {
            *item = Item::Verbatim(quote!(#item #forwarding));
        }
    }

    fn visit_impl_item_mut(&mut self, item: &mut ImplItem) {
        let ImplItem::Fn(function) = item else { return visit_mut::visit_impl_item_mut(self, item) };
        let (visibility, default) = (&function.vis, &function.defaultness);
        match functions::function(self.program, &mut function.attrs, quote!(#visibility #default)) {
            Some(tokens) => *item = ImplItem::Verbatim(tokens),
            None => visit_mut::visit_impl_item_mut(self, item),
        }
    }

    fn visit_trait_item_mut(&mut self, item: &mut TraitItem) {
        let TraitItem::Fn(function) = item else { return visit_mut::visit_trait_item_mut(self, item) };
        match functions::function(self.program, &mut function.attrs, quote!()) {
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
            let reset = bodies::reset(self.program, region, take(&mut call.args[0]), start_of(&call.func));
            clear_all(&mut call.attrs);
            let (attributes, reset) = (&call.attrs, expanded::call(&macros::original(call).path, reset));
            *expr = Expr::Verbatim(quote!(#(#attributes)* #reset));
            return;
        }
        if let (None, Some(region), Expr::Call(finally)) = (kind, Mark::Region.of(expr), &mut *expr)
            && self.program.effects[region].mode.may_clone()
        {
            let (span, runtime) = (start_of(&finally.func), runtime(start_of(&finally.func)));
            *finally.func = crate::syntax::template::template!(span, [] => #runtime::finally_shared);
        }
        let site = Mark::Site.of(expr).filter(|&site| self.program.shifts[site]).map(|site| &self.program.sites[site]);
        let defined_in =
            site.filter(|site| site.kind == SiteKind::Defined).map(|site| self.program.function_around(site));
        if let (Some(function), Expr::Closure(closure)) = (defined_in, &mut *expr)
            && let Err(error) = coroutine::closure(self.program, function, closure)
        {
            *expr = Expr::Verbatim(error.into_compile_error());
        }
        locate_panics(expr);
        visit_mut::visit_expr_mut(self, expr);
        if let (true, Expr::Tuple(pair)) = (editions::is_open(expr), &*expr) {
            *expr = editions::close(pair);
        }
        macros::close_matches(expr);
        if let Some(attributes) = attributes_mut(expr).filter(|attributes| Mark::Captured.get(attributes).is_none()) {
            clear_all(attributes);
        }
        if let (Some(kind), Expr::Call(_)) = (kind, &*expr) {
            let Expr::Call(call) = take(expr) else { unreachable!("just matched") };
            *expr = if kind == Kind::Shifting { shifting_value(self.program, call) } else { macros::close(kind, call) };
        }
    }
}

/// `shifting!(closure)`, whose closure has been rewritten, becomes the runtime's wrapper for its mode.
fn shifting_value(program: &Program, mut call: syn::ExprCall) -> Expr {
    let (mut mac, span, closure) = (macros::original(&call).clone(), start_of(&call.func), &mut call.args[0]);
    let runtime = runtime(span);
    mac.tokens = expanded::arguments(match macros::flags(&mac).filter(|&mode| mode != Mode::ONCE) {
        Some(mode) => {
            let mode = crate::emit::mode(mode, span);
            quote!(#runtime::body(#mode, #closure))
        }
        None => {
            if let Expr::Closure(closure) = crate::syntax::bare_mut(closure) {
                handles::infer_lifetimes(program, closure);
            }
            quote!(#runtime::Shifting(#closure))
        }
    });
    Expr::Macro(syn::ExprMacro { attrs: call.attrs, mac })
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
