//! Reads each `shift!`'s handler, and gives it the continuation that it needs, if it needs one.

use super::Desugarer;
use super::operators::{step, with_context};
use super::resumes::{Callee, Resumes, shifting_resumes};
use crate::closures::passed_outer_variables;
use crate::closures::uses::has_temporary;
use crate::emit::{runtime, taking};
use crate::infer::handler::{Declared, declared_by_constructor, declared_by_function, declared_by_use, facts};
use crate::infer::tags::of_tagged_shift;
use crate::program::{Continuation, Mode, Outer, RegionId, RegionKind, SiteId, VariableId};
use crate::resolve::evidence::Ty;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{
    Mark, attributes_mut, clear_all, variable, variables_bound, variables_free, variables_used,
};
use crate::syntax::operators::Operator;
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, generated, last_name, refusal, search, start_of, take};
use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, ExprClosure, Ident, Macro, Pat, Type, parse_quote};

/// Methods that may call their closure many times.
const REPEATING: [&str; 12] = [
    "map",
    "flat_map",
    "filter",
    "filter_map",
    "for_each",
    "try_for_each",
    "fold",
    "try_fold",
    "any",
    "all",
    "find",
    "find_map",
];

/// Whether this is an `abort!`, or a shift that ignores its continuation and does not say what it would yield.
pub fn never_yields(expr: &Expr) -> bool {
    let (Some(Kind::Shift), Expr::Call(call)) = (macros::kind(bare(expr)), bare(expr)) else {
        return Operator::of(bare(expr)) == Some(Operator::Abort);
    };
    let Expr::Closure(handler) = bare(&call.args[0]) else { return false };
    let is_unused = |k: &Pat| !variables_bound(k).iter().any(|k| variables_used(&handler.body).contains(k));
    handler.inputs.first().is_some_and(|k| !matches!(k, Pat::Type(_)) && is_unused(k))
}

/// Whether a handler uses `k` in any other way than to call it or its methods.
fn is_given_away(body: &Expr, k: VariableId) -> bool {
    let mut calls = 0;
    search(body, |expr| {
        if let Expr::Call(syn::ExprCall { func: called, .. })
        | Expr::MethodCall(syn::ExprMethodCall { receiver: called, .. }) = expr
        {
            calls += usize::from(variable(called) == Some(k));
        }
        true
    });
    calls < variables_used(body).iter().filter(|&&id| id == k).count()
}

/// The type of a closure's one input, if it is written.
pub fn annotation(closure: &ExprClosure) -> Option<Type> {
    if let Some(Pat::Type(typed)) = closure.inputs.first() { Some((*typed.ty).clone()) } else { None }
}

