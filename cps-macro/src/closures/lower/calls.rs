//! Lowers a call that may capture a continuation, and works out which parts of locals it is lent as `&mut`.

use super::Lowerer;
use super::order::Later;
use super::recipes::{is_mutable_place, root_of};
use crate::closures::ir::{Call, Part, Role};
use crate::collect::Function;
use crate::desugar::Operation;
use crate::emit::{loan_named, runtime};
use crate::ids::{RegionId, VariableId};
use crate::infer::TagSource;
use crate::mode::Mode;
use crate::program::Program;
use crate::resolve::{RegionKind, SiteKind};
use crate::signature::{returned_inputs, without_generics};
use crate::syntax::closures::closure_inputs;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, variable, variables_free, variables_used};
use crate::syntax::template::template;
use crate::syntax::{
    bare, bare_mut, bare_type, contains, input_type, is_place, place_root, refusal, start_of, tails, take,
};
use crate::ty::Ty;
use crate::uses::{self, Usage, operands};
use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat, Stmt, Type};

/// What is known of the function that a fork calls.
struct Callee {
    /// The types of its parameters, if it is in sight.
    inputs: Option<Vec<(Type, Ty)>>,
    /// The positions of the parameters that its result may borrow from.
    returned: Vec<usize>,
    /// It is multi-shot, and is not a closure, whose loans have to be as short as its call.
    takes_any_loan: bool,
    is_method: bool,
    /// It is out of sight, and its name says that it takes `self`. If it wants a loan after all, it does not compile.
    seems_to_take_self: bool,
    /// It wants its receiver as a `dyn Trait`.
    wants_object: bool,
    is_variant: bool,
    /// The call's value is the function's.
    is_returned: bool,
}

