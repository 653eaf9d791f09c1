//! Makes the recipe of an expression, from fields, indices, patterns, and accessors of the standard library.
//!
//! The names of those are listed here, but it is the receiver's type that has to prove a method to be the standard one.

use super::Lowerer;
use super::accessors::{accessed, called_on, read, receiver_of, unrivalled};
use super::patterns::{is_ambiguous, keep_found_names, matched_again};
use super::recipes::{advanced, is_mutable_place};
use crate::closures::ir::Role;
use crate::emit::{generated_call, is_generated_path, reborrowed, runtime};
use crate::ids::{Id, VariableId};
use crate::syntax::marks::{Mark, variable, variables_bound, variables_declared, variables_used};
use crate::syntax::template::{block_expr, template};
use crate::syntax::{bare, bare_mut, contains, is_place, name_of, start_of, take};
use crate::uses::is_constant;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprMethodCall, Pat, Stmt, UnOp};

/// What a standard method does with the `&mut` that it is called on or given.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// Gives a part of a collection, and can be called again.
    Access,
    /// Gives an iterator over a collection's parts.
    Iterate,
    /// Gives an iterator that can be made again, from one that can.
    Adapt,
    /// Gives some of an iterator's items, by calling the user's code.
    Filter,
    /// Gives one of an iterator's items.
    Search,
    /// Gives an iterator's items in a `Vec`.
    Collect,
    /// Takes an item out of such a `Vec`.
    Pick,
    /// Gives what is in an `Option` or a `Result`.
    Unwrap,
    /// Gives the same reference, if any, in an `Option` or a `Result`.
    Rewrap,
    /// Gives what is in an `Option` that it may have to fill first.
    Fill,
    /// Gives the value of a map's entry, which it may have to insert first.
    FillEntry,
    /// Gives the value of an entry that is occupied.
    Occupy,
}

pub fn step_of(call: &ExprMethodCall) -> Option<Step> {
    Some(match &*name_of(&call.method) {
        "get_mut" | "first_mut" | "last_mut" | "front_mut" | "back_mut" | "get_disjoint_mut" => Step::Access,
        "entry" | "split_at_mut" | "split_first_mut" | "split_last_mut" => Step::Access,
        "as_mut" | "as_deref_mut" | "as_mut_slice" | "as_mut_str" | "each_mut" => Step::Access,
        "iter_mut" | "values_mut" | "range_mut" | "chunks_mut" | "chunks_exact_mut" => Step::Iterate,
        "into_iter" | "enumerate" | "rev" | "flatten" if call.args.is_empty() => Step::Adapt,
        "skip" | "take" | "step_by" | "zip" | "chain" if call.args.len() == 1 => Step::Adapt,
        "filter" | "skip_while" | "take_while" => Step::Filter,
        "find" | "rfind" | "next" | "nth" | "last" | "min_by_key" | "max_by_key" | "min_by" | "max_by" => Step::Search,
        "collect" => Step::Collect,
        "swap_remove" | "remove" => Step::Pick,
        "unwrap" | "expect" => Step::Unwrap,
        "ok_or" | "ok_or_else" | "ok" => Step::Rewrap,
        "insert" | "get_or_insert" | "get_or_insert_with" | "get_or_insert_default" => Step::Fill,
        "or_insert" | "or_insert_with" | "or_default" => Step::FillEntry,
        "into_mut" => Step::Occupy,
        _ => return None,
    })
}

fn reborrowed_place(reborrow: &Expr) -> Option<&Expr> {
    let Expr::Block(block) = bare(reborrow) else { return None };
    let Expr::MethodCall(call) = generated_call(crate::syntax::block_tail(&block.block.stmts)?, "reborrowed")? else {
        return None;
    };
    Some(&call.receiver)
}

