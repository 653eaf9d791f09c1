//! `template!`: builds an expression around pieces that are trees already.
//!
//! `parse_quote!` would print each piece and parse it again. That takes quadratic time as code is wrapped over and
//! over, and can move a mark to another node.

use proc_macro2::TokenStream;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Pat};

/// What fills a hole.
#[derive(Clone)]
pub enum Piece {
    Expr(Expr),
    Pat(Pat),
}

impl From<Expr> for Piece {
    fn from(expr: Expr) -> Self {
        Self::Expr(expr)
    }
}

impl From<Pat> for Piece {
    fn from(pattern: Pat) -> Self {
        Self::Pat(pattern)
    }
}

impl From<syn::Block> for Piece {
    fn from(block: syn::Block) -> Self {
        Self::Expr(block_expr(block))
    }
}

pub fn block_expr(block: syn::Block) -> Expr {
    Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block })
}

/// `template!(span, [a, b] => if _0 { _1 })` is an expression with `a` and `b` in its holes. A hole is filled once.
macro_rules! template {
    ($span:expr, [$($piece:expr),* $(,)?] => $($tokens:tt)*) => {
        $crate::syntax::template::fill(
            ::quote::quote_spanned!($crate::syntax::generated($span)=> $($tokens)*),
            vec![$(Some($crate::syntax::template::Piece::from($piece))),*],
        )
    };
}

pub(crate) use template;

/// What `template!` calls: parses `template`, and puts the first piece for `_0`, the second for `_1` and so on.
pub fn fill(template: TokenStream, pieces: Vec<Option<Piece>>) -> Expr {
    let mut expr = syn::parse2(template).expect("a template is an expression");
    Holes(pieces).visit_expr_mut(&mut expr);
    expr
}

struct Holes(Vec<Option<Piece>>);

impl Holes {
    fn take(&mut self, ident: Option<&Ident>) -> Option<Piece> {
        let number: usize = ident?.to_string().strip_prefix('_')?.parse().ok()?;
        // The user may have a variable called `_0`.
        if !super::hygiene::is_generated(ident?.span()) {
            return None;
        }
        self.0.get_mut(number)?.take()
    }
}

impl VisitMut for Holes {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Path(path) => {
                if let Some(Piece::Expr(piece)) = self.take(path.path.get_ident()) {
                    let attributes = std::mem::take(&mut path.attrs);
                    *expr = piece;
                    // Only a block can take the attributes of its hole.
                    if let Expr::Block(block) = expr {
                        block.attrs.splice(0..0, attributes);
                    }
                }
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        match pattern {
            Pat::Ident(binding) => {
                if let Some(Piece::Pat(piece)) = self.take(Some(&binding.ident)) {
                    *pattern = piece;
                }
            }
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }
}
