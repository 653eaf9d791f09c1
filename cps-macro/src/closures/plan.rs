//! Decides where each variable lives while a continuation holds it. Most stay where they are, and are left to `rustc`.

use super::accesses::{Access, Accesses, Declaration, Depth, Hint, Use};
use super::drops;
use super::ir::{Block, Body, Recipe, Role, Statement, Value, Variables};
use crate::ids::VariableId;
use crate::mode::Mode;
use crate::program::Program;
use crate::syntax::marks::variables_used;
use crate::syntax::{bare_type, generic_arguments, start_of};
use crate::ty::Ty;
use proc_macro2::Span;
use std::collections::BTreeMap;
use syn::{Expr, GenericArgument, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    /// In the segment that declares it, which is parked. Later segments capture it as `rustc` sees fit.
    Stays,
    /// The same, but it may be borrowed when a later segment takes a part of it. So that takes a clone.
    StaysBorrowed,
    /// Each segment gives the next a copy.
    Copied,
    /// Each segment gives it to the next, and each resumption gets a clone.
    Moved,
    /// In a `PerBranch`, which is cloned when a branch first changes it.
    PerBranch,
    Loan,
    /// Nowhere: each segment finds it again.
    Found,
}

pub struct Plan {
    pub uses: Vec<Use>,
    pub declared: BTreeMap<VariableId, Declaration>,
    homes: BTreeMap<VariableId, Home>,
    /// The variables that forks are lent parts of.
    lent: Variables,
    /// For a variable that is needed after a multi-shot fork, or is lent to one, the first such fork.
    pub across: BTreeMap<VariableId, Span>,
    /// Those of them whose forks are all calls out of sight, which `rustc` may find to be one-shot.
    pub perhaps_across: Variables,
    /// For each variable, those that its value may borrow.
    borrowed: BTreeMap<VariableId, Variables>,
    /// For each variable, the places of its uses in the list.
    pub uses_of: BTreeMap<VariableId, Vec<usize>>,
    pub order: drops::Order,
}

impl Plan {
    pub fn new(program: &Program, body: &Body, mode: Mode, Accesses { uses, declared, .. }: Accesses) -> Self {
        let mut uses_of = BTreeMap::<_, Vec<_>>::new();
        uses.iter().enumerate().for_each(|(at, used)| uses_of.entry(used.variable).or_default().push(at));
        let mut lent = Variables::new();
        add_lent(&body.block, &mut lent);
        let mut across = BTreeMap::new();
        add_across(&body.block, &|fork| fork.clones, &mut across);
        let certain: Variables = across.keys().copied().collect();
        add_across(&body.block, &|fork| fork.unknown && mode.clones, &mut across);
        let perhaps_across = across.keys().copied().filter(|id| !certain.contains(id)).collect();
        let mut plan = Self {
            uses,
            declared,
            homes: BTreeMap::new(),
            lent,
            across,
            perhaps_across,
            borrowed: BTreeMap::new(),
            uses_of,
            order: drops::Order::default(),
        };
        plan.homes = plan.declared.keys().map(|&id| (id, plan.choose(program, body, id))).collect();
        plan.follow_borrows(program, body);
        if mode.clones {
            plan.order = drops::order(program, body, &plan);
            plan.homes.extend(plan.order.followers.iter().map(|&id| (id, Home::PerBranch)));
        }
        plan
    }

    /// `None` for a variable from outside the body, or from inside code that does not fork.
    pub fn home(&self, id: VariableId) -> Option<Home> {
        self.homes.get(&id).copied()
    }

    pub fn may_borrow(&self, borrower: VariableId, owner: VariableId) -> bool {
        self.borrowed.get(&borrower).is_some_and(|owners| owners.contains(&owner))
    }

    pub fn owners_of(&self, borrower: VariableId) -> impl Iterator<Item = VariableId> {
        self.borrowed.get(&borrower).into_iter().flatten().copied()
    }

    pub fn all_uses(&self, id: VariableId) -> impl Iterator<Item = &Use> + Clone {
        self.uses_of.get(&id).into_iter().flatten().map(|&at| &self.uses[at])
    }

    pub fn is_fixed_input(&self, id: VariableId) -> bool {
        self.declared.get(&id).is_some_and(|it| it.is_fixed_input)
    }

    /// Whether a use comes after a fork that its variable's declaration comes before.
    pub fn is_late(&self, used: &Use) -> bool {
        used.context.forks_before > self.declared.get(&used.variable).map_or(0, |it| it.context.forks_before)
    }

    /// Whether a use comes after a fork, and no closure on the way takes its variable out of the segment that declares it.
    pub fn is_left_in_place(&self, used: &Use) -> bool {
        let is_taken = || self.all_uses(used.variable).any(|it| self.is_late(it) && it.may_move());
        let home = self.home(used.variable);
        self.is_late(used) && (home == Some(Home::StaysBorrowed) || home == Some(Home::Stays) && !is_taken())
    }

