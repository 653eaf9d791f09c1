//! Writes a shifting call as both back ends need it: as a plain call that is given a context, and returns a step.
//!
//! The *context* is the hidden last argument of a shifting function, which stands for the enclosing `reset!`. A *step*
//! is what such a function returns: its value, or the news that it has shifted.

use super::Program;
use crate::answers::{Answers, Outer, outer_lifetime};
use crate::desugar::Operation;
use crate::emit::{self, runtime};
use crate::ids::{Id, RegionId};
use crate::resolve::{RegionKind, Site, SiteKind};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, clear_all};
use crate::syntax::template::template;
use crate::syntax::types::{RenameLifetime, is_same, is_same_but_for_lifetimes};
use crate::syntax::{bare_mut, expanded, generated, start_of};
use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprCall, Ident, PathArguments, parse_quote};

/// The names of the runtime's copies of its combinators.
const COMBINATOR_COPIES: &[u8] = b"abcdefghijklmnop";

impl Program {
    /// `f(x)` becomes `f(x, context)`, and a shift or an operator becomes a call of the runtime.
    pub fn with_context(&self, mut call: Expr, context: Expr) -> Expr {
        let (span, site) = (start_of(&call), Mark::Site.of(&call));
        if let (Some(kind), Expr::Call(opened)) = (macros::kind(&call), &mut call) {
            return self.runtime_call(&self.sites[site.expect("it shifts")], kind, opened, context, span);
        }
        let site = self.shifting_site(&call).filter(|site| site.kind == SiteKind::Call);
        let callee = site.and_then(|site| self.as_function(*site.callees.iter().find(|&&callee| self.shifts[callee])?));
        let calls_exported_variant = self.calls_exported_variant(&call);
        let (mut name, mut turbofish, attributes, arguments) = match &mut call {
            Expr::MethodCall(call) => {
                (Some(&mut call.method), call.turbofish.as_mut(), &mut call.attrs, &mut call.args)
            }
            Expr::Call(call) => match bare_mut(&mut call.func) {
                Expr::Path(path) => {
                    let last = path.path.segments.last_mut().expect("a path has a segment");
                    let turbofish = match &mut last.arguments {
                        PathArguments::AngleBracketed(list) => Some(list),
                        _ => None,
                    };
                    (Some(&mut last.ident), turbofish, &mut call.attrs, &mut call.args)
                }
                _ => (None, None, &mut call.attrs, &mut call.args),
            },
            _ => unreachable!("a site that shifts is a call"),
        };
        if let Some(name) = name.as_deref_mut().filter(|_| calls_exported_variant) {
            *name = emit::shifting_variant_name(name);
            turbofish.iter_mut().for_each(|it| it.args.push(parse_quote!(_)));
        }
        if let (Some(callee), Some(name)) = (callee, name) {
            if callee.is_shifting_variant {
                *name = emit::shifting_variant_name(name);
            }
            if callee.route_of.is_some() {
                *name = callee.signature.ident.clone();
            }
            // A function that is generic in its answer type has gained a type parameter.
            if let Some(turbofish) = turbofish.filter(|_| self.effects[callee.id.region()].answers.rest.is_none()) {
                turbofish.args.push(parse_quote!(_));
            }
        }
        Mark::Site.clear(attributes);
        arguments.push(context);
        call
    }

    fn runtime_call(&self, site: &Site, kind: Kind, opened: &mut ExprCall, context: Expr, span: Span) -> Expr {
        let (path, last) = self.runtime_function(site);
        let mut arguments: Vec<Expr> = std::mem::take(&mut opened.args).into_iter().collect();
        // The tag goes first, so that the handler knows the answer type.
        if kind != Kind::Operator {
            arguments.reverse();
        }
        // The user's macro makes the path, so that its import is used.
        let function = expanded::call(&macros::original(opened).path, path);
        let mut attrs = std::mem::take(&mut opened.attrs);
        clear_all(&mut attrs);
        let arguments = arguments.into_iter().chain(last).chain([context]);
        Expr::Call(ExprCall { attrs, ..emit::located_call(function, arguments, span) })
    }