impl Lowerer<'_> {
    pub(super) fn call(&mut self, mut expr: Expr) -> Call {
        let site = self.program.shifting_site(&expr).expect("it forks");
        let (span, kind, own_mode) = (site.span, site.kind, self.program.effects[self.function.region()].mode);
        let mode = if kind == SiteKind::Parameter { own_mode } else { self.program.mode_of(site) };
        let callee = self.callee(&expr, kind, mode);
        match kind {
            SiteKind::Macro => {
                self.refuse(span, "this shifts inside a macro", "compute the value in a `let` before the macro call");
            }
            SiteKind::Parameter if mode.clones => {}
            SiteKind::LocalCall | SiteKind::Parameter => {
                let problem = "this calls a closure that shifts, and that owns what it captures, is not only called, or reads through a `&` that is replaced";
                self.refuse(span, problem, "make the closure a function");
            }
            _ if self.program.calls_exported_variant(&expr) && !mode.clones => {
                let problem = "this gives a closure that shifts to a function out of sight";
                self.refuse(span, problem, "write `multi` in the `#[cps(…)]` or `shifting!` around this, and `#[cps(callbacks, multi)]` on that function");
            }
            _ if callee.is_variant && !mode.clones => {
                self.refuse(
                    span,
                    "this is given a closure that shifts",
                    "write the call out as a loop, or as direct calls",
                );
            }
            _ => {}
        }
        self.annotate_closures(&mut expr);
        let mut parts = Vec::new();
        // The first operand of a plain call is the function.
        let skipped = usize::from(matches!(expr, Expr::Call(_)) && macros::kind(&expr).is_none());
        let (count, takes_parts) = (operands(&mut expr).len(), macros::kind(&expr).is_none());
        let (mut has_temporary_receiver, mut is_receiver_late) = (false, false);
        self.fix_operands(&mut expr, count, &mut |this, at, operand, later| {
            if at == 0 && callee.is_method && callee.inputs.is_none() && this.is_owned_temporary(operand) {
                (has_temporary_receiver, is_receiver_late) = (true, later.forks);
                *operand = this.named(take(operand), uses::Role::Place);
                return true;
            }
            let position = at.checked_sub(skipped).filter(|_| takes_parts);
            let part = position.and_then(|position| this.part(&callee, position, operand, later));
            if let (None, Some(position)) = (&part, position) {
                this.refuse_unlent(&callee, position, operand, span);
            }
            part.map(|part| parts.push(part)).is_some()
        });
        if let Expr::MethodCall(call) = &mut expr
            && is_receiver_late
            && self.program.effects[self.region].mode.clones
        {
            // Each resumption of the arguments needs a receiver of its own, if there can be one.
            let (shared, runtime) = (take(&mut call.receiver), runtime(span));
            let way = template!(span, [shared.clone()] => { use #runtime::LastUse as _; (&&&&#runtime::type_of(&_0)).last_use() });
            let own = self.variable("receiver", span, Ty::Unknown, None);
            self.program.variables[own].is_mutable = true;
            self.push_let(self.pattern(own), template!(span, [way, shared] => (_0).of(&_1)));
            *call.receiver = self.path(own);
        }
        if let (SiteKind::Parameter, Expr::Call(call)) = (kind, &mut expr) {
            let runtime = runtime(span);
            call.args.push(template!(span, [] => #runtime::Within::LENT));
        }
        self.lend_to_bodies(&mut expr, mode, &mut parts);
        let is_in_doubt = |part: &Part| part.position.is_some() && !part.is_passed_on;
        // A result must not be invariant in the lifetime of a loan, or it could bring a cell that all branches share.
        let lends_result = parts.iter().any(|part| is_in_doubt(part) && part.is_borrowed_by_result);
        let needs_rehearsal = (lends_result || !(callee.is_variant && callee.inputs.is_some()))
            && (has_temporary_receiver || parts.iter().any(is_in_doubt));
        Call { expr, mode, parts, has_temporary_receiver, needs_rehearsal }
    }

    fn callee(&self, call: &Expr, kind: SiteKind, mode: Mode) -> Callee {
        let read = |inputs: Vec<Type>, function: &Function| {
            inputs.into_iter().map(|ty| (ty.clone(), self.program.read_type(&ty, function))).collect()
        };
        let (inputs, returned) = match (self.program.callee(call), call) {
            (Some(callee), _) => {
                let inputs = callee.signature.inputs.iter().map(|input| input_type(input).clone()).collect();
                (Some(read(inputs, callee)), may_be_returned(self.program, callee))
            }
            (None, Expr::Call(call)) if kind == SiteKind::Parameter => {
                let own = &self.program.functions[self.function];
                let is_called =
                    |bound: &Vec<VariableId>| variable(place_root(&call.func)).is_some_and(|id| bound.contains(&id));
                let at = self.program.parameters[self.function].iter().position(is_called);
                (
                    at.and_then(|at| closure_inputs(&own.signature).swap_remove(at)).map(|inputs| read(inputs, own)),
                    Vec::new(),
                )
            }
            _ => (None, Vec::new()),
        };
        Callee {
            is_variant: self.program.variant_mode(call).is_some(),
            is_returned: self.is_returned(call),
            seems_to_take_self: inputs.is_none()
                && matches!(call, Expr::MethodCall(it) if crate::std_names::calls_once(&it.method.to_string())),
            inputs,
            returned,
            takes_any_loan: mode.clones && kind != SiteKind::Parameter,
            wants_object: self.program.callee(call).is_some_and(|it| self.program.object_type(it).is_some()),
            is_method: matches!(call, Expr::MethodCall(_)),
        }
    }

    /// Whether a call's value is the function's. The copies of a closure that has been put in line share their sites, so
    /// that has to hold for all of them.
    fn is_returned(&self, call: &Expr) -> bool {
        let (site, tails) = (Mark::Site.of(call), tails(&self.whole));
        let is_copy = |part: &Expr| Mark::Site.of(part) == site;
        let is_tail = |part: &Expr| tails.iter().any(|tail| std::ptr::eq(bare(tail), part));
        self.region == self.function.region()
            && tails.iter().any(|tail| is_copy(bare(tail)))
            && !contains(&self.whole, |part| is_copy(part) && !is_tail(part))
    }

    /// Replaces an argument that is a `&mut` into a local or a loan by the name of a part.
    fn part(&mut self, callee: &Callee, position: usize, argument: &mut Expr, later: &Later) -> Option<Part> {
        let (span, is_receiver) = (start_of(argument), callee.is_method && position == 0);
        let input = callee.inputs.as_ref().and_then(|inputs| inputs.get(position));
        let access =
            input.and_then(
                |(ty, _)| if let Type::Reference(it) = bare_type(ty) { Some(it.mutability.is_some()) } else { None },
            );
        let is_loan = |this: &Self, expr: &Expr| {
            variable(expr).is_some_and(|id| this.is_reference(id) && !this.program.variables[id].ty.is_copy())
        };
        let is_by_value = access.is_none()
            && input.is_some_and(|(_, ty)| is_receiver || !matches!(ty, Ty::Bounded(_) | Ty::Unknown | Ty::Mutable(_)));
        if is_by_value || is_receiver && callee.seems_to_take_self {
            return None;
        }
        // A `&` in place of the user's `&mut` would call `Index` for `IndexMut`.
        let takes_steps = matches!(bare(argument), Expr::Reference(it)
            if it.mutability.is_some() && variable(&it.expr).is_none() && is_mutable_place(self, &it.expr));
        if access == Some(false) && !takes_steps {
            match bare_mut(argument) {
                Expr::Reference(borrow) if !is_receiver => borrow.mutability = None,
                whole if !is_receiver && is_loan(self, whole) => *whole = template!(span, [take(whole)] => &*_0),
                _ => {}
            }
            return None;
        }
        let is_in_temporary =
            |this: &Self, place: &Expr| !is_place(place_root(place)) && !is_mutable_place(this, place);
        let borrowed = match bare_mut(argument) {
            Expr::Reference(syn::ExprReference { mutability: Some(_), expr: value, .. }) => Some(&mut **value),
            receiver => Some(receiver).filter(|_| is_receiver && access == Some(true)),
        };
        if let Some(value) = borrowed.filter(|value| is_unit_value(value)) {
            let runtime = runtime(span);
            *value = template!(span, [take(value)] => #runtime::identity(_0));
        }
        let may_be_shared = is_receiver && input.is_none() && is_place(argument);
        let place = match bare_mut(argument) {
            whole if is_loan(self, whole) => template!(span, [take(whole)] => *_0),
            Expr::Reference(borrow)
                if borrow.mutability.is_some()
                    && (is_mutable_place(self, &borrow.expr) || self.is_mutable_local(&borrow.expr)) =>
            {
                take(&mut borrow.expr)
            }
            Expr::Reference(borrow) if borrow.mutability.is_some() && is_in_temporary(self, &borrow.expr) => {
                self.owner(take(&mut borrow.expr))
            }
            whole if is_receiver && is_place(whole) && is_mutable_place(self, whole) => take(whole),
            // `all[at]` or `halves.0`, in a value that holds several.
            whole
                if access == Some(true)
                    && is_place(whole)
                    && variable(place_root(whole)).is_some_and(|id| self.is_reference(id)) =>
            {
                template!(span, [take(whole)] => *_0)
            }
            whole if !is_place(whole) && self.is_mutable_reference(whole) => template!(span, [take(whole)] => *_0),
            whole
                if is_receiver
                    && access == Some(true)
                    && is_in_temporary(self, whole)
                    && !matches!(self.type_of(whole), Ty::Mutable(_)) =>
            {
                self.owner(take(whole))
            }
            _ => return None,
        };
        let place = self.fixed(place, uses::Role::Place, &later.without_changes());
        let value = template!(span, [place.clone()] => &mut _0);
        let Some(root) = root_of(self, &value) else {
            // The callee's type then says that it has been given no loan.
            *argument = if is_receiver { place } else { value };
            return None;
        };
        let is_whole = matches!(bare(&place), Expr::Unary(it) if variable(&it.expr) == Some(root));
        let has_same_type = input.is_some_and(|(_, ty)| match (ty, &self.program.variables[root].ty) {
            (Ty::Mutable(wanted), Ty::Mutable(own)) => match (&**wanted, &**own) {
                (Ty::Bounded(_), Ty::Named(name, _)) => is_receiver && name != "Box",
                (wanted, own) => wanted == own && *own != Ty::Unknown,
            },
            _ => false,
        });
        let is_borrowed_by_result = callee.inputs.is_none() || callee.returned.contains(&position);
        // A result can keep the loan's `&mut` only if the function returns it at once.
        let is_passed_on = is_whole
            && has_same_type
            && !(position == 0 && callee.wants_object)
            && callee.takes_any_loan
            && self.is_loan(root)
            && (!is_borrowed_by_result || callee.is_returned && self.roles[&root] == Role::Loan { is_returned: true });
        let is_returned = is_borrowed_by_result && is_passed_on;
        let is_borrowed_by_result = is_borrowed_by_result && !is_passed_on;
        let name = crate::closures::fresh_name(self.program, self.function, "part", span);
        *argument = syn::parse_quote!(#name);
        Some(Part {
            root,
            value,
            name,
            position: Some(position),
            is_receiver,
            may_be_shared,
            is_passed_on,
            is_borrowed_by_result,
            is_returned,
        })
    }

    /// A multi-shot callee in sight needs a loan for each `&mut`.
    fn refuse_unlent(&mut self, callee: &Callee, position: usize, argument: &Expr, call: Span) {
        let input = callee
            .inputs
            .as_ref()
            .and_then(|inputs| inputs.get(position))
            .filter(|_| callee.takes_any_loan && !callee.is_variant);
        if !input.is_some_and(|(ty, _)| matches!(bare_type(ty), Type::Reference(it) if it.mutability.is_some())) {
            return;
        }
        let Some(&id) = variables_used(argument).first() else { return };
        let name = &self.program.variables[id].ident;
        let (problem, help) = if self.locals.contains(&id) {
            (
                "a resumption could not find its own copy of the target",
                "pass a field or an element of a `mut` local or of a `&mut` parameter".to_owned(),
            )
        } else {
            (
                "it lies outside the code that is resumed",
                format!("declare `{name}` inside the `reset!`, and return it with the answer"),
            )
        };
        self.error.get_or_insert(refusal(
            call,
            format!("this multi-shot call is given a `&mut` from `{name}`, but {problem}"),
            &help,
        ));
    }

    /// One that holds a `&` is no root of other places, but can itself be lent.
    fn is_mutable_local(&self, place: &Expr) -> bool {
        variable(place).is_some_and(|id| {
            self.locals.contains(&id) && self.program.variables[id].is_mutable && !self.roles.contains_key(&id)
        })
    }

    fn is_loan(&self, id: VariableId) -> bool {
        matches!(self.roles.get(&id), Some(Role::Loan { .. }))
    }

    fn is_owned_temporary(&self, value: &Expr) -> bool {
        uses::is_temporary(value) && !self.type_of(value).has_no_drop() && !self.is_mutable_reference(value)
    }

    /// Makes a local of the temporary that a place starts from.
    fn owner(&mut self, mut place: Expr) -> Expr {
        let mut root = bare_mut(&mut place);
        while is_place(root) {
            root = bare_mut(operands(root).swap_remove(0).0);
        }
        let name = self.named(take(root), uses::Role::Place);
        self.program.variables[variable(&name).expect("it is a name")].is_mutable = true;
        *root = name;
        place
    }

    /// A closure that is borrowed keeps the types that the callee's bound gives its parameters.
    fn annotate_closures(&self, call: &mut Expr) {
        let Some(signature) = self.program.callee(call).map(|callee| &callee.signature) else { return };
        let skipped = usize::from(matches!(call, Expr::Call(_)));
        for ((argument, _), types) in operands(call).into_iter().skip(skipped).zip(closure_inputs(signature)) {
            let (Expr::Reference(borrow), Some(types)) = (argument, types) else { continue };
            let Expr::Closure(closure) = bare_mut(&mut borrow.expr) else { continue };
            for (input, ty) in closure.inputs.iter_mut().zip(types).filter(|(input, _)| !matches!(input, Pat::Type(_)))
            {
                let (pat, ty) = (
                    Box::new(std::mem::replace(input, syn::parse_quote!(_))),
                    Box::new(without_generics(ty, signature)),
                );
                *input = Pat::Type(syn::PatType { attrs: Vec::new(), pat, colon_token: Default::default(), ty });
            }
        }
    }

    /// The body of an operator, or a closure for a shifting variant, gets a loan of each variable around it that it may change.
    fn lend_to_bodies(&mut self, call: &mut Expr, mode: Mode, parts: &mut Vec<Part>) {
        let is_variant = self.program.variant_mode(call).is_some();
        let arguments = match call {
            Expr::Call(call) => &mut call.args,
            Expr::MethodCall(call) => &mut call.args,
            _ => return,
        };
        for argument in arguments {
            let takes_values = is_variant && matches!(bare(argument), Expr::Closure(it) if it.capture.is_some());
            let Some((_, body)) = step_in(argument).filter(|&(region, _)| self.may_be_lent(region, mode)) else {
                continue;
            };
            let used = uses::summary(self.program, self.function, body);
            let may_change = |id: &VariableId| {
                used.iter().any(|(used, usage)| {
                    used == id && !matches!(usage, Usage::Read | Usage::Share | Usage::Move | Usage::GuessedMove)
                })
            };
            for id in variables_free(body) {
                if !self.is_mutable_root(id) || !self.is_reference(id) && !may_change(&id) {
                    continue;
                }
                let (span, is_reference, path) =
                    (self.program.variables[id].ident.span(), self.is_reference(id), self.path(id));
                // A `move` closure changes a variable of its own.
                let path =
                    if takes_values && !is_reference { self.owner(template!(span, [path] => { _0 })) } else { path };
                let value =
                    if is_reference { template!(span, [path] => &mut *_0) } else { template!(span, [path] => &mut _0) };
                let Some(root) = root_of(self, &value) else { continue };
                if parts.iter().any(|part| part.root == root && part.is_passed_on) {
                    parts.iter_mut().for_each(|part| (part.is_passed_on, part.is_returned) = (false, false));
                }
                let (name, ty) = (self.program.variables[id].ident.to_string(), self.program.variables[id].ty.clone());
                let ty = if is_reference { ty } else { Ty::Mutable(Box::new(ty)) };
                let inner = self.variable(&name, span, ty, None);
                self.locals.remove(&inner);
                let by = if is_reference { self.path(inner) } else { template!(span, [self.path(inner)] => (*_0)) };
                Replace { id, by }.visit_expr_mut(body);
                let name = crate::closures::fresh_name(self.program, self.function, "loan", span);
                *body =
                    template!(span, [self.pattern(inner), loan_named(&name, false), take(body)] => { let _0 = _1; _2 });
                parts.push(Part::for_variable(root, value, name));
            }
        }
    }

    /// A prompt that is resumed more than once by its own shifts would share a loan among those resumptions.
    fn may_be_lent(&self, region: RegionId, crossing: Mode) -> bool {
        let body = &self.program.effects[region];
        if self.program.regions[region].kind != RegionKind::Prompt {
            return true;
        }
        let own = body.tags.get(&TagSource::Prompt(region)).map_or(Mode::ESCAPE, |it| it.mode);
        let has_untagged = !body.answers.eq(&Default::default()) && body.mode.may_clone();
        self.program.operation_of(region) == Some(Operation::Prompt)
            && !own.may_clone()
            && !has_untagged
            && (crossing.sends || !own.sends)
    }
}

/// The positions of the parameters that a call's result may borrow from. In a trait, an `impl` can give a parameter's
/// named lifetime to a generic or associated result.
fn may_be_returned(program: &Program, callee: &Function) -> Vec<usize> {
    let is_named = |ty: &Type| matches!(bare_type(ty), Type::Reference(it) if it.lifetime.is_some());
    let inputs = callee.signature.inputs.iter().map(input_type).enumerate();
    let named = inputs.filter(|(_, ty)| callee.owner.trait_name.is_some() && is_named(ty)).map(|(at, _)| at);
    named.chain(returned_inputs(program, &callee.signature)).collect()
}

/// Whether this looks like a unit struct or variant. Only `unsafe` code could borrow a `static` so.
fn is_unit_value(value: &Expr) -> bool {
    let is_camel_case = |name: String| crate::syntax::is_capitalised(&name) && name.contains(char::is_lowercase);
    variable(value).is_none() && matches!(value, Expr::Path(it) if is_camel_case(crate::syntax::last_name(&it.path)))
}

/// The region and the code of the body in `|…, cx| step`.
fn step_in(argument: &mut Expr) -> Option<(RegionId, &mut Expr)> {
    let Expr::Closure(closure) = bare_mut(argument) else { return None };
    let mut step = &mut *closure.body;
    while let Expr::Block(block) = step {
        let Some(Stmt::Expr(tail, None)) = block.block.stmts.last_mut() else { return None };
        step = tail;
    }
    match (macros::kind(step), Mark::Region.of(step), step) {
        (Some(Kind::Reset), Some(region), Expr::Call(step)) => Some((region, &mut step.args[0])),
        _ => None,
    }
}

struct Replace {
    id: VariableId,
    by: Expr,
}

impl VisitMut for Replace {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if Mark::Variable.of(expr) == Some(self.id) {
            *expr = crate::closures::renamed(self.by.clone(), start_of(expr));
        } else {
            visit_mut::visit_expr_mut(self, expr);
        }
    }
}
