//! Writes out a standard method that is given a closure that shifts: `option.map(|x| f(x))` becomes the `match` that it
//! stands for. So do the like methods of `Option`, `Result`, `bool`, arrays and map entries.
//!
//! The macro cannot tell an `Option` from a `Result`. So the runtime's `split` turns either into a `Result` and a
//! *shape*, from which `rejoin` makes the original kind again.

use super::Desugarer;
use super::inline::Operands;
use crate::checks;
use crate::emit::runtime;
use crate::std_names::adaptors::{ADAPTORS, is_from_fn};
use crate::syntax::marks::{Mark, variable};
use crate::syntax::template::template;
use crate::syntax::{bare, generic_arguments, name_of, refusal, start_of, take};
use crate::ty::Ty;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, ExprCall, parse_quote};

impl Desugarer<'_> {
    /// Rewrites `expr` if it is such a call, and returns whether it was.
    pub(super) fn adaptor(&mut self, expr: &mut Expr) -> bool {
        let (Expr::MethodCall(syn::ExprMethodCall { args, .. }) | Expr::Call(ExprCall { args, .. })) = &*expr else {
            return false;
        };
        if Mark::Site.of(expr).is_some() || !args.iter().any(|argument| self.is_shifting_callback(argument)) {
            return false;
        }
        let span = start_of(expr);
        let runtime = runtime(span);
        let mut operands = Operands::new(span);
        let adaptor = ADAPTORS.iter().find(|&&(name, arguments, _)| {
            matches!(&*expr, Expr::MethodCall(call) if call.method == name && call.args.len() == arguments)
        });
        let body = match expr {
            Expr::Call(call) if is_from_fn(call) => {
                let Expr::Path(path) = bare(&call.func) else { unreachable!("`is_from_fn` checked") };
                let given = generic_arguments(&path.path).take(2);
                let (mut written, types) = (path.path.clone(), quote!(::<(), 0, fn(usize)>));
                written.segments.iter_mut().for_each(|segment| segment.arguments = syn::PathArguments::None);
                let standard = quote!(::core::array::from_fn #types);
                operands.check(Some(checks::same_function(quote!(#written #types), standard, span)));
                self.array(
                    &mut operands,
                    parse_quote!(#runtime::ArrayBuilder::<#(#given),*>::indices()),
                    take(&mut call.args[0]),
                )
            }
            Expr::MethodCall(call) if adaptor.is_some() => {
                let ty = self.type_of(&call.receiver);
                let mut receiver = take(&mut call.receiver);
                let is_array = call.method == "map" && matches!(ty.target(), Ty::Named(name, _) if name == "[]");
                let owner = if is_array { Some("Array") } else { adaptor.and_then(|&(.., owner)| owner) };
                operands.check(owner.and_then(|owner| checks::standard_receiver(&mut receiver, owner, span)));
                if is_array {
                    let source =
                        template!(span, [receiver] => #runtime::ArrayBuilder::mapping(_0.map(#runtime::identity)));
                    self.array(&mut operands, source, take(&mut call.args[0]))
                } else {
                    self.fallible(
                        &mut operands,
                        &name_of(&call.method),
                        receiver,
                        call.args.iter_mut().map(take).collect(),
                    )
                }
            }
            _ => {
                let problem = "a closure that shifts is given to an iterator chain that does not end here, or that has an unknown step";
                self.refuse(refusal(
                    span,
                    problem,
                    "end the chain with `collect`, `sum`, `for_each` or the like, or write a `for` loop",
                ));
                return false;
            }
        };
        *expr = operands.around(body);
        true
    }

    /// The loop for `array.map(f)` or `array::from_fn(f)`. `source` gives an `ArrayBuilder` and the items to map.
    fn array(&mut self, operands: &mut Operands, source: Expr, function: Expr) -> Expr {
        let source = self.operand(operands, "source", source);
        let function = self.callback(operands, function, false);
        let (array, items, item) = (self.fresh("array"), self.fresh("items"), self.fresh("item"));
        let runtime = runtime(operands.span);
        let mapped = self.apply(function, vec![parse_quote!(#item)]);
        template!(operands.span, [mapped] => {
            let (#array, mut #items) = #source;
            let mut #array = #array;
            while let #runtime::Some(#item) = #runtime::Iterator::next(&mut #items) {
                let #item = _0;
                #array = #array.with(#item);
            }
            #array.finish()
        })
    }

    /// The `match` for the method `name` of something that either has a value or does not.
    fn fallible(&mut self, operands: &mut Operands, name: &str, receiver: Expr, mut arguments: Vec<Expr>) -> Expr {
        let (span, runtime) = (operands.span, runtime(operands.span));
        // The receiver goes through a method call of ours, which finds it behind references as the user's would have.
        let receiver = match name {
            "then" => template!(span, [receiver] => _0.then_some(())),
            "or_insert_with" => template!(span, [receiver] => #runtime::Entry::occupied(_0)),
            // Without `mut`, a variable can only be a `&mut` itself.
            "get_or_insert_with" if variable(&receiver).is_some_and(|id| !self.program.variables[id].is_mutable) => {
                template!(span, [receiver] => &mut *_0)
            }
            "get_or_insert_with" => template!(span, [receiver] => &mut _0),
            _ => template!(span, [receiver] => _0.map(#runtime::identity)),
        };
        let whole = self.operand(operands, "receiver", receiver);
        let last = arguments.pop().expect("an adaptor takes a closure");
        let (value, failure, shape) = (self.fresh("value"), self.fresh("failure"), self.fresh("shape"));
        // An `Option`'s fallback takes nothing, and a `Result`'s the error.
        let fall_back = |this: &mut Self, callback| {
            let arguments = if this.arity(&callback) == Some(1) { vec![parse_quote!(#failure)] } else { Vec::new() };
            this.apply(callback, arguments)
        };
        let default: Option<Expr> = arguments.pop().map(|default| match name {
            "map_or" => {
                operands.start_value_argument();
                let default = self.operand(operands, "default", default);
                parse_quote!(#default)
            }
            _ => {
                let first = operands.count();
                let callback = self.callback(operands, default, true);
                owning(operands.moved_from(first), fall_back(self, callback))
            }
        });
        let first = operands.count();
        let callback = self.callback(operands, last, true);
        // These drop their closure before what it has not consumed.
        let ending_closure = |code| owning(operands.moved_from(first), code);
        let called = match name {
            "unwrap_or_else" | "ok_or_else" | "or_else" => fall_back(self, callback),
            "then" | "or_insert_with" | "get_or_insert_with" => self.apply(callback, Vec::new()),
            "map_err" | "is_err_and" => self.apply(callback, vec![parse_quote!(#failure)]),
            "filter" | "inspect" => ending_closure(self.apply(callback, vec![parse_quote!(&#value)])),
            _ => self.apply(callback, vec![parse_quote!(#value)]),
        };
        let kept: Expr = template!(span, [] => #runtime::rejoin(#runtime::Ok(#value), #shape));
        let failed: Expr = template!(span, [] => #runtime::rejoin(#runtime::Err(#failure), #shape));
        let ok: Expr = template!(span, [] => #runtime::Ok(#value));
        let (on_value, on_failure) = match name {
            "map" | "then" => (template!(span, [called] => #runtime::rejoin(#runtime::Ok(_0), #shape)), failed),
            "and_then" => (called, failed),
            "map_or" => (called, ending_closure(default.expect("it takes two arguments"))),
            "map_or_else" => (called, default.expect("it takes two arguments")),
            "unwrap_or_else" => (parse_quote!(#value), called),
            "ok_or_else" | "map_err" => (ok, template!(span, [called] => #runtime::Err(_0))),
            "or_else" => (template!(span, [] => #runtime::Try::from_output(#value)), called),
            "filter" => {
                (template!(span, [called] => if (_0) { #runtime::Some(#value) } else { #runtime::None }), failed)
            }
            "inspect" => (template!(span, [called, kept] => { let () = _0; _1 }), failed),
            "is_some_and" => (called, parse_quote!(false)),
            "is_ok_and" => (called, ending_closure(parse_quote!(false))),
            "is_none_or" => (called, parse_quote!(true)),
            "is_err_and" => (ending_closure(parse_quote!(false)), called),
            "or_insert_with" => (parse_quote!(#value), template!(span, [called] => #failure.or_insert(_0))),
            _ => {
                return template!(span, [called] => if (*#whole).is_some() { #whole.as_mut().unwrap() } else { #whole.insert(_0) });
            }
        };
        template!(span, [on_value, on_failure] => {
            let (#whole, #shape) = #runtime::split(#whole);
            match #whole {
                #runtime::Ok(#value) => _0,
                #runtime::Err(#failure) => _1,
            }
        })
    }
}

/// `code`, in a block that starts with these `let`s, if there are any.
fn owning(bindings: TokenStream, code: Expr) -> Expr {
    if bindings.is_empty() { code } else { template!(start_of(&code), [code] => ({ #bindings _0 })) }
}
