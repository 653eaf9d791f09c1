//! Rewrites a body as chained closures, which is what lets its continuations be resumed more than once.
//!
//! A call that may capture its continuation is a *fork*, and the code from one fork to the next is a *segment*. Each
//! segment is a closure. One that leaves locals behind is *parked*: they stay where they are, and later segments capture
//! them as any closure would. So `rustc` decides what is moved and borrowed, and only what a branch may change needs more.
//!
//! | Pass | Does |
//! |---|---|
//! | [`lower`] | Makes each fork a statement, and works out how a `&mut` can be found again after one. |
//! | [`accesses`] | Lists what the body does with its variables. |
//! | [`liveness`] | Finds which of them are used after each fork. |
//! | [`plan`] | Decides where each lives while a continuation holds it. |
//! | [`drops`] | Has more of them go on with a branch, so that they are dropped in order. |
//! | [`write`](mod@write) | Writes the closures. |

mod accesses;
pub mod bounds;
mod cells;
mod drops;
mod evident;
mod exits;
mod ir;
mod late_steps;
mod liveness;
mod lower;
mod outer;
mod plan;
mod write;

pub use evident::is_evident;
pub use outer::{has_loans, open_loans};
pub use write::Written;

use crate::collect::OwnerKind;
use crate::emit::loan_named;
use crate::ids::{FunctionId, RegionId};
use crate::prepare::cfg::for_each_version;
use crate::program::Program;
use crate::resolve::Variable;
use crate::signature::{Shifting, returned_inputs};
use crate::syntax::marks::{Mark, variable};
use crate::syntax::template::template;
use crate::syntax::{bare, bare_type, generated, input_type, is_place, macros, place_root, start_of};
use crate::ty::Ty;
use crate::uses;
use lower::let_statement;
use proc_macro2::Span;
use quote::{format_ident, quote_spanned};
use syn::{Expr, Ident, Pat, Stmt, Type, parse_quote};
use write::Output;

