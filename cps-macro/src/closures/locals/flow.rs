//! Follows the locals through code that does not shift, and rewrites its uses of them and its exits.

use super::Planner;
use super::state::{State, Status, merge};
use crate::closures::uses::{Usage, taken_whole, usage};
use crate::emit::runtime;
use crate::program::VariableId;
use crate::resolve::evidence::Ty;
use crate::syntax::marks::{Mark, variable};
use crate::syntax::template::template;
use crate::syntax::{bare, bare_mut, generated, is_capitalised, is_deferred, last_name, refusal, start_of, take};
use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, Ident, Lifetime};

pub struct Flow<'a, 'b> {
    planner: &'a mut Planner<'b>,
    /// The loops and labelled blocks that stay as they are, innermost last.
    natives: Vec<Native>,
    /// Inside a closure, or the arguments of a shifting call: the `let`s that have to come before it.
    pub prelude: Option<TokenStream>,
    /// Inside a closure: the locals that it has been given a name of its own for.
    taken: Vec<VariableId>,
    is_in_closure: bool,
}

#[derive(Default)]
struct Native {
    label: Option<Lifetime>,
    is_loop: bool,
    breaks: State,
    continues: State,
}

/// A use of a variable, under another name and behind so many references.
fn renamed(mut expr: Expr, mut name: Ident, layers: usize) -> Expr {
    let span = start_of(&expr);
    if let Expr::Path(path) = &mut expr {
        name.set_span(generated(span));
        path.path = name.into();
        Mark::Renamed.set(&mut path.attrs, 0);
    }
    match layers {
        0 => Expr::Group(syn::ExprGroup {
            attrs: Vec::new(),
            group_token: syn::token::Group(span),
            expr: Box::new(expr),
        }),
        _ => template!(span, [(0..layers).fold(expr, |inner, _| template!(span, [inner] => *_0))] => (_0)),
    }
}

impl<'a, 'b> Flow<'a, 'b> {
    pub fn new(planner: &'a mut Planner<'b>) -> Self {
        Self { planner, natives: Vec::new(), prelude: None, taken: Vec::new(), is_in_closure: false }
    }

    /// The name of a local, behind its references and its slot.
    fn place(&mut self, id: VariableId, expr: Expr, layers: usize) -> Expr {
        renamed(expr, self.planner.name(id), layers)
    }