    /// The runtime's function for a shift or an operator, and the argument that it takes before the context, if any.
    fn runtime_function(&self, site: &Site) -> (TokenStream, Option<Expr>) {
        let (span, runtime) = (generated(site.span), runtime(site.span));
        let (mode, changes_answer) = (self.mode_of(site), self.effects[site.id].changes_answer);
        let path = |module: &TokenStream, name| {
            let name = Ident::new(name, span);
            quote_spanned!(span=> #module::#name)
        };
        let plain = |name| (path(&runtime, name), None);
        let with_mode = |module, name| (path(module, name), Some(Expr::Verbatim(emit::mode(mode, site.span))));
        let combinators = self.combinator_copy(site.region, site.id.index(), site.span);
        match self.operations.at(site.id).expect("`desugar` has left a call of it") {
            Operation::Shift if changes_answer && self.compares_answers(site) => {
                (path(&runtime, "shift_comparing"), Some(template!(site.span, [] => #runtime::comparison(0))))
            }
            Operation::Shift if changes_answer => plain("shift_changing"),
            Operation::Shift => plain("shift"),
            Operation::Answer { ends_reset: true } => plain("answer_last"),
            Operation::Answer { .. } if changes_answer => plain("answer"),
            Operation::Answer { .. } => plain("answer_same"),
            Operation::ShiftTo { is_open } => {
                let handler_shifts = site.body.is_some_and(|handler| self.shifts[handler]);
                let function = path(&runtime, if handler_shifts { "shift_to_shifting" } else { "shift_to" });
                (quote_spanned!(span=> #function::<#is_open, _, _, _, _>), None)
            }
            Operation::AnswerTo => plain("answer_to"),
            Operation::Prompt if mode.unknown => with_mode(&combinators, "prompt_within"),
            Operation::Prompt => with_mode(&combinators, "prompt"),
            Operation::Escape => with_mode(&combinators, "escape"),
            Operation::Wind => with_mode(&combinators, "wind"),
            Operation::CatchPanic => with_mode(&combinators, "catch_panic"),
            Operation::Abort => plain("abort"),
            Operation::Capture => plain("capture"),
            Operation::CaptureTo => plain("capture_to"),
            Operation::CallContinuation(k) if k.is_last => with_mode(&runtime, "resume_last"),
            Operation::CallContinuation(_) | Operation::Resume => with_mode(&runtime, "resume"),
            Operation::Jump => plain("jump"),
        }
    }

    /// Whether `rustc` is to decide if a shift that may change the answer type really does.
    ///
    /// It cannot tell types apart by their lifetimes, and would require those to be equal. So it is not asked where the
    /// source shows such a change, nor where no operator could notice the difference.
    fn compares_answers(&self, site: &Site) -> bool {
        let is_owner =
            |&region: &RegionId| matches!(self.regions[region].kind, RegionKind::Function | RegionKind::Reset);
        let Some(owner) = self.enclosing(site.region).find(is_owner) else { return true };
        let changes_lifetimes = |answers: &Answers| {
            let [Some(mut rest), Some(mut reset)] = [answers.rest.clone(), answers.reset.clone()] else { return false };
            if let Outer::Named(outer) = &self.effects[owner].outer {
                let mut rename = RenameLifetime { from: &outer_lifetime(), to: outer };
                rename.visit_type_mut(&mut rest);
                rename.visit_type_mut(&mut reset);
            }
            !is_same(&rest, &reset) && is_same_but_for_lifetimes(&rest, &reset)
        };
        // A shift in a reset's own body has no prompt, escape or catch around it. It may run in a copy from `capture!`.
        let may_capture =
            |it: &Site| self.operations.at(it.id) == Some(Operation::Capture) || it.kind == SiteKind::Marked;
        let may_be_copied = || self.effects[owner].mode.may_clone() && self.sites.values().any(may_capture);
        (self.is_function(owner) || may_be_copied())
            && !changes_lifetimes(&self.effects[site.id].answers)
            && !changes_lifetimes(&self.effects[owner].answers)
    }

    /// The path of one of the runtime's copies of its combinators. `rustc`'s recursion limit counts how often one
    /// generic function is instantiated inside itself, so a long chain of calls stays within it by taking the copies in
    /// turn.
    pub fn combinator_copy(&self, region: RegionId, turn: usize, span: Span) -> TokenStream {
        // Functions that have an attribute each all start at the same turn, so their names have to spread them.
        let name = self.functions[self.regions[region].function].signature.ident.to_string();
        let start = name.bytes().fold(0, |sum: usize, byte| (sum * 31 + usize::from(byte)) % 65_521);
        let copy = char::from(COMBINATOR_COPIES[(start + turn) % COMBINATOR_COPIES.len()]);
        let (runtime, copy) = (runtime(span), Ident::new(&copy.to_string(), generated(span)));
        quote_spanned!(generated(span)=> #runtime::#copy)
    }
}
