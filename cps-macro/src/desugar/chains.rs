//! Writes out an iterator chain that is given a closure that shifts: `items.map(|x| f(x)).take(2).collect()` becomes a
//! loop.
//!
//! A chain has a *source*, `items`; *steps*, `map` and `take`; and an *end*, which is `collect` here and may also be a
//! `for` loop. The loop pulls one item from the source and pushes it through the steps, so the closures run in the
//! order that they would have.

use super::Desugarer;
use super::inline::{Callback, LASTING, Operands};
use crate::checks;
use crate::emit::runtime;
use crate::std_names::adaptors::{BORROWING, ENDS, Links, STEPS, link_takes_closure, source_name};
use crate::syntax::marks::Mark;
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, generated, is_place, name_of, start_of, take};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr, ExprMethodCall, Ident, Lifetime, parse_quote};

/// The method call that `expr` is, if it is in `table` and is not a method in sight.
fn link_of<'a>(table: &Links, expr: &'a Expr) -> Option<&'a ExprMethodCall> {
    let Expr::MethodCall(call) = bare(expr) else { return None };
    let is_known = table.iter().any(|&(name, arguments, _)| call.method == name && call.args.len() == arguments);
    (is_known && Mark::Site.get(&call.attrs).is_none()).then_some(call)
}

/// Whether an iterator seems to give `&mut`s, as it starts with `iter_mut` or the like.
fn gives_mut(items: &Expr) -> bool {
    matches!(bare(items), Expr::MethodCall(call) if name_of(&call.method).ends_with("_mut") || gives_mut(&call.receiver))
}

