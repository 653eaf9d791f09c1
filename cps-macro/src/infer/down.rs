//! The rules that give answer types to functions whose own shifts do not show them: from the resets that reach them,
//! and failing that from defaults.

use super::Inference;
use crate::answers::Answers;
use crate::desugar::{Operation, Operations};
use crate::find::Shifts;
use crate::ids::{RegionId, Table};
use crate::resolve::{RegionKind, Resolved, Site};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::Mark;
use crate::syntax::types::is_same;
use crate::syntax::{bare, mentions, name_of, search, tails};
use syn::visit::Visit;
use syn::{Expr, ReturnType, Type};

/// What each reset's body, and the place where it stands, say of its answer types. In
/// `let n: usize = reset!(format!(…))`, `B` is `String` and `C` is `usize`.
pub fn expected_answers(program: &Resolved, shifts: &Shifts, operations: &Operations) -> Table<RegionId, Answers> {
    let mut expected = program.regions.map(|_| Answers::default());
    let body_of = |expr: &Expr| match (macros::kind(bare(expr)), bare(expr)) {
        (Some(Kind::Reset), reset) => Mark::Region.of(reset),
        (_, other) => shifts.site_of(program, other).filter(|it| operations.at(it.id) == Some(Operation::Prompt))?.body,
    };
    for function in program.functions.values().filter(|function| shifts.has_reset(function.id)) {
        let (Some(body), id) = (&program.bodies[function.id], function.id) else { continue };
        let output = match &function.signature.output {
            ReturnType::Type(_, ty) => Some((**ty).clone()),
            ReturnType::Default => (!program.is_lone_reset).then(|| syn::parse_quote!(())),
        };
        let mut typed = TypedValues(output.iter().map(|output| (body, output)).collect());
        typed.visit_expr(body);
        for (value, ty) in typed.0 {
            for region in tails(value).into_iter().filter_map(body_of) {
                expected[region].reset = program.transplant(ty, id, id);
            }
        }
        search(body, |expr| {
            if let (Some(Kind::Reset), Some(region), Expr::Call(reset)) = (macros::kind(expr), body_of(expr), expr) {
                expected[region].rest = program.spell(&reset.args[0], id);
                if program.regions[region].kind == RegionKind::Prompt {
                    fill_each_from_other(&mut expected[region]);
                }
            }
            true
        });
    }
    expected
}

/// The value and the type of each `let x: Type = value`.
struct TypedValues<'a>(Vec<(&'a Expr, &'a Type)>);

impl<'a> Visit<'a> for TypedValues<'a> {
    fn visit_item(&mut self, _: &syn::Item) {}

    fn visit_local(&mut self, local: &'a syn::Local) {
        if let (syn::Pat::Type(typed), Some(init)) = (&local.pat, &local.init) {
            self.0.push((&init.expr, &typed.ty));
        }
        syn::visit::visit_local(self, local);
    }
}

fn fill_each_from_other(answers: &mut Answers) -> bool {
    answers.fill(Answers { rest: answers.reset.clone(), reset: answers.rest.clone() })
}

impl Inference<'_> {
    /// Gives a region's answer types to the callees that lack them.
    pub(super) fn hand_down_answers(&mut self, region: RegionId) -> bool {
        let is_delimited = matches!(self.program.regions[region].kind, RegionKind::Reset | RegionKind::Prompt);
        self.give_to_callees(
            region,
            if is_delimited { self.effects.expected[region].clone() } else { Answers::default() },
        )
    }

    /// The value of a `wind!`, a `catch_panic!` or the like need not be the answer. It is the guess when nothing else
    /// tells.
    pub(super) fn hand_down_own_type(&mut self, region: RegionId) -> bool {
        self.effects[region].answers.is_empty() && self.give_to_callees(region, self.effects.expected[region].clone())
    }

    /// If `B` and `C` differ, only the first shift is known to give `C`, and only the last to need `B`.
    fn give_to_callees(&mut self, region: RegionId, mut own: Answers) -> bool {
        own.fill(self.effects[region].answers.clone());
        let wants = |callee: &RegionId| self.wants_answer(*callee);
        let sites: Vec<&Site> = self
            .sites(region)
            .filter(|site| self.effects[site.id].needs_answer || site.callees.iter().any(wants))
            .collect();
        let (is_uniform, function_of) = (own.differ() == Some(false), |region| self.program.regions[region].function);
        let mut gifts = Vec::new();
        for (at, site) in sites.iter().enumerate() {
            let gift = Answers {
                rest: own.rest.clone().filter(|_| is_uniform || at + 1 == sites.len()),
                reset: own.reset.clone().filter(|_| is_uniform || at == 0),
            };
            let callees = site.callees.iter().copied().filter(wants);
            gifts.extend(callees.map(|callee| (callee, self.carried(&gift, function_of(region), function_of(callee)))));
        }
        gifts
            .into_iter()
            .fold(false, |changed, (callee, gift)| self.effects.regions[callee].answers.fill(gift) | changed)
    }

    /// Whether a region cannot or should not be generic in the answer type, and has none made of its own type
    /// parameters.
    fn wants_answer(&self, region: RegionId) -> bool {
        let effect = &self.effects[region];
        let mut parameters =
            self.program.as_function(region).into_iter().flat_map(|it| it.signature.generics.type_params());
        let is_generic =
            parameters.any(|it| effect.answers.rest.iter().any(|rest| mentions(rest, &name_of(&it.ident))));
        (effect.needs_answer || effect.prefers_answer) && !is_generic
    }

    /// A function's `C` defaults to its `B`, and its `B` to its `C`.
    pub(super) fn default_to_other_answer(&mut self, region: RegionId) -> bool {
        self.program.is_function(region) && fill_each_from_other(&mut self.effects.regions[region].answers)
    }

    /// A function that nothing reaches takes the answer type that all the others have.
    pub(super) fn default_to_common_answer(&mut self, region: RegionId) -> bool {
        let effect = &self.effects[region];
        let Some(own) = self.program.as_function(region).filter(|_| effect.needs_answer && effect.answers.is_empty())
        else {
            return false;
        };
        let mut known = self.program.functions.ids().filter_map(|other| self.answers_of(other.region(), own.id).reset);
        let Some(answer) = known.next().filter(|first| known.all(|other| is_same(first, &other))) else { return false };
        self.effects.regions[region].answers.reset = Some(answer);
        true
    }
}
