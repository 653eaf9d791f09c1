//! Gives a *route* to each `&mut` that is alive across a multi-shot shift, and whose steps are known only at run time.
//!
//! A route is a closure from an *origin*, which is a variable or a field of one, to the place. It is plain data, so frames
//! can hold it. This pass writes `route_to(origin, value, …)` where such a `&mut` is made, which the back end turns into
//! the closure, and `follow(route, origin)` where it is used.
//!
//! | The `&mut` is | Its route comes from |
//! |---|---|
//! | The result of a shifting function | That function's *route variant*, a copy that returns a route |
//! | The value of a block or a branch with a shift in it | Each tail |
//! | In a variable that is assigned again | Each assignment: see [`cursors`](super::cursors) |

use crate::checks::is_simple_place;
use crate::emit::{reborrowed, runtime};
use crate::ids::{FunctionId, VariableId};
use crate::mode::Mode;
use crate::program::Program;
use crate::resolve::SiteKind;
use crate::syntax::marks::{Mark, variable, variables_bound, variables_declared, variables_used};
use crate::syntax::template::{block_expr, template};
use crate::syntax::types::wrapped_target;
use crate::syntax::{
    bare, bare_mut, contains, field_path, for_each_tail, is_deferred, is_place, projected, search, start_of, tails,
    take,
};
use crate::ty::Ty;
use crate::uses::{self, Usage};
use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat, ReturnType, Stmt, Type};

pub struct Router<'a> {
    pub program: &'a mut Program,
    pub function: FunctionId,
}

