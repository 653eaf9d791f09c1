//! Parts of a depth-first search, as journals.
//!
//! A part is the way from the start of the body to one choice, and a range of that choice's items.

use super::choices::{Choice, Choices, Order};
use super::{Chooser, Search, Step};
use crate::replay::{Error, Journal, Reader};
use cps_runtime::MultiShiftingFnOnce;
use std::collections::VecDeque;
use std::ops::Range;

impl<'a, T: 'a> Search<'a, T> {
    /// Searches, depth first, one of the parts that [`split`](Self::split) gives for this body. The choices that lead to
    /// the part are made at once. An empty journal stands for the whole search.
    ///
    /// # Errors
    /// If a choice on the way has another number of items than it had, or the body fails or ends on the way.
    pub fn part(
        part: &Journal,
        body: impl MultiShiftingFnOnce<'a, (Chooser<'a>,), Step<'a>, Output = T> + 'a,
    ) -> Result<Self, Error> {
        let mut search = Self::traced(part, body)?;
        search.choices.order = Order::DepthFirst;
        Ok(search)
    }

    /// Divides a part of a search into at most `count` parts, and at least one. Their solutions, in order, are its own.
    /// `Journal::new()` stands for the whole search.
    ///
    /// It runs the body only as far as it needs to find choices to divide, so the parts may take very different times.
    ///
    /// # Errors
    /// As for [`part`](Self::part).
    pub fn split(
        part: &Journal,
        count: usize,
        body: impl MultiShiftingFnOnce<'a, (Chooser<'a>,), Step<'a>, Output = T> + Clone + 'a,
    ) -> Result<Vec<Journal>, Error> {
        // Each part has the halves that were taken on the way to it, by which they sort into the order of the search.
        let (mut waiting, mut whole) = (VecDeque::from([(Vec::new(), part.clone())]), Vec::new());
        while let Some((way, part)) = waiting.pop_front() {
            let is_enough = waiting.len() + whole.len() + 1 >= count;
            let search = (!is_enough || way.is_empty()).then(|| Self::traced(&part, body.clone())).transpose()?;
            match search.filter(|_| !is_enough).and_then(Self::halves) {
                Some(halves) => waiting.extend((0..).zip(halves).map(|(at, half)| ([&way[..], &[at]].concat(), half))),
                None => whole.push((way, part)),
            }
        }
        whole.sort_by(|(one, _), (other, _): &(Vec<u8>, _)| one.cmp(other));
        Ok(whole.into_iter().map(|(_, part)| part).collect())
    }

    fn traced(
        part: &Journal,
        body: impl MultiShiftingFnOnce<'a, (Chooser<'a>,), Step<'a>, Output = T> + 'a,
    ) -> Result<Self, Error> {
        let (mut search, mut reader) = (Self::new(Order::Traced, body), part.reader());
        search.choices.follow(&mut reader)?;
        reader.finish().map(|()| search)
    }

    /// `None` if the search has only one branch, apart from those inside a `first`.
    fn halves(mut self) -> Option<[Journal; 2]> {
        loop {
            if let Some(second) = self.choices.split_off() {
                // No earlier choice could be divided, so all that is left belongs to the newest.
                let depth = self.choices.open.len() - 1;
                return Some([self.choices.journal(depth, self.choices.open[depth].left()), second]);
            }
            if !self.choices.advance(0) || self.solution.take().is_some() {
                return None;
            }
        }
    }
}

impl Choices<'_> {
    /// Makes the choices that a journal has, until it ends or the branch does.
    pub(super) fn follow(&mut self, reader: &mut Reader) -> Result<(), Error> {
        while !reader.is_at_end() {
            let depth = self.open.len();
            self.advance(0);
            let Some(choice) = self.open.get_mut(depth) else { break };
            let Some(indices) = reader.choice(choice.branches.progress().count)? else { break };
            choice.end = if choice.branches.skip(indices.start) { indices.end } else { 0 };
        }
        Ok(())
    }

    /// Gives up the last of the work that is left: about half of the items of the oldest choice that has some to spare.
    pub(super) fn split_off(&mut self) -> Option<Journal> {
        let spare = |(depth, choice): (usize, &Choice<'_>)| Some((depth, choice.spare(depth + 1 < self.open.len())?));
        let (depth, spare) = self.open.iter().enumerate().find_map(spare)?;
        self.open[depth].end = spare.start;
        Some(self.journal(depth, spare))
    }

    /// The part that has these items of the choice at `depth`.
    fn journal(&self, depth: usize, indices: Range<usize>) -> Journal {
        let mut journal = Journal::new();
        for passed in self.open.range(..depth).map(|choice| choice.branches.progress()) {
            journal.push_choice(passed.taken - 1..passed.taken, passed.count);
        }
        journal.push_choice(indices, self.open[depth].branches.progress().count);
        journal
    }
}

impl Choice<'_> {
    /// The indices of the items that it has yet to take.
    fn left(&self) -> Range<usize> {
        self.branches.progress().taken..self.end
    }

    /// The items that another part could take. It keeps at least one, unless one of its branches `is_running`.
    fn spare(&self, is_running: bool) -> Option<Range<usize>> {
        // Whether an item is tried inside a `first` depends on those before it.
        if self.start.as_ref().is_some_and(|start| start.is_in_first()) {
            return None;
        }
        let Range { start, end } = self.left();
        let most = self.branches.progress().most_left.map_or(end, |most| end.min(start.saturating_add(most)));
        let middle = match most.saturating_sub(start) {
            // Nothing tells where the items end, so the ranges double.
            _ if most == usize::MAX => start.saturating_mul(2).max(1),
            count if is_running => start + count / 2,
            count => start + count.div_ceil(2),
        };
        (middle < most).then_some(middle..end)
    }
}