    fn variable(&mut self, expr: &mut Expr, id: VariableId, usage: Usage) {
        let (span, runtime) = (start_of(expr), runtime(start_of(expr)));
        let Some(local) = self.planner.local(id) else { return };
        if self.taken.contains(&id) {
            *expr = self.place(id, take(expr), 0);
            return;
        }
        let moves = self.planner.record(id, usage);
        if local.is_slot && usage == Usage::Assign {
            let problem = "a local that is moved on some paths only is assigned here, across a multi-shot shift";
            self.planner.error.get_or_insert(refusal(span, problem, "assign it in a statement of its own"));
        }
        if !(local.is_slot && moves) {
            *expr = self.place(id, take(expr), local.pointers + usize::from(local.is_slot));
            return;
        }
        let name = self.planner.name(id);
        let value = quote_spanned!(generated(span)=> #runtime::Slot::take(&mut #name));
        let Some(prelude) = &mut self.prelude else { return *expr = Expr::Verbatim(value) };
        let taken = quote::format_ident!("{name}_taken", span = generated(span));
        prelude.extend(quote_spanned!(generated(span)=> let #taken = #value;));
        *expr = renamed(take(expr), taken, 0);
    }

    fn assignment(&mut self, assign: &mut syn::ExprAssign) {
        self.visit_expr_mut(&mut assign.right);
        let slot = variable(&assign.left)
            .and_then(|id| self.planner.local(id))
            .filter(|local| local.is_slot && !self.taken.contains(&local.id));
        let Some(slot) = slot else { return self.visit_expr_mut(&mut assign.left) };
        self.planner.record(slot.id, Usage::Assign);
        let (span, runtime) = (assign.eq_token.span, runtime(assign.eq_token.span));
        *assign.left = self.place(slot.id, take(bare_mut(&mut assign.left)), slot.pointers);
        *assign.right = template!(span, [take(&mut assign.right)] => #runtime::Slot::new(_0));
    }

    /// A method call or a `*` that is taken to consume a local is checked, if anything rests on that.
    fn consumer(&mut self, expr: &mut Expr) {
        fn operand(expr: &mut Expr) -> (&mut Expr, Span) {
            match expr {
                Expr::MethodCall(call) => (&mut call.receiver, call.method.span()),
                Expr::Unary(unary) => (&mut unary.expr, unary.op.span()),
                _ => unreachable!("the caller matched it"),
            }
        }

        let (receiver, span) = operand(expr);
        let guess = variable(receiver).filter(|_| usage(bare(receiver)) == Some(Usage::GuessedMove));
        let local = guess
            .and_then(|id| self.planner.local(id))
            .filter(|local| self.planner.is_checked(local.id) && !self.taken.contains(&local.id));
        visit_mut::visit_expr_mut(self, expr);
        let Some(local) = local.filter(|_| self.planner.program.shifting_site(expr).is_none()) else { return };
        let (runtime, (place, _)) = (runtime(span), operand(expr));
        let receiver = std::mem::replace(place, template!(span, [] => __receiver));
        *expr = if local.is_slot {
            template!(span, [receiver, take(expr)] => { let __receiver = _0; #runtime::type_of(&__receiver).consumed_by(|| _1) })
        } else {
            *place = receiver.clone();
            template!(span, [receiver, take(expr)] => #runtime::type_of(&_0).consumed_by(|| _1))
        };
    }

    /// What a closure moves on any path, it moves when it is made.
    fn closure(&mut self, expr: &mut Expr) {
        let span = start_of(expr);
        let is_move = matches!(
            expr,
            Expr::Closure(syn::ExprClosure { capture: Some(_), .. })
                | Expr::Async(syn::ExprAsync { capture: Some(_), .. })
        );
        let (known, is_outermost) = (self.taken.len(), self.prelude.is_none());
        self.prelude.get_or_insert_default();
        let mut lets = TokenStream::new();
        for id in if is_move { taken_whole(self.planner.program, expr) } else { Vec::new() } {
            let Some(local) = self.planner.local(id).filter(|_| !self.taken.contains(&id)) else { continue };
            let (name, mut value) = (self.planner.name(id), Expr::Path(syn::parse_quote_spanned!(span=> local)));
            self.variable(&mut value, id, Usage::Move);
            if local.pointers > 0 || local.is_slot {
                lets.extend(quote_spanned!(generated(span)=> let mut #name = #value;));
            }
            self.taken.push(id);
        }
        let (before, natives, was_in_closure) = (
            self.planner.state.clone(),
            std::mem::take(&mut self.natives),
            std::mem::replace(&mut self.is_in_closure, true),
        );
        self.natives.push(Native::default());
        visit_mut::visit_expr_mut(self, expr);
        merge(&mut self.planner.state, self.natives.pop().and_then(|returns| returns.breaks));
        (self.natives, self.is_in_closure) = (natives, was_in_closure);
        self.taken.truncate(known);
        let after = std::mem::replace(&mut self.planner.state, before);
        for (local, after) in self.planner.state.iter_mut().flatten().zip(after.into_iter().flatten()) {
            if after.status != Status::Live && local.status == Status::Live {
                (local.status, local.is_guess) = (Status::Gone, after.is_guess);
            }
        }
        let prelude = if is_outermost { self.prelude.take().unwrap_or_default() } else { TokenStream::new() };
        if !prelude.is_empty() || !lets.is_empty() {
            *expr = template!(span, [take(expr)] => { #prelude #lets _0 });
        }
    }

    /// Visits something that may not run.
    fn optional(&mut self, visit: impl FnOnce(&mut Self)) {
        let skipped = self.planner.state.clone();
        visit(self);
        merge(&mut self.planner.state, skipped);
    }

    /// `turn` visits one turn, and returns the state in which the loop may end by itself.
    fn repeat(&mut self, label: Option<&syn::Label>, turn: impl FnOnce(&mut Self) -> State) {
        let id = self.planner.enter_loop();
        self.natives.push(Native { label: label.map(|label| label.name.clone()), is_loop: true, ..Native::default() });
        let done = turn(self);
        let native = self.natives.pop().expect("just pushed");
        merge(&mut self.planner.state, native.continues);
        self.planner.back_edge(id);
        self.planner.state = done;
        merge(&mut self.planner.state, native.breaks);
    }

    fn exit(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let (label, is_continue) = match &*expr {
            Expr::Break(exit) => (Some(&exit.label), false),
            Expr::Continue(exit) => (Some(&exit.label), true),
            _ => (None, false),
        };
        let native = match label {
            Some(None) => self.natives.iter_mut().rfind(|native| native.is_loop),
            Some(label) => self.natives.iter_mut().rfind(|native| native.label == *label),
            None => self.natives.first_mut().filter(|_| self.is_in_closure),
        };
        match native {
            Some(native) => {
                merge(if is_continue { &mut native.continues } else { &mut native.breaks }, self.planner.state.take())
            }
            None => self.planner.leave(expr),
        }
    }
}

impl VisitMut for Flow<'_, '_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
    fn visit_pat_mut(&mut self, _: &mut syn::Pat) {}

    fn visit_local_init_mut(&mut self, init: &mut syn::LocalInit) {
        self.visit_expr_mut(&mut init.expr);
        if let Some((_, otherwise)) = &mut init.diverge {
            let matched = self.planner.state.clone();
            self.visit_expr_mut(otherwise);
            self.planner.state = matched;
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let (Some(id), Some(usage)) = (Mark::Variable.of(expr), usage(expr)) {
            return self.variable(expr, id, usage);
        }
        let ty = matches!(expr, Expr::Call(_) | Expr::MethodCall(_)).then(|| self.planner.type_of(expr));
        let is_unseen = matches!(expr, Expr::Call(call) if matches!(&*call.func, Expr::Path(it) if !is_capitalised(&last_name(&it.path)) && !it.path.segments.iter().any(|it| it.ident == "__private")));
        self.planner.may_have_diverged |= is_unseen && ty == Some(Ty::Unknown);
        let diverges = ty == Some(Ty::Never);
        let is_shifting = self.planner.program.shifting_site(expr).is_some();
        match expr {
            _ if is_deferred(expr) => self.closure(expr),
            Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) => self.exit(expr),
            Expr::Assign(assign) => self.assignment(assign),
            Expr::MethodCall(_) | Expr::Unary(_) => self.consumer(expr),
            Expr::Binary(lazy) if matches!(lazy.op, BinOp::And(_) | BinOp::Or(_)) => {
                self.visit_expr_mut(&mut lazy.left);
                self.optional(|this| this.visit_expr_mut(&mut lazy.right));
            }
            Expr::If(branch) => {
                self.visit_expr_mut(&mut branch.cond);
                let tested = self.planner.state.clone();
                self.visit_block_mut(&mut branch.then_branch);
                let taken = std::mem::replace(&mut self.planner.state, tested);
                if let Some((_, otherwise)) = &mut branch.else_branch {
                    self.visit_expr_mut(otherwise);
                }
                merge(&mut self.planner.state, taken);
            }
            Expr::Match(branch) => {
                self.visit_expr_mut(&mut branch.expr);
                let mut ends = None;
                for arm in &mut branch.arms {
                    let mut next = self.planner.state.clone();
                    if let Some((_, guard)) = &mut arm.guard {
                        self.visit_expr_mut(guard);
                        merge(&mut next, self.planner.state.clone());
                    }
                    self.visit_expr_mut(&mut arm.body);
                    merge(&mut ends, std::mem::replace(&mut self.planner.state, next));
                }
                self.planner.state = ends;
            }
            Expr::Loop(it) => self.repeat(it.label.as_ref(), |this| {
                this.visit_block_mut(&mut it.body);
                None
            }),
            Expr::While(it) => self.repeat(it.label.as_ref(), |this| {
                this.visit_expr_mut(&mut it.cond);
                let done = this.planner.state.clone();
                this.visit_block_mut(&mut it.body);
                done
            }),
            Expr::ForLoop(it) => {
                self.visit_expr_mut(&mut it.expr);
                self.repeat(it.label.as_ref(), |this| {
                    let done = this.planner.state.clone();
                    this.visit_block_mut(&mut it.body);
                    done
                });
            }
            Expr::Block(syn::ExprBlock { label: Some(label), block, .. }) => {
                self.natives.push(Native { label: Some(label.name.clone()), ..Native::default() });
                self.visit_block_mut(block);
                merge(&mut self.planner.state, self.natives.pop().expect("just pushed").breaks);
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
        if diverges && !is_shifting {
            self.planner.state = None;
        }
    }
}