impl Router<'_> {
    /// Whether evaluating this may capture its continuation.
    pub fn forks(&self, code: &Expr) -> bool {
        self.program.shifting_sites(code).into_iter().any(|site| may_capture(self.program.mode_of(site)))
    }

    /// Whether one of these variables, or a `&mut` that is made from one, is used in a statement that forks, or after one.
    pub fn crosses(&self, variables: &[VariableId], later: &[Stmt]) -> bool {
        let (mut variables, mut has_forked) = (variables.to_vec(), false);
        later.iter().any(|stmt| {
            let code = code_of(stmt);
            let is_used = variables_used(&code).iter().any(|id| variables.contains(id));
            has_forked |= self.forks(&code);
            if let (true, Stmt::Local(syn::Local { pat, init: Some(init), .. })) = (is_used, stmt)
                && super::cursors::is_mutable_reference(self, &init.expr)
            {
                variables.extend(variables_bound(pat));
            }
            is_used && has_forked
        })
    }

    /// A route variant gives a route on each way out. Its original cannot return what a call has found in a part of its
    /// loan, as that part is lent only for the call; so it follows a route there instead.
    pub fn exits(&mut self, body: &mut Expr) {
        let function = &self.program.functions[self.function];
        let Some(original) = function.route_of else {
            if self.program.routed_input(&function.signature).is_some() {
                for_each_exit(body, &mut |value| for_each_tail(value, &mut |tail| self.returned(tail)));
            }
            return;
        };
        let (signature, span) = (&self.program.functions[original].signature, start_of(body));
        let (at, _) = self.program.routed_input(signature).expect("it has a route variant");
        let ReturnType::Type(_, output) = &signature.output else { unreachable!("it returns a reference") };
        let (target, parameter) = (target_type(Some(output), span), self.program.parameters[self.function][at][0]);
        // The parameter's own name may be shadowed, or assigned to.
        let name = &self.program.variables[parameter].ident;
        let is_steady = !self.program.variables[parameter].is_mutable && !self.is_shadowed(parameter, body);
        let origin = if is_steady { syn::parse_quote!(#name) } else { template!(span, [] => __origin) };
        let start = (!is_steady).then(|| {
            let mutability = self.program.variables[parameter].is_mutable.then(<syn::Token![mut]>::default);
            quote::quote_spanned!(crate::syntax::generated(span)=> let __origin = #name; let #mutability #name = &mut *__origin;)
        });
        for_each_exit(body, &mut |value| self.tails(value, &origin, &target));
        if let Some(start) = start {
            *body = template!(span, [take(body)] => { #start _0 });
        }
    }

    fn returned(&mut self, tail: &mut Expr) {
        let is_parameter = |id| self.program.parameter_position(self.function, id).is_some();
        let is_passed_on =
            self.routed_argument(tail).is_some_and(|(_, place)| variable(place).is_some_and(is_parameter));
        if !is_passed_on {
            self.result(tail);
        }
    }

    /// Whether code declares another variable with the same name.
    pub fn is_shadowed(&self, id: VariableId, code: &Expr) -> bool {
        let name = |id: VariableId| &self.program.variables[id].ident;
        variables_declared(code).into_iter().any(|other| name(other) == name(id))
    }

    /// Replaces each tail of `value` that may give a `&mut` by its route.
    pub fn tails(&mut self, value: &mut Expr, origin: &Expr, target: &Expr) {
        for_each_tail(value, &mut |tail| {
            if !self.gives_no_reference(tail) {
                self.result(tail);
                let (span, runtime) = (start_of(tail), runtime(start_of(tail)));
                *tail = template!(span, [origin.clone(), take(tail), target.clone()] => #runtime::route_to(_0, _1, _2));
            }
        });
    }

    fn gives_no_reference(&self, tail: &Expr) -> bool {
        let is_named = |expr: &Expr, name| matches!(expr, Expr::Path(it) if it.path.is_ident(name));
        match bare(tail) {
            Expr::Loop(_) => !contains(tail, |part| matches!(part, Expr::Break(it) if it.expr.is_some())),
            Expr::Block(it) if crate::syntax::block_tail(&it.block.stmts).is_none() => it.label.is_none(),
            Expr::Call(call) if is_named(&call.func, "Err") => true,
            _ => {
                is_named(tail, "None")
                    || self.program.type_of(tail, &self.program.functions[self.function]) == Ty::Never
            }
        }
    }

    /// The longest variable or field path that all the tails of these values start from. Variables that `scope` declares
    /// lead back to what they were bound from. Tails that start from `cursor` do not count.
    pub fn origin(&self, values: &[&Expr], scope: &Expr, cursor: Option<VariableId>) -> Option<Expr> {
        let tails = values.iter().flat_map(|value| tails(value)).filter(|tail| !self.gives_no_reference(tail));
        let starts: Vec<&Expr> = tails.map(|tail| self.start(tail, scope)).collect::<Option<_>>()?;
        let starts: Vec<_> = starts.into_iter().filter_map(|it| Some((it, field_path(it)?))).collect();
        let mut starts = starts.iter().filter(|(_, (root, _))| Some(*root) != cursor);
        let (first, _) = starts.next()?;
        let covers = |origin: &&Expr| {
            let (root, fields) = field_path(origin).expect("a prefix of a field path is one");
            starts.clone().all(|(_, path)| path.0 == root && path.1.starts_with(&fields))
        };
        let origin = std::iter::successors(Some(*first), |place| projected(place)).find(covers)?;
        let (root, _) = field_path(origin)?;
        let is_assigned = uses::summary(self.program, self.function, scope).contains(&(root, Usage::Assign));
        (!is_assigned && !self.is_shadowed(root, scope)).then(|| origin.clone())
    }

    /// The variable or field path that a `&mut` is made from.
    fn start<'e>(&self, value: &'e Expr, scope: &'e Expr) -> Option<&'e Expr> {
        if let Some((root, _)) = field_path(value) {
            return source_of(root, scope).map_or(Some(bare(value)), |source| self.start(source, scope));
        }
        if let Some((_, lent)) = self.routed_argument(bare(value)) {
            return self.start(lent, scope);
        }
        let inner = match bare(value) {
            Expr::Reference(it) => &it.expr,
            Expr::Try(it) => &it.expr,
            Expr::MethodCall(call) => &call.receiver,
            Expr::Call(call) if call.args.len() == 1 => &call.args[0],
            place => projected(place)?,
        };
        self.start(inner, scope)
    }

    /// For a call whose callee has a route variant, that variant and the place that the result borrows from.
    fn routed_argument<'e>(&self, call: &'e Expr) -> Option<(FunctionId, &'e Expr)> {
        let site = self.program.shifting_site(call).filter(|it| it.kind == SiteKind::Call && it.callees.len() == 1)?;
        let callee = self.program.as_function(site.callees[0]).filter(|_| self.program.mode_of(site).clones)?;
        let (at, _) = self.program.routed_input(&callee.signature)?;
        let place = match call {
            Expr::MethodCall(call) if at == 0 => &call.receiver,
            Expr::MethodCall(call) => call.args.get(at - 1)?,
            // An import brings in only the function itself.
            Expr::Call(call) if is_declared_here(self.program, self.function, callee, &call.func) => {
                call.args.get(at)?
            }
            _ => return None,
        };
        let place = if let Expr::Reference(borrow) = bare(place) { &borrow.expr } else { place };
        Some((callee.route_variant?, place)).filter(|_| self.is_steady_place(place))
    }

    /// Whether naming a place twice has no effects, and gives the same place.
    fn is_steady_place(&self, place: &Expr) -> bool {
        let is_fixed = |index: &Expr| {
            !contains(index, |part| match part {
                Expr::Path(_) => variable(part).is_some_and(|id| self.program.variables[id].is_mutable),
                part => !matches!(part, Expr::Lit(_) | Expr::Range(_)),
            })
        };
        match bare(place) {
            Expr::Index(it) => is_fixed(&it.index) && self.is_steady_place(&it.expr),
            place => projected(place).map_or(is_simple_place(place), |base| self.is_steady_place(base)),
        }
    }

    /// Has the call that `value` starts from, if that returns a `&mut`, give a route. `value` then follows the route.
    fn result(&mut self, value: &mut Expr) {
        if let Some((variant, place)) = self.routed_argument(bare(value)) {
            let (origin, call) = (reborrowed(place.clone()), bare_mut(value));
            self.program.sites[Mark::Site.of(call).expect("it shifts")].callees = vec![variant.region()];
            self.program.used_route_variants.insert(variant);
            self.arguments(call);
            let (span, runtime) = (start_of(call), runtime(start_of(call)));
            *call = template!(span, [take(call), origin] => #runtime::follow(_0, _1));
            return;
        }
        match bare_mut(value) {
            Expr::Reference(syn::ExprReference { mutability: Some(_), expr, .. }) if is_place(expr) => self.base(expr),
            Expr::Reference(syn::ExprReference { mutability: Some(_), expr, .. })
            | Expr::Try(syn::ExprTry { expr, .. }) => self.result(expr),
            Expr::MethodCall(call)
                if Mark::Site.get(&call.attrs).is_none()
                    && crate::std_names::may_pass_mut_on(&call.method.to_string()) =>
            {
                self.base(&mut call.receiver)
            }
            Expr::Call(call) if matches!(&*call.func, Expr::Path(it) if it.path.is_ident("Some") || it.path.is_ident("Ok")) =>
            {
                call.args.iter_mut().for_each(|inner| self.result(inner));
            }
            _ => {}
        }
    }

    /// The same for the value that a place starts from.
    fn base(&mut self, place: &mut Expr) {
        match bare_mut(place) {
            Expr::Field(syn::ExprField { base, .. })
            | Expr::Index(syn::ExprIndex { expr: base, .. })
            | Expr::Unary(syn::ExprUnary { expr: base, .. }) => self.base(base),
            value => self.result(value),
        }
    }

    /// A call keeps its arguments until it ends. One that does not fork itself still waits for later ones that do.
    fn arguments(&mut self, call: &mut Expr) {
        let is_fork = self.program.shifting_site(call).is_some_and(|site| may_capture(self.program.mode_of(site)));
        let mut operands: Vec<&mut Expr> = match call {
            Expr::MethodCall(call) => [&mut *call.receiver].into_iter().chain(&mut call.args).collect(),
            Expr::Call(call) => call.args.iter_mut().collect(),
            _ => return,
        };
        let waiting =
            if is_fork { operands.len() } else { operands.iter().rposition(|it| self.forks(it)).unwrap_or(0) };
        for (at, operand) in operands.iter_mut().enumerate().take(waiting) {
            if at == 0 && is_place(operand) { self.base(operand) } else { self.result(operand) }
        }
    }

    /// `let pattern = value`, where a variable of the pattern is alive across a fork.
    fn binding(&mut self, pattern: &Pat, value: &mut Expr) {
        let is_branch = matches!(bare(value), Expr::Block(_) | Expr::If(_) | Expr::Match(_));
        let is_reference = |tail: &&Expr| {
            matches!(bare(tail), Expr::Reference(it) if it.mutability.is_some()) || self.routed_argument(tail).is_some()
        };
        let forks_inside = match bare(value) {
            Expr::If(it) => {
                self.forks(&block_expr(it.then_branch.clone())) || it.else_branch.iter().any(|(_, it)| self.forks(it))
            }
            Expr::Match(it) => it.arms.iter().any(|arm| self.forks(&arm.body)),
            block => self.forks(block),
        };
        if !is_branch {
            return self.result(value);
        }
        let origin =
            self.origin(&[value], value, None).filter(|_| forks_inside && tails(value).iter().any(is_reference));
        if let Some(origin) = origin {
            let (span, runtime) = (start_of(value), runtime(start_of(value)));
            self.tails(value, &origin, &target_type(annotation(pattern), span));
            *value = template!(span, [take(value), reborrowed(origin)] => #runtime::follow(_0, _1));
        }
    }
}

impl VisitMut for Router<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        for at in 0..block.stmts.len() {
            let (stmt, later) = block.stmts[at..].split_first_mut().expect("`at` is a statement");
            if let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = stmt
                && self.forks(&init.expr)
                && self.crosses(&variables_bound(pat), later)
            {
                self.binding(pat, &mut init.expr);
            }
        }
        visit_mut::visit_block_mut(self, block);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            _ if is_deferred(expr) => return,
            Expr::Match(branch) if branch.arms.iter().any(|arm| self.forks(&arm.body)) => self.result(&mut branch.expr),
            Expr::If(syn::ExprIf { cond, then_branch: body, .. }) | Expr::While(syn::ExprWhile { cond, body, .. }) => {
                if let Expr::Let(test) = &mut **cond
                    && self.forks(&test.expr)
                    && self.crosses(&variables_bound(&test.pat), &body.stmts)
                {
                    self.result(&mut test.expr);
                }
            }
            Expr::ForLoop(repeat) if self.forks(&repeat.expr) && self.forks(&block_expr(repeat.body.clone())) => {
                self.result(&mut repeat.expr);
            }
            _ => self.arguments(expr),
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}

fn may_capture(mode: Mode) -> bool {
    mode.keeps || mode.unknown
}

/// Calls `change` on each value that a function returns: those of its `return`s, and its whole body.
fn for_each_exit(body: &mut Expr, change: &mut dyn FnMut(&mut Expr)) {
    struct Returns<'a>(&'a mut dyn FnMut(&mut Expr));

    impl VisitMut for Returns<'_> {
        fn visit_item_mut(&mut self, _: &mut syn::Item) {}

        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            if !is_deferred(expr) {
                visit_mut::visit_expr_mut(self, expr);
            }
            if let Expr::Return(syn::ExprReturn { expr: Some(value), .. }) = expr {
                self.0(value);
            }
        }
    }

    Returns(change).visit_expr_mut(body);
    change(body);
}

pub fn code_of(stmt: &Stmt) -> Expr {
    block_expr(syn::Block { stmts: vec![stmt.clone()], brace_token: Default::default() })
}

pub fn annotation(pattern: &Pat) -> Option<&Type> {
    if let Pat::Type(typed) = pattern { Some(&typed.ty) } else { None }
}

/// The type that a route has to lead to, if the `&mut` has to be coerced to a type that is written down.
pub fn target_type(written: Option<&Type>, span: Span) -> Expr {
    let (runtime, target) = (runtime(span), written.cloned().and_then(|mut ty| wrapped_target(&mut ty).map(|it| it.1)));
    let target = target.into_iter();
    template!(span, [] => #runtime::TypeOf #(::<#target>)*::NEW)
}

/// What a variable that `scope` declares was bound from.
fn source_of(id: VariableId, scope: &Expr) -> Option<&Expr> {
    let mut source = None;
    search(scope, |part| {
        let bound: Vec<(&Pat, &Expr)> = match part {
            Expr::Let(test) => vec![(&test.pat, &test.expr)],
            Expr::Match(branch) => branch.arms.iter().map(|arm| (&arm.pat, &*branch.expr)).collect(),
            Expr::ForLoop(syn::ExprForLoop { pat, expr, body, .. }) => lets(body).chain([(&**pat, &**expr)]).collect(),
            Expr::Block(syn::ExprBlock { block, .. })
            | Expr::If(syn::ExprIf { then_branch: block, .. })
            | Expr::Loop(syn::ExprLoop { body: block, .. })
            | Expr::While(syn::ExprWhile { body: block, .. }) => lets(block).collect(),
            _ => Vec::new(),
        };
        source =
            source.or(bound.into_iter().find(|(pattern, _)| variables_bound(pattern).contains(&id)).map(|it| it.1));
        source.is_none()
    });
    source
}

fn lets(block: &syn::Block) -> impl Iterator<Item = (&Pat, &Expr)> {
    block.stmts.iter().filter_map(|stmt| match stmt {
        Stmt::Local(syn::Local { pat, init: Some(init), .. }) => Some((pat, &*init.expr)),
        _ => None,
    })
}

/// Whether a path names a function by a qualified name, or in the module that declares it.
fn is_declared_here(program: &Program, caller: FunctionId, callee: &crate::collect::Function, path: &Expr) -> bool {
    let is_qualified = matches!(bare(path), Expr::Path(it) if it.path.segments.len() > 1);
    is_qualified || [program.functions[caller].scope, program.functions[caller].body_scope].contains(&callee.scope)
}
