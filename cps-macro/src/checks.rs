//! Code that has `rustc` confirm what the macro has guessed from the name of a method, a type or a macro.
//!
//! For example, `x.map(|a| f(a))` becomes a `match` if `f` shifts. That is right only if `x` is a standard `Option` or
//! `Result`, so the macro adds a call that compiles for no other type. None of this code has an effect when it runs.

use crate::emit::{reachable, runtime};
use crate::ids::VariableId;
use crate::resolve::Resolved;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variables_bound};
use crate::syntax::template::template;
use crate::syntax::{
    bare, bare_mut, contains, generated, hygiene, is_deferred, is_place, last_name, search, start_of, take,
};
use crate::ty::Ty;
use crate::uses::{Role, operands};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Pat, Stmt};

/// `check`, in a branch that is never taken and that diverges. So what it moves or borrows can still be used
/// afterwards.
pub fn never_run(check: Expr) -> Expr {
    let (span, runtime) = (start_of(&check), runtime(start_of(&check)));
    template!(span, [check] => if false { let _ = _0; #runtime::diverge() })
}

/// Puts checks before `code`, in a block with it.
pub fn before(code: &mut Expr, checks: Vec<Expr>) {
    for check in checks {
        *code = template!(start_of(code), [check, take(code)] => ({ _0; _1 }));
    }
}

/// Puts before each statement the checks that `checks_of` gives for it.
pub fn before_statements(block: &mut syn::Block, mut checks_of: impl FnMut(&mut Stmt) -> Vec<Expr>) {
    for mut stmt in std::mem::take(&mut block.stmts) {
        for check in checks_of(&mut stmt) {
            let semicolon = syn::Token![;](generated(start_of(&check)));
            block.stmts.push(Stmt::Expr(check, Some(semicolon)));
        }
        block.stmts.push(stmt);
    }
}

/// Whether this is a place that can be written a second time, in code that is never run.
pub fn is_repeatable_place(expr: &Expr) -> bool {
    is_place(expr) && !contains(expr, |part| Mark::Site.of(part).is_some() || is_deferred(part))
}

/// Whether this is a variable, or is reached from one through fields and `*` alone.
pub fn is_simple_place(expr: &Expr) -> bool {
    is_place(expr)
        && !contains(expr, |part| !matches!(part, Expr::Path(_) | Expr::Field(_) | Expr::Unary(_) | Expr::Paren(_)))
}

/// The value of `expr` as an argument would take it. `let a = r;` moves a `&mut` out of `r`, but `f(r)` only reborrows
/// it.
pub fn as_operand(mut expr: Expr) -> Expr {
    // A receiver's parentheses would be warned of in an argument.
    let expr = take(bare_mut(&mut expr));
    let (span, runtime) = (start_of(&expr), runtime(start_of(&expr)));
    if !is_simple_place(&expr) {
        return expr;
    }
    let import = Expr::Verbatim(quote_spanned!(generated(span)=> use #runtime::Operand as _));
    template!(span, [import, expr] => ({ _0; _1.into_cps_operand() }))
}

/// Makes sure that a receiver is of a standard type. `owner` names the marker for those types in the runtime's
/// `owners`.
///
/// A value is wrapped in the check. A place has to stay a place, so its check is returned, to go before it.
pub fn standard_receiver(receiver: &mut Expr, owner: &str, span: Span) -> Option<Expr> {
    let (runtime, owner) = (runtime(span), Ident::new(owner, generated(span)));
    let checked = |value| template!(span, [value] => #runtime::standard::<#runtime::owners::#owner, _>(_0));
    // A second `None` would have a type of its own, which nothing infers.
    let is_none = matches!(bare(receiver), Expr::Path(it) if last_name(&it.path) == "None");
    if is_repeatable_place(receiver) && !is_none {
        return Some(never_run(checked(template!(span, [receiver.clone()] => &_0))));
    }
    *receiver = checked(take(bare_mut(receiver)));
    None
}

/// Makes sure that the user's `written` and the library's `standard` are one function.
pub fn same_function(written: TokenStream, standard: TokenStream, span: Span) -> Expr {
    let runtime = runtime(span);
    Expr::Verbatim(quote_spanned!(generated(span)=> if false { #runtime::same_type(&#written, &#standard); }))
}

/// Makes sure that `call` moves none of these places.
pub fn unmoved_after(call: Expr, places: Vec<Expr>) -> Expr {
    let (span, runtime) = (start_of(&call), runtime(start_of(&call)));
    let borrows = places.into_iter().fold(template!(span, [] => #runtime::drop(__result)), |earlier, mut place| {
        Mark::Site.take(&mut place);
        template!(start_of(&place), [earlier, place] => (_0, &_1))
    });
    template!(span, [reachable(call), never_run(borrows)] => (match _0 { __result => { _1; __result } }))
}

/// Makes sure that the receivers in `value` which were taken for iterators, and so to be consumed, are iterators.
pub fn consumed_iterators(value: &mut Expr) {
    let is_method_call = matches!(bare(value), Expr::MethodCall(_));
    for (at, (operand, role)) in operands(bare_mut(value)).into_iter().enumerate() {
        consumed_iterators(operand);
        if is_method_call && at == 0 && role == Role::Value {
            let (span, runtime) = (start_of(operand), runtime(start_of(operand)));
            *operand = template!(span, [take(bare_mut(operand))] => #runtime::iterator(_0));
        }
    }
}

/// Makes sure that this variable has no destructor that a program could notice, so that it may be dropped at another
/// time.
pub fn plain_data(program: &Resolved, variable: VariableId) -> Stmt {
    let name = &program.variables[variable].ident;
    let (span, runtime) = (name.span(), runtime(name.span()));
    Stmt::Expr(template!(span, [] => #runtime::is_plain_data(&#name)), Some(syn::Token![;](generated(span))))
}

/// Puts a [`plain_data`] after each place in `code` where one of these variables gets its value.
pub fn plain_bindings(program: &Resolved, variables: &[VariableId], code: &mut Expr) {
    struct Checker<'a>(&'a Resolved, &'a [VariableId]);

    impl Checker<'_> {
        fn of(&self, pattern: &Pat) -> Vec<Stmt> {
            let checked = variables_bound(pattern)
                .into_iter()
                .filter(|&id| self.1.contains(&id) && self.0.variables[id].ty != Ty::function());
            checked.map(|id| plain_data(self.0, id)).collect()
        }
    }

    impl VisitMut for Checker<'_> {
        fn visit_item_mut(&mut self, _: &mut syn::Item) {}

        fn visit_block_mut(&mut self, block: &mut syn::Block) {
            for mut stmt in std::mem::take(&mut block.stmts) {
                self.visit_stmt_mut(&mut stmt);
                let checks = match &stmt {
                    Stmt::Local(local) if local.init.is_some() && local.attrs.is_empty() => self.of(&local.pat),
                    _ => Vec::new(),
                };
                block.stmts.extend([stmt].into_iter().chain(checks));
            }
        }

        fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
            visit_mut::visit_arm_mut(self, arm);
            for check in self.of(&arm.pat) {
                let Stmt::Expr(check, _) = check else { unreachable!("`plain_data` made it") };
                *arm.body = template!(start_of(&check), [check, take(&mut arm.body)] => { _0; _1 });
            }
        }

        fn visit_expr_if_mut(&mut self, branch: &mut syn::ExprIf) {
            visit_mut::visit_expr_if_mut(self, branch);
            search(&branch.cond, |test| {
                if let Expr::Let(test) = test {
                    branch.then_branch.stmts.splice(0..0, self.of(&test.pat));
                }
                matches!(test, Expr::Binary(_))
            });
        }
    }

    Checker(program, variables).visit_expr_mut(code);
}

/// Makes sure that the macros with standard names in `code` hide no `return`, `?` or `break`. The standard ones do not,
/// but a user's own `assert!` might.
///
/// Each is called once more, with sample arguments, in a closure whose result has a type that no macro could return.
pub fn no_hidden_exits(program: &Resolved, code: &mut Expr) {
    let span = generated(start_of(code));
    let mut calls: Vec<TokenStream> = Vec::new();
    let mut add = |path: &syn::Path, arguments: usize| {
        let Some(sample) = sample_arguments(&last_name(path), arguments, span) else { return };
        // With the user's span, Clippy would find fault with the sample.
        let path = path.to_token_stream().into_iter().map(|tree| crate::syntax::respanned(tree, span));
        let call = quote_spanned!(span=> #(#path)*!(#sample));
        if !calls.iter().any(|known| known.to_string() == call.to_string()) {
            calls.push(call);
        }
    };
    search(code, |expr| {
        match (macros::kind(expr), expr) {
            (Some(Kind::Unknown), Expr::Call(call)) => {
                let call = macros::original(call);
                let name = &call.path.segments.last().expect("a path has a segment").ident;
                let reached = program.macros_reached(name, &call.tokens);
                // One that is called by its path, as `alloc::vec!`, need not be in scope here.
                let text = format!("{}{}", call.path.to_token_stream(), program.tokens_reached(call)).replace(' ', "");
                let is_checked =
                    |name: &&String| !program.index.macros.contains_key(*name) && !text.contains(&format!("::{name}"));
                for path in reached.iter().filter(is_checked).filter_map(|name| syn::parse_str(name).ok()) {
                    add(&path, 0);
                }
            }
            (Some(_), Expr::Call(call)) => add(&macros::original(call).path, call.args.len()),
            (_, Expr::Macro(call)) if macros::is_no_match(&call.mac) => add(&call.mac.path, 0),
            _ => {}
        }
        !is_deferred(expr)
    });
    if !calls.is_empty() {
        let runtime = runtime(span);
        let result = quote!(#runtime::MacroMustNotReturn);
        let check = quote_spanned!(span=> let _ = || -> #result { #(if false { let _ = #calls; })* #result });
        *code = template!(span, [Expr::Verbatim(check), take(code)] => { _0; _1 });
    }
}

/// For `code` that works on copies of these variables. A macro in it that was defined next to an original would change
/// the original, not the copy. So each original that is `Copy` stays borrowed meanwhile, which makes that an error.
pub fn originals_unchanged(variables: &[Ident], code: Expr) -> Expr {
    let has_macro = contains(&code, |part| macros::kind(part) == Some(Kind::Unknown));
    if has_macro { unchanged_if_copy(variables, code) } else { code }
}

/// Makes sure that `code` changes none of these variables, if it is `Copy`.
pub fn unchanged_if_copy(variables: &[Ident], code: Expr) -> Expr {
    let (span, runtime) = (start_of(&code), runtime(start_of(&code)));
    if variables.is_empty() {
        return code;
    }
    template!(span, [code] => ({
        let __originals = (#(#runtime::LendIfCopy(&#variables).lend(),)*);
        (_0, __originals).0
    }))
}

/// Arguments for the standard macro `name` that run nothing, in place of `count` of the user's.
fn sample_arguments(name: &str, count: usize, span: Span) -> Option<TokenStream> {
    let (kind, runtime) = (Kind::named(name), runtime(span));
    let message = kind.format_position().filter(|&at| count > at).map(|_| quote_spanned!(span=> , ""));
    Some(match kind {
        Kind::Format | Kind::Panic => quote_spanned!(span=> ""),
        Kind::Write => quote_spanned!(span=> #runtime::MacroMustNotReturn, ""),
        Kind::Assert => quote_spanned!(span=> true #message),
        Kind::Compare => quote_spanned!(span=> 0, 0 #message),
        Kind::List => quote_spanned!(span=> 0),
        _ if name == "dbg" => quote_spanned!(span=> 0),
        _ if name == "matches" => macros::no_match_arguments(span),
        _ => return None,
    })
}

/// Statements that do nothing, and do not compile if [`hygiene`] has guessed wrong about two names that are spelled
/// alike.
pub fn spelled_alike() -> TokenStream {
    let check = |(a, b, is_same): &hygiene::Guess| {
        let runtime = runtime(b.span());
        let [first, second] = [a, b].map(|name| Ident::new("__spelled_alike", name.span()));
        quote_spanned! {generated(b.span())=>
            const _: fn() = || {
                let #first = #runtime::Shadowed::<false>;
                let _ = #first;
                let #second = #runtime::Shadowed::<true>;
                let _ = #second;
                #runtime::names_are_same::<#is_same>(#first);
            };
        }
    };
    hygiene::guesses().iter().map(check).collect()
}
