//! Keeps `return`, `?`, `break` and `continue` working in code that is moved into a closure, where they would leave the
//! closure or not compile.
//!
//! The closure returns which of these *exits* it took, and a `match` after its call then takes that exit.

use super::macro_operands::{self, STAYS};
use crate::checks;
use crate::emit::{reachable, runtime};
use crate::find::Shifts;
use crate::resolve::Resolved;
use crate::syntax::template::template;
use crate::syntax::{is_deferred, last_name, macros, refusal, same_name, start_of, take};
use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Lifetime, Pat, parse_quote};

/// `e?` becomes a `match` with a `return` in it.
pub fn spell_out_try(expr: &mut Expr) {
    let Expr::Try(tried) = expr else { return };
    let (span, runtime) = (tried.question_token.span, runtime(tried.question_token.span));
    *expr = template!(span, [take(&mut tried.expr)] => (match #runtime::Try::branch(_0) {
        #runtime::Continue(__output) => __output,
        #runtime::Break(__residual) => return #runtime::FromResidual::from_residual(__residual),
    }));
}

/// Makes visible a `return` that an unknown macro may hide. The macro runs in an `async` block, so that its `return`
/// ends just that block; and if it did, a `return` of ours follows.
pub fn spell_out_macro(program: &Resolved, shifts: &Shifts, expr: &mut Expr) {
    let stays = STAYS.of(expr).is_some();
    let Expr::Call(call) = expr else { unreachable!("an opened macro is a call") };
    let (mac, span) = (macros::original(call), start_of(&call.func));
    let runtime = runtime(span);
    let (hides_exit, diverges) = (!stays && program.may_hide_exit(mac), last_name(&mac.path) == "bail");
    let attributes: Vec<_> = call.attrs.extract_if(.., |attribute| attribute.path().is_ident("cfg")).collect();
    // As an expression, a macro cannot declare a local that would then be dropped too soon.
    *expr = match take(expr) {
        call if shifts.site_of(program, &call).is_some() => call,
        call if !hides_exit => template!(span, [call] => #(#attributes)* (_0)),
        // An `async` block finishes only if the macro returns. A `break` in it does not compile.
        call if diverges => template!(span, [call] => #(#attributes)* (
            return #runtime::catch_return(async {
                #[allow(semicolon_in_expressions_from_macros)]
                if true {
                    let _: #runtime::Infallible = _0;
                }
                #runtime::pending().await
            }).unwrap()
        )),
        call => template!(span, [reachable(call)] => #(#attributes)* ({
            let mut __value = #runtime::None;
            let __returned = #runtime::catch_return(async {
                #[allow(semicolon_in_expressions_from_macros)]
                {
                    __value = #runtime::Some(_0);
                    #runtime::pending().await
                }
            });
            match __returned {
                #runtime::Some(__returned) => return __returned,
                #runtime::None => __value.unwrap(),
            }
        })),
    };
}

/// The exits that a body has lost by going into a closure. The closure gives `Ok(value)` if the body ends by itself,
/// `Err(Ok(value))` for the first exit, `Err(Err(Ok(value)))` for the second, and so on.
pub struct Detours {
    span: Span,
    /// The exits as they were written, but with `__value` in place of their values.
    exits: Vec<Expr>,
}

