//! Writes a body that has `#[cfg]` on its statements, arms or operands once for each case.
//!
//! Chained closures have to list the locals that each frame holds. That depends on the conditions, which a macro cannot
//! evaluate.

use crate::syntax::template::template;
use crate::syntax::{bare, start_of, take};
use crate::uses::operands;
use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::token::Comma;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Stmt};

/// Each condition doubles the body.
const MOST_CONDITIONS: usize = 4;

/// Makes `{ #[cfg(c)] { … } #[cfg(not(c))] { … } }` of a body that needs it.
pub fn split_by_cfg(body: &mut Expr) {
    split(body, MOST_CONDITIONS);
}

/// Calls `write` on each version of a body that has been split, or on the body itself, and joins the results.
pub fn for_each_version(
    body: &Expr,
    write: &mut dyn FnMut(&Expr) -> syn::Result<TokenStream>,
) -> syn::Result<TokenStream> {
    if let Expr::Block(block) = body
        && let [Stmt::Expr(Expr::Block(with), None), Stmt::Expr(Expr::Block(without), None)] = &block.block.stmts[..]
        && let (Some(condition), Some(opposite)) = (condition(&with.attrs), condition(&without.attrs))
        && quote!(not(#condition)).to_string() == opposite.to_string()
    {
        let [with, without] = [with, without].map(|version| match &version.block.stmts[..] {
            [Stmt::Expr(only, None)] => for_each_version(only, write),
            _ => for_each_version(&crate::syntax::template::block_expr(version.block.clone()), write),
        });
        let (with, without) = (with?, without?);
        return Ok(quote!(#[cfg(#condition)] { #with } #[cfg(#opposite)] { #without }));
    }
    write(body)
}

fn split(body: &mut Expr, allowance: usize) {
    let mut with = body.clone();
    // Statements have the first claim on the allowance. An operand's condition matters only beside a shift.
    let mut assume = Assume { condition: None, holds: true, picks_operands: false };
    assume.visit_expr_mut(&mut with);
    assume.picks_operands = true;
    assume.visit_expr_mut(&mut with);
    let Some(condition) = assume.condition.clone().filter(|_| allowance > 0) else { return };
    let mut without = take(body);
    Assume { holds: false, ..assume }.visit_expr_mut(&mut without);
    split(&mut with, allowance - 1);
    split(&mut without, allowance - 1);
    *body = template!(start_of(&with), [with, without] => { #[cfg(#condition)] { _0 } #[cfg(not(#condition))] { _1 } });
}

fn condition(attributes: &[Attribute]) -> Option<TokenStream> {
    attributes.iter().find(|attribute| attribute.path().is_ident("cfg"))?.parse_args().ok()
}

macro_rules! with_attributes {
    ($expr:expr, $attributes:ident => $found:expr, $otherwise:expr) => {
        with_attributes!(
            $expr, $attributes => $found, $otherwise,
            Array Assign Async Await Binary Block Break Call Cast Closure Const Continue Field ForLoop Group If Index Lit Loop Macro
            Match MethodCall Paren Path Range RawAddr Reference Repeat Return Struct Try Tuple Unary Unsafe While
        )
    };
    ($expr:expr, $attributes:ident => $found:expr, $otherwise:expr, $($kind:ident)*) => {
        match $expr {
            $(Expr::$kind($attributes) => $found,)*
            _ => $otherwise,
        }
    };
}

pub fn attributes(expr: &Expr) -> &[Attribute] {
    with_attributes!(expr, it => &it.attrs, &[])
}

/// The attributes of the fields, elements and arguments in an expression, at any depth.
pub fn operand_attributes(expr: &mut Expr) -> Vec<Attribute> {
    let mut all = match bare(expr) {
        Expr::Struct(value) => value.fields.iter().flat_map(|field| field.attrs.clone()).collect(),
        _ => Vec::new(),
    };
    for (operand, _) in operands(expr) {
        all.extend_from_slice(attributes(operand));
        all.extend(operand_attributes(operand));
    }
    all
}

/// Settles one condition: the first that it meets, if it is given none.
struct Assume {
    condition: Option<TokenStream>,
    holds: bool,
    picks_operands: bool,
}

impl Assume {
    fn keeps(&mut self, attributes: &mut Vec<Attribute>) -> bool {
        let Some(found) = condition(attributes) else { return true };
        if self.condition.get_or_insert_with(|| found.clone()).to_string() != found.to_string() {
            return true;
        }
        attributes
            .remove(attributes.iter().position(|attribute| attribute.path().is_ident("cfg")).expect("just found"));
        self.holds
    }

    fn retain<T>(&mut self, list: &mut Punctuated<T, Comma>, keeps: fn(&mut Self, &mut T) -> bool) {
        if self.picks_operands {
            let mut pairs: Vec<_> = std::mem::take(list).into_pairs().collect();
            pairs.retain_mut(|pair| keeps(self, pair.value_mut()));
            list.extend(pairs);
        }
    }
}

impl VisitMut for Assume {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Match(branch) => branch.arms.retain_mut(|arm| self.keeps(&mut arm.attrs)),
            _ if crate::syntax::is_deferred(expr) => return,
            Expr::Struct(value) => self.retain(&mut value.fields, |this, field| this.keeps(&mut field.attrs)),
            Expr::Array(syn::ExprArray { elems: list, .. })
            | Expr::Tuple(syn::ExprTuple { elems: list, .. })
            | Expr::Call(syn::ExprCall { args: list, .. })
            | Expr::MethodCall(syn::ExprMethodCall { args: list, .. }) => {
                self.retain(list, |this, operand| with_attributes!(operand, it => this.keeps(&mut it.attrs), true));
            }
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        block.stmts.retain_mut(|stmt| match stmt {
            Stmt::Local(local) => self.keeps(&mut local.attrs),
            Stmt::Expr(expr, _) => with_attributes!(expr, it => self.keeps(&mut it.attrs), true),
            _ => true,
        });
        visit_mut::visit_block_mut(self, block);
    }
}
