//! Follows a macro call through the `macro_rules!` definitions that are in sight.

use super::Items;
use crate::syntax::{macros, name_of};
use proc_macro2::{Ident, TokenStream};

impl Items {
    /// `name`, and the names of all the macros that its call may go on to call, as far as their definitions are in
    /// sight.
    pub fn macros_reached(&self, name: &Ident, arguments: &TokenStream) -> Vec<String> {
        let mut reached = vec![name_of(name)];
        reached.extend(macros::called(arguments).iter().map(name_of));
        let mut at = 0;
        while let Some(name) = reached.get(at) {
            let inner = self.index.macros.get(name).map(|(_, definition)| macros::called(&definition.mac.tokens));
            for name in inner.iter().flatten().map(name_of) {
                if !reached.contains(&name) {
                    reached.push(name);
                }
            }
            at += 1;
        }
        reached
    }

    /// The arguments of a macro call, and the definitions in sight that it reaches.
    pub fn tokens_reached(&self, call: &syn::Macro) -> TokenStream {
        let names = self.macros_reached(&call.path.segments.last().expect("a path has a segment").ident, &call.tokens);
        let definitions = names.iter().filter_map(|name| self.index.macros.get(name));
        definitions.map(|(_, definition)| definition.mac.tokens.clone()).chain([call.tokens.clone()]).collect()
    }

    /// Whether `expr` is itself a call of an unknown macro that may hide an *exit*: a `return`, `?`, `break` or
    /// `continue`.
    pub fn is_hidden_exit(&self, expr: &syn::Expr) -> bool {
        macros::kind(expr) == Some(macros::Kind::Unknown)
            && matches!(expr, syn::Expr::Call(call) if self.may_hide_exit(macros::original(call)))
    }

    /// Whether a call of an unknown macro may hide an exit. It may unless all the macros that it reaches are known, and
    /// none spells one.
    pub fn may_hide_exit(&self, call: &syn::Macro) -> bool {
        let names = self.macros_reached(&call.path.segments.last().expect("a path has a segment").ident, &call.tokens);
        let is_known =
            |name: &String| self.index.macros.contains_key(name) || macros::is_standard(name) || name == "dbg";
        !names.iter().all(is_known) || macros::spells_exit(&self.tokens_reached(call))
    }
}