impl Detours {
    /// Makes `body` fit to go into a closure. Gives `None` if it has no exits.
    pub fn new(program: &Resolved, shifts: &Shifts, body: &mut Expr) -> syn::Result<Option<Self>> {
        let span = start_of(body);
        checks::no_hidden_exits(program, body);
        macro_operands::check(program, shifts, body);
        let mut finder = Finder { program, shifts, inner: Vec::new(), exits: Vec::new(), error: None };
        finder.visit_expr_mut(body);
        let Finder { exits, error, .. } = finder;
        if !exits.is_empty() {
            let runtime = runtime(span);
            *body = template!(span, [reachable(take(body))] => { let __value = _0; #runtime::Ok(__value) });
        }
        error.map_or(Ok((!exits.is_empty()).then_some(Self { span, exits })), Err)
    }

    /// The `match` that takes the exit that the closure's `result` stands for, or else gives the body's value.
    pub fn rejoin(self, result: Expr) -> Expr {
        let (span, runtime) = (self.span, runtime(self.span));
        let value: Pat = syn::parse_quote_spanned!(crate::syntax::generated(span)=> __value);
        let last = template!(span, [] => #runtime::no_more_exits(__value));
        let own = template!(span, [] => __value);
        let mut chain = [own].into_iter().chain(self.exits).rev().fold(last, |others, exit| {
            let value = if crate::syntax::mentions(&exit, "__value") { value.clone() } else { parse_quote!(()) };
            template!(span, [value, exit, others] => match __value { #runtime::Ok(_0) => _1, #runtime::Err(__value) => _2 })
        });
        if let Expr::Match(outermost) = &mut chain {
            *outermost.expr = result;
        }
        template!(span, [chain] => (_0))
    }
}

fn label_of(exit: &Expr) -> Option<&Lifetime> {
    match exit {
        Expr::Break(syn::ExprBreak { label, .. }) | Expr::Continue(syn::ExprContinue { label, .. }) => label.as_ref(),
        _ => None,
    }
}

fn is_same_label(a: Option<&Lifetime>, b: Option<&Lifetime>) -> bool {
    a.zip(b).map_or(a.is_none() && b.is_none(), |(a, b)| same_name(&a.ident, &b.ident))
}

/// Replaces each exit that leaves the body by a `return` from its closure.
struct Finder<'a> {
    program: &'a Resolved,
    shifts: &'a Shifts,
    /// The loops and labelled blocks around the current expression, with whether each is a loop.
    inner: Vec<(Option<Lifetime>, bool)>,
    exits: Vec<Expr>,
    error: Option<syn::Error>,
}

impl Finder<'_> {
    fn stays_inside(&self, label: Option<&Lifetime>) -> bool {
        self.inner.iter().any(|(own, is_loop)| label.map_or(*is_loop, |label| is_same_label(own.as_ref(), Some(label))))
    }

    fn detour(&mut self, expr: &mut Expr) {
        let (span, runtime) = (start_of(expr), runtime(start_of(expr)));
        let value = match expr {
            Expr::Break(syn::ExprBreak { label, .. }) | Expr::Continue(syn::ExprContinue { label, .. })
                if self.stays_inside(label.as_ref()) =>
            {
                return;
            }
            Expr::Return(syn::ExprReturn { expr: value, .. }) | Expr::Break(syn::ExprBreak { expr: value, .. }) => {
                value.as_deref_mut().map(|value| std::mem::replace(value, template!(span, [] => __value)))
            }
            Expr::Continue(_) => None,
            _ => return,
        };
        let exit = take(expr);
        let at = self
            .exits
            .iter()
            .position(|known| *known == exit && is_same_label(label_of(known), label_of(&exit)))
            .unwrap_or(self.exits.len());
        self.exits.extend((at == self.exits.len()).then_some(exit));
        let value = template!(span, [value.unwrap_or(parse_quote!(()))] => #runtime::Ok(_0));
        let value = (0..=at).fold(value, |inner, _| template!(span, [inner] => #runtime::Err(_0)));
        *expr = template!(span, [value] => return _0);
    }
}

impl VisitMut for Finder<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let depth = self.inner.len();
        let name = |label: &Option<syn::Label>| label.as_ref().map(|label| label.name.clone());
        let is_hidden_exit = self.program.is_hidden_exit(expr);
        match &mut *expr {
            _ if is_hidden_exit => {
                if self.shifts.site_of(self.program, expr).is_some() {
                    let problem = "this macro shifts and may `return`, inside a `wind!` or a `catch_panic!`";
                    self.error = Some(refusal(start_of(expr), problem, "move it to a function of its own"));
                    return;
                }
                spell_out_macro(self.program, self.shifts, expr);
            }
            Expr::ForLoop(repeat) => {
                self.visit_expr_mut(&mut repeat.expr);
                self.inner.push((name(&repeat.label), true));
                self.visit_block_mut(&mut repeat.body);
                return self.inner.truncate(depth);
            }
            Expr::Loop(syn::ExprLoop { label, .. }) | Expr::While(syn::ExprWhile { label, .. }) => {
                self.inner.push((name(label), true));
            }
            Expr::Block(block) => self.inner.push((name(&block.label), false)),
            other if is_deferred(other) => return,
            _ => spell_out_try(expr),
        }
        visit_mut::visit_expr_mut(self, expr);
        self.inner.truncate(depth);
        self.detour(expr);
    }
}
