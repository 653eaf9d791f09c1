//! Rewrites the shifting calls inside a `macro_rules!` that is in sight, and inside the arguments of its calls.
//!
//! Those tokens cannot be parsed, so `name(…)` is taken for a call of the function `name`. A macro can name the
//! coroutine's `task` only if it is defined where that is in scope, so one from outside the function is copied into it.

use super::{Rewriter, indexing};
use crate::errors::under_macro;
use crate::ids::FunctionId;
use crate::program::Program;
use crate::syntax::fragments::regroup;
use crate::syntax::marks::Mark;
use crate::syntax::{generated, last_name, macros, mentions, name_of, refusal, respanned};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;

impl Rewriter<'_> {
    /// Rewrites a call of a macro that shifts, and notes the definitions that have to be copied.
    pub(super) fn macro_call(&mut self, call: &mut syn::ExprCall) {
        let Expr::Macro(original) = &mut *call.func else { unreachable!("an opened call is a call of its macro") };
        let (name, mac) = (last_name(&original.mac.path), &mut original.mac);
        let ident = &mac.path.segments.last().expect("a path has a segment").ident;
        let reached = self.program.macros_reached(ident, &mac.tokens);
        let tokens = self.program.tokens_reached(mac);
        // The macro must be in sight, and must neither quote its arguments nor run them somewhere else.
        let is_safe = |name: &String| {
            self.program.index.macros.contains_key(name) || macros::is_standard(name) && name != "stringify"
        };
        if !reached.iter().all(is_safe) || mentions(&tokens, "async") || indexing::may_need_mending(&tokens) {
            self.error.get_or_insert(under_macro(ident.span(), &name));
        }
        for name in reached {
            let Some((scope, item)) = self.program.index.macros.get(&name) else { continue };
            if self.program.hides_shifting_call(item)
                && self.program.index.is_module(*scope)
                && !self.macros.contains(&name)
            {
                if self.program.index.redefined_macros.contains(&name) {
                    let problem = format!("`{name}!` shifts, and is defined more than once under this attribute");
                    self.error.get_or_insert(refusal(ident.span(), problem, "give each definition a name of its own"));
                }
                self.macros.push(name);
            }
        }
        mac.tokens = in_tokens(self.program, self.function, mac.tokens.clone());
        call.args.clear();
        Mark::Site.clear(&mut call.attrs);
    }
}

/// The copy of a macro's definition that goes into `function`.
pub fn definition(program: &Program, function: FunctionId, item: &syn::ItemMacro) -> TokenStream {
    let variables = program.variables.values().map(|variable| name_of(&variable.ident)).collect::<Vec<_>>();
    let rules = in_tokens(program, function, out_of_reach(item.mac.tokens.clone(), &variables));
    let name = &item.ident;
    quote!(macro_rules! #name { #rules })
}

/// Hides the function's variables from a macro that is copied into it. Where the macro was defined, such names meant
/// items.
fn out_of_reach(tokens: TokenStream, variables: &[String]) -> TokenStream {
    let hide = |tree: TokenTree| match &tree {
        TokenTree::Group(group) => regroup(group, out_of_reach(group.stream(), variables)).into(),
        TokenTree::Punct(_) => tree,
        TokenTree::Ident(name) if !variables.contains(&name_of(name)) => tree,
        // A format string names variables too.
        _ => respanned(tree.clone(), generated(tree.span())),
    };
    tokens.into_iter().map(hide).collect()
}

/// Rewrites the shifting calls in tokens that cannot be parsed.
pub fn in_tokens(program: &Program, function: FunctionId, tokens: TokenStream) -> TokenStream {
    let trees: Vec<TokenTree> = tokens.into_iter().collect();
    let rewrite = |(at, tree): (usize, &TokenTree)| {
        let TokenTree::Group(group) = tree else { return tree.to_token_stream() };
        if at >= 2 && matches!(&trees[at - 2], TokenTree::Ident(name) if name_of(name) == "reset") {
            return tree.to_token_stream();
        }
        let arguments = in_tokens(program, function, group.stream());
        let callees =
            at.checked_sub(1).map(|name| program.functions_in_tokens(&trees, name, &program.functions[function]));
        if !callees.iter().flatten().any(|callee| program.shifts[callee.region()]) {
            return regroup(group, arguments).into_token_stream();
        }
        let span = generated(group.span());
        let has_comma = arguments.clone().into_iter().last().is_none_or(|last| last.to_string() == ",");
        let comma = (!has_comma).then(|| quote!(,));
        let arguments = regroup(group, quote_spanned!(span=> #arguments #comma task.pass()));
        quote_spanned!(span=> #arguments.future_on(task).await)
    };
    trees.iter().enumerate().map(rewrite).collect()
}
