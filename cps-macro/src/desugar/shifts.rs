//! Makes each `shift!` and `control!` a call of the runtime, unless its handler can run in place.
//!
//! The handler runs after the code around the shift has been moved into `k`, so it cannot borrow that code's locals. It
//! becomes a closure that owns those that it names, and whose `k` has its type written out:
//!
//! ```text
//! shift!(|k| k(n) + 1)   becomes   shift(move |k: OnceCont<'_, _, _>| k.resume(n) + 1)
//! ```

use super::operators::{step, with_context};
use super::resumes::Resumes;
use super::{ContinuationCall, Desugarer, Operation};
use crate::emit::{runtime, taking};
use crate::ids::{RegionId, SiteId, VariableId};
use crate::mode::Mode;
use crate::resolve::RegionKind;
use crate::syntax::closures::annotation;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{
    Mark, attributes_mut, clear_all, variable, variables_bound, variables_free, variables_used,
};
use crate::syntax::operators::Operator;
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, generated, last_name, refusal, start_of, take};
use crate::ty::Ty;
use crate::uses::{has_temporary, passed_outer_variables};
use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, ExprClosure, Ident, Macro, Pat, Type, parse_quote};

/// Whether this is an `abort!`, or a shift that ignores its continuation and does not say what type it would yield.
pub fn never_yields(expr: &Expr) -> bool {
    let (Some(Kind::Shift), Expr::Call(call)) = (macros::kind(bare(expr)), bare(expr)) else {
        return Operator::of(bare(expr)) == Some(Operator::Abort);
    };
    let Expr::Closure(handler) = bare(&call.args[0]) else { return false };
    let is_unused = |k: &Pat| !variables_bound(k).iter().any(|k| variables_used(&handler.body).contains(k));
    handler.inputs.first().is_some_and(|k| !matches!(k, Pat::Type(_)) && is_unused(k))
}

