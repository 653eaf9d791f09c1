//! Holds the operations of an effect's trait to what their attribute declares. Nothing is inferred of them, since an
//! `impl` out of sight could not know it.

use super::{Effect, Inference, TagSource};
use crate::answers::{Answers, Outer};
use crate::collect::Function;
use crate::errors::Errors;
use crate::resolve::SiteKind;
use crate::syntax::refusal;

impl Effect {
    /// Forgets all that would make an operation's signature depend on its body. `rustc` then checks the body against
    /// that signature.
    pub(super) fn reduce_to_declared(&mut self, operation: &Function) {
        let options = &operation.options;
        *self = Self {
            mode: options.mode,
            answers: if options.answers.is_some() { std::mem::take(&mut self.answers) } else { Answers::default() },
            changes_answer: self.changes_answer && options.answers.is_some(),
            outer: options.lifetime.clone().map_or(Outer::Any, Outer::Named),
            may_recur: self.may_recur,
            // Any handler may hold a tag, and shift to it as the effect allows.
            tags: [(TagSource::Parameter(0), Self { mode: options.mode, ..Self::default() })].into(),
            ..Self::default()
        };
    }
}

impl Inference<'_> {
    /// An operation runs under resets of any type, so a shift in it has to name a prompt.
    pub(super) fn report_untagged_shifts_in_operations(&self, errors: &mut Errors) {
        for operation in self.program.functions.values().filter(|it| it.is_operation && it.options.answers.is_none()) {
            let mut sites = self.sites(operation.id.region());
            if let Some(shift) = sites.find(|it| it.kind == SiteKind::Shift && self.effects[it.id].needs_answer) {
                let problem =
                    "a shift in an effect's operation has to name a prompt, as the nearest one may have any type";
                let help = "keep the `Tag` of a `prompt!` in the handler, and write `shift!(self.tag, |k| …)`";
                errors.add(operation.id, refusal(shift.span, problem, help));
            }
        }
    }
}
