//! Makes a site of each expression that may shift, and a region of each body that may hold one. `find` then works out
//! which of them do.

use super::origins::Origin;
use super::{RegionKind, Resolver, SiteKind};
use crate::collect::OwnerKind;
use crate::errors::under_macro;
use crate::ids::{FunctionId, RegionId, SiteId};
use crate::std_names::{self, adaptors};
use crate::syntax::closures::{closure_inputs, passed_mut};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::{Mark, attributes_mut, variable};
use crate::syntax::{bare, bare_mut, is_capitalised, last_name, name_of, operators, refusal, start_of, take};
use crate::ty::Ty;
use syn::Expr;
use syn::visit_mut::VisitMut;

impl Resolver<'_> {
    pub(super) fn sites(&mut self, expr: &mut Expr) {
        match (macros::kind(expr), &mut *expr) {
            (Some(Kind::Reset), Expr::Call(call)) => {
                let region = self.in_region(RegionKind::Reset, |this| this.reset_body(&mut call.args[0]));
                Mark::Region.put(expr, region);
            }
            (Some(Kind::Shift), Expr::Call(call)) if call.args.len() == 2 => self.tagged_shift(expr),
            (Some(Kind::Operator), _) => self.operator(expr),
            (Some(Kind::Shift), Expr::Call(call)) => {
                let handler = bare_mut(&mut call.args[0]);
                let region = self.in_region(RegionKind::Reset, |this| this.names(handler));
                let named = match handler {
                    Expr::Path(path) => self.program.functions_at(path, &self.function),
                    _ => Vec::new(),
                };
                let site = self.add_site(expr, SiteKind::Shift, Vec::new());
                Mark::Region.put(expr, region);
                self.program.sites[site].handler = named.first().copied();
            }
            (Some(Kind::Shifting), Expr::Call(call)) => {
                let mode = macros::flags(macros::original(call)).expect("opening it checked");
                let closure = bare_mut(&mut call.args[0]);
                match self.initialiser(closure).filter(|_| matches!(closure, Expr::Closure(_))) {
                    Some(region) => {
                        let region = &mut self.program.regions[region];
                        (region.kind, region.flags) = (RegionKind::ShiftingClosure, mode);
                    }
                    None => self.error(refusal(
                        start_of(closure),
                        "`shifting!` takes a closure",
                        "write `shifting!(|x| …)`",
                    )),
                }
            }
            (Some(Kind::Unknown), Expr::Call(call)) => {
                let tokens = self.program.tokens_reached(macros::original(call));
                let callees = self.program.functions_called_in(&tokens, &self.function);
                self.unknown_macro(macros::original(call));
                self.names(expr);
                if !callees.is_empty() {
                    self.add_site(expr, SiteKind::Macro, bodies_of(callees));
                }
            }
            (_, Expr::MethodCall(call)) if call.method == "cps" && call.args.is_empty() => {
                let (span, attributes) = (call.method.span(), std::mem::take(&mut call.attrs));
                *expr = take(bare_mut(&mut call.receiver));
                if let Some(own) = attributes_mut(expr) {
                    own.extend(attributes);
                }
                if !is_call(expr) {
                    self.error(refusal(
                        span,
                        "`.cps()` marks a call, and this is not one",
                        "write it right after the call: `f(x).cps()`",
                    ));
                    return self.sites(expr);
                }
                self.call(expr, true);
            }
            (None, Expr::Call(_) | Expr::MethodCall(_)) => self.call(expr, false),
            (_, Expr::Closure(_) | Expr::Async(_) | Expr::Const(_)) => {
                _ = self.in_region(RegionKind::PlainClosure, |this| this.names(expr))
            }
            _ => self.names(expr),
        }
    }

    /// Resolves what a `let` is given, and returns its region if it is a closure.
    pub(super) fn initialiser(&mut self, value: &mut Expr) -> Option<RegionId> {
        let is_closure = matches!(passed_mut(value), Expr::Closure(_));
        let site = self.argument(value, is_closure.then_some(&Ty::Unknown), &[])?;
        self.program.sites[site].kind = SiteKind::Defined;
        self.program.sites[site].callees.first().copied()
    }

    fn error(&mut self, error: syn::Error) {
        self.error.get_or_insert(error);
    }

    /// Makes a region for all that `visit` resolves.
    pub(super) fn in_region(&mut self, kind: RegionKind, visit: impl FnOnce(&mut Self)) -> RegionId {
        let region = self.program.add_region(kind, self.function.id);
        let outer = std::mem::replace(&mut self.region, region);
        self.program.regions[region].parent = Some(outer);
        visit(self);
        self.region = outer;
        region
    }

    pub(super) fn add_site(&mut self, expr: &mut Expr, kind: SiteKind, callees: Vec<RegionId>) -> SiteId {
        let site = self.program.add_site(kind, start_of(expr), self.region, callees);
        Mark::Site.put(expr, site);
        site
    }

    /// `reset!(f(…))` needs no mark on `f`, if nothing else in it shifts.
    fn reset_body(&mut self, body: &mut Expr) {
        self.visit_expr_mut(body);
        let body = bare_mut(body);
        let is_unseen = match &*body {
            _ if !is_call(body) || Mark::Site.of(body).is_some() => false,
            Expr::MethodCall(call) => !std_names::is_standard(&name_of(&call.method)),
            Expr::Call(call) => match bare(&call.func) {
                Expr::Path(path) if variable(&call.func).is_none() => !is_capitalised(&last_name(&path.path)),
                _ => false,
            },
            _ => false,
        };
        if is_unseen {
            self.add_site(body, SiteKind::Sole, Vec::new());
        }
    }

    /// Refuses a `shift!` or a `shifting!` whose arguments do not fit, and a `shift!` in the arguments of an unknown
    /// macro.
    fn unknown_macro(&mut self, call: &syn::Macro) {
        let name = last_name(&call.path);
        let span = call.path.segments.last().map_or(call.bang_token.span, |last| last.ident.span());
        if name == "shift" && !self.program.index.macros.contains_key(&name) {
            let error = call.parse_body::<Expr>().err().map_or(span, |error| error.span());
            self.error(refusal(error, "`shift!` takes one handler", &format!("write {}", operators::usage(&name))));
        } else if name == "shifting" && !self.program.index.macros.contains_key(&name) {
            let help = "write `shifting!(|x| …)`, with `multi,` or `send,` first if need be";
            self.error(refusal(span, "`shifting!` takes a closure", help));
        } else if let Some(shift) = macros::called(&call.tokens).iter().find(|called| *called == "shift")
            && !macros::calls(&call.tokens, "reset")
            && name != "reset"
        {
            self.error(under_macro(shift.span(), &name));
        }
    }

    /// Resolves an argument, and gives its site if it is a closure or a function that may shift.
    ///
    /// `parameter` is `Some` where such a one is allowed. It is then the type of the closure's input, which may borrow
    /// through `source`.
    fn argument(&mut self, argument: &mut Expr, parameter: Option<&Ty>, source: &[Origin]) -> Option<SiteId> {
        let passed = passed_mut(argument);
        match (&mut *passed, parameter) {
            (Expr::Closure(closure), Some(parameter)) if self.makes_sites && closure.asyncness.is_none() => {
                let region = self.in_region(RegionKind::Closure, |this| this.closure(closure, parameter, source));
                Some(self.add_site(passed, SiteKind::Passed, vec![region]))
            }
            (Expr::Path(path), Some(_)) if self.makes_sites => {
                self.path(path, false);
                let (kind, callees) = self.target(passed).filter(|(kind, _)| *kind != SiteKind::Operator)?;
                let site =
                    self.add_site(passed, if kind == SiteKind::Parameter { kind } else { SiteKind::Passed }, callees);
                self.program.sites[site].arguments = vec![source.to_vec()];
                Some(site)
            }
            _ => {
                self.visit_expr_mut(argument);
                None
            }
        }
    }

    /// The kind of site that a call of this expression would be, and its callees.
    fn target(&self, function: &Expr) -> Option<(SiteKind, Vec<RegionId>)> {
        match (variable(function).map(|id| &self.program.variables[id]), bare(function)) {
            (Some(variable), _) if variable.is_shifting_parameter => Some((SiteKind::Parameter, Vec::new())),
            (Some(variable), _) if self.can_resume(variable) => Some((SiteKind::Operator, Vec::new())),
            (Some(variable), _) => Some((SiteKind::LocalCall, vec![variable.closure?])),
            (None, Expr::Path(path)) => {
                Some((SiteKind::Call, bodies_of(self.program.functions_at(path, &self.function))))
                    .filter(|(_, found)| !found.is_empty())
            }
            (None, Expr::Unary(dereferenced)) => self.target(&dereferenced.expr),
            _ => None,
        }
    }

    /// Resolves a call. It gets a site if its callee is in sight or it is marked with `.cps()`, which has been taken
    /// off.
    fn call(&mut self, expr: &mut Expr, is_marked: bool) {
        let may_pass_callback = is_marked || self.function.is_exported_variant() && may_take_callback(expr);
        let (mut target, mut item, mut named, mut types) = (None, None, Vec::new(), Vec::new());
        let arguments = match expr {
            Expr::Call(call) => {
                match bare_mut(&mut call.func) {
                    Expr::Path(path) => self.path(path, true),
                    function => self.visit_expr_mut(function),
                }
                target = self.target(&call.func);
                if target.is_none() && adaptors::is_from_fn(call) {
                    item = Some(Ty::Primitive);
                } else if target.is_none() && adaptors::source_name(call).is_some() {
                    item = Some(Ty::Unknown);
                }
                &mut call.args
            }
            Expr::MethodCall(call) => {
                self.visit_expr_mut(&mut call.receiver);
                named.push(self.origins().of_place(&call.receiver));
                types.push(self.type_of(&call.receiver));
                let (receiver, name) = (self.type_of(&call.receiver), name_of(&call.method));
                let mut methods = self.program.methods_on(&receiver, &name, Some(call.args.len()));
                if methods.is_empty() && receiver == Ty::Unknown {
                    let likely = self.program.likely_type(&call.receiver, &self.function);
                    methods = self.program.methods_on(&likely, &name, Some(call.args.len()));
                }
                if !methods.is_empty() {
                    target = Some((SiteKind::Call, bodies_of(methods)));
                } else if adaptors::takes_closure(&name) {
                    item = Some(if call.args.len() == 1 { receiver.content() } else { Ty::Unknown });
                }
                &mut call.args
            }
            _ => unreachable!("the caller checked"),
        };
        if may_pass_callback && target.is_none() {
            item.get_or_insert(Ty::Unknown);
        }
        let first_inner_site = self.program.sites.next_id();
        let callee = target
            .as_ref()
            .filter(|(kind, _)| *kind == SiteKind::Call)
            .and_then(|(_, callees)| self.program.as_function(callees[0]));
        let is_method = callee.is_some_and(|callee| callee.owner.kind != OwnerKind::None);
        // For each closure that the callee takes, the type of its input, if it has one whose methods are in sight.
        let takes_closure: Option<Vec<Option<Ty>>> =
            callee.filter(|callee| callee.shifting_variant.is_some()).map(|callee| {
                let is_in_sight =
                    |ty: &Ty| matches!(ty.without_references(), Ty::Named(name, _) if self.program.has_methods(name));
                let input = |inputs: Vec<syn::Type>| match &inputs[..] {
                    [only] => Some(self.program.read_type(only, callee)).filter(is_in_sight).unwrap_or_default(),
                    _ => Ty::Unknown,
                };
                closure_inputs(&callee.signature).into_iter().map(|inputs| inputs.map(input)).collect()
            });
        let mut closures = Vec::new();
        for argument in arguments {
            let input = item.as_ref().or_else(|| takes_closure.as_ref()?.get(named.len())?.as_ref());
            closures.extend(self.argument(argument, input, &named.concat()));
            named.push(self.origins().of(argument));
            types.push(self.type_of(argument));
        }
        // The function's plain version shares this code, so it cannot have a mark where it passes its callback on.
        let is_callback = |site: &&super::Site| site.id >= first_inner_site && site.kind == SiteKind::Parameter;
        let uses_callback = |passed: &SiteId| {
            let regions = &self.program.sites[*passed].callees;
            let mut uses = self.program.sites.values().filter(is_callback);
            uses.any(|it| it.id == *passed || self.program.enclosing(it.region).any(|it| regions.contains(&it)))
        };
        let is_marked = is_marked || may_pass_callback && target.is_none() && closures.iter().any(uses_callback);
        if let Some((kind, callees)) = target.or(is_marked.then_some((SiteKind::Marked, Vec::new()))) {
            // A method is found by a guess at its receiver's type. `.cps()` says that the call shifts, even if the
            // method that was guessed does not.
            let site = self.add_site(expr, if is_marked && is_method { SiteKind::Marked } else { kind }, callees);
            let site = &mut self.program.sites[site];
            (site.closures, site.arguments, site.argument_types) = (closures, named, types);
        }
    }
}

fn is_call(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(_) | Expr::MethodCall(_)) && macros::kind(expr).is_none()
}

/// Whether a call may be of a function with `#[cps(callbacks)]`, rather than of a constructor or a standard method.
fn may_take_callback(call: &Expr) -> bool {
    match call {
        Expr::MethodCall(call) => {
            !std_names::is_standard(&name_of(&call.method)) && !adaptors::takes_closure(&name_of(&call.method))
        }
        Expr::Call(call) => {
            let is_function = matches!(bare(&call.func), Expr::Path(it) if !is_capitalised(&last_name(&it.path)));
            is_function && !adaptors::is_from_fn(call) && adaptors::source_name(call).is_none()
        }
        _ => false,
    }
}

fn bodies_of(functions: Vec<FunctionId>) -> Vec<RegionId> {
    functions.into_iter().map(FunctionId::region).collect()
}
