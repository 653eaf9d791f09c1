//! What a value may borrow from. Missing a borrow fails to compile; seeing one too many only lends for too long.

use crate::closures::ir::{Part, Statement, Value};
use crate::closures::uses::{Classifier, Usage, marked_uses, usage};
use crate::program::{Function, Program, RegionId, VariableId};
use crate::resolve::evidence::Ty;
use crate::resolve::habits;
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{variable, variables_bound, variables_free};
use crate::syntax::{bare, is_capitalised, is_place, last_name, mentions, name_of, place_root, tails};
use syn::visit::{self, Visit};
use syn::{Expr, FnArg, Pat, ReturnType};

/// How sure it is that a value points into a variable, rather than through it or nowhere.
#[derive(Clone, Copy, PartialEq)]
pub enum Evidence {
    /// `&x`.
    Whole,
    /// `&x.field`, or a method that takes `&mut self`. If `x` is a pointer, this points through it.
    Part,
    /// The name of a method, or a signature.
    Habit,
    /// A closure uses it by value. That is a borrow if it is `Copy`, which a later use shows.
    IfCopy,
    /// Any other method. This counts only where nothing could tell that the variable was lent.
    Faint,
}

#[derive(Clone, Copy)]
pub enum Source {
    Borrows(VariableId, Evidence),
    /// It may borrow whatever this variable does.
    Inherits(VariableId),
}

impl Source {
    fn faint(self) -> Self {
        match self {
            Self::Borrows(owner, _) => Self::Borrows(owner, Evidence::Faint),
            inherits => inherits,
        }
    }
}

fn inherited(mut sources: Vec<Source>) -> Vec<Source> {
    sources.retain(|source| matches!(source, Source::Inherits(_)));
    sources
}

/// A variable gets a value with this source.
pub type Flow = (VariableId, Source);

pub struct Sources<'a> {
    pub program: &'a Program,
    pub function: RegionId,
}

