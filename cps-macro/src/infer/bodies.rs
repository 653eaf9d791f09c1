//! The last step of inference: gives the bodies of operators and closures the mode and types that the code around needs.

use super::Inference;
use crate::desugar::Operation;
use crate::ids::RegionId;
use crate::mode::Mode;
use crate::resolve::{Region, RegionKind, SiteKind};

impl Inference<'_> {
    pub(super) fn conform_operator_bodies(&mut self) {
        let program = self.program;
        let is_transparent =
            |region: RegionId| matches!(program.regions[region].kind, RegionKind::Enclosed | RegionKind::Closure);
        for region in program.regions.ids() {
            let owner = program.enclosing(region).find(|&it| !is_transparent(it)).unwrap_or(region);
            let (mode, may_change) = (self.conforming_mode(region, owner), self.may_change_answer(region, owner));
            let effect = &mut self.effects.regions[region];
            effect.mode = mode;
            effect.changes_answer &= may_change;
            for &site in &program.regions[region].sites {
                self.effects.sites[site].changes_answer &= may_change;
            }
        }
    }

    /// `owner` is the region that this one's shifts count for.
    fn conforming_mode(&self, region: RegionId, owner: RegionId) -> Mode {
        let (Region { kind, function, .. }, mode) = (&self.program.regions[region], self.effects[region].mode);
        // A closure has one type, so all that call it need the same mode.
        let calls =
            |kind| self.program.enclosed(region).flat_map(|inner| self.sites(inner)).any(|site| site.kind == kind);
        match kind {
            RegionKind::Enclosed | RegionKind::Prompt if calls(SiteKind::Parameter) => {
                self.effects[function.region()].mode
            }
            RegionKind::Enclosed if mode.unknown || calls(SiteKind::LocalCall) => self.effects[owner].mode,
            RegionKind::ShiftingClosure => mode.known(),
            _ => mode,
        }
    }

    /// A prompt and a `shifting!` have one answer type throughout. So has a body that can be cut short.
    fn may_change_answer(&self, region: RegionId, owner: RegionId) -> bool {
        let regions = &self.program.regions;
        let can_be_cut_short =
            |body| matches!(self.operations.around(&regions[body]), Some(Operation::Escape | Operation::CatchPanic));
        !matches!(regions[owner].kind, RegionKind::Prompt | RegionKind::ShiftingClosure)
            && self.effects[owner].changes_answer
            && !self.program.enclosing(region).take_while(|&it| it != owner).any(can_be_cut_short)
    }
}
