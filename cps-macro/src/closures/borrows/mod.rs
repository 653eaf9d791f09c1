//! Finds the stretches of code in which a borrow of a local is alive across a shift.
//!
//! A local that travels cannot be borrowed. So for such a stretch a frame holds it at a fixed address, and lends it.

mod sources;

use super::ir::{Block, Part, Statement, Stretch, Value};
use super::uses::Usage;
use crate::program::{Program, RegionId, VariableId};
use crate::resolve::evidence::Ty;
use crate::syntax::is_capitalised;
use crate::syntax::marks::variables_bound;
use sources::{Evidence, Flow, Source, Sources};
use std::collections::{BTreeMap, BTreeSet};

pub fn lend(program: &Program, function: RegionId, block: &mut Block) {
    let sources = Sources { program, function };
    let mut heirs: BTreeMap<VariableId, Vec<VariableId>> = BTreeMap::new();
    for (borrower, Source::Borrows(from, _) | Source::Inherits(from)) in all_flows(&sources, Part::Block(block)) {
        heirs.entry(from).or_default().push(borrower);
    }
    Lender { sources, heirs, owners: Vec::new() }.block(block, false);
}

fn all_flows(sources: &Sources, part: Part) -> Vec<Flow> {
    let mut flows = Vec::new();
    part.walk(&mut |part| flows.extend(sources.flows(part)));
    flows
}

/// The variables that a statement leaves in scope.
pub fn declared(statement: &Statement) -> Vec<VariableId> {
    match statement {
        Statement::Let(local) => variables_bound(&local.pat),
        Statement::Adopt { variable, .. } | Statement::Bind(variable, ..) => vec![*variable],
        Statement::Stretch(stretch) => stretch.block.statements.iter().flat_map(declared).collect(),
        _ => Vec::new(),
    }
}

struct Lender<'a> {
    sources: Sources<'a>,
    /// For each variable, those whose values are made from it.
    heirs: BTreeMap<VariableId, Vec<VariableId>>,
    /// The locals in scope that could be lent: all but those that a frame already shares.
    owners: Vec<VariableId>,
}

/// One part of a block.
struct Summary {
    uses: Vec<(VariableId, Usage)>,
    declared: Vec<VariableId>,
    shifts: bool,
}

struct Loan {
    owner: VariableId,
    evidence: Evidence,
    borrowers: BTreeSet<VariableId>,
    /// The last part of the block that uses a borrower.
    end: usize,
}