impl Sources<'_> {
    /// The flows that a part makes itself, not in a block within it.
    pub fn flows(&self, part: Part) -> Vec<Flow> {
        let mut finder = FlowFinder { sources: self, flows: Vec::new() };
        match part {
            Part::Statement(Statement::Let(local)) => finder.visit_local(local),
            Part::Statement(Statement::Bind(id, _, value)) => {
                finder.add(&[*id], self.of_value(value));
                finder.flows.extend(self.flows(Part::Value(value)));
            }
            Part::Value(Value::Match(scrutinee, arms)) => {
                arms.iter().for_each(|arm| finder.matched(&arm.pattern, scrutinee))
            }
            _ => part.own_expressions().into_iter().for_each(|expr| finder.visit_expr(expr)),
        }
        finder.flows
    }

    fn of_value(&self, value: &Value) -> Vec<Source> {
        match value {
            Value::Plain(expr) | Value::Call(expr) => self.of(expr, false),
            Value::If(_, yes, no) => [self.of_value(&yes.tail), self.of_value(&no.tail)].concat(),
            Value::Match(_, arms) => arms.iter().flat_map(|arm| self.of_value(&arm.body.tail)).collect(),
            Value::Block(label, block) => {
                [self.of_value(&block.tail), label.as_ref().map_or(Vec::new(), |_| self.of_breaks(value))].concat()
            }
            Value::Loop(..) => self.of_breaks(value),
            Value::Stretch(_) | Value::Each(..) | Value::Next => Vec::new(),
        }
    }

    fn of_breaks(&self, value: &Value) -> Vec<Source> {
        let mut sources = Vec::new();
        Part::Value(value).walk(&mut |part| {
            for expr in part.own_expressions() {
                crate::syntax::search(expr, |expr| {
                    if let Expr::Break(syn::ExprBreak { expr: Some(value), .. }) = expr {
                        sources.extend(self.of(value, false));
                    }
                    true
                });
            }
        });
        sources
    }

    /// The sources of a borrow of this place.
    fn of_borrowed(&self, place: &Expr, evidence: Evidence) -> Vec<Source> {
        let root = place_root(place);
        let Some(id) = variable(root) else { return self.of(root, false) };
        let evidence = if evidence == Evidence::Whole && variable(place).is_none() { Evidence::Part } else { evidence };
        let is_through = usage(root) == Some(Usage::Read);
        [Source::Inherits(id)].into_iter().chain((!is_through).then_some(Source::Borrows(id, evidence))).collect()
    }

    /// With `items_only`, the sources of what an iterator yields rather than of the iterator.
    fn of(&self, expr: &Expr, items_only: bool) -> Vec<Source> {
        let all = |parts: &mut dyn Iterator<Item = &Expr>| parts.flat_map(|part| self.of(part, items_only)).collect();
        let expr = bare(expr);
        if !self.program.may_borrow(&self.program.type_of(expr, &self.program.functions[self.function])) {
            return Vec::new();
        }
        match (macros::kind(expr), expr) {
            (Some(Kind::List | Kind::Repeat | Kind::Shifting), Expr::Call(call)) => all(&mut call.args.iter()),
            (Some(Kind::Operator), Expr::Call(call)) => {
                Vec::into_iter(all(&mut call.args.iter())).map(Source::faint).collect()
            }
            (Some(_), _) => Vec::new(),
            _ if is_place(expr) => match variable(place_root(expr)) {
                Some(id) => vec![Source::Inherits(id)],
                None if matches!(expr, Expr::Path(_)) => Vec::new(),
                None => self.of(place_root(expr), items_only),
            },
            (_, Expr::Reference(borrow)) => self.of_borrowed(&borrow.expr, Evidence::Whole),
            (_, Expr::Closure(closure)) if items_only => {
                tails(&closure.body).into_iter().flat_map(|tail| self.of(tail, true)).collect()
            }
            (_, Expr::Closure(_)) => {
                let (free, uses) = (variables_free(expr), marked_uses(expr));
                let is_by_reference = matches!(expr, Expr::Closure(closure) if closure.capture.is_none());
                let evidence = |id: VariableId| {
                    let is_by_value = uses
                        .iter()
                        .any(|&(used, usage)| used == id && matches!(usage, Usage::Move | Usage::GuessedMove));
                    match &self.program.variables[id].ty {
                        ty if ty.has_no_drop() && !matches!(ty, Ty::Mutable(_)) => Evidence::Whole,
                        _ if is_by_value => Evidence::IfCopy,
                        _ => Evidence::Part,
                    }
                };
                let borrows = free.iter().filter(|_| is_by_reference).map(|&id| Source::Borrows(id, evidence(id)));
                borrows.chain(free.iter().map(|&id| Source::Inherits(id))).collect()
            }
            (_, Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. })) => {
                all(&mut elems.iter())
            }
            (_, Expr::Struct(value)) => {
                all(&mut value.fields.iter().map(|field| &field.expr).chain(value.rest.as_deref()))
            }
            (_, Expr::Cast(syn::ExprCast { expr, .. }) | Expr::Repeat(syn::ExprRepeat { expr, .. })) => {
                self.of(expr, items_only)
            }
            (_, Expr::Block(_) | Expr::If(_) | Expr::Match(_) | Expr::Unsafe(_)) => {
                // The bindings of generated code have no variables to carry the flow.
                let scrutinee = if let Expr::Match(it) = expr {
                    it.arms.iter().all(|arm| variables_bound(&arm.pat).is_empty()).then_some(&*it.expr)
                } else {
                    None
                };
                all(&mut tails(expr).into_iter().filter(|tail| !std::ptr::eq(bare(tail), expr)).chain(scrutinee))
            }
            (_, Expr::Call(call)) => match self.program.callee(expr) {
                Some(callee) => self.of_call(callee, call.args.iter().collect()),
                None if is_transparent(&call.func) => all(&mut call.args.iter()),
                // An item borrows what its iterator does, and not the iterator.
                None if matches!(&*call.func, Expr::Path(path) if last_name(&path.path) == "next") => {
                    inherited(all(&mut call.args.iter()))
                }
                None => Vec::into_iter(all(&mut call.args.iter())).map(Source::faint).collect(),
            },
            (_, Expr::MethodCall(call)) => match self.program.callee(expr) {
                Some(callee) => self.of_call(callee, [&*call.receiver].into_iter().chain(&call.args).collect()),
                None => self.of_standard_method(call, items_only),
            },
            _ => Vec::new(),
        }
    }

    fn of_standard_method(&self, call: &syn::ExprMethodCall, items_only: bool) -> Vec<Source> {
        let name = name_of(&call.method);
        match &*name {
            _ if habits::gives_owned(&name) => Vec::new(),
            "chars" | "bytes" | "char_indices" if items_only => Vec::new(),
            "cloned" | "copied" if items_only => inherited(self.of(&call.receiver, true)),
            _ if habits::lends(&name, call.args.len()) => {
                self.of_borrowed(&call.receiver, if habits::mutates(&name) { Evidence::Part } else { Evidence::Habit })
            }
            _ => {
                let items_only = items_only || habits::ends_iteration(&name);
                let is_unknown = is_place(&call.receiver)
                    && !habits::is_standard(&name)
                    && !habits::consumes(&name, call.args.len());
                let faint = if is_unknown { self.of_borrowed(&call.receiver, Evidence::Faint) } else { Vec::new() };
                [&*call.receiver]
                    .into_iter()
                    .chain(&call.args)
                    .flat_map(|part| self.of(part, items_only))
                    .chain(faint)
                    .collect()
            }
        }
    }

    /// Goes by the lifetimes and type parameters in a signature.
    fn of_call(&self, callee: &Function, arguments: Vec<&Expr>) -> Vec<Source> {
        let ReturnType::Type(_, output) = &callee.signature.output else { return Vec::new() };
        let is_elided = crate::signature::has_elided_lifetime(self.program, output) || mentions(output, "impl");
        let generics = &callee.signature.generics;
        let names = generics.lifetimes().map(|it| &it.lifetime.ident).chain(generics.type_params().map(|it| &it.ident));
        let shared: Vec<String> = names.map(name_of).filter(|name| mentions(output, name)).collect();
        let has_receiver = callee.signature.receiver().is_some_and(|receiver| receiver.reference.is_some());
        let of_argument = |(input, argument): (&FnArg, &Expr)| match input {
            FnArg::Receiver(receiver)
                if receiver.reference.is_some()
                    && (is_elided || shared.iter().any(|name| mentions(receiver, name))) =>
            {
                self.of_borrowed(argument, if receiver.mutability.is_some() { Evidence::Part } else { Evidence::Habit })
            }
            _ if is_elided && !has_receiver
                || shared.iter().any(|name| mentions(input, name))
                || !callee.owner.generics.params.is_empty() && !has_receiver =>
            {
                self.of(argument, false)
            }
            _ => inherited(self.of(argument, false)),
        };
        callee.signature.inputs.iter().zip(arguments).flat_map(of_argument).collect()
    }
}

