//! Code that does not fork. It stays as it is, but for its variables, its exits, and calls that capture nothing.

use super::guards::CLONE;
use super::variables::{Open, located};
use super::{Rest, Scope, Writer};
use crate::closures::accesses::{Access, Depth, Hint, Use, dropped, is_rebuilt, marked_in};
use crate::closures::exits::Exit;
use crate::closures::ir::{Leaf, Value, Variables};
use crate::closures::plan::Home;
use crate::closures::{fresh_name, renamed};
use crate::desugar::Operation;
use crate::emit::{self, runtime};
use crate::ids::VariableId;
use crate::program::Part;
use crate::resolve::SiteKind;
use crate::syntax::marks::{Mark, attributes_mut, variable};
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, is_deferred, is_place, name_of, place_root, search, start_of, take};
use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use std::collections::BTreeMap;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Stmt};

impl<'a> Writer<'a> {
    pub(super) fn uses_in(&self, leaf: Leaf<'_>) -> Vec<Use> {
        let marked = leaf.expressions().into_iter().flat_map(marked_in);
        marked.map(|at| self.plan.uses[at]).filter(|it| it.access != Access::Touch).collect()
    }

    /// The uses from here to the end of the segment.
    pub(super) fn uses_ahead(&self, rest: Rest<'a>) -> Vec<Use> {
        let mut all = Vec::new();
        rest.walk_segment(&mut |leaf| all.extend(self.uses_in(leaf)));
        all
    }

    /// Rewrites `syntax`, which is a copy of `leaf` and binds the variables `bound`. What has to come first goes in `code`.
    pub(super) fn plain<T: Part>(
        &mut self,
        leaf: Leaf<'_>,
        mut syntax: T,
        bound: &[VariableId],
        rest: Rest<'a>,
        scope: &mut Scope,
        code: &mut TokenStream,
    ) -> T {
        // A guard, or a later link of a `let` chain, has the variables just as their pattern has bound them.
        let (fresh, uses): (Vec<_>, Vec<_>) =
            self.uses_in(leaf).into_iter().partition(|it| bound.contains(&it.variable));
        let span = leaf.expressions().first().map_or(self.span, |first| start_of(first));
        let is_argument = uses.iter().any(|it| it.context.is_argument);
        let outlives_segment = is_argument
            || bound.iter().any(|&id| {
                self.plan.home(id) != Some(Home::Found)
                    && self.plan.all_uses(id).any(|it| self.plan.is_late(it) || it.context.is_argument)
            });
        let snapshots = if outlives_segment { self.snapshots(&uses, scope, code) } else { BTreeMap::new() };
        self.take_apart(&uses, rest, scope, code);
        let is_named = |id: &VariableId| !snapshots.contains_key(id) && !scope.taken.contains_key(id);
        let named: Variables = uses.iter().map(|it| it.variable).filter(is_named).collect();
        for root in named.iter().flat_map(|&id| self.roots_of(id)).collect::<Variables>() {
            let is_searched = named.iter().any(|&id| id != root && self.roots_of(id).contains(&root));
            code.extend(self.open_for(root, is_searched, &uses, bound, rest, scope, span));
        }
        named.iter().for_each(|&id| code.extend(self.find(id, scope)));
        for used in uses.iter().filter(|it| it.access.suggests_change()) {
            // What was declared outside a branch or a loop goes on after it, so it cannot borrow from in there.
            let is_own = !self.plan.is_fixed_input(used.variable) && !scope.taken.contains_key(&used.variable);
            if !self.plan.is_nested(used) && is_own {
                code.extend(self.touch(used.variable, scope));
            }
        }
        self.infer_leaked_lifetimes(&mut syntax, rest, scope);
        syntax.visit(&mut Rewriter {
            fresh: fresh.iter().map(|it| it.variable).collect(),
            writer: self,
            scope,
            code,
            uses: &uses,
            replaced: snapshots,
            is_deferred: false,
            is_at_statement: false,
            is_rebuilding: false,
        });
        for used in uses.iter().filter(|it| it.moves_whole() && !it.context.is_conditional) {
            scope.staying.retain(|&id| id != used.variable);
            scope.owned.retain(|&id| id != used.variable || self.plan.home(id) != Some(Home::Moved));
        }
        // A closure that may move a variable owns it, and has to keep it on the paths that do not.
        let is_captured = |it: &&Use| self.plan.home(it.variable) == Some(Home::Stays) && self.plan.is_late(it);
        if uses.iter().filter(is_captured).any(Use::may_move) {
            scope.temporaries.get_or_insert_default();
        }
        syntax
    }