/// Each parameter becomes a `let`. A `&mut` is given up first, and the loan that comes with it takes its place.
pub fn function(program: &mut Program, id: FunctionId, shifting: &Shifting, body: &Expr) -> syn::Result<Written> {
    let span = generated(shifting.signature.ident.span());
    let mut parameters: Vec<(Pat, Ident)> =
        shifting.parameters.iter().map(|it| (it.pattern.clone(), it.name.clone())).collect();
    let mut start = proc_macro2::TokenStream::new();
    if let Some(cfg) = shifting.parameters.iter().flat_map(|it| &it.attributes).find(|it| it.path().is_ident("cfg")) {
        return Err(lower::refused_cfg(cfg));
    }
    if let Some(receiver) = shifting.signature.receiver() {
        let (variable, this) = (program.parameters[id][0][0], receiver.self_token);
        let name = fresh_name(program, id, "this", this.span);
        program.variables[variable].generated_name = Some(name.clone());
        let touch = (receiver.reference.is_none() && receiver.mutability.is_some())
            .then(|| quote_spanned!(span=> let _ = &mut #this;));
        start.extend(quote_spanned!(span=> #touch let #name = #this;));
        let mut pattern: syn::PatIdent = syn::PatIdent {
            attrs: Vec::new(),
            by_ref: None,
            mutability: Some(syn::Token![mut](span)),
            ident: name.clone(),
            subpat: None,
        };
        Mark::Variable.set(&mut pattern.attrs, variable);
        parameters.insert(0, (Pat::Ident(pattern), name));
    }
    // A borrow is returned by changing its lifetime in the result's type, which an `impl Trait` hides.
    let returned: Vec<_> =
        shifting.output.iter().flat_map(|_| returned_inputs(program, &program.functions[id].signature)).collect();
    let is_object = program.object_type(&program.functions[id]).is_some();
    let mut output = Output { ty: shifting.output.clone(), loans: Vec::new() };
    let (mut inputs, mut prelude, mut loans) = (Vec::new(), Vec::new(), Vec::new());
    for (at, (pattern, name)) in parameters.into_iter().enumerate() {
        let loan = shifting.lent.contains(&at).then(|| format_ident!("loan{at}", span = span));
        let value = loan.as_ref().map_or(parse_quote!(#name), |loan| loan_named(loan, returned.contains(&at)));
        if let Type::Reference(it) = bare_type(input_type(&shifting.signature.inputs[at]))
            && returned.contains(&at)
        {
            output.loans.extend(loan.clone().zip(it.lifetime.clone()));
        }
        if at == 0 && is_object && program.functions[id].owner.kind == OwnerKind::Impl {
            prelude.extend(downcast(program, id, pattern, value));
        } else if loan.is_none() && leaves_parts(program, id, &pattern) {
            prelude.extend(named_first(program, id, pattern, value));
        } else {
            prelude.push(let_statement(pattern, value));
        }
        inputs.push(loan.clone().unwrap_or(name.clone()));
        loans.push(loan.map(|loan| (loan, name)));
    }
    start.extend(crate::emit::take_loans(span, shifting.takes_self, is_object, loans));
    let written =
        versions(body, |body| chain(program, id.region(), (inputs.clone(), prelude.clone()), body, &output, span))?;
    let step = written.step;
    Ok(Written { step: quote_spanned!(span=> #start #step), ..written })
}

fn leaves_parts(program: &Program, function: FunctionId, pattern: &Pat) -> bool {
    uses::Classifier::new(program, function).shape(pattern).leaves
}

/// `let _parameter = value; let pattern = _parameter;`, so that what the pattern leaves is dropped in its turn.
fn named_first(program: &mut Program, function: FunctionId, pattern: Pat, value: Expr) -> [Stmt; 2] {
    let name = fresh_name(program, function, "_parameter", start_of(&value));
    let is_mutable = uses::Classifier::new(program, function).shape(&pattern).mutates;
    let (binding, whole) = declared(program, Variable { is_mutable, ..Variable::new(name, Ty::Unknown) });
    [let_statement(binding, value), let_statement(pattern, whole)]
}

/// Adds a variable with a generated name. Gives the pattern that binds it, and the expression that names it.
fn declared(program: &mut Program, variable: Variable) -> (Pat, Expr) {
    let (ident, mutability) = (variable.ident.clone(), variable.is_mutable.then(Default::default));
    let id = program.add_variable(Variable { generated_name: Some(ident.clone()), ..variable });
    let mut path: Expr = parse_quote!(#ident);
    let mut binding = syn::PatIdent { attrs: Vec::new(), by_ref: None, mutability, ident, subpat: None };
    Mark::Variable.set(&mut binding.attrs, id);
    Mark::Variable.put(&mut path, id);
    (Pat::Ident(binding), path)
}

/// `let object = loan; let this = downcast::<Self>(object);`, for a receiver that is lent as `dyn Trait`.
fn downcast(program: &mut Program, function: FunctionId, mut this: Pat, loan: Expr) -> [Stmt; 2] {
    let (span, runtime) = (start_of(&loan), crate::emit::runtime(start_of(&loan)));
    let name = fresh_name(program, function, "object", span);
    let ty = Ty::Mutable(Box::default());
    let (binding, object) = declared(program, Variable { is_temporary: true, ..Variable::new(name, ty) });
    if let Pat::Ident(this) = &mut this {
        this.mutability = None;
    }
    [let_statement(binding, loan), let_statement(this, template!(span, [object] => #runtime::downcast::<Self>(_0)))]
}

/// The body of a `reset!`, of an operator, or of a closure for a shifting variant.
pub fn region(program: &mut Program, region: RegionId, body: &Expr) -> syn::Result<Written> {
    versions(body, |body| {
        let mut body = body.clone();
        let taken = outer::take_in(program, region, &mut body);
        chain(program, region, taken, &body, &Output::default(), start_of(&body))
    })
}

fn versions(body: &Expr, mut write: impl FnMut(&Expr) -> syn::Result<Written>) -> syn::Result<Written> {
    let mut is_exact = true;
    let step = for_each_version(body, &mut |body| {
        let written = write(body)?;
        is_exact &= written.is_exact;
        Ok(written.step)
    })?;
    Ok(Written { step, is_exact })
}

fn chain(
    program: &mut Program,
    region: RegionId,
    (inputs, prelude): (Vec<Ident>, Vec<Stmt>),
    body: &Expr,
    output: &Output,
    span: Span,
) -> syn::Result<Written> {
    let function = program.regions[region].function;
    let (keeps_order, mut body) = (!late_steps::may_have_one(program, function, body), body.clone());
    crate::lingering::confirm(&mut body, &|part| program.shifting_site(part).is_some());
    let mut body = lower::body(program, region, inputs, prelude, body)?;
    let mut accesses = accesses::mark(program, function, &mut body);
    liveness::analyse(program, function, &mut body, &mut accesses);
    let plan = plan::Plan::new(program, &body, program.effects[region].mode, accesses);
    outer::check_changes(program, region, &body, &plan)?;
    check_lost(program, &body, &plan)?;
    cells::check(program, &body, &plan)?;
    let cloned = bounds::cloned_parameters(program, region, &body, &plan);
    program.cloned_parameters[function].extend(cloned);
    let written = write::body(program, region, &body, &plan, output, span);
    Ok(Written { is_exact: written.is_exact && keeps_order, ..written })
}

/// Refuses a `&mut` without a recipe that is alive across a multi-shot fork. `rustc` would too, but less clearly.
fn check_lost(program: &Program, body: &ir::Body, plan: &plan::Plan) -> syn::Result<()> {
    let Some((id, fork)) = body.lost.iter().find_map(|id| plan.across.get_key_value(id)) else { return Ok(()) };
    let name = &program.variables[*id].ident;
    if body.roles.get(id) == Some(&ir::Role::Position) {
        let problem =
            "this multi-shot shift is in a loop over `&mut` items, whose body changes what the loop goes through";
        return Err(crate::syntax::refusal(*fork, problem, "loop over indices, and borrow each item inside the loop"));
    }
    let problem = format!(
        "`{name}` is a `&mut` that is used after this multi-shot shift, and a resumption could not find it again in its own copy of the owner"
    );
    let help = format!("borrow `{name}` after the shift, or give it a `let` of its own, without `mut`");
    Err(crate::syntax::refusal(*fork, problem, &help))
}

/// The names that generated code gives its own variables.
const RESERVED: &[&str] = &[
    "cx",
    "flow",
    "found",
    "item",
    "least_mode",
    "loans",
    "mode",
    "never",
    "parking",
    "parts",
    "shorter",
    "source",
    "stand_in",
    "stay",
    "step",
    "task",
    "value",
];

/// A generated name that no other variable of the function has.
fn fresh_name(program: &mut Program, function: FunctionId, name: &str, span: Span) -> Ident {
    let name = name.strip_prefix("r#").unwrap_or(name);
    let taken = &mut program.generated_names[function];
    let count = taken.entry(name.to_owned()).or_insert(usize::from(RESERVED.contains(&name)));
    *count += 1;
    match *count {
        1 if syn::parse_str::<Ident>(name).is_err() => Ident::new_raw(name, generated(span)),
        1 => Ident::new(name, generated(span)),
        count => fresh_name(program, function, &format!("{name}_{count}"), span),
    }
}

/// What stands for a variable under another name. The brackets tell a macro call that its argument has changed.
fn renamed(name: Expr, span: Span) -> Expr {
    Expr::Group(syn::ExprGroup {
        attrs: Vec::new(),
        group_token: syn::token::Group(generated(span)),
        expr: Box::new(name),
    })
}

/// Whether the value of a `let` has a temporary that lasts as long as its variables, as in `let x = &make()`.
fn extends_temporary(value: &Expr) -> bool {
    match bare(value) {
        Expr::Reference(borrow) => {
            let root = place_root(&borrow.expr);
            variable(root).is_none() && !is_place(root) && !uses::is_constant(root) || extends_temporary(&borrow.expr)
        }
        Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
            elems.iter().any(extends_temporary)
        }
        Expr::Call(call) => macros::kind(bare(value)).is_some() || call.args.iter().any(extends_temporary),
        Expr::Struct(value) => value.fields.iter().any(|field| extends_temporary(&field.expr)),
        Expr::Cast(cast) => extends_temporary(&cast.expr),
        Expr::Block(_) | Expr::If(_) | Expr::Match(_) => crate::syntax::tails(value)
            .into_iter()
            .any(|tail| !std::ptr::eq(tail, bare(value)) && extends_temporary(tail)),
        _ => false,
    }
}
