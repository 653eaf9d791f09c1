//! Forks: `then(cx, mode, locals, call, rest)`, with a `lend` around the call for each local or loan that it has parts of.

use super::joins::{Kind, Target};
use super::variables::Departure;
use super::{Rest, Scope, Writer};
use crate::closures::accesses::{Access, Hint, Use, marked_in};
use crate::closures::exits::{Exit, block_exits};
use crate::closures::fresh_name;
use crate::closures::ir::{Bind, Block, Call, Leaf, Part, Statement, Value, Variables};
use crate::closures::plan::Home;
use crate::emit;
use crate::ids::VariableId;
use crate::mode::Mode;
use crate::program::{IGNORED, is_allowance};
use crate::resolve::{RegionKind, SiteKind};
use crate::syntax::macros::{self, Kind as MacroKind};
use crate::syntax::template::template;
use crate::syntax::{bare_mut, generated, refusal, start_of};
use crate::ty::Ty;
use crate::uses::operands;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use std::rc::Rc;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, ReturnType};

/// A fork whose segment has made ready for it.
struct Fork<'a> {
    call: &'a Call,
    /// The call, with its variables replaced.
    expr: Expr,
    span: Span,
    departure: Departure,
    /// The locals and loans that need a `lend`, outermost first.
    lent: Vec<VariableId>,
    rehearsal: Option<Ident>,
    /// The name of the part for a receiver that is a temporary, and that receiver.
    temporary: Option<(Ident, TokenStream)>,
}

impl<'a> Writer<'a> {
    /// `handed` are the variables that go on, besides those that are lent.
    fn prepare(
        &mut self,
        call: &'a Call,
        handed: impl FnOnce(&Self, &Scope) -> Vec<VariableId>,
        live: &Variables,
        rest: Rest<'a>,
        scope: &mut Scope,
    ) -> (Fork<'a>, Vec<VariableId>) {
        let (span, mut code) = (generated(start_of(&call.expr)), TokenStream::new());
        let expr = self.plain(Leaf::Expr(&call.expr), call.expr.clone(), &[], rest, scope, &mut code);
        let mut lent = Vec::new();
        for root in call.parts.iter().filter(|part| !part.is_passed_on).map(|part| part.root) {
            lent.extend((!lent.contains(&root)).then_some(root));
        }
        let mut handed = handed(self, scope);
        handed.retain(|id| !lent.contains(id) || !self.is_local(*id));
        // What the call is given may borrow from a local just as a later use may.
        let arguments = marked_in(&call.expr).into_iter().map(|at| self.plan.uses[at].variable);
        let live = live.iter().copied().chain(arguments).collect();
        let mut departure = self.depart(&[&handed[..], &lent].concat(), &live, scope);
        departure.code = [code, departure.code].into_iter().collect();
        departure.code.extend(self.freeze_arguments(call, &handed, &departure, scope));
        // The frame for such loans borrows the call's other arguments.
        departure.leaves_locals |= self.lends_to_closures(call);
        let lends = !call.parts.is_empty() || call.has_temporary_receiver;
        self.is_exact &= !lends;
        let is_marked = self.program.shifting_site(&call.expr).is_some_and(|site| site.kind == SiteKind::Marked);
        self.certain_forks += usize::from(lends || !is_marked || call.mode != Mode::UNKNOWN);
        let rehearsal = call.needs_rehearsal.then(|| fresh_name(self.program, self.function, "rehearsal", span));
        let temporary = match &expr {
            Expr::MethodCall(method) if call.has_temporary_receiver => {
                Some((fresh_name(self.program, self.function, "part", span), self.finished((*method.receiver).clone())))
            }
            _ => None,
        };
        let mut fork = Fork { call, expr, span, departure, lent, rehearsal, temporary };
        let declared = self.declare_parts(&fork, scope);
        fork.departure.code.extend(declared);
        (fork, handed)
    }

