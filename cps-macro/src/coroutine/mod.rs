//! The back end for one-shot code: makes a body one `async` closure, which `rustc` turns into a state machine.
//!
//! The closure is given a `task`, which stands for the context. A shifting call is made as a plain call first, and is
//! awaited only if it did shift:
//!
//! ```text
//! f(x)   becomes   match f(x, task.pass()).on(task) { Ok(value) => value.take(), Err(shifted) => shifted.await }
//! ```
//!
//! Nothing else changes, so `rustc` itself, which has the types, decides what is moved, borrowed and dropped when. The
//! other files here mend the few places where an `await` would still make a difference.

mod indexing;
mod lasting;
mod macros;
mod must_use;
mod operands;
mod outer;
mod receivers;
mod shortcuts;
mod stages;

pub use outer::taking_outer;
pub use shortcuts::take_shortcuts;

use macros::{definition, in_tokens};
use stages::Stages;

use crate::checks;
use crate::desugar::inline::{LASTING, OWNS_CAPTURES};
use crate::emit::{self, runtime};
use crate::ids::{FunctionId, RegionId};
use crate::mode::Mode;
use crate::program::{IGNORED, Program};
use crate::resolve::SiteKind;
use crate::syntax::closures::passed_mut;
use crate::syntax::marks::{Mark, clear_all};
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, generated, is_deferred, mentions, start_of, take};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprClosure, Ident, Item, Stmt, Type};

