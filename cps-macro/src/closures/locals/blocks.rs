//! Statements and branches. Each function here writes code that ends in a step.

use super::Planner;
use super::state::{Later, Local, Status, merge};
use super::targets::Target;
use crate::closures::ir::{Arm, Block, Part, Statement, Value};
use crate::emit::runtime;
use crate::program::VariableId;
use crate::syntax::generated;
use crate::syntax::marks::variables_bound;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use std::collections::BTreeMap;
use std::rc::Rc;
use syn::{Expr, Stmt};

/// A block that is being written.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    block: &'a Block,
    /// The last part that uses each variable.
    last: &'a Rc<BTreeMap<VariableId, usize>>,
    target: usize,
    later: &'a Later,
}

pub fn last_uses<'a>(parts: impl Iterator<Item = Part<'a>>) -> Rc<BTreeMap<VariableId, usize>> {
    Rc::new(parts.enumerate().flat_map(|(at, part)| part.uses().into_iter().map(move |(id, _)| (id, at))).collect())
}

impl Planner<'_> {
    pub(super) fn block(&mut self, block: &Block, target: usize, later: &Later) -> TokenStream {
        self.statements(Cursor { block, last: &last_uses(block.parts()), target, later }, 0)
    }

    fn statements(&mut self, cursor: Cursor, from: usize) -> TokenStream {
        let mut written: Vec<Result<TokenStream, VariableId>> = Vec::new();
        let mut parts = cursor.block.statements.iter().enumerate().skip(from);
        let last = loop {
            // If control does reach this after all, the block lacks its step and does not compile.
            if self.state.is_none() {
                break TokenStream::new();
            }
            let Some((at, statement)) = parts.next() else {
                break self.value(&cursor.block.tail, cursor.target, cursor.later);
            };
            let later = cursor.later.and(cursor.last, at + 1);
            match statement {
                Statement::Bind(id, ty, value) => {
                    break self.bind(*id, ty.as_deref(), value, &later, &mut |this| this.statements(cursor, at + 1));
                }
                Statement::Stretch(stretch) => {
                    break self.stretch_and(stretch, &later, &mut |this| this.statements(cursor, at + 1));
                }
                Statement::Let(local) if local.init.is_none() => {
                    written.extend(variables_bound(&local.pat).into_iter().map(|id| self.deferred(id)))
                }
                _ => written.push(Ok(self.statement(statement))),
            }
        };
        // `let x;` has no type unless this same closure initialises it.
        let declare = |written: Result<_, _>| {
            written.unwrap_or_else(
                |id| if self.assigned.contains(&id) { self.declaration(id) } else { TokenStream::new() },
            )
        };
        written.into_iter().map(declare).chain([last]).collect()
    }

    fn deferred(&mut self, id: VariableId) -> Result<TokenStream, VariableId> {
        self.declare(id, Status::Gone);
        if !self.known.slots.contains(&id) {
            return Err(id);
        }
        self.local_mut(id).expect("just declared").is_slot = true;
        let (binding, runtime) = (self.binding(id), runtime(self.name(id).span()));
        let annotation = self.program.variables[id].annotation.iter();
        Ok(quote!(let #binding = #runtime::Slot #(::<#annotation>)* ::EMPTY;))
    }

    fn statement(&mut self, statement: &Statement) -> TokenStream {
        match statement {
            Statement::Plain(stmt) => self.plain(stmt),
            Statement::Let(local) => {
                let Stmt::Local(mut local) = self.follow(&Stmt::Local((**local).clone())) else {
                    unreachable!("it was a `let`")
                };
                let ids = self.declare_pattern(&mut local.pat);
                let (local, slots, warnings) =
                    (self.print(Stmt::Local(local)), self.put_in_slots(&ids), self.unused(&ids));
                quote!(#local #slots #warnings)
            }
            Statement::Adopt { variable, value, is_pointer } => {
                self.declare(*variable, Status::Live);
                self.local_mut(*variable).into_iter().for_each(|local| local.pointers = usize::from(*is_pointer));
                let (binding, slots) = (self.binding(*variable), self.put_in_slots(&[*variable]));
                let warnings = self.unused(&[*variable]);
                quote!(let #binding = #value; #slots #warnings)
            }
            Statement::Release(id) => self.release(*id),
            Statement::Reorder(ids) => {
                let Some(locals) = &mut self.state else { return TokenStream::new() };
                let start = locals.len() - ids.len();
                locals[start..].sort_by_key(|local| ids.iter().position(|&id| id == local.id));
                let span = self.name(ids[0]).span();
                let (pattern, tuple) = (self.tuple_pattern(ids, span), self.tuple(ids, span));
                quote!(let #pattern = #tuple;)
            }
            Statement::Sink { temporary, operand } => {
                let Some(locals) = &mut self.state else { return TokenStream::new() };
                let [from, to] = [operand, temporary]
                    .map(|id| locals.iter().position(|local| local.id == *id).expect("it is in scope"));
                locals[from..=to].rotate_right(1);
                let younger: Vec<Local> = locals[from + 1..].to_vec();
                let is_operand =
                    |local: &&Local| self.program.variables[local.id].is_operand && !self.is_forgettable(local);
                let ids: Vec<VariableId> =
                    younger.iter().filter(is_operand).filter(|it| it.status == Status::Live).map(|it| it.id).collect();
                let span = self.name(*temporary).span();
                let (pattern, tuple) = (self.tuple_pattern(&ids, span), self.tuple(&ids, span));
                if ids.is_empty() { TokenStream::new() } else { quote!(let #pattern = #tuple;) }
            }
            Statement::Bind(..) | Statement::Stretch(_) => unreachable!("these end a closure"),
        }
    }

    /// Travelling counts as a use, so a local that the user never uses gets a stand-in for `rustc` to warn of.
    pub(super) fn unused(&mut self, ids: &[VariableId]) -> TokenStream {
        let variables = ids.iter().filter(|id| !self.used.contains(id)).map(|&id| &self.program.variables[id]);
        let names = variables
            .filter(|variable| !variable.is_temporary && variable.ident != "self")
            .map(|variable| &variable.ident);
        names
            .filter(|name| !name.to_string().starts_with('_'))
            .map(|name| quote_spanned!(generated(name.span())=> { let #name = 0; }))
            .collect()
    }

    fn release(&mut self, id: VariableId) -> TokenStream {
        let Some(mut local) = self.local(id) else { return TokenStream::new() };
        let is_held = !self.travellers(std::slice::from_mut(&mut local), &|_| false).is_empty();
        self.local_mut(id)
            .into_iter()
            .for_each(|local| (local.status, local.is_guess, local.is_slot) = (Status::Gone, false, false));
        let (name, runtime) = (self.name(id), runtime(self.name(id).span()));
        let allowance = self.may_have_diverged.then(|| quote!(#[allow(unreachable_code)]));
        if is_held { quote_spanned!(name.span()=> #allowance #runtime::drop(#name);) } else { TokenStream::new() }
    }

    /// Sends a value to `target`.
    pub(super) fn value(&mut self, value: &Value, target: usize, later: &Later) -> TokenStream {
        self.branches += usize::from(matches!(value, Value::If(..) | Value::Match(..) | Value::Block(Some(_), _)));
        match value {
            Value::Plain(expr) => {
                let expr = self.follow(expr);
                let step = self.deliver(target, expr);
                self.print(step)
            }
            Value::Next => {
                let step = self.deliver(target, syn::parse_quote!(()));
                self.print(step)
            }
            Value::Call(call) => self.last_call(call, target, later),
            Value::Stretch(stretch) => self.last_stretch(stretch, target, later),
            Value::Block(label, block) => {
                self.labels.extend(label.iter().map(|label| (label.clone(), target, target)));
                let block = self.block(block, target, later);
                self.labels.truncate(self.labels.len() - label.iter().len());
                quote!({ #block })
            }
            Value::If(condition, yes, no) => {
                let condition = self.plain(condition);
                let tested = self.state.clone();
                let yes = self.block(yes, target, later);
                self.state = tested;
                let no = self.block(no, target, later);
                quote!(if (#condition) { #yes } else { #no })
            }
            Value::Match(scrutinee, arms) => self.matching(scrutinee, arms, target, later),
            Value::Each(items, turn) => self.each(items, turn, target, later),
            Value::Loop(label, body) => {
                // The next turn may use again what is declared outside the loop.
                let mut again = last_uses([Part::Block(body)].into_iter());
                Rc::make_mut(&mut again).retain(|&id, _| self.local(id).is_some());
                let later = later.and(&again, 0);
                self.targets.push(Target::here(self, None, &later));
                self.labels.push((label.clone(), target, self.targets.len() - 1));
                let tokens = self.repeat(body, label.span(), &later);
                self.labels.pop();
                self.targets.pop();
                tokens
            }
        }
    }

    fn matching(&mut self, scrutinee: &Expr, arms: &[Arm], target: usize, later: &Later) -> TokenStream {
        let scrutinee = self.plain(scrutinee);
        let mut tokens = TokenStream::new();
        for arm in arms {
            let (mut next, mut pattern) = (self.state.clone(), arm.pattern.clone());
            let ids = self.declare_pattern(&mut pattern);
            let guard = arm.guard.as_ref().map(|guard| self.plain(guard)).into_iter();
            merge(&mut next, self.state.clone());
            let (pattern, slots) = (self.print(pattern), self.put_in_slots(&ids));
            let body = self.block(&arm.body, target, later);
            tokens.extend(quote!(#pattern #(if #guard)* => { #slots #body }));
            self.state = next;
        }
        quote!(match (#scrutinee) { #tokens })
    }
}