impl Lender<'_> {
    /// `is_stretch` says that the loans of the block's first part have been seen to.
    fn block(&mut self, block: &mut Block, is_stretch: bool) {
        let summary = |part: Part| Summary {
            uses: part.uses(),
            declared: if let Part::Statement(statement) = part { declared(statement) } else { Vec::new() },
            shifts: part.mode(self.sources.program).is_some(),
        };
        let mut summaries: Vec<Summary> = block.parts().map(summary).collect();
        let depth = self.owners.len();
        let mut at = 0;
        while at <= block.statements.len() {
            let found = if is_stretch && at == 0 { None } else { self.stretch_at(block, &summaries, at) };
            if let Some((end, mut stretch)) = found {
                let takes_tail = end == block.statements.len();
                stretch.block.statements = block.statements.drain(at..(end + 1).min(block.statements.len())).collect();
                if takes_tail {
                    stretch.block.tail = std::mem::replace(&mut block.tail, Value::Next);
                }
                self.inside(&mut stretch);
                if takes_tail {
                    block.tail = Value::Stretch(stretch);
                    break;
                }
                block.statements.insert(at, Statement::Stretch(stretch));
                let merged = summary_of_all(summaries.drain(at..=end));
                summaries.insert(at, merged);
            } else {
                match block.statements.get_mut(at) {
                    Some(Statement::Bind(_, _, value)) => self.value(value),
                    Some(_) => {}
                    None => self.value(&mut block.tail),
                }
            }
            self.owners.extend(&summaries[at].declared);
            at += 1;
        }
        self.owners.truncate(depth);
    }

    fn inside(&mut self, stretch: &mut Stretch) {
        let outer = self.owners.clone();
        // A `&mut` that is borrowed from has to be lent in its turn.
        self.owners.retain(|owner| stretch.is_mutable || !stretch.owners.contains(owner));
        self.block(&mut stretch.block, true);
        self.owners = outer;
    }

    fn value(&mut self, value: &mut Value) {
        let arms = match value {
            Value::Match(_, arms) => &mut arms[..],
            Value::Each(_, turn) => std::slice::from_mut(&mut **turn),
            _ => return value.blocks_mut().into_iter().for_each(|block| self.block(block, false)),
        };
        for arm in arms {
            let depth = self.owners.len();
            self.owners.extend(variables_bound(&arm.pattern));
            self.block(&mut arm.body, false);
            self.owners.truncate(depth);
        }
    }

    /// The stretch that has to start at this part, still empty, and its last part.
    fn stretch_at(&self, block: &Block, summaries: &[Summary], start: usize) -> Option<(usize, Stretch)> {
        let program = self.sources.program;
        let parts: Vec<Part> = block.parts().collect();
        let last_part = parts.len() - 1;
        let has_destructor =
            |id: &VariableId| !program.variables[*id].ty.has_no_drop() && !program.variables[*id].is_temporary;
        let mut loans = self.loans(parts[start], summaries, start, &self.owners);
        for loan in &mut loans {
            // A borrower such as a guard lives to the end of its scope, unless the source shows that it cannot.
            let mut after = summaries[loan.end + 1..].iter().flat_map(|summary| &summary.uses);
            let is_needed_back = after.any(|&(id, usage)| {
                id == loan.owner && !matches!(usage, Usage::Read | Usage::Share | Usage::MaybeMutate)
            });
            let declared_here = summaries.iter().flat_map(|summary| &summary.declared);
            if !is_needed_back && declared_here.filter(|id| loan.borrowers.contains(id)).any(has_destructor) {
                loan.end = last_part;
            }
        }
        loans.retain(|loan| summaries[start..=loan.end].iter().any(|summary| summary.shifts));
        let mut end = loans.iter().map(|loan| loan.end).max()?;
        // A loan that starts inside cannot be carried out.
        let mut in_scope = self.owners.clone();
        let mut at = start;
        while at < end {
            in_scope.extend(&summaries[at].declared);
            at += 1;
            end = self.loans(parts[at], summaries, at, &in_scope).iter().map(|loan| loan.end).fold(end, usize::max);
        }
        let owners: Vec<VariableId> =
            self.owners.iter().copied().filter(|&owner| loans.iter().any(|loan| loan.owner == owner)).collect();
        let may_clone = parts[start..=end].iter().filter_map(|part| part.mode(program)).any(|mode| mode.clones);
        let mut uses = summaries[start..=end].iter().flat_map(|summary| &summary.uses);
        let is_mutable =
            uses.any(|&(id, usage)| owners.contains(&id) && needs_mutable_loan(program, id, usage, may_clone));
        let is_faint = loans.iter().all(|loan| loan.evidence == Evidence::Faint);
        let mut borrowers: BTreeSet<VariableId> = loans.into_iter().flat_map(|loan| loan.borrowers).collect();
        // What is made from an owner inside the stretch borrows from the frame too.
        for (at, part) in parts.iter().enumerate().take(end + 1).skip(start + 1) {
            borrowers.extend(self.loans(*part, summaries, at, &owners).into_iter().flat_map(|loan| loan.borrowers));
        }
        // What was evidently built as a value of its own is carried out, which fails to compile if it does borrow.
        let direct: Vec<Flow> = parts[start..=end].iter().flat_map(|&part| all_flows(&self.sources, part)).collect();
        let borrows_directly = |id| {
            direct
                .iter()
                .any(|&flow| matches!(flow, (to, Source::Borrows(_, how)) if to == id && how != Evidence::Faint))
        };
        let is_built = |id: VariableId| matches!(&program.variables[id].ty, Ty::Named(name, _) if is_capitalised(name) && name != "Option");
        borrowers.retain(|&id| {
            !owners.contains(&id)
                && (borrows_directly(id) || !is_built(id) && (!is_faint || program.variables[id].is_temporary))
        });
        Some((
            end,
            Stretch {
                block: Box::new(Block::of(Value::Next)),
                owners,
                is_mutable,
                borrowers: borrowers.into_iter().collect(),
                precedes_end: false,
            },
        ))
    }

    /// The borrows of `owners` that start in a part, other than those that also end in a block within it.
    fn loans(&self, part: Part, summaries: &[Summary], start: usize, owners: &[VariableId]) -> Vec<Loan> {
        let own = self.sources.flows(part).into_iter().map(|flow| (flow, true));
        let flows = own.chain(all_flows(&self.sources, part).into_iter().map(|flow| (flow, false)));
        let loan = |((borrower, source), is_own): (Flow, bool)| {
            let Source::Borrows(owner, evidence) = source else { return None };
            if !owners.contains(&owner) || owner == borrower {
                return None;
            }
            let borrowers = self.with_heirs(borrower);
            let is_used = |summary: &Summary| summary.uses.iter().any(|(id, _)| borrowers.contains(id));
            let end = summaries.iter().rposition(is_used).unwrap_or(start).max(start);
            let outlives_part = borrowers
                .iter()
                .any(|id| summaries[start].declared.contains(id) || self.owners.contains(id) && *id != owner);
            let is_head = is_own
                && matches!(
                    part,
                    Part::Value(Value::Match(..)) | Part::Statement(Statement::Bind(_, _, Value::Match(..)))
                );
            // The source is valid Rust, so what is used after its supposed owner has changed is no borrow.
            let mut meanwhile =
                summaries[start..=end].iter().flat_map(|summary| &summary.uses).filter(|(id, _)| *id == owner);
            let is_refuted = meanwhile.any(|(_, usage)| match usage {
                Usage::Move
                    if evidence == Evidence::IfCopy
                        || matches!(self.sources.program.variables[owner].ty, Ty::Mutable(_)) =>
                {
                    false
                }
                Usage::Move | Usage::GuessedMove | Usage::Assign | Usage::Release => evidence != Evidence::Whole,
                Usage::Mutate => evidence == Evidence::Habit,
                _ => false,
            });
            let mut after_shift =
                summaries[start..].iter().skip_while(|summary| !summary.shifts).flat_map(|summary| &summary.uses);
            let could_tell =
                evidence == Evidence::Faint && after_shift.any(|&(id, usage)| id == owner && usage != Usage::Release);
            let is_moved = evidence == Evidence::IfCopy
                && summaries[start + 1..].iter().flat_map(|summary| &summary.uses).all(|&(id, _)| id != owner);
            ((outlives_part || is_head) && !is_refuted && !could_tell && !is_moved).then_some(Loan {
                owner,
                evidence,
                borrowers,
                end,
            })
        };
        flows.filter_map(loan).collect()
    }

    fn with_heirs(&self, borrower: VariableId) -> BTreeSet<VariableId> {
        let (mut all, mut pending) = (BTreeSet::new(), vec![borrower]);
        while let Some(id) = pending.pop() {
            if all.insert(id) {
                pending.extend(self.heirs.get(&id).into_iter().flatten());
            }
        }
        all
    }
}

fn summary_of_all(parts: impl Iterator<Item = Summary>) -> Summary {
    let mut all = Summary { uses: Vec::new(), declared: Vec::new(), shifts: true };
    for part in parts {
        all.uses.extend(part.uses);
        all.declared.extend(part.declared);
    }
    all
}

/// Whether a frame has to lend `&mut` for this use. Where that is in doubt, `clones` settles it.
pub fn needs_mutable_loan(program: &Program, id: VariableId, usage: Usage, clones: bool) -> bool {
    let variable = &program.variables[id];
    let is_mutable_reference = matches!(variable.ty, Ty::Mutable(_));
    match usage {
        Usage::Mutate | Usage::Assign => true,
        Usage::MaybeMutate => {
            let is_mutable_item = matches!(variable.ty.without_references(), Ty::Named(name, _) if name == "RefMut");
            !clones && (is_mutable_reference || is_mutable_item || variable.is_mutable && !variable.is_temporary)
        }
        Usage::Move | Usage::GuessedMove => is_mutable_reference,
        _ => false,
    }
}