/// Rewrites the shifting calls in a body, which must then run with a `task` in scope.
///
/// Also tells whether that has to be a *staged* task: one whose answer type may change from call to call, and whose
/// mode `rustc` may infer.
pub fn body(program: &mut Program, region: RegionId, mut body: Expr) -> syn::Result<(Expr, bool)> {
    let (effect, function) = (&program.effects[region], program.regions[region].function);
    let (needs_stages, is_inferred) = (effect.changes_answer || effect.mode.unknown, effect.mode.unknown);
    let stages = needs_stages.then(|| Stages::of(program, &mut body)).flatten();
    let (span, declared) = (start_of(&body), stages.as_ref().map(|it| it.declared(start_of(&body))));
    let body = rewrite(Rewriter { program, function, stages, is_inferred, macros: Vec::new(), error: None }, body)?;
    Ok(match declared {
        Some(declared) => (template!(span, [body] => { #declared _0 }), true),
        None => (body, false),
    })
}

fn rewrite(mut rewriter: Rewriter<'_>, mut body: Expr) -> syn::Result<Expr> {
    operands::mend(rewriter.program, rewriter.function, &mut body, None);
    rewriter.visit_expr_mut(&mut body);
    let Rewriter { program, function, macros, error, .. } = rewriter;
    // A macro from outside the function is defined again, where it can name the task.
    let copies: Vec<TokenStream> =
        macros.iter().map(|name| definition(program, function, &program.index.macros[name].1)).collect();
    if !copies.is_empty() {
        let copies = Expr::Verbatim(quote!(#(#copies)*));
        body = template!(start_of(&body), [copies, body] => { _0; _1 });
    }
    error.map_or(Ok(body), Err)
}

/// The step that runs `async |task| body` on `cx`. The pair is what [`body`] has returned.
pub fn task(
    program: &Program,
    region: RegionId,
    capture: Option<syn::Token![move]>,
    output: Option<&Type>,
    (body, is_staged): (Expr, bool),
) -> Expr {
    let sites =
        program.regions[region].sites.iter().map(|&site| &program.sites[site]).filter(|site| program.shifts[site.id]);
    // An operation has the mode of its effect, but one that can only return or leave needs no frame.
    let is_operation = program.as_function(region).is_some_and(|it| it.is_operation);
    let needs_no_frame = is_operation && !is_staged && sites.clone().all(|it| program.mode_of(it) == Mode::ESCAPE);
    let mode = if needs_no_frame { Mode::ESCAPE } else { program.effects[region].mode };
    // An error about the whole body is shown at the first shift that asks the most of it.
    let span =
        sites.rev().max_by_key(|site| program.mode_of(site).sends).map_or_else(|| start_of(&body), |site| site.span);
    let (combinators, mode_value) = (
        program.combinator_copy(region, 0, span),
        emit::mode(if mode.unknown { mode.known().join(Mode::ONCE) } else { mode }, span),
    );
    let run = format_ident!("{}task", if mode.sends { "send_" } else { "" }, span = generated(span));
    let mut closure = template!(span, [] => async #capture |task| {});
    let body = returning(output, body);
    if let Expr::Closure(closure) = &mut closure {
        *closure.body = body;
    }
    if is_staged {
        return template!(span, [closure] => #combinators::staged_task(cx, _0));
    }
    template!(span, [closure] => #combinators::#run(cx.same(), #mode_value, _0))
}

/// Starts a body with a `return` of the type `output` that never runs. `rustc` coerces an `async` closure's results to
/// the type of its first `return`, not to the type that it declares.
fn returning(output: Option<&Type>, body: Expr) -> Expr {
    let (Some(output), span) = (output.filter(|output| !mentions(output, "Never")), start_of(&body)) else {
        return body;
    };
    let runtime = runtime(span);
    template!(span, [body] => {
        if let #runtime::Some(result) = #runtime::None::<#output> {
            return result;
        }
        _0
    })
}

/// A closure that shifts becomes an `async` one, which its caller awaits with the caller's task.
pub fn closure(program: &mut Program, function: FunctionId, closure: &mut ExprClosure) -> syn::Result<()> {
    let span = closure.or1_token.span;
    let runtime = runtime(span);
    clear_all(&mut closure.attrs);
    closure.asyncness = Some(syn::Token![async](generated(span)));
    let Expr::Closure(template) = template!(span, [] => |task: #runtime::Task<'_, _>| ()) else {
        unreachable!("it is a closure")
    };
    closure.inputs.extend(template.inputs);
    let output = if let syn::ReturnType::Type(_, output) = &closure.output { Some(&**output) } else { None };
    let rewriter = Rewriter { program, function, stages: None, is_inferred: false, macros: Vec::new(), error: None };
    *closure.body = returning(output, rewrite(rewriter, take(&mut closure.body))?);
    Ok(())
}

struct Rewriter<'a> {
    program: &'a mut Program,
    function: FunctionId,
    stages: Option<Stages>,
    /// Only `rustc` knows the mode. If that turns out to be multi-shot, this code is compiled but never run.
    is_inferred: bool,
    /// The macros from outside the function that have shifting calls in their definitions.
    macros: Vec<String>,
    error: Option<syn::Error>,
}

impl Rewriter<'_> {
    /// The last argument of a shifting call.
    fn context(&self, call: &mut Expr, span: Span) -> Expr {
        let Some(context) = self.stages.as_ref().map(|stages| stages.context(call, span)) else {
            return template!(span, [] => task.pass());
        };
        let unreached = self.is_inferred.then(|| runtime(span)).into_iter();
        template!(span, [] => #context #(.offer(#unreached::Unreached))*.pass())
    }

    /// In a call of a shifting variant, makes each closure take a task, whether or not it shifts.
    fn pass_closures(&mut self, call: &mut Expr) {
        for (argument, inputs) in self.program.closure_arguments(call) {
            let mut is_standard_box = None;
            if let Expr::Call(syn::ExprCall { func, .. }) = argument {
                let (span, written) = (start_of(func), func.clone());
                let is_boxed = mentions(&written, "Box") && mentions(&written, "new");
                *argument = take(passed_mut(argument));
                if is_boxed && !matches!(argument, Expr::Call(_)) {
                    let (runtime, name) = (runtime(span), syn::Ident::new("Box", span));
                    let (written, standard) = (quote!(#name::<()>::new), quote!(#runtime::Box::<()>::new));
                    is_standard_box = Some(checks::same_function(written, standard, span));
                }
            }
            let passed = passed_mut(argument);
            let site = self.program.shifting_site(passed);
            let takes_task =
                site.is_some_and(|site| site.callees.first().is_none_or(|&callee| !self.program.is_function(callee)));
            if matches!(passed, Expr::Path(_)) && !takes_task {
                *passed = Expr::Closure(self.program.closure_calling(take(passed), "argument", inputs.len()));
            }
            if let Expr::Closure(passed) = passed {
                self.error = self.error.take().or(closure(self.program, self.function, passed).err());
            }
            if let Some(check) = is_standard_box {
                *argument = template!(start_of(argument), [check, take(argument)] => { _0; _1 });
            }
        }
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_item_mut(&mut self, item: &mut Item) {
        if let Item::Macro(local) = item
            && local.ident.is_some()
        {
            local.mac.tokens = in_tokens(self.program, self.function, local.mac.tokens.clone());
        }
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        let count = block.stmts.len();
        for (at, mut stmt) in std::mem::take(&mut block.stmts).into_iter().enumerate() {
            self.program.mark_ignored_call(&mut stmt);
            if let Stmt::Expr(call, _) = &mut stmt
                && IGNORED.take(bare_mut(call)).is_some()
            {
                let mut copy = bare(call).clone();
                let (span, runtime) = (start_of(&copy), runtime(start_of(&copy)));
                visit_mut::visit_expr_mut(self, &mut copy);
                let context = self.context(&mut copy, span);
                let copy = self.program.with_context(copy, context);
                block.stmts.push(Stmt::Expr(template!(span, [copy] => if false { _0; #runtime::diverge() }), None));
            }
            if let (Stmt::Expr(tail, None), true) = (&mut stmt, at + 1 == count) {
                operands::mend(self.program, self.function, tail, Some(block.brace_token.span.join()));
            }
            let is_call = matches!(&stmt, Stmt::Expr(call, Some(_)) if self.program.shifting_site(call).is_some());
            self.visit_stmt_mut(&mut stmt);
            if is_call {
                must_use::locate(&mut stmt);
            }
            block.stmts.push(stmt);
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_deferred(expr) {
            return;
        }
        if Mark::Context.of(expr).is_some() {
            *expr = template!(start_of(expr), [] => task);
        }
        if let (Some(count), Expr::Match(chain)) = (LASTING.take(expr), &mut *expr) {
            self.visit_expr_match_mut(chain);
            return lasting::keep_in_temporary(chain, count);
        }
        if let (Some(_), Expr::Match(adaptor)) = (OWNS_CAPTURES.take(expr), &mut *expr) {
            self.visit_expr_match_mut(adaptor);
            // `rustc` works out what an `async` block owns, just as it would have for the closure.
            let code = &mut *adaptor.arms[0].body;
            return *code = template!(start_of(code), [take(code)] => async { _0 }.await);
        }
        for operand in operands::terminating(expr) {
            operands::mend(self.program, self.function, operand, None);
        }
        indexing::mend(self.program, self.function, expr);
        indexing::mend_place(self.program, expr, indexing::Access::Shared);
        let Some(kind) =
            self.program.shifting_site(expr).map(|site| site.kind).filter(|_| !matches!(expr, Expr::Path(_)))
        else {
            return visit_mut::visit_expr_mut(self, expr);
        };
        let span = start_of(expr);
        // An expression that ended in a generated token would be reported, if it panics, at the attribute.
        let wait = quote_spanned!(span=> .await);
        operands::MENDED.take(expr);
        self.pass_closures(expr);
        visit_mut::visit_expr_mut(self, expr);
        *expr = match (kind, take(expr)) {
            (SiteKind::Macro, Expr::Call(mut call)) => {
                self.macro_call(&mut call);
                Expr::Call(call)
            }
            (SiteKind::LocalCall | SiteKind::Parameter, call) => {
                let (attributes, call) =
                    without_attributes(self.program.with_context(call, template!(span, [] => task)));
                template!(span, [call] => #(#attributes)* _0 #wait)
            }
            (_, mut call) => {
                let (context, runtime) = (self.context(&mut call, span), runtime(span));
                let held = receivers::DEFERRED.take(&mut call);
                let (attributes, mut call) = without_attributes(self.program.with_context(call, context));
                if let Some(held) = held {
                    call = receivers::defer(call, held);
                }
                let on = Ident::new(if self.stages.is_some() { "on_stage" } else { "on" }, generated(span));
                let outcome = template!(span, [call] => match _0.#on(task) {
                    #runtime::Ok(value) => value.take(),
                    #runtime::Err(shifted) => shifted.await,
                });
                let paren_token = syn::token::Paren(span);
                Expr::Paren(syn::ExprParen { attrs: attributes, paren_token, expr: Box::new(outcome) })
            }
        };
    }
}

/// The user's attributes on a call belong on all that it becomes.
fn without_attributes(mut call: Expr) -> (Vec<syn::Attribute>, Expr) {
    let attributes = crate::syntax::marks::attributes_mut(&mut call).map(std::mem::take).unwrap_or_default();
    (attributes, call)
}