/// A recipe whose variable has an annotation, which may coerce the value.
pub fn coerced(recipe: Expr, ty: &syn::Type) -> Expr {
    let (span, runtime) = (start_of(&recipe), runtime(start_of(&recipe)));
    template!(span, [recipe] => #runtime::identity::<#ty>(_0))
}

pub fn nth(items: Expr, position: Expr) -> Expr {
    let (span, runtime) = (start_of(&items), runtime(start_of(&items)));
    template!(span, [items, position] => #runtime::Iterator::nth(&mut #runtime::repeatable(_0), _1))
}

/// The keys that a recipe needs. They will be the variables from `first` on.
pub struct Keys {
    pub first: VariableId,
    pub spans: Vec<proc_macro2::Span>,
}

/// Gives the keys their names, once they are declared.
pub struct NameKeys {
    pub first: VariableId,
    pub names: Vec<Expr>,
}

impl VisitMut for NameKeys {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match Mark::Variable.of(expr).and_then(|id| self.names.get(id.index().checked_sub(self.first.index())?)) {
            Some(name) => *expr = name.clone(),
            None => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

/// Each method gives the recipe of an expression, and changes the expression so that it keeps the recipe's keys.
pub struct Finder<'a, 'b> {
    /// `None` while it only asks whether there is a recipe.
    pub keys: Option<&'a mut Keys>,
    pub known: &'a Lowerer<'b>,
    /// The variables that the expression itself declares, and that its recipe declares again.
    pub inner: Vec<VariableId>,
}

impl Finder<'_, '_> {
    fn key(&mut self, span: proc_macro2::Span) -> Expr {
        let mut key = template!(span, [] => key);
        if let Some(keys) = &mut self.keys {
            Mark::Variable.put(&mut key, VariableId::from_index(keys.first.index() + keys.spans.len()));
            keys.spans.push(span);
        }
        key
    }

    fn keep(&mut self, value: &mut Expr) -> Expr {
        if is_constant(value) || generated_call(value, "kept").is_some() {
            return value.clone();
        }
        // `get_mut(&name)` keeps the name itself, which may have been moved or changed by the next fork.
        let (span, runtime, key) = (start_of(value), runtime(start_of(value)), self.key(start_of(value)));
        if let Expr::Reference(syn::ExprReference { mutability: None, .. }) = bare(value) {
            *value = template!(span, [take(value), key.clone()] => #runtime::keep_owned(_0, &mut _1));
            return template!(span, [key] => #runtime::kept_owned(&_0));
        }
        *value = template!(span, [take(value), key.clone()] => #runtime::keep(_0, &mut _1));
        template!(span, [key] => #runtime::kept(&_0))
    }

    fn is_reference(&self, id: VariableId) -> bool {
        self.inner.contains(&id) || self.known.is_reference(id)
    }

    pub fn place(&mut self, place: &mut Expr) -> Option<Expr> {
        let mut again = bare(place).clone();
        match (bare_mut(place), &mut again) {
            (Expr::Path(_), again) => {
                _ = variable(again).filter(|&id| self.is_reference(id) || self.known.is_mutable_root(id))?
            }
            (Expr::Field(field), Expr::Field(again)) => *again.base = self.place(&mut field.base)?,
            (Expr::Unary(it), Expr::Unary(again)) if matches!(it.op, UnOp::Deref(_)) => {
                *again.expr = self.place(&mut it.expr)?
            }
            (Expr::Index(it), Expr::Index(again)) => {
                *again.expr = self.place(&mut it.expr)?;
                *again.index = self.keep(&mut it.index);
            }
            (value, again) => *again = self.value(value)?,
        }
        Some(again)
    }

    pub fn value(&mut self, value: &mut Expr) -> Option<Expr> {
        let (span, runtime) = (start_of(value), runtime(start_of(value)));
        if let Some((id, items)) = advanced(value).and_then(|id| Some((id, self.known.counted.get(&id)?))) {
            let mut position = template!(span, [self.known.path(id)] => #runtime::advance(&mut _0));
            let again = nth(items.clone(), self.keep(&mut position));
            *value = nth(items.clone(), position);
            return Some(again);
        }
        if let Some(receiver) = generated_call(value, "accessible").and_then(reborrowed_place) {
            let is_found = self.place(&mut receiver.clone()).is_some();
            return is_found.then(|| value.clone());
        }
        if generated_call(value, "follow").is_some() {
            let Expr::Call(call) = bare_mut(value) else { unreachable!("just matched") };
            let mut origin = reborrowed_place(&call.args[1])?.clone();
            let (route, again) = (self.keep(&mut call.args[0]), self.place(&mut origin)?);
            call.args[1] = reborrowed(origin);
            return Some(template!(span, [route, reborrowed(again)] => #runtime::follow(_0, _1)));
        }
        let is_wrapper =
            ["split", "identity", "downcast", "Some"].iter().any(|name| generated_call(value, name).is_some());
        let whole = bare(value).clone();
        match bare_mut(value) {
            Expr::Path(_) => match variable(&whole).filter(|&id| self.is_reference(id))? {
                id if matches!(self.known.roles.get(&id), Some(Role::Loan { .. })) => {
                    Some(template!(span, [whole] => &mut *_0))
                }
                _ => Some(whole),
            },
            // A temporary would be made anew, without what has been done to it.
            Expr::Reference(it) if it.mutability.is_some() && is_place(&it.expr) => {
                Some(template!(span, [self.place(&mut it.expr)?] => &mut _0))
            }
            Expr::Try(tried) => Some(template!(span, [self.content(&mut tried.expr)?] => #runtime::found(_0))),
            Expr::Call(call) if matches!(&*call.func, Expr::Path(it) if it.path.is_ident("Some")) => {
                Some(template!(span, [self.value(call.args.first_mut()?)?] => #runtime::Some(_0)))
            }
            Expr::Call(call) if is_wrapper => {
                Some(template!(span, [(*call.func).clone(), self.value(call.args.first_mut()?)?] => _0(_1)))
            }
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Tuple(tuple) => {
                let found: Vec<_> = tuple.elems.iter_mut().map(|part| self.value(part)).collect();
                found.iter().find(|it| it.is_some())?;
                let elems = found.into_iter().zip(&mut tuple.elems).map(|(it, part)| {
                    it.unwrap_or_else(|| template!(span, [self.keep(part)] => #runtime::copied(&_0)))
                });
                Some(Expr::Tuple(syn::ExprTuple {
                    elems: elems.collect(),
                    attrs: Vec::new(),
                    paren_token: tuple.paren_token,
                }))
            }
            Expr::Block(it) if it.label.is_none() => self.block(&mut it.block),
            Expr::If(_) | Expr::Match(_) => self.branches(bare_mut(value)),
            _ => None,
        }
    }

    /// As `value`, for an `Option` or a `Result` of which only the content matters.
    pub fn content(&mut self, value: &mut Expr) -> Option<Expr> {
        let (span, runtime) = (start_of(value), runtime(start_of(value)));
        match bare_mut(value) {
            Expr::MethodCall(call) if step_of(call) == Some(Step::Rewrap) && Mark::Site.get(&call.attrs).is_none() => {
                let receiver = self.content(&mut call.receiver)?;
                Some(match call.method == "ok" {
                    true => template!(span, [receiver] => #runtime::as_option(_0)),
                    false => template!(span, [receiver] => #runtime::as_result(_0)),
                })
            }
            value => self.value(value),
        }
    }

    fn method_call(&mut self, call: &mut ExprMethodCall) -> Option<Expr> {
        let (span, runtime) = (call.method.span(), runtime(call.method.span()));
        // `desugar` writes this to find a receiver behind references.
        let is_identity = call.method == "map" && call.args.first().is_some_and(|it| is_generated_path(it, "identity"));
        let is_generated_filter = call.method == "filter" && generated_call(&call.receiver, "Some").is_some();
        if is_identity || is_generated_filter {
            return self.value(&mut call.receiver);
        }
        Some(match step_of(call).filter(|_| Mark::Site.get(&call.attrs).is_none())? {
            Step::Access => self.access(call)?,
            Step::Unwrap => template!(span, [self.content(&mut call.receiver)?] => #runtime::found(_0)),
            Step::Occupy => template!(span, [self.value(&mut call.receiver)?] => #runtime::Occupied::into_value(_0)),
            Step::Rewrap if call.method == "ok" => {
                template!(span, [self.content(&mut call.receiver)?] => #runtime::as_option(_0))
            }
            Step::Fill if call.args.len() < 2 && call.method != "insert" => {
                template!(span, [reborrowed(self.place(&mut call.receiver)?)] => #runtime::filled(_0))
            }
            Step::FillEntry => {
                let mut entry = bare_mut(&mut call.receiver);
                while matches!(entry, Expr::MethodCall(it) if it.method == "and_modify") {
                    let Expr::MethodCall(modify) = entry else { unreachable!("just matched") };
                    entry = bare_mut(&mut modify.receiver);
                }
                let Expr::MethodCall(entry) = entry else { return None };
                let (map, key) =
                    (self.place(&mut entry.receiver)?, entry.args.first_mut().filter(|_| entry.method == "entry")?);
                let kept = self.key(span);
                *key = template!(span, [take(key), kept.clone()] => #runtime::keep(_0, &mut _1));
                let Expr::MethodCall(get) = template!(span, [kept.clone()] => map.get_mut(#runtime::kept_owned(&_0)))
                else {
                    unreachable!("it is written so")
                };
                let args = std::iter::once(template!(span, [kept] => #runtime::kept(&_0))).collect();
                let map = receiver_of(map, &ExprMethodCall { args, ..entry.clone() });
                template!(span, [accessed(map, &get)] => #runtime::found(_0))
            }
            Step::Search
                if ["next", "nth", "last"].iter().any(|name| call.method == name)
                    && self.known.is_mutable_iterator(&call.receiver)
                    && !is_place(&call.receiver) =>
            {
                let items = template!(span, [self.iterator(&mut call.receiver)?] => #runtime::repeatable(_0));
                let again = self.with_kept_arguments(call);
                if call.method == "last" { called_on(items, &again) } else { unrivalled(items, &again) }
            }
            Step::Pick => {
                let Role::Found(at) = *self.known.roles.get(&variable(&call.receiver)?)? else { return None };
                generated_call(&self.known.recipes[at].value, "all_at")?;
                unrivalled((*call.receiver).clone(), &self.with_kept_arguments(call))
            }
            step @ (Step::Search | Step::Collect) => self.search(call, step)?,
            _ => return None,
        })
    }

    /// `items.filter(…).find(…)` or `.collect()`. The address of what it gives shows which of the items that is.
    fn search(&mut self, call: &mut ExprMethodCall, step: Step) -> Option<Expr> {
        let (span, runtime) = (call.method.span(), runtime(call.method.span()));
        let mut source = bare_mut(&mut call.receiver);
        while !self.known.is_mutable_iterator(source) {
            let Expr::MethodCall(adaptor) = source else { return None };
            step_of(adaptor).filter(|&it| {
                it == Step::Filter || ["rev", "skip", "take"].iter().any(|name| adaptor.method == name)
            })?;
            source = bare_mut(&mut adaptor.receiver);
        }
        let Expr::MethodCall(_) = source else { return None };
        let (items, addresses, chosen) = (self.iterator(source)?, self.key(span), self.key(span));
        *source = template!(span, [take(source), items.clone(), addresses.clone(), items.clone()] => ({
            let _ = _0;
            _2 = #runtime::addresses(_1);
            _3
        }));
        let (note, find) = if step == Step::Search { ("note_one", "one_at") } else { ("note_all", "all_at") };
        let [note, find] = [note, find].map(|name| syn::Ident::new(name, crate::syntax::generated(span)));
        *call.receiver = template!(span, [Expr::MethodCall(call.clone())] => #runtime::Chosen(_0));
        (call.method, call.turbofish) = (note, None);
        call.args =
            [template!(span, [addresses] => &_0), template!(span, [chosen.clone()] => &mut _0)].into_iter().collect();
        Some(template!(span, [items, chosen] => #runtime::#find(_0, &_1)))
    }

    /// `place.method(arguments)`, where the place's type has to be a standard one.
    fn access(&mut self, call: &mut ExprMethodCall) -> Option<Expr> {
        Some(accessed(self.place(&mut call.receiver)?, &self.with_kept_arguments(call)))
    }

    fn with_kept_arguments(&mut self, call: &mut ExprMethodCall) -> ExprMethodCall {
        let args = call.args.iter_mut().map(|argument| self.keep(argument)).collect();
        ExprMethodCall { args, ..call.clone() }
    }

    /// Something to iterate over that gives `&mut`.
    pub fn iterator(&mut self, items: &mut Expr) -> Option<Expr> {
        let (span, runtime) = (start_of(items), runtime(start_of(items)));
        // This is a recipe already.
        if generated_call(items, "repeatable").is_some() {
            let Expr::Call(call) = bare_mut(items) else { unreachable!("just matched") };
            return self.iterator(&mut call.args[0]);
        }
        let is_converted = ["into_iter", "iterator"].iter().any(|name| generated_call(items, name).is_some());
        let whole = bare(items).clone();
        match bare_mut(items) {
            Expr::Call(call) if is_converted => self.iterator(&mut call.args[0]),
            Expr::MethodCall(call) if step_of(call) == Some(Step::Iterate) => self.access(call),
            Expr::MethodCall(call) if step_of(call) == Some(Step::Adapt) => {
                let takes_iterator = call.method == "zip" || call.method == "chain";
                let receiver = self.iterator(&mut call.receiver);
                let other = call.args.first_mut().filter(|_| takes_iterator).and_then(|other| self.iterator(other));
                if receiver.is_none() && other.is_none() {
                    return None;
                }
                // On anything but an iterator, a method of this name would be the user's own.
                let iterator = |items| template!(span, [items] => #runtime::iterator(_0));
                let receiver = match receiver {
                    Some(receiver) if call.method == "into_iter" => receiver,
                    Some(receiver) => iterator(receiver),
                    None => match self.borrowed_field(&mut call.receiver) {
                        Some(items) => iterator(items),
                        None => {
                            *call.receiver = iterator(take(bare_mut(&mut call.receiver)));
                            self.keep(&mut call.receiver)
                        }
                    },
                };
                let args = match (other, call.args.first_mut()) {
                    (Some(other), _) => vec![template!(span, [other] => #runtime::repeatable(_0))],
                    (None, Some(other)) if takes_iterator => vec![self.keep_iterator(other)],
                    _ => call.args.iter_mut().map(|argument| self.keep(argument)).collect(),
                };
                let receiver = Box::new(template!(span, [receiver] => #runtime::repeatable(_0)));
                Some(Expr::MethodCall(ExprMethodCall { receiver, args: args.into_iter().collect(), ..call.clone() }))
            }
            Expr::Path(_) => {
                variable(&whole).filter(|&id| self.is_reference(id)).map(|_| template!(span, [whole] => &mut *_0))
            }
            Expr::Reference(_) => self.value(items),
            _ => None,
        }
    }

    /// An iterator that gives no `&mut`, and is cloned for each turn.
    fn keep_iterator(&mut self, items: &mut Expr) -> Expr {
        let (span, runtime) = (start_of(items), runtime(start_of(items)));
        self.borrowed_field(items).unwrap_or_else(|| {
            *items = template!(span, [take(items)] => #runtime::IntoIterator::into_iter(_0));
            self.keep(items)
        })
    }

    /// `&root.field` or `root.field.iter()`. To keep that would stop the loop from changing the root's other fields.
    fn borrowed_field(&mut self, items: &mut Expr) -> Option<Expr> {
        let (span, runtime) = (start_of(items), runtime(start_of(items)));
        let mut field = |place: &mut Expr| {
            let is_changeable = matches!(place, Expr::Field(_)) && is_mutable_place(self.known, place);
            is_changeable.then(|| self.place(place))?
        };
        match bare_mut(items) {
            Expr::MethodCall(call) if call.method == "iter" && call.args.is_empty() => {
                Some(read(field(&mut call.receiver)?, call))
            }
            Expr::Reference(it) => Some(template!(span, [field(&mut it.expr)?] => #runtime::accessible_ref(&_0))),
            _ => None,
        }
    }

    /// `let pattern = recipe`, for a pattern inside the expression.
    fn declare(&mut self, pattern: &Pat, again: Expr) -> Option<Stmt> {
        if let Pat::Type(syn::PatType { pat, ty, .. }) = pattern {
            return self.declare(pat, coerced(again, ty));
        }
        let mut found = Some(pattern.clone()).filter(|_| !is_ambiguous(pattern))?;
        keep_found_names(&mut found, false, &|_| false);
        self.inner.extend(variables_bound(&found));
        Some(matched_again(found, again))
    }

    fn block(&mut self, block: &mut syn::Block) -> Option<Expr> {
        let (Stmt::Expr(tail, None), before) = block.stmts.split_last_mut()? else { return None };
        let (mut needed, mut stmts) = (variables_used(tail), Vec::new());
        for stmt in before {
            if let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = stmt
                && let Some(again) = self.value(&mut init.expr)
            {
                stmts.push(self.declare(pat, again)?);
            }
        }
        // What the others borrowed from may have changed since.
        stmts.reverse();
        stmts.retain(|stmt| {
            let code = block_expr(syn::Block { stmts: vec![stmt.clone()], brace_token: block.brace_token });
            let is_needed = variables_declared(&code).iter().any(|id| needed.contains(id));
            needed.extend(variables_used(&code).into_iter().filter(|_| is_needed));
            is_needed
        });
        stmts.reverse();
        let Some(Stmt::Expr(tail, _)) = block.stmts.last_mut() else { unreachable!("just matched") };
        stmts.push(Stmt::Expr(self.value(tail)?, None));
        Some(block_expr(syn::Block { stmts, brace_token: syn::token::Brace(crate::syntax::generated(start_of(tail))) }))
    }

    /// An `if` or a `match`. A key says which branch was taken, of those that give a value.
    fn branches(&mut self, whole: &mut Expr) -> Option<Expr> {
        let (span, runtime) = (start_of(whole), runtime(start_of(whole)));
        if let Expr::If(branch) = whole {
            let (yes, no) = (block_expr(branch.then_branch.clone()), take(&mut branch.else_branch.as_mut()?.1));
            *whole = match take(&mut branch.cond) {
                Expr::Let(test) => template!(span, [*test.expr, *test.pat, yes, no] => match _0 { _1 => _2, _ => _3 }),
                test if contains(&test, |it| matches!(it, Expr::Let(_))) => {
                    *branch.cond = test;
                    branch.else_branch = Some((Default::default(), Box::new(no)));
                    return None;
                }
                test => {
                    template!(span, [test, yes, no] => match { let __test: bool = _0; __test } { true => _1, false => _2 })
                }
            };
        }
        let Expr::Match(branch) = whole else { unreachable!("it has become one") };
        let is_bound =
            |arm: &syn::Arm| variables_bound(&arm.pat).iter().any(|id| variables_used(&arm.body).contains(id));
        let scrutinee = if branch.arms.iter().any(is_bound) { self.value(&mut branch.expr) } else { None };
        let (key, mut again) = (self.key(span), template!(span, [] => #runtime::lost()));
        let mut giving = branch.arms.iter_mut().filter(|arm| !self.known.diverges(&arm.body)).enumerate().peekable();
        giving.peek()?;
        for (at, arm) in giving {
            let declared = match scrutinee.clone().filter(|_| is_bound(arm)) {
                Some(scrutinee) => Some(self.declare(&arm.pat, scrutinee)?),
                None => None,
            };
            let stmts = declared.into_iter().chain([Stmt::Expr(self.value(&mut arm.body)?, None)]).collect();
            let found = syn::Block { stmts, brace_token: syn::token::Brace(crate::syntax::generated(span)) };
            again = template!(span, [key.clone(), found, again] => if #runtime::kept(&_0) == #at { _1 } else { _2 });
            *arm.body = template!(span, [key.clone(), take(&mut arm.body)] => { #runtime::keep(#at, &mut _0); _1 });
        }
        Some(again)
    }
}