/// Makes sure that the first step of a chain is `Iterator`'s method, by the type that it gives. If it is, so are the
/// later ones.
fn is_standard_step(items: &Ident, step: &ExprMethodCall) -> Expr {
    let (span, method, runtime) = (step.method.span(), &step.method, runtime(step.method.span()));
    let arguments = match &*name_of(method) {
        "filter" | "take_while" | "skip_while" => quote!(|_| true),
        "inspect" => quote!(|_| {}),
        "scan" => quote!((), |_, _| #runtime::None::<()>),
        _ => quote!(|_| #runtime::None::<()>),
    };
    let method = Ident::new(&name_of(method), generated(span));
    let call = Expr::Verbatim(quote_spanned!(generated(span)=> |__items| __items.#method(#arguments)));
    template!(span, [call] => if false { #runtime::is_standard_step(&#items, _0) })
}

/// Makes sure that an end which is called on the source itself has the signature of `Iterator`'s method. An inherent
/// method of the source's type would hide that one.
fn is_like_standard_end(items: &Ident, end: &ExprMethodCall) -> Expr {
    let (span, runtime) = (generated(end.method.span()), runtime(end.method.span()));
    let (none, list) = (quote!(#runtime::None::<()>), quote!(#runtime::AnyItems));
    let call = match &*name_of(&end.method) {
        "for_each" => quote_spanned!(span=> ::<_>(|_| ())),
        "try_for_each" => quote_spanned!(span=> ::<_, _>(|_| #none)),
        "fold" => quote_spanned!(span=> ::<(), _>((), |_, _| ())),
        "try_fold" => quote_spanned!(span=> ::<(), _, _>((), |_, _| #none)),
        "reduce" => quote_spanned!(span=> ::<_>(|first, _| first)),
        "partition" => quote_spanned!(span=> ::<#list, _>(|_| true)),
        "find_map" | "min_by_key" | "max_by_key" => quote_spanned!(span=> ::<_, _>(|_| #none)),
        _ => quote_spanned!(span=> ::<_>(|_| true)),
    };
    let method = Ident::new(&name_of(&end.method), span);
    let call = Expr::Verbatim(quote_spanned!(span=> |mut __items| { let _ = __items.#method #call; }));
    template!(span, [call] => if false { #runtime::has_standard_end(&#items, _0) })
}

/// A step or an end, with its operands evaluated.
struct Link {
    name: String,
    /// The variable for its other argument or its counter, such as the `2` of `take(2)`.
    state: Ident,
    callback: Option<Callback>,
    /// The type in its turbofish.
    result: TokenStream,
}

/// The loop that is being built.
struct Loop {
    span: Span,
    label: Lifetime,
    item: Ident,
}

impl Desugarer<'_> {
    /// Rewrites `expr` if it is the end of such a chain, and returns whether it was.
    pub(super) fn chain(&mut self, expr: &mut Expr) -> bool {
        let (items, end_shifts) = match &*expr {
            Expr::ForLoop(repeat) => (&*repeat.expr, false),
            Expr::MethodCall(call) if call.method == "extend" && call.args.len() == 1 && is_place(&call.receiver) => {
                (&call.args[0], false)
            }
            Expr::MethodCall(_) => match link_of(ENDS, expr) {
                Some(end) => (&*end.receiver, self.shifts_in(end)),
                None => return false,
            },
            _ => return false,
        };
        let steps: Vec<_> =
            std::iter::successors(link_of(STEPS, items), |step| link_of(STEPS, &step.receiver)).collect();
        // The steps before the first that shifts stay a plain iterator.
        let is_generated = self.shifting_source(steps.last().map_or(items, |first| &first.receiver)).is_some();
        let first = steps.iter().rposition(|step| self.shifts_in(step));
        // After a multi-shot shift, each resumption can make its own iterator over `&mut`s again, but not the closures
        // of the steps on top of it. So those go into the loop too.
        let is_exclusive =
            (first.is_some() || end_shifts) && steps.last().is_some_and(|first| gives_mut(&first.receiver));
        let first =
            first.max(steps.iter().rposition(|step| is_exclusive && link_takes_closure(&name_of(&step.method))));
        let count = if is_generated { steps.len() } else { first.map_or(0, |first| first + 1) };
        let nests = steps[..count].iter().any(|step| step.method == "flat_map" || step.method == "flatten");
        if count == 0 && !end_shifts && !is_generated || nests && matches!(expr, Expr::ForLoop(_)) {
            return false;
        }
        *expr = self.chain_as_loop(take(expr), count);
        true
    }

    fn shifts_in(&self, link: &ExprMethodCall) -> bool {
        link.args.last().is_some_and(|argument| self.is_shifting_callback(argument))
    }

    /// `repeat_with` or `from_fn`, if this calls one with a closure that shifts.
    fn shifting_source(&self, items: &Expr) -> Option<&'static str> {
        let Expr::Call(call) = bare(items) else { return None };
        source_name(call).filter(|_| Mark::Site.get(&call.attrs).is_none() && self.is_shifting_callback(&call.args[0]))
    }

    /// Makes such a source `repeat(())`, and gives a first step that calls its closure.
    fn generating_step(&mut self, operands: &mut Operands, source: &mut Expr) -> Option<Link> {
        let (name, span) = (self.shifting_source(source)?, operands.span);
        let Expr::Call(mut call) = take(bare_mut(source)) else { unreachable!("it is a call") };
        let (function, types) = (Ident::new(name, generated(span)), quote!(::<(), fn() -> _>));
        let written = &call.func;
        operands.check(Some(checks::same_function(
            quote!(#written #types),
            quote!(::core::iter::#function #types),
            span,
        )));
        *source = template!(span, [] => ::core::iter::repeat(()));
        let callback = Some(self.callback(operands, take(&mut call.args[0]), false));
        Some(Link { name: name.to_owned(), state: self.fresh("state"), callback, result: quote!(_) })
    }

    /// The loop for the end `whole` and the last `count` steps before it.
    fn chain_as_loop(&mut self, mut whole: Expr, count: usize) -> Expr {
        let span = start_of(&whole);
        let mut source = take(match &mut whole {
            Expr::ForLoop(repeat) => &mut repeat.expr,
            Expr::MethodCall(call) if call.method == "extend" => &mut call.args[0],
            Expr::MethodCall(call) => &mut call.receiver,
            _ => unreachable!("`chain` checked"),
        });
        let mut calls = Vec::new();
        for _ in 0..count {
            let Expr::MethodCall(mut call) = take(bare_mut(&mut source)) else { unreachable!("`chain` checked") };
            source = take(&mut call.receiver);
            calls.insert(0, call);
        }
        let ends_by_borrowing =
            matches!(&whole, Expr::MethodCall(end) if BORROWING.iter().any(|name| end.method == name));
        let (mut operands, runtime) = (Operands::new(span), runtime(span));
        let target = match &mut whole {
            Expr::MethodCall(call) if call.method == "extend" => {
                Some(self.target(&mut operands, take(&mut call.receiver)))
            }
            _ => None,
        };
        let generating = self.generating_step(&mut operands, &mut source);
        let is_borrowed = count == 0 && ends_by_borrowing && is_place(&source);
        if is_borrowed && checks::is_repeatable_place(&source) {
            operands.check(Some(checks::never_run(template!(span, [source.clone()] => #runtime::is_iterator(&_0)))));
        }
        let source = if is_borrowed { template!(span, [source] => _0.by_ref()) } else { checks::as_operand(source) };
        let source = self.operand(&mut operands, "items", template!(span, [source] => #runtime::iterator(_0)));
        let is_standard = match (calls.first(), &whole) {
            _ if generating.is_some() => None,
            (Some(first), _) => Some(is_standard_step(&source, first)),
            (None, Expr::MethodCall(end)) => Some(is_like_standard_end(&source, end)),
            (None, _) => None,
        };
        let steps: Vec<Link> =
            generating.into_iter().chain(calls.into_iter().map(|call| self.link(&mut operands, call))).collect();
        // A chain that is only borrowed is a temporary, and lives to the end of its statement.
        let lasting = if ends_by_borrowing && !is_borrowed { operands.count() } else { 0 };
        let own_label = Lifetime::new(&format!("'{}", self.fresh("chain")), Span::mixed_site());
        let label = match &whole {
            Expr::ForLoop(syn::ExprForLoop { label: Some(label), .. }) => label.name.clone(),
            _ => own_label,
        };
        let this = Loop { span, label, item: self.fresh("item") };
        let (item, result) = (&this.item, self.fresh("result"));
        let unit = || parse_quote!(());
        let (start, mut body, finish) = match whole {
            Expr::ForLoop(repeat) => {
                (unit(), template!(span, [*repeat.pat, repeat.body] => { let _0 = #item; _1 }), unit())
            }
            Expr::MethodCall(call) if call.method == "extend" => {
                (unit(), template!(span, [target.expect("it was taken")] => { _0.extend([#item]); }), unit())
            }
            Expr::MethodCall(call) => {
                if call.method == "fold" {
                    operands.start_value_argument();
                }
                let end = self.link(&mut operands, call);
                self.end(&this, end, &result)
            }
            _ => unreachable!("`chain` checked"),
        };
        let mut limits = Vec::new();
        for step in steps.into_iter().rev() {
            body = self.step(&this, step, body, &mut limits);
        }
        let turns = this.over(&source, &limits, body, Some(&this.label));
        let mut whole = operands.around(template!(span, [start, turns, finish, is_standard.unwrap_or_else(unit)] => {
            let () = _3;
            let mut #result = _0;
            let () = _1;
            _2
        }));
        if lasting > 0 {
            LASTING.put(bare_mut(&mut whole), lasting);
        }
        whole
    }

    /// The collection in `collection.extend(…)`, as a place that can be named on each turn without any effect. It is
    /// extended item by item, so it has to be a standard one, for which that makes no difference.
    fn target(&mut self, operands: &mut Operands, mut place: Expr) -> Expr {
        if !checks::is_simple_place(&place) {
            let name = self.operand(operands, "collection", template!(operands.span, [place] => &mut _0));
            let (span, runtime) = (operands.span, runtime(operands.span));
            return template!(span, [] => #runtime::standard::<#runtime::owners::Collection, _>(&mut *#name));
        }
        operands.check(checks::standard_receiver(&mut place, "Collection", operands.span));
        place
    }

    fn link(&mut self, operands: &mut Operands, mut call: ExprMethodCall) -> Link {
        let name = name_of(&call.method);
        let closure = link_takes_closure(&name).then(|| call.args.pop().expect("`link_of` checked").into_value());
        let runtime = runtime(operands.span);
        let state = match call.args.pop().map(|argument| argument.into_value()) {
            Some(other) if name == "zip" => template!(operands.span, [other] => #runtime::IntoIterator::into_iter(_0)),
            Some(argument) => argument,
            None => parse_quote!(0usize),
        };
        let needs_state = ["scan", "take", "skip", "zip", "enumerate", "skip_while", "fold", "try_fold", "position"]
            .contains(&&*name);
        let state = if needs_state { self.operand(operands, "state", state) } else { self.fresh("state") };
        let callback = closure.map(|closure| self.callback(operands, closure, false));
        let result = call.turbofish.as_ref().and_then(|list| list.args.first()).map_or(quote!(_), |ty| quote!(#ty));
        Link { name, state, callback, result }
    }

    /// Puts a step in front of `rest`. `limits` are the counters of the later `take`s, which stop the pulling.
    fn step(&mut self, this: &Loop, step: Link, rest: Expr, limits: &mut Vec<Ident>) -> Expr {
        let (Loop { span, label, item }, state, runtime) = (this, &step.state, runtime(this.span));
        let arguments = match &*step.name {
            "filter" | "inspect" | "take_while" | "skip_while" => vec![parse_quote!(&#item)],
            "scan" => vec![parse_quote!(&mut #state), parse_quote!(#item)],
            "repeat_with" | "from_fn" => Vec::new(),
            _ => vec![parse_quote!(#item)],
        };
        let called = step.callback.map_or_else(|| parse_quote!(#item), |callback| self.apply(callback, arguments));
        let span = *span;
        match &*step.name {
            "map" | "repeat_with" => template!(span, [called, rest] => { let #item = _0; _1 }),
            "filter" => template!(span, [called, rest] => { if (_0) { _1 } }),
            "filter_map" => {
                template!(span, [called, rest] => { let #item = _0; if let #runtime::Some(#item) = #item { _1 } })
            }
            "inspect" => template!(span, [called, rest] => { let () = _0; _1 }),
            "take_while" => template!(span, [called, rest] => { if (_0) { _1 } else { break #label } }),
            "skip_while" => template!(span, [called, rest] => { if #state == 1 || !(_0) { #state = 1; _1 } }),
            "map_while" | "scan" | "from_fn" => {
                template!(span, [called, rest] => { let #item = _0; if let #runtime::Some(#item) = #item { _1 } else { break #label } })
            }
            "skip" => template!(span, [rest] => { if #state > 0usize { #state -= 1 } else { _0 } }),
            "enumerate" => template!(span, [rest] => { let #item = (#state, #item); #state += 1; _0 }),
            "cloned" => template!(span, [rest] => { let #item = ::core::clone::Clone::clone(#item); _0 }),
            "copied" => template!(span, [rest] => { let #item = *#item; _0 }),
            "zip" => template!(span, [rest] => {
                let #runtime::Some(__other) = #runtime::Iterator::next(&mut #state) else { break #label };
                let #item = (#item, __other);
                _0
            }),
            "take" => {
                limits.push(state.clone());
                template!(span, [rest] => { #state -= 1usize; _0 })
            }
            _ => {
                let inner = self.fresh("items");
                let turns = this.over(&inner, limits, rest, None);
                template!(span, [called, turns] => { let mut #inner = #runtime::IntoIterator::into_iter(_0); _1 })
            }
        }
    }

    /// The three parts of the loop that its end decides: the first value of `result`, what is done with each item, and
    /// the value of the whole.
    fn end(&mut self, this: &Loop, end: Link, result: &Ident) -> (Expr, Expr, Expr) {
        let (Loop { span, label, item }, state, ty, runtime) = (this, &end.state, &end.result, runtime(this.span));
        let arguments = match &*end.name {
            "find" | "partition" | "min_by_key" | "max_by_key" => vec![parse_quote!(&#item)],
            "fold" => vec![parse_quote!(#result), parse_quote!(#item)],
            "try_fold" | "reduce" => vec![template!(*span, [] => __so_far), parse_quote!(#item)],
            _ => vec![parse_quote!(#item)],
        };
        let called = end.callback.map_or_else(|| parse_quote!(#item), |callback| self.apply(callback, arguments));
        let span = *span;
        let (none, whole): (Expr, Expr) = (parse_quote!(#runtime::None), parse_quote!(#result));
        let found =
            |value: TokenStream, called| template!(span, [called] => { if (_0) { #result = #value; break #label } });
        let until_done = |add: TokenStream| {
            template!(span, [] => match #runtime::#add(#result, #item) {
                #runtime::Continue(__all) => #result = __all,
                #runtime::Break(__all) => { #result = __all; break #label }
            })
        };
        let total = |add| template!(span, [until_done(add)] => { #runtime::is_standard_total(&#result, &#item); _0 });
        let pair: Expr = parse_quote!((#runtime::Empty::empty(), #runtime::Empty::empty()));
        match &*end.name {
            "for_each" => (parse_quote!(()), called, whole),
            "fold" => (parse_quote!(#state), template!(span, [called] => { #result = _0; }), whole),
            "any" => (parse_quote!(false), found(quote!(true), called), whole),
            "all" => (parse_quote!(true), found(quote!(false), template!(span, [called] => !_0)), whole),
            "find" => (none, found(quote!(#runtime::Some(#item)), called), whole),
            "position" => (
                none,
                template!(span, [found(quote!(#runtime::Some(#state)), called)] => { let () = _0; #state += 1; }),
                whole,
            ),
            "find_map" => {
                (none, template!(span, [called] => { #result = _0; if #result.is_some() { break #label } }), whole)
            }
            "next" => {
                (none, template!(span, [] => { #result = #runtime::Some(#item); if true { break #label } }), whole)
            }
            "last" => (none, template!(span, [] => { #result = #runtime::Some(#item); }), whole),
            "count" => (parse_quote!(0usize), template!(span, [] => { #runtime::drop(#item); #result += 1; }), whole),
            "sum" => (parse_quote!(#runtime::zero::<#ty>()), total(quote!(plus)), whole),
            "product" => (parse_quote!(#runtime::one::<#ty>()), total(quote!(times)), whole),
            "collect" => (parse_quote!(<#ty as #runtime::Empty>::empty()), until_done(quote!(Collect::add)), whole),
            "unzip" => (pair, template!(span, [] => { #result = #runtime::add_both(#result, #item); }), whole),
            "partition" => (
                pair,
                template!(span, [called] => { let __is_left = _0; #result = #runtime::add_either(#result, __is_left, #item); }),
                whole,
            ),
            "reduce" => {
                let body = template!(span, [called] => {
                    #result = #runtime::Some(match #runtime::like(#result, &#item) {
                        #runtime::Some(__so_far) => _0,
                        #runtime::None => #item,
                    });
                });
                (none, body, whole)
            }
            "try_fold" | "try_for_each" => {
                let first = if end.name == "try_fold" { quote!(#state) } else { quote!(()) };
                let body = template!(span, [called] => {
                    let #runtime::Continue(__so_far) = #result else { ::core::unreachable!() };
                    #result = #runtime::keep_going(_0);
                    if #result.is_break() { break #label }
                });
                (parse_quote!(#runtime::Continue(#first)), body, template!(span, [] => #runtime::finish_try(#result)))
            }
            name => {
                let pick = Ident::new(if name.starts_with("min") { "least" } else { "greatest" }, span);
                if name.ends_with("key") {
                    let body = template!(span, [called] => { let __key = _0; #result = #runtime::#pick(#result, __key, #item); });
                    (none, body, template!(span, [] => #result.map(|(_, __item)| __item)))
                } else {
                    let body = template!(span, [] => { #result = #runtime::#pick(#result, #item, ()); });
                    (none, body, template!(span, [] => #result.map(|(__item, ())| __item)))
                }
            }
        }
    }
}

impl Loop {
    /// The `loop` that runs `body` for each of the `items`, and stops before the next once one of the `limits` is used
    /// up.
    fn over(&self, items: &Ident, limits: &[Ident], body: Expr, label: Option<&Lifetime>) -> Expr {
        let (Self { span, label: whole, item }, runtime) = (self, runtime(self.span));
        let label = label.map(|label| quote!(#label:));
        template!(*span, [body] => {
            #label loop {
                #(if #limits == 0usize { break #whole })*
                let #runtime::Some(#item) = #runtime::Iterator::next(&mut #items) else { break };
                let () = _0;
            }
        })
    }
}