    /// Whether a use is in a closure that exists beside the one for the code after it, or that runs many times.
    pub fn is_nested(&self, used: &Use) -> bool {
        self.declared.get(&used.variable).is_some_and(|it| it.context.nest != used.context.nest)
    }

    fn choose(&self, program: &Program, body: &Body, id: VariableId) -> Home {
        let (variable, is_initialised) = (&program.variables[id], self.declared[&id].is_initialised);
        let all = || self.all_uses(id).filter(|it| it.access != Access::Touch);
        let late = || all().filter(|it| self.is_late(it));
        let is_changed = (variable.is_mutable || !is_initialised) && late().any(|it| !it.access.is_read());
        // The borrow checker allows a use after a move only of what is `Copy`.
        let is_reused = all().any(|it| {
            it.access == Access::Value
                && it.depth == Depth::Whole
                && !it.is_last
                && !it.context.is_captured
                && !it.context.is_deferred
        });
        // The borrow that a comparison takes, for one, is over before any fork.
        let is_lasting =
            |it: &Use| it.may_borrow() && (!it.context.is_dead_end || it.context.is_argument || it.context.is_deferred);
        let is_held = all().any(|it| is_lasting(it) || self.is_nested(it) || it.context.is_argument && !it.is_last);
        // As in `s.choose(items); next(s)`. The fork borrows it, so even a `PerBranch` would have to give a clone. Most
        // such parameters are `Copy`, and then cost nothing where they are.
        let is_handle = self.is_fixed_input(id)
            && variable.annotation.as_ref().is_some_and(has_lifetime_argument)
            && all().any(|it| {
                it.context.is_argument && it.access == Access::Unknown(Hint::None) && it.depth == Depth::Whole
            });
        let in_recipe = || body.recipes.iter().any(|it| variables_used(&it.value).contains(&id));
        match body.roles.get(&id) {
            Some(Role::Loan { .. }) => Home::Loan,
            Some(Role::Found(_)) => Home::Found,
            Some(Role::Key) => Home::Stays,
            Some(Role::Position) => Home::Copied,
            _ if self.lent.contains(&id) => Home::PerBranch,
            _ if late().next().is_none() => Home::Stays,
            _ if variable.is_copied() && is_initialised => Home::Copied,
            Some(Role::Operand) => Home::Moved,
            _ if is_changed => Home::PerBranch,
            _ if late().any(|it| it.access == Access::Drop) => Home::PerBranch,
            _ if late().any(Use::moves_whole) && is_reused && !variable.is_mutable => Home::Copied,
            _ if late().any(Use::moves_whole) && is_handle && !in_recipe() => Home::StaysBorrowed,
            _ if late().any(Use::moves_whole) && is_held => Home::PerBranch,
            _ if late().any(Use::moves_whole) => Home::Moved,
            // A recipe needs a name for it that nothing shadows.
            _ if in_recipe() => Home::PerBranch,
            _ if late().any(Use::may_move) && self.is_contested(id) => Home::StaysBorrowed,
            _ => Home::Stays,
        }
    }

    /// Whether branches evidently need clones of a variable. If not, they need one only if `rustc` finds so.
    pub fn is_cloned(&self, id: VariableId) -> bool {
        let all = || self.all_uses(id).filter(|it| it.access != Access::Touch);
        let changes = |it: &Use| matches!(it.access, Access::Mutate | Access::Unknown(Hint::Mutates));
        // Its `mut` has to be there for something.
        let has_other_reason =
            all().any(|it| it.access == Access::Assign || !self.is_late(it) && it.access.suggests_change());
        let is_changed = |it: &Use| changes(it) || !has_other_reason && it.access == Access::Unknown(Hint::None);
        let needs_clone = |it: &Use| {
            self.is_late(it)
                && (is_changed(it) && self.declared[&id].is_mutable || it.moves_whole() && it.access != Access::Drop)
        };
        self.across.contains_key(&id)
            && (self.home(id) == Some(Home::PerBranch)
                || self.home(id) == Some(Home::Moved) && !self.perhaps_across.contains(&id))
            && (self.lent.contains(&id) || all().any(needs_clone))
    }

    /// Whether code after a multi-shot fork changes something through a variable that nothing can find again.
    pub fn is_lost(&self, id: VariableId) -> bool {
        self.home(id) == Some(Home::Stays)
            && self.across.contains_key(&id)
            && self.all_uses(id).any(|it| self.is_late(it) && it.access == Access::Mutate && it.depth != Depth::Whole)
            && !self.declared[&id].is_mutable
    }

