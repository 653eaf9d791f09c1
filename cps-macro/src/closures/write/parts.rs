//! `drop(state.job)`, where branches share `state`. A field cannot be moved out of a `PerBranch`. So if this segment is the
//! last to use the local, it takes the whole value into a plain variable, and `rustc` keeps track of the fields there.

use super::{Rest, Scope, Writer};
use crate::closures::accesses::{Access, Depth, Hint, Use, marked_in};
use crate::closures::fresh_name;
use crate::closures::ir::Variables;
use crate::ids::VariableId;
use crate::syntax::marks::{Mark, variable};
use crate::syntax::{bare, field_path, name_of, place_root, search};
use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::Member;

fn may_move_field(used: &Use) -> bool {
    used.depth == Depth::Field && matches!(used.access, Access::Value | Access::Match | Access::Unknown(Hint::Consumes))
}

impl<'a> Writer<'a> {
    /// Takes the locals out of which these uses, the first of `rest`, may move a field.
    pub(super) fn take_apart(&mut self, uses: &[Use], rest: Rest<'a>, scope: &mut Scope, code: &mut TokenStream) {
        for id in uses.iter().filter(|it| may_move_field(it)).map(|it| it.variable).collect::<Variables>() {
            let is_free = self.is_local(id) && scope.owned.contains(&id) && !scope.taken.contains_key(&id);
            if !is_free || !self.plan.is_cloned(id) || self.borrowers(id, None, scope).is_some() {
                continue;
            }
            let Some(fields) = self.last_fields_moved(id, rest).filter(|fields| !fields.is_empty()) else { continue };
            let was_open = scope.open.contains_key(&id);
            self.close(id, None, scope);
            let (name, runtime) = (self.name(id), self.runtime());
            let slot = fresh_name(self.program, self.function, &format!("{}_parts", name_of(&name)), name.span());
            let is_changed = self
                .uses_ahead(rest)
                .iter()
                .any(|it| it.variable == id && matches!(it.access, Access::Mutate | Access::Unknown(Hint::Mutates)));
            // To copy a number out of it is no reason for a clone.
            let way = if was_open || is_changed {
                quote_spanned!(self.span=> #runtime::ByValue)
            } else {
                let questions = fields
                    .iter()
                    .map(|path| quote_spanned!(self.span=> (&&#runtime::type_of(&(*#name) #(.#path)*)).field_use()));
                quote_spanned!(self.span=> ({ use #runtime::FieldUse as _; #(#questions)|* }))
            };
            self.declare_slot(id, &slot, code);
            code.extend(quote_spanned!(self.span=> #slot = #way.take(&mut #name);));
            scope.taken.insert(id, slot);
            scope.temporaries.get_or_insert_default();
        }
    }

    /// The fields that the rest of the segment may move. `None` if any later code needs more of the local than its fields.
    fn last_fields_moved(&self, id: VariableId, rest: Rest<'a>) -> Option<Vec<Vec<Member>>> {
        let (mut named, mut moved, mut all) = (Vec::new(), Vec::new(), Vec::new());
        rest.walk_segment(&mut |leaf| {
            for expr in leaf.expressions() {
                all.extend(marked_in(expr));
                search(expr, |part| {
                    let Some((_, path)) = field_path(part).filter(|(root, path)| *root == id && !path.is_empty())
                    else {
                        return variable(bare(part)) != Some(id);
                    };
                    let at = Mark::Use.of(place_root(part));
                    let is_copy = self.program.type_of(part, &self.program.functions[self.function]).is_copy();
                    if !is_copy && at.is_some_and(|at| may_move_field(&self.plan.uses[at])) {
                        moved.push(path.into_iter().cloned().collect());
                    }
                    named.extend(at);
                    false
                });
            }
        });
        // To find a `&mut` again is a use of its owner too, and may come before any that is named.
        let first = *all.iter().min()?;
        let is_here = |at: &usize| {
            let used = &self.plan.uses[*at];
            named.contains(at) && !used.context.is_argument && !self.plan.is_nested(used)
        };
        let is_used_whole = self.uses_ahead(rest).iter().filter(|it| it.variable == id).count() > named.len();
        (!is_used_whole && self.plan.uses_of[&id].iter().filter(|&&at| at >= first).all(is_here)).then_some(moved)
    }
}
