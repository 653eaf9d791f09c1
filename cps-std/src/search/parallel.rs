//! A depth-first search on rayon's threads.
//!
//! Each thread runs a search of its own. Whenever it has no part on offer to the others, it splits one off.

use super::branches::MOST_FUEL;
use super::choices::Order;
use super::{Chooser, Search, Step};
use crate::replay::Journal;
use cps_runtime::{MultiShiftingFnOnce, with_room};
use rayon::iter::ParallelIterator;
use rayon::iter::plumbing::{Folder, Reducer, UnindexedConsumer};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

impl<'a, T: Send + 'a> Search<'a, T> {
    /// The solutions of [`depth_first`](Self::depth_first), found on rayon's threads. `collect` keeps their order.
    ///
    /// A thread takes over a part by running a clone of the body again, with the choices that lead there. So no local
    /// leaves its thread, but the code before a choice may run several times.
    ///
    /// # Panics
    /// If the body comes to other choices when it runs again. It may fail sooner, as when a shared bound has improved.
    pub fn parallel(
        body: impl MultiShiftingFnOnce<'a, (Chooser<'a>,), Step<'a>, Output = T> + Clone + Send + Sync + 'a,
    ) -> impl ParallelIterator<Item = T> {
        Parallel(move || Self::new(Order::Traced, body.clone()))
    }
}

/// The closure starts the search anew.
struct Parallel<F>(F);

impl<'a, T: Send + 'a, F: Fn() -> Search<'a, T> + Send + Sync> ParallelIterator for Parallel<F> {
    type Item = T;

    fn drive_unindexed<C: UnindexedConsumer<T>>(self, consumer: C) -> C::Result {
        rayon::scope(|_| self.start(&Journal::new(), None, consumer))
    }
}

/// The search of one part, on one thread.
struct Job<'a, T> {
    search: Search<'a, T>,
    /// It grows slowly, so that a few long branches do not keep other threads waiting for work.
    fuel: usize,
    /// Until then, another split would cost too much beside the work that has been done.
    next_split: Instant,
}

/// The time until which to work after an overhead that began at `start` and ends now.
fn after_overhead(start: Instant) -> Instant {
    start + start.elapsed() * 16
}

impl<'a, T: Send + 'a, F: Fn() -> Search<'a, T> + Send + Sync> Parallel<F> {
    /// Searches a part that the thread `giver` has offered.
    fn start<C: UnindexedConsumer<T>>(&self, part: &Journal, giver: Option<usize>, consumer: C) -> C::Result {
        if consumer.full() {
            return consumer.into_folder().complete();
        }
        let (start, mut search, mut reader) = (Instant::now(), self.0(), part.reader());
        let followed = search.choices.follow(&mut reader);
        // It may fail on the way, but a solution there belongs to another part.
        if let Err(error) = followed.and_then(|()| search.solution.take().map_or(Ok(()), |_| reader.finish())) {
            panic!("the body of a parallel search did not do the same when it ran again: {error}");
        }
        // If another thread has taken the part, more may be idle.
        let next_split = if giver == rayon::current_thread_index() { after_overhead(start) } else { start };
        let (mut job, folder) = (Job { search, fuel: 0, next_split }, consumer.split_off_left().into_folder());
        self.work(&mut job, &AtomicBool::new(false), folder, consumer)
    }

    /// Gives the job's solutions to `folder`, and those of the parts that it splits off to `later`. It splits off none
    /// while an earlier one `is_on_offer`.
    fn work<C: UnindexedConsumer<T>>(
        &self,
        job: &mut Job<'a, T>,
        is_on_offer: &AtomicBool,
        mut folder: C::Folder,
        later: C,
    ) -> C::Result {
        while !folder.full() {
            if !is_on_offer.load(Relaxed)
                && let Some(part) = job.split_if_due()
            {
                let (sooner, reducer) = (later.split_off_left(), later.to_reducer());
                let (giver, mut given) = (rayon::current_thread_index(), None);
                is_on_offer.store(true, Relaxed);
                let own = with_room(|| {
                    rayon::in_place_scope(|scope| {
                        scope.spawn(|_| {
                            is_on_offer.store(false, Relaxed);
                            given = Some(self.start(&part, giver, later));
                        });
                        self.work(job, is_on_offer, folder, sooner)
                    })
                });
                return reducer.reduce(own, given.expect("a scope waits for its jobs"));
            }
            if !job.search.choices.advance(job.fuel) {
                break;
            }
            job.fuel = MOST_FUEL.min(job.fuel + 1);
            if let Some(solution) = job.search.solution.take() {
                folder = folder.consume(solution);
            }
        }
        folder.complete()
    }
}

impl<T> Job<'_, T> {
    fn split_if_due(&mut self) -> Option<Journal> {
        let start = Some(Instant::now()).filter(|&now| now >= self.next_split)?;
        let part = self.search.choices.split_off();
        // Stop soon, in case this part is a small one or the next choice is the first that can be divided.
        self.fuel = 0;
        // A split takes a step for each choice on the way.
        if self.search.choices.open.len() > MOST_FUEL {
            self.next_split = after_overhead(start);
        }
        part
    }
}