/// `Cont<'_, _, _>`, or the type for another mode.
pub fn continuation_type(mode: Mode, span: Span) -> Type {
    let name = Ident::new(mode.continuation_name(), generated(span));
    let runtime = crate::emit::crate_name(span);
    syn::parse_quote_spanned!(generated(span)=> ::#runtime::#name<'_, _, _>)
}

/// The `shift!` that is being rewritten.
#[derive(Clone)]
pub struct Shift {
    /// As the user wrote it.
    pub call: Macro,
    pub site: SiteId,
    pub span: Span,
    pub k: Option<VariableId>,
    pub tag: Option<Expr>,
    /// The region of its handler.
    region: RegionId,
    /// The written type of `k`.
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
        let Expr::Closure(handler) = argument else { return self.record(site, Operation::Shift) };
        if handler.inputs.len() != 1 {
            return self.refuse(refusal(
                handler.or1_token.span,
                "a handler takes one argument, the continuation",
                "write `|k|`, or `|_|`",
            ));
        }
        let (k, annotation) = (variables_bound(&handler.inputs[0]).pop(), annotation(handler));
        let mut shift = Shift { call: original, site, span, k, tag, region, annotation, is_statement };
        shift.tag.iter_mut().for_each(|tag| self.visit_expr_mut(tag));
        let mut value = if shift.tag.as_ref().is_none_or(|tag| self.is_same_after_handler(tag, handler)) {
            self.handled(&shift, handler.clone())
        } else {
            let block = self.with_named_tag(&shift, |this, shift| this.handled(shift, handler.clone()));
            template!(span, [block] => (_0))
        };
        let mut attributes = std::mem::take(&mut call.attrs);
        clear_all(&mut attributes);
        match &mut value {
            Expr::Paren(whole) => whole.attrs = attributes,
            call => attributes_mut(call).expect("it is a call").extend(attributes),
        }
        *expr = value;
    }

    /// A tag has to be evaluated before the handler takes its variables. This tells whether nobody could notice if not.
    fn is_same_after_handler(&self, tag: &Expr, handler: &ExprClosure) -> bool {
        let taken = variables_used(&handler.body);
        let is_apart = variables_used(tag).iter().all(|id| !taken.contains(id));
        let is_constant = variable(tag).is_some_and(|id| !self.program.variables[id].is_mutable);
        is_constant || is_apart && !has_temporary(tag) && !self.shifts(tag)
    }

    /// `{ let name = tag; code }`, where `write` makes the code for a shift whose tag is that name.
    pub(super) fn with_named_tag(&mut self, shift: &Shift, write: impl FnOnce(&mut Self, &Shift) -> Expr) -> Expr {
        let (name, tag) = (self.fresh("tag"), shift.tag.clone().expect("the shift has a tag"));
        let code = write(self, &Shift { tag: Some(parse_quote!(#name)), ..shift.clone() });
        template!(shift.span, [tag, code] => { let #name = _0; _1 })
    }

    /// What a shift becomes whose handler is a closure.
    fn handled(&mut self, shift: &Shift, mut closure: ExprClosure) -> Expr {
        let (span, runtime, handler) = (shift.span, runtime(shift.span), &self.handlers[&shift.site]);
        Resumes(&handler.names).visit_expr_mut(&mut closure.body);
        let is_in_place = match handler.shifts {
            true => handler.ignores_k && shift.tag.is_none(),
            false => handler.ignores_k || self.resumes_last(shift, &closure),
        };
        // A `'static` handler cannot borrow locals, so make it a `move` closure.
        if handler.outer.is_static() && !is_in_place {
            closure.capture.get_or_insert_default();
        }
        let is_open = last_name(&shift.call.path) == "control";
        let operation = match (&shift.tag, is_in_place) {
            (None, false) => Operation::Shift,
            (None, true) => Operation::Answer { ends_reset: self.ending_resets.contains(&shift.site) },
            (Some(_), false) => Operation::ShiftTo { is_open },
            (Some(_), true) => Operation::AnswerTo,
        };
        self.record(shift.site, operation);
        let (taken, values) = (self.taken_by(shift, &closure), self.values_taken_by(shift, &closure));
        if let (Some(k), Operation::ShiftTo { .. }) = (shift.k, operation) {
            let last = self.last_resumes(&mut closure.body, k, &taken);
            let call = ContinuationCall { region: shift.region, mode: handler.mode, is_open, is_last: false };
            self.make_resumes_shift(&mut closure.body, shift.site, call, &last);
        }
        match shift.tag {
            Some(_) => self.inside_prompt(&mut closure.body, None, &[&taken, shift.k.as_slice()].concat()),
            None => self.inside_reset(&mut closure.body, &[]),
        }
        if handler.shifts && shift.tag.is_none() {
            let mut reset = macros::opened(Kind::Reset, shift.call.clone(), [take(&mut closure.body)]);
            Mark::Region.put(&mut reset, shift.region);
            *closure.body = template!(span, [reset] => { _0 });
        }
        let value = if is_in_place {
            self.program.sites[shift.site].arguments.clear();
            self.in_place(shift, &mut closure, handler.ignores_k)
        } else {
            let closure = self.capturing(shift, closure, handler.mode, [&taken, &values]);
            let mut call =
                macros::opened(Kind::Shift, shift.call.clone(), [closure].into_iter().chain(shift.tag.clone()));
            Mark::Site.put(&mut call, shift.site);
            call
        };
        // If `k` is gone from the code, something else has to tell `rustc` what the shift yields.
        match &shift.annotation {
            _ if !is_in_place && !handler.ignores_k => value,
            Some(annotation) => template!(span, [value] => (#runtime::resumed::<#annotation>(_0))),
            None if handler.ignores_k && shift.is_statement => {
                template!(span, [value] => (#runtime::identity::<()>(_0)))
            }
            None => template!(span, [value] => (_0)),
        }
    }

    /// In `1 + shift!(|_| 0)` nothing says what type the shift yields, so `rustc` cannot choose a `+`. The sum is never
    /// reached, so it becomes `same_type(1, shift!(|_| 0))`, which says that the shift yields a number.
    pub(super) fn binary(&mut self, expr: &mut Expr) {
        let Expr::Binary(binary) = expr else { unreachable!("the caller matched it") };
        let is_number = |operand| self.type_of(operand) == Ty::Primitive;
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

    /// The variables that a handler has to own, if it gets its continuation: the locals under its reset or prompt. It
    /// borrows those outside, unless it only uses their values.
    fn taken_by(&self, shift: &Shift, handler: &ExprClosure) -> Vec<VariableId> {
        let locals = self.locals_under(shift.tag.as_ref()).filter(|_| handler.capture.is_none());
        let values = self.values_taken_by(shift, handler);
        let is_taken = |id: &VariableId| locals.is_none_or(|it| it.contains(id)) || values.contains(id);
        self.program.sites[shift.site].arguments[0].iter().map(|&(id, _)| id).filter(is_taken).collect()
    }

    /// The variables that a handler only uses by value. It takes these even from outside its reset or prompt, as that
    /// body may have its own copies, which go with `k`.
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

    /// The closure for a handler that gets its continuation. It owns the variables `taken`. If it is `move` anyway,
    /// only the `values` among them are named, as those may have been lent to the body that it is in.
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
        if shift.tag.is_some() && self.shifts[shift.region] {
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

    /// A tagged handler that shifts is a body of its own, which runs at the tag's prompt. `|k| body` becomes
    /// `|continuation, cx| step`, whose frames own `k` and all that the handler takes.
    fn run_at_prompt(&mut self, shift: &Shift, handler: &mut ExprClosure, k: &mut Pat, taken: &[VariableId]) {
        let (span, mut body) = (shift.span, take(&mut handler.body));
        if let syn::ReturnType::Type(_, output) = std::mem::replace(&mut handler.output, syn::ReturnType::Default) {
            let runtime = runtime(span);
            body = template!(span, [body] => #runtime::identity::<#output>(_0));
        }
        if self.shifts(&body) {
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
