//! A `for` loop whose turns share only copies. It needs one frame, which stays where it is.

use super::Planner;
use super::calls::Then;
use super::state::{Later, Local, Status};
use super::targets::Target;
use crate::closures::ir::{Arm, Part};
use crate::closures::uses::Usage;
use crate::emit::{self, runtime};
use crate::program::VariableId;
use crate::syntax::marks::Mark;
use crate::syntax::{generated, start_of};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use std::collections::BTreeSet;
use std::mem::take;
use syn::Expr;

impl Planner<'_> {
    pub(super) fn each(&mut self, items: &Expr, turn: &Arm, target: usize, later: &Later) -> TokenStream {
        let (span, part) = (generated(start_of(items)), Part::Block(&turn.body));
        let used: BTreeSet<VariableId> = part.uses().into_iter().map(|(id, _)| id).collect();
        let copied: Vec<VariableId> = used.into_iter().filter(|&id| self.local(id).is_some()).collect();
        let items = self.plain(items);
        let copies = super::nested(copied.iter().map(|&id| self.copy_of(id)).collect(), span);
        let held = self.current_travellers(&|id| later.contains(id));

        let inside = copied.iter().map(|&id| Local::new(id, Status::Live)).collect();
        let outside = (self.state.replace(inside), take(&mut self.enclosing), self.may_have_diverged);
        self.targets.push(Target::result(Some(syn::parse_quote!(()))));
        let (env, mut pattern) = (self.tuple_pattern(&copied, span), turn.pattern.clone());
        let bound = self.declare_pattern(&mut pattern);
        let (pattern, slots, warnings) = (self.print(pattern), self.put_in_slots(&bound), self.unused(&bound));
        let body = self.closure_body(true, |this| this.block(&turn.body, this.targets.len() - 1, &Later::default()));
        self.targets.pop();
        (self.state, self.enclosing, self.may_have_diverged) = outside;

        let (number, mode, runtime) = (self.next_number(), part.mode(self.program).unwrap_or_default(), runtime(span));
        let (lane, mode_value) = (emit::lane(self.program, self.region, number, span), emit::mode(mode, span));
        let call = quote_spanned!(span=> #lane::each(cx.same(), #mode_value, turns, |#env, #pattern, cx| { #slots #warnings #body }));
        let then = Then { span, mode, held, lent: Vec::new(), is_mutable: false, call };
        let step = self.last_step(then, None, target);
        let turns = quote_spanned!(span=> let turns = (#runtime::IntoIterator::into_iter(#items), #copies););
        quote!(#turns #step)
    }

    fn copy_of(&mut self, id: VariableId) -> TokenStream {
        let name = self.name(id);
        let mut read: Expr = syn::parse_quote!(#name);
        Mark::Variable.put(&mut read, id);
        Mark::Usage.put(&mut read, Usage::Read as usize);
        self.plain(&read)
    }
}
