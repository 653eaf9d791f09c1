//! Tools for reading and building `syn`'s trees. They know nothing of the passes.
//!
//! This file has the small ones; each of the others has one job, which its first lines state.

pub mod closures;
pub mod editions;
pub mod expanded;
mod field_paths;
pub mod fragments;
pub mod hygiene;
pub mod limits;
pub mod macros;
pub mod marks;
pub mod operators;
pub mod options;
pub mod template;
pub mod types;

pub use hygiene::same_name;

pub use field_paths::{FieldPath, field_path};

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Attribute, BinOp, Expr, GenericArgument, Ident, Path, PathArguments, Stmt, Type, UnOp};

/// The span for generated code that stands at `place`. Errors in it are reported there, but hygiene keeps its variables
/// apart from the user's, and most lints pass over it.
pub fn generated(place: Span) -> Span {
    Span::mixed_site().located_at(place)
}

/// An error that says what is wrong, and then on a `help:` line what to do.
pub fn refusal(span: Span, problem: impl std::fmt::Display, help: &str) -> syn::Error {
    syn::Error::new(span, format!("{problem}\nhelp: {help}"))
}

/// How a name is spelled. To compare variables or labels, use [`same_name`].
pub fn name_of(ident: &Ident) -> String {
    if ident == "$crate" { "crate".to_owned() } else { ident.unraw().to_string() }
}

/// The `c` of `a::b::c`.
pub fn last_name(path: &Path) -> String {
    path.segments.last().map(|segment| name_of(&segment.ident)).unwrap_or_default()
}

/// Whether a name is written as constants, types and variants are.
pub fn is_capitalised(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(char::is_uppercase)
}

/// The arguments of a path's last segment.
pub fn generic_arguments(path: &Path) -> impl Iterator<Item = &GenericArgument> {
    let arguments = path.segments.last().and_then(|segment| match &segment.arguments {
        PathArguments::AngleBracketed(list) => Some(&list.args),
        _ => None,
    });
    arguments.into_iter().flatten()
}

/// The types among those arguments.
pub fn type_arguments(path: &Path) -> impl Iterator<Item = &Type> {
    generic_arguments(path).filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}

/// An expression without the parentheses around it, be they visible or those of a `macro_rules!` fragment.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

pub fn bare_mut(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr::Paren(inner) => bare_mut(&mut inner.expr),
        Expr::Group(inner) => bare_mut(&mut inner.expr),
        _ => expr,
    }
}

pub fn bare_type(ty: &Type) -> &Type {
    match ty {
        Type::Paren(inner) => bare_type(&inner.elem),
        Type::Group(inner) => bare_type(&inner.elem),
        _ => ty,
    }
}

/// The type of a parameter. For `&self` it is `&Self`.
pub fn input_type(input: &syn::FnArg) -> &Type {
    match input {
        syn::FnArg::Receiver(receiver) => &receiver.ty,
        syn::FnArg::Typed(typed) => &typed.ty,
    }
}

/// Moves an expression out of the tree, and leaves a placeholder that the caller has to replace.
pub fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::PLACEHOLDER)
}

/// The `a` of `a.b`, `a[b]` or `*a`.
pub fn projected(expr: &Expr) -> Option<&Expr> {
    match bare(expr) {
        Expr::Field(field) => Some(&field.base),
        Expr::Index(index) => Some(&index.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => Some(&unary.expr),
        _ => None,
    }
}

/// The `a` of `*a.b[c]`.
pub fn place_root(expr: &Expr) -> &Expr {
    projected(expr).map_or(bare(expr), place_root)
}

/// Whether an expression is a *place*: one that names memory, as `a.b` does, rather than making a value.
pub fn is_place(expr: &Expr) -> bool {
    projected(expr).is_some() || matches!(bare(expr), Expr::Path(_))
}

/// The expression at the end of a block that gives the block its value.
pub fn block_tail(stmts: &[Stmt]) -> Option<&Expr> {
    match stmts.last()? {
        Stmt::Expr(tail, None) => Some(tail),
        _ => None,
    }
}

/// The expressions whose value may become that of `expr`: for `if a { b } else { c }`, `b` and `c`. A block without a
/// tail stands for itself.
pub fn tails(expr: &Expr) -> Vec<&Expr> {
    fn of_block<'a>(block: &'a syn::Block, whole: &'a Expr) -> Vec<&'a Expr> {
        block_tail(&block.stmts).map_or(vec![whole], tails)
    }
    match bare(expr) {
        Expr::Block(block) => of_block(&block.block, expr),
        Expr::Unsafe(block) => of_block(&block.block, expr),
        Expr::If(branch) => {
            let otherwise = branch.else_branch.iter().flat_map(|(_, otherwise)| tails(otherwise));
            of_block(&branch.then_branch, expr).into_iter().chain(otherwise).collect()
        }
        Expr::Match(branch) => branch.arms.iter().flat_map(|arm| tails(&arm.body)).collect(),
        other => vec![other],
    }
}

/// Changes the [`tails`] of `value`, except in a labelled or `unsafe` block.
pub fn for_each_tail(value: &mut Expr, change: &mut dyn FnMut(&mut Expr)) {
    let (block, otherwise) = match bare_mut(value) {
        Expr::Block(syn::ExprBlock { block, label: None, .. }) => (block, None),
        Expr::If(branch) => (&mut branch.then_branch, branch.else_branch.as_mut()),
        Expr::Match(branch) => return branch.arms.iter_mut().for_each(|arm| for_each_tail(&mut arm.body, change)),
        tail => return change(tail),
    };
    if let Some(Stmt::Expr(tail, None)) = block.stmts.last_mut() {
        for_each_tail(tail, change);
    }
    otherwise.into_iter().for_each(|(_, otherwise)| for_each_tail(otherwise, change));
}

/// Calls `look` on `expr` and what is in it, outside nested items. It goes into an expression if `look` says so.
pub fn search<'a>(expr: &'a Expr, mut look: impl FnMut(&'a Expr) -> bool) {
    // With a type parameter here, all of `syn`'s visitor would be compiled again for each caller.
    struct Search<'a, 'b>(&'b mut dyn FnMut(&'a Expr) -> bool);

    impl<'a> Visit<'a> for Search<'a, '_> {
        fn visit_expr(&mut self, expr: &'a Expr) {
            if self.0(expr) {
                visit::visit_expr(self, expr);
            }
        }

        fn visit_item(&mut self, _: &syn::Item) {}
        fn visit_attribute(&mut self, _: &Attribute) {}
    }

    Search(&mut look).visit_expr(expr);
}

