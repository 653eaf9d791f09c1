//! How a segment declares a variable, gets at it, and hands it on to the next.

use super::{Scope, Writer};
use crate::closures::ir::{Recipe, Role, Variables};
use crate::closures::lower::matched_again;
use crate::closures::plan::{Home, needed_by};
use crate::closures::{fresh_name, renamed};
use crate::emit::generated_call;
use crate::ids::VariableId;
use crate::program::Part;
use crate::syntax::hygiene::is_generated;
use crate::syntax::marks::{Mark, variable, variables_bound, variables_free};
use crate::syntax::template::template;
use crate::syntax::{bare, generated, mentions, name_of, start_of};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use std::collections::BTreeMap;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident};

/// How a segment has got at a variable.
#[derive(Clone, Copy, PartialEq)]
pub enum Open {
    /// A `PerBranch`, through a plain `&mut`.
    Pointer,
    /// A loan, through a `&`.
    Read,
    /// A loan, through a `&mut`.
    Write,
    /// A loan, through a `&mut` that the function may return.
    Leaked,
    Found,
}

/// What a segment does just before a fork.
#[derive(Default)]
pub struct Departure {
    pub code: TokenStream,
    /// The names of the variables that could not simply be moved on.
    handed: BTreeMap<VariableId, Ident>,
    pub leaves_locals: bool,
    /// Questions to the types of what may borrow from the locals that go on. Those stay behind too if any may.
    pub doubts: Vec<TokenStream>,
}

impl Departure {
    /// Whether this local stays behind as well as going on.
    pub fn is_shared(&self, id: VariableId) -> bool {
        self.handed.contains_key(&id)
    }
}

