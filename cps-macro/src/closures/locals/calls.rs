//! The frame under a shifting call: what it holds, and what it lends.

use super::Planner;
use super::flow::Flow;
use super::state::{Later, Local, Status};
use crate::closures::borrows::needs_mutable_loan;
use crate::closures::ir::{Part, Value};
use crate::closures::uses::{Usage, marked_uses};
use crate::emit::{self, runtime};
use crate::infer::spelling::is_same;
use crate::program::{Mode, SiteKind, VariableId};
use crate::resolve::evidence::Ty;
use crate::signature::closure_inputs;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::variables_free;
use crate::syntax::template::template;
use crate::syntax::{generated, mentions, search};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Expr, ReturnType, Type};

use super::targets::{Enclosing, Target};

/// Writes what follows a statement.
pub type Rest<'r, 'p> = &'r mut dyn FnMut(&mut Planner<'p>) -> TokenStream;

/// A call of `then`, or of one of its kin.
pub struct Then {
    pub span: Span,
    pub mode: Mode,
    pub held: Vec<VariableId>,
    pub lent: Vec<VariableId>,
    pub is_mutable: bool,
    pub call: TokenStream,
}

impl<'p> Planner<'p> {
    pub(super) fn then(&mut self, then: Then, combinator: &str, rest: TokenStream) -> TokenStream {
        let Then { span, mode, held, lent, is_mutable, call } = then;
        let turn = self.next_number();
        let (lane, mode, env) =
            (emit::lane(self.program, self.region, turn, span), emit::mode(mode, span), self.tuple(&held, span));
        let path = if combinator == "then" { lane } else { runtime(span) };
        let combinator =
            quote::format_ident!("{combinator}{}", if is_mutable { "_mut" } else { "" }, span = generated(span));
        let loans = held
            .iter()
            .map(|id| if lent.contains(id) { quote::ToTokens::into_token_stream(self.name(*id)) } else { quote!(_) })
            .collect();
        let loans = super::nested(loans, span);
        let call = match lent.is_empty() {
            true => quote_spanned!(generated(span)=> |_, cx| { #call }),
            false => quote_spanned!(generated(span)=> |lent, cx| { let #loans = lent.get(); #call }),
        };
        quote_spanned!(generated(span)=> #path::#combinator(cx, #mode, #env, #call, #rest))
    }

    /// Works out the frame under a shifting call. The tokens are what has to be evaluated before it is pushed.
    fn call(&mut self, call: &Expr, later: &Later) -> (TokenStream, Then) {
        let site = self.program.shifting_site(call).expect("a call in the IR shifts");
        let (span, mode) = (site.span, self.program.mode_of(site));
        let uses = marked_uses(call);
        let mut captured = Vec::new();
        search(call, |part| {
            if let (None | Some(Kind::Operator), Expr::Closure(syn::ExprClosure { capture: None, .. })) =
                (macros::kind(call), part)
            {
                captured.extend(variables_free(part));
            }
            true
        });
        // A closure that can be called again only copies what it uses by value.
        let calls_again = self.program.callee(call).is_some_and(|callee| {
            closure_inputs(&callee.signature).iter().any(Option::is_some) && !mentions(&callee.signature, "FnOnce")
        });
        let is_lent = |&(id, usage): &(VariableId, Usage)| {
            let Some(local) = self.local(id) else { return false };
            let is_reference = local.pointers > 0 || matches!(self.program.variables[id].ty, Ty::Mutable(_));
            let is_used_again =
                self.known.copies.contains(&id) || self.program.variables[id].ty.has_no_drop() && later.contains(id);
            match usage {
                _ if local.is_shared => false,
                _ if is_reference => later.contains(id),
                Usage::Read => local.is_slot || captured.contains(&id),
                Usage::Move => is_used_again || captured.contains(&id) && calls_again,
                Usage::GuessedMove => is_used_again || self.known.unconsumed.contains(&id),
                _ => true,
            }
        };
        let lent: Vec<VariableId> = uses.iter().filter(|used| is_lent(used)).map(|&(id, _)| id).collect();
        let is_exclusive = |id| self.local(id).is_some_and(|local| local.pointers > 0) && !mode.clones;
        let is_mutable = uses.iter().any(|&(id, usage)| {
            let may_reborrow = usage == Usage::Move && !mode.may_clone();
            lent.contains(&id)
                && (needs_mutable_loan(self.program, id, usage, mode.clones)
                    || may_reborrow
                    || is_exclusive(id) && usage != Usage::Share)
        });
        let owners = self.lend(&lent, is_mutable);
        let mut call = call.clone();
        let mut flow = Flow::new(self);
        flow.prelude = Some(TokenStream::new());
        flow.visit_expr_mut(&mut call);
        let prelude = flow.prelude.unwrap_or_default();
        self.take_back(&owners);
        let held = self.current_travellers(&|id| later.contains(id) || lent.contains(&id));
        let call = emit::call(self.program, call, template!(span, [] => cx.pass()));
        (prelude, Then { span, mode, held, lent, is_mutable, call: self.print(call) })
    }

    /// Puts these locals behind one more reference, and returns them as they were.
    pub(super) fn lend(&mut self, ids: &[VariableId], is_mutable: bool) -> Vec<Local> {
        let owners: Vec<Local> = self.locals().iter().filter(|local| ids.contains(&local.id)).copied().collect();
        for owner in &owners {
            // Being lent is a use.
            self.record(owner.id, Usage::Release);
            self.local_mut(owner.id).into_iter().for_each(|local| *local = local.lent(is_mutable));
        }
        owners
    }

    pub(super) fn take_back(&mut self, owners: &[Local]) {
        for owner in owners {
            self.local_mut(owner.id).into_iter().for_each(|local| *local = *owner);
        }
    }

    /// `let id = value; rest`.
    pub(super) fn bind(
        &mut self,
        id: VariableId,
        ty: Option<&Type>,
        value: &Value,
        later: &Later,
        rest: Rest<'_, 'p>,
    ) -> TokenStream {
        let binding = self.binding(id);
        let mut go_on = |this: &mut Self| {
            this.declare(id, Status::Live);
            let (slots, rest) = (this.put_in_slots(&[id]), rest(this));
            quote!(#slots #rest)
        };
        if let Value::Call(call) = value {
            let (prelude, then) = self.call(call, later);
            let then = self.after_call(then, Some(call), &binding, &mut go_on);
            return quote!(#prelude #then);
        }
        self.targets.push(Target::here(self, ty, later));
        let target = self.targets.len() - 1;
        let span = self.name(id).span();
        let tokens = self.join(
            Part::Value(value),
            None,
            span,
            later,
            &|this, later| this.value(value, target, later),
            Some((&binding, &mut go_on)),
        );
        self.targets.truncate(target);
        tokens
    }

    fn after_call(&mut self, then: Then, call: Option<&Expr>, result: &TokenStream, rest: Rest<'_, 'p>) -> TokenStream {
        let (span, env) = (generated(then.span), self.tuple_pattern(&then.held, then.span));
        let rest = if call.is_some_and(|call| self.type_of(call) == Ty::Never) {
            self.state = None;
            quote_spanned!(span=> |_, result, _| result)
        } else {
            self.may_have_diverged = call
                .and_then(|call| self.program.shifting_site(call))
                .is_some_and(|site| site.kind == SiteKind::Marked);
            let body = self.closure_body(true, rest);
            quote_spanned!(span=> |#env, #result, cx| { #body })
        };
        self.then(then, "then", rest)
    }

    /// A shifting call whose value goes straight to a target.
    pub(super) fn last_call(&mut self, call: &Expr, target: usize, later: &Later) -> TokenStream {
        let (prelude, then) = self.call(call, later);
        let step = self.last_step(then, Some(call), target);
        quote!(#prelude #step)
    }

    /// The same for a call, or else a loop. If no frame would hold anything, there is none.
    pub(super) fn last_step(&mut self, then: Then, call: Option<&Expr>, target: usize) -> TokenStream {
        let span = generated(then.span);
        let is_direct = match self.enclosing.last() {
            None => true,
            Some(Enclosing::Join(join)) => self.known.exits.get(&join.id).is_some_and(|exits| *exits == [target]),
            Some(_) => false,
        };
        if then.held.is_empty() && is_direct && call.is_none_or(|call| self.needs_no_coercion(call, target)) {
            self.deliver(target, syn::parse_quote!(()));
            return then.call;
        }
        let mut deliver = |this: &mut Self| {
            let step = this.deliver(target, template!(span, [] => result));
            this.print(step)
        };
        self.after_call(then, call, &quote_spanned!(span=> result), &mut deliver)
    }

    fn needs_no_coercion(&self, call: &Expr, target: usize) -> bool {
        let is_shift = matches!(macros::kind(call), Some(Kind::Shift | Kind::Answer));
        let output = self.program.callee(call).map(|callee| match &callee.signature.output {
            ReturnType::Default => syn::parse_quote!(()),
            ReturnType::Type(_, ty) => (**ty).clone(),
        });
        let is_never = self.type_of(call) == Ty::Never;
        match (&self.targets[target].ty, output) {
            _ if is_shift => true,
            // A callee out of sight may return `!`, which only a branch beside it would show.
            (None, None) => self.count == 0 && self.branches == 0 && !is_never,
            (None, _) => !is_never,
            (Some(wanted), output) => output.is_some_and(|output| is_same(wanted, &output)),
        }
    }
}