    /// Opens a local or a loan as far as this statement, and the rest of the segment, need.
    #[expect(clippy::too_many_arguments)]
    fn open_for(
        &mut self,
        root: VariableId,
        is_searched: bool,
        uses: &[Use],
        bound: &[VariableId],
        rest: Rest<'a>,
        scope: &mut Scope,
        span: Span,
    ) -> TokenStream {
        let own: Vec<&Use> = uses.iter().filter(|it| it.variable == root).collect();
        let is_found_here = |this: &Self, used: &Use| {
            this.recipe(used.variable).is_some_and(|it| !it.is_shared) && this.roots_of(used.variable).contains(&root)
        };
        if self.plan.home(root) == Some(Home::Loan) {
            if scope.open.contains_key(&root) {
                return TokenStream::new();
            }
            let writes = |it: &Use| {
                let is_reborrowed =
                    it.depth == Depth::Whole && matches!(it.access, Access::Value | Access::Match | Access::Drop);
                it.variable == root && (!it.access.is_read() || is_reborrowed) || is_found_here(self, it)
            };
            let how = match () {
                () if self.is_returned_from(root, rest) => Open::Leaked,
                () if uses.iter().chain(&self.uses_ahead(rest)).any(writes) => Open::Write,
                () => Open::Read,
            };
            return self.open(root, how, scope, span);
        }
        let is_taken = own.iter().any(|it| {
            it.moves_whole() || it.is_last && matches!(it.access, Access::Unknown(Hint::Consumes | Hint::None))
        });
        let changes = |it: &Use| {
            it.variable == root
                && it.access.suggests_change()
                && it.access != Access::Assign
                && !(it.is_last && it.may_move())
        };
        // Whatever its name, a method may change its receiver.
        let may_change =
            |it: &Use| matches!(it.access, Access::Unknown(Hint::Reads | Hint::Lends)) && self.plan.is_cloned(root);
        let has_clash = uses.iter().any(|it| is_found_here(self, it))
            || own.len() > 1 && own.iter().any(|it| changes(it) || may_change(it));
        if scope.open.contains_key(&root) {
            let is_dropped = own.iter().any(|it| it.access == Access::Drop);
            if is_dropped || is_taken && !has_clash && !is_searched && self.borrowers(root, None, scope).is_none() {
                self.close(root, None, scope);
            }
            return TokenStream::new();
        }
        // Through `DerefMut`, a change to one field would clash with a borrow of another.
        let lends = bound.iter().any(|&id| self.plan.may_borrow(id, root)) || is_searched;
        let may_clash =
            lends && self.uses_ahead(rest).iter().skip(uses.len()).any(|it| changes(it) || is_found_here(self, it));
        let is_filled =
            own.first().is_none_or(|first| first.access != Access::Assign) && self.program.variables[root].is_mutable;
        if (has_clash || may_clash && !is_taken) && is_filled {
            self.open(root, Open::Pointer, scope, span)
        } else {
            TokenStream::new()
        }
    }