impl Writer<'_> {
    /// A variable's generated name, which nothing shadows.
    pub(super) fn name(&mut self, id: VariableId) -> Ident {
        if let Some(name) = &self.program.variables[id].generated_name {
            return name.clone();
        }
        let written = self.program.variables[id].ident.clone();
        let name = match name_of(&written) {
            name if name == "self" => "this".to_owned(),
            // Hygiene does not keep this apart from a pattern that an earlier pass has made, such as a second `__item`.
            name if is_generated(written.span()) => name.replacen("__", "_", 1),
            name => name,
        };
        let name = fresh_name(self.program, self.function, &name, written.span());
        self.program.variables[id].generated_name.insert(name).clone()
    }

    /// A name such as `board_loan`.
    pub(super) fn name_for(&mut self, id: VariableId, role: &'static str) -> Ident {
        if !self.names.contains_key(&(id, role)) {
            let name = self.name(id);
            let name = fresh_name(self.program, self.function, &format!("{}_{role}", name_of(&name)), name.span());
            self.names.insert((id, role), name);
        }
        self.names[&(id, role)].clone()
    }

    /// The name of what frames hold for a variable.
    pub(super) fn carried_name(&mut self, id: VariableId) -> Ident {
        if self.plan.home(id) == Some(Home::Loan) { self.name_for(id, "loan") } else { self.name(id) }
    }

    /// What the user's name for a variable stands for here, if that is something else.
    pub(super) fn place(&mut self, id: VariableId, scope: &Scope, span: Span) -> Option<Expr> {
        if let Some(place) = scope.around.get(&id) {
            return Some(place.clone());
        }
        let (name, is_pointer) = match self.plan.home(id)? {
            _ if scope.taken.contains_key(&id) => (scope.taken[&id].clone(), false),
            Home::Stays | Home::StaysBorrowed if self.program.variables[id].ident != "self" => return None,
            Home::PerBranch if scope.open.contains_key(&id) => (self.name_for(id, "ref"), true),
            home => (self.name(id), home == Home::PerBranch),
        };
        let mut path = Expr::Path(syn::ExprPath { attrs: Vec::new(), qself: None, path: located(name, span).into() });
        Mark::Variable.put(&mut path, id);
        Mark::Renamed.put(&mut path, ());
        Some(if is_pointer { template!(span, [path] => (*_0)) } else { renamed(path, span) })
    }

    /// Follows the `let` or the pattern that binds these variables.
    pub(super) fn declare(&mut self, variables: &[VariableId], scope: &mut Scope) -> TokenStream {
        variables.iter().map(|&id| self.declare_one(id, scope)).collect()
    }

    fn declare_one(&mut self, id: VariableId, scope: &mut Scope) -> TokenStream {
        let (variable, home) = (self.program.variables[id].clone(), self.plan.home(id).expect("the body declares it"));
        let (span, runtime) = (generated(variable.ident.span()), self.runtime());
        let is_named = variable.is_temporary || variable.ident == "self";
        let written = if is_named { self.name(id) } else { variable.ident.clone() };
        let is_initialised = self.plan.declared[&id].is_initialised;
        // Its `mut` would be warned of, now that another variable is changed in its place.
        let touch = (variable.is_mutable && !is_named).then(|| quote_spanned!(span=> let _ = &mut #written;));
        let is_undecided = self.plan.is_lost(id) && self.plan.perhaps_across.contains(&id);
        let mut code = if is_undecided { TokenStream::new() } else { self.clone_check(id, quote!(&#written), None) };
        // A check would hide the warning that a variable is unused.
        let is_checkable = self.plan.all_uses(id).next().is_some() || name_of(&variable.ident).starts_with('_');
        if self.plan.order.plain.contains(&id) && is_initialised && is_checkable {
            code.extend(quote_spanned!(span=> #runtime::is_plain_data(&#written);));
        }
        code.extend(match home {
            Home::Stays | Home::StaysBorrowed => {
                let is_certain = variable.is_temporary || variable.ident == "self" || matches!(variable.annotation, Some(syn::Type::Reference(_)));
                let is_copy = variable.is_copied() && is_initialised && (is_certain || is_checkable);
                scope.staying.extend((!is_copy).then_some(id));
                // Its type may be a guess, and a value with a destructor would be dropped too soon.
                let is_checked = is_copy && !is_certain;
                if is_checked { quote_spanned!(span=> #runtime::copied(&#written);) } else { TokenStream::new() }
            }
            Home::PerBranch => {
                let (name, ty) = (self.name(id), variable.annotation.iter());
                self.is_exact = false;
                if !is_initialised {
                    quote_spanned!(span=> let mut #name #(: #runtime::PerBranch<#ty, _>)* = #runtime::PerBranch::empty(&cx);)
                } else if variable.is_mutable || self.may_write_through(id) {
                    let (pointer, opened) = (self.name_for(id, "ref"), self.name_for(id, "opened"));
                    scope.open.insert(id, Open::Pointer);
                    quote_spanned! {span=>
                        #touch
                        let (value, mut #name) = (#written, #runtime::PerBranch::empty(&cx));
                        let (#pointer, #opened) = #runtime::PerBranch::start(&mut #name, value);
                    }
                } else {
                    quote_spanned!(span=> let mut #name = #runtime::PerBranch::new(#written, &cx);)
                }
            }
            Home::Copied => {
                let pattern = self.received(&[id]).remove(0);
                quote_spanned!(span=> #touch let #pattern = #runtime::copied(&#written);)
            }
            _ if is_named => TokenStream::new(),
            _ => {
                let name = self.name(id);
                quote_spanned!(span=> #touch let mut #name = #written;)
            }
        });
        match home {
            Home::Found => _ = scope.open.insert(id, Open::Found),
            Home::Copied | Home::Moved | Home::PerBranch => scope.owned.push(id),
            _ => {}
        }
        if is_initialised {
            code.extend(self.touch(id, scope));
        }
        code
    }

    /// Whether a local that is in a `PerBranch` only for its drop may be a `&mut`, on which a method is called.
    fn may_write_through(&self, id: VariableId) -> bool {
        self.plan.order.followers.contains(&id)
            && self.plan.all_uses(id).any(|it| !self.plan.is_late(it) && !it.access.is_read())
    }

    /// Has `rustc` name the variable, and point at the shift, if branches need a clone that they cannot have.
    ///
    /// `value` is a `&` to the variable. If only `rustc` knows the fork's mode, `flag` says whether that clones, and `value`
    /// stands for the variable's type.
    pub(super) fn clone_check(&self, id: VariableId, value: TokenStream, flag: Option<TokenStream>) -> TokenStream {
        let (variable, declared) = (&self.program.variables[id], &self.plan.declared[&id]);
        let is_named = declared.is_initialised && !is_generated(variable.ident.span()) && variable.ident != "self";
        let Some(&fork) = self.plan.across.get(&id).filter(|_| is_named) else { return TokenStream::new() };
        let (span, runtime, name) = (generated(fork), self.runtime(), name_of(&variable.ident));
        let [message, note] = if self.plan.is_cloned(id) {
            [
                format!("`{name}` is changed or moved after a multi-shot shift, but `{{T}}` is not `Clone`"),
                format!(
                    "derive `Clone`, or make `{name}` after the shift; if one resumption is enough, take an `OnceCont`"
                ),
            ]
        } else if self.plan.is_lost(id) {
            [
                format!("`{name}` is a `&mut` that a resumption could not find again in its own copy of the owner"),
                format!(
                    "borrow `{name}` after the shift, or name the field or element itself, as in `&mut self.items[at]`"
                ),
            ]
        } else {
            return TokenStream::new();
        };
        let label = format!("this may be resumed more than once, and each resumption needs its own `{name}`");
        // `rustc` reports the argument, whose parentheses have the fork's span.
        let argument = quote_spanned!(fork=> (#runtime::identity)(#value));
        let check = match flag {
            None => quote_spanned! {span=>
                trait Forks<T> {}
                #[diagnostic::do_not_recommend]
                impl<T: ::core::clone::Clone> Forks<T> for () {}
                fn check<T>(_: &T) where (): Forks<T> {}
                check(#argument);
            },
            Some(flag) => quote_spanned! {span=>
                trait OneShot<T> {}
                #[diagnostic::do_not_recommend]
                impl<T> OneShot<T> for #runtime::No {}
                fn check<T, Clones: OneShot<T>>(_: Clones, _: #runtime::TypeOf<T>) {}
                check(#flag, #argument);
            },
        };
        quote_spanned!(span=> { #[diagnostic::on_unimplemented(message = #message, label = #label, note = #note)] #check })
    }

    /// Notes that a variable may now borrow from this segment, and keeps its type for asking later whether it can.
    pub(super) fn touch(&mut self, id: VariableId, scope: &mut Scope) -> TokenStream {
        if self.plan.home(id).is_none_or(|home| matches!(home, Home::Loan))
            || scope.touched.iter().any(|(known, _)| *known == id)
        {
            return TokenStream::new();
        }
        let is_root = |owner| matches!(self.plan.home(owner), Some(Home::PerBranch | Home::Loan));
        let is_asked = self.plan.owners_of(id).any(is_root) && self.plan.home(id) != Some(Home::Found);
        let is_empty = !self.plan.declared[&id].is_initialised && self.plan.home(id) != Some(Home::PerBranch);
        // A question about a type that is still open would be answered as if it borrowed nothing.
        let is_open = self.plan.declared[&id].is_typed_later && self.program.may_borrow(&self.program.variables[id].ty);
        if !is_asked || is_empty || is_open {
            scope.touched.push((id, None));
            return TokenStream::new();
        }
        let (span, runtime, ty) = (self.span, self.runtime(), self.name_for(id, "type"));
        scope.touched.push((id, Some(ty.clone())));
        if self.plan.home(id) == Some(Home::PerBranch) && !scope.open.contains_key(&id) {
            let name = self.name(id);
            return quote_spanned!(span=> let #ty = #runtime::PerBranch::type_of(&#name););
        }
        let written = self.program.variables[id].ident.clone();
        let place = self.place(id, scope, span).map_or(quote!(#written), |place| self.finished(place));
        quote_spanned!(span=> let #ty = #runtime::type_of(&#place);)
    }

    /// Gives the segment a plain reference to a local or a loan, unless it has one.
    pub(super) fn open(&mut self, id: VariableId, how: Open, scope: &mut Scope, span: Span) -> TokenStream {
        if scope.open.contains_key(&id) || scope.around.contains_key(&id) {
            return TokenStream::new();
        }
        let (span, runtime) = (generated(span), self.runtime());
        let (name, carried) = (self.name(id), located(self.carried_name(id), span));
        // Once a part of an open local is borrowed, nothing can ask for the type of the whole.
        let touch = (how == Open::Pointer).then(|| self.touch(id, scope));
        scope.open.insert(id, how);
        // This is also what keeps one-shot code from holding a loan that has no proxy. A coroutine only leaks it.
        self.is_exact = false;
        let hold = |this: &mut Self| {
            let hold = this.name_for(id, "hold");
            (quote_spanned!(span=> let mut #hold = #runtime::Hold::new(&cx);), hold)
        };
        match how {
            Open::Pointer => {
                let (pointer, opened) = (self.name_for(id, "ref"), self.name_for(id, "opened"));
                quote_spanned!(span=> #touch let (#pointer, #opened) = #runtime::PerBranch::open(&mut #carried);)
            }
            Open::Read => {
                let (declared, hold) = hold(self);
                quote_spanned!(span=> #declared let #name = #carried.read(&#hold, &cx);)
            }
            Open::Write => {
                let ((declared, hold), writing) = (hold(self), self.name_for(id, "writing"));
                quote_spanned!(span=> #declared let (#name, #writing) = #carried.write(&#hold, &cx);)
            }
            Open::Leaked => {
                let loan = self.loan_to_leak(id, &carried);
                quote_spanned!(span=> let #name = #loan.leak(&cx);)
            }
            Open::Found => unreachable!("`find` does that"),
        }
    }

    pub(super) fn recipe(&self, id: VariableId) -> Option<&Recipe> {
        if let Some(&Role::Found(at)) = self.body.roles.get(&id) { Some(&self.body.recipes[at]) } else { None }
    }

    pub(super) fn roots_of(&self, id: VariableId) -> Variables {
        let is_root = |id: &VariableId| matches!(self.plan.home(*id), Some(Home::PerBranch | Home::Loan));
        needed_by(&self.body.roles, &self.body.recipes, id).into_iter().chain([id]).filter(is_root).collect()
    }

    /// Finds a variable again, and first those that its recipe needs. Their roots are open.
    pub(super) fn find(&mut self, id: VariableId, scope: &mut Scope) -> TokenStream {
        let Some(recipe) = self.recipe(id).filter(|_| !scope.open.contains_key(&id)).cloned() else {
            return TokenStream::new();
        };
        let mut code: TokenStream =
            variables_free(&recipe.value).into_iter().map(|needed| self.find(needed, scope)).collect();
        let (bound, runtime) = (variables_bound(&recipe.pattern), self.runtime());
        scope.open.extend(bound.iter().map(|&id| (id, Open::Found)));
        code.extend(self.ask_about_recipe(&recipe.value, scope));
        code.extend(self.substituted(matched_again(recipe.pattern, recipe.value), scope));
        for id in bound {
            let name = self.name(id);
            let is_checked = recipe.is_checked && self.plan.all_uses(id).any(|it| self.plan.is_late(it));
            let value =
                if is_checked { quote_spanned!(name.span()=> #runtime::exclusive(#name)) } else { quote!(#name) };
            code.extend(quote_spanned!(name.span()=> let mut #name = #value;));
        }
        code
    }

    /// Code that finds these values in a root, given that the root's name is a `&mut` to it.
    pub(super) fn finder(
        &mut self,
        root: VariableId,
        values: &[&Expr],
        scope: &Scope,
    ) -> (Ident, TokenStream, Vec<TokenStream>) {
        let (name, mut inner) = self.finder_scope(root, scope);
        let code = self.find_all(values, &mut inner);
        (name, code, values.iter().map(|&value| self.substituted(value.clone(), &inner)).collect())
    }

    /// The name of a finder's parameter, and the scope inside it.
    pub(super) fn finder_scope(&mut self, root: VariableId, scope: &Scope) -> (Ident, Scope) {
        let (is_local, mut inner) = (self.is_local(root), Scope { is_finder: true, ..scope.next(Vec::new()) });
        inner.open.insert(root, if is_local { Open::Pointer } else { Open::Write });
        (if is_local { self.name_for(root, "ref") } else { self.name(root) }, inner)
    }

    /// Finds the variables of these values again.
    pub(super) fn find_all(&mut self, values: &[&Expr], scope: &mut Scope) -> TokenStream {
        values.iter().flat_map(|value| variables_free(value)).map(|id| self.find(id, scope)).collect()
    }

    /// A piece of a recipe, with the names that its variables have in this scope.
    pub(super) fn substituted(&mut self, mut piece: impl Part, scope: &Scope) -> TokenStream {
        piece.visit(&mut Substitute { writer: self, scope });
        let piece = self.finished(piece);
        self.repeats_iterators = self.repeats_iterators || mentions(&piece, "repeatable");
        piece
    }

    /// Asks the types of what may borrow from a variable. `None` means that nothing can.
    ///
    /// `live` are the variables that are used later.
    pub(super) fn borrowers(
        &mut self,
        owner: VariableId,
        live: Option<&Variables>,
        scope: &Scope,
    ) -> Option<TokenStream> {
        let (span, runtime) = (self.span, self.runtime());
        let mut certain = scope.temporaries.as_ref().is_some_and(|it| it.contains(&owner));
        let mut questions = Vec::new();
        for (id, ty) in scope.touched.iter().filter(|(id, _)| *id != owner && self.plan.may_borrow(*id, owner)) {
            let is_live = live.is_none_or(|live| live.contains(id)) && self.plan.home(*id) != Some(Home::Found);
            let is_there =
                scope.staying.contains(id) || scope.owned.contains(id) && self.plan.home(*id) != Some(Home::Copied);
            match ty {
                _ if !is_live && !is_there => {}
                None => certain = true,
                Some(ty) if is_live => questions.push(quote_spanned!(span=> (&&#ty).borrows())),
                Some(ty) => questions.push(quote_spanned!(span=> (&&&#ty).borrows_when_dropped())),
            }
        }
        match () {
            () if certain => Some(quote_spanned!(span=> #runtime::MayBorrow)),
            () if questions.is_empty() => None,
            () => {
                Some(quote_spanned!(span=> { use #runtime::{Borrows as _, BorrowsWhenDropped as _}; #(#questions)|* }))
            }
        }
    }

    /// Ends the segment's use of a loan, and of what it has found there.
    pub(super) fn close(&mut self, id: VariableId, borrowers: Option<TokenStream>, scope: &mut Scope) -> TokenStream {
        let (span, runtime, name) = (self.span, self.runtime(), self.name(id));
        let found: Vec<_> =
            scope.open.keys().copied().filter(|&it| it != id && self.roots_of(it).contains(&id)).collect();
        found.iter().for_each(|it| _ = scope.open.remove(it));
        match (scope.open.remove(&id), borrowers) {
            (Some(Open::Leaked), _) => {
                let carried = self.carried_name(id);
                let loan = self.loan_to_leak(id, &carried);
                quote_spanned!(span=> #loan.give_back(#name, &cx);)
            }
            (Some(Open::Read | Open::Write), None) => {
                let hold = self.name_for(id, "hold");
                quote_spanned!(span=> #runtime::drop(#hold);)
            }
            (Some(how @ (Open::Read | Open::Write)), Some(borrowers)) => {
                let (hold, writing) =
                    (self.name_for(id, "hold"), (how == Open::Write).then(|| self.name_for(id, "writing")).into_iter());
                scope.temporaries.get_or_insert_default();
                quote_spanned!(span=> #(#writing.end(#name);)* #hold[#borrowers].close();)
            }
            _ => TokenStream::new(),
        }
    }

    /// Makes the segment's variables ready for a fork. `handed` go on, and `live` may be used later.
    pub(super) fn depart(&mut self, handed: &[VariableId], live: &Variables, scope: &mut Scope) -> Departure {
        let (span, mut departure) = (self.span, Departure::default());
        for id in scope.owned.clone() {
            let borrowers = self.borrowers(id, Some(live), scope);
            match (self.plan.home(id), borrowers) {
                (Some(Home::Loan), borrowers) => departure.code.extend(self.close(id, borrowers, scope)),
                (Some(Home::PerBranch), Some(borrowers)) if handed.contains(&id) => {
                    let (name, next) = (self.name(id), self.name_for(id, "next"));
                    departure.code.extend(if scope.open.contains_key(&id) {
                        let (pointer, opened) = (self.name_for(id, "ref"), self.name_for(id, "opened"));
                        quote_spanned!(span=> let #next = (#borrowers).hand_on(#opened, #pointer);)
                    } else {
                        quote_spanned!(span=> let #next = #name[#borrowers].hand_on();)
                    });
                    departure.handed.insert(id, next);
                    departure.doubts.push(borrowers);
                }
                (Some(Home::Copied), borrowers) => departure.leaves_locals |= borrowers.is_some(),
                _ => departure.leaves_locals |= !handed.contains(&id),
            }
        }
        let is_borrowed = |&(id, _): &(VariableId, _)| {
            self.plan.home(id) == Some(Home::Stays) && self.borrowers(id, Some(live), scope).is_some()
        };
        departure.leaves_locals |= scope.touched.clone().iter().any(is_borrowed);
        departure.leaves_locals |= !scope.staying.is_empty() || scope.temporaries.is_some();
        departure
    }

    /// The values of variables that go on after a fork.
    pub(super) fn handed(&mut self, variables: &[VariableId], departure: &Departure) -> Vec<TokenStream> {
        let name = |id: &VariableId| departure.handed.get(id).cloned().unwrap_or_else(|| self.carried_name(*id));
        variables.iter().map(name).map(|name| quote!(#name)).collect()
    }

    /// The patterns that take them back.
    pub(super) fn received(&mut self, variables: &[VariableId]) -> Vec<TokenStream> {
        let pattern = |&id: &VariableId| {
            let (variable, name) = (self.program.variables[id].clone(), self.carried_name(id));
            // `rustc` should still refuse a change to a variable that has no `mut`.
            let is_fixed = matches!(self.plan.home(id), Some(Home::Copied | Home::Moved))
                && !variable.is_mutable
                && !variable.is_temporary;
            if is_fixed { quote!(#name) } else { quote_spanned!(name.span()=> mut #name) }
        };
        variables.iter().map(pattern).collect()
    }

    /// Declares the variables that a segment was given again, oldest first, each with the slots that it may be moved to. They
    /// come in several groups, which would otherwise decide the order of their drops.
    pub(super) fn in_order(&mut self, given: &[VariableId], slots: &[(VariableId, Ident)]) -> TokenStream {
        let has_drop = |id: &VariableId| matches!(self.plan.home(*id), Some(Home::PerBranch | Home::Moved));
        let (given, mut code): (Vec<_>, _) = (given.iter().copied().filter(has_drop).collect(), TokenStream::new());
        for &id in &given {
            let (name, pattern) = (self.name(id), self.received(&[id]).remove(0));
            code.extend((given.len() > 1).then(|| quote_spanned!(self.span=> let #pattern = #name;)));
            let own = slots.iter().filter(|(owner, _)| *owner == id).map(|(_, slot)| slot);
            code.extend(quote_spanned!(self.span=> #(let mut #own;)*));
        }
        code
    }

    /// Declares a slot for a local's value, in `code` unless it can be next to the local, and so be dropped in its turn.
    pub(super) fn declare_slot(&mut self, id: VariableId, slot: &Ident, code: &mut TokenStream) {
        if self.segment.given.contains(&id) {
            self.segment.slots.push((id, slot.clone()));
        } else {
            code.extend(quote_spanned!(slot.span()=> let mut #slot;));
        }
    }

    /// A tuple that a frame can hold. `Locals` is implemented for twelve at a time.
    pub(super) fn locals(&self, parts: Vec<TokenStream>) -> TokenStream {
        let (span, runtime) = (self.span, self.runtime());
        let tuples = parts.chunks(12).map(|chunk| quote_spanned!(span=> (#(#chunk,)*)));
        tuples
            .reduce(|older, newer| quote_spanned!(span=> #runtime::And(#older, #newer)))
            .unwrap_or(quote_spanned!(span=> ()))
    }
}

/// A generated name, shown at this place in errors.
pub fn located(mut name: Ident, span: Span) -> Ident {
    name.set_span(generated(span));
    name
}

/// Gives the variables of a recipe their names in this segment.
struct Substitute<'a, 'b> {
    writer: &'a mut Writer<'b>,
    scope: &'a Scope,
}

impl Substitute<'_, '_> {
    /// `all[at]` or `*all[at]`, where `all` is a `Vec` of `&mut`. A finder has to take the item out, as its `Vec` ends with it.
    fn collected_item(&self, place: &Expr) -> Option<Expr> {
        let element = if let Expr::Unary(target) = place { &*target.expr } else { place };
        let Expr::Index(element) = bare(element) else { return None };
        generated_call(&self.writer.recipe(variable(&element.expr)?)?.value, "all_at")?;
        let (span, runtime) = (start_of(place), self.writer.runtime());
        Some(template!(span, [(*element.expr).clone(), (*element.index).clone()] => (*#runtime::picked(_0, _1))))
    }
}

impl VisitMut for Substitute<'_, '_> {
    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        field.colon_token.get_or_insert_default();
        self.visit_pat_mut(&mut field.pat);
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        if let Some(id) = Mark::Variable.get(&binding.attrs) {
            binding.ident = self.writer.name(id);
            binding.mutability.take_if(|_| binding.by_ref.is_none());
        }
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if self.scope.is_finder
            && let Some(item) = self.collected_item(expr)
        {
            *expr = item;
        }
        let Some(id) = Mark::Variable.of(expr) else { return visit_mut::visit_expr_mut(self, expr) };
        let span = start_of(expr);
        *expr = self.writer.place(id, self.scope, span).unwrap_or_else(|| {
            let name = located(self.writer.name(id), span);
            syn::parse_quote!(#name)
        });
    }
}
