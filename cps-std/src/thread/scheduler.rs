//! The threads of this system thread: which are ready, and which wait for a time.
//!
//! No code of the user's runs while the scheduler is borrowed, not even a destructor.

use super::nested_drop::drop_nested;
use super::{JoinError, Thread};
use cps_runtime::{OnceCont, Tag};
use slab::Slab;
use std::any::Any;
use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::mem::{replace, take};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// How a thread's turn has ended: with its result, or suspended. Only signatures name it.
pub struct Step(pub(super) Result<Box<dyn Any>, OnceCont<'static, (), Self>>);

crate::opaque!(Step);

/// Nanoseconds since the first use of the clock.
pub type Time = u64;

pub const NEVER: Time = Time::MAX;

/// How many calls of sockets and channels a thread may make in one turn.
pub const BUDGET: u32 = 64;

pub fn time_after(duration: Duration) -> Time {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().saturating_add(duration).as_nanos().try_into().unwrap_or(NEVER)
}

pub fn now() -> Time {
    time_after(Duration::ZERO)
}

pub enum State {
    New(Box<dyn FnOnce() -> Step>),
    Parked(OnceCont<'static, (), Step>, Tag<'static, Step>),
    Running,
    Returned(Box<dyn Any>),
    Panicked(Box<dyn Any + Send>),
    Cancelled,
}

impl State {
    pub fn is_finished(&self) -> bool {
        matches!(self, Self::Returned(_) | Self::Panicked(_) | Self::Cancelled)
    }
}

/// What the scheduler knows of one thread.
struct Slot {
    state: State,
    id: u64,
    timer: Time,
    /// The key of the thread that last waited for this one. A stale key only wakes some thread for nothing.
    joiner: Option<u32>,
    is_queued: bool,
    /// Which entry of the ready queue is its own. Others with its key are stale, and give it no turn.
    place: u32,
    /// Only its timer wakes it.
    is_sleeping: bool,
    /// Its `JoinHandle` is gone, so nobody wants its result.
    is_detached: bool,
    /// `Thread::resume` has been called since its last `Io::suspend`.
    has_permit: bool,
}

#[derive(Default)]
pub struct Scheduler {
    threads: Slab<Slot>,
    ready: VecDeque<u32>,
    /// The place of the first in `ready`. It wraps round.
    first_place: u32,
    timers: BTreeSet<(Time, u32)>,
    /// It goes on counting from one `run` to the next, so that an old handle finds no new thread.
    last_id: u64,
    running: Option<Thread>,
    tag: Option<Tag<'static, Step>>,
    budget: u32,
}

thread_local!(static SCHEDULER: RefCell<Scheduler> = RefCell::default());

pub fn with<R>(work: impl FnOnce(&mut Scheduler) -> R) -> R {
    SCHEDULER.with_borrow_mut(work)
}

/// As [`with`], for a destructor, which may run after the scheduler's.
pub fn try_with<R>(work: impl FnOnce(&mut Scheduler) -> R) -> Option<R> {
    SCHEDULER.try_with(|scheduler| work(&mut scheduler.borrow_mut())).ok()
}

/// Records the tag of the running thread's prompt, which it shifts to in order to stop.
pub fn set_tag(tag: Tag<'static, Step>) {
    with(|scheduler| scheduler.tag = Some(tag));
}

pub const OUTSIDE: &str = "this can be called only from a green thread, under `thread::run`";

impl Scheduler {
    fn slot(&mut self, thread: Thread) -> Option<&mut Slot> {
        self.threads.get_mut(thread.key as usize).filter(|slot| slot.id == thread.id)
    }

    pub fn running(&self) -> Thread {
        self.running.expect(OUTSIDE)
    }

    pub fn tag(&self) -> Tag<'static, Step> {
        self.tag.expect(OUTSIDE)
    }

    pub fn add(&mut self, start: Box<dyn FnOnce() -> Step>) -> Thread {
        self.last_id += 1;
        let key = self.threads.insert(Slot {
            state: State::New(start),
            id: self.last_id,
            timer: NEVER,
            joiner: None,
            is_queued: false,
            place: 0,
            is_sleeping: false,
            is_detached: false,
            has_permit: false,
        });
        let key = key.try_into().expect("there are fewer than 2³² threads");
        self.wake_key(key);
        Thread::new(key, self.last_id)
    }

    fn wake_key(&mut self, key: u32) {
        if let Some(slot) = self.threads.get_mut(key as usize).filter(|slot| !slot.is_queued) {
            (slot.is_queued, slot.place) = (true, self.first_place.wrapping_add(self.ready.len() as u32));
            self.ready.push_back(key);
        }
    }

    /// Puts the running thread behind all that are ready.
    pub fn queue_last(&mut self) {
        let thread = self.running();
        self.slot(thread).into_iter().for_each(|slot| slot.is_queued = false);
        self.wake(thread);
    }

    /// Every wait but a sleep checks its condition again, so waking a thread for nothing does no harm.
    pub fn wake(&mut self, thread: Thread) {
        if self.slot(thread).is_some() {
            self.wake_key(thread.key);
        }
    }

    pub fn grant_permit(&mut self, thread: Thread) {
        self.slot(thread).into_iter().for_each(|slot| slot.has_permit = true);
        self.wake(thread);
    }

    pub fn take_permit(&mut self) -> bool {
        self.slot(self.running()).is_some_and(|slot| take(&mut slot.has_permit))
    }

    /// Counts a call, and says how many more the running thread may make without giving way.
    pub fn spend(&mut self) -> u32 {
        self.budget = self.budget.saturating_sub(1);
        self.budget
    }

    /// Says when the running thread, which is about to stop, is to be woken.
    pub fn set_timer(&mut self, time: Time, is_sleeping: bool) {
        let thread = self.running();
        if self.is_finished(thread) {
            return;
        }
        // One is left over if the last attempt to stop panicked, and that was caught.
        self.clear_timer(thread.key);
        let slot = &mut self.threads[thread.key as usize];
        (slot.timer, slot.is_sleeping) = (time, is_sleeping);
        if time != NEVER {
            self.timers.insert((time, thread.key));
        }
    }

    fn clear_timer(&mut self, key: u32) {
        let slot = &mut self.threads[key as usize];
        slot.is_sleeping = false;
        if slot.timer != NEVER {
            self.timers.remove(&(replace(&mut slot.timer, NEVER), key));
        }
    }

    pub fn fire_timers(&mut self) {
        let now = if self.timers.is_empty() { 0 } else { now() };
        while let Some(&(_, key)) = self.timers.first().filter(|&&(time, _)| time <= now) {
            self.clear_timer(key);
            self.wake_key(key);
        }
    }

    /// How long nothing has to run, unless an event comes. `None` is for ever.
    pub fn idle_time(&self) -> Option<Duration> {
        let until_timer = || self.timers.first().map(|(time, _)| Duration::from_nanos(time.saturating_sub(now())));
        if self.ready.is_empty() { until_timer() } else { Some(Duration::ZERO) }
    }

    /// Makes the next thread that is ready the running one, and gives what it has left to do.
    pub fn start_turn(&mut self) -> Option<State> {
        loop {
            let key = self.ready.pop_front()?;
            let place = self.first_place;
            self.first_place = place.wrapping_add(1);
            let Some(slot) = self.threads.get_mut(key as usize).filter(|slot| slot.place == place) else { continue };
            if take(&mut slot.is_queued) && !slot.is_sleeping && !slot.state.is_finished() {
                (self.running, self.budget) = (Some(Thread::new(key, slot.id)), BUDGET);
                let state = replace(&mut slot.state, State::Running);
                self.clear_timer(key);
                return Some(state);
            }
        }
    }

    /// Records how the running thread stopped. Returns what the caller must drop, once the scheduler is not borrowed.
    pub fn end_turn(&mut self, outcome: std::thread::Result<Step>) -> Option<State> {
        let (thread, tag) = (self.running.take().expect("a turn has started"), self.tag.take());
        let state = match outcome {
            Ok(Step(Ok(value))) => State::Returned(value),
            Ok(Step(Err(k))) => State::Parked(k, tag.expect("the thread set it")),
            Err(panic) => State::Panicked(panic),
        };
        match self.slot(thread) {
            Some(slot) if matches!(slot.state, State::Running) && !state.is_finished() => slot.state = state,
            _ => return self.finish(thread, state),
        }
        None
    }

    /// Ends a thread, unless it has ended. Returns what is to be dropped.
    pub fn finish(&mut self, thread: Thread, end: State) -> Option<State> {
        let Some(slot) = self.slot(thread).filter(|slot| !slot.state.is_finished()) else { return Some(end) };
        let (old, joiner, is_detached) = (replace(&mut slot.state, end), slot.joiner, slot.is_detached);
        self.clear_timer(thread.key);
        joiner.into_iter().for_each(|joiner| self.wake_key(joiner));
        let end = is_detached.then(|| self.threads.remove(thread.key as usize).state);
        // A thread that was running has a result to drop, and one that was not has only been cancelled.
        if matches!(old, State::Running) { end } else { Some(old) }
    }

    /// Gives up a thread's result. Returns what is to be dropped.
    pub fn detach(&mut self, thread: Thread) -> Option<State> {
        let slot = self.slot(thread)?;
        slot.is_detached = true;
        slot.state.is_finished().then(|| self.threads.remove(thread.key as usize).state)
    }

    pub fn is_finished(&mut self, thread: Thread) -> bool {
        self.slot(thread).is_none_or(|slot| slot.state.is_finished())
    }

    /// Takes the result of a thread that has ended, or has the running one woken when it does.
    pub fn try_join(&mut self, thread: Thread) -> Option<Result<Box<dyn Any>, JoinError>> {
        let joiner = self.running.map(|running| running.key);
        if let Some(slot) = self.slot(thread).filter(|slot| !slot.state.is_finished()) {
            slot.joiner = joiner;
            return None;
        }
        Some(match self.detach(thread) {
            Some(State::Returned(value)) => Ok(value),
            Some(State::Panicked(panic)) => Err(JoinError::Panicked(panic)),
            _ => Err(JoinError::Cancelled),
        })
    }

    /// Forgets every thread, and returns them to be dropped.
    pub fn clear(&mut self) -> Vec<State> {
        let old = replace(self, Self { last_id: self.last_id, ..Self::default() });
        old.threads.into_iter().map(|(_, slot)| slot.state).collect()
    }
}

/// Drops what a thread has left. A destructor's panic goes no further than the panic hook.
pub fn discard(state: Option<State>) {
    _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop_nested(state)));
}