    /// Whether the rest of the segment may return something that borrows from a loan.
    pub(super) fn is_returned_from(&self, loan: VariableId, rest: Rest<'a>) -> bool {
        if !self.returned_loans.contains_key(&loan) {
            return false;
        }
        let borrows = |value: &Expr| {
            let mut uses = marked_in(value).into_iter().map(|at| &self.plan.uses[at]);
            uses.any(|it| !it.context.is_dead_end && (it.variable == loan || self.plan.may_borrow(it.variable, loan)))
        };
        let mut is_returned = ends_with(rest, &borrows);
        rest.walk_segment(&mut |leaf| {
            for expr in leaf.expressions() {
                search(expr, |part| {
                    is_returned |= matches!(part, Expr::Return(_)) && borrows(part);
                    !is_deferred(part)
                });
            }
        });
        is_returned
    }

    /// A `&` that is made from a found `&mut` would keep its root borrowed mutably, so that no fork could share the root.
    /// Such a `&` is made from a snapshot instead.
    fn snapshots(&mut self, uses: &[Use], scope: &mut Scope, code: &mut TokenStream) -> BTreeMap<VariableId, Expr> {
        let lends =
            |it: &Use| matches!(it.access, Access::Share | Access::Unknown(Hint::Lends)) && !it.context.is_dead_end;
        let is_found = |it: &&Use| self.recipe(it.variable).is_some_and(|recipe| !recipe.is_shared);
        let borrowed: Variables = uses.iter().filter(is_found).filter(|it| lends(it)).map(|it| it.variable).collect();
        let mut snapshots = BTreeMap::new();
        for id in borrowed {
            let roots = self.roots_of(id);
            let shares_root = |it: &&Use| !self.roots_of(it.variable).is_disjoint(&roots);
            let (Some(&root), 1, false) =
                (roots.first(), roots.len(), uses.iter().filter(shares_root).any(|it| it.access.suggests_change()))
            else {
                continue;
            };
            let borrowers = self.borrowers(root, None, scope);
            code.extend(self.close(root, borrowers, scope));
            let name = self.name(id);
            let mut whole: Expr = syn::parse_quote!(#name);
            Mark::Variable.put(&mut whole, id);
            let (parameter, find, _) = self.finder(root, &[&whole], scope);
            let (span, runtime, carried) = (name.span(), self.runtime(), self.carried_name(root));
            let (snapshot, finder) =
                (self.name_for(id, "snapshot"), quote_spanned!(span=> |#parameter| { #find &mut *#name }));
            let (asked, steps) = self.steps_to_variable(root, &whole, span, scope);
            code.extend(asked);
            code.extend(match self.plan.home(root) {
                Some(Home::Loan) => quote_spanned!(span=> let #snapshot = #carried.snapshot(&cx, #steps, #finder);),
                _ => quote_spanned!(span=> let #snapshot = #runtime::PerBranch::snapshot(&mut #carried, #steps, #finder);),
            });
            scope.temporaries.get_or_insert_default();
            snapshots.insert(id, template!(span, [] => (&*#snapshot)));
        }
        snapshots
    }
}

fn place_root_mut(place: &mut Expr) -> &mut Expr {
    match bare_mut(place) {
        Expr::Field(field) => place_root_mut(&mut field.base),
        root => root,
    }
}

/// Whether a tail in the same segment is a value for which `test` holds.
fn ends_with(rest: Rest<'_>, test: &dyn Fn(&Expr) -> bool) -> bool {
    rest.statements.iter().all(|it| !matches!(it, crate::closures::ir::Statement::Bind(_)))
        && match rest.tail {
            Value::Plain(value) => test(value),
            Value::If(..) | Value::Match(..) | Value::Block(..) => {
                rest.tail.blocks().into_iter().any(|it| ends_with(Rest::of(it), test))
            }
            _ => false,
        }
}

struct Rewriter<'r, 'a> {
    writer: &'r mut Writer<'a>,
    scope: &'r mut Scope,
    /// The statements that come before the code.
    code: &'r mut TokenStream,
    /// All the uses in the code.
    uses: &'r [Use],
    /// The variables that the code binds itself, and that have no other name yet.
    fresh: Variables,
    /// The variables that something else stands for, in this code only.
    replaced: BTreeMap<VariableId, Expr>,
    is_deferred: bool,
    /// The next expression is a method call whose value is ignored.
    is_at_statement: bool,
    /// The code is the right side of `x = x.method(…)`.
    is_rebuilding: bool,
}

impl Rewriter<'_, '_> {
    fn use_of(&self, place: &Expr) -> Option<Use> {
        let used = self.writer.plan.uses[Mark::Use.of(place_root(place))?];
        (!self.is_plain(used.variable)).then_some(used)
    }

    /// Whether a variable is a plain one in this code, whatever its home.
    fn is_plain(&self, id: VariableId) -> bool {
        self.fresh.contains(&id) || self.replaced.contains_key(&id) || self.scope.taken.contains_key(&id)
    }

    /// Whether other branches may share what this use might move.
    fn is_shared(&self, used: &Use) -> bool {
        match self.writer.plan.home(used.variable) {
            Some(Home::StaysBorrowed) => self.writer.plan.is_late(used),
            home => home == Some(Home::PerBranch),
        }
    }

    /// The `PerBranch` of a variable that nothing else in this code needs, as a `&mut` from which it can be taken.
    fn source(&mut self, used: &Use, span: Span) -> Option<Expr> {
        let id = used.variable;
        let is_free = self.scope.owned.contains(&id) && !self.scope.open.contains_key(&id) && !self.is_deferred;
        let is_alone = self.uses.iter().filter(|it| it.variable == id && it.may_borrow()).count()
            <= usize::from(used.may_borrow());
        if self.writer.plan.home(id) != Some(Home::PerBranch)
            || !used.is_last
            || !is_free
            || !is_alone && used.access != Access::Drop
        {
            return None;
        }
        let name = located(self.writer.name(id), span);
        Some(match self.writer.borrowers(id, None, self.scope).filter(|_| used.access != Access::Drop) {
            Some(borrowers) => template!(span, [] => &mut #name[#borrowers].hand_on()),
            None => template!(span, [] => &mut #name),
        })
    }

    fn cloned(&mut self, place: Expr) -> Expr {
        let (span, runtime) = (start_of(place_root(&place)), self.writer.runtime());
        self.writer.is_exact = false;
        self.writer.segment.names_mode |= self.writer.mode.unknown;
        let mut clone = match self.writer.mode.unknown {
            true => template!(span, [place] => mode.cloned(&_0)),
            false => template!(span, [place] => #runtime::cloned(&_0)),
        };
        CLONE.put(&mut clone, ());
        clone
    }

    /// The value of a place that may be moved from, with the place's variable already replaced.
    fn moved(&mut self, used: &Use, place: Expr, span: Span) -> Expr {
        let (runtime, plan) = (runtime(span), self.writer.plan);
        let is_whole = used.depth == Depth::Whole;
        if let Some(source) = self.source(used, span).filter(|_| is_whole) {
            return template!(span, [source] => #runtime::PerBranch::take(_0));
        }
        let is_changed = plan.home(used.variable) == Some(Home::PerBranch)
            && self.writer.program.variables[used.variable].is_mutable;
        let may_move = match used.access {
            Access::Match => matches!(used.depth, Depth::Whole | Depth::Field) && (used.is_last || is_changed),
            // Inside nested loops, a last use may not be seen to be one.
            _ => used.depth != Depth::Element && (used.is_last || !is_whole || is_changed && used.context.nest > 0),
        };
        if may_move { self.cloned(place) } else { place }
    }

    /// A fork's arguments are evaluated after the locals have been handed on, so what they take is taken before.
    fn early(&mut self, used: &Use, value: Expr, span: Span) -> Expr {
        if !used.context.is_argument || self.is_deferred {
            return value;
        }
        let (name, value) = (self.fresh("argument", span), self.writer.finished(value));
        self.code.extend(quote_spanned!(name.span()=> let mut #name = #value;));
        syn::parse_quote!(#name)
    }

    fn fresh(&mut self, name: &str, span: Span) -> Ident {
        fresh_name(self.writer.program, self.writer.function, name, span)
    }

    fn place(&mut self, expr: &mut Expr) {
        let (used, span) = (self.use_of(expr), start_of(place_root(expr)));
        let is_copy = self.writer.program.type_of(expr, &self.writer.program.functions[self.writer.function]).is_copy();
        self.rename(expr);
        let Some(used) = used else { return };
        match used.access {
            Access::Value | Access::Drop | Access::Match if self.is_shared(&used) && !used.context.is_captured => {
                if self.is_deferred {
                    self.note_argument(&used);
                }
                let value = if is_copy { take(expr) } else { self.moved(&used, take(expr), span) };
                *expr = if used.access == Access::Match { value } else { self.early(&used, value, span) };
            }
            // The segment still needs the reference itself, to close its loan.
            Access::Value | Access::Drop
                if used.depth == Depth::Whole && self.writer.plan.home(used.variable) == Some(Home::Loan) =>
            {
                *expr = template!(span, [take(expr)] => (&mut *_0));
            }
            _ => self.note_argument(&used),
        }
    }

    /// The closure that makes a fork's call borrows what its arguments name.
    fn note_argument(&mut self, used: &Use) {
        let home = self.writer.plan.home(used.variable);
        let is_borrowed = used.may_borrow()
            && !matches!(self.writer.program.variables[used.variable].ty, crate::ty::Ty::Shared(_) if !used.context.is_deferred && used.access != Access::Share || used.depth != Depth::Whole);
        let is_parked_earlier =
            self.writer.plan.is_left_in_place(used) && self.scope.touched.iter().all(|(id, _)| *id != used.variable);
        let is_here = home.is_some() && !is_parked_earlier;
        if used.context.is_argument && is_here && (is_borrowed || matches!(home, Some(Home::Found | Home::Loan))) {
            let owners = self.writer.plan.owners_of(used.variable).filter(|_| home == Some(Home::Found));
            self.scope.temporaries.get_or_insert_default().extend(owners.chain([used.variable]));
        }
    }

    /// Replaces the variable that a place starts from.
    fn rename(&mut self, place: &mut Expr) {
        match bare_mut(place) {
            Expr::Field(syn::ExprField { base, .. })
            | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: base, .. }) => self.rename(base),
            Expr::Index(index) => {
                self.rename(&mut index.expr);
                self.visit_expr_mut(&mut index.index);
            }
            root @ Expr::Path(_) => {
                let (Some(id), span) = (variable(root), start_of(root)) else { return };
                Mark::Use.take(root);
                if self.fresh.contains(&id) {
                    return;
                }
                if let Some(place) = self.replaced.get(&id).cloned().or_else(|| self.writer.place(id, self.scope, span))
                {
                    *root = place;
                }
            }
            value => self.visit_expr_mut(value),
        }
    }

    /// A local's last method call may take `self`. Its type says whether it can be given a value of its own.
    fn last_call(&mut self, expr: &mut Expr) -> bool {
        // `state.job.finish();` is there for what it changes.
        let is_statement = std::mem::take(&mut self.is_at_statement);
        let Expr::MethodCall(syn::ExprMethodCall { receiver, args, method, .. }) = expr else { return false };
        let Some(used) =
            self.use_of(receiver).filter(|it| is_place(receiver) && self.is_shared(it) && !self.is_deferred)
        else {
            return false;
        };
        let is_open = self.scope.open.contains_key(&used.variable);
        let may_consume = match used.access {
            Access::Unknown(Hint::Consumes) => {
                !is_statement && (used.is_last || used.depth == Depth::Field)
                    || used.is_last && used.depth == Depth::Whole
            }
            // Inside a branch or a loop, the value would be dropped with that, which is too soon for a guard.
            Access::Unknown(Hint::None) => {
                used.is_last && !is_open && !self.writer.plan.is_nested(&used) && !used.context.is_argument
            }
            _ => false,
        };
        if !may_consume || !matches!(used.depth, Depth::Whole | Depth::Field) {
            return false;
        }
        let (span, runtime) = (start_of(place_root(receiver)), self.writer.runtime());
        let is_mutable = self.writer.program.variables[used.variable].is_mutable;
        let is_doubtful = used.access == Access::Unknown(Hint::None);
        // If the method may change a field, it is the whole local that has to be taken.
        let source = self.source(&used, span).filter(|_| used.depth == Depth::Whole || is_mutable && is_doubtful);
        let receiver = if source.is_some() { place_root_mut(receiver) } else { &mut **receiver };
        self.rename(receiver);
        args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
        let of_cell = (method == "into_inner")
            .then(|| quote_spanned!(crate::syntax::generated(span)=> use #runtime::IntoInner as _;));
        let plan = self.writer.plan;
        let changes = |it: &Use| {
            matches!(it.access, Access::Mutate | Access::Assign | Access::Unknown(Hint::Mutates))
                && (it.context.is_argument || plan.is_late(it))
        };
        let needs_clone = self.writer.mode.unknown
            && is_mutable
            && (plan.all_uses(used.variable).any(changes) || crate::std_names::always_consumes(&name_of(method)));
        let question = if needs_clone { "LastUseOfCloned" } else { "LastUse" };
        let question = Ident::new(question, crate::syntax::generated(span));
        let way = template!(span, [receiver.clone()] => { use #runtime::#question as _; #of_cell (&&&&#runtime::type_of(&_0)).last_use() });
        // A change to a clone would be lost, so `rustc` has to refuse it.
        let is_taken = source.is_some();
        let mutability = is_taken.then(|| quote_spanned!(crate::syntax::generated(span)=> mut));
        let value = match source {
            Some(source) => template!(span, [way, source] => (_0).take(_1)),
            None if needs_clone => {
                self.writer.segment.names_mode = true;
                template!(span, [way, take(receiver)] => mode.receiver(_0, &_1))
            }
            None => template!(span, [way, take(receiver)] => (_0).of(&_1)),
        };
        let slot = self.fresh("receiver", span);
        self.writer.is_exact = false;
        *receiver = syn::parse_quote!(#slot);
        self.brief_call(expr);
        // This may be in a loop, which could not assign to the same variable twice.
        if !is_taken && !used.is_last {
            *expr = template!(span, [value, take(expr)] => (match (_0) { #slot => _1 }));
            return true;
        }
        if is_taken && !self.is_rebuilding {
            self.writer.declare_slot(used.variable, &slot, self.code);
        } else {
            self.code.extend(quote_spanned!(slot.span()=> let #mutability #slot;));
        }
        self.scope.temporaries.get_or_insert_default().insert(used.variable);
        *expr = template!(span, [value, take(expr)] => (#slot = _0, _1).1);
        true
    }

    /// A `move` closure has to take the values of its variables, not the pointers that stand for them.
    fn move_closure(&mut self, expr: &mut Expr) {
        let inside: Vec<Use> = marked_in(expr).into_iter().map(|at| self.writer.plan.uses[at]).collect();
        let runtime = self.writer.runtime();
        let (span, mut lets, outer) = (start_of(expr), TokenStream::new(), self.replaced.clone());
        for id in inside.iter().map(|it| it.variable).collect::<Variables>() {
            let used = *inside.iter().rfind(|it| it.variable == id).expect("it is used");
            let used = Use { access: Access::Value, depth: Depth::Whole, ..used };
            let is_loan = self.writer.plan.home(id) == Some(Home::Loan);
            if self.is_plain(id) || !is_loan && self.writer.plan.home(id) != Some(Home::PerBranch) {
                continue;
            }
            let place = self.writer.place(id, self.scope, span).expect("it has another name");
            let value = match self.source(&used, span) {
                _ if is_loan && self.scope.open.get(&id) == Some(&Open::Read) => place,
                _ if is_loan => template!(span, [place] => &mut *_0),
                Some(source) => template!(span, [source] => #runtime::PerBranch::take(_0)),
                None => self.cloned(place),
            };
            let (name, value) = (self.writer.name(id), self.early(&used, value, span));
            let (name, value) = (self.fresh(&name_of(&name), span), self.writer.finished(value));
            lets.extend(quote_spanned!(name.span()=> let mut #name = #value;));
            // A body in the closure has to see that it is a variable, to take it in.
            let mut path = syn::parse_quote!(#name);
            Mark::Variable.put(&mut path, id);
            self.replaced.insert(id, renamed(path, span));
        }
        let was_deferred = std::mem::replace(&mut self.is_deferred, true);
        visit_mut::visit_expr_mut(self, expr);
        (self.is_deferred, self.replaced) = (was_deferred, outer);
        if !lets.is_empty() {
            *expr = template!(span, [take(expr)] => { #lets _0 });
        }
    }

    /// `local = value` needs no clone of the old value.
    fn assignment(&mut self, expr: &mut Expr) {
        let Expr::Assign(assign) = expr else { unreachable!("the caller matched it") };
        if is_rebuilt(assign) {
            // If the method only borrows the old value, that has to end with the assignment.
            let (outer, kept) = (std::mem::take(self.code), self.scope.temporaries.clone());
            let was_rebuilding = std::mem::replace(&mut self.is_rebuilding, true);
            self.visit_expr_mut(&mut assign.right);
            self.is_rebuilding = was_rebuilding;
            let inner = std::mem::replace(self.code, outer);
            self.scope.temporaries = kept;
            if !inner.is_empty() {
                *assign.right = template!(assign.eq_token.span, [take(&mut assign.right)] => { #inner _0 });
            }
        } else {
            self.visit_expr_mut(&mut assign.right);
        }
        let (span, runtime, mut stores) = (assign.eq_token.span, self.writer.runtime(), Vec::new());
        let mut assignees = Assignees { rewriter: self, stores: &mut stores };
        assignees.visit_expr_mut(&mut assign.left);
        let (names, locals): (Vec<_>, Vec<_>) = stores.into_iter().unzip();
        if let ([local], true) = (&locals[..], is_place(&assign.left)) {
            *expr = template!(span, [take(&mut assign.right)] => #runtime::PerBranch::assign(#runtime::PerBranch::type_of(&#local).coerce(_0), &mut #local));
        } else if !locals.is_empty() {
            *expr = template!(span, [take(expr)] => { #(let #names;)* _0; #(#runtime::PerBranch::assign(#names, &mut #locals);)* });
        }
    }

    /// A call that captures nothing can leave the segment as `?` does.
    fn brief_call(&mut self, expr: &mut Expr) {
        let Some(site) =
            self.writer.program.shifting_site(expr).filter(|_| !self.is_deferred && !matches!(expr, Expr::Path(_)))
        else {
            return;
        };
        if crate::closures::lower::is_fork(self.writer.program, self.writer.region, site) {
            return;
        }
        let (span, runtime) = (start_of(expr), self.writer.runtime());
        if matches!(site.kind, SiteKind::Macro | SiteKind::LocalCall)
            || !site.closures.is_empty() && self.writer.program.variant_mode(expr).is_some()
        {
            let problem = "this shifts inside a macro or a closure, in code that may be resumed more than once";
            let error = crate::syntax::refusal(span, problem, "make the shifting call outside it, or from a function");
            *expr = Expr::Verbatim(error.into_compile_error());
            return;
        }
        let is_abort = self.writer.program.operations.at(site.id) == Some(Operation::Abort);
        let mut call = self.writer.program.with_context(take(expr), template!(span, [] => cx.brief().pass()));
        let attributes = attributes_mut(&mut call).map(std::mem::take).unwrap_or_default();
        let outcome = template!(span, [call] => match _0.returned(&mut cx) {
            #runtime::Some(value) => value,
            #runtime::None => return cx.left(),
        });
        let outcome = if is_abort { emit::reachable(outcome) } else { outcome };
        *expr = Expr::Paren(syn::ExprParen {
            attrs: attributes,
            paren_token: syn::token::Paren(crate::syntax::generated(span)),
            expr: Box::new(outcome),
        });
    }
}

impl VisitMut for Rewriter<'_, '_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
    fn visit_pat_mut(&mut self, _: &mut syn::Pat) {}
    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        if let Stmt::Local(syn::Local { init: Some(init), .. }) = stmt
            && let Expr::Reference(borrow) = &*init.expr
            && let Some(used) = self.use_of(&borrow.expr).filter(|it| it.access == Access::Touch)
            && self.writer.place(used.variable, self.scope, self.writer.span).is_some()
        {
            *init.expr = template!(self.writer.span, [] => ());
        }
        self.is_at_statement = matches!(stmt, Stmt::Expr(Expr::MethodCall(_), Some(_)));
        visit_mut::visit_stmt_mut(self, stmt);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_place(expr) {
            return self.place(expr);
        }
        if self.last_call(expr) {
            return;
        }
        if let Some(used) = dropped(expr).and_then(|it| self.use_of(it))
            && let Some(source) = self.source(&used, start_of(expr))
            && let Expr::Call(call) = expr
        {
            let (span, runtime) = (start_of(&call.func), self.writer.runtime());
            let check = template!(span, [take(&mut call.func)] => #runtime::same_function(_0, #runtime::drop::<()>));
            *expr = template!(span, [check, source] => { _0; #runtime::PerBranch::release(_1) });
            return;
        }
        match expr {
            Expr::Closure(syn::ExprClosure { capture: Some(_), .. })
            | Expr::Async(syn::ExprAsync { capture: Some(_), .. }) => self.move_closure(expr),
            _ if is_deferred(expr) => {
                let was_deferred = std::mem::replace(&mut self.is_deferred, true);
                visit_mut::visit_expr_mut(self, expr);
                self.is_deferred = was_deferred;
            }
            Expr::Assign(assign) if Mark::Captured.get(&assign.attrs).is_none() => self.assignment(expr),
            Expr::Match(whole) => {
                self.visit_expr_match_mut(whole);
                self.writer.guard_original_in(whole);
            }
            _ => {
                visit_mut::visit_expr_mut(self, expr);
                self.brief_call(expr);
                if let Some(exit) = Exit::of(expr).filter(|_| !self.is_deferred) {
                    let value = match expr {
                        Expr::Return(syn::ExprReturn { expr: value, .. })
                        | Expr::Break(syn::ExprBreak { expr: value, .. }) => value.take(),
                        _ => None,
                    };
                    *expr = self.writer.leave(exit, value.map(|it| *it), false, self.scope);
                }
            }
        }
    }
}

/// Goes through the left side of an assignment, and puts a new name in the place of each `PerBranch`.
struct Assignees<'x, 'r, 'a> {
    rewriter: &'x mut Rewriter<'r, 'a>,
    stores: &'x mut Vec<(Ident, Ident)>,
}

impl VisitMut for Assignees<'_, '_, '_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if !is_place(expr) {
            return visit_mut::visit_expr_mut(self, expr);
        }
        let this = &mut *self.rewriter;
        let is_replaced = |it: &Use| {
            it.access == Access::Assign
                && this.writer.plan.home(it.variable) == Some(Home::PerBranch)
                && !this.scope.open.contains_key(&it.variable)
        };
        let Some(used) = this.use_of(expr).filter(is_replaced) else { return this.place(expr) };
        let span = start_of(bare(expr));
        let (name, local) = (this.fresh("assigned", span), located(this.writer.name(used.variable), span));
        *expr = syn::parse_quote!(#name);
        self.stores.push((name, local));
    }
}
