//! Makes calls of the runtime out of `prompt!` and the other operators.
//!
//! An operator's body has to run inside the runtime's function, so it becomes a closure that is given a context:
//! `wind!(before, body, after)` becomes `wind(|is_entering| …, |cx| body)`.

use super::exits::Detours;
use super::resumes::Resumes;
use super::shifts::continuation_type;
use super::{ContinuationCall, Desugarer, Operation};
use crate::emit::{crate_name, runtime};
use crate::ids::{RegionId, SiteId, VariableId};
use crate::mode::Mode;
use crate::syntax::closures::annotation;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, clear_all, variables_bound, variables_free, variables_used};
use crate::syntax::operators::Operator;
use crate::syntax::template::template;
use crate::syntax::types::tag_arguments;
use crate::syntax::{bare_mut, contains, expanded, generated, name_of, start_of, take};
use proc_macro2::Span;
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprCall, ExprClosure, Ident, Pat, ReturnType, Stmt, Type, parse_quote};

/// A placeholder for a body that a back end will write as a *step*: code that runs on the context `cx`. Until then it
/// stands as a `reset!` of its region, which the passes treat as a body of its own.
pub fn step(span: Span, region: RegionId, body: Expr) -> Expr {
    let runtime = crate_name(span);
    let mut step =
        macros::opened(Kind::Reset, syn::parse_quote_spanned!(generated(span)=> ::#runtime::reset!()), [body]);
    Mark::Region.put(&mut step, region);
    step
}

/// Adds the input `cx` to a closure. It is bare tokens, so that `resolve` does not let it shadow a `cx` of the user's.
pub fn with_context(closure: &mut ExprClosure) {
    closure.inputs.push(Pat::Verbatim(quote::quote_spanned!(generated(closure.or1_token.span)=> cx)));
}

/// `|input, cx| step`.
fn step_closure(span: Span, input: Option<Pat>, step: Expr) -> Expr {
    let mut closure: ExprClosure = syn::parse_quote_spanned!(generated(span)=> || ());
    (closure.inputs, *closure.body) = (input.into_iter().collect(), step);
    with_context(&mut closure);
    Expr::Closure(closure)
}

/// A closure's body as a block, which starts with `let input = name;` for each of its inputs.
pub fn with_inputs(closure: &mut ExprClosure, names: &[Ident]) -> Expr {
    let (span, mut body) = (closure.or1_token.span, take(&mut closure.body));
    if let ReturnType::Type(_, output) = &closure.output {
        body = template!(span, [body] => { let result: #output = _0; result });
    }
    let is_plain_block = matches!(&body, Expr::Block(it) if it.label.is_none() && it.attrs.is_empty());
    let Expr::Block(mut whole) = (if is_plain_block { body } else { template!(span, [body] => { _0 }) }) else {
        unreachable!("it is a block")
    };
    let lets = closure.inputs.iter().zip(names).map(|(input, name)| {
        let mut local: Stmt = syn::parse_quote_spanned!(generated(span)=> let _ = #name;);
        if let Stmt::Local(local) = &mut local {
            local.pat = input.clone();
        }
        local
    });
    whole.block.stmts.splice(0..0, lets);
    Expr::Block(whole)
}

/// The operator that is being rewritten.
struct Call {
    span: Span,
    site: SiteId,
    original: syn::Macro,
}

impl Call {
    /// The opened call of the operator, with new arguments.
    fn with(&self, arguments: impl IntoIterator<Item = Expr>) -> Expr {
        let mut call = macros::opened(Kind::Operator, self.original.clone(), arguments);
        Mark::Site.put(&mut call, self.site);
        call
    }

    /// For code in which no call of the operator is left. It gains a use of the macro, whose import would be warned of
    /// otherwise.
    fn replaced_by(&self, code: Expr) -> Expr {
        let used = expanded::probe(&self.original.path);
        template!(self.span, [code] => { #used; _0 })
    }
}

impl Desugarer<'_> {
    pub(super) fn operator(&mut self, operator: Operator, expr: &mut Expr) {
        let (span, site) = (start_of(expr), Mark::Site.of(expr).expect("an operator has a site"));
        let Expr::Call(opened) = expr else { unreachable!("an opened macro is a call") };
        let call = Call { span, site, original: macros::original(opened).clone() };
        let value = match operator {
            Operator::Abort => return self.plain_operator(site, Operation::Abort, opened),
            Operator::Resume => return self.plain_operator(site, Operation::Resume, opened),
            Operator::Jump => return self.plain_operator(site, Operation::Jump, opened),
            Operator::Prompt | Operator::Escape => self.delimiter(&call, operator, take(&mut opened.args[0])),
            Operator::Capture => self.capture(&call, take(&mut opened.args[0]), opened.args.get(1).cloned()),
            Operator::Wind | Operator::CatchPanic | Operator::Finally => {
                let mut parts: Vec<Expr> = std::mem::take(&mut opened.args).into_iter().collect();
                parts.iter_mut().for_each(|part| self.visit_expr_mut(part));
                match operator {
                    Operator::Wind => self.wind(&call, parts),
                    Operator::CatchPanic => self.catch_panic(&call, parts.remove(0)),
                    _ => self.finally(&call, parts),
                }
            }
        };
        let mut attrs = std::mem::take(&mut opened.attrs);
        clear_all(&mut attrs);
        let paren_token = syn::token::Paren(generated(span));
        *expr = Expr::Paren(syn::ExprParen { attrs, paren_token, expr: Box::new(value) });
    }

    /// An operator without a body stays a call, with its arguments as they are.
    fn plain_operator(&mut self, site: SiteId, operation: Operation, call: &mut ExprCall) {
        call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
        // A `k(x)` has become a `resume!`, and has its operation already.
        self.operations.0.entry(site).or_insert(operation);
    }

    /// `prompt!(|p| body)` becomes `prompt(|tag, cx| { let p = tag; body })`, and `escape!` likewise. An `escape!`
    /// whose tag is unused becomes just its body.
    fn delimiter(&mut self, call: &Call, operator: Operator, closure: Expr) -> Expr {
        let Expr::Closure(mut closure) = closure else { unreachable!("`operators::arguments` checked") };
        let region = self.program.sites[call.site].body.expect("it has a body");
        let tag = variables_bound(&closure.inputs[0]).pop();
        // The type of a shifting variant's closures fits only a prompt that borrows nothing from the variant, so the
        // prompt has to own them.
        let mut taken = variables_free(&closure.body);
        taken.retain(|&id| {
            let is_closure = operator == Operator::Prompt && self.program.variables[id].is_shifting_parameter;
            Some(id) != tag && (closure.capture.is_some() || is_closure)
        });
        if operator == Operator::Prompt {
            self.inside_prompt(&mut closure.body, tag, &[&taken, tag.as_slice()].concat());
        } else {
            self.visit_expr_mut(&mut closure.body);
        }
        let hides_exit = contains(&closure.body, |expr| self.program.is_hidden_exit(expr));
        let is_used = tag.is_some_and(|tag| variables_used(&closure.body).contains(&tag));
        if operator == Operator::Escape && !is_used && !hides_exit && taken.is_empty() && annotation(&closure).is_none()
        {
            closure.inputs.clear();
            return call.replaced_by(self.inline(closure, Vec::new()));
        }
        if let Pat::Type(typed) = &mut closure.inputs[0] {
            leave_outside_open(&mut typed.ty);
        }
        self.record(call.site, if operator == Operator::Prompt { Operation::Prompt } else { Operation::Escape });
        // With the user's name, an error about the tag's lifetime makes sense.
        let written = tag.map(|tag| self.program.variables[tag].ident.clone());
        let written = written.filter(|name| name != "cx" && name != "task");
        let name =
            written.map_or_else(|| self.fresh("tag"), |name| Ident::new_raw(&name_of(&name), generated(name.span())));
        let body = with_inputs(&mut closure, std::slice::from_ref(&name));
        let body = step(call.span, region, self.taking_in(&taken, body));
        let body = template!(call.span, [body] => { let #name = #name.tag(); _0 });
        self.touching(&taken, call.with([step_closure(call.span, Some(parse_quote!(#name)), body)]))
    }

    /// In `shifting!(multi, |a, b| body)`, or with `send`, the closure becomes `|(a, b), _, cx| step`. Without such
    /// flags it is left for the coroutine back end to make an `async` closure of.
    ///
    /// Returns the variables that the step takes in.
    pub(super) fn shifting(&mut self, call: &mut ExprCall) -> Vec<VariableId> {
        let (mode, closure) = (macros::flags(macros::original(call)), bare_mut(&mut call.args[0]));
        let mut taken = variables_free(closure);
        let (Some(site), Expr::Closure(closure)) = (Mark::Site.of(closure), closure) else { return Vec::new() };
        self.visit_expr_mut(&mut closure.body);
        if mode == Some(Mode::ONCE) {
            return Vec::new();
        }
        clear_all(&mut closure.attrs);
        let (span, region) = (closure.or1_token.span, self.program.sites[site].callees[0]);
        let names: Vec<Ident> = closure.inputs.iter().map(|_| self.fresh("argument")).collect();
        let types = closure.inputs.iter().map(|input| match input {
            Pat::Type(typed) => (*typed.ty).clone(),
            _ => parse_quote!(_),
        });
        let mut shape: ExprClosure = syn::parse_quote_spanned!(generated(span)=> |(#(#names,)*): (#(#types,)*), _| ());
        let body = with_inputs(closure, &names);
        taken.retain(|_| closure.capture.is_some());
        // A closure drops what it has captured in the order in which it names it.
        taken.reverse();
        let body = self.taking_in(&taken, body);
        (shape.capture, *shape.body) = (closure.capture, step(span, region, body));
        with_context(&mut shape);
        *closure = shape;
        taken
    }

    /// `capture!(|k| value)` becomes `match capture() { Captured(k) => value, Resumed(x) => x }`.
    fn capture(&mut self, call: &Call, closure: Expr, mut tag: Option<Expr>) -> Expr {
        let Expr::Closure(mut closure) = closure else { unreachable!("`operators::arguments` checked") };
        let (span, runtime, written) = (call.span, runtime(call.span), annotation(&closure));
        let (handler, region) = (&self.handlers[&call.site], self.program.sites[call.site].region);
        Resumes(&handler.names).visit_expr_mut(&mut closure.body);
        self.record(call.site, if tag.is_some() { Operation::CaptureTo } else { Operation::Capture });
        let resume = ContinuationCall { region, mode: handler.mode, is_open: true, is_last: false };
        self.make_resumes_shift(&mut closure.body, call.site, resume, &[]);
        tag.iter_mut().chain([&mut *closure.body]).for_each(|part| self.visit_expr_mut(part));
        let ty = written.unwrap_or_else(|| continuation_type(handler.mode, span));
        let arrival = call.with(tag.into_iter().chain([template!(span, [] => #runtime::PhantomData::<#ty>)]));
        let name = self.fresh("continuation");
        let value = self.inline(closure, vec![parse_quote!(#name)]);
        template!(span, [arrival, value] => match _0 {
            #runtime::Arrival::Captured(#name) => _1,
            #runtime::Arrival::Resumed(__value) => __value,
        })
    }

    /// One closure runs both `before` and `after`, so that they can change the same variable.
    fn wind(&mut self, call: &Call, parts: Vec<Expr>) -> Expr {
        let Ok([before, body, after]) = <[Expr; 3]>::try_from(parts) else {
            unreachable!("`operators::arguments` checked")
        };
        let turn = template!(call.span, [effect(before), effect(after)] => |__is_entering| if __is_entering { _0 } else { _1 });
        let (result, detours) = self.enclose(call, Operation::Wind, Some(turn), body);
        if let Some(detours) = detours { detours.rejoin(result) } else { result }
    }

    fn catch_panic(&mut self, call: &Call, body: Expr) -> Expr {
        let (span, runtime) = (call.span, runtime(call.span));
        let (result, detours) = self.enclose(call, Operation::CatchPanic, None, body);
        let Some(detours) = detours else { return result };
        template!(span, [result, detours.rejoin(template!(span, [] => __outcome))] => match _0 {
            #runtime::Ok(__outcome) => #runtime::Ok(_1),
            #runtime::Err(__panic) => #runtime::Err(__panic),
        })
    }

    /// The call for an operator whose body is an expression, with `first` as an argument before the body. Also gives
    /// the body's `return`s and `break`s, if it has any, which the caller has to carry out.
    fn enclose(
        &mut self,
        call: &Call,
        operation: Operation,
        first: Option<Expr>,
        mut body: Expr,
    ) -> (Expr, Option<Detours>) {
        let detours =
            Detours::new(self.program, self.shifts, &mut body).map_err(|error| self.refuse(error)).ok().flatten();
        self.record(call.site, operation);
        let region = self.program.sites[call.site].body.expect("it has a body");
        let body = step_closure(call.span, None, step(call.span, region, body));
        (call.with(first.into_iter().chain([body])), detours)
    }

    /// `finally!(body, cleanup)` becomes `{ let guard = finally(|| cleanup); body }`.
    fn finally(&mut self, call: &Call, parts: Vec<Expr>) -> Expr {
        let Ok([body, cleanup]) = <[Expr; 2]>::try_from(parts) else { unreachable!("`operators::arguments` checked") };
        let (span, runtime, name) = (call.span, runtime(call.span), self.fresh("guard"));
        let mut guard = template!(span, [effect(cleanup)] => #runtime::finally(|| _0));
        // If the region turns out to be multi-shot, its resumptions have to share the guard. `rewrite` finds the region
        // by this mark.
        Mark::Region.put(&mut guard, self.program.sites[call.site].region);
        call.replaced_by(template!(span, [guard, body] => { let #name = _0; _1 }))
    }
}

/// `code;`, where a `()` for nothing to do is not warned of.
fn effect(code: Expr) -> Expr {
    let is_unit = matches!(&code, Expr::Tuple(unit) if unit.elems.is_empty());
    if is_unit { template!(start_of(&code), [] => {}) } else { template!(start_of(&code), [code] => { _0; }) }
}

/// `Tag<'_, R>` becomes `Tag<'_, R, _>`. The last argument says how long the tag's continuations may live, and its
/// default would shorten that.
fn leave_outside_open(ty: &mut Type) {
    if let Some(arguments) = tag_arguments(ty) {
        arguments.push(parse_quote!(_));
    }
}
