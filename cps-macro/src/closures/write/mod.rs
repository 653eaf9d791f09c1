//! Writes the IR out as closures. Segments and blocks are here.
//!
//! | Module | Writes |
//! |---|---|
//! | [`variables`] | Declarations, and how a segment gets at a variable and hands it on |
//! | [`plain`] | Code that does not fork |
//! | [`parts`] | Moves out of the fields of a local that branches share |
//! | [`guards`] | The guards of a `match` on such a local |
//! | [`calls`] | Forks, and the loans that they are given |
//! | [`steps`] | The questions that tell whether a finder runs code of the user's |
//! | [`returning`] | The check that a returned borrow goes nowhere else |
//! | [`joins`] | Branches and loops, and the ways out of them |

mod calls;
mod guards;
mod joins;
mod parts;
mod plain;
mod returning;
mod steps;
mod variables;

use super::accesses::{bound_in, marked_in};
use super::exits::Exit;
use super::ir::{Block, Body, Leaf, Statement, Value, Variables};
use super::plan::{Home, Plan};
use crate::emit::runtime;
use crate::ids::{FunctionId, RegionId, VariableId};
use crate::mode::Mode;
use crate::program::{Part, Program};
use crate::syntax::marks::variables_bound;
use crate::syntax::{contains, generated, place_root, start_of};
use crate::uses::{has_temporary, is_temporary};
use joins::Target;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use returning::Proofs;
use std::collections::BTreeMap;
use std::rc::Rc;
use syn::{Expr, Ident, Lifetime, Stmt};
use variables::{Departure, Open};

pub use returning::Output;

pub struct Written {
    /// An expression that takes `cx` and gives a step.
    pub step: TokenStream,
    /// Under a one-shot continuation it does just what plain Rust does, drops included.
    pub is_exact: bool,
}