/// Whether a function evidently puts its arguments into its result.
fn is_transparent(function: &Expr) -> bool {
    let Expr::Path(path) = bare(function) else { return false };
    let name = last_name(&path.path);
    is_capitalised(&name)
        || [
            "new",
            "into_iter",
            "identity",
            "enter",
            "enter_from",
            "finally",
            "branch",
            "zip",
            "once",
            "repeat",
            "from_ref",
            "from_utf8",
            "from_utf8_lossy",
        ]
        .contains(&&*name)
}

struct FlowFinder<'a> {
    sources: &'a Sources<'a>,
    flows: Vec<Flow>,
}

impl FlowFinder<'_> {
    fn add(&mut self, variables: &[VariableId], sources: Vec<Source>) {
        let program = self.sources.program;
        let borrowers = variables.iter().filter(|&&id| program.may_borrow(&program.variables[id].ty));
        self.flows.extend(borrowers.flat_map(|&id| sources.iter().map(move |&source| (id, source))));
    }

    fn matched(&mut self, pattern: &Pat, value: &Expr) {
        let Sources { program, function } = *self.sources;
        let is_mutable_reference =
            is_place(value) && matches!(program.type_of(value, &program.functions[function]), Ty::Mutable(_));
        let reborrows = is_mutable_reference && !matches!(pattern, Pat::Ident(_));
        let borrows = Classifier::new(program, function).shape(pattern).borrows || reborrows;
        let sources =
            if borrows { self.sources.of_borrowed(value, Evidence::Part) } else { self.sources.of(value, false) };
        self.add(&variables_bound(pattern), sources);
    }
}

impl Visit<'_> for FlowFinder<'_> {
    fn visit_item(&mut self, _: &syn::Item) {}

    fn visit_local(&mut self, local: &syn::Local) {
        if let Some(init) = &local.init {
            self.matched(&local.pat, &init.expr);
        }
        visit::visit_local(self, local);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Let(test) => self.matched(&test.pat, &test.expr),
            Expr::ForLoop(repeat) => self.add(&variables_bound(&repeat.pat), self.sources.of(&repeat.expr, true)),
            Expr::Match(branch) => branch.arms.iter().for_each(|arm| self.matched(&arm.pat, &branch.expr)),
            Expr::Assign(assign) => {
                let changed = marked_uses(&assign.left)
                    .into_iter()
                    .filter(|(_, usage)| matches!(usage, Usage::Assign | Usage::Mutate));
                self.add(&changed.map(|(id, _)| id).collect::<Vec<_>>(), self.sources.of(&assign.right, false));
            }
            Expr::MethodCall(call) => {
                let name = name_of(&call.method);
                for argument in &call.args {
                    if let Expr::Closure(closure) = bare(argument) {
                        let parameters: Vec<_> = closure.inputs.iter().flat_map(variables_bound).collect();
                        self.add(&parameters, self.sources.of(&call.receiver, true));
                    } else if name.starts_with("push") && name != "push_str" || name == "insert" {
                        self.add(variable(place_root(&call.receiver)).as_slice(), self.sources.of(argument, true));
                    }
                }
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }
}
