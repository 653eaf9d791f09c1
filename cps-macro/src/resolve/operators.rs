//! Makes the sites and regions of tagged shifts, `prompt!` and the other operators.

use super::origins::Reach;
use super::{RegionKind, Resolver, SiteKind, Variable};
use crate::ids::RegionId;
use crate::syntax::marks::{Mark, variables_bound};
use crate::syntax::operators::Operator;
use crate::ty::Ty;
use syn::Expr;
use syn::visit_mut::VisitMut;

impl Resolver<'_> {
    pub(super) fn tagged_shift(&mut self, expr: &mut Expr) {
        let Expr::Call(call) = expr else { unreachable!("an opened macro is a call") };
        self.visit_expr_mut(&mut call.args[1]);
        let tag = self.origins().of(&call.args[1]);
        let handler = &mut call.args[0];
        let region = self.body(RegionKind::Prompt, handler, |k, region| k.continuation_of = Some(region));
        let site = self.add_site(expr, SiteKind::Operator, Vec::new());
        Mark::Region.put(expr, region);
        self.program.regions[region].owner = Some(site);
        (self.program.sites[site].body, self.program.sites[site].tag) = (Some(region), tag);
    }

    pub(super) fn operator(&mut self, expr: &mut Expr) {
        let operator = Operator::of(expr).expect("the caller checked");
        let Expr::Call(syn::ExprCall { args, .. }) = expr else { unreachable!("an opened macro is a call") };
        let (mut kind, mut body, mut tag) = (SiteKind::Operator, None, Vec::new());
        let as_tag = |tag: &mut Variable, region| tag.tag_of = Some(region);
        match operator {
            Operator::Prompt => body = Some(self.body(RegionKind::Prompt, &mut args[0], as_tag)),
            Operator::Escape => body = Some(self.body(RegionKind::Enclosed, &mut args[0], as_tag)),
            Operator::CatchPanic => body = Some(self.region_of(RegionKind::Enclosed, &mut args[0])),
            Operator::Wind => {
                self.region_of(RegionKind::Thunk, &mut args[0]);
                body = Some(self.region_of(RegionKind::Enclosed, &mut args[1]));
                self.region_of(RegionKind::Thunk, &mut args[2]);
            }
            Operator::Finally => {
                self.region_of(RegionKind::Thunk, &mut args[1]);
                self.visit_expr_mut(&mut args[0]);
            }
            Operator::Capture => {
                match args.iter_mut().nth(1) {
                    Some(given) => {
                        self.visit_expr_mut(given);
                        tag = self.origins().of(given);
                    }
                    None => kind = SiteKind::Shift,
                }
                // The site is made before those in the closure, as the capture happens before the closure runs.
                let mut value = crate::syntax::take(&mut args[0]);
                let site = self.add_site(expr, kind, Vec::new());
                self.program.sites[site].tag = tag;
                self.with_input(&mut value, |k, region| k.continuation_of = Some(region));
                let Expr::Call(call) = expr else { unreachable!("it was a call") };
                return call.args[0] = value;
            }
            Operator::Abort | Operator::Resume | Operator::Jump => {
                args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
                kind = if operator == Operator::Jump { SiteKind::Shift } else { kind };
            }
        }
        let mut arguments: Vec<_> = args.iter().filter(|_| body.is_none()).map(|it| self.origins().of(it)).collect();
        // A jump keeps the frames of a continuation, and not a reference to it.
        if operator == Operator::Jump {
            arguments[0].iter_mut().for_each(|(_, reach)| *reach = Reach::Contents);
        }
        let callees = body.filter(|_| operator != Operator::Prompt).into_iter().collect();
        let site = self.add_site(expr, kind, callees);
        body.into_iter().for_each(|body| self.program.regions[body].owner = Some(site));
        let site = &mut self.program.sites[site];
        (site.body, site.arguments) = (body, arguments);
    }

    fn region_of(&mut self, kind: RegionKind, code: &mut Expr) -> RegionId {
        self.in_region(kind, |this| this.visit_expr_mut(code))
    }

    /// Makes a region of the closure in `prompt!(|tag| …)` or the like. `describe` notes what its input is.
    fn body(&mut self, kind: RegionKind, closure: &mut Expr, describe: fn(&mut Variable, RegionId)) -> RegionId {
        self.in_region(kind, |this| this.with_input(closure, describe))
    }

    /// Resolves a closure with one input, as part of the current region.
    fn with_input(&mut self, closure: &mut Expr, describe: fn(&mut Variable, RegionId)) {
        let Expr::Closure(closure) = closure else { unreachable!("`operators::arguments` checked") };
        self.scoped(|this| {
            this.bind_whole(&mut closure.inputs[0], Ty::Unknown, &[]);
            for id in variables_bound(&closure.inputs[0]) {
                describe(&mut this.program.variables[id], this.region);
            }
            this.visit_expr_mut(&mut closure.body);
        });
    }

    /// Whether `k(x)` is a shifting call here. Under code that is not rewritten, it is a plain `resume`.
    pub(super) fn can_resume(&self, k: &Variable) -> bool {
        k.continuation_of.is_some_and(|owner| {
            let mut between = self.program.enclosing(self.region).take_while(|&region| region != owner);
            between.all(|it| !matches!(self.program.regions[it].kind, RegionKind::PlainClosure | RegionKind::Thunk))
        })
    }
}