    /// The code after the fork has a copy of these variables by now, so a closure among the arguments must not change them.
    fn freeze_arguments(
        &mut self,
        call: &Call,
        handed: &[VariableId],
        departure: &Departure,
        scope: &Scope,
    ) -> TokenStream {
        let uses = marked_in(&call.expr).into_iter().map(|at| self.plan.uses[at]);
        let borrowed: Variables =
            uses.filter(|it| it.may_borrow() && it.access != Access::Share).map(|it| it.variable).collect();
        let (span, runtime, mut code) = (self.span, self.runtime(), TokenStream::new());
        for id in borrowed
            .into_iter()
            .filter(|id| self.program.variables[*id].is_mutable && !scope.open.contains_key(id))
            .collect::<Vec<_>>()
        {
            let name = self.name(id);
            let is_change = |it: Use| {
                it.variable == id
                    && matches!(it.access, Access::Mutate | Access::Assign | Access::Unknown(Hint::Mutates))
            };
            let is_evident = marked_in(&call.expr).into_iter().any(|at| is_change(self.plan.uses[at]));
            code.extend(match self.plan.home(id) {
                Some(Home::Copied | Home::PerBranch) if is_evident && handed.contains(&id) => {
                    let name = &self.program.variables[id].ident;
                    let problem = format!(
                        "an argument of this call changes `{name}`, of which each resumption needs its own copy"
                    );
                    let help =
                        format!("give the function a `&mut` parameter for `{name}`, or change it before the call");
                    refusal(start_of(&call.expr), problem, &help).into_compile_error()
                }
                Some(Home::Copied) if handed.contains(&id) => quote_spanned!(span=> let #name = #name;),
                Some(Home::PerBranch) if departure.is_shared(id) => {
                    quote_spanned!(span=> let #name = #runtime::Frozen(&#name);)
                }
                _ => continue,
            });
        }
        code
    }

    /// Declares a value that stands for the type of each part, and has `rustc` infer those from the callee.
    fn declare_parts(&mut self, fork: &Fork<'a>, scope: &Scope) -> TokenStream {
        let (span, runtime) = (fork.span, self.runtime());
        let mut code = TokenStream::new();
        for part in fork.call.parts.iter().filter(|part| !part.is_passed_on) {
            let how = if fork.rehearsal.is_some() && part.position.is_some() {
                quote_spanned!(span=> _)
            } else {
                quote_spanned!(span=> #runtime::Wanted)
            };
            let name = &part.name;
            code.extend(quote_spanned!(span=> let #name = #runtime::Part::<_, #how>::NEW;));
        }
        if let Some((name, receiver)) = &fork.temporary {
            code.extend(quote_spanned!(span=> let #name = #runtime::Part::of_temporary(&#receiver);));
        }
        let Some(rehearsal) = &fork.rehearsal else { return code };
        let (mut found, mut arguments) = (TokenStream::new(), Vec::new());
        for root in fork.call.parts.iter().map(|part| part.root).collect::<Variables>() {
            let parts: Vec<&Part> = fork.call.parts.iter().filter(|part| part.root == root).collect();
            let (name, find, values) = self.finder(root, &parts.iter().map(|it| &it.value).collect::<Vec<_>>(), scope);
            let source = self.handed(&[root], &fork.departure).remove(0);
            found.extend(quote_spanned!(span=> let #name = #runtime::target_of(&#source); #find));
            for (part, value) in parts.into_iter().zip(values) {
                let name = &part.name;
                arguments.push((
                    name.clone(),
                    match part {
                        Part { is_receiver: true, is_passed_on: true, .. } => quote_spanned!(span=> (*#value)),
                        Part { is_receiver: true, .. } => quote_spanned!(span=> (*#runtime::rehearsed(#value))),
                        Part { is_passed_on: true, .. } => value,
                        _ => quote_spanned!(name.span()=> #name.passed_as(#value)),
                    },
                ));
            }
        }
        let probe = fork.temporary.as_ref().map(|(name, _)| quote_spanned!(span=> #runtime::Probe(#name)));
        let offers = self.offers(fork.call, probe, |this, part| match part {
            Part { is_passed_on: true, root, .. } => this.handed(&[*root], &fork.departure).remove(0),
            Part { name, .. } => quote_spanned!(name.span()=> #runtime::Probe(#name)),
        });
        let rehearsed = self.without_closure_bodies(&fork.expr);
        let call =
            self.call_with(rehearsed, arguments, quote_spanned!(span=> #rehearsal.context().offer(#offers).pass()));
        quote_spanned! {span=>
            #code
            let #rehearsal = #runtime::Rehearsal::NEW;
            if false {
                #found
                let _ = #rehearsal.gives(#call);
                #runtime::diverge()
            }
        }
    }

    /// The closures for a shifting variant name loans that do not exist yet, so a rehearsal has ones that do nothing.
    fn without_closure_bodies(&self, call: &Expr) -> Expr {
        let (mut call, is_variant) = (call.clone(), self.program.variant_mode(call).is_some());
        for (argument, _) in operands(&mut call).into_iter().filter(|_| is_variant) {
            if let Expr::Closure(closure) = bare_mut(argument) {
                let (span, runtime, inputs) = (self.span, self.runtime(), closure.inputs.iter().map(|_| quote!(_)));
                *argument = template!(span, [] => |#(#inputs),*| #runtime::unreached());
            }
        }
        call
    }

    /// The list with an entry for each argument up to the last part. `temporary` is the entry for such a receiver.
    fn offers(
        &mut self,
        call: &Call,
        temporary: Option<TokenStream>,
        mut offer: impl FnMut(&mut Self, &Part) -> TokenStream,
    ) -> TokenStream {
        let count = call.parts.iter().filter_map(|part| part.position).max().map_or(1, |last| last + 1);
        let entries =
            (0..count).map(|at| call.parts.iter().find(|part| part.position == Some(at)).map(|part| offer(self, part)));
        let mut entries: Vec<_> = entries.collect();
        entries[0] = temporary.or(entries[0].take());
        emit::list(self.span, entries)
    }

    fn call_with(&mut self, mut expr: Expr, arguments: Vec<(Ident, TokenStream)>, context: TokenStream) -> TokenStream {
        struct Arguments(Vec<(Ident, TokenStream)>);

        impl VisitMut for Arguments {
            fn visit_expr_mut(&mut self, expr: &mut Expr) {
                let is_part = |name: &Ident| matches!(&*expr, Expr::Path(it) if it.path.get_ident().is_some_and(|it| crate::syntax::same_name(it, name)));
                match self.0.iter().find(|(name, _)| is_part(name)) {
                    Some((_, argument)) => *expr = Expr::Verbatim(argument.clone()),
                    None if !crate::syntax::is_deferred(expr) => visit_mut::visit_expr_mut(self, expr),
                    None => {}
                }
            }
        }

        Arguments(arguments).visit_expr_mut(&mut expr);
        let all = crate::syntax::marks::attributes_mut(&mut expr).into_iter();
        let allowances: Vec<_> = all.flat_map(|all| all.extract_if(.., |it| is_allowance(it))).collect();
        let call = self.program.with_context(expr, Expr::Verbatim(context));
        let (call, lints) =
            (self.finished(call), allowances.iter().filter_map(|it| it.parse_args::<TokenStream>().ok()));
        // The call is no longer a statement, and an arm is the nearest thing that can have attributes.
        if allowances.is_empty() {
            call
        } else {
            quote_spanned!(self.span=> (match () { #(#[allow(#lints)])* () => #call }))
        }
    }

    /// The name of a part's loan, inside its `lend`.
    fn loan_of(&mut self, part: &Part) -> Ident {
        match part {
            Part { is_passed_on: true, root, .. } => self.carried_name(*root),
            Part { position: None, name, .. } => name.clone(),
            Part { name, .. } => format_ident!("{name}_loan", span = name.span()),
        }
    }

    /// The call itself, on `cx`.
    fn call(&mut self, fork: &Fork<'a>) -> TokenStream {
        let span = fork.span;
        let parts = fork.call.parts.iter().filter(|part| part.position.is_some());
        let arguments = parts.map(|part| {
            let (name, loan) = (&part.name, self.loan_of(part));
            let argument = if part.is_passed_on {
                quote_spanned!(span=> #loan.leak(&cx))
            } else {
                quote_spanned!(span=> #name.argument(#loan, &cx))
            };
            (name.clone(), if part.is_receiver { quote_spanned!(span=> (*#argument)) } else { argument })
        });
        let arguments: Vec<_> = arguments.collect();
        let stand_in = fork.temporary.as_ref().map(|_| quote_spanned!(span=> stand_in));
        let offers = (!arguments.is_empty() || stand_in.is_some())
            .then(|| {
                self.offers(fork.call, stand_in, |this, part| {
                    let (loan, runtime) = (this.loan_of(part), this.runtime());
                    match part {
                        Part { is_returned: true, root, .. } => {
                            let handover = this.name_for(*root, "handover");
                            quote_spanned!(span=> #handover.offer())
                        }
                        Part { is_passed_on: true, .. } => quote_spanned!(span=> #runtime::PassedOn(#loan)),
                        Part { name, .. } if fork.rehearsal.is_some() => {
                            quote_spanned!(span=> #runtime::Offer(#loan, #name))
                        }
                        _ => quote!(#loan),
                    }
                })
            })
            .into_iter();
        let cx = fork.rehearsal.as_ref().map_or(quote_spanned!(span=> cx), |it| quote_spanned!(span=> #it.on(cx)));
        let call = self.call_with(fork.expr.clone(), arguments, quote_spanned!(span=> #cx #(.offer(#offers))*.pass()));
        let mut step = fork.rehearsal.as_ref().map_or(call.clone(), |it| quote_spanned!(span=> #it.gives(#call)));
        if IGNORED.of(&fork.expr).is_some() {
            let runtime = emit::runtime(span);
            step = quote_spanned!(span=> { if false { #call; #runtime::diverge() } #step });
        }
        let (returned, others): (Vec<_>, Vec<_>) =
            fork.call.parts.iter().filter(|part| part.is_passed_on).partition(|part| part.is_returned);
        if !returned.is_empty() {
            // A coercion could hide a cell in the result from the rehearsal further out.
            let output = self.output.ty.clone().map(|output| self.as_given_by(&fork.call.expr, output)).into_iter();
            let runtime = self.runtime();
            step = quote_spanned!(span=> { let step #(: #runtime::Step<'_, '_, #output>)* = #step; step });
        }
        for part in returned {
            let (loan, handover, module) =
                (self.loan_of(part), self.name_for(part.root, "handover"), self.combinators(span));
            step = quote_spanned!(span=> #module::hand_over(cx, #loan, |#handover, cx| #step));
        }
        if !others.is_empty() {
            // The callee is a guess, so `rustc` has to show that its result does not borrow from the loans.
            let (loans, module): (Vec<_>, _) =
                (others.iter().map(|part| self.loan_of(part)).collect(), self.combinators(span));
            step = quote_spanned!(span=> #module::pass_on(cx, |shorter, cx| { #(let #loans = shorter.loan(#loans);)* #step }));
        }
        self.for_closures(fork, step)
    }

    /// The function's result type, as `&mut T` if it is `&T` and the callee evidently gives a `&mut`.
    fn as_given_by(&self, call: &Expr, mut output: syn::Type) -> syn::Type {
        let given = self.program.type_of(call, &self.program.functions[self.function]);
        if let (syn::Type::Reference(output), Ty::Mutable(_)) = (&mut output, given) {
            output.mutability.get_or_insert_default();
        }
        output
    }

    /// A shifting variant keeps its closures, which borrow the loans that they name. So those need a frame to stay in.
    fn for_closures(&mut self, fork: &Fork<'a>, step: TokenStream) -> TokenStream {
        let lent = || fork.call.parts.iter().filter(|part| !part.is_passed_on);
        let arguments = lent().filter(|part| part.position.is_some()).map(|part| part.name.clone());
        let stand_in = fork.temporary.as_ref().map(|_| Ident::new("stand_in", fork.span));
        let others = arguments.chain(fork.rehearsal.clone()).chain(stand_in);
        let loans: Vec<_> = lent().map(|part| self.loan_of(part)).chain(others).collect();
        if !self.lends_to_closures(fork.call) {
            return step;
        }
        let (span, runtime, module) = (fork.span, self.runtime(), self.combinators(fork.span));
        quote_spanned!(span=> #module::park(cx, (#(#loans,)*), async |(#(#loans,)*), cx, parking| {
            let cx = cx.here();
            let stay = match parking.stay(#step) {
                #runtime::Ok(step) => return step,
                #runtime::Err(stay) => stay,
            };
            stay.await
        }))
    }

    fn lends_to_closures(&self, call: &Call) -> bool {
        self.program.variant_mode(&call.expr).is_some() && call.parts.iter().any(|part| part.position.is_none())
    }

    /// Puts `lend` around code, for each of these locals and loans.
    fn lend(&mut self, fork: &Fork<'a>, roots: &[VariableId], inner: TokenStream, scope: &Scope) -> TokenStream {
        roots.iter().rev().fold(inner, |inner, &root| {
            let (span, module) = (fork.span, self.combinators(fork.span));
            let parts: Vec<&Part> = fork.call.parts.iter().filter(|part| part.root == root).collect();
            let (name, find, values) = self.finder(root, &parts.iter().map(|it| &it.value).collect::<Vec<_>>(), scope);
            let (source, count) = (self.handed(&[root], &fork.departure).remove(0), parts.len());
            let types = emit::list(span, parts.iter().map(|Part { name, .. }| Some(quote!(#name))).collect());
            let loans: Vec<_> = parts.iter().map(|part| self.loan_of(part)).collect();
            let (asked, steps) = self.steps_to_parts(root, &source, &parts, scope);
            quote_spanned! {span=> {
                #asked
                #module::lend::<#count, _, _, _, _, _, _, _, _>(cx, #source, #types, #steps, |#name, found| { #find found #(.put(#values))* }, |loans, cx| {
                    let loans = loans.0;
                    #(let (#loans, loans) = loans.split();)*
                    #inner
                })
            }}
        })
    }

    /// Puts `lend` around code for a receiver that is a temporary, if the call has one.
    fn lend_stand_in(&mut self, fork: &Fork<'a>, inner: TokenStream) -> TokenStream {
        let Some((part, receiver)) = &fork.temporary else { return inner };
        let (span, runtime, module) = (fork.span, self.runtime(), self.combinators(fork.span));
        quote_spanned!(span=> {
            let (source, parts) = (#part.stand_in(&#receiver, &cx), (#runtime::Part::<_, #runtime::Wanted>::NEW, ()));
            #module::lend::<1, _, _, _, _, _, _, _, _>(cx, source, parts, #runtime::Steps(0), |all, found| found.put(all), |loans, cx| {
                let stand_in = loans.0.split().0;
                #inner
            })
        })
    }

    /// The pattern for what `lend` gives, for these roots and perhaps for a temporary inside them.
    pub(super) fn with_lent(&mut self, (lent, has_stand_in): (&[VariableId], bool), value: TokenStream) -> TokenStream {
        let value = if has_stand_in { quote_spanned!(self.span=> (_, #value)) } else { value };
        lent.iter().rev().fold(value, |value, &root| {
            let root =
                if self.is_local(root) { self.received(&[root]).remove(0) } else { quote_spanned!(self.span=> ()) };
            quote_spanned!(self.span=> (#root, #value))
        })
    }

    fn then(
        &mut self,
        fork: &Fork<'a>,
        (lent, lends_stand_in): (&[VariableId], bool),
        kept: &[VariableId],
        (result, after): (&Ident, TokenStream),
        cx: TokenStream,
        scope: &Scope,
    ) -> TokenStream {
        let (span, module, mode) = (fork.span, self.combinators(fork.span), emit::mode(fork.call.mode, fork.span));
        let mut call = self.call(fork);
        if lends_stand_in {
            call = self.lend_stand_in(fork, call);
        }
        let result =
            self.with_lent((lent, lends_stand_in && fork.temporary.is_some()), quote_spanned!(span=> mut #result));
        let call = self.lend(fork, lent, call, scope);
        let (values, names) = (self.handed(kept, &fork.departure), self.received(kept));
        let (values, names) = (self.locals(values), self.locals(names));
        let then = |mode| quote_spanned!(span=> #module::then(#cx, #mode, #values, |cx| #call, |#names, #result, cx| { #after }));
        let is_undecided = |id: &&VariableId| self.plan.is_lost(**id) && self.plan.perhaps_across.contains(id);
        let Some(&lost) = scope.staying.iter().find(is_undecided).filter(|_| fork.call.mode.unknown) else {
            return then(mode);
        };
        // Only after the call does `rustc` know whether a callee out of sight is multi-shot.
        let (runtime, name, step) =
            (self.runtime(), &self.program.variables[lost].ident, then(quote_spanned!(span=> mode)));
        let check = self.clone_check(lost, quote_spanned!(span=> found), Some(quote_spanned!(span=> mode.1)));
        quote_spanned!(span=> { let (mode, found) = (#mode, #runtime::type_of(&#name)); let step = #step; #check step })
    }

    fn after_use(call: &Call) -> usize {
        marked_in(&call.expr).into_iter().max().map_or(0, |last| last + 1)
    }

    /// A fork, and the segment that follows it.
    fn call_then(
        &mut self,
        call: &'a Call,
        (result, live): (Ident, &Variables),
        rest: Rest<'a>,
        mut scope: Scope,
        after: impl FnOnce(&mut Self, Scope) -> TokenStream,
    ) -> TokenStream {
        let (mut fork, kept) =
            self.prepare(call, |this, scope| this.kept(live, Self::after_use(call), scope), live, rest, &mut scope);
        let owned =
            scope.owned.iter().copied().filter(|id| kept.contains(id) || fork.lent.contains(id) && self.is_local(*id));
        let after = self.segment(scope.next(owned.collect()), vec![quote!(#result)], after);
        let step = self.then(&fork, (&fork.lent, true), &kept, (&result, after), self.context(), &scope);
        [std::mem::take(&mut fork.departure.code), self.fork(step, &fork.departure, &scope)].into_iter().collect()
    }

    pub(super) fn bound_call(&mut self, bind: &'a Bind, call: &'a Call, rest: Rest<'a>, scope: Scope) -> TokenStream {
        let result = self.name(bind.variable);
        self.call_then(call, (result, &bind.live_after), rest, scope, |this, mut scope| {
            [this.declare(&[bind.variable], &mut scope), this.rest(rest.skip_one(), scope)].into_iter().collect()
        })
    }

    /// A call whose value is that of its segment may need no frame.
    pub(super) fn tail_call(&mut self, call: &'a Call, rest: Rest<'a>, mut scope: Scope) -> TokenStream {
        if call.parts.iter().all(|part| part.is_passed_on)
            && !call.has_temporary_receiver
            && scope.target.takes_bare_value()
            && self.needs_no_coercion(call, &scope.target)
            && !scope.owned.iter().any(|&id| self.is_local(id))
        {
            let (mut fork, _) = self.prepare(call, |_, _| Vec::new(), &Variables::new(), rest, &mut scope);
            let (cx, call) =
                (self.has_segments.then(|| quote_spanned!(self.span=> let cx = cx.here();)), self.call(&fork));
            let step = self.fork(call, &fork.departure, &scope);
            let code = std::mem::take(&mut fork.departure.code);
            return quote_spanned!(self.span=> #code #cx #step);
        }
        let (span, ty) =
            (start_of(&call.expr), self.program.type_of(&call.expr, &self.program.functions[self.function]));
        let result = fresh_name(self.program, self.function, "result", span);
        self.call_then(call, (result.clone(), &Variables::new()), rest, scope, |this, scope| {
            let value =
                if ty == Ty::Never { template!(span, [] => match #result {}) } else { template!(span, [] => #result) };
            let leave = this.leave(Exit::Next, Some(value), true, &scope);
            this.finished(leave)
        })
    }

    fn needs_no_coercion(&self, call: &Call, target: &Target) -> bool {
        let site = self.program.shifting_site(&call.expr).expect("it forks");
        let ty = self.program.type_of(&call.expr, &self.program.functions[self.function]);
        let is_body = matches!(target.kind, Kind::Body);
        let is_shift = matches!(macros::kind(&call.expr), Some(MacroKind::Shift | MacroKind::Answer));
        let written = self.program.callee(&call.expr).map(|callee| &callee.signature.output);
        let own = Some(&self.program.functions[self.function].signature.output)
            .filter(|_| is_body && self.region == self.function.region());
        let is_same = written.is_some()
            && (written == own || ty == Ty::Primitive || matches!(written, Some(ReturnType::Default)));
        let is_answer = is_body && self.program.regions[self.region].kind == RegionKind::Reset;
        // No other branch, and no signature, gives it a type to be coerced to.
        let mut tails = std::iter::successors(Some(&self.body.block.tail), |it| {
            if let Value::Block(None, block) = it { Some(&block.tail) } else { None }
        });
        let is_only = self.region != self.function.region()
            && tails.any(|it| matches!(it, Value::Call(only) if std::ptr::eq(only, call)));
        let is_known = site.kind != SiteKind::Marked && (is_same || is_shift && !matches!(ty, Ty::Shared(_)));
        let is_free = is_only && !matches!(ty, Ty::Shared(_) | Ty::Mutable(_));
        ty != Ty::Never && if is_answer { is_free && site.kind == SiteKind::Call } else { is_known || is_free }
    }

    /// The loans of `roots` last until the end of the block, which starts with the call and has no other fork.
    pub(super) fn lending(
        &mut self,
        bind: &'a Bind,
        roots: &[VariableId],
        block: &'a Block,
        rest: Rest<'a>,
        mut scope: Scope,
    ) -> TokenStream {
        let Statement::Bind(first @ Bind { value: Value::Call(call), .. }) = &block.statements[0] else {
            unreachable!("`lower` starts it so")
        };
        let (mut later, mut inside, mut fields) = (Rest::of(block).skip_one(), Vec::new(), Vec::new());
        while let Some(Statement::Loan(id, name)) = later.statements.first() {
            fields.push((*id, self.carried_name(*id), name));
            later = later.skip_one();
        }
        later.walk_segment(&mut |leaf| inside.extend(leaf.expressions().into_iter().flat_map(marked_in)));
        let mut live = first.live_after.clone();
        live.extend(&bind.live_after);
        let all =
            |this: &Self, scope: &Scope| [this.kept(&bind.live_after, 0, scope), this.given(&inside, scope)].concat();
        let (fork, _) = self.prepare(call, all, &live, rest, &mut scope);
        let others: Vec<_> = fork.lent.iter().copied().filter(|id| !roots.contains(id)).collect();
        let mut given = self.given(&inside, &scope);
        given.retain(|id| !others.contains(id) || !self.is_local(*id));
        let mut threaded = self.threaded(&given, &inside, &bind.live_after, &scope);
        threaded.extend(others.iter().filter(|&&id| self.is_local(id)));
        let mut kept = self.kept(&bind.live_after, 0, &scope);
        kept.retain(|&id| !threaded.contains(&id) && (!roots.contains(&id) || !self.is_local(id)));
        let exits = block_exits(block);
        let exits: Vec<_> = exits
            .iter()
            .filter(|it| **it == Exit::Next)
            .chain(exits.iter().filter(|it| **it != Exit::Next))
            .cloned()
            .collect();
        let mut inner =
            scope.next(scope.owned.iter().copied().filter(|id| given.contains(id) || threaded.contains(id)).collect());
        inner.target =
            Rc::new(Target::of(Kind::Join { threaded: threaded.clone(), exits: exits.clone(), annotation: None }));
        given.extend(fields.iter().map(|&(id, ..)| id));
        inner.owned.extend(fields.iter().map(|&(id, ..)| id));
        let result = self.name(first.variable);
        let after = self.segment(inner, vec![quote!(#result)], |this, mut scope| {
            [this.declare(&[first.variable], &mut scope), this.rest(later, scope)].into_iter().collect()
        });
        let step = self.then(&fork, (&others, false), &given, (&result, after), quote_spanned!(self.span=> cx), &scope);
        let fields = fields.iter().map(|(_, carried, name)| quote_spanned!(self.span=> let #carried = #name;));
        let step = self.lend_stand_in(&fork, fields.chain([step]).collect());
        let step = self.lend(&fork, roots, step, &scope);
        self.join(
            (step, false),
            (roots, fork.temporary.is_some()),
            (&kept, &threaded, &exits),
            bind,
            fork.departure,
            rest,
            scope,
        )
    }
}