/// Whether `test` holds for `expr` or anything in it.
pub fn contains(expr: &Expr, mut test: impl FnMut(&Expr) -> bool) -> bool {
    let mut found = false;
    search(expr, |expr| {
        found = found || test(expr);
        !found
    });
    found
}

/// Whether `expr` is a closure, an `async` or `const` block, or a `reset!`. A `return` or a shift inside one of those
/// does not belong to the code around it.
pub fn is_deferred(expr: &Expr) -> bool {
    matches!(expr, Expr::Closure(_) | Expr::Async(_) | Expr::Const(_))
        || macros::kind(expr) == Some(macros::Kind::Reset)
}

/// Whether the tokens contain this identifier, or lifetime without its apostrophe.
pub fn mentions(tokens: impl ToTokens, name: &str) -> bool {
    idents(tokens.into_token_stream()).iter().any(|ident| ident.unraw() == name)
}

/// All the identifiers in the tokens, at any depth.
pub fn idents(tokens: TokenStream) -> Vec<Ident> {
    let of_tree = |tree| match tree {
        TokenTree::Ident(ident) => vec![ident],
        TokenTree::Group(group) => idents(group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(of_tree).collect()
}

/// The span of the first token of an expression. Unlike `Spanned`, this does not print the whole of it.
pub fn start_of(expr: &Expr) -> Span {
    match expr {
        Expr::Call(call) => start_of(&call.func),
        Expr::MethodCall(call) => call.method.span(),
        Expr::Path(path) => path.path.segments.last().map_or_else(Span::call_site, |last| last.ident.span()),
        Expr::Macro(call) => call.mac.path.segments.last().map_or_else(Span::call_site, |last| last.ident.span()),
        Expr::Group(syn::ExprGroup { expr: inner, .. })
        | Expr::Field(syn::ExprField { base: inner, .. })
        | Expr::Binary(syn::ExprBinary { left: inner, .. })
        | Expr::Index(syn::ExprIndex { expr: inner, .. }) => start_of(inner),
        Expr::Paren(inner) => inner.paren_token.span.open(),
        Expr::Block(block) => block.block.brace_token.span.open(),
        Expr::If(branch) => branch.if_token.span,
        Expr::Match(branch) => branch.match_token.span,
        Expr::Loop(repeat) => repeat.loop_token.span,
        Expr::While(repeat) => repeat.while_token.span,
        Expr::ForLoop(repeat) => repeat.for_token.span,
        Expr::Closure(closure) => closure.or1_token.span,
        _ => syn::spanned::Spanned::span(expr),
    }
}

pub fn respanned(mut tree: TokenTree, span: Span) -> TokenTree {
    tree.set_span(span);
    tree
}

pub fn is_comparison(op: BinOp) -> bool {
    matches!(op, BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_))
}

pub fn is_compound_assignment(op: BinOp) -> bool {
    use BinOp::*;
    matches!(
        op,
        AddAssign(_)
            | SubAssign(_)
            | MulAssign(_)
            | DivAssign(_)
            | RemAssign(_)
            | BitXorAssign(_)
            | BitAndAssign(_)
            | BitOrAssign(_)
            | ShlAssign(_)
            | ShrAssign(_)
    )
}

/// The `x` of `x`, `&x` or `x.clone()`.
pub fn without_copy(value: &Expr) -> &Expr {
    match bare(value) {
        Expr::Reference(borrow) => &borrow.expr,
        Expr::MethodCall(call) if call.method == "clone" => &call.receiver,
        other => other,
    }
}

/// Whether code has a `static` in it, which a copy of the code would not share. It goes by the tokens,
/// so as to see into a `thread_local!` too.
pub fn declares_static(code: TokenStream) -> bool {
    let mut is_lifetime = false;
    code.into_iter().any(|tree| {
        let follows_apostrophe =
            std::mem::replace(&mut is_lifetime, matches!(&tree, TokenTree::Punct(it) if it.as_char() == '\''));
        match tree {
            TokenTree::Group(group) => declares_static(group.stream()),
            TokenTree::Ident(name) => name == "static" && !follows_apostrophe,
            _ => false,
        }
    })
}
