//! A *cursor* is a `&mut` variable that is assigned again, as in `node = &mut node.next`. If one is alive across a
//! multi-shot shift, a [route](super::routes) takes its place:
//!
//! ```text
//! let mut node = &mut self.root;      let mut route = route_to(self.root, &mut self.root);
//! while … {                           while … {
//!     node.visits += choose(2);           let node = follow(route, &mut self.root);
//!     node = &mut node.next;              node.visits += choose(2);
//! }                                       route = route_to(self.root, &mut node.next);
//!                                     }
//! ```
//!
//! The cursor is declared again just before its first use after each assignment. There the original is alive too, so
//! nothing can have changed the way to its target.

use super::routes::{Router, annotation, code_of, target_type};
use crate::emit::{reborrowed, runtime};
use crate::ids::{Id, VariableId};
use crate::syntax::marks::{variable, variables_bound, variables_used};
use crate::syntax::template::{block_expr, template};
use crate::syntax::{bare, generated, is_deferred, search, start_of, take};
use crate::ty::Ty;
use quote::format_ident;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Pat, Stmt};

pub fn replace(router: &mut Router<'_>, body: &mut Expr) {
    Finder(router).visit_expr_mut(body);
}

/// Gives each `mut` parameter that is a cursor a `let` of its own.
pub fn declare_parameters(router: &Router<'_>, body: &mut Expr) {
    // A route variant has given them one already.
    let is_variant = router.program.functions[router.function].route_of.is_some();
    for bound in router.program.parameters[router.function].iter().filter(|_| !is_variant) {
        let &[id] = &bound[..] else { continue };
        let (parameter, span) = (&router.program.variables[id], start_of(body));
        if parameter.is_mutable && matches!(parameter.ty, Ty::Mutable(_)) && !assigned_values(id, body).is_empty() {
            let name = &parameter.ident;
            *body = template!(span, [take(body)] => { let mut #name = #name; _0 });
        }
    }
}

struct Finder<'a, 'b>(&'a mut Router<'b>);

impl VisitMut for Finder<'_, '_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if !is_deferred(expr) {
            visit_mut::visit_expr_mut(self, expr);
        }
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        for at in (0..block.stmts.len()).rev() {
            if let Some(replaced) = with_route(self.0, &block.stmts[at..]) {
                block.stmts.splice(at.., replaced);
            }
        }
        visit_mut::visit_block_mut(self, block);
    }
}