    /// Whether a use that may move a variable, or a part, could clash with a borrow of it.
    fn is_contested(&self, id: VariableId) -> bool {
        let mut all = self.all_uses(id).peekable();
        while let Some(used) = all.next() {
            let is_final = all.peek().is_none();
            if self.is_nested(used) || !is_final && (used.may_borrow() || used.context.is_argument) {
                return true;
            }
        }
        false
    }

    fn follow_borrows(&mut self, program: &Program, body: &Body) {
        let can_borrow = |id: VariableId| {
            let variable = &program.variables[id];
            variable.ty != Ty::Primitive
                && body.roles.get(&id) != Some(&Role::Position)
                && (variable.annotation.is_none() || program.may_borrow(&variable.ty))
        };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (&id, declaration) in self.declared.iter().filter(|(id, _)| can_borrow(**id)) {
                let mut owners = self.borrowed.remove(&id).unwrap_or_default();
                let known = owners.len();
                for source in declaration.sources.iter().map(|&at| &self.uses[at]).filter(|it| !it.context.is_dead_end)
                {
                    let is_reference = matches!(self.home(source.variable), Some(Home::Loan | Home::Found));
                    let is_reborrowed =
                        is_reference && (source.depth == Depth::Whole || source.access != Access::Value);
                    let is_followed = matches!(program.variables[source.variable].ty, Ty::Shared(_))
                        && (source.depth != Depth::Whole
                            || matches!(source.access, Access::Unknown(hint) if hint != Hint::Macro));
                    let is_borrowed =
                        source.may_borrow() && (source.access != Access::Match || source.context.is_deferred);
                    if (is_borrowed && !is_followed || is_reborrowed) && source.variable != id {
                        owners.insert(source.variable);
                    }
                    owners.extend(self.owners_of(source.variable));
                }
                has_changed |= owners.len() > known;
                self.borrowed.insert(id, owners);
            }
        }
    }
}

fn has_lifetime_argument(ty: &Type) -> bool {
    let Type::Path(path) = bare_type(ty) else { return false };
    matches!(generic_arguments(&path.path).next(), Some(GenericArgument::Lifetime(_)))
}

fn add_lent(block: &Block, lent: &mut Variables) {
    for value in block.values() {
        if let Value::Call(call) = value {
            lent.extend(call.parts.iter().map(|part| part.root));
        }
        value.blocks().into_iter().for_each(|block| add_lent(block, lent));
    }
}

/// Gives the first fork that `counts` in the block.
fn add_across(block: &Block, counts: &dyn Fn(Mode) -> bool, across: &mut BTreeMap<VariableId, Span>) -> Option<Span> {
    let live = block
        .statements
        .iter()
        .filter_map(|it| if let Statement::Bind(it) = it { Some(Some(&it.live_after)) } else { None });
    let mut first = None;
    for (value, live) in block.values().zip(live.chain([None])) {
        let (fork, lent) = match value {
            Value::Call(call) => (counts(call.mode).then(|| start_of(&call.expr)), &call.parts[..]),
            _ => (
                value.blocks().into_iter().map(|block| add_across(block, counts, across)).fold(None, Option::or),
                &[][..],
            ),
        };
        for (&id, fork) in
            live.into_iter().flatten().chain(lent.iter().map(|part| &part.root)).zip(fork.into_iter().cycle())
        {
            across.entry(id).or_insert(fork);
        }
        first = first.or(fork);
    }
    first
}

/// The variables that it takes to find one again.
pub fn needed_by(roles: &BTreeMap<VariableId, Role>, recipes: &[Recipe], id: VariableId) -> Variables {
    let Some(&Role::Found(recipe)) = roles.get(&id) else { return Variables::new() };
    let direct = crate::syntax::marks::variables_free(&recipes[recipe].value);
    direct.iter().flat_map(|&id| needed_by(roles, recipes, id)).chain(direct.iter().copied()).collect()
}

/// The locals and loans that a recipe starts from.
pub fn roots(roles: &BTreeMap<VariableId, Role>, recipes: &[Recipe], value: &Expr) -> Variables {
    let direct = variables_used(value);
    let all = direct.iter().flat_map(|&id| needed_by(roles, recipes, id)).chain(direct.iter().copied());
    all.filter(|id| !matches!(roles.get(id), Some(Role::Found(_) | Role::Key | Role::Position))).collect()
}

/// How many more uses a use of this variable stands for, as those of its recipe.
pub fn recipe_uses(roles: &BTreeMap<VariableId, Role>, recipes: &[Recipe], id: VariableId) -> usize {
    let Some(&Role::Found(recipe)) = roles.get(&id) else { return 0 };
    crate::syntax::marks::variables_free(&recipes[recipe].value)
        .into_iter()
        .map(|id| 1 + recipe_uses(roles, recipes, id))
        .sum()
}