pub fn body(program: &mut Program, region: RegionId, body: &Body, plan: &Plan, output: &Output, span: Span) -> Written {
    let (function, mode) = (program.regions[region].function, program.effects[region].mode);
    let mut has_brief_calls = false;
    body.block.walk(&mut |leaf| {
        let sites = leaf.expressions().into_iter().flat_map(|expr| program.shifting_sites(expr));
        has_brief_calls |= sites.into_iter().any(|site| !super::lower::is_fork(program, region, site));
    });
    let mut writer = Writer {
        program,
        function,
        region,
        body,
        plan,
        output,
        mode,
        has_segments: has_brief_calls || mode.sends || mode.unknown,
        span: generated(span),
        names: BTreeMap::new(),
        segment: Segment::default(),
        combinators: 0,
        labels: 0,
        certain_forks: 0,
        is_exact: true,
        repeats_iterators: false,
        returned_loans: BTreeMap::new(),
        proof_names: BTreeMap::new(),
    };
    let inputs = body.inputs.iter().map(|name| quote!(#name)).collect();
    let mut step =
        writer.segment(Scope::new(Rc::new(Target::body())), inputs, |this, scope| this.block(&body.block, scope));
    if writer.repeats_iterators {
        let check = super::lower::prelude_check(writer.span);
        step = quote_spanned!(writer.span=> { #check #step });
    }
    Written { step, is_exact: writer.is_exact }
}

struct Writer<'a> {
    program: &'a mut Program,
    function: FunctionId,
    region: RegionId,
    body: &'a Body,
    plan: &'a Plan,
    output: &'a Output,
    mode: Mode,
    /// `cx` is a `Segment`, and not a plain context.
    has_segments: bool,
    span: Span,
    /// The generated names that go with a variable, such as that of its loan.
    names: BTreeMap<(VariableId, &'static str), Ident>,
    segment: Segment,
    combinators: usize,
    /// How many labels for exits have been made. One that shadowed another would be warned of.
    labels: usize,
    /// How many of the forks so far are known to need frames under them.
    certain_forks: usize,
    is_exact: bool,
    /// A `&mut` is found again by making an iterator again.
    repeats_iterators: bool,
    /// The lifetimes of the loans that the result may borrow from.
    returned_loans: BTreeMap<VariableId, Lifetime>,
    proof_names: BTreeMap<Lifetime, Ident>,
}

/// What is known of the segment that is being written.
#[derive(Default)]
struct Segment {
    parks: Parks,
    /// The exits that have been taken by a `break` to a label at its start.
    exits: Vec<(Exit, Lifetime)>,
    /// It has to ask `rustc` for the mode.
    names_mode: bool,
    /// The variables that it starts with.
    given: Vec<VariableId>,
    /// The places to which it moves their values.
    slots: Vec<(VariableId, Ident)>,
    /// The lifetimes of the loans that it leaks for the result.
    proofs: Proofs,
}

/// Whether some fork leaves locals behind in a segment.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Parks {
    #[default]
    Never,
    /// It depends on types, so `rustc` decides.
    Perhaps,
    Always,
}

/// What is in scope at a point of a segment.
#[derive(Clone)]
struct Scope {
    /// The variables that the segment has been given or has declared, and that it hands on.
    owned: Vec<VariableId>,
    /// Those that it has declared, and that stay behind unless they have been moved.
    staying: Vec<VariableId>,
    /// Those that it has declared or changed, and so may borrow from it; each with a value that stands for its type.
    touched: Vec<(VariableId, Option<Ident>)>,
    open: BTreeMap<VariableId, Open>,
    /// The locals and loans that an earlier segment has open, and that this one only reads, there.
    around: BTreeMap<VariableId, Expr>,
    /// The locals whose values have been moved to a slot, so that their fields can be moved one by one.
    taken: BTreeMap<VariableId, Ident>,
    /// Values without a name stay behind, and may borrow from these variables.
    temporaries: Option<Variables>,
    /// The code is in a closure that returns what it finds.
    is_finder: bool,
    /// The code only asks about a finder's steps, for the runtime's `Steps` of this name.
    steps: Option<Ident>,
    target: Rc<Target>,
}

impl Scope {
    fn new(target: Rc<Target>) -> Self {
        let (owned, staying, touched, open, around, taken, temporaries) = Default::default();
        Self { owned, staying, touched, open, around, taken, temporaries, is_finder: false, steps: None, target }
    }

    /// The loans that have been leaked for the result.
    fn leaked(&self) -> impl Iterator<Item = VariableId> {
        self.open.iter().filter(|(_, how)| **how == Open::Leaked).map(|(&id, _)| id)
    }

    /// The scope at the start of a later segment, which is given these variables.
    fn next(&self, owned: Vec<VariableId>) -> Self {
        Self { owned, around: self.around.clone(), ..Self::new(Rc::clone(&self.target)) }
    }
}

/// The code of a block from one statement on.
#[derive(Clone, Copy)]
struct Rest<'a> {
    statements: &'a [Statement],
    tail: &'a Value,
}

impl<'a> Rest<'a> {
    fn of(block: &'a Block) -> Self {
        Self { statements: &block.statements, tail: &block.tail }
    }

    fn skip_one(self) -> Self {
        Self { statements: &self.statements[1..], ..self }
    }

    fn walk(self, visit: &mut dyn FnMut(Leaf<'a>)) {
        self.statements.iter().for_each(|statement| statement.walk(visit));
        self.tail.walk(visit);
    }

    /// Calls `visit` on the code that is in the same segment as its start.
    fn walk_segment(self, visit: &mut dyn FnMut(Leaf<'a>)) {
        for statement in self.statements {
            match statement {
                Statement::Bind(bind) => return visit_fork(&bind.value, visit),
                plain => plain.walk(visit),
            }
        }
        match self.tail {
            Value::Call(_) | Value::Loop(..) | Value::WithEnd(..) => visit_fork(self.tail, visit),
            tail => {
                tail.own_expressions().into_iter().for_each(|expr| visit(Leaf::Expr(expr)));
                tail.blocks().into_iter().for_each(|block| Self::of(block).walk_segment(visit));
            }
        }
    }
}

/// A fork's arguments are evaluated in the segment before it, but its parts are not.
fn visit_fork<'a>(value: &'a Value, visit: &mut dyn FnMut(Leaf<'a>)) {
    match value {
        Value::Call(call) => visit(Leaf::Expr(&call.expr)),
        Value::Lending(_, block) => Rest::of(block).walk_segment(visit),
        _ => {}
    }
}

impl<'a> Writer<'a> {
    fn runtime(&self) -> TokenStream {
        runtime(self.span)
    }

    fn combinators(&mut self, span: Span) -> TokenStream {
        self.combinators += 1;
        self.program.combinator_copy(self.region, self.combinators, span)
    }

    fn finished(&mut self, part: impl Part) -> TokenStream {
        self.program.finished(part)
    }

    /// The plain context, which ends the segment's use of it.
    fn context(&self) -> TokenStream {
        if self.has_segments { quote_spanned!(self.span=> cx.here()) } else { quote_spanned!(self.span=> cx) }
    }

    /// Writes code, and says whether `rustc` may find that it captures nothing.
    ///
    /// A call out of sight, such as `fail().cps()`, is a fork even if it never captures. Where all the forks of some code
    /// are such calls, it runs in a [`least_mode`](Self::least_mode), which pushes no frame unless one of them needs it.
    fn perhaps_brief(&mut self, write: impl FnOnce(&mut Self) -> TokenStream) -> (TokenStream, bool) {
        let before = self.certain_forks;
        (write(self), self.certain_forks == before)
    }

    /// Declares `least_mode` for a step to name.
    fn least_mode(&self, step: TokenStream) -> TokenStream {
        let runtime = self.runtime();
        quote_spanned!(self.span=> { let least_mode = #runtime::least_mode(&cx, 0); #step })
    }

    /// The body of a closure that has been given `cx`, the variables that the scope owns, and `inputs`.
    fn segment(
        &mut self,
        scope: Scope,
        inputs: Vec<TokenStream>,
        write: impl FnOnce(&mut Self, Scope) -> TokenStream,
    ) -> TokenStream {
        self.stretch(scope, inputs, false, write)
    }

    /// A segment, or if `is_continued` the rest of one.
    fn stretch(
        &mut self,
        scope: Scope,
        inputs: Vec<TokenStream>,
        is_continued: bool,
        write: impl FnOnce(&mut Self, Scope) -> TokenStream,
    ) -> TokenStream {
        let segment = Segment { given: scope.owned.clone(), ..Segment::default() };
        let (outer, target) = (std::mem::replace(&mut self.segment, segment), Rc::clone(&scope.target));
        let (span, runtime, owned) = (self.span, self.runtime(), scope.owned.clone());
        let (mut code, may_be_brief) = self.perhaps_brief(|this| write(this, scope));
        let segment = std::mem::replace(&mut self.segment, outer);
        for (exit, label) in &segment.exits {
            let step = self.returned(&target, exit);
            // Clippy finds fault with a block that is only a `break`.
            let has_statement =
                code.clone().into_iter().any(|token| matches!(token, TokenTree::Punct(it) if it.as_char() == ';'));
            let statement = (!has_statement).then(|| quote_spanned!(span=> let () = ();));
            code = quote_spanned!(span=> let value = #label: { #statement #code }; return #step);
        }
        let ordered = (!is_continued || !segment.slots.is_empty()).then(|| self.in_order(&owned, &segment.slots));
        let mode = segment.names_mode.then(|| quote_spanned!(span=> let mode = #runtime::mode_of(&cx);));
        let code = quote!(#mode #ordered #code);
        let step = if segment.parks != Parks::Never {
            let keyword = (is_continued && target.uses_labels(self.plan)).then(|| quote_spanned!(span=> return));
            let cx = if is_continued { self.context() } else { quote_spanned!(span=> cx) };
            let narrow = may_be_brief.then(|| quote_spanned!(span=> .narrow(least_mode)));
            let step = self.parked(&segment, quote!(#cx #narrow), &inputs, code);
            if may_be_brief { self.least_mode(quote!(#keyword #step)) } else { quote!(#keyword #step) }
        } else if self.has_segments && !is_continued {
            let module = self.combinators(span);
            quote_spanned!(span=> #module::segment(cx, |mut cx| { #code }))
        } else {
            code
        };
        if is_continued {
            self.segment.proofs.extend(segment.proofs);
            return step;
        }
        self.with_proofs(&segment.proofs, step)
    }

    /// Runs the code of a segment in a frame, where its locals can stay.
    fn parked(&mut self, segment: &Segment, cx: TokenStream, inputs: &[TokenStream], code: TokenStream) -> TokenStream {
        let (span, runtime, owned) = (self.span, self.runtime(), &segment.given);
        self.is_exact = false;
        let (module, names) =
            (self.combinators(span), owned.iter().map(|&id| self.carried_name(id)).collect::<Vec<_>>());
        let start = (!self.has_segments).then(|| quote_spanned!(span=> let cx = cx.here();));
        let patterns = self.received(owned);
        let values = quote_spanned!(span=> (#(#names,)* #(#inputs,)*));
        let patterns = quote_spanned!(span=> (#(#patterns,)* #(#inputs,)*));
        let (is_certain, proofs) = (segment.parks == Parks::Always, self.proof_list(&segment.proofs));
        let (park, values, patterns) = match (segment.proofs.is_empty(), is_certain) {
            (true, true) => ("park", values, patterns),
            (true, false) => ("park_if_needed", quote_spanned!(span=> 0, #values), patterns),
            (false, _) => {
                let stays =
                    if is_certain { quote_spanned!(span=> #runtime::Yes::default()) } else { quote_spanned!(span=> 0) };
                (
                    "park_returning",
                    quote_spanned!(span=> #stays, (#proofs, #values)),
                    quote_spanned!(span=> (#proofs, #patterns)),
                )
            }
        };
        let park = Ident::new(park, span);
        quote_spanned!(span=> #module::#park(#cx, #values, async |#patterns, mut cx, parking| { #start #code }))
    }

    /// Ends a segment with the step of a fork. If locals stay behind, that has to wait where they are.
    fn fork(&mut self, step: TokenStream, departure: &Departure, scope: &Scope) -> TokenStream {
        let (span, runtime) = (self.span, self.runtime());
        let keyword = scope.target.uses_labels(self.plan).then(|| quote_spanned!(span=> return));
        let (parks, stay) = match (departure.leaves_locals, &departure.doubts[..]) {
            (false, []) => return quote_spanned!(span=> #keyword #step),
            (false, doubts) => (Parks::Perhaps, quote_spanned!(span=> (#((#doubts))|*).stay(parking, #step))),
            (true, _) => (Parks::Always, quote_spanned!(span=> parking.stay(#step))),
        };
        self.segment.parks = self.segment.parks.max(parks);
        quote_spanned! {span=>
            let stay = match #stay {
                #runtime::Ok(step) => return step,
                #runtime::Err(stay) => stay,
            };
            #keyword stay.await
        }
    }

    fn block(&mut self, block: &'a Block, scope: Scope) -> TokenStream {
        self.rest(Rest::of(block), scope)
    }

    fn rest(&mut self, mut rest: Rest<'a>, mut scope: Scope) -> TokenStream {
        let mut code = TokenStream::new();
        while let Some(statement) = rest.statements.first() {
            match statement {
                Statement::Plain(stmt) => {
                    code.extend(self.statement(stmt, rest, &mut scope));
                    if self.may_leave(stmt) && self.fresh_start(rest.skip_one(), &scope).is_some() {
                        code.extend(self.path(rest.skip_one(), scope));
                        return code;
                    }
                }
                Statement::Loan(id, name) => {
                    self.note_loan(*id, name);
                    let loan = self.carried_name(*id);
                    code.extend(quote_spanned!(self.span=> let #loan = #name;));
                    scope.owned.push(*id);
                }
                Statement::Bind(bind) => {
                    code.extend(self.bind(bind, rest, scope));
                    return code;
                }
            }
            rest = rest.skip_one();
        }
        code.extend(self.tail(rest.tail, scope));
        code
    }

    fn may_leave(&self, stmt: &Stmt) -> bool {
        let leaves = |part: &Expr| Exit::of(part).is_some() || self.program.shifting_site(part).is_some();
        Leaf::Stmt(stmt).expressions().into_iter().any(|expr| contains(expr, leaves))
    }

    /// Code that only some paths through a segment reach. If it can be parked by itself, the others do not pay for that.
    fn path(&mut self, rest: Rest<'a>, scope: Scope) -> TokenStream {
        match self.fresh_start(rest, &scope) {
            Some(numbers) => self.stretch(scope, numbers, true, |this, scope| this.rest(rest, scope)),
            None => self.rest(rest, scope),
        }
    }

    /// The rest of a segment can be parked by itself if the segment has declared only numbers. Gives those that it needs.
    fn fresh_start(&self, rest: Rest<'a>, scope: &Scope) -> Option<Vec<TokenStream>> {
        let is_clean = scope.staying.is_empty() && scope.open.is_empty() && scope.temporaries.is_none();
        let is_local = |id| scope.touched.iter().any(|(known, _)| *known == id);
        let borrows = scope.touched.iter().any(|(id, ty)| ty.is_some() || self.plan.owners_of(*id).any(is_local));
        let forks =
            !matches!(rest.tail, Value::Plain(_)) || rest.statements.iter().any(|it| matches!(it, Statement::Bind(_)));
        if !is_clean || borrows || !forks || !self.mode.clones {
            return None;
        }
        let mut used = Variables::new();
        let mut note = |leaf: Leaf<'a>| {
            used.extend(leaf.expressions().into_iter().flat_map(marked_in).map(|at| self.plan.uses[at].variable))
        };
        rest.walk(&mut note);
        let needed =
            scope.touched.iter().map(|(id, _)| *id).filter(|id| used.contains(id) && !scope.owned.contains(id));
        let name = |id: VariableId| {
            let variable = &self.program.variables[id];
            let name = &variable.ident;
            (variable.ty.is_copy() && !variable.is_mutable && name != "self").then(|| quote!(#name))
        };
        needed.map(name).collect()
    }

    fn statement(&mut self, stmt: &'a Stmt, rest: Rest<'a>, scope: &mut Scope) -> TokenStream {
        let (mut code, leaf) = (TokenStream::new(), Leaf::Stmt(stmt));
        let Stmt::Local(local) = stmt else {
            let stmt = self.plain(leaf, stmt.clone(), &[], rest, scope, &mut code);
            code.extend(self.finished(stmt));
            return code;
        };
        let bound = variables_bound(&local.pat);
        let is_deferred = local.init.is_none() && bound.iter().all(|&id| self.plan.home(id) == Some(Home::PerBranch));
        if !is_deferred || bound.is_empty() {
            let stmt = self.plain(leaf, stmt.clone(), &bound, rest, scope, &mut code);
            code.extend(self.finished(stmt));
        }
        if let Some(init) = &local.init {
            self.note_temporaries(&init.expr, &[&local.pat], true, scope);
        }
        code.extend(self.declare(&bound, scope));
        code
    }

    /// Notes what a `let`, or the value that a branch matches, keeps alive without a name.
    fn note_temporaries(&self, value: &Expr, patterns: &[&syn::Pat], is_let: bool, scope: &mut Scope) {
        let classifier = crate::uses::Classifier::new(self.program, self.function);
        let is_operand =
            |id: VariableId| self.program.variables[id].is_temporary && !self.program.variables[id].ty.is_copy();
        let is_owned = is_temporary(value)
            && !self.program.type_of(value, &self.program.functions[self.function]).is_copy()
            || crate::syntax::marks::variable(value).is_none_or(is_operand) && matches!(value, Expr::Path(_))
            || crate::uses::is_constant(value) && crate::syntax::contains(value, crate::lingering::is_named_constant);
        let shapes: Vec<_> = patterns.iter().map(|it| classifier.shape(it)).collect();
        let is_borrowed = shapes.iter().any(|it| it.borrows);
        let is_whole = |it: &&syn::Pat| matches!(it, syn::Pat::Ident(_) | syn::Pat::Type(_));
        let stays = match is_let {
            true if matches!(value, Expr::Path(_)) => is_owned && (is_borrowed || !patterns.iter().all(is_whole)),
            true => is_borrowed && (is_owned || is_temporary(place_root(value))) || super::extends_temporary(value),
            false => is_owned && (is_borrowed || shapes.iter().any(|it| it.leaves)) || has_temporary(value),
        };
        if stays {
            let used = marked_in(value)
                .into_iter()
                .map(|at| &self.plan.uses[at])
                .filter(|_| has_temporary(value) || is_borrowed || !is_let);
            let owners =
                used.flat_map(|it| self.plan.owners_of(it.variable).chain(it.may_borrow().then_some(it.variable)));
            scope.temporaries.get_or_insert_default().extend(owners);
        }
    }

    /// The last code of a block, which ends the segment on every path.
    fn tail(&mut self, value: &'a Value, mut scope: Scope) -> TokenStream {
        let (span, rest) = (self.span, Rest { statements: &[], tail: value });
        let mut code = TokenStream::new();
        let last = match value {
            Value::Plain(expr) => {
                // Before edition 2024, a tail's temporaries outlive the locals.
                let has_locals = scope
                    .staying
                    .iter()
                    .chain(&scope.owned)
                    .map(|&id| &self.program.variables[id])
                    .any(|it| !it.is_temporary && !it.ty.has_no_drop());
                self.is_exact &= !(has_locals && has_temporary(expr));
                let expr = self.plain(Leaf::Expr(expr), expr.clone(), &[], rest, &mut scope, &mut code);
                let leave = self.leave(Exit::Next, Some(expr), true, &scope);
                self.finished(leave)
            }
            Value::Call(call) => self.tail_call(call, rest, scope),
            Value::Lending(..) => unreachable!("`lower` binds its value"),
            Value::Block(label, block) => {
                scope.target = Rc::new(scope.target.with_label(label.clone()));
                let block = self.block(block, scope);
                quote_spanned!(span=> { #block })
            }
            Value::Loop(label, block) => self.repeat(label, block, value, scope),
            Value::WithEnd(end, closure, block) => self.with_end(*end, closure, block, scope),
            Value::If(condition, yes, no) => {
                let mut bound = bound_in(condition);
                let written = self.plain(Leaf::Expr(condition), condition.clone(), &bound, rest, &mut scope, &mut code);
                let mut inner = scope.clone();
                for link in super::lower::chain_links(&mut condition.clone()) {
                    if let Expr::Let(test) = link {
                        self.note_temporaries(&test.expr, &[&test.pat], false, &mut inner);
                        self.is_exact &= inner.temporaries.is_none();
                    }
                }
                // A later link may borrow from a `&mut`, which then cannot be moved to another name.
                let named = self.uses_inside(|visit| yes.walk(visit));
                let is_named = |id| named.iter().any(|&at| self.plan.uses[at].variable == id);
                bound.retain(|&id| self.plan.home(id) != Some(Home::Found) || is_named(id));
                let (condition, declared) = (self.finished(written), self.declare(&bound, &mut inner));
                // The generated `if` drops its condition's temporaries before the `else`, as edition 2024 does.
                let (yes, no) = (self.path(Rest::of(yes), inner), self.path(Rest::of(no), scope));
                quote_spanned!(span=> if #condition { #declared #yes } else { #no })
            }
            Value::Match(scrutinee, arms) => {
                let bound: Vec<_> = arms.iter().flat_map(|arm| variables_bound(&arm.pattern)).collect();
                let (written, heads) = self.header(scrutinee, arms, &bound, rest, &mut scope, &mut code);
                let arms = arms.iter().zip(heads).map(|(arm, (pattern, guard))| {
                    let mut inner = scope.clone();
                    self.note_temporaries(scrutinee, &[&arm.pattern], false, &mut inner);
                    let (pattern, guard) = (self.finished(pattern), guard.map(|it| self.finished(it)));
                    let guard = guard.into_iter();
                    let (declared, body) = (
                        self.declare(&variables_bound(&arm.pattern), &mut inner),
                        self.path(Rest::of(&arm.body), inner),
                    );
                    quote_spanned!(span=> #pattern #(if #guard)* => { #declared #body })
                });
                let arms: Vec<_> = arms.collect();
                let (at, scrutinee) = (generated(start_of(scrutinee)), self.finished(written));
                quote_spanned!(at=> match (#scrutinee) { #(#arms)* })
            }
        };
        code.extend(last);
        code
    }

    /// A `match`'s scrutinee, and its patterns with their guards, which need the same variables open.
    fn header(
        &mut self,
        scrutinee: &Expr,
        arms: &[super::ir::Arm],
        bound: &[VariableId],
        rest: Rest<'a>,
        scope: &mut Scope,
        code: &mut TokenStream,
    ) -> (Expr, Vec<(syn::Pat, Option<Expr>)>) {
        let elems = [scrutinee].into_iter().chain(arms.iter().flat_map(|arm| &arm.guard)).cloned().collect();
        let all = Expr::Array(syn::ExprArray { attrs: Vec::new(), bracket_token: Default::default(), elems });
        let Expr::Array(all) = self.plain(Leaf::Expr(&all), all.clone(), bound, rest, scope, code) else {
            unreachable!("it was an array")
        };
        let mut parts = all.elems.into_iter();
        let mut scrutinee = parts.next().expect("it is first");
        let mut heads: Vec<_> =
            arms.iter().map(|arm| (arm.pattern.clone(), arm.guard.as_ref().and_then(|_| parts.next()))).collect();
        self.guard_original(&mut scrutinee, &mut heads);
        (scrutinee, heads)
    }
}