/// The same statements with a route, if the first declares a cursor that needs one.
fn with_route(router: &mut Router<'_>, stmts: &[Stmt]) -> Option<Vec<Stmt>> {
    let (Stmt::Local(syn::Local { pat, init: Some(init), attrs, .. }), later) = stmts.split_first()? else {
        return None;
    };
    let Pat::Ident(binding) = (if let Pat::Type(typed) = pat { &*typed.pat } else { pat }) else { return None };
    let id = variables_bound(pat).pop().filter(|_| binding.mutability.is_some() && attrs.is_empty())?;
    if !is_mutable_reference(router, &init.expr) || !router.crosses(&[id], later) {
        return None;
    }
    let (span, mut first) = (start_of(&init.expr), (*init.expr).clone());
    let mut block = syn::Block { stmts: later.to_vec(), brace_token: syn::token::Brace(generated(span)) };
    let scope = block_expr(block.clone());
    let assigned = Some(assigned_values(id, &scope)).filter(|values| !values.is_empty())?;
    let (route, mut start) = (format_ident!("__route{}", id.index(), span = generated(span)), Vec::new());
    let mut origin = router.origin(&[&[&first][..], &assigned].concat(), &scope, Some(id))?;
    if crate::syntax::mentions(&origin, &binding.ident.to_string()) {
        // In `let mut node = node`, the cursor hides its origin.
        let name = format_ident!("__origin{}", id.index(), span = generated(span));
        let value = variable(&first).map(|_| std::mem::replace(&mut first, template!(span, [] => &mut *#name)))?;
        start.push(statement(template!(span, [value] => { let #name = _0; })));
        origin = template!(span, [] => #name);
    }
    router.tails(&mut first, &origin, &target_type(annotation(pat), span));
    start.push(statement(template!(span, [first] => { let mut #route = _0; })));
    Cursor { router, id, name: &binding.ident, route, origin }.block(&mut block, false)?;
    Some([start, block.stmts].concat())
}

/// Whether a value looks like a `&mut`, or an `Option` of one. A wrong guess does not compile.
pub fn is_mutable_reference(router: &Router<'_>, value: &Expr) -> bool {
    match bare(value) {
        Expr::Reference(borrow) => borrow.mutability.is_some(),
        Expr::Try(tried) => is_mutable_reference(router, &tried.expr),
        Expr::Call(call) if matches!(&*call.func, Expr::Path(it) if it.path.is_ident("Some")) => {
            call.args.iter().any(|inner| is_mutable_reference(router, inner))
        }
        Expr::MethodCall(call) if call.method == "unwrap" || call.method == "expect" => {
            is_mutable_reference(router, &call.receiver)
        }
        Expr::MethodCall(call) if crate::std_names::gives_mut(&call.method.to_string()) => true,
        _ => matches!(router.program.type_of(value, &router.program.functions[router.function]), Ty::Mutable(_)),
    }
}

fn assigned_values(id: VariableId, code: &Expr) -> Vec<&Expr> {
    let mut values = Vec::new();
    search(code, |part| {
        if let Expr::Assign(assign) = part {
            values.extend((variable(&assign.left) == Some(id)).then_some(&*assign.right));
        }
        true
    });
    values
}

/// The only statement of a block.
fn statement(block: Expr) -> Stmt {
    let Expr::Block(mut block) = block else { unreachable!("it is a block") };
    block.block.stmts.remove(0)
}

/// Rewrites the code in a cursor's scope. It gives up, with `None`, on an assignment in the middle of an expression.
struct Cursor<'a, 'b> {
    router: &'a mut Router<'b>,
    id: VariableId,
    name: &'a Ident,
    route: Ident,
    origin: Expr,
}

impl Cursor<'_, '_> {
    fn assigns(&self, code: &Expr) -> bool {
        !assigned_values(self.id, code).is_empty()
    }

    fn names(&self, code: &Expr) -> bool {
        variables_used(code).contains(&self.id)
    }

    /// It has no `mut`, so `rustc` refuses any other way to make it point elsewhere.
    fn declaration(&self) -> Stmt {
        let (Self { name, route, .. }, span) = (self, self.name.span());
        let (runtime, origin) = (runtime(span), reborrowed(self.origin.clone()));
        statement(
            template!(span, [origin] => { let #name = #runtime::follow(::core::clone::Clone::clone(&#route), _0); }),
        )
    }

    /// `is_declared` says that the cursor is in scope, and has not been assigned since.
    fn block(&mut self, block: &mut syn::Block, mut is_declared: bool) -> Option<()> {
        for mut stmt in std::mem::take(&mut block.stmts) {
            let code = code_of(&stmt);
            if self.assigns(&code) {
                let Stmt::Expr(expr, _) = &mut stmt else { return None };
                self.expr(expr, std::mem::take(&mut is_declared))?;
            } else if self.names(&code) && !std::mem::replace(&mut is_declared, true) {
                block.stmts.push(self.declaration());
            }
            block.stmts.push(stmt);
        }
        Some(())
    }

    fn expr(&mut self, expr: &mut Expr, is_declared: bool) -> Option<()> {
        let (span, runtime) = (start_of(expr), runtime(start_of(expr)));
        if let Expr::While(repeat) = expr
            && self.assigns(&block_expr(repeat.body.clone()))
        {
            let (label, test, body) = (&repeat.label, take(&mut repeat.cond), repeat.body.clone());
            *expr = template!(span, [test, body] => #label loop { if _0 { _1 } else { break } });
        }
        // What is evaluated before any assignment.
        let head: Vec<&Expr> = match &*expr {
            _ if !self.assigns(expr) => vec![expr],
            Expr::Assign(syn::ExprAssign { right: head, .. })
            | Expr::If(syn::ExprIf { cond: head, .. })
            | Expr::ForLoop(syn::ExprForLoop { expr: head, .. }) => vec![head],
            Expr::Match(it) => {
                it.arms.iter().flat_map(|arm| &arm.guard).map(|(_, it)| &**it).chain([&*it.expr]).collect()
            }
            Expr::Block(_) | Expr::Loop(_) => Vec::new(),
            _ => return None,
        };
        if head.iter().any(|code| self.assigns(code)) {
            return None;
        }
        let declares = !is_declared && head.iter().any(|code| self.names(code));
        let is_declared = is_declared || declares;
        match expr {
            _ if !self.assigns(expr) => {}
            Expr::Assign(assign) => {
                let route = &self.route;
                let target = template!(span, [] => #runtime::target_type(&#route));
                *assign.left = template!(span, [] => #route);
                self.router.tails(&mut assign.right, &self.origin, &target);
            }
            Expr::If(branch) => {
                self.block(&mut branch.then_branch, is_declared)?;
                branch.else_branch.iter_mut().try_for_each(|(_, otherwise)| self.expr(otherwise, is_declared))?;
            }
            Expr::Match(branch) => branch.arms.iter_mut().try_for_each(|arm| self.expr(&mut arm.body, is_declared))?,
            Expr::Block(it) => self.block(&mut it.block, is_declared)?,
            Expr::Loop(syn::ExprLoop { body, .. }) | Expr::ForLoop(syn::ExprForLoop { body, .. }) => {
                self.block(body, false)?
            }
            _ => unreachable!("it has no head"),
        }
        if declares {
            let stmts = vec![self.declaration(), Stmt::Expr(take(expr), None)];
            *expr = block_expr(syn::Block { stmts, brace_token: syn::token::Brace(generated(span)) });
        }
        Some(())
    }
}