/// `Cont<'_, _, _>` or one of its kin.
pub fn continuation_type(mode: Mode, span: Span) -> Type {
    let name = Ident::new(crate::emit::continuation_name(mode), generated(span));
    let runtime = crate::emit::crate_name(span);
    syn::parse_quote_spanned!(generated(span)=> ::#runtime::#name<'_, _, _>)
}

/// The `shift!` that is being rewritten.
#[derive(Clone)]
pub struct Shift {
    pub call: Macro,
    pub site: SiteId,
    pub span: Span,
    pub k: Option<VariableId>,
    pub tag: Option<Expr>,
    region: RegionId,
    annotation: Option<Type>,
    /// Its value is unused.
    is_statement: bool,
}

impl Desugarer<'_> {
    pub(super) fn shift(&mut self, expr: &mut Expr, is_statement: bool) {
        let (span, site) = (start_of(expr), Mark::Site.of(expr).expect("a shift has a site"));
        let region = Mark::Region.of(expr).expect("a handler has a region");
        let Expr::Call(call) = expr else { unreachable!("an opened macro is a call") };
        let (original, tag) = (macros::original(call).clone(), call.args.get(1).cloned());
        let argument = bare_mut(&mut call.args[0]);
        self.program.sites[site].arguments = vec![crate::resolve::origins::whole(variables_free(argument))];
        let Expr::Closure(handler) = argument else {
            let declared = self.program.sites[site]
                .handler
                .and_then(|handler| declared_by_function(self.program, handler, self.function))
                .or_else(|| declared_by_constructor(self.program, argument, self.function));
            self.program.sites[site].facts = facts(self.program, self.function, declared, None, is_statement);
            return;
        };
        if handler.inputs.len() != 1 {
            return self.refuse(refusal(
                handler.or1_token.span,
                "a handler takes one argument, the continuation",
                "write `|k|`, or `|_|`",
            ));
        }
        let (k, annotation) = (variables_bound(&handler.inputs[0]).pop(), annotation(handler));
        let mut shift = Shift { call: original, site, span, k, tag, region, annotation, is_statement };
        let named_tag = self.name_tag(&mut shift, handler);
        let mut value = self.handled(&shift, handler.clone());
        if let Some((name, tag)) = named_tag {
            value = template!(span, [tag, value] => ({ let #name = _0; _1 }));
        }
        let mut attributes = std::mem::take(&mut call.attrs);
        clear_all(&mut attributes);
        match &mut value {
            Expr::Paren(whole) => whole.attrs = attributes,
            call => attributes_mut(call).expect("it is a call").extend(attributes),
        }
        *expr = value;
    }

    /// A tag is evaluated once, before the handler takes anything. Unless that cannot show, it gets a `let`.
    fn name_tag(&mut self, shift: &mut Shift, handler: &ExprClosure) -> Option<(Ident, Expr)> {
        let tag = shift.tag.as_mut()?;
        self.visit_expr_mut(tag);
        let taken = variables_used(&handler.body);
        let is_apart = variables_used(tag).iter().all(|id| !taken.contains(id));
        let is_constant = variable(tag).is_some_and(|id| !self.program.variables[id].is_mutable);
        let is_fixed = is_constant || is_apart && !has_temporary(tag) && !self.program.shifts(tag);
        let name = (!is_fixed).then(|| self.fresh("tag"))?;
        Some((name.clone(), std::mem::replace(tag, parse_quote!(#name))))
    }

    fn handled(&mut self, shift: &Shift, mut handler: ExprClosure) -> Expr {
        let (span, runtime) = (shift.span, runtime(shift.span));
        let mut declared = self.declared(shift, &handler);
        let mut names = Resumes(shift.k.into_iter().collect());
        names.visit_expr_mut(&mut handler.body);
        let resumes = shifting_resumes(&handler.body, &names.0);
        let sites = &self.program.regions[shift.region].sites;
        let shifts = sites.iter().any(|site| self.program.sites[*site].shifts && !resumes.contains(site));
        let ignores = shift.k.is_none_or(|k| !variables_used(&handler.body).contains(&k));
        let is_in_place =
            if shifts { ignores && shift.tag.is_none() } else { ignores || self.resumes_last(shift, &handler) };
        if is_in_place || ignores {
            declared.mode = Mode::ESCAPE;
        }
        let mut facts =
            facts(self.program, self.function, Some(declared), Some((&handler, shift.k)), shift.is_statement);
        facts.needs_answer |= shifts;
        let mode = facts.mode;
        // It could borrow no variable for that long.
        if matches!(&facts.outer, Outer::Named(lifetime) if lifetime.ident == "static") && !is_in_place {
            handler.capture.get_or_insert_default();
        }
        let site = &mut self.program.sites[shift.site];
        site.facts = if shift.tag.is_some() { of_tagged_shift(facts, &handler.body, shift.k) } else { facts };
        site.operation = match (&shift.tag, is_in_place) {
            (None, _) => "",
            (_, true) => "answer_to",
            _ if last_name(&shift.call.path) == "control" => "control_to",
            _ => "shift_to",
        };
        let (taken, values) = (self.taken_by(shift, &handler), self.values_taken_by(shift, &handler));
        if let (Some(k), Some(_), false) = (shift.k, &shift.tag, is_in_place) {
            let is_reused = mode.clones || mode.unknown && self.most_uses(&handler.body, k) > 1;
            let last = self.last_resumes(&mut handler.body, k, &taken);
            let kind = Continuation { mode, is_open: self.program.operation_of(shift.region) == "control_to" };
            let callee = Callee { names: names.0, kind, is_reused, region: shift.region };
            self.make_resumes_shift(&mut handler.body, &callee, &last);
        }
        match shift.tag {
            Some(_) => self.inside_prompt(&mut handler.body, None, &[&taken, shift.k.as_slice()].concat()),
            None => self.inside_reset(&mut handler.body, &[]),
        }
        if shifts && shift.tag.is_none() {
            let mut reset = macros::opened(Kind::Reset, shift.call.clone(), [take(&mut handler.body)]);
            Mark::Region.put(&mut reset, shift.region);
            *handler.body = template!(span, [reset] => { _0 });
        }
        let value = if is_in_place {
            self.program.sites[shift.site].arguments.clear();
            self.in_place(shift, &mut handler, ignores)
        } else {
            let arguments =
                [self.capturing(shift, handler, mode, [&taken, &values])].into_iter().chain(shift.tag.clone());
            let mut call = macros::opened(Kind::Shift, shift.call.clone(), arguments);
            Mark::Site.put(&mut call, shift.site);
            call
        };
        match &shift.annotation {
            _ if !is_in_place && !ignores => value,
            Some(annotation) => template!(span, [value] => (#runtime::resumed::<#annotation>(_0))),
            None if ignores && shift.is_statement => template!(span, [value] => (#runtime::identity::<()>(_0))),
            None => template!(span, [value] => (_0)),
        }
    }

    /// In `1 + shift!(|_| 0)` nothing says what the shift yields, so `rustc` cannot choose a `+`. The sum is never
    /// reached, and becomes `same_type(1, shift!(|_| 0))`.
    pub(super) fn binary(&mut self, expr: &mut Expr) {
        let Expr::Binary(binary) = expr else { unreachable!("the caller matched it") };
        let is_number =
            |operand| self.program.type_of(operand, &self.program.functions[self.function]) == Ty::Primitive;
        let is_arithmetic =
            matches!(binary.op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_) | BinOp::Rem(_));
        let is_unreached = is_arithmetic
            && (never_yields(&binary.right) && is_number(&binary.left)
                || never_yields(&binary.left) && is_number(&binary.right));
        visit_mut::visit_expr_binary_mut(self, binary);
        if is_unreached {
            let (span, operands) = (start_of(&binary.left), [take(&mut binary.left), take(&mut binary.right)]);
            let (runtime, [left, right]) = (runtime(span), operands);
            *expr = template!(span, [left, right] => #runtime::same_type(_0, _1));
        }
    }

    /// What kind of continuation the handler takes.
    fn declared(&self, shift: &Shift, handler: &ExprClosure) -> Declared {
        if let Some(annotation) = &shift.annotation {
            return Declared::from_annotation(self.program, annotation, self.function, self.function);
        }
        let by_use = shift.k.and_then(|k| declared_by_use(self.program, &handler.body, k, self.function));
        by_use.unwrap_or_else(|| {
            let is_multi = shift.k.is_some_and(|k| self.most_uses(&handler.body, k) > 1);
            let promised = self.program.functions[self.function].options.mode;
            // A handler that only calls `k`, once, has no use for more than that.
            let is_given_away = shift.k.is_some_and(|k| is_given_away(&handler.body, k));
            let mode = if is_multi || promised.clones && is_given_away { Mode::MULTI } else { Mode::ONCE };
            Declared { mode: Mode { sends: promised.sends && is_given_away, ..mode }, ..Declared::default() }
        })
    }

    /// How often `k` may be used on one path; 2 stands for more.
    fn most_uses(&self, expr: &Expr, k: VariableId) -> usize {
        let mut count = 0;
        search(expr, |expr| {
            let of = |expr| self.most_uses(expr, k);
            let block = |block: &syn::Block| self.most_uses(&crate::syntax::template::block_expr(block.clone()), k);
            let repeated = |block: &syn::Block| self.uses_that_repeat(block, k);
            count += match expr {
                Expr::Path(_) => usize::from(variable(expr) == Some(k)),
                Expr::If(it) => {
                    of(&it.cond) + block(&it.then_branch).max(it.else_branch.as_ref().map_or(0, |(_, other)| of(other)))
                }
                Expr::Match(it) => {
                    let guards: usize = it.arms.iter().flat_map(|arm| &arm.guard).map(|(_, guard)| of(guard)).sum();
                    of(&it.expr) + guards + it.arms.iter().map(|arm| of(&arm.body)).max().unwrap_or(0)
                }
                Expr::ForLoop(it) => of(&it.expr) + repeated(&it.body),
                Expr::While(it) => 2 * of(&it.cond) + repeated(&it.body),
                Expr::Loop(it) => repeated(&it.body),
                // What returns the handler's value is on a path of its own.
                Expr::Return(it) => it.expr.as_deref().map_or(0, of) / 2 * 2,
                Expr::MethodCall(it) if it.method == "clone" && variable(&it.receiver) == Some(k) => 2,
                Expr::MethodCall(it) if REPEATING.iter().any(|name| it.method == name) => {
                    let ty = self.program.type_of(&it.receiver, &self.program.functions[self.function]);
                    let times = if matches!(ty.target(), Ty::Named(name, _) if name == "Option" || name == "Result") {
                        1
                    } else {
                        2
                    };
                    of(&it.receiver) + times * it.args.iter().map(of).sum::<usize>()
                }
                _ => return true,
            };
            false
        });
        count.min(2)
    }

    fn uses_that_repeat(&self, body: &syn::Block, k: VariableId) -> usize {
        let mut body = crate::syntax::template::block_expr(body.clone());
        struct WithoutBreaks;
        impl VisitMut for WithoutBreaks {
            fn visit_expr_break_mut(&mut self, exit: &mut syn::ExprBreak) {
                exit.expr = None;
            }
        }
        WithoutBreaks.visit_expr_mut(&mut body);
        2 * self.most_uses(&body, k)
    }

    /// The variables that a handler takes, if it gets its continuation. It borrows those outside its prompt or reset,
    /// unless it only wants their values: the body may have taken those in.
    fn taken_by(&self, shift: &Shift, handler: &ExprClosure) -> Vec<VariableId> {
        let locals = self.locals_under(shift.tag.as_ref()).filter(|_| handler.capture.is_none());
        let values = self.values_taken_by(shift, handler);
        let is_taken = |id: &VariableId| locals.is_none_or(|it| it.contains(id)) || values.contains(id);
        self.program.sites[shift.site].arguments[0].iter().map(|&(id, _)| id).filter(is_taken).collect()
    }

    fn values_taken_by(&self, shift: &Shift, handler: &ExprClosure) -> Vec<VariableId> {
        let region = &self.program.regions[self.program.sites[shift.site].region];
        let is_taken = |id: &VariableId| match region.kind {
            RegionKind::Function => false,
            // One of unknown type may be a `&mut`, which the handler should only reborrow.
            RegionKind::Reset => self.program.variables[*id].ty.is_copy(),
            _ => true,
        };
        let values = passed_outer_variables(self.program, self.function, &handler.body);
        values.into_iter().map(|(id, _)| id).filter(|id| Some(*id) != shift.k).filter(is_taken).collect()
    }

    /// A handler that gets its continuation. Of what it takes, the `values` may be lent to the body that it is in.
    fn capturing(
        &mut self,
        shift: &Shift,
        mut handler: ExprClosure,
        mode: Mode,
        [mut taken, values]: [&[VariableId]; 2],
    ) -> Expr {
        let (span, runtime) = (shift.span, runtime(shift.span));
        let mut pattern = match std::mem::replace(&mut handler.inputs[0], parse_quote!(_)) {
            Pat::Type(typed) => *typed.pat,
            pattern => pattern,
        };
        let ty = match &shift.annotation {
            _ if mode == Mode::ESCAPE => syn::parse_quote_spanned!(generated(span)=> #runtime::Abandoned<_, _>),
            Some(annotation) => annotation.clone(),
            None => continuation_type(mode, span),
        };
        if shift.tag.is_some() && self.program.regions[shift.region].shifts {
            self.run_at_prompt(shift, &mut handler, &mut pattern, taken);
        }
        let (pat, ty) = (Box::new(pattern), Box::new(ty));
        handler.inputs[0] = Pat::Type(syn::PatType { attrs: Vec::new(), pat, colon_token: Default::default(), ty });
        if handler.capture.is_some() || self.locals_under(shift.tag.as_ref()).is_none() {
            handler.capture = Some(syn::Token![move](generated(span)));
            taken = values;
        }
        let taken = taken.iter().map(|&id| self.rebinding(id)).collect();
        taking(span, taken, take(&mut handler.body), |body| {
            Expr::Closure(ExprClosure { body: Box::new(body), ..handler })
        })
    }

    /// `|k| body` becomes `|continuation, cx| step`, whose frames own `k` and all that the handler takes.
    fn run_at_prompt(&mut self, shift: &Shift, handler: &mut ExprClosure, k: &mut Pat, taken: &[VariableId]) {
        let (span, mut body) = (shift.span, take(&mut handler.body));
        if let syn::ReturnType::Type(_, output) = std::mem::replace(&mut handler.output, syn::ReturnType::Default) {
            let runtime = runtime(span);
            body = template!(span, [body] => #runtime::identity::<#output>(_0));
        }
        if self.program.shifts(&body) {
            let name = self.fresh("continuation");
            let own = std::mem::replace(k, parse_quote!(#name));
            if shift.k.is_some_and(|k| variables_used(&body).contains(&k)) {
                body = template!(span, [own, body] => { let _0 = #name; _1 });
            }
            body = self.taking_in(taken, body);
        }
        *handler.body = step(span, shift.region, body);
        with_context(handler);
    }
}
